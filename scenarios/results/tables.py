"""Read a run folder's own CSV files back, though they may have been through a spreadsheet."""

from __future__ import annotations

import contextlib
import csv
import io
import math
import re
from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.base.log import Entry
from scenarios.results.files import EVENT_COLUMNS

TIME = "time [s]"


def read_points(text: str, end: float) -> tuple[list[str], Array]:
    """The headings and the numbers of points.csv, with the time first. An empty cell is NaN.

    A last line without an ending may have been cut within a number, so it is left out unless it is
    a whole row for the run's `end` [s].
    """
    if not text.endswith("\n"):
        with contextlib.suppress(InputError):
            headings, cells = read_points(text + "\n", end)
            if len(cells) and cells[-1, 0] > end - 1e-3:
                return headings, cells
        text = text[: text.rfind("\n") + 1] or text
    header, _, body = text.partition("\n")
    headings = header.split(",")
    if headings[0] == TIME and body.strip():
        try:  # as it was written, which may be hundreds of megabytes
            cells = np.loadtxt(io.StringIO(body), delimiter=",", comments=None, ndmin=2)
            if cells.shape[1] == len(headings):
                return headings, cells
        except ValueError:
            pass
    table = _Table(text)
    kept = [table.headings.index(TIME), *(i for i, h in enumerate(table.headings) if "." in h)]
    numbers = [np.array([table.number(row, column) for column in kept]) for row in table]
    return [table.headings[i] for i in kept], np.array(numbers).reshape(-1, len(kept))


def read_events(text: str) -> list[Entry]:
    """The rows of events.csv, by time."""
    table, log = _Table(text), []
    if missing := [name for name in EVENT_COLUMNS if name not in table.headings]:
        raise InputError(f"there is no column {quoted(missing[0])}.")
    time, source, equipment, count, action, reason = map(table.headings.index, EVENT_COLUMNS)
    for row in table:
        seconds, units = table.number(row, time), table.number(row, count)
        if not math.isfinite(seconds + units):
            raise InputError("this row has no time, or no count.", "", f"line {table.line}")
        # The quote in front kept a spreadsheet from taking the text for a formula.
        texts = (
            re.sub(r"^'(?=\s*[-=+@])", "", row[i]) for i in (source, equipment, action, reason)
        )
        who, what, did, why = texts
        log.append(Entry(0, seconds, who, what, did, why, int(units)))
    return sorted(log, key=lambda entry: entry.time)


class _Table:
    """Rows as wide as the header, which is the first line that has the time's heading."""

    def __init__(self, text: str) -> None:
        if (at := text.find(TIME)) < 0:
            raise InputError(f"there is no column {quoted(TIME)}.")
        start = text.rfind("\n", 0, at) + 1
        header, _, body = text[start:].partition("\n")
        separator = max(",;\t|", key=header.count)
        self._comma = separator != "," and re.search(r"\d,\d+\"?(?:[;\t|]|$)", body, re.M)
        self._above = text.count("\n", 0, start)
        lines = io.StringIO(text[start:])
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        self.headings = next(self._stripped())
        if TIME not in self.headings:
            raise InputError(f"there is no column {quoted(TIME)}.")

    @property
    def line(self) -> int:
        """Of the row that was read last."""
        return self._above + self._reader.line_num

    def _stripped(self) -> Iterator[list[str]]:
        try:
            for row in self._reader:
                yield [cell.strip() for cell in row]
        except csv.Error as error:
            raise InputError(f"this is not CSV ({error}).", "", f"line {self.line}") from None

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.headings)
        for row in filter(any, self._stripped()):
            if len(row) < width or any(row[width:]):
                cause = f"this row has {len(row)} cells, and there are {width} headings."
                raise InputError(cause, "", f"line {self.line}")
            yield row

    def number(self, row: list[str], column: int) -> float:
        """A cell's value. Where the decimal mark is a comma, a point might mark thousands."""
        cell = row[column].replace("−", "-")
        try:
            return float(cell.replace(".", "?").replace(",", ".") if self._comma else cell or "nan")
        except ValueError:
            if not cell:
                return math.nan
            cause = f"{quoted(cell)} under {quoted(self.headings[column])} is not a plain number."
            raise InputError(cause, "", f"line {self.line}") from None
