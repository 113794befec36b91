// The primary loop's pipes, its tanks and its meters, between the chillers and the hall.

import { css, waterColour } from "../colours.js";
import { setAttribute, svg } from "../dom.js";
import { count } from "../names.js";
import { box } from "./sheet.js";
import { drawTanks, tankPlaces } from "./tanks.js";
import { sum } from "./totals.js";

/** @import { FullFrame } from "../types.js" */
/** @import { Reader, Sheet } from "./sheet.js" */

// Tanks in series are fed from a header of their own.
const [RETURN, HEADER, SUPPLY] = [30, 48, 244];
export const YARD = box(2, 8, 200, 286);
const TANKS = box(226, 62, 170, 152);
export const PUMPS = box(408, SUPPLY - 23, 124, 46);
export const HALL = box(548, 8, 184, 286);
// A pipe with less than this share of the design flow is drawn as still.
const STILL = 0.005;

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
export function drawLoop(sheet) {
  const { app, building } = sheet;
  const { site, names } = app;
  const read = (/** @type {string} */ point) => (/** @type {FullFrame} */ frame) =>
    frame.get(`${building}.${point}`);
  const [flow, supply, back] = ["flow", "supply_temp", "return_temp"].map((point) =>
    read(`primary.${point}`),
  );
  const tanks = names.of("tank", building);
  const places = tankPlaces(TANKS, tanks.length);
  const centres = places.map(({ x, width }) => x + width / 2);
  const [yard, hall, bottom] = [YARD.x + YARD.width, HALL.x, TANKS.y + TANKS.height];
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
  const bypass = (/** @type {FullFrame} */ frame) => flow(frame) - made(frame);
  const bypassed = (/** @type {FullFrame} */ frame) => (bypass(frame) > 0 ? back : leaving)(frame);
  const tee = inSeries ? 230 : first;
  tanks.forEach((tank, i) => {
    const [own, top, low] = ["flow", "temp_10", "temp_01"].map((point) =>
      read(`${tank.split(".")[1]}.${point}`),
    );
    const [x, roomy] = [centres[i], tanks.length <= 6];
    const entering = (/** @type {FullFrame} */ frame) =>
      (own(frame) > 0 && !inSeries ? back : top)(frame);
    pipe(
      sheet,
      `M${x} ${inSeries ? HEADER : RETURN}V${TANKS.y}`,
      own,
      entering,
      roomy && !inSeries ? [x, 47, 90] : undefined,
    );
    pipe(sheet, `M${x} ${bottom}V${SUPPLY}`, own, low, roomy ? [x, 228, 90] : undefined);
  });
  pipe(sheet, `M${tee} ${RETURN}H${yard}`, made, back, [yard + 14, RETURN, 180]);
  if (inSeries) {
    pipe(sheet, `M${yard} ${SUPPLY}H214V${HEADER}H${tee}`, made, leaving, [214, 140, -90]);
    pipe(sheet, `M${tee} ${RETURN}V${HEADER}`, bypass, bypassed);
    pipe(sheet, `M${tee - 3} ${HEADER}H${last + 3}`, flow, read("tank01.temp_10"));
  } else {
    pipe(sheet, `M${yard} ${SUPPLY}H${first}`, made, leaving, [yard + 14, SUPPLY, 0]);
  }
  if (!tanks.length) {
    pipe(sheet, `M${tee} ${RETURN}V${SUPPLY}`, bypass, bypassed, [tee, 137, 90]);
    sheet.text(tee, SUPPLY + 29, "Bypass: no tanks", "middle quiet");
  }
  pipe(sheet, `M${hall} ${RETURN}H${tee - 3}`, flow, back, [470, RETURN, 180]);
  pipe(sheet, `M${first - 3} ${SUPPLY}H${hall}`, flow, supply, [394, SUPPLY, 0]);

  if (tanks.length) drawStorage(sheet, places, inSeries);
  drawMeters(sheet);
}

/** @param {Sheet} sheet @param {import("./sheet.js").Box[]} places @param {boolean} inSeries */
function drawStorage(sheet, places, inSeries) {
  const { site, units } = sheet.app;
  const flows = sheet.all("tank", "flow");
  const drawn = (/** @type {FullFrame} */ frame) => sum(flows(frame));
  drawTanks(sheet, places);
  const x = TANKS.x + TANKS.width / 2;
  sheet.text(x, SUPPLY + 29, places.length > 1 ? "Tanks" : "Tank", "middle title");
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

/** @param {Sheet} sheet */
function drawMeters(sheet) {
  const { building } = sheet;
  const meter = box(408, 56, 124, 146);
  sheet.stands(
    svg("rect", { ...meter, rx: 6, class: "block bare" }),
    `${building}.primary`,
    meter,
    {
      alarms: [
        `${building}.primary`,
        `${building}.fill`,
        `${building}.panel_pumps`,
        `${building} section`,
      ],
    },
  );
  sheet.text(470, 74, "Return", "middle quiet");
  sheet.text(470, 95, sheet.shown("primary.return_temp"), "middle large");
  sheet.text(470, 124, sheet.shown("primary.flow"), "middle number");
  sheet.text(470, 141, (frame) => `Δp ${sheet.shown("primary.dp")(frame)}`, "middle number");
  const shut = (/** @type {FullFrame} */ frame) => {
    const closed = sheet
      .all(
        "section",
        "position",
      )(frame)
      .filter((position) => position < 50);
    return closed.length ? `${count(closed.length, "section")} shut` : "";
  };
  sheet.text(470, 215, shut, "middle unusual");
  sheet.text(470, 170, "Supply", "middle quiet");
  sheet.text(470, 191, sheet.shown("primary.supply_temp"), "middle large");
}
