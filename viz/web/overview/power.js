// The power's path as a one-line diagram. A live conductor is solid, and a dead one is dotted.

import { worstOf } from "../alarms.js";
import { card, el, setAttribute, setText, svg } from "../dom.js";
import { box, onOrOff, Sheet } from "./sheet.js";

/** @import { App, FullFrame } from "../types.js" */
/** @import { Reader } from "./sheet.js" */

const [WIDTH, HEIGHT] = [310, 300];
const UTILITY = box(2, 8, 96, 84);
const GENERATORS = box(112, 8, 190, 84);
const [SWITCH, BUS, LOADS] = [{ x: 105, y: 116 }, 154, 250];
// Where `alarm_low_battery` is raised [%].
const LOW_BATTERY = 30;

/** The loads that are worth naming, by kind. @type {Record<string, string>} */
const LOAD_NAMES = {
  rack: "Racks",
  network: "Network",
  chiller: "Chillers",
  pump: "Pumps",
  cdu: "CDUs",
  aisle: "Fans",
  dry_cooler: "Dry coolers",
  tower: "Towers",
};

/** @param {App} app @param {string} building @returns {import("./index.js").Part} */
export function powerSchematic(app, building) {
  const sheet = new Sheet(app, building, WIDTH, HEIGHT);
  const total = el("span", { class: "muted" });
  const read = (/** @type {string} */ point) => (/** @type {FullFrame} */ frame) =>
    frame.get(`${building}.${point}`);
  /** @param {string} d @param {Reader<number>} live */
  const wire = (d, live, style = "wire") => {
    const path = sheet.add(svg("path", { d, class: style }));
    sheet.each((frame) => setAttribute(path, "data-state", onOrOff(live(frame))));
    return path;
  };
  const [utility, bus, onGenerators] = ["utility_ok", "bus_live", "on_generator"].map((point) =>
    read(`power.${point}`),
  );

  const { x, y } = SWITCH;
  const hasGenerators = Boolean(app.site.equipment.generator);
  wire(`M50 92V${y - 8}H${x - 18}v8`, utility);
  if (hasGenerators) wire(`M207 92V${y - 8}H${x + 18}v8`, read("power.generators_running"));
  wire(`M${x} ${y + 22}V${BUS}`, bus);
  wire(`M20 ${BUS}H290`, bus, "wire bus");
  const blade = wire("", bus, "wire blade");
  sheet.each((frame) => {
    const lean = { 0: -18, 1: 18 }[onGenerators(frame)];
    setAttribute(blade, "d", lean ? `M${x} ${y + 22}l${lean} -22` : "");
  });
  const contacts = [
    [-18, 0],
    [18, 0],
    [0, 22],
  ].map(([dx, dy]) => svg("circle", { cx: x + dx, cy: y + dy, r: 3.5, class: "contact" }));
  const around = box(x - 28, y - 7, 56, 36);
  sheet.stands(
    svg("g", {}, svg("rect", { ...around, rx: 6, class: "block bare" }), ...contacts),
    `${building}.transfer_switch`,
    around,
    {
      alarms: ["transfer_switch", "power.alarm_dead_bus", "power.alarm_sensor"].map(
        (key) => `${building}.${key}`,
      ),
    },
  );
  sheet.text(
    x + 34,
    y + 22,
    (frame) => {
      if (bus(frame) === 0) return "Bus dead";
      return { 0: "On the utility", 1: "On the generators" }[onGenerators(frame)] ?? "";
    },
    "number",
  );

  sheet.block(UTILITY, "Utility", ["power"], [`${building}.power.alarm_utility`, "site.grid"]);
  sheet.text(
    UTILITY.x + 10,
    UTILITY.y + 48,
    (frame) => ({ 0: "Failed", 1: "Present" })[utility(frame)] ?? "—",
    "large",
  );
  sheet.text(
    UTILITY.x + 10,
    UTILITY.y + 70,
    (frame) => `Voltage ${sheet.shown("power.voltage")(frame)}`,
    "quiet small",
  );
  if (hasGenerators) {
    const deadBus = `${building}.power.alarm_dead_bus`;
    sheet.block(GENERATORS, "Generators", ["generator"], [deadBus]);
    sheet.text(
      GENERATORS.x + GENERATORS.width - 10,
      GENERATORS.y + 18,
      sheet.tally("generator", "running"),
      "number end",
    );
    const look = (/** @type {string} */ unit, /** @type {FullFrame} */ frame) => {
      const state = onOrOff(frame.get(`${unit}.running`));
      // One that has not started by the time of this alarm is not standing by.
      return state === "off" && worstOf(frame.alarms).has(deadBus) ? "dead" : state;
    };
    sheet.symbols(
      box(GENERATORS.x + 6, GENERATORS.y + 26, GENERATORS.width - 12, 54),
      "generator",
      look,
      { round: true },
    );
  } else {
    sheet.add(svg("rect", { ...GENERATORS, rx: 6, class: "block" }));
    sheet.text(GENERATORS.x + 10, GENERATORS.y + 18, "No generators", "title");
  }

  wire(`M40 ${BUS}V${LOADS}`, bus);
  drawLoads(sheet, 40, "generator");
  for (const [kind, title, left] of /** @type {const} */ ([
    ["cooling_ups", "Cooling UPS", 82],
    ["ups", "IT UPS", 198],
  ])) {
    const place = box(left, 172, 106, 62);
    wire(`M${left + 53} ${BUS}V${place.y}`, bus);
    wire(`M${left + 53} ${place.y + place.height}V${LOADS}`, read(`${kind}.live`));
    drawUps(sheet, place, kind, title);
    drawLoads(sheet, left + 53, kind);
  }
  const exposed = loadsOn(app, "utility");
  if (exposed.length)
    sheet.text(2, HEIGHT - 2, `On the utility alone: ${exposed.join(", ")}`, "small quiet");

  return {
    element: card("power", "Power", [total], sheet.element),
    globs: [
      "site.grid.*",
      ...["power.*", "ups.*", "cooling_ups.*", "generator*.running"].map(
        (glob) => `${building}.${glob}`,
      ),
    ],
    update(frame) {
      sheet.update(frame);
      const [limit, pue] = [frame.get("site.grid.power_limit"), frame.get(`${building}.power.pue`)];
      const aside =
        limit > 0
          ? ` · site limit ${app.units.show(limit, "kW")}`
          : pue > 0
            ? ` · PUE ${pue.toFixed(2)}`
            : "";
      setText(total, sheet.shown("power.power")(frame) + aside);
    },
  };
}

/** @param {Sheet} sheet @param {import("./sheet.js").Box} place @param {string} kind @param {string} title */
function drawUps(sheet, place, kind, title) {
  const name = `${sheet.building}.${kind}`;
  const { x, y, width } = place;
  // These alarms are of the power system as a whole, and are shown on each UPS that causes them.
  const shared = (/** @type {string} */ point) => `${sheet.building}.power.${point}`;
  sheet.block(place, title, [kind], (frame) => [
    name,
    frame.get(`${name}.on_battery`) ? shared("alarm_on_battery") : "",
    frame.get(`${name}.charge`) < Math.max(LOW_BATTERY, frame.get(shared("ups_charge")) + 2)
      ? shared("alarm_low_battery")
      : "",
  ]);
  sheet.add(svg("rect", { ...box(x + 10, y + 27, 42, 10), rx: 2, class: "battery" }));
  const level = sheet.add(svg("rect", { ...box(x + 10, y + 27, 0, 10), rx: 2, class: "level" }));
  sheet.each((frame) =>
    setAttribute(level, "width", (0.42 * Math.max(frame.get(`${name}.charge`) || 0, 0)).toFixed(1)),
  );
  sheet.text(x + width - 8, y + 36, sheet.shown(`${kind}.charge`), "number end");
  const state = sheet.text(x + 10, y + 54, (frame) => {
    if (frame.get(`${name}.live`) === 0) return "Output off";
    return frame.get(`${name}.on_battery`) ? "▼ On battery" : sheet.shown(`${kind}.load`)(frame);
  });
  sheet.each((frame) => {
    const unusual = frame.get(`${name}.on_battery`) === 1 || frame.get(`${name}.live`) === 0;
    setAttribute(state, "class", unusual ? "unusual" : "quiet");
  });
}

/** @param {App} app @param {string} feed */
const loadsOn = ({ site }, feed) =>
  Object.keys(LOAD_NAMES)
    .filter((kind) => site.feeds[kind] === feed)
    .map((kind) => LOAD_NAMES[kind]);

/** @param {Sheet} sheet @param {number} x @param {string} feed */
function drawLoads(sheet, x, feed) {
  const loads = loadsOn(sheet.app, feed);
  const perLine = Math.ceil(loads.length / 2);
  sheet.add(svg("path", { d: `M${x - 5} ${LOADS - 4}h10l-5 8z`, class: "contact" }));
  [loads.slice(0, perLine), loads.slice(perLine)].forEach((line, i) => {
    const words = line.length > 2 ? `${line[0]} and more` : line.join(", ");
    sheet.text(x, LOADS + 20 + 15 * i, words, "middle quiet");
  });
}
