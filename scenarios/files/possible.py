"""What each point can be on a site, even in a failure. A reading beyond that is a fault.

The bounds stop garbage, and nothing else: an abnormal value, such as a 50 °C supply, is believed.
They leave room for a site file whose sizes have not been calibrated.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base import units
from plant.base.arrays import Array, total
from plant.base.errors import InputError
from plant.base.log import Log
from plant.equipment import Point
from plant.plant import Plant
from scenarios.files.site import Site

Bounds = tuple[float, float]

# By unit. Water boils at 150 °C under 4 bar, and a building's pipework is rated for 25 bar at most.
_BY_UNIT: dict[str, Bounds] = {
    "degC": (-60.0, 150.0),
    "K": (-150.0, 150.0),
    "%": (-25.0, 150.0),
    "kPa": (-2500.0, 2500.0),
}
_BY_NAME: dict[str, Bounds] = {
    "dry_bulb": (-70.0, 70.0),
    "wet_bulb": (-70.0, 50.0),
    "gpu_temp": (-60.0, 200.0),
    "max_gpu_temp": (-60.0, 200.0),
}
# Times its rating: what racks can draw before their breakers trip, and what anything else can do.
_IT_OVERLOAD, _OVERLOAD = 2.0, 5.0
# A power meter at rest may read below zero by this share of the most that it could read.
_METER_OFFSET = 0.01
# A loop's water cannot be this far [K] below its freezing point.
_SUPERCOOLING = 10.0
_HEAT = ("heat", "cooling", "capacity", "full_capacity")


def on_any_site(point: Point) -> Bounds:
    """The lowest and highest that a point can be, in the unit of the point list."""
    if point.unit in ("kW", "L/s"):
        return -point.high, point.high
    return _BY_NAME.get(point.name) or _BY_UNIT.get(point.unit) or (point.low, point.high)


def on_site(site: Site) -> dict[str, Bounds]:
    """The same, by name, for the points that a site's sizes or its fluid narrow further."""
    try:
        plant = Plant([site.spec], [site.overrides], Log(site.points.buildings))
    except InputError as error:
        raise site.given.locate(error) from None
    found: dict[str, Bounds] = {}
    for key, *ends in _bounds(site, plant):
        block = site.points.blocks[key]
        low, high = (
            np.broadcast_to(units.to_shown(end, block.point.dimension), block.units.shape).ravel()
            for end in ends
        )
        found.update(zip(block.names(), zip(low.tolist(), high.tolist(), strict=True), strict=True))
    return found


def _bounds(site: Site, plant: Plant) -> Iterator[tuple[str, Array | float, Array | float]]:
    """Each kind of point's lowest and highest, in the units inside."""
    racks, chillers, cdus = plant.racks.p, plant.chillers.p, plant.cdus.p

    def summed(key: str, *kinds: str) -> Array:
        return total(np.hstack([getattr(plant.equipment[kind].p, key) for kind in kinds]))

    def largest(sizes: Array) -> Array:
        return sizes.max(axis=1, keepdims=True, initial=0.0)

    it = summed("power", "rack", "network", "load_bank")
    # What has no rating of its own here can do no more than the whole plant.
    flow = np.maximum(summed("flow", "pump", "coil_pump", "source"), summed("flow", "rack"))
    heat = np.maximum(it, summed("capacity", "chiller", "dry_cooler", "tower"))
    power = np.max([it, heat / 3, summed("rating", "ups")], axis=0)  # UPSs recharge
    air = summed("airflow", "aisle", "crah")
    freezes = plant.primary.p.freezing_point.min(axis=1, keepdims=True, initial=0.0)
    most = {"rack.power": _IT_OVERLOAD * racks.power, "it.power": _IT_OVERLOAD * it}
    ratings = {
        "chiller.power": chillers.capacity / 3,  # a poor chiller's, whatever the site claims
        "chiller.flow": np.maximum(chillers.design_flow, largest(plant.chiller_pumps.p.flow)),
        **dict.fromkeys((f"chiller.{name}" for name in _HEAT), chillers.capacity),
        "pump.flow": plant.pumps.p.flow,
        "cdu.cooling": cdus.capacity,
        "cdu.flow": cdus.rated_flow,
        "rack.flow": np.maximum(racks.flow, largest(plant.valves.p.max_flow)),
        "valve.flow": plant.valves.p.max_flow,
        "water_valve.flow": plant.water_valves.p.max_flow,
        "aisle.airflow": plant.aisles.p.airflow,
        **dict.fromkeys(("room.airflow", "crah.airflow"), air),
    }
    for key, block in site.points.blocks.items():
        point = block.point
        if point.kind != "measurement" or not block.units.size:
            continue
        if point.unit == "degC" and block.kind in ("primary", "tank"):
            yield key, freezes - _SUPERCOOLING, on_any_site(point)[1]
        elif point.unit == "L/s" or (point.unit == "kW" and point.name in _HEAT):
            high = _OVERLOAD * ratings.get(key, flow if point.unit == "L/s" else heat)
            yield key, -high, high
        elif point.unit == "kW":
            high = most.get(key, _OVERLOAD * ratings.get(key, power))
            yield key, -_METER_OFFSET * high, high
