// How a replayed run ended.

import { button, el, redrawn } from "../dom.js";
import { capital } from "../names.js";
import { clockTime } from "../units.js";

const TRUE_VALUES =
  "A replay shows true values, and judges its alarms on those. A live console shows what the sensors read.";
const MEASURED =
  "This shows only what the shadow measured, and judges its alarms on that. The log has those that it raised.";

/** @param {import("../types.js").App} app @param {import("../feeds/replay.js").ReplayFeed} replay */
export function verdict({ feed, units, site }, replay) {
  const { index } = replay;
  const element = el("div", { class: "verdict", "data-outcome": index.outcome });
  const draw = redrawn(element);
  const limit = replay.firstLimit;
  const about = `Site: ${site.description || site.name}`;
  /** The headline is the line that begins in capitals. @param {string} line */
  function paragraph(line) {
    if (/^[A-Z]{4}/.test(line)) return el("p", { class: "headline" }, units.restate(line));
    const [, label, words] = line.match(/^([^:]{1,60}): (.*)$/s) ?? ["", "", line];
    return el("p", {}, el("b", {}, label), line === about ? words : capital(units.restate(words)));
  }
  feed.watch([], () =>
    draw(units.system, () => [
      el("h3", {}, index.outcome === "watched" ? index.scenario : "The whole run"),
      limit &&
        button(
          { class: "link", onclick: () => replay.seek(replay.rowAt(limit.time)) },
          `Go to the first limit, at ${clockTime(limit.time)}`,
        ),
      ...[...index.verdict, about].map(paragraph),
      el("p", { class: "muted" }, index.outcome === "watched" ? MEASURED : TRUE_VALUES),
    ]),
  );
  return element;
}
