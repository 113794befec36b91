// What has been silenced for a while: shelved alarms, maintenance and dismissed findings.

import { wording } from "../alarms.js";
import { button, draw, el } from "../dom.js";
import { send } from "../feeds/requests.js";
import { equipmentOf, pointOf, spelt } from "../names.js";
import { signature } from "../shell/signing.js";
import { span } from "../units.js";

/** @import { App, Shelf } from "../types.js" */

const [MOST_LISTED, MOST_SUPPRESSED] = [50, 3];
const WORDS = { shelved: "Shelved", maintenance: "Under maintenance", dismissed: "Dismissed" };

/** How many alarms and findings stand, but are not shown. @param {Shelf[]} shelves */
export const suppressed = (shelves) =>
  shelves.reduce((sum, shelf) => sum + shelf.suppressing.length, 0);

/** @param {App} app @param {Shelf} shelf */
function title({ names }, { kind, targets }) {
  const [first, ...rest] = targets[0].split(" ");
  const more = targets.length > 1 ? ` and ${targets.length - 1} more` : "";
  if (kind === "maintenance") return names.title(first) + more;
  if (kind === "dismissed") return `${names.title(first)}: ${spelt(rest.join(" "))}`;
  const alarm = spelt(pointOf(first).replace("alarm_", ""));
  return `${names.title(equipmentOf(first))}${more}: ${alarm}`;
}

/** @param {Shelf} shelf @param {number} time */
export function shelfWords({ kind, name, note, until }, time) {
  const left = span(60 * Math.max(Math.ceil((until - time) / 60), 1));
  return `${WORDS[kind]} for ${left} more,${signature(name, note)}`;
}

/** @param {App} app */
export function shelfList(app) {
  const list = el("ul", { class: "shelves" });

  /** @param {Shelf} shelf @param {number} time */
  function line(shelf, time) {
    const [what, { id, suppressing }] = [title(app, shelf), shelf];
    const onclick = () =>
      app.sign({
        ...{ verb: "End now", what, effect: "Whatever still stands comes back unacknowledged." },
        send: (signed) => send("POST", `api/shelves/${id}/end`, signed),
      });
    const messages = [...new Set(suppressing.map((each) => wording(each, app.units)))];
    return el(
      "li",
      { "data-key": `shelf ${id}` },
      el(
        "div",
        {},
        el("b", {}, what),
        el("small", {}, shelfWords(shelf, time)),
        ...messages.slice(0, MOST_SUPPRESSED).map((words) => el("small", {}, `Hides: ${words}`)),
        messages.length > MOST_SUPPRESSED &&
          el("small", {}, `And ${messages.length - MOST_SUPPRESSED} more`),
      ),
      !app.viewing && button({ "aria-label": `End: ${what}`, onclick }, "End"),
    );
  }

  app.feed.watch([], ({ shelves = [], time }) => {
    const none = !shelves.length && el("li", { class: "none" }, "Nothing is silenced.");
    const more = shelves.length > MOST_LISTED && el("li", {}, "The rest are in /api/shelves.");
    draw(list, [...shelves.slice(0, MOST_LISTED).map((each) => line(each, time)), more, none]);
  });
  return list;
}

/** @param {App} app @param {string} what @param {string[]} equipment */
export const maintenanceButton = (app, what, equipment) =>
  button(
    {
      title: "Silence its alarms and findings while it is worked on",
      onclick: () =>
        app.sign({
          ...{ verb: "Begin maintenance", what, shelf: "maintenance" },
          effect: `Every alarm and finding of ${equipment.join(", ")} is silenced, critical ones too. The controllers act as before.`,
          send: (signed) => send("POST", "api/maintenance", { equipment, ...signed }),
        }),
    },
    "Maintenance",
  );
