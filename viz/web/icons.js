// Line icons on a grid of 20, and the marks of alarms, which differ in shape as well as colour.

import { svg } from "./dom.js";

const PATHS = {
  bolt: "M11 2 4.5 11.5H9.5L9 18l6.5-9.5h-5z",
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5 5 15",
  help: "M7.2 7.4a2.9 2.9 0 1 1 4.3 2.6c-1 .6-1.5 1.1-1.5 2.3M10 15.4v.1",
  logo: "M2.5 7h4l2.6 7h1.8l2.6-7h4",
  next: "M5 5l7 5-7 5zM15 5v10",
  panel: "M3 4h14v12H3zM12.5 4v12",
  pause: "M7 4.5v11M13 4.5v11",
  play: "M6.5 4.5l9 5.5-9 5.5z",
  previous: "M15 5l-7 5 7 5zM5 5v10",
  search: "M8.8 3.5a5.3 5.3 0 1 0 0 10.6 5.3 5.3 0 0 0 0-10.6zM12.8 12.8 17 17",
  theme: "M16.5 11.8A7 7 0 0 1 8.2 3.5a7 7 0 1 0 8.3 8.3z",
  unplugged: "M2 10h4M6 6.5h2v7H6zM18 10h-4M14 6.5h-2v7h2z",
};

/** @param {keyof typeof PATHS} name */
export function icon(name) {
  const frame = { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", frame, svg("path", { d: PATHS[name] }));
}

/** An octagon with two strokes for critical, and a triangle with one for a warning.
 * @param {string} severity @param {import("./dom.js").Attributes} place */
export function alarmMark(severity, place = {}) {
  const [shape, strokes] =
    severity === "critical"
      ? [
          "M6.3 1h7.4L19 6.3v7.4L13.7 19H6.3L1 13.7V6.3z",
          "M7.8 5.5v5.5m0 3.2v.1M12.2 5.5v5.5m0 3.2v.1",
        ]
      : ["M10 1.2 19.4 18H.6z", "M10 7.5v4.5m0 3v.1"];
  return svg(
    "svg",
    {
      class: `mark ${severity}`,
      viewBox: "0 0 20 20",
      role: "img",
      "aria-label": severity,
      ...place,
    },
    svg("path", { d: shape }),
    svg("path", { d: strokes }),
  );
}
