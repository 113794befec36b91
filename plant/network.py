"""The air-cooled network rack in each row: a constant load that all goes to the hot aisle."""

from __future__ import annotations

import numpy as np

from plant.arrays import Array, Parameters, some
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.layout import Layout
from plant.log import Log
from plant.spec import Section, key
from plant.units import POWER, TEMPERATURE


class NetworkSpec(Section):
    """The air-cooled network equipment."""

    power: float = key("30 kW", "Network power in each row.", POWER, "0 kW", "2 MW")
    air_shutdown_temp: float = key(
        "55 degC", "The cold-aisle air that shuts it down.", TEMPERATURE, "25 degC", "150 degC"
    )
    serves: int = key(
        32, "Racks of its row that need it. Any others are cabled elsewhere.", None, 0, 32
    )
    feed: Feed = feed_key("ups", "the network racks")


class NetworkRacks(Equipment):
    kind = "network"
    section = "network"
    one_per = "row"
    points = (
        measurement("power", POWER, "Electrical power"),
        status("powered", "The rack is on"),
        command("enable", "Let the rack be on"),
    )
    failure = "loses power"

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.tripped = self.full(False)
        self.power = p.power.copy()
        self.enable = self.last_enable = self.full(1.0)

    def switch(self, now: Array, air_temp: Array) -> None:
        """Trip, obey, or lose or regain power."""
        trips = (air_temp >= self.p.air_shutdown_temp) & self.powered
        if not (some(trips) or some(self.enable != self.last_enable) or self.wakes(now)):
            return
        self.asleep_until = np.full(now.shape, np.inf)
        self.note(now, trips, "shut down", "intake air at {t:.1f} °C", t=air_temp)
        self.tripped = self.tripped | trips
        self.note(now, self.powered & ~self.fed, "lost power", "its feed is dead")
        self.note(now, self.powered & (self.enable == 0), "powered off", "it was told to")
        self.powered = self.fed & ~(self.failed | self.tripped) & (self.enable > 0)
        self.last_enable = self.enable

    def reaches(self, layout: Layout, in_last_step: bool = False) -> Array:
        """Which racks have their network now, or had it during the last step."""
        up = self.power == self.p.power if in_last_step else self.powered | (self.p.power == 0)
        elsewhere = np.arange(layout.racks) % layout.racks_per_row >= layout.per_rack(self.p.serves)
        return elsewhere | layout.per_rack(up)

    def step(self) -> None:
        """Draw power."""
        self.power = self.p.power * self.powered

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where
