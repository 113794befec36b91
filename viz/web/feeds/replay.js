// The feed of a stored run. A value is the last that was recorded at or before the time: nothing
// is interpolated, and what was not recorded is NaN.

import { buildingOf, kindOf } from "../names.js";
import { openChunk } from "./chunks.js";

/** @import { Names } from "../names.js" */
/** @import { Alarm, FullFrame, History, LogRow } from "../types.js" */
/**
 * Points that were sampled together. `blocks` has, for each kind of point, an entry for each
 * building. One with `only` holds just those units.
 * @typedef {{time: number[], blocks: Record<string, ({chunk: number, only?: number[]} | null)[]>}} Track
 * @typedef {object} Episode
 * @property {string} name
 * @property {"warning" | "critical"} severity
 * @property {string} message
 * @property {number} since
 * @property {number | null} until
 * @property {string[]} equipment
 * @typedef {object} Index
 * @property {string} scenario
 * @property {string} outcome
 * @property {string[]} verdict
 * @property {string[]} notes
 * @property {{time: number, name: string} | null} first_limit
 * @property {Track[]} tracks that of points.csv first
 * @property {Episode[]} alarms
 * @property {LogRow[]} log
 * @typedef {{track: number, chunk: number, offset: number}} Place
 */

const TICK_MS = 100;
const RETRY_MS = 2000;

/** The index of the last of `times` that is not after `time`, or -1.
 * @param {ArrayLike<number>} times @param {number} time */
export function lastAt(times, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time + 1e-6) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export class ReplayFeed {
  epoch = 0;
  speed = 1;
  playing = false;
  /** @type {Set<(frame: FullFrame) => void>} */
  #watchers = new Set();
  /** @type {Map<string, Place | null>} */
  #places = new Map();
  /** @type {Map<number, Promise<Float32Array>>} */
  #opening = new Map();
  /** @type {Map<number, Float32Array>} */
  #open = new Map();
  /** Chunks that the server has failed to give. @type {Set<number>} */
  #failed = new Set();
  /** @type {{key: string, alarms: Alarm[]}} */
  #standing = { key: "", alarms: [] };
  /** @type {LogRow[]} */
  #log = [];
  #timer = 0;
  #repeating = 0;

  /** @param {Index} index @param {Names} names */
  constructor(index, names) {
    this.index = index;
    this.names = names;
    this.times = index.tracks[0].time;
    this.start = this.times[0];
    this.end = this.times[this.times.length - 1];
    /** Where the slider is. The frame's time is that of the row at or before it. */
    this.position = this.start;
    /** Unless it came only in the look-ahead. */
    this.firstLimit = (index.first_limit?.time ?? Infinity) <= this.end ? index.first_limit : null;
    if (this.firstLimit) {
      const { time, name } = this.firstLimit;
      const row = { id: 0, time, source: "limit", equipment: "First limit", action: name };
      const log = [...index.log, { ...row, reason: "", count: 1, alarm: true }];
      index.log = log.sort((a, b) => a.time - b.time);
    }
  }

  /** The time of the first row that shows what happened at a time. @param {number} time */
  rowAt(time) {
    return this.times[lastAt(this.times, time - 1e-5) + 1] ?? this.end;
  }

  /** Chunks are opened as their points are asked for, so the globs are not needed.
   * @param {string[]} _globs @param {(frame: FullFrame) => void} onFrame */
  watch(_globs, onFrame) {
    const watcher = (/** @type {FullFrame} */ frame) => onFrame(frame);
    this.#watchers.add(watcher);
    onFrame(this.#frame());
    return () => void this.#watchers.delete(watcher);
  }

  repeat() {
    const frame = this.#frame();
    for (const watcher of this.#watchers) watcher(frame);
  }

  /** Its frames have the whole log. */
  async earlier() {
    this.repeat();
  }

  /** @param {number} time */
  seek(time) {
    this.position = Math.min(Math.max(time || 0, this.start), this.end);
    if (this.position === this.end) this.play(false);
    else this.repeat();
  }

  /** @param {boolean} playing */
  play(playing) {
    clearInterval(this.#timer);
    this.playing = playing;
    if (playing && this.position === this.end) this.position = this.start;
    let last = performance.now();
    const advance = () => {
      const passed = Math.min(performance.now() - last, 1000) / 1000;
      last = performance.now();
      this.seek(this.position + passed * this.speed);
    };
    if (playing) this.#timer = setInterval(advance, TICK_MS);
    this.repeat();
  }

  /** The whole run, at the times of the first name. @param {string[]} names
   * @returns {Promise<History>} */
  async history(names) {
    const { time } = this.index.tracks[this.#find(names[0])?.track ?? 0];
    /** @type {History["points"]} */
    const points = {};
    for (const name of names) {
      const place = this.#find(name);
      const values = place && (await this.#fetch(place.chunk));
      const own = place ? this.index.tracks[place.track].time : [];
      points[name] = time.map((t) => (values ? values[place.offset + lastAt(own, t)] : null));
    }
    return { time, points };
  }

  /** @returns {FullFrame} */
  #frame() {
    const { tracks, log } = this.index;
    const time = this.times[lastAt(this.times, this.position)];
    const rows = tracks.map((track) => lastAt(track.time, time));
    const logged = log.findLastIndex((row) => row.time <= time + 1e-6) + 1;
    if (logged !== this.#log.length) this.#log = log.slice(0, logged);
    const speed = this.playing ? this.speed : 0;
    return {
      time,
      stale: this.#failed.size > 0,
      alarms: this.#alarmsAt(time),
      log: this.#log,
      clock: { time, speed, achieved_speed: speed, keeping_up: true },
      get: (name) => {
        const place = this.#find(name);
        if (!place) return Number.NaN;
        const values = this.#open.get(place.chunk);
        if (!values && !this.#opening.has(place.chunk)) this.#fetch(place.chunk).catch(() => {});
        return values && rows[place.track] >= 0
          ? values[place.offset + rows[place.track]]
          : Number.NaN;
      },
      has: (name) => this.#open.has(this.#find(name)?.chunk ?? -1),
      why: (name) => {
        const place = this.#find(name);
        return place && !this.#open.has(place.chunk) ? "" : "not recorded";
      },
      asOf: (name) => {
        const place = this.#find(name);
        return place ? tracks[place.track].time[rows[place.track]] : time;
      },
    };
  }

  /** @param {number} time */
  #alarmsAt(time) {
    const all = this.index.alarms;
    const stands = all.map((each) => each.since <= time && time < (each.until ?? Infinity));
    const key = stands.map(Number).join("");
    if (key !== this.#standing.key) {
      const alarms = all
        .filter((_, i) => stands[i])
        .flatMap(({ name, severity, message, since, equipment: units }) =>
          units.map((equipment) => ({
            ...{ point: `${equipment}.${name}`, equipment, severity, message, since },
            ...{ active: true, acknowledged: false },
          })),
        );
      this.#standing = { key, alarms };
    }
    return this.#standing.alarms;
  }

  /** @param {string} name */
  #find(name) {
    let place = this.#places.get(name);
    if (place === undefined) {
      place = this.#locate(name);
      this.#places.set(name, place);
    }
    return place;
  }

  /** Whether a point was recorded. @param {string} name */
  has(name) {
    return this.#find(name) !== null;
  }

  /** @param {string} name @returns {Place | null} */
  #locate(name) {
    const dot = name.lastIndexOf(".");
    const unit = this.names.indexOf(name.slice(0, dot));
    const building = Math.max(this.names.site.buildings.indexOf(buildingOf(name)), 0);
    for (const [track, { time, blocks }] of this.index.tracks.entries()) {
      const held = blocks[kindOf(name) + name.slice(dot)]?.[building];
      const at = held?.only ? held.only.indexOf(unit) : unit;
      if (held && at >= 0) return { track, chunk: held.chunk, offset: at * time.length };
    }
    return null;
  }

  /** @param {number} chunk */
  #fetch(chunk) {
    const opening = this.#opening.get(chunk) ?? this.#begin(chunk);
    this.#opening.set(chunk, opening);
    return opening;
  }

  /** @param {number} chunk */
  async #begin(chunk) {
    try {
      const values = await openChunk(chunk);
      this.#open.set(chunk, values);
      if (this.#failed.delete(chunk) && !this.#failed.size) this.epoch++;
      return values;
    } catch (error) {
      this.#failed.add(chunk);
      setTimeout(() => this.#opening.delete(chunk) && this.#fetch(chunk).catch(() => {}), RETRY_MS);
      throw error;
    } finally {
      clearTimeout(this.#repeating);
      this.#repeating = setTimeout(() => this.repeat(), 10);
    }
  }
}
