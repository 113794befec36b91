"""A plan of a building's rows, with each rack or cold aisle coloured by its peak temperature."""

from __future__ import annotations

from itertools import compress
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import System, show
from scenarios.results.outcome import Judged, Outcome
from scenarios.results.verdict import NOUNS

# From far below the limit up to it, growing darker all the way. Over the limit is red, and marked.
_RAMP = np.array([(236, 244, 250), (178, 214, 226), (240, 205, 120), (226, 140, 46)])
_OVER, _BLANK = "#b3261e", "#d9dce1"
# The scale runs from at least this far below the limit [K].
_SPAN = 10.0
_COLUMN, _RACK, _LEFT, _TOP = 26, 15, 52, 18


class Cell(NamedTuple):
    """A rectangle, in pixels."""

    x: int
    y: int
    width: int
    height: int
    colour: str
    mark: str
    label: str


class Plan(NamedTuple):
    """One limit's peaks in the building that came nearest to it."""

    title: str
    summary: str
    width: int
    height: int
    cells: list[Cell]
    texts: list[tuple[int, int, str]]
    scale: list[tuple[str, str]]


def plans(outcome: Outcome, system: System) -> list[Plan]:
    """A plan for each of the site's limits."""
    return [_plan(outcome, limit, system) for limit in outcome.limits]


def _plan(outcome: Outcome, limit: Judged, system: System) -> Plan:
    spec, points = outcome.case.site.short, outcome.case.site.points
    layout, building = spec.layout, int(outcome.peaks[limit.name].max(axis=1).argmax())
    letter, peaks = spec.buildings[building], outcome.peaks[limit.name][building]
    of_racks = limit.name != "cold_aisle"
    deep = layout.racks_per_row if of_racks else 1
    labels, spare = (
        [u.location.label for u in points.in_graph("rack" if of_racks else "aisle")],
        points.floor.is_spare(),
    )

    def degrees(value: float) -> str:
        return show(value, units.TEMPERATURE, system)

    # A rack without GPUs has only its coolant's temperature in their place.
    shown = np.ones(len(peaks), bool)
    if limit.name == "gpu" and outcome.has_gpus[building].any():
        shown = outcome.has_gpus[building] | (peaks > limit.limit)
    working = peaks[shown & ~spare] if of_racks else peaks
    coolest = min(limit.limit - _SPAN, np.floor(working.min(initial=limit.limit)) - 3)
    cells = []
    for index, peak in enumerate(peaks):
        row, place = divmod(index, deep)
        mark, note = ("!", ", over the limit") if peak > limit.limit else ("", "")
        if of_racks and outcome.tripped[building, index]:
            mark, note = "×", f"{note}, tripped"
        elif of_racks and outcome.off[building, index]:
            mark, note = mark or "o", f"{note}, off"
        elif of_racks and spare[index]:
            mark, note = mark or "s", f"{note}, spare"
        box = (_LEFT + row * _COLUMN, _TOP + place * _RACK, _COLUMN - 5, _RACK - 1)
        label = f"{letter}{labels[index]}: {degrees(peak) if shown[index] else 'no GPUs'}{note}"
        colour = _colour(peak, coolest, limit.limit) if shown[index] else _BLANK
        cells.append(Cell(*box, colour, mark, label))
    texts = [
        (_LEFT + r * _COLUMN + 10, 12, label)
        for r, label in enumerate(row.label for row in points.graph.rows)
    ]
    texts += [(24, 12, "row")]
    texts += [(24, _TOP + 11 + p * _RACK, f"rack {p + 1}") for p in range(deep) if of_racks]
    steps = np.linspace(coolest, limit.limit, 6)
    return Plan(
        title=f"Peak {NOUNS[limit.name]}"
        + f" in building {letter}, the warmest" * (len(spec.buildings) > 1),
        summary=_summary(peaks[shown], [letter + each for each in compress(labels, shown)], system),
        width=_LEFT + layout.rows * _COLUMN,
        height=_TOP + deep * _RACK + 2,
        cells=cells,
        texts=texts,
        scale=[
            *((_colour(t, coolest, limit.limit), degrees(t)) for t in steps),
            (_OVER, "over the limit"),
        ],
    )


def _summary(peaks: Array, labels: list[str], system: System) -> str:
    low, high = (
        f"{show(peaks[i], units.TEMPERATURE, system)} ({labels[i]})"
        for i in (peaks.argmin(), peaks.argmax())
    )
    return f"from {low} to {high}" if len(peaks) > 1 else high


def _colour(value: float, coolest: float, limit: float) -> str:
    if value > limit:
        return _OVER
    stops = np.linspace(coolest, limit, len(_RAMP))
    return "#" + "".join(f"{round(np.interp(value, stops, channel)):02x}" for channel in _RAMP.T)
