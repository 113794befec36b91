// Turns the scene's boxes and cylinders into triangles, with the light already on them.
//
// Thousands of parts are merged into a few meshes. That is faster than instancing where the GL is in
// software, and it leaves the fragment shader with one texture to read and no lighting to do.

import { THREE } from "../vendor/three.js";
import { clamp, dot, unit, vec } from "./model.js";

/** @import { Cell } from "./atlas.js" */
/** @import { Item, Vec } from "./model.js" */

/** Slots of the state texture that belong to no equipment. The others follow these. */
export const SLOT = { none: 0, sign: 1, letter: 2, first: 3 };

/**
 * The faces of each kind of box: its front, back, sides and top. With `tile`, the sides and the top
 * repeat about that often [m]. A cylinder has only `side` and `top`.
 * @type {Record<string, {front?: string, back?: string, side?: string, top?: string, tile?: number}>}
 */
const FINISHES = {
  rack: { front: "rack", back: "rackBack", side: "rackSide", top: "top" },
  network: { front: "network", back: "rackBack", side: "rackSide", top: "top" },
  rack_cdu: { front: "cdu" },
  row_cdu: { front: "cabinet", back: "vents", side: "edged", top: "edged" },
  rear_door: { front: "door" },
  fan_wall: { front: "fanWall", back: "edged", side: "edged", top: "edged" },
  crah: { front: "cabinet", tile: 1.3, back: "edged", side: "edged", top: "lid" },
  valve: { front: "valve", back: "valve", side: "valve", top: "tinted" },
  panel: { front: "panel" },
  chiller: { front: "chillerEnd", back: "coil", side: "coil", top: "fans", tile: 2.3 },
  dry_cooler: { front: "coil", back: "coil", side: "coil", top: "fans", tile: 2.3 },
  chiller_barrel: { top: "tinted" },
  tower: { front: "coil", back: "coil", side: "coil", top: "edged", tile: 4 },
  tower_fan: { top: "fan" },
  pump: { side: "tinted", top: "tinted" },
  generator: { front: "chillerEnd", back: "vents", side: "vents", top: "lid", tile: 2.5 },
  transformer: { front: "vents", back: "coil", side: "coil", top: "edged" },
  service: { front: "cabinet", back: "coil", side: "coil", top: "lid" },
  exchanger: { front: "edged", back: "edged", side: "coil", top: "lid" },
  switchboard: { front: "panel", back: "edged", side: "edged", top: "lid", tile: 1.1 },
  ups: { front: "cabinet", back: "vents", side: "edged", top: "lid" },
  switchgear: { front: "cabinet", back: "edged", side: "edged", top: "lid" },
};

/** For each face: its normal, and the directions of right and up on it. @type {[string, Vec, Vec][]} */
const FACES = [
  ["+x", [0, 0, -1], [0, 1, 0]],
  ["-x", [0, 0, 1], [0, 1, 0]],
  ["+z", [1, 0, 0], [0, 1, 0]],
  ["-z", [-1, 0, 0], [0, 1, 0]],
  ["+y", [1, 0, 0], [0, 0, -1]],
  ["-y", [1, 0, 0], [0, 0, 1]],
];
/** @type {Vec} */
const SUN = [-0.35, 0.87, 0.35];
// A tank is cut open over this angle [rad], to the south.
const CUT = 1.75;
// Across a campus, a face repeats this many times less often.
const FAR_TILES = 2.5;
// A cylinder of less than this radius [m] is only a line from afar.
const THIN = 0.1;

/** @param {Item} item */
export const isInHall = ({ room }) => room?.kind === "hall" || room?.kind === "container";

/** @param {Item} item */
const isFine = (item) =>
  item.text !== undefined ||
  (isInHall(item) && Math.max(...item.size) < 0.9) ||
  (item.batch.name === "rail" && item.size[1] > 0.5);

/** Light from above and a little from the south-west. A top is lit fully, so it matches the legend.
 * @param {Vec} normal */
const light = ([x, y, z]) => 0.86 + (y > 0 ? 0.14 : 0.24) * y - 0.04 * x + 0.06 * z;

/** A room is lit from within. The brightest shade marks a light, which the dark theme does not dim.
 * @type {Record<string, (normal: Vec) => number>} */
const SHADES = {
  light: () => 1.275,
  wall: (normal) => light(normal) + 0.1,
  container_wall: (normal) => light(normal) + 0.1,
  roof: (normal) => (normal[1] < 0 ? 1.06 : light(normal)),
  plant_roof: (normal) => SHADES.roof(normal),
};

/** @param {Vec} a @param {Vec} b */
const extent = (a, b) => Math.abs(dot(a, b));

/** @param {string} hex */
export const channels = (hex) => [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16));

export class Mesher {
  /** @param {Record<string, Cell>} cells */
  constructor(cells) {
    this.cells = cells;
    /** The triangles of `fine` are left out from afar.
     * @type {Record<"position" | "uv" | "paint" | "slot" | "index" | "fine", number[]>} */
    this.data = { position: [], uv: [], paint: [], slot: [], index: [], fine: [] };
    this.colour = [255, 255, 255];
    this.slot = SLOT.none;
  }

  /** @param {number[]} at @param {number} u @param {number} v @param {number} shade */
  vertex(at, u, v, shade) {
    const { data, colour } = this;
    data.position.push(at[0], at[1], at[2]);
    data.uv.push(u, v);
    data.paint.push(colour[0], colour[1], colour[2], clamp(shade * 200, 0, 255));
    return data.slot.push(this.slot) - 1;
  }

  /** Corners go anticlockwise from the bottom left.
   * @param {number[][]} corners @param {string} face @param {number} shade */
  quad(corners, face, shade, atFoot = shade) {
    const [left, bottom, right, top] = this.cells[face];
    const first = this.vertex(corners[0], left, bottom, atFoot);
    this.vertex(corners[1], right, bottom, atFoot);
    this.vertex(corners[2], right, top, shade);
    this.vertex(corners[3], left, top, shade);
    this.data.index.push(first, first + 1, first + 2, first, first + 2, first + 3);
  }

  /** A flat shape that is seen whole from its centre. @param {number[]} centre @param {number[][]} rim
   * @param {string} face @param {number} shade */
  fan(centre, rim, face, shade, atRim = shade) {
    const [left, bottom, right, top] = this.cells[face];
    const [u, v] = [(left + right) / 2, (bottom + top) / 2];
    const hub = this.vertex(centre, u, v, shade);
    rim.forEach((at, n) => {
      const angle = (2 * Math.PI * n) / (rim.length - 1);
      const point = [u + (right - u) * Math.cos(angle), v + (top - v) * Math.sin(angle)];
      this.vertex(at, point[0], point[1], atRim);
      if (n) this.data.index.push(hub, hub + n, hub + n + 1);
    });
  }

  /** @param {Item} item @param {number} slot */
  add(item, slot, whole = false) {
    const first = this.data.index.length;
    this.colour = channels(item.batch.colour);
    this.slot = slot;
    if (item.batch.name === "tank_layer") this.layer(item);
    else if (item.batch.name === "tank_wall" && !whole) this.cutTank(item);
    else if (item.batch.shape === "box") this.box(item, whole ? FAR_TILES : 1);
    else this.cylinder(item);
    if (isFine(item)) this.makeFine(first);
  }

  /** The triangles from here on. @param {number} first */
  makeFine(first) {
    this.data.fine.push(...this.data.index.splice(first));
  }

  /** @param {Item} item @param {number} stretch of its tiles */
  box(item, stretch) {
    const { centre, size, direction, batch, low } = item;
    const finish = FINISHES[batch.name] ?? {};
    const standing = low[1] < 0.4 && size[1] > 1;
    for (const [facing, right, up] of FACES) {
      if ((facing === "-y" && low[1] < 0.01) || item.covered?.includes(facing)) continue;
      if (item.text !== undefined && facing !== direction) continue;
      const normal = unit(facing);
      const ahead = facing[1] === direction[1] ? (facing === direction ? "front" : "back") : "side";
      const role = facing[1] === "y" ? "top" : ahead;
      const shade = SHADES[batch.name]?.(normal) ?? light(normal);
      const [wide, tall] = [extent(size, right), extent(size, up)];
      /** @param {string} face @param {number} x0 @param {number} x1 */
      const patch = (face, x0, x1, y0 = 0, y1 = 1) => {
        /** @param {number} x @param {number} y */
        const at = (x, y) =>
          vec(
            (k) =>
              centre[k] +
              (normal[k] * size[k]) / 2 +
              right[k] * wide * (x - 0.5) +
              up[k] * tall * (y - 0.5),
          );
        const atFoot = standing && role !== "top" ? 0.86 * shade : shade;
        this.quad([at(x0, y0), at(x1, y0), at(x1, y1), at(x0, y1)], face, shade, atFoot);
      };
      if (item.text !== undefined && role === "front") {
        this.lettering(item.text, (0.2 * tall) / wide, patch);
        continue;
      }
      const tiles = (/** @type {number} */ length) =>
        finish.tile ? Math.max(1, Math.round(length / finish.tile / stretch)) : 1;
      const [across, down] = [tiles(wide), role === "top" ? tiles(tall) : 1];
      for (let i = 0; i < across; i++) {
        for (let j = 0; j < down; j++) {
          patch(finish[role] ?? "plain", i / across, (i + 1) / across, j / down, (j + 1) / down);
        }
      }
    }
  }

  /** The building's letter is drawn as "A", which the shader moves along the alphabet.
   * @param {string} text @param {number} margin
   * @param {(face: string, from: number, to: number) => void} patch */
  lettering(text, margin, patch) {
    const glyphs = [...text.replace("{}", "@")];
    const pitch = (1 - 2 * margin) / glyphs.length;
    patch("plain", 0, margin);
    patch("plain", 1 - margin, 1);
    glyphs.forEach((glyph, n) => {
      this.slot = glyph === "@" ? SLOT.letter : SLOT.sign;
      const face = glyph === "@" ? "A" : glyph in this.cells ? glyph : " ";
      patch(face, margin + n * pitch, margin + (n + 1) * pitch);
    });
    this.slot = SLOT.none;
  }

  /** A pipe's `uv` counts its chevrons along it, and its turns around it. @param {Item} item */
  cylinder({ centre, size, direction, batch, water, covered, room }) {
    const axis = unit(direction);
    const [, right, up] = FACES.find(([facing]) => facing === direction) ?? FACES[0];
    const [length, radius] = [extent(size, axis), extent(size, right) / 2];
    const sides = radius < THIN ? 5 : radius < 0.3 ? 8 : radius < 1 ? 12 : 20;
    const finish = FINISHES[batch.name] ?? {};
    const [u, v] = this.cells[finish.side ?? "plain"];
    const start = dot(centre, axis) - length / 2;
    /** @type {Vec[][]} */
    const rims = [[], []];
    for (let n = 0; n <= sides; n++) {
      const angle = (2 * Math.PI * n) / sides;
      const normal = vec((k) => right[k] * Math.cos(angle) + up[k] * Math.sin(angle));
      // A highlight on the shoulder, and a darker far side, make it read as round.
      const toSun = direction[1] === "y" ? 0.8 * normal[2] - 0.6 * normal[0] : dot(normal, SUN);
      const shade = 0.82 + 0.2 * toSun + 0.14 * Math.max(toSun, 0) ** 4;
      let last = 0;
      for (const end of [0, 1]) {
        const at = vec((k) => centre[k] + axis[k] * length * (end - 0.5) + normal[k] * radius);
        rims[end].push(at);
        if (water === undefined) last = this.vertex(at, u, v, shade);
        else last = this.vertex(at, (start + end * length) / spacing(2 * radius), n / sides, shade);
      }
      if (n) this.data.index.push(last - 3, last - 1, last, last - 3, last, last - 2);
    }
    const [isUpright, first] = [direction[1] === "y", this.data.index.length];
    // A riser's ends are always inside something else.
    if (water !== undefined && isUpright && radius < THIN) return;
    // So is the start of a machine's pipe, and the foot of whatever stands.
    const isRooted = isUpright || (batch.name.endsWith("_pipe") && !room);
    for (const end of [0, 1]) {
      if (covered?.includes(end ? "end" : "start") || (isRooted && !end)) continue;
      const hub = vec((k) => centre[k] + axis[k] * length * (end - 0.5));
      const shade = light(vec((k) => axis[k] * (2 * end - 1)));
      this.fan(hub, end ? rims[1] : rims[0].reverse(), finish.top ?? "plain", shade);
    }
    if (radius < THIN) this.makeFine(first);
  }

  /** A thin tube through points that lie in one upright plane. @param {Vec[]} path @param {number} radius */
  wire(path, radius) {
    const [u, v] = this.cells.plain;
    const points = path.map((point) => new THREE.Vector3(...point));
    const [start, end] = [points[0], points[points.length - 1]];
    const side = new THREE.Vector3(start.z - end.z, 0, end.x - start.x + 1e-6).setLength(radius);
    points.forEach((point, n) => {
      const ahead = (points[n + 1] ?? point).clone().sub(points[n - 1] ?? point);
      const up = side.clone().cross(ahead).setLength(radius);
      const feet = [1, -1].map((way) => up.clone().multiplyScalar(-0.7).addScaledVector(side, way));
      for (const [k, out] of [up, ...feet, up].entries()) {
        const last = this.vertex(point.clone().add(out).toArray(), u, v, 1.275);
        if (n && k) this.data.index.push(last - 5, last - 4, last, last - 5, last, last - 1);
      }
    });
  }

  /** A tank's wall and lid, less the part that is cut away. @param {Item} item */
  cutTank(item) {
    const [radius, bottom, top] = [item.size[0] / 2, item.low[1], item.high[1]];
    const angles = Array.from({ length: 21 }, (_, n) => CUT / 2 + ((2 * Math.PI - CUT) * n) / 20);
    const [u, v] = this.cells.plain;
    angles.forEach((angle, n) => {
      const shade = light([2 * Math.sin(angle), 0, 1.5 * Math.cos(angle)]) + 0.06;
      this.vertex(onTank(item, angle, radius, bottom), u, v, 0.85 * shade);
      const last = this.vertex(onTank(item, angle, radius, top), u, v, shade);
      if (n) this.data.index.push(last - 3, last - 1, last, last - 3, last, last - 2);
    });
    const rim = angles.map((angle) => onTank(item, angle, radius, top));
    this.fan(onTank(item, 0, 0, top), rim, "plain", 1);
    // The cut faces of the wall and the lid lie just behind those of the water, and frame them.
    this.cutFaces(item, CUT / 2, "plain", 0.6);
  }

  /** One layer of a tank's water, and its part of a strip that shows from behind. @param {Item} item */
  layer(item) {
    this.cutFaces(item, CUT / 2 - 0.03, "tinted", 1, 0.93);
    const radius = item.size[0] / 2 + 0.12;
    const [a, b] = [Math.PI - 0.9, Math.PI - 0.6];
    const [low, high] = [item.low[1], item.high[1]];
    const corners = [a, b, b, a].map((angle, n) => onTank(item, angle, radius, n < 2 ? low : high));
    this.quad(corners, "tinted", 0.95, 0.88);
  }

  /** @param {Item} item @param {number} half @param {string} face @param {number} shade */
  cutFaces(item, half, face, shade, atFoot = shade) {
    const [radius, low, high] = [item.size[0] / 2, item.low[1], item.high[1]];
    for (const [angle, from, to, dim] of [
      [-half, radius, 0, 0.9],
      [half, 0, radius, 1],
    ]) {
      const corners = [from, to, to, from].map((r, n) =>
        onTank(item, angle, r, n < 2 ? low : high),
      );
      this.quad(corners, face, shade * dim, atFoot * dim);
    }
  }

  /** @param {any} [geometry] one to fill, if not a plain one */
  build(geometry = new THREE.BufferGeometry()) {
    const { position, uv, paint, slot, index, fine } = this.data;
    geometry.setAttribute("position", new THREE.Float32BufferAttribute(position, 3));
    geometry.setAttribute("uv", new THREE.Float32BufferAttribute(uv, 2));
    geometry.setAttribute("paint", new THREE.Uint8BufferAttribute(paint, 4, true));
    geometry.setAttribute("slot", new THREE.Float32BufferAttribute(slot, 1));
    geometry.setIndex(index.concat(fine));
    geometry.computeBoundingBox();
    return geometry;
  }
}

/** Metres from one chevron to the next, on a pipe of some bore. @param {number} bore */
export const spacing = (bore) => 0.2 + 4 * bore;

/** Angles start from the south. @param {Item} item @param {number} angle @param {number} radius @param {number} y */
const onTank = ({ centre }, angle, radius, y) => [
  centre[0] + radius * Math.sin(angle),
  y,
  centre[2] + radius * Math.cos(angle),
];
