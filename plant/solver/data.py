"""The plants' buffers, and the one loop that runs a model's calls on them."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from typing import Any, TypeVar, cast

import numpy as np

from plant.base.arrays import Array, prefixed
from plant.base.errors import InputError
from plant.base.kernels import Kernel, Stage, kernel
from plant.base.log import Entry, Log
from plant.solver.flows import UNSOLVED
from plant.solver.memory import call, run_calls, step_at
from plant.solver.model import Model, Program
from plant.solver.network import MESSAGES, Steps
from plant.solver.records import Table, constant
from plant.solver.relation import Relation

T = TypeVar("T", bound=Table)

_CACHE_LINE = 64
_SIGNATURE: Any = None, *[ctypes.c_int64] * 3


class _Batch(Table):
    """The calls to make in each of a run of buffers, and how much they then have in their logs."""

    first_call, stop_call, logged = constant(0), constant(0), constant(0)
    address, stride, count = constant(0), constant(0), constant(0)


@kernel(None)
def _run(batch: _Batch) -> None:
    batch.logged = 0
    for plant in range(batch.count):
        step = step_at(batch.address + plant * batch.stride)
        run_calls(step, batch.first_call, batch.stop_call)
        batch.logged += step.logged


class _Caller:
    """Runs calls on some of the buffers."""

    def __init__(self, buffers: Array, programs: Sequence[Program], keeps_gil: bool) -> None:
        from plant.solver.machine_code import INTERPRETED

        self.programs, function = programs, programs[0].code[_run]
        self._batch, self._row = np.zeros(1, _Batch.dtype()), np.zeros(1, np.int32)
        self._span = self._batch.view(np.int64).data
        self._span[-3], self._span[-2] = buffers.ctypes.data, buffers.strides[0]
        self._span[-1] = len(buffers)
        prototype: Any = (ctypes.PYFUNCTYPE if keeps_gil else ctypes.CFUNCTYPE)(*_SIGNATURE)
        loop = partial(call, function) if INTERPRETED else prototype(function)
        self._call = partial(loop, self._batch.ctypes.data, self._row.ctypes.data, 1)

    def run(self, first: int, stop: int) -> int:
        """Returns how many entries their logs have."""
        self._span[-6], self._span[-5] = first, stop
        self._call()
        return self._span[-4]


def cores() -> int:
    """The number of cores that this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _threads() -> int:
    """A study's workers each have one, and say so by this variable."""
    allowed = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(int(allowed), 1) if allowed.isdecimal() else cores()


class Data:
    """All that changes in a run, with each plant's parameters. A deep copy is a fork.

    There is one of `models` for each plant, and they differ only in who fills which role.
    """

    def __init__(self, models: Sequence[Model], buildings: int, log: Log) -> None:
        self.models, self.model, self.buildings, self.log = models, models[0], buildings, log
        size = -(-self.model.blank.size // _CACHE_LINE) * _CACHE_LINE
        self.buffer = np.empty((len(models), size), np.uint8)
        for row, model in zip(self.buffer, models, strict=True):
            row[: model.blank.size] = model.blank
        self.attached: dict[tuple[type[Table], str, int], Array] = {}
        self.gauged = False
        """Whether the fields of `Stage.GAUGE` and `STATUS` are up to date."""
        self.tables: dict[type[Table], Table] = {kind: kind(self) for kind in self.model.counts}
        self.step = self[Steps]

    def __getitem__(self, kind: type[T]) -> T:
        return cast(T, self.tables[kind])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_linked"}

    def records(self, kind: type[Table]) -> Array:
        """A kind's table, shaped (plant, unit)."""
        return self.model.records(kind, self.buffer)

    def relation(self, kind: type[Table], role: str, other: type[Table] | None) -> Relation:
        """See `Graph.relation`."""
        return self.model.graph.relation(kind.of or kind, role, other)

    def attach(self, kind: type[Table], field: str, unit: int, array: Array) -> Array:
        """Give a record's `field` the address of its plant's row of `array`, which is returned.

        This is for what grows as a run goes on. A lone row serves every plant.
        """
        array = self.attached[kind, field, unit] = np.ascontiguousarray(array)
        self._point(kind, field, unit)
        return array

    def _point(self, kind: type[Table], field: str, unit: int) -> None:
        array = self.attached[kind, field, unit]
        rows = np.arange(len(array)) * array.strides[0]
        self.tables[kind].views[field][: len(rows) if len(rows) > 1 else None, unit] = (
            array.ctypes.data + rows
        )

    @cached_property
    def _linked(self) -> _Caller:
        """Addresses hold only in this process, and for this copy."""
        step = self.step.views
        step["address"][:, 0] = self.buffer.ctypes.data + np.arange(len(self.buffer)) * self.size
        programs = [model.program for model in self.models]
        step["calls"][:, 0] = [program.calls.ctypes.data for program in programs]
        for key in self.attached:
            self._point(*key)
        # To give up the GIL would cost more than most calls take.
        return _Caller(self.buffer, programs, keeps_gil=True)

    @property
    def size(self) -> int:
        """Of one plant's buffer, in bytes."""
        return self.buffer.shape[1]

    def run(self, *parts: Hashable, dt: Array | float | None = None) -> None:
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

    def run_through(self, first: Hashable, last: Hashable, threads: bool = False) -> None:
        """Run every stage from one to another. With `threads`, the plants share the cores."""
        if first in (spans := self.model.spans):
            caller, span = self._linked, (spans[first][0], spans[last][1])
            logged = self._share_out(*span) if threads and _threads() > 1 else caller.run(*span)
            self.gauged = False
            if logged:
                self._read_log()

    def _share_out(self, first: int, stop: int) -> int:
        """A pool that outlived the call would hang in a process that has been forked."""
        parts = np.array_split(self.buffer, min(len(self.buffer), _threads()))
        own, *others = (_Caller(each, self._linked.programs, keeps_gil=False) for each in parts)
        with ThreadPoolExecutor(len(parts)) as pool:
            started = [pool.submit(caller.run, first, stop) for caller in others]
            return own.run(first, stop) + sum(each.result() for each in started)

    def look(self, reader: Kernel) -> None:
        """Run a kernel that needs the gauges to be up to date, and leaves them so."""
        if not self.gauged:
            self.gauge()
        self.run_through(reader, reader)
        self.gauged = True

    def _read_log(self) -> None:
        step, entries = self.step.views, []
        for plant in np.flatnonzero(step["logged"]).tolist():
            rows = step["log"][plant, 0, : step["logged"][plant, 0]].tolist()
            building = plant % self.buildings
            for code, _, time, unit, count, *values in rows:
                if code == UNSOLVED:
                    raise self._unsolved(self.model.names[int(unit)], time)
                source, *words = MESSAGES[code]
                name = self.log.buildings[building] + (self.model.names[int(unit)] * (unit >= 0))
                name = name or "site"
                action, reason = (each.format(*values) for each in words)
                entries.append(Entry(plant, time, source, name, action, reason, int(count)))
        step["logged"][...] = 0
        self.log.entries += entries

    def _unsolved(self, link: str, time: float) -> InputError:
        name = link.rpartition(".")[0]
        cause = (
            f"at {time:g} s no flow through {name.lstrip('.')} balances the rest of its loop. Its "
            "resistance, or that of something beside it, is likely far out of scale."
        )
        fix = "Check each pressure_drop and head there, and the flow at which it is given."
        unit = self.model.graph.units.get(name)
        return InputError(cause, fix, unit.section if unit else "")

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
