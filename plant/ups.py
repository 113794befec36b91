"""Uninterruptible supplies: one for the IT load and one for the cooling that must not stop.

A battery holds `rating × runtime`. It makes up whatever the bus cannot give, and recharges from
whatever the bus has to spare. When it is empty its load is dropped until the bus can carry it
again.

At a load of x times its rating, above 1, it lasts

    overload_time × 10^((1.25 − x) / 0.25)

and above `overload` not at all. It then goes to bypass, where it has no battery, until the load
is back within the rating. One whose rating is left at auto is taken to be large enough, and is
held only to `overload`, on battery.

Limits: runtime is inversely proportional to load, and losses are left out.
"""

from __future__ import annotations

import numpy as np

from plant.arrays import INSTANT, TINY, Array, Parameters, limit, some
from plant.equipment import Equipment, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, Source, key, power_factor_key
from plant.units import POWER, SHARE, TIME

# A load within this share of the rating is at the rating: `twin check` rounds what it prints.
_AT_RATING = 1.005


class UpsSpec(Section):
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
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.charge = self.full(1.0)
        self.live = self.full(True)
        self.on_battery = self.full(False)
        self.load = self.zeros()
        self.drain = self.zeros()
        self.dropped = self.zeros()
        self.bypassed = self.full(False)
        # The share of its overload time that it has used.
        self.overload_used = self.zeros()

    def size(self, load: Array) -> None:
        """Size what is left at auto for `load` [W]."""
        p = self.p
        p.continuous = np.where(np.isnan(p.rating), np.inf, _AT_RATING * p.rating)
        p.fill("rating", np.maximum(load, 100.0))
        p.energy = p.rating * p.runtime

    @property
    def overloaded(self) -> Array:
        """Whether its load is above its rating."""
        return self.load > self.p.continuous

    def switch(self, now: Array, supply: Array) -> Array:
        """Decide how to carry the load on `supply` [W] from the bus. Returns what is drawn."""
        p = self.p
        too_much = self.load > p.rating * p.overload * (1 + 1e-9)
        bypassed = self.overloaded & (self.bypassed | too_much | (self.overload_used >= 1))
        reason, share = "its load is {x:.0%} of its rating", self.load / p.rating
        self.note(now, bypassed & ~self.bypassed, "went to bypass", reason, x=share)
        self.bypassed = bypassed
        stored = self.charge * p.energy * ~self.failed
        short = self.load - supply
        overloaded = (short > 0) & (too_much | bypassed)
        carries = ((stored > short * 2 * INSTANT) & ~overloaded) | ((supply > 0) & (short <= 0))
        live = carries & (self.live | (supply >= np.maximum(p.rating, self.dropped)))
        if some(live != self.live):
            drops = self.live & ~live
            self.dropped = np.where(drops, self.load, self.dropped)
            for cause, reason in (
                (self.failed, "it has no battery"),
                (overloaded & ~self.failed, "{load:,.0f} kW is too much for it"),
                (~overloaded & ~self.failed, "its battery is empty"),
            ):
                self.note(now, drops & cause, "dropped its load", reason, load=self.load / 1e3)
            self.note(now, live & ~self.live, "is live again", "the bus can carry it")
        charger = p.rating * p.recharge * ((self.charge < 1) & ~self.failed)
        self.drain = np.maximum(self.load * live - supply, -charger)
        on_battery = self.drain > 0
        self.note(now, on_battery & ~self.on_battery, "on battery", "the bus cannot carry it")
        self.live, self.on_battery = live, on_battery
        return self.load * live - self.drain

    def empty_at(self, now: Array) -> Array:
        """When the battery runs out at this rate."""
        lasts = self.charge * self.p.energy / np.maximum(self.drain, TINY)
        return np.where(self.on_battery, now + lasts, np.inf)

    def step(self, dt: Array) -> None:
        """Discharge or recharge. Within its rating, it recovers as fast as at 100% it wears."""
        p = self.p
        self.charge = limit(self.charge - self.drain * dt / (p.energy + TINY), 0.0, 1.0)
        share = limit(self.load / p.rating, 1.0, 10.0)
        used = dt / (p.overload_time * 10 ** ((1.25 - share) / 0.25))
        used = np.where(self.overloaded, used, -used)
        self.overload_used = limit(self.overload_used + used, 0.0, 1.0)


class CoolingUps(Ups):
    kind = "cooling_ups"
    section = "power.cooling_ups"
