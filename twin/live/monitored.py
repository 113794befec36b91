"""What every protocol serves: a simulated plant, or a real building as it is read.

Use it from the event loop's thread only. Protocols hold no values: they look in `readings` when
asked, and wait on `changed()` to learn that there may be new ones.
"""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.base.log import Entry
from scenarios.files.jobs import Job
from scenarios.files.site import Site
from twin.live.access import Denied, Origin, Unknown
from twin.live.annunciator import Annunciator
from twin.live.directory import Directory
from twin.live.history import History
from twin.live.journal import Journal
from twin.live.readings import Readings
from twin.live.shelves import Kind, Shelf, finding_name

_ACTIONS = {"shelved": "shelve", "maintenance": "maintenance", "dismissed": "dismiss"}


def _joined(which: str | Sequence[str]) -> str:
    return which if isinstance(which, str) else " ".join(which)


class Timekeeper(Protocol):
    """A clock that is ours to keep, or a building's that is followed."""

    def state(self) -> dict[str, Any]:
        """As JSON: `time`, `speed`, `achieved_speed`, `keeping_up` and `missed_ticks`."""

    def problem(self) -> str:
        """What is wrong with the clock, or ""."""


class Gauge(NamedTuple):
    """A metric that is no point: its name, its meaning, and each series' labels and value."""

    name: str
    words: str
    series: list[tuple[dict[str, str], float]]


class Monitored(ABC):
    """Readings, with their alarms, journal and history. As it stands, nothing can be written."""

    mode: str
    """One of "plant", "shadow" and "control"."""
    directory: Directory
    readings: Readings
    alarms: Annunciator
    journal: Journal
    history: History
    jobs: Sequence[Job] = ()
    blind = ""
    """Since when a real building has given no good reading, in words. Empty while it gives any."""
    mapped: Array | None = None
    """By slot, whether a point is measured. None if all are."""
    modelled: Array | None = None
    """By slot, what a model says. None if there is no model beside the readings."""

    def __init__(self, site: Site) -> None:
        self.site, self._change = site, asyncio.Event()
        self.about: dict[str, Any] = {}
        """What `/api/site` says besides the site's summary."""
        self.undelivered: dict[str, str] = {}
        """For each way in which its alarms are sent, why that is failing, or ""."""
        self.reports: dict[str, Any] = {}
        """JSON that the stream sends whenever it is replaced."""

    @property
    @abstractmethod
    def time(self) -> float:
        """Seconds on its clock."""

    @property
    def values(self) -> Array:
        """By slot, the best that is known. Only HTTP can mark an estimate, so only it uses this."""
        return self.readings.values

    @property
    def storage_fault(self) -> str:
        """Why something cannot be stored, or nothing if all can."""
        return self.journal.fault or self.history.fault

    def problems(self) -> dict[str, str]:
        """What is wrong with each part. Nothing means that it is well."""
        return {"storage": self.storage_fault} | self.undelivered

    def provenance(self, slots: Array) -> dict[str, Array]:
        """What else is to be said of these points, by key."""
        return {}

    def gauges(self) -> list[Gauge]:
        """Its metrics that are not points."""
        return []

    def publish(self) -> None:
        """Commit what has happened, and then wake those who wait for a change."""
        while self.alarms.changed:
            slot = self.alarms.changed.pop()
            self.journal.put_alarm(self.directory.name(slot), self.alarms.get(slot))
        if (shelves := self.alarms.shelves).changed:
            shelves.changed = False
            self.journal.put_setting("shelves", shelves.saved())
        self.journal.commit(self.time)
        self._change.set()
        self._change = asyncio.Event()

    def changed(self) -> asyncio.Event:
        """An event that is set at the next change. Take it before reading, and wait on it after."""
        return self._change

    def refusal(self) -> Denied:
        """The answer to whoever would change it."""
        cause = f"twin {self.mode} shows a real building, and passes nothing on to it."
        return Denied(cause, "Use the building's own system, or drill on a copy with twin serve.")

    def write(
        self,
        values: Mapping[int, float | None],
        priority: int,
        origin: Origin,
        permitted: bool = True,
    ) -> None:
        """Refuse the write, and audit it."""
        with self.refusals(origin, "write", self.directory.name(next(iter(values)))):
            raise self.refusal()

    def sources(self, slot: int) -> list[tuple[int, str, float]]:
        """Who commands a point: priority, source and value, from the winner to the default, 17."""
        return []

    def held(self, slot: int, priority: int) -> float | None:
        """What someone outside commands a point to be at this priority, if anyone does."""
        return None

    def is_held(self, slot: int, priority: int) -> bool:
        """Whether someone outside commands a point at this priority."""
        return self.held(slot, priority) is not None

    def restore_alarms(self) -> None:
        """Take on the alarm list and the shelves that the journal has."""
        self.alarms.restore(self.journal.alarms(), self.journal.setting("shelves"))

    def log(self, entries: Iterable[Entry]) -> None:
        """Keep what happened."""
        self.journal.add_log(entries)

    def acknowledge(
        self, which: str | Sequence[str], origin: Origin, seen: Mapping[str, float] | None = None
    ) -> int:
        """Acknowledge the alarms that match a glob, or those named. Returns how many waited.

        `seen` has the `since` of each that was shown. Any other, or one raised again, still waits.
        """
        with self.audited(origin, ("acknowledge", _joined(which), "")):
            slots, name, standing = self._listed(which), self.directory.name, self.alarms.standing
            if seen is not None:
                slots = [slot for slot in slots if seen.get(name(slot)) == standing[slot].since]
            self.log(entries := self.alarms.acknowledge(slots, self.time, origin))
            return sum(entry.units for entry in entries)

    def _listed(self, which: str | Sequence[str]) -> list[int]:
        """The alarms on the list that match a glob, or are named."""
        if isinstance(which, str):
            slots = self.directory.select([which])
        else:
            slots = np.array(list(map(self._alarm, which)), int)
        listed = np.array(list(self.alarms.standing), int)
        return listed[np.isin(listed, slots)].tolist()

    def _alarm(self, name: str) -> int:
        slot = self.directory.slot(name)
        if slot is None or self.directory.block(slot) not in self.directory.alarms:
            raise Unknown(f"{quoted(name)} is not an alarm.", "See /api/alarms.")
        return slot

    def shelve(self, kind: Kind, which: str | Sequence[str], length: str, origin: Origin) -> Shelf:
        """Silence some alarms, all those of some equipment, or a finding, for such as "2 h"."""
        with self.audited(origin, (_ACTIONS[kind], _joined(which), f"for {length}")):
            number, targets = self.journal.last["audit"] + 1, self._targets(kind, which)
            shelf = self.alarms.shelves.add(number, kind, targets, length, self.time, origin)
            self.log(self.alarms.shelved(shelf, self.time, origin))
        return shelf

    def _targets(self, kind: Kind, which: str | Sequence[str]) -> Sequence[str]:
        """A glob takes only the alarms that are on the list, so it hides none that comes later."""
        directory, names = self.directory, [which] if isinstance(which, str) else which
        if kind == "maintenance":
            return self.alarms.shelves.equipment(names)
        if kind == "dismissed":
            if not set(names) <= set(map(finding_name, self.reports.get("findings", ()))):
                raise Unknown(f"no finding {quoted(which)} stands.", "See /api/findings.")
            return names
        if isinstance(which, str) and directory.slot(which) is None:
            names = list(map(directory.name, self._listed(which)))
        if not names:
            raise Unknown(f"{quoted(which)} matches no alarm on the list.", "See /api/alarms.")
        return [directory.name(self._alarm(name)) for name in names]

    def unshelve(self, number: int, origin: Origin) -> None:
        """End a shelf before its time."""
        shelf = self.alarms.shelves.all.get(number)
        with self.audited(
            origin, ("end shelf", str(number), _joined(shelf.targets if shelf else ""))
        ):
            self.log(self.alarms.unshelve(number, self.time, origin.words()))

    @contextmanager
    def audited(self, origin: Origin, *rows: tuple[str, str, str]) -> Iterator[None]:
        """Put an action, its target and its detail in the audit trail, as done or as refused."""
        with self.refusals(origin, *rows[0]):
            yield
        for words in rows:
            self.journal.add_audit(self.time, origin, words, refused=False)
        self.publish()

    @contextmanager
    def refusals(
        self, origin: Origin, action: str, target: str, detail: str = ""
    ) -> Iterator[None]:
        """Put an action in the audit trail only if the block refuses it."""
        try:
            yield
        except InputError as error:
            why = ": ".join(filter(None, (detail[:300], error.place, error.cause)))
            self.note_refusal(origin, action, target, why)
            raise

    def note_refusal(self, origin: Origin, action: str, target: str, why: str) -> None:
        """Put something that was refused in the audit trail."""
        self.journal.add_audit(self.time, origin, (action, target, why), refused=True)
        self.journal.commit(self.time)
