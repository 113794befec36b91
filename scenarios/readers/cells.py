"""The cells of a table: numbers in any notation, and columns that parse each distinct text once."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plant.base.units import plain_text
from scenarios.readers.dates import MONTH_PATTERN

# The commonest spellings of what `_MISSING` matches, for reading in bulk.
NO_VALUE = frozenset(
    ("", "-", "--", "---", "NaN", "nan", "NAN", "NA", "N/A", "[N/A]", "#N/A", "null", "NULL")
) | {"No Data"}
_MISSING = re.compile(
    r"|[-–—?*]+|[#\[<(]?(n/?a|n\.a\.|nan|null|none|no ?(data|value|sample)|data ?loss|missing|nv"
    r"|not (available|supported)|unavailable|unknown|undefined|\\n)[\]>)]?( ?[°%].*)?"
    r"|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_CELL = re.compile(r"([-+]?[\d.,](?:[ '’]?[\d.,])*(?:[eE][-+]?\d+)?) ?([^\d\s.,:+/-][^:]*)?")
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(\d*|[1-9]\d{{0,2}}([{other} '’]\d{{3}})+|[1-9]\d?({other}\d\d)+{other}\d{{3}})"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, other in ((".", ","), (",", r"\."))
}
# The apostrophe that keeps a cell such as "-10 riser" from being run as a formula.
FORMULA_GUARD = re.compile(r"^'(?=[=+@-])")
Rows = NDArray[np.intp]
_SAMPLE = 200
_VALUE = re.compile(
    r"(?!\d+ (rows?|records?|samples?))([-+−–]?[.,]?\d"
    rf"|((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? (\d+ )?)?({MONTH_PATTERN})[a-z]*\.?[ /-]\d)",
    re.IGNORECASE,
)


def split_number(cell: str) -> tuple[str | None, str]:
    """The digits of a cell and its unit. They are None if it is missing, and empty for a word."""
    if not cell.isascii():
        cell = plain_text(cell)
    if len(cell) < 100 and (found := _CELL.fullmatch(cell)):
        return found[1], found[2] or ""
    if found := re.fullmatch(r"'(-[\d.,]+)|\(([\d.,]+)\)", cell):  # as spreadsheets write negatives
        return found[1] or f"-{found[2]}", ""
    return (None if _MISSING.fullmatch(cell) else ""), ""


def number_of(digits: str, mark: str) -> float | None:
    """The value of digits that have this decimal mark, if they can have it."""
    if not _NUMBER[mark].fullmatch(digits):
        return None
    for separator in ("," if mark == "." else ".", " ", "'", "’"):
        digits = digits.replace(separator, "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def infer_decimal_mark(cells: Iterable[str | None]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for cell in cells:
        if cell and ("." in cell or "," in cell) and (digits := split_number(cell)[0]):
            marks = [mark for mark in ".," if number_of(digits, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None


def common_decimal_mark(columns: Iterable[list[str]], point_is_usual: bool) -> str | None:
    """The decimal mark that the columns' numbers prove, if they agree on one."""
    marks = set(map(infer_decimal_mark, columns)) - {None}
    if point_is_usual and "," not in marks:
        return "."
    return marks.pop() if len(marks) == 1 else None


def looks_like_value(cell: str) -> bool:
    """Whether a cell starts as a number or a date does, unlike a name or a label."""
    return _VALUE.match(cell) is not None


@lru_cache(maxsize=16)
def _spread(size: int) -> Rows:
    """Unevenly spaced rows: an even stride could meet the same point of a long table each time."""
    if size <= _SAMPLE:
        return np.arange(size)
    return np.unique((np.arange(_SAMPLE) * 0.6180339887 % 1 * size).astype(np.intp))


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


@dataclass(frozen=True, eq=False)
class Cells:
    """Each row's text is `texts[codes[row]]`, unless `numbers` has a value there."""

    texts: list[str]
    codes: Rows
    numbers: NDArray[np.float64] | None = None  # plain numbers, read in bulk
    mark: str = "."  # their decimal mark

    @classmethod
    def of(cls, cells: Iterable[str]) -> Cells:
        cells = list(cells)
        seen = {text: code for code, text in enumerate(dict.fromkeys(cells))}
        return cls(list(seen), np.fromiter(map(seen.__getitem__, cells), np.intp, len(cells)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, row: int) -> str:
        if self.numbers is not None and not np.isnan(number := self.numbers[row]):
            return self._written(number)
        return self.texts[self.codes[row]]

    def _written(self, number: float) -> str:
        """Unix microseconds keep their digits, or they would look rounded by a spreadsheet."""
        return format(number, ".0f" if 1e15 <= number < 1e20 else ".15g").replace(".", self.mark)

    def take(self, rows: Rows | slice) -> Cells:
        """Some of the rows, without the texts that only the others had."""
        numbers = None if self.numbers is None else self.numbers[rows]
        if len(self.texts) == 1:
            count = len(self.codes[rows])
            return Cells(self.texts, np.broadcast_to(np.intp(0), count), numbers, self.mark)
        codes = self.codes[rows]
        if len(codes) < len(self.texts):
            used, codes = np.unique(codes, return_inverse=True)
        else:
            present = np.bincount(codes, minlength=len(self.texts)) > 0
            used, codes = np.flatnonzero(present), (present.cumsum() - 1)[codes]
        return Cells([self.texts[code] for code in used.tolist()], codes, numbers, self.mark)

    def each(self, read: Callable[[str], Any]) -> NDArray[Any]:
        """What `read` makes of every row's text."""
        as_text = self.as_text
        return np.array([read(text) for text in as_text.texts])[as_text.codes]

    def where(self, test: Callable[[str], object]) -> NDArray[np.bool_]:
        """The rows that are plain numbers, or whose text passes a test."""
        found = np.fromiter(map(bool, map(test, self.texts)), bool, len(self.texts))[self.codes]
        return found if self.numbers is None else found | ~np.isnan(self.numbers)

    @cached_property
    def as_text(self) -> Cells:
        """The same cells, all as text."""
        if self.numbers is None:
            return self
        plain = ~np.isnan(self.numbers)
        distinct, which = np.unique(self.numbers[plain], return_inverse=True)
        codes = self.codes.copy()
        codes[plain] = which + len(self.texts)
        texts = list(map(self._written, distinct.tolist()))
        return Cells(self.texts + texts, codes).take(slice(None))

    @cached_property
    def sample(self) -> list[str]:
        """Cells that are not empty, from all over the column."""
        rows = _spread(len(self))
        found = [text for row in rows.tolist() if (text := self[row])]
        if 2 * len(found) < len(rows) < len(self):
            rows = np.flatnonzero(self.where(bool))
            found = [self[row] for row in rows[_spread(len(rows))].tolist()]
        return found

    def mostly(self, test: Callable[[str], object]) -> bool:
        """Whether over half of the cells that are not empty pass a test."""
        some = self.sample[:: len(self.sample) // 30 + 1]
        return 2 * sum(bool(test(text)) for text in some) > len(some)
