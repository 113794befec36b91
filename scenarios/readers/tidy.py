"""Give trend logs back: as one tidy CSV, and as an account of what was understood."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from typing import TextIO

import numpy as np

from plant.base.errors import quoted
from plant.base.wording import aligned, as_cell, count, first_few, span
from scenarios.readers.dates import as_datetime, format_time
from scenarios.readers.series import Floats, Series, Stretch, all_times, gaps, markers, stuck
from scenarios.readers.trends import Trends
from scenarios.readers.unit_names import is_known

_CELLS_AT_ONCE = 1_000_000


def write_tidy(trends: Trends, file: TextIO) -> int:
    """Write a row for each instant and a column for each point, and return how many rows."""
    columns = list(trends.columns.values())
    time = all_times(columns)
    writer = csv.writer(file, lineterminator="\n")
    names = (f"{each.name} [{each.unit}]" if each.unit else each.name for each in columns)
    writer.writerow(["time [s]" if trends.clock == "elapsed" else "time", *map(as_cell, names)])
    fractions = bool((time % 1).any())
    for part in np.array_split(
        time, min(len(time), len(time) * len(columns) // _CELLS_AT_ONCE + 1)
    ):
        cells = [_cells(each, part) for each in columns]
        writer.writerows(zip(_stamps(trends, part, fractions), *cells, strict=True))
    return len(time)


def _stamps(trends: Trends, time: Floats, fractions: bool) -> list[str]:
    if trends.clock == "elapsed":
        return [f"{each:.15g}" for each in time.tolist()]
    precision = "microseconds" if fractions else "seconds"
    return [as_datetime(each, trends.zone).isoformat("T", precision) for each in time.tolist()]


def _cells(series: Series, time: Floats) -> list[str]:
    at = np.minimum(series.time.searchsorted(time), len(series.time) - 1)
    values = np.where(series.time[at] == time, series.values[at], np.nan).tolist()
    if series.coded:
        words = {value: as_cell(word) for word, value in series.states.items()}
        return [words.get(value, "") for value in values]
    return [f"{value:.15g}" if value == value else "" for value in values]


def describe(trends: Trends) -> Iterator[str]:
    """Lines on the period, on each point, and on all that was inferred or left out."""
    columns = list(trends.columns.values())
    first, last = min(each.time[0] for each in columns), max(each.time[-1] for each in columns)
    clock = {
        "utc": f"in {trends.zone}",
        "local": "in local time. No zone is stated; --timezone gives one",
        "elapsed": "of elapsed time. --log-start gives it a date",
    }[trends.clock]
    period = f"{moment(trends, first)} to {moment(trends, last)} {clock}"
    yield f"{count(len(columns), 'point')}, from {period}."
    rows = [("point", "unit", "values", "every", "lowest", "highest"), *map(_row, columns)]
    yield from aligned(rows, 2)
    yield from remarks(trends, columns)


def remarks(trends: Trends, columns: Iterable[Series]) -> Iterator[str]:
    """What a user should know of these points, and of the files, before relying on them."""
    # One finding for all the points that share it, or an outage would be told a hundred times.
    shared: dict[str, list[str]] = {}
    for series in columns:
        for finding in (*_findings(trends, series), *series.notes):
            shared.setdefault(finding, []).append(quoted(series.name))
    for finding, names in shared.items():
        yield f"{first_few(names, 3)}: {finding}"
    yield from trends.notes


def moment(trends: Trends, seconds: float) -> str:
    """A time on the logs' clock, as people write it."""
    return span(seconds) if trends.clock == "elapsed" else format_time(seconds, trends.zone)


def _row(series: Series) -> tuple[str, ...]:
    known = series.values[~np.isnan(series.values)]
    every = "change" if series.on_change else span(series.step) if series.step else "-"
    ends = [
        f"{end(known):.6g}" if known.size and not series.coded else "-" for end in (np.min, np.max)
    ]
    return series.name, series.unit or "-", f"{known.size:,}", every, *ends


def _findings(trends: Trends, series: Series) -> Iterator[str]:
    def longest(stretches: list[Stretch]) -> str:
        start, end = max(stretches, key=lambda each: each[1] - each[0])
        more = "; the longest is" if len(stretches) > 1 else ","
        return f"{more} from {moment(trends, start)} to {moment(trends, end)}."

    known = series.values[~np.isnan(series.values)]
    if not known.size:
        yield "No values."
        return
    if series.unit and not is_known(series.unit):
        yield f"{quoted(series.unit)} is not a known unit. Give one in the map's unit column."
    if series.coded:
        yield f"States, kept as words: {', '.join(quoted(word, 20) for word in series.states)}."
    elif any(not word[-1].isdigit() for word in series.states):
        pairs = (f"{word} is {value:g}" for word, value in series.states.items())
        yield f"States: {', '.join(pairs)}."
    elif not series.states and len(known) >= 24 and known.min() == known.max():
        yield "It never changes: a stuck sensor, unless it is a setting or the equipment is off."
    if series.on_change:
        yield "It seems to be logged on change, so each value holds until the next."
    if missing := gaps(series):
        yield count(len(missing), "gap") + longest(missing)
    if frozen := stuck(series):
        often = "once" if len(frozen) == 1 else f"{len(frozen):,} times"
        yield f"It looks stuck {often}{longest(frozen)}"
    for value, times in markers(series).items():
        yield (
            f"{value:g} is in {count(times, 'sample')}, and was kept. If it means no reading, "
            "put it in the map's invalid column."
        )
