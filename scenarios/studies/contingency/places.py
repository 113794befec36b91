"""A site as a tree of places, and what its graph says that could tell one unit from another.

Buildings hold plant and sections, sections rows, and rows NVLink domains of racks. A chiller, an
exchanger or a CDU shares its place with the rest of its line. No two units of a kind share one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

import numpy as np

from plant.base.arrays import Array
from plant.graph.description import each_name, joins_of
from plant.hall.aisle import Aisles
from plant.points.point_list import PointList
from plant.solver.graph import Graph, Unit
from scenarios.events.take_out import heads_of_lines

Place = tuple[tuple[str, int], ...]
"""The way down the tree, as in (("building", 0), ("pump", 2))."""

# These name the first of several units on behalf of them all, or a unit's place in the tree.
_FOR_ALL = {"bank", "first", "pump", "tower", "section", "next_section"}


def places_in_building(points: PointList) -> dict[str, Place]:
    """From the units' locations and roles, so that a new kind needs no entry here."""
    graph, heads = points.graph, heads_of_lines(points.graph)
    sections = {name: n for n, name in enumerate(graph.of_kind(points.kinds["section"]))}

    def around(name: str) -> Place:
        if name in heads:
            return found[heads[name]]
        at, place = graph.units[name].location, []
        if at.row:
            section = graph.rows[at.row - 1].section
            place += [("section", sections[section])] if section else []
            place += [("row", at.row - 1)]
        if at.rack:
            place += [("domain", int(domains[at.row, at.rack])), ("rack", at.rack - 1)]
        return tuple(place)

    racks = [(unit.location.row, unit.location.rack) for unit in points.in_graph("rack")]
    domains, found = dict(zip(racks, points.floor.domain, strict=True)), dict[str, Place]()
    for in_a_line in (False, True):
        for kind in points.kinds.values():
            groups = defaultdict(list)
            for name in graph.of_kind(kind):
                if (name in heads) == in_a_line:
                    groups[around(name)].append(name)
            for place, names in groups.items():
                is_lone = len(names) == 1 and (in_a_line or not graph.units[names[0]].number)
                is_lone &= names[0] not in heads.values() or len(place) > 0
                for number, name in enumerate(names):
                    found[name] = place if is_lone else (*place, (kind.kind, number))
    return found


class Joins:
    """How each unit is joined to the rest. Units are alike in this if they could be swapped.

    What they do not own must be the very same: the nodes, the loop, the hall and the supply of each
    cord. So two on different boards are never alike, even if the boards are.
    """

    def __init__(self, points: PointList, wired: Graph, places: dict[str, Place]) -> None:
        """`wired` is a plant's whole graph, with its one-line."""
        self.points, self.graph, self.places = points, wired, places
        self._named_by: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, unit in wired.units.items():
            for role, other in unit.roles.items():
                if role not in _FOR_ALL:
                    self._named_by[other].append((role, name))
        self._kinds_at: dict[Place, Counter[str]] = defaultdict(Counter)
        for name, place in places.items():
            for depth in range(1, len(place) + 1):
                self._kinds_at[place[:depth]][wired.units[name].kind.kind] += 1
        self._rows = {
            label: (hall.name, tuple(joins_of(row.joins, number).items()))
            for hall in points.shape.halls
            for row in hall.rows
            for label, number in each_name(row.name, row.count)
        }

    def marks(self) -> Iterator[tuple[str, Array]]:
        """For each kind, a number for each unit that is equal where they are alike."""
        for word, kind in self.points.kinds.items():
            numbers: dict[Hashable, int] = {}
            found = (self._of(name) for name in self.graph.of_kind(kind))
            yield word, np.array([[numbers.setdefault(each, len(numbers)) for each in found]])

    def _of(self, name: str) -> Hashable:
        unit, place = self.graph.units[name], self.places[name]
        if unit.location.row:
            return self._in_a_row(name, unit, place)
        if unit.kind.kind == "section":
            return unit.roles["first"]
        # Its `feed`, which may differ from one building to the next, is among its parameters.
        roles = {role: other for role, other in unit.roles.items() if role != "bus"}
        named = tuple((role, self._seen_from(place, role, other)) for role, other in roles.items())
        serves = any(
            self.places.get(other, ())[:1] != place[:1] for _, other in self._named_by[name]
        )
        return name if serves else (named, self._holds(place[:1]))

    def _in_a_row(self, name: str, unit: Unit, place: Place) -> Hashable:
        """A row's own pipes and panels follow from what it joins and what it holds."""
        units = self.graph.units
        if unit.kind is Aisles:
            return self._rows[unit.location.label], self._holds(place)
        if unit.location.rack:
            return self._holds(place), self._kinds_at[place[:-1]]["rack"]
        breakers = (units[other] for role, other in self._named_by[name] if role == "panel")
        return frozenset(breaker.roles.get("supply") for breaker in breakers)

    def _holds(self, place: Place) -> Hashable:
        return frozenset(self._kinds_at[place].items())

    def _seen_from(self, place: Place, role: str, name: str) -> Hashable:
        """What fills a role: by its name, unless it is the line's own."""
        unit = self.graph.units[name]
        if name in self.graph.ports:
            return tuple(self._seen_from(place, end, unit.roles[end]) for end in ("start", "end"))
        if role in _FOR_ALL:
            return name
        if name in self.places:
            return unit.kind.kind if place and self.places[name][:1] == place[:1] else name
        links = [(end, link) for end, link in self._named_by[name] if link in self.graph.ports]
        owners = [(end, *owner) for end, link in links for owner in self._named_by[link]]
        if not links or any(self.places.get(o, ())[:1] != place[:1] for _, _, o in owners):
            return name
        return frozenset((end, port, self.graph.units[o].kind) for end, port, o in owners)
