"""What a built-in controller is: tables of readings, outputs and memory, and kernels over them.

It is one module. That has a `BuiltIn`, with one record in each plant or for each loop that it runs,
and a `Part` for each kind of equipment that it reads or commands, with a record for each unit.

A scan fills every `reading` from
its sensor, runs the module's kernels of `Stage.SCAN` from top to bottom, and commands every
`output`. A kernel that sets `step.skip` ends the scan, and leaves the commands as they were.

Kernels see nothing of the plant but those readings, so they run as well on a real building's: see
`BuiltIn.scan_on`. Values are in the units of the point list. A bad reading is NaN, and an output of
NaN gives its unit up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from controllers.runner import Runner, is_due
from plant.base import units
from plant.base.arrays import Array, Parameters, limit
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import key_of
from plant.cooling.primary import Primary
from plant.points import sensors as instruments
from plant.points.point_list import PointList
from plant.points.sensors import EXACT, SENSED, Instruments, Sensors
from plant.points.table import Commands, resolve
from plant.solver.graph import Graph
from plant.solver.memory import floats, following, run_calls
from plant.solver.network import Steps, message, note
from plant.solver.records import Constants, Field, Table, constant

# A controller waits while the start is solved, but for the scans on true values that shape it.
_WAITING, _SHAPING, _RUNNING = range(3)


@dataclass
class _Bound(Field):
    """A field that stands for a `point`, which is by default the part's own of the same name."""

    role: str = ""
    point: str = ""
    dimension: units.Dimension = units.NUMBER


def reading(point: str = "") -> Any:
    """Declare a field that holds a sensed point. A `BuiltIn` names it whole: "primary.flow"."""
    return _Bound(math.nan, saved=False, role="reading", point=point)


def output(point: str = "") -> Any:
    """Declare a field that holds a command."""
    return _Bound(math.nan, saved=False, role="output", point=point)


def nameplate(name: str, dimension: units.Dimension) -> Any:
    """Declare a constant of the equipment that a commissioning engineer would type in."""
    return _Bound(math.nan, saved=False, role="nameplate", point=name, dimension=dimension)


def setting(key: str) -> Any:
    """Declare a dotted key from elsewhere in the site. A part has its own unit's `limits`."""
    return _Bound(math.nan, saved=False, role="setting", point=key)


class Part(Table):
    """A controller's record for each unit of the kind that it is `of`."""

    kind = "part"
    saved_apart = True
    row_cdus: ClassVar[bool | None] = None
    """Only a site with CDUs for rows or in a gallery needs it, or only one with CDUs in racks."""

    @classmethod
    def suits(cls, points: PointList) -> bool:
        """Whether a site needs it."""
        in_rows = points.relation("cdu", "secondary", "secondary").has
        return cls.row_cdus is None or bool((in_rows == cls.row_cdus).any())

    @classmethod
    def bound(cls, role: str) -> Iterator[tuple[str, str]]:
        """The fields of one role, each with what it stands for."""
        for name, field in cls.fields().items():
            if isinstance(field, _Bound) and field.role == role:
                yield (
                    name,
                    field.point
                    if "." in field.point or not cls.of
                    else f"{cls.of.kind}.{field.point or name}",
                )


class BuiltIn(Part):
    """A controller that the site file sets up. Its `kind` is its key under `controllers`.

    One that is `of` a kind, such as the loops, runs once for each of those. Its kernels' `own` is
    then the one that a part's unit has in the role `via`.
    """

    single = True
    per_building = True
    parts: ClassVar[tuple[type[Part], ...]] = ()
    priority: ClassVar[str] = "automatic"
    via: ClassVar[str] = "loop"
    shapes_start: ClassVar[bool] = False
    """The steady state from which a run starts depends on it."""

    index = constant(0)
    period, enabled, mode = constant(), constant(True), constant(_WAITING)
    first_wire, first_output, stop_wire, first_call, stop_call = (constant(0) for _ in range(5))

    p: Constants

    @classmethod
    def suits(cls, points: PointList) -> bool:
        """One that is `of` a kind is needed if it has any units of its first part to run."""
        first = cls.parts[0].of
        return not (cls.of and first) or bool(
            points.graph.relation(first, cls.via, cls.of).has.any()
        )

    @classmethod
    def attach(cls, graph: Graph, without: Container[str]) -> None:
        """Give the units of its parts the role that `own` stands for, but for some instances."""
        for kind in dict.fromkeys(part.of for part in cls.parts if cls.of and part.of):
            for name in graph.of_kind(kind):
                if (owner := graph.units[name].roles.get(cls.via)) not in without:
                    graph.join(name, **{cls.kind: owner})

    @classmethod
    def kinds(cls, points: PointList) -> list[type[Part]]:
        """Its own table and those of its parts, as a site needs them."""
        return [each for each in (cls, *cls.parts) if each.suits(points)] * cls.suits(points)

    @classmethod
    def points(cls, role: str) -> tuple[str, ...]:
        """The keys of all that it may have a "reading" or an "output" for."""
        return tuple({point: 0 for kind in (cls, *cls.parts) for _, point in kind.bound(role)})

    @cached_property
    def tables(self) -> list[Any]:
        """Those tables."""
        return [self, *(self.data[each] for each in self.parts if each in self.data.tables)]

    def fields_of(self, role: str) -> list[tuple[Any, str, str]]:
        """Each table's fields of one role, with what they stand for."""
        return [(table, *each) for table in self.tables for each in table.bound(role)]

    @property
    def inputs(self) -> dict[str, str]:
        """The points that it reads, in the form of a `Controller`'s."""
        return {point: point for _, _, point in self.fields_of("reading")}

    @property
    def outputs(self) -> dict[str, str]:
        """Those that it commands."""
        return {point: point for _, _, point in self.fields_of("output")}

    @cached_property
    def _memory(self) -> dict[str, tuple[Any, str]]:
        """A field that several parts have goes by its equipment's kind too: "fill.alarm"."""
        found = [(t, name) for t in self.tables for name, f in t.fields().items() if f.saved]
        names = [name for _, name in found]
        return {f"{t.of.kind}.{n}" if names.count(n) > 1 else n: (t, n) for t, n in found}

    def recall(self, name: str) -> Array:
        """A field of its state, whichever table has it."""
        return getattr(*self._memory[name])

    def remember(self, **state: Array | float) -> None:
        """Set some of those."""
        for name, values in state.items():
            table, field = self._memory[name]
            shape = table.shape + table.fields()[field].shape
            is_flat = np.ndim(values) == 2 and len(shape) == 3
            setattr(table, field, np.asarray(values)[:, None] if is_flat else values)

    def of_parts(self, name: str) -> Array:
        """A field of the one part that has it."""
        (table,) = (table for table in self.tables if name in table.fields())
        return getattr(table, name)

    def commission(self) -> None:
        """Work out what follows from its settings and its nameplates."""

    def pending(self, now: float) -> dict[str, Array]:
        """What it has yet to do even if nothing changes, in words, with where that is so."""
        return {}

    def take_readings(self, read: Callable[[str], Array | float]) -> None:
        """Fill its readings from elsewhere than the sensors. `read` is given each point's key."""
        for table, name, point in self.fields_of("reading"):
            setattr(table, name, read(point))

    def scan_on(
        self, readings: Mapping[str, Array], held: Mapping[str, Array], now: float, dt: float
    ) -> dict[str, Array]:
        """Scan at `now`, `dt` [s] after it came to hold those commands. Returns its new ones."""
        self.take_readings(readings.__getitem__)
        outputs, step = self.fields_of("output"), self.data[Steps]
        for table, name, point in outputs:
            setattr(table, name, held.get(point, math.nan))
        step.now, step.scan_time = now, dt
        self.data.run(type(self).__module__)
        return {point: getattr(table, name) for table, name, point in outputs}


@formula
def is_shaping(own: Any) -> bool:
    """Whether a controller is helping to find the steady state, in which no time passes."""
    return own.mode == _SHAPING


def blind_messages(source: str, what: str, action: str) -> tuple[int, int]:
    """Declare what `watch_input` logs: `action` when `what` goes bad, and that it has recovered."""
    lost = message(action, f"no good reading of {what}", source)
    return lost, message("back in control", f"{what} reads again", source)


@formula
def watch_input(step: Any, unit: Any, bad: bool, messages: tuple[int, int]) -> None:
    """Log when an input goes bad or recovers. The record must have the state `blind`."""
    if bad != unit.blind:
        unit.blind = bad
        note(step, unit, messages[0] if bad else messages[1])


class Wires(Table):
    """Joins a field of a part to an instrument, or to a layer of a command."""

    kind = "wire"

    offset, stride, point, layer, heeded = (*(constant(0) for _ in range(4)), constant(True))

    @staticmethod
    def needed(kinds: Sequence[type[Part]]) -> int:
        """How many these tables have between them."""
        return sum(1 for kind in kinds for role in ("reading", "output") for _ in kind.bound(role))


@kernel(Stage.CONTROL)
def scan(
    own: BuiltIn, first_wire: Wires, first_sensor: Instruments, first_command: Commands, step: Steps
) -> None:
    """Read, run the controller's own kernels, and write, if it is due."""
    if own.index or not (own.enabled and own.mode != _WAITING and is_due(step.now, own.period)):
        return
    wires, base = following(first_wire, own.stop_wire), step.address
    for index in range(own.first_wire, own.first_output):
        wire, what = wires[index], EXACT if own.mode == _SHAPING else SENSED
        sensors = following(first_sensor, wire.point + 1)[wire.point]
        instruments.read(sensors, step, what, step.now, base + wire.offset, wire.stride)
    step.scan_time = own.period
    if not run_calls(step, own.first_call, own.stop_call):
        return
    step.commanded = True
    for index in range(own.first_output, own.stop_wire):
        wire = wires[index]
        command = following(first_command, wire.point + 1)[wire.point]
        held = floats(command.layers + 8 * wire.layer * command.count, command.count)
        for unit in range(command.count if wire.heeded else 0):
            value = floats(base + wire.offset + unit * wire.stride, 1)[0]
            held[unit] = limit(value, command.low, command.high)
        step.stale |= resolve(command, base)


class Settings(Protocol):
    """What the built-in controllers need of a site."""

    def lookup(self, dotted: str) -> Any:
        """The value of a key."""

    def limit(self, name: str) -> Array:
        """Each unit's value of a key of `limits`, shaped (building, unit)."""

    def of_controller(self, kind: type[BuiltIn]) -> list[Any]:
        """The keys of each instance of a controller."""


class BuiltInRunner(Runner):
    """Sets a built-in controller up with each member's settings. They share one scan period."""

    controller: BuiltIn

    def __init__(
        self, kind: type[BuiltIn], sites: Sequence[Settings], sensors: Sensors, first_wire: int
    ) -> None:
        data, own = sensors.data, sensors.data[kind]
        settings = [site.of_controller(kind) for site in sites]
        super().__init__(own, kind.kind, settings[0][0].scan, sensors)
        p = Parameters([each for specs in settings for each in specs], 1, 1)
        for name, field in type(settings[0][0]).model_fields.items():
            if name in vars(p):
                values = getattr(p, name).reshape(len(sites), -1).repeat(data.buildings, axis=0)
                dimension = (declared := key_of(field)) and declared.dimension
                setattr(p, name, units.to_shown(values, dimension) if dimension else values)
        own.p, own.period, own.index = Constants(own, p), self.period, np.arange(own.shape[1])
        own.enabled = p.enabled.any(axis=1, keepdims=True)
        if own.shape[1] == 1 and kind.of is Primary and sensors.table.points.buildings[0]:
            own.number = -1  # so that it logs under its building's name
        for table, name, key in own.fields_of("setting"):
            of_units = table is not own and key.startswith("limits.")
            values = [
                s.limit(key.removeprefix("limits."))
                if of_units
                else np.full((data.buildings, 1), s.lookup(key))
                for s in sites
            ]
            setattr(table, name, np.concatenate(values))
        own.first_call, own.stop_call = data.model.spans[kind.__module__]

        readings, outputs = own.fields_of("reading"), own.fields_of("output")
        own.first_wire, own.first_output = first_wire, first_wire + len(readings)
        own.stop_wire = self.stop_wire = first_wire + len(readings) + len(outputs)
        self._output_wires: dict[str, int] = {}
        for index, (table, name, point) in enumerate((*readings, *outputs), first_wire):
            wire = data.records(Wires)[:, index]
            wire["offset"], wire["stride"] = data.model.address(type(table), name)
            wire["point"] = sensors.places[point]
            if index >= first_wire + len(readings):
                wire["point"], self._output_wires[point] = sensors.table.places[point], index
                block = sensors.table.points.blocks[point]
                wire["layer"] = sensors.table.layer_of(block, self.priority, self.name)

    @property
    def enabled(self) -> Array:
        """In each plant."""
        return self.controller.enabled[:, :1]

    @enabled.setter
    def enabled(self, where: Array) -> None:
        self.controller.enabled = where
        self._use_sensors()

    def _use_sensors(self) -> None:
        if self.is_on and self.controller.mode.item(0) == _RUNNING:
            for wire in self.inputs.values():
                self.sensors.use(wire.block)

    def restrict(self, key: str, members: Array) -> None:
        if key in self._output_wires:
            heeded = self.sensors.data[Wires].views["heeded"]
            heeded[:, self._output_wires[key]] = members.repeat(len(heeded) // len(members))

    def _commission(self) -> None:
        for table, name, key in self.controller.fields_of("nameplate"):
            if table.shape[1]:
                constants = self.sensors.table.nameplate(key)
                setattr(table, name, units.to_shown(constants, table.fields()[name].dimension))
        self.controller.commission()

    def shape_start(self) -> None:
        """Scan on true values while the steady state is sought, if that depends on it."""
        if self.controller.shapes_start:
            self._commission()
            self.controller.mode = _SHAPING

    def begin(self) -> None:
        """From now on, scan by the clock."""
        self._commission()
        self.controller.mode = _RUNNING
        self._use_sensors()

    def recall(self, name: str) -> Array:
        return self.controller.recall(name)

    def pending(self, now: float) -> dict[str, Array]:
        return self.controller.pending(now)

    def get_state(self) -> dict[str, Array]:
        return {name: self.recall(name) for name in self.controller._memory}

    def set_state(self, state: Mapping[str, Array]) -> None:
        self.controller.remember(**{name: state[name] for name in self.controller._memory})
