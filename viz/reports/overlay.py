"""The plots of two stored runs, one over the other."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, in_system, show, symbol
from scenarios.results.naming import loops_of, throttle_start
from scenarios.results.stored import StoredRun
from viz.reports.page import label, time_layout
from viz.reports.plots import BLUE, GREY, ORANGE, extremes
from viz.reports.study import Figure

# Each plot's title and its kind of point, with its limit or with how a site's units are combined.
_LIMITED = (
    ("Warmest cold aisle", "it.max_cold_temp", "cold_aisle"),
    ("Warmest rack inlet", "it.max_inlet_temp", "rack_inlet"),
    ("Hottest GPU", "it.max_gpu_temp", "gpu"),
)
_TOTALS = (
    ("Emptiest tank (0 if shut)", "tank.charge", np.min),
    ("Lowest power cap", "it.lowest_cap", np.min),
    ("IT power", "it.power", np.sum),
    ("Chillers' cooling", "chiller.cooling", np.sum),
    ("Dry coolers' cooling", "dry_cooler.cooling", np.sum),
)
_LINES = ({"color": BLUE, "width": 2.5}, {"color": ORANGE, "width": 2, "dash": "dash"})


class _Line(NamedTuple):
    """What one run has for one plot: some units of a kind of point, and a level to stay under."""

    key: str
    combine: Callable[..., Array]
    where: Array | slice = slice(None)
    level: float | None = None
    level_is: str = "limit"


def _lines(run: StoredRun, leaked: bool) -> Iterator[tuple[str, _Line]]:
    site = run.site
    if leaked:
        yield "Leaks", _Line("leaks.flow", np.sum)
    for title, key, name in _LIMITED:
        own = np.unique(site.limit(name))
        if (own < np.inf).any():
            words = "lowest " * int((own < np.inf).sum() > 1) + "limit"
            yield title, _Line(key, np.max, level=float(own[0]), level_is=words)
    for loop in loops_of(site):
        if loop.kind:
            title = "Primary supply" if loop.name == "primary" else f"Supply of {loop.name}"
            start = throttle_start(site, loop), "throttle starts"
            yield title, _Line(f"{loop.kind}.supply_temp", np.max, loop.mains(site), *start)
        else:
            yield f"Leaving {loop.name}", _Line("sink.temp", np.max, loop.has(site, "sink"))
    stores = site.points.relation("tank", "loop", "primary").has
    for title, key, combine in _TOTALS:
        if site.points.floor.racks or not key.startswith("it."):
            yield title, _Line(key, combine, stores if key == "tank.charge" else slice(None))


def overlay(names: Sequence[str], runs: Sequence[StoredRun], system: System) -> list[Figure]:
    """With several buildings: the worst temperature or charge, and the total power or flow."""
    end = max(run.time[-1] for run in runs)
    leaked = any(run.summary["metrics"].get("spilled_l") for run in runs)
    figures, lines = [], [dict(_lines(run, leaked)) for run in runs]
    for title, either in (lines[0] | lines[1]).items():
        dimension = runs[0].site.points.blocks[either.key].point.dimension
        (frame, per_time), data = time_layout(end, symbol(dimension, system)), []
        for name, run, own, line in zip(names, runs, lines, _LINES, strict=True):
            if title not in own:
                continue
            key, combine, where, *_ = own[title]
            time, values = run.block(key)
            if key == "tank.charge":
                values = values * run.block("tank.in_service")[1]
            if (values := values[..., where]).size and np.isfinite(values).all():
                values = combine(values.astype(float), axis=(1, 2))
                keep = extremes(values)
                x, y = time[keep] / per_time, in_system(values[keep], dimension, system)
                trace = {"x": x.round(4).tolist(), "y": y.round(5).tolist(), "line": line}
                data.append(trace | {"name": label(name), "mode": "lines"})
        limits = [own[title].level if title in own else None for own in lines]
        for index, level in enumerate(dict.fromkeys(limits)):
            if level is None:
                continue
            what = lines[index][title].level_is
            whose = f" in {names[index]}" * (limits[0] != limits[1])
            across = {"x": [0, end / per_time], "y": [in_system(level, dimension, system)] * 2}
            name = label(f"{what}{whose}, {show(level, dimension, system)}")
            line = {"color": GREY, "width": 1.5, "dash": ("solid", "dot")[index]}
            data.append(across | {"name": name, "mode": "lines", "line": line, "hoverinfo": "skip"})
        if dimension is units.SHARE:
            frame["yaxis"]["range"] = [-4, 104]
        elif dimension is not units.TEMPERATURE:
            frame["yaxis"] |= {"rangemode": "tozero", "tickformat": ",~g"}
        figures += [Figure(title, data, frame)] * bool(data)
    return figures
