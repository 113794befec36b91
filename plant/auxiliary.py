"""Equipment that the plant need know nothing about: it draws power, and cools or warms the return.

A heat-reuse exchanger, a side-stream filter and a load bank are all of this kind. Each is one
module, named in `plant_spec.py`; `examples/new-equipment/` has one.

Limits: it belongs to a building, not to a row or a rack. It holds no heat, and changes no pressure.
"""

from __future__ import annotations

from plant.arrays import Array, Parameters, total
from plant.equipment import Equipment
from plant.log import Log


class Auxiliary(Equipment):
    """It stands on the water that leaves the hall. Give its section a `feed` if it draws power."""

    outdoors = True

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.cooling = self.zeros()

    def step(self, flow: Array, temp: Array, water: Array, dt: Array | float) -> None:
        """Set `power` and `cooling` [W], the heat that each unit takes from the water.

        `flow` [m³/s] arrives at `temp`, and holds `water` [J/(m³ K)]. Each is shaped (plant, 1).
        The steady start is one step of `FOREVER`.
        """
        raise NotImplementedError


def past(
    auxiliaries: list[Auxiliary], flow: Array, temp: Array, water: Array, dt: Array | float
) -> Array:
    """Step each in turn. Returns the temperature of the water after the last."""
    for each in auxiliaries:
        each.step(flow, temp, water, dt)
        temp = temp - total(each.cooling) / (flow * water + 1e-6)
    return temp
