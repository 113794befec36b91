"""Raises and clears the alarms, and lists each until it has cleared and been acknowledged.

One that is shelved is judged and logged as ever, but is kept off the list.
"""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from controllers.alarms import Alarm
from controllers.design import Design
from controllers.runner import Runner
from plant.base.arrays import INSTANT, Array, some
from plant.base.log import Entry
from plant.base.wording import first_few, span
from plant.points.point_list import Block
from scenarios.files.site import Site
from twin.live.access import Origin
from twin.live.directory import Directory
from twin.live.readings import NOT_READ, Quality, Readings
from twin.live.shelves import Shelf, Shelves, finding_name

# What the log says as each kind of shelf begins, and as it ends.
_WORDS = {
    "shelved": ("shelved", "unshelved"),
    "maintenance": ("under maintenance", "maintenance ended"),
    "dismissed": ("finding dismissed", "dismissal ended"),
}
# One that is raised again while the clock stands is dated this much [s] later, to tell it apart.
_LATER = 0.01


class Standing(NamedTuple):
    """An alarm on the list."""

    since: float
    active: bool
    acknowledged: bool
    acknowledged_by: str = ""
    note: str = ""
    causes: tuple[str, ...] = ()


class Timing(NamedTuple):
    """How the alarms of a real building are timed, whose readings are not all of one instant.

    Delays run on `elapsed` [s], which goes on while its clock cannot be read. `wall` is the
    monotonic clock, and every point has been read since `read_since` on that.
    """

    elapsed: float
    wall: float
    read_since: float


class _Seen:
    """What `controllers.alarms.Seen` asks for. `reads` counts the kinds of point asked for."""

    def __init__(
        self, site: Site, directory: Directory, readings: Readings, runners: Mapping[str, Runner]
    ) -> None:
        self.directory, self.readings, self.runners = directory, readings, runners
        self._design = Design(site.points, site.spec, site.overrides, site.limit)
        self.any_fault, self.reads = False, 0

    def __getitem__(self, key: str) -> Array:
        self.reads += 1
        return self.readings[key]

    def design(self) -> Design:
        return self._design

    def latched(self, controller: str, state: str) -> Array:
        if (runner := self.runners.get(controller)) is None:  # a real building's are not seen
            return np.zeros((1, 1), bool)
        return runner.recall(state) & runner.is_on

    def blind(self, kind: str) -> Array:
        units = self.directory.points.units[kind]
        bad, unread = np.zeros((2, units.size), bool)
        was = self.readings[f"{kind}.alarm_sensor"].ravel() > 0
        self.reads += 2  # its own, and what shows that it has power
        for point in (
            self.directory.points.kinds[kind].points if self.any_fault or some(was) else ()
        ):
            span = self.directory.span(self.directory.blocks[f"{kind}.{point.name}"])
            bad |= self.readings.quality[span] == Quality.FAULT
            unread |= np.isin(self.readings.quality[span], NOT_READ) if some(was) else False
        return np.where(was & unread & ~bad, np.nan, bad).reshape(units.shape)


class _Probe:
    """As `_Seen`, with 0 for whatever is measured and NaN for the rest."""

    def __init__(self, site: Site, directory: Directory, mapped: Array) -> None:
        self.directory, self.mapped = directory, mapped
        self._design = Design(site.points, site.spec, site.overrides, site.limit)

    def design(self) -> Design:
        return self._design

    def __getitem__(self, key: str) -> Array:
        block = self.directory.blocks[key]
        own = block.start >= self.directory.points.size
        known = self.mapped[self.directory.span(block)] | own
        return np.where(known, 0.0, np.nan).reshape(block.units.shape)

    def latched(self, controller: str, state: str) -> Array:
        raise LookupError("a real building's controllers do not show their latches")

    def blind(self, kind: str) -> Array:
        points = self.directory.points.kinds[kind].points
        return np.fmin.reduce([self[f"{kind}.{point.name}"] for point in points])


def can_be_judged(site: Site, directory: Directory, mapped: Array) -> Array:
    """By slot, the alarms of a real building that have all the measurements that they need."""
    found, probe = np.zeros(directory.size, bool), _Probe(site, directory, mapped)
    for block, alarm in directory.alarms.items():
        with contextlib.suppress(LookupError):
            found[directory.span(block)] = ~np.isnan(alarm.excess(probe)).ravel()
    return found


class Annunciator:
    """`standing` is the list, by slot, and `suppressed` has the active alarms that shelves hide.

    `changed` gathers the slots that changed, for whoever stores them.
    """

    def __init__(
        self, site: Site, directory: Directory, readings: Readings, runners: Mapping[str, Runner]
    ) -> None:
        self._directory, self._readings = directory, readings
        self._seen = _Seen(site, directory, readings, runners)
        self._true_from: dict[Block, Array] = {}
        self._unmapped = readings.quality == Quality.UNKNOWN
        self.standing: dict[int, Standing] = {}
        self.suppressed: dict[int, Standing] = {}
        self.shelves = Shelves(directory)
        self.changed: set[int] = set()
        self.version = 0
        self.held: set[int] = set()
        """Those that were active before a restart, and have yet to be judged afresh."""
        self._hidden_findings: list[tuple[int, str, str]] = []

    def restore(self, stored: Mapping[str, Standing], shelves: str) -> None:
        """Take on the list and the shelves from before a restart."""
        self.shelves.restore(shelves)
        for name, standing in stored.items():
            slot = self._directory.slot(name)
            if slot is not None and self._readings.quality[slot] != Quality.UNKNOWN:
                self._put(slot, standing)
                self._readings.values[slot] = self._readings.last_good[slot] = standing.active
        self.changed.clear()

    def hold(self) -> None:
        """Let none that is active clear, or lose a cause, until it is found again or released."""
        self.held = {s for s, each in (self.standing | self.suppressed).items() if each.active}

    def release(self, but_for: Collection[str]) -> None:
        """Judge those that are held as usual from now on, but for these points."""
        self.held &= set(map(self._directory.slot, but_for))

    def causes(self, point: str) -> tuple[str, ...]:
        """What lies behind an alarm, while it is active."""
        standing = self.get(self._directory.slot(point) or 0)
        return standing.causes if standing and standing.active else ()

    def get(self, slot: int) -> Standing | None:
        """An alarm that is on the list, or is suppressed."""
        return self.standing.get(slot) or self.suppressed.get(slot)

    def judge(self, now: float, timing: Timing | None = None) -> list[Entry]:
        """Set the alarms' points from the present readings. Returns what to log.

        One that lacks a reading stays on if it was, and is otherwise unknown.
        """
        timing = timing or Timing(now, now, now)
        self._seen.any_fault = some(self._readings.quality == Quality.FAULT)
        entries = []
        for block, alarm in self._directory.alarms.items():
            self._seen.reads = 0
            before, excess = self._readings[block.key], alarm.excess(self._seen)
            if not (some(~(excess <= 0)) or some(before != 0)):
                self._true_from.pop(block, None)
                continue
            was = before > 0
            unmapped = self._unmapped[self._directory.span(block)].reshape(was.shape)
            excess = np.where(unmapped, np.nan, excess)
            active = self._is_due(block, alarm, excess, timing) | (was & ~(excess <= -alarm.band))
            for slot in [s for s in self.held if 0 <= s - block.start < was.size]:
                active.flat[slot - block.start] = True
                if excess.flat[slot - block.start] > 0 and not self._get(slot).causes:
                    self.held.remove(slot)
            self._readings.set(block, np.where(np.isnan(excess) & ~active, np.nan, active))
            if some(active != was):
                entries += self._announce(block, active & ~was, True, now)
                entries += self._announce(block, was & ~active, False, now)
        return entries + self.expire(now)

    def _is_due(self, block: Block, alarm: Alarm, excess: Array, timing: Timing) -> Array:
        """Whether to judge an alarm now. One that compares points waits until all are reread."""
        now = np.reshape(timing[:2], (2, 1, 1))
        since = np.where(excess > 0, np.minimum(self._true_from.get(block, now), now), np.inf)
        self._true_from[block] = since
        due = timing.elapsed - since[0] >= alarm.delay - INSTANT
        return due & (since[1] <= timing.read_since) if self._seen.reads > 1 else due

    def _announce(self, block: Block, where: Array, active: bool, now: float) -> list[Entry]:
        slots = (block.start + np.flatnonzero(where)).tolist()
        for slot in slots:
            cleared = None if active else self._get(slot)._replace(active=False)
            self._put(slot, cleared or Standing(now, True, False))
        action, hidden = "raised" if active else "cleared", self.shelves.slots
        return [
            *self._entries([s for s in slots if s not in hidden], now, action),
            *self._entries([s for s in slots if s in hidden], now, f"{action} while suppressed"),
        ]

    def _get(self, slot: int) -> Standing:
        return self.standing.get(slot) or self.suppressed[slot]

    def _entries(self, slots: list[int], now: float, action: str, by: str = "") -> list[Entry]:
        """One for each kind of alarm."""
        return [
            Entry.about(names, 0, now, "alarms", action, block.point.description + by)
            for block, own in groupby(sorted(slots), self._directory.block)
            if (names := [self._directory.equipment(slot) for slot in own])
        ]

    def set_causes(self, point: str, causes: Iterable[str], now: float) -> None:
        """Name the causes of an alarm that stands for many. A further one calls for an operator."""
        slot, named = self._directory.slot(point), tuple(causes)
        if slot is None or not named or not (was := self.get(slot)) or not was.active:
            return  # once it has cleared, it still says what it was about
        if slot in self.held and (awaited := Counter(was.causes) - Counter(named)):
            named += tuple(awaited.elements())
        else:
            self.held.discard(slot)
        if Counter(named) - Counter(was.causes):
            stands = (was.causes or was.acknowledged) and 0 <= was.since - now < 1
            since = was.since + _LATER if stands else now
            self._put(slot, Standing(since, True, False, causes=named))
        elif named != was.causes:
            self._put(slot, was._replace(causes=named))

    def _message(self, slot: int) -> str:
        causes = list(dict.fromkeys(self._get(slot).causes))
        alarm = self._directory.alarms[self._directory.block(slot)]
        return alarm.message + f": {first_few(causes, 3)}" * bool(causes)

    def acknowledge(self, slots: Iterable[int], now: float, by: Origin) -> list[Entry]:
        """Acknowledge those of these that are waiting for it. Returns what to log."""
        waiting = [s for s in self.standing.keys() & slots if not self.standing[s].acknowledged]
        for slot in waiting:
            was = self.standing[slot]
            self._put(slot, was._replace(acknowledged=True, acknowledged_by=by.name, note=by.note))
        return self._entries(waiting, now, "acknowledged", f"; {by.words()}")

    def shelved(self, shelf: Shelf, now: float, by: Origin) -> list[Entry]:
        """Take off the list what a new shelf covers. Returns what to log."""
        for slot in self.standing.keys() & self.shelves.slots.keys():
            self._put(slot, self.standing[slot])
        self.version += 1
        why = f"for {span(shelf.until - shelf.since)}, {by.words()}"
        return self._shelf_entries(shelf, now, _WORDS[shelf.kind][0], why)

    def unshelve(self, number: int, now: float, why: str) -> list[Entry]:
        """End a shelf. Whatever still stands comes back, unacknowledged. Returns what to log."""
        shelf = self.shelves.remove(number)
        back = list(self.suppressed.keys() - self.shelves.slots.keys())
        for slot in back:
            self._put(slot, Standing(now, True, False, causes=self.suppressed[slot].causes))
        self.version += 1
        ended = self._shelf_entries(shelf, now, _WORDS[shelf.kind][1], why)
        return ended + self._entries(back, now, "raised")

    def expire(self, now: float) -> list[Entry]:
        """End the shelves whose time is up. Returns what to log."""
        due = [each.id for each in self.shelves.all.values() if each.has_expired(now)]
        return [entry for each in due for entry in self.unshelve(each, now, "its time is up")]

    def _shelf_entries(self, shelf: Shelf, now: float, action: str, why: str) -> list[Entry]:
        if shelf.kind == "shelved":
            slots = [s for s in map(self._directory.slot, shelf.targets) if s is not None]
            return self._entries(slots, now, action, f"; {why}")
        if shelf.kind == "maintenance":
            return [Entry(0, now, "shelves", each, action, why) for each in shelf.targets]
        subject, kind = shelf.targets[0].split(" ", 1)
        return [Entry(0, now, "shelves", subject, action, f"{kind}; {why}")]

    def unsuppressed(self, findings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """The findings that no shelf covers. The rest are listed with their shelves."""
        shown, hidden = [], []
        for each in findings:
            if shelf := self.shelves.covering(finding_name(each), each["equipment"]):
                hidden.append((shelf.id, each["equipment"], each["message"]))
            else:
                shown.append(each)
        self.version += hidden != self._hidden_findings
        self._hidden_findings = hidden
        return shown

    def _put(self, slot: int, standing: Standing) -> None:
        is_hidden = slot in self.shelves.slots
        self.standing.pop(slot, None)
        self.suppressed.pop(slot, None)
        if standing.active or not (standing.acknowledged or is_hidden):
            (self.suppressed if is_hidden else self.standing)[slot] = standing
        self.changed.add(slot)
        self.version += 1

    def listed_shelves(self) -> list[dict[str, Any]]:
        """The shelves, the soonest to end first, each with what it is `suppressing` now."""
        hidden: dict[int, list[dict[str, str]]] = {number: [] for number in self.shelves.all}
        alarms = (
            (self.shelves.slots[slot].id, self._directory.equipment(slot), self._message(slot))
            for slot in sorted(self.suppressed)
        )
        for number, equipment, message in (*alarms, *self._hidden_findings):
            hidden.get(number, []).append({"equipment": equipment, "message": message})
        by_end = sorted(self.shelves.all.values(), key=lambda each: each.until)
        return [each._asdict() | {"suppressing": hidden[each.id]} for each in by_end]

    def listed(self) -> list[dict[str, Any]]:
        """The list: those that are active first, then the critical, then the newest."""
        directory = self._directory
        found = [
            {
                "point": directory.name(slot),
                "equipment": directory.equipment(slot),
                "severity": directory.alarms[directory.block(slot)].severity,
                "message": self._message(slot),
                **{key: each for key, each in standing._asdict().items() if key != "causes"},
            }
            for slot, standing in sorted(self.standing.items())
        ]
        return sorted(found, key=lambda a: (not a["active"], a["severity"], -a["since"]))
