"""The IT side's own identifiers for the racks, which DSX Exchange needs both sides to share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from plant.base.errors import InputError, quoted, suggest
from scenarios.readers.records import read_records


def read_rack_ids(path: Path, racks: Sequence[str]) -> dict[str, str]:
    """The identifier of each of these racks. One that the file leaves out keeps its label."""
    if not (records := read_records(path, {"rack", "id"})):
        fix = 'Begin it with "rack,id", and give a line for each rack, as in "A011,pod1-r05".'
        raise InputError("it has no columns called rack and id.", fix, str(path))
    found: dict[str, str] = {}
    for line, row in records.rows:
        cells, place = (
            dict(zip(records.columns, row, strict=False)),
            f"{records.place}, line {line}",
        )
        rack, name = cells.get("rack", ""), cells.get("id", "")
        if rack not in racks:
            cause = f"{quoted(rack)} is not a rack of this site."
            raise InputError(cause, suggest(rack, racks, "racks"), place)
        if rack in found or not name or any(row[len(records.columns) :]):
            fix = "Give it on one line, in quotes if it holds a comma."
            raise InputError(f"{rack} needs exactly one id.", fix, place)
        if re.fullmatch(r"\d[.,]\d+E\+\d+", name):
            cause = f"a spreadsheet has rounded the id to {quoted(name)}."
            raise InputError(cause, "Format the column as text, and enter it again.", place)
        found[rack] = name
    ids, owners = {rack: found.get(rack, rack) for rack in racks}, dict[str, str]()
    for rack, name in ids.items():
        if owners.setdefault(name, rack) != rack:
            cause = f"{owners[name]} and {rack} would both be {quoted(name)}."
            raise InputError(cause, "Give each rack an id of its own.", records.place)
    return ids
