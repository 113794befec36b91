"""Cap the GPUs' power when cooling runs short.

Three triggers each ask for a cap, and the lowest is taken:

- the primary supply temperature: 100% at `start`, falling in a line to `floor` at `full`;
- the tanks' charge: 100% at `charge_start`, falling in a line to `floor` at `charge_full`;
- the loss of half the chillers' capacity: `chiller_loss_cap`.

The supply warms only once the tanks are nearly spent, so the last two act much earlier. They are
off by default. The cap falls at once. It rises only when the supply is `hysteresis` cooler than
would justify that, and no faster than `release_rate`, so that the load does not come back faster
than the plant.

While a trigger that is in use has a bad reading, the cap can fall on the others but cannot rise.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import model_validator

from controllers import storage
from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.arrays import TINY, Array, limit, some, total
from plant.errors import InputError
from plant.spec import key
from plant.units import DIFFERENCE, SHARE, SHARE_PER_TIME, TEMPERATURE

# The charge's counterpart of `hysteresis` [%].
_CHARGE_BAND = 2.0
# A fall is logged again each time that the cap has dropped this much further [%].
_LOG_EVERY = 20.0
_REASONS = (
    "supply at {supply:.1f} °C is above {start:.1f} °C",
    "the tanks are down to {charge:.0f}%",
    "only {chillers:.0f}% of the chillers' capacity is available",
)


class ThrottleSpec(ControllerSpec):
    """Caps GPU power when cooling runs short."""

    start: float = key("26 degC", "Supply at which it begins.", TEMPERATURE, "2 degC", "90 degC")
    full: float = key("36 degC", "Supply that gives the floor.", TEMPERATURE, "2 degC", "90 degC")
    floor: float = key("30%", "The lowest cap, against rated GPU power.", SHARE, "0%", "100%")
    hysteresis: float = key("1 K", "Cooling needed before it eases.", DIFFERENCE, "0 K", "20 K")
    release_rate: float = key(
        "10 %/min", "The fastest that the cap rises.", SHARE_PER_TIME, "0.01 %/min", "100 %/s"
    )
    charge_start: float = key(
        "0%", "Tank charge below which it begins. 0% turns this trigger off.", SHARE, "0%", "97%"
    )
    charge_full: float = key("0%", "Tank charge that gives the floor.", SHARE, "0%", "97%")
    chiller_loss_cap: float = key(
        "100%",
        "The cap while less than half the chillers' capacity is available. 100% turns this off.",
        SHARE,
        "0%",
        "100%",
    )

    @model_validator(mode="after")
    def _ramps_downward(self) -> ThrottleSpec:
        if self.full <= self.start:
            cause = f"full ({self.full:g} °C) is not above start ({self.start:g} °C)."
            raise InputError(cause, "Raise full, or lower start.")
        if self.charge_full > self.charge_start:
            cause = "charge_full is above charge_start."
            raise InputError(cause, "Lower charge_full, or raise charge_start.")
        return self


class Throttle(BuiltIn):
    name = "throttle"
    spec = ThrottleSpec
    inputs = {
        "supply": "primary.supply_temp",
        "capacity": "chiller.full_capacity",
        "available": "chiller.available",
        **storage.INPUTS,
    }
    outputs = {"cap": "rack.power_cap"}
    nameplate = storage.NAMEPLATE
    state = {"cap": 100.0, "logged": 100.0, "easing": False, "blind": False}
    cap: Array

    def step(self, scan: Scan) -> dict[str, Array]:
        armed = (self.charge_start > 0) | (self.chiller_loss_cap < 100)
        if not some(armed | self.blind | (self.cap < 100) | ~(scan.supply <= self.start)):
            return {}
        charge = storage.charge(scan, self.tank_volume)
        chillers = 100 * total(scan.capacity * scan.available) / (total(scan.capacity) + TINY)
        asked = self._asked(scan.supply, charge, chillers)
        allowed = self._asked(scan.supply + self.hysteresis, charge - _CHARGE_BAND, chillers)
        self.watch_input(scan, np.isnan(asked.sum(axis=0)), "a trigger", "will not raise the cap")

        raised = np.minimum(allowed.min(axis=0), self.cap + self.release_rate * scan.dt)
        cap = np.fmin(np.fmax(self.cap, raised), np.fmin.reduce(asked))
        if some(cap != self.cap):
            values = {"supply": scan.supply, "charge": charge, "chillers": chillers}
            self._explain(scan, cap, asked, values)
        self.cap = cap
        return {"cap": np.where(cap < 100, cap, np.nan)}

    def _asked(self, supply: Array, charge: Array, chillers: Array) -> Array:
        """Each trigger's cap [%], along a new first axis. NaN where its reading is bad."""
        warm = (supply - self.start) / (self.full - self.start)
        spent = (self.charge_start - charge) / (self.charge_start - self.charge_full + 1e-6)
        shares = limit(np.array((warm, np.where(self.charge_start > 0, spent, 0.0))), 0.0, 1.0)
        lost = np.where(chillers < 50, self.chiller_loss_cap, 100 + 0 * chillers)
        lost = np.where(self.chiller_loss_cap < 100, lost, 100.0)
        return np.concatenate((100 - shares * (100 - self.floor), lost[None]))

    def _explain(self, scan: Scan, cap: Array, asked: Array, values: dict[str, Any]) -> None:
        falls, rises = cap < self.cap, cap > self.cap
        news = (self.cap == 100) | self.easing | (cap <= self.logged - _LOG_EVERY)
        news = falls & (news | (cap <= self.floor + 1e-9))
        shown = {**values, "cap": np.floor(cap * 10) / 10, "start": self.start}
        for caps, reason in zip(asked, _REASONS, strict=True):
            scan.log(news & (caps == cap), "capped the GPUs at {cap:g}%", reason, **shown)
        now = "supply is at {supply:.1f} °C and the tanks at {charge:.0f}%"
        turns, was = rises & ~self.easing & (cap < 100), np.floor(self.cap * 10) / 10
        scan.log(turns, "began to release the cap", "it was {was:g}%; " + now, was=was, **values)
        scan.log(rises & (cap >= 100), "released the cap", now, **values)
        self.easing: Array = rises | (self.easing & ~falls)
        self.logged: Array = np.where(news | rises, cap, self.logged)
