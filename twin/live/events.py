"""The events of a run that has no end: those in force or to come, and no others."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from plant.base.arrays import INSTANT
from plant.base.errors import InputError
from scenarios.case import MAX_ITEMS, Case
from scenarios.engine.ensemble import Ensemble
from scenarios.events.base import Action, Stage
from scenarios.events.catalogue import read_event
from scenarios.events.write import Writing
from scenarios.files.document import Node
from twin.live.access import Conflict, Unknown

# How far ahead [s] weather files are read. After that the weather stays as it is.
HORIZON = 5 * 365 * 86400.0


# All who write from outside share one place at each priority, as they do in BACnet.
OUTSIDE = "user"


class _Command(Action):
    """A `write` event as one more operator's command, which any operator can replace or release."""

    channel = "command"

    def __init__(self, writing: Writing) -> None:
        vars(self).update(vars(writing))
        self._writing = writing

    def begin(self, stage: Stage) -> None:
        self._writing.write(stage, self._writing.values, OUTSIDE)

    def finish(self, stage: Stage) -> None:
        self._writing.write(stage, dict.fromkeys(self._writing.values, math.nan), OUTSIDE)

    def is_spent(self, stage: Stage) -> bool:
        return self.end == math.inf


def live_case(case: Case) -> Case:
    """The case as a live plant runs it."""
    return replace(case, actions=tuple(map(_live, case.lasting(HORIZON).actions)))


def _live(action: Action) -> Action:
    return _Command(action) if isinstance(action, Writing) else action


@dataclass(frozen=True)
class Planned:
    """An event as it was written, and as it acts."""

    keys: dict[str, Any]
    action: Action

    @property
    def subject(self) -> tuple[object, ...]:
        """An event without an end replaces an earlier one that has the same subject."""
        return self.action.equipment, *map(self.keys.get, ("do", "target", "where", "tray"))

    @property
    def is_repair(self) -> bool:
        """Whether it only undoes others, and so is no condition to list or to end."""
        return self.keys["do"] in ("repair", "reset")


class Events:
    """Each has a number. The scenario's own come first, and are not saved, but only marked."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._timeline, case = ensemble, ensemble.timelines[0], ensemble.cases[0]
        written = case.given.get("events")
        keys = [node.plain() for node in written.items("events")] if written else []
        self.planned = dict(enumerate(map(Planned, keys, case.actions[1:]), 1))
        self._own = self.last = len(self.planned)
        self._tidy()

    def read(self, keys: dict[str, Any]) -> Planned:
        """Check an event that comes from outside."""
        if "file" in keys:
            fix = "Put this event in a scenario, and start the server with --scenario."
            raise InputError("a running plant reads no files.", fix, "event: file")
        site = self._ensemble.cases[0].site
        return Planned(keys, _live(read_event(Node.of(keys, "", Path()), "event", site, HORIZON)))

    def add(self, events: list[dict[str, Any]]) -> list[tuple[int, Planned]]:
        """Add all of these, or none."""
        now, read = self._ensemble.now, [self.read(keys) for keys in events]
        if any(each.action.start < now - INSTANT for each in read):
            cause = f"that time has passed: it is now {now:.12g} s."
            raise InputError(cause, 'Leave out "at", or give a later time.', "event: at")
        if len(self.planned) + len(read) > MAX_ITEMS:
            raise Conflict(f"over {MAX_ITEMS:,} events would be in force or to come.", "End some.")
        added = list(enumerate(read, self.last + 1))
        for self.last, planned in added:
            self.planned[self.last] = planned
            self._timeline.add(planned.action, now)
        self._changed()
        return added

    def end(self, number: int) -> None:
        """End an event now, or call off one that is still to come."""
        if number not in self.listed():
            raise Unknown(f"no event {number} is in force or to come.", "List them again.")
        self._timeline.cancel(self.planned.pop(number).action, self._ensemble.now)
        self._changed()

    def listed(self) -> dict[int, Planned]:
        """The events that are in force or to come, and so can be ended."""
        return {
            n: each for n, each in self.planned.items() if not each.is_repair or self._ahead(each)
        }

    def follow(self) -> None:
        """Bring the list up to date after time has passed."""
        if self._ensemble.now + INSTANT >= self._next_change:
            self._tidy()

    def _ahead(self, planned: Planned) -> bool:
        return planned.action.start > self._ensemble.now + INSTANT

    def _changed(self) -> None:
        self._tidy()
        self._ensemble.events_changed()

    def _tidy(self) -> None:
        """Forget what has ended, been repaired or been replaced, so that the list stays short."""
        now, stage = self._ensemble.now, self._timeline.stage
        replaced = set()
        for number, each in sorted(self.planned.items(), key=_newest_first):
            if self._ahead(each):
                continue
            action = each.action
            if action.end <= now + INSTANT or action.is_spent(stage) or each.subject in replaced:
                del self.planned[number]
            elif action.end == math.inf:
                replaced.add(each.subject)
        self._timeline.keep([each.action for each in self.planned.values()])
        self._timeline.resume(now)
        self._next_change = self._timeline.next_after(now)

    def saved(self) -> dict[str, Any]:
        """As JSON, for `restore`."""
        kept = [(n, each.keys if n > self._own else None) for n, each in self.planned.items()]
        return {"last": self.last, "planned": kept}

    def restore(self, saved: dict[str, Any]) -> None:
        """Take on a saved list. Call it on a new one, whose ensemble is about to take its state."""
        self.last = saved["last"]
        self.planned = {
            n: self.read(keys) if keys else self.planned[n] for n, keys in saved["planned"]
        }
        self._timeline.keep([each.action for each in self.planned.values()])
        self._next_change = -math.inf


def _newest_first(item: tuple[int, Planned]) -> tuple[float, int]:
    return -item[1].action.start, -item[0]
