"""The report of a calibration or a backtest: one file that needs no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, in_system, span, symbol
from viz.reports import fit_wording as wording
from viz.reports.page import AXIS, layout, report_template, shaded
from viz.reports.plots import BLUE, GREY, ORANGE, extremes

_MOST_PLOTS = 40
_INK = "#1f2937"
# A line is broken where this many usual intervals pass without a sample.
_GAP = 10


def render_fit_report(
    record: Mapping[str, Any],
    curves: Sequence[Curves],
    split: float | None,
    system: System = "si",
) -> str:
    """The whole page, from the contents of fit.json or backtest.json."""
    scores = record.get("compared") or record["holdout"] or record["fit"]
    every = record.get("fit", {}) | scores
    # Where a kind of point has many, its worst stands for it.
    kinds = wording.by_kind(every).values()
    plotted = [name for names in kinds for name in (names[:1] if len(names) > 3 else sorted(names))]
    by_name = {each.name: each for each in curves}
    plotted = plotted[:_MOST_PLOTS]
    all_rows = [wording.score_row(name, score, system) for name, score in scores.items()]
    return report_template("fit.html", system, {"when": _when}).render(
        record=record,
        fitted=split is not None,
        headline=wording.headline(record),
        rejections=wording.rejections(record, system),
        parameters=[
            (wording.parameter_row(name, each, system), each)
            for name, each in wording.changed_first(record.get("parameters", {}))
        ],
        amount=partial(wording.amount, system=system, digits=4),
        errors=wording.filled(wording.SCORE_COLUMNS, wording.score_rows(scores, system)),
        all_errors=wording.filled(wording.SCORE_COLUMNS, all_rows),
        without_inputs=sum(score["samples_without_inputs"] for score in scores.values()),
        plots=[(name, every[name]) for name in plotted],
        points=len(every),
        figures=[
            figure_of(by_name[name], split, record["period"]["start"], system) for name in plotted
        ],
    )


def _when(instant: str | float) -> str:
    if isinstance(instant, str):
        return f"{datetime.fromisoformat(instant):%Y-%m-%d %H:%M %Z}".strip()
    return span(instant)


class Curves(NamedTuple):
    """One point, in the unit of the point list. `before` is the model before it was fitted."""

    name: str
    dimension: units.Dimension
    time: Array
    measured: Array
    modelled: Array
    before: Array


def figure_of(
    curves: Curves, split: float | None, start: str | float, system: System
) -> dict[str, Any]:
    """The point above its error, on the clock of `start`. The hold-out from `split` is shaded."""
    first = datetime.fromisoformat(start) if isinstance(start, str) else None
    offset = ((first and first.utcoffset()) or timedelta()).total_seconds()
    dimension, difference = curves.dimension, curves.dimension.difference
    gap = _GAP * np.median(np.diff(curves.time)) if len(curves.time) > 1 else np.inf

    def when(time: Array) -> list[Any]:
        """Plotly reads a date as milliseconds, and shows it in UTC."""
        return (((time + offset) * 1e3).round() if first else (time / 3600).round(5)).tolist()

    def line(name: str, values: Array, of: units.Dimension, **style: Any) -> dict[str, Any]:
        known = np.flatnonzero(~np.isnan(values))
        rows = known[extremes(values[known])]
        stretch = np.zeros(len(values), int)
        stretch[known[1:]] = np.cumsum(np.diff(curves.time[known]) > gap)
        shown = in_system(values[rows], of, system)
        x, y = when(curves.time[rows]), [float(f"{value:.5g}") for value in shown]
        breaks: list[Any] = np.flatnonzero(np.diff(stretch[rows]))[::-1].tolist()
        points: list[float | None] = list(y)
        for at in breaks:
            x.insert(at + 1, x[at])
            points.insert(at + 1, None)
        return {"name": name, "x": x, "y": points, "mode": "lines", "line": style}

    data = [line("measured", curves.measured, dimension, color=_INK, width=1)]
    if (np.abs(curves.before - curves.modelled) > 0).any():
        data.append(
            line("before the fit", curves.before, dimension, color=ORANGE, width=1, dash="dot")
        )
    data.append(
        line("modelled", curves.modelled, dimension, color=BLUE, width=1.5) | {"opacity": 0.85}
    )
    error = line(
        "measured − modelled", curves.measured - curves.modelled, difference, color=GREY, width=1
    )
    data.append(error | {"yaxis": "y2", "showlegend": False})

    ends = when(curves.time[[0, -1]])
    x_title = (first.tzname() or "") if first else "Time [h]"
    frame = layout(x_title, symbol(dimension, system))
    frame["hovermode"] = "x unified"
    frame["xaxis"] |= {
        "type": "date" if first else "linear",
        "anchor": "y2",
        "range": ends,
    }
    frame["yaxis"]["domain"] = [0.3, 1]
    title = {"text": f"error [{symbol(difference, system)}]".removesuffix(" []"), "standoff": 6}
    frame["yaxis2"] = AXIS | {"title": title, "domain": [0, 0.23], "zeroline": True}
    if split is not None and split < curves.time[-1]:
        frame["shapes"].append(shaded(when(np.array([split]))[0], ends[1]))
        place = {"xref": "paper", "x": 1, "xanchor": "right", "yref": "paper", "y": 1}
        text = {"text": "shaded: held out", "showarrow": False, "font": {"color": GREY}}
        frame["annotations"].append(place | text | {"yanchor": "bottom"})
    return {"data": data, "layout": frame}
