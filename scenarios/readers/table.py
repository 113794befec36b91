"""Find the table in a saved CSV or TSV: its separator, header, units and rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from plant.errors import InputError, quoted
from scenarios.readers.dates import MONTHS
from scenarios.readers.headings import Heading, is_unit, parse_heading

MAX_LINES = 500_000
MAX_COLUMNS = 10_000
MAX_CELLS = 10_000_000
MAX_TITLE_ROWS = 1000
MAX_SUMMARY_ROWS = 10

_SEPARATORS = "\t;|,"  # the comma is last because decimal commas imitate it
_MONTH = "|".join(name[:3] for name in MONTHS)
_VALUE = re.compile(
    r"(?!\d+ (rows|records|samples))([-+−]?[.,]?\d"
    rf"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (\d+ )?)?({_MONTH})[a-z]*\.?[ -]\d)",
    re.IGNORECASE,
)


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    """Cells as text, by column. Every column has one cell for each of `lines`."""

    headings: list[Heading]
    columns: list[tuple[str, ...]]
    lines: list[int]
    separator: str
    unterminated: bool  # the last row has no line ending, as in a file that was cut short
    notes: list[str]

    def error(self, row: int, column: int, cause: str, fix: str) -> InputError:
        """An error about one cell, whose text goes in front of `cause`."""
        cell, heading = self.columns[column][row], self.headings[column].text
        cause = f"{quoted(cell)} in column {quoted(heading)} {cause}"
        return InputError(cause, fix, f"line {self.lines[row]}")


def looks_like_value(cell: str) -> bool:
    """Whether a cell starts as a number or a date does, unlike a name or a label."""
    return _VALUE.match(cell) is not None


def find_table(text: str) -> Table:
    """The one table in `text`, without the titles above it or the summary below it."""
    if text.count("\n") > MAX_LINES:
        raise _too_large(f"{MAX_LINES:,} lines")
    lines = text.split("\n")
    if declared := re.match(r'"?sep=([^\w"])', lines[0], re.IGNORECASE):
        separator, lines[0] = declared[1], ""
    else:
        separator = _separator(lines)
    if text.count(separator) > MAX_CELLS:
        raise _too_large(f"{MAX_CELLS:,} cells")
    rows = list(_rows(lines, separator))
    header, units, start, key = _find_header(rows)

    notes = []
    body = rows[start:]
    if header is None:
        notes.append("The file has no header, so its columns are named by their position.")
    names = header.cells if header else [""] * len(body[0].cells)
    # A logger that is restarted writes its header again.
    kept = [
        row
        for row in body
        if row.cells not in (names, units) and (key > 0 or not row.cells[0].startswith("#"))
    ]
    if len(kept) < len(body):
        notes.append(f"Comments and repeated headers were skipped: {len(body) - len(kept)} in all.")
    if summary := _summary(kept, key):
        first = kept[-summary]
        label = quoted(next(filter(None, first.cells)), 30)
        notes.append(f"Line {first.line} ({label}) and any below it have no time, so were skipped.")
        del kept[-summary:]

    width = max(i for i, name in enumerate(names) if name or not header) + 1
    if width > MAX_COLUMNS or width * len(kept) > 2 * MAX_CELLS:
        raise _too_large(f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells")
    units = units + [""] * width
    return Table(
        headings=[parse_heading(names[i] or f"column {i + 1}", units[i]) for i in range(width)],
        columns=list(zip(*_squared(kept, width, separator), strict=True)),
        lines=[row.line for row in kept],
        separator=separator,
        unterminated=kept[-1].line == len(lines),
        notes=notes,
    )


def _too_large(limit: str) -> InputError:
    return InputError(
        f"the file has more than {limit}, which is the limit.",
        "Export a shorter period, a longer interval or fewer columns.",
    )


def _separator(lines: list[str]) -> str:
    """The first separator that splits values out of about as many rows as any other does."""
    filled = [line[:2000] for line in lines if line.strip()]
    sample = [re.sub(r'"([^"]?)[^"]*"', r"\1", line) for line in filled[:: len(filled) // 100 + 1]]
    scores = {
        separator: sum(
            any(looks_like_value(cell.strip()) for cell in line.split(separator))
            for line in sample
            if separator in line
        )
        for separator in _SEPARATORS
    }
    best = max(scores.values())
    return next((separator for separator, score in scores.items() if 2 * score > best), ",")


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell may span lines."""
    # The added blank line is a row of its own unless a quote is still open.
    reader = csv.reader(
        (line + "\n" for line in [*lines, ""]), delimiter=separator, skipinitialspace=True
    )
    line = 1
    try:
        for cells in reader:
            if cells and reader.line_num > len(lines):
                raise csv.Error
            cells = list(map(str.strip, cells))
            if any(cells):
                yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            "a quotation mark is never closed, or a cell is far too long.",
            "Close the quotation mark, or export the file again if it was cut short.",
            f"line {line}",
        ) from None


def _find_header(rows: list[Row]) -> tuple[Row | None, list[str], int, int]:
    """The header, the units under it, the index of the first data row, and the time's column.

    The header is the last row of names above the first row that has a value where the time is.
    """
    header: Row | None = None
    units: list[str] = []
    start, named_key = 0, None
    for index, row in enumerate(rows[:MAX_TITLE_ROWS]):
        filled = [i for i, cell in enumerate(row.cells) if cell]
        key = filled[0] if named_key is None else named_key
        wide_header = header is not None and any(header.cells[1:])
        if (len(filled) > 1 or wide_header) and _has_value(row, key):
            # Rows between a header that names the time and this one are data with a bad time.
            if header and wide_header and (named_key is not None or start == index):
                return header, units, start, key
            # Names that are numbers, such as those of racks, pass for values.
            above = rows[index - 1] if index and any(rows[index - 1].cells[1:]) else None
            return above, [], index, key
        times = [i for i in filled if parse_heading(row.cells[i]).is_time]
        values = any(looks_like_value(row.cells[i]) for i in filled)
        if wide_header and not values and _is_units_row(row, times):
            units, start = row.cells, index + 1
        elif times or not values:
            header, units, start = row, [], index + 1
            named_key = times[0] if times else None
    raise InputError(
        "no rows with a time and a value were found.",
        'Give a header such as "time [s],power [kW]", then one row for each sample, '
        "with commas, semicolons or tabs between the cells.",
    )


def _has_value(row: Row, column: int) -> bool:
    return column < len(row.cells) and looks_like_value(row.cells[column])


def _is_units_row(row: Row, times: list[int]) -> bool:
    """Whether a row holds units, or placeholders for them, rather than the columns' names."""
    if all(re.fullmatch(r"[-–\s]*|\[.*\]|\(.*\)", cell) for cell in row.cells):
        return True
    return any(map(is_unit, row.cells)) and all(is_unit(row.cells[i]) for i in times)


def _summary(rows: list[Row], key: int) -> int:
    """How many rows at the end are totals or remarks. A long run is bad data, not a summary."""
    for count, row in enumerate(rows[: -MAX_SUMMARY_ROWS - 2 : -1]):
        if _has_value(row, key):
            return count
    # Cells that are not times then fail, with their line, when the times are read.
    return 0


def _squared(rows: list[Row], width: int, separator: str) -> Iterator[list[str]]:
    """Each row at `width`. Only remarks may be absent from a row, or stand beyond the header."""
    needed = 1 + max((i for row in rows[:5] for i in range(width) if _has_value(row, i)), default=0)
    for line, cells in rows:
        if len(cells) < needed:
            raise InputError(
                f"the row is cut short: it has {len(cells)} of {width} cells.",
                "Complete or delete the row, or export the file again.",
                f"line {line}",
            )
        if any(map(looks_like_value, cells[width:])):
            commas = ", and write numbers without commas" if separator == "," else ""
            raise InputError(
                f"the row has more cells than the header, which has {width}.",
                f"Give every column a name{commas}.",
                f"line {line}",
            )
        yield cells if len(cells) == width else (cells + [""] * width)[:width]
