"""Points that belong to no piece of equipment: the weather, the clock and the IT totals."""

from __future__ import annotations

import numpy as np

from plant.aisle import Aisles
from plant.arrays import Array, Parameters, choose, total
from plant.equipment import Equipment, command, measurement, status
from plant.log import Log
from plant.network import NetworkRacks
from plant.rack import Racks
from plant.units import POWER, SHARE, TEMPERATURE, TIME


class Outdoors(Equipment):
    kind = "weather"
    one_per = "site"
    points = (
        measurement("dry_bulb", TEMPERATURE, "Outdoor air"),
        measurement("wet_bulb", TEMPERATURE, "Outdoor wet bulb"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.dry_bulb = self.zeros()
        self.wet_bulb = self.zeros()


class Clock(Equipment):
    kind = "clock"
    one_per = "site"
    points = (
        measurement("time", TIME, "Simulated time"),
        command("heartbeat", "An outside controller keeps changing it", high=65535),
        status("heartbeat_lost", "The watchdog has taken control back"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.time, self.heartbeat = self.zeros(), self.zeros()
        # The watchdog's: whether it has acted, and a bit for each controller that it switched on.
        self.heartbeat_lost, self.switched_on = self.zeros(), self.zeros()


class Grid(Equipment):
    """The site's contract with its utility. Every building holds the same values."""

    kind = "grid"
    one_per = "site"
    points = (
        command("power_limit", "The most that the site may draw; 0 for no limit", POWER, 1e8),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.power_limit = self.zeros()
        # What a demand response holds the site to [W], and from when.
        self.promised, self.deadline = self.full(np.inf), self.full(np.inf)


def _highest(values: Array) -> Array:
    return np.maximum.reduce(values, 1)[:, None]


def _lowest_cap(racks: Racks) -> Array:
    """The cap with which a rack is being powered off is not a throttle."""
    on = racks.powered & (racks.enable > 0)
    return np.minimum.reduce(choose(on, racks.power_cap, racks.p.no_cap), 1)[:, None]


class ItTotals(Equipment):
    kind = "it"
    one_per = "plant"
    points = (
        measurement("power", POWER, "All racks, network racks included"),
        measurement(
            "lowest_cap",
            SHARE,
            "The lowest power cap on a rack that is on, and is meant to be",
            lambda e: _lowest_cap(e.parts[0]),
        ),
        measurement(
            "max_inlet_temp",
            TEMPERATURE,
            "The warmest rack inlet",
            lambda e: _highest(e.parts[0].inlet_temp),
        ),
        measurement(
            "max_gpu_temp", TEMPERATURE, "The hottest GPU", lambda e: _highest(e.parts[0].gpu_temp)
        ),
        measurement(
            "max_cold_temp",
            TEMPERATURE,
            "The warmest cold aisle",
            lambda e: _highest(e.parts[2].cold_temp),
        ),
    )

    def connect(self, racks: Racks, network: NetworkRacks, aisles: Aisles) -> None:
        """Name what it sums."""
        self.parts = (racks, network, aisles)

    def meter(self) -> None:
        """Add up their power."""
        self.power = total(self.parts[0].power) + total(self.parts[1].power)
