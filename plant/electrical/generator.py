"""Standby generators, paralleled on one bus.

Each is on line `start_time` after it is called. The bus takes load in `load_steps`
equal steps: the chillers and pumps come first, and the UPSs get what is left, drawing the rest
from their batteries. A standby rating allows no overload, so any load beyond the rating of those
running is a shortfall. If the load without the UPSs exceeds it, they all trip, and stay off until
they are repaired.

At a load of x times its rating, one burns

    fuel_use × (idle_fuel_use + (1 − idle_fuel_use) x)

and stops when its `fuel` is gone, until a repair refills it. Limits: the rating does not fall in
hot weather.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plant.base.arrays import INSTANT, Array, Parameters
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key, power_factor_key
from plant.base.units import FLOW, POWER, SHARE, TIME, VOLUME
from plant.equipment import Trippable, measurement, status
from plant.solver.network import DEAD, Buses, Steps, message, note, stop_at
from plant.solver.records import Table, constant, gauge, state, subtotal

_ON_LINE = message("on line", "the utility is out")
_OVERLOADED = message("tripped", "{:,.0f} kW of load on {:,.0f} kW of generators")
_OUT_OF_FUEL = message("ran out of fuel", "it has burnt {:,.0f} L")
# 0.27 L/kWh [m³/J]: diesel of 36 MJ/L, at an efficiency of 37%.
_FUEL_PER_ENERGY = 0.27e-3 / 3.6e6


class GeneratorSpec(Spec):
    """The standby generators."""

    count: int = key(2, "Generators, spares included.", None, 0, 99, per_unit=False)
    power_factor: float = power_factor_key("0.8", Source("B", "how generator sets are rated"))
    rating: float | None = key(
        AUTO,
        "Each one's output, in kW or kVA. Auto: all but one of them carry the design load, "
        "with the chillers at 125% of their rated power and the UPSs recharging.",
        *(POWER, "1 kW", "1000 MW"),
    )
    load_steps: int = key(4, "Steps in which they take full load.", None, 1, 100)
    step_time: float = key("5 s", "Between those steps.", TIME, "0.1 s", "30 min")


class GeneratorSetSpec(GeneratorSpec):
    """A standby generator."""

    start_time: float | None = key(
        AUTO,
        "From its call until it is on line. Auto: power.generator_start.",
        *(TIME, "0 s", "48 h"),
    )
    fuel: float | None = key(
        None, "Each one's usable fuel. Without this it never runs out.", VOLUME, "1 L", "10000 m3"
    )
    fuel_use: float | None = key(
        AUTO, "What it burns at its rating. Auto: 0.27 L/kWh.", FLOW, "0.1 L/h", "500 m3/h"
    )
    idle_fuel_use: float = key(
        "10%", "What it burns with no load, against that.", SHARE, "1%", "100%"
    )


class Generators(Trippable):
    kind = "generator"
    section = "power.generators"
    failure = "does not start, or stops"
    points = (
        status("running", "It is on line"),
        measurement("output", POWER, "Electrical output"),
        measurement("fuel", SHARE, "Fuel that is left"),
        measurement(
            "endurance",
            TIME,
            "How long that lasts at this load, or at its rating if stopped. 0 if no fuel is given",
        ),
    )

    spec = GeneratorSetSpec
    derived = ("tank",)
    running, online_at, output = state(False), state(math.inf), state()
    fuel, burn, out_of_fuel, endurance = state(1.0), state(), state(False), gauge()
    """`burn` is the share of its tank that it uses in a second."""

    def derive(self, p: Parameters) -> None:
        p.tank = np.where(np.isnan(p.fuel), np.inf, p.fuel)

    def size_for_duty(self, load: Array) -> None:
        """Size what is left at auto for each one's `load` [W]."""
        self.p.fill("rating", np.maximum(load * (1 + 1e-12), 100.0))  # rounding must not trip it
        self.p.fill("fuel_use", _FUEL_PER_ENERGY * self.p.rating)

    def latched(self) -> Array:
        return self.tripped | self.out_of_fuel

    def repair(self, where: Array) -> None:
        super().repair(where)
        self._update(where & self.out_of_fuel, fuel=1.0, out_of_fuel=False)

    def force_online(self, where: Array, since: float) -> bool:
        """Have the marked ones on line `since` that time [s]. Returns whether that is a change."""
        return self._update(where, online_at=since, tripped=False)

    def delay_start(self, where: Array, until: float) -> bool:
        """Keep the marked ones off line `until` then [s]. Returns whether that is a change."""
        return self._update(where, online_at=np.maximum(self.online_at, until))


class Switchgear(Table):
    """What parallels the generators on its `output` bus. Powers are in W."""

    kind = "switchgear"

    direct_load, drawn, covered = constant(), constant(), subtotal(Stage.LOADS, saved=False)
    """The load not behind a UPS; all that they give; and the load behind their switches."""
    connected = subtotal(Stage.DOWNSTREAM, saved=False)
    """The transfer switches that are on them."""
    possible_calls, calls = (subtotal(each, saved=False) for each in (Stage.CALL, Stage.DOWNSTREAM))
    """From transfer switches: going by the utilities alone, and once every voltage is known."""
    started, rating, available, running = (subtotal(Stage.GENERATE, saved=False) for _ in range(4))
    """The rating of those that have started; and of those that stay on, what they can give now."""
    tripped_by = state()
    """The load beyond their rating at which they last tripped."""


@formula
def _steps_taken(generator: Any, now: float) -> float:
    return max(1 + np.floor((now + INSTANT - generator.online_at) / generator.p.step_time), 0.0)


@formula
def _is_fit(generator: Any) -> bool:
    return not (generator.failed or generator.tripped or generator.out_of_fuel)


@kernel(Stage.CALL)
def measure(gear: Switchgear, output: Buses) -> None:
    """Take the load [W] that has no battery to fall back on."""
    gear.direct_load = output.direct_load


@kernel(Stage.GENERATE)
def start(generator: Generators, gear: Switchgear, step: Steps) -> None:
    """Come on line at `online_at` [s], unless the call has just ended."""
    if generator.running and generator.fuel <= generator.burn * 2 * INSTANT:
        generator.out_of_fuel, generator.fuel = True, 0.0
        note(step, generator, _OUT_OF_FUEL, 1e3 * generator.p.tank)
    fit = gear.possible_calls > 0 and _is_fit(generator)
    running = fit and generator.online_at <= step.now + INSTANT
    if running and not generator.running:
        note(step, generator, _ON_LINE)
    generator.running = running
    gear.started += generator.p.rating * running


@kernel(Stage.GENERATE)
def take_load(generator: Generators, gear: Switchgear, step: Steps) -> None:
    """Trip on a direct load [W] that those on line cannot carry, or else offer power in steps."""
    p = generator.p
    if generator.running and gear.direct_load > gear.started:
        note(step, generator, _OVERLOADED, gear.direct_load / 1e3, gear.started / 1e3)
        generator.tripped, generator.running, generator.online_at = True, False, math.inf
        gear.tripped_by = gear.direct_load - gear.started
    if generator.running:
        gear.rating, gear.running = gear.rating + p.rating, gear.running + 1
        gear.available += p.rating * min(_steps_taken(generator, step.now) / p.load_steps, 1.0)


@kernel(Stage.DOWNSTREAM)
def energise(gear: Switchgear, output: Buses) -> None:
    """The bus is live while any generator is on line."""
    output.voltage = 1.0 if gear.running > 0 else DEAD
    output.available, output.drawn = gear.available, output.direct_load


@kernel(Stage.FEED)
def meter(gear: Switchgear, output: Buses) -> None:
    """Take what is drawn [W], now that every UPS has had its share."""
    gear.drawn = output.drawn


@kernel(Stage.FEED)
def carry(generator: Generators, gear: Switchgear, step: Steps) -> None:
    """Begin to start when called, and stop when no longer. Share the load [W] by rating."""
    p = generator.p
    # However quick it is, the bus goes dead first.
    generator.online_at = min(generator.online_at, step.now + max(p.start_time, 0.01))
    if gear.calls == 0 or not _is_fit(generator):
        generator.running, generator.online_at = False, math.inf
    generator.output = gear.drawn * p.rating / gear.rating if generator.running else 0.0
    use = p.idle_fuel_use + (1 - p.idle_fuel_use) * generator.output / p.rating
    generator.burn = p.fuel_use * use / p.tank if generator.running else 0.0
    if generator.burn > 0:
        stop_at(step, step.now + generator.fuel / generator.burn)
    steps = _steps_taken(generator, step.now)
    if steps < p.load_steps:
        stop_at(step, generator.online_at + steps * p.step_time)


@kernel(Stage.FINISH)
def burn_fuel(generator: Generators, step: Steps) -> None:
    """Use the step's share of its tank."""
    generator.fuel = max(generator.fuel - generator.burn * step.dt, 0.0)


@kernel(Stage.STATUS)
def show_endurance(generator: Generators) -> None:
    """The time [s] until its fuel is gone."""
    burn = generator.burn if generator.running else generator.p.fuel_use / generator.p.tank
    generator.endurance = generator.fuel / burn if burn > 0 else 0.0
