// Find equipment or a point by its name, or by the words for it.

import { el, setAttribute } from "../dom.js";
import { icon } from "../icons.js";
import { buildingOf, kindOf } from "../names.js";

/** @import { App } from "../types.js" */
/** @typedef {{name: string, title: string}} Hit */

const MOST = 8;

/** @param {App} app @param {string} text @returns {Hit[]} */
function find({ site, names, address }, text) {
  const query = text.trim().toLowerCase();
  if (!query) return [];
  const typed = query.replace(/^(?!site)./, (first) => first.toUpperCase());
  const exact = names.equipment(typed);
  if (exact && typed.split(".").length === 3) {
    const points = names
      .pointsOf(kindOf(exact))
      .filter((point) => point.includes(typed.split(".")[2]));
    return points.map((point) => ({ name: `${exact}.${point}`, title: names.title(exact) }));
  }
  const named = query.split(/\s+/).map((word) => buildingOf(word.toUpperCase()));
  const building = named.find((letter) => site.buildings.includes(letter)) ?? address.building;
  // "row 7" and "chiller 3" are written with two digits.
  const words = query
    .split(/\s+/)
    .filter((word) => word !== building.toLowerCase())
    .map((word) => (/^\d$/.test(word) ? `0${word}` : word));
  const kinds = new Set(["rack", ...Object.keys(site.equipment)]);
  const hits = [...kinds]
    .flatMap((kind) => names.of(kind, building))
    .map((name) => ({ name, title: names.title(name) }))
    .filter(({ name, title }) => {
      const known = `${name} ${title}${name.endsWith(".aisle") ? " row" : ""}`.toLowerCase();
      return known.includes(query) || words.every((word) => known.includes(word));
    });
  const rank = (/** @type {Hit} */ hit) =>
    hit.name === exact ? 0 : hit.title.toLowerCase().startsWith(words[0]) ? 1 : 2;
  return hits.sort((a, b) => rank(a) - rank(b));
}

/** @param {App} app */
export function search(app) {
  /** @type {Hit[]} */
  let hits = [];
  let chosen = 0;
  const list = el("ul", { id: "hits", role: "listbox", "aria-label": "Matches", hidden: true });
  const racks = app.site.equipment.rack;
  const example = (racks.find((name) => name.slice(1, 5) === "073.") ?? racks[0]).split(".")[0];
  const input = el("input", {
    type: "search",
    role: "combobox",
    placeholder: `Find ${example}…`,
    autocomplete: "off",
    spellcheck: "false",
    "aria-label": "Find equipment or a point",
    "aria-controls": "hits",
    "aria-expanded": "false",
    oninput: () => {
      [hits, chosen] = [find(app, input.value).slice(0, MOST), 0];
      draw();
    },
    onblur: close,
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (event.key === "Enter" && hits[chosen]) go(hits[chosen]);
      else if (event.key === "Escape") input.blur();
      else if (move && hits.length) chosen = (chosen + move + hits.length) % hits.length;
      else return;
      event.preventDefault();
      draw();
    },
  });

  function draw() {
    list.hidden = !input.value.trim();
    const options = hits.map((hit, index) => {
      const onpointerdown = (/** @type {Event} */ event) => {
        event.preventDefault();
        go(hit);
      };
      const state = {
        id: `hit-${index}`,
        role: "option",
        "aria-selected": String(index === chosen),
      };
      return el("li", { ...state, onpointerdown }, hit.title, el("code", {}, hit.name));
    });
    const none = el("li", { class: "muted" }, `Nothing here is called “${input.value.trim()}”.`);
    list.replaceChildren(...(options.length ? options : [none]));
    setAttribute(input, "aria-expanded", String(!list.hidden));
    setAttribute(input, "aria-activedescendant", hits.length ? `hit-${chosen}` : "");
  }
  function close() {
    [input.value, hits] = ["", []];
    draw();
  }
  /** @param {Hit} hit */
  function go({ name }) {
    const [label, unit, point] = name.split(".");
    input.blur();
    close();
    app.follow(`${label}.${unit}`, point);
  }
  return { element: el("div", { class: "search" }, icon("search"), input, list), input };
}
