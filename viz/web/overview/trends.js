// The four trends by which a ride-through is judged.

import { Trend } from "../charts/trend.js";
import { card, choice, el } from "../dom.js";
import { span } from "../units.js";
import { coolingMade, hasStorage, storedCooling } from "./totals.js";

/** @import { App } from "../types.js" */

const WINDOWS = [600, 1800, 7200, 86400];

/** @param {App} app @param {string} building @returns {import("../charts/trend.js").Spec[]} */
function specs(app, building) {
  const one = (/** @type {string} */ label, /** @type {string} */ point) => ({
    label,
    points: [`${building}.${point}`],
  });
  const tanks = hasStorage(app, building)
    ? [{ ...storedCooling(app, building), label: "Tanks" }]
    : [];
  return [
    { title: "Reserves", unit: "%", series: [...tanks, one("UPS", "power.ups_charge")] },
    {
      title: "Water",
      unit: "degC",
      series: [one("Supply", "primary.supply_temp"), one("Return", "primary.return_temp")],
    },
    {
      title: "Heat",
      unit: "kW",
      usUnit: "ton",
      series: [coolingMade(app, building), one("Loop", "primary.heat")],
    },
    {
      title: "Rack inlet",
      unit: "degC",
      limit: app.site.limits.rack_inlet,
      series: [one("Warmest", "it.max_inlet_temp")],
    },
  ];
}

/** @param {App} app @param {string} building @returns {import("./index.js").Part} */
export function trends(app, building) {
  const holder = el("div");
  /** @type {Trend[]} */
  let charts = [];
  const dispose = () => {
    for (const chart of charts) chart.dispose();
  };
  function draw() {
    dispose();
    charts = specs(app, building).map(
      (spec) => new Trend(app, { ...spec, seconds: Number(picker.value) }),
    );
    holder.replaceChildren(...charts.map((chart) => chart.element));
  }
  /** @type {[string, string][]} */
  const windows = WINDOWS.map((seconds) => [`${seconds}`, `Last ${span(seconds)}`]);
  const picker = choice({ "aria-label": "Length of the trends", onchange: draw }, windows, "1800");
  draw();
  return {
    element: card("trends", "Trends", app.replay ? [] : [picker], holder),
    globs: [],
    update() {},
    dispose,
  };
}
