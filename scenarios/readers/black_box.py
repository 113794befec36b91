"""Read the measurements in a shadow's data folder, or in the folder of one of its events.

The history also holds estimates, and repeats a reading until the next. Its notes of the kind
"measured" say which of its values were read from the building, and only those are given.
`twin/field/folder.py` lists the files, and `twin/live/history.py` gives the history's layout.
"""

from __future__ import annotations

import json
import math
import os
import sqlite3
import zlib
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from plant.base.errors import InputError
from plant.base.wording import count
from scenarios.readers.series import Floats, Series

FORMAT = 1
BUILDING, EVENT, EVENTS = "building.json", "event.json", "events"
HISTORY, SITE, REPORT = "history.sqlite", "site", "report.html"
# Older events are left out once this many values have been read.
_MOST_VALUES = 100_000_000
_THINNED_AFTER = 2 * 86400.0
_DAMAGED = (sqlite3.Error, zlib.error, ValueError, TypeError, LookupError, AttributeError)

Json = dict[str, Any]


@dataclass
class Recorded:
    """Times are seconds on the shadow's clock, and values are in the units of the point list."""

    zero: float | None = None
    """The Unix time at which that clock showed 0, unless it was the building's own."""
    columns: dict[str, Series] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def is_black_box(path: Path) -> bool:
    """Whether a shadow keeps this folder, or kept an event in it."""
    return any(os.path.isfile(path / name) for name in (BUILDING, EVENT))  # noqa: PTH113


def events_in(folder: Path) -> dict[Path, Json]:
    """Each event's folder and its event.json, oldest first. One that cannot be read is left out."""
    found = {}
    for path in folder.glob(f"{EVENTS}/*/{EVENT}"):
        if about := about_event(path.parent):
            found[path.parent] = about
    return dict(sorted(found.items(), key=lambda each: (each[1]["number"], each[0])))


def about_event(folder: Path) -> Json:
    """The contents of event.json. It is empty if that is missing, damaged or of a later format."""
    numbers, number = ("number", "began", "last", "format"), (int, float)
    try:
        about = json.loads((folder / EVENT).read_bytes())
        whole = all(isinstance(about[key], number) and math.isfinite(about[key]) for key in numbers)
        whole &= all(isinstance(about[key], str) for key in ("title", "history", "cut_short"))
        whole &= isinstance(about["causes"], list) and isinstance(about["closed"], bool)
        whole &= all(isinstance(each, str) for each in about["causes"])
        whole &= isinstance(about["time_zero"], (*number, type(None)))
    except (OSError, RecursionError, OverflowError, *_DAMAGED):
        return {}
    return about if whole and about["format"] <= FORMAT else {}


def read_black_box(folder: Path, keys: Collection[str] | None = None) -> Recorded:
    """Its history and its events together. `keys` are the kinds of point to read, if not all."""
    found, pieces = Recorded(), dict[str, list[Series]]()
    if aside := len(list(folder.glob("history-*.sqlite"))):
        found.notes.append(
            f"The clock went back {count(aside, 'time')}. Only what followed the last was read."
        )
    with _opened(folder) as db:
        era = next((body for _, body in _notes(db, "began")), "")
        if not (stretches := _notes(db, "measured")):
            cause = "it does not say which of its values were measured, as release 0.1.0 did not."
            fix = "Run twin shadow on it: what that adds can be read. /api/history has the rest."
            raise InputError(cause, fix, str(folder))
        zero = stretches[-1][1]["zero"]
        found.zero = None if zero is None else float(zero)
        size = _take(db, keys, found, pieces)
    for path, about in reversed(events_in(folder).items()):
        if about["history"] == era and size > _MOST_VALUES:
            found.notes.append(f"Event {path.name} is thinned out: name its folder to read it all.")
        elif about["history"] == era:
            with _opened(path) as db:
                size += _take(db, keys, found, pieces)
    for name, own in pieces.items():
        time, first = np.unique(np.concatenate([each.time for each in own]), return_index=True)
        values = _decimal(np.concatenate([each.values for each in own])[first])
        found.columns[name] = Series(name, own[0].unit, time, values)
    if any(np.ptp(each.time) > _THINNED_AFTER for each in found.columns.values()):
        found.notes.append("Outside events, older samples are sparser, which may show as gaps.")
    if not found.columns and keys is None:
        fix = "Let the shadow read the building first: its /health says what is wrong."
        raise InputError("it holds no readings yet.", fix, str(folder))
    found.notes = list(dict.fromkeys(found.notes))
    return found


def read_notes(folder: Path, kind: str) -> list[tuple[float, Any]]:
    """The time and the body of each note of a kind, such as "log" or "forecast"."""
    with _opened(folder) as db:
        return _notes(db, kind)


@contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    """Its history as it is now, whatever a shadow goes on to write."""
    path = folder / HISTORY
    # SQLite reads through files of its own beside the database, unless told that nobody writes.
    at_rest = not (os.access(folder, os.W_OK) or path.with_name(f"{HISTORY}-wal").exists())
    uri = f"{path.absolute().as_uri()}?mode=rw" + "&immutable=1" * at_rest
    try:
        with closing(sqlite3.connect(uri, uri=True)) as db:
            db.executescript("PRAGMA query_only = ON; BEGIN")
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError("it is of a later format.", "Upgrade ridethrough.", str(path))
            yield db
    except InputError:
        raise
    except _DAMAGED as error:
        fix = "Check that it is there and may be read, or restore it from a copy."
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            fix = "Stop the program that has it open, or start that shadow again."
        raise InputError(f"it cannot be read ({error}).", fix, str(path)) from None


def _notes(db: sqlite3.Connection, kind: str) -> list[tuple[float, Any]]:
    if not db.execute("SELECT 1 FROM sqlite_master WHERE name = 'notes'").fetchone():
        return []
    rows = db.execute("SELECT time, body FROM notes WHERE kind = ? ORDER BY time, id", (kind,))
    return [(float(time), json.loads(zlib.decompress(body))) for time, body in rows]


def _take(
    db: sqlite3.Connection,
    keys: Collection[str] | None,
    found: Recorded,
    pieces: dict[str, list[Series]],
) -> int:
    """Add one database's readings to the pieces of each point. Returns how many there were."""
    query = """SELECT time, {} FROM samples JOIN series ON id = series
        WHERE key = ? AND time <= ? ORDER BY time"""
    times = np.array([row[0] for row in db.execute(query.format(0), ("clock.time", math.inf))])
    stretches, size = _notes(db, "measured"), 0
    if stretches and (times <= stretches[0][0]).any():
        found.notes.append("What release 0.1.0 stored was left out: it mixes in estimates.")
    units_of = {
        name: str(block["in"])
        for _, measured in stretches
        for key, block in measured["blocks"].items()
        for name in block["points"]
        if keys is None or key in keys
    }
    ends = [*(start for start, _ in stretches[1:]), math.inf]
    for (start, measured), end in reversed(list(zip(stretches, ends, strict=False))):
        if not (time := times[(times > start) & (times <= end)]).size:
            continue
        if measured["zero"] != found.zero:
            found.notes.append("What was stored on another clock was left out.")
            continue
        read = {name for block in measured["blocks"].values() for name in block["points"]}
        for name in units_of.keys() - read:  # its last reading must not seem to hold
            gap = Series(name, units_of[name], time[:1], np.full(1, np.nan))
            pieces.setdefault(name, []).append(gap)
        for key, block in measured["blocks"].items():
            if keys is not None and key not in keys:
                continue
            rows = db.execute(query.format("data"), (key, end)).fetchall()
            latest = np.searchsorted([at for at, _ in rows], time, "right") - 1
            needed, latest = np.unique(latest, return_inverse=True)
            units = [point["unit"] for point in block["points"].values()]
            table = np.full((len(needed), len(units)), np.nan, np.float32)
            for at, row in enumerate(needed.tolist()):
                if row >= 0:
                    table[at] = unpacked(rows[row][1], block["size"])[units]
            for column, (name, point) in enumerate(block["points"].items()):
                values = table[latest, column]
                kept = _were_read(time, values, point["period"], point["shelf_life"])
                series = Series(name, units_of[name], time[kept], values[kept])
                pieces.setdefault(name, []).append(series)
                found.roles.setdefault(name, str(point["role"]))
                size += len(series.time)
    return size


def unpacked(data: bytes, size: int) -> Any:
    """The values in one row of a history, for a block of `size` units."""
    return np.frombuffer(data if len(data) == 4 * size else zlib.decompress(data), "<f4")


def _were_read(time: Floats, values: Floats, period: float, shelf_life: float) -> Any:
    """Each change, and one sample in each `period` [s] of those that a later reading bore out.

    Before a reading goes bad, its last value may have been served for its whole `shelf_life` [s].
    """
    if not period:
        return slice(None)
    bits = values.view("<u4")
    changed = np.append(True, bits[1:] != bits[:-1])
    starts, run = np.flatnonzero(changed), np.cumsum(changed) - 1
    left = np.append(time[starts[1:]], time[-1] + period)[run] - time
    goes_bad = np.append(np.isnan(values[starts[1:]]), False)[run]
    due = (np.diff(left // period, append=-1) != 0) | np.roll(changed, -1)
    borne_out = left >= np.where(goes_bad, shelf_life, period)
    return changed | (due & borne_out & (time - time[starts][run] >= period / 2))


def _decimal(values: Floats) -> Floats:
    """To the seven figures that were stored, so that 23.1 is not 23.100000381."""
    values = np.where(np.isfinite(values), values, np.nan).astype(float)
    scale = 10.0 ** (6 - np.floor(np.log10(np.fmax(np.abs(values), 1e-9))))
    return np.round(values * scale) / scale
