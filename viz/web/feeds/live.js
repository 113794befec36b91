// The feed of the live plant: one WebSocket, which carries whatever the open views watch.

import { get } from "./requests.js";

/** @import { Alarm, Clock, Finding, Forecast, FullFrame, History, Lens, LogRow, Shelf, Site } from "../types.js" */

// The server speaks at least once a second. Silence is counted in beats of a timer, not by the
// clock, so that a page which was itself held up does not blame the connection.
const BEAT_MS = 1000;
const STALE_BEATS = 4;
const DEAD_BEATS = 10;
const RETRY_MS = [250, 500, 1000, 2000];
const MOST_LOG_ROWS = 500;
const MOST_TIMES = 600;

export class LiveFeed {
  epoch = 0;
  /** @type {Set<{globs: string[], onFrame: (frame: FullFrame) => void}>} */
  #watchers = new Set();
  /** @type {WebSocket | null} */
  #socket = null;
  /** The globs that were last asked for. @type {string[]} */
  #asked = [];
  /** Of the messages to come. @type {Map<string, number>} */
  #slots = new Map();
  /** Which of them a shadow reads from its building. @type {boolean[] | undefined} */
  #mapped;
  #latest = {
    slots: this.#slots,
    values: new Float32Array(),
    mapped: /** @type {boolean[] | undefined} */ (undefined),
  };
  /** @type {{findings: Finding[], forecast: Forecast | null, blind: string}} */
  #answers = { findings: [], forecast: null, blind: "" };
  /** @type {Clock | null} */
  #clock = null;
  /** @type {Alarm[]} */
  #alarms = [];
  /** @type {Shelf[]} */
  #shelves = [];
  /** @type {LogRow[]} */
  #log = [];
  #mostRows = MOST_LOG_ROWS;
  #stale = true;
  #silence = 0;
  #failures = 0;

  /** @param {Site} site @param {() => Lens} lens */
  constructor(site, lens) {
    this.site = site;
    this.lens = lens;
    this.#connect();
    setInterval(() => this.#beat(), BEAT_MS);
  }

  /** @param {string[]} globs @param {(frame: FullFrame) => void} onFrame */
  watch(globs, onFrame) {
    const watcher = { globs, onFrame };
    this.#watchers.add(watcher);
    queueMicrotask(() => this.#subscribe());
    if (this.#clock) onFrame(this.#frame(this.#clock));
    return () => {
      this.#watchers.delete(watcher);
      queueMicrotask(() => this.#subscribe());
    };
  }

  repeat() {
    const frame = this.#clock && this.#frame(this.#clock);
    if (frame) for (const { onFrame } of this.#watchers) onFrame(frame);
  }

  /** @param {string[]} names @param {number} seconds @returns {Promise<History>} */
  history(names, seconds) {
    const query = new URLSearchParams(names.map((name) => ["match", name]));
    return get(`api/history?${query}&start=${-seconds}&step=${Math.ceil(seconds / MOST_TIMES)}`);
  }

  /** Puts more of the log in front of what the frames have. */
  async earlier() {
    const first = this.#log[0]?.id ?? 1;
    const after = Math.max(first - 1 - MOST_LOG_ROWS, 0);
    const rows = first > 1 ? await get(`api/log?after=${after}&limit=${first - 1 - after}`) : [];
    this.#mostRows += rows.length;
    this.#addToLog(rows);
    this.repeat();
  }

  /** @param {Clock} clock @returns {FullFrame} */
  #frame(clock) {
    const { slots, values, mapped } = this.#latest;
    // A shadow's modelled values follow the others.
    const from = (/** @type {number} */ start) => (/** @type {string} */ name) =>
      values[start + (slots.get(name) ?? Number.NaN)] ?? Number.NaN;
    const [value, modelled, lens] = [from(0), from(slots.size), this.lens()];
    const get = mapped && lens === "modelled" ? modelled : value;
    const isMapped = (/** @type {string} */ name) => mapped?.[slots.get(name) ?? -1] ?? false;
    const shadow = mapped && {
      ...{ lens, value, modelled, isMapped, ...this.#answers },
      measured: (/** @type {string} */ name) => (isMapped(name) ? value(name) : Number.NaN),
      isEstimate: (/** @type {string} */ name) =>
        (get === modelled || !isMapped(name)) && !Number.isNaN(get(name)),
    };
    const why = (/** @type {string} */ name) =>
      mapped && (get === modelled || !isMapped(name)) ? "unknown" : "no reading";
    return {
      time: clock.time,
      stale: this.#stale,
      alarms: this.#alarms,
      shelves: this.#shelves,
      log: this.#log,
      clock,
      get,
      shadow,
      has: (name) => slots.has(name),
      why: (name) => (slots.has(name) ? why(name) : ""),
      asOf: () => clock.time,
    };
  }

  #wanted() {
    const globs = [...this.#watchers].flatMap((watcher) => watcher.globs);
    return [...new Set(["site.clock.time", ...globs])].sort();
  }

  #subscribe() {
    const match = this.#wanted();
    if (this.#socket?.readyState !== WebSocket.OPEN || `${match}` === `${this.#asked}`) return;
    this.#asked = match;
    this.#socket.send(JSON.stringify({ match }));
  }

  #connect() {
    const url = new URL("api/stream?match=site.clock.time&binary=true", location.href);
    url.protocol = url.protocol.replace("http", "ws");
    const socket = new WebSocket(url);
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      this.#subscribe();
      this.#catchUp().catch(() => this.#drop(socket));
    };
    socket.onmessage = ({ data }) => this.#hear(data);
    socket.onclose = () => this.#drop(socket);
    [this.#socket, this.#asked, this.#silence] = [socket, [], 0];
    this.#answers.blind = ""; // a new stream says so only if it is
  }

  /** The server may have been started again since, even with another site. */
  async #catchUp() {
    if (this.#clock) {
      if (JSON.stringify(await get("api/site")) !== JSON.stringify(this.site)) location.reload();
      this.#log = [];
    }
    this.#addToLog(await get(`api/log?limit=${MOST_LOG_ROWS}`));
    this.repeat();
  }

  /** @param {LogRow[]} rows */
  #addToLog(rows) {
    if (!rows.length) return;
    const byId = new Map([...this.#log, ...rows].map((row) => [row.id, row]));
    this.#log = [...byId.values()].sort((a, b) => a.id - b.id).slice(-this.#mostRows);
  }

  /** @param {string | ArrayBuffer} data */
  #hear(data) {
    this.#silence = 0;
    if (typeof data !== "string") {
      this.#latest = { slots: this.#slots, values: new Float32Array(data), mapped: this.#mapped };
      if (this.#stale) this.epoch++;
      [this.#stale, this.#failures] = [false, 0];
      this.repeat();
      return;
    }
    const message = JSON.parse(data);
    if (message.type === "points") {
      this.#slots = new Map(
        message.names.map((/** @type {string} */ n, /** @type {number} */ i) => [n, i]),
      );
      this.#mapped = message.mapped;
    } else if (message.type === "tick") {
      // A building that has restarted has another past.
      if (message.clock.time < (this.#clock?.time ?? 0)) this.epoch++;
      this.#clock = message.clock;
      this.#alarms = message.alarms ?? this.#alarms;
      this.#shelves = message.shelves ?? this.#shelves;
      const { findings = this.#answers.findings, forecast = this.#answers.forecast } = message;
      this.#answers = { findings, forecast, blind: message.blind ?? this.#answers.blind };
      this.#addToLog(message.log ?? []);
    }
  }

  #beat() {
    this.#silence++;
    if (this.#silence >= DEAD_BEATS && this.#socket) this.#drop(this.#socket);
    else if (this.#silence >= STALE_BEATS) this.#goStale();
  }

  #goStale() {
    if (this.#stale) return;
    this.#stale = true;
    this.repeat();
  }

  /** A peer that has vanished never finishes closing, so this does not wait for it.
   * @param {WebSocket} socket */
  #drop(socket) {
    if (socket !== this.#socket) return;
    this.#socket = socket.onopen = socket.onmessage = socket.onclose = null;
    socket.close();
    this.#goStale();
    setTimeout(() => this.#connect(), RETRY_MS[Math.min(this.#failures++, RETRY_MS.length - 1)]);
  }
}
