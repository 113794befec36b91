"""What a source's unit, type and values say about the point that it can be."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.errors import InputError
from plant.equipment import Point
from scenarios.readers.series import Floats, Series
from twin.mapping.check import working_range
from twin.mapping.row import check_unit

RESCALED = {"Hz": "speed", "rpm": "speed", "kg/s": "flow", "t/h": "flow"}
"""Units in which buildings give these quantities, and which a map must scale."""
SOURCES = {"normal": 0.0, "utility": 0.0, "emergency": 1.0, "generator": 1.0}
"""The states of a transfer switch, as values of `on_generator`."""
_BY_UNIT = {"TEMP": units.TEMPERATURE, "FLOW": units.FLOW, "POWER": units.POWER}
_BY_UNIT |= {"PRESSURE": units.PRESSURE}
_THERMAL_UNITS = ("ton", "Btu/h", "kBtu/h", "MMBtu/h")
# Water or air that reads above this with no unit is taken to be in °F.
_WARMEST_CELSIUS = 40.0
# "CW" that is colder than this [°C] is chilled water.
_COLDEST_CONDENSER = 13.0


class Meaning(NamedTuple):
    """What a standard says that a source is: which of our `keys`, as in "cdu.flow", it can be.

    `owner` has the names of its equipment, and `doubt` is what the user must still check.
    """

    keys: tuple[str, ...]
    owner: tuple[str, ...]
    doubt: str = ""


@dataclass(frozen=True)
class Candidate:
    """Something in the building that a point might be mapped to."""

    source: str
    name: str
    unit: str
    description: str = ""
    log: Series | None = None
    type: str = ""
    """Its BACnet object's, such as "analog-input"."""
    meaning: Meaning | None = None
    """If it has one, nothing is guessed from its name."""

    @cached_property
    def values(self) -> Floats:
        """The good samples of its log."""
        return self.log.values[~np.isnan(self.log.values)] if self.log else np.zeros(0)

    @cached_property
    def can_be(self) -> set[str]:
        """Of "state" and "number"."""
        if (self.log and self.log.states) or self.type.startswith(("binary", "multi-state")):
            return {"state"}
        # A log of means has a few values between off and on.
        between = ~np.isin(self.values, (0, 1, 2))
        is_state = between.sum() <= 0.2 * between.size and (np.abs(self.values - 1) <= 1).all()
        if self.unit or self.type or not is_state:
            return {"number"}
        return {"state", "number"}

    @cached_property
    def temperatures(self) -> Floats:
        """Its values, less the zeros that many systems log for a stopped machine."""
        return self.values[self.values != 0]

    def temperature_unit(self, stated: str) -> str:
        """The stated unit, or else the one in which its values are those of water or air."""
        if stated or not self.temperatures.size:
            return stated
        usual = np.median(self.temperatures)
        return "K" if 260 < usual < 330 else "degF" if usual > _WARMEST_CELSIUS else "degC"

    def celsius(self, stated: str, average: Callable[[Floats], float] = np.median) -> float:
        """Its average as a temperature, or NaN."""
        value = average(self.temperatures) if self.temperatures.size else np.nan
        try:
            return units.parse(f"{value:.2f} {self.temperature_unit(stated)}", units.TEMPERATURE)
        except InputError:
            return np.nan

    def facts(self, unit: str) -> set[str]:
        """What its unit, its type and its values show, for the rules in `defaults.py`."""
        is_state = self.can_be == {"state"}
        shown = {name: _measures(unit, dimension) for name, dimension in _BY_UNIT.items()}
        shown |= {"UNIT": bool(unit), "TONS": unit in _THERMAL_UNITS, "PERCENT": unit == "%"}
        shown |= {"HERTZ": unit == "Hz", "OUTPUT": self.type.endswith("-output"), "STATE": is_state}
        shown["FLOW"] |= RESCALED.get(unit, "") == "flow"
        states = {word.lower() for word in self.log.states} if self.log else set()
        shown["SOURCES"] = bool(states) and states <= SOURCES.keys()
        shown["ON_OFF"] = is_state or (bool(self.values.size) and "state" in self.can_be)
        return {name for name, is_so in shown.items() if is_so}

    def water(self, tags: frozenset[str], unit: str, usual: str) -> str:
        """Which water "CW" is. `usual` is what the building's other names show, if they do."""
        if tags & {"tower", "condenser"}:
            return "condenser"
        if tags & {"evaporator", "chilled", "crah"} or tags >= {"leaving", "setpoint"}:
            return "chilled"  # as in Carrier's "LCW Setpoint"
        if tags & {"primary", "secondary"} and "exchanger" not in tags:
            return "chilled"  # which alone is pumped twice
        is_cold = tags & {"temp", "setpoint"} and self.celsius(unit) < _COLDEST_CONDENSER
        return usual or ("chilled" if is_cold else "condenser")

    def suits(self, name: str, point: Point, unit: str) -> bool:
        """Whether nothing that is known of it rules that point out."""
        is_state = point.dimension is units.NUMBER and point.kind != "measurement"
        if ("state" if is_state else "number") not in self.can_be:
            return False
        try:
            check_unit(unit, name, point)
        except InputError:
            return RESCALED.get(unit) in point.name.split("_")
        if unit in _THERMAL_UNITS and point.name not in ("heat", "cooling"):
            return False
        if point.dimension is not units.TEMPERATURE or ("gpu" in name and not unit):
            return True
        low, high = working_range(name)
        return not (self.celsius(unit) < low or self.celsius(unit) > high)


def _measures(unit: str, dimension: units.Dimension) -> bool:
    try:
        units.parse(f"1 {unit}", dimension)
    except InputError:
        return False
    return bool(unit)
