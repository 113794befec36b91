// The water's path: from the chillers, past the tanks and through the pumps, to the hall and back.

import { valueOfSeries } from "../charts/trend.js";
import { css, waterColour } from "../colours.js";
import { card, el, setAttribute, svg } from "../dom.js";
import { capital, noun } from "../names.js";
import { statesOf } from "../panels/readings.js";
import { box, onOrOff, Sheet } from "./sheet.js";
import { drawTanks, tankPlaces } from "./tanks.js";
import { coolingMade, sum } from "./totals.js";

/** @import { App, FullFrame } from "../types.js" */
/** @import { Reader } from "./sheet.js" */

const [WIDTH, HEIGHT] = [740, 300];
const [RETURN, SUPPLY] = [30, 244];
const YARD = box(2, 8, 200, 286);
const TANKS = box(226, 62, 170, 152);
const PUMPS = box(408, SUPPLY - 23, 124, 46);
const HALL = box(548, 8, 184, 286);
// A pipe with less than this share of the design flow is drawn as still.
const STILL = 0.005;

/** @type {Record<string, string>} */
const LOOKS = {
  running: "on",
  standby: "off",
  ramping: "starting",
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
    starting: "starting",
    off: "standby",
    dead: "out",
  }).map(([state, words]) => el("span", {}, el("i", { "data-state": state }), words));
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

/**
 * @param {Sheet} sheet @param {string} d its path
 * @param {Reader<number>} flow along the path [L/s] @param {Reader<number>} temp NaN if not measured
 * @param {[number, number, number]} [arrow] its place, and its heading in degrees
 */
function pipe(sheet, d, flow, temp, arrow) {
  const head = svg("path", { class: "arrow", d: "M-6-8 7 0-6 8z" });
  const group = sheet.add(svg("g", { class: "pipe" }, svg("path", { d }), arrow && head));
  sheet.each((frame) => {
    const share = flow(frame) / sheet.app.site.design.flow;
    setAttribute(
      group,
      "data-flow",
      Number.isNaN(share) ? "unknown" : Math.abs(share) < STILL ? "still" : "",
    );
    setAttribute(group, "style", `--water:${css(waterColour(temp(frame), sheet.app.site))}`);
    if (arrow)
      setAttribute(
        head,
        "transform",
        `translate(${arrow[0]} ${arrow[1]}) rotate(${arrow[2] + (share < 0 ? 180 : 0)})`,
      );
  });
}

/** @param {Sheet} sheet */
function drawLoop(sheet) {
  const { app, building } = sheet;
  const { site, units, names } = app;
  const read = (/** @type {string} */ point) => (/** @type {FullFrame} */ frame) =>
    frame.get(`${building}.${point}`);
  const [flow, supply, back] = ["flow", "supply_temp", "return_temp"].map((point) =>
    read(`primary.${point}`),
  );
  const tanks = names.of("tank", building);
  const places = tankPlaces(TANKS, tanks.length);
  const centres = places.map(({ x, width }) => x + width / 2);
  const [yard, hall, bottom] = [YARD.x + YARD.width, HALL.x, TANKS.y + TANKS.height];
  const drawn = (/** @type {FullFrame} */ frame) => sum(sheet.all("tank", "flow")(frame));
  const inSeries = site.arrangement.tanks === "series" && tanks.length > 0;
  const [flows, temps] = [sheet.all("chiller", "flow"), sheet.all("chiller", "leaving_temp")];
  // A chiller without power reports nothing, so its pump says whether it has any flow.
  const pumped = sheet.all("evap_pump", "running");
  const through = (/** @type {FullFrame} */ frame) =>
    flows(frame).map((each, i) => (Number.isNaN(each) && pumped(frame)[i] === 0 ? 0 : each));
  const made = (/** @type {FullFrame} */ frame) => sum(through(frame));
  const leaving = (/** @type {FullFrame} */ frame) => {
    const all = temps(frame);
    return sum(through(frame).map((each, i) => each && each * all[i])) / made(frame);
  };

  const [first, last] = [centres[0] ?? 310, centres.at(-1) ?? 310];
  if (inSeries || !tanks.length) {
    const x = inSeries ? 228 : 310;
    const bypass = (/** @type {FullFrame} */ frame) => flow(frame) - made(frame);
    pipe(
      sheet,
      `M${x} ${RETURN}V${inSeries ? 48 : SUPPLY}`,
      bypass,
      (frame) => (bypass(frame) > 0 ? back : leaving)(frame),
      inSeries ? undefined : [x, 137, 90],
    );
    if (!tanks.length) sheet.text(x, SUPPLY + 26, "Bypass", "middle quiet");
  }
  tanks.forEach((tank, i) => {
    const [own, top, low] = ["flow", "temp_10", "temp_01"].map((point) =>
      read(`${tank.split(".")[1]}.${point}`),
    );
    const [x, roomy] = [centres[i], tanks.length <= 6];
    const from = inSeries ? 48 : RETURN;
    pipe(
      sheet,
      `M${x} ${from}V${TANKS.y}`,
      own,
      (frame) => (own(frame) > 0 && !inSeries ? back : top)(frame),
      roomy && !inSeries ? [x, 47, 90] : undefined,
    );
    pipe(sheet, `M${x} ${bottom}V${SUPPLY}`, own, low, roomy ? [x, 228, 90] : undefined);
  });
  pipe(sheet, `M${first} ${RETURN}H${yard}`, made, back, [yard + 16, RETURN, 180]);
  if (inSeries) pipe(sheet, `M${yard} ${SUPPLY}H214V48H${last}`, made, leaving, [214, 140, -90]);
  else pipe(sheet, `M${yard} ${SUPPLY}H${first}`, made, leaving, [yard + 16, SUPPLY, 0]);
  pipe(sheet, `M${hall} ${RETURN}H${first}`, flow, back, [470, RETURN, 180]);
  pipe(sheet, `M${first} ${SUPPLY}H${hall}`, flow, supply, [Math.max(last + 22, 392), SUPPLY, 0]);

  if (tanks.length) {
    drawTanks(sheet, places);
    const x = TANKS.x + TANKS.width / 2;
    sheet.text(x, SUPPLY + 29, tanks.length > 1 ? "Tanks" : "Tank", "middle title");
    sheet.text(
      x,
      SUPPLY + 46,
      (frame) => {
        const amount = units.show(Math.abs(drawn(frame)), "L/s");
        if (Math.abs(drawn(frame)) < STILL * site.design.flow) return "no flow";
        return inSeries || Number.isNaN(drawn(frame))
          ? amount
          : `${drawn(frame) > 0 ? "giving" : "taking"} ${amount}`;
      },
      "middle quiet",
    );
  }

  const meter = box(408, 56, 124, 146);
  sheet.stands(
    svg("rect", { ...meter, rx: 6, class: "block bare" }),
    `${building}.primary`,
    meter,
    {
      alarms: [`${building}.primary`, `${building}.fill`, `${building}.panel_pumps`, `${building} section`],
    },
  );
  sheet.text(470, 74, "Return", "middle quiet");
  sheet.text(470, 95, sheet.shown("primary.return_temp"), "middle large");
  sheet.text(470, 124, sheet.shown("primary.flow"), "middle number");
  sheet.text(470, 141, (frame) => `Δp ${sheet.shown("primary.dp")(frame)}`, "middle number");
  sheet.text(470, 170, "Supply", "middle quiet");
  sheet.text(470, 191, sheet.shown("primary.supply_temp"), "middle large");
}

/** @param {Sheet} sheet */
function drawYard(sheet) {
  const { app, building } = sheet;
  const { site, units } = app;
  const { x, y, width } = YARD;
  const states = statesOf(site.points["chiller.state"]);
  const helpers = ["dry_cooler", "tower"].filter((kind) => site.equipment[kind]);
  const all = sheet.all("chiller", "state");
  sheet.block(YARD, "Chillers", ["chiller"], [`${building}.panel_chillers`]);
  sheet.text(
    x + width - 10,
    y + 18,
    (frame) => {
      const on = all(frame).filter((state) => ["running", "ramping"].includes(states[state]));
      return all(frame).every(Number.isNaN) ? "" : `${on.length} of ${all(frame).length} on`;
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
    return state ? (LOOKS[state] ?? "dead") : "unknown";
  };
  sheet.symbols(box(x + 6, y + 46, width - 12, tall), "chiller", look, { also: "evap_pump", largest: 46 });
  helpers.forEach((kind, i) => {
    const top = y + 46 + tall + each * i;
    sheet.text(x + 10, top + 12, `${capital(noun(kind))}s`, "quiet");
    const running = (/** @type {string} */ unit, /** @type {FullFrame} */ frame) =>
      onOrOff(frame.get(`${unit}.running`));
    sheet.symbols(box(x + 6, top + 18, width - 12, each - 20), kind, running, { round: true });
  });
  const cooling = coolingMade(app, building);
  sheet.row(YARD, y + 236, "Cooling", (frame) =>
    units.show(valueOfSeries(cooling, frame.get), "kW", "ton"),
  );
  sheet.row(YARD, y + 255, "Heat load", sheet.shown("primary.heat"));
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
    SUPPLY + 46,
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
