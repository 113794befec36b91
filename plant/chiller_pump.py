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

from plant.arrays import TINY, Array, Memo, Parameters, choose, slew
from plant.chiller import Chillers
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
        self._duty = Memo(self._work)
        self._rise = Memo(lambda power, flow, water: power / (flow * water + TINY))
        self._orders = Memo(self._obey)
        self.running, self.tripped = self.full(True), self.full(False)
        self.flow_setpoint = self.zeros()
        self.speed = self.zeros()
        self.valve_position = self.zeros()
        self.flow = self.zeros()

    def size(self, chiller_flow: Array) -> None:
        """Size what is left at auto for the chiller's flow at capacity."""
        self.p.fill("flow", 1.25 * chiller_flow)

    def _targets(self, chillers: Chillers) -> tuple[Array, Array]:
        """The speed and the valve position to make for."""
        inputs = (
            chillers.calling,
            chillers.enable,
            self.fed,
            self.failed | self.tripped,
            self.flow_setpoint,
        )
        called, self.running, speed = self._orders(*inputs)
        return speed, choose(self.fed, called, self.valve_position)

    def _obey(
        self, calling: Array, enable: Array, fed: Array, failed: Array, flow: Array
    ) -> tuple[Array, Array, Array]:
        called = calling | (self.p.ignores_chiller & (enable > 0))
        running = called & fed & ~failed
        return 1.0 * called, running, np.minimum(flow / self.p.flow, 1.0) * running

    def settle(self, chillers: Chillers) -> None:
        """Run at the set flow wherever the chiller calls for it."""
        self.speed, self.valve_position = self._targets(chillers)
        self._pump(self.speed, self.valve_position)

    def step(self, chillers: Chillers, dt: Array) -> None:
        """Move the speeds and the valves, and find the flows."""
        p = self.p
        speed, position = self._targets(chillers)
        self.speed, speed = slew(self.speed, speed, p.ramp_time, dt)
        self.valve_position, position = slew(self.valve_position, position, p.valve_stroke_time, dt)
        self._pump(speed, position)

    def _pump(self, speed: Array, position: Array) -> None:
        self.flow, self.power = self._duty(speed, position)

    def _work(self, speed: Array, position: Array) -> tuple[Array, Array]:
        p = self.p
        flow = p.flow * speed * position / np.sqrt(VALVE_SHARE + (1 - VALVE_SHARE) * position**2)
        return flow, flow * p.head * speed**2 / p.efficiency

    def warmed(self, temp: Array, water: Array) -> Array:
        """The temperature of water that arrives at `temp`, after the pump's heat."""
        return temp + self._rise(self.power, self.flow, water)

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where
