"""The racks' load changes: to a value, or along a trace.

100% is a rack's rated power. A trace gives the shape of the load, not its size: its columns are
dealt to the selected racks in equal blocks, in order, and one value in the trace stands for 100%.
"""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import model_validator

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, within
from plant.base.spec import bounded, key
from plant.base.wording import count, figure, show, span
from scenarios.events.base import Action, Event, Stage, rises
from scenarios.files.document import Node
from scenarios.files.named_files import reading_named_log
from scenarios.readers.dates import find_zone
from scenarios.readers.text import file_version
from scenarios.readers.trace import Trace, read_trace

if TYPE_CHECKING:
    from scenarios.files.site import Site

_HIGHEST, _SAME_LOAD = 1.5, 0.002
# Assumed: the load, the load in a dip, and the seconds between dips and in each.
_CYCLES = {"training": (1.0, 0.3, 1800.0, 30.0), "burn_in": (1.1, 0.15, 600.0, 120.0)}


class Load(Event):
    """The load of compute racks changes. Warm spares stay idle."""

    word = "load"
    target: str = key("*", 'A glob of racks\' labels, such as "A07*".')
    value: float | None = key(None, "Against rated power.", units.SHARE, "0%", f"{_HIGHEST:.0%}")
    shape: Literal["flat", "training", "burn_in"] = key(
        "flat",
        "Training dips to 30% for each checkpoint. A burn-in swings from 110% to 15% and back.",
    )
    every: float | None = key(
        None, "Time between dips: 30 min, or 10 min in a burn-in.", units.TIME, "2 s", "7 d"
    )
    dip: float | None = key(
        None, "How long each lasts: 30 s, or 2 min in a burn-in.", units.TIME, "1 s", "7 d"
    )
    file: str | None = key(None, "A trend log of load against time, in place of value.")
    column: str | None = key(None, "A name or a glob, if the trace has several columns.")
    full: str | None = key(
        None,
        "The value in the trace that means 100%. Without this, a trace in % is taken as it is, "
        "and any other is scaled so that its highest value is 100%.",
    )
    start: str | None = key(
        None, 'Where in the trace to begin: a time from its first row, or "peak".'
    )
    timezone: str | None = key(None, "The time zone of the trace, if the clocks change within it.")

    @model_validator(mode="after")
    def _value_or_file(self) -> Load:
        if self.shape == "flat" and (self.every or self.dip):
            raise InputError("this is only for a load that cycles.", 'Add "shape: training".')
        if (self.value is None and self.shape == "flat") == (self.file is None):
            fix = 'Give either "value: 80%" or "file: trace.csv".'
            raise InputError("a load event needs a value or a file, and not both.", fix)
        for name in ("column", "full", "start", "timezone") if self.file is None else ():
            if getattr(self, name) is not None:
                raise InputError("this is only for a load from a file.", "Remove it.", name)
        return self

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        banks = site.points.units["load_bank"]
        if banks.size and not site.points.floor.racks:
            fix = f'Step a load bank with "do: write", as to "{banks.flat[0]}.load".'
            raise InputError("this changes the load of racks, and the site has none.", fix)
        with within("target"):
            racks = site.points.select_compute_racks(self.target)
        names = list(site.points.units["rack"][racks])
        if self.shape != "flat":
            return CyclicLoading(self, racks, names)
        if self.value is not None:
            return Loading(self, racks, names, f"load set to {show(self.value, units.SHARE)}")
        path = given.nearest(["file"]).path()
        with within("timezone"):
            if self.timezone:
                find_zone(self.timezone)
        with within("file"), reading_named_log(given.nearest(["file"])):
            trace = _trace(path, self.column, self.timezone, file_version(path))
        return TraceLoading(self, racks, names, trace, path.name, duration)


@lru_cache(maxsize=4)
def _trace(path: Path, column: str | None, timezone: str | None, _version: object) -> Trace:
    """Every case of a sweep names the same file."""
    return read_trace(path, column, timezone)


class Loading(Action):
    channel = "load"
    shapes_start = True

    def __init__(self, event: Load, racks: Array, names: list[str], begins: str) -> None:
        super().__init__(event, names, begins, "load change ended")
        self.racks, self.value = racks, event.value
        self.marks = [("rack", racks)]

    def clear(self, stage: Stage) -> None:
        stage.own(stage.plant.racks)["load"][self.racks] = 1.0

    def hold(self, stage: Stage, now: float) -> None:
        stage.own(stage.plant.racks)["load"][self.racks] = self.at(now)

    def at(self, now: float) -> Array | float | None:
        """The load of its racks."""
        return self.value


class CyclicLoading(Loading):
    """All its racks dip together, first half a period after it begins."""

    varies = True

    def __init__(self, event: Load, racks: Array, names: list[str]) -> None:
        super().__init__(
            event, racks, names, f"load follows a {event.shape.replace('_', '-')} cycle"
        )
        high, self.low, every, dip = _CYCLES[event.shape]
        self.high = high if event.value is None else event.value
        self.period, self.dip = event.every or every, event.dip or dip
        if self.dip >= self.period:
            raise InputError(
                "this is not shorter than the time between dips.", "Shorten it.", "dip"
            )

    def at(self, now: float) -> float:
        phase = (now - self.start - 0.5 * self.period) % self.period
        return (
            min(self.low, self.high)
            if phase < self.dip and now > self.start + 0.5 * self.period
            else self.high
        )


class TraceLoading(Loading):
    varies = True
    period = 600.0  # assumed: it does not repeat, but shows how it swings in about this long

    def __init__(
        self, event: Load, racks: Array, names: list[str], trace: Trace, file: str, duration: float
    ) -> None:
        super().__init__(event, racks, names, f"load follows {file}")
        full, meaning = _full(event.full, trace)
        offset = _offset(event.start, trace)
        columns = len(trace.columns)
        # With more columns than racks, each rack takes the mean of its own block of them.
        blocks = np.array_split(trace.values / full, min(columns, len(names)), axis=1)
        self.shares = np.column_stack([block.mean(axis=1) for block in blocks])
        self.column_of = np.arange(len(names)) * len(blocks) // len(names)
        dealt_to = np.zeros(racks.shape, int)
        dealt_to[racks] = 1 + self.column_of
        self.marks = [("rack", dealt_to)]
        self.times = trace.time - offset + self.start
        if self.shares.max() > _HIGHEST:
            cause = f"the trace reaches {self.shares.max():.0%} of rated power."
            raise InputError(cause, "Set full to the value that means 100%.", "full")
        named = " to ".join(dict.fromkeys(map(quoted, (trace.columns[0], trace.columns[-1]))))
        dealt = (
            f"{count(columns, 'column')} ({named}) assigned in order to {count(len(names), 'rack')}"
        )
        self.notes = (
            f"{file}: {dealt}, from {span(offset)} into the trace. 100% load is {meaning}.",
            *(f"{file}: {note}" for note in trace.notes),
        )
        highest = trace.values.max(axis=0)
        for name in np.compress(highest < 1e-3 * highest.max(), trace.columns)[:3]:
            self.notes += (f"Warning: {quoted(name)} is almost zero. Is it a load?",)
        if self.times[-1] < min(self.end, duration) < np.inf:
            self.notes += (f"{file} ends at {span(self.times[-1])}, and its last row is held.",)

    def at(self, now: float) -> Array:
        after = min(int(self.times.searchsorted(now, "right")), len(self.times) - 1)
        before = max(after - 1, 0)
        gap = self.times[after] - self.times[before]
        way = min((now - self.times[before]) / gap, 1.0) if gap else 0.0
        shares = self.shares[before] + way * (self.shares[after] - self.shares[before])
        return shares[self.column_of]

    def gets_worse(self, now: float, until: float) -> bool:
        until = min(until, self.times[-1])
        return rises(self.times, self.shares, now - self.period, now, until, _SAME_LOAD)


def _full(text: str | None, trace: Trace) -> tuple[float, str]:
    """The value in a trace that is 100% load, and the same in words."""
    if text is None and trace.unit == "%":
        return 100.0, "100% in the trace"
    if text is None:
        highest = float(trace.values.max())
        if highest <= 0:
            raise InputError("the trace is zero throughout.", "Check the column.", "file")
        words = show(highest, units.POWER) if trace.unit else figure(highest)
        return highest, f"its highest value, {words}"
    try:
        if trace.unit == "%":
            return 100 * bounded(text, units.SHARE, "0.01%", "1e6%"), f"{text} in the trace"
        if trace.unit == "W":
            return bounded(text, units.POWER, "0.001 W", "1e6 MW"), f"{text} in one column"
        return bounded(text, units.NUMBER, "1e-9", "1e15"), f"{text} in one column"
    except InputError as error:
        stated = f"is in {trace.unit}" if trace.unit else "states no unit"
        raise InputError(f"{error.cause} The trace {stated}.", error.fix, "full") from None


def _offset(text: str | None, trace: Trace) -> float:
    """Seconds into the trace at which to begin."""
    if text is None:
        return 0.0
    if text.strip().lower() == "peak":
        return float(trace.time[trace.values.sum(axis=1).argmax()])
    try:
        return bounded(text, units.TIME, "0 s", f"{trace.time[-1]:.12g} s")
    except InputError as error:
        raise InputError(error.cause, f'{error.fix} Or write "peak".', "start") from None
