"""Run a model's equations, written for one unit or one plant, over whole arrays.

A step is some thousand small operations, and numpy takes longer to start each than to do it. So the
busiest models are kernels, which numba compiles. There are two kinds.

`each_unit` takes a function of one unit's numbers. Called with arrays, it broadcasts as numpy does.
It is quickest when they are shaped (plant, unit), or (plant, 1) for an argument marked `Common`.

    @each_unit
    def _warm(temp: float, heat: float, mass: float, dt: Common) -> float:
        return temp + heat * dt / mass

`each_plant` takes a function that needs a whole axis at once, and makes a generalised ufunc of it.
Its results come after the slash, and it must fill them. The annotations name the last axes of each
array, and numpy refuses arrays that disagree on their lengths.

    @each_plant
    def _share(flow: One, sizes: Units, /, flows: Units) -> None:
        for unit in range(len(sizes)):
            flows[unit] = flow[0] * sizes[unit] / summed(sizes)

A kernel is compiled when first called (see `kernel_cache.py`). There is no fast-math, so a result
does not depend on its place in an array. Kernels give no warning of a NaN or an infinity.
"""

from __future__ import annotations

import contextvars
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from plant import kernel_cache

F = TypeVar("F", bound=Callable[..., Any])

Common = Annotated[float, "to all of a plant's units"]
Out = NDArray[np.float64]
Flag = NDArray[np.bool_]
One = Annotated[Out, "one"]
Units = Annotated[Out, "unit"]
Marks = Annotated[Flag, "unit"]
Rows = Annotated[Out, "row"]
Real = Any
"""A formula's argument: a float within a kernel, and perhaps an array outside."""

# What `each_unit` puts round a function. Numba's own ufuncs would do for this too, but they cannot
# use the processor's vector instructions, and take six times as long.
_LOOP = """
def loop({arrays}):
    plants, units = result0.shape
    if not ({shapes_fit}):
        return False
    for plant in range(plants):
        for unit in range(units):
            {results} = equations({elements})
    return True
"""

# Compiled code may work out both sides of a choice, so the processor's flags would mislead.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


_COMPILERS: list[Callable[[], object]] = []


def compile_all() -> None:
    """Have every kernel ready now, for a process that must not stall later."""
    for compiled in _COMPILERS:
        compiled()


def formula(function: F) -> F:
    """Let kernels call a plain function."""
    kernel_cache.FORMULAS.append(function)
    return function


def each_unit(equations: Callable[..., Any]) -> Callable[..., Any]:
    """A function of arrays, from one of floats and bools."""
    *takes, returns = get_type_hints(formula(equations), include_extras=True).values()
    gives = get_args(returns) or (returns,)
    types, count = tuple(map(np.dtype, gives)), len(gives)
    _COMPILERS.append(compiled := functools.cache(lambda: _compile_loop(equations, takes, gives)))

    @functools.wraps(equations)
    def call(*arrays: Any) -> Any:
        loop = compiled()
        try:
            results = tuple(map(np.empty, (arrays[0].shape,) * count, types))
            fitted = loop(*arrays, *results)
        except (TypeError, AttributeError):
            fitted = False
        if not fitted:
            results = _broadcast(loop, arrays, takes, gives)
        return results if count > 1 else results[0]

    return call


def _broadcast(
    loop: Callable[..., bool], arrays: tuple[Any, ...], takes: list[Any], gives: tuple[Any, ...]
) -> tuple[Any, ...]:
    """Run a loop on arrays of any shape, type and layout, with each element as a plant."""
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    copies, results = ([np.empty(shape, _element(k)) for k in kinds] for kinds in (takes, gives))
    for copy, array in zip(copies, arrays, strict=True):
        copy[...] = array
    loop(*(each.reshape(-1, 1) for each in copies + results))
    return tuple(results)


def _compile_loop(equations: Callable[..., Any], takes: list[Any], gives: tuple[Any, ...]) -> Any:
    import numba

    inputs = {f"input{index}": kind == Common for index, kind in enumerate(takes)}
    outputs = [f"result{index}" for index in range(len(gives))]
    source = _LOOP.format(
        arrays=", ".join([*inputs, *outputs]),
        shapes_fit=" & ".join(
            f"({name}.shape == (plants, {1 if common else 'units'}))"
            for name, common in inputs.items()
        ),
        results=", ".join(f"{name}[plant, unit]" for name in outputs),
        elements=", ".join(
            f"{name}[plant, {0 if common else 'unit'}]" for name, common in inputs.items()
        ),
    )
    names: dict[str, Any] = {"equations": equations, "__name__": __name__}
    exec(compile(source, __file__, "exec"), names)
    types = ", ".join(f"{_element(kind)}[:, ::1]" for kind in (*takes, *gives))
    # The loop allocates nothing, so it can do without numba's counting of references.
    options = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    compiler = functools.partial(numba.njit, f"bool_({types})", **options)
    return kernel_cache.build(compiler, names["loop"], equations)


def each_plant(function: Callable[..., None]) -> Callable[..., Any]:
    """A function of the arguments before the slash, which returns those after it."""
    _COMPILERS.append(compiled := functools.cache(lambda: _compile_ufunc(function)))

    @functools.wraps(function)
    def call(*arrays: Any) -> Any:
        return _QUIET.copy().run(compiled(), *arrays)

    return call


def _compile_ufunc(function: Callable[..., None]) -> Any:
    import numba

    hints = get_type_hints(function, include_extras=True)
    types, axes, inputs = [], [], function.__code__.co_posonlyargcount
    for hint in map(hints.__getitem__, inspect.signature(function).parameters):
        kind, *names = get_args(hint) if get_origin(hint) is Annotated else [hint]
        dimensions = ",".join(":" * max(len(names), 1))
        types.append(_element(kind) + ("" if kind in (bool, float) else f"[{dimensions}]"))
        axes.append(f"({','.join(names)})")
    layout = f"{','.join(axes[:inputs])}->{','.join(axes[inputs:])}"
    compiler = functools.partial(numba.guvectorize, [f"void({', '.join(types)})"], layout)
    return kernel_cache.build(compiler, function, function).ufunc


def _element(kind: Any) -> str:
    return "bool_" if kind in (bool, Flag) else "float64"
