"""The console's list of alarms as BACnet's event states, and the transitions between them.

An alarm that is active is `offnormal`. Its raising must be acknowledged, and its clearing need not.
One that is shelved is `normal`, as the standard has it for an event algorithm that is inhibited.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from bacpypes3.basetypes import DateTime, EventTransitionBits, TimeStamp

from twin.live.monitored import Monitored


class NotificationClass(NamedTuple):
    """That of one severity. Every device has each."""

    instance: int
    name: str
    priority: int


# The standard keeps priorities 64 to 127 for critical equipment, and 128 to 191 for what is urgent.
CLASSES = {
    "critical": NotificationClass(1, "critical alarms", 64),
    "warning": NotificationClass(2, "warnings", 128),
}
_UNSPECIFIED = (255,) * 4


class Transition(NamedTuple):
    """An alarm was raised, cleared or acknowledged. `at` is Unix time."""

    slot: int
    was_active: bool
    is_active: bool
    at: float
    message: str
    is_acknowledgement: bool = False


def stamp(at: float | None) -> TimeStamp:
    """A Unix time as the local date and time, or None as unspecified."""
    if at is None:
        return TimeStamp(dateTime=DateTime(date=_UNSPECIFIED, time=_UNSPECIFIED))
    return TimeStamp(dateTime=DateTime(datetime.fromtimestamp(at)))


class Events:
    """`look` finds the transitions since it was last called, and gives each to `tell`."""

    def __init__(self, live: Monitored, tell: Callable[[Transition], None]) -> None:
        self._live, self._tell, self._version = live, tell, -1
        # After a restart, only those that still call for an operator are announced again.
        self._seen = {s: each for s, each in live.alarms.standing.items() if each.acknowledged}
        self._raised_at = {slot: self._wall(each.since) for slot, each in self._seen.items()}
        self._cleared_at: dict[int, float] = {}

    def _wall(self, since: float) -> float:
        """A simulated clock has no date, so its alarms are stamped when they are first seen."""
        zero = self._live.about.get("time_zero")
        return time.time() if zero is None else zero + since

    def class_of(self, slot: int) -> NotificationClass:
        """An alarm's notification class."""
        directory = self._live.directory
        return CLASSES[directory.alarms[directory.block(slot)].severity]

    def is_active(self, slot: int) -> bool:
        """Whether an alarm is `offnormal`."""
        standing = self._live.alarms.standing.get(slot)
        return bool(standing and standing.active)

    def acknowledged(self, slot: int) -> EventTransitionBits:
        """An alarm's acked-transitions."""
        standing = self._live.alarms.standing.get(slot)
        return EventTransitionBits([int(not standing or standing.acknowledged), 1, 1])

    def stamps(self, slot: int) -> list[TimeStamp]:
        """An alarm's event-time-stamps: to offnormal, to fault and to normal."""
        self.look()
        return [stamp(at) for at in (self._raised_at.get(slot), None, self._cleared_at.get(slot))]

    def look(self) -> None:
        """One that came and went since the last look is still on the list, and so is not missed."""
        alarms = self._live.alarms
        if self._version == alarms.version:
            return
        before, self._seen, self._version = self._seen, dict(alarms.standing), alarms.version
        messages = {each["point"]: each["message"] for each in alarms.listed()}
        for slot in sorted(before.keys() | self._seen.keys()):
            if (was := before.get(slot)) == (now := self._seen.get(slot)):
                continue
            directory = self._live.directory
            words = messages.get(directory.name(slot), directory.block(slot).point.description)
            words = f"{directory.equipment(slot)}: {words}"
            if shelf := alarms.shelves.slots.get(slot):
                words += f" (suppressed by {shelf.name}: {shelf.kind})"
            active, waiting = (was.active, not was.acknowledged) if was else (False, False)
            is_active, is_waiting = (now.active, not now.acknowledged) if now else (False, False)
            further = is_active > active or is_waiting > waiting
            if now and (further or not was or now.since != was.since):
                self._raised_at[slot] = self._wall(now.since)
                self._tell(Transition(slot, active, True, self._raised_at[slot], words))
                active = waiting = True
            if waiting and not is_waiting:
                self._tell(Transition(slot, True, True, time.time(), words, True))
            if active and not is_active:
                self._cleared_at[slot] = time.time()
                self._tell(Transition(slot, True, False, self._cleared_at[slot], words))
