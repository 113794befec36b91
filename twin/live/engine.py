"""The closed loop of a live plant, and the few inputs that can change its course.

Inputs are plain JSON and the loop is deterministic, so a saved state and the inputs since then give
exactly the plant that was running.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from controllers.runner import Runner
from plant.base.arrays import Array
from plant.base.errors import quoted, suggest
from plant.base.log import Entry
from plant.points.point_list import Block
from plant.points.table import Priority
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble
from twin.live.access import Conflict, Unknown
from twin.live.events import OUTSIDE, Events, live_case


class Engine:
    """One site in simulated time."""

    def __init__(self, case: Case) -> None:
        self.ensemble = Ensemble([live_case(case)])
        self.table, self.events = self.ensemble.table, Events(self.ensemble)
        self.controllers = {runner.name: runner for runner in self.ensemble.runners}
        for block in self.table.points.blocks.values():  # a sensor's lag starts when it is read
            self.sensed(block)

    @property
    def time(self) -> float:
        """Simulated seconds."""
        return self.ensemble.now

    def sensed(self, block: Block) -> Array:
        """What the sensors give, shaped (building, unit)."""
        return self.ensemble.sensors.read(block, self.time)

    def advance(self, until: float) -> None:
        """Run to that time."""
        self.ensemble.advance(until, lambda _: self.events.follow(), every=0.0)

    def take_log(self) -> list[Entry]:
        """What has been logged since the last call."""
        entries = self.ensemble.log.entries
        taken, entries[:] = list(entries), []
        return taken

    def apply(self, given: Mapping[str, Any]) -> Any:
        """Carry out an input. One that raises an InputError has changed nothing."""
        match given["do"]:
            case "write":
                return self._write(given["blocks"], given["priority"])
            case "events":
                return self.events.add(given["events"])
            case "end":
                return self.events.end(given["event"])
            case "controller":
                return self._switch(given["name"], given["on"])
        return None  # "stop" only marks a stop between two steps

    def _write(self, blocks: Mapping[str, list[tuple[int, float | None]]], priority: int) -> None:
        for key, pairs in blocks.items():
            block = self.table.points.blocks[key]
            values, where = np.zeros(block.units.shape), np.zeros(block.units.shape, bool)
            indices, given = zip(*pairs, strict=True)
            values.put(indices, np.array(given, float))
            where.put(indices, True)
            if priority == Priority.OPERATOR:  # the place that a demand response holds
                self.table.write(block, np.nan, where, priority, "grid")
            self.table.write(block, values, where, priority, OUTSIDE)
        self.ensemble.commands_changed()

    def guard_of(self, block: Block) -> Runner | None:
        """The safety controller that is running and commands this kind of point, if any."""
        for runner in self.controllers.values():
            commanded = (wire.block for wire in runner.outputs.values())
            if runner.controller.priority == "safety" and runner.is_on and block in commanded:
                return runner
        return None

    def _switch(self, name: str, on: bool) -> None:
        if (runner := self.controllers.get(name)) is None:
            fix = suggest(name, self.controllers, "controllers")
            raise Unknown(f"this site has no controller {quoted(name)}.", fix)
        if not on and runner.holds_safe():
            cause = f"{name} is holding something shut or off, and would let go of it."
            raise Conflict(cause, "Repair and reset that first, and wait for it to come back.")
        runner.switch(on)
        # What an outside safety held above it would otherwise overrule it.
        for wire in (
            runner.outputs.values() if on and runner.controller.priority == "safety" else ()
        ):
            for priority in range(1, Priority.SAFETY + 1):
                self._demote_to_operator(wire.block, priority)
        self.ensemble.commands_changed()

    def _demote_to_operator(self, block: Block, priority: int) -> None:
        held = self.table.held(block, priority, OUTSIDE)
        # A cap overrules no isolation, and would replace an operator's.
        if (where := ~np.isnan(held)).any() and not block.point.lowest_wins:
            self.table.write(block, held, where, Priority.OPERATOR, OUTSIDE)
            self.table.write(block, np.nan, where, priority, OUTSIDE)

    def saved(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A copy of its whole state: a part for JSON, and named arrays."""
        running = {name: runner.is_on for name, runner in self.controllers.items()}
        return {"events": self.events.saved(), "controllers": running}, self.ensemble.get_state()

    def restore(self, about: Mapping[str, Any], state: Mapping[str, Array]) -> None:
        """Take on what `saved` gave. State that a later release adds keeps its starting value."""
        self.events.restore(about["events"])
        for name, on in about["controllers"].items():
            self.controllers[name].switch(on)
        fresh = self.ensemble.get_state().items()
        added = {name: value for name, value in fresh if not name.startswith("commands.")}
        # It may go on under other checks, which judge nothing here.
        misfits = {
            name: value
            for name, value in fresh
            if name.startswith(("monitor.watch_", "settling."))
            and value.shape != state.get(name, value).shape
        }
        self.ensemble.set_state(added | dict(state) | misfits)
