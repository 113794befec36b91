"""The pump and the isolation valve of each chiller.

The tanks decouple these pumps from the hall, so each sees only its own evaporator and valve. With
a parabolic curve and the affinity laws, its flow at speed n and valve position x is

    flow = rated flow × n / √(1 − a + a / x²)

where a is the open valve's share of the circuit's resistance, the pump's own included. A check
valve stops a dead pump from being driven backwards, and the drive picks the speed that gives the
set flow. Limits: the headers that the chillers share have no resistance.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from plant.arrays import TINY, Array, Parameters, slew
from plant.chiller import Chillers
from plant.compiled import Common, each_unit
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, key
from plant.units import FLOW, POWER, PRESSURE, SHARE, TIME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

VALVE_SHARE = 0.02


class ChillerPumpSpec(Section):
    """The pump and isolation valve that each chiller has."""

    flow: float | None = key(
        AUTO,
        "At full speed. Auto: 125% of the chiller's flow at capacity.",
        *(FLOW, "0.01 L/s", "20 m3/s"),
    )
    head: float = key("120 kPa", "At that flow.", PRESSURE, "0 kPa", "1000 kPa")
    efficiency: float = key("75%", "From the wire to the water.", SHARE, "20%", "100%")
    ramp_time: float = key("10 s", "Between rest and full speed.", TIME, "0.1 s", "30 min")
    valve_stroke_time: float = key("30 s", "From shut to open.", TIME, "0.1 s", "30 min")
    runs: Literal["with_chiller", "when_enabled"] = key(
        "with_chiller",
        "With `when_enabled` it keeps running while its chiller waits to restart, which sends "
        "warm return straight into the supply.",
    )
    feed: Feed = feed_key("generator", "the chillers' pumps and valves")


class ChillerPumps(Equipment):
    kind = "evap_pump"
    section = "chiller_pumps"
    failure = "stops"
    points = (
        status("running", "The pump is on"),
        measurement("speed", SHARE, "Speed"),
        command("flow_setpoint", "Flow to hold through the chiller", FLOW, 20000),
        measurement("valve_position", SHARE, "The chiller's isolation valve"),
        measurement("power", POWER, "Electrical power"),
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return cls.numbered(spec.chillers.count)

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.ignores_chiller = p.runs == 1
        self.running, self.tripped = self.full(True), self.full(False)
        self.flow_setpoint = self.zeros()
        self.speed = self.zeros()
        self.valve_position = self.zeros()
        self.flow = self.zeros()

    def size(self, chiller_flow: Array) -> None:
        """Size what is left at auto for the chiller's flow at capacity."""
        self.p.fill("flow", 1.25 * chiller_flow)

    def rated_power(self) -> Array:
        return self.p.flow * self.p.head / self.p.efficiency

    def settle(self, chillers: Chillers) -> None:
        """Run at the set flow wherever the chiller calls for it."""
        self.step(chillers, np.full((len(self.speed), 1), np.inf))

    def step(self, chillers: Chillers, dt: Array) -> None:
        """Move the speeds and the valves, and find the flows."""
        p = self.p
        self.running, self.speed, self.valve_position, self.flow, self.power = _pump(
            *(chillers.calling, chillers.enable, self.fed, self.failed, self.tripped),
            *(self.flow_setpoint, self.speed, self.valve_position, dt),
            *(p.ignores_chiller, p.flow, p.head, p.efficiency, p.ramp_time, p.valve_stroke_time),
        )

    def warmed(self, temp: Array, water: Array) -> Array:
        """The temperature of water that arrives at `temp`, after the pump's heat."""
        return _warmed(self.power, self.flow, temp, water)

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where


@each_unit
def _pump(
    calling: bool, enable: float, fed: bool, failed: bool, tripped: bool,
    flow_setpoint: float, speed: float, position: float, dt: Common,
    ignores_chiller: bool, rated_flow: float, head: float, efficiency: float,
    ramp_time: float, stroke_time: float,
) -> tuple[bool, float, float, float, float]:  # fmt: skip
    """Whether one runs, its new speed and valve position, and its flow and power over the step."""
    called = calling | (ignores_chiller & (enable > 0))
    running = called & fed & (not (failed | tripped))
    speed, n = slew(speed, np.minimum(flow_setpoint / rated_flow, 1.0) * running, ramp_time, dt)
    position, x = slew(position, 1.0 * called if fed else position, stroke_time, dt)
    flow = rated_flow * n * x / np.sqrt(VALVE_SHARE + (1 - VALVE_SHARE) * x**2)
    return running, speed, position, flow, flow * head * n**2 / efficiency


@each_unit
def _warmed(power: float, flow: float, temp: Common, water: Common) -> float:
    return temp + power / (flow * water + TINY)
