"""A valve goes where it is told, and passes what its position implies."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.cooling.valve import Valves
from twin.shadow.diagnosis.checks.streams import coolant_flow, either, in_rack
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import trace

# Of its travel: this near to an end it is there, and moving less than this it is still.
_AT_END, _STILL = 0.02, 0.005


def checks(seen: Evidence) -> Iterator[Check]:
    """For the racks' valves, and those of row CDUs."""
    for valves in (seen.plant.valves, seen.plant.water_valves):
        if valves.names:
            yield from _follows(seen, valves)
    yield from _controls(seen, seen.plant.distribution.valves)


def _follows(seen: Evidence, valves: Valves) -> Iterator[Check]:
    kind, p = valves.kind, valves.p
    flow, position = seen[f"{kind}.flow"], seen[f"{kind}.position"]
    shutoff = seen.assumed(f"{kind}.shutoff", seen.constant(valves.zeros()))
    told = trace(
        lambda wanted, shut: np.minimum(wanted / p.max_flow, 1 - shut),
        *(seen[f"{kind}.flow_setpoint"], shutoff),
    )
    stands = told + seen.fault("travel", kind)
    # Without power it goes to its fail position, and an unmapped command may shut it.
    free = ~(seen["cooling_ups.live"].low < 1) & (flow.known | ~seen.mapped(f"{kind}.flow"))
    shut = np.fmin(position.low, flow.low / p.max_flow) < _AT_END
    free &= seen.mapped(f"{kind}.shutoff") | ~shut
    if seen.has(f"{kind}.position", f"{kind}.flow_setpoint"):
        yield Check(kind, "its position against its command", position - stands, free)
    if not seen.has(f"{kind}.flow"):
        return

    def regulator(dp: Array) -> Array:
        dp = np.maximum(dp, 0.0)
        return np.sqrt(np.minimum(dp / p.min_dp, 1.0) * np.maximum(dp / p.max_dp, 1.0))

    count, gauged = p.shape[1], seen.mapped(f"{kind}.dp")
    in_range = seen.factor("starving", "aisle", -1).over(count)
    regulated = trace(regulator, seen[f"{kind}.dp"]).where(gauged, in_range)
    loop = seen.plant.primary if valves is seen.plant.distribution.valves else seen.plant.secondary
    low = seen[f"{loop.kind}.dp"].low < 0.8 * loop.p.dp_setpoint
    sensed = seen.mapped(f"{kind}.position")
    implied = position.where(sensed, stands) * regulated * seen.factor("passing", kind)
    holds = (sensed | free) & (gauged | ~low.repeat(count // low.shape[1], axis=1))
    if kind == "valve":  # A rack that is off may have had its water shut off further up.
        holds &= gauged | ~(seen["rack.power"].low < 0.01 * seen.plant.racks.p.power)
    error = flow - implied * p.max_flow
    yield Check(kind, "its flow against its position", error, holds, 0.005 * p.max_flow)


def _controls(seen: Evidence, valves: Valves) -> Iterator[Check]:
    """Where the command is not mapped: a valve with travel left would act on its coolant."""
    kind, cdus = valves.kind, seen.plant.cdus
    if not (seen.has(f"{kind}.position") and seen.site.spec.controllers.cdu_temperature.enabled):
        return
    position = seen[f"{kind}.position"]
    wanted = seen.assumed("cdu.supply_setpoint", seen.constant(cdus.p.supply_temp))
    supply = either(seen, "cdu.supply_temp", "rack.inlet_temp").trusted()
    error = supply - wanted - seen.fault("holding", kind) - seen.fault("override", "cdu")
    pumped = coolant_flow(seen, "cdu").low > 0.2 * (
        seen.plant.racks.p.flow if in_rack(seen) else cdus.p.rated_flow
    )
    free = (position.low > _AT_END) & (position.high < 1 - _AT_END)
    # One that is moving is at work, however far off its coolant still is.
    still = position.high - position.low < _STILL
    holds = free & pumped & ~seen.mapped(f"{kind}.flow_setpoint")
    holds &= still | (np.abs(error.mean) < 0.25)
    yield Check(kind, "its coolant against the set point", error, holds)
