"""Compile every kernel, or load it from numba's cache. This is the only module that imports numba.

Numba notices a change to a kernel's own file, but not to the formulas and records that it uses. So
a hash of the package `plant` goes into the name under which it is cached. A kernel elsewhere may
use only those, and what is in its own file.
"""
# mypy: disable-error-code="untyped-decorator"

from __future__ import annotations

import contextlib
import functools
import gc
import multiprocessing
import pickle
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numba
import numba.core.caching
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, register_jitable, type_callable

from plant.base.errors import InputError
from plant.base.kernels import (
    FORMULAS,
    KERNELS,
    SOURCE_HASH,
    Kernel,
    following,
    read_field,
    run_calls,
)
from plant.solver.records import MOST_ARGUMENTS

# Kernels allocate nothing, so they can do without numba's counting of references.
_OPTIONS = {"error_model": "numpy", "_nrt": False}
# What a cache that is damaged, or has nowhere to go, can raise.
_NO_CACHE = (OSError, RuntimeError, EOFError, pickle.UnpicklingError)
_ONE_THREAD = threading.Lock()
_COMPILED: dict[Kernel, Any] = {}


def compiled() -> dict[Kernel, Any]:
    """Every kernel as a C function of pointers to its records."""
    with _ONE_THREAD:
        if missing := [each for each in KERNELS if each not in _COMPILED]:
            if numba.config.DISABLE_JIT:
                fix = "Unset it: kernels work on raw memory, so they must be compiled."
                raise InputError("ridethrough cannot run with this set.", fix, "NUMBA_DISABLE_JIT")
            for formula in FORMULAS:
                _register(formula)
            for each in missing:
                each.function.__qualname__ = f"{each.function.__name__}_{SOURCE_HASH}"
            with _one_process(missing[-1]), _no_collection():
                _COMPILED.update((each, _compile(each)) for each in missing)
    return _COMPILED


_register = functools.cache(register_jitable(forceinline=True, **_OPTIONS))


def _compile(kernel: Kernel) -> Any:
    signature = types.void(*(_record(kind) for kind in kernel.arguments.values()))
    try:
        return numba.cfunc(signature, cache=True, **_OPTIONS)(kernel.function)
    except _NO_CACHE:
        with contextlib.suppress(*_NO_CACHE):  # so that the next process stores it anew
            numba.core.caching.FunctionCache(kernel.function).flush()
        return numba.cfunc(signature, **_OPTIONS)(kernel.function)


@functools.cache
def _record(kind: Any) -> Any:
    return numba.from_dtype(kind.dtype())


@contextlib.contextmanager
def _one_process(last: Kernel) -> Iterator[None]:
    """If the cache lacks the last kernel, say so, and let other processes wait for it."""
    with contextlib.ExitStack() as held:
        with contextlib.suppress(*_NO_CACHE):
            folder = Path(numba.core.caching.FunctionCache(last.function).cache_path)
            if not any(folder.glob(f"*{last.function.__qualname__}*.nbi")):
                if sys.stderr and sys.stderr.isatty() and not multiprocessing.parent_process():
                    words = "Compiling the models for this computer. It is done only once."
                    print(words, file=sys.stderr)
                held.enter_context(filelock.FileLock(folder / f"{SOURCE_HASH}.lock", 300))
        yield


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Numba makes so many objects that collecting garbage would be a fifth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@type_callable(following)
def _type_following(_: Any) -> Any:
    return lambda first, count: types.Array(first, 1, "C")


@lower_builtin(following, types.Record, types.Integer)
def _following(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    array = context.make_array(signature.return_type)(context, builder)
    size = context.get_constant(types.intp, signature.args[0].size)
    data = builder.bitcast(given[0], array.data.type)
    context.populate_array(
        array, data=data, shape=[given[1]], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@type_callable(run_calls)
def _type_run_calls(_: Any) -> Any:
    return lambda member, first, stop: types.void


@lower_builtin(run_calls, types.Record, types.Integer, types.Integer)
def _run_calls(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """For each row of the member's table of `CALL`s, call its function on its records.

    The member's own record is the first in its buffer. The C calling conventions let a function be
    given more pointers than it takes.
    """
    pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    function = ir.FunctionType(ir.VoidType(), [pointer] * MOST_ARGUMENTS)
    rows = ir.LiteralStructType([function.as_pointer(), *[word] * MOST_ARGUMENTS]).as_pointer()
    start = builder.bitcast(given[0], pointer)
    table = builder.gep(start, [word(signature.args[0].offset("calls"))])
    table = builder.load(builder.bitcast(table, rows.as_pointer()))
    with cgutils.for_range(builder, given[2], given[1]) as loop:
        target, *offsets = (
            builder.load(builder.gep(table, [loop.index, word(place)]))
            for place in range(1 + MOST_ARGUMENTS)
        )
        builder.call(target, [builder.gep(start, [offset]) for offset in offsets])
    return context.get_dummy_value()


@type_callable(read_field)
def _type_read_field(_: Any) -> Any:
    return lambda member, offset, is_flag: types.float64


@lower_builtin(read_field, types.Record, types.Integer, types.Boolean)
def _read_field(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    place = builder.gep(builder.bitcast(given[0], ir.IntType(8).as_pointer()), [given[1]])
    found = cgutils.alloca_once(builder, ir.DoubleType())
    with builder.if_else(given[2]) as (flag, number):
        with flag:
            builder.store(builder.uitofp(builder.load(place), ir.DoubleType()), found)
        with number:
            builder.store(builder.load(builder.bitcast(place, found.type)), found)
    return builder.load(found)
