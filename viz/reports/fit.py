"""The report of a calibration or a backtest: one file that needs no network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from plant.base.wording import System, span
from viz.reports import fit_wording as wording
from viz.reports.fit_plots import Curves, figure_of
from viz.reports.page import report_template

_MOST_PLOTS = 40


def render_fit_report(
    record: Mapping[str, Any],
    curves: Sequence[Curves],
    split: float | None,
    clock: str,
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
        figures=[figure_of(by_name[name], split, clock, system) for name in plotted],
    )


def _when(instant: str | float) -> str:
    if isinstance(instant, str):
        return instant[:16].replace("T", " ") + " UTC" * instant.endswith("+00:00")
    return span(instant)
