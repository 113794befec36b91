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

import math

import numpy as np

from controllers.base import ControllerSpec
from controllers.built_in import (
    BuiltIn,
    Part,
    blind_messages,
    nameplate,
    output,
    reading,
    watch_input,
)
from plant.base.arrays import Array, limit
from plant.base.kernels import Stage, kernel
from plant.base.spec import AUTO, key
from plant.base.units import FLOW, SHARE_PER_KELVIN, TEMPERATURE, TIME
from plant.cooling.valve import CduValves, Valves
from plant.hall.cdu import Cdus
from plant.points.point_list import PointList
from plant.solver.network import Steps, message, note
from plant.solver.records import constant, state, subtotal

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


_BLIND = blind_messages("cdu_temperature", "its coolant", "opened the valve fully")
_OPEN = message(
    "valve fully open", "coolant at {0:.1f} °C is above its set point", "cdu_temperature"
)
_RECOVERED = message(
    "back in control", "every rack's coolant is at its set point", "cdu_temperature"
)


class _Cdu(Part):
    of = Cdus

    supply_temp, supply_setpoint = reading(), reading()
    error, blind = state(math.nan), state(False)
    gain, integral_time = constant(), constant()
    """[L/s for each kelvin] and [s]."""

    @classmethod
    def suits(cls, points: PointList) -> bool:
        """A site has one table of CDUs, which is `_RowCdu` if any needs that."""
        return bool(points.units["secondary"].size) == (cls is not _Cdu)


class _RowCdu(_Cdu):
    """One that is stopped takes no water, and one that starts begins with half its flow."""

    water_temp = nameplate("water_temp", TEMPERATURE)
    running, flow, shared_flow = reading(), reading(), nameplate("shared_flow", FLOW)
    stopped = state(False)


class _Valve(Part):
    of = Valves
    row_cdus = False

    in_force, command = reading("flow_setpoint"), output("flow_setpoint")
    max_flow = nameplate("max_flow", FLOW)


class _WaterValve(_Valve):
    of = CduValves
    row_cdus = True

    delta_t, stroke_time = reading(), nameplate("stroke_time", TIME)


class CduTemperature(BuiltIn):
    kind = "cdu_temperature"
    spec = CduTemperatureSpec
    parts = (_Cdu, _RowCdu, _Valve, _WaterValve)

    short, warm = state(False), subtotal(Stage.SCAN, saved=False)

    @classmethod
    def suits(cls, points: PointList) -> bool:
        return bool(points.units["cdu"].size)

    def tuning(self) -> tuple[Array, Array]:
        """Each CDU's gain [L/s for each kelvin] and integral time [s], at its latest readings."""
        self.data.run(tune, tune_to_process)
        return self.of_parts("gain"), self.of_parts("integral_time")


@kernel(Stage.SCAN)
def tune(cdu: _Cdu, valve: _Valve, own: CduTemperature) -> None:
    """Take the gain and the integral time that are given, or the usual ones."""
    p = own.p
    cdu.gain = (_GAIN if math.isnan(p.gain) else p.gain) / 100 * valve.max_flow
    cdu.integral_time = _INTEGRAL_TIME if math.isnan(p.integral_time) else p.integral_time


@kernel(Stage.SCAN)
def tune_to_process(cdu: _RowCdu, valve: _WaterValve, own: CduTemperature) -> None:
    """Unless a gain is given, a row CDU's follows its coolant's flow and its water's rise."""
    if not math.isnan(own.p.gain):
        return
    # A shut valve shows no rise, but the first water through it will reach the coolant's heat.
    least = np.fmax(cdu.supply_setpoint - cdu.water_temp, _LEAST_RISE)
    rise = max(_UNREAD_RISE if math.isnan(valve.delta_t) else valve.delta_t, least)
    # A meter that is dead, or reads nothing, must not stop the loop.
    flow = cdu.shared_flow if math.isnan(cdu.flow) else max(cdu.flow, 0.1 * cdu.shared_flow)
    cdu.gain = _LOOP_GAIN * flow / rise
    if math.isnan(own.p.integral_time):
        cdu.integral_time = max(
            _SHORTEST_INTEGRAL, _SCANS * own.p.scan, _STROKES * valve.stroke_time
        )


@kernel(Stage.SCAN)
def rest(cdu: _RowCdu, valve: _WaterValve) -> None:
    """With no flow on one side, a row CDU's temperature says nothing."""
    if cdu.running == 0 or cdu.stopped:
        cdu.supply_temp, cdu.error = cdu.supply_setpoint, math.nan
    elif valve.in_force == 0:
        cdu.error = math.nan


@kernel(Stage.SCAN)
def move_valve(cdu: _Cdu, valve: _Valve, own: CduTemperature, step: Steps) -> None:
    """Move the flow [L/s] that is in force."""
    error = cdu.supply_temp - cdu.supply_setpoint
    watch_input(step, cdu, math.isnan(error), _BLIND)
    change = 0.0 if math.isnan(cdu.error) else error - cdu.error
    move = cdu.gain * (change + error * step.scan_time / cdu.integral_time)
    flow = valve.max_flow if cdu.blind else limit(valve.in_force + move, 0.0, valve.max_flow)
    valve.command, cdu.error = flow, error
    # One entry for the first valve to run out of travel, and one when the last has recovered.
    if error > 0.5 and (own.short or flow >= valve.max_flow):
        own.warm += 1
        if not own.short:
            note(step, cdu, _OPEN, cdu.supply_temp)


@kernel(Stage.SCAN)
def stop_or_start(cdu: _RowCdu, valve: _WaterValve) -> None:
    """Shut a stopped CDU's valve, and half open that of one that has just started."""
    if cdu.stopped:
        valve.command, cdu.error = 0.5 * valve.max_flow, math.nan
    cdu.stopped = cdu.running == 0
    if cdu.stopped:
        valve.command = 0.0


@kernel(Stage.SCAN)
def log_recovery(own: CduTemperature, step: Steps) -> None:
    """Say when no CDU is warm any longer."""
    if own.short and not own.warm:
        note(step, own, _RECOVERED)
    own.short = own.warm > 0
