// The meshes and the renderer. One building is drawn in full, and the others from their landmarks.

import { THREE } from "../vendor/three.js";
import { drawAtlas } from "./atlas.js";
import { arcOf } from "./feeders.js";
import { makeMaterials, STATE_WIDTH } from "./materials.js";
import { channels, isInHall, Mesher, SLOT } from "./mesher.js";
import { around, clamp, sized, vec } from "./model.js";
import { drawShadows } from "./shadows.js";

/** @import { Box, Item, Model } from "./model.js" */
/** @import { Painter } from "./paint.js" */
/** @import { Rig } from "./rig.js" */

const THEMES = {
  light: {
    back: "#e3e8ed",
    sky: "#dbe6f0",
    floor: "#e9ebed",
    paving: "#c8cdd1",
    land: "#bcc4c9",
    dusk: 1,
  },
  dark: {
    back: "#0e1217",
    sky: "#151c25",
    floor: "#59626d",
    paving: "#2c343d",
    land: "#1e252d",
    dusk: 0.72,
  },
};
// The hall is cut into lengths, so that those out of sight cost nothing.
const [MOST_LENGTHS, PARTS_IN_LENGTH] = [8, 500];
// Small parts are left out once a metre is fewer pixels than this, with a GPU and without.
const [FINE, FRUGAL_FINE] = [16, 45];

const HORIZON = 5000;

/** Whether WebGL is being done by the processor. Throws if there is none. */
function isSoftware() {
  const gl = document.createElement("canvas").getContext("webgl2");
  if (!gl) throw new Error("This browser has no WebGL 2.");
  const named = gl.getExtension("WEBGL_debug_renderer_info");
  const renderer = gl.getParameter(named ? named.UNMASKED_RENDERER_WEBGL : gl.RENDERER);
  gl.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software|basic render/i.test(renderer);
}

export class Stage {
  /** @param {HTMLCanvasElement} canvas @param {Model} model @param {Painter} painter
   * @param {string | undefined} quality "high" or "low", to overrule the choice */
  constructor(canvas, model, painter, quality) {
    this.model = model;
    const software = isSoftware();
    this.frugal = quality === "low" || (software && quality !== "high");
    // three.js would ask for a canvas with alpha, which the browser must then blend with the page.
    const context = canvas.getContext("webgl2", { alpha: false, antialias: !this.frugal });
    this.renderer = new THREE.WebGLRenderer({ canvas, context });
    this.renderer.outputColorSpace = THREE.LinearSRGBColorSpace;
    const { canvas: sheet, cells } = drawAtlas(model.scene.trays);
    this.cells = cells;
    /** Everything that holds memory on the GPU. @type {{dispose: () => void}[]} */
    this.owned = [];
    const rows = painter.texels.length / 4 / STATE_WIDTH;
    this.state = this.own(new THREE.DataTexture(painter.texels, STATE_WIDTH, rows));
    this.materials = makeMaterials(this.texture(sheet), this.state);
    this.world = new THREE.Scene();
    this.detail = new THREE.Group();
    this.world.add(this.detail);
    /** Each geometry, and how many of its indices are drawn from afar. @type {[any, number][]} */
    this.coarse = [];
    /** North and south of the halls, whose doors are in their ends. @type {any[]} */
    this.beside = [];
    this.envelope = this.buildDetail(painter);
    const count = model.scene.buildings.length;
    this.places = new THREE.InstancedBufferAttribute(new Float32Array(4 * count), 4);
    this.roofs = new THREE.InstancedBufferAttribute(new Float32Array(4 * count), 4);
    this.far = this.buildFar();
    this.floor = this.buildGround("floor", 0.6, [[0, 0, 0]], this.detail);
    const origins = model.scene.buildings.map(({ origin }) => origin);
    this.paving = this.buildGround("paving", 5, origins, this.world);
    this.land = this.buildLand();
    this.puddles = this.mesh(new Mesher(cells).build(), this.materials.solid);
    this.outline = this.mesh(new Mesher(cells).build(), this.materials.solid);
    this.theme = THEMES.light;
    /** @type {Map<string, string>} */
    this.shown = new Map();
  }

  /** Whether something differs from when it was last asked about. @param {string} what @param {unknown} value */
  isNew(what, value) {
    const before = this.shown.get(what);
    return before !== this.shown.set(what, JSON.stringify(value)).get(what);
  }

  /** @template {{dispose: () => void}} T @param {T} thing */
  own(thing) {
    this.owned.push(thing);
    return thing;
  }

  /** @param {HTMLCanvasElement} canvas */
  texture(canvas) {
    const texture = this.own(new THREE.CanvasTexture(canvas));
    texture.flipY = false;
    if (this.frugal) texture.minFilter = THREE.LinearMipmapNearestFilter;
    else texture.anisotropy = 8;
    return texture;
  }

  /** @param {any} geometry @param {any} material */
  mesh(geometry, material, parent = this.detail) {
    const mesh = new THREE.Mesh(this.own(geometry), this.own(material));
    parent.add(mesh);
    return mesh;
  }

  /** Gives the mesh of the walls and the roof. @param {Painter} painter */
  buildDetail(painter) {
    const { items, scene } = this.model;
    const lengths = clamp(
      Math.round(items.filter(isInHall).length / PARTS_IN_LENGTH),
      1,
      MOST_LENGTHS,
    );
    const [west, east] = [scene.hall.low[0], scene.hall.high[0]];
    /** @type {Map<string, Mesher>} */
    const meshers = new Map();
    // What is nearest the corridor comes first, and saves colouring the pixels that it hides.
    const depth = (/** @type {Item} */ { centre, size }) =>
      Math.max(Math.abs(centre[2]) - size[2] / 2, 0) + centre[0] / 2;
    for (const item of [...items].sort((a, b) => depth(a) - depth(b))) {
      const { layer, name } = item.batch;
      if (layer === "ground") continue;
      const length = Math.floor(clamp((item.centre[0] - west) / (east - west), 0, 0.999) * lengths);
      const material = /_(pipe|main)$/.test(name)
        ? "pipe"
        : layer === "envelope"
          ? "plain"
          : "solid";
      const yard = !item.room && item.low[0] > west && item.high[0] < east ? "beside" : "yard";
      let key = `${material} ${isInHall(item) ? length : yard}`;
      if (layer === "envelope") key = `${material} ${layer}`;
      if (name === "glass") key = name;
      if (!meshers.has(key)) meshers.set(key, new Mesher(this.cells));
      meshers.get(key)?.add(item, painter.slotOf(item));
    }
    let envelope = { visible: false };
    for (const [key, mesher] of meshers) {
      const [material, where] = key.split(" ");
      const kind = /** @type {"pipe" | "plain" | "solid" | "glass"} */ (material);
      const mesh = this.mesh(mesher.build(), this.materials[kind]);
      this.coarse.push([mesh.geometry, mesher.data.index.length]);
      if (where === "beside") this.beside.push(mesh);
      // What lies behind everything is drawn last, when most of its pixels are already taken.
      if (where === "envelope") envelope = Object.assign(mesh, { renderOrder: 1 });
    }
    return envelope;
  }

  buildFar() {
    const mesher = new Mesher(this.cells);
    for (const item of this.model.items) {
      if (!item.batch.landmark || item.batch.layer === "ground") continue;
      // From afar the slot of signs marks the roof, which takes the building's colour.
      mesher.add(item, item.batch.name === "roof" ? SLOT.sign : SLOT.none, true);
    }
    const geometry = mesher.build(new THREE.InstancedBufferGeometry());
    geometry.setAttribute("place", this.places).setAttribute("roof", this.roofs);
    const mesh = this.mesh(geometry, this.materials.far, this.world);
    return Object.assign(mesh, { frustumCulled: false, renderOrder: 3 });
  }

  /** @param {string} name @param {number} tile @param {number[][]} places @param {any} parent */
  buildGround(name, tile, places, parent) {
    const slabs = this.model.items.filter(({ batch }) => batch.name === name);
    const whole = sized(slabs.length ? around(slabs) : this.model.scene.plot);
    const mesher = new Mesher({});
    for (const { low, high } of slabs) {
      const [[west, , north], [east, y, south]] = [low, high];
      const share = (/** @type {number} */ k, /** @type {number} */ at) =>
        (at - whole.low[k]) / whole.size[k];
      mesher.cells.own = [share(0, west), share(2, south), share(0, east), share(2, north)];
      const corners = [west, east, east, west].map((x, n) => [x, y, n < 2 ? south : north]);
      mesher.quad(corners, "own", 1);
    }
    const geometry = mesher.build(new THREE.InstancedBufferGeometry());
    const offsets = new THREE.InstancedBufferAttribute(new Float32Array(places.flat()), 3);
    geometry.setAttribute("place", offsets).instanceCount = places.length;
    const shadows = this.texture(drawShadows(this.model, whole, name === "floor"));
    // They are blurred already.
    Object.assign(shadows, {
      minFilter: THREE.LinearFilter,
      generateMipmaps: false,
      anisotropy: 1,
    });
    const material = this.materials.ground(shadows, tile);
    const mesh = this.mesh(geometry, material, parent);
    return Object.assign(mesh, { frustumCulled: false, renderOrder: name === "floor" ? 2 : 4 });
  }

  /** What a person in the yard sees between the plots, and out to the horizon. */
  buildLand() {
    const mesher = new Mesher(this.cells);
    const corners = [-1, 1, 1, -1].map((east, n) => [
      east * HORIZON,
      -0.3,
      n < 2 ? HORIZON : -HORIZON,
    ]);
    mesher.quad(corners, "plain", 1);
    return Object.assign(this.mesh(mesher.build(), this.materials.land), { renderOrder: 5 });
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    this.theme = dark ? THEMES.dark : THEMES.light;
    this.materials.uniforms.dusk.value = this.theme.dusk;
    this.floor.material.uniforms.colour.value.set(...shares(this.theme.floor));
    this.materials.land.color.setRGB(...shares(this.theme.land));
    this.paving.material.uniforms.colour.value.set(...shares(this.theme.paving));
  }

  /** A symbol of water on the floor, and not its extent. @param {{x: number, z: number, radius: number}[]} spills */
  setPuddles(spills) {
    if (!this.isNew("spills", spills)) return;
    const mesher = new Mesher(this.cells);
    for (const { x, z, radius } of spills) {
      for (const [n, colour] of [
        "#9cc3d8",
        "#3d87b3",
        "#6aa9cc",
        "#3580ad",
        "#6aa9cc",
        "#2f79a8",
      ].entries()) {
        const [size, y] = [radius * [1, 0.96, 0.72, 0.69, 0.46, 0.43][n], 0.012 + 0.003 * n];
        const rim = Array.from({ length: 49 }, (_, step) => {
          const angle = (step * Math.PI) / 24;
          const reach =
            size * (1 + 0.11 * Math.sin(3 * angle + z) + 0.06 * Math.sin(5 * angle + x));
          return [x + reach * Math.sin(angle), y, z + reach * Math.cos(angle)];
        });
        mesher.colour = channels(colour);
        mesher.fan([x, y, z], rim, "plain", 1.1);
      }
    }
    replace(this.puddles, mesher);
  }

  /** A cage around what is selected, and the feeders, which keep to about one width on the screen.
   * @param {Item | undefined} item @param {{ends: string[], colour: number[]}[]} feeders @param {Rig} rig */
  setMarks(item, feeders, rig) {
    const wanted = rig.pose.mode === "walk" ? 0 : 1.1 / rig.pixelsPerMetre(rig.pose.distance);
    const radius = 1.5 ** Math.round(Math.log(Math.max(wanted, 0.014)) / Math.log(1.5));
    if (!this.isNew("marks", [item?.equipment, feeders, radius])) return;
    const mesher = new Mesher(this.cells);
    for (const { ends, colour } of feeders) {
      mesher.colour = colour;
      mesher.wire(arcOf(this.model, ends, radius > 0.04), radius);
    }
    if (item) {
      const bar = clamp(0.012 * item.size[1], 0.012, 0.1);
      const batch = { ...item.batch, name: "light", colour: "#2570d6", shape: "box" };
      for (let edge = 0; edge < 12; edge++) {
        const along = edge % 3;
        const side = (/** @type {number} */ k) =>
          k === along ? 0 : (Math.floor(edge / 3) >> ((k - along + 2) % 3)) & 1 ? 0.5 : -0.5;
        const centre = vec((k) => item.centre[k] + side(k) * (item.size[k] + bar));
        const size = vec((k) => (k === along ? item.size[k] + 2 * bar : bar));
        const edgeItem = { ...item, batch, centre, size, low: centre, text: undefined };
        mesher.add(/** @type {Item} */ (edgeItem), SLOT.none);
      }
    }
    replace(this.outline, mesher);
  }

  /** @param {Rig} rig @param {number} density @param {Map<string, number[]>} roofs as the painter has them */
  draw(rig, density, roofs) {
    const size = [rig.width, rig.height].map((pixels) => Math.round(pixels * density));
    if (this.isNew("size", size)) this.renderer.setSize(size[0], size[1], false);
    const { uniforms } = this.materials;
    const { letter, origin } = rig.building;
    this.detail.position.set(...origin);
    this.detail.visible = !rig.isAloof;
    this.envelope.visible = rig.seesWalls;
    this.land.visible = rig.seesWalls && !rig.isIndoors;
    const others = this.model.scene.buildings.filter((b) => rig.isAloof || b.letter !== letter);
    others.forEach((building, n) => {
      const roof = (roofs.get(building.letter) ?? [0, 0, 0, 0, 0]).map((value) => value / 255);
      this.places.set([...building.origin, roof[4]], 4 * n);
      this.roofs.set(roof.slice(0, 4), 4 * n);
    });
    this.places.needsUpdate = this.roofs.needsUpdate = this.state.needsUpdate = true;
    this.far.geometry.instanceCount = others.length;
    // From indoors the walls hide them, and they would still cost their vertices.
    this.far.visible = others.length > 0 && !(rig.seesWalls && rig.isIndoors);
    const eye = rig.camera.position.clone().sub(this.detail.position);
    const fine = this.frugal ? FRUGAL_FINE : FINE;
    for (const mesh of this.beside) mesh.visible = true;
    for (const [geometry, count] of this.coarse) {
      const isNear = rig.pixelsPerMetre(geometry.boundingBox.distanceToPoint(eye)) > fine;
      geometry.setDrawRange(0, isNear ? Infinity : count);
    }
    const room = rig.seesWalls && this.model.roomAt(eye.x, eye.z);
    for (const mesh of room && room.kind === "hall" ? this.beside : []) {
      const { min, max } = mesh.geometry.boundingBox;
      mesh.visible &&= !(room && min.x > room.low[0] - 0.5 && max.x < room.high[0] + 0.5);
    }
    const [from, to] = [this.cells.A, this.cells[letter || "A"]];
    uniforms.letter.value.set(to[0] - from[0], to[1] - from[1]);
    uniforms.haze.value = rig.seesWalls ? 1 / 320 : 0;
    // Stripes keep to about the same width on the screen, in steps so that they do not crawl.
    const wanted = rig.seesWalls ? 2 : Math.min(rig.pixelsPerMetre(rig.pose.distance) / 14, 2);
    uniforms.stripes.value = 2 ** Math.round(Math.log2(wanted));
    const back = shares(rig.seesWalls ? this.theme.sky : this.theme.back);
    uniforms.sky.value.set(...back);
    this.renderer.setClearColor(new THREE.Color(...back));
    this.renderer.render(this.world, rig.camera);
  }

  dispose() {
    for (const thing of [...this.owned, this.puddles.geometry, this.outline.geometry])
      thing.dispose();
    this.renderer.dispose();
    this.renderer.forceContextLoss();
  }
}

/** @param {string} hex */
const shares = (hex) => channels(hex).map((channel) => channel / 255);

/** @param {any} mesh @param {Mesher} mesher */
function replace(mesh, mesher) {
  mesh.geometry.dispose();
  mesh.geometry = mesher.build();
  mesh.visible = mesh.geometry.index.count > 0;
}
