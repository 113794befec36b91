"""One point's samples over time, and their faults: gaps, stuck values and "no reading" codes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
TimeBase = Literal["utc", "local", "elapsed"]

# A sampled point has a gap where this many of its usual steps pass with no row.
GAP_STEPS = 2.5
Stretch = tuple[float, float]
_MARKERS = [-999999, -99999, -32768, -32767, -9999, -3276.8, -999.9, -999, -327.68]
_MARKERS += [327.67, 3276.7, 6553.5, 9999, 32767, 65535, 99999, 999999]
_STUCK_FOR = 1800.0  # [s]
# A meter on stopped equipment reads up to this share of its usual value.
_AT_REST = 0.02
# A noisy value turns round at over this share of its changes. A random walk does at half.
_NOISY = 0.25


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


def runs(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """The start and the end of each run of true values, as a row."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def gaps(series: Series) -> list[Stretch]:
    """The stretches with no good value, each from the sample before it to the one after."""
    time, known = series.time, np.flatnonzero(~np.isnan(series.values))
    if not known.size:
        return [(time[0], time[-1])]
    broken = np.diff(known) > 1
    if not series.on_change:
        broken |= np.diff(time[known]) >= GAP_STEPS * series.step
    found = list(zip(time[known[:-1][broken]], time[known[1:][broken]], strict=True))
    first = [(time[0], time[known[0]])] * bool(known[0])
    return first + found + [(time[known[-1]], time[-1])] * bool(known[-1] < len(time) - 1)


def stuck(series: Series) -> list[Stretch]:
    """The stretches in which a value that is otherwise restless does not change at all.

    States, set points and anything near zero are expected to stand still. So is a value with no
    noise, once it has settled or has reached its limit.
    """
    known = ~np.isnan(series.values)
    time, values = series.time[known], series.values[known]
    if series.states or len(values) < 24:
        return []
    starts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(values))
    # How often a sample repeats while the sensor is alive, which the long runs must not sway.
    repeats = 1 - 1 / np.minimum(lengths, np.quantile(lengths, 0.9)).mean()
    if len(starts) < 10 or repeats > 0.8:
        return []
    unlikely = max(12, 2 * math.log(1e-3 / len(values)) / math.log(max(repeats, 0.01)))
    levels = values[starts]
    long = (lengths >= unlikely) & (np.abs(levels) > _AT_REST * np.quantile(np.abs(levels), 0.9))
    if series.unit == "%":
        long &= levels != 100
    if np.mean(np.diff(np.sign(np.diff(levels))) != 0) < _NOISY:
        # Without noise, only the jump with which it catches up shows that it was stuck.
        moves = np.abs(np.diff(levels, append=[levels[-1]] * 2))
        long &= (moves[:-1] > 2 * moves[1:]) & (np.roll(lengths, 1) + np.roll(lengths, -1) == 2)
        long &= (levels > levels.min()) & (levels < levels.max())
    stretches = zip(time[starts[long]], time[(starts + lengths - 1)[long]], strict=True)
    return [(start, end) for start, end in stretches if end - start >= _STUCK_FOR]


def markers(series: Series) -> dict[float, int]:
    """Values such as -9999 that lie far from all the rest, with how often each comes."""
    values = series.values[~np.isnan(series.values)]
    if not values.size or np.abs(values).max() < 327:
        return {}
    suspect = np.isin(values, _MARKERS) | (np.abs(values) > 1e30)
    if not suspect.any():
        return {}
    reach = 1.5 * np.abs(values[~suspect]).max(initial=0)
    found, counts = np.unique(values[suspect], return_counts=True)
    return {v: n for v, n in zip(found.tolist(), counts.tolist(), strict=True) if abs(v) > reach}
