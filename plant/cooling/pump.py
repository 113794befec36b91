"""Pumps with check valves. One `holds` a pressure, runs `with` other equipment, or just runs.

Each follows its `curve` (see `base/curve.py`), or else a parabola through its rated point at a
constant efficiency. Either is scaled by the affinity laws:

    head = shutoff head × speed² − (flow / c)²

A pump whose shutoff head is below the common head passes nothing. All their power ends as heat
in the water. Without power they coast: see `base/rotor.py`.

Limits: cavitation is not modelled, and a pump that passes nothing draws nothing.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plant.base import curve
from plant.base.arrays import Array, Parameters
from plant.base.curve import END, IDLE, INTERCEPT, RESISTANCE, SLOPE, CurveKey, curve_key
from plant.base.kernels import Stage, formula, kernel
from plant.base.roots import bisect
from plant.base.rotor import pump_coast_key, spin
from plant.base.spec import AUTO, Spec, key
from plant.base.units import FLOW, POWER, PRESSURE, SHARE, TIME
from plant.cooling.duty_point import read_duty
from plant.cooling.pipework import PipedPumps
from plant.cooling.primary import Primary
from plant.equipment import Feed, Leaders, Trippable, command, feed_key, measurement, status
from plant.solver.network import Links, Steps, warm
from plant.solver.records import Port, constant, gauge, state

# The lowest speed at which a run starts, which is the controllers' usual lowest.
_SLOWEST = 0.2


class PumpSpec(Spec):
    """The distribution pumps. All of them run, at one speed."""

    count: int = key(2, "Distribution pumps.", None, 1, 99, per_unit=False)
    flow: float | None = key(
        AUTO,
        "Each pump's rated flow. Auto: all but one of them give 110% of the design flow.",
        *(FLOW, "0.01 L/s", "20 m3/s"),
    )
    head: float | None = key(
        AUTO, "At the rated flow. Auto: 115% of the design head.", PRESSURE, "10 kPa", "3000 kPa"
    )
    curve: CurveKey = curve_key("Each pump's curve")
    shutoff_head: float = key(
        "125%", "Head at no flow, against rated, unless it has a curve.", SHARE, "102%", "200%"
    )
    efficiency: float = key(
        "75%", "From the wire to the water, unless its curve says.", SHARE, "20%", "100%"
    )
    ramp_time: float = key("20 s", "From rest to full speed.", TIME, "0.1 s", "30 min")
    coast_time: float = pump_coast_key()
    feed: Feed = feed_key("cooling_ups", "the distribution pumps")


class PipedPumpSpec(PumpSpec):
    """A pump. Its flow and its head can be auto only if it holds a pressure or has a curve."""

    speed: float = key("100%", "If it holds no pressure.", SHARE, "0%", "100%")


class Centrifugal(Trippable):
    """Equipment whose pump drives a link along a curve."""

    speed, mean_speed, segment = state(), constant(), state(0)
    segments, best_efficiency = constant(0.0, curve.MOST_POINTS - 1, 5), constant(1.0)

    def lay_out_curves(self, curves: Array, flow: Array, head: Array, shutoff: Array) -> None:
        """Those with no curve have a parabola from `shutoff` through `head` [Pa] at `flow` [m³/s].

        `p.shutoff` and `p.conductance` are then a parabola through that point for all of them, on
        which the head changes with the speed at least as fast as anywhere on the curve.
        """
        table, best = np.zeros(self.segments.shape), self.zeros()
        table[..., END], table[..., INTERCEPT] = np.inf, shutoff[..., None]
        table[..., RESISTANCE] = ((shutoff - head) / flow**2)[..., None]
        for own, where in curve.each_curve(curves):
            rows = own.segments()
            table[where] = rows[np.minimum(np.arange(table.shape[2]), len(rows) - 1)]
            best[where] = own.best.efficiency
        self.segments, self.best_efficiency, self.segment = table, best, 0
        self.p.shutoff = table[..., INTERCEPT].max(axis=2)
        self.p.conductance = flow / np.sqrt(self.p.shutoff - head)


class Pumps(Centrifugal, PipedPumps):
    kind = "pump"
    section = "pumps"
    failure = "stops"
    wear = "its impeller wears"
    points = (
        measurement("speed", SHARE, "Speed"),
        status("running", "The pump is on"),
        command("speed_setpoint", "Speed to run at", SHARE, 100),
        command("enable", "Let the pump run"),
        measurement("flow", FLOW, "Water flow"),
        measurement("power", POWER, "Electrical power"),
    )

    spec = PipedPumpSpec
    derived = ("shutoff",)
    ports = {"link": Port(one_way=True, drives=True)}
    running = gauge(True)
    enable, speed_setpoint, flow = state(1.0), state(), state()
    called, is_booster = state(True), constant(False)
    """Other pumps can drive water through it while it is at rest, as through a booster."""

    def derive(self, p: Parameters) -> None:
        read_duty(self, "curve", "flow", "head", "efficiency")

    def size_for_duty(self, flow: Array, head: Array) -> None:
        """Size what is left at auto for each one's share of the flow [m³/s], and the head [Pa]."""
        p = self.p
        p.fill("flow", 1.1 * flow)
        p.fill("head", 1.15 * head)
        self.lay_out_curves(p.curve, p.flow, p.head, p.head * p.shutoff_head)
        self.best_efficiency = np.maximum(self.best_efficiency, p.efficiency)
        self.speed_setpoint = p.speed

    def _segments_last_first(self) -> Array:
        """Those that any curve uses, shaped (segment, column, plant, unit)."""
        table = self.views["segments"]
        return table.transpose(2, 3, 0, 1)[np.isfinite(table[..., END]).sum(axis=2).max() :: -1]

    def flows(self, head: Array, speed: Array) -> Array:
        """Each one's flow [m³/s] against `head` [Pa] at `speed`, a share of full speed."""
        flow = np.array(np.nan)
        for end, intercept, resistance, _, _ in self._segments_last_first():
            spare = np.maximum(self.health * intercept * speed**2 - head, 0.0)
            own = np.sqrt(spare / resistance)
            flow = np.where(own / end > speed, flow, own)
        return np.asarray(flow)

    def head_at(self, flow: Array, speed: Array, health: Array) -> Array:
        """Each one's head [Pa] at `flow` [m³/s] and `speed`, with `health` of its curve's."""
        head = self.full(np.nan)
        for end, intercept, resistance, _, _ in self._segments_last_first():
            own = health * intercept * speed**2 - resistance * flow**2
            head = np.where(flow / end > speed, head, own)
        return np.asarray(head)

    def work(self, power: Array) -> Array:
        """Flow times head [W] at that `power` [W], if each is at its best efficiency."""
        return power * self.best_efficiency

    def has_power_curve(self) -> Array:
        """Which have an efficiency that changes with their flow."""
        return np.asarray(self.views["segments"][..., (IDLE, SLOPE)].any(axis=(2, 3)))

    def draw(self, flow: Array, head: Array, speed: Array) -> Array:
        """The power [W] that each takes to give its `flow` [m³/s] at `head` [Pa] and `speed`."""
        table = self.views["segments"]
        idle, slope = table[..., 0, IDLE], table[..., 0, SLOPE]
        for row in range(1, table.shape[2]):
            beyond = flow / table[..., row - 1, END] > speed
            idle = np.where(beyond, table[..., row, IDLE], idle)
            slope = np.where(beyond, table[..., row, SLOPE], slope)
        return curve.draw(idle, slope, self.best_efficiency, flow, head, speed)

    def power_for(self, flow: Array, head: Array) -> Array:
        """The power [W] to give `flow` [m³/s] at `head` [Pa], at whatever speed that takes."""
        speed = self.full(1.0)
        if any(curve.each_curve(self.p.curve)):  # otherwise its efficiency is that at any speed
            speed = bisect(lambda n: self.flows(head, n) - flow, self.zeros(), speed, 30)
        return self.draw(flow, head, speed)


@formula
def can_run(pump: Any) -> bool:
    """Whether it has power, is enabled and has no fault."""
    return pump.fed and pump.enable > 0 and not (pump.failed or pump.tripped)


@formula
def drive(pump: Any, link: Any, health: float) -> None:
    """Give a link a pump's curve at its mean speed, with `health` of its head. At rest it is shut.

    It moves on by one segment in a step, towards the flow that the last gave, and so cannot hunt.
    """
    speed, flow = pump.mean_speed, link.flow
    if flow / pump.segments[pump.segment, END] > speed > 0:
        pump.segment += 1
    elif pump.segment > 0 and flow / pump.segments[pump.segment - 1, END] <= speed:
        pump.segment -= 1
    row = pump.segments[pump.segment]
    link.shut = speed == 0
    link.head, link.resistance = health * row[INTERCEPT] * speed**2, row[RESISTANCE]


@formula
def power_on_curve(pump: Any, link: Any) -> float:
    """What its pump draws [W] while it is driven."""
    row, best = pump.segments[pump.segment], pump.best_efficiency
    return curve.draw(row[IDLE], row[SLOPE], best, link.flow, -link.dp, pump.mean_speed)


@formula
def speed_for(speed: float, short: float, shutoff: float) -> float:
    """The speed that makes up a head of `short` [Pa], while valves hold the flow."""
    return math.sqrt(min(max(speed**2 + short / shutoff, _SLOWEST**2), 1.0))


@kernel(Stage.ACTUATE)
def follow(pump: Pumps, leader: Leaders) -> None:
    """Run only while what it runs with calls for it."""
    pump.called = leader.calling


@kernel(Stage.ACTUATE)
def turn_pump(pump: Pumps, link: Links, step: Steps) -> None:
    """A worn impeller gives `health` of its head."""
    p, driven = pump.p, 1.0 * (can_run(pump) and pump.called)
    pump.mean_speed = spin(pump, pump.speed_setpoint, driven, p.ramp_time, p.coast_time, step.dt)
    drive(pump, link, pump.health)
    link.shut &= not pump.is_booster


@kernel(Stage.METER)
def meter(pump: Pumps, link: Links) -> None:
    """Take the flow [m³/s], and draw the power [W] that it takes."""
    pump.flow = link.flow
    pump.power = power_on_curve(pump, link) if can_run(pump) and pump.called else 0.0


@kernel(Stage.PASS)
def warm_water(pump: Pumps, link: Links) -> None:
    """Friction turns all the pump's work into heat."""
    warm(link, pump.power)


@kernel(Stage.STATUS)
def show_status(pump: Pumps) -> None:
    """Whether it is on."""
    pump.running = can_run(pump) and pump.called


@kernel(Stage.SETTLE)
def hold_pressure(pump: Pumps, holds: Primary) -> None:
    """Go to the speed that holds its mains' set point."""
    pump.speed_setpoint = speed_for(
        pump.speed_setpoint, holds.dp_setpoint - holds.dp, holds.shutoff
    )
