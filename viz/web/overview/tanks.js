// The storage tanks, cut open to show their layers and the thermocline between them.

import { css, waterColour } from "../colours.js";
import { roving, setAttribute, svg } from "../dom.js";
import { box } from "./sheet.js";

/** @import { Box, Sheet } from "./sheet.js" */

const WIDEST = 66;

/** Where each tank stands. @param {Box} area @param {number} count */
export function tankPlaces(area, count) {
  const pitch = Math.min(area.width / count, WIDEST + 12);
  const width = Math.min(pitch * 0.85, WIDEST);
  const left = area.x + (area.width - pitch * count + pitch - width) / 2;
  return Array.from({ length: count }, (_, i) => box(left + i * pitch, area.y, width, area.height));
}

/** The share of the height at which the water passes `middle`, or NaN if it does so nowhere.
 * @param {number[]} temps at evenly spaced sensors, upward @param {number} middle */
export function thermocline(temps, middle) {
  const above = temps.findIndex((temp) => temp > middle);
  if (above < 1) return Number.NaN;
  return (
    (above - 0.5 + (middle - temps[above - 1]) / (temps[above] - temps[above - 1])) / temps.length
  );
}

/** @param {Sheet} sheet @param {Box[]} places */
export function drawTanks(sheet, places) {
  const tanks = sheet.app.names.of("tank", sheet.building);
  roving(
    tanks.map((tank, i) => drawTank(sheet, tank, places[i])),
    1,
    1,
  );
}

/** @param {Sheet} sheet @param {string} tank @param {Box} place */
function drawTank(sheet, tank, place) {
  const { site, names, units } = sheet.app;
  const { x, y, width, height } = place;
  const sensors = names.pointsOf("tank").filter((point) => point.startsWith("temp_"));
  const stops = sensors.map((_, i) => svg("stop", { offset: (i + 0.5) / sensors.length }));
  const id = `layers-${tank.replace(".", "-")}`;
  const line = svg("line", { class: "thermocline", x1: x, x2: x + width });
  const shape = svg(
    "g",
    {},
    svg("linearGradient", { id, x1: 0, x2: 0, y1: 1, y2: 0 }, ...stops),
    svg("rect", {
      ...place,
      rx: Math.min(width / 5, 10),
      class: "tank",
      style: `fill:url(#${id})`,
    }),
    line,
  );
  const group = sheet.stands(shape, tank, place);
  const middle = (site.design.supply_temp + site.design.return_temp) / 2;
  sheet.each((frame) => {
    const temps = sensors.map((point) => frame.get(`${tank}.${point}`));
    temps.forEach((temp, i) => {
      setAttribute(stops[i], "stop-color", css(waterColour(temp, site)));
    });
    const level = y + height * (1 - thermocline(temps, middle));
    setAttribute(line, "visibility", Number.isNaN(level) ? "hidden" : "");
    for (const end of ["y1", "y2"]) setAttribute(line, end, (level || y).toFixed(1));
  });

  const centre = x + width / 2;
  if (width >= 54) {
    const reading = (/** @type {string | undefined} */ point) =>
      sheet.shown(`${tank.split(".")[1]}.${point}`);
    for (const [top, point] of /** @type {const} */ ([
      [y + 12, sensors.at(-1)],
      [y + height - 24, sensors[0]],
    ])) {
      sheet.add(svg("rect", { ...box(centre - 26, top, 52, 16), rx: 8, class: "pill sheer" }));
      sheet.text(centre, top + 12, reading(point), "middle on-water");
    }
  }
  if (width >= 32) {
    const pill = Math.min(width - 2, 52);
    sheet.add(
      svg("rect", {
        ...box(centre - pill / 2, y + height / 2 - 11, pill, 22),
        rx: 11,
        class: "pill",
      }),
    );
    const charge = (/** @type {import("../types.js").FullFrame} */ frame) =>
      frame.get(`${tank}.in_service`) === 0 ? "shut" : units.show(frame.get(`${tank}.charge`), "%");
    sheet.text(centre, y + height / 2 + 4, charge, width >= 50 ? "middle title" : "middle small");
  }
  return group;
}
