"""What keeps a closed loop full: an expansion tank, make-up from a drum, and a relief valve.

The liquid in the expansion tank is what the loop has no room for:

    level = starting level + swell + made up − relieved − lost

The swell follows the density at the loop's mean temperature. The gas behind the tank's bladder is
isothermal, so the absolute pressure goes as 1 / (tank volume − level). Make-up starts `deadband`
below `pressure` and runs until that is restored or the drum is empty. Once the tank is empty the
pressure collapses to the weight of the liquid, and a sealed loop then gives up only
`leaks.drain_share` of its volume. Pumps trip below `min_suction`.

Limits: unless something leaks, all this is brought up to date every 15 s. A loop starts at
`pressure`, whatever its temperature. Liquid that is lost or made up
carries no heat, and air that gets in does not change the flows.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import model_validator

from plant.base import fluids
from plant.base.arrays import TINY, Array, some
from plant.base.errors import InputError
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import AUTO, Spec, key
from plant.base.units import FLOW, PRESSURE, SHARE, VOLUME
from plant.equipment import RESETS, Equipment, Trippable, command, measurement
from plant.solver.network import Steps, message, note
from plant.solver.records import constant, state, subtotal

ATMOSPHERE = 101325.0
# Two metres of liquid above a leak [Pa].
WEIGHT = 2e4
# An empty tank's pressure is gone when this share of the loop has followed: hoses and pipes relax.
_RELAXES = 1e-3


_MAKES_UP = message("began to make up", "the pressure is low")
_DRUM_EMPTY = message("emptied its drum", "make-up has used it all")
_RELIEVES = message("opened its relief valve", "the liquid has swollen")
_LOW_SUCTION = message("tripped", "its suction pressure is too low")


class FillSpec(Spec):
    """Pressures are gauge, at the pumps' suction."""

    pressure: float = key("200 kPa", "What make-up holds.", PRESSURE, "50 kPa", "2000 kPa")
    deadband: float = key("30 kPa", "How far below that it starts.", PRESSURE, "0 kPa", "1000 kPa")
    relief_pressure: float = key(
        "500 kPa", "Pressure that opens relief.", PRESSURE, "60 kPa", "4000 kPa"
    )
    min_suction: float = key("30 kPa", "Pressure that trips pumps.", PRESSURE, "0 kPa", "1000 kPa")
    tank_volume: float | None = key(
        AUTO,
        "The expansion tank. Auto: it takes a rise of 25 K without relief.",
        VOLUME,
        "0.01 L",
        "1e4 m3",
    )
    drum_volume: float | None = key(
        AUTO, "Make-up in store. Auto: 5% of the loop, up to 1 m3.", VOLUME, "0 L", "1e4 m3"
    )
    makeup_flow: float | None = key(
        AUTO, "Of the make-up pump. Auto: the usual drum in 20 min.", FLOW, "0 L/min", "1 m3/s"
    )

    @model_validator(mode="after")
    def _in_order(self) -> FillSpec:
        if not self.min_suction < self.pressure < self.relief_pressure:
            raise InputError(
                "this is not between min_suction and relief_pressure.", "Change one.", "pressure"
            )
        return self


class Fill(Equipment):
    kind = "fill"
    section = "primary.fill"
    one_per = "plant"
    failure = "its make-up pump stops"
    points = (
        measurement("pressure", PRESSURE, "At the pumps' suction"),
        measurement("level", SHARE, "Liquid in the expansion tank, as its pressure implies"),
        measurement("makeup_flow", FLOW, "Make-up flow"),
        measurement("drum", SHARE, "Make-up that is left"),
        command("loss_alarm", "Fluid is being lost"),
        command("losing", "That was seen again in the last ten minutes"),
        RESETS,
    )

    spec = FillSpec
    derived = (
        "volume",
        "temp",
        "drains",
        "curve",
        "swell_per_kelvin",
        "precharge",
        "usual",
        "most",
    )
    pressure, level, drum, makeup_flow, loss_alarm, losing = (state() for _ in range(6))
    liquid, in_drum, made_up, relieved, lost = (state() for _ in range(5))
    """[m³]. `liquid` is what is in the expansion tank or, if negative, missing from the loop."""
    making_up = state(False)
    counted, contents, enabled_pumps = (subtotal(Stage.SWELL, saved=False) for _ in range(3))
    """The loop's volume [m³], the sum of volume × temperature over it, and pumps that may run."""
    always_enabled = constant(True)

    def settle(self, glycol: Array, ethylene: Array, drain_share: Array) -> None:
        """Fill its loop to its pressure, at its present mean temperature."""
        p, volume, temp = self.p, self.counted, self.contents / self.counted
        p.volume, p.temp, p.drains = volume, temp, np.maximum(drain_share, 2 * _RELAXES) * volume
        # A parabola through the density at three temperatures.
        base = np.clip(temp, 12.0, 60.0)
        cool, usual, warm = (fluids.density(base + d, glycol, ethylene) for d in (-10, 0, 25))
        low, high = usual / cool - 1, usual / warm - 1
        p.curve = volume * (high / 25 + low / 10) / 35
        p.swell_per_kelvin = volume * high / 25 - 25 * p.curve
        p.warm_swell = volume * high / 25
        p.precharge = 0.5 * p.pressure
        usual, most = self.level_at(p.pressure), self.level_at(p.relief_pressure)
        p.fill("tank_volume", volume * high / (most - usual))
        usual_drum = np.minimum(0.05 * volume, 1.0)
        p.fill("drum_volume", usual_drum)
        p.fill("makeup_flow", usual_drum / 1200)
        p.usual, p.most = p.tank_volume * usual, p.tank_volume * most
        self.liquid, self.in_drum = p.usual, p.drum_volume

    def level_at(self, pressure: Array) -> Array:
        """The share of the expansion tank that is liquid at a gauge `pressure` [Pa]."""
        return np.maximum(1 - (self.p.precharge + ATMOSPHERE) / (pressure + ATMOSPHERE), 0.0)

    def will_empty(self) -> Array:
        """Whether only its warmth keeps the pumps' suction up, after what it has lost."""
        when_cool = self.p.usual + self.made_up - self.relieved - self.lost
        if not some(empties := when_cool < 0):
            return empties
        low = _drained_pressure(self.p, when_cool) < self.p.min_suction
        return empties & low & (self.pressure >= self.p.min_suction)

    def repair(self, where: Array) -> None:
        """Fill the drum, and top up a loop that is below its pressure."""
        added = np.maximum(self.p.usual - self.liquid, 0.0) * where
        self.made_up, self.liquid = self.made_up + added, self.liquid + added
        self.in_drum = np.where(where, self.p.drum_volume, self.in_drum)
        self.data.run(find_pressure)


class CoolantFill(Fill):
    """Its make-up runs only while one of its loop's CDUs is enabled."""

    kind = "coolant_fill"
    section = "cdus.fill"
    one_per = "rack"

    always_enabled = constant(False)


@formula
def count(fill: Any, volume: float, temp: float) -> None:
    """Count a `volume` [m³] of liquid at `temp` [°C] in its loop's mean temperature."""
    fill.counted, fill.contents = fill.counted + volume, fill.contents + volume * temp


@formula
def swell(p: Any, temp: Real) -> Real:
    """How much more [m³] a loop's liquid fills at a mean `temp` [°C] than it did at the start."""
    return (temp - p.temp) * (p.swell_per_kelvin + (temp - p.temp) * p.curve)


@formula
def _drained_pressure(p: Any, liquid: Real) -> Real:
    """The pressure [Pa] of a loop whose expansion tank is empty."""
    relaxed = p.precharge * (1 + liquid / (_RELAXES * p.volume))
    return np.maximum(relaxed, WEIGHT * np.maximum(1 + liquid / p.drains, 0.0))


@kernel(Stage.PRESSURISE)
def make_up_or_relieve(fill: Fill, step: Steps) -> None:
    """Find what the loop has no room for [m³], and add to that or let some out."""
    p = fill.p
    liquid = p.usual + swell(p, fill.contents / p.volume)
    liquid += fill.made_up - fill.relieved - fill.lost
    calls = fill.making_up or fill.pressure < p.pressure - p.deadband
    runs = calls and (fill.always_enabled or fill.enabled_pumps > 0) and not fill.failed
    if not (runs or liquid > p.most):
        fill.liquid, fill.makeup_flow, fill.making_up = liquid, 0.0, False
        return
    added = min(p.usual - liquid, p.makeup_flow * step.fill_time, fill.in_drum) if runs else 0.0
    added, spare = max(added, 0.0), max(liquid - p.most, 0.0)
    if added > 0 and fill.made_up == 0:
        note(step, fill, _MAKES_UP)
    if added > 0 and added >= fill.in_drum:
        note(step, fill, _DRUM_EMPTY)
    if spare > 0 and fill.relieved == 0:
        note(step, fill, _RELIEVES)
    fill.made_up, fill.in_drum = fill.made_up + added, fill.in_drum - added
    fill.makeup_flow, fill.relieved = added / (step.fill_time + TINY), fill.relieved + spare
    fill.making_up, fill.liquid = runs and liquid + added < p.usual - TINY, liquid + added - spare


@kernel(Stage.PRESSURISE)
def find_pressure(fill: Fill) -> None:
    """The pressure [Pa] follows from the gas behind the bladder, while there is liquid."""
    p = fill.p
    fill.level = max(fill.liquid, 0.0) / p.tank_volume
    fill.drum = fill.in_drum / (p.drum_volume + TINY)
    if fill.liquid < 0:
        fill.pressure = _drained_pressure(p, fill.liquid)
    else:
        fill.pressure = (p.precharge + ATMOSPHERE) / (1 - fill.level) - ATMOSPHERE


@kernel(Stage.PRESSURISE)
def guard_suction(pump: Trippable, suction: Fill, step: Steps) -> None:
    """Trip a pump whose loop is below `min_suction`."""
    if suction.pressure < suction.p.min_suction and not pump.tripped:
        pump.tripped = True
        note(step, pump, _LOW_SUCTION)
