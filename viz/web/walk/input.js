// Keys, mouse and touch. A drag looks around, so the pointer stays free to click on things.

/** @import { Rig } from "./rig.js" */
/**
 * @typedef {object} Actions
 * @property {() => void} moved the person has moved the camera
 * @property {(pixel: number[]) => void} pick
 * @property {(pixel: number[]) => void} approach
 * @property {(pixel: number[] | null) => void} hover
 * @property {(key: string) => boolean} command true if the key meant something
 */

/** Each key's part in moving right and forward, turning right, looking up and zooming in.
 * They go by position on the keyboard, so they are in the same place on any layout.
 * @type {Record<string, number[]>} */
const KEYS = {
  KeyW: [0, 1, 0, 0, 0],
  KeyS: [0, -1, 0, 0, 0],
  KeyA: [-1, 0, 0, 0, 0],
  KeyD: [1, 0, 0, 0, 0],
  ArrowUp: [0, 1, 0, 0, 0],
  ArrowDown: [0, -1, 0, 0, 0],
  ArrowLeft: [0, 0, -1, 0, 0],
  ArrowRight: [0, 0, 1, 0, 0],
  PageUp: [0, 0, 0, 1, 0],
  PageDown: [0, 0, 0, -1, 0],
  Equal: [0, 0, 0, 0, 1],
  Minus: [0, 0, 0, 0, -1],
  NumpadAdd: [0, 0, 0, 0, 1],
  NumpadSubtract: [0, 0, 0, 0, -1],
};
const [PACE, RUN, TURN] = [2.4, 3, 1.6];
// A press that moves fewer pixels than this is a click.
const SLOP = 6;

export class Input {
  /** @param {HTMLCanvasElement} canvas @param {HTMLElement} stick the pad that a thumb walks with
   * @param {Rig} rig @param {Actions} actions @param {AbortSignal} signal */
  constructor(canvas, stick, rig, actions, signal) {
    this.rig = rig;
    this.actions = actions;
    /** @type {Set<string>} */
    this.held = new Set();
    this.running = false;
    this.thumb = [0, 0];
    this.listenToKeys(canvas, signal);
    this.listenToPointers(canvas, signal);
    this.listenToStick(stick, signal);
  }

  /** Move as the held keys and the stick ask. Gives whether they ask anything. @param {number} seconds */
  advance(seconds) {
    const asked = [...this.held].reduce(
      (sum, code) => sum.map((part, n) => part + KEYS[code][n]),
      [...this.thumb, 0, 0, 0],
    );
    if (!asked.some(Boolean)) return false;
    const [right, forward, turn, look, zoom] = asked.map(
      (v) => Math.max(-1, Math.min(v, 1)) * seconds,
    );
    const { rig } = this;
    const { mode, distance } = rig.pose;
    const pace = (mode === "walk" ? PACE : distance / 2.5) * (this.running ? RUN : 1);
    rig.move(pace * (right + (mode === "plan" ? turn : 0)), pace * forward);
    rig.turn(TURN * turn, 0.6 * TURN * look);
    if (mode !== "walk") rig.zoom(Math.exp(-1.4 * zoom));
    return true;
  }

  /** @param {HTMLCanvasElement} canvas @param {AbortSignal} signal */
  listenToKeys(canvas, signal) {
    /** @param {KeyboardEvent} event */
    const press = (event) => {
      const focus = event.target;
      const onButton = focus instanceof HTMLButtonElement && canvas.parentElement?.contains(focus);
      const ours =
        focus === canvas || focus === document.body || (onButton && event.key !== "Enter");
      if (!ours || !canvas.offsetParent || event.ctrlKey || event.metaKey || event.altKey) return;
      this.running = event.shiftKey;
      if (event.code in KEYS) {
        // A tap that ends before the next frame still takes a step.
        const isNew = !this.held.has(event.code);
        this.held.add(event.code);
        if (isNew) this.advance(0.03);
        this.actions.moved();
      } else if (!this.actions.command(event.key)) return;
      event.preventDefault();
    };
    /** @param {KeyboardEvent} event */
    const release = (event) => {
      this.held.delete(event.code);
      if (event.key === "Tab") canvas.classList.toggle("is-tabbed", event.target === canvas);
      this.running = event.shiftKey;
    };
    addEventListener("keydown", press, { signal });
    addEventListener("keyup", release, { signal });
    addEventListener("blur", () => this.held.clear(), { signal });
  }

  /** @param {HTMLCanvasElement} canvas @param {AbortSignal} signal */
  listenToPointers(canvas, signal) {
    const { rig, actions } = this;
    /** @type {Map<number, number[]>} */
    const down = new Map();
    let travel = 0;
    /** @param {MouseEvent} event */
    const pixel = (event) => {
      const box = canvas.getBoundingClientRect();
      return [event.clientX - box.left, event.clientY - box.top];
    };
    /** @template {keyof HTMLElementEventMap} K @param {K} type
     * @param {(event: HTMLElementEventMap[K]) => void} handle */
    const on = (type, handle) => canvas.addEventListener(type, handle, { signal, passive: false });
    on("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      down.set(event.pointerId, pixel(event));
      travel = down.size > 1 ? Infinity : 0;
    });
    on("pointermove", (event) => {
      const [last, now] = [down.get(event.pointerId), pixel(event)];
      if (!last) return actions.hover(event.pointerType === "touch" ? null : now);
      const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
      down.set(event.pointerId, now);
      const [dx, dy] = [now[0] - last[0], now[1] - last[1]];
      travel += Math.hypot(dx, dy);
      if (travel < SLOP) return;
      if (other) this.pinch(last, now, other);
      else if (rig.pose.mode === "walk") rig.turn(-dx * 0.0035, dy * 0.0035);
      else if (rig.pose.mode === "plan" || event.buttons > 1 || event.shiftKey) this.slide(dx, dy);
      else rig.turn(dx * 0.005, -dy * 0.005);
      actions.hover(null);
      actions.moved();
    });
    on("pointerup", (event) => {
      if (down.delete(event.pointerId) && travel < SLOP && !event.button)
        actions.pick(pixel(event));
    });
    on("pointercancel", (event) => down.delete(event.pointerId));
    on("pointerleave", () => actions.hover(null));
    on("dblclick", (event) => actions.approach(pixel(event)));
    on("contextmenu", (event) => event.preventDefault());
    on("wheel", (event) => {
      event.preventDefault();
      const notches = Math.max(-3, Math.min(event.deltaY / (event.deltaMode ? 3 : 100), 3));
      if (rig.pose.mode === "walk") rig.move(0, -0.6 * notches);
      else rig.zoom(1.2 ** notches, pixel(event));
      actions.moved();
    });
  }

  /** Drag the ground along. @param {number} dx @param {number} dy in pixels */
  slide(dx, dy) {
    const { rig } = this;
    const scale = rig.pixelsPerMetre(rig.pose.distance);
    rig.move(-dx / scale, dy / scale / Math.max(Math.sin(-rig.pose.pitch), 0.3));
  }

  /** One of two fingers has moved. @param {number[]} last @param {number[]} now @param {number[]} other */
  pinch(last, now, other) {
    const [before, after] = [last, now].map(([x, y]) => Math.hypot(x - other[0], y - other[1]) + 1);
    if (this.rig.pose.mode === "walk") return this.rig.move(0, (after - before) * 0.02);
    this.slide((now[0] - last[0]) / 2, (now[1] - last[1]) / 2);
    this.rig.aim();
    this.rig.zoom(before / after, [(now[0] + other[0]) / 2, (now[1] + other[1]) / 2]);
  }

  /** @param {HTMLElement} stick @param {AbortSignal} signal */
  listenToStick(stick, signal) {
    /** @param {number} x @param {number} y */
    const push = (x, y) => {
      const length = Math.max(Math.hypot(x, y), 1);
      this.thumb = [x / length, -y / length];
      stick.style.setProperty("--push", `${(34 * x) / length}px ${(34 * y) / length}px`);
      this.actions.moved();
    };
    /** @param {PointerEvent} event */
    const follow = (event) => {
      if (event.type === "pointerdown") stick.setPointerCapture(event.pointerId);
      if (!stick.hasPointerCapture(event.pointerId)) return;
      const { left, top, width } = stick.getBoundingClientRect();
      push((2 * (event.clientX - left)) / width - 1, (2 * (event.clientY - top)) / width - 1);
    };
    stick.addEventListener("pointerdown", follow, { signal });
    stick.addEventListener("pointermove", follow, { signal });
    stick.addEventListener("lostpointercapture", () => push(0, 0), { signal });
  }
}
