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
import math
from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from plant.base import units
from plant.base.arrays import (
    INSTANT,
    Array,
    Parameters,
    Stateful,
    prefixed,
    some,
)
from plant.base.kernels import Stage, following, kernel, read_field
from plant.base.spec import Section, key
from plant.points.point_list import Block, PointList
from plant.points.table import PointTable
from plant.solver.network import Members, Steps
from plant.solver.records import Table, constant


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


_OF_LAG = ("true", "behind")
_FAMILIES = {
    units.TEMPERATURE: "temperature",
    units.DIFFERENCE: "temperature",
    units.FLOW: "flow",
    units.AIRFLOW: "flow",
    units.PRESSURE: "pressure",
}


class Instruments(Table):
    """The sensors of one kind of point: where its values lie, and where their `Lags` begin."""

    kind = "instrument"

    offset, stride, count, first = (constant(0) for _ in range(4))
    in_use, time_constant = constant(False), constant()


class Lags(Table):
    """One sensor: the true value at the last step, and how far its reading is behind that."""

    kind = "lag"

    true, behind = constant(), constant()


@kernel(Stage.SENSE)
def follow(sensors: Instruments, lag: Lags, member: Members, first_step: Steps) -> None:
    """A first-order lag, exact while its input changes linearly over each step."""
    if not sensors.in_use:
        return
    lags = following(lag, sensors.first + sensors.count)
    steps = first_step.dt / (sensors.time_constant + 1e-12)
    stays, missed = math.exp(-steps), -math.expm1(-steps) / steps
    for index in range(sensors.count):
        each = lags[sensors.first + index]
        true = read_field(member, sensors.offset + index * sensors.stride, False)
        each.behind, each.true = each.behind * stays + (true - each.true) * missed, true


def _lagging(points: PointList) -> dict[str, Block]:
    """The points whose sensors lag."""
    return {
        key: block
        for key, block in points.blocks.items()
        if block.point.dimension in _FAMILIES
        and block.point.kind == "measurement"
        and block.units.size
    }


def records_needed(points: PointList) -> dict[type[Table], int]:
    """What a plant's graph must have room for, if it is to have sensors."""
    sizes = [len(points.buildings) * each.units.shape[1] for each in _lagging(points).values()]
    return {Instruments: len(sizes), Lags: sum(sizes)}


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
        self._noisy = {f for f in _FAMILIES.values() if getattr(self.p, f"{f}_noise").any()}
        self._families = {
            k: _FAMILIES[b.point.dimension] for k, b in _lagging(table.points).items()
        }
        self._places = {key: place for place, key in enumerate(self._families)}
        self._lags: dict[str, slice] = {}
        """The records of those that are in use."""
        self._streams: dict[str, Array] = {}
        self._faults: dict[str, _Faults] = {}

    def read(self, block: Block, now: Array | float) -> Array:
        """Sensed values, in the units of the point list."""
        value, lost = self._measure(block, now), self.lost(block)
        return value if lost is None else np.where(lost, np.nan, value)

    def dead_controllers(self) -> tuple[Array, Array] | None:
        """The plants and the rows whose field controller has no power, or None if all have."""
        plant = self.table.plant
        ups, panels = plant.cooling_ups, plant.equipment["panel_cooling"]
        # Every reading asks this, so it looks without making copies.
        if 0 in ups.views["live"].tobytes() or some(panels.views["failed"]):
            return ~ups.live, ~ups.live | panels.failed
        return None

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
            true, behind = self._lag(block)
            value = units.to_shown(true - behind, block.point.dimension)
            value = value.reshape(self.p.shape[0], -1)
            if family in self._noisy:
                noise = getattr(self.p, f"{family}_noise")
                size = noise if family == "temperature" else noise * value
                value = value + size * self._normal(block, now)
        faults = self._faults.get(block.key)
        return value if faults is None else faults.distort(value, now)

    def _lag(self, block: Block) -> tuple[Array, Array]:
        """Views of `true` and `behind`, shaped (member, unit). The first look starts the lag."""
        data, key = self.table.plant.data, block.key
        lags = data[Lags].views
        if key not in self._lags:
            values, own = self.table.raw(block).reshape(len(lags["true"]), -1), self._places[key]
            first = max((part.stop for part in self._lags.values()), default=0)
            part = self._lags[key] = slice(first, first + values.shape[1])
            lags["true"][:, part], lags["behind"][:, part] = values, 0.0
            sensors = data.records(Instruments)[:, own]
            sensors["offset"], sensors["stride"], _ = self.table.address(block)
            sensors["first"], sensors["count"], sensors["in_use"] = first, values.shape[1], True
            lag = getattr(self.p, f"{self._families[key]}_lag")
            sensors["time_constant"] = lag[:: data.buildings, 0]
        return lags["true"][:, self._lags[key]], lags["behind"][:, self._lags[key]]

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

    def get_state(self) -> dict[str, Array]:
        """The lags and faults in use."""
        state: dict[str, Array] = {}
        for point in self._lags:
            for name, view in zip(_OF_LAG, self._lag(self.table.points.blocks[point]), strict=True):
                state[f"lag.{point}.{name}"] = view.copy().reshape(self.p.shape[0], -1)
        for point, faults in self._faults.items():
            state |= prefixed(f"fault.{point}", faults.get_state())
        return state

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        self._lags, self._faults = {}, {}
        self.table.plant.data[Instruments].views["in_use"][...] = False
        for point, block in self.table.points.blocks.items():
            if f"lag.{point}.true" in state:
                for name, view in zip(_OF_LAG, self._lag(block), strict=True):
                    view[...] = state[f"lag.{point}.{name}"].reshape(view.shape)
            if f"fault.{point}.kind" in state:
                self._faults[point] = _Faults(state[f"fault.{point}.kind"].shape)
                self._faults[point].set_state(state, f"fault.{point}.")


def _scramble(x: Array) -> Array:
    """The SplitMix64 finaliser (Steele, Lea and Flood 2014, doi:10.1145/2660193.2660195)."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
