"""The glycol loop between a rack and the CDU in it.

It has two masses: the rack's cold plates at the outlet temperature, and the coolant in the CDU,
hoses and manifolds at the inlet temperature (equations in `heat.loop`). At full speed the pump
gives the rack's set flow. The rack's valve is on the primary side of the CDU.
"""

from __future__ import annotations

import numpy as np

from plant import heat
from plant.arrays import Array
from plant.cdu import Cdus
from plant.compiled import Common, each_unit
from plant.rack import Racks


class RackLoops:
    """One loop for each rack. Its state is in the racks and the CDUs."""

    def __init__(self, racks: Racks, cdus: Cdus) -> None:
        self.racks, self.cdus = racks, cdus
        racks.size(cdus.p.supply_temp, cdus.p.coolant)
        p = cdus.p
        # An air-cooled rack's CDU is there in name only.
        p.pump_power = cdus.power = p.pump_power * (racks.p.liquid_fraction > 0)
        p.mass, cdus.flow = p.volume * p.coolant, racks.p.flow.copy()

    def volumes(self) -> Array:
        """The coolant [m³] in each loop."""
        return self.cdus.p.volume + self.racks.p.volume

    def mean_temp(self) -> Array:
        """Of each loop."""
        outside = self.cdus.p.volume / self.volumes()
        return outside * self.cdus.supply_temp + (1 - outside) * self.cdus.return_temp

    def duties(self, rack_heat: Array) -> tuple[Array, Array]:
        """Each CDU's steady heat [W], and how far above its supply the coolant reaches it [K]."""
        return rack_heat + self.cdus.power, rack_heat / (self.cdus.flow * self.cdus.p.coolant)

    def settle(self, primary_flow: Array, water_temp: Array, water: Array) -> Array:
        """Solve the steady temperatures. Returns the racks that have none short of slow-down.

        Those start at the set point instead.
        """
        racks, cdus = self.racks, self.cdus
        duty, rise = self.duties(racks.liquid_heat)
        exchanger = cdus.exchanger(cdus.flow, primary_flow, water)
        outlet = water_temp + duty / exchanger
        too_hot = outlet + racks.gpu_rise > racks.p.slow_down_temp
        design = np.maximum(cdus.p.supply_temp, water_temp) + rise
        cdus.return_temp = np.where(too_hot | (duty == 0), design, outlet)
        cdus.supply_temp = cdus.return_temp - rise
        cdus.cooling = exchanger * (cdus.return_temp - water_temp)
        racks.set_coolant(cdus.supply_temp, cdus.return_temp)
        return too_hot

    def step(self, primary_flow: Array, water_temp: Array, water: Array, dt: Array) -> None:
        """Carry the racks' heat round their loops and into the primary water."""
        racks, cdus = self.racks, self.cdus
        speed = cdus.turn(dt)
        cdus.flow = racks.flow = racks.p.flow * speed
        cdus.power = cdus.p.pump_power * speed
        exchanger = cdus.exchanger(cdus.flow, primary_flow, water)
        cdus.return_temp, cdus.supply_temp, cdus.cooling, racks.warming = _circulate(
            *(cdus.return_temp, racks.p.thermal_mass, racks.liquid_heat),
            *(cdus.supply_temp, cdus.p.mass, cdus.power),
            *(cdus.flow, cdus.p.coolant, exchanger, water_temp, dt),
        )
        racks.set_coolant(cdus.supply_temp, cdus.return_temp)

    def coolant_heat(self) -> Array:
        """The heat [J] in each loop, outside its rack."""
        return self.cdus.p.mass * self.cdus.supply_temp


@each_unit
def _circulate(
    outlet: float, plates: float, rack_heat: float,
    inlet: float, mass: float, pump_heat: float,
    flow: float, coolant: float, exchanger: float, water_temp: float, dt: Common,
) -> tuple[float, float, float, float]:  # fmt: skip
    """One loop's new outlet and inlet, the heat [W] that it passes on, and its warming [K/s]."""
    hot, cold = (outlet, plates, rack_heat), (inlet, mass, pump_heat)
    new_outlet, new_inlet, mean_outlet, _ = heat.loop(
        hot, cold, flow * coolant, (exchanger, water_temp), (0.0, 0.0), dt
    )
    return new_outlet, new_inlet, exchanger * (mean_outlet - water_temp), (new_outlet - outlet) / dt
