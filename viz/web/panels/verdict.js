// How a replayed run ended, and what its folder does not hold.

import { el, redrawn } from "../dom.js";

/** @param {import("../types.js").App} app @param {import("../feeds/replay.js").ReplayFeed} replay */
export function verdict({ feed, units, site }, { index }) {
  const element = el("div", { class: "verdict", "data-outcome": index.outcome });
  const draw = redrawn(element);
  feed.watch([], () =>
    draw(units.system, () => [
      ...index.verdict
        .filter((line) => line.trim())
        .map((line) => {
          const [, label, words] = line.match(/^\s+(\S.*?)\s{2,}(.*)$/) ?? [];
          if (!label) return el("p", { class: "headline" }, units.restate(line));
          return el("p", {}, el("b", {}, label), units.restate(words));
        }),
      el("p", {}, el("b", {}, "Site"), [site.name, site.description].filter(Boolean).join(": ")),
      el(
        "p",
        { class: "muted" },
        "A replay shows true values, and judges its alarms on those. A live console shows what the sensors read.",
      ),
    ]),
  );
  return element;
}
