// The alarm list as people take it in: one line for each kind of alarm, however many units have it.

import { buildingOf, capital, kindOf, labelOf, noun, pointOf } from "./names.js";

/** @import { Alarm } from "./types.js" */
/**
 * @typedef {object} Group
 * @property {string} key
 * @property {Alarm} first the earliest
 * @property {Alarm[]} alarms
 * @property {boolean} waiting some of them have not been acknowledged
 */

/** Its message, with the subject that a message leaves out: "Pump has stopped".
 * @param {Pick<Alarm, "equipment" | "message">} alarm @param {import("./units.js").Units} units */
export function wording({ equipment, message }, units) {
  const subject = capital(noun(kindOf(equipment)));
  return units
    .restate(message)
    .replace(/^It /, `${subject} `)
    .replace(/^Its /, `${subject}’s `)
    .replace(/^(Under|Isolated|Kept) /, (word) => `${subject} ${word.toLowerCase()}`);
}

/** A feed keeps the same list until it changes, so what is worked out from one is kept with it.
 * @template T @param {(alarms: Alarm[]) => T} work @returns {(alarms: Alarm[]) => T} */
function remembered(work) {
  const known = new WeakMap();
  return (alarms) => {
    if (!known.has(alarms)) known.set(alarms, work(alarms));
    return known.get(alarms);
  };
}

/** The active first, then the critical, and then the earliest, which is most often the cause. */
export const grouped = remembered((alarms) => {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  for (const alarm of [...alarms].sort((a, b) => a.since - b.since)) {
    const key = `${kindOf(alarm.point)}.${pointOf(alarm.point)} ${alarm.active}`;
    const group = groups.get(key) ?? { key, first: alarm, alarms: [], waiting: false };
    group.alarms.push(alarm);
    group.waiting ||= !alarm.acknowledged;
    groups.set(key, group);
  }
  const rank = (/** @type {Group} */ { first }) =>
    (first.active ? 0 : 2) + (first.severity === "critical" ? 0 : 1);
  return [...groups.values()].sort((a, b) => rank(a) - rank(b));
});

/**
 * The worst active alarm under each of: its point, an equipment's name, a label ("A073"), a building's letter
 * with a kind ("A rack") or with a kind's alarm ("A rack.alarm_off"), and a building's letter with "*".
 */
export const worstOf = remembered((alarms) => {
  /** @type {Map<string, Alarm>} */
  const worst = new Map();
  for (const alarm of alarms.filter((each) => each.active)) {
    const { equipment } = alarm;
    const building = buildingOf(equipment);
    const kind = `${building} ${kindOf(equipment)}`;
    const keys = [equipment, labelOf(equipment), kind, `${kind}.${pointOf(alarm.point)}`];
    for (const key of [...keys, alarm.point, `${building} *`]) {
      if (isWorse(alarm, worst.get(key))) worst.set(key, alarm);
    }
  }
  return worst;
});

/** @param {Alarm} alarm @param {Alarm | undefined} other */
function isWorse(alarm, other) {
  if (!other) return true;
  return alarm.severity === other.severity
    ? alarm.since < other.since
    : alarm.severity === "critical";
}

/** The worst active alarm under any of these keys of `worstOf`.
 * @param {Alarm[]} alarms @param {string[]} keys */
export function worstAmong(alarms, keys) {
  /** @type {Alarm | undefined} */
  let worst;
  for (const key of keys) {
    const alarm = worstOf(alarms).get(key);
    if (alarm && isWorse(alarm, worst)) worst = alarm;
  }
  return worst;
}

/** The reading behind an alarm, where more is worse. @type {Record<string, string>} */
const BEHIND = { alarm_hot: "cold_temp", alarm_hot_inlet: "inlet_temp", alarm_hot_gpu: "gpu_temp" };

/** Go to the hottest of several in one kind of alarm, or else to the first.
 * @param {import("./types.js").App} app @param {Alarm[]} alarms */
export function followWorst(app, alarms) {
  const point = BEHIND[pointOf(alarms[0].point)];
  if (!point || alarms.length === 1) return app.follow(alarms[0].equipment, point);
  const names = alarms.map(({ equipment }) => `${equipment}.${point}`);
  let done = false;
  const stop = app.feed.watch(app.names.globs(names), (frame) => {
    const values = names.map((name) => frame.get(name) || -Infinity);
    if (done || !(frame.stale || names.every((name) => frame.why(name)))) return;
    done = true;
    queueMicrotask(() => {
      stop();
      app.follow(alarms[values.indexOf(Math.max(...values))].equipment, point);
    });
  });
}
