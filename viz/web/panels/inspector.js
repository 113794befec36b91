// Any equipment's state, trend and points, and what an operator can do to it.

import { wording } from "../alarms.js";
import { Trend } from "../charts/trend.js";
import { button, draw, el, setAttribute, setText } from "../dom.js";
import { get } from "../feeds/requests.js";
import { alarmMark, icon } from "../icons.js";
import { buildingOf, equipmentOf, kindOf, labelOf, moved, onFloor, pointOf } from "../names.js";
import { clockTime } from "../units.js";
import { actions, commandForm } from "./commands.js";
import { logLines } from "./log.js";
import { comparison, headline, limitOf, reading } from "./readings.js";
import { maintenanceButton, shelfWords } from "./shelves.js";

/** @import { App, FullFrame, LogRow } from "../types.js" */

const MOST_LOG_ROWS = 40;

/** What is shown together with it: a rack's valve and CDU, a row's network rack, a chiller's pump.
 * @param {App} app @param {string} equipment */
function family({ site, names }, equipment) {
  const [label, kind] = [labelOf(equipment), kindOf(equipment)];
  const numberOf = (/** @type {string} */ name) => name.match(/\d*$/)?.[0];
  const kinds = onFloor(equipment) ? ["rack", "valve", ...Object.keys(site.equipment)] : [];
  const building = buildingOf(equipment);
  const inRow = kinds
    .flatMap((each) => names.of(each, building))
    .filter((name) => labelOf(name) === label)
    .filter((name) => kind === "aisle" || numberOf(name) === numberOf(equipment));
  const parts = site.parts[moved(equipment, site.buildings[0])] ?? [];
  const others = [...inRow, ...parts.map((name) => moved(name, building))];
  return [...new Set([equipment, ...others])];
}

/** @param {App} app @param {(equipment: string) => void} walkTo */
export function inspector(app, walkTo) {
  const element = el("div", { class: "inspector" });
  /** @type {string | null} */
  let showing = null;
  let stop = () => {};
  function follow() {
    const wanted = app.address.view.inspect ?? "";
    if (wanted === showing) return;
    showing = wanted;
    stop();
    const equipment = app.names.equipment(wanted);
    const hint = "Click any equipment, or search for it, to see its points and its trend.";
    element.replaceChildren(equipment ? "" : el("p", { class: "none" }, hint));
    stop = equipment ? mount(element, app, equipment, pointOf(wanted), walkTo) : () => {};
  }
  app.address.listen(follow);
  follow();
  return element;
}

/**
 * @param {HTMLElement} element @param {App} app @param {string} equipment
 * @param {string | undefined} point the one to trend @param {(equipment: string) => void} walkTo
 */
function mount(element, app, equipment, point, walkTo) {
  const { names, units } = app;
  const members = family(app, equipment);
  const [state, alarms, log] = [
    el("p", { class: "chips" }),
    el("ul", { class: "own" }),
    el("ol", { class: "log" }),
  ];
  const [plot, sampled] = [el("div"), el("small")];

  /** @type {Trend | undefined} */
  let trend;
  /** @param {string} name */
  function choose(name) {
    const { unit, us_unit: usUnit, description } = names.describe(name);
    const own = { label: name, points: [name] };
    const shadowed = app.site.mode === "shadow";
    const series = shadowed ? [own, { ...own, label: "Model", modelled: true }] : [own];
    trend?.dispose();
    trend = new Trend(app, {
      title: description.split(/[;.] /)[0].replace(/^0 .*/, "State"),
      unit,
      usUnit,
      series,
      limit: limitOf(app, name),
    });
    plot.replaceChildren(trend.element);
    for (const row of rows) setAttribute(row.key, "aria-pressed", String(row.name === name));
  }

  const tables = members.map((member) => ({
    member,
    rows: names.pointsOf(kindOf(member)).map((each) => pointRow(app, `${member}.${each}`, choose)),
  }));
  const rows = tables.flatMap((table) => table.rows);
  const close = button(
    { class: "tool", "aria-label": "Close", onclick: () => app.inspect(null) },
    icon("close"),
  );
  const walk = button({ onclick: () => walkTo(equipment) }, "Go there");
  element.append(
    el(
      "header",
      {},
      el("div", {}, el("h2", {}, names.title(equipment)), el("code", {}, equipment)),
      walk,
      close,
    ),
    state,
    alarms,
    el(
      "div",
      { class: "actions", role: "group", "aria-label": "Actions" },
      ...(app.simulated ? actions(app, equipment, members) : []),
      !app.viewing && maintenanceButton(app, names.title(equipment), members),
    ),
    plot,
    sampled,
    ...tables.flatMap(({ member, rows: own }) => [
      el("h3", {}, names.title(member)),
      el("ul", { class: "points" }, ...own.map((row) => row.element)),
    ]),
    el("h3", {}, "What happened, and why"),
    log,
  );
  const first = [point, ...["inlet_temp", "cold_temp", "cooling", "charge"]].map(
    (each) => `${equipment}.${each}`,
  );
  choose(first.find((name) => rows.some((row) => row.name === name)) ?? rows[0].name);

  const mine = (/** @type {string} */ name) => members.includes(equipmentOf(name));
  const history = historyOf(app, equipment, members);
  const stop = app.feed.watch(
    members.map((member) => `${member}.*`),
    (frame) => {
      for (const row of rows) row.update(frame);
      const logged = history(frame);
      const chips = headline(app, equipment, frame, logged ?? []);
      draw(
        state,
        chips.map((words) => el("span", {}, words)),
      );
      const own = frame.alarms.filter((alarm) => alarm.active && mine(alarm.equipment));
      const shelves = (frame.shelves ?? []).filter(({ targets }) =>
        targets.some((target) => mine(target.split(" ")[0])),
      );
      draw(alarms, [
        ...own.map((each) => el("li", {}, alarmMark(each.severity), wording(each, units))),
        ...shelves.map((each) => el("li", { class: "shelf" }, shelfWords(each, frame.time))),
      ]);
      const none = logged && el("li", { class: "none" }, "Nothing is logged under its name.");
      draw(log, logged?.length ? logLines(app, logged, MOST_LOG_ROWS) : [none]);
      const oldest = Math.min(...rows.map((row) => frame.asOf(row.name)));
      setText(sampled, oldest < frame.time ? `Last recorded at ${clockTime(oldest)}.` : "");
    },
  );
  return () => {
    stop();
    trend?.dispose();
    for (const row of rows) row.close();
  };
}

/** The latest rows of the log about some equipment, or null until they have come.
 * @param {App} app @param {string} equipment @param {string[]} members
 * @returns {(frame: FullFrame) => LogRow[] | null} */
function historyOf({ names, feed, replay, site }, equipment, members) {
  const own = onFloor(equipment) ? [...members, labelOf(equipment)] : members;
  /** A run's log names one unit of several. The rest are known if they are all from that one on.
   * @param {LogRow} row */
  const covers = ({ equipment: first, count }) =>
    own.includes(first) ||
    members.some(
      (name) =>
        name === equipmentOf(first) ||
        (kindOf(name) === kindOf(first) &&
          buildingOf(name) === buildingOf(first) &&
          names.indexOf(name) > names.indexOf(first) &&
          names.indexOf(first) + count === site.equipment[kindOf(name)].length),
    );
  if (replay) return ({ log }) => log.filter(covers);

  const about = new URLSearchParams(own.map((name) => ["about", name]));
  /** @type {LogRow[] | null} */
  let rows = null;
  let [reached, epoch, asking] = [0, feed.epoch, false];
  /** @param {number} latest */
  async function ask(latest) {
    asking = true;
    /** @type {LogRow[]} */
    const fresh = await get(`api/log?${about}&after=${reached}&limit=${MOST_LOG_ROWS}`);
    rows = [...(rows ?? []).filter(({ id }) => id <= reached), ...fresh].slice(-MOST_LOG_ROWS);
    reached = latest;
    feed.repeat();
  }
  return ({ log, stale }) => {
    if (!asking && epoch !== feed.epoch) [rows, reached, epoch] = [null, 0, feed.epoch];
    const latest = log.at(-1)?.id ?? 0;
    if (!asking && !stale && (!rows || latest > reached))
      ask(latest)
        .catch(() => {})
        .finally(() => {
          asking = false;
        });
    return rows;
  };
}

/** @param {App} app @param {string} name @param {(name: string) => void} choose */
function pointRow(app, name, choose) {
  const { kind, description } = app.names.describe(name);
  const value = el("output", { "aria-live": "off" });
  const beside = app.site.mode === "shadow" && el("small");
  const key = button(
    { title: description, "data-point": name, onclick: () => choose(name) },
    el("span", {}, pointOf(name)),
    value,
    beside,
  );
  const element = el("li", {}, key);
  /** @type {ReturnType<typeof commandForm> | null} */
  let open = null;
  function close() {
    open?.stop();
    open?.form.remove();
    open = null;
  }
  if (kind === "command" && app.simulated) {
    const onclick = () => {
      setAttribute(edit, "aria-expanded", String(!open));
      if (open) return close();
      open = commandForm(app, name);
      element.append(open.form);
    };
    const edit = button(
      { class: "link", "aria-label": `Command ${name}`, "aria-expanded": "false", onclick },
      "Set",
    );
    element.append(edit);
  }
  /** @param {FullFrame} frame */
  function update(frame) {
    setText(value, reading(app, name, frame));
    const known = frame.shadow?.isEstimate(name) ? "estimated" : "";
    setAttribute(value, "class", Number.isNaN(frame.get(name)) ? "missing" : known);
    setAttribute(key, "data-held", app.held.has(name) ? "true" : "");
    if (beside) setText(beside, comparison(app, name, frame));
  }
  return { name, element, key, update, close };
}
