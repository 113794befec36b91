"""A chilled-water loop for the air coils alone, where the primary water is too warm for them.

It is one mixed volume, with one chiller that holds it at `supply_temp` as far as its capacity
allows. That chiller stops with its feed, and starts at full capacity `restart_delay` after power
returns. Limits: its pumps never stop, and its capacity and efficiency do not change with the
weather.
"""

from __future__ import annotations

from plant.base import fluids
from plant.base.arrays import Array, Parameters, limit
from plant.base.kernels import Stage, kernel
from plant.base.spec import AUTO, Spec, key
from plant.base.units import COOLING, NUMBER, POWER, TEMPERATURE, TIME, VOLUME
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.solver.network import Steps, message
from plant.solver.records import constant, state, subtotal


class AirLoopSpec(Spec):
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
    outdoors = removes_heat = True
    failure = "its chiller stops"
    points = (
        status("running", "Its chiller has power and no fault"),
        measurement("supply_temp", TEMPERATURE, "Water to the coils"),
        measurement("cooling", COOLING, "Heat taken by its chiller"),
        measurement("power", POWER, "Electrical power"),
    )

    spec = AirLoopSpec
    derived = ("rho_cp", "mass")
    supply_temp = state()
    heat = subtotal(Stage.HEAT, saved=False)
    stop_message = constant(message("its chiller stopped", "the feed is dead"))

    def derive(self, p: Parameters) -> None:
        p.rho_cp, p.mass = fluids.heat_per_volume(p.supply_temp + 4), self.zeros()
        self.supply_temp, self.restart_time = p.supply_temp, p.restart_delay

    def size_for_coils(self, capacity: Array, flow: Array) -> None:
        """Size what is left at auto for the coils' total `capacity` [W] and `flow` [m³/s]."""
        self.p.fill("capacity", 1.25 * capacity)
        self.p.fill("volume", 900 * flow)
        self.p.mass = self.p.volume * self.p.rho_cp

    def rated_power(self) -> Array:
        return self.p.capacity / self.p.cop

    def stored_heat(self) -> Array:
        return self.p.mass * self.supply_temp


@kernel(Stage.INFLOW)
def cool(loop: AirLoop, step: Steps) -> None:
    """Run the chiller against the coils' heat [W], and warm or cool the water by the rest."""
    p = loop.p
    wanted = loop.heat + p.mass * (loop.supply_temp - p.supply_temp) / step.dt
    loop.cooling = min(max(wanted, 0.0), p.capacity if loop.turning_from <= step.now else 0.0)
    loop.power = loop.cooling / p.cop
    if not step.steady:
        loop.supply_temp += (loop.heat - loop.cooling) * step.dt / p.mass
