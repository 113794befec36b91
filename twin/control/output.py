"""Bring one command to the value that is wanted, and keep it there.

Each write is stored; then the command is read, and the write is sent only if nothing has changed;
then it is read back. What is held is read again from time to time.

One rule protects other writers: a command is never made less protective than it would be without
us. That is the last value that someone else wrote where ours goes or, with priorities, the value
that ours hides. Giving a command up puts exactly that back, and only while ours is still there.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass, replace
from enum import IntEnum
from time import monotonic

from twin.control.command import Command
from twin.control.folder import Folder
from twin.control.port import Changed, Port, Reading, Refusal, Restore
from twin.mapping.sources import BacnetSource

# Seconds between reads of a command that is held for a leak, of a cap whose row has no `poll`, and
# of one that is idle.
CHECK_SAFETY, CHECK_CAP, CHECK_IDLE = 2.0, 5.0, 60.0
_FIRST_RETRY, _LAST_RETRY = 0.25, 10.0
# A `rate` allows this many seconds' worth in one write, and the second for the first write.
_LONGEST_RAMP, _FIRST_RAMP = 5.0, 1.0
# A device may round a cap by this much [%], and take this long [s] to show it.
_ROUNDING, _SHOWN_WITHIN = 1.5, 2.0
# If this many writes all read back as one other value, that is the device's own limit.
_LIMITED = 3
# A heartbeat that someone else has changed this often in this long [s] has a second writer.
_FOREIGN_BEATS, _FOREIGN_TIME = 3, 30.0
_READS_ZERO = "it reads 0%, so it is left alone. If 0 means no cap, give 0 as the row's invalid"


class Rank(IntEnum):
    """The order in which one device is served."""

    POWER_OFF = 0
    SHUT_OFF = 1
    SAFETY = 2
    HEARTBEAT = 3
    CAP = 4
    CHECK = 5


@dataclass(frozen=True)
class Hold:
    """A write of ours. The command is still ours while it reads as `value` or as `was`."""

    value: float
    was: float
    """What it read before the write, until the write shows; then what the device made of it."""
    found: float
    """What it would be without us."""
    restore: Restore
    has_restore: bool = True
    """False in a hold from a folder of format 1, until the device has been read."""


class Output:
    """`wanted` is None to give the point up. `trouble` says why it is not as wanted."""

    def __init__(self, command: Command, port: Port, priority: int, folder: Folder) -> None:
        self.command, self.port, self.priority, self._folder = command, port, priority, folder
        self.wanted: float | None = None
        self.hold: Hold | None = None
        self.for_leak, self.paused = False, True  # until it is first told what is wanted
        self.trouble, self.refused, self.checked = "", False, False
        self.rank, self.due, self.requests = Rank.CHECK, 0.0, 0
        self.reading: Reading | None = None
        self._written_at, self._misses = -math.inf, 0
        # The value that the present hold was asked for, which rounding may have made another.
        self._asked, self._unread = math.nan, False
        # Our last hold, if another's value has taken its place; and whether that is no surprise.
        self._displaced: Hold | None = None
        self._ceded = True
        self._other, self._changed_at = (
            math.nan,
            deque([-math.inf] * _FOREIGN_BEATS, _FOREIGN_BEATS),
        )

    def want(self, value: float | None, for_leak: bool = False, paused: bool = False) -> bool:
        """Set the wanted value, and return whether there is new work. `paused` writes no value."""
        value = None if value is None else self.command.allowed(value)
        if (value, for_leak, paused) == (self.wanted, self.for_leak, self.paused):
            return False
        self.wanted, self.for_leak, self.paused = value, for_leak, paused
        self._ceded |= paused
        if self.is_idle and self.rank == Rank.CHECK:
            self._displaced = None
            return False
        self._ask_turn(min(self.due, monotonic()) if self.rank < Rank.CHECK else monotonic())
        return True

    @property
    def is_idle(self) -> bool:
        """Whether it is neither wanted nor held."""
        return self.wanted is None and not self.hold

    @property
    def in_force(self) -> float:
        """The value that was last read, and NaN if none has been."""
        return self._value(self.reading and self.reading.in_force)

    @property
    def defers(self) -> bool:
        """Whether it is a cap that is wanted and is not being written, for another's is lower."""
        wants = self.command.is_cap and self.wanted is not None and not (self.paused or self.hold)
        return wants and self.in_force < (self.wanted or 0.0) - _ROUNDING

    @property
    def has_other_writer(self) -> bool:
        """Whether someone else keeps changing it."""
        return monotonic() - self._changed_at[0] < _FOREIGN_TIME

    def _ask_turn(self, due: float) -> None:
        command, self.due = self.command, due
        if command.is_heartbeat or (command.is_cap and not self.for_leak):
            self.rank = Rank.HEARTBEAT if command.is_heartbeat else Rank.CAP
        elif self.wanted is not None and command.name.endswith(".rack.enable"):
            self.rank = Rank.POWER_OFF
        elif self.wanted is not None and command.name.endswith(".shutoff"):
            self.rank = Rank.SHUT_OFF
        else:
            self.rank = Rank.SAFETY

    def _rest(self) -> None:
        poll = self.command.row.poll
        period = poll if isinstance(poll, float) else CHECK_CAP
        period = period if self.command.is_cap else CHECK_SAFETY
        self._displaced = None if self.is_idle else self._displaced
        self.rank, self.due = Rank.CHECK, monotonic() + (CHECK_IDLE if self.is_idle else period)

    def _retry(self, why: str) -> None:
        """Retry with back-off. One miss is no fault, since a device may be slow to show a write."""
        self._misses += 1
        self.trouble = why if self._misses > 1 else self.trouble
        self._ask_turn(monotonic() + min(_FIRST_RETRY * 2 ** min(self._misses - 1, 9), _LAST_RETRY))

    async def serve(self) -> None:
        """Take its turn, and count its `requests`.

        Raises NoAnswer, and may be cancelled; its turn then stands.
        """
        asked, self.requests = (self.wanted, self.for_leak, self.paused), 0
        try:
            if self.rank == Rank.CHECK or self._unread or not (self.reading or self._must_write):
                await self._check()
            else:
                await self._act()
        except Changed:
            self._note("not sent", why="it was changed meanwhile")
            self.reading = None
        except Refusal as refusal:
            self.checked = self.refused = True
            self._unread = False
            self._retry(str(refusal))
            if self.is_idle:
                self.trouble = str(refusal)
                self._rest()
        if asked != (self.wanted, self.for_leak, self.paused):
            self._ask_turn(monotonic())

    @property
    def _must_write(self) -> bool:
        """A leak's power-off and shut-off go out even if the device will not show them."""
        return self.refused and self.wanted is not None and not self.command.is_cap

    async def _read(self) -> Reading:
        self.requests += 1
        return await self.port.read(self.command.row, self.priority)

    async def _check(self) -> None:
        try:
            self._take(await self._read())
        except Refusal as refusal:
            if self._unread:
                self._note("not read back", why=str(refusal))
            raise

    def _take(self, reading: Reading) -> None:
        """Judge a new reading, and say when the next turn is."""
        command, held, after_write = self.command, self.hold, self._unread
        excused = self._ceded or (command.is_heartbeat and not after_write)
        self.reading, self._unread, self.checked, self._ceded = reading, False, True, self.paused
        self._follow(reading)
        wrong = bool(held and self._falls_short(held.value) and self._falls_short(self.wanted))
        if after_write or wrong:
            self._note("read back", value=self.in_force, in_force=not (wrong or reading.fault))
        if wrong:
            self._asked = math.nan
        if wrong and held and not excused:
            # A value that was in force and has gone is no slowness.
            self._misses += not (after_write or self._misses)
            shown = command.shown(self.in_force), command.shown(held.value)
            return self._retry("it reads {}, and {} was written".format(*shown))
        settled = self._next() is None
        if settled or after_write:
            stuck = self.defers and self.in_force == 0 and not reading.has_priorities
            # It need not write over a lower cap, but that too may be overruled.
            overruled = not (self.hold or self.paused) and self._falls_short(self.wanted)
            why = f"it is held at {command.shown(self.in_force)}, at a higher priority"
            self.trouble = reading.fault or _READS_ZERO * stuck or why * (settled and overruled)
            self.refused, self._misses = False, 0
        if settled:
            return self._rest()
        paced = self._written_at + _FIRST_RAMP if command.row.rate < math.inf else 0.0
        return self._ask_turn(max(monotonic(), paced))

    def _falls_short(self, value: float | None) -> bool:
        """Whether what is in force is not this value, nor anything more protective."""
        command, seen = self.command, self.in_force
        if value is None or command.agree(seen, value) or command.protects_more(seen, value):
            return False
        return not (command.is_cap and seen - value <= _ROUNDING)

    def _follow(self, reading: Reading) -> None:
        """Work out whether the command is still ours."""
        command, own, hold = self.command, self._value(reading.own), self.hold
        if hold and not hold.has_restore:
            restore = None if reading.has_priorities else command.restore_of(hold.found)
            hold = replace(hold, restore=restore, has_restore=True)
        if not hold:
            # Whoever displaced ours may have put it back, as we would theirs.
            if self._displaced and command.agree(own, self._displaced.value):
                hold, self._displaced = self._displaced, None
        elif command.agree(own, hold.value):
            hold = replace(hold, was=hold.value)
        elif command.agree(own, hold.was):
            first = self._displaced
            if first and first.was != first.value and self._misses >= _LIMITED:
                hold = replace(hold, found=first.found, restore=first.restore)
        elif self._is_rounded(own, hold.value):
            hold = replace(hold, was=own)
        else:
            hold, self._displaced, self._asked = None, hold, math.nan
            if not command.is_heartbeat:
                self._note("changed by another", value=self.in_force)
        if command.is_heartbeat:
            self._watch_other_writer(reading, displaced=bool(self.hold and not hold))
        self.hold = hold

    def _is_rounded(self, own: float, written: float) -> bool:
        just_now = monotonic() - self._written_at < _SHOWN_WITHIN and not math.isnan(self._asked)
        unseen = self.hold is not None and self.hold.was != written
        return self.command.is_cap and just_now and unseen and abs(own - written) <= _ROUNDING

    def _watch_other_writer(self, reading: Reading, displaced: bool) -> None:
        """Note another writer's changes to the heartbeat. A building may clear it to 0."""
        hidden = reading.in_force == reading.own and not displaced
        other = self._value(reading.beneath if hidden else reading.in_force)
        if other > 0 and (displaced or other != self._other):
            self._changed_at.append(monotonic())
        self._other, self._displaced = other, None

    def _value(self, raw: float | None) -> float:
        return math.nan if raw is None else self.command.value(raw)

    def _underlying_value(self) -> float:
        hold, reading = self.hold, self.reading
        if hold and (hold.restore is not None or not reading or reading.beneath is None):
            return hold.found
        raw = reading and (reading.beneath if hold or reading.own is None else reading.own)
        return self.command.at_rest if math.isnan(value := self._value(raw)) else value

    def _next(self) -> float | None:
        """The value to write now: NaN to give the point up, and None if there is nothing to do."""
        command, hold, wanted, other = (
            self.command,
            self.hold,
            self.wanted,
            self._underlying_value(),
        )
        if hold and command.is_cap and other < min(hold.value, hold.was):
            return math.nan  # ours hides a lower one
        if self.paused or self.is_idle:
            return None
        if not command.is_cap:
            if wanted is None:
                return math.nan
            goal = other if command.protects_more(other, wanted) else wanted
            return None if hold and goal == self._asked else goal
        leaving = wanted is None or max(wanted, command.value(self._raw(wanted))) >= other
        goal = command.allowed(other if wanted is None or leaving else wanted)
        if not hold:
            return None if leaving else self._toward(goal, other)
        step = self._toward(goal, hold.was if math.isnan(self._asked) else self._asked)
        if leaving and step == goal:
            return math.nan
        return None if goal == self._asked else min(step, other)

    def _toward(self, goal: float, start: float) -> float:
        waited = monotonic() - self._written_at
        stride = min(waited, _LONGEST_RAMP) if self.hold else _FIRST_RAMP
        most = self.command.row.rate * max(stride, 1e-9)
        start = min(start, self.command.row.declared.high)
        return self.command.allowed(min(max(goal, start - most), start + most))

    async def _act(self) -> None:
        if (value := self._next()) is None:
            return await self._check()  # the reading that says so may be old
        leaving = math.isnan(value)
        raw, hold = (self._restore(), self.hold) if leaving else self._plan(value)
        if not await self._is_unchanged(hold, "release" if leaving else "write", raw):
            return None
        before, self.hold, self._asked = self.hold, hold, math.nan
        try:
            self.requests += 1
            await self.port.write(self.command.row, raw, self.priority)
        except Changed:
            self.hold = before
            raise
        except Refusal as refusal:
            self._note("refused", why=str(refusal))
            # The building may refuse it because its own controller is doing the same.
            if leaving or self._falls_short(value):
                raise
            self.trouble, self.refused, self._misses = "", False, 0
            return self._ask_turn(monotonic() + _LAST_RETRY)
        self.hold, self._asked = None if leaving else hold, value
        self._displaced = None if leaving else self._displaced
        self._written_at, self._unread, self.refused = monotonic(), True, False
        # Every write for a leak goes out before any of them is read back.
        self.rank = max(self.rank, Rank.SAFETY)
        self.due = monotonic() if self.rank == Rank.SAFETY else self.due
        return None

    def _plan(self, value: float) -> tuple[float, Hold]:
        """What to send for a value, and the hold that it makes."""
        raw, reading, found = self._raw(value), self.reading, self._underlying_value()
        sent, own = self.command.value(raw), self._value(reading and reading.own)
        was = sent if math.isnan(own) else own
        if self.hold:
            return raw, replace(self.hold, value=sent, was=was)
        return raw, Hold(sent, was, found, reading and reading.restore, reading is not None)

    def _restore(self) -> Restore:
        """What gives the point up. The row's `release` stands in, unless it would protect less."""
        assert self.hold
        release, (found, restore) = self.command.row.release, (self.hold.found, self.hold.restore)
        if isinstance(release, float) and restore is not None:
            return restore if self.command.protects_more(found, release) else self._raw(release)
        return restore

    async def _is_unchanged(self, hold: Hold | None, what: str, raw: Restore) -> bool:
        """Store a write, and then see that the reading that it rests on still stands."""
        command, before, basis = self.command, self.hold, self.reading
        details = {"value": hold.value} if hold and what == "write" else {}
        details |= {"priority": self.priority} if isinstance(command.source, BacnetSource) else {}
        self._note(what, **details, raw=raw, to=command.row.source.text)
        self.hold = hold
        try:
            if not command.is_heartbeat:
                await self._folder.stored()
            fresh = await self._read()
        except Refusal as refusal:
            if what == "write" and not command.is_cap:
                return True
            self._note("not sent", why=str(refusal))
            raise
        finally:
            self.hold = before
        if basis and fresh._replace(in_force=basis.in_force, fault=basis.fault) == basis:
            self.reading = fresh
            return True
        if command.is_heartbeat:
            self._follow(fresh)
            return True
        self._note("not sent", why="it was changed meanwhile")
        self._take(fresh)
        return False

    def _raw(self, value: float) -> float:
        """What to send, within the limits that the device states."""
        command, (least, most) = self.command, (self.reading or Reading(0, 0, 0)).allows
        try:
            raw = command.raw(value)
        except ValueError:
            raise Refusal(f"its row has no way to write {command.shown(value)}") from None
        limited = min(max(raw, least), most)
        if limited != raw and command.allowed(means := command.value(limited)) != means:
            raise Refusal(f"it allows {least:g} to {most:g}, which min and max leave out")
        return limited

    def _note(self, what: str, **details: object) -> None:
        self._folder.note(what, self.command.is_heartbeat, point=self.command.name, **details)
