// One line that says whether all is well, and if not, what is most wrong and where.

import { followWorst, grouped, wording } from "../alarms.js";
import { button, draw, el, setAttribute } from "../dom.js";
import { alarmMark, icon } from "../icons.js";
import { capital, count } from "../names.js";
import { folded, sentence } from "../panels/log.js";
import { suppressed } from "../panels/shelves.js";
import { ageOf, countdown, eventOf, toneOf } from "../shadow/event.js";
import { clockTime } from "../units.js";

/** @import { App, FullFrame } from "../types.js" */

// Rows of the log in which to look for others like the newest.
const LOOK_BACK = 1000;
const SAID_BY_EVENT = /^site\.forecast\.|\.alarm_(utility|lost)$/;

/** @param {App} app */
export function banner(app) {
  const state = el("div", { class: "state", role: "status" }, "Connecting…");
  const latest = el("div", { class: "latest" });
  const element = el("div", { class: "banner" }, state, latest);
  const title = document.title;

  app.feed.watch([], (frame) => {
    const active = grouped(frame.alarms).filter((group) => group.first.active);
    const [worst] = active;
    const [event, blind] = [headline(frame), frame.shadow?.blind];
    const tones = [event && toneOf(event), worst?.first.severity];
    const usual = ["critical", "warning"].find((each) => tones.includes(each)) ?? "calm";
    const tone = frame.stale || blind ? "stale" : usual;
    setAttribute(element, "data-tone", tone);
    document.body.toggleAttribute("data-stale", frame.stale);
    // A screen reader is told of the event, and not of each second of it.
    const left = event && countdown(event, Math.ceil(ageOf(frame)));
    const timer = el("strong", { class: "countdown", role: "timer" }, left);
    draw(state, said());
    const isNews = frame.log.some((row) => row.source !== "alarms");
    draw(latest, isNews && !frame.stale ? newest(app, frame.log) : []);

    function said() {
      const words = blind
        ? "Blind"
        : (event?.message ?? (worst && wording(worst.first, app.units)));
      document.title = [frame.stale ? "Connection lost" : words, title].filter(Boolean).join(" · ");
      if (frame.stale) return lost(app, frame);
      if (blind)
        return [icon("unplugged"), el("strong", {}, words), el("span", {}, capital(blind))];
      if (event) {
        // An event must not hide an alarm that says something else.
        const other = active.find(({ first }) => !SAID_BY_EVENT.test(first.point));
        const more = other && `Also: ${wording(other.first, app.units)}`;
        const mark = alarmMark(tone === "critical" ? tone : "warning");
        return [mark, el("strong", {}, `${words}.`), timer, more && el("span", {}, more)];
      }
      if (!worst) {
        const hidden = suppressed(frame.shelves ?? []);
        const partly = app.replay?.index.notes.length;
        return [
          icon("check"),
          el("strong", {}, partly ? "No alarms in what was recorded" : "No active alarms"),
          hidden > 0 && el("span", {}, `but for ${hidden} shelved`),
        ];
      }
      const where = app.names.titleOfMany(worst.first.equipment, worst.alarms.length);
      return [
        alarmMark(worst.first.severity),
        el("strong", {}, words),
        button(
          { class: "where", "data-key": "where", onclick: () => followWorst(app, worst.alarms) },
          where,
        ),
        active.length > 1 && el("span", {}, `and ${count(active.length - 1, "more alarm")}`),
      ];
    }
  });
  return element;
}

/** A shadowed building's event leads, until it is recovering with no limit ahead.
 * @param {FullFrame} frame */
function headline(frame) {
  const event = eventOf(frame);
  return event && toneOf(event) !== "calm" ? event : null;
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
