"""Cooling towers, and the condenser water that they share with water-cooled chillers.

The condenser water is one mixed volume at the temperature that enters the condensers. The chillers
warm it by their cooling and their power, Q, and the towers whose fans turn take

    K (T + Q / W − wet bulb),    K = capacity / (approach + range),    W = capacity / range

so at their rating the water leaves `approach` above the wet bulb. Fans slow so as not to go below
`min_temp`. Limits: this is linear in the wet bulb, which is fair within about 10 K of the rating.
A tower without fans does nothing, and make-up water never runs out.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.arrays import TINY, Array, Parameters, limit, total
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, Source, key
from plant.units import COOLING, DIFFERENCE, POWER, SHARE, TEMPERATURE, TIME, VOLUME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

_WATER = 4.16e6  # J/(m³·K), at 30 °C


class TowerSpec(Section):
    """The cooling towers, where the chillers are of the kind `water_cooled`."""

    count: int = key(4, "Tower cells.", None, 1, 99, per_unit=False)
    capacity: float | None = key(
        AUTO, "Each one's. Auto: together, 120% of the chillers'.", COOLING, "1 kW", "500 MW"
    )
    approach: float = key("4 K", "Leaving water above the wet bulb.", DIFFERENCE, "1 K", "20 K")
    range: float = key("5.5 K", "Of the water, at capacity.", DIFFERENCE, "1 K", "20 K")
    volume: float | None = key(
        AUTO, "Each one's basin and pipes. Auto: 5 min of its flow.", VOLUME, "10 L", "1e5 m3"
    )
    min_temp: float = key("18 degC", "The coldest that it goes.", TEMPERATURE, "5 degC", "40 degC")
    rated_temp: float = key(
        "29.4 degC",
        "Condenser water at the chillers' rating.",
        *(TEMPERATURE, "10 degC", "50 degC"),
        Source("B", "AHRI 550/590"),
        per_unit=False,
    )
    max_temp: float = key(
        "40 degC",
        "Condenser water that trips them.",
        TEMPERATURE,
        "20 degC",
        "70 degC",
        per_unit=False,
    )
    fan_power: float = key("1%", "Of the fans, against its capacity.", SHARE, "0%", "20%")
    pump_power: float = key("1.5%", "Of its pump, against its capacity.", SHARE, "0%", "20%")
    fan_restart: float = key("15 s", "From power on until the fans turn.", TIME, "0 s", "2 h")
    feed: Feed = feed_key("generator", "the towers")


class Towers(Fans):
    kind = "tower"
    section = "towers"
    outdoors = True
    failure = "its fans stop"
    wear = "its fill scales"
    points = (
        status("running", "The fans are on"),
        measurement("cooling", COOLING, "Heat given to the air"),
        measurement(
            "leaving_temp", TEMPERATURE, "Water to the condensers", lambda e: e.full(e.temp)
        ),
        measurement("power", POWER, "Fan and pump power"),
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return super().unit_names(spec) if spec.chillers.kind == "water_cooled" else []

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.cooling = self.zeros()
        self.temp = p.rated_temp[:, :1].copy()

    def size(self, chiller_capacity: Array) -> None:
        """Size what is left at auto for all the chillers together."""
        p = self.p
        p.fill("capacity", 1.2 * chiller_capacity / p.shape[1])
        p.fill("volume", 300 * p.capacity / (p.range * _WATER))
        p.mass, p.rate = total(p.volume) * _WATER, total(p.capacity / p.range)
        p.conductance = p.capacity / (p.approach + p.range)

    def rated_power(self) -> Array:
        return self.p.capacity * (self.p.fan_power + self.p.pump_power)

    def step(self, heat: Array, wet_bulb: Array, now: Array, dt: Array | float) -> None:
        """Take the chillers' `heat` [W]. The step is implicit, so a very long one is steady."""
        p, turning = self.p, self.turning_from <= now
        each, inertia = p.conductance * self.health * turning, p.mass / dt
        coldest = wet_bulb - heat / p.rate
        free = (inertia * self.temp + heat + total(each) * coldest) / (inertia + total(each))
        unaided = self.temp + heat / inertia
        temp = np.minimum(np.maximum(free, p.min_temp[:, :1]), np.maximum(unaided, free))
        self.cooling = (heat - inertia * (temp - self.temp)) * each / (total(each) + TINY)
        used = limit(self.cooling / (each * np.maximum(temp - coldest, 0.0) + 1.0), 0.0, 1.0)
        self.power = p.capacity * (p.fan_power * used**3 + p.pump_power * turning)
        self.temp = temp
