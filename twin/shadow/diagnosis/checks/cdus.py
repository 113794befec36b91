"""A CDU's two sides carry the same heat, and its plates pass what their UA should."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.hall.cdu import exchanger
from twin.shadow.diagnosis.checks.streams import (
    STANDING,
    coolant_flow,
    either,
    flow_uncertainty,
    in_rack,
    transit,
)
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import trace

# The coolant's heat per volume is known to this share, as its glycol is to about ten points.
_GLYCOL = 0.015


def checks(seen: Evidence) -> Iterator[Check]:
    """Errors are in kelvin of the primary water's rise."""
    plant, p = seen.plant, seen.plant.cdus.p
    hall, water, count = plant.distribution, plant.primary.p.rho_cp, p.shape[1]
    valve = hall.valves.kind
    if not seen.has(f"{valve}.flow"):
        return
    flow, water_flow = coolant_flow(seen, "cdu"), seen[f"{valve}.flow"]
    supply = either(seen, "cdu.supply_temp", "rack.inlet_temp")
    back = either(seen, "cdu.return_temp", "rack.outlet_temp")
    if not in_rack(seen):
        back |= seen["secondary.return_temp"].over(count)
    flowing = flow.low > STANDING * (plant.racks.p.flow if in_rack(seen) else p.rated_flow)
    flowing &= water_flow.low > STANDING * hall.valves.p.max_flow

    def per_water(watts: Array, water_flow: Array) -> Array:
        return watts / (water_flow * water)

    stored = seen.rate(supply) * p.mass
    given = flow * (back - supply) * p.coolant + seen.constant(p.pump_power) - stored
    by_coolant = trace(per_water, given, water_flow)
    share = np.hypot(flow_uncertainty(seen), _GLYCOL)
    sigmas = (0.5 * stored.mean, 0.5 * p.pump_power, share * given.mean)
    heat_sigma = per_water(np.linalg.norm(sigmas, axis=0), water_flow.mean)
    rise = seen[f"{valve}.delta_t"]
    if seen.has(f"{valve}.delta_t"):
        yield Check("cdu", "the heat on its two sides", rise - by_coolant, flowing, heat_sigma)
    if seen.has("cdu.cooling"):
        error = trace(per_water, seen["cdu.cooling"], water_flow) - by_coolant
        yield Check("cdu", "its cooling against its coolant's heat", error, flowing, heat_sigma)
    if not seen.has("primary.supply_temp"):
        return

    def passed(flow: Array, water_flow: Array, back: Array, cold: Array, fouling: Array) -> Array:
        plates = exchanger(p, 1 / (1 + fouling), flow, water_flow, water)
        # A row CDU's pump is before its plates.
        warmed = back + p.kind * p.pump_power / (flow * p.coolant)
        return per_water(plates * (warmed - cold), water_flow)

    cold = seen["primary.supply_temp"].over(count)
    expected = trace(passed, flow, water_flow, back, cold, seen.fault("fouling", "cdu"))
    # The water now at a row left the plant minutes ago.
    stale = hall.per_cdu(seen.movement("primary.supply_temp", transit(seen)))
    if seen.has(f"{valve}.delta_t"):
        sigma = np.hypot(stale, 0.1 * flow_uncertainty(seen) * expected.mean)
        yield Check("cdu", "its water's rise against its UA", rise - expected, flowing, sigma)
    error = by_coolant - expected
    yield Check(
        "cdu", "its coolant's heat against its UA", error, flowing, np.hypot(stale, heat_sigma)
    )
