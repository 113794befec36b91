"""Read a trace of IT load over time from a CSV or TSV file."""

from __future__ import annotations

import fnmatch
import glob
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from plant.errors import InputError, quoted, suggest
from scenarios.readers.numbers import parse_numbers
from scenarios.readers.table import Table, find_table, looks_like_value
from scenarios.readers.text import read_text
from scenarios.readers.times import parse_times, time_columns

MAX_BYTES = 50_000_000
MAX_GAP = 10  # consecutive samples with no value

Unit = Literal["W", "%", ""]
_UNITS: dict[str, tuple[Unit, float]] = {
    "W": ("W", 1.0),
    "kW": ("W", 1e3),
    "MW": ("W", 1e6),
    "%": ("%", 1.0),
    "": ("", 1.0),
}
_DEVICE = re.compile(r"((gpu|point|host|device|node|rack)[ _.]?)?(index|id|uuid|name)", re.I)


@dataclass(frozen=True, eq=False)
class Trace:
    """Load against time, with no gaps."""

    time: NDArray[np.float64]  # [s] from the first sample, strictly increasing
    values: NDArray[np.float64]  # samples x columns, in `unit`
    columns: tuple[str, ...]
    unit: Unit  # empty if the file states none
    notes: tuple[str, ...]  # what was dropped, reordered or bridged


def read_trace(path: Path, column: str | None) -> Trace:
    """Read the columns that `column` names or matches as a glob, or the only one if it is None."""
    text = read_text(path, MAX_BYTES)
    try:
        return _parse(find_table(text), column)
    except InputError as error:
        place = f"{path}, {error.place}" if error.place else str(path)
        raise InputError(error.cause, error.fix, place) from None


def _parse(table: Table, column: str | None) -> Trace:
    clock = time_columns(table)
    time, note = parse_times(table, clock)
    notes = [*table.notes, note]
    selected = _select(table, clock, column)
    _check_one_device(table, selected)
    loads, units = zip(*(_load(table, index, notes) for index in selected), strict=True)
    names = tuple(table.headings[index].name for index in selected)
    for name, unit in zip(names, units, strict=True):
        if unit != units[0]:
            raise InputError(
                f"the columns have different units: {quoted(names[0])} has {units[0] or 'none'} "
                f"and {quoted(name)} has {unit or 'none'}.",
                "Choose only the columns that hold the load, and state a unit for all or none.",
            )
    values = np.column_stack(loads)
    if selected[-1] == len(table.columns) - 1:
        _check_last_cell(table, values[:, -1], notes)

    rows = _in_order(table, clock[-1], time, values, notes)
    time, values = np.round(time[rows] - time[rows[0]], 6), values[rows]
    _bridge(table, selected, rows, time, values, notes)
    steps = np.diff(time)
    if len(steps) >= 20 and steps.max() > MAX_GAP * np.median(steps):
        line = table.lines[rows[int(steps.argmax())]]
        notes.append(f"The longest stretch with no rows is {steps.max():g} s, after line {line}.")
    return Trace(time, values, names, units[0], tuple(dict.fromkeys(filter(None, notes))))


def _select(table: Table, clock: list[int], wanted: str | None) -> list[int]:
    headings = {i: h for i, h in enumerate(table.headings) if i not in clock}
    numeric = [
        i
        for i, heading in headings.items()
        if any(map(looks_like_value, table.columns[i]))
        and not (heading.is_time and len(heading.name) > 2)  # a second clock, but not "T"
    ]
    names = [headings[i].name for i in numeric]
    if not numeric:
        raise InputError("there is no column of numbers beside the time.", "Add the load as one.")
    if wanted is None:
        if len(numeric) == 1:
            return numeric
        raise InputError(
            f"there are {len(numeric)} columns of numbers, and none was chosen.",
            f"{suggest('', names, 'columns')} Give a name or a pattern, "
            f'such as column: "{_pattern(names)}".',
        )
    exact = " ".join(wanted.split())
    selected = (
        [i for i, h in headings.items() if h.text == exact]
        or [i for i, h in headings.items() if h.name == exact]
        or [
            i
            for i, h in headings.items()
            if (fnmatch.fnmatchcase(h.text, wanted) or fnmatch.fnmatchcase(h.name, wanted))
            and (any(table.columns[i]) or h.text != f"column {i + 1}")  # not padding
        ]
    )
    if not selected:
        alike = [n for n in names if fnmatch.fnmatchcase(n.lower(), wanted.lower())]
        fix = f'Did you mean "{_pattern(alike)}"?' if alike else suggest(wanted, names, "columns")
        raise InputError(f"no column of load matches {quoted(wanted)}.", fix)
    name, count = Counter(headings[i].name for i in selected).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} of the chosen columns are named {quoted(name)}.",
            "Rename them, or choose one by its whole heading.",
        )
    return selected


def _pattern(names: list[str]) -> str:
    """A glob for the largest family of numbered names, or else the first name."""
    stem, count = Counter(re.split(r"\d", name)[0] for name in names).most_common(1)[0]
    if count == 1:
        return names[0]
    return glob.escape(stem.rstrip("[( ")) + "*"


def _check_one_device(table: Table, selected: list[int]) -> None:
    """Devices that take turns in one column, as nvidia-smi logs them, would read as a sawtooth."""
    for index, (heading, cells) in enumerate(zip(table.headings, table.columns, strict=True)):
        if index in selected or not _DEVICE.fullmatch(heading.name):
            continue
        if 1 < len(set(cells)) <= len(cells) / 2:
            raise InputError(
                f"the rows belong to {len(set(cells))} devices, by column {quoted(heading.text)}.",
                "Give each device a column of its own, or keep the rows of only one.",
            )


def _load(table: Table, column: int, notes: list[str]) -> tuple[NDArray[np.float64], Unit]:
    """One column in W, in percent or with no unit, and NaN where it has no value."""
    values, in_cells, note = parse_numbers(table, column)
    notes.append(note)
    heading = table.headings[column]
    present = np.flatnonzero(~np.isnan(values))
    if not present.size:
        raise InputError(
            f"column {quoted(heading.text)} has no values.", "Fill it in, or choose other columns."
        )
    units = [in_cells[row] or heading.unit for row in present] if in_cells else [heading.unit]
    first_unit = heading.unit or units[0]
    for unit in dict.fromkeys([first_unit, *units]):
        row = int(present[units.index(unit) if unit in units else 0])
        if unit not in _UNITS:
            cause = f"is in {quoted(unit)}, which is not a unit of load."
            raise table.error(row, column, cause, "Choose columns in W, kW, MW or %.")
        if _UNITS[unit][0] != _UNITS[first_unit][0]:
            cause = f"does not have the unit of the rest, which is {first_unit or 'none'}."
            raise table.error(row, column, cause, "State one unit, in the header.")
    with np.errstate(over="ignore"):
        values[present] *= [_UNITS[unit][1] for unit in units]
    for bad, cause in ((values < 0, "is negative."), (values > 1e12, "is too large for a load.")):
        if bad.any():
            fix = "Correct it, or empty the cell if it stands for a missing value."
            raise table.error(int(bad.argmax()), column, cause, fix)
    return values, _UNITS[first_unit][0]


def _check_last_cell(table: Table, values: NDArray[np.float64], notes: list[str]) -> None:
    """A file cut inside its last number still parses, but as a tenth of the value or less."""
    above = values[-11:-1][~np.isnan(values[-11:-1])]
    if not table.unterminated or not above.size or values[-1] >= above.min() / 5:
        return
    # A short file was probably typed, and may well end on a drop to nothing.
    if len(values) <= 10:
        notes.append("The last value is low or absent and has no line ending: it may be cut short.")
        return
    raise table.error(
        -1,
        -1,
        "looks cut short: the file ends there, with no line ending.",
        "Delete the row, or add a line ending after it if it is right.",
    )


def _in_order(
    table: Table,
    clock: int,
    time: NDArray[np.float64],
    values: NDArray[np.float64],
    notes: list[str],
) -> NDArray[np.intp]:
    """The rows to keep, oldest first and one for each time."""
    if (absurd := ~(np.abs(time) < 1e12)).any():
        raise table.error(int(absurd.argmax()), clock, "is too large for a time.", "Correct it.")
    rows = np.argsort(time, kind="stable")
    repeats = np.flatnonzero(np.diff(time[rows]) < 2e-6)
    for earlier, later in zip(rows[repeats], rows[repeats + 1], strict=True):
        if not np.array_equal(values[earlier], values[later], equal_nan=True):
            raise table.error(
                int(later),
                clock,
                f"is also the time on line {table.lines[earlier]}, which has a different load.",
                "Give each row its own time: with seconds, and in UTC if the clocks changed. "
                "For a step, put the two rows a second apart.",
            )
    if repeats.size:
        line = table.lines[rows[repeats[0] + 1]]
        notes.append(f"Repeated rows were dropped: {repeats.size} in all, from line {line}.")
        rows = np.delete(rows, repeats + 1)
    if len(rows) < 2:
        raise InputError("there is only one sample.", "Give the load at two times or more.")
    backwards = np.diff(rows) < 0
    if backwards.all():
        notes.append("The rows ran newest first, and were reversed.")
    elif backwards.any():
        line = table.lines[rows[int(backwards.argmax())]]
        notes.append(f"The rows were sorted by time; line {line} is one that was out of order.")
    return rows


def _bridge(
    table: Table,
    selected: list[int],
    rows: NDArray[np.intp],
    time: NDArray[np.float64],
    values: NDArray[np.float64],
    notes: list[str],
) -> None:
    """Fill short gaps in `values`: by a straight line, or at either end by the nearest value."""
    missing = np.isnan(values)
    for index in np.flatnonzero(missing.any(axis=0)):
        gaps = missing[:, index]
        edges = np.flatnonzero(np.diff(gaps, prepend=False, append=False))
        starts, lengths = edges[::2], edges[1::2] - edges[::2]
        if lengths.max() > MAX_GAP:
            raise InputError(
                f"column {quoted(table.headings[selected[index]].text)} has no value for "
                f"{lengths.max()} samples, and at most {MAX_GAP} in a row are bridged.",
                "Fill them in, or delete the rows to accept a straight line across the gap.",
                f"line {table.lines[rows[starts[lengths.argmax()]]]}",
            )
        values[gaps, index] = np.interp(time[gaps], time[~gaps], values[~gaps, index])
    if missing.any():
        line = table.lines[rows[int(missing.any(axis=1).argmax())]]
        notes.append(
            f"Missing values were bridged from their neighbours: {missing.sum()} in all, "
            f"from line {line}."
        )
