// A card for each loop's schematic, and one for the one-line.

import { button, card, el, setText } from "../dom.js";
import { Sheet } from "./sheet.js";

/** @import { App, Drawing, FullFrame } from "../types.js" */

// Shares of a drawing's own size: the least at which it can be read, and the most that looks right.
const [SMALLEST, USUAL, LARGEST] = [0.72, 0.82, 1.1];
const KEY = { on: "running", starting: "waiting", off: "standby", dead: "out" };

/** @param {App} app @param {string} building @returns {import("./index.js").Part} */
export function schematics(app, building) {
  const own = (app.drawings ?? []).filter(({ buildings }) => buildings.includes(building));
  const key = Object.entries(KEY).map(([state, words]) =>
    el("span", {}, el("i", { "data-state": state }), words),
  );
  if (app.site.mode === "shadow") key.unshift(el("em", {}, "In italics: estimated"));
  const [power, total] = [app.names.the("power", building), el("span", { class: "muted" })];
  const cards = own.map((drawing, i) => {
    const tool = drawing.loop ? i === 0 && el("p", { class: "key" }, ...key) : total;
    return schematic(app, building, drawing, tool);
  });
  const ofPower = ["pue", "power", "ups_charge", "on_battery"].map((point) => `${power}.${point}`);
  const totals = ["site.grid.power_limit", ...ofPower];
  return {
    element: el("div", { class: "schematics" }, ...cards.map(({ element }) => element)),
    globs: app.names.globs([...totals, ...cards.flatMap(({ points }) => [...points])]),
    update(frame) {
      for (const each of cards) each.update(frame);
      const [limit, pue, drawn, charge, onBattery] = totals.map(frame.get);
      const aside =
        limit > 0
          ? `site limit ${app.units.show(limit, "kW")}`
          : pue > 0 && `PUE ${pue.toFixed(2)}`;
      // The switchboards' meters count what recharges the batteries, and this total does not.
      const more = charge < 100 && onBattery === 0 && drawn > 0 ? " + recharge" : "";
      setText(total, [app.units.show(drawn, "kW") + more, aside].filter(Boolean).join(" · "));
    },
    dispose() {
      for (const { resizes } of cards) resizes.disconnect();
    },
  };
}

/** Where there is no room for it, a loop flows down the page. What is still too wide is shown whole,
 * with a button that enlarges it.
 * @param {App} app @param {string} building @param {Drawing} drawing
 * @param {import("../dom.js").Child} tool */
function schematic(app, building, drawing, tool) {
  const widthOf = (/** @type {Sheet} */ { element }) => Number(element.getAttribute("width"));
  /** @param {string} markup */
  function make(markup) {
    const made = new Sheet(app, building, drawing, markup);
    const width = widthOf(made);
    made.element.setAttribute("style", `--width:${width}px;max-width:${LARGEST * width}px`);
    return made;
  }
  const wide = make(drawing.wide);
  let sheet = wide;
  /** @type {FullFrame | undefined} */
  let last;
  const holder = el("div", { class: "scroll" }, sheet.element);
  /** @param {boolean} large */
  function enlarge(large) {
    holder.classList.toggle("enlarged", large);
    setText(zoom, large ? "Show all" : "Enlarge");
  }
  const onclick = () => enlarge(!holder.matches(".enlarged"));
  const zoom = button({ class: "link", hidden: true, onclick }, "Enlarge");
  const element = card(drawing.loop ? "cooling" : "power", drawing.title, [tool, zoom], holder);
  element.setAttribute("style", `flex:${widthOf(wide)} 1 ${USUAL * widthOf(wide) + 26}px`);
  const resizes = new ResizeObserver(([{ contentRect }]) => {
    const fits = !drawing.narrow || contentRect.width >= SMALLEST * widthOf(wide);
    if (fits !== (sheet === wide)) {
      sheet = fits ? wide : make(drawing.narrow);
      if (last) sheet.update(last);
    }
    // Not at once, since that would resize what is being observed.
    requestAnimationFrame(() => {
      if (holder.firstChild !== sheet.element) holder.replaceChildren(sheet.element);
      zoom.hidden = holder.clientWidth >= SMALLEST * widthOf(sheet);
      if (zoom.hidden) enlarge(false);
    });
  });
  resizes.observe(holder);
  /** @param {FullFrame} frame */
  function update(frame) {
    last = frame;
    sheet.update(frame);
  }
  return { element, points: wide.points, update, resizes };
}
