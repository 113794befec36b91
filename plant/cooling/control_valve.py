"""Valves that a site names: two-way, three-way and check valves, and a minimum-flow bypass.

Fully open, a valve loses `pressure_drop` at `flow`. At a position x it passes, at that pressure,

    x  if it is linear,    50^(x − 1)  if it is equal percentage,

of that flow, and it closes onto its seat over the last 2% of its travel. A three-way valve is two
linear valves that move against each other: its position is that of its first way.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from plant.base.arrays import slew
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, Spec, key
from plant.base.units import FLOW, PRESSURE, SHARE, TIME
from plant.cooling.fluid import Fluids
from plant.equipment import Equipment, Feed, Point, command, feed_key, measurement
from plant.solver.network import Links, Steps
from plant.solver.records import Port, constant, state

_RANGEABILITY, _SEATING = 50.0, 0.02
_FAIL_POSITIONS = np.array([np.nan, 1.0, 0.0])
_FLOW = Point("flow", "measurement", FLOW, "Water flow; negative if it is the other way", -1e9, 1e9)


class CheckValveSpec(Spec):
    """A valve that lets water go only `from` one node `to` the other."""

    flow: float | None = key(
        AUTO, "For pressure_drop. Auto: its loop's design flow.", FLOW, "0.001 L/s", "50 m3/s"
    )
    pressure_drop: float = key("10 kPa", "Fully open.", PRESSURE, "0.01 kPa", "2000 kPa")


class ControlValveSpec(CheckValveSpec):
    """A valve with an actuator. With no `feed`, that always has power."""

    position: float = key("100%", "Where it stands unless it is commanded.", SHARE, "0%", "100%")
    characteristic: Literal["linear", "equal_percentage"] = key("linear", "Flow against position.")
    stroke_time: float = key("60 s", "From shut to open.", TIME, "0.1 s", "30 min")
    fail_position: Literal["last", "open", "shut"] = key("last", "Its position without power.")
    feed: Feed = feed_key("cooling_ups", "its actuator")


class BypassSpec(ControlValveSpec):
    """A valve from the supply to the return, which keeps its loop's chillers above `min_flow`."""

    flow: float | None = key(
        AUTO, "Fully open. Auto: 150% of all its chillers' min_flow.", FLOW, "0.001 L/s", "50 m3/s"
    )
    pressure_drop: float | None = key(  # type: ignore[assignment]
        AUTO, "At that flow. Auto: its loop's dp_setpoint.", PRESSURE, "0.01 kPa", "2000 kPa"
    )
    position: float = key("0%", "Where it stands unless it is commanded.", SHARE, "0%", "100%")


class CheckValves(Equipment):
    kind = "check_valve"
    failure = "sticks shut"
    points = (_FLOW,)

    spec = CheckValveSpec
    derived = ("resistance",)
    ports = {"link": Port(one_way=True)}

    flow = state()

    def size_for_loop(self) -> None:
        self.p.fill("flow", self.related("fluid", Fluids).design_flow)
        self.p.resistance = self.p.pressure_drop / self.p.flow**2


class ControlValves(Equipment):
    kind = "control_valve"
    failure = "sticks where it is"
    points = (
        _FLOW,
        measurement("position", SHARE, "Actuator position"),
        command("position_setpoint", "Position to go to", SHARE, 100),
        command("shutoff", "Shut the valve, whatever the set point"),
        Point("dp", "measurement", PRESSURE, "Pressure across the valve", -5e3, 5e3),
    )

    spec = ControlValveSpec
    derived = ("resistance", "unpowered_position")
    ports = {"link": Port(), "other_way": Port()}

    flow, dp, position, position_setpoint, shutoff = (state() for _ in range(5))
    mean_position = constant()

    def size_for_loop(self) -> None:
        p = self.p
        p.fill("flow", self.related("fluid", Fluids).design_flow)
        p.resistance = p.pressure_drop / p.flow**2
        p.unpowered_position = _FAIL_POSITIONS[p.fail_position]
        self.position = self.position_setpoint = p.position


@formula
def _set(link: Any, p: Any, position: float) -> None:
    link.shut = link.closed = position <= 0
    if not link.shut:
        share = position
        if p.characteristic == 1:
            share = _RANGEABILITY ** (position - 1) * min(position / _SEATING, 1.0)
        link.resistance = p.resistance / max(share, 1e-6) ** 2


@kernel(Stage.ACTUATE)
def check(valve: CheckValves, link: Links) -> None:
    """The solver keeps its flow from reversing."""
    link.resistance, link.shut = valve.p.resistance, valve.failed
    link.closed = valve.failed


@kernel(Stage.ACTUATE)
def move_actuator(valve: ControlValves, link: Links, step: Steps) -> None:
    """Move towards the set point or, without power, to the fail position."""
    p = valve.p
    target = min(valve.position_setpoint, 1 - valve.shutoff) if valve.fed else p.unpowered_position
    if valve.failed or math.isnan(target):
        target = valve.position
    valve.position, mean = slew(valve.position, target, p.stroke_time, step.dt)
    valve.mean_position = valve.position if step.steady else mean
    _set(link, p, valve.mean_position)


@kernel(Stage.ACTUATE)
def move_other_way(valve: ControlValves, other_way: Links) -> None:
    """A three-way valve's second way opens as its first shuts."""
    _set(other_way, valve.p, 1 - valve.mean_position)


@kernel(Stage.METER)
def meter_check_valve(valve: CheckValves, link: Links) -> None:
    """Take the flow [m³/s]."""
    valve.flow = link.flow


@kernel(Stage.METER)
def meter(valve: ControlValves, link: Links) -> None:
    """Take the flow [m³/s] and the pressure [Pa], of its first way if it has two."""
    valve.flow, valve.dp = link.flow, link.dp
