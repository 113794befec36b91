"""The latest good value of each mapped point, laid out as the plant's arrays are."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from plant.base.arrays import Array
from plant.base.wording import span
from plant.points.point_list import PointList
from twin.calibration.drive import Reader

# A value stands for this long after its last good reading [s].
STALE_AFTER = 60.0


class Readings:
    """Index it with a kind of point: the values are shaped (building, unit), and NaN if unknown."""

    def __init__(self, points: PointList, names: Sequence[str]) -> None:
        self.points, self.names = points, list(names)
        reader = Reader(points, names)
        self._slots = {block.key: at for block, at in reader.blocks.items()}
        self._laid_out = reader.laid_out
        self._values, self._at = np.full(len(names), np.nan), np.full(len(names), -np.inf)
        self._trusted = np.ones(len(names), bool)
        self._moved, self._frozen = np.zeros(len(names), bool), np.zeros(len(names), bool)
        self._lively = np.zeros(len(names), bool)
        self.time = -np.inf
        self.values = self._values.copy()
        """One for each name."""

    def take(self, time: float, values: Array) -> None:
        """The news at `time`."""
        good = np.isfinite(values)
        self._moved = good & (values != self._values)
        self._frozen &= ~self._moved
        self._lively |= self._moved & ~np.isnan(self._values)
        self._values, self._at = (
            np.where(good, values, self._values),
            np.where(good, time, self._at),
        )
        self.time = time
        self._sift()

    def distrust(self, equipment: Collection[str]) -> bool:
        """Ignore these points, or this equipment's measurements. Returns whether more now are."""
        trusted = np.ones(len(self.names), bool)
        for key, (columns, _, _) in self._slots.items() if equipment else ():
            if self.points.blocks[key].point.kind == "measurement":
                for column in columns:
                    name = self.names[column]
                    trusted[column] = not (
                        name in equipment or name.rpartition(".")[0] in equipment
                    )
        more, self._trusted = bool((self._trusted & ~trusted).any()), trusted
        self._sift()
        return more

    def unmoved(self, key: str) -> Array:
        """A kind of point as indexing gives it, but NaN where the last `take` changed it."""
        return self._laid_out(key, np.where(self._moved, np.nan, self.values))

    def has_moved(self, *keys: str) -> Array:
        """As `known`, for the points that have changed since they were first read."""
        return self._any(keys, np.where(self._lively, self.values, np.nan))

    def has_frozen(self, *keys: str) -> Array:
        """As `known`, for the points that are ignored until they move."""
        return self._any(keys, np.where(self._frozen, 0.0, np.nan))

    def latest(self, key: str) -> Array:
        """A kind of point as indexing gives it, but NaN where the last `take` had no good value."""
        return self._laid_out(key, np.where(self._at < self.time, np.nan, self.values))

    def in_map(self, *keys: str) -> Array:
        """The units of one kind of equipment that have any of these points mapped."""
        zeros = np.zeros(len(self.names))
        return np.logical_or.reduce([self._laid_out(key, zeros) == 0 for key in keys])

    def freeze(self, key: str, where: Array) -> None:
        """Ignore these units' points of a kind until they move."""
        columns, buildings, units = self._slots[key]
        self._frozen[columns] |= where[buildings, units]
        self._sift()

    def frozen(self) -> list[str]:
        """The points that are ignored until they move."""
        return [self.names[column] for column in np.flatnonzero(self._frozen)]

    def _sift(self) -> None:
        fresh = self._trusted & ~self._frozen & (self._at >= self.time - STALE_AFTER)
        self.values = np.where(fresh, self._values, np.nan)

    def __contains__(self, key: str) -> bool:
        return key in self._slots

    def __getitem__(self, key: str) -> Array:
        return self._laid_out(key, self.values)

    def known(self, *keys: str) -> Array:
        """The buildings, shaped (building, 1), with a good value of any point of these kinds."""
        return self._any(keys, self.values)

    def mapped(self, *keys: str) -> Array:
        """The buildings with any point of these kinds in the map, whatever its value."""
        return self._any(keys, np.zeros(len(self.names)))

    def _any(self, keys: Sequence[str], values: Array) -> Array:
        found = np.zeros((len(self.points.buildings), 1), bool)
        for key in filter(self._slots.__contains__, keys):
            found |= ~np.isnan(self._laid_out(key, values)).all(axis=1, keepdims=True)
        return found

    def complaint(self, building: int, keys: Sequence[str]) -> str:
        """Why a building's mapped points of these kinds give nothing."""
        slots = [self._slots[key] for key in keys if key in self._slots]
        columns = [int(column) for at, where, _ in slots for column in at[where == building]]
        name = self.names[columns[0]] + " and the like" * (len(columns) > 1)
        if not self._trusted[columns].all() or self._frozen[columns].any():
            return f"the sensor of {name} is suspect"
        last = self._at[columns].max()
        since = f"for {span(round(self.time - last))}" if last > -np.inf else "yet"
        return f"no good value of {name} {since}"


def otherwise(values: Array, fallback: Array | float) -> Array:
    """`values`, and where they are NaN, `fallback`."""
    return np.where(np.isnan(values), fallback, values)


def mean_known(values: Array) -> Array:
    """Each building's mean over the units that are not NaN; NaN if none is."""
    count = (~np.isnan(values)).sum(axis=1, keepdims=True)
    return np.nansum(values, axis=1, keepdims=True) / np.where(count > 0, count, np.nan)


def median_known(values: Array) -> Array:
    """Each building's median over the units that are not NaN; NaN if none is."""
    medians = np.full((len(values), 1), np.nan)
    for building in np.flatnonzero(~np.isnan(values).all(axis=1)):
        medians[building] = np.nanmedian(values[building])
    return medians
