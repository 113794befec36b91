// Figures for a whole building. One that rests on a missing value is itself missing.

/** @import { Series } from "../charts/trend.js" */
/** @import { App } from "../types.js" */

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** As the verdict counts it: by volume, with a shut tank empty.
 * @param {App} app @param {string} building @returns {Series} */
export function storedCooling({ names, site }, building) {
  const volumes = site.tank_volumes[building];
  return {
    label: "Charge",
    points: names.of("tank", building).flatMap((tank) => [`${tank}.charge`, `${tank}.in_service`]),
    globs: [`${building}.tank*.charge`, `${building}.tank*.in_service`],
    combine: (values) =>
      sum(volumes.map((volume, i) => volume * values[2 * i] * values[2 * i + 1])) / sum(volumes),
  };
}

/** Of the chillers and their dry coolers. @param {App} app @param {string} building @returns {Series} */
export function coolingMade({ names }, building) {
  const kinds = ["chiller", "dry_cooler"];
  return {
    label: "Cooling",
    points: kinds.flatMap((kind) => names.of(kind, building)).map((unit) => `${unit}.cooling`),
    globs: kinds.map((kind) => `${building}.${kind}*.cooling`),
  };
}

/** @param {App} app @param {string} building */
export const hasStorage = ({ site }, building) => sum(site.tank_volumes[building]) > 0;
