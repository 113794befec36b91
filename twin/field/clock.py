"""A real building's time: that of `site.clock.time` if it is mapped, and otherwise the wall's."""

from __future__ import annotations

import math
import time
from collections import deque
from typing import Any

import numpy as np

from plant.base.arrays import Array

POINT = "site.clock.time"
# The wall clock may be set back by this much [s], and that is simply waited out.
_NUDGE = 60.0
# A larger step of the wall clock, either way, is believed only once it has lasted this long [s].
_SETTLES = 600.0
# A step back, or one of this much [s] ahead, is believed only if the next reading bears it out.
_LEAP = 3600.0
# One that has stood this long [s], while other points go on to change this often, is stuck.
_STILL, _STIRS = 90.0, 5
# Its speed is measured over this long [s], and this many of its readings are kept.
_WINDOW, _KEPT = 3.0, 600


class BuildingClock:
    """`zero` is the Unix time at which it showed 0, or None if it is the building's own."""

    def __init__(self, zero: float | None) -> None:
        self.zero, self.time = zero, 0.0
        self.since = -math.inf
        """When it was first seen to show `time`, on the monotonic clock."""
        self.unknown = "it has not been read yet"
        """Why the time is not known now. It then stands still."""
        self.followed: float | None = None
        """How far the models have come, and `behind` says so if they cannot keep up."""
        self.behind, self.missed_ticks = "", 0
        self._read: deque[tuple[float, float]] = deque(maxlen=_KEPT)
        self._doubted, self._last_read, self._stirs = math.nan, -math.inf, 0
        # The wall clock less the monotonic one, and when the wall clock last bore that out.
        self._offset, self._agreed_at = math.nan, -math.inf

    @property
    def has_started(self) -> bool:
        """Whether the time has ever been known."""
        return bool(self._read)

    @property
    def stands(self) -> bool:
        """Whether its last two readings were the same."""
        return self.has_started and self._read[-1][0] > self.since

    def follow_wall(self) -> bool:
        """As `follow`, in whole seconds. The monotonic clock bridges a step that does not last."""
        assert self.zero is not None
        now = time.monotonic()
        offset = time.time() - now
        if abs(offset - self._offset) <= _NUDGE or now > self._agreed_at + _SETTLES:
            self._offset, self._agreed_at = offset, now
        shown = float(math.floor(now + self._offset - self.zero))
        nudged = self.has_started and 0 < self.time - shown <= _NUDGE
        return self.follow(self.time if nudged else shown, now, "")

    def follow(self, shown: float, at: float, why: str, others_changing: bool = False) -> bool:
        """Take a reading from the monotonic time `at`, or why there is none. Did it go back?

        `others_changing` says that other points have just changed, so the building is not paused.
        """
        still = shown == self.time and at > self.since + _STILL
        self._stirs = self._stirs + others_changing if still else 0
        self.unknown = why or "it stands still while other points move" * (self._stirs > _STIRS)
        if why or at <= self._last_read:
            return False
        self._last_read, went_back = at, shown < self.time and self.has_started
        doubted, self._doubted = self._doubted, shown
        leaps = self.has_started and not 0 <= shown - self.time < _LEAP
        if leaps and not (shown >= doubted and doubted != self.time):
            return False
        if went_back:
            self._read.clear()
        if shown != self.time or not self._read:
            self.time, self.since = shown, at
        self._read.append((at, shown))
        return went_back

    def time_at(self, moments: Array) -> Array:
        """What it showed at these monotonic times."""
        return np.interp(moments, *np.array(self._read).T)

    def problem(self) -> str:
        """What is wrong with the clock, or ""."""
        lost = self.unknown and self.unknown != "it has not been read yet"
        return f"{POINT} cannot be followed: {self.unknown}" if lost else self.behind

    def state(self) -> dict[str, Any]:
        """The clock's state, as JSON."""
        speed = 1.0 if self.zero is not None else 0.0 if self.unknown else self._speed()
        return {
            "time": self.time,
            "speed": speed,
            "achieved_speed": speed,
            "keeping_up": not self.behind,
            "missed_ticks": self.missed_ticks,
            "followed": self.followed,
        }

    def _speed(self) -> float:
        now, shown = self._read[-1]
        earlier = (each for each in reversed(self._read) if each[0] <= now - _WINDOW)
        then, was = next(earlier, self._read[0])
        return float(f"{(shown - was) / (now - then):.2g}") if now > then else 0.0
