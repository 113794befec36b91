"""The points that a sequence commands with one value, and who else commands them."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from controllers.wiring import Wire
from plant.base import units
from plant.base.arrays import Array, some
from plant.points.table import PointTable, Priority

# Just above the controllers, so that it wins while it is active; or just below the leak controller.
_LEVELS = {"automatic": Priority.AUTOMATIC - 1, "safety": Priority.SAFETY + 1}


class Output:
    """Values are SI, shaped (member, unit), and NaN where the sequence leaves a point alone.

    A cap is a limit and not a setting: a sequence's never raises another's.
    """

    def __init__(
        self, wire: Wire, table: PointTable, source: str, priority: str, rows: int
    ) -> None:
        self.wire, self.table, self.source, self.point = wire, table, source, wire.block.point
        self.scale, self.is_cap = self.point.dimension.scale, self.point.lowest_wins
        self.is_state = self.point.dimension is units.NUMBER
        self.is_safety_cap = self.is_cap and priority == "safety"
        among_caps = self.is_cap and not self.is_safety_cap
        self.level = Priority.AUTOMATIC if among_caps else _LEVELS[priority]
        self.value = np.full((rows, len(wire.names)), np.nan)
        self.heeded = np.ones((rows, 1), bool)

    def in_force(self) -> Array:
        """The commands that the equipment has."""
        return self.wire.gather(self.table.raw(self.wire.block))

    def overruled(self) -> Array:
        """The units where another's command holds. A cap that is lower meets its own."""
        gap = (self.in_force() - self.value) * self.scale
        return ((gap if self.is_cap else np.abs(gap)) > 1e-9) & self.heeded

    def standing(self) -> Array:
        """One value to take over from: its own if that holds, or else the mean in force."""
        stands = ~np.isnan(self.value)
        stands = stands if self.is_cap else stands & ~self.overruled()
        in_force = self.in_force().mean(axis=1, keepdims=True)
        return np.where(stands.any(axis=1, keepdims=True), self.value[:, :1], in_force)

    def limited(self, values: Array) -> Array:
        """The nearest values that the point takes."""
        values = np.clip(values, self.point.low / self.scale, self.point.high / self.scale)
        return np.rint(values) if self.is_state else values

    def command(self, wanted: Array, active: Array, stride: Array | float) -> Array:
        """Hold `wanted` where active, and elsewhere go back by `stride`. Returns where it changed.

        Where `wanted` is unknown, the last value stays.
        """
        old = self.value
        new = np.where(np.isnan(wanted), old, self.limited(wanted))
        if not active.all():
            new = np.where(active, new, self._back(stride))
        changed = ((new != old) & ~(np.isnan(new) & np.isnan(old))).any(axis=1, keepdims=True)
        self.value = new
        if some(changed) or self.is_safety_cap:
            self.write()
        return changed

    def write(self) -> None:
        """Put its values in the table."""
        values = np.minimum(self.value, self._beneath()) if self.is_safety_cap else self.value
        values, where = self.wire.scatter(np.round(values * self.scale, 10), self.heeded)
        self.table.write(self.wire.block, values, where, self.level, self.source)

    def weaker(self) -> Iterator[tuple[str, Array]]:
        """Each source that it beats, weakest first, with its values. The default has no name."""
        block, ties = self.wire.block, self.level != Priority.AUTOMATIC
        for priority, source in self.table.ranking(block):
            if priority > self.level or (ties and priority == self.level and source < self.source):
                yield (
                    source,
                    self.wire.gather(self.table.held(block, priority, source)) / self.scale,
                )

    def winner(self, member: int, column: int) -> tuple[str, float]:
        """Who holds one of its points, and at what value."""
        building, unit = divmod(int(self.wire.columns[column]), self.wire.units)
        plant = member * self.wire.buildings + building
        priority, source, value = self.table.sources(self.wire.block, plant, unit)[0]
        return "an operator" if priority == Priority.OPERATOR else source, value / self.scale

    def _beneath(self) -> Array:
        """What its points would go back to."""
        found = np.full(self.value.shape, np.nan)
        for _, held in self.weaker():
            found = np.fmin(found, held) if self.is_cap else np.where(np.isnan(held), found, held)
        return np.where(np.isnan(found), self.in_force(), found)

    def _back(self, stride: Array | float) -> Array | float:
        """A step of the way back, or NaN on arriving."""
        if self.is_state or np.isinf(stride).all():
            return np.nan
        gap = self._beneath() - self.value
        is_far = np.abs(gap) > stride * (1 + 1e-9)
        return np.where(is_far, self.value + np.sign(gap) * stride, np.nan)
