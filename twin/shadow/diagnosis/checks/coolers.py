"""A tower or a dry cooler takes the heat that its UA should at its fans' speed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base import heat
from plant.base.arrays import Array
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import Traced
from twin.shadow.diagnosis.water import Stream, Water
from twin.shadow.diagnosis.water.temperatures import FAN_LIMITS, cooler_setpoint, fan_speed

# Water that leaves this far above the set point [K] has had the fans' full speed.
_PAST = 0.5
# A tower's basin lags by about this long [s].
_LAG = 60.0


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """For those that are piped into a loop. Errors are in kelvin of their water's fall."""
    if seen.plant.towers.names:
        p, stream = seen.plant.towers.p, water.through("tower")

        def tower(flow: Array, fouling: Array) -> Array:
            return -np.expm1(-p.ua / (1 + fouling) / (flow * stream.rho_cp))

        share = seen.fouled("scale", "tower", tower, stream.flow)
        air = seen["weather.wet_bulb"].of(np.zeros(p.shape[1], int))
        yield from _checks(seen, "tower", stream, share * (stream.entering - air))
    if seen.plant.dry_coolers.names:
        p, stream = seen.plant.dry_coolers.p, water.through("dry_cooler")

        def coil(flow: Array, fouling: Array) -> Array:
            ua = p.ua / (1 + fouling) / (p.air_film + heat.film(flow / p.flow))
            return heat.transfer(ua, flow * stream.rho_cp, p.capacity_rate) / (flow * stream.rho_cp)

        share = seen.fouled("scale", "dry_cooler", coil, stream.flow)
        air = seen["weather.dry_bulb"].of(np.zeros(p.shape[1], int))
        air += seen.constant(p.recirculation) + seen.fault("yard", "dry_cooler")
        yield from _checks(seen, "dry_cooler", stream, share * (stream.entering - air))


def _checks(seen: Evidence, kind: str, stream: Stream, able: Traced) -> Iterator[Check]:
    """`able` is the water's fall [K] at the fans' full speed."""
    speed, setpoint = fan_speed(seen, kind), cooler_setpoint(seen, kind)
    full = seen.constant(np.ones(able.mean.shape))
    on = (seen[f"{kind}.running"].low > 0.999) | (speed.low > FAN_LIMITS[0])
    speed |= full.only((stream.leaving - setpoint).low > _PAST)
    # With nothing to show what leaves, it is at the set point unless a sound one would fall short.
    wanted = stream.entering - setpoint
    in_reach = (speed.high < FAN_LIMITS[1]) | ((able - wanted).low > 0)
    fall = (stream.entering - stream.leaving) | wanted.only(in_reach)
    holds = on & stream.flowing & ~(speed.low <= FAN_LIMITS[0]) & (able.low > 0)
    sigma = _LAG * np.abs(seen.rate(fall).mean)
    yield Check(kind, "its water's fall against its fans", fall - speed * able, holds, sigma)
    error = seen[f"{kind}.cooling"] - stream.flow * fall * stream.rho_cp
    yield Check(kind, "its cooling against its water's heat", error, holds & stream.leaving.known)
