// The bar across the top: the views, search, the live clock, the outage button and preferences.

import { button, el, setAttribute } from "../dom.js";
import { icon } from "../icons.js";
import { prefer } from "./preferences.js";

/** @import { App } from "../types.js" */

/**
 * @param {App} app
 * @param {{search: HTMLElement, controls: import("../dom.js").Child[], restyle: () => void,
 *   togglePanel: () => void, help: () => void}} parts
 */
export function header(app, { search, controls, restyle, togglePanel, help }) {
  const { site, address, units } = app;
  const pages = [
    ["", "Overview"],
    ["walk", "Walkthrough"],
  ].map(([page, label]) => ({
    page,
    tab: button({ onclick: () => address.set({ page }) }, label),
  }));
  const systems = /** @type {const} */ (["si", "us"]).map((system) => {
    const onclick = () => {
      units.system = system;
      prefer("units", system);
      mark();
      restyle();
    };
    return { system, key: button({ onclick }, system.toUpperCase()) };
  });
  function mark() {
    for (const { page, tab } of pages) {
      setAttribute(tab, "aria-current", page === (address.view.page ?? "") ? "page" : "");
    }
    for (const { system, key } of systems) {
      setAttribute(key, "aria-pressed", String(system === units.system));
    }
  }
  function switchTheme() {
    const { dataset } = document.documentElement;
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
    prefer("theme", dataset.theme);
    restyle();
  }
  address.listen(mark);
  mark();

  /** @param {Parameters<typeof icon>[0]} name @param {string} label @param {() => void} onclick */
  const tool = (name, label, onclick) =>
    button({ class: "tool", "aria-label": label, title: label, onclick }, icon(name));
  const subject = app.replay ? `${app.replay.index.scenario} on ${site.name}` : site.name;
  const role = {
    plant: "",
    shadow: " · shadow, reads only",
    control: site.armed ? " · control, ARMED" : " · control, dry run",
  }[site.mode ?? "plant"];
  const access = app.viewing && !app.replay ? " · view only" : "";
  return el(
    "header",
    { class: "top" },
    el(
      "div",
      { class: "brand", title: site.description },
      icon("logo"),
      el("div", {}, el("span", {}, `ridethrough${role}${access}`), el("h1", {}, subject)),
    ),
    el("nav", { "aria-label": "Views" }, ...pages.map(({ tab }) => tab)),
    search,
    el("div", { class: "controls" }, ...controls),
    el(
      "div",
      { class: "tools" },
      el(
        "div",
        { class: "segments", role: "group", "aria-label": "Units" },
        ...systems.map((s) => s.key),
      ),
      tool("theme", "Light or dark", switchTheme),
      tool("panel", "Show or hide the side panel", togglePanel),
      tool("help", "Keys and symbols", help),
    ),
  );
}
