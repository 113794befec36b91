"""Values that a user gives for a point, in the unit of the point list."""

from __future__ import annotations

import math

from plant.base import units
from plant.base.errors import InputError, quoted
from plant.equipment import Point

_STATES = {"on": 1.0, "true": 1.0, "yes": 1.0, "off": 0.0, "false": 0.0, "no": 0.0}


def read_value(text: str, dimension: units.Dimension) -> float:
    """A quantity with its unit, or a state."""
    if dimension is units.NUMBER and text.strip().lower() in _STATES:
        return _STATES[text.strip().lower()]
    return float(f"{units.to_shown(units.parse(text, dimension), dimension):.12g}")


def read_command(text: str, point: Point) -> float:
    """A value within a command's range, or NaN for "release"."""
    if text.strip().lower() == "release":
        return math.nan
    value = read_value(text, point.dimension)
    if point.dimension is units.NUMBER and not value.is_integer():
        raise InputError(f"{quoted(text)} is not a state.", f"Write 0 to {point.high:g}.")
    if not point.low <= value <= point.high:
        fix = f"Give a value from {point.low:g} to {point.high:g} {point.unit}."
        if point.dimension is units.SHARE and "%" not in text:
            fix = f"For a percentage write {quoted(f'{text}%')}. {fix}"
        raise InputError(f"{quoted(text)} is out of range for {point.name}.", fix)
    return value
