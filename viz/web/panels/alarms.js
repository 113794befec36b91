// The alarm list. Each line leads to its equipment.

import { followWorst, grouped, wording } from "../alarms.js";
import { button, draw, el, setText } from "../dom.js";
import { send } from "../feeds/requests.js";
import { alarmMark, icon } from "../icons.js";
import { buildingOf, capital, count } from "../names.js";
import { signature } from "../shell/signing.js";
import { clockTime } from "../units.js";

/** @import { Group } from "../alarms.js" */
/** @import { Alarm, App } from "../types.js" */

const [MOST_UNITS, NAMES_AT_ONCE] = [48, 400];
const SHELVING = /** @type {const} */ ({
  shelf: "shelved",
  effect:
    "It leaves the list and pages nobody, and then comes back. The controllers act as before.",
});

/** Who acknowledged these, and their note. @param {Alarm[]} alarms */
export function acknowledgement(alarms) {
  const all = new Set(alarms.map((a) => signature(a.acknowledged_by ?? "", a.note ?? "")));
  return `acknowledged${all.size > 1 ? " separately: see the log" : [...all][0]}`;
}

/** The count of shelves is always in sight, so that none is forgotten.
 * @param {App} app @param {() => void} showShelves */
export function alarmList(app, showShelves) {
  /** Just those that were shown: one that is raised again meanwhile is not acknowledged.
   * @param {"acknowledge" | "shelve"} action @param {string} what @param {Alarm[]} alarms */
  function ask(action, what, alarms) {
    /** @param {Record<string, string>} signed */
    async function sendAll(signed) {
      for (let at = 0; at < alarms.length; at += NAMES_AT_ONCE) {
        const some = alarms.slice(at, at + NAMES_AT_ONCE);
        const seen = Object.fromEntries(some.map(({ point, since }) => [point, since]));
        const which = { match: Object.keys(seen), ...(action === "acknowledge" && { seen }) };
        await send("POST", `api/alarms/${action}`, { ...which, ...signed });
      }
    }
    app.sign({ verb: capital(action), what, send: sendAll, ...(action === "shelve" && SHELVING) });
  }
  const all = button({ hidden: true }, "Acknowledge all");
  const shelved = button({ class: "link shelved", hidden: true, onclick: showShelves });
  const [number, list] = [el("span", { class: "muted" }), el("ul")];
  /** The groups whose units are listed. @type {Set<string>} */
  const opened = new Set();

  /** @param {Group} group */
  function line({ key, first, alarms, waiting }) {
    const unacknowledged = waiting && !app.replay;
    const several = alarms.length > 1;
    const state = !first.active ? "cleared" : waiting || app.replay ? "" : acknowledgement(alarms);
    const buildings = alarms.map(({ equipment }) => buildingOf(equipment));
    const where = app.names.titleAndPlace(first.equipment, alarms.length, buildings);
    const when = `${several ? "first at " : ""}${clockTime(first.since)}`;
    const what = `${wording(first, app.units)} (${where})`;
    const units = alarms.slice(0, MOST_UNITS).map(({ equipment }) => {
      const onclick = () => app.follow(equipment);
      return button(
        { "data-key": `${key} ${equipment}`, onclick },
        equipment.replace(/\.rack$/, ""),
      );
    });
    const ontoggle = (/** @type {ToggleEvent} */ { newState }) =>
      newState === "open" ? opened.add(key) : opened.delete(key);
    return el(
      "li",
      {
        "data-key": `${key} line`,
        "data-severity": first.severity,
        "data-active": first.active,
        "data-waiting": unacknowledged,
      },
      button(
        { class: "alarm", "data-key": key, onclick: () => followWorst(app, alarms) },
        alarmMark(first.severity),
        el("strong", {}, wording(first, app.units)),
        el("span", {}, [where, when, state].filter(Boolean).join(" · ")),
      ),
      !app.viewing &&
        el(
          "div",
          { class: "responses" },
          unacknowledged &&
            button(
              {
                "aria-label": `Acknowledge: ${first.message}`,
                title: "Acknowledge",
                onclick: () => ask("acknowledge", what, alarms),
              },
              "Ack",
            ),
          button(
            {
              class: "link",
              "aria-label": `Shelve: ${first.message}`,
              onclick: () => ask("shelve", what, alarms),
            },
            "Shelve",
          ),
        ),
      several &&
        el(
          "details",
          { open: opened.has(key), ontoggle },
          el("summary", { "data-key": `${key} which` }, "Show each"),
          ...units,
          alarms.length > MOST_UNITS && ` and ${alarms.length - MOST_UNITS} more`,
        ),
    );
  }

  app.feed.watch([], ({ alarms, shelves = [] }) => {
    shelved.hidden = !shelves.length;
    setText(shelved, `${shelves.length} shelved`);
    const groups = grouped(alarms);
    const none = el("li", { class: "none" }, icon("check"), "None");
    draw(list, groups.length ? groups.map(line) : [none]);
    const waiting = alarms.filter((alarm) => !alarm.acknowledged);
    all.onclick = () => ask("acknowledge", count(waiting.length, "alarm"), waiting);
    const active = groups.filter((group) => group.first.active).length;
    setText(number, active ? `${active} active` : "");
    all.hidden = app.viewing || !waiting.length;
  });
  const heading = el("header", {}, el("h2", {}, "Alarms"), number, shelved, all);
  return el("section", { class: "alarms", "aria-label": "Alarms" }, heading, list);
}
