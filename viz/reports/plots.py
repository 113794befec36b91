"""The report's plots, as plotly figures in plain dictionaries."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, in_system, show, symbol
from scenarios.events.outage import Outage
from scenarios.results.run import NO_CHILLERS, UNCAPPED, Run
from viz.reports.page import shaded, time_layout

# Colours that stay apart for the colour-blind (Okabe and Ito 2008).
BLUE, SKY, ORANGE, GREEN = "#0072b2", "#56b4e9", "#e69f00", "#009e73"
RED, GREY = "#c43c00", "#6b7280"
_WHAT_IF_LINES = {UNCAPPED: (ORANGE, "dash"), NO_CHILLERS: (GREY, "dot")}
_MOST_POINTS = 3000
_LIMIT_PLOTS = {
    "cold_aisle": ("Warmest cold aisle", "it.max_cold_temp"),
    "rack_inlet": ("Warmest rack inlet", "it.max_inlet_temp"),
    "gpu": ("Hottest GPU", "it.max_gpu_temp"),
}


class Plot:
    """One quantity against time. It takes values in the units of the point list."""

    def __init__(self, title: str, dimension: units.Dimension, run: Run, system: System) -> None:
        self.title, self.dimension, self.system, self.run = title, dimension, system, run
        self.digits = 2
        self.data: list[dict[str, Any]] = []
        self.layout, self.per_time = time_layout(run.outcome.end, symbol(dimension, system))
        self.layout["xaxis"]["range"] = [0, max(run.outcome.end, 1) / self.per_time]
        for action in run.outcome.case.actions:
            if isinstance(action, Outage) and action.start < run.outcome.end:
                x0, x1 = (
                    min(t, run.outcome.end) / self.per_time for t in (action.start, action.end)
                )
                self.layout["shapes"].append(shaded(x0, x1))

    def _shown(self, value: Any) -> Any:
        return in_system(value, self.dimension, self.system)

    def line(
        self, name: str, values: Array, colour: str, dash: str = "solid", time: Array | None = None
    ) -> Plot:
        """Add a line: of the run itself, unless it has a `time` of its own."""
        time = self.run.recording.time if time is None else time
        keep = extremes(values)
        self.data.append(
            {
                "name": name,
                "x": (time[keep] / self.per_time).round(4).tolist(),
                "y": self._shown(values[keep]).round(self.digits).tolist(),
                "mode": "lines",
                "line": {"color": colour, "dash": dash, "width": 2 if dash == "solid" else 1.5},
            }
        )
        return self

    def level(self, name: str, value: float, colour: str) -> Plot:
        """Add a labelled horizontal line, at a value in the unit inside."""
        y, text = (
            self._shown(units.to_shown(value, self.dimension)),
            show(value, self.dimension, self.system),
        )
        across = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": y, "y1": y}
        self.layout["shapes"].append(across | {"line": {"color": colour, "width": 1.5}})
        place = {"xref": "paper", "x": 1, "xanchor": "right", "y": y, "yanchor": "bottom"}
        label = {"text": f"{name} {text}", "showarrow": False, "font": {"color": colour}}
        self.layout["annotations"].append(place | label)
        return self

    def between(self, low: float, high: float) -> Plot:
        """Fix the vertical range, with some room at each end."""
        room = 0.06 * (high - low) or 1.0
        self.layout["yaxis"]["range"] = [self._shown(low - room), self._shown(high + 2 * room)]
        return self


def extremes(values: Array) -> Array:
    """The rows to draw: all, or the lowest and highest of each stretch, so that no peak is lost."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.arange(len(values)), _MOST_POINTS // 2)
    picks = [(rows[values[rows].argmin()], rows[values[rows].argmax()]) for rows in stretches]
    return np.unique([0, *np.ravel(picks), len(values) - 1])


def plots(run: Run, system: System) -> Iterator[Plot]:
    """With several buildings: the worst temperature or charge, and the total power or flow."""
    of, spec = run.recording.of, run.outcome.case.site.short
    if run.outcome.metrics["spilled_l"]:
        yield from _leak_plots(run, system)
    for limit in run.outcome.limits:
        title, key = _LIMIT_PLOTS[limit.name]
        plot, values = Plot(title, units.TEMPERATURE, run, system), of(key).max(axis=1)
        plot.line("this run", values, BLUE).level("limit", limit.limit, RED)
        for name, (_, other) in run.what_ifs.items():
            plot.line(name, other.of(key).max(axis=1), *_WHAT_IF_LINES[name], other.time)
        highest = max(values.max(), limit.limit + 2)
        if UNCAPPED in run.what_ifs:
            highest = max(highest, run.what_ifs[UNCAPPED][1].of(key).max())
        yield plot.between(min(values.min(), limit.limit), highest)

    plot = Plot("Primary loop", units.TEMPERATURE, run, system)
    plot.line("supply", of("primary.supply_temp").max(axis=1), BLUE)
    plot.line("return", of("primary.return_temp").max(axis=1), ORANGE)
    if spec.controllers.throttle.enabled:
        plot.level("throttle starts", spec.throttle_band[0], GREY)
    yield plot

    plot = Plot("Reserves, and the power cap", units.SHARE, run, system).between(0, 100)
    if spec.tanks.count:
        usable = of("tank.charge") * of("tank.in_service")
        plot.line("emptiest tank (0 if shut)", usable.min(axis=1), BLUE)
    plot.line("emptiest UPS", of("power.ups_charge").min(axis=1), GREEN, "dash")
    yield plot.line("lowest cap", of("it.lowest_cap").min(axis=1), ORANGE)

    plot = Plot("Load and cooling", units.POWER, run, system)
    plot.line("IT power", of("it.power").sum(axis=1), ORANGE)
    plot.layout["yaxis"] |= {"rangemode": "tozero", "tickformat": ",.0f"}
    if of("dry_cooler.cooling").size:
        plot.line("dry coolers' cooling", of("dry_cooler.cooling").sum(axis=1), GREEN)
    if (limit_kw := of("grid.power_limit")[:, 0]).any():
        plot.line("total site power", of("power.power").sum(axis=1), GREY)
        plot.level("target", 1e3 * limit_kw[limit_kw > 0].min(), RED)
    yield plot.line("chillers' cooling", of("chiller.cooling").sum(axis=1), BLUE)

    plot = Plot("Flow; the tanks make up the difference", units.FLOW, run, system)
    plot.line("to the hall", of("primary.flow").sum(axis=1), ORANGE)
    plot.layout["yaxis"] |= {"rangemode": "tozero", "tickformat": ",~g"}
    yield plot.line("through the chillers", of("chiller.flow").sum(axis=1), BLUE)

    towers = spec.chillers.kind == "water_cooled"
    plot = Plot("At the chillers' condensers", units.TEMPERATURE, run, system)
    outdoors = of("weather.wet_bulb" if towers else "weather.dry_bulb")[:, 0]
    entering, trips = (
        of("chiller.condenser_temp").max(axis=1),
        spec.towers.max_temp if towers else spec.chillers.max_air_temp,
    )
    plot.line("wet bulb" if towers else "outdoors", outdoors, BLUE)
    plot.line("from the towers" if towers else "with recirculation", entering, ORANGE)
    yield plot.level("chillers trip", trips, RED).between(
        outdoors.min() - 1, max(entering.max(), trips)
    )


def _leak_plots(run: Run, system: System) -> Iterator[Plot]:
    of = run.recording.of
    plot = Plot("Pressure at the pumps' suction", units.PRESSURE, run, system)
    plot.layout["yaxis"]["rangemode"] = "tozero"
    plot.line("primary loop", of("fill.pressure").min(axis=1), BLUE)
    yield plot.line("lowest coolant loop", of("leaks.lowest_pressure").min(axis=1), ORANGE)
    plot = Plot("Leaks", units.FLOW, run, system)
    plot.digits = 5
    yield plot.line("flow", of("leaks.flow").sum(axis=1), BLUE)
