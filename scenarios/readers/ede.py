"""Read a BACnet EDE file: the list of a building's objects that integrators hand over."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from plant.base.errors import InputError, quoted
from scenarios.readers.records import read_records
from scenarios.readers.unit_names import bacnet_unit, unit_name

_REQUIRED = {"object_name", "object_type", "object_instance"}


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
    """No instance has a fraction, so "41.001" can only be a spreadsheet's thousands."""
    digits = re.sub(r"[ ,.'\xa0\u202f](?=\d{3}(?!\d))|[.,]0{1,2}$", "", text)
    if not re.fullmatch(r"[0-9]{1,7}", digits):
        cause = f"{quoted(text)} in column {quoted(column)} is not an instance number."
        raise InputError(cause, "Correct it, or delete the row.", place)
    return int(digits)


def _unit(text: str) -> str:
    code = re.fullmatch(r"([0-9]{1,5})([.,]0+)?", text)
    return bacnet_unit(int(code[1])) if code else unit_name(text)
