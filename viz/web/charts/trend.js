// A trend: the live plant's recent past, or the whole of a replay with a cursor at its time.

import { el, redrawn, setAttribute, setText, svg } from "../dom.js";
import { lastAt } from "../feeds/replay.js";
import { clockTime } from "../units.js";
import { linePath, ticks, timeTicks } from "./axes.js";

/** @import { App, FullFrame } from "../types.js" */
/**
 * @typedef {object} Series
 * @property {string} label
 * @property {string[]} points
 * @property {boolean} [modelled] a shadow's model, which has no stored past
 * @property {(values: number[]) => number} [combine] by default, their sum
 * @typedef {{title: string, unit: string, usUnit?: string, series: Series[], limit?: number, seconds?: number}} Spec
 */

const [LEFT, RIGHT, TOP, BOTTOM] = [34, 10, 6, 17];
const [SHORTEST, USUAL] = [300, 1800];
const [MOST_SAMPLES, COARSEST, REFILL_MS] = [2000, 100, 2000];
// An axis spans at least this much, so that a steady value does not look like an event.
const LEAST_SPAN = { degC: 6, K: 3 };

/** @param {Series} series @param {(name: string) => number} read */
export const valueOfSeries = ({ points, combine }, read) =>
  combine ? combine(points.map(read)) : points.reduce((sum, name) => sum + read(name), 0);

/** The stored past is as measured, so a line is too, under any lens.
 * @param {Series} series @param {FullFrame} frame */
const latest = (series, { shadow, get }) =>
  valueOfSeries(series, (series.modelled ? shadow?.modelled : shadow?.value) ?? get);

export class Trend {
  #drawing = svg("g");
  #draw = redrawn(this.#drawing);
  #cursor = svg("line", { class: "cursor", y1: TOP, visibility: "hidden" });
  #size = { width: 0, height: 0 };
  #range = [0, 1];
  /** The time under the pointer. @type {number | null} */
  #pointed = null;
  /** @type {FullFrame | undefined} */
  #frame;
  #epoch = -1;
  #version = 0;
  #refilling = 0;

  /** @param {App} app @param {Spec} spec */
  constructor(app, spec) {
    this.app = app;
    this.spec = spec;
    this.seconds = spec.seconds ?? USUAL;
    this.lines = spec.series.map((series) => ({
      series,
      times: /** @type {number[]} */ ([]),
      values: /** @type {number[]} */ ([]),
      readout: el("b"),
    }));
    this.note = el("span");
    const keys = this.lines.map(({ series, readout }, i) =>
      el("li", {}, el("i", { class: `series-${i}` }), `${series.label} `, readout),
    );
    const plot = svg(
      "svg",
      { role: "img", "aria-label": `Trend: ${spec.title}` },
      this.#drawing,
      this.#cursor,
    );
    const area = el("div", { class: "plot" }, plot);
    const caption = el("figcaption", {}, el("strong", {}, spec.title), this.note);
    this.element = el("figure", { class: "trend" }, caption, el("ul", {}, ...keys), area);

    const point = (/** @type {number | null} */ time) => {
      this.#pointed = time;
      this.#show();
    };
    area.onpointermove = (event) => point(this.#timeAt(event, area));
    area.onpointerleave = () => point(null);
    area.onclick = (event) => app.replay?.seek(this.#timeAt(event, area));
    this.resizes = new ResizeObserver(([{ contentRect }]) => {
      this.#size = contentRect;
      this.#show();
    });
    this.resizes.observe(area);
    const globs = app.names.globs(spec.series.flatMap((series) => series.points));
    this.stop = app.feed.watch(globs, (frame) => this.#take(frame));
  }

  dispose() {
    this.stop();
    clearTimeout(this.#refilling);
    this.resizes.disconnect();
  }

  /** @param {MouseEvent} event @param {Element} area */
  #timeAt(event, area) {
    const [from, to] = this.#range;
    const share =
      (event.clientX - area.getBoundingClientRect().left - LEFT) /
      (this.#size.width - LEFT - RIGHT);
    return from + (to - from) * Math.min(Math.max(share, 0), 1);
  }

  /** @param {FullFrame} frame */
  #take(frame) {
    this.#frame = frame;
    if (this.#epoch !== this.app.feed.epoch && !frame.stale) {
      this.#epoch = this.app.feed.epoch;
      for (const line of this.lines) [line.times, line.values] = [[], []];
      this.#recallAll();
    }
    for (const { series, times, values } of this.app.replay ? [] : this.lines) {
      const subscribed = series.points.every(frame.has);
      if (!subscribed || frame.time < (times.at(-1) ?? -Infinity) + this.seconds / MOST_SAMPLES)
        continue;
      // At speed, much can happen between two frames, and a straight line would hide it.
      if (frame.time - (times.at(-1) ?? frame.time) > this.seconds / COARSEST) {
        this.#refilling ||= setTimeout(() => this.#recallAll(), REFILL_MS);
      }
      times.push(frame.time);
      values.push(latest(series, frame));
      const old = lastAt(times, frame.time - this.seconds) + 1;
      times.splice(0, old);
      values.splice(0, old);
      this.#version++;
    }
    this.#show();
  }

  async #recallAll() {
    await Promise.all(this.lines.map((line) => line.series.modelled || this.#recall(line)));
    this.#refilling = 0;
  }

  /** Put the stored past in front of what arrives meanwhile. @param {Trend["lines"][0]} line */
  async #recall(line) {
    const epoch = this.#epoch;
    const past = await this.app.feed.history(line.series.points, this.seconds).catch(() => null);
    if (!past || epoch !== this.#epoch) return;
    const values = past.time.map((_, i) =>
      valueOfSeries(line.series, (name) => past.points[name][i] ?? Number.NaN),
    );
    const newer = lastAt(line.times, past.time.at(-1) ?? -1) + 1;
    line.times = past.time.concat(line.times.slice(newer));
    line.values = values.concat(line.values.slice(newer));
    this.#version++;
    this.#show();
  }

  #show() {
    const [frame, { units, replay }, { width, height }] = [this.#frame, this.app, this.#size];
    if (!frame || !width) return;
    const live = [Math.max(frame.time - this.seconds, 0), Math.max(frame.time, SHORTEST)];
    this.#range = replay ? [replay.start, Math.max(replay.end, replay.start + 1)] : live;
    this.#draw(`${this.#version} ${units.system} ${width} ${height}`, () => this.#chart());

    const pointed =
      this.#pointed === null ? null : Math.min(this.#pointed, replay?.end ?? frame.time);
    for (const { series, times, values, readout } of this.lines) {
      const value = pointed === null ? latest(series, frame) : values[lastAt(times, pointed)];
      setText(readout, units.show(value, this.spec.unit, this.spec.usUnit));
    }
    const at = pointed ?? (replay ? frame.time : null);
    setAttribute(
      this.#cursor,
      "visibility",
      at === null || this.#drawing.childElementCount < 2 ? "hidden" : "",
    );
    setAttribute(this.#cursor, "transform", `translate(${this.#x(at ?? 0).toFixed(1)})`);
    setAttribute(this.#cursor, "y2", height - BOTTOM);
    setText(this.note, pointed === null ? (this.axisUnit ?? "") : `at ${clockTime(pointed)}`);
  }

  /** @param {number} time */
  #x(time) {
    const [from, to] = this.#range;
    return LEFT + ((time - from) / (to - from)) * (this.#size.width - LEFT - RIGHT);
  }

  /** The least and the greatest that the axis must show, in SI. */
  #extent() {
    const { unit, limit } = this.spec;
    let [low, high] = [limit ?? Infinity, limit ?? -Infinity];
    for (const value of this.lines.flatMap((line) => line.values)) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
    if (unit === "degC" || unit === "K") {
      const spare = Math.max(LEAST_SPAN[unit] - (high - low), 0) / 2;
      return [low - spare, high + spare];
    }
    return [Math.min(low, 0), unit === "%" ? Math.max(high, 100) : high > 1e-3 ? high : 1];
  }

  #chart() {
    const [{ units }, { unit, usUnit, limit }, { width, height }] = [
      this.app,
      this.spec,
      this.#size,
    ];
    if (!this.lines.some((line) => line.values.some(Number.isFinite))) {
      const why = this.#frame?.why(this.spec.series[0].points[0]);
      return [svg("text", { x: width / 2, y: height / 2, class: "middle" }, why)];
    }
    const [low, high] = this.#extent();
    const mega = units.symbol(unit, usUnit) === "kW" && high >= 1e4;
    const shown = (/** @type {number} */ value) =>
      units.convert(value, unit, usUnit) / (mega ? 1e3 : 1);
    this.axisUnit = mega ? "MW" : units.symbol(unit, usUnit);
    const marks = ticks(shown(low), shown(high), unit === "" && high === 1 ? 1 : 4);
    const [least, most] = [marks[0], marks[marks.length - 1]];
    const y = (/** @type {number} */ n) =>
      TOP + ((most - n) / (most - least)) * (height - TOP - BOTTOM);
    const across = (/** @type {number} */ n, /** @type {string} */ name) =>
      svg("line", { class: name, x1: LEFT, x2: width - RIGHT, y1: y(n), y2: y(n) });
    const [from, to] = this.#range;
    return [
      ...marks.flatMap((n) => [
        across(n, "grid"),
        svg(
          "text",
          { x: LEFT - 5, y: y(n) + 3.5, class: "end" },
          Math.abs(n) >= 1e3 ? `${n / 1e3}k` : `${n}`,
        ),
      ]),
      ...timeTicks(from, to, width / 70).map((time) =>
        svg(
          "text",
          { x: Math.min(this.#x(time), width - 20), y: height - 3, class: "middle" },
          clockTime(time).replace(/^.*, /, ""), // a date would run into the next
        ),
      ),
      limit !== undefined && across(shown(limit), "limit"),
      limit !== undefined &&
        svg("text", { x: width - RIGHT, y: y(shown(limit)) + 11, class: "end" }, "limit"),
      ...this.lines.map(({ times, values }, i) => {
        const d = linePath(
          times,
          values,
          (time) => this.#x(time),
          (value) => y(shown(value)),
        );
        return svg("path", { class: `series-${i}`, d });
      }),
    ];
  }
}
