// When to draw, and with how many pixels. Nothing is drawn while nothing changes.
//
// A view that cannot move smoothly is drawn coarser while it moves, and sharp again once it rests.

/**
 * @typedef {object} Work
 * @property {(seconds: number) => boolean} advance moves the camera, and gives whether it is moving
 * @property {() => boolean} flows whether there is anything to animate
 * @property {(frame: {moved: boolean, density: number, seconds: number}) => void} draw
 */

// Shares of the full resolution, and the mean time between frames [ms] that leads down them.
const STEPS = [1, 0.8, 0.65, 0.5];
const TOO_SLOW = 85;
// The mean is over this long [ms], so that a frame or two that waited on something else is no cause.
const JUDGED_MS = 700;
const REST_MS = 300;
// The least time [ms] between frames that nobody's hand asked for, with a GPU and without.
const [IDLE_MS, FRUGAL_IDLE_MS] = [33, 400];
// Without a GPU, edges are smoothed by drawing the view at rest this much larger.
const SUPERSAMPLE = 1.5;

export class Pace {
  #request = 0;
  #stopped = false;
  #due = { camera: true, values: true };
  #last = { tick: 0, drawn: 0, moved: 0 };
  #step = 0;
  /** The frames of this movement that have yet to be judged, and their time [ms]. */
  #recent = { frames: 0, ms: 0 };
  /** Whether the last frame was drawn at rest. */
  settled = false;

  /** @param {boolean} frugal there is no GPU @param {boolean} smooth edges matter @param {Work} work */
  constructor(frugal, smooth, work) {
    this.atRest = frugal && smooth ? SUPERSAMPLE : 1;
    this.frugal = frugal;
    this.work = work;
  }

  /** @param {"camera" | "values"} what has changed */
  ask(what) {
    this.#due[what] = true;
    this.#again();
  }

  stop() {
    this.#stopped = true;
    cancelAnimationFrame(this.#request);
  }

  /** Pixels of the canvas to one of the page. */
  get density() {
    const full = this.frugal ? 1 : Math.min(devicePixelRatio, 2);
    return full * (this.settled ? this.atRest : STEPS[this.#step]);
  }

  get isCoarse() {
    return !this.settled && this.#step > 0;
  }

  #again() {
    if (!this.#stopped) this.#request ||= requestAnimationFrame((now) => this.#tick(now));
  }

  /** @param {number} now */
  #tick(now) {
    const [due, last] = [this.#due, this.#last];
    // After a pause there is no telling how long a key has been down.
    const elapsed = last.tick ? now - last.tick : 0;
    const moving = this.work.advance(Math.min(elapsed / 1000, 0.25)) || due.camera;
    if (moving && elapsed && last.moved === last.tick) this.#adapt(elapsed);
    // The next view may be cheaper, so each movement tries one step finer than the last ended on.
    if (moving && this.settled) this.#stepBy(-1);
    if (moving) last.moved = now;
    const settled = now - last.moved > REST_MS;
    const flows = !this.frugal && this.work.flows();
    const isIdle = now - last.drawn >= (this.frugal ? FRUGAL_IDLE_MS : IDLE_MS);
    if (moving || settled !== this.settled || (isIdle && (due.values || flows))) {
      const moved = moving || settled !== this.settled;
      const seconds = flows ? Math.min((now - last.drawn) / 1000, 0.25) : 0;
      [this.settled, due.camera, due.values, last.drawn] = [settled, false, false, now];
      this.work.draw({ moved, density: this.density, seconds });
    }
    this.#request = 0;
    if (!settled || due.camera || due.values || flows) this.#again();
    last.tick = this.#request && now;
  }

  /** @param {number} elapsed [ms] between two frames of a movement */
  #adapt(elapsed) {
    this.#recent = { frames: this.#recent.frames + 1, ms: this.#recent.ms + elapsed };
    const { frames, ms } = this.#recent;
    if (ms < JUDGED_MS) return;
    // At worst a frame's time goes with its pixels, so a step up is never undone at once.
    const finer = (STEPS[Math.max(this.#step - 1, 0)] / STEPS[this.#step]) ** 2;
    this.#stepBy(ms / frames > TOO_SLOW ? 1 : (finer * ms) / frames < TOO_SLOW ? -1 : 0);
  }

  /** @param {number} steps down the resolutions */
  #stepBy(steps) {
    this.#step = Math.max(0, Math.min(this.#step + steps, STEPS.length - 1));
    this.#recent = { frames: 0, ms: 0 };
  }
}
