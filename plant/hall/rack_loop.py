"""The glycol loop between a rack and the CDU in it.

It has two masses: the rack's cold plates at the outlet temperature, and the coolant in the CDU,
hoses and manifolds at the inlet temperature (equations in `heat.loop`). At full speed the pump
gives the rack's set flow. The rack's valve is on the primary side of the CDU.
"""

from __future__ import annotations

import numpy as np

from plant.base import heat
from plant.base.arrays import Array, changed
from plant.base.kernels import Stage, kernel
from plant.cooling.fill import Fill
from plant.cooling.pump import turn
from plant.cooling.valve import Valves, temperature_rise
from plant.hall.cdu import Cdus, exchanger
from plant.hall.rack import Racks, take_coolant
from plant.solver.network import Links, Steps, warm


class RackLoops:
    """One loop for each rack. Its state is in the racks and the CDUs."""

    def __init__(self, racks: Racks, cdus: Cdus) -> None:
        self.racks, self.cdus = racks, cdus
        racks.size(cdus.p.supply_temp, cdus.p.coolant)
        p = cdus.p
        # An air-cooled rack's CDU is there in name only.
        p.pump_power = cdus.power = p.pump_power * (racks.p.liquid_fraction > 0)
        p.mass, cdus.flow = p.volume * p.coolant, racks.p.flow

    def volumes(self) -> Array:
        """The coolant [m³] in each loop."""
        return self.cdus.p.volume + self.racks.p.volume

    def duties(self, rack_heat: Array) -> tuple[Array, Array]:
        """Each CDU's steady heat [W], and how far above its supply the coolant reaches it [K]."""
        return rack_heat + self.cdus.power, rack_heat / (self.cdus.flow * self.cdus.p.coolant)

    def settle(self, primary_flow: Array, water_temp: Array, rho_cp: Array) -> Array:
        """Solve the steady temperatures. Returns the racks that have none short of slow-down.

        Those start at the set point instead. Each CDU gets `primary_flow` [m³/s] of water at
        `water_temp` [°C], with `rho_cp` [J/(m³ K)].
        """
        racks, cdus = self.racks, self.cdus
        duty, rise = self.duties(racks.liquid_heat)
        plates = cdus.exchanger(cdus.flow, primary_flow, rho_cp)
        outlet = water_temp + duty / plates
        too_hot = outlet + racks.gpu_rise > racks.p.slow_down_temp
        design = np.maximum(cdus.p.supply_temp, water_temp) + rise
        cdus.return_temp = np.where(too_hot | (duty == 0), design, outlet)
        cdus.supply_temp = cdus.return_temp - rise
        cdus.cooling = plates * (cdus.return_temp - water_temp)
        racks.set_coolant(cdus.supply_temp, cdus.return_temp)
        return too_hot


@kernel(Stage.PASS)
def circulate(
    cdu: Cdus, link: Links, rack: Racks, valve: Valves, first_cdu: Cdus, step: Steps
) -> None:
    """Turn the pump, and carry the rack's heat round its loop and into the primary water."""
    p = cdu.p
    speed = turn(cdu, p.pump_ramp, p.pump_ramp, step.dt)
    cdu.flow = rack.flow = rack.p.flow * speed
    cdu.power = p.pump_power * speed
    given = cdu.health, cdu.flow, link.flow, link.rho_cp, p.ua, p.rated_flow, p.coolant
    if changed(cdu.plates_for, given):
        if changed(first_cdu.latest_for, given):
            first_cdu.latest_plates = exchanger(p, cdu.health, cdu.flow, link.flow, link.rho_cp)
        cdu.plates = first_cdu.latest_plates
    plates = cdu.plates
    cdu.return_temp, cdu.supply_temp, mean_outlet, _ = heat.loop(
        (cdu.return_temp, rack.p.thermal_mass, rack.liquid_heat),
        (cdu.supply_temp, p.mass, cdu.power),
        cdu.flow * p.coolant,
        (plates, link.entering_temp),
        (0.0, 0.0),
        step.dt,
    )
    cdu.cooling = plates * (mean_outlet - link.entering_temp)
    take_coolant(rack, cdu.supply_temp, cdu.return_temp, step)
    warm(link, cdu.cooling)
    valve.delta_t = temperature_rise(cdu.cooling, link.flow, link.rho_cp)


@kernel(Stage.SWELL)
def count_coolant(cdu: Cdus, rack: Racks, fill: Fill) -> None:
    """Count the loop's two masses in its mean temperature."""
    fill.contents += cdu.p.volume * cdu.supply_temp + rack.p.volume * cdu.return_temp
    fill.enabled_pumps += cdu.enable
