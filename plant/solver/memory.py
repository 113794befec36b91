"""How a kernel reaches beyond its own records: to a run of them, to an array, or to other kernels.

`compiler.py` gives the first six their machine code. What they do here is the same, slowly, and is
what runs with NUMBA_DISABLE_JIT=1, where a debugger can follow a kernel.
"""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np

from plant.base.arrays import Array
from plant.base.kernels import KERNELS, Stage, formula
from plant.solver.network import Steps

CALL = np.dtype([(name, np.int64) for name in ("function", "rows", "count", "row_size")])
"""A kernel's address, and that of a row of int32 for each unit: the offsets of its records."""


def _array(address: int, count: int, kind: Any) -> Array:
    dtype = np.dtype(kind)
    return np.frombuffer(
        (ctypes.c_char * (count * dtype.itemsize)).from_address(int(address)), dtype
    )


def floats(address: int, count: int) -> Array:
    """The float64 that lie there."""
    return _array(address, count, np.float64)


def integers(address: int, count: int) -> Array:
    """The int64 that lie there."""
    return _array(address, count, np.int64)


def flags(address: int, count: int) -> Array:
    """The booleans that lie there."""
    return _array(address, count, np.bool_)


def following(first: Any, count: int) -> Any:
    """The array of `count` records that begins with `first`."""
    return _array(np.frombuffer(first, np.uint8).ctypes.data, count, first.dtype)


def step_at(address: int) -> Any:
    """The first record of the buffer that lies there."""
    return _array(address, 1, (np.record, Steps.dtype()))[0]


def call(function: int, base: int, rows: int, count: int) -> None:
    """Run a kernel on `count` rows of offsets from the address `base`."""
    kernel = KERNELS[function]
    dtypes = [np.dtype((np.record, kind.dtype())) for kind in kernel.arguments.values()]
    with np.errstate(all="ignore"):
        for row in _array(rows, count * len(dtypes), np.int32).reshape(count, -1).tolist():
            kernel.function(
                *(_array(base + at, 1, d)[0] for at, d in zip(row, dtypes, strict=True))
            )


@formula
def run_calls(step: Any, first: int, stop: int) -> bool:
    """Make the model's calls from `first` up to `stop`. Returns False if one set `step.skip`."""
    calls = integers(step.calls, 4 * stop)
    for at in range(4 * first, 4 * stop, 4):
        call(calls[at], step.address, calls[at + 1], calls[at + 2])
        if step.skip:
            step.skip = False
            return False
    return True


@formula
def run_stages(step: Any, first: Stage, last: Stage) -> None:
    """Run every stage from one to another."""
    run_calls(step, step.spans[first.value, 0], step.spans[last.value, 1])


@formula
def refresh(step: Any) -> None:
    """Call this before reading a field of `Stage.STATUS`. Most steps need none of them."""
    if step.stale:
        step.stale = False
        run_stages(step, Stage.STATUS, Stage.TOTAL)


@formula
def run_rows(step: Any, index: int, first: int, count: int) -> None:
    """Make one of the model's calls, for `count` of its units from the `first`."""
    own = integers(step.calls + 32 * index, 4)
    call(own[0], step.address, own[1] + first * own[3], count)


@formula
def read_field(address: int, is_flag: bool) -> float:
    """The number or the flag that lies there."""
    return 1.0 * flags(address, 1)[0] if is_flag else floats(address, 1)[0]
