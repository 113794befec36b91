// Names, and the poses that show them.

import { labelOf } from "../names.js";
import { around, EYE, middle, vec } from "./model.js";
import { shifted } from "./rig.js";

/** @import { Model, Vec } from "./model.js" */
/** @import { Mode, Pose, Rig } from "./rig.js" */
/** A building, and its equipment's name less the letter; "" is the building itself.
 * @typedef {{letter: string, origin: Vec, name: string}} Place */

/** To orbit on the side that a thing faces. @type {Record<string, number>} */
const YAWS = { "+x": -0.9, "-x": 0.9, "-z": 2.6 };

/** What a label, an equipment's name or a point's name stands for. Case does not matter.
 * @param {Model} model @param {string} text @returns {Place | null} */
export function find(model, text) {
  const [, letter, where, equipment] =
    /^([a-z])(\d*)(?:\.(\w+).*)?$/.exec(text.trim().toLowerCase()) ?? [];
  const building = model.scene.buildings.find((each) => each.letter.toLowerCase() === letter);
  if (!building) return null;
  const names = equipment ? [equipment] : ["rack", "aisle"];
  const name = names.map((each) => `${where}.${each}`).find((each) => model.bodies.has(each));
  if (name) return { ...building, name };
  // The IT totals and the like have no body of their own.
  return !where && [undefined, "it", "leaks"].includes(equipment)
    ? { ...building, name: "" }
    : null;
}

/** Near things are seen on foot, unless the view is from above. @param {Rig} rig @param {Place} place
 * @returns {Mode} */
export function bestMode(rig, { name }) {
  const { mode } = rig.pose;
  if (mode === "plan") return mode;
  if (name === "" || name === ".primary") return "orbit";
  return rig.model.bodies.get(name)?.batch.layer === "indoor" ? "walk" : mode;
}

/** @param {Rig} rig @param {Place} place @param {Mode} mode @returns {Pose} */
export function poseFor(rig, { origin, name }, mode) {
  const { model } = rig;
  const body = name === ".primary" ? undefined : model.bodies.get(name);
  if (mode === "walk") {
    const [x, z] = model.scene.entrance;
    const point = (body && model.viewpoint(name)) ?? { x, z, target: [x + 20, 2, z] };
    const eye = vec((k) => origin[k] + [point.x, EYE, point.z][k]);
    return rig.standing(
      eye,
      vec((k) => origin[k] + point.target[k]),
    );
  }
  if (!body) return overview(rig, mode === "plan" ? "hall" : "cooling", mode, origin);
  const isRow = name.endsWith(".aisle");
  const box = isRow
    ? around(model.racks.filter((r) => r.equipment?.startsWith(labelOf(name))))
    : body;
  const margin = [4, 0, 4];
  const wider = {
    low: vec((k) => box.low[k] - margin[k]),
    high: vec((k) => box.high[k] + margin[k]),
  };
  const pose = rig.framing([shifted(wider, origin)], mode, YAWS[body.direction] ?? 0.45);
  return { ...pose, at: vec((k) => middle(box)[k] + origin[k]) };
}

/** "cooling" is the hall with its tanks, pumps and nearest chillers.
 * @param {Rig} rig @param {"campus" | "plant" | "cooling" | "hall"} extent
 * @param {"orbit" | "plan"} mode */
export function overview(rig, extent, mode, origin = rig.building.origin) {
  const { items, scene } = rig.model;
  if (extent === "campus") return rig.framing([rig.grounds], mode, 0.25);
  const hall = { ...scene.hall, high: vec((k) => (k === 1 ? 3 : scene.hall.high[k])) };
  const outside = items.filter(
    ({ batch, centre }) =>
      extent !== "hall" &&
      batch.layer === "outdoor" &&
      (extent === "plant" || /^(tank_wall|pump|chiller)/.test(batch.name)) &&
      (extent === "plant" || centre[2] > scene.hall.low[2] - 15 || batch.name === "tank_wall"),
  );
  return rig.framing(
    [hall, ...outside].map((box) => shifted(box, origin)),
    mode,
  );
}

/** The same spot in another mode. @param {Rig} rig @param {Mode} mode @returns {Pose} */
export function switched(rig, mode) {
  const { pose } = rig;
  if (mode !== "walk") {
    const distance = pose.mode === "walk" ? 45 : pose.distance;
    const yaw = pose.mode === "plan" ? 0.42 : pose.yaw;
    return { mode, at: [pose.at[0], 0, pose.at[2]], yaw, pitch: -0.63, distance };
  }
  // From far out the middle of the view is no place in particular, so begin at the door.
  if (pose.distance > 46) return poseFor(rig, { ...rig.building, name: "" }, mode);
  return { ...pose, mode, pitch: 0 };
}
