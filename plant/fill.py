"""What keeps a closed loop full: an expansion tank, make-up from a drum, and a relief valve.

The liquid in the expansion tank is what the loop has no room for:

    level = starting level + swell + made up − relieved − lost

The swell follows the density at the loop's mean temperature. The gas behind the tank's bladder is
isothermal, so the absolute pressure goes as 1 / (tank volume − level). Make-up starts `deadband`
below `pressure` and runs until that is restored or the drum is empty. Once the tank is empty the
pressure collapses to the weight of the liquid, and a sealed loop then gives up only
`leaks.drain_share` of its volume. Pumps trip below `min_suction`.

Limits: a loop starts at `pressure`, whatever its temperature. Liquid that is lost or made up
carries no heat, and air that gets in does not change the flows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from pydantic import model_validator

from plant import fluids
from plant.arrays import TINY, Array, Parameters, limit, some
from plant.equipment import RESETS, Equipment, command, measurement
from plant.errors import InputError
from plant.log import Log
from plant.spec import AUTO, Section, key
from plant.units import FLOW, PRESSURE, SHARE, VOLUME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

_ATMOSPHERE = 101325.0
# Two metres of liquid above a leak [Pa].
WEIGHT = 2e4
# An empty tank's pressure is gone when this share of the loop has followed: hoses and pipes relax.
_RELAXES = 1e-3


class FillSpec(Section):
    """Pressures are gauge, at the pumps' suction."""

    pressure: float = key("200 kPa", "What make-up holds.", PRESSURE, "50 kPa", "2000 kPa")
    deadband: float = key("30 kPa", "How far below that it starts.", PRESSURE, "0 kPa", "1000 kPa")
    relief_pressure: float = key("500 kPa", "Where relief opens.", PRESSURE, "60 kPa", "4000 kPa")
    min_suction: float = key("30 kPa", "Where the pumps trip.", PRESSURE, "0 kPa", "1000 kPa")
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

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.pressure = p.pressure.copy()
        self.level, self.drum = self.zeros(), self.zeros()
        self.making_up = self.full(False)
        self.makeup_flow, self.loss_alarm, self.losing = self.zeros(), self.zeros(), self.zeros()
        self.made_up, self.relieved, self.lost = self.zeros(), self.zeros(), self.zeros()

    def settle(self, volume: Array, temp: Array, glycol: Array, drain_share: Array) -> None:
        """Fill a loop of `volume` [m³] to its pressure, at its mean temperature [°C]."""
        p = self.p
        p.volume, p.temp, p.drains = volume, temp, np.maximum(drain_share, 2 * _RELAXES) * volume
        # A parabola through the density at three temperatures.
        base = np.clip(temp, 12.0, 60.0)
        low, high = (
            fluids.density(base, glycol) / fluids.density(base + d, glycol) - 1 for d in (-10, 25)
        )
        p.curve = volume * (high / 25 + low / 10) / 35
        p.swell_per_kelvin = volume * high / 25 - 25 * p.curve
        p.warm_swell = volume * high / 25
        p.precharge = 0.5 * p.pressure
        gas, least_gas = (
            (p.precharge + _ATMOSPHERE) / (x + _ATMOSPHERE) for x in (p.pressure, p.relief_pressure)
        )
        p.fill("tank_volume", volume * high / (gas - least_gas))
        usual_drum = np.minimum(0.05 * volume, 1.0)
        p.fill("drum_volume", usual_drum)
        p.fill("makeup_flow", usual_drum / 1200)
        p.usual, p.most = p.tank_volume * (1 - gas), p.tank_volume * (1 - least_gas)
        self.liquid, self.in_drum = p.usual.copy(), p.drum_volume.copy()
        self._gauge()

    def _gauge(self) -> None:
        self.level = np.maximum(self.liquid, 0.0) / self.p.tank_volume
        self.drum = self.in_drum / (self.p.drum_volume + TINY)

    def step(self, temp: Array, enabled: Array | bool, now: Array, dt: Array) -> None:
        """Catch up with the last `dt` [s], which is 0 for a plant that is to be left as it is."""
        p, due = self.p, dt > 0
        rise = temp - p.temp
        liquid = p.usual + rise * (p.swell_per_kelvin + rise * p.curve)
        liquid = np.where(due, liquid + self.made_up - self.relieved - self.lost, self.liquid)
        calls = self.making_up | (self.pressure < p.pressure - p.deadband)
        if some(calls | (liquid > p.most) | (self.makeup_flow > 0)):
            liquid = self._make_up_or_relieve(liquid, calls & enabled & ~self.failed, now, dt)
        self.liquid = liquid
        self._gauge()
        self.pressure = self._pressure(liquid)

    def _pressure(self, liquid: Array) -> Array:
        """With that much [m³] in the expansion tank, or missing from the loop."""
        p = self.p
        level = np.maximum(liquid, 0.0) / p.tank_volume
        pressure: Array = (p.precharge + _ATMOSPHERE) / (1 - level) - _ATMOSPHERE
        if some(liquid < 0):
            relaxed = p.precharge * (1 + liquid / (_RELAXES * p.volume))
            weight = WEIGHT * np.maximum(1 + liquid / p.drains, 0.0)
            return np.where(liquid < 0, np.maximum(relaxed, weight), pressure)
        return pressure

    def _make_up_or_relieve(self, liquid: Array, runs: Array, now: Array, dt: Array) -> Array:
        p, due = self.p, dt > 0
        added = limit(p.usual - liquid, 0.0, np.minimum(p.makeup_flow * dt, self.in_drum)) * runs
        self.note(now, (added > 0) & (self.made_up == 0), "began to make up", "the pressure is low")
        self.note(
            now,
            (added > 0) & (added >= self.in_drum),
            "emptied its drum",
            "make-up has used it all",
        )
        self.made_up, self.in_drum = self.made_up + added, self.in_drum - added
        self.makeup_flow = np.where(due, added / (dt + TINY), self.makeup_flow)
        self.making_up = np.where(due, runs & (liquid + added < p.usual - TINY), self.making_up)
        spare = np.maximum(liquid - p.most, 0.0)
        self.note(
            now,
            (spare > 0) & (self.relieved == 0),
            "opened its relief valve",
            "the liquid has swollen",
        )
        self.relieved = self.relieved + spare
        return liquid + added - spare

    def will_empty(self) -> Array:
        """Whether only its warmth keeps the pumps' suction up, after what it has lost."""
        when_cool = self.p.usual + self.made_up - self.relieved - self.lost
        low = self._pressure(np.minimum(when_cool, 0.0)) < self.p.min_suction
        return (when_cool < 0) & low & (self.pressure >= self.p.min_suction)

    def left_to_lose(self) -> Array:
        """What a leak could still take [m³]."""
        return np.maximum(self.liquid + self.p.drains, 0.0)

    def repair(self, where: Array) -> None:
        """Fill the drum, and top up a loop that is below its pressure."""
        added = np.maximum(self.p.usual - self.liquid, 0.0) * where
        self.made_up, self.liquid = self.made_up + added, self.liquid + added
        self.in_drum = np.where(where, self.p.drum_volume, self.in_drum)


class CoolantFill(Fill):
    kind = "coolant_fill"
    section = "cdus.fill"
    one_per = "rack"

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        in_rack = spec.cdus.kind == "in_rack"
        labels = spec.layout.rack_labels() if in_rack else spec.layout.row_labels()
        return [f"{label}.{cls.kind}" for label in labels]
