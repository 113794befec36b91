// The state of equipment on a drawing, as a symbol's look or in a few words.

import { worstOf } from "../alarms.js";
import { count, kindOf } from "../names.js";
import { statesOf } from "../panels/readings.js";
import { untraced } from "../shadow/lens.js";
import { NO_VALUE } from "../units.js";
import { sum } from "./totals.js";
import { isLive } from "./wires.js";

/** @import { Reader, Sheet } from "./sheet.js" */

/** @type {Record<string, string>} */
const LOOKS = { running: "on", standby: "off", ramping: "on", "waiting to start": "starting" };
/** @type {Record<string, string>} */
const STATE_WORDS = { "no power": "without power", standby: "on standby" };

/** "on", "off", "starting", "dead" or "unknown". @param {Sheet} sheet @param {string} unit
 * @returns {Reader<string>} */
export function look(sheet, unit) {
  const [name, { names }] = [sheet.full(unit), sheet.app];
  const read = sheet.all(["state", "running", "position"].map((point) => `${unit}.${point}`));
  const listed = names.describe(`${name}.state`);
  const states = listed ? statesOf(listed) : [];
  // One that has not started by the time of this alarm is not standing by.
  const causes = [
    name,
    kindOf(name) === "generator" && sheet.full(sheet.ofPower("alarm_dead_bus")),
  ];
  return (frame) => {
    const [state, running, position] = read(frame);
    if (states[state]) return LOOKS[states[state]] ?? "dead";
    if (position >= 0) return position < 0.5 ? "off" : "on";
    if (running !== 0) return running ? "on" : "unknown";
    return listed || causes.some((key) => key && worstOf(frame.alarms).has(key)) ? "dead" : "off";
  };
}

/** One of two phrases, by a point that is 0 or 1. @param {Reader<number>} read
 * @param {(string | Reader<string>)[]} phrases @returns {Reader<string>} */
const either =
  (read, ...phrases) =>
  (frame) => {
    const phrase = phrases[read(frame)] ?? NO_VALUE;
    return typeof phrase === "string" ? phrase : phrase(frame);
  };

/** A warning if a point has that value, or else the usual phrase. It is in italics only if the
 * point that gave the words is estimated.
 * @param {Reader<number>} read @param {number} value @param {string} warning
 * @param {Reader<string>} usual @returns {Reader<string>} */
const unless = (read, value, warning, usual) => (frame) =>
  read(untraced(frame)) === value && read(frame) === value ? warning : usual(frame);

/** @param {Sheet} sheet @param {string} point @returns {Reader<string>} */
function shown(sheet, point) {
  const read = sheet.read(point);
  return (frame) => sheet.show(read(frame), point);
}

/** Those that begin with "!" are stressed.
 * @type {Record<string, (sheet: Sheet, ...given: any[]) => Reader<string>>} */
export const PHRASES = {
  utility: (sheet, point) => either(sheet.read(point), "!Failed", "Present"),
  tie: (sheet, unit) => either(sheet.read(`${unit}.closed`), "Open", "!Closed"),
  board: (sheet, unit) =>
    unless(sheet.read(`${unit}.live`), 0, "!Bus dead", shown(sheet, `${unit}.load`)),
  switch: (sheet, unit, usual, standby) =>
    unless(
      isLive(sheet, unit),
      0,
      "!Bus dead",
      either(sheet.read(`${unit}.on_generator`), `On ${usual}`, `!On ${standby}`),
    ),
  ups(sheet, unit) {
    const read = (/** @type {string} */ point) => sheet.read(`${unit}.${point}`);
    const load = unless(read("on_bypass"), 1, "!On bypass", shown(sheet, `${unit}.load`));
    return unless(
      read("live"),
      0,
      "!Output off",
      unless(read("on_battery"), 1, "!On battery", load),
    );
  },
  charge: (sheet, tank) =>
    unless(sheet.read(`${tank}.in_service`), 0, "shut", shown(sheet, `${tank}.charge`)),
  /** @param {string[]} chillers */
  states(sheet, chillers) {
    const read = sheet.all(chillers.map((unit) => `${unit}.state`));
    const states = statesOf(sheet.app.site.points["chiller.state"]);
    return (frame) => {
      const counts = states.map((_, n) => read(frame).filter((state) => state === n).length);
      const n = [6, 5, 1, 2, 3, 0].find((each) => counts[each]);
      return n === undefined ? "" : `${counts[n]} ${STATE_WORDS[states[n]] ?? states[n]}`;
    };
  },
  /** @param {string[]} tanks @param {boolean} inSeries */
  storing(sheet, tanks, inSeries) {
    const read = sheet.all(tanks.map((unit) => `${unit}.flow`));
    return (frame) => {
      const flow = sum(read(frame));
      const amount = sheet.app.units.show(Math.abs(flow), "L/s");
      if (Math.abs(flow) < (sheet.water?.still ?? 0)) return "no flow";
      return inSeries || Number.isNaN(flow)
        ? amount
        : `${flow > 0 ? "giving" : "taking"} ${amount}`;
    };
  },
  /** @param {string[]} sections */
  sections(sheet, sections) {
    const read = sheet.all(sections.map((unit) => `${unit}.position`));
    return (frame) => {
      const shut = read(frame).filter((position) => position < 50).length;
      return shut ? `!${count(shut, "section")} shut` : "";
    };
  },
};
