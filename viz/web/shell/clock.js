// The live plant's clock: its time, pause and speed.

import { button, choice, el, redrawn, setAttribute, setText } from "../dom.js";
import { send } from "../feeds/requests.js";
import { icon } from "../icons.js";
import { clockTime } from "../units.js";

/** @import { App } from "../types.js" */

export const SPEEDS = [1, 2, 5, 10, 30, 60, 120, 300, 600];

/** A button that pauses or goes on. @param {string} go its name while paused @param {() => void} onclick */
export function pauseButton(go, onclick) {
  const element = button({ class: "tool pause", onclick });
  const draw = redrawn(element);
  const show = (/** @type {boolean} */ running) => {
    for (const name of ["aria-label", "title"]) setAttribute(element, name, running ? "Pause" : go);
    draw(running, () => [icon(running ? "pause" : "play")]);
  };
  return { element, show };
}

/** @param {App} app */
export function liveClock(app) {
  if (!app.simulated) return buildingClock(app);
  let [speed, resumeAt] = [0, 1];
  const setSpeed = (/** @type {number} */ to) => app.act(send("POST", "api/clock", { speed: to }));
  const toggle = () => void setSpeed(speed ? 0 : resumeAt);
  const pause = pauseButton("Resume", toggle);
  const [time, note] = [el("time"), el("span")];
  const onchange = () => setSpeed(Number(speeds.value));
  const speeds = choice({ "aria-label": "Speed", onchange }, []);
  const drawSpeeds = redrawn(speeds);

  app.feed.watch([], ({ clock, stale }) => {
    speed = clock.speed;
    resumeAt = speed || resumeAt;
    pause.show(speed > 0);
    drawSpeeds(resumeAt, () =>
      [...new Set([...SPEEDS, resumeAt])]
        .sort((a, b) => a - b)
        .map((each) => el("option", { value: each, selected: each === resumeAt }, `${each}×`)),
    );
    setText(time, clockTime(clock.time));
    const behind = `only ${Number(clock.achieved_speed.toPrecision(2))}×`;
    setText(note, stale ? "stale" : !speed ? "paused" : clock.keeping_up ? "simulated" : behind);
    setAttribute(note, "class", stale || !speed || !clock.keeping_up ? "unusual" : "");
    pause.element.disabled = speeds.disabled = stale;
  });
  const face = el("div", { class: "face" }, time, note);
  return { element: el("div", { class: "clock" }, face, pause.element, speeds), toggle };
}

/** A real building's time cannot be paused or hurried, nor can a viewer's. @param {App} app */
function buildingClock({ feed, site }) {
  const [time, note] = [el("time"), el("span")];
  feed.watch([], ({ clock, stale }) => {
    setText(time, clockTime(clock.time));
    const whose = site.mode !== "plant" ? "building" : clock.speed ? "simulated" : "paused";
    setText(note, stale ? "stale" : whose);
    setAttribute(note, "class", stale ? "unusual" : "");
  });
  return { element: el("div", { class: "face" }, time, note), toggle() {} };
}
