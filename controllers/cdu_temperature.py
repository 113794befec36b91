"""Hold each CDU's coolant at its set point, with the flow through its primary valve.

This is a PI controller in velocity form: each scan moves the flow now commanded. It cannot wind
up, and it takes over from an operator without a bump. As the primary supply warms it asks for
more flow, which drains the tanks faster.

A rack's own loop mixes, and a fixed gain suits it. A row CDU's supply follows its valve at once,
by an amount that varies tenfold with its size, its load and how many others run. So there the gain
follows the process. By a heat balance, a change in the water's flow moves the supply by at most

    K = the water's rise / the coolant's flow

and the gain is 0.5 / K. With an integral time of three scans, such a loop is stable up to 0.86 / K
even if its sensor has no lag, and up to about 1.8 / K with the usual one.

With no good reading of the coolant it opens the valve fully.
"""

from __future__ import annotations

import numpy as np

from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import Array, limit, total
from plant.base.spec import AUTO, key
from plant.base.units import FLOW, SHARE_PER_KELVIN, TEMPERATURE, TIME
from plant.points.point_list import PointList

# With a fixed gain: that gain [%/K], and the integral time [s].
_GAIN, _INTEGRAL_TIME = 6.0, 120.0
_LOOP_GAIN = 0.5
# The integral must not outrun the sensor [s], the scans or the actuator.
_SHORTEST_INTEGRAL, _SCANS, _STROKES = 15.0, 3.0, 0.5
# The least rise [K] of the water that is believed, and a high one for when it cannot be read.
_LEAST_RISE, _UNREAD_RISE = 2.0, 30.0


class CduTemperatureSpec(ControllerSpec):
    """Holds `cdus.supply_temp` with each rack's valve."""

    gain: float | None = key(
        AUTO,
        "Of the valve's full flow, per degree. Auto: 6 %/K in a rack; in a row, it follows the "
        "coolant's flow and the water's rise.",
        *(SHARE_PER_KELVIN, "0 %/K", "100 %/K"),
    )
    integral_time: float | None = key(
        AUTO,
        "Of the PI loop. Auto: 2 min; but for a row CDU with an auto gain, the longest of 15 s, "
        "three scans and half its valve's stroke.",
        *(TIME, "5 s", "24 h"),
    )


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

    def tuning(self, scan: Scan) -> tuple[Array, Array]:
        """The gain, as flow per kelvin, and the integral time [s]."""
        gain = np.where(np.isnan(self.gain), _GAIN, self.gain) / 100 * self.max_flow
        return gain, np.where(np.isnan(self.integral_time), _INTEGRAL_TIME, self.integral_time)

    def step(self, scan: Scan) -> dict[str, Array]:
        error = scan.temp - scan.wanted
        self.watch_input(scan, np.isnan(error), "its coolant", "opened the valve fully", "temp")
        change = np.where(np.isnan(self.error), 0.0, error - self.error)
        gain, integral_time = self.tuning(scan)
        move = gain * (change + error * scan.dt / integral_time)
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
        "coolant_flow": "cdu.flow",
        "rise": "water_valve.delta_t",
    }
    outputs = {"flow": "water_valve.flow_setpoint"}
    nameplate = {
        "max_flow": ("water_valve.max_flow", FLOW),
        "stroke_time": ("water_valve.stroke_time", TIME),
        "shared_flow": ("cdu.shared_flow", FLOW),
        "water_temp": ("primary.supply_temp", TEMPERATURE),
    }
    state = {**CduTemperature.state, "stopped": False}

    def tuning(self, scan: Scan) -> tuple[Array, Array]:
        # A shut valve shows no rise, but the first water through it will reach the coolant's heat.
        least = np.fmax(scan.wanted - self.water_temp, _LEAST_RISE)
        rise = np.maximum(np.where(np.isnan(scan.rise), _UNREAD_RISE, scan.rise), least)
        # A meter that is dead, or reads nothing, must not stop the loop.
        flow = np.where(np.isnan(scan.coolant_flow), self.shared_flow, scan.coolant_flow)
        flow = np.maximum(flow, 0.1 * self.shared_flow)
        quick = np.maximum(max(_SHORTEST_INTEGRAL, _SCANS * scan.dt), _STROKES * self.stroke_time)
        (gain, integral_time), follows = super().tuning(scan), np.isnan(self.gain)
        return (
            np.where(follows, _LOOP_GAIN * flow / rise, gain),
            np.where(follows & np.isnan(self.integral_time), quick, integral_time),
        )

    def step(self, scan: Scan) -> dict[str, Array]:
        stopped = scan.running == 0
        vars(scan)["temp"] = np.where(stopped | self.stopped, scan.wanted, scan.temp)
        self.error = np.where(stopped | self.stopped | (scan.flow == 0), np.nan, self.error)
        flow = np.where(self.stopped, 0.5 * self.max_flow, super().step(scan)["flow"])
        self.error = np.where(self.stopped, np.nan, self.error)
        self.stopped: Array = stopped
        return {"flow": np.where(stopped, 0.0, flow)}
