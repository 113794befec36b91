// One building as a list of boxes: what is where, what a ray meets, and where a person fits.
// Coordinates are the building's own, and names leave out its letter (see viz/scene/__init__.py).

/** @import { Formula, Value } from "./formulas.js" */
/** @typedef {[number, number, number]} Vec */
/** A column's distinct values, and which of them each copy has.
 * @template T @typedef {[T[], number[]]} Indexed */
/** @typedef {{low: Vec, high: Vec}} Box */
/** @typedef {Box & {name: string, kind: "container" | "hall" | "plant" | "power"}} Room */
/**
 * @typedef {object} Row
 * @property {string} label
 * @property {"aisles" | "open" | "room" | "closed"} air
 * @property {number} x
 * @property {number[]} z
 * @property {string} facing
 * @property {number[]} cold
 * @property {number[]} hot
 * @property {string[]} racks
 */
/**
 * @typedef {object} Batch
 * @property {string} name
 * @property {"box" | "cylinder"} shape
 * @property {string} colour
 * @property {number} opacity
 * @property {"ground" | "standing" | "envelope"} layer
 * @property {boolean} landmark
 * @property {string | null} running
 * @property {(string | null)[]} equipment
 * @property {Indexed<number>[]} centre by axis
 * @property {Indexed<Vec>} size
 * @property {Indexed<string>} direction
 * @property {number[]} [water]
 * @property {string[]} [text]
 */
/**
 * @typedef {object} Scene
 * @property {{letter: string, origin: Vec}[]} buildings
 * @property {Box} plot
 * @property {Box} hall
 * @property {[number, number]} entrance
 * @property {number} trays
 * @property {Room[]} rooms
 * @property {Row[]} rows
 * @property {Record<string, string>} roles
 * @property {{supply_temp: number, return_temp: number}} water
 * @property {[Value, Value, string][]} waters
 * @property {Record<string, string[]>} feeds
 * @property {Record<string, Value>} live
 * @property {Formula[]} formulas
 * @property {Batch[]} parts
 */
/**
 * @typedef {object} Item
 * @property {Batch} batch
 * @property {string | null} equipment
 * @property {Vec} centre
 * @property {Vec} size
 * @property {Vec} low
 * @property {Vec} high
 * @property {string} direction
 * @property {Room} [room] none if it is in the open
 * @property {number} [water]
 * @property {string} [text]
 * @property {string[]} [covered] the faces that a neighbour hides
 */

export const EYE = 1.65;
const SHOULDER = 0.25;
// A person steps over anything lower than this, and up a stair's next few treads [m].
const [STEP_UP, STAIR_UP, HEADROOM] = [0.12, 0.65, 1.85];

/** "073" of "073.rack". @param {string | null} name */
export const labelOf = (name) => (name ?? "").replace(/\.[^.]*$/, "");

/** +1 if a row runs south from its corridor, and -1 if north. @param {Row} row */
export const wayOf = ({ z }) => Math.sign(z[1] - z[0]);

/** @param {Box} box @param {number} x @param {number} z */
const covers = ({ low, high }, x, z, margin = 0) =>
  x > low[0] - margin && x < high[0] + margin && z > low[2] - margin && z < high[2] + margin;

/** @param {(axis: number) => number} each @returns {Vec} */
export const vec = (each) => [each(0), each(1), each(2)];

/** @param {Vec} a @param {Vec} b */
export const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

/** "-x" as [-1, 0, 0]. @param {string} direction */
export const unit = (direction) =>
  vec((k) => (direction[1] === "xyz"[k] ? Number(`${direction[0]}1`) : 0));

/** @param {number} value @param {number} low @param {number} high */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @param {Box[]} boxes @returns {Box} */
export const around = (boxes) => ({
  low: vec((k) => boxes.reduce((least, box) => Math.min(least, box.low[k]), Infinity)),
  high: vec((k) => boxes.reduce((most, box) => Math.max(most, box.high[k]), -Infinity)),
});

/** @param {Box} box */
export const middle = (box) => vec((k) => (box.low[k] + box.high[k]) / 2);

/** @param {Box} box */
export const sized = (box) => ({
  ...box,
  centre: middle(box),
  size: vec((k) => box.high[k] - box.low[k]),
});

/** How far along a ray it enters a box, or Infinity. @param {Vec} from @param {Vec} along @param {Box} box */
export function entry(from, along, box) {
  let [near, far] = [0, Infinity];
  for (let k = 0; k < 3; k++) {
    const a = (box.low[k] - from[k]) / (along[k] || 1e-12);
    const b = (box.high[k] - from[k]) / (along[k] || 1e-12);
    near = Math.max(near, Math.min(a, b));
    far = Math.min(far, Math.max(a, b));
  }
  return near <= far ? near : Infinity;
}

/** In a row, most of the cabinets' area is sides that touch. @param {Item[]} cabinets */
function markCovered(cabinets) {
  const side = (/** @type {Item} */ item, /** @type {Vec} */ corner) =>
    `${item.centre[0]} ${corner[2].toFixed(2)}`;
  const norths = new Set(cabinets.map((item) => side(item, item.low)));
  const souths = new Set(cabinets.map((item) => side(item, item.high)));
  for (const item of cabinets) {
    item.covered = [];
    if (norths.has(side(item, item.high))) item.covered.push("+z");
    if (souths.has(side(item, item.low))) item.covered.push("-z");
  }
}

/** A main is in lengths, whose ends hide one another's. @param {Item[]} mains */
function markJoined(mains) {
  const end = (/** @type {Item} */ { centre, size, direction }, /** @type {number} */ way) =>
    vec((k) => Math.round(50 * (centre[k] + (way * unit(direction)[k] * size[k]) / 2))).join();
  const [starts, ends] = [-1, 1].map((way) => new Set(mains.map((item) => end(item, way))));
  for (const item of mains) {
    item.covered = [ends.has(end(item, -1)) ? "start" : "", starts.has(end(item, 1)) ? "end" : ""];
  }
}

export class Model {
  /** @type {Record<string, string[]>} */
  #ofKind = {};

  /** @param {Scene} scene @param {Record<string, string[]>} equipment the first building's, by kind */
  constructor(scene, equipment) {
    this.scene = scene;
    // Equipment may be called "constructor".
    for (const byName of [scene.feeds, scene.live]) Object.setPrototypeOf(byName, null);
    const { letter } = scene.buildings[0];
    this.kinds = new Map(
      Object.entries(equipment).flatMap(([kind, all]) =>
        all.map((n) => [n.slice(letter.length), kind]),
      ),
    );
    /** By its own label, and by each of its racks'. */
    this.rows = new Map(
      scene.rows.flatMap((row) => [row.label, ...row.racks].map((label) => [label, row])),
    );
    /** @type {Item[]} */
    this.items = scene.parts.flatMap((batch) =>
      batch.equipment.map((equipment, i) => {
        /** @template T @param {Indexed<T>} column */
        const own = ([values, places]) => values[places[i]];
        const [centre, size] = [vec((k) => own(batch.centre[k])), own(batch.size)];
        return {
          batch,
          centre,
          size,
          low: vec((k) => centre[k] - size[k] / 2),
          high: vec((k) => centre[k] + size[k] / 2),
          equipment,
          direction: own(batch.direction),
          room: this.roomAt(centre[0], centre[2]),
          water: batch.water?.[i],
          text: batch.text?.[i],
        };
      }),
    );
    /** Each equipment's main body, which may be of several like parts. @type {Map<string, Item>} */
    this.bodies = new Map();
    for (const item of this.items) {
      if (!item.equipment) continue;
      const body = this.bodies.get(item.equipment);
      if (!body) this.bodies.set(item.equipment, item);
      else if (body.batch === item.batch && item.water === undefined) {
        this.bodies.set(item.equipment, { ...body, ...sized(around([body, item])) });
      }
    }
    this.obstacles = this.items.filter((item) => item.high[1] > STEP_UP);
    this.treads = this.items.filter((item) => item.batch.name === "walkway");
    this.racks = this.items.filter((item) => item.batch.name === "rack");
    /** The longest main of each loop's supply and of its return. @type {Map<string, Item>} */
    this.mains = new Map();
    const length = (/** @type {Item | undefined} */ item) => Math.max(...(item?.size ?? [0]));
    const mains = this.items.filter(({ batch }) => batch.name.endsWith("_main"));
    markJoined(mains);
    for (const item of mains) {
      const title = `${scene.waters[item.water ?? 0][2]} ${item.batch.name.replace("_main", "")}`;
      if (length(item) > length(this.mains.get(title))) this.mains.set(title, item);
    }
    markCovered(
      this.items.filter(({ batch }) => ["rack", "network", "row_cdu"].includes(batch.name)),
    );
  }

  /** A full name's letter, and the rest of it. What is in no building has no letter.
   * @param {string} full @returns {[string | null, string]} */
  split(full) {
    const own = this.scene.buildings.find(({ letter }) => full.startsWith(letter));
    return own ? [own.letter, full.slice(own.letter.length)] : [null, full];
  }

  /** The names of all the equipment of one kind, such as "chiller". @param {string} kind */
  ofKind(kind) {
    this.#ofKind[kind] ??= [...this.bodies.keys()].filter((name) => this.kinds.get(name) === kind);
    return [...this.#ofKind[kind]];
  }

  /** The row in which some equipment stands. @param {string} name */
  rowOf(name) {
    return name.includes(".") ? this.rows.get(labelOf(name)) : undefined;
  }

  /** @param {number} x @param {number} z */
  roomAt(x, z) {
    return this.scene.rooms.find((room) => covers(room, x, z));
  }

  /** What a person here stands on, whose feet were so high.
   * @param {number} x @param {number} z @param {number} feet */
  level(x, z, feet) {
    const under = this.treads.filter((t) => covers(t, x, z, 0.01) && t.high[1] < feet + STAIR_UP);
    return Math.max(0, ...under.map(({ high }) => high[1]));
  }

  /** Whether a person can stand here. @param {number} x @param {number} z */
  isFree(x, z, feet = 0) {
    return !this.obstacles.some(
      (item) =>
        item.low[1] < feet + HEADROOM &&
        covers(item, x, z, SHOULDER) &&
        item.high[1] > feet + (item.batch.name === "walkway" ? STAIR_UP : STEP_UP),
    );
  }

  /** Where a stride ends, sliding along whatever is in the way.
   * @param {Vec} from a person's feet @param {number} east @param {number} south @returns {Vec} */
  stride([x, feet, z], east, south) {
    // Short steps, so that one slow frame cannot carry a person through a pane of glass.
    const steps = Math.ceil(Math.hypot(east, south) / 0.05);
    for (let n = 0; n < steps; n++) {
      if (this.isFree(x + east / steps, z, feet)) x += east / steps;
      if (this.isFree(x, z + south / steps, feet)) z += south / steps;
      feet = this.level(x, z, feet);
    }
    return [x, feet, z];
  }

  /** The nearest place to stand. @param {number} x @param {number} z @returns {Vec} */
  nearestFree(x, z, feet = 0) {
    const level = this.level(x, z, feet);
    if (this.isFree(x, z, level)) return [x, level, z];
    for (let radius = 0; radius < 60; radius += Math.max(0.15, radius / 8)) {
      for (let turn = 0; turn < 16; turn++) {
        const angle = (turn * Math.PI) / 8;
        const place = [x + radius * Math.cos(angle), z + radius * Math.sin(angle)];
        if (this.isFree(place[0], place[1])) return [place[0], 0, place[1]];
      }
    }
    return [this.scene.entrance[0], 0, this.scene.entrance[1]];
  }

  /** The first thing that a ray meets. It passes through glass, and through walls that are not shown.
   * @param {Vec} from @param {Vec} along @param {boolean} walls */
  cast(from, along, walls) {
    /** @type {{item: Item | null, distance: number}} */
    const hit = { item: null, distance: Infinity };
    for (const item of this.items) {
      if (item.batch.name === "glass" || (item.batch.layer === "envelope" && !walls)) continue;
      const distance = entry(from, along, item);
      if (distance < hit.distance) Object.assign(hit, { item, distance });
    }
    return hit;
  }

  /** Where to stand to see some equipment, and the point to look at.
   * @param {string} name @returns {{x: number, z: number, target: Vec} | null} */
  viewpoint(name) {
    const row = this.rowOf(name);
    if (row && this.kinds.get(name) === "aisle") {
      const out = unit(row.facing)[0];
      const isTight = this.roomAt(row.x, row.z[0])?.kind === "container";
      const [across, back] = isTight ? [0.8, 1] : [1.5, 2.6];
      const z = row.z[0] - wayOf(row) * back;
      return { x: row.x + out * across, z, target: [row.x, 1.45, (row.z[0] + row.z[1]) / 2] };
    }
    // A rack's valve and CDU are seen with their rack.
    const body = this.bodies.get(`${labelOf(name)}.rack`) ?? this.bodies.get(name);
    if (!body) return null;
    const front = body.direction[1] === "y" ? unit("+z") : unit(body.direction);
    const target = vec((k) => body.centre[k] + (front[k] * body.size[k]) / 2);
    const isCabinet = row && body.low[1] < 0.1;
    if (isCabinet) target[1] = 1.36;
    const face = Math.max(body.size[1], body.size[front[0] ? 2 : 0] / 2);
    const reach = clamp(1.45 * face, 3, 40);
    // An aisle is too narrow to see a whole rack from straight on, so look from the corridor's side.
    const slants = isCabinet ? [0.92, 1.15].map((turn) => turn * front[0] * -wayOf(row)) : [];
    const turns = [...slants, 0.5, -0.5, 0, 1, -1, 1.6, -1.6, Math.PI];
    for (const distance of [reach, 0.6 * reach, 1.5 * reach]) {
      for (const turn of turns) {
        const angle = Math.atan2(front[2], front[0]) + turn;
        const x = target[0] + distance * Math.cos(angle);
        const z = target[2] + distance * Math.sin(angle);
        const along = vec((k) => target[k] - [x, EYE, z][k]);
        if (!this.isFree(x, z) || this.roomAt(x, z) !== body.room) continue;
        const hit = this.cast([x, EYE, z], along, true);
        if (hit.distance > 0.97 || hit.item?.equipment === body.equipment) return { x, z, target };
      }
    }
    const [x, , z] = this.nearestFree(target[0] + front[0] * 2, target[2] + front[2] * 2);
    return { x, z, target };
  }

  /** Which air a person here is in. Between two rows' fronts, it is that of the one they face.
   * @param {number} x @param {number} z @param {number} east how far east they look, from -1 to 1
   * @param {Row} [chosen] a corridor beside this row counts as its own
   * @returns {{room?: Room, zone?: "cold" | "hot" | "corridor", row?: Row}} */
  surroundings(x, z, east = 0, chosen = undefined) {
    const room = this.roomAt(x, z);
    const rows = this.scene.rows.filter((row) => room && this.roomAt(row.x, row.z[0]) === room);
    if (!rows.length) return { room };
    /** @param {number} value @param {number[]} ends */
    const off = (value, ends) =>
      Math.abs(value - clamp(value, Math.min(...ends), Math.max(...ends)));
    const isHot = rows.some(
      (row) => ["aisles", "open"].includes(row.air) && !off(x, row.hot) && !off(z, row.z),
    );
    const lean = isHot ? 0 : 1.2 * clamp(3 * east, -1, 1);
    /** @param {Row} row */
    const away = (row) => Math.hypot(off(x + lean, [...row.cold, ...row.hot]), off(z, row.z));
    const row = rows.reduce((best, each) => (away(each) < away(best) ? each : best));
    const isBeside = chosen && rows.includes(chosen) && away(chosen) < 3.5;
    if (off(z, row.z) > 0) return { room, zone: "corridor", row: isBeside ? chosen : row };
    return { room, zone: isHot ? "hot" : "cold", row };
  }
}
