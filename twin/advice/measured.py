"""A building's mapped points, in the shapes that controllers read."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from plant.base.arrays import Array
from plant.points.point_list import PointList


class Measured:
    """`names` are those of the values that will come. Only the kinds in `keys` are looked at."""

    def __init__(self, points: PointList, names: Sequence[str], keys: Collection[str]) -> None:
        index = {name: place for place, name in enumerate(names)}
        self._places = {
            key: np.array([index.get(name, -1) for name in block.names()], int).reshape(
                block.units.shape
            )
            for key in keys
            if (block := points.blocks[key])
        }
        self._values = np.full(len(names) + 1, np.nan)
        self._at, self._intervals = self._values.copy(), np.zeros(len(names) + 1)
        self._heard = np.zeros(len(names) + 1, bool)

    def take(self, values: Array, at: Array | None = None) -> None:
        """In the units of the point list, and NaN where bad. `at` says when each was read [s]."""
        self._values[:-1] = np.where(np.isfinite(values), values, np.nan)
        self._heard |= ~np.isnan(self._values)
        if at is not None:
            at = np.append(np.where(np.isfinite(at), at, np.nan), np.nan)
            self._intervals, self._at = np.fmax(at - self._at, 0.0), at

    def interval(self, key: str) -> Array:
        """Seconds from the readings that were taken before to these. 0 where they are the same."""
        return self._intervals[self._places[key]]

    def places(self, key: str) -> Array:
        """Where each unit's is among the values, or -1."""
        return self._places[key]

    def mapped(self, key: str) -> Array:
        """Which units have this point in the map."""
        return self._places[key] >= 0

    def awaited(self, key: str) -> Array:
        """Which have it in the map, and have not yet given a good value."""
        return self.mapped(key) & ~self._heard[self._places[key]]

    def read(self, key: str, otherwise: Array | float = np.nan) -> Array:
        """Its values, with `otherwise` for the units that are not mapped."""
        return np.where(self.mapped(key), self._values[self._places[key]], otherwise)
