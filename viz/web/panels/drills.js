// Things to do to the live plant: an outage, a scenario, a fault, a demand response.

import { button, choice, el, redrawn, setAttribute, setText } from "../dom.js";
import { get, inject, send } from "../feeds/requests.js";
import { icon } from "../icons.js";
import { capital } from "../names.js";
import { clockTime } from "../units.js";
import { controllerList } from "./controllers.js";
import { DEMAND_RESPONSE, eventForm, faultKinds } from "./faults.js";
import { after } from "./log.js";

/** @import { App } from "../types.js" */
/** @typedef {{id: number, start: number, end: number | null, event: Record<string, string>, words: string}} Planned */

const OUTAGE_LASTS = "20 min";

/** @param {string} title @param {import("../dom.js").Child[]} body */
const part = (title, ...body) =>
  el("section", { "aria-label": title }, el("h3", {}, title), ...body);

/** The panel, and the outage button for the header.
 * @param {App} app @param {() => void} onOutage */
export function drills(app, onOutage) {
  /** @type {Planned[]} */
  let planned = [];
  /** @type {Planned[]} */
  let outages = [];
  let [seen, asking] = ["", false];

  const words = el("span", {}, "Utility outage");
  const outage = button({ class: "primary outage", onclick: switchUtility }, icon("bolt"), words);
  async function switchUtility() {
    if (outages.length) {
      const ends = outages.map(({ id }) => send("DELETE", `api/events/${id}`));
      await app.act(Promise.all(ends), "The utility is back.");
    } else {
      const event = { do: "utility_outage", for: OUTAGE_LASTS };
      if (await app.act(inject(event), `The utility is off for ${OUTAGE_LASTS}.`)) onOutage();
    }
  }

  const list = el("ul", { class: "planned" });
  const inForce = part("In force", list);
  const draw = redrawn(list);
  /** @param {Planned} each @param {number} now */
  function line({ id, start, end, event, words: what }, now) {
    const [, target, action] = what.match(/^(.*?): (.*)$/s) ?? ["", "", what];
    // The server names only the first of several targets.
    const several = app.site.buildings.length > 1 && event.do === "utility_outage";
    const glob = `${event.target ?? (several ? "*" : "")}`;
    const all = event.do === "utility_outage" ? "Every building" : "All";
    const subject = glob === "*" ? all : /[*?[]/.test(glob) ? glob : app.names.title(target);
    const when = start > now ? `At ${clockTime(start)}` : `Since ${clockTime(start)}`;
    const onclick = () => app.act(send("DELETE", `api/events/${id}`)).then(listAgain);
    return el(
      "li",
      {},
      el(
        "div",
        {},
        el("b", {}, subject),
        after(app.units.restate(action)),
        el("small", {}, end === null ? when : `${when}, until ${clockTime(end)}`),
      ),
      button({ "data-key": id, onclick }, start > now ? "Cancel" : "End"),
    );
  }
  function listAgain() {
    seen = "";
  }

  app.feed.watch([], async (frame) => {
    const begun = planned.filter(({ start }) => start <= frame.time + 1e-6);
    outages = begun.filter(({ event }) => event.do === "utility_outage");
    setText(words, outages.length ? "Restore utility" : "Utility outage");
    setAttribute(outage, "class", outages.length ? "outage" : "primary outage");
    outage.disabled = frame.stale;
    inForce.hidden = !planned.length;
    const key = [planned.map(({ id, end }) => [id, end]), begun.length, app.units.system];
    draw(`${key}`, () => planned.map((each) => line(each, frame.time + 1e-6)));

    // Whatever begins or ends an event, here or elsewhere, is logged.
    const state = `${frame.log.at(-1)?.id} ${app.feed.epoch}`;
    if (state === seen || asking || frame.stale) return;
    [seen, asking] = [state, true];
    planned = await get("api/events").catch(() => planned);
    asking = false;
    app.feed.repeat();
  });

  const element = el(
    "div",
    { class: "drills" },
    inForce,
    part("Scenario", scenarioForm(app, listAgain)),
    part("Fault", ...faultForm(app)),
    part(
      "Demand response",
      eventForm(app, "demand_response", DEMAND_RESPONSE, "Request", "Demand response requested."),
    ),
    part("Controllers", controllerList(app)),
  );
  return { element, outage };
}

/** @param {App} app @param {() => void} onPlayed */
function scenarioForm(app, onPlayed) {
  /** @type {{name: string, description: string, fits: boolean}[]} */
  let scenarios = [];
  const about = el("p", { class: "muted" });
  const describe = () =>
    setText(about, scenarios.find(({ name }) => name === picker.value)?.description ?? "");
  const picker = choice({ "aria-label": "Scenario", onchange: describe }, []);
  const stop = app.feed.watch([], async ({ stale }) => {
    if (stale || picker.dataset.asked) return;
    picker.dataset.asked = "yes";
    scenarios = await get("api/scenarios").catch(() => []);
    if (scenarios.length) stop();
    else delete picker.dataset.asked;
    const options = scenarios.map(({ name, fits }) => {
      const label = capital(name.replaceAll("-", " ").replace("cdu", "CDU"));
      const state = { value: name, disabled: !fits, selected: name === "outage" };
      return el("option", state, fits ? label : `${label} (not on this site)`);
    });
    picker.replaceChildren(...options);
    describe();
  });
  const play = () =>
    app
      .act(send("POST", `api/scenarios/${picker.value}`), `Playing ${picker.value}.`)
      .then(onPlayed);
  const caveat = el("small", {}, "Its events begin now, on this site.");
  return el(
    "div",
    {},
    el("div", { class: "pair" }, picker, button({ onclick: play }, "Play")),
    about,
    caveat,
  );
}

/** @param {App} app */
function faultForm(app) {
  const holder = el("div");
  const draw = redrawn(holder);
  const show = () =>
    draw(`${picker.value} ${app.address.building}`, () => {
      const { label, fields } = faultKinds(app)[picker.value];
      return [eventForm(app, picker.value, fields, "Inject", `Injected: ${label}.`)];
    });
  /** @type {[string, string][]} */
  const kinds = Object.entries(faultKinds(app)).map(([word, { label }]) => [word, label]);
  const picker = choice({ "aria-label": "Kind of fault", onchange: show }, kinds);
  app.address.listen(show);
  show();
  return [picker, holder];
}
