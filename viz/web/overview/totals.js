// Figures for several units together. One that rests on a missing value is itself missing.

/** @import { Series } from "../charts/trend.js" */
/** @import { App } from "../types.js" */

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** As the verdict counts it: by volume, with a shut tank empty. Null if they hold nothing.
 * @param {App} app @param {string} building @param {string[]} tanks @returns {Series | null} */
export function storedCooling({ names, site, replay }, building, tanks) {
  const volumes = tanks.map((tank) => site.tank_volumes[building][names.indexOf(tank)]);
  if (!sum(volumes)) return null;
  // A shadow, too, takes a tank to be open if nothing is mapped that could show it shut.
  const valved = tanks.filter((tank) => replay?.has(`${tank}.in_service`) ?? true);
  /** @param {number[]} values @param {number} i */
  const open = (values, i) =>
    valved.includes(tanks[i]) ? values[tanks.length + valved.indexOf(tanks[i])] : 1;
  return {
    label: "Tanks",
    points: [...tanks.map((tank) => `${tank}.charge`), ...valved.map((t) => `${t}.in_service`)],
    combine: (values) =>
      sum(volumes.map((volume, i) => volume * values[i] * open(values, i))) / sum(volumes),
  };
}

/** The loops that cool the IT, each with what tells it from any others: " chw", or "".
 * @param {App} app @param {string} building */
export function servingLoops({ site }, building) {
  const loops = site.loops[building].filter((loop) => loop.serves_it);
  return loops.map((loop) => ({ ...loop, suffix: loops.length > 1 ? `, ${loop.loop}` : "" }));
}
