"""Dry coolers, one ahead of each chiller, which then only trims what they leave.

Each is a counterflow coil in the yard's air. At its rating it takes `capacity` from the chiller's
design flow and leaves the water `approach` above the air. Its fans slow so as not to cool below the
chiller's set point, and their power goes as the cube of the share of its ability that is used.

Limits: it holds no water and does not freeze, and it is bypassed when the air is the warmer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant import heat
from plant.arrays import TINY, Array, Parameters, limit
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.log import Log
from plant.spec import Section, key
from plant.units import COOLING, DIFFERENCE, POWER, SHARE, TEMPERATURE, TIME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec


class DryCoolerSpec(Section):
    """A dry cooler ahead of each chiller. With no capacity there are none."""

    capacity: float = key("0 kW", "Each one's, at its approach.", COOLING, "0 kW", "200 MW")
    approach: float = key("5 K", "Leaving water above the air.", DIFFERENCE, "1 K", "30 K")
    fan_power: float = key("2%", "At full speed, against its capacity.", SHARE, "0%", "20%")
    fan_restart: float = key("15 s", "From power on until the fans turn.", TIME, "0 s", "2 h")
    feed: Feed = feed_key("generator", "the dry coolers")


class DryCoolers(Fans):
    kind = "dry_cooler"
    section = "dry_coolers"
    outdoors = True
    failure = "its fans stop"
    wear = "its coil fouls"
    points = (
        status("running", "The fans are on"),
        measurement("cooling", COOLING, "Heat taken from the water"),
        measurement("capacity", COOLING, "The most that it could take now, at its design flow"),
        measurement("entering_temp", TEMPERATURE, "Water entering"),
        measurement("power", POWER, "Fan power"),
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return cls.numbered(spec.chillers.count if spec.dry_coolers.capacity else 0)

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.cooling, self.capacity, self.entering_temp = self.zeros(), self.zeros(), self.zeros()

    def size(self, flow: Array, water: Array) -> None:
        """Rate it at the design `flow`. The air then rises as much as the water falls."""
        p = self.p
        p.flow, p.rate, p.ua = flow, flow * water, p.capacity / p.approach
        p.water = water

    def rated_power(self) -> Array:
        return self.p.capacity * self.p.fan_power

    def cool(self, flow: Array, temp: Array, air: Array, setpoint: Array, now: Array) -> Array:
        """Cool `flow` that arrives at `temp`. Returns the temperature at which it leaves."""
        p, self.entering_temp = self.p, self.full(temp)
        drive = np.maximum(temp - air, 0.0) * (self.turning_from <= now)

        def most(flow: Array) -> Array:
            ua = p.ua * self.health / (0.5 + heat.film(flow / p.flow))
            return heat.transfer(ua, flow * p.water, p.rate) * drive

        self.capacity, able = most(p.flow), most(flow)
        self.cooling = limit(flow * p.water * (temp - setpoint), 0.0, able)
        self.power = p.fan_power * p.capacity * (self.cooling / (able + 1.0)) ** 3
        return temp - self.cooling / (flow * p.water + TINY)
