"""Arithmetic that remembers which sensors and faults each result rests on, and how strongly."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from plant.base.arrays import Array

_NUDGE = 1e-6


@dataclass(frozen=True)
class Traced:
    """A quantity of each unit, over a window of time. NaN is not known.

    `values` is shaped (time, building, unit). Its last row is no time but the window's mean, where
    the slopes are taken. `causes` and `slopes` are shaped (building, unit, any): the number of
    each cause that would move it, and by how much for one unit of that cause.
    """

    values: Array
    causes: Array
    slopes: Array

    @classmethod
    def exact(cls, values: Array) -> Traced:
        """Values that nothing can be blamed for."""
        none = (*values.shape[1:], 0)
        return cls(values, np.zeros(none, int), np.zeros(none))

    @property
    def mean(self) -> Array:
        """Over the window."""
        return self.values[-1]

    @property
    def low(self) -> Array:
        """The least in the window."""
        return np.fmin.reduce(self.values)

    @property
    def high(self) -> Array:
        """The most in the window."""
        return np.fmax.reduce(self.values)

    @property
    def known(self) -> Array:
        """Which units have a value."""
        return ~np.isnan(self.mean)

    def trusted(self) -> Traced:
        """These values, taken to have no error."""
        return Traced.exact(self.values)

    def where(self, keep: Array, other: Traced) -> Traced:
        """This for the marked units, and `other` for the rest."""
        if keep.all() or not keep.any():
            return self if keep.all() else other
        mine = keep[..., None]
        slopes = np.where(mine, self.slopes, 0.0), np.where(mine, 0.0, other.slopes)
        return Traced(
            np.where(keep, self.values, other.values),
            np.concatenate((self.causes, other.causes), axis=2),
            np.concatenate(slopes, axis=2),
        )

    def __or__(self, other: Traced) -> Traced:
        return self.where(self.known, other)

    def __add__(self, other: Traced) -> Traced:
        return trace(np.add, self, other)

    def __sub__(self, other: Traced) -> Traced:
        return trace(np.subtract, self, other)

    def __mul__(self, other: Traced | Array | float) -> Traced:
        if isinstance(other, Traced):
            return trace(np.multiply, self, other)
        return Traced(self.values * other, self.causes, self.slopes * np.asarray(other)[..., None])

    def over(self, units: int) -> Traced:
        """Each value given to its share of that many units, as a row's is to its racks."""
        each = units // self.values.shape[2]
        return Traced(
            self.values.repeat(each, 2), self.causes.repeat(each, 1), self.slopes.repeat(each, 1)
        )

    def total(self, groups: int = 1) -> Traced:
        """The sum over each of that many equal groups of units."""
        times, buildings, units = self.values.shape
        shape = buildings, groups, units // groups * self.causes.shape[2]
        values = self.values.reshape(times, buildings, groups, units // groups).sum(axis=3)
        return Traced(values, self.causes.reshape(shape), self.slopes.reshape(shape))

    def of(self, units: Array) -> Traced:
        """For each unit, the value of the one that `units` names in the same building."""
        at = np.arange(len(units))[:, None], units
        return Traced(self.values[:, at[0], units], self.causes[at], self.slopes[at])


def trace(formula: Callable[..., Array], *inputs: Traced) -> Traced:
    """Apply a formula unit by unit. Its slopes come from nudged rows in the same call."""
    times, count = len(inputs[0].values), len(inputs)
    stacks, nudges = [], []
    for index, each in enumerate(inputs):
        stack = np.empty((times + count, *each.mean.shape))
        stack[:times], stack[times:] = each.values, each.mean
        nudges.append(_NUDGE * (np.abs(each.mean) + 1e-3))
        stack[times + index] += nudges[-1]
        stacks.append(stack)
    result = formula(*stacks)
    slopes = [
        each.slopes * ((result[times + index] - result[times - 1]) / nudges[index])[..., None]
        for index, each in enumerate(inputs)
    ]
    causes = np.concatenate([each.causes for each in inputs], axis=2)
    return Traced(result[:times], causes, np.concatenate(slopes, axis=2))


def next_known(known: Array) -> Array:
    """For each unit, the next marked one in its building, going round. It may be itself."""
    count = known.shape[1]
    marked = np.where(np.tile(known, 2), np.arange(2 * count), 2 * count)
    return np.minimum.accumulate(marked[:, ::-1], axis=1)[:, ::-1][:, 1 : count + 1] % count
