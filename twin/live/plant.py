"""A live plant, as every protocol sees it: readings to serve, and audited ways to change it."""

from __future__ import annotations

import asyncio
import json
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from plant.base.arrays import INSTANT
from plant.base.errors import InputError
from plant.base.log import Entry
from plant.base.units import NUMBER
from plant.base.wording import span
from plant.points.table import Priority
from scenarios.case import Case
from twin.live import folder as data
from twin.live.access import WATCHDOG, Denied, NotWritable, Origin, OutOfRange
from twin.live.annunciator import Annunciator
from twin.live.directory import Directory, OwnKind
from twin.live.engine import Engine
from twin.live.events import OUTSIDE, Planned
from twin.live.history import History
from twin.live.journal import Journal
from twin.live.monitored import Monitored
from twin.live.readings import Sensed
from twin.live.state_file import StateFile

# The state is saved this often [s], or sooner if a restart would have this much work [s] to redo.
_SAVE_EVERY, _MOST_TO_REDO = 60.0, 3.0
# BACnet keeps this priority for minimum on and off times.
_RESERVED = 6


class LivePlant(Monitored):
    """With a folder that `folder.check` has checked, it goes on from where that one stopped."""

    mode = "plant"
    readings: Sensed

    def __init__(self, case: Case, folder: Path | None = None, own: Sequence[OwnKind] = ()) -> None:
        super().__init__(case.site)
        self.jobs, self.step, self._folder = case.jobs, case.run.step, folder
        self.engine, self.directory = Engine(case), Directory(case.site.points, own)
        self._state = folder and data.prepare(folder, case)
        self.journal = Journal(folder and folder / "journal.sqlite")
        self.history = History(folder and folder / "history.sqlite", self.directory)
        self.resumed = self.history.end >= 0 or self.journal.reached > 0
        if self._state:
            self._resume(self._state)
            self._state.reserve(len(data.packed_state(*self.engine.saved())))
        self.readings = Sensed(self.engine, self.directory)
        self.alarms = Annunciator(self.site, self.directory, self.readings, self.engine.controllers)
        self.restore_alarms()
        self._saved_at, self._to_redo, self._state_fault = time.monotonic(), 0.0, ""
        self._look()
        self.publish()

    def _resume(self, state: StateFile) -> None:
        included = 0
        if saved := data.read_state(state):
            self.engine.restore(*saved)
            included = saved[0]["inputs"]
        for at, given in self.journal.inputs_after(included):
            self.engine.advance(at)
            try:
                self.engine.apply(given)
            except InputError:
                continue  # it rested on an input that a full disk lost
        self.engine.advance(max(self.journal.reached, self.history.end))
        if self.resumed:
            self.engine.take_log()  # which the journal has

    @property
    def time(self) -> float:
        """Simulated seconds."""
        return self.engine.time

    @property
    def storage_fault(self) -> str:
        """Why something cannot be stored, or nothing if all can."""
        return super().storage_fault or self._state_fault

    def next_stop(self) -> float:
        """The time at which the present step ends."""
        return round((math.floor((self.time + INSTANT) / self.step) + 1) * self.step, 9)

    def advance(self, until: float = math.inf) -> None:
        """Take one step, or the part of it up to `until`. Call `publish` before any `await`."""
        began, stop = time.monotonic(), self.next_stop()
        self.engine.advance(min(stop, until))
        self._to_redo += time.monotonic() - began
        if until < stop - INSTANT:
            self._remember({"do": "stop"})
        self._look()

    def _look(self) -> None:
        self.readings.refresh()
        entries = map(self._named, self.engine.take_log())
        self.journal.add_log([*entries, *self.alarms.judge(self.time)])
        self.history.add(self.time, self.readings.values)

    def _named(self, entry: Entry) -> Entry:
        """Units that were only counted are known if they are all from the first one on."""
        if entry.units == 1 or entry.others or entry.equipment not in self.site.points.places:
            return entry
        kind, building, first = self.site.points.places[entry.equipment]
        rest = self.site.points.units[kind][building, first + 1 :]
        return entry._replace(others=" ".join(rest)) if len(rest) == entry.units - 1 else entry

    def show(self, key: str, value: float) -> None:
        """Set a point of one of its `own` kinds. Alarms follow at once, even while it is paused."""
        if self.readings[key].item() != value:
            self.readings.set(self.directory.blocks[key], np.array([[value]]))
            self.journal.add_log(self.alarms.judge(self.time))
            self.publish()

    def write(
        self,
        values: Mapping[int, float | None],
        priority: int,
        origin: Origin,
        permitted: bool = True,
    ) -> None:
        """Command the points at these slots, all or none. None gives one up at this priority.

        Raises NotWritable, Denied or OutOfRange. `permitted` says whether the source may write.
        """
        rows = [self._audit_row(slot, value, priority) for slot, value in values.items()]
        with self.audited(origin, *rows):
            if not permitted:
                raise Denied("this source may not write.", "Name it with --allow-write.")
            blocks: dict[str, list[tuple[int, float | None]]] = {}
            for slot, value in values.items():
                self._check(slot, value, priority, origin)
                block = self.directory.block(slot)
                blocks.setdefault(block.key, []).append((slot - block.start, value))
            self._log_takeovers(values, priority, origin)
            self._apply({"do": "write", "blocks": blocks, "priority": priority})
            for block in map(self.directory.blocks.__getitem__, blocks):
                self.readings.set(block, self.engine.sensed(block))

    def _audit_row(self, slot: int, value: float | None, priority: int) -> tuple[str, str, str]:
        """A write's audit entry. A cap's says what it replaces, for the watchdog to restore."""
        shown = "release" if value is None else f"{value:.7g}"
        is_cap = value is not None and self.directory.block(slot).point.lowest_wins
        if is_cap and (before := self.held(slot, priority)) is not None:
            shown += f" in place of {before:.7g}"
        return "write", self.directory.name(slot), f"{shown} at priority {priority}"

    def _check(self, slot: int, value: float | None, priority: int, origin: Origin) -> None:
        block, name = self.directory.block(slot), self.directory.name(slot)
        point = block.point
        if point.kind != "command":
            raise NotWritable(f"it is a {point.kind}.", "Only a command can be written.", name)
        if not 1 <= priority <= 16:
            raise OutOfRange(f"there is no priority {priority}.", "Give one from 1 to 16.", name)
        if priority == _RESERVED:
            raise Denied("priority 6 is reserved.", "An operator's is 8.", name)
        guard = self.engine.guard_of(block) if priority <= Priority.SAFETY else None
        if guard and value is not None and origin.protocol != WATCHDOG:
            cause = f"priority {priority} would overrule the {guard.name} controller."
            raise Denied(cause, "Write at 7 to 16, or switch that controller off.", name)
        whole = point.dimension is NUMBER
        if value is not None and not (point.low <= value <= point.high and not whole * (value % 1)):
            kind = "a whole number" if whole else "a value"
            fix = f"Give {kind} from {point.low:g} to {point.high:g} {point.unit}".strip() + "."
            raise OutOfRange(f"{value:g} is out of range.", fix, name)

    def _log_takeovers(self, values: Mapping[int, float | None], priority: int, by: Origin) -> None:
        """The log says when a point is taken or given up, or an operator changes it.

        The audit trail has every value.
        """
        done = defaultdict[tuple[str, str], list[str]](list)
        for slot, value in values.items():
            before, unit = self.held(slot, priority), self.directory.block(slot).point.unit
            if value is None:
                words = ("released" * (before is not None), "")
            else:
                changed = priority == Priority.OPERATOR and not math.isclose(before or 0, value)
                action = "taken by hand" if before is None else "changed by hand" * changed
                words = (action, f"set to {value:.6g} {unit}".strip() + ", ")
            if words[0]:
                done[words].append(self.directory.name(slot))
        self.journal.add_log(
            Entry.about(names, 0, self.time, "operator", action, shown + by.words())
            for (action, shown), names in done.items()
        )

    def overrides(self) -> Iterator[tuple[int, int, float]]:
        """Each command from outside that stands: its slot, priority and value."""
        table = self.engine.table
        for block in self.directory.blocks.values():
            for priority, source in table.ranking(block) if block.point.kind == "command" else ():
                if source == OUTSIDE:
                    values = table.held(block, priority, source).ravel()
                    for index in np.flatnonzero(~np.isnan(values)).tolist():
                        yield block.start + index, priority, values.item(index)

    def sources(self, slot: int) -> list[tuple[int, str, float]]:
        """Who commands a point: priority, source and value, from the winner to the default, 17."""
        block = self.directory.block(slot)
        return self.engine.table.sources(block, *divmod(slot - block.start, block.units.shape[1]))

    def held(self, slot: int, priority: int) -> float | None:
        """What someone outside commands a point to be at this priority, if anyone does."""
        ours = self.engine.controllers
        return next(
            (v for p, by, v in self.sources(slot) if p == priority and by not in ours), None
        )

    def inject(
        self, events: Sequence[Mapping[str, Any]], origin: Origin
    ) -> list[tuple[int, Planned]]:
        """Add events as a scenario writes them, all or none. Without `at`, one begins now."""
        timed = [{"at": f"{self.time!r} s", **event} for event in events]
        rows = [("event", str(each.get("do")), json.dumps(each)) for each in timed]
        with self.audited(origin, *rows):
            added = self._apply({"do": "events", "events": timed})
            self.log(
                Entry(0, self.time, "operator", each.action.equipment, action, origin.words())
                for _, each in added
                if (origin.name or origin.note) and (action := f"{each.keys['do']} asked for")
            )
            self._look()
        return added

    def end_event(self, number: int, origin: Origin) -> None:
        """End an event now, or call it off."""
        with self.audited(origin, ("end event", str(number), "")):
            self._apply({"do": "end", "event": number})
            self._look()

    def switch_controller(self, name: str, on: bool, origin: Origin) -> None:
        """Start a controller, or stop it so that an outside one can take its place."""
        action = "switched on" if on else "switched off"
        with self.audited(origin, ("controller", name, action)):
            self._apply({"do": "controller", "name": name, "on": on})
            self.journal.add_log([Entry(0, self.time, "operator", name, action, "")])
            self._look()

    def _apply(self, given: dict[str, Any]) -> Any:
        began = time.monotonic()
        outcome = self.engine.apply(given)
        self._to_redo += time.monotonic() - began
        self._remember(given)
        return outcome

    def _remember(self, given: dict[str, Any]) -> None:
        if self._folder:
            self.journal.add_input(self.time, given)

    async def keep_saved(self) -> None:
        """Save the state from time to time, and try again whatever a full disk held up."""
        while True:
            await asyncio.sleep(1.0)
            if expired := self.alarms.expire(self.time):  # as they do while it is paused, too
                self.log(expired)
                self.publish()
            self.journal.commit(self.time)
            # While the journal cannot be written, only the state keeps the latches.
            due = self.journal.fault or time.monotonic() - self._saved_at > _SAVE_EVERY
            if self._to_redo > (0 if due else _MOST_TO_REDO):
                await self.save()

    async def save(self) -> None:
        """Save the state, so that a restart has nothing before now to redo."""
        if not (file := self._state):
            return
        about, state = self.engine.saved()
        about["inputs"] = self.journal.last["inputs"]
        self._saved_at, self._to_redo = time.monotonic(), 0.0
        writing = asyncio.ensure_future(
            asyncio.to_thread(lambda: file.write(data.packed_state(about, state)))
        )
        try:
            await asyncio.shield(writing)
        except OSError as error:
            self._state_fault, self._to_redo = str(error.strerror), INSTANT
        except asyncio.CancelledError:
            await asyncio.wait([writing])  # or the last save would write the same file at once
            raise
        else:
            self._state_fault = ""
            self.journal.drop_inputs(about["inputs"])

    async def close(self, save: bool = True) -> None:
        """Store everything. Without `save`, a restart goes on from what was last published."""
        if save:
            await self.save()
        self.history.close()
        self.journal.close(self.time if save else self.journal.reached)
        if self._state and self.journal.fault:
            lost = "the latest log and audit entries, and the state of the alarm list, are lost"
            if not (save and self._state.is_current):
                since = span(self.journal.reached)
                lost = f"all that happened after {since} is lost, latches and commands included"
            cause = f"it cannot be written ({self.journal.fault}), so {lost}."
            raise InputError(cause, "Free some space before starting again.", str(self._folder))
