"""A `command` row of a map: the values that may be written to it, and how they look on the wire."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from plant.base.errors import InputError
from twin.mapping.row import MapRow
from twin.mapping.sources import BacnetSource, ModbusSource, RedfishSource, Source

HEARTBEAT = "site.clock.heartbeat"
# What each command is when nobody holds it, by how its name ends.
_AT_REST = {"power_cap": math.inf, "enable": 1, "shutoff": 0, "trays_off": 0, "heartbeat": 0}
# Whether each protects by being higher, or lower.
_SENSE = {"power_cap": -1, "enable": -1, "shutoff": 1, "trays_off": 1, "heartbeat": 0}
_SPANS = {"bit": (0, 1), "binary": (0, 1), "multi-state": (1, 2**32 - 1)}
_SPANS |= {"integer": (-(2**31), 2**31 - 1), "positive-integer": (0, 2**32 - 1)}
_SPANS |= {f"uint{n}": (0, 2**n - 1) for n in (16, 32, 64)}
_SPANS |= {f"int{n}": (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (16, 32, 64)}
_LARGEST_BEAT, _MOST_TRAYS, _LEAST_CAP = 32767, 4, 1.0


def span_of(row: MapRow, source: Source) -> tuple[int, int] | None:
    """The lowest and highest that a source can hold, if it holds only whole numbers."""
    if isinstance(source, BacnetSource):
        return _SPANS.get(source.object_type.rpartition("-")[0])
    if isinstance(source, ModbusSource) and source.bit is not None:
        return _SPANS["bit"]
    return _SPANS.get("uint32" if isinstance(source, RedfishSource) else row.type)


def wiring(row: MapRow) -> str:
    """Where a row's values are, and how they are coded there."""
    coding = (row.type, row.word_order, row.scale, row.offset, row.invert, *row.states.items())
    return f"{row.source.text} {coding}"


class Command:
    """A mapped command. Values are in the unit of the point list, unless they are called raw."""

    def __init__(self, row: MapRow) -> None:
        self.row, self.name, self.source = row, row.point, row.source.sources[0]
        self.is_cap, self.is_heartbeat = row.declared.lowest_wins, row.point == HEARTBEAT
        self.at_rest, self._sense = float(_AT_REST[row.declared.name]), _SENSE[row.declared.name]
        self._unbounded = replace(row, low=-math.inf, high=math.inf)
        self._span, self._least = span_of(row, self.source), row.low
        if self.is_cap and row.raw(row.low) in row.invalid:  # to write it would lift the cap
            self._least += max(abs(self.value(row.raw(row.low) + 1) - row.low), _LEAST_CAP)
        self._check()

    def _check(self) -> None:
        row = self.row
        if isinstance(self.source, ModbusSource) and self.source.serial:
            fix = "Reach it through a gateway."
            raise InputError("a command cannot go over a serial line.", fix, row.place)
        if self.is_cap and row.states:
            raise InputError("a cap has no states.", "Empty that cell.", row.place)
        needed: Sequence[float] = (self._least, row.high) if self.is_cap else (0, 1)
        if row.declared.name == "trays_off":
            needed = range(int(min(max(row.high, 1), _MOST_TRAYS)) + 1)
        for value in (self.beat(0), self.beat(1)) if self.is_heartbeat else needed:
            try:
                fits = row.low <= value <= row.high and row.low <= self.value(self.raw(value))
            except ValueError:
                fits = False
            if not fits or not (self.is_cap or self.agree(self.value(self.raw(value)), value)):
                fix = "Check its type, scale, states, min and max."
                raise InputError(f"{self.shown(value)} cannot be written to it.", fix, row.place)

    def allowed(self, value: float) -> float:
        """The nearest value between the row's `min` and `max`."""
        return min(max(value, self._least), self.row.high)

    def raw(self, value: float) -> float:
        """What to send. A whole number is rounded toward the inside of `min` and `max`."""
        raw = self.row.raw(value)
        if math.isnan(raw) or not abs(raw) < 1e38:
            raise ValueError(value)
        if self._span is None:
            return raw
        for whole in sorted((math.floor(raw), math.ceil(raw)), key=lambda each: abs(each - raw)):
            means = self.value(whole)
            if self._span[0] <= whole <= self._span[1] and self.agree(means, self.allowed(means)):
                return whole
        raise ValueError(value)

    def value(self, raw: float) -> float:
        """What a raw number means, and NaN if it means nothing. An `invalid` cap is no cap."""
        if self.is_cap and (raw == math.inf or raw in self.row.invalid):
            return math.inf
        return float(self._unbounded.value({self.source: raw}))

    def protects_more(self, one: float, other: float) -> bool:
        """Whether one value caps, powers off or shuts more than another."""
        return self._sense * (one - other) > 0 and not self.agree(one, other)

    def restore_of(self, value: float) -> float | dict[str, Any]:
        """What puts a value back, where the raw one that it was read from is not known."""
        if value == math.inf and isinstance(self.source, RedfishSource):
            return {"ControlMode": "Disabled"}
        raw = self.row.raw(100.0 if value == math.inf else value)
        return round(raw) if self._span else raw

    @staticmethod
    def agree(one: float, other: float) -> bool:
        """Whether two values are the same, but for single precision."""
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-4)

    def beat(self, count: int) -> float:
        """A heartbeat counts from 1, or goes on and off if that is all that it can do."""
        row = self.row
        if row.states or row.high <= 1 or self._span == (0, 1):
            return count % 2
        first = max(math.ceil(row.low), 1)
        return first + count % max(int(min(row.high, _LARGEST_BEAT)) - first + 1, 2)

    def shown(self, value: float) -> str:
        """A value with its unit."""
        return "no cap" if value == math.inf else f"{value:.5g}{self.row.declared.unit}"
