// What is happening to a shadowed building now: how long is left, and then what to do.

import { el } from "../dom.js";
import { capital } from "../names.js";

/** @import { App, Band, Frame, PlantEvent } from "../types.js" */

/** The event, unless what is shown is stale. @param {Frame} frame */
export const eventOf = ({ shadow, stale }) => (stale ? null : (shadow?.forecast?.event ?? null));

/** Seconds since the forecast was made, by which its times have run down. @param {Frame} frame */
export const ageOf = ({ shadow, time }) => Math.max(time - (shadow?.forecast?.time ?? time), 0);

/** Rounded down, since a margin must not be overstated. @param {number} seconds */
function left(seconds) {
  const whole = Math.max(Math.floor(seconds), 0);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

/** How bad its best estimate is. @param {PlantEvent} event */
export function toneOf({ kind, first_limit_s: limit }) {
  if (limit && limit.mid !== null) return "critical";
  return kind === "recovery" ? "calm" : "warning";
}

/** Whether the first limit is that the UPS is empty. @param {PlantEvent} event */
const goesDark = ({ limit }) => limit?.endsWith(".rack.powered");

/** Both countdowns, for the banner. @param {PlantEvent} event @param {number} age */
export function countdown(event, age) {
  const { first_throttle_s: throttle, first_limit_s: limit } = event;
  if (!throttle || !limit) return "The time left is not known";
  /** @param {Band} band @param {string} name @param {string} passed */
  const words = ({ mid }, name, passed) =>
    mid !== null && (mid > 0 ? `${name} in ${left(mid - age)}` : passed);
  const both = [
    words(throttle, "throttle", "GPUs are capped"),
    goesDark(event)
      ? words(limit, "racks lose power", "the UPS is empty")
      : words(limit, "first limit", "a limit has been passed"),
  ];
  if ((limit.mid ?? Infinity) < (throttle.mid ?? Infinity)) both.reverse();
  const ahead = both.filter(Boolean).join(", ");
  return capital(limit.mid === null ? `${ahead ? `${ahead}, but ` : ""}no limit expected` : ahead);
}

/** @param {string} name @param {Band} band @param {number} age @param {string} passed */
function timer(name, { low, mid, high }, age, passed) {
  const from = low === null || mid === 0 ? "" : left(low - age);
  const to = high === null ? "to never" : `to ${left(high - age)}`;
  return el(
    "div",
    { "data-timer": name },
    el("small", {}, name),
    el("b", {}, mid === null ? "Not expected" : mid > 0 ? left(mid - age) : passed),
    el("small", {}, from && (mid === null ? `at worst ${from}` : `${from} ${to}`)),
  );
}

/** @param {App} app @param {PlantEvent} event @param {number} age */
export function eventSummary({ names }, event, age) {
  const { first_throttle_s: throttle, first_limit_s: limit } = event;
  return el(
    "div",
    { class: "event" },
    el("h3", {}, event.message),
    throttle &&
      limit &&
      el(
        "div",
        { class: "timers" },
        timer("Throttle", throttle, age, "Capped"),
        goesDark(event)
          ? timer("Racks lose power", limit, age, "Lost")
          : timer("First limit", limit, age, "Passed"),
      ),
    event.limit &&
      !goesDark(event) &&
      limit?.mid !== null &&
      el("small", {}, `First: ${names.title(event.limit)}`),
    el("p", {}, event.action),
  );
}
