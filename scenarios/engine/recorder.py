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
from plant.base.kernels import Stage, formula, kernel
from plant.points.point_list import PointList, Selection
from plant.points.table import PointTable
from plant.solver.memory import floats, integers, read_field, refresh
from plant.solver.network import Steps
from plant.solver.records import Table, constant

# A record that outgrows its limit drops every other row, and then goes on at half the rate. The
# larger limit, 200 MB, is for one that the user has asked for.
MAX_VALUES, MAX_ASKED_VALUES = 10_000_000, 25_000_000
# The most that the loop takes before Python collects them.
_HELD_ROWS, _HELD_VALUES = 512, 500_000


@dataclass(frozen=True)
class Recording:
    """One member's points, in the units of the point list: a row for each time [s]."""

    time: Array
    names: tuple[str, ...]
    units: tuple[str, ...]
    values: Array
    keys: tuple[str, ...] = ()
    """Each column's kind of point, such as "chiller.cooling"."""

    def of(self, key: str) -> Array:
        """The columns of one kind of point, such as "primary.flow" or "chiller.cooling"."""
        return self.values[:, [each == key for each in self.keys]]


def plant_points(points: PointList, more: Iterable[str] = ()) -> Selection:
    """Every point that is not of a rack or a row, and those that the globs in `more` match."""
    outside = {kind: ~points.in_a_row(kind) for kind in points.kinds}
    chosen = {
        block: np.tile(outside[block.kind], (len(block.units), 1))
        for block in points.blocks.values()
    }
    for pattern in more:
        for block, mask in points.select(pattern).items():
            chosen[block] |= mask[: len(block.units)]
    return {block: mask for block, mask in chosen.items() if mask.any()}


class Records(Table):
    """Where a plant's rows go until Python collects them. Each begins with its time."""

    kind = "record"
    single = True

    columns, count, rows, taken, room = (constant(0) for _ in range(5))
    """The address of each value's offset, which is negative for a flag; and that of the rows."""
    interval, due = constant(), constant(math.inf)


@kernel(Stage.RECORD)
def take_row(record: Records, step: Steps) -> None:
    """Take a row, if one is due."""
    if step.now < record.due - INSTANT or record.taken == record.room:
        return
    refresh(step)
    width, base = 1 + record.count, step.address
    row, offsets = (
        floats(record.rows + 8 * width * record.taken, width),
        integers(record.columns, width),
    )
    row[0], record.taken, record.due = step.now, record.taken + 1, _next(step.now, record.interval)
    for column in range(1, width):
        row[column] = read_field(base + abs(offsets[column]), offsets[column] < 0)


@formula
def _next(now: float, interval: float) -> float:
    return (np.floor(now / interval + INSTANT) + 1) * interval


class Recorder:
    """Records an ensemble's first member every `interval` [s]. It holds `room` rows at a time."""

    def __init__(
        self, table: PointTable, selection: Selection, interval: float, asked: bool = False
    ) -> None:
        self.table, self.interval = table, interval
        self.most = MAX_ASKED_VALUES if asked else MAX_VALUES
        kinds, found, data = list(table.points.kinds), [], table.plant.data
        for block, mask in selection.items():
            offset, stride, is_flag = table.address(block)
            for building, unit in np.argwhere(mask[: len(block.units)]).tolist():
                order = (building, kinds.index(block.kind), unit, block.start)
                name = f"{block.units[building, unit]}.{block.point.name}"
                place = (offset + unit * stride) * (-1 if is_flag else 1)
                found.append((order, place, name, block.point.dimension, block.key))
        orders, places, self.names, self.dimensions, self.keys = zip(*sorted(found), strict=True)
        self._counts = np.bincount([order[0] for order in orders], minlength=data.buildings)
        columns = np.zeros((data.buildings, 1 + self._counts.max()), int)
        columns[:, 1:][np.arange(self._counts.max()) < self._counts[:, None]] = places
        self.room = int(np.clip(_HELD_VALUES // columns.size, 2, _HELD_ROWS))
        data.attach(Records, "columns", 0, columns)
        self._held = data.attach(
            Records, "rows", 0, np.zeros((len(columns), self.room, columns.shape[1]))
        )
        own = self._own
        own["count"], own["taken"], own["room"] = self._counts.max(), 0, self.room
        self.times: list[float] = []
        self.rows: list[Array] = []
        self._pace(interval, 0.0)

    def __deepcopy__(self, memo: dict[int, Any]) -> Recorder:
        twin = copy.copy(self)
        twin.table, twin._held = copy.deepcopy(self.table, memo), copy.deepcopy(self._held, memo)
        twin.times, twin.rows = list(self.times), list(self.rows)
        return twin

    @property
    def _own(self) -> Array:
        data = self.table.plant.data
        return data.records(Records)[: data.buildings, 0]

    def _pace(self, interval: float, due: float) -> None:
        self.interval = self._own["interval"] = interval
        self._own["due"] = due

    @property
    def due(self) -> float:
        """When its next row is [s]."""
        return self._own["due"].item(0)

    def stop(self) -> None:
        """Take no more rows."""
        self._pace(self.interval, math.inf)

    def _taken(self) -> tuple[list[float], Array]:
        """The times and the rows that every building has taken since the last look."""
        own = self._own
        held, own["taken"] = self._held[:, : own["taken"].min()], 0
        parts = [each[:, 1 : 1 + count] for each, count in zip(held, self._counts, strict=True)]
        return held[0, :, 0].tolist(), np.concatenate(parts, axis=1)

    def collect(self) -> None:
        """Keep the rows that the loop has taken."""
        times, rows = self._taken()
        self.times += times
        self.rows += list(rows)
        while times and len(self.rows) > 2 and len(self.rows) * len(self.names) > self.most:
            self.times, self.rows = self.times[::2], [row.copy() for row in self.rows[::2]]
            self._pace(2 * self.interval, _next(times[-1], 2 * self.interval))

    def recording(self, now: float) -> Recording:
        """What has been recorded, ending with the present values, which are those at `now` [s]."""
        times, rows = self.times, self.rows
        if times[-1] < now - INSTANT:
            due, self._own["due"] = self.due, -math.inf
            self.table.plant.data.look(take_row)
            times, rows = [*times, now], [*rows, self._taken()[1][0]]
            self._pace(self.interval, due)
        values = np.array(rows, float)
        scale = {dimension: units.to_shown(1.0, dimension) for dimension in set(self.dimensions)}
        values *= [scale[dimension] for dimension in self.dimensions]
        return Recording(
            np.array(times), self.names, tuple(d.si for d in self.dimensions), values, self.keys
        )

    def get_state(self) -> dict[str, Array]:
        """Its rows, shaped (time, 1, point), and its rate."""
        pace = np.array([self.interval, self.due])
        return {"times": np.array(self.times), "rows": np.array(self.rows)[:, None], "pace": pace}

    def set_state(self, state: dict[str, Array], names: list[str]) -> None:
        """Take on the state of a recorder of `names`. A point that it lacked has no past."""
        known = {name: index for index, name in enumerate(names)}
        padded = np.pad(state["rows"][:, 0], ((0, 0), (0, 1)), constant_values=np.nan)
        self.rows = list(padded[:, [known.get(name, -1) for name in self.names]])
        self.times = state["times"].tolist()
        self._pace(*state["pace"].tolist())
