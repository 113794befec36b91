"""Notices a feed that goes on serving its last values as good, as a gateway may."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from plant.base.arrays import Array
from plant.points.point_list import PointList
from twin.field.mirror import Standstill
from twin.mapping.row import MapRow

# It is frozen after this long [s], and this many times the longest of its last rests.
_LEAST, _TIMES, _RESTS = 120.0, 10, 10
# A simulated plant without noise comes to rest through changes finer than this share of a value,
# or of 1. No sensor resolves those, and after one a rest means nothing.
_FINE = 1e-4
# Of a real building, this many measurements never all stand for this long [s].
_SEVERAL, _NEVER = 3, 1800.0


class _Building:
    """It is frozen when all its measurements, which were moving, have stopped together."""

    def __init__(self, columns: list[int], is_real: bool) -> None:
        self._must_move, self._changed_at = is_real and len(columns) >= _SEVERAL, np.inf
        self.columns, self._last = columns, np.full(len(columns), np.nan)
        self._moved: deque[float] = deque(maxlen=_RESTS + 1)
        self.stood_since: float | None = None
        """Set if it was frozen before these values began, until one of them changes."""

    def frozen_since(self, time: float, values: Array) -> float | None:
        new = values[self.columns]
        change = np.abs(new - self._last) / np.maximum(np.abs(new), 1.0)
        self._last = np.where(np.isnan(new), self._last, new)
        if (change > _FINE).any():
            self._moved.append(time)
        elif (change > 0).any():
            self._moved.clear()
        if (change > 0).any() or np.isnan(change).all():
            self._changed_at = time
        if (change > 0).any():
            self.stood_since = None
        if self.stood_since is not None:
            return self.stood_since
        if np.isnan(new).all():
            return None
        if len(self._moved) <= _RESTS:
            is_frozen = self._must_move and time - self._changed_at > _NEVER
            return self._changed_at if is_frozen else None
        last = self._moved[-1]
        return last if time - last > max(_LEAST, _TIMES * np.diff(self._moved).max()) else None


class Frozen:
    """`slots` are the rows', and `when` words a time.

    If it `is_real`, the building is known to be no simulation, which may be at rest from the start.
    """

    def __init__(
        self,
        points: PointList,
        rows: Sequence[MapRow],
        slots: Array,
        when: Callable[[float], str],
        is_real: bool,
    ) -> None:
        columns: dict[str, list[int]] = {}
        for column, row in enumerate(rows):
            if row.declared.kind == "measurement" and not row.point.startswith("site."):
                letter = points.where(row.point.rpartition(".")[0]).building
                columns.setdefault(letter or "the building", []).append(column)
        self._buildings = {letter: _Building(each, is_real) for letter, each in columns.items()}
        self._slots, self._when = slots, when
        self.standstill: Standstill | None = None
        """None unless some building's points are frozen."""

    def go_on_from(self, earlier: Standstill | None) -> None:
        """What was frozen before a restart is so until it moves."""
        for each in self._buildings.values():
            if earlier and np.isin(self._slots[each.columns], earlier.slots).any():
                each.stood_since = earlier.since

    def sift(self, time: float, values: Array) -> Array:
        """The values, with NaN for the measurements that are frozen."""
        since = {name: each.frozen_since(time, values) for name, each in self._buildings.items()}
        frozen = {name: at for name, at in since.items() if at is not None}
        columns = [column for name in frozen for column in self._buildings[name].columns]
        sifted, self.standstill = values.copy(), None
        if frozen:
            sifted[columns], last = np.nan, max(frozen.values())
            why = f"every measurement of {', '.join(frozen)} has been frozen"
            self.standstill = Standstill(
                f"{why} since {self._when(last)}", last, self._slots[columns]
            )
        return sifted
