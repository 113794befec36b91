"""The distribution pumps: variable-speed, in parallel, each with a check valve.

Each follows a parabola through its rated point, scaled by the affinity laws:

    head = shutoff head × speed² − (flow / c)²

A pump whose shutoff head is below the common head passes nothing. All their power ends as heat
in the water. Limits: efficiency is constant, and cavitation is not modelled.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.arrays import TINY, Array, Memo, Parameters, slew, some, total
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
        return self.conductance * np.sqrt(np.maximum(self.shutoff - head, 0.0))

    def shares(self, flow: Array, head: Array) -> Array:
        """Each pump's part of a total `flow`."""
        each = self.flows(head)
        return each * (flow / (total(each) + TINY))

    def head(self, flow: Array) -> tuple[Array, Array]:
        """The head [Pa] at a total flow, and how fast it falls with more [Pa·s/m³]."""
        highest, conductance = self.shutoff[:, :1], self.conductance
        leading = self.shutoff == highest
        alike = not some(~leading)
        if not alike:
            highest = self.shutoff.max(axis=1, keepdims=True)
            leading = self.shutoff == highest
            conductance = conductance * leading
        conductance = total(conductance)
        root = flow / conductance
        head, fall = highest - root**2, 2 * root / conductance
        if not alike and some(joins := ~leading & (self.shutoff > np.maximum(head, 0.0))):
            unequal = joins.any(axis=1, keepdims=True)
            joint_head, joint_fall = self._unequal_head(flow)
            return np.where(unequal, joint_head, head), np.where(unequal, joint_fall, fall)
        return head, fall

    def _unequal_head(self, flow: Array) -> tuple[Array, Array]:
        """Solve for the flow of the weakest pump that delivers, in which the total is convex."""
        above = np.maximum(self.shutoff[:, None, :] - self.shutoff[:, :, None], 0.0)
        delivers = (self.conductance[:, None, :] * np.sqrt(above)).sum(axis=2) <= flow
        weakest = np.where(delivers, self.shutoff, np.inf).min(axis=1, keepdims=True)
        conductance, excess = self.conductance * delivers, np.maximum(self.shutoff - weakest, 0.0)
        root = flow / total(conductance) + TINY
        for _ in range(12):
            each = np.sqrt(root**2 + excess)
            slope = total(conductance * root / each)
            root = np.maximum(root - (total(conductance * each) - flow) / slope, TINY)
        return weakest - root**2, 2 * root / slope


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
        self._orders = Memo(self._obey)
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
        return self._orders(self.fed, self.failed, self.tripped, self.enable)[0]

    def _obey(
        self, fed: Array, failed: Array, tripped: Array, enable: Array
    ) -> tuple[Array, Array]:
        running = fed & ~(failed | tripped) & (enable > 0)
        return running, np.where(running, self.p.ramp_time, self.p.coast_time)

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
        running, time = self._orders(self.fed, self.failed, self.tripped, self.enable)
        self.speed, mean = slew(self.speed, self.speed_setpoint * running, time, dt)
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
