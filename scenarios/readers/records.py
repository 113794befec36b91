"""Read a list that is kept in a spreadsheet, such as a point map or a BACnet EDE file."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from plant.base.errors import within
from scenarios.readers.cells import FORMULA_GUARD, Row
from scenarios.readers.grid import split_rows
from scenarios.readers.sheets import Sheet, read_sheets

MAX_BYTES = 100_000_000
_MAX_TITLE_ROWS = 100


class Records(NamedTuple):
    place: str
    columns: list[str]  # as `column_key` gives them
    rows: list[Row]  # without blank rows, comments and ruled lines
    separator: str


def column_key(heading: str) -> str:
    """A heading without its case, spaces or punctuation: "Word Order" is "word_order"."""
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


def read_records(path: Path, *headers: set[str]) -> Records | None:
    """The rows under the first line that has all the columns of one of `headers`, if any does."""
    for sheet in read_sheets(path, MAX_BYTES):
        found = [each for each in _lines(sheet) if any(set(each[2]) >= own for own in headers)]
        if found:
            # A lone cell above a wider header is a title.
            index, separator, columns = max(found, key=lambda each: sum(map(bool, each[2])) > 1)
            below = "".join(sheet.text.split("\n", index + 1)[index + 1 :])
            with within(sheet.place):
                rows = [
                    row
                    for row in split_rows(below, separator, index + 2, _tidy)
                    if not row.cells[0].startswith(("#", "```"))
                    and "".join(row.cells).strip("-:=")
                    and list(map(column_key, row.cells)) != columns
                ]
            return Records(sheet.place, columns, rows, separator)
    return None


def _lines(sheet: Sheet) -> Iterator[tuple[int, str, list[str]]]:
    """Each way to read one of the first lines as a header: its index, separator and columns."""
    for index, line in enumerate(sheet.text.split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS]):
        for separator in sorted(",;\t|", key=lambda each: each not in line):
            cells = next(csv.reader([line[:10_000]], delimiter=separator), [])
            yield index, separator, list(map(column_key, cells))


def _tidy(cell: str) -> str:
    return FORMULA_GUARD.sub("", unicodedata.normalize("NFC", cell).replace("\xa0", " ").strip())
