"""Read a column of numbers, with either decimal mark, thousands separators and units."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenarios.readers.headings import unit_name
from scenarios.readers.table import Table

_MISSING = re.compile(
    r"|[-–—?]+|[#\[]?(n/?a|n\.a\.|nan|null|none|no ?data|missing|nv)\]?|#[a-z/0]+[!?]", re.I
)
_CELL = re.compile(r"([-+]?[\d.,](?:[ '’]?[\d.,])*(?:[eE][-+]?\d+)?) ?([^\d\s.,:+/-][^:]*)?")
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+|[1-9]\d?({other}\d\d)+{other}\d{{3}})"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}


class Numbers(NamedTuple):
    values: NDArray[np.float64]  # NaN where a cell is empty or says that it has no data
    units: list[str]  # the unit written in each cell; no entries if no cell has one
    note: str = ""


def parse_numbers(table: Table, column: int) -> Numbers:
    """The numbers in a column. One decimal mark must fit every cell."""
    cells = table.columns[column]
    if table.separator == "," or _proven_mark(cells[:20]) == ".":
        try:
            values = np.array(cells, float)
        except ValueError:
            pass
        else:
            if np.isfinite(values).all():
                return Numbers(values, [])

    digits, units = zip(*map(_split, cells), strict=True)
    mark, note = _decimal_mark(table, column, digits)
    values = np.full(len(cells), math.nan)
    for row, text in enumerate(digits):
        if text is None:
            continue
        if (value := _value(text, mark)) is None:
            if _value(text, "," if mark == "." else ".") is None:
                fix = "Correct it, or empty the cell."
                raise table.error(row, column, "is not a number.", fix)
            cause = f'does not have "{mark}" as its decimal mark, as other cells do.'
            raise table.error(row, column, cause, "Write every number in the same way.")
        values[row] = value
    names = {unit: unit_name(unit) for unit in set(units)}
    return Numbers(values, [names[unit] for unit in units] if any(names) else [], note)


def _split(cell: str) -> tuple[str | None, str]:
    """The digits of a cell and its unit. The digits are None where the value is missing."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if len(cell) < 100 and (found := _CELL.fullmatch(cell)):
        return found[1], found[2] or ""
    return (None if _MISSING.fullmatch(cell) else ""), ""


def _value(digits: str, mark: str) -> float | None:
    if not _NUMBER[mark].fullmatch(digits):
        return None
    for separator in ("," if mark == "." else ".", " ", "'", "’"):
        digits = digits.replace(separator, "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _proven_mark(cells: Iterable[str | None]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for cell in cells:
        if cell and ("." in cell or "," in cell) and (digits := _split(cell)[0]):
            marks = [mark for mark in ".," if _value(digits, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def _decimal_mark(table: Table, column: int, digits: tuple[str | None, ...]) -> tuple[str, str]:
    """The column's decimal mark, and a note if it rests on custom rather than on evidence."""
    if mark := _proven_mark(digits):
        return mark, ""
    doubtful = (row for row, text in enumerate(digits) if text and _EITHER_WAY.fullmatch(text))
    if (row := next(doubtful, None)) is None:
        return ".", ""
    text = str(digits[row])
    # Where commas separate the cells, a point is a decimal point.
    if "." in text and table.separator == ",":
        return ".", ""
    if mark := _proven_mark(chain.from_iterable(other[:100] for other in table.columns)):
        return mark, ""
    if "." in text and table.separator != ";":
        return ".", f'Numbers such as "{text}" were read as having a decimal point.'
    whole, decimal = re.sub("[.,]", "", text), text.replace(",", ".")
    raise table.error(
        row,
        column,
        f"could be {whole} or {decimal}, and no other cell shows which.",
        f'Save the numbers without thousands separators, or write this one as "{text}0" '
        "if it has decimals.",
    )
