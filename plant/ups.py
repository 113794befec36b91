"""Uninterruptible supplies: one for the IT load and one for the cooling that must not stop.

A battery holds `rating × runtime`. It makes up whatever the bus cannot give, and recharges from
whatever the bus has to spare. When it is empty, or is asked on battery for more than `overload`,
its load is dropped until the bus can carry it again. Limits: runtime is inversely proportional to
load, and losses are left out.
"""

from __future__ import annotations

import numpy as np

from plant.arrays import INSTANT, TINY, Array, Parameters, limit, some
from plant.equipment import Equipment, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, key
from plant.units import POWER, SHARE, TIME


class UpsSpec(Section):
    """The UPS of the IT load."""

    rating: float | None = key(
        AUTO, "The load that `runtime` is for. Auto: its design load.", POWER, "0.1 kW", "2000 MW"
    )
    runtime: float = key("5 min", "On battery, at the rating.", TIME, "0 s", "48 h")
    overload: float = key(
        "150%", "The most that it gives, against the rating.", SHARE, "100%", "1000%"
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

    def size(self, load: Array) -> None:
        """Size what is left at auto for `load` [W]."""
        self.p.fill("rating", np.maximum(load, 100.0))
        self.p.energy = self.p.rating * self.p.runtime

    def switch(self, now: Array, supply: Array) -> Array:
        """Decide how to carry the load on `supply` [W] from the bus. Returns what is drawn."""
        p = self.p
        stored = self.charge * p.energy * ~self.failed
        short = self.load - supply
        overloaded = (short > 0) & (self.load > p.rating * p.overload * (1 + 1e-9))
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
        """Discharge or recharge."""
        self.charge = limit(self.charge - self.drain * dt / (self.p.energy + TINY), 0.0, 1.0)


class CoolingUps(Ups):
    kind = "cooling_ups"
    section = "power.cooling_ups"
