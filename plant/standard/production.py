"""The chillers' side of the tanks: pump, dry cooler and chiller in a line, and the towers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.base.arrays import Array, total
from plant.cooling.chiller import Chillers
from plant.cooling.chiller_pump import ChillerPumps
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.tower import Towers


@dataclass(frozen=True)
class Production:
    """Sizes that equipment together, and finds its steady state."""

    chillers: Chillers
    pumps: ChillerPumps
    dry_coolers: DryCoolers
    towers: Towers

    def size(self, setpoint: Array, design_rise: Array, rho_cp: Array) -> None:
        """Size what is left at auto for the loop's `setpoint` [°C] and `design_rise` [K]."""
        chillers, duty = self.chillers, self.chillers.p.capacity
        if self.dry_coolers.names:
            duty = np.maximum(duty, self.dry_coolers.p.capacity)
            self.dry_coolers.size(duty / (rho_cp * design_rise), rho_cp)
        if self.towers.names:
            self.towers.size(total(chillers.p.capacity))
            chillers.use_towers(self.towers.p.rated_temp[:, :1], self.towers.p.max_temp[:, :1])
        chillers.size(setpoint, duty / (rho_cp * design_rise), rho_cp)
        self.pumps.size(chillers.p.design_flow)

    def settle(self, header_temp: Array) -> None:
        """Cool a steady flow that comes from the return header at `header_temp` [°C]."""
        chillers, temp = self.chillers, self.pumps.pass_water(header_temp)
        chillers.settle_water(self.dry_coolers.pass_water(temp) if self.dry_coolers.names else temp)
        if self.towers.names:
            self.towers.settle(total(chillers.cooling + chillers.power))
        chillers.sense()

    def cooling(self) -> Array:
        """The heat [W] that it takes from the primary water."""
        cooling = total(self.chillers.cooling)
        return cooling + total(self.dry_coolers.cooling) if self.dry_coolers.names else cooling
