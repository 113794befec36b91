"""A chiller holds its set point until it runs out, takes its share, and draws what that needs."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.solver.relation import Relation
from twin.shadow.diagnosis.causes import THRESHOLD
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import Traced, next_known, trace
from twin.shadow.diagnosis.water import Water

# How closely a chiller holds its leaving water [K].
_CONTROL = 0.2
# One that gives this share of its capacity may simply be at its limit.
_FULL = 0.92
# Sound chillers of one model may differ by this share.
_UNEQUAL = 0.08
# Flows that have moved apart by this share are not fixed.
_MOVED = 0.05
# At this share of its pump's flow, one can take no more.
_FLAT_OUT = 0.98


def settled(seen: Evidence) -> Array:
    """The chillers that had finished their ramp before the window began, and still run."""
    p = seen.plant.chillers.p
    signs = {"running": 0.999, "power": 0.02 * p.rated_power, "cooling": 0.02 * p.capacity}
    running, told = np.zeros(p.shape, bool), np.zeros(p.shape, bool)
    for name, least in signs.items():
        past = seen.past(f"chiller.{name}", p.ramp_time + 30)
        # Its own sensors go dark with its power, so silence may hide a stop.
        says = seen.mapped(f"chiller.{name}") & ~told
        running |= says & (np.fmin.reduce(past) > least) & seen[f"chiller.{name}"].known
        told |= says
    flow = np.fmin.reduce(seen.past("chiller.flow", p.ramp_time + 30))
    entering, leaving = seen["chiller.entering_temp"], seen["chiller.leaving_temp"]
    running |= ~told & (flow > 0.5 * p.min_flow) & ((entering - leaving).low > 1.0)
    return running & ~(flow < 0.5 * p.min_flow)


def rejected(seen: Evidence, water: Water) -> Traced:
    """The heat [W] that each gives to its condenser."""
    cooling = water.through("chiller").heat * -1.0 | seen["chiller.cooling"]
    nothing = seen.constant(seen.plant.chillers.zeros())
    return nothing.where(seen.is_stopped("chiller"), cooling + seen["chiller.power"])


def _condenser(seen: Evidence, water: Water) -> Traced:
    """What should enter it [°C]: its loop's water, that of shared towers, or the yard's air."""
    p, piped = seen.plant.chillers.p, water.network.link("chiller", "condenser") >= 0
    one = np.zeros(p.shape[1], int)
    basin = Relation(np.where(water.network.link("tower") < 0, 0, -1), 1)
    cooled = seen["tower.leaving_temp"].average(basin).of(one)
    cooled = water.through("chiller", "condenser").entering.where(piped, cooled)
    yard = seen["weather.dry_bulb"].of(one) + seen.constant(p.recirculation)
    return cooled.where(p.kind == 1, yard + seen.fault("yard", "chiller"))


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """For each chiller that is running."""
    chillers, p = seen.plant.chillers, seen.plant.chillers.p
    if not chillers.names:
        return
    on, stream = settled(seen), water.through("chiller")
    flow, leaving, cooling = stream.flow, stream.leaving, stream.heat * -1.0
    if seen.has("chiller.cooling"):
        error = seen["chiller.cooling"] - cooling
        yield Check("chiller", "its cooling against its water's heat", error, on)
        cooling |= seen["chiller.cooling"]

    air = _condenser(seen, water)
    if seen.has("chiller.condenser_temp"):
        error = seen["chiller.condenser_temp"] - air
        yield Check("chiller", "its condenser against what cools it", error, on)
        air = seen["chiller.condenser_temp"] | air

    usual = seen.constant(p.setpoint)
    setpoint = seen.assumed("chiller.setpoint", usual + seen.fault("override", "chiller"))
    health = seen.factor("weakness", "chiller", -1)
    capacity = trace(lambda *given: chillers.rated_in(*given).full_capacity, air, setpoint, health)
    if seen.has("chiller.full_capacity"):
        error = seen["chiller.full_capacity"] - capacity
        yield Check("chiller", "the capacity that it reports", error)
    loading, per_kelvin = cooling.mean / capacity.mean, flow.mean * p.rho_cp / capacity.mean
    yield _holds_setpoint(seen, leaving - setpoint, loading, per_kelvin, on)

    def power(cooling: Array, *given: Array) -> Array:
        rated = chillers.rated_in(*given)
        return rated.power(cooling, rated.full_capacity)

    if seen.has("chiller.power"):
        # One whose water leaves warm is at the top of its part-load curve, whatever it has lost.
        # That rests on its sensor and its set point: if either is wrong, it has not run out.
        above = leaving - setpoint
        run_out = above.mean > THRESHOLD * _CONTROL
        whole = seen.constant(np.ones(p.shape))
        left = seen.constant(np.where(run_out, np.fmin(loading, 1.0).clip(0.01), 1.0))
        needed, at_top = (trace(power, cooling, air, setpoint, each) for each in (whole, left))
        is_so = Traced(whole.values, above.terms.scaled(1 / above.mean))
        needed = (needed + (at_top - needed).trusted() * is_so).where(run_out, needed)
        needed *= seen.factor("efficiency", "chiller")
        error, loaded = seen["chiller.power"] - needed, cooling.low > 0.1 * p.capacity
        yield Check("chiller", "its power against its cooling", error, on & loaded)

    # The site's sequence shares the water by capacity, down to each chiller's lowest flow. The
    # building's may not, so equal shares clear no chiller until they have been seen to move.
    if seen.site.spec.controllers.recharge.enabled and seen.has("chiller.flow"):
        loop, flow = seen.by("chiller", "loop", "primary"), seen["chiller.flow"]
        trimming = seen.by("dry_cooler", "loop", "primary").total(np.ones((1, 1))) > 0
        most = seen.by("chiller", "own_pump", "evap_pump").spread(seen.plant.chiller_pumps.p.flow)
        offered = (capacity | health * p.capacity) * seen.factor("sharing", "chiller")
        share = trace(lambda flow, offered: np.log(flow / offered), flow, offered)
        free = on & (flow.low > 1.1 * p.min_flow) & (flow.mean < _FLAT_OUT * most) & share.known
        free &= ~loop.spread(trimming, True)
        share -= seen.constant(_usual_share(seen, np.where(free, share.mean, np.nan), loop))
        neighbour = next_known(free, loop.places)
        holds, error = neighbour >= 0, share - share.of(neighbour)
        moved = loop.spread(loop.total(1.0 * (np.abs(error.mean) > _MOVED))) > 0
        moved = seen.notes["moved"] = moved | seen.notes.get("moved", False)
        error, sigma = error.where(moved | ~holds, error.trusted()), _MOVED * ~moved
        yield Check("chiller", "its share of the water", error, holds, sigma, assured=False)


def _usual_share(seen: Evidence, share: Array, loop: Relation) -> Array:
    """How each chiller stood against the rest when it was first seen, up to `_UNEQUAL`.

    Calibration cannot tell one's capacity from another's until they run out. This is noted once and
    is bounded, so a slow loss still shows, and so does a large one that was there from the start.
    """
    usual = seen.notes.setdefault("share", np.full(share.shape, np.nan))
    fresh = loop.total(1.0 * (np.isnan(usual) & ~np.isnan(share)))
    for building, index in np.argwhere(fresh):
        at = building, loop.places == index
        now, known = share[at], usual[at]
        if (~np.isnan(now)).sum() > 1:
            rest = now if np.isnan(now - known).all() else now - known
            first = np.clip(now - np.nanmedian(rest), -_UNEQUAL, _UNEQUAL)
            usual[at] = np.where(np.isnan(known), first, known)
    return usual


def _holds_setpoint(
    seen: Evidence, above: Traced, loading: Array, per_kelvin: Array, on: Array
) -> Check:
    """Water that leaves warm means that what the chiller now gives is all that it can.

    `loading` is the share of its capacity that it gives, and `per_kelvin` that which cools its
    water by 1 K.
    """
    warm = above.mean > _CONTROL
    per_weakness = np.where(warm & (loading < _FULL), above.mean / (1 - loading), 0.0)
    error = above - seen.fault("weakness", "chiller") * per_weakness
    holds = on & (~warm | (loading < _FULL))
    shows_at = THRESHOLD * (_CONTROL + seen.tolerance("chiller.leaving_temp", above.mean))
    left = np.minimum(loading - per_kelvin * np.maximum(shows_at - above.mean, 0.0), _FULL)
    name = "its leaving water against its set point"
    return Check("chiller", name, error, holds, _CONTROL, least_loss=np.where(on, 1 - left, np.nan))
