// A shadowed building can be seen as measured, as modelled, or as the difference between the two.

import { button, el, setAttribute } from "../dom.js";

/** @import { App, Frame, Lens } from "../types.js" */

/** @type {Record<Lens, string>} */
const LENSES = { measured: "Measured", modelled: "Modelled", difference: "Difference" };

/** @type {WeakMap<object, object>} */
const UNTRACED = new WeakMap();

/** The lens that a URL's word names. @param {string | undefined} word @returns {Lens} */
export const lensOf = (word) => (word === "modelled" || word === "difference" ? word : "measured");

/** @param {App} app */
export function lensPicker({ address, feed }) {
  const keys = Object.entries(LENSES).map(([lens, label]) => {
    const onclick = () => address.set({ show: lens === "measured" ? "" : lens });
    return { lens, key: button({ onclick }, label) };
  });
  let shown = "";
  function follow() {
    const wanted = lensOf(address.view.show);
    if (wanted === shown) return;
    shown = document.body.dataset.lens = wanted;
    for (const { lens, key } of keys) setAttribute(key, "aria-pressed", String(lens === wanted));
    feed.repeat();
  }
  address.listen(follow);
  follow();
  const group = { class: "segments", role: "group", "aria-label": "Values shown" };
  return el("div", group, ...keys.map(({ key }) => key));
}

/** What `read` gives, and whether any value that it rests on is not a measurement.
 * @template {Frame} F @template T @param {F} frame @param {(frame: F) => T} read
 * @returns {[T, boolean]} */
export function traced(frame, read) {
  const { shadow } = frame;
  if (!shadow) return [read(frame), false];
  let estimated = false;
  const get = (/** @type {string} */ name) => {
    estimated ||= shadow.isEstimate(name);
    return frame.get(name);
  };
  const seen = { ...frame, get };
  UNTRACED.set(seen, frame);
  return [read(seen), estimated];
}

/** The frame, for a look at values that what is shown will not rest on.
 * @template {object} F @param {F} frame @returns {F} */
export const untraced = (frame) => /** @type {F} */ (UNTRACED.get(frame) ?? frame);
