"""Read a chiller's performance map from any file that an engineer may have of it.

An error quotes nothing from a file until that has been recognised as a chiller's data, so any path
may be named.
"""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from plant.base.errors import InputError, within
from plant.cooling.chiller_map import PerformanceMap
from scenarios.readers.chillers.ashrae205 import read_205
from scenarios.readers.chillers.energyplus import read_idf
from scenarios.readers.chillers.selection import read_selection
from scenarios.readers.sheets import read_sheets
from scenarios.readers.text import file_version

_MOST_BYTES = 50_000_000
_LEAVING, _CONDENSER = (-40.0, 60.0), (-60.0, 80.0)
_CAPACITY, _COP = (1e3, 2e8), (1.0, 40.0)
_HIGHEST_COP = 100.0


def read_performance(path: Path, name: str | None = None) -> PerformanceMap:
    """`name` chooses among an IDF file's chillers, or a table's sheets or models."""
    return _read(path, name, file_version(path))


@lru_cache(maxsize=32)
def _read(path: Path, name: str | None, _version: object) -> PerformanceMap:
    """Every case of a study names the same file."""
    if path.suffix.lower() == ".cbor":
        fix = 'Convert it to JSON: "pip install cbor2", then "python -m cbor2.tool IN > OUT.json".'
        raise InputError("ASHRAE 205 is read as JSON, and this is CBOR.", fix, str(path))
    sheets = read_sheets(path, _MOST_BYTES)
    text, suffix = "" if sheets[0].typed else sheets[0].text, path.suffix.lower()
    with within(str(path)), np.errstate(all="ignore"):
        if text and (suffix == ".json" or text.lstrip().startswith("{")):
            found = read_205(text, path.name)
        elif text and (suffix == ".idf" or re.search(r"(?im)^[ \t]*chiller:[\w:]+ *,", text)):
            found = read_idf(text, name)
        else:
            found = read_selection(sheets, path.name, name)
        _check(found)
        return _within_carnot(found)


def _within_carnot(data: PerformanceMap) -> PerformanceMap:
    """Some published curves fall to no power, or below it, at a low load."""
    leaving = data.leaving[:, None, None]
    ideal = np.maximum((data.condenser[:, None] - leaving) / (leaving + 273.15), 1 / _HIGHEST_COP)
    if (data.power >= (least := data.cooling * ideal)).all():
        return data
    note = "in places its power is impossibly low, and is raised to that of a Carnot cycle"
    return replace(data, power=np.maximum(data.power, least), notes=(*data.notes, note))


def _check(data: PerformanceMap) -> None:
    """Refuse what no chiller does. A wrong unit is the usual cause."""
    fix = "Check its values, and their units."
    for what, axis, (low, high) in (
        ("leaving water", data.leaving, _LEAVING),
        ("condenser", data.condenser, _CONDENSER),
    ):
        if axis[0] < low or axis[-1] > high:
            cause = (
                f"its {what} runs from {axis[0]:.1f} to {axis[-1]:.1f} °C, as no chiller's does."
            )
            raise InputError(cause, fix)
    if not (np.isfinite(data.cooling).all() and np.isfinite(data.power).all()):
        raise InputError("its capacity or its power is not a number everywhere.", fix)
    cooling, power = data.cooling[..., -1], data.power[..., -1]
    if not _CAPACITY[0] <= cooling.max() <= _CAPACITY[1]:
        raise InputError(f"its highest capacity is {cooling.max() / 1e3:.3g} kW.", fix)
    if not _COP[0] <= (cop := np.median((cooling / power)[cooling > 0])) <= _COP[1]:
        raise InputError(f"its COP at full load is about {cop:.3g}, as no chiller's is.", fix)
