"""A valve goes where it is told, and passes what its position implies."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.cooling.exchanger import VALVE_MARGIN
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import Traced, trace
from twin.shadow.diagnosis.water import Water
from twin.shadow.diagnosis.water.flows import regulated
from twin.shadow.diagnosis.water.meters import EXCHANGERS, VALVES

# Of its travel: this near to an end it is there, and moving less than this it is still.
_AT_END, _STILL = 0.02, 0.005


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """For the valves of racks, CDUs, CRAHs and exchangers, and those that the site names."""
    plant, powered = seen.plant, _powered(seen)
    for kind in (kind for kind in VALVES if plant.equipment[kind].names):
        yield from _follows(seen, kind, powered)
        if seen.has(f"{kind}.position") and seen.site.spec.controllers.cdu_temperature.enabled:
            yield _holds_coolant(seen, water, kind)
    if seen.has("crah.valve_position"):
        p, on = plant.equipment["crah"].p, powered & seen.has_run("crah")
        yield _passes(seen, "crah", "coil_flow", p.water_flow)
        wanted = seen.assumed("crah.supply_setpoint", seen.constant(p.supply_temp))
        yield _holds(
            seen,
            "crah",
            seen["crah.valve_position"],
            seen["crah.supply_temp"],
            wanted + seen.fault("override", "crah"),
            on,
        )
    for kind in (kind for kind in EXCHANGERS if seen.has(f"{kind}.valve_position")):
        p = plant.equipment[kind].p
        yield _passes(seen, kind, "cold_flow", VALVE_MARGIN * p.cold_flow)
        wanted = seen.assumed(f"{kind}.setpoint", seen.constant(p.setpoint)) + seen.fault(
            "override", kind
        )
        position, hot = seen[f"{kind}.valve_position"], water.through(kind, "hot")
        # It keeps a trickle while it could only warm the hot side.
        on = hot.flowing & (position.low > 2 * _AT_END)
        yield _holds(seen, kind, position, hot.leaving, wanted, on)
    if seen.has("control_valve.position", "control_valve.position_setpoint"):
        position, told = seen["control_valve.position"], seen["control_valve.position_setpoint"]
        free = powered & ((seen["control_valve.shutoff"].high < 1e-3) | (position.low > _AT_END))
        error = position - told - seen.fault("travel", "control_valve")
        yield Check("control_valve", "its position against its command", error, free)


def _powered(seen: Evidence) -> Array:
    """Without power a valve goes to its fail position."""
    dead = np.hstack([seen[f"{kind}.live"].low < 1 for kind in ("cooling_ups", "ups")])
    return dead.sum(axis=1, keepdims=True) == 0


def _passes(seen: Evidence, kind: str, flow: str, most: Array) -> Check:
    error = seen[f"{kind}.{flow}"] - seen[f"{kind}.valve_position"] * regulated(seen, kind) * most
    return Check(kind, "its flow against its valve's position", error, True, 0.005 * most)


def _follows(seen: Evidence, kind: str, powered: Array) -> Iterator[Check]:
    p, flow, position = seen.plant.equipment[kind].p, seen[f"{kind}.flow"], seen[f"{kind}.position"]
    shutoff = seen.assumed(f"{kind}.shutoff", seen.constant(np.zeros(p.shape)))
    told = trace(
        lambda wanted, shut: np.minimum(wanted / p.max_flow, 1 - shut),
        *(seen[f"{kind}.flow_setpoint"], shutoff),
    )
    stands = told + seen.fault("travel", kind)
    free = powered & (flow.known | ~seen.mapped(f"{kind}.flow"))
    # A command that is not mapped may shut it.
    shut = np.fmin(position.low, flow.low / p.max_flow) < _AT_END
    free &= seen.mapped(f"{kind}.shutoff") | ~shut
    if seen.has(f"{kind}.position", f"{kind}.flow_setpoint"):
        yield Check(kind, "its position against its command", position - stands, free)
    if not seen.has(f"{kind}.flow"):
        return

    def regulator(dp: Array) -> Array:
        dp = np.maximum(dp, 0.0)
        return np.sqrt(np.minimum(dp / p.min_dp, 1.0) * np.maximum(dp / p.max_dp, 1.0))

    gauged, sensed = seen.mapped(f"{kind}.dp"), seen.mapped(f"{kind}.position")
    share = trace(regulator, seen[f"{kind}.dp"]) * seen.factor("passing", kind)
    implied = position.where(sensed, stands) * share.where(gauged, regulated(seen, kind))
    # A rack that is off may have had its water shut off further up.
    off = seen["rack.power"].low < 0.01 * seen.plant.racks.p.power
    holds = (sensed | free) & (gauged | (seen.by("rack", "valve", kind).total(1.0 * off) == 0))
    error = flow - implied * p.max_flow
    yield Check(kind, "its flow against its position", error, holds, 0.005 * p.max_flow)


def _holds_coolant(seen: Evidence, water: Water, kind: str) -> Check:
    cdus, coolant, valve = (
        seen.plant.cdus,
        water.through("cdu", "coolant"),
        seen.by("cdu", "valve", kind),
    )
    wanted = seen.assumed("cdu.supply_setpoint", seen.constant(cdus.p.supply_temp))
    wanted += seen.fault("override", "cdu")
    rated = seen.by("cdu", "rack").spread(seen.plant.racks.p.flow, cdus.p.rated_flow)
    pumped = coolant.flowing & ~(coolant.flow.low <= 0.2 * rated)
    on = (valve.total(1.0 * pumped) > 0) & ~seen.mapped(f"{kind}.flow_setpoint")
    supply, wanted = coolant.leaving.total(valve), wanted.total(valve)
    return _holds(seen, kind, seen[f"{kind}.position"], supply, wanted, on)


def _holds(
    seen: Evidence, kind: str, position: Traced, temp: Traced, wanted: Traced, on: Array
) -> Check:
    """Where the command is not mapped: a valve with travel left would act on its temperature."""
    error = temp.trusted() - wanted - seen.fault("holding", kind)
    free = (position.low > _AT_END) & (position.high < 1 - _AT_END)
    # One that is moving is at work, however far off its temperature still is.
    still = position.high - position.low < _STILL
    holds = on & free & (still | (np.abs(error.mean) < 0.25))
    return Check(kind, "its temperature against the set point", error, holds)
