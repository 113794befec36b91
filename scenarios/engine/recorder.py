"""Keep the true values of chosen points over time."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import INSTANT, Array
from plant.points.point_list import PointList, Selection
from plant.points.table import PointTable

# A record that outgrows its limit drops every other row, and then goes on at half the rate. The
# larger limit, 200 MB, is for one that the user has asked for.
MAX_VALUES, MAX_ASKED_VALUES = 10_000_000, 25_000_000


@dataclass(frozen=True)
class Recording:
    """One member's points, in the units of the point list: a row for each time [s]."""

    time: Array
    names: tuple[str, ...]
    units: tuple[str, ...]
    values: Array

    def of(self, key: str) -> Array:
        """The columns of one kind of point, such as "primary.flow" or "chiller.cooling"."""
        kind, point = key.split(".")
        parts = (name.split(".") for name in self.names)
        return self.values[:, [p[1].rstrip("0123456789") == kind and p[2] == point for p in parts]]


def plant_points(points: PointList, more: Iterable[str] = ()) -> Selection:
    """Every point that is not of a rack or a row, and those that the globs in `more` match."""
    chosen = {
        block: np.full(block.units.shape, points.kinds[block.kind].one_per not in ("rack", "row"))
        for block in points.blocks.values()
    }
    for pattern in more:
        for block, mask in points.select(pattern).items():
            chosen[block] |= mask[: len(block.units)]
    return {block: mask for block, mask in chosen.items() if mask.any()}


class Recorder:
    """Records the first `members` of an ensemble, every `interval` [s]."""

    def __init__(
        self,
        table: PointTable,
        selection: Selection,
        members: int,
        interval: float,
        asked: bool = False,
    ) -> None:
        self.table, self.interval = table, interval
        self.most = MAX_ASKED_VALUES if asked else MAX_VALUES
        self.members, kinds, found = members, list(table.points.kinds), []
        for block, mask in selection.items():
            offset, stride, is_flag = table.address(block)
            for building, unit in np.argwhere(mask[: len(block.units)]).tolist():
                order = (building, kinds.index(block.kind), unit, block.start)
                name = f"{block.units[building, unit]}.{block.point.name}"
                place = offset + (building * block.units.shape[1] + unit) * stride
                found.append((order, place, is_flag, name, block.point.dimension))
        _, places, flags, self.names, self.dimensions = zip(*sorted(found), strict=True)
        # Every value is first taken as a number, and then the flags are taken again as bytes.
        self._numbers, self._flags = np.array(places) // 8, np.flatnonzero(flags)
        self._bytes = np.array(places)[self._flags]
        self.times: list[float] = []
        self.rows: list[Array] = []
        self.due = 0.0

    def __deepcopy__(self, memo: dict[int, Any]) -> Recorder:
        twin = copy.copy(self)
        twin.table = copy.deepcopy(self.table, memo)
        twin.times, twin.rows = list(self.times), list(self.rows)
        return twin

    def _sample(self) -> Array:
        data = self.table.plant.data
        if not data.gauged:
            data.gauge()
        buffer = data.buffer[: self.members]
        values = buffer.view(float).take(self._numbers, axis=1)
        values[:, self._flags] = buffer.take(self._bytes, axis=1)
        return values

    def observe(self, now: float) -> None:
        """Take a row, if one is due."""
        if now < self.due - INSTANT:
            return
        self.times.append(now)
        self.rows.append(self._sample())
        if len(self.rows) * self.rows[0].size > self.most:
            self.times, self.rows = self.times[::2], self.rows[::2]
            self.interval *= 2
        self.due = (math.floor(now / self.interval + INSTANT) + 1) * self.interval

    def recording(self, member: int, now: float) -> Recording:
        """What has been recorded of a member, ending with the values at `now`."""
        times, rows = self.times, self.rows
        if times[-1] < now - INSTANT:
            times, rows = [*times, now], [*rows, self._sample()]
        values = np.array([row[member] for row in rows], float)
        scale = {dimension: units.to_shown(1.0, dimension) for dimension in set(self.dimensions)}
        values *= [scale[dimension] for dimension in self.dimensions]
        return Recording(np.array(times), self.names, tuple(d.si for d in self.dimensions), values)

    def get_state(self) -> dict[str, Array]:
        """Its rows and its rate."""
        pace = np.array([self.interval, self.due])
        return {"times": np.array(self.times), "rows": np.array(self.rows), "pace": pace}

    def set_state(self, state: dict[str, Array], names: list[str]) -> None:
        """Take on the state of a recorder of `names`. A point that it lacked has no past."""
        known = {name: index for index, name in enumerate(names)}
        padded = np.pad(state["rows"], ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
        self.rows = list(padded[..., [known.get(name, -1) for name in self.names]])
        self.times = state["times"].tolist()
        self.interval, self.due = state["pace"].tolist()
