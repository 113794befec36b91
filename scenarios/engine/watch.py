"""Follow the true values of one kind of point against a bound."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.arrays import TINY, Array, Stateful, some
from plant.points import Block
from plant.table import PointTable


class Bound(NamedTuple):
    """`mask` is shaped (plant, unit), or None for all. `limit` is in the unit inside.

    With a `datum` for each unit, it is the values less that which are bounded.
    """

    block: Block
    mask: Array | None
    sign: int
    limit: Array
    datum: Array | None = None


class Watch(Stateful):
    """The worst that each unit has been, and when each plant first crossed the bound.

    Values are kept times `sign`, so that worse is always higher.
    """

    def __init__(self, table: PointTable, bound: Bound) -> None:
        self.table = table
        self.bound = bound._replace(limit=bound.sign * bound.limit + 1e-9 * np.abs(bound.limit))
        self.worst = self.values().copy()
        self.now = self.worst.max(axis=1, keepdims=True)
        self.crossed_at = np.where(self.now > self.bound.limit, 0.0, np.inf)
        self.crossed_by = self.worst.argmax(axis=1, keepdims=True)

    def values(self) -> Array:
        """Each unit's value now, times `sign`."""
        values = self.table.raw(self.bound.block)
        if self.bound.datum is not None:
            values = values - self.bound.datum
        values = np.asarray(values, float) if self.bound.sign > 0 else -1.0 * values
        # Far from any bound, and yet safe to subtract.
        return values if self.bound.mask is None else np.where(self.bound.mask, values, -1e300)

    def observe(self, time: Array, dt: Array) -> None:
        """Take the values at `time`. A measurement crosses where a line from the last one does."""
        values, last = self.values(), self.now
        self.worst = np.maximum(self.worst, values)
        self.now = np.maximum.reduce(values, 1)[:, None]
        beyond = self.now > self.bound.limit
        if some(beyond) and some(crosses := beyond & (self.crossed_at == np.inf)):
            over = np.where(crosses, self.now - self.bound.limit, 0.0)
            smooth = self.bound.block.point.kind == "measurement"
            early = dt * over / np.maximum(self.now - last, over + TINY) * smooth
            self.crossed_at = np.where(crosses, time - early, self.crossed_at)
            self.crossed_by = np.where(crosses, values.argmax(1, keepdims=True), self.crossed_by)
