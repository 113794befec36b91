"""Sensors: what stands between the true state and whoever controls it.

Temperatures, flows and pressures lag and may carry noise, and any reading may be at fault. A
sensor costs nothing until something reads it; its lag starts from the true value at that moment.
A bad reading is NaN, which is how its quality travels with it. So is one whose field controller has
no power: a plant's is on the cooling UPS, and a row's is behind the row's cooling panel too.

Noise is a hash of the seed, the point's name and the time of the reading. It needs no generator
state, so it is the same whatever the step, the ensemble or the order of reading.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from plant import units
from plant.arrays import (
    INSTANT,
    Array,
    Memo,
    Memory,
    Parameters,
    Stateful,
    prefixed,
    some,
    unprefixed,
)
from plant.compiled import Common, each_unit
from plant.points import Block
from plant.spec import Section, key
from plant.table import PointTable


class SensorSpec(Section):
    """The sensors that controllers read. Noise is a standard deviation."""

    temperature_lag: float = key("5 s", "Time constant.", units.TIME, "0 s", "30 min")
    temperature_noise: float = key("0 K", "Noise.", units.DIFFERENCE, "0 K", "5 K")
    flow_lag: float = key("1 s", "Time constant.", units.TIME, "0 s", "30 min")
    flow_noise: float = key("0%", "Noise, as a share of the reading.", units.SHARE, "0%", "20%")
    pressure_lag: float = key("1 s", "Time constant.", units.TIME, "0 s", "30 min")
    pressure_noise: float = key("0%", "Noise, as a share of the reading.", units.SHARE, "0%", "20%")


class Fault(IntEnum):
    """What is wrong with a sensor. Only a dead one knows it."""

    NONE = 0
    STUCK = 1
    OFFSET = 2
    DRIFT = 3
    DEAD = 4


_FAMILIES = {
    units.TEMPERATURE: "temperature",
    units.DIFFERENCE: "temperature",
    units.FLOW: "flow",
    units.AIRFLOW: "flow",
    units.PRESSURE: "pressure",
}


class _Lag(Stateful):
    """A first-order lag, exact while its input changes linearly over each step."""

    def __init__(self, true: Array) -> None:
        self.true, self.behind = true.copy(), np.zeros(true.shape)

    def follow(self, true: Array, weights: tuple[Array, Array]) -> None:
        self.behind = _fall_behind(self.behind, self.true, true, *weights)
        self.true = true  # the plant replaces its measurements, and never changes one in place


@each_unit
def _fall_behind(behind: float, last: float, true: float, stays: Common, missed: Common) -> float:
    return behind * stays + (true - last) * missed


class _Faults(Stateful):
    """`size` is the stuck reading, the offset, or the drift per second since `since`."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.kind, self.size, self.since = np.zeros(shape, int), np.zeros(shape), np.zeros(shape)

    def distort(self, value: Array, now: Array | float) -> Array:
        drifted = value + self.size * (now - self.since)
        return np.choose(self.kind, (value, self.size, value + self.size, drifted, value * np.nan))


class Sensors:
    """The sensed value of every point."""

    def __init__(
        self, table: PointTable, specs: Sequence[SensorSpec], seeds: Sequence[int]
    ) -> None:
        buildings = len(table.points.buildings)
        self.table = table
        self.p = Parameters(specs, buildings, 1)
        self._seeds = _scramble(np.repeat(np.array(seeds, np.uint64), buildings)[:, None])
        self._weights = Memo(self._weigh)
        self._noisy = {f for f in _FAMILIES.values() if getattr(self.p, f"{f}_noise").any()}
        # The points that lag, by key, each with its family.
        self._families = {
            key: _FAMILIES[block.point.dimension]
            for key, block in table.points.blocks.items()
            if block.point.dimension in _FAMILIES
            and block.point.kind == "measurement"
            and block.units.size
        }
        self._streams: dict[str, Array] = {}
        self._lags: dict[str, _Lag] = {}
        self._faults: dict[str, _Faults] = {}

    def read(self, block: Block, now: Array | float) -> Array:
        """Sensed values, in the units of the point list."""
        value, lost = self._measure(block, now), self.lost(block)
        return value if lost is None else np.where(lost, np.nan, value)

    def dead_controllers(self) -> tuple[Array, Array] | None:
        """The plants and the rows whose field controller has no power, or None if all have."""
        plant = self.table.plant
        plants, panels = ~plant.cooling_ups.live, plant.equipment["panel_cooling"].failed
        return (plants, plants | panels) if some(plants) or some(panels) else None

    def lost(self, block: Block) -> Array | None:
        """Which of these readings are lost with their field controller, or None if none is.

        What cut a controller off still shows: the UPS tells of its own output, and a row's cooling
        panel is wired to the plant's controller.
        """
        if (dead := self.dead_controllers()) is None or not block.units.size:
            return None
        label = block.units.item(0).partition(".")[0]
        if label == "site" or block.point.kind == "command" or block.key == "cooling_ups.live":
            return None
        lost = dead[len(label) > 1 and block.kind != "panel_cooling"]
        return lost.repeat(block.units.shape[1] // lost.shape[1], axis=1)

    def _measure(self, block: Block, now: Array | float) -> Array:
        family = self._families.get(block.key)
        if family is None:
            value = self.table.true(block)
        else:
            if block.key not in self._lags:
                self._lags[block.key] = _Lag(self.table.raw(block))
            lag = self._lags[block.key]
            value = units.to_shown(lag.true - lag.behind, block.point.dimension)
            if family in self._noisy:
                noise = getattr(self.p, f"{family}_noise")
                size = noise if family == "temperature" else noise * value
                value = value + size * self._normal(block, now)
        faults = self._faults.get(block.key)
        return value if faults is None else faults.distort(value, now)

    def follow(self, dt: Array) -> None:
        """Let every sensor in use catch up with a step of the plant."""
        weights, raw, blocks = self._weights(dt), self.table.raw, self.table.points.blocks
        for name, lag in self._lags.items():
            lag.follow(raw(blocks[name]), weights[self._families[name]])

    def _weigh(self, dt: Array) -> dict[str, tuple[Array, Array]]:
        steps = {f: dt / (getattr(self.p, f"{f}_lag") + 1e-12) for f in set(_FAMILIES.values())}
        return {f: (np.exp(-x), -np.expm1(-x) / x) for f, x in steps.items()}

    def set_fault(self, block: Block, where: Array, kind: Fault, size: float, now: float) -> None:
        """Give the marked sensors a fault. One stuck at a `size` of NaN keeps its reading."""
        reading = self._measure(block, now)
        faults = self._faults.setdefault(block.key, _Faults(reading.shape))
        faults.kind = np.where(where, int(kind), faults.kind)
        faults.size = np.where(where, reading if np.isnan(size) else size, faults.size)
        faults.since = np.where(where, now, faults.since)

    def clear_fault(self, block: Block, where: Array, since: float) -> None:
        """Mend the marked sensors, unless a later fault has replaced the one from `since`."""
        faults = self._faults[block.key]
        faults.kind = np.where(where & (faults.since <= since + INSTANT), 0, faults.kind)

    def has_fault(self, block: Block, where: Array, since: float) -> bool:
        """Whether any marked sensor still has the fault that it was given at `since`."""
        faults = self._faults[block.key]
        return bool((where & (faults.kind > 0) & (faults.since <= since + INSTANT)).any())

    def drifting(self) -> Array:
        """Which plants have a sensor that drifts, shaped (plant, 1)."""
        kinds = [np.zeros(self.p.shape, int), *(faults.kind for faults in self._faults.values())]
        return (np.concatenate(kinds, axis=1) == Fault.DRIFT).any(axis=1, keepdims=True)

    def _normal(self, block: Block, now: Array | float) -> Array:
        if block.key not in self._streams:
            digests = [hashlib.blake2b(n.encode(), digest_size=8).digest() for n in block.names()]
            hashes = np.frombuffer(b"".join(digests), "<u8").reshape(block.units.shape)
            self._streams[block.key] = self._seeds ^ np.tile(
                hashes, (len(self._seeds) // len(hashes), 1)
            )
        millisecond = np.round(np.atleast_2d(now) * 1e3).astype(np.uint64)
        bits = _scramble(self._streams[block.key] + _scramble(millisecond))
        radius = np.sqrt(-2 * np.log(((bits >> np.uint64(32)) + 0.5) / 2**32))
        return radius * np.cos(2 * np.pi / 2**32 * (bits & np.uint64(2**32 - 1)))

    def remember(self) -> Memory:
        """What `undo` needs."""
        parts = (*self._lags.values(), *self._faults.values())
        return [each for part in parts for each in part.remember()]

    def get_state(self) -> dict[str, Array]:
        """The lags and faults in use."""
        state: dict[str, Array] = {}
        for group, parts in (("lag", self._lags), ("fault", self._faults)):
            for name, part in parts.items():
                state |= prefixed(f"{group}.{name}", part.get_state())
        return state

    def set_state(self, state: Mapping[str, Array], where: Array | None = None) -> None:
        """Take on the state of `get_state`, for all plants or for those marked."""
        lags, faults = unprefixed("lag", state), unprefixed("fault", state)
        if where is None:
            self._lags = {n[:-5]: _Lag(v) for n, v in lags.items() if n.endswith(".true")}
            self._faults = {
                n[:-5]: _Faults(v.shape) for n, v in faults.items() if n[-5:] == ".kind"
            }
        for parts, stored in ((self._lags, lags), (self._faults, faults)):
            for name, part in parts.items():
                if own := unprefixed(name, stored):
                    part.set_state(own, where)


def _scramble(x: Array) -> Array:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014, doi:10.1145/2660193.2660195)."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
