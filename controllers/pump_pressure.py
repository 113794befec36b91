"""Hold the pressure across the far end of the mains, with the distribution pumps' speed.

While the valves hold their flows, that pressure changes as shutoff head × speed². So an integral
controller on speed² closes the same share of the error at every scan, at any load. While an
operator holds every pump it follows their speed, so it takes over again without a bump.

With no good reading of the pressure it keeps the last speed.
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
from plant.base.units import PRESSURE, SHARE, TIME
from plant.cooling.primary import Primary
from plant.cooling.pump import Pumps
from plant.solver.network import Steps, message, note
from plant.solver.records import state, subtotal


class PumpPressureSpec(ControllerSpec):
    """Holds `primary.dp_setpoint` with the distribution pumps' speed."""

    response: float = key("10 s", "Time constant of the closed loop.", TIME, "1 s", "30 min")
    min_speed: float = key("20%", "The slowest that it runs the pumps.", SHARE, "0%", "100%")


_BLIND = blind_messages("pump_pressure", "the pressure", "holding the pumps' speed")
_AT = "{0:.0f} kPa at the last row, against a set point of {1:.0f} kPa"
_SHORT = message("ran the pumps at full speed", _AT, "pump_pressure")
_RECOVERED = message("slowed the pumps again", _AT, "pump_pressure")


class _Pump(Part):
    of = Pumps

    in_force, command = reading("speed_setpoint"), output("speed_setpoint")
    shutoff = nameplate("shutoff", PRESSURE)


class PumpPressure(BuiltIn):
    kind = "pump_pressure"
    spec = PumpPressureSpec
    parts = (_Pump,)
    of, single, via = Primary, False, "holds"

    dp, wanted = reading("primary.dp"), reading("primary.dp_setpoint")
    speed, blind, short = state(math.nan), state(False), state(False)
    obeyed = subtotal(Stage.SCAN, saved=False)
    fastest, shutoff = (subtotal(Stage.SCAN, -math.inf, saved=False) for _ in range(2))


@kernel(Stage.SCAN)
def survey_pump(pump: _Pump, own: PumpPressure) -> None:
    """See whether it runs at the speed [%] that it was given."""
    own.obeyed += abs(pump.in_force - own.speed) < 1e-6
    own.fastest, own.shutoff = (
        np.maximum(own.fastest, pump.in_force),
        max(own.shutoff, pump.shutoff),
    )


@kernel(Stage.SCAN)
def find_speed(own: PumpPressure, step: Steps) -> None:
    """Close a share of the error [kPa]."""
    if own.shutoff < 0:  # these mains have no pumps
        return
    watch_input(step, own, math.isnan(own.dp), _BLIND)
    error = 0.0 if own.blind else own.wanted - own.dp
    closes = -math.expm1(-step.scan_time / own.p.response)
    square = (own.speed if own.obeyed else own.fastest) ** 2
    square += 100**2 * closes * error / own.shutoff
    own.speed = math.sqrt(limit(square, own.p.min_speed**2, 100.0**2))
    short = own.speed >= 100 and (own.short or error > 0.02 * own.wanted)
    if short != own.short:
        note(step, own, _SHORT if short else _RECOVERED, own.dp, own.wanted)
    own.short = short


@kernel(Stage.SCAN)
def command_pump(pump: _Pump, own: PumpPressure) -> None:
    """They all run at one speed."""
    pump.command = own.speed
