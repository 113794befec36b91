"""Follow the true values of one kind of point against a bound, at every step.

A rise is a value less the lowest of the period before it. The period is divided into slots of a
second, or of a step if that is shorter, but into `MOST_SLOTS` at the most. Only each slot's lowest
is kept, and where the period begins within a slot, the lowest since then is interpolated. The slots
form a ring. Each time that it fills, every slot takes the lowest of itself and those after it, so a
step costs the same however many there are (van Herk's running minimum).
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array
from plant.base.kernels import Stage, formula, kernel
from plant.points.point_list import Block
from plant.points.table import PointTable
from plant.solver.memory import floats, following, read_field, refresh
from plant.solver.network import Steps
from plant.solver.records import Table, constant

MOST_SLOTS = 300
# Far from any bound, and yet safe to subtract.
_UNWATCHED = -1e300
_STATE = ("worst", "excess", "crossed_at", "crossed_by", "seen_at", "beyond_at")
_OF_EXCURSIONS, _OF_RISES = ("last", "beyond_from", "longest"), ("last", "low", "slot_low", "rise")


class Bound(NamedTuple):
    """Arrays are shaped (plant, unit) or broadcast to that. Times are in s. See `Check`.

    `limit` is in the unit inside. With a `datum`, it is the values less that which are bounded.
    """

    block: Block
    sign: int
    limit: Array | float
    mask: Array | bool = True
    datum: Array | float = 0.0
    within: float = 0.0
    start: Array | float = 0.0
    until: Array | float = math.inf
    allowed: Array | float = 0.0


class Watches(Table):
    """One bound in one building: where its point's values lie, and where its units' records do."""

    kind = "watch"

    offset, stride, count, first = (constant(0) for _ in range(4))
    is_flag, is_smooth, is_status = constant(False), constant(False), constant(False)
    sign, start, until, allowed = (constant() for _ in range(4))
    seen_at, beyond_at = constant(-math.inf), constant(-math.inf)
    """When it last took the values, and when any of them was last beyond its limit."""
    excess = constant(_UNWATCHED)
    """How far the worst unit is beyond its limit."""
    crossed_at, crossed_by, longest = constant(math.inf), constant(0), constant()
    ring, slots, slot_length = constant(0), constant(0), constant()
    """For a rise: the address of its history, shaped (slot, unit)."""


class Watched(Table):
    """One unit under one bound."""

    kind = "watched"

    worst, limit, datum, counts = constant(_UNWATCHED), constant(), constant(), constant(True)
    last, beyond_from = constant(), constant(math.inf)
    rise, low, slot_low = constant(), constant(math.inf), constant(math.inf)
    """The lows are since the ring last filled, and in the present slot."""


@formula
def _slot(watch: Any, time: float) -> int:
    return int((time - watch.start + INSTANT) / watch.slot_length)


@formula
def _value(watch: Any, unit: Any, address: int) -> float:
    value = watch.sign * (read_field(address, watch.is_flag) - unit.datum)
    return -_UNWATCHED if math.isnan(value) else value  # so that it can never pass


@formula
def _open_slot(watch: Any, units: Any, slot: int, step: Any) -> None:
    """Put the slot before it in the ring, and begin this one on the line between two samples."""
    count, ring = watch.count, floats(watch.ring, watch.slots * watch.count)
    before = (slot - 1) % watch.slots
    ahead = step.now - watch.start - slot * watch.slot_length
    share = 0.0 if ahead < INSTANT else ahead / (step.now - watch.seen_at)
    share = 1.0 if share > 0 and not watch.is_smooth else share
    fills = before == watch.slots - 1
    for index, unit in enumerate(units):
        value = _value(watch, unit, step.address + watch.offset + index * watch.stride)
        ring[before * count + index] = unit.slot_low
        unit.slot_low = value + share * (unit.last - value)
        unit.low = unit.slot_low if fills else min(unit.low, unit.slot_low)
    if fills:
        for at in range(before * count - 1, -1, -1):
            ring[at] = min(ring[at], ring[at + count])


@formula
def _take_rises(watch: Any, units: Any, step: Any) -> None:
    """Set each unit's `rise`."""
    slot, slots = _slot(watch, step.now), watch.slots
    if watch.seen_at > -math.inf:
        for each in range(max(_slot(watch, watch.seen_at), slot - 2 * slots) + 1, slot + 1):
            _open_slot(watch, units, each, step)
    ring, at = floats(watch.ring, slots * watch.count), (slot % slots) * watch.count
    gone = max((step.now - watch.start) / watch.slot_length - slot, 0.0) * watch.is_smooth
    for index, unit in enumerate(units):
        value = _value(watch, unit, step.address + watch.offset + index * watch.stride)
        unit.last, unit.low, unit.slot_low = value, min(unit.low, value), min(unit.slot_low, value)
        oldest, after = min(unit.low, ring[at + index]), at + watch.count + index
        later = min(unit.low, ring[after]) if after < len(ring) else unit.low
        unit.rise = value if value == -_UNWATCHED else value - oldest - gone * (later - oldest)


@formula
def _time_excursion(watch: Any, unit: Any, index: int, value: float, now: float, dt: float) -> None:
    """Fail a unit once it has been beyond its limit for longer than is allowed."""
    beyond, was_beyond, edge = value > unit.limit, unit.beyond_from < math.inf, now
    if beyond != was_beyond and dt > 0:
        edge -= dt * (value - unit.limit) / (value - unit.last)
    if beyond or was_beyond:
        began = min(unit.beyond_from, edge)
        lasted = (now if beyond else edge) - began
        watch.longest = max(watch.longest, lasted)
        fails_at = min(began + watch.allowed, now)
        too_long = lasted > watch.allowed + INSTANT or value == -_UNWATCHED
        if too_long and fails_at < watch.crossed_at:
            watch.crossed_at, watch.crossed_by = fails_at, index
        unit.beyond_from = began if beyond else math.inf
    unit.last = value


@kernel(Stage.WATCH)
def observe(watch: Watches, first_unit: Watched, step: Steps) -> None:
    """Take the values after a step. A measurement crosses where a line from the last one does.

    A state that changes as the window ends belongs to what follows. A window that falls between
    two steps is judged at the second.
    """
    has_seen, end = watch.seen_at > -math.inf, INSTANT if watch.is_smooth else -INSTANT
    if step.now < watch.start - INSTANT or (has_seen and step.now > watch.until + end):
        return
    if watch.is_status:
        refresh(step)
    units = following(first_unit, watch.first + watch.count)[watch.first :]
    dt = step.dt if watch.is_smooth and has_seen else 0.0
    of_rises, is_timed = watch.slots > 0, watch.allowed > 0
    if of_rises:
        _take_rises(watch, units, step)
    excess, by, start, stride = _UNWATCHED, 0, step.address + watch.offset, watch.stride
    for index, unit in enumerate(units):
        if unit.counts:
            value = unit.rise if of_rises else _value(watch, unit, start + index * stride)
            unit.worst = max(unit.worst, value)
            if value - unit.limit > excess:
                excess, by = value - unit.limit, index
            if is_timed:
                _time_excursion(watch, unit, index, value, step.now, dt)
    if excess > 0 and watch.crossed_at == math.inf and not is_timed:
        early = dt * excess / max(excess - watch.excess, excess + TINY)
        watch.crossed_at, watch.crossed_by = step.now - early, by
    watch.excess, watch.seen_at = excess, step.now
    watch.beyond_at = step.now if excess > 0 else watch.beyond_at


class Watch:
    """The worst that each unit has been, and when each plant first broke the bound.

    Values are kept times `sign`, so that worse is always higher. It is the `place`th watch of each
    building, and its units' records begin at `first` in that building's. `step` is the run's [s].
    It has seen nothing until `observe` has run.
    """

    def __init__(self, table: PointTable, bound: Bound, place: int, first: int, step: float):
        self.table, self.bound, data = table, bound, table.plant.data
        count, point = bound.block.units.shape[1], bound.block.point
        self._own, self._units = slice(place, place + 1), slice(first, first + count)
        offset, stride, is_flag = table.address(bound.block)
        slots = min(math.ceil(bound.within / min(step, 1.0) - INSTANT), MOST_SLOTS)
        self._saved = _STATE + (_OF_RISES if slots else _OF_EXCURSIONS)
        if slots:
            data.attach(Watches, "ring", place, np.full((len(data.buffer), slots, count), np.inf))
        self._set(
            offset=offset,
            stride=stride,
            count=count,
            first=first,
            is_flag=is_flag,
            is_status=table.is_status(bound.block),
            is_smooth=point.kind == "measurement",
            sign=bound.sign,
            start=bound.start,
            until=bound.until,
            allowed=bound.allowed,
            slots=slots,
            slot_length=bound.within / max(slots, 1),
            limit=(1 if slots else bound.sign) * bound.limit + 1e-9 * np.abs(bound.limit),
            datum=bound.datum,
            counts=bound.mask,
        )

    def _view(self, name: str) -> Array:
        data = self.table.plant.data
        if name in vars(Watched):
            return data[Watched].views[name][:, self._units]
        return data[Watches].views[name][:, self._own]

    def _set(self, **fields: Array | float) -> None:
        for name, values in fields.items():
            self._view(name)[...] = values

    def of(self, name: str, rows: slice = slice(None)) -> Array:
        """A copy of a field of `Watches` or `Watched`, in these plants."""
        return self._view(name)[rows].copy()

    worst = property(lambda self: self.of("worst"))
    crossed_at = property(lambda self: self.of("crossed_at"))

    def values(self) -> Array:
        """Each unit's value now, times `sign`."""
        bound = self.bound
        values = bound.sign * (self.table.raw(bound.block) - bound.datum)
        return values if bound.mask is True else np.where(bound.mask, values, _UNWATCHED)

    def is_open(self, now: float) -> Array:
        """The plants in which it has begun, and has neither ended nor failed by `now` [s]."""
        began, ended = self.of("seen_at") > -np.inf, now > self.of("until") - INSTANT
        return began & ~ended & (self.crossed_at == np.inf)

    def in_excursion(self, now: float) -> Array:
        """The plants in which a unit is beyond its limit, and may yet stay there for too long."""
        return self.is_open(now) & (self.of("excess") > 0)

    def room(self, peaks: Array, now: float, horizon: float) -> Array:
        """How far each unit could drift from its recent `peaks` in `horizon` [s], and still pass.

        It is negative where that is already decided.
        """
        bound, limit = self.bound, self.of("limit")
        if not (bound.within or np.any(bound.allowed) or np.isfinite(bound.until).any()):
            return limit - peaks
        left = np.clip(self.of("until") - now, INSTANT, bound.within or horizon)
        room = np.maximum(limit - (self.of("rise") if bound.within else peaks), 0.0)
        is_open = self.is_open(now) & bound.mask
        return np.where(is_open, room, -1.0) * horizon / np.minimum(left, horizon)

    def _ring(self) -> dict[str, Array]:
        ring = self.table.plant.data.attached.get((Watches, "ring", self._own.start))
        return {} if ring is None else {"ring": ring}

    def get_state(self) -> dict[str, Array]:
        """What it has seen."""
        state = {name: self.of(name) for name in self._saved}
        return state | {name: ring.copy() for name, ring in self._ring().items()}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        self._set(**{name: state[name] for name in self._saved})
        for name, ring in self._ring().items():
            ring[...] = state[name]
