// What happened, who did it, and why: the newest first.

import { button, el, redrawn } from "../dom.js";
import { buildingOf, capital, kindOf } from "../names.js";
import { clockTime } from "../units.js";

/** @import { App, LogRow } from "../types.js" */
/** @typedef {LogRow & {buildings: string[]}} Line */

const MOST_ROWS = 150;
// As in the report: the same action on the same kind is one line if it comes this close [s].
const FOLD_WITHIN = 60;

/** @type {Record<string, string>} */
const SOURCES = {
  plant: "",
  alarms: "",
  scenario: "injected",
  operator: "by an operator",
  jobs: "by the scheduler",
};

/** An action as it follows the name of its equipment. @param {string} action */
export const after = (action) => `${action.includes(":") ? "" : ":"} ${action}`;

/** Its building, or "". A row names only its first unit, and only the plant's own rows are sure to
 * keep to one building. @param {LogRow} row */
const whereIs = (row) =>
  row.count === 1 || row.source === "plant" ? buildingOf(row.equipment) : "";

/** A row in one line. @param {App} app @param {LogRow | Line} row */
export function sentence({ names, units }, row) {
  const buildings = "buildings" in row ? row.buildings : [whereIs(row)];
  const reason = row.reason && ` (${row.reason})`;
  return units.restate(
    `${names.titleAndPlace(row.equipment, row.count, buildings)}${after(row.action)}${reason}`,
  );
}

/** Chillers that start one after another are one line, with the first one's reason.
 * @param {LogRow[]} rows */
export function folded(rows) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Map<string, {line: Line, last: number, seen: Set<string>}>} */
  const open = new Map();
  for (const row of rows) {
    const subject = row.source === "alarms" ? row.reason : "";
    const key = [row.source, kindOf(row.equipment) || row.equipment, row.action, subject].join("|");
    const run = open.get(key);
    const building = whereIs(row);
    if (run && row.time - run.last <= FOLD_WITHIN && !run.seen.has(row.equipment)) {
      run.line.count += row.count;
      run.line.buildings.push(building);
      run.last = row.time;
      run.seen.add(row.equipment);
    } else {
      const line = { ...row, buildings: [building] };
      lines.push(line);
      open.set(key, { line, last: row.time, seen: new Set([row.equipment]) });
    }
  }
  return lines;
}

/** @param {App} app @param {LogRow[]} rows oldest first @param {number} most */
export function logLines(app, rows, most) {
  const { names, units } = app;
  return folded(rows)
    .slice(-most)
    .reverse()
    .map((row) => {
      const title = names.titleAndPlace(row.equipment, row.count, row.buildings);
      const equipment = names.equipment(row.equipment);
      const who = SOURCES[row.source] ?? `by the ${row.source.replaceAll("_", " ")} controller`;
      const action = row.source === "alarms" ? `alarm ${row.action}` : row.action;
      return el(
        "li",
        { "data-source": row.source },
        el("time", {}, clockTime(row.time)),
        el(
          "div",
          {},
          equipment
            ? button(
                { class: "link", "data-key": row.id, onclick: () => app.inspect(equipment) },
                title,
              )
            : el("b", {}, title),
          after(units.restate(action)),
          el("small", {}, [capital(units.restate(row.reason)), who].filter(Boolean).join(" · ")),
        ),
      );
    });
}

/** @param {App} app */
export function logList(app) {
  const list = el("ol", { class: "log" });
  const draw = redrawn(list);
  app.feed.watch([], ({ log }) =>
    draw(`${log.length} ${log.at(-1)?.id} ${app.units.system}`, () =>
      log.length
        ? logLines(app, log, MOST_ROWS)
        : [el("li", { class: "none" }, "Nothing has happened yet.")],
    ),
  );
  return list;
}
