"""Which loop each unit is on, so that values can pass between a loop and its units."""

from __future__ import annotations

from functools import cache

import numpy as np

from plant.base.arrays import Array
from plant.points.point_list import PointList


class Loops:
    """An array of loops has a column for each pair of mains, as `primary` has.

    Equipment counts in the column of its loop's own mains, and in none of their branches.
    """

    def __init__(self, points: PointList) -> None:
        self.points = points
        self._on = cache(lambda kind: points.relation(kind, "loop", "primary"))
        self.followed = self.has("chiller") | self.has("rack") | self.has("aisle")
        """Those that carry the racks' heat. A condenser loop is left to the model."""
        cold = points.relation("exchanger", "mains", "primary")
        own = points.relation("primary", "loop", "primary")
        for _ in range(len(self.followed)):
            beyond = cold.total(self._on("exchanger").spread(self.followed[None], False))
            self.followed = self.followed | (own.total(beyond)[0] > 0)
        reserves = self.followed & (self.has("chiller") | self.has("tank"))
        self.needed = reserves if reserves.any() else self.followed
        """Those without whose temperature there is no forecast."""
        self.after_coolers = np.array(
            [bool(tank.values.get("after_chillers")) for tank in points.in_graph("tank")], bool
        )
        """The tanks that all their loop's cooled water goes through."""
        self.in_series = self.total("tank", self.after_coolers[None])[0] > 0

    def holds(self, kind: str) -> Array:
        """Which of a kind's units are on a loop that is followed."""
        return self._on(kind).spread(self.followed[None], False)[0]

    def has(self, kind: str) -> Array:
        """Which loops have any of a kind."""
        return self.total(kind, np.ones((1, 1)))[0] > 0

    def total(self, kind: str, values: Array) -> Array:
        """The sum over each loop's units."""
        return self._on(kind).total(values)

    def any(self, kind: str, marked: Array) -> Array:
        """The loops that have a marked unit."""
        return self.total(kind, marked) > 0

    def highest(self, kind: str, values: Array) -> Array:
        """The highest that is not NaN, or else -inf."""
        return self._on(kind).highest(np.where(np.isnan(values), -np.inf, values))

    def mean(self, kind: str, values: Array) -> Array:
        """The mean of those that are not NaN, or else NaN."""
        count = self.total(kind, ~np.isnan(values))
        return self.total(kind, np.nan_to_num(values)) / np.where(count > 0, count, np.nan)

    def of(self, kind: str, values: Array) -> Array:
        """Each unit's loop's value. One that is on none has that of the first that is followed."""
        on = self._on(kind)
        whole = np.broadcast_to(values, (len(values), on.count))
        return whole[:, np.where(on.has, on.places, self.followed.argmax())]

    def name(self, building: int, loop: int) -> str:
        """As an operator would say it: a short site's one loop goes by its building."""
        return str(self.points.units["primary"][building, loop]).removesuffix(".primary")

    def first(self, kind: str, building: int, loop: int) -> str:
        """The name of a loop's first unit of a kind."""
        own = self.points.units[kind][building][self._on(kind).places == loop]
        return str(own[0]) if own.size else kind
