"""The water in a chiller, and the power that it takes to cool it.

The water in the evaporator and its branch pipes is one mixed volume at the leaving temperature:

    heat per volume × volume × dT/dt = heat per volume × flow × (entering − T) − cooling

Power is a fraction of Carnot between the evaporating and condensing temperatures, with a fixed part
that makes low load costly:

    power = (cooling × (1 − fixed) + capacity × fixed) × lift / (carnot_fraction × T_evaporating)
"""

from __future__ import annotations

import numpy as np

from plant.arrays import TINY, limit
from plant.compiled import Common, Real, each_unit, formula

_APPROACH, _LEAST_LIFT = 3.0, 10.0


@each_unit
def balance(
    temp: float, entering: float, outflow: float, flow: float,
    setpoint: float, capacity: float, mass: float, water: Common, dt: Common,
) -> tuple[float, float, float]:  # fmt: skip
    """The water at the end of a step and over it, and the cooling [W] that limits its rise."""
    inertia, gain = mass / dt, flow * water * (entering - outflow)
    cooling = limit(gain + inertia * (temp - setpoint), 0.0, capacity)
    rise = (gain - cooling) / inertia
    return temp + rise, temp + 0.5 * rise, cooling


@formula
def power_per_cooling(
    leaving: Real, air: Real, part_load: Real, condenser_approach: Real, carnot_fraction: Real
) -> Real:
    """One over the COP, but for the fixed part."""
    evaporating = leaving - _APPROACH
    lift = np.maximum(air - evaporating + condenser_approach * part_load, _LEAST_LIFT)
    return lift / (carnot_fraction * (evaporating + 273.15))


@each_unit
def power(
    cooling: float, capacity: float, full_capacity: float, leaving: float, air: float,
    fixed: float, condenser_approach: float, carnot_fraction: float,
) -> float:  # fmt: skip
    """What the compressors draw [W]."""
    part_load, duty = cooling / (full_capacity + TINY), cooling + fixed * (capacity - cooling)
    return duty * power_per_cooling(leaving, air, part_load, condenser_approach, carnot_fraction)
