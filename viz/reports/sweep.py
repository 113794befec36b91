"""The report of `twin sweep`, with its ride-through map."""

from __future__ import annotations

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, count, symbol
from scenarios.results.assumptions import premises
from scenarios.studies.sweep import Sweep
from scenarios.studies.trial import TrialResult
from viz.reports.categories import (
    CATEGORIES,
    FAILS,
    PASSING,
    UNDECIDED,
    category_of,
    legend_name,
    margin_in,
    method,
    resized_line,
)
from viz.reports.page import label, layout
from viz.reports.study import Figure, Part, StudyReport, Table

_MOST_MAPS = 24
# Beyond these, a cell has no room for its margin, and then for its sign.
_ROOM_FOR_MARGIN, _ROOM_FOR_SIGN = 8, 30
# A browser takes minutes to write in ten thousand cells.
_MOST_SIGNS = 1000
_MOST_TICKS = 15


def sweep_report(plan: Sweep, results: Sequence[TrialResult], system: System) -> StudyReport:
    """`results` are in the order of the plan's combinations."""
    case, tally = plan.case, Counter(map(category_of, results))
    passing = sum(tally[category] for category in PASSING)
    details = [("Caution", resized_line(plan.resized))] * bool(plan.resized)
    if tally[UNDECIDED]:
        fix = "had not settled at the end of the look-ahead, and are not counted as passing."
        details.append(("Undecided", f"{tally[UNDECIDED]:,} of them {fix}"))
    if unsteady := sum(bool(result.unsteady) for result in results):
        words = "the plant cannot hold its set point, even before any event"
        details.append(("Caution", f"in {count(unsteady, 'case')} {words}."))
    details += premises(case.site)
    maps, in_all = _maps(plan, results, system)
    notes = [
        f"A cell's number is the least margin to a limit, in {symbol(units.DIFFERENCE, system)}. "
        "Point at a cell for its verdict. Values are in the order given, and not to scale."
    ]
    notes += [f"These are the first {len(maps)} of {in_all:,} maps."] * (in_all > len(maps))
    rows = [[*v, r.brief[system]] for v, r in zip(plan.combinations, results, strict=True)]
    table = Table([*plan.vary, "Verdict"], rows, [not r.passed for r in results], "sweep.csv")
    return StudyReport(
        f"Sweep of {case.name} on {case.site.name}, over {', '.join(plan.vary)}",
        _answer(plan, results),
        "good" if passing == len(results) else "bad" if tally[FAILS] == len(results) else "caution",
        details,
        [Part("Ride-through map", notes, maps), Part("Every case", table=table)],
        method(case, len(results), list(plan.vary)),
    )


def _answer(plan: Sweep, results: Sequence[TrialResult]) -> str:
    tally = Counter(map(category_of, results))
    kinds = [category for category in PASSING if tally[category]]
    passing = sum(tally[category] for category in kinds)
    how = ", ".join(f"{tally[s]:,} " * (len(kinds) > 1) + s.words for s in kinds)
    how = f" ({how})" if len(kinds) > 1 else f" {how}".rstrip()
    which = _deciding(plan, results) if 0 < passing < len(results) else ""
    if undecided := tally[UNDECIDED]:
        which += f", and {undecided:,} {'is' if undecided == 1 else 'are'} undecided"
    return (
        f"{passing:,} of {count(len(results), 'case')} of {plan.case.name} on "
        f"{plan.case.site.name} {'passes' if passing == 1 else 'pass'}{how}{which}."
    )


def _deciding(plan: Sweep, results: Sequence[TrialResult]) -> str:
    """The values that pass, if one key alone decides."""
    holds = np.array([result.passed for result in results]).reshape(plan.shape)
    for axis, (key, values) in enumerate(plan.vary.items()):
        by_value = np.moveaxis(holds, axis, 0).reshape(len(values), -1)
        if (by_value == by_value[:, :1]).all():
            good = np.flatnonzero(by_value[:, 0])
            if len(good) <= 3:
                *most, last = (values[index] for index in good)
                return f": where {key} is {', '.join(most)}{' or ' * bool(most)}{last}"
            if good[-1] - good[0] == len(good) - 1 and _are_in_order(values):
                return f": where {key} is from {values[good[0]]} to {values[good[-1]]}"
    return ""


def _are_in_order(values: list[str]) -> bool:
    """Whether they are numbers in one unit that only rise, or only fall."""
    found = [match for value in values if (match := re.fullmatch(r"(-?\d+\.?\d*)(\D.*|)", value))]
    steps = np.sign(np.diff([float(match[1]) for match in found]))
    return len(found) == len(values) and len({m[2] for m in found}) == len(set(steps)) == 1


def _maps(plan: Sweep, results: Sequence[TrialResult], system: System) -> tuple[list[Figure], int]:
    """The two keys with most values are the axes. The rest have a map for each combination."""
    keys = sorted(plan.vary, key=lambda key: -len(plan.vary[key]))
    order = [list(plan.vary).index(key) for key in keys]
    grid = np.arange(len(results)).reshape(plan.shape).transpose(order)
    grid = grid.reshape(len(grid), grid.shape[1] if grid.ndim > 1 else 1, -1)
    others = itertools.product(*(plan.vary[key] for key in keys[2:]))
    figures = []
    for index, values in enumerate(itertools.islice(others, _MOST_MAPS)):
        title = ", ".join(f"{key} {value}" for key, value in zip(keys[2:], values, strict=True))
        figures.append(_map(plan, title, keys[:2], grid[:, :, index].T, results, system))
    return figures, grid.shape[2]


def _map(
    plan: Sweep,
    title: str,
    keys: list[str],
    grid: Array,
    results: Sequence[TrialResult],
    system: System,
) -> Figure:
    """`grid` holds the cases' numbers, as (row, column)."""
    rows, columns = grid.shape
    room = _ROOM_FOR_MARGIN * (1 if len(plan.vary) > 2 else 2)
    signed = max(rows, columns) <= _ROOM_FOR_SIGN and len(results) <= _MOST_SIGNS
    data: list[dict[str, Any]] = []
    legend = set(map(category_of, results))
    for category in (each for each in CATEGORIES if each in legend):
        cells = [
            [results[n] if category_of(results[n]) == category else None for n in row]
            for row in grid
        ]
        hover = [
            [
                label(f"{', '.join(plan.combinations[n])}: {r.brief[system]}") if r else ""
                for n, r in zip(numbers, row, strict=True)
            ]
            for numbers, row in zip(grid, cells, strict=True)
        ]
        text = [
            [
                category.sign
                + f" {margin_in(r, system):.1f}" * (columns <= room and bool(r.margins))
                if r
                else ""
                for r in row
            ]
            for row in cells
        ]
        data.append(
            {
                "type": "heatmap",
                "z": [[1 if result else None for result in row] for row in cells],
                "colorscale": [[0, category.colour], [1, category.colour]],
                "name": f"{category.sign} {legend_name(category)}",
                **({"text": text, "texttemplate": "%{text}"} if signed else {}),
                "textfont": {"color": category.ink, "size": 12},
                "hovertext": hover,
                "hovertemplate": "%{hovertext}<extra></extra>",
                "hoverongaps": False,
                "showscale": False,
                "showlegend": True,
                "xgap": 2 * signed,
                "ygap": 2 * signed,
            }
        )
    frame = layout(keys[0], keys[1] if len(keys) > 1 else "")
    frame["showlegend"] = True
    for axis, key in itertools.zip_longest(("xaxis", "yaxis"), keys):
        values = plan.vary[key] if key else []
        every = math.ceil(len(values) / _MOST_TICKS) or 1
        ticks = {"tickvals": list(range(0, len(values), every)), "showgrid": False}
        frame[axis] |= ticks | {"ticktext": [*map(label, values[::every])], "visible": bool(key)}
    return Figure(title, data, frame, height=100 + min(36 * rows, 520))
