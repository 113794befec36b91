"""Hold each CDU's coolant at its set point, with the flow through its primary valve.

This is a PI controller in velocity form: each scan moves the flow now commanded. It cannot wind
up, and it takes over from an operator without a bump. As the primary supply warms it asks for
more flow, which drains the tanks faster.

With no good reading of the coolant it opens the valve fully.
"""

from __future__ import annotations

import numpy as np

from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.arrays import Array, limit, total
from plant.points import PointList
from plant.spec import key
from plant.units import FLOW, SHARE_PER_KELVIN, TIME


class CduTemperatureSpec(ControllerSpec):
    """Holds `cdus.supply_temp` with each rack's valve."""

    gain: float = key(
        "6 %/K", "Of the valve's full flow, per degree.", SHARE_PER_KELVIN, "0 %/K", "100 %/K"
    )
    integral_time: float = key("2 min", "Of the PI loop.", TIME, "5 s", "24 h")


class CduTemperature(BuiltIn):
    name = "cdu_temperature"
    spec = CduTemperatureSpec
    inputs = {
        "temp": "cdu.supply_temp",
        "wanted": "cdu.supply_setpoint",
        "flow": "valve.flow_setpoint",
    }
    outputs = {"flow": "valve.flow_setpoint"}
    nameplate = {"max_flow": ("valve.max_flow", FLOW)}
    state = {"error": np.nan, "blind": False, "short": False}

    @classmethod
    def for_site(cls, points: PointList) -> type[BuiltIn] | None:
        return RowCduTemperature if points.units["water_valve"].size else cls

    def step(self, scan: Scan) -> dict[str, Array]:
        error = scan.temp - scan.wanted
        self.watch_input(scan, np.isnan(error), "its coolant", "opened the valve fully", "temp")
        change = np.where(np.isnan(self.error), 0.0, error - self.error)
        move = self.gain / 100 * self.max_flow * (change + error * scan.dt / self.integral_time)
        flow = np.where(self.blind, self.max_flow, limit(scan.flow + move, 0.0, self.max_flow))
        self.error: Array = error

        # One entry for the first valve to run out of travel, and one when the last has recovered.
        losing = (flow >= self.max_flow) & (error > 0.5)
        short = total(losing | (self.short & (error > 0.5))) > 0
        reason = "coolant at {temp:.1f} °C is above its set point"
        scan.log(losing & ~self.short, "valve fully open", reason, "temp", temp=scan.temp)
        scan.log(self.short & ~short, "back in control", "every rack's coolant is at its set point")
        self.short: Array = short
        return {"flow": flow}


class RowCduTemperature(CduTemperature):
    """A row CDU that is stopped takes no water, and one that starts begins with half its flow."""

    inputs = {
        **CduTemperature.inputs,
        "flow": "water_valve.flow_setpoint",
        "running": "cdu.running",
    }
    outputs = {"flow": "water_valve.flow_setpoint"}
    nameplate = {"max_flow": ("water_valve.max_flow", FLOW)}
    state = {**CduTemperature.state, "stopped": False}

    def step(self, scan: Scan) -> dict[str, Array]:
        stopped = scan.running == 0
        vars(scan)["temp"] = np.where(stopped | self.stopped, scan.wanted, scan.temp)
        self.error = np.where(stopped | self.stopped | (scan.flow == 0), np.nan, self.error)
        flow = np.where(self.stopped, 0.5 * self.max_flow, super().step(scan)["flow"])
        self.error = np.where(self.stopped, np.nan, self.error)
        self.stopped: Array = stopped
        return {"flow": np.where(stopped, 0.0, flow)}
