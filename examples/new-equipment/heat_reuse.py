"""An example of a new kind of equipment: exchangers that give the return's heat to a neighbour.

Each takes an equal share of the return, and cools it toward the neighbour's water:

    q = min(capacity, effectiveness × w Q (T − sink_temp))

To try it, copy it to `plant/`, and in `plant/plant_spec.py` add `HeatReuse` at the end of `KINDS`
and `heat_reuse: HeatReuseSpec = section("Exchangers that sell heat.")` to `PlantSpec`.
"""

from __future__ import annotations

from plant.arrays import Array, limit
from plant.auxiliary import Auxiliary
from plant.equipment import Feed, feed_key, measurement
from plant.spec import Section, key
from plant.units import COOLING, POWER, SHARE, TEMPERATURE


class HeatReuseSpec(Section):
    """Exchangers that sell heat."""

    count: int = key(0, "Exchangers.", None, 0, 99, per_unit=False)
    capacity: float = key("500 kW", "The most that each is asked for.", COOLING, "1 kW", "50 MW")
    effectiveness: float = key("80%", "Of each exchanger.", SHARE, "0%", "100%")
    sink_temp: float = key("28 degC", "The neighbour's water.", TEMPERATURE, "2 degC", "70 degC")
    pump_power: float = key("5 kW", "On the neighbour's side.", POWER, "0 kW", "1 MW")
    feed: Feed = feed_key("utility", "its pump")


class HeatReuse(Auxiliary):
    kind = "heat_reuse"
    section = "heat_reuse"
    failure = "its pump stops"
    points = (
        measurement("cooling", COOLING, "Heat given to the neighbour"),
        measurement("power", POWER, "Pump power"),
    )

    def rated_power(self) -> Array:
        return self.p.pump_power

    def step(self, flow: Array, temp: Array, water: Array, dt: Array | float) -> None:
        p, running = self.p, self.fed & ~self.failed
        able = p.effectiveness * water * flow / len(self.names) * (temp - p.sink_temp)
        self.cooling, self.power = limit(able, 0.0, p.capacity) * running, p.pump_power * running
