"""Tell a table's header from the titles above it and the samples below it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

from scenarios.readers.cells import Row, looks_like_value
from scenarios.readers.dates import is_clock, is_dated
from scenarios.readers.headings import is_unit, parse_heading

_COUNT = re.compile(r"[-+]?[.,]?\d[\d.,:]*(e[-+]?\d+)? ?([ap]m|ms|s|sec|min|h|d)?", re.IGNORECASE)
_MAX_SUBHEADINGS = 8
_RUN = 3  # rows of samples in a row, which a block of particulars above the table seldom has


class Header(NamedTuple):
    titles: list[Row]
    names: Row | None
    below: list[Row]  # units, or more of the names
    start: int  # the index of the first row of samples
    keys: list[int]  # a row of samples has a time in one of these columns

    @property
    def units(self) -> Row:
        return next((row for row in self.below if _is_units_row(row)), Row(0, []))


def find_header(rows: list[Row]) -> Header | None:
    """The header, by a column that is named as the time; failing that, by where times begin."""
    dated = _first_run(rows, is_dated)
    named = _named(rows[: dated[0] + 1] if dated else rows, rows)
    if named:
        return named
    if not (found := dated or _first_run(rows, _COUNT.fullmatch, leading=True)):
        return None
    start, key = found
    last_value = max(key, *(i * looks_like_value(cell) for i, cell in enumerate(rows[start].cells)))
    at = start - 1
    if at > 0 and _is_units_row(rows[at]) and _could_name(rows[at - 1], key, last_value):
        at -= 1
    if at < 0 or not _could_name(rows[at], key, last_value):
        return Header(rows[:start], None, [], start, [key])
    return Header(rows[:at], rows[at], rows[at + 1 : start], start, [key])


def time_names(row: Row) -> list[int]:
    """The columns that a row names as times, if it is a row of names."""
    names = [i for i, c in enumerate(row.cells) if 0 < len(c) < 60 and not looks_like_value(c)]
    times = [i for i in names if parse_heading(row.cells[i]).is_time]
    if not times or len(row.filled) < 2 or any(is_dated(c) or is_clock(c) for c in row.filled):
        return []
    return times


def _named(candidates: list[Row], rows: list[Row]) -> Header | None:
    short: list[Header] = []
    for index, row in enumerate(candidates):
        if not (keys := time_names(row)):
            continue
        start = index + 1
        while start < min(len(rows), index + _MAX_SUBHEADINGS) and not _has_values(rows[start]):
            start += 1
        below = rows[index + 1 : start]
        if any(time_names(other) and not _is_units_row(other) for other in below):
            continue
        run = 0
        for other in rows[start : start + 50]:
            if time_names(other):
                break
            run += any(looks_like_value(other.cell(key)) for key in keys)
        header = Header(rows[:index], row, below, start, keys)
        if run >= _RUN:
            # A report of several points may well begin with one that has few samples.
            return next((h for h in short if _names(h) == row.filled), header)
        short += [header] * bool(run)
    return next((h for h in short if _names(h) == _names(short[-1])), None)


def _names(header: Header) -> list[str]:
    return header.names.filled if header.names else []


def _first_run(
    rows: list[Row], test: Callable[[str], object], leading: bool = False
) -> tuple[int, int] | None:
    """The first row and column from which cells pass a test, for some rows or to the end."""
    for index, row in enumerate(rows):
        filled = [i for i, cell in enumerate(row.cells) if cell]
        for key in filled[: 1 if leading else 12] if len(filled) > 1 else ():
            if not test(row.cells[key]) or (key and row.cells[filled[0]].endswith(":")):
                continue
            run = [bool(test(other.cell(key))) for other in rows[index : index + _RUN]]
            if all(run) or (len(rows) <= index + _RUN and sum(run) > 1):
                return index, key
    return None


def _has_values(row: Row) -> bool:
    return any(looks_like_value(cell) for cell in row.cells)


def _could_name(row: Row, key: int, last_value: int) -> bool:
    """Whether a row reaches over the samples, and is not a label with its value."""
    labelled = row.filled[0].endswith(":") and not row.cell(max(key, 1) + 1)
    return any(row.cells[max(last_value, 1) :]) and not labelled


def _is_units_row(row: Row) -> bool:
    """Whether a row holds units, or placeholders for them, rather than the columns' names."""
    if all(re.fullmatch(r"[-–\s]*|\[.*\]|\(.*\)", cell) for cell in row.cells):
        return True
    if row.filled[0].lower().strip("#: ") in ("unit", "units", "einheit"):
        return True
    times = [cell for cell in row.filled if parse_heading(cell).is_time]
    return any(map(is_unit, row.filled)) and all(map(is_unit, times))
