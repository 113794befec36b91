"""The glycol loop between a rack and the CDU in it.

It has two masses: the rack's cold plates at the outlet temperature, and the coolant in the CDU,
hoses and manifolds at the inlet temperature (equations in `heat.Loop`). At full speed the pump
gives the rack's set flow. The rack's valve is on the primary side of the CDU.
"""

from __future__ import annotations

import numpy as np

from plant import heat
from plant.arrays import Array, Memo
from plant.cdu import Cdus
from plant.rack import Racks


class RackLoops:
    """One loop for each rack. Its state is in the racks and the CDUs."""

    def __init__(self, racks: Racks, cdus: Cdus) -> None:
        self.racks, self.cdus = racks, cdus
        racks.size(cdus.p.supply_temp, cdus.p.coolant)
        p, plates = cdus.p, racks.p.thermal_mass
        # An air-cooled rack's CDU is there in name only.
        p.pump_power = cdus.power = p.pump_power * (racks.p.liquid_fraction > 0)
        p.mass, cdus.flow = p.volume * p.coolant, racks.p.flow.copy()
        self._loop = Memo(lambda flow, dt: heat.Loop(plates, p.mass, flow * p.coolant, dt))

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
        hot = heat.Node(cdus.return_temp, racks.liquid_heat)
        outlet, inlet, mean_outlet, _ = self._loop(cdus.flow, dt).step(
            hot, heat.Node(cdus.supply_temp, cdus.power), exchanger, water_temp
        )
        cdus.cooling = exchanger * (mean_outlet - water_temp)
        racks.warming = (outlet - hot.temp) / dt
        cdus.supply_temp, cdus.return_temp = inlet, outlet
        racks.set_coolant(inlet, outlet)

    def coolant_heat(self) -> Array:
        """The heat [J] in each loop, outside its rack."""
        return self.cdus.p.mass * self.cdus.supply_temp
