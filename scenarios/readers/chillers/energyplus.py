"""EnergyPlus's Chiller:Electric:EIR and Chiller:Electric:ReformulatedEIR, tabulated as a map.

    capacity = reference × CAPFT(leaving, condenser)
    power = capacity / COP × EIRFT(leaving, condenser) × EIRFPLR(load)

The reformulated model's condenser temperature is that of the water that leaves, which is solved
for at each load with the reference flow. A maximum part load ratio over 1 is not counted on.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, suggest
from plant.cooling.chiller_map import PerformanceMap
from plant.cooling.chiller_rating import DERATE, STALL_EXPONENT, STALL_RISE
from scenarios.readers.chillers.idf import Curve, IdfObject, objects_in

_EIR, _REFORMULATED = "chiller:electric:eir", "chiller:electric:reformulatedeir"
_SUPPORTED = "Chiller:Electric:EIR and Chiller:Electric:ReformulatedEIR can be read."
# The grid's spacing [K], and the furthest [°C] that it follows a curve whose limits are nominal.
_SPACING, _LEAVING, _CONDENSER = 0.5, (-10.0, 35.0), (-20.0, 60.0)
# The loads that are tabulated: closer together where the power changes fastest against itself.
_LOADS = np.union1d(np.geomspace(0.02, 0.3, 16), np.linspace(0.3, 1.0, 21))
# Of condenser water: its heat capacity [J/m³K], and its rise [K] if its flow is autosized.
_RHO_CP, _USUAL_RISE = 4.16e6, 5.6
# An autosized chiller is tabulated at this capacity [W].
_ANY_SIZE = 1e6
# Power rises by this share for each kelvin of a hotter condenser than the curves reach.
_POWER_RISE = 0.03


class _Chiller(NamedTuple):
    capacity: float
    cop: float
    leaving: float
    condenser: float
    by_temp: Curve
    eir_by_temp: Curve
    eir_by_load: Curve
    lowest_unloading: float

    def ends(self, axis: int, widest: tuple[float, float]) -> tuple[float, float]:
        """The temperatures [°C] between which both curves hold."""
        lows, highs = zip(
            self.by_temp.limits[axis], self.eir_by_temp.limits[axis], widest, strict=True
        )
        return max(lows), min(highs)

    def at(self, leaving: Array, condenser: Array, load: Array) -> tuple[Array, Array]:
        """The cooling and the compressor's power [W]. Hot gas bypass holds the latter up."""
        capacity = self.capacity * np.maximum(self.by_temp(leaving, condenser), 0.0)
        loaded, span = np.maximum(load, self.lowest_unloading), self.condenser - self.leaving
        inputs = {
            1: (loaded,),
            2: (condenser, loaded),
            3: ((condenser - leaving) / span, loaded, abs(leaving - self.leaving) / span),
        }
        by_load = np.maximum(self.eir_by_load(*inputs[len(self.eir_by_load.limits)]), 0.0)
        eir = np.maximum(self.eir_by_temp(leaving, condenser), 0.0) * by_load / self.cop
        return capacity * load, capacity * eir


def read_idf(text: str, name: str | None) -> PerformanceMap:
    """The chiller of that name, or the only one."""
    objects = list(objects_in(text))
    found = _choose([each for each in objects if each.kind.lower().startswith("chiller:")], name)
    reformulated = found.kind.lower() == _REFORMULATED
    # A reformulated chiller names its type of part-load curve, but not in early versions.
    curve_type = found.text(9).lower()
    typed = reformulated and curve_type in ("", "lift", "leavingcondenserwatertemperature")
    lowest, highest, _, unloading = (
        found.number(10 + typed + n, what, usual)
        for n, (what, usual) in enumerate(
            (
                ("Minimum Part Load Ratio", 0.1),
                ("Maximum Part Load Ratio", 1.0),
                ("Optimum Part Load Ratio", 1.0),
                ("Minimum Unloading Ratio", 0.2),
            )
        )
    )
    size = found.number(1, "Reference Capacity", math.nan if found.text(1) else None)
    chiller = _Chiller(
        _ANY_SIZE if math.isnan(size) else size,
        found.number(2, "Reference COP"),
        found.number(3, "Reference Leaving Chilled Water Temperature", 6.67),
        found.number(4, "reference condenser temperature", 35.0 if reformulated else 29.4),
        _curve(objects, found, 7, 2),
        _curve(objects, found, 8, 2),
        _curve(objects, found, 9 + typed, 1 + reformulated + (curve_type == "lift" and typed)),
        unloading,
    )
    if min(chiller.capacity, chiller.cop) <= 0 or not 0 <= lowest < min(highest, 1.0) + 1e-9:
        cause = "its capacity and its COP must be above 0, and its part load ratios in order."
        raise found.error(cause, "Correct those fields.")
    ends = chiller.ends(0, _LEAVING), chiller.ends(1, _CONDENSER)
    if any(low > high for low, high in ends):
        raise found.error(
            "its curves share no range of temperatures.", "Check their limits, in °C."
        )
    top, corners = min(highest, 1.0), [unloading, *chiller.eir_by_load.limits[reformulated]]
    loads = np.unique(np.clip([*_LOADS, lowest, *corners], lowest, top))
    flow = found.number(6, "reference condenser flow", math.nan)
    flow = flow if flow > 0 and not math.isnan(size) else math.nan
    leaving = _grid(*ends[0])
    if reformulated:
        rejected = found.number(18 + typed, "fraction of power that the condenser rejects", 1.0)
        return _by_leaving_water(
            found, chiller, leaving, loads, flow, rejected, not math.isnan(size)
        )
    water_cooled, condenser = _is_water_cooled(found), _grid(*ends[1])
    cooling, power = chiller.at(leaving[:, None, None], condenser[:, None], loads)
    fans = (
        found.number(19, "Condenser Fan Power Ratio", 0.0) * chiller.capacity * (not water_cooled)
    )
    return PerformanceMap(
        found.text(0),
        water_cooled,
        leaving,
        condenser,
        cooling[None, None],
        (power + fans)[None, None],
        condenser_side=np.full(1, flow if water_cooled else math.nan),
        rating=(chiller.leaving, chiller.condenser),
        cycles=True,
        cycling_loss=0.0,
        has_size=not math.isnan(size),
    )


def _by_leaving_water(
    found: IdfObject,
    chiller: _Chiller,
    leaving: Array,
    loads: Array,
    flow: float,
    rejected: float,
    has_size: bool,
) -> PerformanceMap:
    """A reformulated chiller against the water that enters its condenser, at a `flow` [m³/s].

    The grid goes on for as long as a part load is within the curves. Where a higher load is not,
    its capacity falls as it does beyond any map.
    """
    heat = chiller.capacity * (1 + rejected / chiller.cop)
    flow = heat / (_RHO_CP * _USUAL_RISE) if math.isnan(flow) else flow
    rate, (low, high), evaporator = (
        _RHO_CP * flow,
        chiller.ends(1, _CONDENSER),
        leaving[:, None, None],
    )
    if heat / rate > 30:
        raise found.error("its condenser flow is far too small for it.", "Give that in m3/s.")
    edge, inside = (chiller.by_temp(evaporator, temp) for temp in (high, high - 0.1))
    derate = np.fmax(10 * (inside / edge - 1), DERATE)

    def at(temp: Array) -> tuple[Array, Array, Array]:
        """The cooling, the power and the water that enters, given the water that leaves."""
        cooling, power = chiller.at(evaporator, temp, loads)
        over = np.maximum(temp - high, 0.0)
        cooling = (
            cooling
            * np.maximum(1 - derate * over, 0)
            * np.maximum(1 - (over / STALL_RISE[1]) ** STALL_EXPONENT[1], 0)
        )
        power = power * (1 + _POWER_RISE * over)
        return cooling, power, temp - (cooling + rejected * power) / rate

    coldest, warmest = (at(np.full((1, 1, 1), end))[2] for end in (low, high))
    if not (coldest.min() > -60 and warmest.max() < 80 and coldest.min() < warmest.max()):
        cause = "its curves give a condenser water temperature that no chiller has."
        raise found.error(cause, "Check their coefficients, and the heat that it rejects.")
    entering = _grid(coldest.min(), warmest.max())
    least = np.broadcast_to(entering[:, None], (len(leaving), len(entering), len(loads)))
    span = 4 * heat / rate
    for _ in range(24):  # by bisection
        span /= 2
        least = least + span * (at(least + span)[2] < entering[:, None])
    cooling, power, _ = at(least)
    return PerformanceMap(
        found.text(0),
        True,
        leaving,
        entering,
        np.minimum.accumulate(cooling[None, None, ..., ::-1], axis=-1)[..., ::-1],
        power[None, None],
        condenser_side=np.full(1, flow),
        rating=(chiller.leaving, chiller.condenser - heat / rate),
        full_load_limit=float(warmest[..., -1].min()),
        cycles=True,
        cycling_loss=0.0,
        has_size=has_size,
    )


def _grid(low: float, high: float) -> Array:
    return np.linspace(low, high, math.ceil((high - low) / _SPACING) + 1)


def _choose(chillers: list[IdfObject], name: str | None) -> IdfObject:
    if not chillers:
        raise InputError("it has no chiller.", _SUPPORTED)
    names = [each.text(0) for each in chillers]
    wanted, *keys = (" ".join(each.lower().split()) for each in (name or "", *names))
    like = [each for each, key in zip(chillers, keys, strict=True) if key == wanted]
    like = like or [each for each, key in zip(chillers, keys, strict=True) if wanted in key]
    if not like:
        raise InputError(
            f"it has no chiller called {quoted(name, 100)}.", suggest(wanted, names, "chillers")
        )
    if len(like) > 1:
        alike = f" with {quoted(name, 100)} in their names" if name else ""
        some = ", ".join(quoted(each.text(0), 100) for each in like[:3])
        fix = f"Choose one, as in {{file: ..., name: ...}}. The first are {some}."
        raise InputError(f"it has {len(like)} chillers{alike}.", fix)
    found = like[0]
    if found.kind.lower() not in (_EIR, _REFORMULATED):
        is_205 = found.kind.lower().endswith("ashrae205")
        raise found.error(
            f"this is a {quoted(found.kind)}.",
            "Name its ASHRAE 205 file itself." if is_205 else _SUPPORTED,
        )
    if not found.closed:
        raise found.error("the file ends within this chiller.", "Check that it was saved in full.")
    return found


def _curve(objects: list[IdfObject], chiller: IdfObject, index: int, inputs: int) -> Curve:
    name = chiller.text(index)
    for each in objects:
        if each.text(0).lower() == name.lower() and not each.kind.lower().startswith("chiller:"):
            return Curve.of(each, inputs)
    fix = "Copy the chiller's three curves into the file with it."
    raise chiller.error(f"its curve {quoted(name, 100)} is not in the file.", fix)


def _is_water_cooled(chiller: IdfObject) -> bool:
    kind = chiller.text(18).lower() or "watercooled"
    if kind not in ("aircooled", "watercooled"):
        cause = f"a condenser of the type {quoted(chiller.text(18))} cannot be modelled."
        raise chiller.error(cause, "AirCooled and WaterCooled can be.")
    return kind == "watercooled"
