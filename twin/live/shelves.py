"""What operators have silenced for a while: shelved alarms, maintenance and dismissed findings.

A shelf changes only what is announced. Points keep their values, and controllers never see it.
"""

from __future__ import annotations

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from plant.base.arrays import INSTANT
from plant.base.errors import InputError, quoted, suggest, within
from plant.base.spec import bounded
from plant.base.units import TIME
from twin.live.access import Conflict, Origin, Unknown
from twin.live.directory import Directory

Kind = Literal["shelved", "maintenance", "dismissed"]

LONGEST: dict[Kind, int] = {"shelved": 12, "maintenance": 7 * 24, "dismissed": 30 * 24}
"""In hours."""
_MOST = 1000
# The computer's clock may be set back by this much [s] without ending a shelf.
_NUDGE = 60.0


class Shelf(NamedTuple):
    """`targets` are alarms' points, equipment or findings, as its kind has it.

    `since` and `until` are on the plant's clock [s], and `made` is a Unix time.
    """

    id: int
    kind: Kind
    targets: tuple[str, ...]
    since: float
    until: float
    made: float
    name: str
    note: str

    def has_expired(self, now: float) -> bool:
        """On the plant's clock or in real time, so a clock that stops or goes back extends none."""
        in_real_time = -_NUDGE <= time.time() - self.made < self.until - self.since
        return now >= self.until - INSTANT or not in_real_time


def finding_name(finding: Mapping[str, Any]) -> str:
    """What a finding is dismissed as: the sensor that it blames or its equipment, and its kind."""
    return f"{finding.get('point') or finding['equipment']} {finding['kind']}"


class Shelves:
    """`all` is by id. `slots` gives the shelf that silences each alarm, whether it is on or not."""

    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self.all: dict[int, Shelf] = {}
        self.slots: dict[int, Shelf] = {}
        self.changed = False
        """Set at each change, for whoever stores them."""
        self._by_target: dict[str, Shelf] = {}

    def add(
        self, number: int, kind: Kind, targets: Sequence[str], length: str, now: float, by: Origin
    ) -> Shelf:
        """Add one for a `length` such as "2 h". It replaces one that has the same targets."""
        if not (by.name and by.note):
            raise InputError("it needs a name and a reason.", 'Give "name" and "note".')
        with within("for"):
            seconds = bounded(length, TIME, "1 s", f"{LONGEST[kind]} h")
        named = tuple(dict.fromkeys(targets))
        kept = [each for each in self.all.values() if set(each.targets) != set(named)]
        if len(kept) >= _MOST:
            raise Conflict(f"there are {_MOST:,} shelves already.", "End some.")
        shelf = Shelf(number, kind, named, now, now + seconds, time.time(), by.name, by.note)
        self._keep([*kept, shelf])
        return shelf

    def remove(self, number: int) -> Shelf:
        """End one."""
        if (shelf := self.all.get(number)) is None:
            raise Unknown(f"there is no shelf {number}.", "It may have expired: list them again.")
        self._keep([each for each in self.all.values() if each is not shelf])
        return shelf

    def _keep(self, shelves: Iterable[Shelf]) -> None:
        directory = self._directory
        self.all, self.changed = {each.id: each for each in shelves}, True
        by_end = sorted(self.all.values(), key=lambda each: each.until)
        self._by_target = {target: each for each in by_end for target in each.targets}
        self.slots = {
            slot: each
            for each in by_end
            for target in each.targets
            for point in (self._alarms_of(target) if each.kind == "maintenance" else [target])
            if (slot := directory.slot(point)) is not None
        }

    def _alarms_of(self, equipment: str) -> list[str]:
        kind, *_ = self._directory.points.places.get(equipment, ("",))
        return [f"{equipment}.{b.point.name}" for b in self._directory.alarms if b.kind == kind]

    def covering(self, *names: str) -> Shelf | None:
        """The shelf that has any of these among its targets."""
        return next(filter(None, map(self._by_target.get, names)), None)

    def equipment(self, names: Sequence[str]) -> list[str]:
        """Check the equipment for maintenance. No glob is taken, lest a slip silence a hall."""
        places = self._directory.points.places
        for name in names:
            if name not in places:
                fix = suggest(name, places, "names")
                raise Unknown(f"there is no equipment {quoted(name)}.", fix)
        return list(names)

    def saved(self) -> str:
        """As JSON, for `restore`."""
        return json.dumps([each._asdict() for each in self.all.values()])

    def restore(self, saved: str) -> None:
        """Take on those from before a restart, if there were any."""
        stored = json.loads(saved or "[]")
        self._keep(Shelf(**each | {"targets": tuple(each["targets"])}) for each in stored)
        self.changed = False
