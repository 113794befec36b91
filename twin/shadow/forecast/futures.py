"""What becomes of each member after its upset, run until each has its answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from controllers.throttle import Throttle
from plant.base.arrays import INSTANT, TINY, Array, total
from scenarios.engine.monitor import LIMITS
from scenarios.engine.settling import SAMPLE_PERIOD
from twin.shadow.forecast import uncertainty
from twin.shadow.forecast.failures import Upset, strongest
from twin.shadow.forecast.members import Members, lucky, tiled
from twin.shadow.forecast.reserve import SPENT
from twin.shadow.forecast.result import CUTS, UNPOWERED
from twin.shadow.forecast.snapshot import Snapshot, built_in
from twin.shadow.forecast.trims import without_offset

# What a sensor shows beyond the model in a disturbance fades with this time constant [s].
_FADES = 120.0
# A plant has recovered once nothing is under way, and it has been quiet for this long [s]. Nothing
# has then warmed by this much [K], or fast enough to use this share of its margin by the horizon.
_QUIET, _CREEP, _OF_ROOM = 240.0, 0.02, 1 / 3
# It is looked at after this share of the time so far, and at least this often [s].
_LOOKS, _SELDOM = 0.1, SAMPLE_PERIOD
# While no member is this near a limit [K], half of the best estimate's time counts as gone.
_NEAR = 4.0
# The margin [K] of a point that has no limit.
_FAR = -1e3
_TRIPPED = "rack.tripped"


class Futures:
    """Arrays here have a row for each plant: member, then building.

    It takes over the `members`' ensemble, so run it before making another of the same.
    """

    def __init__(
        self,
        members: Members,
        snapshot: Snapshot,
        upsets: Sequence[Upset | None],
        outage: float = 0,
    ) -> None:
        """Members with no upset are left out. `outage` [s] replaces its assumed length."""
        self.site, self.members, self.buildings = members.site, members, members.buildings
        self.terms = terms = members.start(snapshot)
        self.ensemble, z, loops = members.ensemble, members.z, members.loops
        plant, self.began = self.ensemble.plant, self.ensemble.now
        self.stretch = np.exp(uncertainty.MODEL * z["model"])
        # Water that is under way has gone further through smaller pipes, and at a greater flow.
        flow = terms["uncertainty.flow"][:, loops.followed].max(axis=1, keepdims=True)
        slower = members.sizes["pipe_volume"] * z["pipe_volume"] - flow * z["flow"]
        terms["later"] = terms["travelled"] * np.expm1(slower)
        self.returns_at = self.began + (outage or self.site.spec.forecast.outage)

        self.covered = terms["covered"][:, 0]
        error = terms["uncertainty.heat"] * z["heat"]
        error += terms["uncertainty.heat_by_flow"] * z["flow"]
        # An error of the meters is a share of the load, and so is heat that they overstate. Heat
        # that no meter sees is not the GPUs', so no cap reduces it.
        self.unmetered = np.maximum(terms["unmetered"], 0.0)
        self.per_watt = np.minimum(terms["unmetered"], 0.0) / (plant.it.power + 1.0)
        self.per_watt += error * terms["share"]
        for key in LIMITS.values():
            terms[f"bias.{key}"] = terms[f"bias.{key}"] + terms[f"uncertainty.{key}"] * z["limits"]
        rise = terms["uncertainty.rise"] * z["limits"]
        terms["passing.aisle.cold_temp"] = terms["passing.aisle.cold_temp"] + rise
        self._throttle = built_in(self.ensemble, Throttle)
        self._limits = [tiled(self.site.limit(name), members.count) for name in LIMITS]

        self.limit, self.lost = (np.full(len(self.covered), np.inf) for _ in range(2))
        self.points = np.full(len(self.covered), "", object)
        self.margins = np.full((len(self.covered), len(LIMITS)), _FAR)
        """How far [K] each plant is past each limit, and below, the most that it has been."""
        self.closest = self.margins[:, 0].copy()
        upsets = [*upsets, *[None] * (members.count - len(upsets))]
        self.done = np.array([each is None for each in upsets])
        self._left_out = self.done
        self._upset([each or Upset("") for each in upsets])
        self._observe(0.0)
        self._quiet_from, self._quiet_temps = np.zeros(len(self.covered)), self._temps()

    def _upset(self, upsets: Sequence[Upset]) -> None:
        plant, members = self.ensemble.plant, self.members
        what_if = np.repeat([each.what_if for each in upsets], self.buildings)[:, None]
        chillers, services = plant.chillers, plant.utilities
        # Chillers that have stopped for no reason that is seen may be in an outage already.
        stopped = total(lucky(self.terms, members.z) & ~chillers.running) > 0
        already_out = stopped & ~self.terms["utility_seen"] & (what_if == "power_fails")
        cut = ~already_out & np.isin(what_if, CUTS)
        plant.power.set_measured(utility_ok=plant.power.utility_ok & ~cut)
        self._out = services.condition().failed | cut
        services.set_condition(failed=self._out)
        lost = strongest(plant, "chiller", True, len(self.covered)).where
        lost = (lost & (what_if == "one_more_chiller_lost")) | (what_if == "chillers_never_return")
        chillers.set_condition(failed=chillers.condition().failed | lost)
        own = plant.air_loop
        own.set_condition(failed=own.condition().failed | (what_if == "chillers_never_return"))
        for member, (_, failure) in enumerate(upsets):
            if failure:
                each = plant.equipment[failure.kind]
                failed = each.condition().failed.copy()
                failed[self.ensemble.rows(member)] |= failure.where
                each.set_condition(failed=failed)

        switches = plant.transfer_switch
        breaks = cut | ~plant.power.utility_ok | (total(self._out) > 0) | switches.on_generator
        # An open transition is one more outage, and nothing has recovered until that is over.
        again = (self.returns_at + switches.p.retransfer_delay) * (switches.p.transition == 1)
        self._last_event = (again * breaks).max(axis=1, initial=0.0)
        self._wake()

    def _wake(self) -> None:
        self.ensemble.plant.disturb()
        self.ensemble.events_changed()
        self.ensemble.loop.retire(self.done, self.ensemble.now)

    def run(
        self,
        horizon: float,
        each_step: Callable[[Futures], None] | None = None,
        best: Sequence[float] = (0, 0),
    ) -> Futures:
        """Run for `horizon` [s]. With `each_step`, no member stops early.

        Where the `best` estimate of the throttle or the limit is never, so is the band's high edge.
        Then only the soonest members' times are found.
        """
        self._open_ended, step = np.isinf(best).tolist(), self.members.step
        ensemble, plant, self.horizon = self.ensemble, self.ensemble.plant, horizon
        while (now := ensemble.now) < self.began + horizon - INSTANT:
            going = ~self.done.repeat(self.buildings)[:, None]
            is_far = self.margins.max(where=going, initial=_FAR) < -_NEAR
            gone = max(now - self.began, 0.5 * best[1] if is_far else 0.0)
            ahead = np.clip(_LOOKS * gone, step, step if each_step else _SELDOM)
            grid = _SELDOM if ahead == _SELDOM else step  # the engine stops there anyway
            until = min(grid * ((now + ahead + INSTANT) // grid), self.began + horizon)
            until = min(until, self.returns_at) if now < self.returns_at - INSTANT else until
            heat = self.unmetered + self.per_watt * plant.it.power
            plant.primary.add_heat(heat * (until - now) * going)
            ensemble.advance(until)
            ensemble.log.entries.clear()
            if abs(until - self.returns_at) <= INSTANT:
                self._restore()
            self._observe(until - now)
            if each_step:
                each_step(self)
            elif not self._sift():
                break
        return self

    def _restore(self) -> None:
        power, services = self.ensemble.plant.power, self.ensemble.plant.utilities
        changed = power.set_measured(utility_ok=power.full(True))
        if services.set_condition(failed=services.condition().failed & ~self._out) or changed:
            self._wake()

    def values(self, key: str, rows: Array | slice = slice(None)) -> Array:
        """A kind of point that has a limit, as the building's own sensors would show it."""
        names = ("rack_setpoints", "rack_offset", f"bias.{key}", f"passing.{key}")
        setpoints, offset, bias, passing = (self.terms[name][rows] for name in names)
        left = np.exp((self.began - self.ensemble.now) / _FADES)
        values = without_offset(self.ensemble.plant, key, setpoints, offset, rows)
        # A rack with no GPUs reads NaN, and is never the hottest.
        return np.fmax(values + bias + passing * left, -273.15)

    def _observe(self, dt: float) -> None:
        monitor, since = self.ensemble.monitor, self.ensemble.now - self.began
        going = np.flatnonzero(~self.done.repeat(self.buildings))
        for column, (key, limit) in enumerate(zip(LIMITS.values(), self._limits, strict=True)):
            each = self.values(key, going) - limit[going]
            over = each.max(axis=1, initial=_FAR)
            if (over > 0).any():
                rose = np.fmax(over - self.margins[going, column], np.abs(over) + TINY)
                is_seen = self.terms[f"measured.{key}"][going, 0] & (dt == 0)
                at = since - dt * over / rose + self.terms["later"][going, 0] * ~is_seen
                self._reach(going, np.where(over > 0, np.maximum(at, 0.0), np.inf), key, each)
            self.margins[going, column] = over
        self.closest = np.maximum(self.closest, self.margins.max(axis=1))
        if not dt:  # the monitor has yet to see racks that are dark at the start
            dark = ~self.ensemble.plant.racks.condition().fed
            self._lose(np.where(total(dark), self.began, np.inf), UNPOWERED, dark)
        if np.isfinite(monitor.first_unpowered).any():
            self._lose(monitor.first_unpowered, UNPOWERED, monitor.racks.unpowered)
        if np.isfinite(monitor.first_trip).any():
            self._lose(monitor.first_trip, _TRIPPED, monitor.racks.tripped)

    def _lose(self, first: Array, key: str, racks: Array) -> None:
        times = np.maximum(first[:, 0] - self.began, 0.0)
        self._reach(np.arange(len(times)), times, key, racks)
        self.lost = np.minimum(self.lost, times)

    def _reach(self, rows: Array, times: Array, key: str, values: Array) -> None:
        block = self.site.points.blocks[key]
        for at in np.flatnonzero(times < self.limit[rows]):
            unit = block.units[rows[at] % self.buildings, values[at].argmax()]
            self.limit[rows[at]], self.points[rows[at]] = times[at], f"{unit}.{block.point.name}"

    def _temps(self) -> Array:
        """Those that rise while worse is to come."""
        mains, tanks = self.ensemble.plant.primary, self.ensemble.plant.tanks
        stored = tanks.last_mean_temp()
        return np.hstack((self.margins, mains.supply_temp, mains.return_temp, stored))

    def _creep(self, temps: Array) -> Array:
        """How far [K] each of those may rise in a quiet plant, and still come to nothing."""
        mains, tanks = self.ensemble.plant.primary, self.ensemble.plant.tanks
        room = -self.margins.max(axis=1, keepdims=True)
        if self._throttle:
            below = self._throttle.controller.starts_at() - mains.supply_temp
            room = np.minimum(room, below[:, self.members.loops.followed].min(1, keepdims=True))
        first = temps.shape[1] - tanks.shape[1]
        # A stratified tank gives cold water until it is nearly spent.
        left = (tanks.p.design_return - temps[:, first:] - SPENT * tanks.p.design_rise) / _OF_ROOM
        left = np.where(tanks.p.stratified, left, room)
        rooms = np.hstack((room.repeat(first, axis=1), left))
        to_go = self.began + self.horizon - self.ensemble.now
        return np.maximum(rooms * _OF_ROOM * _QUIET / (to_go + 2 * _QUIET), _CREEP)

    def _in_any(self, marked: Array) -> Array:
        """The members with a marked building."""
        return (marked & self.covered).reshape(-1, self.buildings).max(axis=1)

    def _sift(self) -> bool:
        """Stop the members that have their answers. Returns whether any is left."""
        ensemble, site, temps = self.ensemble, self.site, self._temps()
        since = ensemble.now - self.began
        warms = (temps > self._quiet_temps + self._creep(temps)).max(axis=1)
        self._quiet_temps = np.where(warms[:, None], temps, np.minimum(self._quiet_temps, temps))
        self._quiet_from[warms | (self._last_event >= ensemble.now)] = since

        # No member that is still going can turn out to have been sooner than this.
        soonest = (since - _SELDOM + self.terms["later"].min()) * self.stretch.min()
        *times, _ = self.times()
        capped, limited = (
            np.isfinite(first := each.min(axis=1)) | (is_open and (first < soonest).sum() >= 2)
            for each, is_open in zip(times, self._open_ended, strict=True)
        )
        throttles = site.spec.controllers.throttle.enabled or site.own_controllers or site.sequences
        capped |= ~self._in_any(np.isinf(self.lost)) | (not throttles)
        done = self.done | (capped & limited)
        if (quiet := ~done & ~self._in_any(since - self._quiet_from < _QUIET)).any():
            under_way = [where for _, where in ensemble.settling.under_way(ensemble.now)]
            busy = np.hstack(under_way).max(axis=1) > 0
            done |= quiet & ~self._in_any(busy)
            # Ask again in a while.
            self._quiet_from[busy] = np.maximum(self._quiet_from[busy], since - 0.5 * _QUIET)
        if (done != self.done).any():
            self.done = done
            ensemble.loop.retire(done, ensemble.now)
        return not done.all()

    def times(self) -> tuple[Array, Array, Array]:
        """The first throttle [s], the first limit [s] and its point, shaped (member, building)."""

        def stretched(times: Array) -> Array:
            times = times * self.stretch[:, 0]
            counts = self.covered & ~self._left_out.repeat(self.buildings)
            return np.where(counts & (times <= self.horizon), times, np.inf)

        # The site's own throttle scans more often than a member's, so would have acted sooner.
        sooner = 0.5 * max(self.members.step - self.site.spec.controllers.throttle.scan, 0.0)
        throttle = self.ensemble.monitor.first_throttle[:, 0] - self.began
        throttle = np.maximum(throttle - sooner, np.clip(throttle, 0.0, 1.0))
        # Racks that have lost power or tripped are not throttled.
        throttle = np.where(throttle <= self.lost, throttle, np.inf)
        found = (stretched(throttle), stretched(self.limit), self.points)
        throttle, limit, points = (each.reshape(-1, self.buildings) for each in found)
        return throttle, limit, points
