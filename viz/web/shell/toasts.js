// Tells the operator how each request ended. A refusal stays until it is closed or superseded.

import { button, el } from "../dom.js";
import { icon } from "../icons.js";

const SHOWN_MS = 4000;

export function toasts() {
  const element = el("div", { class: "toasts", "aria-live": "polite" });

  /** @param {Promise<unknown>} work @param {string} [done] */
  async function act(work, done) {
    try {
      await work;
    } catch (error) {
      const onclick = () => element.replaceChildren();
      const close = button({ class: "tool", "aria-label": "Dismiss", onclick }, icon("close"));
      const words = el(
        "span",
        {},
        el("strong", {}, "Not done. "),
        /** @type {Error} */ (error).message,
      );
      element.replaceChildren(el("div", { class: "toast refused", role: "alert" }, words, close));
      return false;
    }
    const toast = el("div", { class: "toast" }, icon("check"), done);
    element.replaceChildren(...(done ? [toast] : []));
    setTimeout(() => toast.remove(), SHOWN_MS);
    return true;
  }
  return { element, act };
}
