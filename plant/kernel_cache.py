"""Compile each kernel once, and keep it on disk: beside the package, or else in the user's cache.

With nowhere to write, every process compiles for itself.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import multiprocessing
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

Function = Callable[..., Any]

FORMULAS: list[Function] = []
"""The plain functions that kernels may call."""
_KNOWN_TO_NUMBA: set[Function] = set()
_ONE_AT_A_TIME = threading.Lock()
# The longest wait [s] for another process that is compiling the same kernel.
_PATIENCE = 60.0


def build(compiler: Callable[..., Function], function: Function, model: Function) -> Any:
    """`function`, under one of numba's decorators. It is `model`, or a loop round that."""
    with _ONE_AT_A_TIME, _no_collection():
        import filelock
        import numba.extending

        for each in set(FORMULAS) - _KNOWN_TO_NUMBA:
            numba.extending.register_jitable(error_model="numpy", forceinline=True)(each)
            _KNOWN_TO_NUMBA.add(each)
        # Numba would notice a change to the function's own file, but not to anything that it uses.
        digest = hashlib.blake2b(b"".join(_sources(model)), digest_size=6).hexdigest()
        name = f"{model.__module__}.{model.__name__}".replace(".", "_")
        function.__qualname__ = f"{name}_{digest}"
        settings: Any = numba.config
        for folder in _folders():
            usual, settings.CACHE_DIR = settings.CACHE_DIR, str(folder)
            try:
                folder.mkdir(parents=True, exist_ok=True)
                # Numba stores a ufunc in two parts, and crashes on parts from different processes.
                with filelock.FileLock(folder / f"{name}.lock", _PATIENCE):
                    if not any(folder.glob(f"*/*{digest}*.nbi")):
                        _explain_the_wait()
                    return compiler(cache=True)(function)
            except (OSError, EOFError, pickle.UnpicklingError):
                continue
            finally:
                settings.CACHE_DIR = usual
        return compiler()(function)


@functools.cache
def _explain_the_wait() -> None:
    """Once, and only to a person."""
    if sys.stderr and sys.stderr.isatty() and not multiprocessing.parent_process():
        print("Compiling the models for this computer. It is done only once.", file=sys.stderr)


@contextlib.contextmanager
def _no_collection() -> Iterator[None]:
    """Loading numba makes so many objects that collecting garbage would be a fifth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _folders() -> Iterator[Path]:
    yield Path(__file__).parent / "__pycache__" / "kernels"
    import platformdirs

    with contextlib.suppress(RuntimeError):  # no home folder
        yield platformdirs.user_cache_path("ridethrough", appauthor=False)


def _sources(function: Function) -> Iterator[bytes]:
    """All that its compiled code depends on: its own code, its constants and its formulas'."""
    code, used = function.__code__, function.__code__.co_names
    yield code.co_code + repr((code.co_consts, used, function.__annotations__)).encode()
    # A formula is named alone, or after its module.
    scopes = [function.__globals__]
    scopes += [vars(m) for n in used if isinstance(m := scopes[0].get(n), ModuleType)]
    for found in (scope.get(name) for name in used for scope in scopes):
        if isinstance(found, int | float):
            yield repr(found).encode()
        elif isinstance(found, FunctionType) and found in FORMULAS:
            yield from _sources(found)
