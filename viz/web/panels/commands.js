// What an operator can do to one piece of the live plant.

import { button, choice, el, setText } from "../dom.js";
import { follow, inject, send } from "../feeds/requests.js";
import { kindOf, labelOf, onFloor, spelt } from "../names.js";
import { Units } from "../units.js";
import { isSwitch } from "./readings.js";

/** @import { App } from "../types.js" */
/** @typedef {{priority: number, source: string, value: number}} Holder */

const [OPERATOR, DEFAULT] = [8, 17];
const CAN_LEAK = ["rack", "valve", "cdu", "aisle", "primary"];
const LATCHES = [...CAN_LEAK, "section", "fill", "coolant_fill"];

/** Break it; or repair it and all that is shown with it, and clear what they latched.
 * @param {App} app @param {string} equipment @param {string[]} members it, and those others */
export function actions(app, equipment, members) {
  const [kind, title] = [kindOf(equipment), app.names.title(equipment)];
  const { failure } = app.site.faults[kind];
  /** @param {string} word @param {Record<string, string>} keys */
  const event = (word, keys = {}) => inject({ do: word, target: equipment, ...keys });
  /** @param {string} label @param {string} hint @param {() => Promise<unknown>} work @param {string} done */
  const action = (label, hint, work, done) =>
    button({ title: hint, onclick: () => app.act(work(), `${title} ${done}.`) }, label);

  // A leak latches on the rack, whichever of its parts leaked.
  const rack = onFloor(equipment) && app.names.indexOf(`${labelOf(equipment)}.rack`) >= 0;
  const parts = members.filter(
    (name) => app.site.faults[kindOf(name)].failure || LATCHES.includes(kindOf(name)),
  );
  const latched = parts.length && rack ? [labelOf(equipment)] : parts;
  /** @param {string} verb @param {string} effect @param {string[]} repaired @param {string} done */
  function reset(verb, effect, repaired, done) {
    /** @param {Record<string, string>} signed */
    async function sendAll(signed) {
      for (const target of repaired) await event("repair", { target, ...signed });
      for (const target of latched) await event("reset", { target, ...signed });
      app.act(Promise.resolve(), `${title} ${done}.`);
    }
    const onclick = () => app.sign({ verb, what: title, effect: `${effect}.`, send: sendAll });
    return button({ title: effect, onclick }, verb);
  }
  return [
    // Even what cannot fail has sensors that can.
    reset(
      "Repair and reset",
      "Repair all that is listed here, mend and dry its sensors, and clear its latches and trips",
      members,
      "is repaired and reset",
    ),
    parts.length > 0 &&
      reset("Reset", "Clear its latches and trips, but repair nothing", [], "is reset"),
    failure && action("Fail", `Make it fail: ${failure}`, () => event("fail"), "has failed"),
    CAN_LEAK.includes(kind) &&
      action(
        "Leak",
        "Start a leak of 2 L/min (0.53 gpm)",
        () => event("leak", { rate: "2 L/min" }),
        "is leaking",
      ),
  ];
}

/** Set a command at an operator's priority, or give it up. It says who holds it, and so who wins.
 * @param {App} app @param {string} name */
export function commandForm(app, name) {
  const { unit, us_unit: usUnit, ...point } = app.names.describe(name);
  const path = `api/points/${name}`;
  // The form keeps the units that it was opened in, so that what is typed means what it says.
  const units = new Units(app.units.system);
  const [min, max] = [point.low, point.high].map((end) =>
    Math.floor(units.convert(end, unit, usUnit)),
  );
  const twoState = isSwitch(app.names.describe(name));
  const input = twoState
    ? choice({ "aria-label": name }, [
        ["1", "yes"],
        ["0", "no"],
      ])
    : el("input", { type: "number", step: "any", min, max, required: true, "aria-label": name });
  const holders = el("small", { role: "status" });

  /** @param {{commands: Holder[]}} answer */
  function describe({ commands }) {
    const [winner] = commands;
    const value = twoState ? (winner.value ? "yes" : "no") : units.show(winner.value, unit, usUnit);
    const mine = commands.some(({ priority }) => priority === OPERATOR);
    const source =
      winner.source === "user" ? "another client" : `the ${spelt(winner.source)} controller`;
    const who = { [OPERATOR]: "an operator", [DEFAULT]: "default" }[winner.priority];
    const beats = mine && winner.priority < OPERATOR ? ", which overrules an operator" : "";
    setText(
      holders,
      `Held at ${value} by ${who ?? `${source} (priority ${winner.priority})`}${beats}.`,
    );
    release.disabled = !mine;
  }
  const release = button({ onclick: () => app.act(send("DELETE", path), "Released.") }, "Release");
  const form = el(
    "form",
    { class: "command" },
    el("small", {}, point.description),
    el("div", {}, input, units.symbol(unit, usUnit), button({ type: "submit" }, "Write"), release),
    holders,
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    const value = units.restore(Number(input.value), unit, usUnit);
    app.act(send("PUT", path, { value }), `Written to ${name}.`);
  };
  return { form, stop: follow(app, path, describe) };
}
