"""What a shadow watched, as a run to play: an event, or else its last hour. It has no estimates."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.log import Entry
from plant.base.wording import count
from scenarios.engine.monitor import LIMITS
from scenarios.files.document import Node
from scenarios.files.site import read_site
from scenarios.readers import black_box as box
from scenarios.readers.series import Series, all_times
from scenarios.results.stored import TIME, StoredRun, find_columns, read_run

_WITHOUT_EVENT, _MOST_VALUES = 3600.0, 30_000_000


def read_playable(folder: Path) -> StoredRun:
    """A run's folder, an event's, or a shadow's, which plays its last event if it has one."""
    if not box.is_black_box(folder):
        return read_run(folder)
    notes = []
    if events := list(box.events_in(folder)):
        folder = events[-1]
        other = f"This is the last of {len(events):,} events. To play another, name its folder."
        notes += [other] * (len(events) > 1)
    about, recorded = box.about_event(folder), box.read_black_box(folder)
    site = read_site(Node.of(folder / box.SITE / "site.yaml", ""))
    with suppress(OSError, ValueError, TypeError, LookupError):
        name = (about or json.loads((folder / box.BUILDING).read_bytes()))["site"]
        site = replace(site, name=str(name))
    series = list(recorded.columns.values())
    time = all_times(series)
    time = time if about else time[time >= time[-1] - _WITHOUT_EVENT]
    if (stride := len(time) * len(series) // _MOST_VALUES + 1) > 1:
        time = time[::stride]
        notes.append(f"It is too long to play whole, so one sample in {stride} is shown.")
    try:
        columns = find_columns([TIME, *(f"{each.name} [{each.unit}]" for each in series)], site)
    except InputError as error:
        raise InputError(error.cause, "Restore its site from a copy.", str(folder)) from None
    summary = {
        "scenario": f"Event {folder.name}" if about else "The last hour",
        "outcome": "watched",
        "verdict": [
            f"Watched: {about['title'] if about else 'no event'}",
            *(f"Cause: {each}" for each in about.get("causes", ())[:10]),
            f"Measured: {count(len(series), 'point')}",
        ],
        "checks": [],
        "time_zero": recorded.zero,
    }
    values = np.column_stack([held(each, time).astype(np.float32) for each in series])
    for key in LIMITS.values():  # a building's worst is known where all its units are measured
        worst, own = f"it.max_{key.partition('.')[2]}", columns.get(key)
        if own is not None and worst not in columns:
            columns[worst] = values.shape[1] + np.arange(len(own))[:, None]
            values = np.hstack([values, np.where(own < 0, np.nan, values[:, own]).max(axis=2)])
    log = log_of(folder, time[0])
    return StoredRun(site, (), summary, log, time, values, columns, None, notes + recorded.notes)


def held(series: Series, time: Array) -> Array:
    """The last reading at or before each time."""
    latest = series.time.searchsorted(time, "right") - 1
    return np.where(latest < 0, np.nan, series.values[latest])


def log_of(folder: Path, start: float) -> list[Entry]:
    """The shadow's log from a time on, as far as its history has it."""
    keys = "source", "equipment", "action", "reason"
    rows = [row for _, rows in box.read_notes(folder, "log") for row in rows]
    log = [Entry(0, r["time"], *(str(r[key]) for key in keys), r["count"]) for r in rows]  # type: ignore[call-arg,arg-type]
    return sorted((each for each in log if each.time >= start), key=lambda each: each.time)
