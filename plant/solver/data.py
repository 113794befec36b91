"""The buffers of an ensemble's members, and the one loop that runs a model's calls on them."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from plant.base.arrays import Array, prefixed
from plant.base.kernels import Kernel, Stage, following, kernel, run_calls
from plant.base.log import Entry, Log
from plant.solver.flows import UNSOLVED
from plant.solver.model import Model
from plant.solver.network import MESSAGES, Members, Steps
from plant.solver.records import Table

T = TypeVar("T", bound=Table)

_STRIDE = Members.dtype().itemsize


@kernel(None)
def _run(first: Members) -> None:
    """Make the same calls for every member. Buffers are a whole number of `Members` apart."""
    members = following(first, first.members * first.size)
    for index in range(first.members):
        member = members[index * first.size]
        member.calls = first.calls
        run_calls(member, first.first_call, first.stop_call)


class Data:
    """All that changes in a run, with each member's parameters. A deep copy is a fork."""

    def __init__(self, model: Model, members: int, log: Log) -> None:
        self.model, self.buildings, self.log = model, model.buildings, log
        size = -(-model.blank.size // _STRIDE)
        self.buffer = np.zeros((members, size * _STRIDE), np.uint8)
        self.buffer[:, : model.blank.size] = model.blank
        self.gauged = False
        """Whether the fields of `Stage.GAUGE` and `STATUS` are up to date."""
        self.tables: dict[type[Table], Table] = {kind: kind(self) for kind in model.counts}
        self.member, self.step = self[Members].views, self[Steps]
        self.member["members"][0], self.member["size"][0] = members, size

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self.tables[kind])

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in vars(self).items() if k not in ("member", "_loop")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        records = self.records(Members)
        self.member = {name: records[name] for name in Members.fields()}

    def records(self, kind: type[Table]) -> Array:
        """A kind's table, shaped (member, unit of any building)."""
        return self.model.records(kind, self.buffer)

    def role(self, kind: type[Table], name: str) -> tuple[Table, Array]:
        """The table that fills a role, and the place in it of each unit's."""
        filled_by, places = self.model.role(kind, name)
        return self.tables[filled_by], places

    @cached_property
    def _loop(self) -> tuple[Any, int]:
        calls, code = self.model.program
        self.member["calls"][0] = calls.ctypes.data
        # This kind of function keeps the GIL, which would cost more to give up than a step takes.
        loop = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(code(_run).address)
        return loop, self.buffer.ctypes.data

    def run(self, *parts: Stage | Kernel, dt: Array | float | None = None) -> None:
        """Run each of these stages or kernels. `dt` [s] replaces the length of the step."""
        if dt is not None:
            self.step.dt = dt
        for part in parts:
            self.run_through(part, part)

    def gauge(self) -> None:
        """Bring the fields that follow from the state up to date."""
        self.run(Stage.GAUGE)
        self.run_through(Stage.STATUS, Stage.TOTAL)
        self.gauged = True

    def solve_flows(self) -> None:
        """Find the flows and pressures with every valve and pump where it now is."""
        self.step.dt = 0.0
        self.run_through(Stage.ACTUATE, Stage.METER)

    def run_through(self, first: Stage | Kernel, last: Stage | Kernel) -> None:
        """Run every stage from one to another."""
        spans, member, (loop, address) = self.model.spans, self.member, self._loop
        if first in spans:
            member["first_call"][0], member["stop_call"][0] = spans[first][0], spans[last][1]
            loop(address)
            self.gauged = False
            if np.count_nonzero(self.step.views["logged"]):
                self._read_log()

    def _read_log(self) -> None:
        step, entries = self.step.views, []
        for member, building in np.argwhere(step["logged"]).tolist():
            rows = step["log"][member, building, : step["logged"][member, building]].tolist()
            for code, _, time, unit, count, *values in rows:
                if code == UNSOLVED:
                    raise ArithmeticError(
                        f"The flows of member {member + 1} could not be balanced at {time:g} s. "
                        "This is a fault in ridethrough: please report it with your files."
                    )
                (action, reason), name = MESSAGES[code], self.model.names[int(unit)]
                plant, words = member * self.buildings + building, reason.format(*values)
                entries.append(Entry(plant, time, "plant", name, action, words, int(count)))
        step["logged"][...] = 0
        self.log.entries += sorted(entries, key=lambda entry: entry.time)

    def get_state(self) -> dict[str, Array]:
        """A copy of every saved field, by its kind and name."""
        state: dict[str, Array] = {}
        for table in self.tables.values():
            state |= {} if table.saved_apart else prefixed(table.kind, table.get_state())
        return state

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of `get_state`."""
        for table in self.tables.values():
            if not table.saved_apart:
                table.set_state(state, f"{table.kind}.")
