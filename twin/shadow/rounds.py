"""Gathers a building's readings, which arrive at all times, into frames for the models."""

from __future__ import annotations

import math
from time import monotonic
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from twin.field import poller
from twin.field.building import USUAL_PERIOD, Building, Survey
from twin.field.clock import POINT, BuildingClock
from twin.live.readings import Quality

# The first round waits this long [s] for points that have never been read.
_FIRST = 30.0
# After this long [s] without a look, this process has been suspended.
_SUSPENDED = 10.0
# On the building's clock, a value is never held to be stale sooner than this [s].
_LEAST_SHELF_LIFE = 60.0
# A building whose clock goes further than this [s] without a rest is running, and not in a step.
_LONGEST_STEP = 300.0


class Frame(NamedTuple):
    """A time on the building's clock, and each row's value in the units inside, or NaN."""

    time: float
    values: Array


class Rounds:
    """A round opens when the clock moves, and closes once the points have all been read since.

    A building that is stepped must also have come to rest, so it is never seen half before and half
    after. The frame of one that runs is dated by when its points were read. Points that are bad, or
    are read only seldom, are not waited for, and a slow device for no more than one timeout.
    """

    def __init__(self, building: Building, clock: BuildingClock) -> None:
        self.rows = [row for row in building.rows.values() if row.point != POINT]
        self._kept = np.array([name != POINT for name in building.rows], bool)
        self._clock, periods = clock, building.periods[self._kept]
        self._scale = np.array([units.from_shown(1.0, row.declared.dimension) for row in self.rows])
        self._shelf_life = np.maximum(building.shelf_life[self._kept], _LEAST_SHELF_LIFE)
        self._awaited = periods <= max(USUAL_PERIOD, periods.min())
        self._period = periods[self._awaited].max()
        self._opened: float | None = None
        # When the building was last at rest after a frame, by the monotonic clock and by its own.
        self._rested = -math.inf, -math.inf
        self._last, self._looked_at, self._resumed_at = -math.inf, monotonic(), -math.inf

    def begin_again(self) -> None:
        """The clock has gone back."""
        self._opened, self._last = None, -math.inf

    def take(self, survey: Survey) -> Frame | None:
        """A frame, if this closes a round."""
        clock, on_wall = self._clock, self._clock.zero is not None
        now, quality = monotonic(), survey.quality[self._kept]
        self._resumed_at = now if now > self._looked_at + _SUSPENDED else self._resumed_at
        self._looked_at = now
        # What went stale while nobody asked for it has not failed.
        catching_up = now < self._resumed_at + self._period + poller.TIMEOUT
        if catching_up and (quality[self._awaited] != Quality.GOOD).any():
            return None
        if clock.stands and clock.time == self._last and not on_wall:
            self._rested = now, clock.time
        if self._opened is None:
            if clock.unknown or clock.time <= self._last:
                return None
            self._opened = clock.since
        is_stepped = now < self._rested[0] + 2 * self._period + poller.TIMEOUT
        if is_stepped and clock.time <= self._rested[1] + _LONGEST_STEP:
            self._opened = clock.since
            if not clock.stands:
                return None
        opened, at = self._opened, survey.at[self._kept]
        waited = now - opened
        if (quality == Quality.UNREAD).any() and self._last == -math.inf and waited < _FIRST:
            return None
        due = self._awaited & (quality == Quality.GOOD)
        if (at[due] < opened).any() and waited < self._period + poller.TIMEOUT:
            return None
        if on_wall and not due.any() and waited < self._period:
            return None
        time, values = clock.time, survey.value[self._kept] * self._scale
        if not on_wall:  # a few seconds of ours may be many minutes of the building's
            read_at, fresh = clock.time_at(at), due & (at >= opened)
            values[clock.time_at(np.array(opened)) - read_at > self._shelf_life] = np.nan
            time = round(float(read_at[fresh].mean()), 3) if fresh.any() else time
            self._rested = (now, time) if clock.stands and time == clock.time else self._rested
        self._opened, self._last = None, time
        return Frame(time, values)
