"""The sensed value and the quality of every point at one instant, by slot."""

from __future__ import annotations

from enum import IntEnum
from itertools import compress

import numpy as np

from plant.base.arrays import Array, some
from plant.points.point_list import Block
from twin.live.directory import Directory
from twin.live.engine import Engine

# What a unit's own electronics report, and so is lost with its power. The rest of its points are
# wired to a controller: contacts, meters on its feeder, and sensors in the pipes.
ONBOARD = {
    "chiller": ("flow", "entering_temp", "leaving_temp", "condenser_temp"),
    "rack": ("gpu_temp", "gpu_rise", "applied_cap"),
    "cdu": ("supply_temp", "return_temp", "flow", "cooling"),
    "valve": ("flow", "dp", "delta_t"),
    "water_valve": ("flow", "dp", "delta_t"),
}
# No instrument shows the last trace of a flow that is dying away.
_DECIMALS = 6
# A reading beyond this is a failed sensor's. It would soon not fit the wire's 32 bits.
_LARGEST = 1e15


class Quality(IntEnum):
    """Why a value is bad: its sensor has failed, or what reports it has no power or is silent.

    A real building's may also be too old, not read yet, or known from nowhere, as is an alarm that
    lacks a reading, and a point of something that the site does not have.
    """

    GOOD = 0
    FAULT = 1
    OFFLINE = 2
    STALE = 3
    UNREAD = 4
    UNKNOWN = 5


# These say nothing of whether a sensor works.
NOT_READ = Quality.OFFLINE, Quality.STALE, Quality.UNREAD


class Readings:
    """`values` is NaN where the quality is not good, and `last_good` holds what it was before.

    `silent` holds the labels of the controllers that have no power: buildings' letters, which may
    be empty, and rows' names. The arrays are changed in place.
    """

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.values, self.last_good = np.zeros(directory.size), np.zeros(directory.size)
        self.quality = np.zeros(directory.size, np.uint8)
        self.silent: frozenset[str] = frozenset()
        self._views = {
            key: self.values[directory.span(block)].reshape(block.units.shape)
            for key, block in directory.blocks.items()
        }

    def __getitem__(self, key: str) -> Array:
        """One block's values, shaped (building, unit)."""
        return self._views[key]

    def set(self, block: Block, values: Array) -> None:
        """Take a command that has just been written, or an alarm. NaN is unknown."""
        span, given = self._directory.span(block), values[: len(block.units)]
        self._views[block.key][:] = np.round(1.0 * given, _DECIMALS)
        known = ~np.isnan(self.values[span])
        self.quality[span] = np.where(known, Quality.GOOD, Quality.UNKNOWN)
        np.copyto(self.last_good[span], self.values[span], where=known)


class Sensed(Readings):
    """The readings of a simulated plant. Once it has boiled or frozen, no measurement is good."""

    def __init__(self, engine: Engine, directory: Directory) -> None:
        super().__init__(directory)
        self._engine = engine
        self._sensed = [b for b in directory.blocks.values() if b.start < directory.points.size]
        for block in self._sensed:  # for a sensor that was dead before a restart
            self.last_good[directory.span(block)] = engine.table.true(block)[
                : len(block.units)
            ].ravel()
        # What has no true value, as the hottest GPU of a site without any, has no sensor to fail.
        absent = np.isnan(self.last_good[: directory.points.size])
        self._if_bad = np.where(absent, Quality.UNKNOWN, Quality.FAULT).astype(np.uint8)
        np.nan_to_num(self.last_good, copy=False)
        self.refresh()

    def refresh(self) -> None:
        """Read every sensor."""
        for block in self._sensed:
            self._views[block.key][:] = self._engine.sensed(block)[: len(block.units)]
        self.values[np.abs(self.values) > _LARGEST] = np.nan
        if some(self._engine.ensemble.monitor.outside_from < np.inf):
            for block in self._sensed:
                if block.point.kind == "measurement":
                    self._views[block.key][:] = np.nan
        self.values.round(_DECIMALS, self.values)
        size = self._directory.points.size
        self.quality[:size] = np.isnan(self.values[:size]) * self._if_bad
        equipment, blocks = self._engine.table.plant.equipment, self._directory.blocks
        for kind, names in ONBOARD.items():
            if some(dark := ~equipment[kind].fed):
                for name in names:
                    span = self._directory.span(blocks[f"{kind}.{name}"])
                    self.values[span][dark.ravel()] = np.nan
                    self.quality[span][dark.ravel()] = Quality.OFFLINE
        np.copyto(self.last_good, self.values, where=self.quality == 0)
        self._find_silent()

    def _find_silent(self) -> None:
        sensors, points = self._engine.ensemble.sensors, self._directory.points
        self.silent = frozenset()
        if dead := sensors.dead_controllers():
            rows = (points.where(name).row for name in points.units["aisle"][dead[1]])
            self.silent = frozenset((*compress(points.buildings, dead[0].ravel()), *rows))
            for block in self._sensed:
                lost = sensors.lost(block)[: len(block.units)]
                self.quality[self._directory.span(block)][lost.ravel()] = Quality.OFFLINE
