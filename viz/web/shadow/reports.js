// The events that a shadow has kept, each with a link to its report.

import { draw, el } from "../dom.js";
import { get } from "../feeds/requests.js";
import { clockTime, span } from "../units.js";

/** @typedef {{name: string, title: string, began: number, last: number, closed: boolean, report: string | null}} Kept */

const [MOST, EVERY_MS] = [50, 10_000];

/** @param {Kept} event */
function line({ name, title, began, last, closed, report }) {
  const state = report ? "" : closed ? " · no report yet" : " · being recorded";
  return el(
    "li",
    {},
    report ? el("a", { href: `.${report}`, target: "_blank" }, title) : el("b", {}, title),
    el("small", {}, `${clockTime(began)} · ${span(last - began)} · event ${name}${state}`),
  );
}

export function reportList() {
  const list = el("ul");
  async function follow() {
    /** @type {Kept[] | null} */
    const events = await get(`api/reports?limit=${MOST}`).catch(() => null);
    const none = el("li", { class: "none" }, "No event has been kept.");
    if (events) draw(list, events.length ? events.map(line) : [none]);
    setTimeout(follow, EVERY_MS);
  }
  follow();
  return el("div", { class: "reports" }, list);
}
