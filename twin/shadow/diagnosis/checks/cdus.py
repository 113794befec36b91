"""A CDU's two sides carry the same heat, and its plates pass what their UA should."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.hall.cdu import exchanger
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import trace
from twin.shadow.diagnosis.water import Water

# The coolant's heat per volume is known to this share, as its glycol is to about ten points.
_GLYCOL = 0.015


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """Errors are in kelvin of the primary water's rise."""
    p, coolant, primary = seen.plant.cdus.p, water.through("cdu", "coolant"), water.through("cdu")
    flowing, rho_cp = coolant.flowing & primary.flowing, primary.rho_cp

    def per_water(watts: Array, water_flow: Array) -> Array:
        return watts / (water_flow * rho_cp)

    stored = seen.rate(coolant.leaving) * p.mass
    # A row CDU's pump follows its loop's pressure.
    duty = coolant.flow.mean / p.rated_flow * seen.plant.cdus.speed_setpoint**2
    usual = p.pump_power * np.where(p.kind == 0, 1.0, duty)
    pump = seen["cdu.power"] | seen.constant(usual) + seen.assumption(0.5 * usual)
    given = pump - coolant.heat - stored
    by_coolant = trace(per_water, given, primary.flow)
    sigma = per_water(np.hypot(0.5 * stored.mean, _GLYCOL * given.mean), primary.flow.mean)
    rise = seen["valve.delta_t"].of(seen.by("cdu", "valve"))
    rise |= seen["water_valve.delta_t"].of(seen.by("cdu", "valve", "water_valve"))
    yield Check("cdu", "the heat on its two sides", rise - by_coolant, flowing, sigma)
    if seen.has("cdu.cooling"):
        error = trace(per_water, seen["cdu.cooling"], primary.flow) - by_coolant
        yield Check("cdu", "its cooling against its coolant's heat", error, flowing, sigma)

    def plates(flow: Array, water_flow: Array, fouling: Array) -> Array:
        return per_water(exchanger(p, 1 / (1 + fouling), flow, water_flow, rho_cp), water_flow)

    # A row CDU's pump is before its plates.
    warmed = coolant.entering + trace(np.divide, pump * p.kind, coolant.flow * p.coolant)
    expected = seen.fouled("fouling", "cdu", plates, coolant.flow, primary.flow)
    expected *= warmed - primary.entering
    yield Check("cdu", "its water's rise against its UA", rise - expected, flowing)
    yield Check("cdu", "its coolant's heat against its UA", by_coolant - expected, flowing, sigma)
