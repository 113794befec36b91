"""Uninterruptible supplies: one for the IT load and one for the cooling that must not stop.

A battery gives its rating for `runtime`. It makes up whatever the bus cannot give, and recharges
from whatever the bus has to spare. When it is empty its load is dropped until the bus can carry it
again. One that is behind another takes all that it asks for from that, recharging included.

At a load of x times its rating, above 1, it lasts

    overload_time × 10^((1.25 − x) / 0.25)

and above `overload` not at all. It then goes to bypass, where it has no battery and no loss and
passes a sag on, until the load is back within the rating. One whose rating is left at auto is taken
to be large enough, and is held only to `overload`, on battery.

Limits: runtime is inversely proportional to load, and the loss is proportional to it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key, power_factor_key
from plant.base.units import POWER, SHARE, TIME
from plant.electrical.bus import AT_RATING, loss_key, source_of
from plant.equipment import Equipment, measurement, status
from plant.solver.network import DEAD, Buses, Steps, message, note, stop_at
from plant.solver.records import gauge, state

_BYPASSED = message("went to bypass", "its load is {:.0%} of its rating")
_NO_BATTERY = message("dropped its load", "it has no battery")
_TOO_MUCH = message("dropped its load", "{:,.0f} kW is too much for it")
_EMPTY = message("dropped its load", "its battery is empty")
_LIVE_AGAIN = message("is live again", "the bus can carry it")
_ON_BATTERY = message("on battery", "the bus cannot carry it")


class UpsSpec(Spec):
    """The UPS of the IT load."""

    power_factor: float = power_factor_key("0.9")
    rating: float | None = key(
        AUTO,
        "Its continuous output, in kW or kVA. Auto: its design load.",
        *(POWER, "0.1 kW", "2000 MW"),
    )
    runtime: float = key("5 min", "On battery, at the rating.", TIME, "0 s", "48 h")
    overload: float = key(
        "150%", "The most that it gives, against the rating.", SHARE, "100%", "1000%"
    )
    overload_time: float = key(
        "10 min",
        "How long it gives 125% of its rating. Each further 25% leaves a tenth of that.",
        *(TIME, "1 s", "48 h"),
        Source("B", "the Liebert Series 610's manual gives 10 min at 125%"),
    )
    recharge: float = key("10%", "Charging power, against the rating.", SHARE, "0%", "100%")


class CoolingUpsSpec(UpsSpec):
    """The UPS of the pumps, CDUs, valves and fans."""

    runtime: float = key("15 min", "On battery, at the rating.", TIME, "0 s", "48 h")


class UpsModuleSpec(UpsSpec):
    """A UPS."""

    loss: float = loss_key()


class CoolingUpsModuleSpec(CoolingUpsSpec, UpsModuleSpec):
    """A UPS that is sized for the cooling, and has first call on the generators."""


class Ups(Equipment):
    kind = "ups"
    section = "power.ups"
    one_per = "plant"
    failure = "goes to bypass, without its battery"
    points = (
        measurement("charge", SHARE, "Energy in the battery"),
        measurement("load", POWER, "Power that it supplies"),
        status("on_battery", "The battery is discharging"),
        status("live", "Its output is on"),
        status("on_bypass", "It has failed or is overloaded, so its load has no battery"),
    )

    spec = UpsModuleSpec
    derived = ("continuous", "energy")
    charge, live, on_battery, bypassed = state(1.0), state(True), state(False), state(False)
    on_bypass = gauge(False)
    load, drain, dropped = state(), state(), state()
    """[W]: what it supplies, what its battery gives, and the load that it last dropped."""
    taken = state()
    """What it takes from its supply while on battery [W]."""
    overload_used = state()
    """The share of its overload time that it has used."""
    input_open = state(False)
    """It takes nothing from its supply, live or not."""

    def is_cut_off(self) -> Array:
        """Whether its input is open."""
        return self.input_open

    def open_input(self, where: Array) -> bool:
        """Part these from their supplies, and join the others. Returns whether that is a change."""
        return self._update(True, input_open=where)

    def size_for_duty(self, load: Array) -> None:
        """Size what is left at auto for `load` [W]."""
        p = self.p
        p.continuous = np.where(np.isnan(p.rating), np.inf, AT_RATING * p.rating)
        p.fill("rating", np.maximum(load, 100.0))
        p.energy = p.rating * p.runtime / (1 - p.loss)

    @property
    def overloaded(self) -> Array:
        """Whether its load is above its rating."""
        return self.load > self.p.continuous


class CoolingUps(Ups):
    kind = "cooling_ups"
    section = "power.cooling_ups"


@formula
def _charger(ups: Any) -> float:
    return ups.p.rating * ups.p.recharge if ups.charge < 1 and not ups.failed else 0.0


@formula
def input_factor(ups: Any, bypassed: bool) -> float:
    """What it needs, from its supply or its battery, for each watt that it supplies."""
    return 1.0 if bypassed or ups.failed else 1 / (1 - ups.p.loss)


@kernel(Stage.DOWNSTREAM)
def switch(ups: Ups, supply: Buses, output: Buses, first_bus: Buses, step: Steps) -> None:
    """Decide how to carry the load [W] on what its source has to spare, and take that from it."""
    p, load, source = ups.p, output.load + output.charging, source_of(supply, first_bus)
    is_cut = supply.voltage == DEAD or ups.input_open
    spare = 0.0 if is_cut else max(source.available - source.drawn, 0.0)
    spare /= supply.gain
    too_much = load > p.rating * p.overload * (1 + 1e-9)
    bypassed = load > p.continuous and (ups.bypassed or too_much or ups.overload_used >= 1)
    if bypassed and not ups.bypassed:
        note(step, ups, _BYPASSED, load / p.rating)
    need = load * input_factor(ups, bypassed)
    stored, short = 0.0 if ups.failed else ups.charge * p.energy, need - spare
    overloaded = short > 0 and (too_much or bypassed)
    carries = (stored > short * 2 * INSTANT and not overloaded) or (spare > 0 and short <= 0)
    live = carries and (ups.live or spare >= max(p.rating, ups.dropped))
    if live and not ups.live:
        note(step, ups, _LIVE_AGAIN)
    elif ups.live and not live:
        ups.dropped = load
        why = _NO_BATTERY if ups.failed else _TOO_MUCH if overloaded else _EMPTY
        note(step, ups, why, load / 1e3)
    ups.drain = max(need * live - spare, -_charger(ups))
    if ups.drain > 0:
        stop_at(step, step.now + ups.charge * p.energy / max(ups.drain, TINY))
        if not ups.on_battery:
            note(step, ups, _ON_BATTERY)
    step.rewired |= (bypassed, live, ups.drain > 0) != (ups.bypassed, ups.live, ups.on_battery)
    ups.bypassed, ups.live, ups.on_battery = bypassed, live, ups.drain > 0
    ups.taken = need * live - ups.drain
    source.drawn += ups.taken * supply.gain
    voltage = supply.voltage if bypassed or ups.failed else 1.0
    output.voltage, output.drawn = voltage if live else DEAD, output.direct_load


@kernel(Stage.FINISH)
def run_battery(ups: Ups, step: Steps) -> None:
    """Discharge by `drain` [W]. Within its rating, it recovers as fast as at 100% it wears."""
    p = ups.p
    ups.charge = min(max(ups.charge - ups.drain * step.dt / (p.energy + TINY), 0.0), 1.0)
    share = min(max(ups.load / p.rating, 1.0), 10.0)
    used = step.dt / (p.overload_time * 10 ** ((1.25 - share) / 0.25))
    used = used if ups.load > p.continuous else -used
    ups.overload_used = min(max(ups.overload_used + used, 0.0), 1.0)


@kernel(Stage.UPSTREAM)
def meter(ups: Ups, supply: Buses, output: Buses) -> None:
    """Take its load [W]. That is no direct load of its supply."""
    ups.load = output.load + output.charging if ups.live else output.direct_load
    factor = input_factor(ups, ups.bypassed)
    if not ups.input_open:
        supply.load += output.load * factor
        supply.charging += output.charging * factor + _charger(ups)
    supply.ups_input += ups.taken if ups.on_battery else ups.load * factor * ups.live - ups.drain


@kernel(Stage.STATUS)
def show_bypass(ups: Ups) -> None:
    """For either cause."""
    ups.on_bypass = ups.bypassed or ups.failed
