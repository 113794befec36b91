"""A model of the building that is pulled toward its sensors, from which forecasts start."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from controllers.throttle import Throttle
from plant.base.arrays import INSTANT, TINY, Array, total
from plant.cooling.tank import Tanks
from plant.graph.plan import Override, parameters
from scenarios.engine.ensemble import Ensemble
from scenarios.files.site import Site
from twin.calibration.drive import LOADS, UTILITY, WEATHER, DrivenSite, places
from twin.mapping.row import MapRow
from twin.shadow.forecast import essentials, tank_profile, uncertainty
from twin.shadow.forecast.event import EventWatch
from twin.shadow.forecast.loads import Loads
from twin.shadow.forecast.power import SERVICE_KEYS, OneLine
from twin.shadow.forecast.readings import Readings, median_known, otherwise
from twin.shadow.forecast.reserve import Reserve
from twin.shadow.forecast.result import Event
from twin.shadow.forecast.run_states import CHILLER_KEYS, RunStates
from twin.shadow.forecast.snapshot import STEP, Snapshot, built_in, in_steady_weather
from twin.shadow.forecast.trims import WORST, Trims
from twin.shadow.forecast.water import Water

# Commands that our controllers give are not followed: a forecast would find them frozen.
_DRIVES = (
    *(*LOADS, *WEATHER, "primary.dp_setpoint", "secondary.dp_setpoint"),
    *("crah.speed_setpoint", "transfer_switch.select", "tie.select"),
)
_ON_COOLANT = (
    *(
        "rack.inlet_temp",
        "rack.outlet_temp",
        "rack.gpu_temp",
        "it.max_inlet_temp",
        "it.max_gpu_temp",
    ),
    *("cdu.supply_temp", "cdu.return_temp", "cdu.supply_setpoint"),
)
# After a gap this long [s] nothing is known of what happened in it, and the estimate starts anew.
_LONGEST_GAP = 1000.0
# The model first runs on the first readings for this long [s], to learn its trims, and for as long
# as its water takes to come back.
_RUN_IN = 600.0
# A throttle is not working if it caps nothing for this long [s] while ours would be below this.
_THROTTLE_PATIENCE, _CLEARLY_CAPPED = 30.0, 0.9
# Racks whose load is this uncertain are not told apart by any meter.
_UNSHARED = 0.12
_OF_A_RUN = ("monitor.", "settling.")
_NO_THROTTLE = "the throttle has not acted on a warm supply, and is not counted on"


class Estimator:
    """Give `update` the values of `rows` in the units inside, with NaN where none is good.

    `starts_full` takes the tanks to be full and the chillers sound, as before an outage test.
    """

    def __init__(self, site: Site, rows: Sequence[MapRow], starts_full: bool = False) -> None:
        self._starts_full = starts_full
        self.site, names = in_steady_weather(site), [row.point for row in rows]
        self._read = Readings(site.points, names)
        self._read.mix(parameters(Tanks, [site.spec], [site.overrides]).stratified == 0)
        self._one_line = OneLine(site)
        keys = [place.block.key for place in places(site.points, names).values()]
        self._drives = [column for column, key in enumerate(keys) if key in _DRIVES]
        self._model: _Model | None = None

    @property
    def ensemble(self) -> Ensemble | None:
        """Its one member is the best estimate. None until the essential points have been read."""
        return self._model.driven.ensemble if self._model else None

    def correction(self, key: str) -> Array | float:
        """What to add [K] to a kind of point of `ensemble`, to undo the trim that sets its flow."""
        if not (self._model and key in _ON_COOLANT):
            return 0.0
        trims = self._model.trims
        if key == "cdu.supply_setpoint":
            return -trims.loops.of("cdu", trims.offset)
        true = trims.true("rack.inlet_temp")
        return otherwise(median_known(true - trims.plant.racks.inlet_temp), 0.0)

    def update(self, time: float, values: Array) -> None:
        """Run up to `time` [s] on the building's clock, and take in what was read then."""
        since = self._read.time
        self._read.take(time, np.asarray(values, float))
        # While it could not start anew, it still follows what the points that are left show.
        if self._model and not essentials.lacking(self._read, False):
            since = self._model.informed_at
        if not 0 <= time - since <= _LONGEST_GAP:
            self._model = None
        lacking = self._lacking()
        if self._model:
            self._model.update(time, informed=not lacking)
        elif not lacking:
            self._model = _Model(self.site, self._read, self._drives, self._one_line)

    def _lacking(self) -> str:
        out = self._one_line.utility(self._read) == 0
        return essentials.lacking(self._read, out & bool(self._model))

    def snapshot(self, distrusted: Collection[str] = ()) -> Snapshot:
        """The state now. The measurements of `distrusted` equipment are ignored from here on."""
        read, model = self._read, self._model
        meters = essentials.backed_by_the_water(read, distrusted)
        if read.distrust({*distrusted} - meters) and model:
            model.trims.forget()
        time = read.time if np.isfinite(read.time) else None
        why = self._lacking()
        if why or not model:
            return Snapshot(
                time, why or "the estimate has not started", event=model.event() if model else None
            )
        snapshot = model.snapshot(self._starts_full)
        caveats = (f"{name} is suspect: the water's heat counts if it is more" for name in meters)
        return replace(snapshot, assumes=(*snapshot.assumes, *sorted(caveats)))


class _Model:
    """The estimate from one start."""

    def __init__(self, site: Site, read: Readings, drives: list[int], one_line: OneLine) -> None:
        self.read, self._drives, self._one_line = read, drives, one_line
        self.loops, self._idle_for = read.loops, 0.0
        utilities = site.points.blocks[UTILITY].names()
        names = [read.names[column] for column in drives] + utilities
        first = np.concatenate((read.values[drives], np.ones(len(utilities))))
        # The site's own controllers hold their caps, but the metered load already shows them.
        racks = np.ones(site.points.units["rack"].shape, bool)
        overrides = (*site.overrides, Override("rack", racks, {"accepts_cap": False}))
        self.driven = DrivenSite([replace(site, overrides=overrides)], names, first, STEP)
        self.plant = self.driven.plant
        ensemble = self.driven.ensemble
        self._own = [*ensemble.sequences, *(each for each in ensemble.runners if each.is_users)]
        for runner in self._own:
            runner.restrict("rack.power_cap", np.ones((1, 1), bool))
        ensemble.settles, self._throttle = False, built_in(ensemble, Throttle)
        self.trims = Trims(ensemble, read)
        self.loads, self.states = Loads(self.trims), RunStates(ensemble, read, one_line)
        self._run_in()
        self._began = read.time - self.driven.ensemble.now
        self.informed_at = read.time

        self._drive()
        self.water = Water(self.trims)
        self._advance(self.driven.ensemble.now + 1e-3)  # the tanks' points catch up
        self.reserve = Reserve(self.trims, self._drawing())
        self.states.follow(self.reserve)
        self._advance(self.driven.ensemble.now + 1e-3)  # and so do the flows
        self.events = EventWatch(self.reserve, one_line)
        self.events.follow()

    def _drawing(self) -> Array:
        """The loops in which the chillers are seen to be off, or must be."""
        running = self.states.chillers_running()
        stopped = self.loops.any("chiller", running == 0) & ~self.loops.any("chiller", running == 1)
        return stopped | (self._one_line.utility(self.read) == 0)

    def _run_in(self) -> None:
        """Settle on the first readings, with the utility on and the tanks kept full."""
        ensemble, tanks, trims = self.driven.ensemble, self.plant.tanks, self.trims
        trims.find_setpoint(1.0 * ~self._drawing(), at_once=True)
        full, stores = self.loops.of("tank", trims.supply_setpoint), self.loops.holds("tank")
        mains = self.plant.primary
        transit = (mains.supply_volume() / (mains.flow + TINY))[:, self.loops.followed]
        while ensemble.now < min(_RUN_IN + transit.max(initial=0.0), 2 * _RUN_IN):
            tanks.set_layers(np.where(stores[:, None], full[..., None], tanks.layers()[0]))
            self.states.follow_changeover()
            self._advance(ensemble.now + 2 * STEP)
            trims.learn(2 * STEP, repeated=True)
            self.loads.drive()

    def _advance(self, until: float) -> None:
        ensemble = self.driven.ensemble
        while (left := until - ensemble.now) > INSTANT:
            step = min(left, STEP - (ensemble.now + INSTANT) % STEP + INSTANT)
            self.plant.primary.add_heat(self.trims.added() * step)
            self.driven.advance(round(ensemble.now + step, 6))
        ensemble.log.entries.clear()

    def _drive(self) -> None:
        values = (self.read.values[self._drives], self._one_line.services(self.read)[:, 0])
        self.driven.drive(np.concatenate(values))
        self.loads.drive()
        if self.states.power.follow_services():
            self.plant.disturb()
            self.driven.ensemble.events_changed()

    def update(self, time: float, informed: bool) -> None:
        dt = max(time - self._began - self.driven.ensemble.now, 0.0)
        self._advance(time - self._began)
        self.informed_at = time if informed else self.informed_at
        self._drive()
        self.states.follow(self.reserve)
        self.trims.learn(dt)
        self.water.pull(dt, self._all_seen())
        self.reserve.follow(dt, self.states.seen)
        self.events.follow()
        idle = (self._throttle_caps() < _CLEARLY_CAPPED) & (self._measured_cap() >= 1)
        if self._throttle:
            idle &= self.read["primary.supply_temp"] > self._throttle.controller.starts_at()
        self._idle_for = (self._idle_for + dt) * bool(idle.any())

    def _all_seen(self) -> Array:
        """The loops in which each chiller is seen, or must be off."""
        return ~self.loops.any("chiller", np.isnan(self.states.seen) & ~self.states.cannot_run())

    def _measured_cap(self) -> Array:
        """A rack that is off shows nothing of it, and may read 0, as the lowest then does."""
        read, lowest = self.read, self.read["it.lowest_cap"]
        racks = otherwise(read["rack.applied_cap"], read["rack.power_cap"])
        is_on = (racks > 0) & (read["rack.powered"] != 0) & (read["rack.enable"] != 0)
        racks = np.where(is_on & (self.plant.racks.p.gpus > 0), racks, np.nan)
        return otherwise(median_known(racks), np.where(lowest > 0, lowest, np.nan))

    def _throttle_caps(self) -> Array:
        return (
            self._throttle.recall("cap") / 100 if self._throttle else self.plant.primary.full(1.0)
        )

    def _cap(self) -> Array:
        """The cap on most of each building's racks: as measured, or as its controllers would be."""
        would = np.fmin(self._throttle_caps().min(axis=1, keepdims=True), self._own_cap())
        return np.clip(otherwise(self._measured_cap(), would), 0.0, 1.0)

    def _own_cap(self) -> Array:
        """What the site's own controllers hold on most racks, or 1."""
        caps = [otherwise(each.held("rack.power_cap"), 100.0) / 100 for each in self._own]
        return median_known(np.minimum.reduce([self.plant.racks.full(1.0), *caps]))

    def event(self) -> Event | None:
        """What can be said of the event where there is no forecast."""
        event, read = self.events.event, self.read
        if not (
            event and read.known("primary.supply_temp", *tank_profile.KEYS, *CHILLER_KEYS).any()
        ):
            return None
        is_shown = (self.reserve.sensed() | ~essentials.covered(read))[:, self.loops.needed].all()
        return event if is_shown else event._replace(tank_charge=None)

    def snapshot(self, starts_full: bool) -> Snapshot:
        trims, read, water, reserve = self.trims, self.read, self.water, self.reserve
        states, event = self.states, self.events.event
        watched = self.loops.any("chiller", ~np.isnan(states.seen))
        # Tanks that were shown until the power went can be followed while the chillers must be off.
        watched |= self._all_seen() & read.mapped_on(*tank_profile.KEYS)
        why = essentials.implausible(read, trims)
        if not (why or starts_full):
            why = essentials.unshown_reserve(reserve, watched, water.unplaced())
        if why:
            return Snapshot(read.time, why, event=self.event())
        unshown, counted = reserve.unshown() * (not starts_full), watched & ~reserve.joined_late
        terms = {
            "covered": essentials.covered(read),
            "cap": self._cap(),
            "own_cap": self._own_cap(),
            "tank_shares": self.plant.tanks.layers()[1],
            **trims.terms(),
            **uncertainty.of_state(read, trims),
            **water.terms(),
            **{f"measured.{key}": read.known(key, worst) for key, worst in WORST.items()},
            "waited": states.most_waited,
            "overdue": states.overdue,
            "doubted": states.doubted,
            "suspect": states.suspect & (not starts_full),
            "load": self.loads.load,
            "uncertainty.shares": self.loads.uncertainty,
            "can_be_cut": self._one_line.can_be_cut(self.plant),
            "utility_seen": read.known(*SERVICE_KEYS),
            "held": reserve.held(),
            "unshown": unshown,
            "counted": counted,
            "integrated": (1 - reserve.held()) * ~reserve.sensed(),
            "all_seen": self._all_seen(),
        }
        state, idle = self.driven.ensemble.get_state(), bool(self._idle_for > _THROTTLE_PATIENCE)
        unshared = total(np.abs(self.loads.uncertainty) > _UNSHARED) > 0
        assumes = essentials.assumed(read, trims, unshown, counted, states.seen, unshared)
        return Snapshot(
            read.time,
            state={name: each for name, each in state.items() if not name.startswith(_OF_A_RUN)},
            terms={name: each.copy() for name, each in terms.items()},
            assumes=essentials.of_spares(read, states.unproven, states.doubted)
            + assumes
            + (_NO_THROTTLE,) * idle,
            uncapped=idle,
            event=event,
        )
