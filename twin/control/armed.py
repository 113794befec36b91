"""The control loop, armed: it writes, keeps its latches, and keeps a heartbeat.

However it stops, it writes nothing more. A cap that was lifted in an outage would bring the load
back at once, so caps stay for the building's watchdog to release under a throttle of its own.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import random
import statistics
from collections.abc import Iterator, Mapping, Sequence
from time import monotonic
from typing import Any

import numpy as np

from plant.base.errors import InputError
from plant.base.wording import count
from twin.advice.controls import Controls
from twin.control import arming
from twin.control.command import HEARTBEAT, Command, wiring
from twin.control.folder import Folder, read_state
from twin.control.inputs import SOONER
from twin.control.loop import Job, Loop
from twin.control.port import Reading
from twin.control.writer import Writer
from twin.field.building import Building
from twin.mapping.point_map import together
from twin.mapping.row import MapRow

_BEAT, _REQUESTS = 1.0, 0.5  # seconds between beats, and between looks for a person's requests
# Before it first beats, it reads the heartbeat this many times, half a beat apart.
_HEARTBEAT_READS = 6
# Stands among the rows' digests, once the user has done without a heartbeat.
_NO_WATCHDOG = "no watchdog"


class Armed(Loop):
    """It writes nothing until `arm` has passed and its jobs run. `stack` closes what it opens."""

    def __init__(
        self,
        controls: Controls,
        building: Building,
        commands: Sequence[Command],
        folder: Folder,
        priority: int | None,
        rate: float | None,
        stack: contextlib.ExitStack,
    ) -> None:
        super().__init__(controls, building, commands, folder)
        self.writer, self._rate = Writer(commands, folder, priority, rate, stack), rate
        self._rows = [*building.rows.values(), *(command.row for command in commands)]
        self._faults = arming.faults(controls.site, self._rows)
        self._out_of_reach: dict[str, Any] = {}
        # Its count starts anywhere, so that it cannot keep in step with another controller's.
        self.beating, self._beats, self._deferred = False, random.randrange(2**15), False
        self._beat_at = self._requests_at = -np.inf
        self._told: set[str] = set(self.commands)

    async def arm(self, confirmed: arming.Confirmations) -> list[str]:
        """Check each row that the folder has not been armed with, and go on from what it holds.

        Returns what to say of it. If it raises InputError, nothing has been written.
        """
        folder, controls = self.folder, self.controls
        stored = read_state(folder.path)
        forgotten = [name for name in stored["held"] if arming.is_named(name, confirmed.forget)]
        held = {name: each for name, each in stored["held"].items() if name not in forgotten}
        digests = {arming.digest(row): row for row in self._rows}
        now = {*digests, *[_NO_WATCHDOG] * (not self.has_heartbeat)}
        unrecorded = now if stored.get("format") == 1 else set()  # that format kept no rows
        before = (folder.armed_rows() or unrecorded) if stored["was_armed"] else set()
        new = [row for digest, row in digests.items() if digest not in before]

        errors = [*self._resume_conflicts(stored["latches"], held)]
        errors += [self._faults[row] for row in new if row in self._faults]
        if _NO_WATCHDOG in now - before and not confirmed.no_watchdog:
            fix = f"Map {HEARTBEAT} as a command for the building to watch, or add --no-watchdog."
            errors.append(InputError("nothing would notice if it stopped.", fix, "--arm"))
        await self.writer.open()
        values = await self._first_readings(new) if new and not errors else {}
        if values:
            wet = [*confirmed.wet, *(name.removesuffix(".rack") for name in stored["latches"])]
            errors += arming.objections(controls.site, new, values, wet)
            errors += await self._other_controllers(new)
        if errors:
            raise together(errors)

        controls.restore(stored)
        self._cap_before_blind = controls.throttle.cap
        self._away = (self._cap_before_blind < 100).any(axis=1, keepdims=True)
        self.writer.restore(held)
        self._out_of_reach = {n: each for n, each in held.items() if n not in self.commands}
        folder.keep_rows(now)
        folder.state = self._state
        folder.note("started", **self._state(), forgotten=forgotten)
        folder.store_now()
        if not stored["was_armed"]:
            folder.require_stored()
        rows, commands = list(self.building.rows.values()), list(self.commands.values())
        return [*arming.summary(rows, commands, values), *self.describe_holds()]

    def _resume_conflicts(
        self, latches: Mapping[str, Any], held: Mapping[str, Any]
    ) -> Iterator[InputError]:
        """How going on would let go of a latch, or lose track of a write."""
        site, place = self.controls.site, str(self.folder.path)
        known = {*site.points.units["rack"].ravel(), *site.points.units["section"].ravel()}
        for name in latches:
            if name not in known or not site.spec.controllers.leak.enabled:
                cause = f"{name} is latched, and this site has no leak controller for it."
                yield InputError(cause, "Start with the site as it was, and reset it first.", place)
        for name in sorted(held.keys() & self.commands.keys()):
            row, (priority, was) = (
                self.commands[name].row,
                map(held[name].get, ("priority", "wiring")),
            )
            if priority != self.writer.outputs[name].priority:
                cause = f"{name} is held at priority {priority}, and would stay so."
                yield InputError(cause, "Start with the same --priority as before.", place)
            elif was and was != wiring(row):
                cause = f"{name} is held at {was.partition(' (')[0]}, and its row has changed."
                fix = "Put the row back until that is released. Or release it by hand, and add "
                yield InputError(cause, f"{fix}--forget {name}.", row.place)

    async def _first_readings(self, new: Sequence[MapRow]) -> dict[MapRow, float | str]:
        """Read every input once, and the commands among `new`. Text says why one has no value."""
        commands = {row.point for row in new if row.role == "command"}
        values, shown = await asyncio.gather(self._read_inputs(), self.writer.read(commands))
        return values | {self.commands[n].row: _meaning(self.commands[n], shown[n]) for n in shown}

    async def _read_inputs(self) -> dict[MapRow, float | str]:
        building = Building(list(self.building.rows.values()), self._rate)
        read = await building.read_once()
        values = {building.rows[name]: arming.first(reading) for name, reading in read.items()}
        for name in self.inputs.names[self.inputs.overdue(building.survey(), building.lag)]:
            values[building.rows[name]] = f"it is sampled too seldom, so {SOONER}"
        return values

    async def _other_controllers(self, new: Sequence[MapRow]) -> list[InputError]:
        """A heartbeat that changes before this controller has written it is another's."""
        row = next((row for row in new if row.point == HEARTBEAT), None)
        heard = set()
        for _ in range(_HEARTBEAT_READS if row else 0):
            if isinstance(reading := (await self.writer.read([HEARTBEAT]))[HEARTBEAT], Reading):
                heard.add((reading.in_force, reading.own, reading.beneath))
            await asyncio.sleep(_BEAT / 2)
        if not row or len(heard) < 2:
            return []
        cause = "the heartbeat is already changing, so another controller is armed."
        return [InputError(cause, "Stop that one first.", row.place)]

    def _state(self) -> dict[str, Any]:
        return self.controls.saved() | {"held": self._out_of_reach | self.writer.held()}

    def jobs(self) -> list[Job]:
        return [*super().jobs(), self.writer.run()]

    def scan(self) -> None:
        if monotonic() - self._requests_at > _REQUESTS and self.inputs.all_polled:
            self._requests_at, units = monotonic(), self.controls.site.points.units
            for name, by in self.folder.take("resets").items():
                self.say(name, "reset", f"asked for {by.words()}")
                self.audit(by, "reset", name)
                self.controls.reset(_kind(name), units[_kind(name)] == name)
            for name, by in self.folder.take("isolate").items():
                self.say(name, "isolation", f"asked for {by.words()}")
                self.audit(by, "isolate", name)
                self.controls.isolate(_kind(name), units[_kind(name)] == name)
        super().scan()

    def apply_commands(self, before: Mapping[str, tuple[float, str]]) -> None:
        writer, outputs = self.writer, self.writer.outputs
        self._beat()
        ceded = self._ceded()
        names, self._told = (self._told | self.wanted.keys()) - {HEARTBEAT}, set(self.wanted)
        for name in names:
            value, by = self.wanted.get(name, (None, ""))
            building = self.controls.site.points.where(name.rpartition(".")[0]).building
            paused = building in ceded and by != "leak" and self.commands[name].is_cap
            writer.want(name, value, by == "leak", paused)
            if paused:
                self._told.add(name)

        deferring = [name for name in self.wanted if outputs[name].defers]
        if deferring and not self._deferred:
            self.say(deferring[0], "left it alone", "someone else's cap is lower", len(deferring))
        self._deferred = bool(deferring)

        silent = {lane.port.name: lane.silence for lane in writer.lanes if lane.silence}
        self.report("a device cannot be commanded", silent)
        wrong = {name: output.trouble for name, output in outputs.items() if output.trouble}
        self.report("a command has failed", wrong)
        rival = self.has_heartbeat and outputs[HEARTBEAT].has_other_writer
        why = "someone else is changing the heartbeat"
        self.report("another controller is armed", {HEARTBEAT: why} if rival else {})
        faults = {row.point: f"{each.cause} {each.fix}" for row, each in self._faults.items()}
        self.report("a row of the map is wrong", faults)
        fix = "map it again, or release it by hand and start with --forget"
        lost = dict.fromkeys(self._out_of_reach, fix)
        self.report("a command is held and no longer mapped", lost)

    def _ceded(self) -> set[str]:
        """The buildings whose caps it leaves alone for now.

        While its throttle is blind they are the watchdog's. After that, and after a restart, it
        must first see what has become of them. A cap that falls meanwhile is still written.
        """
        controls, buildings = self.controls, self.controls.site.spec.buildings
        blind = controls.throttle.blind.any(axis=1, keepdims=True) | controls.throttle_waits
        left, caps = blind & self.has_heartbeat, controls.throttle.cap
        self._cap_before_blind = np.where(left | self._away, self._cap_before_blind, caps)
        self._away = self._away | left
        self._away &= (caps >= self._cap_before_blind).all(axis=1, keepdims=True)
        ceded = self._away.copy()
        for at in np.flatnonzero(self._away & ~left).tolist():
            if any(map(math.isnan, cap := [*map(self._cap_in_force, controls.caps_by_loop(at))])):
                continue
            if blind[at]:  # and there is no watchdog to leave them to
                ceded[at] = False
            else:  # they stay ceded until the throttle has had a scan from there
                controls.go_on_from(at, cap)
                self._away[at] = False
        return {name for name, it in zip(buildings, ceded.ravel(), strict=True) if it}

    def _cap_in_force(self, names: list[str]) -> float:
        """The usual one of these caps [%]: 0 while any is still ours; NaN until all are read."""
        writer = self.writer
        caps = [writer.outputs[name] for name in names if name in writer.outputs]
        if not all(writer.was_polled(output.command.name) for output in caps):
            return math.nan
        caps = [output for output in caps if not output.for_leak]
        seen = [min(o.in_force, 100.0) for o in caps if not math.isnan(o.in_force)]
        return statistics.median_low(seen) if seen and not any(o.hold for o in caps) else 0.0

    def _why_unable_to_protect(self) -> str:
        """Why the controller cannot protect the building, and so must stop its heartbeat, or ""."""
        if (missing := self.inputs.missing()).any():
            return f"{self.inputs.names[missing][0]} cannot be read"
        lost = [output.command for output in self.writer.unreachable()]
        caps = sum(command.is_cap for command in self.commands.values())
        most = 2 * sum(command.is_cap for command in lost) > caps
        needed = (c for c in lost if not c.is_heartbeat and (most or not c.is_cap))
        return next((f"{command.name} cannot be written" for command in needed), "")

    def _beat(self) -> None:
        if not self.has_heartbeat or monotonic() - self._beat_at < _BEAT:
            return
        why, self._beat_at = self._why_unable_to_protect(), monotonic()
        if why and self.beating:
            self.say(HEARTBEAT, "ALARM: stopped, to hand control back", why)
        elif not why and not self.beating:
            self.say(HEARTBEAT, "started", "")
        self.beating, self._beats = not why, self._beats + (not why)
        self.writer.want(HEARTBEAT, self.commands[HEARTBEAT].beat(self._beats), paused=bool(why))

    def describe_holds(self) -> list[str]:
        """What is latched, and what is capped."""
        state = self._state()
        latched = [name.removesuffix(".rack") for name in state["latches"]]
        caps = sum(name.endswith(".power_cap") for name in state["held"])
        said = [f"Isolated until a person resets them: {', '.join(latched)}."] * bool(latched)
        return said + [f"It holds {count(caps, 'power cap')}."] * bool(caps)

    def close(self) -> list[str]:
        super().close()
        if not self.has_heartbeat:
            fate = "Nothing takes over. What it holds stays until it starts again, or is released."
        else:
            fate = "Its heartbeat has stopped. The building's watchdog is to take over."
        return [*self.describe_holds(), fate]


def _kind(name: str) -> str:
    return "rack" if name.endswith(".rack") else "section"


def _meaning(command: Command, reading: Reading | str) -> float | str:
    """A command's value in force, or why it has none that can be relied on."""
    if isinstance(reading, str):
        return reading
    if math.isnan(value := command.value(reading.in_force)) and not command.is_heartbeat:
        return f"the map rules out what it gives: {reading.in_force:g}"
    return reading.fault or (0.0 if command.is_heartbeat else value)
