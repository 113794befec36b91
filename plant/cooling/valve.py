"""The pressure-independent valve at each rack.

The actuator's position sets a flow, `position × max_flow`, which a regulator holds while the
pressure across the valve is in range. Outside it the regulator is at a stop and the valve is a
fixed orifice:

    flow = set flow × √(dp / min_dp)  below the range,   set flow × √(dp / max_dp)  above it

A check valve on the return keeps the flow from reversing. Limits: the regulator is ideal; a real
one holds about ±5%.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from pydantic import model_validator

from plant.base.arrays import TINY, Array, Parameters, slew
from plant.base.errors import InputError
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key
from plant.base.units import DIFFERENCE, FLOW, PRESSURE, SHARE, TIME, VOLUME
from plant.cooling.section import Sections
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.solver.network import Links, Nodes, Steps
from plant.solver.records import Port, state

_BELIMO = Source("B", "Belimo DN40")
LEAST_DP = 3e4
"""The least pressure [Pa] at which a valve that is part of other equipment holds its flow."""
_FAIL_POSITIONS = np.array([1.0, 0.0, np.nan])

USUAL_CDU_VALVE = "2600 L/min"
"""It suits the largest of the catalogue's row CDUs."""


class ValveSpec(Spec):
    """The pressure-independent valve at each rack."""

    max_flow: float = key("10 m3/h", "Flow fully open.", FLOW, "1 L/min", "20000 L/min", _BELIMO)
    min_dp: float = key(
        "5 psi", "Least pressure at which it holds flow.", PRESSURE, "1 kPa", "500 kPa", _BELIMO
    )
    max_dp: float = key(
        "50 psi", "Most pressure at which it holds flow.", PRESSURE, "10 kPa", "5000 kPa", _BELIMO
    )
    stroke_time: float = key("90 s", "From shut to open.", TIME, "0.1 s", "30 min")
    fail_stroke_time: float = key("35 s", "The same, without power.", TIME, "0.1 s", "30 min")
    fail_position: Literal["open", "shut", "last"] = key("open", "Its position without power.")
    strainer_drop: float = key(
        "10 kPa",
        "Of its strainer at full flow, which counts once it clogs.",
        PRESSURE,
        "0 kPa",
        "500 kPa",
    )
    hose_volume: float = key("10 L", "What is trapped behind it in hoses.", VOLUME, "0 L", "10 m3")
    feed: Feed = feed_key("cooling_ups", "the valves' actuators")

    @model_validator(mode="after")
    def _has_a_range(self) -> ValveSpec:
        if self.max_dp <= self.min_dp:
            raise InputError("this is not above min_dp.", "Raise it, or lower min_dp.", "max_dp")
        return self


class CduValveSpec(ValveSpec):
    """The pressure-independent valve on each row CDU's primary side."""

    max_flow: float | None = key(  # type: ignore[assignment]
        AUTO,
        "Flow fully open. Auto: 1.2 times its CDU's rated_primary_flow. A bundled model that "
        f"has only a rated_flow, or any such CDU in the short form, has {USUAL_CDU_VALVE}.",
        *(FLOW, "1 L/min", "20000 L/min"),
    )
    stroke_time: float = key("30 s", "From shut to open.", TIME, "0.1 s", "30 min")


class Valves(Equipment):
    kind = "valve"
    section = "valves"
    one_per = "rack"
    failure = "sticks where it is"
    wear = "its strainer clogs"
    points = (
        measurement("flow", FLOW, "Water flow"),
        command("flow_setpoint", "Flow to hold", FLOW, 400),
        measurement("position", SHARE, "Actuator position"),
        measurement("dp", PRESSURE, "Pressure across the valve"),
        measurement("delta_t", DIFFERENCE, "Water leaving above water entering"),
        command("shutoff", "Shut the valve, whatever the set point"),
    )

    spec = ValveSpec
    derived = ("unpowered_position",)
    ports = {"link": Port(one_way=True, regulates=True)}
    flow_setpoint, shutoff, position = state(), state(), state()
    flow, dp, delta_t = state(), state(), state()

    def derive(self, p: Parameters) -> None:
        p.unpowered_position = _FAIL_POSITIONS[p.fail_position]

    def settle(self, set_flow: Array) -> None:
        """Stand at the position for `set_flow` [m³/s]."""
        self.flow_setpoint = np.minimum(set_flow, self.p.max_flow)
        self.position = self.flow_setpoint / self.p.max_flow


class CduValves(Valves):
    kind = "water_valve"
    section = "cdus.valve"
    one_per = "row"


@kernel(Stage.ACTUATE)
def move_actuator(valve: Valves, link: Links, step: Steps) -> None:
    """Move towards the set point or, without power, to the fail position.

    The link is set to the mean flow [m³/s] over the step. A strainer with `health` of its open
    area adds to its resistance.
    """
    p = valve.p
    target, stroke_time = min(valve.flow_setpoint / p.max_flow, 1 - valve.shutoff), p.stroke_time
    if not valve.fed:
        target, stroke_time = p.unpowered_position, p.fail_stroke_time
    if valve.failed or math.isnan(target):
        target = valve.position
    valve.position, mean = slew(valve.position, target, stroke_time, step.dt)
    link.set_flow, link.min_dp, link.max_dp = mean * p.max_flow, p.min_dp, p.max_dp
    link.closed, link.resistance = valve.position == 0, 0.0
    if valve.health != 1:
        link.resistance = p.strainer_drop / p.max_flow**2 * (1 / valve.health**2 - 1)


@kernel(Stage.RESTRICT)
def follow_section(valve: Valves, link: Links, section: Sections) -> None:
    """While its section's valves travel, its flow falls in proportion."""
    link.set_flow *= section.position


@kernel(Stage.METER)
def meter(valve: Valves, link: Links, inlet: Nodes) -> None:
    """Take the flow [m³/s], and the pressure [Pa] across the regulator."""
    valve.flow = link.flow
    valve.dp = 0.0 if inlet.cut_off else max(link.dp - link.resistance * link.flow**2, 0.0)


@formula
def temperature_rise(heat: Real, flow: Real, rho_cp: Real) -> Real:
    """The `delta_t` [K] of a `flow` [m³/s] that carries `heat` [W] away."""
    return heat / (flow * rho_cp + TINY) * (flow > 1e-9)
