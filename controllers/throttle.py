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

A loop that cools only the air of racks whose GPUs are on another loop leaves out the first two,
unless its `start` is given: its water says nothing of the GPUs, and a cap does little for the air.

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

import math
from collections.abc import Container
from typing import Any

import numpy as np
from pydantic import model_validator

from controllers import storage
from controllers.base import ControllerSpec
from controllers.built_in import (
    Part,
    blind_messages,
    nameplate,
    output,
    reading,
    setting,
    watch_input,
)
from plant.base.arrays import TINY, Array, limit
from plant.base.errors import InputError
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, key
from plant.base.units import DIFFERENCE, NUMBER, POWER, SHARE, SHARE_PER_TIME, TEMPERATURE, TIME
from plant.cooling.chiller import Chillers
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.primary import Primary
from plant.hall.aisle import Aisles
from plant.hall.rack import Racks
from plant.points.point_list import PointList
from plant.site_points import ItTotals
from plant.solver.graph import Graph
from plant.solver.memory import following
from plant.solver.network import Steps, message, note
from plant.solver.records import constant, state, subtotal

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
    "supply at {1:.1f} °C is above the throttle's start",
    "the tanks are down to {1:.0f}%",
    "only {1:.0f}% of the chillers' capacity is available",
    "the coldest water in the tanks and chillers is at {1:.1f} °C",
    "the cold aisles at {1:.1f} °C are past their limit",
    "the rack inlets at {1:.1f} °C are past their limit",
)
_CAPPED = tuple(message("capped the GPUs at {0:g}%", each, "throttle") for each in _REASONS)
_NOW = "supply is at {1:.1f} °C and the tanks at {2:.0f}%"
_RELEASING = message("began to release the cap", "it was {0:g}%; " + _NOW, "throttle")
_RELEASED = message("released the cap", _NOW, "throttle")
_BLIND = blind_messages("throttle", "a trigger", "will not raise the cap")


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


class _Chiller(Part):
    of = Chillers

    leaving_temp, capacity, full_capacity, available = (reading() for _ in range(4))


class _DryCooler(Part):
    of = DryCoolers

    capacity = reading()


class _Tank(storage.Tank):
    bottom = reading("temp_01")


class _Aisle(Part):
    of = Aisles

    temp, limit, sorted, owner = (
        reading("cold_temp"),
        setting("limits.cold_aisle"),
        constant(),
        constant(0),
    )


class _Rack(Part):
    of = Racks

    temp, limit, sorted, owner = (
        reading("inlet_temp"),
        setting("limits.rack_inlet"),
        constant(),
        constant(0),
    )
    power_cap, gpu_power = output(), nameplate("gpu_power", POWER)
    gpus = nameplate("gpus", NUMBER)


class _It(Part):
    of = ItTotals
    power = reading()


class Throttle(storage.WithTanks):
    """Caps are in %, temperatures in °C and powers in kW."""

    kind = "throttle"
    spec = ThrottleSpec
    parts = (_Rack, _Aisle, _Chiller, _DryCooler, _Tank, _It)

    supply, back = reading("primary.supply_temp"), reading("primary.return_temp")
    it_power, chillers_alone = constant(), nameplate("primary.chillers_alone", NUMBER)
    active, any_active = constant(False), subtotal(Stage.SCAN, saved=False)
    setpoint = nameplate("primary.supply_temp", TEMPERATURE)
    turnover, design_heat = (
        nameplate("primary.turnover", TIME),
        nameplate("primary.design_heat", POWER),
    )
    design_it_power = nameplate("primary.design_it_power", POWER)
    aisle_limit, inlet_limit = setting("limits.cold_aisle"), setting("limits.rack_inlet")
    start, full, gpu_power, aisles, racks = (
        constant(),
        constant(),
        constant(),
        constant(0),
        constant(0),
    )
    watches_water = constant(True)
    cap, logged, able_for = state(100.0), state(100.0), state()
    easing, waiting, blind = state(False), state(False), state(False)
    racks_lately, medians = state(math.nan, 2), constant(0.0, 2)
    """Of the cold aisles, and of the rack inlets."""
    coldest = subtotal(Stage.SCAN, math.inf, saved=False)
    """The supply can be no colder than this. NaN if any source might be colder."""
    capacity, full_capacity, available = (subtotal(Stage.SCAN, saved=False) for _ in range(3))

    @classmethod
    def attach(cls, graph: Graph, without: Container[str]) -> None:
        """A rack is also capped for the loop that cools its air."""
        super().attach(graph, without)
        for name in graph.of_kind(Racks):
            if (loop := graph.units[name].roles.get("coil_loop")) not in without:
                roles = graph.units[name].roles
                graph.join(
                    name,
                    **{
                        "for_air" if cls.kind in roles else cls.kind: loop
                        if loop != roles.get(cls.kind)
                        else None
                    },
                )

    @classmethod
    def suits(cls, points: PointList) -> bool:
        loops = (points.relation("rack", role, "primary") for role in ("loop", "coil_loop"))
        return any(each.has.any() for each in loops)

    def commission(self) -> None:
        self.start, self.full = band(self.p.start, self.p.full, self.setpoint, self.inlet_limit)
        racks, roles = self.data[_Rack], (self.kind, "for_air")
        self.gpu_power = sum(racks.by(role, Primary).total(racks.gpu_power) for role in roles)
        direct, by_air = (racks.by(role, Primary).total(racks.gpus) for role in roles)
        self.watches_water = (direct > 0) | (by_air == 0) | ~np.isnan(self.p.start)
        for part in (racks, self.data[_Aisle]):
            part.owner = part.by(self.kind, Primary).places
        self.aisles, self.racks = self.data[_Aisle].shape[1], self.data[_Rack].shape[1]

    def misread_by(self, error: Array) -> None:
        """Act on a supply that is warmer than it otherwise would by `error` [K]."""
        self.start, self.full = self.start + error, self.full + error

    def starts_at(self) -> Array:
        """The supply [°C] at which each begins to cap, or infinity if it does not go by that."""
        return np.where(self.watches_water, self.start, np.inf)

    def of_racks(self, caps: Array) -> Array:
        """For each rack, the lower of these for the loops that cool it, or else 100."""
        loops = (self.data[_Rack].by(role, Primary) for role in (self.kind, "for_air"))
        return np.minimum(*(loop.spread(caps, 100.0) for loop in loops))

    def pending(self, now: float) -> dict[str, Array]:
        return {"the throttle has yet to give the load back": self.waiting & (self.cap < 100)}


@kernel(Stage.SCAN)
def add_dry_cooler(cooler: _DryCooler, chiller: _Chiller) -> None:
    """It and its chiller count as one."""
    chiller.capacity += cooler.capacity


@kernel(Stage.SCAN)
def count_chiller(chiller: _Chiller, own: Throttle) -> None:
    """Count its capacity and, if it may be cooling, its water."""
    own.capacity += chiller.capacity
    own.full_capacity += chiller.full_capacity
    own.available += chiller.full_capacity * chiller.available
    if chiller.capacity != 0:
        own.coldest = np.minimum(own.coldest, chiller.leaving_temp)


@kernel(Stage.SCAN)
def count_tank_bottom(tank: _Tank, own: Throttle) -> None:
    """Count its coldest water, if it may be open."""
    if tank.in_service != 0:
        own.coldest = np.minimum(own.coldest, tank.bottom)


@formula
def _any_above(units: Any, owner: int) -> bool:
    found = False
    for unit in units:
        found |= (unit.temp > unit.limit) & (unit.owner == owner)
    return found


@formula
def _median(units: Any, owner: int, usual_limit: float) -> float:
    """Of the good readings, and the lower of two. NaN if there are none. By Hoare's selection.

    A unit with a limit of its own counts as being as far from the `usual_limit`.
    """
    count = 0
    for unit in units:
        units[count].sorted = unit.temp + (usual_limit - unit.limit)
        count += unit.owner == owner and unit.limit < math.inf and not math.isnan(unit.temp)
    low, high, middle = 0, count - 1, (count - 1) // 2
    while low < high:
        pivot, up, down = units[middle].sorted, low, high
        while up <= down:
            while units[up].sorted < pivot:
                up += 1
            while units[down].sorted > pivot:
                down -= 1
            if up <= down:
                units[up].sorted, units[down].sorted = units[down].sorted, units[up].sorted
                up, down = up + 1, down - 1
        low, high = up if down < middle else low, down if middle < up else high
    return units[middle].sorted if count else math.nan


@kernel(Stage.SCAN)
def look_at_racks(
    own: Throttle, first_own: Throttle, first_aisle: _Aisle, first_rack: _Rack, first_it: _It
) -> None:
    """See whether any trigger could ask for anything."""
    aisles, racks = following(first_aisle, own.aisles), following(first_rack, own.racks)
    own.coldest, own.it_power = np.minimum(own.coldest, own.back), first_it.power
    if not own.chillers_alone:  # what else cools the loop is not read
        own.coldest = own.capacity = math.nan
    armed = own.p.charge_start > 0 or own.p.chiller_loss_cap < 100
    active = armed or own.blind or own.cap < 100 or not own.supply <= own.start
    hot = _any_above(aisles, own.index) or _any_above(racks, own.index)
    own.active = own.gpu_power > 0 and (active or hot or own.coldest > own.start)
    if own.active:
        own.medians[0] = _median(aisles, own.index, own.aisle_limit)
        own.medians[1] = _median(racks, own.index, own.inlet_limit)
        first_own.any_active = 1.0


@kernel(Stage.SCAN)
def rest(own: Throttle, first_own: Throttle, step: Steps) -> None:
    """End the scan here if none could, on any loop."""
    step.skip = not first_own.any_active


@formula
def _cap(own: Any, share: float) -> float:
    return 100 - limit(share, 0.0, 1.0) * (100 - own.p.floor)


@formula
def _chillers(own: Any) -> float:
    """The share [%] of the chillers' capacity that is available."""
    return 100 * own.available / (own.full_capacity + TINY)


@formula
def _asked(own: Any, warmer: float, emptier: float) -> tuple[float, ...]:
    """Each trigger's cap, in the order of `_REASONS`. NaN where its reading is bad."""
    p, width, chillers = own.p, own.full - own.start, _chillers(own)
    spent = (p.charge_start - storage.charge(own) + emptier) / (
        p.charge_start - p.charge_full + 1e-6
    )
    lost = p.chiller_loss_cap if chillers < 50 else 100 + 0 * chillers
    coldest = own.coldest - _SENSOR_ERROR + warmer - own.start
    return (
        _cap(own, (own.supply + warmer - own.start) / width if own.watches_water else 0.0),
        _cap(own, spent if p.charge_start > 0 else 0.0),
        lost if p.chiller_loss_cap < 100 else 100.0,
        _cap(own, coldest / width if own.watches_water else 0.0),
        _cap(own, (own.medians[0] - own.aisle_limit) / width),
        _cap(own, (own.medians[1] - own.inlet_limit) / width),
    )


@formula
def _lowest(caps: tuple[float, ...]) -> float:
    lowest = math.nan
    for cap in caps:
        lowest = np.fmin(lowest, cap)
    return lowest


@formula
def _rise(own: Any, dt: float, free: bool) -> float:
    """How far the cap may rise now. It is `free` if no trigger holds it down."""
    p, allowed = own.p, _lowest(_asked(own, own.p.hysteresis, _CHARGE_BAND))
    share = min(own.design_heat / own.design_it_power, 1.0)
    heat = own.design_heat + (own.it_power - own.design_it_power) * share
    room = 100 * (own.capacity - heat) / own.gpu_power
    settled = np.fmax(own.supply, own.coldest) <= own.setpoint + _SENSOR_ERROR
    able = free and (settled if math.isnan(room) else room > _NO_ROOM)
    own.able_for, own.waiting = (own.able_for + dt) * able, able and allowed > own.cap

    warming = False
    for index in range(2):
        now, lately = own.medians[index], own.racks_lately[index]
        lately = now if math.isnan(lately) or own.cap == 100 else lately
        own.racks_lately[index] = lately + (now - lately) * min(dt / _WARMING_TIME, 1.0)
        warming |= now > lately + _WARMING
    # The load that it gives back warms them too, so this only keeps it from beginning.
    own.easing = own.easing and able
    hold = max(own.turnover, _LEAST_HOLD) if math.isnan(p.hold) else p.hold
    if not own.waiting or own.able_for < hold or (warming and not own.easing):
        return 0.0
    # Half the room, since the last rise may not have reached the meter yet.
    return np.fmin(np.fmin(p.release_rate * dt, 0.5 * room), allowed - own.cap)


@kernel(Stage.SCAN)
def find_cap(own: Throttle, step: Steps) -> None:
    """Take the lowest cap that is asked for, or rise towards it, and say why."""
    if not own.active:
        return
    asked, charge = _asked(own, 0.0, 0.0), storage.charge(own)
    watch_input(step, own, math.isnan(asked[0] + asked[1] + asked[2]), _BLIND)
    lowest = _lowest(asked)
    cap = np.fmin(own.cap + _rise(own, step.scan_time, lowest > own.cap and not own.blind), lowest)
    if cap > own.cap:
        if cap >= 100 or own.logged < math.inf:
            said = _RELEASED if cap >= 100 else _RELEASING
            note(step, own, said, np.floor(own.cap * 10) / 10, own.supply, charge)
        own.easing, own.logged = True, math.inf  # after a rise, any fall is news
    elif cap < own.cap and (
        own.cap == 100 or cap <= max(own.logged - _LOG_EVERY, own.p.floor + 1e-9)
    ):
        seen = own.supply, charge, _chillers(own), own.coldest, own.medians[0], own.medians[1]
        trigger, own.logged = 0, cap
        while asked[trigger] != cap:
            trigger += 1
        note(step, own, _CAPPED[trigger], np.floor(cap * 10) / 10, seen[trigger])
    own.cap = cap


@kernel(Stage.SCAN)
def cap_rack(rack: _Rack, own: Throttle) -> None:
    """At 100% it gives the rack up."""
    rack.power_cap = own.cap if own.cap < 100 else math.nan


@kernel(Stage.SCAN)
def cap_rack_for_air(rack: _Rack, for_air: Throttle) -> None:
    """Where another loop cools its air, the lower of the two caps holds."""
    if for_air.cap < 100:
        rack.power_cap = np.fmin(rack.power_cap, for_air.cap)
