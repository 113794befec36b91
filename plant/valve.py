"""The pressure-independent valve at each rack.

The actuator's position sets a flow, `position × max_flow`, which a regulator holds while the
pressure across the valve is in range. Outside it the regulator is at a stop and the valve is a
fixed orifice:

    flow = set flow × √(dp / min_dp)  below the range,   set flow × √(dp / max_dp)  above it

A check valve on the return keeps the flow from reversing. Limits: the regulator is ideal; a real
one holds about ±5%.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import model_validator

from plant.arrays import TINY, Array, Parameters, slew
from plant.compiled import Common, each_unit
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.errors import InputError
from plant.log import Log
from plant.spec import AUTO, Section, Source, key
from plant.units import DIFFERENCE, FLOW, PRESSURE, SHARE, TIME, VOLUME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

_BELIMO = Source("B", "Belimo DN40")
_FAIL_POSITIONS = np.array([1.0, 0.0, np.nan])


class ValveSpec(Section):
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
    fail_position: Literal["open", "shut", "last"] = key("open", "Where it goes without power.")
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
        "Flow fully open. Auto: 1.2 times a cdus.rated_flow that is auto too, or else 2600 L/min.",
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

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.unpowered_position = _FAIL_POSITIONS[p.fail_position]
        self.flow_setpoint = self.zeros()
        self.shutoff = self.zeros()
        self.position = self.zeros()
        self.flow = self.zeros()
        self.dp = self.zeros()
        self.heat, self.water = self.zeros(), self.zeros()

    def settle(self, set_flow: Array) -> None:
        """Stand at the position for `set_flow`."""
        self.flow_setpoint = np.minimum(set_flow, self.p.max_flow)
        self.position = self.flow_setpoint / self.p.max_flow

    def step(self, dt: Array) -> Array:
        """Move the actuators. Returns the mean flow that they set over the step."""
        p = self.p
        self.position, set_flow = _actuate(
            *(self.position, self.flow_setpoint, self.shutoff, self.fed, self.failed),
            *(p.max_flow, p.stroke_time, p.unpowered_position, p.fail_stroke_time, dt),
        )
        return set_flow

    def clogging(self) -> Array:
        """The resistance [Pa/(m³/s)²] added by a strainer that has `health` of its open area."""
        return self.p.strainer_drop / self.p.max_flow**2 * (1 / self.health**2 - 1)

    def meter(self, heat: Array, water: Array) -> None:
        """Measure the rise of the water that carries `heat` [W] away."""
        self.heat, self.water = heat, water

    @property
    def delta_t(self) -> Array:
        return self.heat / (self.flow * self.water + TINY) * (self.flow > 1e-9)


class CduValves(Valves):
    kind = "water_valve"
    section = "cdus.valve"
    one_per = "row"

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return spec.layout.in_each_row(cls.kind, spec.cdus.count * (spec.cdus.kind == "row"))


@each_unit
def _actuate(
    position: float, flow_setpoint: float, shutoff: float, fed: bool, stuck: bool,
    max_flow: float, stroke_time: float, unpowered: float, fail_stroke_time: float, dt: Common,
) -> tuple[float, float]:  # fmt: skip
    """One actuator. `unpowered` is where it goes without power, or NaN to stay."""
    target = np.minimum(flow_setpoint / max_flow, 1 - shutoff) if fed else unpowered
    target = position if stuck | np.isnan(target) else target
    position, mean = slew(position, target, stroke_time if fed else fail_stroke_time, dt)
    return position, mean * max_flow
