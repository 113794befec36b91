"""A pump gives the head that its curve has at its speed and flow, and draws what that takes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.cooling.pump import Pumps
from plant.solver.relation import Relation
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import next_known, trace
from twin.shadow.diagnosis.water import Water
from twin.shadow.diagnosis.water.flows import pressure_is_low
from twin.shadow.diagnosis.water.meters import PUMPS

# Below this share of its speed a pump's curve says little, and above this it has no more.
_SLOWEST, _FLAT_OUT = 0.25, 0.97
# Water this far above its design [K] is warm, and the loads take this long to get over it [s].
_WARM, _RECOVERS = 2.0, 600.0


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """Pumps between the same two nodes are a bank, and have one head."""
    for kind in PUMPS:
        pumps = seen.plant.equipment[kind]
        if isinstance(pumps, Pumps) and pumps.names:
            yield from _checks(seen, water, pumps)
    if seen.has("primary.dp", "pump.speed"):
        yield _holds_pressure(seen)


def _holds_pressure(seen: Evidence) -> Check:
    """Too little pressure stops the checks of what it feeds, so it must not pass in silence."""
    p, held = seen.plant.primary.p, seen.by("pump", "holds", "primary")
    flat_out = held.total(1.0 * (seen["pump.speed"].low > _FLAT_OUT)) > 0
    # Valves open wide for a plain reason while their water is warm, and for a while after.
    supply = np.fmax.reduce(seen.past("primary.supply_temp", _RECOVERS))
    cold = (supply < p.supply_temp + _WARM) | ~seen.mapped("primary.supply_temp")
    wanted = seen.assumed("primary.dp_setpoint", seen.constant(p.dp_setpoint))
    error = seen["primary.dp"] - wanted * seen.factor("overdrawn", "primary", -1)
    holds = flat_out & cold & pressure_is_low(seen, "primary")
    # Once it is back, that must show, for the finding to clear.
    holds |= np.abs(error.mean) < 0.05 * wanted.mean
    return Check("primary", "its pressure against its set point", error, holds, assured=False)


def _checks(seen: Evidence, water: Water, pumps: Pumps) -> Iterator[Check]:
    kind, network = pumps.kind, water.network
    links = network.link(kind)
    ends, places = np.unique(
        network.start[links] * network.nodes + network.end[links], return_inverse=True
    )
    bank, stopped = Relation(places, len(ends)), seen.is_stopped(kind)
    nothing, power = seen.constant(pumps.zeros()), seen[f"{kind}.power"]
    fixed = seen.constant(pumps.p.speed).only(~seen.by(kind, "holds", "primary").has)
    speed = seen[f"{kind}.speed"] | seen[f"{kind}.speed_setpoint"] | fixed
    on = (seen[f"{kind}.running"].low > 0.999) | (seen[f"{kind}.speed"].known & ~stopped)
    on &= speed.low > _SLOWEST

    # At one head, the flow is shared as the work is.
    efficiency = seen.factor("efficiency", kind)
    work = nothing.where(stopped, trace(np.divide, power * pumps.work(pumps.full(1.0)), efficiency))
    all_work, shared = work.total(bank).of(bank), water.through(kind).flow
    all_flow, metered = water.flow_of(kind, bank).of(bank), seen[f"{kind}.flow"]
    flow = metered | trace(np.divide, all_flow * work, all_work) | shared
    gives = trace(pumps.head_at, flow, speed, seen.factor("wear", kind, -1))

    gauge = seen.by("primary", "pump", kind)
    head = (
        seen["primary.head"]
        .average(Relation(np.where(gauge.has, places[gauge.places], -1), bank.count))
        .of(bank)
    )
    # With no curve of its power, its efficiency is the same at any flow.
    by_power = trace(np.divide, all_work, all_flow).only(
        bank.spread(bank.total(1.0 * pumps.has_power_curve())) == 0
    )
    apart = metered.known | all_work.known
    beside = gives.of(next_known(on & gives.known & apart, places))
    yield Check(kind, "its head against its curve", gives - (head | by_power), on)
    yield Check(kind, "its head against the next pump's", gives - beside, on)
    error = power - trace(pumps.draw, flow, head | gives, speed) * efficiency
    holds = on & (metered.known | head.known) & (flow.low > 0.2 * pumps.p.flow)
    yield Check(kind, "its power against its flow and head", error, holds)
