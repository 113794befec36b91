"""Kernels: the equations of one unit, which numba compiles.

A kernel takes records and changes them in place. Its first argument is the unit itself. Each other
argument is named after one of the unit's roles in the graph, and its annotation says which kind
must fill that role:

    @kernel(Stage.ACTUATE)
    def move_valves(section: Sections, step: Steps) -> None:
        section.position = slew(section.position, 1 - section.shutoff, section.p.stroke_time, ...)

It is called for every unit that has all those roles. So a kind that can be connected in two ways
has a kernel for each, and needs no flag. A kernel does not depend on the site, so it is compiled
once for a computer. Keep it scalar: it cannot allocate, raise or use text. There is no fast-math,
so a result does not depend on a unit's place or on the other members of an ensemble.
"""

from __future__ import annotations

import hashlib
import re
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

F = TypeVar("F", bound=Callable[..., Any])
Real = Any
"""A formula's argument: a float within a kernel, and perhaps an array outside."""


class Stage(IntEnum):
    """What happens in a step, in order. A module's kernels of one stage run from top to bottom."""

    ACTUATE = auto()
    """Valves and pumps move, and state their links' laws."""
    RESTRICT = auto()
    """Whatever depends on where they have moved to, such as a bypass, states its own."""
    FLOWS = auto()
    """The flows and pressures of each loop are solved."""
    METER = auto()
    """Equipment takes its flow, and pumps draw their power."""
    DRAW = auto()
    """Racks draw power and make heat, and chillers find their capacity."""
    OUTFLOW = auto()
    """Whatever holds water states what leaves it."""
    HEAT = auto()
    """Nodes mix, and water goes through the equipment of `PASS` in the order of flow."""
    INFLOW = auto()
    """Whatever holds water takes in what has reached it."""
    REJECT = auto()
    """The towers take the chillers' heat, and air-cooled racks take their aisles' air."""
    TICK = auto()
    """The clock moves to the end of the step, and the next one's length is chosen."""
    FINISH = auto()
    """Batteries drain, and the loops' pressures are brought up to date if that is due."""
    LOADS = auto()
    """Consumers put their power on their buses."""
    UPSTREAM = auto()
    """Loads are added up along the one-line, towards its sources."""
    GAUGE = auto()
    """The points that follow from the state, and that every step needs, are worked out."""
    SENSE = auto()
    """Sensors catch up."""

    # What takes no time, between steps.
    CALL = auto()
    """The utility is seen to be there or not, and generators are called."""
    GENERATE = auto()
    """Generators start and trip."""
    DOWNSTREAM = auto()
    """Voltage and spare capacity are passed along the one-line, from its sources."""
    REBALANCE = auto()
    """If that has moved any load, the loads are added up again and the last three are repeated."""
    FEED = auto()
    """Consumers learn whether they have power."""
    SWITCH = auto()
    """Equipment trips, stops and restarts."""
    COMMAND = auto()
    """Equipment acts on its commands. This stage also runs alone, after a write."""
    OBSERVE = auto()
    """A run's figures take in the step."""
    WATCH = auto()
    """So do its limits and checks."""
    CONTROL = auto()
    """Each built-in controller that is due reads its sensors, and writes its commands."""
    COMMANDED = auto()
    """After a scan, its figures take in what the controllers have commanded."""
    RECORD = auto()
    """The record takes a row."""

    # What runs only when it is called for.
    SETTLE = auto()
    """While the steady state is sought, valves and pumps go to where their controllers would."""
    SCAN = auto()
    """One controller turns its readings into commands. Each module's kernels run on their own."""
    STATUS = auto()
    """The other points that follow from the state are worked out, when one is about to be read."""
    TOTAL = auto()
    """And then those that need every unit to have been counted."""
    SWELL = auto()
    """Each loop's contents are added up, and leaks run. `FINISH` calls this and the next."""
    PRESSURISE = auto()
    """Expansion tanks follow, make-up runs, and pumps trip on low suction."""
    EXPOSE = auto()
    """Each leak finds the pressure behind it. `SWELL` calls these while anything leaks."""
    LEAK = auto()
    """And then it runs."""
    COLLECT = auto()
    """What has spilled drips down to the sensors."""
    PASS = auto()
    """Water passes through one unit. `HEAT` calls these."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """A function of records, and the stage in which it runs."""

    function: Callable[..., None]
    stage: Stage | None
    source_hash: str
    """Of its module and of all that that imports, as they were when they were loaded."""

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """The kind of each argument, by its name."""
        return {k: v for k, v in get_type_hints(self.function).items() if k != "return"}

    @property
    def owner(self) -> Any:
        """The kind whose units it is called for, with the kinds that extend it."""
        return next(iter(self.arguments.values()))


KERNELS: list[Kernel] = []
FORMULAS: list[Callable[..., Any]] = []
_IMPORT = re.compile(r"^(?:from (\S+) )?import (\([^)]*|.*)", re.M)
_PACKAGES = "plant", "controllers", "scenarios"
_INSTALLED = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib", "platlib"))


def kernel(stage: Stage | None) -> Callable[[Callable[..., None]], Kernel]:
    """Register a kernel. One with no stage runs only when it is asked for."""

    def register(function: Callable[..., None]) -> Kernel:
        KERNELS.append(Kernel(function, stage, _source_hash(function.__module__)))
        return KERNELS[-1]

    return register


def formula(function: F) -> F:
    """Let kernels call a plain function. Python can still call it, often on whole arrays."""
    FORMULAS.append(function)
    return function


@cache
def _source_hash(module: str) -> str:
    sources, waiting = {}, [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return hashlib.blake2b(b"".join(sorted(sources.values())), digest_size=8).hexdigest()


@cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """A module's digest, and what it imports that is ours, or is not an installed library."""
    source, imported = Path(sys.modules[module].__file__ or "").read_bytes(), []
    for package, names in _IMPORT.findall(source.decode("latin-1")):
        for word in ("", *re.findall(r"[\w.]+", names)):
            name = f"{package}.{word}".strip(".")
            file = getattr(sys.modules.get(name), "__file__", None)
            is_ours = name.partition(".")[0] in (*_PACKAGES, module.partition(".")[0])
            imported += [name] if file and (is_ours or not file.startswith(_INSTALLED)) else []
    return hashlib.blake2b(source).digest(), imported
