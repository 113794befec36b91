"""The chillers' side of the tanks: pump, dry cooler and chiller in a line, and the towers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.arrays import FOREVER, Array, merged, summed, total
from plant.compiled import Out, Units, each_plant

if TYPE_CHECKING:
    from plant.plant import Plant


class Production:
    """Joins equipment that holds its own state."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.chillers, self.pumps = plant, plant.chillers, plant.chiller_pumps
        self.dry_coolers, self.towers = plant.dry_coolers, plant.towers

    def size(self, setpoint: Array, design_rise: Array, water: Array) -> None:
        """Size what is left at auto for the loop's design temperatures."""
        chillers, duty = self.chillers, self.chillers.p.capacity
        if self.dry_coolers.names:
            duty = np.maximum(duty, self.dry_coolers.p.capacity)
            self.dry_coolers.size(duty / (water * design_rise), water)
        if self.towers.names:
            self.towers.size(total(chillers.p.capacity))
            chillers.use_towers(self.towers.p.rated_temp[:, :1], self.towers.p.max_temp[:, :1])
        chillers.size(setpoint, duty / (water * design_rise), water)
        self.pumps.size(chillers.p.design_flow)

    def sense(self) -> None:
        """Give the chillers whatever cools their condensers."""
        self.chillers.sense(self.towers.temp if self.towers.names else self.plant.outdoors.dry_bulb)

    def outflow(self, now: Array, dt: Array) -> tuple[Array, Array, Array]:
        """Start a step: the total flow, its temperature, and that from each chiller."""
        self.pumps.step(self.chillers, dt)
        self.sense()
        self.chillers.ramp(now + 0.5 * dt)
        leaving = self.chillers.outflow(self.pumps.flow, dt)
        flow, temp = _header(leaving, self.pumps.flow)
        return flow[:, None], temp[:, None], leaving

    def step(self, header_temp: Array, leaving: Array, now: Array, dt: Array) -> None:
        """Finish it, with the water that comes to take the place of what left."""
        self.chillers.step(self._entering(header_temp, now), leaving, dt)
        self._reject(now, dt)

    def settle(self, header_temp: Array) -> None:
        """Cool a steady flow."""
        start = self.plant.clock.time
        self.chillers.settle_water(self.pumps.flow, self._entering(header_temp, start))
        self._reject(start, FOREVER)
        self.sense()

    def _entering(self, header_temp: Array, now: Array) -> Array:
        temp = self.pumps.warmed(header_temp, self.plant.primary.p.water)
        if not self.dry_coolers.names:
            return temp
        air = self.plant.outdoors.dry_bulb + self.chillers.p.yard_rise
        return self.dry_coolers.cool(self.pumps.flow, temp, air, self.chillers.setpoint, now)

    def _reject(self, now: Array, dt: Array | float) -> None:
        if self.towers.names:
            heat = total(self.chillers.cooling + self.chillers.power)
            self.towers.step(heat, self.plant.outdoors.wet_bulb, now, dt)

    def cooling(self) -> Array:
        """The heat [W] that it takes from the primary water."""
        cooling = total(self.chillers.cooling)
        return cooling + total(self.dry_coolers.cooling) if self.dry_coolers.names else cooling


@each_plant
def _header(temps: Units, flows: Units, /, flow: Out, temp: Out) -> None:
    flow[0] = summed(flows)
    temp[0] = merged(temps, flows, flow[0])
