// The walkthrough: what the page calls, and the loop that draws a frame when something has changed.

import { COLOUR_BY, scaleFor } from "../colours.js";
import { el, setAttribute } from "../dom.js";
import { labelOf, Names } from "../names.js";
import { Hud, MODES } from "./hud.js";
import { Input } from "./input.js";
import { Minimap } from "./minimap.js";
import { Model, vec } from "./model.js";
import { notesFor, stateOf } from "./notes.js";
import { mix, Painter, worstRack } from "./paint.js";
import { bestMode, find, overview, poseFor, switched } from "./places.js";
import { Rig } from "./rig.js";
import { Stage } from "./stage.js";
import { Tags } from "./tags.js";

/** @import { Feed, Frame, Site, Units, View } from "../types.js" */
/** @import { Scene } from "./model.js" */
/** @import { Mode, Pose } from "./rig.js" */
/**
 * @typedef {object} Options
 * @property {Scene} scene
 * @property {Site} site
 * @property {Feed} feed
 * @property {Units} units
 * @property {View} view `at`, `mode`, `colour`, `camera` and `quality`
 * @property {(view: View) => void} onView
 * @property {(equipment: string | null) => void} onSelect
 */

// The least time [ms] between frames that nobody's hand asked for, with a GPU and without.
const [IDLE_MS, FRUGAL_IDLE_MS] = [33, 500];
const LABEL = "The site in 3D. W, A, S, D and the arrows move; comma and full stop go from rack to rack.";

/** Throws if the browser has no WebGL 2. @param {HTMLElement} element @param {Options} options */
export const mountWalk = (element, options) => new Walk(element, options);

class Walk {
  /** @type {Frame} */
  frame = { time: 0, stale: false, alarms: [], get: () => NaN };
  /** The equipment that is selected, or "". */
  selected = "";
  colour = "inlet";
  frames = 0;
  /** What the next frame has to catch up with. */
  due = { camera: true, values: true };
  last = { tick: 0, drawn: 0, spills: "", watched: "" };
  request = 0;
  unwatch = () => {};
  ending = new AbortController();

  /** @param {HTMLElement} element @param {Options} options */
  constructor(element, options) {
    const { scene, site, view } = options;
    [this.element, this.options] = [element, options];
    const canvas = el("canvas", { class: "walk-view", tabindex: 0, role: "application", "aria-label": LABEL });
    this.canvas = canvas;
    this.model = new Model(scene);
    this.names = new Names(site);
    this.painter = new Painter(this.model, site);
    this.stage = new Stage(canvas, this.model, this.painter, view.quality);
    this.rig = new Rig(this.model);
    this.scale = scaleFor(this.colour, site);
    this.calm = matchMedia("(prefers-reduced-motion: reduce)");
    this.tags = new Tags((name) => this.follow(name));
    this.minimap = new Minimap(this.rig, this.painter, (at) => this.take({ ...this.rig.pose, at }));
    this.hud = new Hud(site, this.minimap.canvas, {
      mode: (mode) => this.setMode(mode),
      colour: (by) => this.setColour(by, true),
      show: (extent) => this.take(overview(this.rig, extent, this.rig.pose.mode === "plan" ? "plan" : "orbit")),
    });
    element.classList.add("walk");
    element.replaceChildren(canvas, ...this.hud.panels, this.hud.hint, this.tags.element, this.hud.tip);
    const { signal } = this.ending;
    const actions = {
      moved: () => this.moved(),
      pick: (/** @type {number[]} */ pixel) => this.select(this.under(pixel).name, true),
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
        (whole ? overview(rig, "campus", mode) : poseFor(rig, place ?? { ...rig.building, name: "" }, mode)),
    );
    this.select(place?.name ? place.letter + place.name : "");
    this.setColour(view.colour);
  }

  /** After a change of theme or of units. */
  refresh() {
    this.stage.setTheme(document.documentElement.dataset.theme === "dark");
    this.minimap.restyle();
    this.redraw({ camera: true, values: true });
  }

  dispose() {
    this.ending.abort();
    cancelAnimationFrame(this.request);
    this.resizer.disconnect();
    this.unwatch();
    this.stage.dispose();
    this.element.replaceChildren();
  }

  stats() {
    const position = this.rig.pose.at.map((value) => Number(value.toFixed(3)));
    return { frames: this.frames, drawCalls: this.stage.renderer.info.render.calls, position };
  }

  /** Go there, and inspect it. @param {string} name */
  follow(name) {
    const went = this.goTo(name);
    if (!went || this.selected || name.includes(".")) this.options.onSelect(this.selected || name);
  }

  /** @param {string} name @param {boolean} [byHand] */
  select(name, byHand) {
    this.selected = name;
    this.last.spills = "";
    this.redraw({ camera: true, values: true });
    if (!byHand) return;
    if (name.length === 1) this.goTo(name);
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
    this.scale = scaleFor(this.colour, this.options.site);
    this.redraw({ camera: true, values: true });
    if (byHand) this.store();
  }

  /** @param {Pose} pose */
  take(pose) {
    this.rig.set(pose, !this.calm.matches);
    this.hover(null);
    this.moved();
  }

  moved() {
    this.redraw({ camera: true });
    this.store();
  }

  store() {
    const { rig, options } = this;
    const at = this.selected.replace(/\.(rack|aisle)$/, "");
    const colour = this.colour === "inlet" ? "" : this.colour;
    const view = { at, mode: rig.pose.mode, colour, camera: rig.toText(), quality: options.view.quality };
    options.onView(Object.fromEntries(Object.entries(view).filter(([, value]) => value)));
  }

  resize() {
    const { clientWidth, clientHeight } = this.element;
    if (!clientWidth || !clientHeight) return;
    [this.rig.width, this.rig.height] = [clientWidth, clientHeight];
    this.stage.resize(clientWidth, clientHeight);
    // Resizing clears the canvas, and waiting for the next frame would show that.
    if (this.frames) this.draw(performance.now());
  }

  /** What is at a pixel. The name of a building that is not drawn in full is its letter.
   * @param {number[]} pixel */
  under(pixel) {
    const { rig, model } = this;
    const { from, along } = rig.ray(pixel);
    const { letter, origin } = rig.building;
    const { item, distance } = model.cast(vec((k) => from[k] - origin[k]), along, rig.seesWalls);
    if (item && !rig.isAloof) {
      const point = vec((k) => from[k] + along[k] * distance);
      return { name: item.equipment ? letter + item.equipment : "", item, point };
    }
    const point = rig.groundAt(pixel);
    const other = point && rig.pose.mode !== "walk" && rig.buildingAt(point);
    return { name: other && (rig.isAloof || other !== rig.building) ? other.letter : "", item: null, point };
  }

  /** @param {number[]} pixel */
  approach(pixel) {
    const { name, point } = this.under(pixel);
    const { pose } = this.rig;
    if (name) this.goTo(name);
    else if (point) this.take({ ...pose, at: point, distance: pose.distance / 2 });
  }

  /** @param {number[] | null} pixel */
  hover(pixel) {
    const { name, item } = pixel ? this.under(pixel) : { name: "", item: null };
    const { units } = this.options;
    let words = [name.length === 1 ? `Building ${name}` : this.names.title(name)];
    if (item?.water !== undefined) {
      const water = mix(this.model.scene.waters[item.water], (point) => this.frame.get(name[0] + point));
      words.push(units.show(water.temp, "degC"), units.show(water.flow, "L/s"));
    } else if (item && name) words = [...words, stateOf(this.sight(), name.slice(1))];
    this.hud.showTip(pixel, words.filter(Boolean).join(" · "));
    this.canvas.classList.toggle("is-over", Boolean(name));
  }

  /** @param {string} key */
  command(key) {
    const { rig, model } = this;
    const step = { ",": -1, ".": 1 }[key];
    if (step) {
      const labels = model.racks.map(({ equipment }) => labelOf(equipment ?? ""));
      const now = labels.indexOf(labelOf(this.selected).slice(1));
      this.follow(rig.building.letter + labels[now < 0 ? 0 : (now + step + labels.length) % labels.length]);
    } else if (key === "Enter") this.select(this.under([rig.width / 2, rig.height / 2]).name, true);
    else if (key === "Escape" && this.selected) this.select("", true);
    else if (MODES[Number(key) - 1]) this.setMode(MODES[Number(key) - 1][0]);
    else return false;
    return true;
  }

  /** @returns {import("./notes.js").Sight} */
  sight() {
    const { rig, frame, names, scale, selected } = this;
    return { rig, frame, names, scale, selected, units: this.options.units };
  }

  /** @param {{camera?: boolean, values?: boolean}} what */
  redraw(what = {}) {
    Object.assign(this.due, what);
    if (!this.ending.signal.aborted) this.request ||= requestAnimationFrame((now) => this.tick(now));
  }

  /** @param {number} now */
  tick(now) {
    const { rig, due, last } = this;
    this.request = 0;
    // After a pause there is no telling how long a key has been down.
    const seconds = last.tick ? Math.min((now - last.tick) / 1000, 0.25) : 0;
    if (this.input.advance(seconds)) this.moved();
    const flowing = !this.stage.frugal && !this.calm.matches && !rig.isAloof && this.painter.speeds.some(Boolean);
    const rested = now - last.drawn >= (this.stage.frugal ? FRUGAL_IDLE_MS : IDLE_MS);
    if (due.camera || rig.flight || (rested && (due.values || flowing))) {
      if (flowing) this.painter.flow(Math.min((now - last.drawn) / 1000, 0.25));
      this.draw(now);
    }
    if (rig.flight || due.values || flowing) this.redraw();
    last.tick = this.request && now;
  }

  /** Read what the building in view, and the colour, need. */
  watch() {
    const { letter } = this.rig.building;
    if (this.last.watched === letter + this.colour) return;
    [this.last.watched, this.due.values] = [letter + this.colour, true];
    const stop = this.unwatch;
    this.unwatch = this.options.feed.watch(this.painter.globs(letter, this.scale), (frame) => {
      this.frame = frame;
      this.redraw({ values: true });
    });
    stop();
  }

  /** @param {number} now */
  draw(now) {
    this.watch();
    const { rig, stage, painter, frame, scale, element } = this;
    const { letter } = rig.building;
    if (this.due.values) {
      painter.paint(frame, letter, scale);
      const spills = painter.spills(frame, letter);
      if (this.last.spills !== letter + JSON.stringify(spills)) {
        this.last.spills = letter + JSON.stringify(spills);
        stage.setPuddles(spills);
        stage.setOutline(this.selected[0] === letter ? this.model.bodies.get(this.selected.slice(1)) : undefined);
      }
    }
    [this.due.camera, this.due.values, this.last.drawn] = [false, false, now];
    rig.aim(now);
    stage.draw(rig, (building) => worstRack(frame, building, scale)?.colour);
    const sight = this.sight();
    const notes = notesFor(sight);
    this.hud.update(sight, this.colour, painter.gaps && !rig.isAloof);
    this.tags.place(notes, rig, this.hud.rects());
    this.minimap.draw(notes);
    this.frames++;
    const { frames, drawCalls, position } = this.stats();
    const state = { frames, "draw-calls": drawCalls, position: `${position}`, mode: rig.pose.mode };
    const more = { building: letter, time: frame.time, flying: String(Boolean(rig.flight)) };
    for (const [name, value] of Object.entries({ ...state, ...more })) setAttribute(element, `data-${name}`, value);
  }
}
