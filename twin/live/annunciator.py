"""Raises and clears the alarms, and lists each until it has cleared and been acknowledged."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from controllers.alarms import Alarm
from plant.arrays import INSTANT, Array, some
from plant.log import Entry
from plant.points import Block
from twin.live.directory import Directory
from twin.live.engine import Engine
from twin.live.readings import Quality, Readings


class Standing(NamedTuple):
    """An alarm on the list."""

    since: float
    active: bool
    acknowledged: bool


class _Seen:
    """What `controllers.alarms.Seen` asks for."""

    def __init__(self, engine: Engine, directory: Directory, readings: Readings) -> None:
        self.engine, self.directory, self.readings = engine, directory, readings
        self.any_fault = False

    def __getitem__(self, key: str) -> Array:
        return self.readings[key]

    def setting(self, key: str) -> float:
        return self.engine.ensemble.cases[0].site.spec.lookup(key)

    def latched(self, controller: str, state: str) -> Array:
        runner = self.engine.controllers[controller]
        return getattr(runner.controller, state) & runner.is_on

    def blind(self, kind: str) -> Array:
        units = self.directory.points.units[kind]
        bad = np.zeros(units.size, bool)
        for point in self.directory.points.kinds[kind].points if self.any_fault else ():
            span = self.directory.span(self.directory.blocks[f"{kind}.{point.name}"])
            bad |= self.readings.quality[span] == Quality.FAULT
        return bad.reshape(units.shape)


class Annunciator:
    """`standing` is by slot. `changed` gathers the slots that changed, for whoever stores them."""

    def __init__(self, engine: Engine, directory: Directory, readings: Readings) -> None:
        self._directory, self._readings = directory, readings
        self._seen = _Seen(engine, directory, readings)
        self._true_from: dict[Block, Array] = {}
        self.standing: dict[int, Standing] = {}
        self.changed: set[int] = set()
        self.version = 0

    def restore(self, stored: Iterable[tuple[str, float, bool, bool]]) -> None:
        """Take on the list from before a restart."""
        for name, since, active, acknowledged in stored:
            if (slot := self._directory.slot(name)) is not None:
                self.standing[slot] = Standing(since, bool(active), bool(acknowledged))
                self._readings.values[slot] = self._readings.last_good[slot] = active

    def judge(self, now: float) -> list[Entry]:
        """Set the alarms' points from the present readings. Returns what to log."""
        self._seen.any_fault = some(self._readings.quality == Quality.FAULT)
        entries = []
        for block, alarm in self._directory.alarms.items():
            was = self._readings[block.key] > 0
            active = self._condition(block, alarm, was, now)
            if some(active != was):
                self._readings.set(block, active)
                entries += self._announce(block, active & ~was, True, now)
                entries += self._announce(block, was & ~active, False, now)
        return entries

    def _condition(self, block: Block, alarm: Alarm, was: Array, now: float) -> Array:
        excess = alarm.excess(self._seen)
        beyond = excess > 0
        if not (some(beyond) or some(was)):
            self._true_from.pop(block, None)
            return was
        since = np.where(beyond, np.minimum(self._true_from.get(block, now), now), np.inf)
        self._true_from[block] = since
        return (now - since >= alarm.delay - INSTANT) | (was & ~(excess <= -alarm.band))

    def _announce(self, block: Block, where: Array, active: bool, now: float) -> list[Entry]:
        slots = (block.start + np.flatnonzero(where)).tolist()
        for slot in slots:
            raised = Standing(now, True, False)
            self._put(slot, raised if active else self.standing[slot]._replace(active=False))
        if not slots:
            return []
        first, words = self._directory.equipment(slots[0]), block.point.description
        action = "raised" if active else "cleared"
        return [Entry(0, now, "alarms", first, action, words, len(slots))]

    def acknowledge(self, slots: Iterable[int]) -> int:
        """Acknowledge those of these that are waiting for it. Returns how many."""
        waiting = [s for s in self.standing.keys() & slots if not self.standing[s].acknowledged]
        for slot in waiting:
            self._put(slot, self.standing[slot]._replace(acknowledged=True))
        return len(waiting)

    def _put(self, slot: int, standing: Standing) -> None:
        self.standing[slot] = standing
        if standing.acknowledged and not standing.active:
            del self.standing[slot]
        self.changed.add(slot)
        self.version += 1

    def listed(self) -> list[dict[str, Any]]:
        """The list: those that are active first, then the critical, then the newest."""
        directory = self._directory
        found = [
            {
                "point": directory.name(slot),
                "equipment": directory.equipment(slot),
                "severity": (alarm := directory.alarms[directory.block(slot)]).severity,
                "message": alarm.message,
                **standing._asdict(),
            }
            for slot, standing in sorted(self.standing.items())
        ]
        return sorted(found, key=lambda a: (not a["active"], a["severity"], -a["since"]))
