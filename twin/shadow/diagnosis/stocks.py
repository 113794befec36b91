"""A day's record of what loops hold, and the test of whether it is falling."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from twin.shadow.diagnosis.causes import THRESHOLD
from twin.shadow.diagnosis.history import known_mean

# A leak may have begun this long ago [s]. It is judged against at least `_BEFORE` before that.
_AGO = 60.0 * np.array([2, 4, 6, 8, 10, 12, 15, 20, 30, 60, 120, 240, 480, 960])
_BEFORE = 1200.0
# Stocks older than this [s] are merged, over the second of these, and dropped after the third.
_RECENT, _MERGED, _OLDEST = 2400.0, 600.0, 86400.0
# Noise is tested afresh thousands of times a day, so it counts for this much more.
_NOISE = 1.5


class Stock(NamedTuple):
    """Each loop at one time [m³]: what it holds less its swell, and the errors of that.

    `parts` are the swells, each times its uncertain share: only their changes are errors.
    `uncertainty` is an error that may last, and `noise` one that does not.
    """

    time: Array
    held: Array
    parts: Array
    uncertainty: Array
    noise: Array


class Stocks:
    """Loops are along the last axis."""

    def __init__(self) -> None:
        self._old: list[Stock] = []
        self._recent: list[Stock] = []

    def add(self, stock: Stock) -> None:
        """Take the newest. Its `noise` is the best known of the gauge, and so stands for all."""
        self._recent.append(stock._replace(noise=np.ones(stock.noise.shape)))
        aged = [each for each in self._recent if each.time < stock.time - _RECENT]
        if aged and aged[-1].time - aged[0].time >= _MERGED:
            fields = list(map(np.array, zip(*aged, strict=True)))
            merged = Stock(*map(known_mean, fields))
            count = np.maximum((~np.isnan(fields[1])).sum(axis=0), 1)
            self._old = [each for each in self._old if each.time > stock.time - _OLDEST]
            self._old.append(merged._replace(noise=merged.noise / np.sqrt(count)))
            del self._recent[: len(aged)]
        every = Stock(*map(np.array, zip(*self._old, *self._recent, strict=True)))
        every = every._replace(noise=every.noise * stock.noise)
        weight = 1 / (every.uncertainty**2 + every.noise**2 + 0 * every.held)
        self._weight, self._all = np.nan_to_num(weight), Stock(*map(np.nan_to_num, every))
        self._age = stock.time - every.time

    def forget(self, loops: Array) -> None:
        """Start the record of the marked loops again."""
        for stock in (*self._old, *self._recent) if loops.any() else ():
            stock.held[loops] = np.nan

    def falling(self) -> Array:
        """For each loop, the shortest time [s] over which it has clearly lost fluid, or inf."""
        ago, every = _AGO[:, None], self._all
        ramp = np.maximum(ago - self._age, 0.0)
        flat = 1.0 * ((self._age >= ago) & (self._age <= ago + np.maximum(_BEFORE, 0.5 * ago)))

        def means(shape: Array) -> tuple[Array, Array, Array]:
            """The mean stock, its parts and its variance."""
            total = shape @ self._weight
            held, uncertainty, *parts = (
                shape @ (self._weight * each) / total
                for each in (every.held, every.uncertainty, *every.parts.swapaxes(0, 1))
            )
            noise = shape**2 @ (self._weight * every.noise) ** 2 / total**2
            return held, np.array(parts), uncertainty**2 + _NOISE**2 * noise

        before, after = means(flat), means(ramp)
        variance = ((before[1] - after[1]) ** 2).sum(axis=0) + before[2] + after[2]
        lost = (before[0] - after[0] > THRESHOLD * np.sqrt(variance)) & (self._weight[-1] > 0)
        return np.where(lost, ago, np.inf).min(axis=0)

    def onset(self, loop: int, ago: float) -> tuple[float, float]:
        """How long ago [s] a steady leak that fits best began, and its rate [m³/s]."""
        used = (self._age < 2 * ago + _BEFORE) & (self._weight[:, loop] > 0)
        age, weight, held = self._age[used], self._weight[used, loop], self._all.held[used, loop]
        ramps = np.maximum(age[:-1, None] - age, 0.0)
        ramps -= (ramps @ weight / weight.sum())[:, None]
        fall, size = -ramps @ (weight * held), ramps**2 @ weight
        best = np.argmax(fall / np.sqrt(size))
        return float(age[best]), float(fall[best] / size[best])

    def has_stopped(self, loop: int, rate: float) -> bool:
        """Whether, for some time up to now, it has been level where that rate would have shown."""
        every = self._all
        for ago in _AGO[1:]:
            used = (self._age <= ago) & (self._weight[:, loop] > 0)
            if used.sum() > 2:
                weight, age = self._weight[used, loop], self._age[used]
                age = age - np.average(age, weights=weight)
                slope = weight * age / (weight @ age**2)
                errors = (
                    _NOISE * np.linalg.norm(slope * every.noise[used, loop]),
                    np.abs(slope) @ every.uncertainty[used, loop] / np.sqrt(2),
                    *(slope @ every.parts[used, :, loop]),
                )
                level = abs(slope @ every.held[used, loop]) < 0.25 * rate
                if level and rate > THRESHOLD * np.linalg.norm(errors):
                    return True
        return False
