// The URL holds the view: in its path and query on a server, and in its hash in an exported file.

/** @import { View } from "../types.js" */

// Browsers refuse a page that rewrites its URL at every frame.
const WRITE_AFTER_MS = 350;
// A sandboxed preview or a plain web server, too, may show an exported file under any path.
const inFile = () => document.getElementById("api/site") !== null;

export class Address {
  /** `page` is "walk", or absent for the overview. @type {View} */
  view = read();
  /** @type {Set<(wentBack: boolean) => void>} */
  #listeners = new Set();
  #timer = 0;

  /** @param {string[]} buildings */
  constructor(buildings) {
    this.buildings = buildings;
    addEventListener("popstate", () => {
      this.#settle();
      this.view = read();
      this.#tell(true);
    });
  }

  /** The one that the overview shows. */
  get building() {
    return this.buildings.includes(this.view.building) ? this.view.building : this.buildings[0];
  }

  /** @param {(wentBack: boolean) => void} listener */
  listen(listener) {
    this.#listeners.add(listener);
  }

  /** An empty value removes its key. A change of page is a step for the Back button.
   * @param {View} changes */
  set(changes) {
    const entries = Object.entries({ ...this.view, ...changes }).filter(([, value]) => value);
    const view = Object.fromEntries(entries);
    if (href(view) === href(this.view)) return;
    if (view.page !== this.view.page) {
      this.#settle();
      history.replaceState(null, "", href(this.view));
      history.pushState(null, "", href(view));
    }
    this.view = view;
    this.#timer ||= setTimeout(() => {
      this.#settle();
      history.replaceState(null, "", href(this.view));
    }, WRITE_AFTER_MS);
    this.#tell(false);
  }

  #settle() {
    clearTimeout(this.#timer);
    this.#timer = 0;
  }

  /** @param {boolean} wentBack */
  #tell(wentBack) {
    for (const listener of this.#listeners) listener(wentBack);
  }
}

/** @returns {View} */
function read() {
  const parameters = new URLSearchParams(inFile() ? location.hash.slice(1) : location.search);
  parameters.delete("token");
  if (!inFile()) parameters.set("page", location.pathname.endsWith("/walk") ? "walk" : "");
  return Object.fromEntries([...parameters].filter(([, value]) => value));
}

/** @param {View} view */
function href(view) {
  const { page, ...rest } = view;
  const query = `${new URLSearchParams(inFile() ? view : rest)}`.replaceAll("%2C", ",");
  if (inFile()) return `#${query}`;
  return `./${page === "walk" ? "walk" : ""}${query && `?${query}`}`;
}
