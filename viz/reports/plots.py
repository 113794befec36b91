"""The report's plots, as plotly figures in plain dictionaries."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, in_system, show, symbol
from scenarios.events.outage import Outage
from scenarios.results.naming import Loop, loops_of, ranged, throttle_start
from scenarios.results.run import NO_CHILLERS, UNCAPPED, Run
from viz.reports.page import label, shaded, time_layout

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
                "name": label(name),
                "x": (time[keep] / self.per_time).round(4).tolist(),
                "y": self._shown(values[keep]).round(self.digits).tolist(),
                "mode": "lines",
                "line": {"color": colour, "dash": dash, "width": 2 if dash == "solid" else 1.5},
            }
        )
        return self

    def points(
        self,
        name: str,
        key: str,
        combine: Callable[..., Array],
        colour: str,
        where: Array | None = None,
    ) -> Plot:
        """Add a line that combines a kind of point's marked units, if any has a value."""
        values = _columns(self.run, key, where)
        if values.size and np.isfinite(values).all():
            self.line(name, combine(values, axis=1), colour)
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


def _columns(run: Run, key: str, where: Array | None) -> Array:
    """The recorded values of a kind of point: of all its units, or of those marked."""
    if where is None:
        return run.recording.of(key)
    block = run.outcome.case.site.points.blocks[key]
    names = set(block.names(np.broadcast_to(where, block.units.shape)))
    return run.recording.values[:, [name in names for name in run.recording.names]]


def plots(run: Run, system: System) -> list[Plot]:
    """With several buildings: the worst temperature or charge, and the total power or flow."""
    loops = loops_of(run.outcome.case.site)
    found = [
        *(_leak_plots(run, system) if run.outcome.metrics["spilled_l"] else ()),
        *_limit_plots(run, system),
        *(_loop_temperatures(run, loop, system) for loop in loops),
        *_site_plots(run, system),
        *(_loop_flows(run, loop, len(loops) > 1, system) for loop in loops),
        *_condenser_plots(run, system),
    ]
    return [plot for plot in found if plot.data]


def _limit_plots(run: Run, system: System) -> Iterator[Plot]:
    for limit in run.outcome.limits:
        title, key = _LIMIT_PLOTS[limit.name]
        plot, values = (
            Plot(title, units.TEMPERATURE, run, system),
            run.recording.of(key).max(axis=1),
        )
        own = np.unique(run.outcome.case.site.limit(limit.name))
        own = own[own < np.inf]
        plot.line("this run", values, BLUE).level("lowest " * (len(own) > 1) + "limit", own[0], RED)
        if len(own) > 1:
            plot.level("highest limit", own[-1], RED)
        for name, (_, other) in run.what_ifs.items():
            plot.line(name, other.of(key).max(axis=1), *_WHAT_IF_LINES[name], other.time)
        others = [
            r.of(key).max(axis=1)[r.time <= run.outcome.end] for _, r in run.what_ifs.values()
        ]
        shown = np.concatenate([values, *others])
        yield plot.between(min(shown.min(), own[0]), max(shown.max(), own[-1] + 2))


def _loop_temperatures(run: Run, loop: Loop, system: System) -> Plot:
    site, plot = run.outcome.case.site, Plot(loop.title, units.TEMPERATURE, run, system)
    if not loop.kind:
        for kind, colour in (("source", BLUE), ("sink", ORANGE)):
            own = loop.has(site, kind)
            plot.points(
                ranged(site.points.units[kind][0, own]), f"{kind}.temp", np.max, colour, own
            )
        return plot
    plot.points("supply", f"{loop.kind}.supply_temp", np.max, BLUE, loop.mains(site))
    plot.points("return", f"{loop.kind}.return_temp", np.max, ORANGE, loop.mains(site))
    start = throttle_start(site, loop)
    return plot if start is None else plot.level("throttle starts", start, GREY)


def _site_plots(run: Run, system: System) -> Iterator[Plot]:
    of, points = run.recording.of, run.outcome.case.site.points
    plot = Plot("Reserves, and the power cap", units.SHARE, run, system).between(0, 100)
    if (stores := points.relation("tank", "loop", "primary").has).any():
        usable = _columns(run, "tank.charge", stores) * _columns(run, "tank.in_service", stores)
        plot.line("emptiest tank (0 if shut)", usable.min(axis=1), BLUE)
    if points.units["ups"].size + points.units["cooling_ups"].size:
        plot.line("emptiest UPS", of("power.ups_charge").min(axis=1), GREEN, "dash")
    yield plot.points("lowest cap", "it.lowest_cap", np.min, ORANGE) if points.floor.racks else plot

    plot = Plot("Load and cooling", units.POWER, run, system)
    if points.floor.racks:
        plot.points("IT power", "it.power", np.sum, ORANGE)
    plot.layout["yaxis"] |= {"rangemode": "tozero", "tickformat": ",.0f"}
    plot.points("dry coolers' cooling", "dry_cooler.cooling", np.sum, GREEN)
    plot.points("economizers' cooling", "economizer.cooling", np.sum, SKY)
    if (limit_kw := of("grid.power_limit")[:, 0]).any():
        plot.points("total site power", "power.power", np.sum, GREY)
        plot.level("target", 1e3 * limit_kw[limit_kw > 0].min(), RED)
    yield plot.points("chillers' cooling", "chiller.cooling", np.sum, BLUE)


def _loop_flows(run: Run, loop: Loop, named: bool, system: System) -> Plot:
    site = run.outcome.case.site
    chillers, tanks = loop.has(site, "chiller"), loop.has(site, "tank")
    # Chillers in series pass the same water, which counts once.
    outlets = {u.roles["outlet"] for u in site.points.in_graph("chiller")}
    chillers &= np.array(
        [u.roles["inlet"] not in outlets for u in site.points.in_graph("chiller")], bool
    )
    tanks &= np.array(
        [not u.values.get("after_chillers") for u in site.points.in_graph("tank")], bool
    )
    title = "Flow" + f" in {loop.name}" * named
    title += "; the tanks make up the difference" * (
        bool(chillers.any() and tanks.any()) and not named
    )
    plot = Plot(title, units.FLOW, run, system)
    plot.layout["yaxis"] |= {"rangemode": "tozero", "tickformat": ",~g"}
    if loop.kind:
        name = "to the loads" if named else "to the hall"
        plot.points(name, f"{loop.kind}.flow", np.sum, ORANGE, loop.mains(site))
    else:
        plot.points("from the sources", "source.flow", np.sum, ORANGE, loop.has(site, "source"))
    return plot.points("through the chillers", "chiller.flow", np.sum, BLUE, chillers)


def _condenser_plots(run: Run, system: System) -> Iterator[Plot]:
    """One for the air-cooled chillers, and one for the water-cooled."""
    points = run.outcome.case.site.points
    in_air = np.array(["weather" in unit.roles for unit in points.in_graph("chiller")], bool)
    for own, is_wet in ((in_air, False), (~in_air, True)):
        if not own.any():
            continue
        which = ("air-cooled ", "water-cooled ")[is_wet] * (not own.all())
        plot = Plot(f"At the {which}chillers' condensers", units.TEMPERATURE, run, system)
        outdoors = run.recording.of("weather.wet_bulb" if is_wet else "weather.dry_bulb")[:, 0]
        entering = _columns(run, "chiller.condenser_temp", own).max(axis=1)
        plot.line("wet bulb" if is_wet else "outdoors", outdoors, BLUE)
        plot.line("from the towers" if is_wet else "with recirculation", entering, ORANGE)
        trips = run.condenser_limit[:, own].min()
        plot.level("chillers trip", trips, RED)
        yield plot.between(min(outdoors.min(), entering.min()) - 1, max(entering.max(), trips))


def _leak_plots(run: Run, system: System) -> Iterator[Plot]:
    several = len(run.outcome.case.site.points.shape.loops) > 1
    plot = Plot("Pressure at the pumps' suction", units.PRESSURE, run, system)
    plot.layout["yaxis"]["rangemode"] = "tozero"
    plot.points("lowest water loop" if several else "primary loop", "fill.pressure", np.min, BLUE)
    yield plot.points("lowest coolant loop", "leaks.lowest_pressure", np.min, ORANGE)
    plot = Plot("Leaks", units.FLOW, run, system)
    plot.digits = 5
    yield plot.points("flow", "leaks.flow", np.sum, BLUE)
