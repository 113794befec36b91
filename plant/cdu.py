"""The coolant distribution unit in each rack, and the glycol loop that it drives.

A counterflow plate exchanger passes heat from the rack's loop to the primary water. Its UA comes
from the rating (`capacity` at `approach`, with `rated_flow` on both sides) and falls with either
flow. The loop has two masses: the rack's cold plates at the outlet temperature, and the coolant in
the CDU, hoses and manifolds at the inlet temperature (equations in `heat.Loop`).

Limits: the pump gives the rack's set flow or, once stopped, none; there is no thermosiphon. The
exchanger's own metal and primary water hold no heat.
"""

from __future__ import annotations

import numpy as np

from plant import fluids, heat
from plant.arrays import Array, Memo, Parameters, slew
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.log import Log
from plant.rack import Racks
from plant.roots import bisect
from plant.spec import Section, Source, key
from plant.units import (
    COOLING,
    DIFFERENCE,
    FLOW,
    POWER,
    PRESSURE,
    SHARE,
    TEMPERATURE,
    TIME,
    VOLUME,
)


class CduSpec(Section):
    """The CDU in each rack."""

    supply_temp: float = key(
        "32 degC", "Set point of the coolant entering the rack.", TEMPERATURE, "5 degC", "70 degC"
    )
    capacity: float = key(
        "250 kW",
        "Heat passed at the rated approach and flow.",
        *(COOLING, "1 kW", "10 MW"),
        Source("B", "in-rack CDU specifications"),
    )
    approach: float = key(
        "8 K", "Rated coolant supply above primary supply.", DIFFERENCE, "0.5 K", "40 K"
    )
    rated_flow: float = key(
        "300 L/min", "Flow on each side at the rating.", FLOW, "1 L/min", "20000 L/min"
    )
    pressure_drop: float = key(
        "100 kPa", "Primary side, at the rated flow.", PRESSURE, "0 kPa", "1000 kPa"
    )
    volume: float = key(
        "80 L", "Coolant in the CDU, hoses and manifolds.", VOLUME, "0.5 L", "10 m3"
    )
    glycol: float = key(
        "25%",
        "Propylene glycol in the coolant, by volume.",
        *(SHARE, "0%", "60%"),
        Source("B", "PG25, the usual coolant"),
    )
    pump_power: float = key("1 kW", "Its pump, all as heat to the coolant.", POWER, "0 kW", "50 kW")
    pump_ramp: float = key("5 s", "For its pump to start or stop.", TIME, "0.1 s", "10 min")
    feed: Feed = feed_key("cooling_ups", "the CDUs' pumps")


class Cdus(Equipment):
    kind = "cdu"
    section = "cdus"
    one_per = "rack"
    failure = "its pump stops"
    points = (
        measurement("supply_temp", TEMPERATURE, "Coolant to the rack"),
        command("supply_setpoint", "Coolant temperature to hold", TEMPERATURE, 70),
        measurement("return_temp", TEMPERATURE, "Coolant from the rack"),
        measurement("flow", FLOW, "Coolant flow"),
        measurement("cooling", COOLING, "Heat passed to the primary water"),
        measurement("power", POWER, "Pump power"),
        status("running", "The pump is on"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.coolant = fluids.heat_per_volume(p.supply_temp + 6, p.glycol)
        p.mass = p.volume * p.coolant
        # With equal flows the temperature difference is the approach all along the plates.
        p.ua = p.capacity / p.approach
        p.resistance = p.pressure_drop / p.rated_flow**2
        self._coolant_film = Memo(lambda flow: heat.film(flow / p.rated_flow))
        self._loop = Memo(lambda plates, flow, dt: heat.Loop(plates, p.mass, flow * p.coolant, dt))
        self.supply_setpoint = p.supply_temp.copy()
        self.speed = self.full(1.0)
        self.power = p.pump_power.copy()
        self.flow = self.zeros()
        self.cooling = self.zeros()
        self.supply_temp = self.zeros()
        self.return_temp = self.zeros()

    @property
    def running(self) -> Array:
        return self.fed & ~self.failed

    def exchanger(self, flow: Array, primary_flow: Array, water: Array) -> Array:
        """Heat passed per kelvin of coolant return above primary supply [W/K]."""
        p = self.p
        ua = p.ua / (self._coolant_film(flow) + heat.film(primary_flow / p.rated_flow))
        return heat.transfer(ua, flow * p.coolant, primary_flow * water)

    def needed_flow(
        self, rack_heat: Array, flow: Array, water_temp: Array, water: Array, most: Array
    ) -> Array:
        """The primary flow, up to `most`, that holds the set point in steady state."""
        p = self.p
        drive = p.supply_temp + rack_heat / (flow * p.coolant) - water_temp
        duty = rack_heat + p.pump_power
        needed = bisect(lambda q: self.exchanger(flow, q, water) * drive - duty, 0 * most, most)
        return np.where(duty > 0, needed, 0.0)

    def settle(self, racks: Racks, primary_flow: Array, water_temp: Array, water: Array) -> Array:
        """Solve the steady temperatures. Returns the racks that have none short of slow-down.

        Those start at the set point instead.
        """
        p = self.p
        self.flow = racks.p.flow.copy()
        duty = racks.liquid_heat + self.power
        exchanger = self.exchanger(self.flow, primary_flow, water)
        rise = racks.liquid_heat / (self.flow * p.coolant)
        outlet = water_temp + duty / exchanger
        too_hot = outlet + racks.gpu_rise > racks.p.slow_down_temp
        design = np.maximum(p.supply_temp, water_temp) + rise
        self.return_temp = np.where(too_hot | (duty == 0), design, outlet)
        self.supply_temp = self.return_temp - rise
        self.cooling = exchanger * (self.return_temp - water_temp)
        racks.set_coolant(self.supply_temp, self.return_temp)
        return too_hot

    def step(
        self, racks: Racks, primary_flow: Array, water_temp: Array, water: Array, dt: Array
    ) -> None:
        """Carry the racks' heat round their loops and into the primary water."""
        p = self.p
        running = self.running
        self.speed, speed = slew(self.speed, running, p.pump_ramp, dt)
        self.flow = racks.flow = racks.p.flow * speed
        self.power = p.pump_power * running
        exchanger = self.exchanger(self.flow, primary_flow, water)
        hot, cold = (
            heat.Node(self.return_temp, racks.liquid_heat),
            heat.Node(self.supply_temp, self.power),
        )
        loop = self._loop(racks.p.thermal_mass, self.flow, dt)
        outlet, inlet, mean_outlet, _ = loop.step(hot, cold, exchanger, water_temp)
        self.cooling = exchanger * (mean_outlet - water_temp)
        racks.warming = (outlet - self.return_temp) / dt
        self.supply_temp, self.return_temp = inlet, outlet
        racks.set_coolant(inlet, outlet)

    def stored_heat(self) -> Array:
        return self.p.mass * self.supply_temp
