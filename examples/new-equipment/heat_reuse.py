"""An example of a new kind of equipment: exchangers that give the return's heat to a neighbour.

Each takes an equal share of the return, and cools it toward the neighbour's water:

    q = min(capacity, effectiveness × rho_cp × flow × (T − sink_temp))

To try it, copy it to `plant/cooling/`. In `plant/graph/kinds.py`, add `HeatReuse` at the end of
`KINDS`. For short sites, add a section to `PlantSpec` in `plant/standard/spec.py`:
`heat_reuse: HeatReuseSpec = section("Sell heat.")`.
"""

from __future__ import annotations

from plant.base.arrays import Array
from plant.base.kernels import Stage, kernel
from plant.base.spec import Spec, key
from plant.base.units import COOLING, POWER, SHARE, TEMPERATURE
from plant.cooling.auxiliary import Auxiliary
from plant.equipment import Feed, feed_key, measurement
from plant.solver.network import Links, warm


class HeatReuseSpec(Spec):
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

    spec = HeatReuseSpec

    def rated_power(self) -> Array:
        return self.p.pump_power


@kernel(Stage.PASS)
def cool(exchanger: HeatReuse, link: Links) -> None:
    """Take heat [W] from its share of the return, while its pump runs."""
    p, running = exchanger.p, exchanger.fed and not exchanger.failed
    able = p.effectiveness * link.rho_cp * link.flow * (link.entering_temp - p.sink_temp)
    exchanger.cooling = min(max(able, 0.0), p.capacity) * running
    exchanger.power = p.pump_power * running
    warm(link, -exchanger.cooling)
