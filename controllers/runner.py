"""Run controllers against a point table: read the sensors, step, write the commands."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from controllers.base import BuiltIn, Controller, Scan
from controllers.wiring import Wire
from plant.base import units
from plant.base.arrays import INSTANT, Array, Parameters, some
from plant.base.errors import InputError, quoted, suggest, within
from plant.base.log import Log
from plant.base.spec import Section, key_of
from plant.points.point_list import Block
from plant.points.sensors import Sensors
from plant.points.table import Priority

_PRIORITIES = {"safety": Priority.SAFETY, "automatic": Priority.AUTOMATIC}
_PERIODS = (0.1, 86400.0)
_ARRAYS = "is given arrays: write x = x + y, not x += y, or for floats give it plain = True."


class _Inputs(dict[str, Array]):
    """A controller's inputs, each read when it is first needed."""

    def __init__(self, wires: Mapping[str, Wire], read: Callable[[Block], Array]) -> None:
        self.wires, self.read = wires, read

    def __missing__(self, name: str) -> Array:
        if name not in self.wires:
            raise AttributeError(f"{name!r} is not among the controller's inputs")
        self[name] = self.wires[name].gather(self.read(self.wires[name].block))
        return self[name]


class Runner:
    """One controller at work in every member. Its state is that which the controller declares."""

    def __init__(
        self,
        controller: Controller,
        name: str,
        sensors: Sensors,
        log: Log,
        guard: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        """`guard` is entered round each of the controller's steps."""
        rows = sensors.p.shape[0] // (1 if controller.per_building else len(log.buildings))
        self.guard = guard
        self._heeded: dict[str, Array] = {}
        self.controller = copy.deepcopy(controller)
        self.name, self.sensors, self.log = name, sensors, log
        self.period, self.is_users = controller.period, not isinstance(controller, BuiltIn)
        self.enabled = np.ones((rows, 1), bool)
        with within(f"controller {name}"):
            _check(controller)
            self.inputs, self.outputs = (
                self._wire(controller.inputs),
                self._wire(controller.outputs),
            )
            for wire in self.outputs.values():
                wire.block.require_command()
        self.holding = {name: np.zeros((rows, 1), bool) for name in self.outputs}
        for attribute, first in controller.state.items():
            kind = bool if isinstance(first, bool) else float
            setattr(self.controller, attribute, np.full((rows, 1), first, kind))

    @classmethod
    def built_in(
        cls, kind: type[BuiltIn], sites: Sequence[Section], sensors: Sensors, log: Log
    ) -> Runner:
        """A built-in controller with each member's settings. They share one scan period."""
        copies, table = len(log.buildings) if kind.per_building else 1, sensors.table
        specs = [site.lookup(f"controllers.{kind.name}") for site in sites]
        p, controller = Parameters(specs, copies, 1), kind()
        for name, key in kind.site_keys.items():
            values = [site.lookup(key) for site in sites]
            vars(controller)[name] = np.repeat(values, copies)[:, None]
        for name, field in kind.spec.model_fields.items():
            if declared := key_of(field):
                value, dimension = getattr(p, name), declared.dimension
                vars(controller)[name] = units.to_shown(value, dimension) if dimension else value
        vars(controller).update(kind.constants(specs, table.points))
        runner = cls(controller, kind.name, sensors, log)
        runner.period, runner.enabled = specs[0].scan, p.enabled
        return runner

    def read_nameplates(self) -> None:
        """Give a built-in controller the constants that its equipment has by now."""
        for name, (constant, dimension) in getattr(self.controller, "nameplate", {}).items():
            value = units.to_shown(self.sensors.table.nameplate(constant), dimension)
            vars(self.controller)[name] = value.reshape(
                len(self.enabled), value.size // len(self.enabled)
            )

    def _wire(self, patterns: Mapping[str, str]) -> dict[str, Wire]:
        points, per_building = self.sensors.table.points, self.controller.per_building
        return {name: Wire(pattern, points, per_building) for name, pattern in patterns.items()}

    def restrict(self, key: str, members: Array) -> None:
        """Let its commands to one kind of point through in the marked members only."""
        self._heeded[key] = members.repeat(len(self.enabled) // len(members), axis=0)

    @property
    def is_on(self) -> bool:
        """Whether it runs in any member."""
        return some(self.enabled)

    def switch(self, on: bool) -> None:
        """Start or stop it in every member. What it commands, but for a cap, stays where it is."""
        self.enabled = np.full(self.enabled.shape, on)
        for wire in () if on else self.outputs.values():
            self.sensors.table.hand_over(
                wire.block, _PRIORITIES[self.controller.priority], self.name
            )

    def held(self, key: str) -> Array:
        """What it commands on a kind of point, with NaN for the units that it leaves alone."""
        table = self.sensors.table
        return table.held(
            table.points.blocks[key], _PRIORITIES[self.controller.priority], self.name
        )

    def holds_safe(self) -> bool:
        """Whether it is a safety that is holding something now."""
        return self.controller.priority == "safety" and any(
            some(~np.isnan(self._held(name))) for name in self.outputs
        )

    def rivals(self, other: Runner) -> str:
        """A kind of point that both would command all the time, with no rule to settle it."""
        if {self.controller.priority, other.controller.priority} != {
            "automatic"
        } or not other.is_on:
            return ""
        ours, theirs = ({wire.block for wire in r.outputs.values()} for r in (self, other))
        return min((b.key for b in ours & theirs if not b.point.lowest_wins), default="")

    def is_due(self, now: float) -> bool:
        """Whether `now` is one of its scan times."""
        return abs(now - round(now / self.period) * self.period) < INSTANT

    def scan(self, now: float, exact: bool = False) -> bool:
        """Read, step and write, wherever it is enabled. Returns whether it wrote anything.

        `exact` reads past the sensors.
        """
        if not self.is_on:
            return False
        inputs = _Inputs(
            self.inputs, self.sensors.table.true if exact else partial(self.sensors.read, now=now)
        )
        if self.is_users or now == 0:  # a sensor's lag starts when it is first read
            for name in self.inputs:
                inputs[name]
        logged = len(self.log.entries)
        with self.guard():
            commands = (self._step_plain if self.controller.plain else self._step)(now, inputs)
        if not commands:
            return False
        explained = {entry.plant for entry in self.log.entries[logged:]}
        priority = _PRIORITIES[self.controller.priority]
        for name, values in commands.items():
            wire = self.outputs[name]
            rows = self.enabled & self._heeded.get(wire.block.key, True)
            self.sensors.table.write(wire.block, *wire.scatter(values, rows), priority, self.name)
            if self.is_users:
                self._log_unexplained(now, name, values, inputs, explained)
        return True

    def _step(self, now: float, inputs: Mapping[str, Array]) -> dict[str, Array]:
        scan = Scan(now, self.period, inputs.__getitem__, partial(self._log, now, self.enabled))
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
                controller.step(Scan(now, self.period, seen.__getitem__, log)) or {}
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
