"""A plant as plain data: named units, each of a kind and at a location, joined by their roles.

Nodes of water, links and buses are units too. A role is whatever a kernel needs beside its own
unit, such as a rack's `aisle` or its `bus`. The graph holds no sizes, so the members of an ensemble
can share it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, NamedTuple

from plant.base.errors import InputError
from plant.solver.network import Links, Nodes
from plant.solver.records import Port, Table
from plant.solver.relation import Relation

Level = Literal["site", "plant", "row", "rack"]


class Location(NamedTuple):
    """Where a unit stands. What belongs to the "site" is the same in all of that site's plants."""

    level: Level = "plant"
    label: str = ""
    """The name of that row or rack."""
    row: int = 0
    rack: int = 0
    """Its row, and its rack's place in that row, each from 1, or 0 if it has none."""


_IN_PLANT = Location()
_WIRED = frozenset(("output", "onto", "other"))


class Row(NamedTuple):
    """A row's name, that of the section which isolates it if it has water, and its hall's."""

    label: str
    section: str
    hall: str = ""


@dataclass(slots=True)
class Unit:
    """`roles` gives the name of the unit that fills each."""

    kind: type[Table]
    roles: dict[str, str]
    location: Location
    number: int
    """Among those that one entry describes at that location, from 1, or 0 for a lone one."""
    section: str = ""
    """The dotted key of the site file under which its values are."""
    values: dict[str, float] = field(default_factory=dict)
    """Of its fields and keys, those that follow from its place in the graph."""


@dataclass
class Graph:
    """One plant: all that shares water, power or a clock. It may span any number of buildings."""

    units: dict[str, Unit] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    ports: dict[str, Port] = field(default_factory=dict)
    """Of each link."""
    references: list[str] = field(default_factory=list)
    """One node of each loop, from which its pressures are counted."""
    unnamed: dict[type[Table], int] = field(default_factory=dict)
    """How many records there are of each kind that needs no names."""
    added: list[type[Table]] = field(default_factory=list)
    """The kinds that are `single`, or `of` another, and so need no units of their own."""
    feeds: list[tuple[str, ...]] = field(default_factory=list)
    """What a consumer's `feed` counts along: the name of a supply for each of its cords."""
    _relations: dict[Any, Relation] = field(default_factory=dict)
    _names: dict[tuple[type[Table], int | None], list[str]] = field(default_factory=dict)

    def add(
        self,
        kind: type[Table],
        name: str,
        location: Location = _IN_PLANT,
        number: int = 0,
        /,
        **roles: str | tuple[str, str] | None,
    ) -> str:
        """Add a unit, and return its name. A role that is None is left unfilled.

        Give each of its ports as the nodes that it goes from and to. A node exists by being named.
        The nodes of the port `link` become the unit's `inlet` and `outlet`.
        """
        if name in self.units:
            raise InputError(f"two things are called {name}.", "Give each a name of its own.")
        self.units[name] = Unit(kind, {}, location, number)
        for row in (None, location.row):
            self._names.setdefault((kind, row), []).append(name)
        self.join(name, **roles)
        return name

    def join(self, name: str, /, **roles: str | tuple[str, str] | None) -> None:
        """Fill more of a unit's roles."""
        unit = self.units[name]
        for role, other in roles.items():
            if isinstance(other, tuple):
                unit.roles[role] = self.link(f"{name}.{role}", *other, unit.kind.ports[role])
                if role == "link":
                    unit.roles["inlet"], unit.roles["outlet"] = other
            elif other is not None:
                unit.roles[role] = other

    def link(self, name: str, start: str, end: str, port: Port) -> str:
        """Add a link between two nodes, and return its name."""
        for node in (start, end):
            if node not in self.units:
                self.add(Nodes, node)
        self.ports[name] = port
        return self.add(Links, name, start=start, end=end)

    def splice(self, link: str, node: str) -> tuple[str, str]:
        """Make room just ahead of a link, at a new node. Returns the two nodes to join."""
        roles = self.units[link].roles
        before, roles["start"] = roles["start"], self.add(Nodes, node)
        return before, node

    def copy(self) -> Graph:
        """One that can be added to without changing this."""
        units = {name: replace(unit, roles=unit.roles.copy()) for name, unit in self.units.items()}
        names = {key: each.copy() for key, each in self._names.items()}
        parts: dict[str, Any] = {name: each.copy() for name, each in vars(self).items()}
        parts |= {"units": units, "_names": names, "_relations": {}}
        return Graph(**parts)

    def of_kind(self, kind: type[Table], row: int | None = None) -> list[str]:
        """The names of a kind's units: all, or those in one row."""
        return list(self._names.get((kind, row), ()))

    def relation(self, kind: type[Table], role: str, other: type[Table] | None = None) -> Relation:
        """Which unit of the kind `other` fills a role of each unit. Ask once the graph is whole."""
        if (kind, role, other) not in self._relations:
            filling = [self.units[name].roles.get(role, "") for name in self.of_kind(kind)]
            found = other or next((self.units[name].kind for name in filling if name), Links)
            place = {name: index for index, name in enumerate(self.of_kind(found))}
            places = [place.get(name, -1) for name in filling]
            self._relations[kind, role, other] = Relation(places, len(place), found)
        return self._relations[kind, role, other]

    def by_role(self, kind: type[Table], role: str) -> dict[str, str]:
        """A kind's units, each under the name of the unit that fills one of its roles."""
        return {self.units[name].roles[role]: name for name in self.of_kind(kind)}

    def feeders(self) -> dict[str, str]:
        """The unit that feeds each bus: the one that has it as its `output`."""
        found: dict[str, str] = {}
        for name, unit in self.units.items():
            if (bus := unit.roles.get("output")) and found.setdefault(bus, name) != name:
                fix = "Join two supplies by a transfer switch, or generators by their switchgear."
                raise InputError(f"{found[bus]} and {name} both feed {bus}.", fix)
        return found

    def one_line(self) -> dict[str, int]:
        """How far each unit of the one-line is from the sources. It refuses a circle.

        A unit takes power from its `supply` and `standby` buses, once their feeders have acted, and
        any cords and ties that lead `onto` them. A tie waits only for the feeders of its `one` and
        `other`. Any unit may be told to take its turn `after` another.
        """
        feeders, before, depths = self.feeders(), dict[str, list[str]](), dict[str, int]()
        joined = defaultdict[str, list[str]](list)
        wired = {n: u.roles for n, u in self.units.items() if not _WIRED.isdisjoint(u.roles)}
        for name, roles in wired.items():
            if "onto" in roles:
                joined[roles["onto"]].append(name)
        for name, roles in wired.items():
            inputs = [roles[role] for role in ("supply", "standby") if role in roles]
            sides = [roles[role] for role in ("one", "other") if role in roles]
            fed_by = (*map(feeders.get, inputs + sides), roles.get("after"))
            before[name] = [each for each in fed_by if each]
            before[name] += [each for bus in inputs for each in joined[bus]]
        try:
            for name in TopologicalSorter(before).static_order():
                depths[name] = 1 + max((depths[each] for each in before[name]), default=0)
        except CycleError as error:
            cause = f"the one-line goes round in a circle: {' → '.join(error.args[1])}."
            raise InputError(cause, "Feed one of these from outside the circle.") from None
        return depths

    def short_circuits(self) -> list[str]:
        """The links that can drive water round a circuit that holds none."""
        onward = defaultdict(list)
        for name, port in self.ports.items():
            if not port.holds:
                start, end = self._ends(name)
                onward[start].append(end)
                onward[end] += [start] * (not port.one_way)
        driving = {name: self._ends(name) for name, p in self.ports.items() if p.drives > p.holds}
        beyond = {end: reached(end, onward) for end in {end for _, end in driving.values()}}
        return [name for name, (start, end) in driving.items() if start in beyond[end]]

    def loops(self) -> dict[str, list[str]]:
        """The links that each reference node is connected to. It refuses what cannot be solved."""
        touching = defaultdict(list)
        for start, end in map(self._ends, self.ports):
            touching[start].append(end)
            touching[end].append(start)
        loop_of: dict[str, str] = {}
        for reference in self.references:
            if reference in loop_of:
                cause = f"{reference} and {loop_of[reference]} both set one loop's pressure."
                raise InputError(cause, "Give each loop one reference node.")
            loop_of |= dict.fromkeys(reached(reference, touching), reference)
        loops: dict[str, list[str]] = {reference: [] for reference in self.references}
        for name in self.ports:
            if (start := self._ends(name)[0]) not in loop_of:
                raise InputError(f"nothing sets the pressure at {start}.", "Connect it to a loop.")
            loops[loop_of[start]].append(name)
        for name in self.short_circuits():
            cause = f"{name} can drive water round a circuit that holds none."
            raise InputError(cause, "Put a pipe in that circuit.")
        return loops

    def _ends(self, link: str) -> tuple[str, str]:
        roles = self.units[link].roles
        return roles["start"], roles["end"]


def reached(start: str, onward: Mapping[str, Sequence[str]]) -> set[str]:
    """All that can be got to from `start`, itself included."""
    found, edge = {start}, [start]
    while edge:
        fresh = set(onward.get(edge.pop(), ())) - found
        found |= fresh
        edge += fresh
    return found
