"""Read a run folder back, to look at. None of the code that it names is run."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from plant.base.arrays import INSTANT, Array
from plant.base.errors import InputError, quoted
from plant.base.log import Entry
from plant.base.wording import span
from scenarios.case import RunSpec, read_scenario
from scenarios.files.disk import accessing, refuse_newer
from scenarios.files.document import keys_of, validate
from scenarios.files.jobs import Job, read_jobs
from scenarios.files.output import FORMAT, recover
from scenarios.files.site import Site
from scenarios.readers.text import read_text
from scenarios.results import floor_record
from scenarios.results.files import EVENT_COLUMNS, input_digests
from scenarios.results.floor_record import FloorRecord

_MOST_BYTES = 600_000_000
_HEADING = re.compile(r"(\S+)(?:\s*\[(.*)\])?")
TIME = "time [s]"


@dataclass(frozen=True)
class StoredRun:
    """A run folder's contents. Values are in the units of points.csv."""

    site: Site
    jobs: tuple[Job, ...]
    summary: dict[str, Any]
    log: list[Entry]
    time: Array
    """Of the rows of points.csv [s]."""
    values: Array
    """Its cells, as (time, column)."""
    columns: dict[str, Array]
    """For each kind of point in it, each (building, unit)'s column, or -1."""
    record: FloorRecord | None
    notes: list[str] = field(default_factory=list)
    """What the folder lacks, in words for whoever looks at it."""

    def block(self, key: str) -> tuple[Array, Array]:
        """The times of a kind of point, and its values as (time, building, unit).

        They are those of points.csv if it has every unit, and else those of the replay record.
        What neither has is NaN.
        """
        columns = self.columns.get(key)
        if self.record and key in self.record.blocks and (columns is None or columns.min() < 0):
            return self.record.time, self.record[key]
        if columns is None:
            shape = self.site.points.units[key.partition(".")[0]].shape
            return self.time[:1], np.full((1, *shape), np.nan, np.float32)
        return self.time, np.where(columns < 0, np.nan, self.values[:, columns])


def read_run(folder: Path) -> StoredRun:
    """Everything in a run folder but its report."""
    recover(folder)
    summary = _read_summary(folder)
    for name in ("site.yaml", "scenario.yaml", "points.csv"):
        if not (folder / name).is_file():
            fix = _again(folder) if name == "points.csv" else "Copy the whole run folder."
            raise InputError(f"this run folder has no {name}.", fix, str(folder))
    _check_inputs(folder, summary.get("inputs"))
    scenario = read_scenario(folder / "scenario.yaml")
    site, given = replace(scenario.site, name=str(summary["site"])), scenario.given
    jobs = read_jobs(node.items("jobs") if (node := given.get("jobs")) else [], site)
    others = [key for key in given.section("") if key not in keys_of(RunSpec)]
    duration = validate(RunSpec, given.without(*others)).duration

    with _reading(folder / "points.csv") as text:
        headings, cells = read_points(text, duration)
        columns = find_columns(headings, site)
        time, values = _in_order(cells)
    notes = []
    match summary:
        case {"metrics": {"outside_model_s": int() | float() as end}}:
            pass
        case _:
            end = duration
    if time[-1] < end - 1e-3:
        notes.append(f"points.csv ends at {span(time[-1])} of a run of {span(duration)}.")
    if lacking := _lacking(columns, site, on_floor=False):
        notes.append(f"points.csv lacks some of the plant's points, such as {lacking}.")
    log = []
    if (folder / "events.csv").exists():
        with _reading(folder / "events.csv") as text:
            log = read_events(text)
    else:
        notes.append("The folder has no events.csv, so the log is empty.")
    try:
        record = _read_record(folder, summary, site)
    except InputError as error:
        record = None
        if _lacking(columns, site, on_floor=True):
            notes.append(
                f"Racks and rows were not recorded, but for any in points.csv: {floor_record.FILE} "
                f'{error.cause}. Give this folder to "twin run" to record them.'
            )
    return StoredRun(site, jobs, summary, log, time, values, columns, record, notes)


def _read_summary(folder: Path) -> dict[str, Any]:
    path, fix = folder / "summary.json", 'Name a folder that "twin run" wrote, such as runs/outage.'
    if not folder.is_dir():
        cause = (
            "this is a file, not a run folder." if folder.exists() else "there is no such folder."
        )
        raise InputError(cause, fix, str(folder))
    if not path.is_file():
        if inside := sorted(folder.glob("*/summary.json")):
            fix = f"Name one of the runs in it, such as {inside[0].parent}."
        cause = "this is not a whole run folder: it has no summary.json."
        raise InputError(cause, fix, str(folder))
    text = read_text(path, 50_000_000)
    try:
        summary = json.loads(text)
        refuse_newer(summary["format"], FORMAT, path)
        summary["verdict"] = [str(line) for line in summary["verdict"]]
        return summary | {key: str(summary[key]) for key in ("site", "scenario", "outcome")}
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, RecursionError):
        raise InputError("this is not the summary of a run.", fix, str(path)) from None


def _check_inputs(folder: Path, stored: object) -> None:
    """Refuse to show results beside inputs that did not give them."""
    if not isinstance(stored, dict):
        return
    with accessing(folder, "read"):
        changed = [
            name for name, now in input_digests(folder).items() if stored.get(name, now) != now
        ]
    if changed:
        cause = (
            f"the inputs have changed since the run ({', '.join(changed)}), so the results here "
            "are not theirs."
        )
        fix = f'Undo the change, or run them again: twin run "{folder}" --out NEW'
        raise InputError(cause, fix, str(folder))


def find_columns(headings: list[str], site: Site) -> dict[str, Array]:
    """The `columns` of a StoredRun, from the headings of its table."""
    points = site.points
    columns: dict[str, Array] = {}
    for column, heading in enumerate(headings[1:]):
        match = _HEADING.fullmatch(heading.strip())
        equipment, _, point = match[1].rpartition(".") if match else ("", "", "")
        kind, building, unit = points.places.get(equipment, ("", 0, 0))
        # What is not a point of this site is a column of the user's own, or of a later release.
        if match and (block := points.blocks.get(f"{kind}.{point}")):
            if (match[2] or "") != block.point.unit:
                cause = (
                    f"the column {quoted(heading)} should be in {block.point.unit or 'no unit'}."
                )
                raise InputError(cause)
            found = columns.setdefault(block.key, np.full(block.units.shape, -1))
            if found[building, unit] >= 0:
                raise InputError(f"there are two columns {quoted(heading)}.")
            found[building, unit] = column
    if not columns:
        raise InputError("none of its columns is a point of site.yaml.")
    return columns


def _in_order(cells: Array) -> tuple[Array, Array]:
    """The times and the values, by time."""
    cells = cells[np.isfinite(cells[:, 0])]
    if not len(cells):
        raise InputError("there are no rows.")
    order = np.argsort(cells[:, 0], kind="stable")
    time = cells[order, 0]
    if (twice := time[1:][np.diff(time) < INSTANT]).size:
        raise InputError(f"there are two rows for {twice[0]:g} s.")
    return time, cells[:, 1:].astype(np.float32)[order]


@contextmanager
def _reading(path: Path) -> Iterator[str]:
    """A file's text. An error in the block is put in that file, which a new run would replace."""
    text = read_text(path, _MOST_BYTES)
    try:
        yield text
    except InputError as error:
        place = ", ".join(filter(None, (str(path), error.place)))
        raise InputError(error.cause, _again(path.parent), place) from None


def _again(folder: Path) -> str:
    return f'To write it again: twin run "{folder}" --out NEW'


def _read_record(folder: Path, summary: dict[str, Any], site: Site) -> FloorRecord:
    if not (folder / floor_record.FILE).exists():
        raise InputError("is missing")
    record = floor_record.read_record(folder / floor_record.FILE, summary.get("metrics"))
    for key, (samples, _) in record.blocks.items():
        names = site.points.units.get(key.partition(".")[0])
        if names is not None and samples.shape[1:] != names.shape:
            raise InputError("does not fit site.yaml")
    return record


def _lacking(columns: dict[str, Array], site: Site, on_floor: bool) -> str:
    """The first point without a column, of the racks and rows or else of the plant.

    A release adds points at the end of their kind, so an older file is whole without those.
    """
    blocks, in_rows = site.points.blocks, {k: site.points.in_a_row(k) for k in site.points.kinds}
    last = {block.kind: n for n, (key, block) in enumerate(blocks.items()) if key in columns}
    for number, (key, block) in enumerate(blocks.items()):
        if number <= last.get(block.kind, number):
            absent = columns.get(key, np.full(block.units.shape, -1)) < 0
            if (absent := absent & (in_rows[block.kind] == on_floor)).any():
                return block.names(absent)[0]
    return ""


def read_points(text: str, end: float) -> tuple[list[str], Array]:
    """The headings and the numbers of points.csv, with the time first. An empty cell is NaN.

    A last line without an ending may have been cut within a number, so it is left out unless it is
    a whole row for the run's `end` [s].
    """
    if not text.endswith("\n"):
        with contextlib.suppress(InputError):
            headings, cells = read_points(text + "\n", end)
            if len(cells) and cells[-1, 0] > end - 1e-3:
                return headings, cells
        text = text[: text.rfind("\n") + 1] or text
    header, _, body = text.partition("\n")
    headings = header.split(",")
    if headings[0] == TIME and body.strip():
        try:  # as it was written, which may be hundreds of megabytes
            cells = np.loadtxt(io.StringIO(body), delimiter=",", comments=None, ndmin=2)
            if cells.shape[1] == len(headings):
                return headings, cells
        except ValueError:
            pass
    table = _Table(text)
    kept = [table.headings.index(TIME), *(i for i, h in enumerate(table.headings) if "." in h)]
    numbers = [np.array([table.number(row, column) for column in kept]) for row in table]
    return [table.headings[i] for i in kept], np.array(numbers).reshape(-1, len(kept))


def read_events(text: str) -> list[Entry]:
    """The rows of events.csv, by time."""
    table, log = _Table(text), []
    if missing := [name for name in EVENT_COLUMNS if name not in table.headings]:
        raise InputError(f"there is no column {quoted(missing[0])}.")
    time, source, equipment, count, action, reason = map(table.headings.index, EVENT_COLUMNS)
    for row in table:
        seconds, units = table.number(row, time), table.number(row, count)
        if not math.isfinite(seconds + units):
            raise InputError("this row has no time, or no count.", "", f"line {table.line}")
        # The quote in front kept a spreadsheet from taking the text for a formula.
        texts = (
            re.sub(r"^'(?=\s*[-=+@])", "", row[i]) for i in (source, equipment, action, reason)
        )
        who, what, did, why = texts
        log.append(Entry(0, seconds, who, what, did, why, int(units)))
    return sorted(log, key=lambda entry: entry.time)


class _Table:
    """Rows as wide as the header, which is the first line that has the time's heading."""

    def __init__(self, text: str) -> None:
        if (at := text.find(TIME)) < 0:
            raise InputError(f"there is no column {quoted(TIME)}.")
        start = text.rfind("\n", 0, at) + 1
        header, _, body = text[start:].partition("\n")
        separator = max(",;\t|", key=header.count)
        self._comma = separator != "," and re.search(r"\d,\d+\"?(?:[;\t|]|$)", body, re.M)
        self._above = text.count("\n", 0, start)
        lines = io.StringIO(text[start:])
        self._reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        self.headings = next(self._stripped())
        if TIME not in self.headings:
            raise InputError(f"there is no column {quoted(TIME)}.")

    @property
    def line(self) -> int:
        """The line number of the row that was read last."""
        return self._above + self._reader.line_num

    def _stripped(self) -> Iterator[list[str]]:
        try:
            for row in self._reader:
                yield [cell.strip() for cell in row]
        except csv.Error as error:
            raise InputError(f"this is not CSV ({error}).", "", f"line {self.line}") from None

    def __iter__(self) -> Iterator[list[str]]:
        width = len(self.headings)
        for row in filter(any, self._stripped()):
            if len(row) < width or any(row[width:]):
                cause = f"this row has {len(row)} cells, and there are {width} headings."
                raise InputError(cause, "", f"line {self.line}")
            yield row

    def number(self, row: list[str], column: int) -> float:
        """A cell's value. Where the decimal mark is a comma, a point might mark thousands."""
        cell = row[column].replace("−", "-")
        try:
            return float(cell.replace(".", "?").replace(",", ".") if self._comma else cell or "nan")
        except ValueError:
            if not cell:
                return math.nan
            cause = f"{quoted(cell)} under {quoted(self.headings[column])} is not a plain number."
            raise InputError(cause, "", f"line {self.line}") from None
