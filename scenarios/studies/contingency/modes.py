"""The ways in which a site can fail, from what its equipment and its controllers declare."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from controllers.built_in import BuiltIn
from controllers.wiring import Wire
from plant.base import units
from plant.equipment import RESETS
from plant.points.point_list import Block, PointList
from scenarios.engine.ensemble import Ensemble
from scenarios.events.take_out import can_shut, only_shuts

# Assumed: far enough out to matter, and near enough to pass a check of the reading's range.
_TEMPERATURE_ERROR = "10 K"

Event = dict[str, str]


@dataclass(frozen=True)
class Mode:
    """One thing that can befall any unit of one kind."""

    kind: str
    sensor: str
    """The point whose reading goes wrong, or nothing if it is the equipment that does."""
    words: str
    do: str
    command: str = ""
    keys: tuple[tuple[str, str], ...] = ()

    def item(self, unit: str) -> str:
        """The name of what fails, in that unit."""
        return f"{unit}.{self.sensor}" if self.sensor else unit

    def event(self, unit: str, at: float) -> Event:
        """The event that makes it happen to a unit, or to a glob of them."""
        target = f"{unit}.{self.command}" if self.command else self.item(unit)
        return {"at": f"{at:.12g} s", "do": self.do, "target": target, **dict(self.keys)}


def _shutting(kind: str, words: str) -> Mode:
    return Mode(kind, "", words, "write", "shutoff", (("value", "on"),))


def _can_fail(points: PointList) -> list[str]:
    return [name for name, kind in points.kinds.items() if kind.failure and points.units[name].size]


def equipment_modes(points: PointList) -> Iterator[Mode]:
    """Each kind's own failure. A valve may also shut when it should not."""
    for name in _can_fail(points):
        yield Mode(name, "", points.kinds[name].failure, "fail")
        if can_shut(points.kinds[name]):
            yield _shutting(name, "shuts")


def maintenance_modes(points: PointList) -> Iterator[Mode]:
    """The planned removal of each kind that can fail."""
    for name in _can_fail(points):
        words = "is taken out"
        shuts = only_shuts(points.kinds[name])
        yield _shutting(name, words) if shuts else Mode(name, "", words, "take_out")


def wires(start: Ensemble, outputs: bool = False) -> Iterator[tuple[Block, list[str]]]:
    """What each controller that runs reads, or also commands: a block, and the units in it."""
    points, left_out = start.table.points, dict(start.cases[0].site.spec.attached())
    for controller in (runner.controller for runner in start.runners if runner.is_on):
        idle = set[str]()
        if isinstance(controller, BuiltIn) and controller.of:
            idle = _out_of_reach(points, type(controller), left_out[type(controller)])
        patterns = [*controller.inputs.values(), *(controller.outputs.values() if outputs else ())]
        for pattern in patterns:
            wire = Wire(pattern, points, per_building=False)
            if names := [name for name in wire.names if name not in idle]:
                yield wire.block, names


def _out_of_reach(points: PointList, kind: type[BuiltIn], without: frozenset[str]) -> set[str]:
    """The units that no instance of a controller is attached to, and the instances with none."""
    graph, reached = points.graph.copy(), set[str]()
    kind.attach(graph, without)
    for name, unit in graph.units.items():
        for role in unit.roles.keys() - points.graph.units[name].roles.keys():
            reached |= {name, unit.roles[role]}
    if kind.of and any(kind.bound("output")):
        reached |= set(graph.of_kind(kind.of)) - without
    kinds = (each for each in points.kinds.values() if each is kind.of or each.one_per != "plant")
    names = (name for each in kinds if each.one_per != "site" for name in graph.of_kind(each))
    return {letter + name for name in {*names} - reached for letter in points.buildings}


def sensor_modes(start: Ensemble) -> dict[Mode, set[str]]:
    """The faults of every reading that a controller takes, with the units that have it read."""
    found: dict[Mode, set[str]] = {}
    for block, names in wires(start):
        if block.point.kind != "command" and block.point is not RESETS:
            for words, keys in _faults(block, float(start.table.true(block).max())).items():
                mode = Mode(block.kind, block.point.name, words, "sensor_fault", "", keys)
                found.setdefault(mode, set()).update(names)
    return found


def _faults(block: Block, usual: float) -> dict[str, tuple[tuple[str, str], ...]]:
    """`usual` is the highest that any unit reads at the start."""
    point = block.point

    def fault(kind: str, value: str = "") -> tuple[tuple[str, str], ...]:
        return (("kind", kind), ("value", value)) if value else (("kind", kind),)

    faults = {"gives no reading": fault("dead")}
    if point.kind == "status":
        return faults | {f"sticks at {state}": fault("stuck", state) for state in "01"}
    faults["freezes"] = fault("stuck")
    if point.dimension in (units.TEMPERATURE, units.DIFFERENCE):
        return faults | {
            f"reads {_TEMPERATURE_ERROR} high": fault("offset", _TEMPERATURE_ERROR),
            f"reads {_TEMPERATURE_ERROR} low": fault("offset", f"-{_TEMPERATURE_ERROR}"),
        }
    faults["reads zero"] = fault("stuck", f"0 {point.unit}".strip())
    if point.dimension is units.SHARE:
        faults["reads 100%"] = fault("stuck", "100%")
    elif usual > 0:
        size = f"{float(f'{usual:.3g}'):.12g} {point.unit}".strip()
        faults["reads double"] = fault("offset", size)
    return faults
