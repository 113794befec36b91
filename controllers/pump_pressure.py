"""Hold the pressure across the far end of the mains, with the distribution pumps' speed.

While the valves hold their flows, that pressure changes as shutoff head × speed². So an integral
controller on speed² closes the same share of the error at every scan, at any load. While an
operator holds every pump it follows their speed, so it takes over again without a bump.

With no good reading of the pressure it keeps the last speed.
"""

from __future__ import annotations

import numpy as np

from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import Array, limit
from plant.base.spec import key
from plant.base.units import PRESSURE, SHARE, TIME


class PumpPressureSpec(ControllerSpec):
    """Holds `primary.dp_setpoint` with the distribution pumps' speed."""

    response: float = key("10 s", "Time constant of the closed loop.", TIME, "1 s", "30 min")
    min_speed: float = key("20%", "The slowest that it runs the pumps.", SHARE, "0%", "100%")


class PumpPressure(BuiltIn):
    name = "pump_pressure"
    spec = PumpPressureSpec
    inputs = {"dp": "primary.dp", "wanted": "primary.dp_setpoint", "speed": "pump.speed_setpoint"}
    outputs = {"speed": "pump.speed_setpoint"}
    nameplate = {"shutoff": ("pump.shutoff", PRESSURE)}
    state = {"speed": np.nan, "blind": False, "short": False}

    def step(self, scan: Scan) -> dict[str, Array]:
        self.watch_input(scan, np.isnan(scan.dp), "the pressure", "holding the pumps' speed")
        error = np.where(self.blind, 0.0, scan.wanted - scan.dp)
        obeyed = (np.abs(scan.speed - self.speed) < 1e-6).any(axis=1, keepdims=True)
        square = np.where(obeyed, self.speed, scan.speed.max(axis=1, keepdims=True)) ** 2
        closes = -np.expm1(-scan.dt / self.response)
        square = square + 100**2 * closes * error / self.shutoff.max(axis=1, keepdims=True)
        speed = np.sqrt(limit(square, self.min_speed**2, 100.0**2))

        short = (speed >= 100) & (self.short | (error > 0.02 * scan.wanted))
        values = {"dp": scan.dp, "wanted": scan.wanted}
        reason = "{dp:.0f} kPa at the last row, against a set point of {wanted:.0f} kPa"
        scan.log(short & ~self.short, "ran the pumps at full speed", reason, **values)
        scan.log(self.short & ~short, "slowed the pumps again", reason, **values)
        self.short: Array = short
        self.speed: Array = speed
        return {"speed": speed}
