// The walkthrough: what the page calls, and how its parts work together.

import { COLOUR_BY, NO_DATA, underLens } from "../colours.js";
import { el, setAttribute, setText } from "../dom.js";
import { Names } from "../names.js";
import { FEEDER, feedersOf } from "./feeders.js";
import { Hud, MODES } from "./hud.js";
import { Input } from "./input.js";
import { Minimap } from "./minimap.js";
import { labelOf, Model } from "./model.js";
import { notesFor } from "./notes.js";
import { Pace } from "./pace.js";
import { Painter, scaleOf } from "./paint.js";
import { bestMode, find, isEverywhere, overview, poseFor, switched } from "./places.js";
import { caption, under } from "./pointing.js";
import { Rig } from "./rig.js";
import { Stage } from "./stage.js";
import { Tags } from "./tags.js";

/** @import { Feed, Frame, Site, View } from "../types.js" */
/** @import { Units } from "../units.js" */
/** @import { Scene } from "./model.js" */
/** @import { Mode, Pose } from "./rig.js" */
/**
 * @typedef {object} Options
 * @property {Scene} scene
 * @property {Site} site
 * @property {Feed} feed
 * @property {Units} units
 * @property {View} view `at`, `mode`, `colour`, `camera` and `quality`
 * @property {(view: View, building: string) => void} onView
 * @property {(equipment: string | null) => void} onSelect
 */

const LABEL =
  "The site in 3D. W, A, S, D and the arrows move; comma and full stop go from rack to rack.";

/** Throws if the browser has no WebGL 2. @param {HTMLElement} element @param {Options} options */
export const mountWalk = (element, options) => new Walk(element, options);

class Walk {
  /** @type {Frame} */
  frame = { time: 0, stale: false, alarms: [], get: () => NaN };
  /** The equipment that is selected, or "". */
  selected = "";
  /** @type {import("./feeders.js").Feeder[]} */
  feeders = [];
  colour = "inlet";
  frames = 0;
  /** The frame whose values the parts show. @type {Frame | null} */
  painted = null;
  watched = "";
  unwatch = () => {};
  ending = new AbortController();

  /** @param {HTMLElement} element @param {Options} options */
  constructor(element, options) {
    const { scene, site, view } = options;
    this.element = element;
    this.options = options;
    const canvas = el("canvas", {
      class: "walk-view",
      tabindex: 0,
      role: "application",
      "aria-label": LABEL,
    });
    this.canvas = canvas;
    this.model = new Model(scene, site.equipment);
    this.names = new Names(site);
    this.painter = new Painter(this.model, site);
    this.stage = new Stage(canvas, this.model, this.painter, view.quality);
    this.rig = new Rig(this.model);
    this.scale = scaleOf(this.colour, site, this.model);
    this.calm = matchMedia("(prefers-reduced-motion: reduce)");
    this.pace = new Pace(this.stage.frugal, view.quality !== "low", {
      advance: (seconds) => {
        const steered = this.input.advance(seconds);
        if (steered) this.store();
        return steered || Boolean(this.rig.flight);
      },
      flows: () => !this.calm.matches && !this.rig.isAloof && this.painter.speeds.some(Boolean),
      draw: (how) => this.draw(how),
    });
    this.tags = new Tags((name) => this.follow(name));
    this.minimap = new Minimap(this.rig, this.painter, (at) => this.take({ ...this.rig.pose, at }));
    this.hud = new Hud(scene, this.minimap.canvas, {
      mode: (mode) => this.setMode(mode),
      colour: (by) => this.setColour(by, true),
      show: (extent) =>
        this.take(overview(this.rig, extent, this.rig.pose.mode === "plan" ? "plan" : "orbit")),
    });
    element.classList.add("walk");
    element.replaceChildren(
      canvas,
      ...this.hud.panels,
      this.hud.hint,
      this.tags.element,
      this.hud.tip,
    );
    const { signal } = this.ending;
    const actions = {
      moved: () => this.moved(),
      pick: (/** @type {number[]} */ pixel) => this.select(under(this.rig, pixel).name, true),
      approach: (/** @type {number[]} */ pixel) => this.approach(pixel),
      hover: (/** @type {number[] | null} */ pixel) => this.hover(pixel),
      command: (/** @type {string} */ key) => this.command(key),
    };
    this.input = new Input(canvas, this.hud.stick, this.rig, actions, signal);
    canvas.addEventListener("webglcontextrestored", () => this.refresh(), { signal });
    this.resizer = new ResizeObserver(() => this.resize());
    this.resizer.observe(element);
    this.resize();
    this.setView(view);
    this.refresh();
  }

  /** Go to a rack, a row, a building, or any equipment or point. Gives whether there is such a thing.
   * @param {string} name */
  goTo(name) {
    const place = find(this.model, name);
    if (!place) return false;
    this.select(place.name && place.letter + place.name);
    this.take(poseFor(this.rig, place, bestMode(this.rig, place)));
    this.canvas.focus({ preventScroll: true });
    return true;
  }

  /** @param {View} view */
  setView(view) {
    const { rig, model } = this;
    const place = find(model, view.at ?? "");
    const asked = MODES.find(([mode]) => mode === view.mode)?.[0];
    const mode = asked ?? (place ? bestMode(rig, place) : "orbit");
    const whole = !place && mode !== "walk" && model.scene.buildings.length > 1;
    rig.set(
      rig.fromText(view.camera, mode) ??
        (whole
          ? overview(rig, "campus", mode)
          : poseFor(rig, place ?? { ...rig.building, name: "" }, mode)),
    );
    this.select(place?.name ? place.letter + place.name : "");
    this.setColour(view.colour);
    const isUnknown = view.at && !place && !this.names.equipment(view.at);
    setText(this.hud.notice, isUnknown ? `Nothing here is called “${view.at.slice(0, 60)}”.` : "");
  }

  /** After a change of theme or of units. */
  refresh() {
    this.stage.setTheme(document.documentElement.dataset.theme === "dark");
    this.minimap.restyle();
    this.pace.ask("camera");
  }

  dispose() {
    this.ending.abort();
    this.pace.stop();
    this.resizer.disconnect();
    this.unwatch();
    this.stage.dispose();
    this.element.replaceChildren();
  }

  stats() {
    const position = this.rig.pose.at.map((value) => Number(value.toFixed(3)));
    const { calls: drawCalls, triangles } = this.stage.renderer.info.render;
    return { frames: this.frames, drawCalls, triangles, position };
  }

  /** Go there, and inspect it. @param {string} name */
  follow(name) {
    const went = this.goTo(name);
    if (!went || this.model.split(name)[1]) this.options.onSelect(this.selected || name);
  }

  /** @param {string} name @param {boolean} [byHand] */
  select(name, byHand) {
    this.selected = name;
    this.feeders = feedersOf(this.model, this.model.split(name)[1]);
    this.pace.ask("camera");
    if (!byHand) return;
    if (name && !this.model.split(name)[1]) this.goTo(name);
    else this.options.onSelect(name || null);
    this.store();
  }

  /** @param {Mode} mode */
  setMode(mode) {
    if (mode !== this.rig.pose.mode) this.take(switched(this.rig, mode));
  }

  /** @param {string | undefined} by @param {boolean} [byHand] */
  setColour(by, byHand) {
    this.colour = by && Object.hasOwn(COLOUR_BY, by) ? by : "inlet";
    this.scale = scaleOf(this.colour, this.options.site, this.model);
    this.pace.ask("camera");
    if (byHand) this.store();
  }

  /** @param {Pose} pose */
  take(pose) {
    this.rig.set(pose, !this.calm.matches);
    this.hover(null);
    this.moved();
  }

  moved() {
    this.pace.ask("camera");
    this.store();
  }

  store() {
    const { rig, options } = this;
    setText(this.hud.notice, "");
    const at = this.selected.replace(/\.(rack|aisle)$/, "");
    const colour = this.colour === "inlet" ? "" : this.colour;
    const view = {
      at,
      mode: rig.pose.mode,
      colour,
      camera: rig.toText(),
      quality: options.view.quality,
    };
    options.onView(
      Object.fromEntries(Object.entries(view).filter(([, value]) => value)),
      rig.isAloof ? "" : rig.building.letter,
    );
  }

  resize() {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth || !clientHeight) return;
    [this.rig.width, this.rig.height] = [clientWidth, clientHeight];
    this.pace.ask("camera");
  }

  /** @param {number[]} pixel */
  approach(pixel) {
    const { name, point } = under(this.rig, pixel);
    const { pose } = this.rig;
    if (name) this.goTo(name);
    else if (point) this.take({ ...pose, at: point, distance: pose.distance / 2 });
  }

  /** @param {number[] | null} pixel */
  hover(pixel) {
    const found = pixel && under(this.rig, pixel);
    this.hud.showTip(pixel, found ? caption(this.sight(), found) : "");
    this.canvas.classList.toggle("is-over", Boolean(found?.name));
  }

  /** @param {string} key */
  command(key) {
    const { rig, model } = this;
    const step = { ",": -1, ".": 1 }[key];
    const labels = model.scene.rows.flatMap(({ racks }) => racks);
    if (step && labels.length) {
      const now = labels.indexOf(labelOf(model.split(this.selected)[1]));
      const next = labels[now < 0 ? 0 : (now + step + labels.length) % labels.length];
      this.follow(`${rig.building.letter}${next}.rack`);
    } else if (key === "Enter") this.select(under(rig, [rig.width / 2, rig.height / 2]).name, true);
    else if (key === "Escape" && this.selected) this.select("", true);
    else if (MODES[Number(key) - 1]) this.setMode(MODES[Number(key) - 1][0]);
    else return false;
    return true;
  }

  /** @returns {import("./notes.js").Sight} */
  sight() {
    const { rig, frame, names, selected, feeders } = this;
    const scale = underLens(this.scale, frame);
    const [{ units }, { read }] = [this.options, this.painter];
    return { rig, frame, names, scale, selected, feeders, units, read };
  }

  /** Read what the building in view, and the colour, need. */
  watch() {
    const { letter } = this.rig.building;
    if (this.watched === letter + this.colour) return;
    this.watched = letter + this.colour;
    this.painted = null;
    const stop = this.unwatch;
    this.unwatch = this.options.feed.watch(this.painter.globs(letter, this.scale), (frame) => {
      [this.frame, this.painted] = [frame, null];
      this.pace.ask("values");
    });
    stop();
  }

  /** @param {{moved: boolean, density: number, seconds: number}} how */
  draw({ moved, density, seconds }) {
    this.watch();
    const { rig, model, stage, painter, frame, element, selected } = this;
    const scale = underLens(this.scale, frame);
    const { letter } = rig.building;
    const changed = this.painted !== frame && painter.paint(frame, letter, scale);
    this.painted = frame;
    painter.flow(seconds);
    rig.aim();
    if (moved || changed || seconds) {
      stage.setPuddles(painter.spills);
      const [where, name] = model.split(selected);
      const lines = this.feeders.map(({ ends, supplies }) => {
        const each = supplies.map((supply) => painter.read(model.scene.live[supply]));
        const live = frame.stale ? NaN : (each.find((value) => value > 0) ?? Math.max(...each));
        const colour = Number.isNaN(live) ? NO_DATA : live > 0 ? FEEDER.live : FEEDER.dead;
        return { ends, colour };
      });
      const body = where === letter && !isEverywhere(model, name) && model.bodies.get(name);
      stage.setMarks(body || undefined, lines, rig);
      stage.draw(rig, density, painter.roofs);
      this.frames++;
    }
    const sight = this.sight();
    const notes = notesFor(sight);
    this.hud.update(sight, this.colour, painter.gaps && !rig.isAloof);
    // Dozens of small labels cost a struggling view a fifth of its frames.
    const spared = this.pace.isCoarse ? notes.filter(({ style }) => style !== "row") : notes;
    this.tags.place(spared, rig, this.hud.rects());
    this.minimap.draw(notes);
    const { frames, drawCalls, triangles, position } = this.stats();
    const state = {
      frames,
      "draw-calls": drawCalls,
      triangles,
      position,
      mode: rig.pose.mode,
      building: letter,
    };
    const more = { time: frame.time, density, settled: this.pace.settled };
    for (const [name, value] of Object.entries({ ...state, ...more })) {
      setAttribute(element, `data-${name}`, String(value));
    }
  }
}
