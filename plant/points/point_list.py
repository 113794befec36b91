"""The point list: the units of a site's graph in each building, their points, and globs of them."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, suggest
from plant.equipment import Equipment, Point
from plant.graph.assembly import floor_of
from plant.graph.build import graph_of
from plant.graph.kinds import KINDS
from plant.graph.plan import Plan
from plant.hall.aisle import Aisles
from plant.hall.rack import Racks
from plant.solver.graph import Level, Unit
from plant.solver.relation import Relation

_LONGEST_GLOB = 200


@dataclass(frozen=True, eq=False)
class Block:
    """One point of every unit of one kind, such as all the racks' inlet temperatures.

    `units` holds the equipment's names, shaped (building, unit). A point of the whole site has
    one row. Its slots follow on from `start` in that order.
    """

    kind: str
    point: Point
    units: Array
    start: int

    def __deepcopy__(self, memo: object) -> Block:
        return self

    @cached_property
    def key(self) -> str:
        """Its name without a place: "rack.inlet_temp"."""
        return f"{self.kind}.{self.point.name}"

    def require_command(self) -> None:
        """Refuse to go on unless it can be written."""
        if self.point.kind != "command":
            commands = [
                f"{k.kind}.{p.name}" for k in KINDS for p in k.points if p.kind == "command"
            ]
            raise InputError(
                f"{self.key} is a {self.point.kind}, and only a command can be written.",
                f"The commands are: {', '.join(commands)}.",
            )

    def names(self, where: Array | None = None) -> list[str]:
        """The full names of all its points, or of those marked."""
        units = self.units.ravel() if where is None else self.units[where[: len(self.units)]]
        return [f"{unit}.{self.point.name}" for unit in units]


# Blocks, each with a (building, unit) mask.
Selection = dict[Block, Array]


class Where(NamedTuple):
    """The labels of a unit's location, such as ("A", "A07", "A073"). What it has not is empty."""

    building: str = ""
    row: str = ""
    rack: str = ""

    @property
    def label(self) -> str:
        """The innermost of them, or "site"."""
        return self.rack or self.row or self.building or "site"


class PointList:
    """The points of one layout. It holds no values, and is shared by every run of that layout."""

    def __init__(self, plan: Plan) -> None:
        self.shape = plan.describe()
        self.buildings, self.graph = self.shape.buildings, graph_of(self.shape)
        """Each building's. Feeds can differ between buildings, so only a plant's has those."""
        self.floor = floor_of(self.shape)
        self.kinds: dict[str, type[Equipment]] = {kind.kind: kind for kind in KINDS}
        self.levels: dict[str, Level] = {name: self._level(name) for name in self.kinds}
        """What each kind's units belong to, or the first of them where they differ."""
        self.units: dict[str, Array] = {}
        self.blocks: dict[str, Block] = {}
        self.size = 0
        for kind in KINDS:
            units = self._in_each_building(kind.kind, self.graph.of_kind(kind))
            self.units[kind.kind] = units
            for point in kind.points:
                block = Block(kind.kind, point, units, self.size)
                self.blocks[block.key] = block
                self.size += units.size

    def __deepcopy__(self, memo: object) -> PointList:
        return self

    def _level(self, kind: str) -> Level:
        usual = self.kinds[kind].one_per
        for name in self.graph.of_kind(self.kinds[kind])[:1]:
            return self.graph.units[name].location.level
        return "plant" if usual == "count" else cast(Level, usual)

    def relation(self, kind: str, role: str, other: str) -> Relation:
        """Which unit of the `other` kind fills a role of each of a kind's."""
        return self.graph.relation(self.kinds[kind], role, self.kinds[other])

    def in_a_row(self, kind: str) -> Array:
        """Which of a kind's units stand in a row, at one of its racks or not."""
        return np.array([unit.location.row > 0 for unit in self.in_graph(kind)], bool)

    def can_fail(self, kind: str) -> Array:
        """Which of a kind's units have the part that fails or wears."""
        return np.array([self.kinds[kind].can_fail(unit) for unit in self.in_graph(kind)], bool)

    def _in_each_building(self, kind: str, names: list[str]) -> Array:
        letters = ("site",) if self.levels[kind] == "site" else self.buildings
        return np.array([[letter + name for name in names] for letter in letters], object)

    def in_graph(self, kind: str) -> list[Unit]:
        """A kind's units in one building, with their locations and roles."""
        return [self.graph.units[name] for name in self.graph.of_kind(self.kinds[kind])]

    def in_rows(self, kind: str) -> bool:
        """Whether a kind's units stand in rows. See `in_a_row` where only some may."""
        return self.levels[kind] in ("row", "rack")

    def labels(self, kind: str) -> Array:
        """The label of each unit's rack, row or building, shaped like its `units`."""
        return self._in_each_building(kind, [unit.location.label for unit in self.in_graph(kind)])

    def where(self, equipment: str) -> Where:
        """Where a unit stands. A name that is no unit's belongs to the whole site."""
        return self._wheres.get(equipment, Where())

    @cached_property
    def _wheres(self) -> dict[str, Where]:
        found, rows = {}, self.graph.rows
        for kind in (kind for kind, level in self.levels.items() if level != "site"):
            locations = [unit.location for unit in self.in_graph(kind)]
            for letter, names in zip(self.buildings, self.units[kind], strict=True):
                for name, at in zip(names, locations, strict=True):
                    row = letter + rows[at.row - 1].label if at.row else ""
                    found[name] = Where(letter, row, letter + at.label if at.rack else "")
        return found

    def commands(self) -> list[Block]:
        """The blocks that can be written."""
        return [block for block in self.blocks.values() if block.point.kind == "command"]

    def select(self, pattern: str) -> Selection:
        """The points that a glob matches. It is an error to match none."""
        last = _short(pattern).rpartition(".")[2]
        blocks: Iterable[Block] = self.blocks.values()
        if "." in pattern and not re.search(r"[*?\[\]]", last):
            blocks = [block for block in blocks if block.point.name == last]
        found = {b: self._mask(pattern, b.kind, f".{b.point.name}") for b in blocks}
        found = {block: mask for block, mask in found.items() if mask.any()}
        if not found:
            raise InputError(f"{quoted(pattern)} matches no point.", self.nearest(pattern))
        return found

    def nearest(self, pattern: str) -> str:
        """The fix for a glob that matches no point."""
        blocks = self.blocks.values()
        return self._fix(
            pattern, [f"{n}.{b.point.name}" for b in blocks for n in self._samples(b.kind)]
        )

    def _samples(self, kind: str) -> list[str]:
        """The first unit of each entry."""
        entries = (unit.section for unit in self.in_graph(kind))
        return list(dict(zip(list(entries)[::-1], self.units[kind][0, ::-1], strict=True)).values())

    def select_equipment(self, pattern: str) -> dict[str, Array]:
        """The equipment that a glob matches, by kind. One that fits racks' labels means those."""
        name = pattern if "." in pattern or pattern in self.places else f"{pattern}.{Racks.kind}"
        if place := self.places.get(name):  # so that naming every rack is not quadratic
            kind, building, unit = place
            mask = np.zeros((len(self.buildings), self.units[kind].shape[1]), bool)
            mask[slice(None) if self.levels[kind] == "site" else building, unit] = True
            return {kind: mask}
        if "." not in _short(pattern):
            racks = self._mask(f"{pattern}.{Racks.kind}", Racks.kind)
            if racks.any():
                return {Racks.kind: racks}
        found = {kind: self._mask(pattern, kind) for kind in self.units}
        found = {kind: mask for kind, mask in found.items() if mask.any()}
        if not found:
            known = [name for kind in self.units for name in self._samples(kind)]
            if pattern in self.labels(Aisles.kind):
                fix = f"For all the racks of a row, write {quoted(pattern + '*')}."
            else:
                fix = self._fix(pattern, known)
            raise InputError(f"{quoted(pattern)} matches no equipment.", fix)
        return found

    @cached_property
    def places(self) -> dict[str, tuple[str, int, int]]:
        """The kind, building and place in that building of each unit, by its name."""
        return {
            name: (kind, building, unit)
            for kind, names in self.units.items()
            for (building, unit), name in np.ndenumerate(names)
        }

    def select_racks(self, pattern: str) -> Array:
        """The racks that a glob matches."""
        racks = self.select_equipment(pattern).get(Racks.kind)
        if racks is None:
            raise InputError(f"{quoted(pattern)} matches no rack.", 'Write labels, such as "A07*".')
        return racks

    def select_compute_racks(self, pattern: str) -> Array:
        """The same, without the spares."""
        racks = self.select_racks(pattern) & ~self.floor.is_spare()
        if not racks.any():
            raise InputError(f"{quoted(pattern)} matches no compute rack.", "Spares stay idle.")
        return racks

    def _mask(self, pattern: str, kind: str, suffix: str = "") -> Array:
        """A unit also answers to its name followed by its kind, so that "*.chiller*" finds CH-1."""
        matches, units = re.compile(fnmatch.translate(pattern)).match, self.units[kind]
        hits = [matches(unit + suffix) is not None for unit in units.ravel()]
        if f".{kind}" in pattern:
            for place, unit in enumerate(units.ravel()):
                hits[place] |= f".{kind}" not in unit and bool(matches(f"{unit}.{kind}{suffix}"))
        mask = np.array(hits, bool).reshape(units.shape)
        return np.broadcast_to(mask, (len(self.buildings), units.shape[1]))

    def _fix(self, pattern: str, known: list[str]) -> str:
        """The nearest name, or the range of names if that is all that is wrong."""
        racks = self.labels(Racks.kind)
        if racks.size and "." not in pattern and re.match(r"[A-Za-z]?[\d*?\[]", pattern + "*"):
            first, last = racks.flat[[0, -1]]
            return f"Names are case-sensitive, and this site's racks run from {first} to {last}."
        for units in self.units.values():
            alike = units.size > 1 and _form(pattern).startswith(_form(units[0, 0]))
            if alike and not any(pattern.startswith(unit) for unit in units.ravel()):
                return f"This site has {units[0, 0]} to {units[-1, -1]}."
        return suggest(pattern, known, "names")


def _short(pattern: str) -> str:
    """Refuse a glob that would take seconds to match."""
    if len(pattern) > _LONGEST_GLOB:
        fix = f"Keep it to {_LONGEST_GLOB} characters: * stands for any text."
        raise InputError(f"{quoted(pattern)} is too long for a glob.", fix)
    return pattern


def _form(name: str) -> str:
    return re.sub(r"^[A-Z]|\d+", "#", name)
