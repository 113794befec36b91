"""Compile a module's kernels to one object file. This is the only module that imports numba.

Numba turns each kernel into LLVM's code for one unit. That is put inside a loop over a table of
units, which is the function that `memory.call` calls.
"""
# mypy: disable-error-code="untyped-decorator"

from __future__ import annotations

import functools
import gc
from collections.abc import Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, register_jitable, type_callable

from plant.base.kernels import FORMULAS, Kernel
from plant.solver import memory
from plant.solver.network import Steps

# Kernels allocate nothing, so they can do without numba's counting of references.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "forceinline": True}
_OPTIONS |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_BYTE, _OFFSET, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_LOOP = ir.FunctionType(ir.VoidType(), [_BYTE.as_pointer(), _OFFSET.as_pointer(), _WORD])

_register = functools.cache(register_jitable(**_OPTIONS))
_record = functools.cache(lambda kind: numba.from_dtype(kind.dtype()))


def object_file(kernels: Sequence[tuple[str, Kernel]], machine: Any) -> bytes:
    """Machine code that has a loop of each kernel, under the name that it is given with."""
    for formula in FORMULAS:
        _register(formula)
    loops, bodies, collecting = ir.Module(), [], gc.isenabled()
    gc.disable()  # numba makes so many objects that collecting would be a fifth of its time
    try:
        for name, each in kernels:
            records = tuple(_record(kind) for kind in each.arguments.values())
            body = numba.njit(types.void(*records), **_OPTIONS)(each.function)
            bodies.append(llvm.parse_assembly(body.inspect_llvm(records)))
            _add_loop(loops, name, body.overloads[records].fndesc.llvm_func_name, len(records))
    finally:
        if collecting:
            gc.enable()
    module = llvm.parse_assembly(str(loops))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for body in bodies:
        module.link_in(body)
    for defined in (*module.functions, *module.global_variables):
        if not defined.is_declaration and defined.name not in dict(kernels):
            defined.linkage = "internal"
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2))
    passes.getModulePassManager().run(module, passes)
    for needed in (each.name for each in module.functions if each.is_declaration):
        if needed.startswith(("numba", "NRT_")):
            raise TypeError(
                f"A kernel in {kernels[0][1].function.__module__} calls {needed}, which is there "
                "only while numba is loaded. Use arithmetic, or the C library's functions."
            )
    return machine.emit_object(module)


def _add_loop(module: ir.Module, name: str, body: str, records: int) -> None:
    """Numba's functions first take two pointers, for a result and for an exception."""
    pointers = [_BYTE.as_pointer()] * (2 + records)
    one_unit = ir.Function(module, ir.FunctionType(_OFFSET, pointers), body)
    base, rows, count = (function := ir.Function(module, _LOOP, name)).args
    builder = ir.IRBuilder(function.append_basic_block())
    unused = builder.bitcast(builder.alloca(_WORD), _BYTE.as_pointer())
    with cgutils.for_range(builder, count) as loop:
        row = builder.gep(rows, [builder.mul(loop.index, _WORD(records))])
        offsets = (builder.load(builder.gep(row, [_WORD(n)])) for n in range(records))
        builder.call(one_unit, [unused, unused, *(builder.gep(base, [at]) for at in offsets)])
    builder.ret_void()


def _as_array(function: Any, first: Any, item: Any) -> None:
    """Teach numba a function of `memory` that gives an array, of the type `item(first)`."""

    @type_callable(function)
    def _(context: Any) -> Any:
        return lambda start, count: types.Array(item(start), 1, "C")

    @lower_builtin(function, first, types.Integer)
    def _(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        array = context.make_array(signature.return_type)(context, builder)
        size = _WORD(context.get_abi_sizeof(array.data.type.pointee))
        convert = builder.bitcast if first is types.Record else builder.inttoptr
        count = context.cast(builder, given[1], signature.args[1], types.intp)
        data = convert(given[0], array.data.type)
        context.populate_array(
            array, data=data, shape=[count], strides=[size], itemsize=size, meminfo=None
        )
        return array._getvalue()


_as_array(memory.following, types.Record, lambda first: first)
_as_array(memory.floats, types.int64, lambda _: types.float64)
_as_array(memory.integers, types.int64, lambda _: types.int64)
_as_array(memory.flags, types.int64, lambda _: types.boolean)


@type_callable(memory.step_at)
def _type_step_at(_: Any) -> Any:
    return lambda address: _record(Steps)


@lower_builtin(memory.step_at, types.int64)
def _step_at(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    return builder.inttoptr(given[0], context.get_value_type(signature.return_type))


@type_callable(memory.call)
def _type_call(_: Any) -> Any:
    return lambda function, base, rows, count: types.void(*[types.int64] * 4)


@lower_builtin(memory.call, *[types.int64] * 4)
def _call(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    function, base, rows = map(builder.inttoptr, given, (_LOOP.as_pointer(), *_LOOP.args[:2]))
    builder.call(function, [base, rows, given[3]])
    return context.get_dummy_value()
