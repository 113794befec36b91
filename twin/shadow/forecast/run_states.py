"""Make the model's machines run, wait and fail as the building's are seen to."""

from __future__ import annotations

import numpy as np

from controllers.economizer import Economizer
from controllers.staging import Staging
from plant.base.arrays import Array, total
from plant.points.table import Priority
from scenarios.engine.ensemble import Ensemble
from twin.shadow.forecast.power import BOARDS, BUS_KEYS, PATIENCE, OneLine, PowerStates, is_out
from twin.shadow.forecast.readings import Readings, otherwise
from twin.shadow.forecast.reserve import FULL, SPENT, WINDOW, Reserve
from twin.shadow.forecast.snapshot import HELD, built_in, command

CHILLER_KEYS = ("chiller.running", "chiller.state", "chiller.power", "chiller.cooling")
_BUS_KEYS = (*BUS_KEYS, "power.generators_running", "generator.running")
# A chiller that is off, and by the model should be on, has failed after this long [s].
CHILLER_PATIENCE = 180.0
# A chiller that draws or gives this share of its rating is running.
_RUNS_ABOVE = 0.03
# Below this charge no chiller is off by choice.
_TANKS_LOW = 0.9
# A chiller that starts earlier than this [s] was started by hand, and says nothing of the rest.
_MOST_EARLY = 90.0
# A share of the load, uncarried or to spare, that the tanks' trend can be relied on to show.
_TREND = 0.15
# Each of these is 0 while its equipment gives nothing.
_STOPPED = (
    "pump.running",
    "aisle.running",
    "cdu.available",
    "tank.in_service",
    "dry_cooler.running",
    "tower.running",
    "air_loop.running",
    "coil_pump.running",
    *("crah.running", "cdu.running", "exchanger.running", "economizer.running"),
    *(f"{kind}.closed" for kind in BOARDS),
)


class RunStates:
    """The timers that tell what has failed from what is only slow."""

    def __init__(self, ensemble: Ensemble, read: Readings, one_line: OneLine) -> None:
        self.ensemble, self.read, self.plant = ensemble, read, ensemble.plant
        self.loops, self._one_line = read.loops, one_line
        self.power = PowerStates(self.plant, read, one_line)
        self._since: dict[str, Array] = {}
        self._held = self.plant.chillers.full(np.nan)
        self._first, self._changed = True, False
        self.most_waited = self.plant.power.zeros()
        """The most [s] that the chillers may have waited before they were first seen waiting."""
        each = self.plant.chillers
        self._broken, self._inferred = each.full(False), each.full(False)
        self._ran_at, self._waited_at = each.full(-np.inf), each.full(-np.inf)
        self._apart, self._heard = self.plant.primary.full(False), self.plant.power.full(False)
        self._was_out = self.plant.power.full(False)
        self.seen = self.chillers_running()
        self.suspect = each.full(False)
        """The chillers that may have failed, or may be about to run."""
        self._has_run, self.doubted = each.full(False), each.full(False)
        """Those that have stopped where the site's own staging would have kept them running."""
        self.unproven = each.full(False)
        """Those that are taken for spares, though no point shows that they could start."""
        self.overdue = each.zeros()
        """How long [s] each chiller that should have restarted has kept the plant waiting."""

    def cannot_run(self) -> Array:
        """The chillers that, in the model, have no power or are waiting to restart."""
        each = self.plant.chillers
        return ~each.condition().fed | (each.ready_time() > self.ensemble.now)

    def chillers_running(self) -> Array:
        """1, 0, or NaN where nothing shows it."""
        p = self.plant.chillers.p
        # Once the power has gone, a last good value is from before that, until they can run again.
        just_cut = (self._one_line.utility(self.read) == 0) & ~self._was_out
        stopped = just_cut | self.cannot_run()
        running, state, power, cooling = (
            np.where(stopped, self.read.latest(key), self.read[key]) for key in CHILLER_KEYS
        )
        work = np.fmax(power / p.rated_power, cooling / p.capacity)
        guess = np.where(np.isnan(work), np.nan, work > _RUNS_ABOVE)
        guess = np.where(np.isnan(state), guess, (state == 3) | (state == 4))
        return otherwise(running, guess)

    def _with_silent(self, seen: Array) -> Array:
        """A chiller's points go with its power, so one that is silent without power is off."""
        each, read, now = self.plant.chillers, self.read, self.ensemble.now
        mapped = read.in_map(*CHILLER_KEYS)
        silent = mapped & np.isnan(seen)
        # With no point of the bus or the generators, their silence is what shows that it is dead.
        dark = silent & (total(silent) == total(mapped)) & is_out(self.plant)
        # Not so if they have been heard since they stopped: then it is the link that has gone.
        self._heard = (self._heard | (total(seen == 0) > 0)) & is_out(self.plant)
        dark &= ~each.running & ~read.known(*_BUS_KEYS) & ~self._heard
        dark = each.condition().fed & (dark | (read["chiller.state"] == 1))
        self._changed |= each.restart_at(dark, now + each.p.restart_wait)
        return np.where(silent & self.cannot_run(), 0.0, seen)

    def follow(self, reserve: Reserve) -> None:
        """Take in the latest readings."""
        running = self.chillers_running()
        chilling = total(running == 1) > 0
        self._changed |= self.power.follow_generators(self.ensemble.now, chilling, self._first)
        self._wake()
        fed, drains = self.power.upss_fed(self.ensemble.now)
        self._others(running, self.power.boards(fed, running))
        if (fed == 0).any():  # a board that has just failed may explain it
            self._wake()
        self._changed |= self.power.follow_inputs(self.ensemble.now, fed, drains)
        self.power.follow_batteries()
        self.seen = self._with_silent(running)
        self._chillers(self.seen, reserve)
        self._wake()
        self._first, self._was_out = False, self._one_line.utility(self.read) == 0

    def _wake(self) -> None:
        if self._changed:
            self.plant.disturb()
            self.ensemble.events_changed()
            self._changed = False

    def _lasted(self, name: str, holds: Array, seconds: float) -> Array:
        """Where something has held for that long. What holds at the start always has."""
        now = self.ensemble.now
        since = self._since.get(name, -np.inf if self._first else now)
        self._since[name] = np.where(holds, np.minimum(since, now), np.inf)
        return now - self._since[name] >= seconds

    def _others(self, chilling: Array, boards: dict[str, Array]) -> None:
        """What is stopped has failed, unless the model too has it standing by."""
        read, plant = self.read, self.plant
        undecided = self.follow_changeover()
        for key in _STOPPED:
            kind, seen = key.partition(".")[0], read[key]
            if not (key in read or kind in boards):
                continue
            each, block = plant.equipment[kind], read.points.blocks[key]
            failed, fed, _ = each.condition()
            wanted = block.point.read(each) & fed & read.points.can_fail(kind)
            wanted &= read.points.relation(kind, "leader", "chiller").spread(chilling, 1.0) == 1
            if kind == "economizer":
                wanted &= ~undecided
            elif kind in boards:
                wanted &= read.points.blocks[f"{kind}.live"].point.read(each) | (seen == 0)
                seen = np.fmin(seen, boards[kind])
            stopped = self._lasted(key, (seen == 0) & wanted, PATIENCE)
            self._changed |= each.set_condition(failed=(failed | stopped) & (seen != 1))
        for each in (plant.ups, plant.cooling_ups):
            # One that the model has overloaded is on bypass already.
            seen, failed = read[f"{each.kind}.on_bypass"], each.condition().failed
            bypassed = (failed | ((seen == 1) & ~each.on_bypass)) & (seen != 0)
            self._changed |= each.set_condition(failed=bypassed)
        if "control_valve.position" in read:
            self._hand_valves()

    def follow_changeover(self) -> Array:
        """Change the economizers over when the building does. Returns those that need not run.

        Within its hysteresis of the threshold, a sensor's error decides whether one is enabled.
        """
        runner, seen = built_in(self.ensemble, Economizer), self.read["economizer.running"]
        if not runner:
            return np.zeros(seen.shape, bool)
        own, air = runner.controller, self.plant.outdoors
        water = self.plant.economizers.entering_temp
        advantage = water - np.where(own.towers > 0, air.wet_bulb, air.dry_bulb)
        undecided = (advantage < own.p.advantage + own.p.hysteresis) & (own.p.enabled > 0)
        differs = np.where(own.on, (seen == 0) & undecided, seen == 1)
        own.remember(on=own.on ^ differs, due_since=np.where(differs, np.inf, own.due_since))
        return undecided

    def _hand_valves(self) -> None:
        """A valve that no controller moves stays where it is seen."""
        table, key = self.ensemble.table, "control_valve.position_setpoint"
        seen = otherwise(self.read[key], self.read["control_valve.position"])
        for runner in self.ensemble.runners:
            seen = np.where(np.isnan(runner.held(key)), seen, np.nan)
        block = table.points.blocks[key]
        command(self.ensemble, key, otherwise(seen, table.held(block, *HELD) / 100))

    def _chillers(self, seen: Array, reserve: Reserve) -> None:
        ensemble, plant, each, read = self.ensemble, self.plant, self.plant.chillers, self.read
        now, p, fed = ensemble.now, each.p, each.condition().fed
        if self._first:
            self._join_restart(seen)
        self.most_waited = self.most_waited * (total((each.ready_time() > now) & (seen != 1)) > 0)

        # It runs, whatever the model's timers say.
        was, self._inferred = self._inferred, self._unseen_failures(seen, reserve)
        back = was & ~self._inferred & np.isnan(seen) & (each.ready_time() <= now)
        starts = ((seen == 1) | back) & ~each.running & fed
        if starts.any():
            since = now - p.ramp_time * (
                self._first * np.where(self.most_waited > 0, 0.5, 1.0) + back
            )
            # The power came back sooner than it was seen to, so the others' waits end sooner too.
            early = np.where(starts, each.ready_time() - now, 0.0).max(axis=1, keepdims=True)
            early = np.clip(early, 0.0, _MOST_EARLY * (not self._first))
            each.force_start(starts, since, early)
            self._changed = True
        # It is off. Disabling it would also stop a pump that runs for as long as it is enabled.
        pumps = read.points.relation("evap_pump", "chiller", "chiller")
        pumped = (pumps.total(plant.chiller_pumps.p.ignores_chiller) > 0) & (seen == 0)
        self._changed |= each.hold_off(pumped, release=np.isnan(seen))
        enable = np.where(pumped, np.nan, seen)
        if not np.array_equal(enable, self._held, equal_nan=True):
            self._held, self._changed = enable, True
            command(ensemble, "chiller.enable", enable)

        # One that is off may be a spare. It has failed if it says so, or stays off when needed.
        state, available = read["chiller.state"], read["chiller.available"]
        ready, due = ~self.cannot_run() & (seen != 1), each.ready_time()
        block = ensemble.table.points.blocks["chiller.enable"]
        called = ensemble.table.held(block, Priority.AUTOMATIC, Staging.kind) != 0
        loops, mains, tanks = self.loops, plant.primary, plant.tanks
        offered = loops.total("chiller", each.full_capacity * otherwise(seen, each.running))
        heat = mains.flow * mains.p.rho_cp * (mains.return_temp - reserve.trims.supply_setpoint)
        charge = loops.total("tank", tanks.charge * tanks.p.weights * tanks.in_service)
        short = (charge < _TANKS_LOW) & loops.any("tank", tanks.in_service)
        short |= offered + reserve.trims.other_cooling() < heat
        needed = ready & (seen == 0) & (called | self._first) & loops.of("chiller", short)
        overdue = self._lasted("chiller", needed & (available != 1), CHILLER_PATIENCE)
        # One that stops under load, with no loss of power, has tripped.
        self._ran_at = np.where(seen == 1, now, np.where(ready, self._ran_at, -np.inf))
        recent = now - self._ran_at < p.restart_wait + CHILLER_PATIENCE
        tripped = self._lasted("trip", needed & recent & (available != 1), PATIENCE)
        says_so = (state >= 5) | self._lasted("unavailable", ready & (available == 0), PATIENCE)
        sound = (seen == 1) | (available == 1) | (state == 0) | (state == 1) | (state == 2)
        self._broken = (self._broken | overdue | tripped | says_so) & ~sound
        self._changed |= each.set_condition(failed=self._broken | self._inferred)
        self._has_run |= seen == 1
        self.unproven = ready & (seen == 0) & ~(sound | self._broken)
        passed_over = self._lasted("called", self.unproven & called, CHILLER_PATIENCE)
        self.doubted = (self.doubted | (passed_over & self._has_run)) & ~(sound | self._broken)

        # Until a restart would be over, one that has stopped may only have lost power, unseen.
        self._ran_at = np.where(self._first & (needed | self._broken), now, self._ran_at)
        recent = now - self._ran_at < p.restart_wait + CHILLER_PATIENCE
        self.suspect = (needed | self._broken) & recent & ~(state >= 5)
        may_be_short = loops.of("chiller", self._may_be_short(reserve))
        self.suspect |= ready & np.isnan(seen) & ~self._broken & may_be_short
        late = needed & ~recent & ~self._broken & (due > now - CHILLER_PATIENCE)
        self.overdue = np.where(late, now - due, 0.0)
        if "chiller.full_capacity" in read:
            each.match_capacity(read["chiller.full_capacity"])

    def _may_be_short(self, reserve: Reserve) -> Array:
        """Where the water does not show that the chillers carry the load."""
        drawn = (reserve.held() < FULL) & self.loops.has("tank")
        rises = reserve.uncarried() < -_TREND
        return (drawn & ~rises) | reserve.warm() | (reserve.unshown() > 0)

    def _unseen_failures(self, seen: Array, reserve: Reserve) -> Array:
        """The chillers that no point shows, and that cannot be running, going by the water."""
        loops, each, unseen = self.loops, self.plant.chillers, np.isnan(seen)
        uncarried = reserve.uncarried()
        # With no tank to go by they do as those that are seen, unless the supply then stays cold.
        alike = loops.any("chiller", self._broken) & ~loops.any("chiller", seen == 1)
        alike &= ~reserve.sensed()
        lasts = self._lasted("spent", (reserve.held() < SPENT) & ~reserve.warm(), WINDOW)
        self._apart = alike & (self._apart | lasts)
        uncarried = np.where(alike & ~self._apart, 1.0, uncarried)
        rest = (1 - uncarried) * reserve.trims.heat() - reserve.trims.other_cooling()
        rest = rest - loops.total("chiller", each.capacity * (seen == 1))
        offered = each.full_capacity * (unseen & ~self._broken)
        places = loops.of("chiller", np.arange(rest.shape[1])[None])[0]
        so_far = offered @ np.triu(np.equal.outer(places, places))
        beyond = so_far - 0.5 * offered > loops.of("chiller", rest)
        # The trend lags a restart.
        now = self.ensemble.now
        self._waited_at = np.where(each.ready_time() > now, now, self._waited_at)
        started = np.maximum(each.ready_time(), self._waited_at)
        due = each.condition().fed & (started + each.p.ramp_time + 0.5 * WINDOW <= now)
        return unseen & due & beyond & loops.of("chiller", uncarried > _TREND)

    def _join_restart(self, seen: Array) -> None:
        """Chillers found stopped in an outage are taken to have their whole wait still to come."""
        plant, each, now = self.plant, self.plant.chillers, self.ensemble.now
        out, alike = is_out(plant), each.p.feed[:, :, None] == each.p.feed[:, None]

        def on_its_feed(marked: Array) -> Array:
            return (alike & marked[:, None]).any(axis=2)

        stopped = on_its_feed(seen == 0) & ~on_its_feed(seen == 1)
        stopped &= out | on_its_feed(self.read["chiller.state"] == 2)
        # With none in the map, the model's own have stopped if the utility is out.
        stopped |= out & ~on_its_feed(~np.isnan(seen))
        part_way = out & on_its_feed(seen == 1)
        wait = np.where(part_way, each.p.restart_wait - each.p.restart_delay, each.p.restart_wait)
        waits = (stopped | part_way) & (seen != 1) & each.condition().fed
        each.restart_at(waits, now + wait)
        self.most_waited = np.where(waits, wait, 0.0).max(axis=1, keepdims=True, initial=0.0)
        self._changed = True
