"""The control loop: read the building, step the controllers, and say what is wanted.

As it stands it is a dry run, which has no writer. `armed.py` adds one.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from time import monotonic
from typing import Any

from plant.base.log import Entry
from twin.advice.controls import Controls
from twin.control import arming
from twin.control.command import HEARTBEAT, Command
from twin.control.folder import Folder
from twin.control.inputs import SOONER, Inputs
from twin.field.building import QUALITIES, Building
from twin.live.access import Origin

# Seconds between looks for news of a leak, and between scans when there is none.
_SOONEST, _LATEST = 0.05, 0.25
# An input may be missing for this long [s] at the start before that is an alarm.
_STARTING = 15.0

Job = Coroutine[Any, Any, None]


class Loop:
    """`log` is given what happens, with no time. `troubles` names what stands, by its cause."""

    def __init__(
        self, controls: Controls, building: Building, commands: Sequence[Command], folder: Folder
    ) -> None:
        self.controls, self.building, self.folder = controls, building, folder
        self.commands = {command.name: command for command in commands}
        self.inputs = Inputs(controls.site, building)
        self.log: Callable[[list[Entry]], None] = lambda entries: None
        self.audit: Callable[[Origin, str, str], None] = lambda by, action, target: None
        self.troubles: dict[str, dict[str, str]] = {}
        self.wanted: dict[str, tuple[float, str]] = {}
        """Each command's value, and the controller that wants it."""
        self._began = self._throttled_at = monotonic()
        self._appraised = controls.acting
        self.scanned_for = 0.0
        """The seconds from the start to the last scan."""

    def jobs(self) -> list[Job]:
        """All that must run side by side."""
        return [self.building.run(), self._run(), self.folder.run()]

    async def _run(self) -> None:
        self._began = monotonic()
        while True:
            self.scan()
            due = monotonic() + _LATEST
            await asyncio.sleep(_SOONEST)
            while monotonic() < due and not self.inputs.signals_changed():
                await asyncio.sleep(_SOONEST)

    def scan(self) -> None:
        """Act on the latest readings."""
        controls, inputs, now = self.controls, self.inputs, monotonic()
        inputs.look()
        # A building's clock that has stopped must not stop the throttle.
        if overdue := now - self._throttled_at > controls.site.spec.controllers.throttle.scan:
            self._throttled_at = now
        entries = controls.scan(inputs.time, inputs.values, overdue, self.building.known)
        before = self.wanted
        self.wanted = {
            name: (self.commands[name].allowed(value), controller)
            for controller in ("throttle", "leak")  # so that a leak has the last word
            for name, value in controls.wanted(controller).items()
            if name in self.commands
        }
        self.tell(entries)
        self.apply_commands(before)
        self.scanned_for = now - self._began
        missing = inputs.lost() & (self.scanned_for >= _STARTING)
        why = zip(inputs.names[missing], inputs.survey.why[missing], strict=True)
        self.report("an input is lost", dict(why))
        self.report(
            "a leak sensor is read late", dict.fromkeys(inputs.names[inputs.late()], SOONER)
        )
        # The leak controller logs this one itself.
        self.troubles["the leak inputs are suspect"] = dict.fromkeys(controls.suspect(), "")
        fault = self.folder.fault
        self.report("nothing can be stored", {"folder": fault} if fault else {})
        if not self._appraised and QUALITIES.index("unread") not in inputs.survey.quality:
            self._report_arming_faults()

    def _report_arming_faults(self) -> None:
        """Say once what arming would have against the first readings."""
        self._appraised, building = True, self.building
        values = {row: arming.first(building.read(name)) for name, row in building.rows.items()}
        for error in arming.objections(self.controls.site, list(values), values, ()):
            self.say(error.place, "it could not be armed", f"{error.cause} {error.fix}")

    def apply_commands(self, before: Mapping[str, tuple[float, str]]) -> None:
        """Say what would be written, now that `wanted` has replaced `before`."""
        alike: dict[tuple[str, str], list[Command]] = {}
        for name in {**before, **self.wanted}:
            command, (value, by) = self.commands[name], self.wanted.get(name) or before[name]
            if name not in self.wanted:
                action = f"would give up {command.row.declared.name}"
            elif name not in before or command.shown(before[name][0]) != command.shown(value):
                action = f"would write {command.shown(value)} to {command.row.declared.name}"
            else:
                continue
            alike.setdefault((by, action), []).append(command)
        self.tell(
            Entry(
                0, 0.0, by, first.name.rpartition(".")[0], action, self._where(first), len(rest) + 1
            )
            for (by, action), (first, *rest) in alike.items()
        )

    def _where(self, command: Command) -> str:
        wanted, text = self.wanted.get(command.name), command.row.source.text
        return f"{command.raw(wanted[0]):g} to {text}" if wanted else text

    def tell(self, entries: Iterable[Entry]) -> None:
        """Add entries to the log."""
        for _, _, by, equipment, action, reason, units, _ in (entries := list(entries)):
            self.folder.note(action, by=by, equipment=equipment, reason=reason, units=units)
        if entries:
            self.log(entries)

    def report(self, trouble: str, standing: dict[str, str]) -> None:
        """Log what has newly got this trouble, and what is free of it. `standing` says why."""
        before, self.troubles[trouble] = self.troubles.get(trouble, {}), standing
        if new := [name for name in standing if name not in before]:
            self.say(new[0], f"ALARM: {trouble}", standing[new[0]], len(new))
        if gone := [name for name in before if name not in standing]:
            self.say(gone[0], "recovered", f"the alarm was that {trouble}", len(gone))

    def say(self, what: str, action: str, reason: str, units: int = 1) -> None:
        """Log an action of the control loop itself."""
        self.tell([Entry(0, 0.0, "supervisory", what, action, reason, units)])

    @property
    def is_settled(self) -> bool:
        """Whether it has had the time to find an input lost, or a valve stuck, since the start."""
        return (
            self.scanned_for >= _STARTING + self.controls.site.spec.controllers.leak.valve_timeout
        )

    @property
    def has_heartbeat(self) -> bool:
        """Whether the map has a heartbeat command."""
        return HEARTBEAT in self.commands

    def close(self) -> list[str]:
        """Store everything, and return the lines to print on exit."""
        self.folder.note("stopped")
        self.folder.store_now()
        return []
