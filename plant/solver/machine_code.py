"""Find each kernel's machine code: in this process, in the cache on disk, or by compiling it.

The cache has an object file for each module. Loading those takes only llvmlite, which starts in a
tenth of numba's time.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Container
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import llvmlite
import llvmlite.binding as llvm
import platformdirs

from plant.base.kernels import KERNELS, Kernel

INTERPRETED = os.environ.get("NUMBA_DISABLE_JIT", "0") not in ("", "0")
_ONE_THREAD = threading.Lock()
_ADDRESSES: dict[Kernel, int] = {}
_CHECKSUM = hashlib.sha256().digest_size


def addresses(used: Container[str] | None = None) -> dict[Kernel, int]:
    """Of the kernels in the modules that are `used`, or in all, for `memory.call`."""
    if INTERPRETED:
        return {each: index for index, each in enumerate(KERNELS)}
    with _ONE_THREAD, contextlib.ExitStack() as held:
        modules: dict[str, list[Kernel]] = defaultdict(list)
        for each in KERNELS:
            if each not in _ADDRESSES and (used is None or each.function.__module__ in used):
                modules[each.function.__module__].append(each)
        for module, kernels in modules.items():
            named = [(f"{module}.{each.function.__name__}", each) for each in kernels]
            engine, code = _engine(), _object_file(module, named, held)
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _ADDRESSES.update((each, engine.get_function_address(name)) for name, each in named)
    return _ADDRESSES


def _machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target, (cpu, features) = llvm.Target.from_default_triple(), _processor()
    return target.create_target_machine(cpu, features, codemodel="jitdefault", jit=True)


@cache
def _processor() -> tuple[str, str]:
    return llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()


@cache
def _engine() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _machine())


@cache
def _folder() -> Path:
    """Beside the code if that can be written to, so that it goes when the code does."""
    own = Path(__file__).parent
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(named, "ridethrough")
    if os.access(own, os.W_OK):
        return own / "__pycache__"
    return platformdirs.user_cache_path("ridethrough")


def _object_file(module: str, named: list[tuple[str, Kernel]], held: contextlib.ExitStack) -> bytes:
    """A file begins with the checksum of the rest, since LLVM must never see a damaged one."""
    compiler = Path(__file__).with_name("compiler.py").read_bytes()
    key = [name for name, _ in named], named[0][1].source_hash, compiler, _processor()
    digest = hashlib.sha256(repr((*key, llvmlite.__version__)).encode()).hexdigest()[:16]
    path = _folder() / f"{module}.{digest}.o"
    if not (code := _stored(path)):
        with contextlib.suppress(OSError):  # another process may be compiling it
            held.enter_context(_lock())
    if not (code := code or _stored(path)):
        from plant.solver.compiler import object_file

        _say("Compiling the models for this computer. It is done only once.")
        code = object_file(named, _machine())
        try:
            path.write_bytes(hashlib.sha256(code).digest() + code)
        except OSError as error:
            _say(
                f"It cannot be kept in {path.parent} ({error.strerror}), so it will be done again. "
                "Set NUMBA_CACHE_DIR to a folder that you can write to."
            )
    return code


@cache
def _lock() -> filelock.BaseFileLock:
    return filelock.FileLock(_folder() / "compiling.lock", timeout=300)


def _stored(path: Path) -> bytes:
    try:
        stored = path.read_bytes()
    except OSError:
        return b""
    code = stored[_CHECKSUM:]
    return code if hashlib.sha256(code).digest() == stored[:_CHECKSUM] else b""


@cache
def _say(words: str) -> None:
    """Once."""
    print(words, file=sys.stderr)
