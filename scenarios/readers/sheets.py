"""Open a text file or a workbook as sheets of text, so that one reader serves both."""

from __future__ import annotations

import csv
import datetime
import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

from plant.base.errors import InputError, quoted, within
from scenarios.readers.text import decode, read_bytes

MAX_UNPACKED_BYTES = 2_000_000_000
_MOST_ROWS, _MOST_CELLS = 2**20, 50_000_000  # the first is Excel's own limit


class Sheet(NamedTuple):
    """Rows of cells, one row a line."""

    text: str
    place: str  # the file, and the sheet if there are several
    name: str  # what the user called it: the sheet's name, or else the file's
    typed: bool = False  # from a workbook: tabs part the cells, and a point is a decimal point


def read_sheets(path: Path, max_bytes: int) -> list[Sheet]:
    """A text file as one sheet, or each visible sheet of a workbook that holds anything."""
    with within(str(path)):
        data = read_bytes(path, max_bytes)
        if not (data.startswith(b"PK\x03\x04") and b"xl/" in data):
            return [Sheet(decode(data), str(path), path.stem)]
        texts = _workbook(data)
        if not texts:
            raise InputError("the workbook is empty.", "Check that it is the right file.")
    if len(texts) == 1:
        return [Sheet(text, str(path), path.stem, True) for text in texts.values()]
    return [
        Sheet(text, f"{path}, sheet {quoted(name)}", _named(name, path), True)
        for name, text in texts.items()
    ]


def _named(sheet: str, path: Path) -> str:
    unnamed = re.fullmatch(r"(sheet|tabelle|feuil|hoja|data) ?\d*", sheet, re.IGNORECASE)
    return f"{path.stem} {sheet}" if unnamed else sheet


def _workbook(data: bytes) -> dict[str, str]:
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_UNPACKED_BYTES:
            raise InputError("the workbook is too large.", "Save its sheets as CSV.")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and charts, which are not read
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            texts = {s.title: _text(s) for s in book.worksheets if s.sheet_state == "visible"}
    except InputError:
        raise
    except Exception:  # openpyxl passes on whatever the zip and XML libraries raise
        fix = "Open it in a spreadsheet, and save it as .xlsx or CSV."
        raise InputError("the workbook is damaged, or is not an .xlsx.", fix) from None
    return {name: text for name, text in texts.items() if text.strip('\t\n"')}


def _text(sheet: Any) -> str:
    sheet.reset_dimensions()  # exporters state them wrongly, which would lose rows
    out = io.StringIO()
    writer = csv.writer(out, delimiter="\t", lineterminator="\n")
    rows: list[list[str]] = []
    width = 0
    # Gaps come back filled, so one stray cell far away is a great many empty ones.
    for row in sheet.iter_rows():
        width = max(width, len(row))
        if len(rows) >= _MOST_ROWS or width * len(rows) > _MOST_CELLS:
            fix = "Delete any stray cells far from the table, or save the sheet as CSV."
            raise InputError(f"sheet {quoted(sheet.title)} is too large.", fix)
        rows.append([_cell(cell) for cell in row])
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return out.getvalue()


def _cell(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, float | int) and not isinstance(value, bool):
        if "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format or ""):
            return f"{100 * value:.13g}%"
        return repr(value)
    if isinstance(value, datetime.datetime):
        # A workbook keeps days as a float, which can fall a few milliseconds off the second.
        near = value + datetime.timedelta(milliseconds=5)
        return str(near.replace(microsecond=0) if near.microsecond <= 10_000 else value)
    return " ".join(str(value).split())
