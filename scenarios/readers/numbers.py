"""Read a number with either decimal mark, thousands separators and a unit."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterable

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


def split_number(cell: str) -> tuple[str | None, str]:
    """The digits of a cell and its unit. They are None if it is missing, and empty for a word."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", re.sub("[º˚]", "°", cell)).replace("−", "-")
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


def proven_mark(cells: Iterable[str | None]) -> str | None:
    """The decimal mark of the first number that can be read in only one way."""
    for cell in cells:
        if cell and ("." in cell or "," in cell) and (digits := split_number(cell)[0]):
            marks = [mark for mark in ".," if number_of(digits, mark) is not None]
            if len(marks) == 1:
                return marks[0]
    return None
