// The live plant's controllers: a switch for each, and the last thing that it did and why.

import { el, redrawn } from "../dom.js";
import { get, send } from "../feeds/requests.js";
import { capital } from "../names.js";
import { clockTime } from "../units.js";
import { sentence } from "./log.js";

/** @import { App, LogRow } from "../types.js" */
/** @typedef {{name: string, enabled: boolean, commands: string[]}} Controller */

/** @param {App} app */
export function controllerList(app) {
  const list = el("ul", { class: "controllers" });
  const draw = redrawn(list);
  /** @type {Controller[]} */
  let controllers = [];
  let [seen, refusals] = ["", 0];

  /** @param {Controller} controller @param {LogRow | undefined} last */
  function line({ name, enabled }, last) {
    const title = capital(name.replaceAll("_", " ").replace("cdu", "CDU"));
    const onchange = async () => {
      const work = send("PUT", `api/controllers/${encodeURIComponent(name)}`, {
        enabled: !enabled,
      });
      if (!(await app.act(work, `${title} is ${enabled ? "off" : "on"}.`))) refusals++;
    };
    const state = {
      type: "checkbox",
      role: "switch",
      checked: enabled,
      "data-key": name,
      onchange,
    };
    return el(
      "li",
      {},
      el("label", {}, el("input", state), title, !enabled && el("em", {}, "off")),
      last && el("small", {}, `${clockTime(last.time)} ${sentence(app, last)}`),
    );
  }

  app.feed.watch([], async ({ log, stale }) => {
    const lasts = controllers.map(({ name }) => log.findLast((row) => row.source === name));
    const key = [controllers.map((each) => each.enabled), lasts.map((row) => row?.id), refusals];
    draw(`${key} ${app.units.system}`, () => controllers.map((each, i) => line(each, lasts[i])));

    const state = `${log.findLast((row) => row.source === "operator")?.id} ${app.feed.epoch}`;
    if (state === seen || stale) return;
    seen = state;
    controllers = await get("api/controllers").catch(() => controllers);
    app.feed.repeat();
  });
  return list;
}
