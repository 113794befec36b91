// The points that are held by hand. The list is always in sight, so that none is forgotten.

import { button, draw, el, setText } from "../dom.js";
import { follow, send } from "../feeds/requests.js";
import { count, pointOf } from "../names.js";
import { reading } from "./readings.js";

/** @import { App, FullFrame } from "../types.js" */
/** @typedef {{point: string, value: number, priority: number, wins: boolean}} Override */

const [MOST_LISTED, MOST_GIVEN] = [50, 2000];

/** It keeps `app.held` too. @param {App} app */
export function overrideList(app) {
  const [summary, list] = [el("summary"), el("ul")];
  const element = el("details", { class: "overrides", hidden: true }, summary, list);

  /** @param {Override} override @param {FullFrame} frame */
  function line({ point, value, priority, wins }, frame) {
    const key = `${point} ${priority}`;
    const release = () => app.act(send("DELETE", `api/points/${point}?priority=${priority}`));
    const link = { class: "link", onclick: () => app.inspect(point, pointOf(point)) };
    const at = reading(app, point, { ...frame, get: () => value });
    return el(
      "li",
      { "data-key": key },
      el(
        "div",
        {},
        button(link, app.names.title(point)),
        el("small", {}, `At ${at}, priority ${priority}${wins ? "" : ", overruled"}`),
      ),
      !app.viewing && button({ "aria-label": `Release ${point}`, onclick: release }, "Release"),
    );
  }

  follow(app, "api/overrides", (/** @type {Override[]} */ all, frame) => {
    app.held.clear();
    for (const { point } of all) app.held.add(point);
    element.hidden = !all.length;
    const some = count(app.held.size, "point") + (all.length < MOST_GIVEN ? "" : " or more");
    setText(summary, `Held by hand: ${some}`);
    const more = all.length > MOST_LISTED && el("li", {}, "The rest are in /api/overrides.");
    draw(list, [...all.slice(0, MOST_LISTED).map((each) => line(each, frame)), more]);
  });
  return element;
}
