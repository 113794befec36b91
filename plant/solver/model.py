"""Turn a graph into a `Model`, which is constant: where each record lies, and which calls to make.

Each plant has one buffer, which holds a table of records for each kind. A step is a list of calls,
each of one kernel on rows of offsets into that buffer. So a new kind needs no change here, and
nothing is compiled for a site.

A kernel's argument is filled by the first of these that applies:

1. the unit in the role of that name, or the owner's own unit if the name is that of its `kind`;
   or the record that another table has `of` that unit. The role of `own` is its table's `kind`;
2. the one record of a `single` kind, if the name is `own` or that of the kind;
3. the first record of a kind, if the name begins with `first_`.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.kernels import KERNELS, Kernel, Stage, kernel
from plant.solver.flows import Loops
from plant.solver.graph import Graph
from plant.solver.memory import CALL
from plant.solver.network import Buses, Links, Nodes, Steps
from plant.solver.records import Table
from plant.solver.topology import Topology
from plant.solver.transport import MOVES_PER_LINK, Moves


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


class _Call(NamedTuple):
    """`offsets` has a row for each of `units`, and a column for each of the kernel's records."""

    kernel: Kernel
    kind: type[Table]
    units: Array
    offsets: Array


class Program(NamedTuple):
    """A model's calls in this process, the rows that they point to, and each kernel's address."""

    calls: Array
    rows: Array
    code: dict[Kernel, int]


class Model:
    """`kinds` have a table even if the graph has no unit of them."""

    def __init__(self, graph: Graph, kinds: Sequence[type[Table]] = ()) -> None:
        self.graph, self.names, self._given = graph, list(graph.units), kinds
        listed: Sequence[type[Table]] = (
            Steps,
            Nodes,
            Links,
            Buses,
            *kinds,
            *graph.added,
            *graph.unnamed,
        )
        self.units: dict[type[Table], list[str]] = {kind: [] for kind in listed}
        self.place: dict[str, int] = {}
        for name, unit in graph.units.items():
            named = self.units.setdefault(unit.kind, [])
            self.place[name] = len(named)
            named.append(name)
        self.units |= {kind: self.units[of] for kind in list(self.units) if (of := kind.of)}
        topology = Topology(graph, self.place)
        self.counts = {kind: len(names) or int(kind.single) for kind, names in self.units.items()}
        self.counts |= graph.unnamed | {kind: len(rows) for kind, rows in topology.rows.items()}
        self.counts[Moves] = MOVES_PER_LINK * self.counts[Links] + 1
        self._kinds = list(self.counts)
        self._extending = defaultdict[type, list[type[Table]]](list)
        for kind in self._kinds:
            for base in kind.__mro__:
                self._extending[base].append(kind)
        _check_layouts(self._extending)
        self._sizes = np.array([kind.dtype().itemsize for kind in self._kinds])
        self._starts = np.cumsum([0, *(-(-self._sizes * list(self.counts.values()) // 8) * 8)])
        *starts, size = self._starts.tolist()
        self.offsets = dict(zip(self._kinds, starts, strict=True))
        self.blank = np.zeros((1, size), np.uint8)
        """One plant's buffer, with each field at its first value."""
        self._roles: dict[tuple[type[Table], str], Array] = {}
        self._bind(topology)
        self._fill_in(topology)
        self._list_calls()

    def __deepcopy__(self, memo: object) -> Model:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.graph, self._given)

    def records(self, kind: type[Table], buffer: Array) -> Array:
        """A kind's table in each plant's buffer, shaped (plant, unit)."""
        dtype, start = kind.dtype(), self.offsets[kind]
        shape, strides = (len(buffer), self.counts[kind]), (buffer.shape[1], dtype.itemsize)
        return np.ndarray(shape, dtype, buffer, start, strides)

    def address(self, kind: type[Table], name: str) -> tuple[int, int]:
        """Where a field of a kind's first unit lies in a buffer, and how far apart the rest are."""
        fields: Any = kind.dtype().fields
        return self.offsets[kind] + fields[name][1], kind.dtype().itemsize

    def _bind(self, topology: Topology) -> None:
        """For each role of each kind, find which kind fills it in each unit, and at what place."""
        units, number = self.graph.units, {kind: n for n, kind in enumerate(self._kinds)}
        for kind, names in self.units.items():
            roles = [] if kind.of else [{kind.kind: name} | units[name].roles for name in names]
            for role in {role for own in roles for role in own}:
                others = [own.get(role, "") for own in roles]
                kinds = [number[units[other].kind] if other else -1 for other in others]
                self._roles[kind, role] = np.array([kinds, [self.place.get(o, -1) for o in others]])
        for kind, firsts in topology.firsts.items():
            self._roles[Loops, kind.kind] = np.array([[number[kind]] * len(firsts), firsts], int)

    def _fill_in(self, topology: Topology) -> None:
        numbers = {name: number for number, name in enumerate(self.names)}
        for kind_number, kind in enumerate(self.counts):
            records = self.records(kind, self.blank)[0]
            for name, field in kind.fields().items() if len(records) else ():
                records[name] = field.first
            for place, name in enumerate(() if kind.of else self.units.get(kind, ())):
                for field_name, value in self.graph.units[name].values.items():
                    if field_name in kind.fields():
                        records[field_name][place] = value
            records["kind_number"] = kind_number
            records["number"] = [numbers[name] for name in self.units.get(kind, ())] or -1
        for kind, rows in (topology.rows | topology.details).items():
            records = self.records(kind, self.blank)[0]
            for name in rows[0] if rows else ():
                records[name] = [row[name] for row in rows]
        step = self.records(Steps, self.blank)
        step["links"], step["nodes"] = self.counts[Links], self.counts[Nodes]

    def _offsets(self, kind: type[Table], role: str, wanted: type[Table]) -> Array:
        """Of the record that fills an argument for each of a kind's units, or -1."""
        # Of controllers that extend one table, each takes its own.
        fitting = sorted(self._extending[wanted], key=lambda k: k.__module__ == kind.__module__)
        if role == "own" and fitting and not fitting[-1].single:
            role = fitting[-1].kind
        if (kind.of or kind, role) in self._roles:
            kinds, places = self._roles[kind.of or kind, role]
            stands_for = np.full(len(self._kinds) + 1, -1)
            for other in fitting:
                stands_for[self._kinds.index(other.of or other)] = self._kinds.index(other)
            kinds = stands_for[kinds]
            return np.where(kinds < 0, -1, self._starts[kinds] + places * self._sizes[kinds])
        is_only = wanted.single and role in ("own", wanted.kind)
        is_first = fitting and (is_only or role.startswith("first_"))
        return np.full(self.counts[kind], self.offsets[fitting[-1]] if is_first else -1)

    def _own(self, kind: type[Table]) -> Array:
        return self.offsets[kind] + np.arange(self.counts[kind]) * kind.dtype().itemsize

    def _calls_of(self, stage: Stage | None, kinds: Sequence[type[Table]]) -> Iterator[_Call]:
        """Each kernel of a stage, for the units of these kinds that have all its roles."""
        ordered = KERNELS if stage == Stage.SCAN else sorted(KERNELS, key=_module_of)
        for each in ordered:
            if each.stage == stage:
                (_, owner), *roles = each.arguments.items()
                for kind in (kind for kind in self._extending[owner] if kind in kinds):
                    columns = [self._own(kind), *(self._offsets(kind, *role) for role in roles)]
                    offsets = np.stack(columns, axis=1)
                    if (units := np.flatnonzero(offsets.min(axis=1) >= 0)).size:
                        yield _Call(each, kind, units, offsets[units])

    def _resets(self, stage: Stage, kinds: Sequence[type[Table]]) -> Iterator[_Call]:
        offsets = defaultdict[float, list[int]](list)
        for kind in kinds:
            for name, field in kind.fields().items():
                if field.reset == stage:
                    within = self.address(kind, name)[0] - self.offsets[kind]
                    offsets[field.first] += (self._own(kind) + within).tolist()
        for first, found in offsets.items():
            yield _Call(_RESETS[first], Table, np.zeros(0), np.sort(found)[:, None])

    def _list_calls(self) -> None:
        self._calls: list[_Call] = []
        self.spans: dict[Hashable, tuple[int, int]] = {}
        """The first call, and the call after the last, of each stage and of each kernel. Those of
        `Stage.SCAN` are under the name of each module that has tables."""
        kinds = [kind for kind, count in self.counts.items() if count]
        for stage in (*Stage, None):
            for module in {kind.__module__: 0 for kind in kinds} if stage == Stage.SCAN else [""]:
                own = [kind for kind in kinds if module in ("", kind.__module__)]
                first, found = len(self._calls), list(self._calls_of(stage, own))
                if stage in (Stage.DOWNSTREAM, Stage.UPSTREAM):
                    found = self._along_one_line(found, stage == Stage.UPSTREAM)
                self._calls += self._resets(stage, own) if stage else ()
                for call in found:
                    made = len(self._calls)
                    if stage == Stage.PASS:
                        self._attach(call, made)
                    self.spans[call.kernel] = self.spans.get(call.kernel, (made,))[0], made + 1
                    self._calls.append(call)
                self.spans[module or stage] = first, len(self._calls)
        spans = [self.spans.get(stage, (0, 0)) for stage in Stage]
        self.records(Steps, self.blank)["spans"][..., 1:, :] = spans

    def _along_one_line(self, found: list[_Call], upstream: bool) -> list[_Call]:
        """In the order of each unit's distance from the sources. Each bus starts as its own."""
        depths = self.graph.one_line()
        self.records(Buses, self.blank)["source"] = np.arange(self.counts[Buses])
        rows = sorted(
            (depths[self.units[call.kind][unit]], index, row)
            for index, call in enumerate(found)
            for row, unit in enumerate(call.units.tolist())
        )
        calls = []
        for (_, index), alike in groupby(rows, key=lambda each: each[:2]):
            call, chosen = found[index], [each[2] for each in alike]
            calls.append(call._replace(units=call.units[chosen], offsets=call.offsets[chosen]))
        return calls[::-1] if upstream else calls

    def _attach(self, call: _Call, index: int) -> None:
        """Tell the links of a kernel of `Stage.PASS` which call takes water through them."""
        links, roles = self.records(Links, self.blank)[0], call.kernel.arguments
        ports = [self._roles[call.kind, r][1][call.units] for r in roles if r in call.kind.ports]
        for own, other in zip(ports, ports[::-1], strict=True):
            links["call"][own], links["row"][own] = index, np.arange(len(own))
            links["partner"][own] = np.where(own == other, -1, other)

    @cached_property
    def program(self) -> Program:
        """Keep it for as long as a buffer has its address: two threads may each make one."""
        from plant.solver.machine_code import addresses  # only what runs a plant needs LLVM

        used = {call.kernel.function.__module__ for call in self._calls}
        code = addresses({*used, "plant.solver.data"})
        rows = np.concatenate([call.offsets.ravel() for call in self._calls]).astype(np.int32)
        calls, at = np.zeros(len(self._calls), CALL), rows.ctypes.data
        for index, call in enumerate(self._calls):
            calls[index] = code[call.kernel], at, len(call.offsets), 4 * call.offsets.shape[1]
            at += 4 * call.offsets.size
        return Program(calls, rows, code)


def _check_layouts(extending: Mapping[type, Sequence[type[Table]]]) -> None:
    """A kernel is compiled for the kind that it names, and is given those that extend it too."""
    for base in {kind for each in KERNELS for kind in each.arguments.values()}:
        for kind in extending.get(base, ()):
            theirs: Any = kind.dtype().fields
            if moved := [n for n, place in base.dtype().fields.items() if theirs.get(n) != place]:
                raise TypeError(
                    f"{kind.__name__} changes {moved[0]!r} of {base.__name__}, whose kernels it "
                    "shares. Keep that kind's keys and fields, or do not extend it."
                )


def _module_of(each: Kernel) -> str:
    """Any order of the modules would do, but it must not depend on which was imported first."""
    return each.function.__module__
