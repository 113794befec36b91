"""Cap the GPUs' power when cooling runs short.

Each trigger asks for a cap, and the lowest is taken. The first three share one line, from 100% at
`start` to `floor` at `full`:

- the primary supply's sensor;
- the coldest water that the supply could be drawing on, less 1 K: the chillers that are cooling,
  the bottom of the open tanks, and the return. It shows a warm supply that a frozen sensor hides;
- the racks themselves. Each degree by which most cold aisles, or most rack inlets, are past their
  limit counts as a degree past `start`. A fault in one row so caps no other;
- the tanks' charge: 100% at `charge_start`, falling in a line to `floor` at `charge_full`;
- the loss of half the chillers' capacity: `chiller_loss_cap`.

The supply warms only once the tanks are nearly spent, so the last two act much earlier. They are
off by default.

The cap falls at once. It rises only after the plant has been able to take more load, with no
trigger at the cap, for `hold`, by when the warm water has passed the racks; and not while they are
still warming. The plant is able if its running capacity exceeds the heat or, where either is not
known, if the supply is at its set point. The cap then rises no faster than `release_rate`, no
further than that capacity, and no further than a supply `hysteresis` warmer would allow.

While the supply, or one of the last two triggers that is in use, has a bad reading, the cap can
fall on the others but cannot rise.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import model_validator

from controllers import storage
from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import TINY, Array, limit, some, total
from plant.base.errors import InputError
from plant.base.spec import AUTO, key
from plant.base.units import DIFFERENCE, POWER, SHARE, SHARE_PER_TIME, TEMPERATURE, TIME

# At auto [K]: `start` above the set point, `full` above `start`, and the least between those two.
_START, _WIDTH, _LEAST_WIDTH = 6.0, 10.0, 2.0
# Two temperatures that differ by less than this [K] agree.
_SENSOR_ERROR = 1.0
# The shortest `hold` at auto [s].
_LEAST_HOLD = 120.0
# The racks are warming if they are this much [K] above their mean over about this long [s].
_WARMING, _WARMING_TIME = 0.1, 30.0
# Less spare capacity than this, against the GPUs' rated power [%], is none.
_NO_ROOM = 0.1
# The charge's counterpart of `hysteresis` [%].
_CHARGE_BAND = 2.0
# A fall is logged again each time that the cap has dropped this much further [%].
_LOG_EVERY = 20.0
_REASONS = (
    "supply at {supply:.1f} °C is above {start:.1f} °C",
    "the tanks are down to {charge:.0f}%",
    "only {chillers:.0f}% of the chillers' capacity is available",
    "the coldest water in the tanks and chillers is at {coldest:.1f} °C",
    "the cold aisles at {aisle:.1f} °C are past their limit",
    "the rack inlets at {inlet:.1f} °C are past their limit",
)
# The triggers up to here are those that it cannot do without.
_ESSENTIAL = 3


def band(start: Any, full: Any, setpoint: Any, inlet_limit: Any) -> tuple[Any, Any]:
    """`start` and `full` [°C], with either worked out where it is NaN, which is auto."""
    start = np.where(np.isnan(start), np.fmin(setpoint + _START, full - _LEAST_WIDTH), start)
    usual = np.clip(inlet_limit, start + _LEAST_WIDTH, start + _WIDTH)
    return start, np.where(np.isnan(full), usual, full)


class ThrottleSpec(ControllerSpec):
    """Caps GPU power when cooling runs short."""

    start: float | None = key(
        AUTO,
        "Supply at which it begins. Auto: 6 K above primary.supply_temp.",
        *(TEMPERATURE, "2 degC", "90 degC"),
    )
    full: float | None = key(
        AUTO,
        "Supply that gives the floor. Auto: 10 K above start, or limits.rack_inlet if lower.",
        *(TEMPERATURE, "2 degC", "90 degC"),
    )
    floor: float = key("30%", "The lowest cap, against rated GPU power.", SHARE, "0%", "100%")
    hysteresis: float = key("1 K", "Cooling needed before it eases.", DIFFERENCE, "0 K", "20 K")
    hold: float | None = key(
        AUTO,
        "How long the plant must be able to take more load before the cap rises. Auto: the time in "
        "which the design flow goes round the pipes, and at least 2 min.",
        *(TIME, "0 s", "24 h"),
    )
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
        if self.start is not None and self.full is not None and self.full <= self.start:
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
        "back": "primary.return_temp",
        "tank_bottom": "tank.temp_01",
        "leaving": "chiller.leaving_temp",
        "capacity": "chiller.capacity",
        "full_capacity": "chiller.full_capacity",
        "available": "chiller.available",
        "dry_capacity": "dry_cooler.capacity",
        "it_power": "it.power",
        "aisles": "aisle.cold_temp",
        "inlets": "rack.inlet_temp",
        **storage.INPUTS,
    }
    outputs = {"cap": "rack.power_cap"}
    nameplate = {
        "setpoint": ("primary.supply_temp", TEMPERATURE),
        "turnover": ("primary.turnover", TIME),
        "design_heat": ("primary.design_heat", POWER),
        "design_it_power": ("primary.design_it_power", POWER),
        "gpu_power": ("rack.gpu_power", POWER),
        **storage.NAMEPLATE,
    }
    site_keys = {"aisle_limit": "limits.cold_aisle", "inlet_limit": "limits.rack_inlet"}
    state = {
        **dict.fromkeys(("cap", "logged"), 100.0),
        **dict.fromkeys(("easing", "waiting", "blind"), False),
        "able_for": 0.0,
        "racks_lately": np.nan,
    }
    cap: Array
    able_for: Array
    racks_lately: Array

    @cached_property
    def line(self) -> tuple[Array, Array]:
        """The supply [°C] at which the cap begins, and that which gives the floor."""
        return band(self.start, self.full, self.setpoint, self.inlet_limit)

    def step(self, scan: Scan) -> dict[str, Array]:
        start, coldest = self.line[0], self._coldest_source(scan)
        armed = (self.charge_start > 0) | (self.chiller_loss_cap < 100)
        active = armed | self.blind | (self.cap < 100) | ~(scan.supply <= start) | (coldest > start)
        hot = some(scan.aisles > self.aisle_limit) or some(scan.inlets > self.inlet_limit)
        if not (some(active) or hot):
            return {}
        full_capacity = total(scan.full_capacity) + TINY
        seen = {
            "supply": scan.supply,
            "charge": storage.charge(scan, self.tank_volume),
            "chillers": 100 * total(scan.full_capacity * scan.available) / full_capacity,
            "coldest": coldest,
            "aisle": _median(scan.aisles),
            "inlet": _median(scan.inlets),
        }
        asked, allowed = (
            self._asked(seen, 0.0, 0.0),
            self._asked(seen, self.hysteresis, _CHARGE_BAND),
        )
        blind = np.isnan(asked[:_ESSENTIAL].sum(axis=0))
        self.watch_input(scan, blind, "a trigger", "will not raise the cap")

        lowest = np.fmin.reduce(asked)
        rise = self._rise(scan, seen, (lowest > self.cap) & ~blind, np.fmin.reduce(allowed))
        cap = np.fmin(self.cap + rise, lowest)
        if some(cap != self.cap):
            self._explain(scan, cap, asked, seen)
        self.cap = cap
        return {"cap": np.where(cap < 100, cap, np.nan)}

    def pending(self, now: float) -> dict[str, Array]:
        return {"the throttle has yet to give the load back": self.waiting & (self.cap < 100)}

    def _coldest_source(self, scan: Scan) -> Array:
        """The supply can be no colder than this [°C]. NaN if any source might be colder."""
        cooling = scan.capacity + scan.dry_capacity if scan.dry_capacity.size else scan.capacity
        sources = (
            np.where(cooling == 0, np.inf, scan.leaving),
            np.where(scan.in_service == 0, np.inf, scan.tank_bottom),
            scan.back,
        )
        return np.concatenate(sources, axis=1).min(axis=1, keepdims=True)

    def _asked(self, seen: dict[str, Array], warmer: Array | float, emptier: float) -> Array:
        """Each trigger's cap [%], along a new first axis. NaN where its reading is bad."""
        start, full = self.line
        spent = self.charge_start - seen["charge"] + emptier
        spent = spent / (self.charge_start - self.charge_full + 1e-6)
        supply, *others = (
            past / (full - start)
            for past in (
                seen["supply"] + warmer - start,
                seen["coldest"] - _SENSOR_ERROR + warmer - start,
                seen["aisle"] - self.aisle_limit,
                seen["inlet"] - self.inlet_limit,
            )
        )
        shares = np.array((supply, np.where(self.charge_start > 0, spent, 0.0), *others))
        caps = 100 - limit(shares, 0.0, 1.0) * (100 - self.floor)
        lost = np.where(seen["chillers"] < 50, self.chiller_loss_cap, 100 + 0 * seen["chillers"])
        return np.insert(caps, 2, np.where(self.chiller_loss_cap < 100, lost, 100.0), axis=0)

    def _rise(self, scan: Scan, seen: dict[str, Array], free: Array, allowed: Array) -> Array:
        """How far the cap may rise now [%]. `free` is where no trigger holds it down."""
        share = np.minimum(self.design_heat / self.design_it_power, 1.0)
        heat = self.design_heat + (scan.it_power - self.design_it_power) * share
        room = total(scan.capacity) + total(scan.dry_capacity) - heat
        room = 100 * room / total(self.gpu_power)
        settled = np.fmax(seen["supply"], seen["coldest"]) <= self.setpoint + _SENSOR_ERROR
        able = free & np.where(np.isnan(room), settled, room > _NO_ROOM)
        self.able_for = (self.able_for + scan.dt) * able
        self.waiting: Array = able & (allowed > self.cap)

        racks = np.concatenate((seen["aisle"], seen["inlet"]), axis=1)
        lately = np.where(np.isnan(self.racks_lately) | (self.cap == 100), racks, self.racks_lately)
        self.racks_lately = lately + (racks - lately) * min(scan.dt / _WARMING_TIME, 1.0)
        # The load that it gives back warms them too, so this only keeps it from beginning.
        self.easing: Array = self.easing & able
        warming = (total(racks > lately + _WARMING) > 0) & ~self.easing

        hold = np.where(np.isnan(self.hold), np.maximum(self.turnover, _LEAST_HOLD), self.hold)
        # Half the room, since the last rise may not have reached the meter yet.
        rise = np.fmin(np.fmin(self.release_rate * scan.dt, 0.5 * room), allowed - self.cap)
        return np.where(self.waiting & (self.able_for >= hold) & ~warming, rise, 0.0)

    def _explain(self, scan: Scan, cap: Array, asked: Array, values: dict[str, Any]) -> None:
        falls, rises = cap < self.cap, cap > self.cap
        news = (self.cap == 100) | (cap <= self.logged - _LOG_EVERY)
        unsaid = news = falls & (news | (cap <= self.floor + 1e-9))
        shown = {**values, "cap": np.floor(cap * 10) / 10, "start": self.line[0]}
        for caps, reason in zip(asked, _REASONS, strict=True):
            scan.log(unsaid & (caps == cap), "capped the GPUs at {cap:g}%", reason, **shown)
            unsaid = unsaid & (caps != cap)
        now = "supply is at {supply:.1f} °C and the tanks at {charge:.0f}%"
        turns, was = rises & (self.logged < np.inf) & (cap < 100), np.floor(self.cap * 10) / 10
        scan.log(turns, "began to release the cap", "it was {was:g}%; " + now, was=was, **values)
        scan.log(rises & (cap >= 100), "released the cap", now, **values)
        self.easing = rises | self.easing
        # After a rise, any fall is news.
        self.logged: Array = np.where(rises, np.inf, np.where(news, cap, self.logged))


def _median(readings: Array) -> Array:
    """Of the good readings in each row, and the lower of two. NaN if there are none."""
    middle = np.maximum(total(readings == readings) - 1, 0) // 2
    return np.take_along_axis(np.sort(readings, axis=1), middle, axis=1)
