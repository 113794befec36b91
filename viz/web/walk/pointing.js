// What the pointer is over, and a line about it.

import { vec } from "./model.js";
import { stateOf } from "./notes.js";
import { mix } from "./paint.js";

/** @import { Item, Vec } from "./model.js" */
/** @import { Sight } from "./notes.js" */
/** @import { Rig } from "./rig.js" */
/** `name` is an equipment's, the letter of a building that is not drawn in full, or "".
 * @typedef {{name: string, item: Item | null, point: Vec | null}} Found */

/** @param {Rig} rig @param {number[]} pixel @returns {Found} */
export function under(rig, pixel) {
  const { from, along } = rig.ray(pixel);
  const { letter, origin } = rig.building;
  const eye = vec((k) => from[k] - origin[k]);
  const { item, distance } = rig.model.cast(eye, along, rig.seesWalls);
  if (item && !rig.isAloof) {
    const point = vec((k) => from[k] + along[k] * distance);
    return { name: item.equipment ? letter + item.equipment : "", item, point };
  }
  const point = rig.groundAt(pixel);
  const { low, high } = rig.grounds;
  const onSite = point && [0, 2].every((k) => point[k] > low[k] && point[k] < high[k]);
  const building = onSite && rig.pose.mode !== "walk" && rig.buildingAt(point);
  const isOther = building && (rig.isAloof || building !== rig.building);
  return { name: isOther ? building.letter : "", item: null, point };
}

/** @param {Sight} sight @param {Found} found */
export function caption(sight, { name, item }) {
  const { rig, names, units, frame } = sight;
  if (name.length <= 1) return name && `Building ${name}`;
  const words = [names.title(name)];
  if (item?.water === undefined) words.push(stateOf(sight, name.slice(1)));
  else {
    const streams = rig.model.scene.waters[item.water];
    const { temp, flow } = mix(streams, (point) => frame.get(name[0] + point));
    words.push(units.show(temp, "degC"), streams[0][0] ? units.show(flow, "L/s") : "");
  }
  return words.filter(Boolean).join(" · ");
}
