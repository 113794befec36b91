"""Turn a graph into a `Model`, which is constant: where each record lies, and which calls to make.

Each member of an ensemble has one buffer, which holds a table of records for each kind. A step is a
list of calls, each of one kernel on records at fixed offsets in that buffer. So a new kind needs no
change here, and nothing is compiled for a site.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from plant.base.arrays import Array
from plant.base.kernels import KERNELS, Kernel, Stage, kernel
from plant.solver import transport  # noqa: F401  (it registers its kernel)
from plant.solver.flows import Chains, Entries, Junctions, Loops, elimination
from plant.solver.graph import Graph
from plant.solver.network import Buses, Links, Members, Nodes, Steps
from plant.solver.records import CALL, MOST_ARGUMENTS, Table

_SOLVERS = (Members, Steps, Nodes, Links, Buses, Loops, Chains, Junctions, Entries)


class _Number:
    """A lone field, as a record."""

    value: float

    @staticmethod
    def dtype() -> np.dtype[Any]:
        return np.dtype([("value", float)])


@kernel(None)
def _to_zero(field: _Number) -> None:
    field.value = 0.0


@kernel(None)
def _to_highest(field: _Number) -> None:
    field.value = math.inf


@kernel(None)
def _to_lowest(field: _Number) -> None:
    field.value = -math.inf


_RESETS = {0.0: _to_zero, math.inf: _to_highest, -math.inf: _to_lowest}


class Model:
    """`kinds` are those that have a table even if the graph has no unit of them."""

    def __init__(self, graph: Graph, kinds: Sequence[type[Table]] = ()) -> None:
        self.graph, self.buildings = graph, graph.building + 1
        self.names = list(graph.units)
        listed: list[type[Table]] = [*_SOLVERS, *kinds, *graph.unnamed]
        self.units: dict[type[Table], list[str]] = {kind: [] for kind in listed}
        self.place: dict[str, int] = {}
        for name, unit in graph.units.items():
            named = self.units.setdefault(unit.kind, [])
            self.place[name] = len(named)
            named.append(name)
        network = _Network(graph, self.place)
        self.counts = {kind: len(names) for kind, names in self.units.items()}
        self.counts |= graph.unnamed
        self.counts[Members], self.counts[Steps] = 1, self.buildings
        self.counts |= {kind: len(rows) for kind, rows in network.rows.items()}
        self._kinds = list(self.counts)
        self._sizes = np.array([kind.dtype().itemsize for kind in self._kinds])
        self._starts = np.cumsum([0, *(self._sizes * list(self.counts.values()))])
        *starts, size = self._starts.tolist()
        self.offsets = dict(zip(self._kinds, starts, strict=True))
        self.blank = np.zeros((1, size), np.uint8)
        """One member's buffer, with each field at its first value."""
        self._roles: dict[tuple[type[Table], str], Array] = {}
        self._bind(network)
        self._fill_in(network)
        self._list_calls()

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.graph, list(self.units))

    def records(self, kind: type[Table], buffer: Array) -> Array:
        """A kind's table in each member's buffer, shaped (member, unit)."""
        dtype, start = kind.dtype(), self.offsets[kind]
        shape, strides = (len(buffer), self.counts[kind]), (buffer.shape[1], dtype.itemsize)
        return np.ndarray(shape, dtype, buffer, start, strides)

    def address(self, kind: type[Table], name: str) -> tuple[int, int]:
        """Where a field of a kind's first unit lies in a buffer, and how far apart the rest are."""
        return self.offsets[kind] + _within(kind, name), kind.dtype().itemsize

    def role(self, kind: type[Table], name: str) -> tuple[type[Table], Array]:
        """The one kind that fills a role of every unit, and the place in it of each unit's."""
        kinds, places = self._roles[kind, name]
        (only,) = set(kinds.tolist())
        return self._kinds[only], places

    def _bind(self, network: _Network) -> None:
        """For each role of each kind, find which kind fills it in each unit, and at what place."""
        graph, units = self.graph, self.graph.units
        number = {kind: n for n, kind in enumerate(self._kinds)}

        def fill(kind: type[Table], role: str, filled_by: type[Table], places: Any) -> None:
            self._roles[kind, role] = np.empty((2, self.counts[kind]), int)
            self._roles[kind, role][0], self._roles[kind, role][1] = number[filled_by], places

        for kind, names in self.units.items():
            roles = [units[name].roles for name in names]
            for role in {role for own in roles for role in own}:
                others = [own.get(role, "") for own in roles]
                kinds = [number[units[other].kind] if other else -1 for other in others]
                self._roles[kind, role] = np.array([kinds, [self.place.get(o, -1) for o in others]])
            if names:
                fill(kind, "step", Steps, [units[name].building for name in names])
            fill(kind, "member", Members, 0)
        for kind, count in graph.unnamed.items():
            fill(kind, "step", Steps, np.arange(count) * self.buildings // max(count, 1))
            fill(kind, "first_step", Steps, 0)
            for other in graph.unnamed:
                fill(kind, other.kind, other, 0)
        fill(Loops, "step", Steps, network.buildings)
        for kind, firsts in network.firsts.items():
            fill(Loops, kind.kind, kind, firsts)
        for kind, first in product((Members, Loops), (Links, Nodes)):
            fill(kind, first.kind, first, 0)

    def _fill_in(self, network: _Network) -> None:
        numbers = {name: number for number, name in enumerate(self.names)}
        for kind_number, kind in enumerate(self.counts):
            records = self.records(kind, self.blank)[0]
            for name, field in kind.fields().items() if len(records) else ():
                records[name] = field.first
            records["kind_number"] = kind_number
            records["number"] = [numbers[name] for name in self.units[kind]] or 0
        for kind, rows in (network.rows | network.details).items():
            records = self.records(kind, self.blank)[0]
            for name in rows[0] if rows else ():
                records[name] = [row[name] for row in rows]
        for kind in (Members, Loops):
            records = self.records(kind, self.blank)
            records["links"], records["nodes"] = self.counts[Links], self.counts[Nodes]

    def _offsets(self, kind: type[Table], places: Array) -> Array:
        return self.offsets[kind] + places * kind.dtype().itemsize

    def _calls_of(self, each: Kernel) -> Iterator[tuple[type[Table], Array, Array]]:
        """For each kind that a kernel serves: the units that have its roles, and their offsets."""
        (_, owner), *roles = each.arguments.items()
        for kind, count in self.counts.items():
            if not (count and issubclass(kind, owner)):
                continue
            offsets, filled = np.zeros((count, MOST_ARGUMENTS), np.int32), np.ones(count, bool)
            offsets[:, 0] = self._offsets(kind, np.arange(count))
            for column, (role, wanted) in enumerate(roles, 1):
                kinds, places = self._roles.get((kind, role), (-1, 0))
                fits = np.array([*(issubclass(other, wanted) for other in self._kinds), False])
                filled &= fits[kinds]
                offsets[:, column] = self._starts[kinds] + places * self._sizes[kinds]
            if filled.any():
                yield kind, np.flatnonzero(filled), offsets[filled]

    def _resets(self, stage: Stage) -> Iterator[tuple[Kernel, Array]]:
        for kind, count in self.counts.items():
            for name, field in kind.fields().items():
                if count and field.reset == stage:
                    offsets = np.zeros((count, MOST_ARGUMENTS), np.int32)
                    offsets[:, 0] = self._offsets(kind, np.arange(count)) + _within(kind, name)
                    yield _RESETS[field.first], offsets

    def _list_calls(self) -> None:
        self._parts: list[tuple[Kernel, Array]] = []
        self.spans: dict[Stage | Kernel, tuple[int, int]] = {}
        """The first call of each stage and of each kernel, and the call after its last."""
        made = 0
        for stage in (*Stage, None):
            first, resets = made, list(self._resets(stage)) if stage else []
            self._parts += resets
            made += sum(len(offsets) for _, offsets in resets)
            found = [
                (each, *calls)
                for each in sorted(KERNELS, key=_module_of)
                if each.stage == stage and each not in _RESETS.values()
                for calls in self._calls_of(each)
            ]
            if stage in (Stage.DOWNSTREAM, Stage.UPSTREAM):
                found = self._along_one_line(found, stage == Stage.UPSTREAM)
            for each, kind, units, offsets in found:
                if stage == Stage.PASS:
                    self._attach(each, kind, units, made)
                self._parts.append((each, offsets))
                self.spans[each] = self.spans.get(each, (made,))[0], made + len(units)
                made += len(units)
            if stage:
                self.spans[stage] = first, made
        member = self.records(Members, self.blank)
        member["first_leak_call"] = self.spans[Stage.EXPOSE][0]
        member["stop_leak_call"] = self.spans[Stage.COLLECT][1]

    def _along_one_line(self, found: list[Any], upstream: bool) -> list[Any]:
        """One call at a time, in the order of each unit's distance from the sources.

        A unit takes power from its `supply` and `standby` buses, and gives it to its `output`. Of
        two on one bus, one may be told to take its share `after` the other.
        """
        units, depths = self.graph.units, dict[str, int]()
        feeders = defaultdict(list)
        for name, unit in units.items():
            if "output" in unit.roles:
                feeders[unit.roles["output"]].append(name)

        def depth(name: str) -> int:
            if name not in depths:
                inputs = (units[name].roles.get(role, "") for role in ("supply", "standby"))
                before = [feeder for bus in inputs for feeder in feeders[bus]]
                before += [units[name].roles["after"]] if "after" in units[name].roles else []
                depths[name] = 1 + max(map(depth, before), default=0)
            return depths[name]

        def order(call: Any) -> tuple[int, int]:
            name = self.units[call[1]][call[2][0]]
            return depth(name), numbers[name]

        numbers = {name: number for number, name in enumerate(self.names)}
        single = [
            (each, kind, places[row : row + 1], offsets[row : row + 1])
            for each, kind, places, offsets in found
            for row in range(len(places))
        ]
        return sorted(single, key=order, reverse=upstream)

    def _attach(self, each: Kernel, kind: type[Table], units: Array, first_call: int) -> None:
        """Tell the links of a kernel of `Stage.PASS` which call takes water through them."""
        links = self.records(Links, self.blank)[0]
        ports = [self._roles[kind, role][1][units] for role in each.arguments if role in kind.ports]
        for own, other in zip(ports, ports[::-1], strict=True):
            links["call"][own] = first_call + np.arange(len(units))
            links["partner"][own] = np.where(own == other, -1, other)

    @cached_property
    def program(self) -> tuple[Array, Callable[[Kernel], Any]]:
        """The table of calls with this process's addresses, and what gives a kernel's code."""
        from plant.solver.compiler import compiled  # numba takes a while to import

        code = compiled()
        calls = np.zeros(sum(len(offsets) for _, offsets in self._parts), CALL)
        calls["offsets"] = np.concatenate([offsets for _, offsets in self._parts])
        lengths = [len(offsets) for _, offsets in self._parts]
        calls["function"] = np.repeat([code[each].address for each, _ in self._parts], lengths)
        return calls, code.__getitem__


def _module_of(each: Kernel) -> str:
    """Any order of the modules would do, but it must not depend on which was imported first."""
    return each.function.__module__


def _within(kind: type[Table], name: str) -> int:
    fields: Any = kind.dtype().fields
    return fields[name][1]


class _Network:
    """The water's network as the solvers want it: the fields of each record, as rows."""

    def __init__(self, graph: Graph, place: dict[str, int]) -> None:
        self.rows: dict[type[Table], list[dict[str, Any]]] = {
            kind: [] for kind in (Loops, Chains, Junctions, Entries)
        }
        self.firsts: dict[type[Table], list[int]] = {Chains: [], Junctions: [], Entries: []}
        self.buildings: list[int] = []
        names = [name for name, unit in graph.units.items() if unit.kind is Nodes]
        self.nodes: list[dict[str, Any]] = [
            {"first_out": -1, "first_in": -1, "is_reference": False} for _ in names
        ]
        self.links: list[dict[str, Any]] = [
            {end: place[node] for end, node in graph.units[name].roles.items()}
            | {"next_in_chain": -1, **{k: v for k, v in vars(port).items() if k != "drives"}}
            for name, port in graph.ports.items()
        ]
        for index, link in reversed(list(enumerate(self.links))):
            start, end = self.nodes[link["start"]], self.nodes[link["end"]]
            link["next_out"], start["first_out"] = start["first_out"], index
            link["next_in"], end["first_in"] = end["first_in"], index
        for reference, links in graph.loops().items():
            self.nodes[place[reference]]["is_reference"] = True
            self.buildings.append(graph.units[reference].building)
            self._add_loop(place[reference], [place[name] for name in links])
        self.details: dict[type[Table], list[dict[str, Any]]] = {
            Nodes: self.nodes,
            Links: self.links,
        }

    def _is_between_two(self, place: int) -> bool:
        """Whether one link ends at a node, and one starts there."""
        node = self.nodes[place]
        if node["is_reference"] or min(node["first_in"], node["first_out"]) < 0:
            return False
        others = self.links[node["first_in"]]["next_in"], self.links[node["first_out"]]["next_out"]
        return max(others) < 0

    def _chains(self, places: list[int]) -> Iterator[list[int]]:
        """Runs of links in series. Each has one regulator at most."""
        starts = [place for place in places if not self._is_between_two(self.links[place]["start"])]
        for first in starts:
            chain = [first]
            while self._is_between_two(end := self.links[chain[-1]]["end"]):
                after = self.nodes[end]["first_out"]
                if self.links[after]["regulates"] and any(
                    self.links[n]["regulates"] for n in chain
                ):
                    starts.append(after)
                    break
                self.links[chain[-1]]["next_in_chain"] = after
                chain.append(after)
            yield chain

    def _add_loop(self, reference: int, places: list[int]) -> None:
        chains = list(self._chains(places))
        ends = [(self.links[chain[0]]["start"], self.links[chain[-1]]["end"]) for chain in chains]
        pairs = [pair for pair in ends if reference not in pair and pair[0] != pair[1]]
        order = elimination(pairs, sorted({node for pair in ends for node in pair} - {reference}))
        junction = {node: index for index, node in enumerate(order)} | {reference: -1}
        for kind, firsts in self.firsts.items():
            firsts.append(len(self.rows[kind]))
        entry: dict[frozenset[int], int] = {}
        for node, later in order.items():
            span = {"first_entry": len(entry), "stop_entry": len(entry) + len(later)}
            self.rows[Junctions].append({"node": node, **span})
            for other in later:
                entry[frozenset((node, other))] = len(entry)
                self.rows[Entries].append({"other": junction[other]})
        for chain, (start, end) in zip(chains, ends, strict=True):
            self.rows[Chains].append(
                {
                    "first": chain[0],
                    "start": junction[start],
                    "end": junction[end],
                    "entry": entry.get(frozenset((start, end)), -1),
                    "one_way": any(self.links[place]["one_way"] for place in chain),
                }
            )
        self.rows[Loops].append(
            {"chains": len(chains), "junctions": len(order), "entries": len(entry)}
        )
