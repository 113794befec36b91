"""The hall's side of a plant, with measured flows in place of its pumps, valves and controllers.

A source gives it water at the measured supply temperature. The coils take their set flow, and the
CDUs share the rest as their loads at the design point would have them do.
"""

from __future__ import annotations

import numpy as np

from plant.base.arrays import TINY, Array, total
from plant.base.kernels import Stage
from plant.cooling.pipe import Sources, supply_water
from plant.plant import Plant

# Enough pressure [Pa] for any flow that a branch is given.
_AMPLE = 1e8


class MeteredHall:
    """It starts steady. `plant` must have been built `hall_only`, and have its racks' loads.

    Flows are in m³/s and temperatures in °C. `coolant_flow` is that of each row's own loop, and
    `running` marks the CDUs that share it.
    """

    def __init__(
        self, plant: Plant, flow: Array, supply_temp: Array, coolant_flow: Array, running: Array
    ) -> None:
        self.plant, hall, racks, layout = plant, plant.distribution, plant.racks, plant.layout
        rho_cp, design = plant.primary.p.rho_cp, plant.primary.p.supply_temp
        racks.settle()
        self._rack_shares = racks.p.flow / layout.per_rack(layout.row_total(racks.p.flow))
        power = racks.p.power * np.where(layout.is_spare(), racks.p.idle_load, 1)
        duties = plant.coolant.duties(power * racks.p.liquid_fraction)
        self._wants = plant.cdus.needed_flow(*duties, design, rho_cp, hall.valves.p.max_flow)

        plant.data[Sources].related("link").head = _AMPLE
        pumps = plant.pumps.related("link")
        pumps.shut, pumps.head, pumps.resistance = False, 0.0, 0.0
        if plant.secondary.names:
            pumps, plant.cdus.mean_speed = plant.cdus.related("coolant"), 1.0
            pumps.head, pumps.resistance = _AMPLE, 1e6
        for each in {hall.valves, plant.valves, *[plant.aisles] * hall.coils_on_it}:
            each.related("link").min_dp, each.related("link").max_dp = -np.inf, np.inf

        self._impose(flow, supply_temp, coolant_flow, running)
        plant.coolant.settle(hall.valves.flow, supply_temp, rho_cp)
        if hall.coils_on_it:
            plant.aisles.settle(plant.air_heat(), supply_temp, rho_cp, plant.aisles.full(100.0))
        hall.settle(supply_temp, plant.auxiliaries)

    def step(
        self, flow: Array, supply_temp: Array, coolant_flow: Array, running: Array, dt: Array
    ) -> None:
        """Run for `dt` [s]. The return is then that of the step's end, and not its mean."""
        data, primary = self.plant.data, self.plant.primary
        self._impose(flow, supply_temp, coolant_flow, running)
        data.step.dt = dt
        data.run_through(Stage.DRAW, Stage.INFLOW)
        data.run(Stage.OUTFLOW)
        next_mean = primary.related("return_pipe").leaving_temp
        primary.return_temp = 0.5 * (primary.return_temp + next_mean)

    def _impose(self, flow: Array, supply_temp: Array, coolant_flow: Array, running: Array) -> None:
        plant, hall, wants = self.plant, self.plant.distribution, self._wants
        flow, running = np.maximum(flow, 0.0), running > 0.5
        if plant.secondary.names:
            each_row = hall.by_row(running)
            wants = running * hall.per_cdu(hall.by_row(wants) / each_row.clip(1))
            coolant_flow = plant.layout.per_rack(np.maximum(coolant_flow, 0.0) * (each_row > 0))
            plant.valves.related("link").set_flow = self._rack_shares * coolant_flow
            plant.cdus.related("coolant").shut = ~running
        coils = hall.coil_flow()
        coils = coils * np.minimum(flow / (total(coils) + TINY), 1.0)
        if hall.coils_on_it:
            plant.aisles.related("link").set_flow = coils
        rest = np.maximum(flow - total(coils), 0.0)
        hall.valves.related("link").set_flow = rest * wants / (total(wants) + TINY)
        plant.data[Sources].temp = supply_temp
        plant.data.run(supply_water)
        plant.data.run_through(Stage.FLOWS, Stage.METER)
        plant.pumps.power = plant.pumps.draw(flow / plant.pumps.shape[1], plant.design.head)
