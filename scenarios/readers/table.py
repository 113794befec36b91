"""Find the tables in a sheet: their headings and rows, without titles, remarks or summaries."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers import grid as grids
from scenarios.readers.cells import Cells, Row, Rows, common_decimal_mark, looks_like_value
from scenarios.readers.dates import is_dated, is_time_of_day
from scenarios.readers.header import (
    Header,
    find_header,
    labelled_name,
    name_columns,
    time_names,
    title_of,
)
from scenarios.readers.headings import Heading
from scenarios.readers.options import TrendOptions
from scenarios.readers.series import runs
from scenarios.readers.sheets import Sheet
from scenarios.readers.unit_names import is_known

_FEW = 4
BULK_SIZE = 2_000_000  # characters; below this, importing pandas takes longer than it saves
MAX_TITLE_ROWS = 3000
MAX_SUMMARY_ROWS = 10
_SUMMARY = re.compile(
    r"\W*((daily|weekly|monthly|grand|report|period) )?(min(imum)?|max(imum)?|average|avg|mean"
    r"|median|(sub)?total|sum|summary|statistics|peak|count|std\.? ?dev\w*|standard deviation"
    r"|mittelwert|durchschnitt|summe)s?( values?| statistics)?\W*",
    re.IGNORECASE,
)
TIME_FIX = 'Write every time in one way, such as "90", "0:01:30" or "2026-08-07 16:00:00".'


def find_horizontal_header(rows: list[Row]) -> int | None:
    """The index of a header that is mostly times, if there is one."""
    for index, (row, below) in enumerate(pairwise(rows[:30])):
        if (_mostly(row, is_dated) and not any(map(is_dated, below.cells[1:40]))) or (
            _mostly(row, is_time_of_day) and any(map(is_dated, below.cells[:10]))
        ):
            return index
    return None


def transposed(rows: list[Row], at: int) -> list[Row]:
    """A row for each time, from a row for each point or from a row for each day."""
    header, body = rows[at], rows[at + 1 :]
    dated = _mostly(header, is_dated)
    is_time = is_dated if dated else is_time_of_day
    times = [i for i, cell in enumerate(header.cells) if is_time(cell)]
    labels = range(times[0])
    if dated:
        names = [_heading(list(map(row.cell, labels))) for row in body]
        samples = ([row.cell(i) for row in (header, *body)] for i in times)
        return [Row(header.line, cells) for cells in (["time", *names], *samples)]
    clocks = {i: header.cells[i] for i in times}
    if clocks[times[-1]] in ("0:00", "00:00", "00:00:00"):
        clocks[times[-1]] = "24:00"  # each interval is named by its end
    return [
        *rows[:at],
        Row(header.line, [*map(header.cell, labels), "time", "value"]),
        *(
            Row(row.line, [*map(row.cell, labels), clock, row.cell(i)])
            for row in body
            for i, clock in clocks.items()
        ),
    ]


def _heading(labels: list[str]) -> str:
    name, *rest = labels or [""]
    return " ".join([name, *(f"[{cell}]" if is_known(cell) else cell for cell in rest)])


def _mostly(row: Row, test: Callable[[str], bool]) -> bool:
    cells = row.filled[:40]
    return sum(map(test, cells)) >= max(_FEW, 0.5 * len(cells))


class NoTableError(InputError):
    """A sheet holds no log, which is no error if another sheet does."""


@dataclass(frozen=True, eq=False)
class Table:
    """Cells by column. Every column has one cell for each of `lines`."""

    sheet: Sheet
    options: TrendOptions
    headings: list[Heading]
    columns: list[Cells]
    lines: Rows
    header: Header
    separator: str
    unterminated: bool  # the last row has no line ending, as in a file that was cut short
    notes: list[str] = field(default_factory=list)

    @cached_property
    def title(self) -> Heading | None:
        return title_of(self.header)

    @cached_property
    def mark(self) -> str | None:
        return common_decimal_mark((cells.sample for cells in self.columns), self.sheet.typed)

    def error(self, row: int, column: int, cause: str, fix: str) -> InputError:
        """An error about one cell, whose text goes in front of `cause`."""
        cell, heading = self.columns[column][row], self.headings[column].text
        cause = f"{quoted(cell)} in column {quoted(heading)} {cause}"
        return InputError(cause, fix, f"line {self.lines[row]}")

    def tolerate_flaw(self, flaw: InputError, note: str) -> str:
        """The note on a flaw that a log can live with. A scenario's input may have none."""
        if self.options.in_scenario:
            raise flaw
        return note


def find_tables(sheet: Sheet, options: TrendOptions) -> list[Table]:
    """The table in a sheet, or each of them if a report puts one point below another."""
    separator, text = ("\t", sheet.text) if sheet.typed else grids.find_separator(sheet.text)
    sheet = sheet._replace(text="")  # a table outlives its text, which may be very long
    whole = _read_block(text, separator, 1)
    if not (breaks := _table_starts(whole)):
        return [_table(sheet, options, separator, whole)]
    lines, blocks = text.split("\n"), []
    for first, end in pairwise([1, *breaks, len(lines) + 1]):
        part = "\n".join([*lines[first - 1 : end - 1], ""])
        with suppress(NoTableError):
            blocks.append(_read_block(part, separator, first))
    return [_table(sheet, options, separator, block) for block in blocks]


class _Block(NamedTuple):
    """A header and all the rows below it."""

    header: Header
    grid: grids.Grid
    timed: np.ndarray  # which rows are samples
    last: Row | None  # the last row, if it has no line ending


def _read_block(text: str, separator: str, line: int) -> _Block:
    remaining = grids.split_rows(text, separator, line)
    rows = list(islice(remaining, 60))
    across = find_horizontal_header(rows)
    if across is not None:
        grids.check_size(0, text.count(separator))
        rows = transposed([*rows, *remaining], across)
    header = find_header(rows)
    if not header or header.start + 20 > len(rows):
        rows += islice(remaining, MAX_TITLE_ROWS)
        header = find_header(rows[:MAX_TITLE_ROWS])
    if not header:
        raise NoTableError(
            "no rows with a time and a value were found.",
            'Give a header such as "time [s],power [kW]", then one row for each sample, '
            "with commas, semicolons or tabs between the cells.",
        )
    width, first = len(header.names.cells) if header.names else 1, rows[header.start].line
    if len(text) > BULK_SIZE and across is None:
        if grid := grids.grid_in_bulk(text, separator, first - line, first, width):
            tail = text[text.rfind("\n") + 1 :]
            last = next(grids.split_rows(tail, separator, grid.lines[-1]), None)
            return _Block(header, grid, _sample_rows(grid, header), last)
        grids.check_size(0, text.count(separator))
    rows += remaining
    unterminated = across is None and rows[-1].line == line + text.count("\n")
    grid = grids.grid_of(rows[header.start :], width)
    return _Block(header, grid, _sample_rows(grid, header), rows[-1] if unterminated else None)


def _sample_rows(grid: grids.Grid, header: Header) -> np.ndarray:
    """The rows of samples: those with a time, unless they stand under a label such as "Total"."""
    timed = np.logical_or.reduce([grid.columns[key].where(_could_be_time) for key in header.keys])
    for (first, start), (end, _) in pairwise([*runs(~timed).tolist(), (len(timed), 0)]):
        above = [row for row in map(grid.row, range(max(first, start - 5), start)) if row.filled]
        labels = [row for row in above if _SUMMARY.fullmatch(" ".join(row.filled))]
        if not labels or start == end:
            continue
        count = 1 + int(np.argmax(np.append(np.diff(grid.lines[start:end]) > 1, True)))
        if count <= MAX_SUMMARY_ROWS:
            timed[start : start + count] = False
        elif labels[-1] is above[-1]:  # with a header between, it is the name of a point
            raise InputError(
                f"the rows under {quoted(labels[-1].filled[0])} could be samples or a summary.",
                "Delete that line, and any rows of summary below it.",
                f"line {labels[-1].line}",
            )
    return timed


def _could_be_time(cell: str) -> bool:
    return (cell[4:5] == "-" and cell[0].isdigit()) or looks_like_value(cell) or is_dated(cell)


def _table_starts(block: _Block) -> list[int]:
    """The lines at which further tables begin: with other headings, or for another point."""
    header, grid, timed, _ = block
    names, breaks = header.filled, []
    for first, end in runs(~timed).tolist():
        if not first or end == len(timed):
            continue
        rows = [row for row in map(grid.row, range(first, min(end, first + 500))) if row.filled]
        headers = [row for row in rows if time_names(row)]
        retitled = headers and header.titles and rows[0] is not headers[0]
        if labelled_name(rows) or retitled or (headers and headers[0].filled != names):
            breaks.append(rows[0].line)
            names = headers[0].filled if headers else names
    return breaks


def _table(sheet: Sheet, options: TrendOptions, separator: str, block: _Block) -> Table:
    header, grid, timed, last = block
    if not timed.any():
        raise NoTableError("no row below the header has a time.", TIME_FIX)
    notes = _skipped_row_notes(block, options)
    if not header.names:
        notes.insert(0, "The file has no header, so its columns are named by position.")
    unterminated = last is not None and bool(timed[-1])
    if last and unterminated and timed.sum() > 1:
        above = grid.row(int(np.flatnonzero(timed)[-2])).cells
        if any(map(looks_like_value, above[len(last.cells) :])):
            if options.in_scenario:
                fix = "Complete or delete the row, or export the file again."
                raise InputError("the row is cut short.", fix, f"line {last.line}")
            notes.append(f"The last row, line {last.line}, is cut short and was skipped.")
            timed, unterminated = np.append(timed[:-1], False), False
    kept = np.flatnonzero(timed)
    rows = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] < len(kept) else kept
    columns = grid.columns if timed.all() else [cells.take(rows) for cells in grid.columns]
    headings, width = name_columns(header, len(columns)), len(columns)
    if header.names:
        width = 1 + max(i for i, h in enumerate(headings) if h.text != f"column {i + 1}")
    for cells in columns[width:]:
        if (extra := cells.where(looks_like_value)).any():
            commas = ", and write numbers without commas" if separator == "," else ""
            raise InputError(
                f"the row has more cells than the header, which has {width}.",
                f"Give every column a name{commas}.",
                f"line {grid.lines[rows][extra.argmax()]}",
            )
        if cells.sample:
            notes.append(f"A column with no heading was not read: {quoted(cells.sample[0], 30)}.")
    return Table(
        sheet,
        options,
        headings[:width],
        columns[:width],
        grid.lines[rows],
        header,
        separator,
        unterminated,
        notes,
    )


def _skipped_row_notes(block: _Block, options: TrendOptions) -> list[str]:
    """Notes on the rows that have no time."""
    header, grid, timed, _ = block
    untimed = np.flatnonzero(~timed)
    filled = np.zeros(len(untimed), bool)
    for cells in grid.columns:
        filled |= cells.take(untimed).where(bool)
    untimed, end = untimed[filled], np.flatnonzero(timed)[-1]
    summary, within = untimed[untimed > end], untimed[untimed < end]
    if len(summary) > MAX_SUMMARY_ROWS and (options.in_scenario or len(summary) > timed.sum()):
        summary, within = summary[:0], untimed
    known = [row.filled for row in (header.names, *header.below, *header.titles) if row]
    rows = [grid.row(index) for index in within[:10_000].tolist()]
    stray = [row for row in rows if row.filled not in known and row.filled[0][0] != "#"]
    notes = []
    if len(stray) < len(rows):
        notes.append(
            f"Comments and repeated headers were skipped: {len(rows) - len(stray)} in all."
        )
    valued = sum(any(map(looks_like_value, row.cells)) for row in stray)
    if stray and (options.in_scenario or valued * len(within) > timed.sum() * len(rows)):
        cause = f"{quoted(stray[0].cell(header.keys[0]))} is not a time."
        raise InputError(cause, TIME_FIX, f"line {stray[0].line}")
    if stray:
        count = len(within) - len(rows) + len(stray)
        notes.append(
            f"Rows with no time, or of a summary, were skipped: {count:,} in all, "
            f"from line {stray[0].line} ({quoted(stray[0].filled[0], 30)})."
        )
    if len(summary):
        first = grid.row(int(summary[0]))
        below = f" and {len(summary) - 1:,} below it hold" if len(summary) > 1 else " holds"
        label = quoted(first.filled[0], 30)
        notes.append(f"Line {first.line} ({label}){below} no samples.")
    return notes
