// The flow and the temperature in each pipe of a loop's drawing, from those of its equipment.
//
// A header is a tree, so the flow in one of its pipes is the sum of those on one side of it. A part
// with no reading of its flow, such as a decoupler, takes what balances its header.

import { css, waterColour } from "../colours.js";
import { setAttribute } from "../dom.js";
import { sum } from "./totals.js";

/** @import { FullFrame } from "../types.js" */
/** @import { Sheet } from "./sheet.js" */
/** A part's number, and whether this is its outlet. @typedef {[number, boolean]} Pin */

// A pipe with less than this share of the design flow is drawn as still.
const STILL = 0.005;

/** @param {number[]} temps @param {number[]} flows */
function mixed(temps, flows) {
  const weights = temps.map((temp, i) => (Number.isNaN(temp) ? 0 : (flows[i] ?? 1) || 1e-9));
  return sum(temps.map((temp, i) => weights[i] && weights[i] * temp)) / sum(weights);
}

export class Water {
  /** Through each part [L/s]. @type {number[]} */
  flows = [];
  /** @type {Map<string, Pin[]>} */
  #pins = new Map();

  /** @param {Sheet} sheet */
  constructor(sheet) {
    this.sheet = sheet;
    this.still = STILL * sheet.loop.flow;
    this.parts = sheet.drawing.parts.map((part, number) => {
      for (const net of part.inputs) this.#pinsOf(net).push([number, false]);
      if (part.output) this.#pinsOf(part.output).push([number, true]);
      const [flow, pumped, entering, leaving] = [
        ...[part.flow, part.pumped, part.entering, part.leaving],
      ].map((points) => sheet.all(points ?? []));
      // A chiller without power reports nothing, so its pump says whether it has any flow.
      const flows = (/** @type {FullFrame} */ frame) =>
        flow(frame).map((each, i) => (Number.isNaN(each) && pumped(frame)[i] === 0 ? 0 : each));
      return { ...part, flows, entering, leaving };
    });
  }

  /** @param {string} net */
  #pinsOf(net) {
    const pins = this.#pins.get(net) ?? [];
    this.#pins.set(net, pins);
    return pins;
  }

  /** What comes into a header at these pins. @param {Pin[]} pins */
  #into(pins) {
    return sum(pins.map(([part, isOutlet]) => (isOutlet ? 1 : -1) * this.flows[part]));
  }

  /** @param {FullFrame} frame */
  solve(frame) {
    this.flows = this.parts.map(({ flow, flows }) => (flow?.length ? sum(flows(frame)) : NaN));
    for (let found = true; found; ) {
      found = false;
      for (const pins of this.#pins.values()) {
        const [open, ...more] = pins.filter(([part]) => Number.isNaN(this.flows[part]));
        if (!open || more.length) continue;
        this.flows[open[0]] = (open[1] ? -1 : 1) * this.#into(pins.filter((pin) => pin !== open));
        found = true;
      }
    }
  }

  /** Of what comes in at these pins, or NaN. @param {Pin[]} pins @param {FullFrame} frame
   * @returns {number} */
  #temp(pins, frame, depth = 0) {
    if (depth > this.parts.length) return Number.NaN;
    const giving = pins.filter((pin) => this.#into([pin]) > 0 || (pin[1] && !this.#into([pin])));
    const temps = giving.map(([number, isOutlet]) => {
      const part = this.parts[number];
      if (!part.keeps) {
        const own = (isOutlet ? part.leaving : part.entering)(frame);
        return mixed(own, part.flows(frame).map(Math.abs));
      }
      const behind = this.#pinsOf(isOutlet ? part.inputs[0] : part.output);
      return this.#temp(behind, frame, depth + 1);
    });
    return mixed(
      temps,
      giving.map((pin) => this.#into([pin])),
    );
  }

  /** @param {SVGElement} node @param {string} net @param {Pin[]} behind the pins on its start's side */
  pipe(node, net, behind) {
    const ahead = this.#pinsOf(net).filter((pin) => !behind.some((b) => `${b}` === `${pin}`));
    this.sheet.each((frame) => {
      // The side with fewer pins has fewer readings to disagree.
      const sides = [this.#into(behind), -this.#into(ahead)];
      if (ahead.length < behind.length) sides.reverse();
      const flow = sides.find(Number.isFinite) ?? Number.NaN;
      const state = Number.isNaN(flow) ? "unknown" : Math.abs(flow) <= this.still ? "still" : "";
      const [from, to] = flow < 0 ? [ahead, behind] : [behind, ahead];
      // What has no sensor at its outlet, such as a dry cooler, is read at the next inlet.
      const next = to.flatMap(([part, isOutlet]) =>
        isOutlet ? [] : this.parts[part].entering(frame),
      );
      const temp = [this.#temp(from, frame), ...next].find(Number.isFinite) ?? Number.NaN;
      // One that is still goes behind the others, so that it cuts no notch in a header.
      if (state && !node.dataset.flow) node.parentNode?.firstChild?.after(node);
      setAttribute(node, "data-flow", state);
      setAttribute(node, "data-backward", flow < 0 ? "true" : "");
      setAttribute(node, "style", `--water:${css(waterColour(temp, this.sheet.loop))}`);
    });
  }
}
