"""Run the CDUs of each row or gallery: hold the racks' pressure, and stand in for one that stops.

All but `standby` of them run, at one speed. When one stops the others speed up, and a standby
starts. It stays on after the first is repaired, since a change back would only risk another dip.

With no good reading of the pressure it keeps the speed. A CDU whose state cannot be read is left
running, and is not counted on.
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
from plant.base.arrays import limit
from plant.base.kernels import Stage, kernel
from plant.base.spec import key
from plant.base.units import PRESSURE, TIME
from plant.hall.cdu import Cdus
from plant.hall.row_loop import RowLoops
from plant.solver.network import Steps, message, note
from plant.solver.records import state, subtotal


class CduFailoverSpec(ControllerSpec):
    """Holds `secondary.dp_setpoint` with row CDUs, and fails over between them."""

    scan: float = key("1 s", "Time between its scans.", TIME, "0.1 s", "1 min")
    standby: int = key(
        0, "CDUs of each row or gallery that wait, stopped. The rest share.", None, 0, 8
    )
    response: float = key("3 s", "Time constant of the closed loop.", TIME, "1 s", "30 min")


_BLIND = blind_messages("cdu_failover", "the pressure", "holding the speed")
_FAILED_OVER = message("failed over from it", "it has stopped", "cdu_failover")
_STARTED = message("started it", "its row needs another CDU", "cdu_failover")
_NONE_LEFT = message("ALARM: no CDU is left", "all have stopped", "cdu_failover")


class _Cdu(Part):
    of = Cdus

    available, in_force = reading(), reading("speed_setpoint")
    enable, speed_setpoint = output(), output()
    head, on = nameplate("pump_head", PRESSURE), state(False)


class CduFailover(BuiltIn):
    kind = "cdu_failover"
    spec = CduFailoverSpec
    parts = (_Cdu,)
    of, single, via = RowLoops, False, "secondary"
    shapes_start = True

    dp, dp_setpoint = reading(), reading()
    alone, blind = state(False), state(False)
    cdus, counted_on, running = (subtotal(Stage.SCAN, saved=False) for _ in range(3))
    fastest = subtotal(Stage.SCAN, -math.inf, saved=False)


@kernel(Stage.SCAN)
def survey_cdu(cdu: _Cdu, own: CduFailover) -> None:
    """Count those that are running, and take the highest speed [%]."""
    own.cdus += 1
    own.counted_on += cdu.on and cdu.available == 1
    own.fastest = np.maximum(own.fastest, cdu.in_force)


@kernel(Stage.SCAN)
def run_cdu(cdu: _Cdu, own: CduFailover, step: Steps) -> None:
    """Start it if its row is short of one, and close a share of the row's error [kPa]."""
    ready = cdu.available == 1
    if cdu.on and not (ready or math.isnan(cdu.available)):
        cdu.on = False
        note(step, cdu, _FAILED_OVER)
    elif ready and not cdu.on and own.counted_on < max(own.cdus - own.p.standby, 1.0):
        cdu.on, own.counted_on = True, own.counted_on + 1
        note(step, cdu, _STARTED)
    cdu.enable, own.running = cdu.on, own.running + cdu.on
    error = 0.0 if math.isnan(own.dp) else own.dp_setpoint - own.dp
    closes = -math.expm1(-step.scan_time / own.p.response)
    square = own.fastest**2 + 100**2 * closes * error / cdu.head
    cdu.speed_setpoint = math.sqrt(limit(square, 20.0**2, 100.0**2))


@kernel(Stage.SCAN)
def watch_row(own: CduFailover, step: Steps) -> None:
    """Log the loss of its last CDU, and of its pressure's reading."""
    if own.cdus and own.running == 0 and not own.alone:
        note(step, own, _NONE_LEFT)
    own.alone = own.cdus > 0 and own.running == 0
    watch_input(step, own, math.isnan(own.dp), _BLIND)
