"""A plant as plain data: named units, each of a kind, and the roles that join them.

Nodes of water, links and buses are units too. A role is whatever a kernel needs beside its own
unit, such as a rack's `aisle` or its `bus`. The graph holds no sizes, so the members of an ensemble
can share it.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from plant.base.errors import InputError
from plant.solver.network import Links, Nodes
from plant.solver.records import Port, Table


@dataclass(slots=True)
class Unit:
    """`roles` gives the name of the unit that fills each."""

    kind: type[Table]
    roles: dict[str, str]


@dataclass
class Graph:
    """One plant: all that shares water, power or a clock. It may span any number of buildings."""

    units: dict[str, Unit] = field(default_factory=dict)
    ports: dict[str, Port] = field(default_factory=dict)
    """Of each link."""
    references: list[str] = field(default_factory=list)
    """One node of each loop, from which its pressures are counted."""
    unnamed: dict[type[Table], int] = field(default_factory=dict)
    """How many records there are of each kind that needs no names."""
    added: list[type[Table]] = field(default_factory=list)
    """The kinds that are `single`, or `of` another, and so need no units of their own."""

    def add(self, kind: type[Table], name: str, /, **roles: str | tuple[str, str] | None) -> str:
        """Add a unit, and return its name. A role that is None is left unfilled.

        Give each of its ports as the nodes that it goes from and to. A node exists by being named.
        The nodes of the port `link` become the unit's `inlet` and `outlet`.
        """
        if name in self.units:
            raise InputError(f"two things are called {name}.", "Give each a name of its own.")
        self.units[name] = Unit(kind, {})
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

    def of_kind(self, kind: type[Table]) -> list[str]:
        """The names of a kind's units."""
        return [name for name, unit in self.units.items() if unit.kind is kind]

    def loops(self) -> dict[str, list[str]]:
        """The links that each reference node is connected to. It refuses what cannot be solved."""
        touching, onward = defaultdict(list), defaultdict(list)
        for name, port in self.ports.items():
            start, end = self._ends(name)
            touching[start].append(end)
            touching[end].append(start)
            if not port.holds:
                onward[start].append(end)
                onward[end] += [start] * (not port.one_way)
        loop_of: dict[str, str] = {}
        for reference in self.references:
            if reference in loop_of:
                cause = f"{reference} and {loop_of[reference]} both set one loop's pressure."
                raise InputError(cause, "Give each loop one reference node.")
            loop_of |= dict.fromkeys(_reached(reference, touching), reference)
        loops: dict[str, list[str]] = {reference: [] for reference in self.references}
        for name, port in self.ports.items():
            start, end = self._ends(name)
            if start not in loop_of:
                raise InputError(f"nothing sets the pressure at {start}.", "Connect it to a loop.")
            if port.drives and not port.holds and start in _reached(end, onward):
                cause = f"{name} can drive water round a circuit that holds none."
                raise InputError(cause, "Put a pipe in that circuit.")
            loops[loop_of[start]].append(name)
        return loops

    def _ends(self, link: str) -> tuple[str, str]:
        roles = self.units[link].roles
        return roles["start"], roles["end"]


def _reached(start: str, onward: dict[str, list[str]]) -> set[str]:
    found, edge = {start}, [start]
    while edge:
        fresh = set(onward[edge.pop()]) - found
        found |= fresh
        edge += fresh
    return found
