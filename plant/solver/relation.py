"""How values pass between the units of one kind and those of another that they belong to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plant.base.arrays import Array


class Relation:
    """Each unit belongs to one of `count` others, such as a rack to its row, or to none (-1).

    Arrays are shaped (plant, unit) or (plant, other). `kind` is that of the others.
    """

    def __init__(self, places: Sequence[int] | Array, count: int, kind: Any = None) -> None:
        self.places, self.count, self.kind = np.asarray(places, int), count, kind
        self.has: Array = self.places >= 0

    def __deepcopy__(self, memo: object) -> Relation:
        return self

    def spread(self, values: Array, default: Any = 0) -> Array:
        """Give each unit the value of the one that it belongs to, or else the `default`."""
        if not self.count:
            values = np.zeros((len(values), 1), values.dtype)
        found = values[:, self.places]
        return found if self.has.all() else np.where(self.has, found, default)

    def total(self, values: Array) -> Array:
        """The sum over the units that belong to each."""
        plants, weights = len(values), self._own(values).ravel()
        bins = self.places[self.has] + self.count * np.arange(plants)[:, None]
        found = np.bincount(bins.ravel(), weights, plants * self.count)
        return found.reshape(plants, self.count).astype(float, copy=False)

    def mean(self, values: Array) -> Array:
        """Their mean, or 0 where there are none."""
        return self.total(values) / np.maximum(self.total(np.ones((1, 1))), 1.0)

    def highest(self, values: Array, initial: Any = -np.inf) -> Array:
        """The highest of them, which is `initial` where there are none."""
        found = np.full((len(values), self.count), initial, values.dtype)
        np.maximum.at(found, (slice(None), self.places[self.has]), self._own(values))
        return found

    def _own(self, values: Array) -> Array:
        return np.broadcast_to(values, (len(values), len(self.places)))[:, self.has]
