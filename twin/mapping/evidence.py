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
from twin.mapping.vocabulary import QUANTITIES, SIDES

_BY_UNIT = {"temp": units.TEMPERATURE, "flow": units.FLOW, "power": units.POWER}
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

    def completed(self, tags: frozenset[str], unit: str, cw: str) -> frozenset[str]:
        """A name's tags, with what the name leaves to the unit, the type and the values.

        `cw` is the water that the building means by "CW", if its other names show that.
        """
        if unit in _THERMAL_UNITS:
            tags |= {"cooling"}
        if "q" in tags and (unit or "chiller" in tags):
            tags = tags - {"q"} | {"flow" if _measures(unit, units.FLOW) else "cooling"}
        if "flow" in tags and ("temp" in tags or _measures(unit, units.TEMPERATURE)):
            # The British "flow temperature" is the supply's.
            tags = tags - {"flow"} | {"temp"} | (set() if tags & SIDES else {"supply"})
        if unit and len(tags & QUANTITIES) > 1:
            tags -= {"status", "running"}  # a state has no unit
        if not tags & QUANTITIES:
            tags |= {tag for tag, dimension in _BY_UNIT.items() if _measures(unit, dimension)}
        if unit in ("%", "Hz") and "pump" in tags and not tags & QUANTITIES:
            tags |= {"speed"}
        if unit == "%" and "battery" in tags and not tags & QUANTITIES:
            tags |= {"charge"}
        if self.type.endswith("-output") and not tags & {"setpoint", "enable"}:
            tags |= {"command"}
        if not tags & (QUANTITIES | {"command", "setpoint", "valve"}) and not unit:
            if self.can_be == {"state"} or (self.values.size and "state" in self.can_be):
                tags |= {"status"}
            elif tags & SIDES and len(tags) > 1:
                tags |= {"temp"}
        if "cw" in tags:
            if tags & {"tower", "condenser"}:
                cw = "condenser"
            elif tags & {"evaporator", "chilled", "crah"} or tags >= {"leaving", "setpoint"}:
                cw = "chilled"  # as in Carrier's "LCW Setpoint"
            elif not cw:
                is_cold = tags & {"temp", "setpoint"} and self.celsius(unit) < _COLDEST_CONDENSER
                is_pumped_twice = tags & {"primary", "secondary"} and "exchanger" not in tags
                cw = "chilled" if is_cold or is_pumped_twice else "condenser"
            tags = tags - {"cw"} | {cw}
        return tags

    def suits(self, name: str, point: Point, unit: str) -> bool:
        """Whether nothing that is known of it rules that point out."""
        is_state = point.dimension is units.NUMBER and point.kind != "measurement"
        if ("state" if is_state else "number") not in self.can_be:
            return False
        try:
            check_unit(unit, name, point)
        except InputError:
            return unit == "Hz" and point.name.startswith("speed")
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
