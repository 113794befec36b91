"""Follow the true values of one kind of point against a bound."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from plant.base.arrays import TINY, Array
from plant.base.kernels import Stage, kernel
from plant.points.point_list import Block
from plant.points.table import PointTable
from plant.solver.memory import following, read_field, refresh
from plant.solver.network import Steps
from plant.solver.records import Table, constant

# Far from any bound, and yet safe to subtract.
_UNWATCHED = -1e300
_STATE = ("worst", "now", "crossed_at", "crossed_by")


class Bound(NamedTuple):
    """`mask` is shaped (plant, unit), or None for all. `limit` is in the unit inside.

    With a `datum` for each unit, it is the values less that which are bounded.
    """

    block: Block
    mask: Array | None
    sign: int
    limit: Array
    datum: Array | None = None


class Watches(Table):
    """One bound in one building: where its point's values lie, and where its units' records do."""

    kind = "watch"

    offset, stride, count, first = (constant(0) for _ in range(4))
    is_flag, is_smooth, is_status = constant(False), constant(False), constant(False)
    sign, limit, now = constant(), constant(), constant()
    crossed_at, crossed_by = constant(math.inf), constant(0)


class Watched(Table):
    """One unit under one bound."""

    kind = "watched"

    worst, datum, counts = constant(), constant(), constant(True)


@kernel(Stage.WATCH)
def observe(watch: Watches, first_unit: Watched, step: Steps) -> None:
    """Take the values after a step. A measurement crosses where a line from the last one does."""
    if watch.is_status:
        refresh(step)
    units, last = following(first_unit, watch.first + watch.count), watch.now
    highest, by = _UNWATCHED, 0
    start, stride, is_flag, sign = (
        step.address + watch.offset,
        watch.stride,
        watch.is_flag,
        watch.sign,
    )
    for index, unit in enumerate(units[watch.first :]):
        if unit.counts:
            value = sign * (read_field(start + index * stride, is_flag) - unit.datum)
            value = -_UNWATCHED if math.isnan(value) else value  # so that it can never pass
            unit.worst = max(unit.worst, value)
            if value > highest:
                highest, by = value, index
    watch.now = highest
    if highest > watch.limit and watch.crossed_at == math.inf:
        over = highest - watch.limit
        early = step.dt * over / max(highest - last, over + TINY) if watch.is_smooth else 0.0
        watch.crossed_at, watch.crossed_by = step.now - early, by


class Watch:
    """The worst that each unit has been, and when each plant first crossed the bound.

    Values are kept times `sign`, so that worse is always higher. It is the `place`th watch of each
    building, and its units' records begin at `first` in that building's.
    """

    def __init__(self, table: PointTable, bound: Bound, place: int, first: int) -> None:
        self.table = table
        self.bound = bound._replace(limit=bound.sign * bound.limit + 1e-9 * np.abs(bound.limit))
        count, point = bound.block.units.shape[1], bound.block.point
        self._own, self._units = slice(place, place + 1), slice(first, first + count)
        offset, stride, is_flag = table.address(bound.block)
        values = self.values()
        now = values.max(axis=1, keepdims=True)
        self._set(
            offset=offset,
            stride=stride,
            count=count,
            first=first,
            is_flag=is_flag,
            is_status=table.is_status(bound.block),
            is_smooth=point.kind == "measurement",
            sign=bound.sign,
            limit=self.bound.limit,
            now=now,
            crossed_at=np.where(now > self.bound.limit, 0.0, np.inf),
            crossed_by=values.argmax(axis=1, keepdims=True),
            worst=values,
            datum=0.0 if bound.datum is None else bound.datum,
            counts=True if bound.mask is None else bound.mask,
        )

    def _where(self, name: str) -> tuple[Table, slice]:
        data = self.table.plant.data
        return (data[Watched], self._units) if name in vars(Watched) else (data[Watches], self._own)

    def _set(self, **fields: Array | float) -> None:
        for name, values in fields.items():
            table, part = self._where(name)
            table.views[name][:, part] = values

    def _get(self, name: str) -> Array:
        table, part = self._where(name)
        return table.views[name][:, part].copy()

    worst = property(lambda self: self._get("worst"))
    now = property(lambda self: self._get("now"))
    crossed_at = property(lambda self: self._get("crossed_at"))
    crossed_by = property(lambda self: self._get("crossed_by"))

    def values(self) -> Array:
        """Each unit's value now, times `sign`."""
        bound = self.bound
        values = self.table.raw(bound.block) - (0.0 if bound.datum is None else bound.datum)
        values = bound.sign * values
        return values if bound.mask is None else np.where(bound.mask, values, _UNWATCHED)

    def get_state(self) -> dict[str, Array]:
        """What it has seen."""
        return {name: self._get(name) for name in _STATE}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        self._set(**{name: state[name] for name in _STATE})
