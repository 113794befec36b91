"""Read a trace of IT load over time from a trend log."""

from __future__ import annotations

import fnmatch
import glob
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from plant.base.errors import InputError, quoted, suggest, within
from scenarios.readers.cells import looks_like_value
from scenarios.readers.layout import Channel
from scenarios.readers.options import TrendOptions
from scenarios.readers.samples import Samples, read_samples
from scenarios.readers.series import Floats, all_times, runs
from scenarios.readers.trends import open_log

MAX_GAP = 10  # consecutive samples with no value

Unit = Literal["W", "%", ""]
_UNITS: dict[str, tuple[Unit, float]] = {
    "W": ("W", 1.0),
    "kW": ("W", 1e3),
    "MW": ("W", 1e6),
    "%": ("%", 1.0),
    "": ("", 1.0),
}


@dataclass(frozen=True, eq=False)
class Trace:
    """Load against time, with no gaps."""

    time: Floats  # [s] from the first sample, strictly increasing
    values: Floats  # samples x columns, in `unit`
    columns: tuple[str, ...]
    unit: Unit  # empty if the file states none
    notes: tuple[str, ...]  # what was dropped, reordered or bridged


def read_trace(path: Path, column: str | None, timezone: str | None = None) -> Trace:
    """Read the columns that `column` names or matches as a glob, or the only one if it is None."""
    channels, notes = open_log(path, TrendOptions(timezone, in_scenario=True, elapsed_only=True))
    with within(str(path)):
        channels = select(channels, column)
    logs, loads, units = [], [], []
    for channel in channels:
        with within(channel.table.sheet.place):
            samples = read_samples(channel)
            load, unit = _load(samples)
        logs.append(samples.series)
        loads.append(load)
        units.append(unit)
    names = tuple(channel.heading.name for channel in channels)
    time = all_times(logs)
    with within(str(path)):
        for name, unit in zip(names, units, strict=True):
            if unit != units[0]:
                raise InputError(
                    f"the columns have different units: {quoted(names[0])} has "
                    f"{units[0] or 'none'} and {quoted(name)} has {unit or 'none'}.",
                    "Choose only the columns that hold the load, and state a unit for all or none.",
                )
        if len(time) < 2:
            raise InputError("there is only one sample.", "Give the load at two times or more.")

    notes += [note for channel in channels for note in channel.table.notes]
    notes += [note for log in logs for note in log.notes]
    if missing := sum(int(np.isnan(load).sum()) for load in loads):
        notes.append(f"Missing values were bridged from their neighbours: {missing} in all.")
    steps = np.diff(logs[0].time)
    if len(steps) >= 20 and logs[0].on_change:
        notes.append("It seems to be logged on change, yet its rows are joined by straight lines.")
    elif len(steps) >= 20 and steps.max() > MAX_GAP * np.median(steps):
        start = logs[0].time[steps.argmax()] - time[0]
        notes.append(f"The longest stretch with no rows is {steps.max():g} s, from {start:g} s.")
    values = [
        np.interp(time, log.time[~np.isnan(load)], load[~np.isnan(load)])
        for log, load in zip(logs, loads, strict=True)
    ]
    elapsed = np.round(time - time[0], 6)
    return Trace(elapsed, np.column_stack(values), names, units[0], tuple(dict.fromkeys(notes)))


def select(channels: list[Channel], wanted: str | None) -> list[Channel]:
    """The points that a name or a glob stands for, or the only one that has numbers."""
    numeric = [c for c in channels if any(map(looks_like_value, c.table.columns[c.column].sample))]
    names = [channel.heading.name for channel in numeric]
    if not numeric:
        raise InputError("there is no column of numbers beside the time.", "Add one.")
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
        [c for c in channels if c.heading.text == exact]
        or [c for c in channels if exact in (c.heading.name, *c.aliases)]
        or [c for c in channels if _matches(c, wanted)]
    )
    if not selected:
        alike = [n for n in names if fnmatch.fnmatchcase(n.lower(), wanted.lower())]
        fix = f'Did you mean "{_pattern(alike)}"?' if alike else suggest(wanted, names, "columns")
        raise InputError(f"no column matches {quoted(wanted)}.", fix)
    name, count = Counter(channel.heading.name for channel in selected).most_common(1)[0]
    if count > 1:
        raise InputError(
            f"{count} of the chosen columns are named {quoted(name)}.",
            "Rename them, or choose one by its whole heading.",
        )
    return selected


def _matches(channel: Channel, pattern: str) -> bool:
    return any(
        fnmatch.fnmatchcase(n, pattern) for n in (channel.heading.text, channel.heading.name)
    )


def _pattern(names: list[str]) -> str:
    """A glob for the largest family of numbered names, or else the first name."""
    stem, count = Counter(re.split(r"\d| \(", name)[0] for name in names).most_common(1)[0]
    if count == 1:
        return names[0]
    return glob.escape(stem.rstrip("[( ")) + "*"


def _load(samples: Samples) -> tuple[Floats, Unit]:
    """One point in W, in percent or with no unit, and NaN where it has no value."""
    series, missing = samples.series, missing_samples(samples)
    if series.unit not in _UNITS:
        cause = f"is in {quoted(series.unit)}, which is not a unit of load."
        samples.refuse(~missing, cause, "Choose columns in W, kW, MW or %.")
    unit, factor = _UNITS[series.unit]
    fix = "Correct it, or empty the cell if it stands for a missing value."
    samples.refuse(series.values < 0, "is negative.", fix)
    samples.refuse(series.values > 1e12 / factor, "is too large for a load.", fix)
    return series.values * factor, unit


def missing_samples(samples: Samples) -> np.ndarray:
    """The samples that have no value. It refuses more in a row than a straight line may bridge."""
    channel, series, rows = samples
    name, missing = quoted(channel.heading.text), np.isnan(series.values)
    if missing.all() or series.states:
        raise InputError(f"column {name} has no numbers.", "Fill it in, or choose other columns.")
    starts, ends = runs(missing).T
    if (longest := (ends - starts).max(initial=0)) > MAX_GAP:
        raise InputError(
            f"column {name} has no value for {longest} samples, "
            f"and at most {MAX_GAP} in a row are bridged.",
            "Fill them in, or delete the rows to accept a straight line across the gap.",
            f"line {channel.table.lines[rows[starts[(ends - starts).argmax()]]]}",
        )
    return missing
