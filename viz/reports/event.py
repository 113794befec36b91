"""The report of an event that a shadow watched.

Every event has one, for good, so its plots are plain SVG: plotly would add 5 MB to each.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import Array
from viz.reports.page import report_template
from viz.reports.plots import extremes

_LEFT, _RIGHT, _TOP, _BOTTOM = 56, 548, 22, 200
_MOST_ROWS = 300


class Line(NamedTuple):
    """`kind` is "measured", "forecast" or "band". Time is from the start of the event [s]."""

    kind: str
    time: Array
    values: Array


class Chart(NamedTuple):
    """`limit` is infinity if it has none."""

    title: str
    note: str
    unit: str
    lines: Sequence[Line]
    limit: float


def render_event_report(charts: Sequence[Chart], span: tuple[float, float], **rest: Any) -> str:
    """The whole page. `span` is that of the plots' time axis [s]."""
    return report_template("event.html", "si", {}).render(
        charts=[(chart, _drawn(chart, *span)) for chart in charts],
        box=(_LEFT, _RIGHT, _TOP, _BOTTOM),
        most_rows=_MOST_ROWS,
        version=version("ridethrough"),
        **rest,
    )


def _ticks(low: float, high: float, most: int) -> Array:
    """Round numbers that enclose a range."""
    least = max(high - low, 1.0) / most
    size = 10 ** math.floor(math.log10(least))
    step = next(size * each for each in (1, 2, 5, 10) if size * each >= least)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)


def _drawn(chart: Chart, start: float, end: float) -> dict[str, Any]:
    values = np.concatenate([*(line.values for line in chart.lines), [chart.limit]])
    values = values[np.isfinite(values)]
    lowest = values.min() if chart.unit == "°C" else min(values.min(), 0.0)
    levels, end = _ticks(lowest, values.max(), 4), max(end, start + 60)

    def x(time: Any) -> Any:
        return np.interp(time, (start, end), (_LEFT, _RIGHT)).round(1)

    def y(value: Any) -> Any:
        return np.interp(value, levels[[0, -1]], (_BOTTOM, _TOP)).round(1)

    def path(line: Line) -> str:
        """It is broken where there is no value. A value that stands alone is a dot."""
        known = np.flatnonzero(np.isfinite(line.values))
        rows = known[extremes(line.values[known])]
        breaks = np.diff(np.cumsum(~np.isfinite(line.values))[rows], prepend=-1) > 0
        points = zip(breaks, x(line.time[rows]), y(line.values[rows]), strict=True)
        return "".join(f"M{a:g} {b:g}h0" if new else f"L{a:g} {b:g}" for new, a, b in points)

    minutes = [each for each in _ticks(start / 60, end / 60, 8) if start <= 60 * each <= end]
    return {
        "x": [(x(60 * each), f"{each:g}") for each in minutes],
        "y": [(y(each), f"{each:,.6g}") for each in levels],
        "start": x(0),
        "limit": y(chart.limit) if math.isfinite(chart.limit) else None,
        "paths": [(line.kind, path(line)) for line in chart.lines],
    }
