"""Keeps a live plant in step with the wall clock: at any speed, paused, or stepped on command.

No step is ever skipped. A plant that cannot keep up runs as fast as it can, and says so.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections import deque
from time import monotonic
from typing import Any

from plant.base.arrays import INSTANT
from twin.live.plant import LivePlant

FASTEST = 100_000.0
# All in seconds of the wall clock. The plant is stepped for this long before clients get a turn,
_SLICE, _TURN = 0.01, 0.001
# and at speed its steps are gathered this far apart.
_GATHER = 0.02
# A step is missed if it is this late. Beyond the second, it no longer tries to catch up.
_LATE, _HOPELESS = 0.5, 2.0
# Its speed is measured, and a miss remembered, for this long.
_WINDOW = 3.0


class Clock:
    """`speed` is simulated seconds in each real one."""

    def __init__(self, live: LivePlant, speed: float) -> None:
        self._live, self.missed_ticks, self._missed_at = live, 0, -math.inf
        self._woken, self._stepping = asyncio.Event(), asyncio.Lock()
        self._interruptions = 0
        self.set_speed(speed)

    def set_speed(self, speed: float) -> None:
        """Go on from here at this speed, or pause at 0. It cuts short any steps under way."""
        self.speed, self._missed_at = speed, -math.inf
        self._interruptions += 1
        self._restart()

    def _restart(self) -> None:
        self._anchor = monotonic(), self._live.time
        self._passed = deque([self._anchor])
        self._woken.set()

    def _due_at(self) -> float:
        """When, on the wall clock, the present step should end."""
        if not self.speed:
            return math.inf
        return self._anchor[0] + (self._live.next_stop() - self._anchor[1]) / self.speed

    async def run(self) -> None:
        """Keep time until cancelled."""
        self._restart()
        while True:
            self._woken.clear()
            if not self._stepping.locked():
                self._catch_up()
            wait = math.inf if self._stepping.locked() else self._due_at() - monotonic()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(max(wait, _GATHER), 60.0) if wait > 0 else _TURN):
                    await self._woken.wait()

    def _catch_up(self) -> None:
        began, before = monotonic(), self._live.time
        while (late := (now := monotonic()) - self._due_at()) >= 0 and now < began + _SLICE:
            if late > _LATE:
                self.missed_ticks, self._missed_at = self.missed_ticks + 1, now
            if late > _HOPELESS:
                self._anchor = self._anchor[0] + late - _HOPELESS, self._anchor[1]
            self._live.advance()
        if self._live.time > before:
            self._live.publish()
            self._passed.append((monotonic(), self._live.time))
            while len(self._passed) > 2 and self._passed[1][0] < now - _WINDOW:
                self._passed.popleft()

    async def step(self, seconds: float) -> None:
        """Run this much further as fast as it can, and then go on as before."""
        interruptions = self._interruptions
        try:
            async with self._stepping:
                until = round(self._live.time + seconds, 9)
                while self._live.time < until - INSTANT and interruptions == self._interruptions:
                    began = monotonic()
                    while self._live.time < until - INSTANT and monotonic() < began + _SLICE:
                        self._live.advance(until)
                    self._live.publish()
                    await asyncio.sleep(_TURN)
        finally:
            self._restart()

    @property
    def keeping_up(self) -> bool:
        """Whether no step has been missed lately."""
        return monotonic() - self._missed_at > _WINDOW

    def problem(self) -> str:
        """What is wrong with the clock, or ""."""
        slow = f"it cannot keep up with speed {self.speed:g}, and runs as fast as it can"
        return "" if self.keeping_up else slow

    def state(self) -> dict[str, Any]:
        """The clock's state, as JSON."""
        (then, was), (now, reached) = self._passed[0], self._passed[-1]
        return {
            "time": self._live.time,
            "speed": self.speed,
            "achieved_speed": round((reached - was) / (now - then), 3) if now > then else 0.0,
            "keeping_up": self.keeping_up,
            "missed_ticks": self.missed_ticks,
        }
