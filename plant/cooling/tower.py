"""Cooling towers, and the condenser water that they share with water-cooled chillers.

The condenser water is one mixed volume at the temperature that enters the condensers. The chillers
warm it by their cooling and their power, Q, and the towers whose fans turn take

    K (T + Q / W − wet bulb),    K = capacity / (approach + range),    W = capacity / range

so at their rating the water leaves `approach` above the wet bulb. Fans slow so as not to go below
`min_temp`. Limits: this is linear in the wet bulb, which is fair within about 10 K of the rating.
A tower without fans does nothing, and make-up water never runs out.
"""

from __future__ import annotations

from typing import Any

from plant.base.arrays import FOREVER, TINY, Array, Parameters, total
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key
from plant.base.units import COOLING, DIFFERENCE, POWER, SHARE, TEMPERATURE, TIME, VOLUME
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.site_points import Outdoors
from plant.solver.network import Steps
from plant.solver.records import Table, constant, state, subtotal

_WATER = 4.16e6  # J/(m³·K), at 30 °C


class TowerSpec(Spec):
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
        measurement("leaving_temp", TEMPERATURE, "Water to the condensers"),
        measurement("power", POWER, "Fan and pump power"),
    )

    spec = TowerSpec
    derived = ("conductance",)
    leaving_temp = state()

    def derive(self, p: Parameters) -> None:
        self.restart_time = p.fan_restart
        self.basin: Basins = self.data[Basins]

    def size(self, chiller_capacity: Array) -> None:
        """Size what is left at auto for the chillers' total capacity [W]."""
        p, basin = self.p, self.basin
        p.fill("capacity", 1.2 * chiller_capacity / p.shape[1])
        p.fill("volume", 300 * p.capacity / (p.range * _WATER))
        p.conductance = p.capacity / (p.approach + p.range)
        basin.mass, basin.capacity_rate = total(p.volume) * _WATER, total(p.capacity / p.range)
        basin.min_temp, basin.temp = p.min_temp[:, :1], p.rated_temp[:, :1]

    def rated_power(self) -> Array:
        return self.p.capacity * (self.p.fan_power + self.p.pump_power)

    def settle(self, heat: Array) -> None:
        """Find the steady state for the chillers' `heat` [W], by one very long implicit step."""
        self.basin.heat = heat
        self.data.run(Stage.REJECT, dt=FOREVER)


class Basins(Table):
    """The condenser water that a plant's towers share."""

    kind = "basin"

    temp, mass, capacity_rate, min_temp = state(), constant(), constant(), constant()
    heat, conductance = subtotal(Stage.INFLOW, saved=False), subtotal(Stage.REJECT, saved=False)
    """What the chillers give it [W], and the K of the towers that turn [W/K]."""
    coldest, cooling = constant(), constant()
    """The temperature [°C] that those towers cool it towards, and the heat [W] that they take."""


@formula
def _conductance(tower: Any, now: float) -> float:
    return tower.p.conductance * tower.health if tower.turning_from <= now else 0.0


@kernel(Stage.REJECT)
def offer(tower: Towers, basin: Basins, step: Steps) -> None:
    """Count a tower whose fans turn."""
    basin.conductance += _conductance(tower, step.now)


@kernel(Stage.REJECT)
def cool_basin(basin: Basins, weather: Outdoors, step: Steps) -> None:
    """Step the water's temperature [°C], with the fans slowed so as not to go below `min_temp`."""
    inertia, basin.coldest = (
        basin.mass / step.dt,
        weather.wet_bulb - basin.heat / basin.capacity_rate,
    )
    free = inertia * basin.temp + basin.heat + basin.conductance * basin.coldest
    free /= inertia + basin.conductance
    temp = min(max(free, basin.min_temp), max(basin.temp + basin.heat / inertia, free))
    basin.cooling, basin.temp = basin.heat - inertia * (temp - basin.temp), temp


@kernel(Stage.REJECT)
def share(tower: Towers, basin: Basins, step: Steps) -> None:
    """Take its part of that heat [W], and draw the power of its fans and its pump."""
    p, own = tower.p, _conductance(tower, step.now)
    tower.cooling, tower.leaving_temp = basin.cooling * own / (basin.conductance + TINY), basin.temp
    used = min(max(tower.cooling / (own * max(basin.temp - basin.coldest, 0.0) + 1.0), 0.0), 1.0)
    pumping = p.pump_power if tower.turning_from <= step.now else 0.0
    tower.power = p.capacity * (p.fan_power * used**3 + pumping)
