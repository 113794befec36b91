// What is not behaving as it should, and how much of the building the shadow can see at all.

import { button, draw, el } from "../dom.js";
import { get, send } from "../feeds/requests.js";
import { capital, count, equipmentOf, pointOf, spelt } from "../names.js";
import { span } from "../units.js";

/** @import { App, Finding } from "../types.js" */

/**
 * @typedef {object} Coverage
 * @property {number} measured
 * @property {number} bad
 * @property {number} estimated
 * @property {number} unknown
 * @property {{device: string, state: string, why: string, points: number, bad: number}[]} devices
 * @property {{summary: string[]}} [findings]
 * @property {string[]} [advice]
 */

const COVERAGE_EVERY_MS = 5000;
const MOST_DEVICES = 20;

/** @param {App} app @param {Finding} finding @param {number} age */
function line(app, { equipment, kind, message, point }, age) {
  const [words, ...rest] = app.units.restate(message).split(/(?<=\.) (?=[A-Z])/);
  const key = { class: "link", "data-key": `${equipment} ${kind}` };
  const dismiss = () =>
    app.sign({
      ...{ verb: "Dismiss", what: words, shelf: "dismissed" },
      effect: "It leaves the list and pages nobody. The forecast still allows for it.",
      send: (signed) => send("POST", "api/findings/dismiss", { equipment, kind, point, ...signed }),
    });
  return el(
    "li",
    { "data-kind": kind },
    app.names.equipment(equipment)
      ? button(
          {
            ...key,
            onclick: () =>
              point && app.names.describe(point)
                ? app.follow(equipmentOf(point), pointOf(point))
                : app.follow(equipment),
          },
          words,
        )
      : el("b", {}, words),
    el("small", {}, rest.join(" ")),
    el("small", {}, `${capital(spelt(kind))} · ${span(Math.max(age, 0))} so far`),
    !app.viewing && button({ "aria-label": `Dismiss: ${words}`, onclick: dismiss }, "Dismiss"),
  );
}

/** @param {Coverage} coverage */
function covered({ measured, bad, estimated, unknown, devices, findings, advice }) {
  /** @param {string} title @param {string[]} lines */
  const part = (title, lines) =>
    lines.length ? [el("h3", {}, title), ...lines.map((words) => el("p", {}, words))] : [];
  const ailing = devices.filter(({ state }) => state !== "good");
  const [some, more] = [ailing.slice(0, MOST_DEVICES), ailing.length - MOST_DEVICES];
  const shown = (/** @type {number} */ n) => n.toLocaleString("en-US");
  return [
    ...part("Points", [
      `${shown(measured)} measured, ${bad ? `${shown(bad)} with no reading, ` : ""}` +
        `${shown(estimated)} estimated, ${shown(unknown)} unknown.`,
    ]),
    ...part("Devices", [
      `${devices.length - ailing.length} of ${count(devices.length, "device")} read well.`,
      ...some.map(({ device, state, why }) => [device, state, why].filter(Boolean).join(": ")),
      ...(more > 0 ? [`And ${more} more.`] : []),
    ]),
    ...part("What these points can show", findings?.summary ?? []),
    ...part("Advice", advice ?? []),
  ];
}

/** @param {App} app */
export function findingList(app) {
  const list = el("ul");
  app.feed.watch([], ({ shadow, shelves = [], time, stale }) => {
    const blind = stale ? "the connection is lost" : shadow?.blind;
    const findings = shadow?.findings ?? [];
    const ages = findings.map(({ since }) => 60 * Math.round((time - since) / 60));
    const but = shelves.some(({ kind, suppressing }) => kind !== "shelved" && suppressing.length);
    const none = blind
      ? `Not known: ${blind}.`
      : `None${but ? " but what is shelved" : ""}, in what the mapped points can show.`;
    draw(list, [
      ...(blind || !findings.length ? [el("li", { class: "none" }, none)] : []),
      ...findings.map((finding, i) => line(app, finding, ages[i])),
    ]);
  });
  const coverage = el("div", { class: "coverage" });
  async function follow() {
    const latest = await get("api/coverage").catch(() => null);
    draw(coverage, latest ? covered(latest) : []);
    setTimeout(follow, COVERAGE_EVERY_MS);
  }
  follow();
  return el("div", { class: "findings" }, list, coverage);
}
