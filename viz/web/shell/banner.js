// One line that says whether all is well, and if not, what is most wrong and where.

import { grouped, wording } from "../alarms.js";
import { button, el, redrawn, setAttribute } from "../dom.js";
import { alarmMark, icon } from "../icons.js";
import { count } from "../names.js";
import { folded, sentence } from "../panels/log.js";
import { clockTime } from "../units.js";

/** @import { App, FullFrame } from "../types.js" */

// Rows of the log in which to look for others like the newest.
const LOOK_BACK = 1000;

/** @param {App} app */
export function banner(app) {
  const state = el("div", { class: "state", role: "status" }, "Connecting…");
  const latest = el("div", { class: "latest" });
  const element = el("div", { class: "banner" }, state, latest);
  const [drawState, drawLatest] = [redrawn(state), redrawn(latest)];
  const title = document.title;

  app.feed.watch([], (frame) => {
    const active = grouped(frame.alarms).filter((group) => group.first.active);
    const [worst] = active;
    const tone = frame.stale ? "stale" : (worst?.first.severity ?? "calm");
    setAttribute(element, "data-tone", tone);
    document.body.toggleAttribute("data-stale", frame.stale);
    const key = [tone, worst?.first.point, worst?.alarms.length, active.length, app.units.system];
    drawState(`${key}`, () => {
      const words = worst && wording(worst.first, app.units);
      document.title = [frame.stale ? "Connection lost" : words, title].filter(Boolean).join(" · ");
      if (frame.stale) return lost(app, frame);
      if (!worst) {
        const partly = app.replay?.index.notes.length;
        return [
          icon("check"),
          el("strong", {}, partly ? "No alarms in what was recorded" : "No active alarms"),
        ];
      }
      const where = app.names.titleOfMany(worst.first.equipment, worst.alarms.length);
      return [
        alarmMark(worst.first.severity),
        el("strong", {}, words),
        button({ class: "where", onclick: () => app.follow(worst.first.equipment) }, where),
        active.length > 1 && el("span", {}, `and ${count(active.length - 1, "more alarm")}`),
      ];
    });
    const row = frame.stale ? null : frame.log.findLast((each) => each.source !== "alarms");
    drawLatest(`${row?.id} ${app.units.system}`, () => (row ? newest(app, frame.log) : []));
  });
  return element;
}

/** @param {App} app @param {import("../types.js").LogRow[]} log */
function newest(app, log) {
  const [line] = folded(log.filter((row) => row.source !== "alarms").slice(-LOOK_BACK)).slice(-1);
  return [el("time", {}, clockTime(line.time)), sentence(app, line)];
}

/** @param {App} app @param {FullFrame} frame */
function lost(app, frame) {
  const words = app.replay
    ? "Parts of the run cannot be fetched. Trying again…"
    : `These values are stale: they are those of ${clockTime(frame.time)}. Reconnecting…`;
  return [icon("unplugged"), el("strong", {}, "Connection lost"), el("span", {}, words)];
}
