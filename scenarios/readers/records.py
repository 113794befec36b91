"""Read a list that is kept in a spreadsheet, such as a point map or a BACnet EDE file."""

from __future__ import annotations

import csv
import re
from pathlib import Path
from typing import NamedTuple

from plant.base.errors import InputError, quoted
from scenarios.readers.sheets import Sheet, read_sheets
from scenarios.readers.unit_names import bacnet_unit, unit_name

MAX_BYTES = 100_000_000
_MAX_TITLE_ROWS = 100
_LONGEST_CELL = 32_767  # as in Excel
_REQUIRED = {"object_name", "object_type", "object_instance"}


class Records(NamedTuple):
    place: str
    columns: list[str]  # as `column_key` gives them
    rows: list[tuple[int, list[str]]]  # each with its line, without blank rows and comments
    separator: str


def column_key(heading: str) -> str:
    """A heading without its case, spaces or punctuation: "Word Order" is "word_order"."""
    return re.sub(r"[\W_]+", "_", heading.lower()).strip("_")


def read_records(path: Path, required: set[str]) -> Records | None:
    """The rows under the first header that has all the `required` columns, if there is one."""
    for sheet in read_sheets(path, MAX_BYTES):
        for index, line in enumerate(sheet.text.split("\n", _MAX_TITLE_ROWS)[:_MAX_TITLE_ROWS]):
            for separator in ",;\t|":
                cells = next(csv.reader([line[:10_000]], delimiter=separator), [])
                if required <= set(columns := list(map(column_key, cells))):
                    rows = _rows(sheet, index + 1, separator)
                    rows = [row for row in rows if list(map(column_key, row[1])) != columns]
                    return Records(sheet.place, columns, rows, separator)
    return None


def _rows(sheet: Sheet, skipped: int, separator: str) -> list[tuple[int, list[str]]]:
    lines = [line + "\n" for line in [*sheet.text.split("\n")[skipped:], ""]]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], skipped + 1
    try:
        for cells in reader:
            if cells and (reader.line_num == len(lines) or max(map(len, cells)) > _LONGEST_CELL):
                raise csv.Error
            # The apostrophe is what keeps a cell such as "-a + b" from being run as a formula.
            cells = [re.sub(r"^'(?=[=+@-])", "", cell.strip()) for cell in cells]
            if any(cells) and not cells[0].startswith("#"):
                rows.append((line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error:
        cause = "a quotation mark is never closed, or a cell is far too long."
        raise InputError(
            cause, "Close it, or shorten the cell.", f"{sheet.place}, line {line}"
        ) from None
    return rows


class BacnetObject(NamedTuple):
    device: int
    type: str  # as written: a number or a name
    instance: int
    name: str
    description: str
    unit: str


def read_ede(path: Path) -> list[BacnetObject] | None:
    """The objects in a file, or None if it is not an EDE file."""
    if not (records := read_records(path, _REQUIRED)):
        return None
    devices = [c for c in records.columns if c.startswith("device") and "inst" in c]
    if not devices:
        fix = 'Add the column "device obj.-instance".'
        raise InputError("no column gives each object's device.", fix, records.place)
    objects = []
    for line, cells in records.rows:
        row = dict(zip(records.columns, cells, strict=False))
        if sum(map(bool, cells)) < 3:  # a remark or a total
            continue
        device, instance = (
            _whole(row.get(column, ""), column, f"{records.place}, line {line}")
            for column in (devices[0], "object_instance")
        )
        kind = re.sub(r"[.,]0+$", "", row.get("object_type", ""))
        unit = _unit(row.get("unit_code") or row.get("units") or row.get("unit") or "")
        name, description = row.get("object_name", ""), row.get("description", "")
        objects.append(BacnetObject(device, kind, instance, name, description, unit))
    return objects


def _whole(text: str, column: str, place: str) -> int:
    """Parse an instance number, in which "41.001" can only have a thousands separator."""
    digits = re.sub(r"[ ,.'\xa0\u202f](?=\d{3}(?!\d))|[.,]0{1,2}$", "", text)
    if not re.fullmatch(r"[0-9]{1,7}", digits):
        cause = f"{quoted(text)} in column {quoted(column)} is not an instance number."
        raise InputError(cause, "Correct it, or delete the row.", place)
    return int(digits)


def _unit(text: str) -> str:
    code = re.fullmatch(r"([0-9]{1,5})([.,]0+)?", text)
    return bacnet_unit(int(code[1])) if code else unit_name(text)
