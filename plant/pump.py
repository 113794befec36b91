"""The distribution pumps: variable-speed, in parallel, each with a check valve.

Each follows a parabola through its rated point, scaled by the affinity laws:

    head = shutoff head × speed² − (flow / c)²

A pump whose shutoff head is below the common head passes nothing. All their power ends as heat
in the water. Limits: efficiency is constant, and cavitation is not modelled.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.arrays import TINY, Array, Parameters, slew, summed, total
from plant.compiled import Common, One, Real, Units, each_plant, each_unit, formula
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.log import Log
from plant.roots import bisect
from plant.spec import AUTO, Section, key
from plant.units import FLOW, POWER, PRESSURE, SHARE, TIME


class PumpSpec(Section):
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
    shutoff_head: float = key("125%", "Head at no flow, against rated.", SHARE, "102%", "200%")
    efficiency: float = key("75%", "From the wire to the water.", SHARE, "20%", "100%")
    ramp_time: float = key("20 s", "From rest to full speed.", TIME, "0.1 s", "30 min")
    coast_time: float = key("5 s", "From full speed to rest, unpowered.", TIME, "0.1 s", "10 min")
    feed: Feed = feed_key("cooling_ups", "the distribution pumps")


class PumpCurve(NamedTuple):
    """The pumps of each plant together, at their present speeds."""

    shutoff: Array
    conductance: Array

    def flows(self, head: Array) -> Array:
        """Each pump's flow [m³/s] against `head` [Pa]."""
        return _flow(self.shutoff, self.conductance, head)

    def shares(self, flow: Array, head: Array) -> Array:
        """Each pump's part of a total `flow`."""
        return _shares(self.shutoff, self.conductance, flow, head)

    def head(self, flow: Array) -> tuple[Array, Array]:
        """The head [Pa] at a total flow, and how fast it falls with more [Pa·s/m³]."""
        return _head(self.shutoff, self.conductance, flow)


@formula
def _flow(shutoff: Real, conductance: Real, head: Real) -> Real:
    return conductance * np.sqrt(np.maximum(shutoff - head, 0.0))


@each_plant
def _shares(shutoff: Units, conductance: Units, flow: One, head: One, /, each: Units) -> None:
    for pump in range(len(each)):
        each[pump] = _flow(shutoff[pump], conductance[pump], head[0])
    scale = flow[0] / (summed(each) + TINY)
    for pump in range(len(each)):
        each[pump] *= scale


@each_plant
def _head(shutoff: Units, conductance: Units, flow: One, /, head: One, fall: One) -> None:
    """Solve for the flow of the weakest pump that delivers, in which the total is convex."""
    pumps, weakest, highest = range(len(shutoff)), np.inf, 0.0
    for pump in pumps:
        others, highest = 0.0, max(highest, shutoff[pump])
        for other in pumps:
            others += _flow(shutoff[other], conductance[other], shutoff[pump])
        if others <= max(flow[0], 0.0):
            weakest = min(weakest, shutoff[pump])
    if weakest <= 0:  # a pump at rest joins in only beside others that turn at unequal speeds
        weakest = highest if _only_speed(shutoff, highest) else weakest
    slope = 0.0
    for pump in pumps:
        slope += conductance[pump] * (shutoff[pump] >= weakest)
    root = flow[0] / slope
    for _ in range(12 if weakest < highest else 0):
        root, given, slope = max(root, TINY), 0.0, 0.0
        for pump in pumps:
            if shutoff[pump] >= weakest:
                each = np.sqrt(root**2 + (shutoff[pump] - weakest))
                given += conductance[pump] * each
                slope += conductance[pump] * root / each
        root = max(root - (given - flow[0]) / slope, TINY)
    head[0], fall[0] = weakest - root**2, 2 * root / slope


@formula
def _only_speed(shutoff: Array, highest: float) -> bool:
    """Whether every pump is either at the `highest` shutoff head or at rest."""
    for pump in range(len(shutoff)):  # noqa: SIM110
        if 0 < shutoff[pump] < highest:
            return False
    return True


class Pumps(Equipment):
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

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.enable, self.tripped = self.full(1.0), self.full(False)
        self.speed_setpoint = self.zeros()
        self.speed = self.zeros()
        self.flow = self.zeros()

    def size(self, flow: Array, head: Array) -> None:
        """Size what is left at auto for the design flow and head."""
        p = self.p
        p.fill("flow", 1.1 * flow / max(p.shape[1] - 1, 1))
        p.fill("head", 1.15 * head)
        p.shutoff = p.head * p.shutoff_head
        p.conductance = p.flow / np.sqrt(p.shutoff - p.head)

    @property
    def running(self) -> Array:
        return runs(self.fed, self.failed, self.tripped, self.enable)

    def curve(self, speed: Array) -> PumpCurve:
        """Their joint curve at `speed`."""
        return PumpCurve(self.p.shutoff * self.health * speed**2, self.p.conductance)

    def settle(self, flow: Array, head: Array) -> PumpCurve:
        """Run at the speed that gives `flow` at `head`, or at full speed if none does."""
        speed = bisect(lambda n: total(self.curve(n).flows(head)) - flow, 0 * flow, 0 * flow + 1)
        self.speed = self.speed_setpoint = self.full(speed)
        return self.curve(self.speed)

    def step(self, dt: Array) -> PumpCurve:
        """Speed up or coast down. Returns their mean curve over the step."""
        self.speed, mean = turn(
            *(self.speed, self.speed_setpoint, self.fed, self.failed, self.tripped, self.enable),
            *(self.p.ramp_time, self.p.coast_time, dt),
        )
        return self.curve(mean)

    def deliver(self, curve: PumpCurve, flow: Array, head: Array) -> tuple[Array, Array]:
        """Each one's flow and power, when the network takes `flow` at `head`."""
        each = curve.shares(flow, head)
        return each, self.draw(each, head)

    def draw(self, flow: Array, head: Array) -> Array:
        """The power [W] that each takes to give its `flow` at `head`."""
        return flow * np.maximum(head, 0.0) / self.p.efficiency

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where


@formula
def runs(fed: Real, failed: Real, tripped: Real, enable: Real) -> Real:
    """Whether a pump is on."""
    return fed & ~(failed | tripped) & (enable > 0)


@each_unit
def turn(
    speed: float, setpoint: float, fed: bool, failed: bool, tripped: bool, enable: float,
    ramp_time: float, coast_time: float, dt: Common,
) -> tuple[float, float]:  # fmt: skip
    """A pump's speed at the end of a step, and its mean over it."""
    running = runs(fed, failed, tripped, enable)
    return slew(speed, setpoint * running, ramp_time if running else coast_time, dt)
