// How long the building will last in an event, and would for each what-if. It is always in sight.

import { el, redrawn, setAttribute } from "../dom.js";
import { capital } from "../names.js";
import { clockTime, span } from "../units.js";
import { ageOf, eventOf, eventSummary, toneOf } from "./event.js";
import { marginChart } from "./margin.js";

/** @import { App, Band, Forecast } from "../types.js" */

const WHAT_IFS = {
  power_fails: "Power fails now",
  chillers_never_return: "Chillers never return",
  one_more_chiller_lost: "One more chiller lost",
  worst_failure: "Worst single failure",
};

/** Rounded down, since a margin must not be overstated. @param {number} seconds */
const minutes = (seconds) => (Math.floor(seconds / 6) / 10).toFixed(seconds < 5970 ? 1 : 0);

/** @param {Band} band @param {number} horizon */
function cell({ low, mid, high }, horizon) {
  const beyond = `> ${Math.floor(horizon / 60)}`;
  const [least, likely, most] = [low, mid, high].map((s) => (s === null ? beyond : minutes(s)));
  return el(
    "td",
    {},
    el("b", {}, mid === 0 ? "now" : `${likely} min`),
    el("small", {}, least === most ? "" : `${least} to ${most}`),
  );
}

/** @param {App} app @param {Forecast} forecast */
function table({ units, site, names }, { what_ifs: whatIfs, horizon_s: horizon, event }) {
  const answers = Object.values(whatIfs);
  const reasons = new Set(answers.map((answer) => ("unknown" in answer ? answer.unknown : "")));
  const unknown = (/** @type {string} */ why) => [el("b", {}, "Not known. "), capital(why)];
  if (reasons.size === 1 && !reasons.has("")) {
    return el("p", { class: "unknown" }, ...unknown(units.restate([...reasons][0])));
  }
  const rows = Object.entries(WHAT_IFS).map(([key, label]) => {
    const answer = whatIfs[key];
    const { limit, building } = "limit" in answer ? answer : {};
    const [worst] = ("failures" in answer && answer.failures) || [];
    const where = limit ?? (site.buildings.length > 1 && building);
    return el(
      "tr",
      { "data-what-if": key },
      el(
        "th",
        { scope: "row" },
        el("i", { "data-line": key }),
        label,
        el("small", {}, worst && `${names.title(worst.equipment)} fails`),
        el("small", {}, where && names.title(where)),
      ),
      ...("unknown" in answer
        ? [el("td", { colspan: 2, class: "unknown" }, ...unknown(answer.unknown))]
        : [cell(answer.first_throttle_s, horizon), cell(answer.first_limit_s, horizon)]),
    );
  });
  const heads = [event ? "What if, as well" : "With 90% bands", "Throttle", "First limit"];
  const head = el("tr", {}, ...heads.map((words) => el("th", { scope: "col" }, words)));
  return el("table", {}, head, ...rows);
}

/** The other single failures that would do harm. @param {App} app @param {Forecast} forecast */
function otherFailures({ names }, { what_ifs: { worst_failure: worst } }) {
  const others = ("failures" in worst && worst.failures?.slice(1)) || [];
  const words = others.map(({ equipment, first_limit_s: limit, first_throttle_s: throttle }) =>
    limit === null
      ? `${names.title(equipment)} (throttle in ${minutes(throttle ?? 0)} min)`
      : `${names.title(equipment)} (${minutes(limit)} min)`,
  );
  return words.length ? `Next worst: ${words.join("; ")}` : "";
}

/** Its tone, and the words before the target. @param {Forecast | null | undefined} forecast */
function againstTarget(forecast) {
  if (forecast?.below_target) return ["critical", "Below the target of"];
  const isOpen = forecast?.target_s && forecast.below_target === null;
  return isOpen ? ["warning", "Not known whether it meets the target of"] : ["calm", "Target"];
}

/** @param {App} app */
export function forecastPanel(app) {
  const element = el("section", { class: "forecast", "aria-label": "Ride-through" });
  const draw = redrawn(element);
  // It outlives each forecast, so that it stays open.
  const grounds = el("div");
  const details = el("details", {}, el("summary", {}, "What this rests on"), grounds);
  const now = el("div");
  const drawNow = redrawn(now);
  const [margin, drawMargin] = marginChart(app, Object.keys(WHAT_IFS));
  app.feed.watch([], (frame) => {
    const { shadow, stale } = frame;
    const [forecast, event] = [stale ? null : shadow?.forecast, eventOf(frame)];
    const [targetTone, targetWords] = againstTarget(forecast);
    const tone = event ? toneOf(event) : targetTone;
    setAttribute(element, "data-severity", tone === "calm" ? "" : tone);
    drawMargin(forecast, frame.time);
    const age = Math.ceil(ageOf(frame));
    drawNow(event ? `${JSON.stringify(event)} ${age}` : "", () =>
      event ? [eventSummary(app, event, age)] : [],
    );
    draw(`${JSON.stringify(forecast)} ${stale} ${app.units.system}`, () => {
      const title = el("h2", {}, "Ride-through");
      if (!forecast) {
        const why = stale ? "The connection is lost." : "No forecast has been made yet.";
        const words = el("p", { class: "unknown" }, el("b", {}, "Not known. "), why);
        return [el("header", {}, title), words];
      }
      const { validated, validation, target_s: target } = forecast;
      const whole = validated && !forecast.untested.length;
      const label = { class: whole ? "label" : "label unproven", title: validation };
      const standing = whole ? "Validated" : validated ? "Partly validated" : "Not validated";
      const aim = target && !event ? `${targetWords} ${span(target)}` : "";
      const lines = [otherFailures(app, forecast), validation, ...forecast.assumes].filter(Boolean);
      grounds.replaceChildren(
        ...lines.map((each) => el("p", {}, capital(app.units.restate(each)))),
      );
      return [
        el("header", {}, title, el("span", label, standing)),
        now,
        table(app, forecast),
        margin,
        el(
          "footer",
          {},
          el(targetTone === "calm" ? "span" : "strong", {}, aim),
          el("span", {}, forecast.time !== null && `As of ${clockTime(forecast.time)}`),
        ),
        details,
      ];
    });
  });
  return element;
}
