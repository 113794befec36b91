"""A chilled-water loop for the air coils alone, where the primary water is too warm for them.

It is one mixed volume, with one chiller that holds it at `supply_temp` as far as its capacity
allows. That chiller stops with its feed, and starts at full capacity `restart_delay` after power
returns. Limits: its pumps never stop, and its capacity and efficiency do not change with the
weather.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant import fluids
from plant.arrays import Array, Parameters, limit
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, key
from plant.units import COOLING, NUMBER, POWER, TEMPERATURE, TIME, VOLUME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec


class AirLoopSpec(Section):
    """The coils' own loop, where `air.loop` is `own`."""

    supply_temp: float = key("18 degC", "Its set point.", TEMPERATURE, "2 degC", "40 degC")
    capacity: float | None = key(
        AUTO, "Of its chiller. Auto: 125% of the coils'.", COOLING, "0.1 kW", "200 MW"
    )
    volume: float | None = key(
        AUTO, "Pipes and buffer tank. Auto: 15 min of the coils' flow.", VOLUME, "10 L", "1e5 m3"
    )
    cop: float = key("4", "Cooling per electrical power.", NUMBER, "1", "30")
    restart_delay: float = key("10 min", "From the return of power.", TIME, "0 s", "48 h")
    feed: Feed = feed_key("generator", "its chiller")


class AirLoop(Fans):
    kind = "air_loop"
    section = "air_loop"
    one_per = "plant"
    outdoors = True
    failure = "its chiller stops"
    stops = "its chiller stopped"
    points = (
        status("running", "Its chiller has power and no fault"),
        measurement("supply_temp", TEMPERATURE, "Water to the coils"),
        measurement("cooling", COOLING, "Heat taken by its chiller"),
        measurement("power", POWER, "Electrical power"),
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return super().unit_names(spec) if spec.air.loop == "own" else []

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.fan_restart, p.water = p.restart_delay, fluids.heat_per_volume(p.supply_temp + 4)
        p.mass = self.zeros()
        self.supply_temp, self.cooling = p.supply_temp.copy(), self.zeros()

    def size(self, capacity: Array, flow: Array) -> None:
        """Size what is left at auto for all the coils together."""
        self.p.fill("capacity", 1.25 * capacity)
        self.p.fill("volume", 900 * flow)
        self.p.mass = self.p.volume * self.p.water

    def rated_power(self) -> Array:
        return self.p.capacity / self.p.cop

    def cool(self, heat: Array, now: Array, dt: Array | float) -> Array:
        """Run the chiller against the coils' `heat` [W]. Returns what it leaves."""
        p = self.p
        wanted = heat + p.mass * (self.supply_temp - p.supply_temp) / dt
        self.cooling = limit(wanted, 0.0, np.where(self.turning_from <= now, p.capacity, 0.0))
        self.power = self.cooling / p.cop
        return heat - self.cooling

    def step(self, heat: Array, now: Array, dt: Array) -> None:
        """Warm or cool the water."""
        self.supply_temp = self.supply_temp + self.cool(heat, now, dt) * dt / self.p.mass

    def stored_heat(self) -> Array:
        return self.p.mass * self.supply_temp
