"""A rack's power warms its coolant, and sensors in one stream agree."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from twin.shadow.diagnosis.checks.streams import (
    STANDING,
    coolant_flow,
    either,
    flow_uncertainty,
    in_rack,
    mixed,
)
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import next_known

_TWINS = (("inlet_temp", "supply_temp"), ("outlet_temp", "return_temp"), ("flow", "flow"))


def checks(seen: Evidence) -> Iterator[Check]:
    """For each rack, and for each row's coolant headers."""
    plant, p = seen.plant, seen.plant.racks.p
    flow = coolant_flow(seen, "rack")
    flowing = flow.low > STANDING * p.flow
    inlet = either(seen, "rack.inlet_temp", "cdu.supply_temp")
    outlet = either(seen, "rack.outlet_temp", "cdu.return_temp")
    if in_rack(seen):
        for own, other in _TWINS:
            if seen.has(f"rack.{own}", f"cdu.{other}"):
                error = seen[f"rack.{own}"] - seen[f"cdu.{other}"]
                yield Check("rack", f"its {own} against its CDU's", error, flowing)
    else:
        yield from _row(seen)
        inlet |= seen["secondary.supply_temp"].over(p.shape[1])
        flowing = ~(flow.low <= STANDING * p.flow)
    rise = outlet - inlet
    if not in_rack(seen) and seen.has("valve.delta_t"):
        yield Check("rack", "its rise against its valve's", rise - seen["valve.delta_t"], flowing)
        rise |= seen["valve.delta_t"]
    if seen.has("rack.power"):
        given = seen["rack.power"] * seen.factor("liquid", "rack") * p.liquid_fraction
        stored = seen.rate(outlet | seen.constant(plant.racks.zeros())) * p.thermal_mass
        sigma = np.hypot(0.5 * stored.mean, flow_uncertainty(seen) * given.mean)
        error = flow * rise * p.rho_cp + stored - given
        yield Check("rack", "its coolant's heat against its power", error, flowing, sigma)


def _row(seen: Evidence) -> Iterator[Check]:
    plant = seen.plant
    p, rows = plant.racks.p, plant.layout.rows
    flow, inlet = coolant_flow(seen, "rack"), seen["rack.inlet_temp"]
    flowing = ~(flow.low <= STANDING * p.flow)
    if seen.has("rack.inlet_temp"):
        usable = (inlet.known & flowing).reshape(seen.buildings * rows, -1)
        first = np.arange(p.shape[1]) // usable.shape[1] * usable.shape[1]
        neighbour = inlet.of(next_known(usable).reshape(p.shape) + first)
        header = seen["secondary.supply_temp"].over(p.shape[1]) | neighbour
        yield Check("rack", "its inlet against its row's", inlet - header, flowing)
    if seen.has("rack.flow", "valve.flow"):
        error = seen["rack.flow"] - seen["valve.flow"]
        yield Check("rack", "its flow against its valve's", error, flowing)

    cdus, count = plant.cdus.p, plant.cdus.p.shape[1]
    pumped, least = seen["cdu.flow"], plant.secondary.p.least_flow
    on = pumped.low > STANDING * cdus.rated_flow
    if seen.has("secondary.flow"):
        total = seen["secondary.flow"]
        for name, parts in (("racks", flow), ("CDUs", pumped)):
            error = total - parts.total(rows)
            yield Check("secondary", f"its flow against its {name}'", error, total.low > least)
    if seen.has("secondary.return_temp", "cdu.return_temp"):
        error = seen["cdu.return_temp"] - seen["secondary.return_temp"].over(count)
        yield Check("cdu", "its return against its row's", error, on)
    if seen.has("cdu.supply_temp", "cdu.flow"):
        header = seen["secondary.supply_temp"] | inlet.total(rows) * (rows / p.shape[1])
        holds = pumped.total(rows).low > least
        error = header - mixed(pumped, seen["cdu.supply_temp"], rows)
        yield Check("secondary", "its supply against its CDUs'", error, holds, 0.1)
