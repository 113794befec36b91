"""What a protocol must offer to have commands written over it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from twin.mapping.row import MapRow

Restore = float | dict[str, Any] | None
"""What puts a command back: a raw value, a resource's properties, or None to relinquish."""


class Refusal(Exception):
    """The device answers, and will not do it. Its argument says why."""


class Changed(Exception):
    """The device did not take a write, as someone has changed the command since it was read."""


class Reading(NamedTuple):
    """A command as its device shows it. Values are raw, and a cap that is off is infinite."""

    in_force: float
    own: float | None
    """What a write of ours would replace. None if there are priorities, and ours is empty."""
    restore: Restore
    has_priorities: bool = False
    beneath: float | None = None
    """What would hold if our priority were empty, where the device shows that."""
    allows: tuple[float, float] = (-math.inf, math.inf)
    fault: str = ""
    """Why the equipment may not follow it."""


class Port:
    """One device. Values are raw. Each call may raise Refusal or NoAnswer, or be cancelled."""

    name: str
    checks_a_second: float
    """How often it may be read when nothing is being written."""

    async def read(self, row: MapRow, priority: int) -> Reading:
        """The command, as a writer at this priority needs to see it."""
        raise NotImplementedError

    async def write(self, row: MapRow, raw: Restore, priority: int) -> None:
        """Write a value, or a reading's `restore`. It follows a read, and may raise Changed."""
        raise NotImplementedError

    def close(self) -> None:
        """Close the connection. It is opened again when it is next needed."""
