// What the keys do, and what the symbols mean.

import { button, el } from "../dom.js";
import { alarmMark, icon } from "../icons.js";

/** @param {string} title @param {[Node, string][]} rows */
const table = (title, rows) => [
  el("h3", {}, title),
  el("dl", {}, ...rows.flatMap(([term, words]) => [el("dt", {}, term), el("dd", {}, words)])),
];

export function helpDialog() {
  const key = (/** @type {string} */ name) => el("kbd", {}, name);
  const dialog = el("dialog", { class: "help", "aria-label": "Keys and symbols" });
  const close = button(
    { class: "tool", "aria-label": "Close", onclick: () => dialog.close() },
    icon("close"),
  );
  dialog.append(
    el("header", {}, el("h2", {}, "Keys and symbols"), close),
    ...table("Keys", [
      [key("/"), "Find equipment or a point"],
      [key("V"), "Change between the overview and the walkthrough"],
      [key("P"), "Pause, or go on"],
      [key("Tab"), "Move to the next control, or group of equipment"],
      [key("← ↑ ↓ →"), "Move within a group, on the floor map, or along a replay"],
      [key("Enter"), "Inspect the equipment"],
      [key("?"), "Show this"],
    ]),
    ...table("Symbols", [
      [alarmMark("critical"), "A critical alarm: act now"],
      [alarmMark("warning"), "A warning: act soon"],
      [el("b", {}, "—"), "No value: the reading is bad, or was not recorded"],
    ]),
    el("p", { class: "muted" }, "Grey is normal. Amber and red are kept for what is wrong."),
  );
  return dialog;
}
