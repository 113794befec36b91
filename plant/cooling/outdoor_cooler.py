"""What dry coolers and towers share: water goes on through one that has failed, uncooled, but not
through one that has been isolated for maintenance."""

from __future__ import annotations

from plant.base.arrays import Array
from plant.base.kernels import Stage, kernel
from plant.equipment import Fans
from plant.solver.network import Links
from plant.solver.records import state


class OutdoorCoolers(Fans):
    """Fans that give the heat of a loop's water to the outdoor air."""

    isolated = state(False)

    def repair(self, where: Array) -> None:
        self.isolated = self.isolated & ~where


@kernel(Stage.ACTUATE)
def isolate(cooler: OutdoorCoolers, link: Links) -> None:
    """Shut or open its isolation valves."""
    link.shut = link.closed = cooler.isolated and cooler.failed
