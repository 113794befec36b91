// The lines that show what powers what. They are a diagram over the scene: no cable's route is known.

import { middle, vec } from "./model.js";

/** @import { Item, Model, Vec } from "./model.js" */
/** @import { Rgb } from "../colours.js" */

/** @type {Record<"live" | "dead", Rgb>} */
export const FEEDER = { live: [22, 163, 84], dead: [38, 42, 48] };

/** A line between two things, which is live if any of its `supplies` is.
 * @typedef {{ends: string[], supplies: string[]}} Feeder */

/** All the way from the sources to some equipment, and on to its own loads.
 * With none chosen, those from the sources to the last switchgear outside the rows.
 * @param {Model} model @param {string} name less its letter @returns {Feeder[]} */
export function feedersOf(model, name) {
  const { feeds, live } = model.scene;
  const isChosen = name in feeds || name in live;
  const upstream = new Set(isChosen ? [name] : Object.keys(live).filter((n) => !model.rowOf(n)));
  for (const each of upstream) for (const supply of feeds[each] ?? []) upstream.add(supply);
  return Object.entries(feeds).flatMap(([load, all]) => {
    const generators = all.filter((supply) => model.kinds.get(supply) === "generator");
    const isShown = (/** @type {string} */ supply) => upstream.has(load) || supply === name;
    const others = all.filter((supply) => isShown(supply) && !generators.includes(supply));
    return [
      ...others.map((supply) => ({ ends: [supply, load], supplies: [supply] })),
      ...(generators.some(isShown) ? paralleled(model, generators, load) : []),
    ];
  });
}

/** Generators share a bus, so each is joined to its neighbour, and only the nearest to their load.
 * @param {Model} model @param {string[]} generators @param {string} load @returns {Feeder[]} */
function paralleled(model, generators, load) {
  /** @param {string} from @param {string[]} names */
  const byDistance = (from, names) => {
    const at = topOf(model, from);
    const away = (/** @type {string} */ name) =>
      Math.hypot(...topOf(model, name).map((value, k) => value - at[k]));
    return names.toSorted((a, b) => away(a) - away(b));
  };
  return byDistance(load, generators).map((name, n, all) => ({
    ends: [name, n ? byDistance(name, all.slice(0, n))[0] : load],
    supplies: generators,
  }));
}

/** @param {Model} model @param {string} name */
function topOf(model, name) {
  const body = /** @type {Item} */ (model.bodies.get(name));
  return vec((k) => (k === 1 ? body.high : middle(body))[k]);
}

/** An arc from the top of one to the top of the other.
 * @param {Model} model @param {string[]} ends @param {boolean} isFar @returns {Vec[]} */
export function arcOf(model, ends, isFar) {
  const [from, to] = ends.map((name) => topOf(model, name));
  const rise = Math.min(0.5 + 0.1 * Math.hypot(to[0] - from[0], to[2] - from[2]), 3);
  const segments = isFar && rise < 1 ? 5 : 12;
  return Array.from({ length: segments + 1 }, (_, n) => {
    const t = (1 - Math.cos((Math.PI * n) / segments)) / 2;
    const lift = 2 * rise * Math.sqrt(t * (1 - t));
    return vec((k) => from[k] + (to[k] - from[k]) * t + (k === 1 ? lift : 0));
  });
}
