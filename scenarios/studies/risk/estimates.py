"""Chances and means from stratified runs, with 95% intervals.

A chance has Clopper and Pearson's interval in each stratum, and their distances from the estimate
are added in squares (Zou and Donner's MOVER). The strata in which it never happened are bounded
together, exactly. So none seen is an upper bound, and never zero.

A mean has Fay and Feuer's gamma interval, whose upper end allows for one more bad run.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtr

from plant.base.arrays import Array

CONFIDENCE = 0.95
_TAIL = (1 - CONFIDENCE) / 2


class Estimate(NamedTuple):
    """A value, and the ends of its interval."""

    value: float
    low: float
    high: float

    def times(self, factor: float) -> Estimate:
        """The estimate and its interval, multiplied by a factor."""
        return Estimate(*(factor * each for each in self))


class Influence(NamedTuple):
    """The chance of an outcome with an input on its worse side, and on its better side."""

    worse: float
    better: float
    share: float
    """Of the outcome's chance, which would go if the input were always on its better side."""
    clear: bool
    """The difference is more than noise."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Each run's stratum, and each stratum's chance."""

    strata: Array
    chances: Array

    @property
    def runs(self) -> Array:
        """The number of runs in each stratum."""
        return np.bincount(self.strata, minlength=len(self.chances))

    @property
    def weights(self) -> Array:
        """The share of all outages that each run stands for."""
        return (self.chances / self.runs)[self.strata]

    def totals(self, values: Array) -> Array:
        """The sum of the runs' values in each stratum."""
        return np.bincount(self.strata, values, len(self.chances))

    def chance(self, happened: Array, undecided: Array | None = None) -> Estimate:
        """Estimate a probability. Its upper end counts every run that is `undecided`."""
        at_most = happened if undecided is None else happened | undecided
        value = min(float(self.weights @ happened), 1.0)
        low = min(max(1 - self._upper(~happened), 0.0), value) if happened.any() else 0.0
        return Estimate(value, low, min(self._upper(at_most), 1.0))

    def unseen(self, happened: Array) -> float:
        """The chance that could hide in the strata in which it never happened.

        It hides best where runs are heaviest: each stratum whose weight w is above some level has
        the chance 1 − level / w, and the level is that at which none is seen 2.5% of the time.
        """
        weights = self.chances / self.runs
        order = [
            place for place in np.argsort(-weights) if not happened[self.strata == place].any()
        ]
        weights, runs = weights[order], self.runs[order]
        levels = np.exp((np.cumsum(runs * np.log(weights)) + math.log(_TAIL)) / np.cumsum(runs))
        return float(runs @ np.maximum(weights - levels.max(initial=0.0), 0.0))

    def _upper(self, happened: Array) -> float:
        seen, runs = self.totals(happened), self.runs
        above = (_highest(seen, runs, _TAIL) - seen / runs) * self.chances * (seen > 0)
        return float(self.weights @ happened + math.hypot(*above, self.unseen(happened)))

    def standard_error(self, values: Array) -> float:
        """The standard error of a probability or a mean, from the sample variance alone."""
        runs = self.runs
        squares = self.totals((values - (self.totals(values) / runs)[self.strata]) ** 2)
        return math.sqrt(float((self.chances**2 * squares / (runs * (runs - 1))).sum()))

    def mean(self, values: Array, bad: float, at_most: Array | None = None) -> Estimate:
        """Estimate the mean of non-negative values. `bad` is the value of a bad run not drawn."""
        weights, at_most = self.weights, values if at_most is None else at_most
        value, error = float(weights @ values), self.standard_error(values)
        extra = float(max(weights.max() * bad, (weights * at_most).max()))
        more = float(weights @ at_most) + extra, math.hypot(self.standard_error(at_most), extra)
        return Estimate(value, min(_gamma(value, error, _TAIL), value), _gamma(*more, 1 - _TAIL))

    def influences(self, happened: Array, inputs: Sequence[tuple[Array, Array]]) -> list[Influence]:
        """For each input, given the runs on its worse side, and its values with the worst highest.

        For a failure, `share` is Fussell and Vesely's importance. An input is clear if its sides
        differ, each counting as Kish's effective number of runs, or if the outcome follows its
        ranks within the strata. The 5% of false alarms is shared among all these tests.
        """
        weights, tail, found = self.weights, _TAIL / 2 / max(len(inputs), 1), []
        overall = float(weights @ happened)
        for side, values in inputs:
            if side.all() or not side.any() or overall == 0:
                found.append(Influence(overall, overall, 0.0, False))
                continue
            worse, better = (_part(weights[s], happened[s], tail) for s in (side, ~side))
            noise = math.hypot(worse.value - worse.low, better.high - better.value)
            clear = worse.value - better.value > noise or self._trend(happened, values) < tail
            share = max(1 - better.value / overall, 0.0)
            found.append(Influence(worse.value, better.value, share, bool(clear)))
        return found

    def _trend(self, happened: Array, values: Array) -> float:
        """The p-value of van Elteren's stratified rank test, with the strata's own weights."""
        excess = variance = 0.0
        for place, (chance, runs) in enumerate(zip(self.chances, self.runs, strict=True)):
            own, hit = values[self.strata == place], happened[self.strata == place]
            ordered = np.sort(own)
            ranks = (ordered.searchsorted(own) + ordered.searchsorted(own, "right")) / 2 / runs
            excess += chance / runs * (ranks[hit] - 0.5).sum()
            # As if there were no ties, which keeps a few runs from looking like a trend.
            variance += (chance / runs**2) ** 2 * hit.sum() * (~hit).sum() * (runs + 1) / 12
        return float(ndtr(-excess / math.sqrt(variance))) if variance else 1.0


def _highest(seen: Array | float, runs: Array | float, tail: float) -> Array:
    """The chance at which so few would be seen only `tail` of the time."""
    missed = np.asarray(runs - seen)
    return np.where(missed > 1e-9, betaincinv(seen + 1, np.maximum(missed, 1e-9), 1 - tail), 1.0)


def _part(weights: Array, happened: Array, tail: float) -> Estimate:
    value = min(float(weights @ happened / weights.sum()), 1.0)
    runs = float(weights.sum() ** 2 / (weights @ weights))
    low = 1 - float(_highest((1 - value) * runs, runs, tail))
    return Estimate(value, low, float(_highest(value * runs, runs, tail)))


def _gamma(mean: float, deviation: float, below: float) -> float:
    if deviation <= 1e-9 * mean:
        return mean
    return float(gammaincinv((mean / deviation) ** 2, below)) * deviation**2 / mean
