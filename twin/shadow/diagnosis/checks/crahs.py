"""A CRAH's air and water carry the same heat, and its coil passes what its UA should."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base import heat
from plant.base.arrays import Array
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import Traced, trace
from twin.shadow.diagnosis.water import Water

# The air that reaches one CRAH may differ from the room's by this much [K].
_UNEVEN = 0.5


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """Errors are in kelvin of its air."""
    crahs, coil = seen.plant.equipment["crah"], water.through("crah")
    if not crahs.names:
        return
    p, room = crahs.p, seen.by("crah", "room")
    speed = seen.assumed("crah.speed_setpoint", seen.constant(p.speed))
    airflow = seen["crah.airflow"] | speed * p.airflow * seen.factor("airflow", "crah")
    fans = seen["crah.power"] | speed * speed * speed * p.fan_power
    in_room = seen["room.hot_temp"] | seen["aisle.hot_temp"].average(seen.by("aisle", "room"))
    in_room = in_room.of(room) + seen.assumption(crahs.full(_UNEVEN))
    hot, holds = seen["crah.return_temp"] | in_room, coil.flowing & seen.has_run("crah")
    holds &= ~(airflow.low < 0.2 * p.airflow)

    def per_air(watts: Traced) -> Traced:
        return trace(lambda watts, airflow: watts / (airflow * p.air_heat), watts, airflow)

    def conductance(airflow: Array, flow: Array, fouling: Array) -> Array:
        films = heat.film(airflow * p.thinning / p.airflow, p.film_exponent)
        films += heat.film(flow / p.water_flow, p.film_exponent)
        ua = p.ua / (1 + fouling) / films
        return heat.transfer(ua, airflow * p.air_heat, flow * coil.rho_cp)

    passes = seen.fouled("fins", "crah", conductance, airflow, coil.flow)
    expected, by_water = per_air(passes * (hot - coil.entering)), per_air(coil.heat)
    by_air = hot - seen["crah.supply_temp"] + per_air(fans)
    sigma = p.coil_lag * np.abs(seen.rate(by_air | by_water).mean)
    yield Check("crah", "its air's heat against its UA", by_air - expected, holds, sigma)
    yield Check("crah", "its water's heat against its UA", by_water - expected, holds, sigma)
    yield Check("crah", "the heat in its air and its water", by_air - by_water, holds, sigma)
    error = per_air(seen["crah.cooling"]) - (by_water | by_air)
    yield Check("crah", "its cooling against the heat that it moves", error, holds, sigma)
