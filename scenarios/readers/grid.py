"""Cut text into rows and cells."""

from __future__ import annotations

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from plant.base.errors import InputError
from scenarios.readers.cells import (
    NO_VALUE,
    Cells,
    Row,
    Rows,
    common_decimal_mark,
    looks_like_value,
)

MAX_COLUMNS = 20_000
MAX_CELLS = 30_000_000  # of a table too irregular to be read in bulk
# No name or value is longer, and matching patterns against a cell can take its length squared.
LONGEST_CELL = 1000
_SEPARATORS = "\t;|,"  # the comma is last because decimal commas imitate it
_STAMPED = re.compile(
    r"(?m)^(?:\[?((?:\d{4}[-/]\d\d[-/]\d\d[T ]|\w{3} [ \d]\d )\d\d:\d\d:\d\d[\d.:+Z-]*)\]? +)?(.*)"
)
_WORD = re.compile(rf"[^\s{_SEPARATORS}]+")


class Grid(NamedTuple):
    """The rows from the first sample down, by column."""

    columns: list[Cells]
    lines: Rows

    def row(self, index: int) -> Row:
        return Row(int(self.lines[index]), [cells[index] for cells in self.columns])


def clean_cell(cell: str) -> str:
    """A cell without its padding. One that is cut can no longer pass for a number or a time."""
    cell = cell.strip()
    return cell if len(cell) <= LONGEST_CELL else cell[:LONGEST_CELL] + "…"


def sample_lines(text: str, count: int = 100) -> list[str]:
    """Some lines that are not blank, from all over a text."""
    if len(text) < 1000 * count:
        lines = [line for line in text.split("\n") if line.strip()]
        return lines[:: len(lines) // count + 1]
    starts = dict.fromkeys(
        text.find("\n", at) + 1 for at in range(0, len(text), len(text) // count)
    )
    return list(filter(str.strip, (text[at : text.find("\n", at)] for at in starts if at)))


def find_separator(text: str) -> tuple[str, str]:
    """A text's separator, and the text: with tabs put in if its columns were only lined up."""
    first = _STAMPED.match(text)
    if not (first and first[1]) or len(_WORD.findall(first[2])) < 2 or _has_number(first[2]):
        return _find_separator(text)
    # A tool's output with the time put in front of every line, its headings included.
    lines = _STAMPED.findall(text)
    separator, text = _find_separator("".join(f"{rest}\n" for _, rest in lines))
    times = ("time" if rest == first[2] else time * _has_number(rest) for time, rest in lines)
    rows = zip(times, text.split("\n"), strict=False)
    return separator, "\n".join(separator.join(row) if any(row) else "" for row in rows) + "\n"


def _has_number(line: str) -> bool:
    return any(map(looks_like_value, _WORD.findall(line)))


def _find_separator(text: str) -> tuple[str, str]:
    if declared := re.match(r'"?sep=([^\w"\n])[^\n]*', text, re.IGNORECASE):
        return declared[1], text[declared.end() :]
    lines = [line[:2000] for line in sample_lines(text)]
    # A spreadsheet that opened the file with another separator saves each line as one cell.
    wrapped = r'(?m)^"((?:[^"\n]|"")*[,;\t](?:[^"\n]|"")*)"[,;]*$'
    if 2 * sum(bool(re.match(wrapped, line)) for line in lines) > len(lines):
        text = re.sub(wrapped, lambda found: found[1].replace('""', '"'), text)
        lines = [line[:2000] for line in sample_lines(text)]
    sample = [re.sub(r'"([^"]?)[^"]*"', r"\1", line) for line in lines]
    scores = {
        separator: sum(
            any(looks_like_value(cell.strip()) for cell in line.split(separator))
            for line in sample
            if separator in line.rstrip(separator) or (len(line) < 40 and separator in line)
        )
        for separator in _SEPARATORS
    }
    best = max(scores.values())
    if 4 * best < len(sample) and 2 * sum(" " in line.strip() for line in sample) > len(sample):
        lined_up = "  " in sample[-1].strip() or "  " in sample[len(sample) // 2].strip()
        if not best or lined_up:
            return "\t", re.sub(r"(?<=\S) {2,}" if lined_up else r"(?<=\S) (?![\[(])", "\t", text)
    return next((separator for separator, score in scores.items() if 2 * score > best), ","), text


def split_rows(
    text: str, separator: str, first_line: int = 1, tidy: Callable[[str], str] = clean_cell
) -> Iterator[Row]:
    """The rows that are not blank. A quoted cell may span lines."""
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        for found in re.finditer(r".*\n|.+", text):
            yield found[0]
        ended = True  # the reader asks for more within a row only if a quote is still open

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if ended:
                raise csv.Error
            cells = list(map(tidy, cells))
            if any(cells):
                yield Row(line, cells)
            line = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            "a quotation mark is never closed, or a cell is far too long.",
            "Close the quotation mark, or export the file again if it was cut short.",
            f"line {line}",
        ) from None


def grid_of(rows: list[Row], width: int) -> Grid:
    """Rows as columns, of which there are at least `width`."""
    width = max(width, *(len(row.cells) for row in rows))
    check_size(width, width * len(rows))
    columns = [*zip_longest(*(row.cells for row in rows), fillvalue="")]
    columns += [("",) * len(rows)] * (width - len(columns))
    return Grid(list(map(Cells.of, columns)), np.array([row.line for row in rows], np.intp))


def check_size(columns: int, cells: int) -> None:
    if columns > MAX_COLUMNS or cells > MAX_CELLS:
        raise InputError(
            f"the table has over {MAX_COLUMNS:,} columns, or over {MAX_CELLS:,} cells in rows "
            "of unequal length.",
            "Export a shorter period, or fewer points to each file.",
        )


def grid_in_bulk(text: str, separator: str, skip: int, line: int, width: int) -> Grid | None:
    """The same from a long text, through pandas; None if its rows are too irregular for that.

    The first `skip` lines are passed over, and the next is numbered `line`.
    """
    import pandas as pd

    offset = 0
    for _ in range(skip):
        offset = text.index("\n", offset) + 1
    lines = [text[offset : text.find("\n", offset)], *sample_lines(text, 300)[3:]]
    try:
        rows = [next(csv.reader([s], delimiter=separator, skipinitialspace=True)) for s in lines]
    except csv.Error:
        return None
    width = max(width, *map(len, rows))
    check_size(width, 0)
    samples = [list(map(clean_cell, cells)) for cells in zip_longest(*rows, fillvalue="")]
    # With no one mark that is sure, numbers are left as text for the careful reader.
    mark = common_decimal_mark(samples, point_is_usual=separator == ",")
    # 1.76202E+09 stays text, since only its spelling shows a time that a spreadsheet has rounded.
    number = re.compile(rf"(?i)[-+]?(?!0\d)\d{{0,15}}[{mark or '.'}]?\d*(e-\d+|e\+?0*[0-8])?")
    textual = [
        index
        for index, cells in enumerate(samples)
        if not mark
        or 4 * sum(not number.fullmatch(c) and c not in NO_VALUE for c in cells) > len(cells)
    ]
    names = list(map(str, range(width)))
    data = io.BytesIO(text.encode())
    data.seek(len(text[:offset].encode()))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # stray words among numbers
            frame = pd.read_csv(
                data,
                sep=separator,
                decimal=mark or ".",
                names=names,
                dtype={names[i]: object for i in textual},
                na_values={names[i]: [] if i in textual else list(NO_VALUE) for i in range(width)},
                keep_default_na=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except (ValueError, OverflowError):
        return None
    if len(frame) != text.count("\n", offset) + (not text.endswith("\n")):
        return None  # a quoted cell spans lines
    data.close()
    columns = [
        _cells(frame[names[i]].to_numpy(), None if i in textual else mark) for i in range(width)
    ]
    return Grid(columns, np.arange(line, line + len(frame)))


def _cells(values: Any, mark: str | None) -> Cells:
    """A column as pandas gave it: numbers, text, or some of each."""
    import pandas as pd

    def distinct(texts: Any) -> tuple[list[str], Rows]:
        codes, found = pd.factorize(texts)
        return ["", *map(clean_cell, map(str, found.tolist()))], codes + 1

    if not mark:
        return Cells(*distinct(values)).take(slice(None))
    if values.dtype.kind in "fiu" and not np.isinf(values).any():
        blank = np.broadcast_to(np.intp(0), len(values))
        return Cells([""], blank, values.astype(float, copy=False), mark)
    if mark == ".":
        numbers = pd.to_numeric(values, errors="coerce").astype(float)
    else:
        numbers = np.array([np.nan if isinstance(v, str) else v for v in values], float)
    odd = ~np.isfinite(numbers)
    numbers[odd] = np.nan
    codes = np.zeros(len(values), np.intp)
    texts, codes[odd] = distinct(values[odd])
    return Cells(texts, codes, numbers, mark)
