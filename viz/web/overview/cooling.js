// The water's path: from the chillers, past the tanks and through the pumps, to the hall and back.

import { valueOfSeries } from "../charts/trend.js";
import { card, el, svg } from "../dom.js";
import { capital, noun } from "../names.js";
import { statesOf } from "../panels/readings.js";
import { drawLoop, HALL, PUMPS, YARD } from "./loop.js";
import { box, onOrOff, Sheet } from "./sheet.js";
import { coolingMade } from "./totals.js";

/** @import { App, FullFrame } from "../types.js" */

const [WIDTH, HEIGHT] = [740, 300];

/** @type {Record<string, string>} */
const LOOKS = {
  running: "on",
  standby: "off",
  ramping: "on",
  "waiting to start": "starting",
};

/** @param {App} app @param {string} building @returns {import("./index.js").Part} */
export function coolingSchematic(app, building) {
  const sheet = new Sheet(app, building, WIDTH, HEIGHT);
  drawLoop(sheet);
  drawYard(sheet);
  drawPumps(sheet);
  drawHall(sheet);
  const key = Object.entries({
    on: "running",
    starting: "waiting",
    off: "standby",
    dead: "out",
  }).map(([state, words]) => el("span", {}, el("i", { "data-state": state }), words));
  if (app.site.mode === "shadow") key.unshift(el("em", {}, "In italics: estimated"));
  const plant = [
    "primary.*",
    "it.*",
    "tank*",
    "pump*",
    "fill.*",
    "air_loop.*",
    "section*.position",
  ];
  const yard = ["chiller*", "dry_cooler*", "tower*.running", "evap_pump*.running"];
  const hall = ["rack.powered", "cdu*.running", "aisle.running"];
  return {
    element: card("cooling", "Cooling", [el("p", { class: "key" }, ...key)], sheet.element),
    globs: [
      "site.weather.*",
      ...[...plant, ...yard].map((glob) => `${building}.${glob}`),
      ...hall.map((glob) => `${building}*.${glob}`),
    ],
    update: sheet.update,
  };
}

/** @param {Sheet} sheet */
function drawYard(sheet) {
  const { app, building } = sheet;
  const { site, units } = app;
  const { x, y, width } = YARD;
  const states = statesOf(site.points["chiller.state"]);
  const helpers = ["dry_cooler", "tower"].filter((kind) => site.equipment[kind]);
  const all = sheet.all("chiller", "state");
  const running = sheet.all("chiller", "running");
  sheet.block(YARD, "Chillers", ["chiller"], [`${building}.panel_chillers`]);
  sheet.text(
    x + width - 10,
    y + 18,
    (frame) => {
      const runs = running(frame);
      const on = all(frame).filter((state, i) =>
        Number.isNaN(state) ? runs[i] === 1 : ["running", "ramping"].includes(states[state]),
      );
      return [...all(frame), ...runs].every(Number.isNaN)
        ? ""
        : `${on.length} of ${runs.length} on`;
    },
    "number end",
  );
  sheet.text(
    x + 10,
    y + 36,
    (frame) => {
      const counts = states.map((_, n) => all(frame).filter((state) => state === n).length);
      const notable = [6, 5, 1, 2, 3, 0].find((n) => counts[n]);
      return notable === undefined
        ? ""
        : `${counts[notable]} ${states[notable].replace("no power", "without power").replace("standby", "on standby")}`;
    },
    "quiet",
  );

  const each = 62;
  const tall = 162 - each * helpers.length;
  const look = (/** @type {string} */ unit, /** @type {FullFrame} */ frame) => {
    const state = states[frame.get(`${unit}.state`)];
    if (!state) return frame.get(`${unit}.running`) === 0 ? "dead" : "unknown";
    return LOOKS[state] ?? "dead";
  };
  sheet.symbols(box(x + 6, y + 46, width - 12, tall), "chiller", look, {
    also: "evap_pump",
    largest: 46,
  });
  helpers.forEach((kind, i) => {
    const top = y + 46 + tall + each * i;
    sheet.text(x + 10, top + 12, `${capital(noun(kind))}s`, "quiet");
    const running = (/** @type {string} */ unit, /** @type {FullFrame} */ frame) => {
      // These never stand by: only a fault or a dead feed stops them.
      const state = onOrOff(frame.get(`${unit}.running`));
      return state === "off" ? "dead" : state;
    };
    sheet.symbols(box(x + 6, top + 18, width - 12, each - 20), kind, running, { round: true });
  });
  const cooling = coolingMade(app, building);
  sheet.row(YARD, y + 236, "Cooling", (frame) =>
    units.show(valueOfSeries(cooling, frame.get), "kW", "ton"),
  );
  sheet.row(YARD, y + 255, "Loop load", sheet.shown("primary.heat"));
  sheet.row(YARD, y + 274, "Outdoors", sheet.shown("site.weather.dry_bulb"));
}

/** @param {Sheet} sheet */
function drawPumps(sheet) {
  const [running, speeds] = [sheet.all("pump", "running"), sheet.all("pump", "speed")];
  sheet.add(svg("rect", { ...PUMPS, rx: 6, class: "block" }));
  const look = (/** @type {string} */ unit, /** @type {FullFrame} */ frame) => {
    const state = onOrOff(frame.get(`${unit}.running`));
    return state === "off" && frame.get(`${unit}.enable`) ? "dead" : state;
  };
  sheet.symbols(box(PUMPS.x + 4, PUMPS.y + 3, PUMPS.width - 8, PUMPS.height - 6), "pump", look, {
    round: true,
  });
  sheet.text(
    470,
    PUMPS.y + 69,
    (frame) => {
      const fastest = Math.max(...speeds(frame).filter((_, i) => running(frame)[i] !== 0), 0);
      return `Pumps at ${sheet.app.units.show(fastest, "%")}`;
    },
    "middle quiet",
  );
}

/** @param {Sheet} sheet */
function drawHall(sheet) {
  const { site } = sheet.app;
  const { x, y, width, height } = HALL;
  const inRows = site.arrangement.cdus === "row";
  const ownLoop = Boolean(site.equipment.air_loop);
  sheet.add(svg("rect", { ...HALL, rx: 6, class: "block hall" }));
  const tall = (height - 32) / 3;
  const [cdus, racks, air] = [0, 1, 2].map((i) =>
    box(x + 8, y + 8 + i * (tall + 8), width - 16, tall),
  );

  sheet.block(cdus, inRows ? "Row CDUs" : "Rack CDUs", [
    "cdu",
    "secondary",
    "water_valve",
    "coolant_fill",
    "panel_cooling",
  ]);
  sheet.row(cdus, cdus.y + 45, "Running", sheet.tally("cdu", "running"));
  sheet.row(cdus, cdus.y + 66, "Max inlet", sheet.shown("it.max_inlet_temp"));
  sheet.block(racks, "Racks", ["rack", "valve", "network", "panel_racks"]);
  sheet.row(racks, racks.y + 45, "On", sheet.tally("rack", "powered"));
  sheet.row(racks, racks.y + 66, "Lowest cap", sheet.shown("it.lowest_cap"));
  sheet.block(air, ownLoop ? "Air, on its own loop" : "Air coils", ["aisle", "air_loop"]);
  sheet.row(air, air.y + 45, "Fans on", sheet.tally("aisle", "running"));
  if (ownLoop) sheet.row(air, air.y + 66, "Water", sheet.shown("air_loop.supply_temp"));
  else sheet.row(air, air.y + 66, "Max aisle", sheet.shown("it.max_cold_temp"));
}
