"""One point's samples over time, whichever file they came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A sampled point has a gap where this many of its usual steps pass with no row.
GAP_STEPS = 2.5


@dataclass(frozen=True, eq=False)
class Series:
    """Samples in order of time, one for each instant."""

    name: str
    unit: str  # empty if the file states none
    time: Floats = field(repr=False)  # [s], strictly increasing; see `Trends.clock`
    values: Floats = field(repr=False)  # NaN where the sample is missing or flagged as bad
    notes: tuple[str, ...] = ()
    states: dict[str, float] = field(default_factory=dict)  # words in the cells, as values
    coded: bool = False  # the values only number the words, and mean nothing of themselves
    on_change: bool = False  # a row is written only when the value changes, so each one holds
    aliases: tuple[str, ...] = ()  # what else the file calls it, such as its whole heading

    @cached_property
    def step(self) -> float:
        """The usual time between samples [s]; 0 if there is only one."""
        return float(np.median(np.diff(self.time))) if len(self.time) > 1 else 0.0

    def at(self, times: Floats) -> Floats:
        """Its values at other times: NaN in a gap, and before or after the log.

        Measurements are joined by straight lines. States, and points logged on change, hold.
        """
        before = np.maximum(self.time.searchsorted(times, "right") - 1, 0)
        after = np.minimum(before + 1, len(self.time) - 1)
        since, width = times - self.time[before], self.time[after] - self.time[before]
        values = self.values[before]
        if self.on_change:
            longest = np.diff(self.time).max(initial=0)
            return np.where((since >= 0) & (since <= longest), values, np.nan)
        if not self.states:
            way = np.divide(since, width, out=np.zeros(len(times)), where=width > 0)
            values = np.where(way > 0, values + way * (self.values[after] - values), values)
        # Points that are polled in turn have stamps a little apart, which is no gap.
        near = np.abs(since) <= 0.05 * self.step
        inside = (since > 0) & (width > 0) & (width < GAP_STEPS * self.step)
        return np.where(near | inside, values, np.nan)


def all_times(series: list[Series]) -> Floats:
    """Every instant at which any of them has a sample."""
    distinct = {id(each.time): each.time for each in series}
    first, *others = distinct.values()
    others = [time for time in others if not np.array_equal(time, first)]
    return np.unique(np.concatenate([first, *others])) if others else first
