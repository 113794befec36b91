"""The plots of two stored runs, one over the other."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, in_system, show, symbol
from scenarios.results.stored import StoredRun
from viz.reports.page import label, time_layout
from viz.reports.plots import BLUE, GREY, ORANGE, extremes
from viz.reports.study import Figure

# Each plot's title, its kind of point, how a site's units are combined, and its limit.
_Plots = tuple[tuple[str, str, Callable[..., Array], str], ...]
_PLOTS: _Plots = (
    ("Warmest cold aisle", "it.max_cold_temp", np.max, "cold_aisle"),
    ("Warmest rack inlet", "it.max_inlet_temp", np.max, "rack_inlet"),
    ("Hottest GPU", "it.max_gpu_temp", np.max, "gpu"),
    ("Primary supply", "primary.supply_temp", np.max, "throttle"),
    ("Emptiest tank (0 if shut)", "tank.charge", np.min, ""),
    ("Lowest power cap", "it.lowest_cap", np.min, ""),
    ("IT power", "it.power", np.sum, ""),
    ("Chillers' cooling", "chiller.cooling", np.sum, ""),
)
_LEAKS: _Plots = (("Leaks", "leaks.flow", np.sum, ""),)
_LINES = ({"color": BLUE, "width": 2.5}, {"color": ORANGE, "width": 2, "dash": "dash"})


def overlay(names: Sequence[str], runs: Sequence[StoredRun], system: System) -> list[Figure]:
    """With several buildings: the worst temperature or charge, and the total power or flow."""
    end = max(run.time[-1] for run in runs)
    leaked = any(run.summary["metrics"].get("spilled_l") for run in runs)
    figures = []
    for title, key, combine, limit in _LEAKS * leaked + _PLOTS:
        dimension = runs[0].site.points.blocks[key].point.dimension
        (frame, per_time), data = time_layout(end, symbol(dimension, system)), []
        for name, run, line in zip(names, runs, _LINES, strict=True):
            time, values = run.block(key)
            if key == "tank.charge":
                values = values * run.block("tank.in_service")[1]
            if values.size and np.isfinite(values).all():
                values = combine(values.astype(float), axis=(1, 2))
                keep = extremes(values)
                x, y = time[keep] / per_time, in_system(values[keep], dimension, system)
                trace = {"x": x.round(4).tolist(), "y": y.round(5).tolist(), "line": line}
                data.append(trace | {"name": label(name), "mode": "lines"})
        limits = [_level(run, limit) for run in runs]
        for index, level in enumerate(dict.fromkeys(limits)):
            if level is None:
                continue
            what = "throttle starts" if limit == "throttle" else "limit"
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


def _level(run: StoredRun, name: str) -> float | None:
    if name == "throttle":
        spec = run.site.short
        return spec.throttle_band[0] if spec.controllers.throttle.enabled else None
    return getattr(run.site.spec.limits, name) if name else None
