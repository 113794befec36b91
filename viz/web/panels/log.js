// What happened, who did it, and why: the newest first.

import { button, draw, el } from "../dom.js";
import { buildingOf, capital, kindOf, spelt } from "../names.js";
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
  shelves: "",
  scenario: "injected",
  operator: "by an operator",
  jobs: "by the scheduler",
  ...{ limit: "", field: "", findings: "", forecast: "", shadow: "" },
};

/** An action as it follows the name of its equipment. @param {string} action */
export const after = (action) => `${action.includes(":") ? "" : ":"} ${action}`;

/** Its building, or "". A row names only its first unit, and only the plant's own rows are sure to
 * keep to one building. @param {LogRow} row */
const whereIs = (row) =>
  row.count === 1 || row.source === "plant" ? buildingOf(row.equipment) : "";

/** @param {App} app @param {LogRow | Line} row */
function subject({ names }, row) {
  if (row.action.startsWith("switched ") && !names.equipment(row.equipment))
    return `${capital(spelt(row.equipment))} controller`;
  // An outage of named utilities counts the building's power system among them.
  if (kindOf(row.equipment) === "utility" && row.source === "scenario" && row.count > 1)
    return "Utilities";
  const buildings = "buildings" in row ? row.buildings : [whereIs(row)];
  return names.titleAndPlace(row.equipment, row.count, buildings);
}

/** A row in one line. @param {App} app @param {LogRow | Line} row */
export function sentence(app, row) {
  const reason = row.reason && ` (${row.reason})`;
  return app.units.restate(`${subject(app, row)}${after(row.action)}${reason}`);
}

/** Chillers that start one after another are one line, with the first one's reason.
 * @param {LogRow[]} rows */
export function folded(rows) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Map<string, {line: Line, last: number, seen: Set<string>}>} */
  const open = new Map();
  for (const row of rows) {
    const about = ["alarms", "operator", "shelves"].includes(row.source) ? row.reason : "";
    const key = [row.source, kindOf(row.equipment) || row.equipment, row.action, about].join("|");
    const run = open.get(key);
    const building = whereIs(row);
    // Rows that each stand for several units of one building may have some in common.
    const place = row.count > 1 ? buildingOf(row.equipment) : row.equipment;
    const apart =
      row.count > 1 ? [...(run?.seen ?? [])].every((each) => buildingOf(each) !== place) : true;
    const isNew = apart && !run?.seen.has(place) && !run?.seen.has(buildingOf(row.equipment));
    if (run && row.time - run.last <= FOLD_WITHIN && isNew) {
      run.line.count += row.count;
      run.line.buildings.push(building);
      run.last = row.time;
      run.seen.add(place);
    } else {
      const line = { ...row, buildings: [building] };
      lines.push(line);
      open.set(key, { line, last: row.time, seen: new Set([place]) });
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
      const title = subject(app, row);
      const equipment = names.equipment(row.equipment);
      const who = SOURCES[row.source] ?? `by the ${spelt(row.source)} controller`;
      const action = row.source === "alarms" ? `alarm ${row.action}` : row.action;
      return el(
        "li",
        { "data-source": row.source, "data-key": `row ${row.id}` },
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
  let most = MOST_ROWS;
  const onclick = () => {
    most += MOST_ROWS;
    app.act(app.feed.earlier());
  };
  const earlier = button({ hidden: true, onclick }, "Show earlier lines");
  /** All that it was last drawn from. @type {unknown[]} */
  let drawn = [];
  app.feed.watch([], ({ log }) => {
    const given = [log, most, app.units.system];
    if (given.every((each, i) => each === drawn[i])) return;
    drawn = given;
    const none = el("li", { class: "none" }, "Nothing has happened yet.");
    draw(list, log.length ? logLines(app, log, most) : [none]);
    earlier.hidden = folded(log).length <= most && (Boolean(app.replay) || !(log[0]?.id > 1));
  });
  return el("div", {}, list, earlier);
}
