"""Run controllers against a point table: read the sensors, step, write the commands."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from controllers.base import Controller, Scan
from controllers.wiring import Wire
from plant.base.arrays import INSTANT, Array, some
from plant.base.errors import InputError, quoted, suggest, within
from plant.base.kernels import formula
from plant.points.sensors import Sensors
from plant.points.table import Priority

_PRIORITIES = {"safety": Priority.SAFETY, "automatic": Priority.AUTOMATIC}
_PERIODS = (0.1, 86400.0)
_ARRAYS = "is given arrays: write x = x + y, not x += y, or for floats give it plain = True."


@formula
def is_due(now: float, period: float) -> bool:
    """Whether `now` [s] is one of the scan times."""
    return abs(now - np.rint(now / period) * period) < INSTANT


class Runner:
    """One controller at work in every member: what it reads, what it holds, and its switch."""

    is_users = False
    takes_over = False
    """It beats the other controllers while it holds a point, and logs that."""
    enabled: Array
    """Shaped (copy, 1). There is a copy in each plant, or in each member."""

    def __init__(self, controller: Any, name: str, period: float, sensors: Sensors) -> None:
        self.controller, self.name, self.period, self.sensors = controller, name, period, sensors
        self.inputs, self.outputs = self._wire(controller.inputs), self._wire(controller.outputs)
        self.priority = _PRIORITIES[controller.priority]

    def _wire(self, patterns: Mapping[str, str]) -> dict[str, Wire]:
        points, per_building = self.sensors.table.points, self.controller.per_building
        return {name: Wire(pattern, points, per_building) for name, pattern in patterns.items()}

    def restrict(self, key: str, members: Array) -> None:
        """Let its commands to one kind of point through in the marked members only."""
        raise NotImplementedError

    def recall(self, name: str) -> Array:
        """One thing that the controller remembers."""
        return getattr(self.controller, name)

    def get_state(self) -> dict[str, Array]:
        """All of that."""
        raise NotImplementedError

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        raise NotImplementedError

    def pending(self, now: float) -> dict[str, Array]:
        """What it has yet to do even if nothing changes, in words, with where that is so."""
        return {}

    @property
    def is_on(self) -> bool:
        """Whether it runs in any member."""
        return some(self.enabled)

    def switch(self, on: bool) -> None:
        """Start or stop it in every member. What it commands, but for a cap, stays where it is."""
        self.enabled = np.full(self.enabled.shape, on)
        for wire in () if on else self.outputs.values():
            self.sensors.table.hand_over(wire.block, self.priority, self.name)

    def held(self, key: str) -> Array:
        """What it commands on a kind of point, with NaN for the units that it leaves alone."""
        table = self.sensors.table
        return table.held(table.points.blocks[key], self.priority, self.name)

    def holds_safe(self) -> bool:
        """Whether it is a safety that is holding something now."""
        return self.controller.priority == "safety" and any(
            some(~np.isnan(self.held(wire.block.key))) for wire in self.outputs.values()
        )

    def rivals(self, other: Runner) -> str:
        """A kind of point that both would command all the time, with no rule to settle it."""
        if {self.priority, other.priority} != {Priority.AUTOMATIC} or not other.is_on:
            return ""
        if other.takes_over:
            return ""
        ours, theirs = ({wire.block for wire in r.outputs.values()} for r in (self, other))
        return min((b.key for b in ours & theirs if not b.point.lowest_wins), default="")


class PythonRunner(Runner):
    """A `Controller`, for which the compiled loop hands back at each scan.

    `guard` is entered round each of its steps.
    """

    is_users = True

    def __init__(
        self,
        controller: Controller,
        name: str,
        sensors: Sensors,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        self.guard, self.log = guard, sensors.data.log
        rows = sensors.p.shape[0] // (1 if controller.per_building else len(self.log.buildings))
        self._heeded: dict[str, Array] = {}
        self.enabled = np.ones((rows, 1), bool)
        with within(f"controller {name}"):
            _check(controller)
            super().__init__(copy.deepcopy(controller), name, controller.period, sensors)
            for wire in self.outputs.values():
                wire.block.require_command()
        self.holding = {name: np.zeros((rows, 1), bool) for name in self.outputs}
        for attribute, first in controller.state.items():
            kind = bool if isinstance(first, bool) else float
            setattr(self.controller, attribute, np.full((rows, 1), first, kind))

    def restrict(self, key: str, members: Array) -> None:
        self._heeded[key] = members.repeat(len(self.enabled) // len(members), axis=0)

    @property
    def has_work(self) -> bool:
        """Whether its scans could do anything, until the next event or write."""
        return self.is_on

    def scan(self, now: float) -> bool:
        """Read, step and write, wherever it is enabled. Returns whether it wrote anything."""
        if not (is_due(now, self.period) and self.has_work):
            return False
        inputs = {n: w.gather(self.sensors.read(w.block, now)) for n, w in self.inputs.items()}
        logged = len(self.log.entries)
        with self.guard():
            commands = (self._step_plain if self.controller.plain else self._step)(now, inputs)
        if not commands:
            return False
        explained = {entry.plant for entry in self.log.entries[logged:]}
        for name, values in commands.items():
            wire = self.outputs[name]
            rows = self.enabled & self._heeded.get(wire.block.key, True)
            self.sensors.table.write(
                wire.block, *wire.scatter(values, rows), self.priority, self.name
            )
            if self.is_users:
                self._log_unexplained(now, name, values, inputs, explained)
        return True

    def _step(self, now: float, inputs: Mapping[str, Array]) -> dict[str, Array]:
        scan = Scan(
            now, self.period, partial(_input, inputs), partial(self._log, now, self.enabled)
        )
        try:
            commands = self.controller.step(scan) or {}
        except (ValueError, TypeError) as error:
            if self.is_users:
                error.add_note(f"Correct the controller. {self.name} {_ARRAYS}")
            raise
        return {name: self._fit(name, value, len(self.enabled)) for name, value in commands.items()}

    def _step_plain(self, now: float, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Step a controller that was written for plain numbers, one member at a time."""
        controller, rows = self.controller, len(self.enabled)
        state = {name: np.array(getattr(controller, name), float) for name in controller.state}
        commands = {name: self._held(name) for name in self.outputs}
        for row in range(rows):
            for name, first in controller.state.items():
                value = state[name][row, 0].item()
                setattr(controller, name, bool(value) if isinstance(first, bool) else value)
            seen = {
                n: v[row].tolist() if v.shape[1] > 1 else v.item(row) for n, v in inputs.items()
            }
            log = partial(self._log, now, np.arange(rows)[:, None] == row)
            for name, value in (
                controller.step(Scan(now, self.period, partial(_input, seen), log)) or {}
            ).items():
                fitted = self._fit(name, value, 1)
                commands[name][row] = fitted
            for name in state:
                state[name][row] = getattr(controller, name)
        for name, values in state.items():
            setattr(controller, name, values)
        return commands

    def _held(self, output: str) -> Array:
        """What it now commands on an output."""
        wire = self.outputs[output]
        return wire.gather(self.held(wire.block.key)).copy()

    def _fit(self, output: str, value: Any, rows: int) -> Array:
        """A returned value, with one element for each point of its output."""
        place = f"controller {self.name}"
        if output not in self.outputs:
            cause = f"step returned {quoted(output)}, which is not among its outputs."
            raise InputError(cause, suggest(output, self.outputs, "outputs"), place)
        shape = (rows, len(self.outputs[output].columns))
        try:
            fitted = np.empty(shape)
            fitted[:] = np.asarray(value, float)
            return fitted
        except (ValueError, TypeError):
            fix = f"Return one number, or numbers that broadcast to the shape {shape}."
            raise InputError(f"its value for {quoted(output)} does not fit.", fix, place) from None

    def _log(
        self,
        now: float,
        rows: Array,
        where: Any,
        action: str,
        reason: str,
        on: str,
        values: Mapping[str, Any],
    ) -> None:
        where = np.logical_and(rows, where)
        if not some(where):
            return
        names = (self.outputs | self.inputs)[on].names if on else ()
        whole_site = not self.controller.per_building
        self.log.add(now, where, self.name, names, action, reason, values, whole_site)

    def _log_unexplained(
        self, now: float, output: str, values: Array, inputs: Mapping[str, Array], done: set[int]
    ) -> None:
        """Log when a controller takes or gives up a point without giving its own reason."""
        held, wire = ~np.isnan(values), self.outputs[output]
        before, self.holding[output] = self.holding[output], held
        if not some(held != before):
            return
        rows = self.enabled.copy()
        rows[[plant // wire.buildings for plant in done]] = False
        seen = {f"v{i}": np.fmax.reduce(v, 1, keepdims=True) for i, v in enumerate(inputs.values())}
        reason = ", ".join(
            f"{name} at {'up to ' * (len(w.columns) > 1)}{{v{i}:.4g}} {_symbol(w)}".strip()
            for i, (name, w) in enumerate(self.inputs.items())
        )
        name, seen["value"] = wire.block.point.name, values
        taken = f"set {name} to {{value:.4g}} {_symbol(wire)}".strip()
        self._log(now, rows, held & ~before, taken, reason, output, seen)
        self._log(now, rows, before & ~held, f"gave up {name}", reason, output, seen)

    def get_state(self) -> dict[str, Array]:
        """The controller's declared state, and the points that it holds."""
        state = {name: np.array(getattr(self.controller, name)) for name in self.controller.state}
        return state | {f"holding.{name}": held.copy() for name, held in self.holding.items()}

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        for name in self.controller.state:
            setattr(self.controller, name, state[name].copy())
        self.holding = {name: state[f"holding.{name}"].copy() for name in self.holding}


def _input(inputs: Mapping[str, Any], name: str) -> Any:
    if name not in inputs:
        raise AttributeError(f"{name!r} is not among the controller's inputs")
    return inputs[name]


def _symbol(wire: Wire) -> str:
    return wire.block.point.unit.replace("degC", "°C")


def _check(controller: Controller) -> None:
    if controller.priority not in _PRIORITIES:
        cause = f"{quoted(controller.priority)} is not a priority."
        raise InputError(cause, suggest(str(controller.priority), _PRIORITIES, "priorities"))
    if not _PERIODS[0] <= controller.period <= _PERIODS[1]:
        fix = f"Give seconds, from {_PERIODS[0]:g} to {_PERIODS[1]:g}."
        raise InputError(f"a period of {controller.period} is out of range.", fix)
    for name in controller.inputs.keys() & {"time", "dt", "log"}:
        raise InputError(f"an input cannot be called {quoted(name)}.", "Give it another name.")
    for name, first in controller.state.items():
        if not isinstance(first, bool | int | float):
            cause = f"its state {quoted(name)} does not start as a number."
            raise InputError(cause, "Give it a number, True or False.")
