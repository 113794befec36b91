"""The compiled loop: each plant goes on to a common stop, by a clock of its own.

A plant cuts its steps at its own timers and events, and at each multiple of the run's step and of
the controllers' periods. At those multiples it scans and records. It hands back to Python when an
event is due, when a trace or a weather file must be followed, and when it has logged something.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from plant.base import fluids
from plant.base.arrays import INSTANT, Array
from plant.base.kernels import Stage, formula, kernel
from plant.solver.memory import run_stages
from plant.solver.network import LOG_LENGTH, Steps
from plant.solver.records import Table, constant
from scenarios.engine.figures import Figures
from scenarios.engine.monitor import Monitor
from scenarios.engine.timeline import Timeline

# What a plant does next. It waits for Python in those from `_DRIVE` on.
_PLAN, _STEP, _SWITCH, _SCAN, _DRIVE, _EVENT, _OUTSIDE, _LOGGED, _LOG_FULL = range(9)
# The step's and the built-in controllers', which come first. Python stops it for the others.
_MOST_PERIODS = 16
# With less than this to do [bytes of plant × steps], threads would cost more than they save.
_WORTH_THREADS = 1e7


class Clocks(Table):
    """Times are in s."""

    kind = "clock"
    single = True
    saved_apart = True

    now, until, next_multiple, stop = (constant() for _ in range(4))
    """The present, the end of this step, the next scan or row, and where Python wants it to be."""
    next_event, end = constant(math.inf), constant(math.inf)
    """`end` is when its time stops for good."""
    phase, driven, after_event = constant(_PLAN), constant(False), constant(False)
    has_checks, scans_at_stop = constant(False), constant(False)
    periods = constant(math.inf, _MOST_PERIODS)


@formula
def next_multiple(now: float, period: float) -> float:
    """The first after `now`, to the nanosecond, so that every way to it ends at the same time."""
    return np.rint((np.floor((now + INSTANT) / period) + 1) * period * 1e9) / 1e9


@formula
def _finish(clock: Any, step: Any) -> None:
    """Act on what has been commanded, and record. No command changes what a limit bounds."""
    if step.commanded:
        step.commanded, step.dt = False, 0.0
        run_stages(step, Stage.COMMAND, Stage.COMMAND)
        if clock.has_checks:
            run_stages(step, Stage.WATCH, Stage.WATCH)
        run_stages(step, Stage.COMMANDED, Stage.COMMANDED)
    run_stages(step, Stage.RECORD, Stage.RECORD)


@kernel(None)
def _advance(clock: Clocks, figures: Figures, step: Steps) -> None:
    """Plan a step, take it, switch and scan, over and over."""
    while clock.phase < _DRIVE:
        if clock.phase == _PLAN:
            if clock.now >= min(clock.stop, clock.end):
                return
            multiple = clock.stop
            for period in clock.periods:
                if period == math.inf:
                    break
                multiple = min(multiple, next_multiple(clock.now, period))
            clock.next_multiple = clock.stop if multiple > clock.stop - INSTANT else multiple
            until = min(clock.next_event, step.next_change, clock.now + step.pace)
            until = max(until, clock.now + INSTANT)  # time moves on, whatever the state
            clock.until = clock.next_multiple if until > clock.next_multiple - INSTANT else until
            clock.phase = _DRIVE if clock.driven else _STEP
        elif clock.phase == _STEP:
            step.now, step.dt = clock.now, clock.until - clock.now
            run_stages(step, Stage.ACTUATE, Stage.SENSE)
            step.now = clock.now = clock.until
            clock.after_event = clock.next_event <= clock.now + INSTANT
            clock.phase = _EVENT if clock.after_event else _SWITCH
        elif clock.phase == _SWITCH:
            if clock.after_event:  # it may have changed what the gauges show
                run_stages(step, Stage.GAUGE, Stage.GAUGE)
            run_stages(step, Stage.CALL, Stage.WATCH)
            outside = figures.hottest > fluids.HOTTEST or figures.can_freeze
            if clock.now < clock.next_multiple:
                clock.phase = _LOG_FULL if 4 * step.logged > LOG_LENGTH else _PLAN
            else:
                clock.phase = _OUTSIDE if outside and figures.outside_from == math.inf else _SCAN
        elif clock.now < clock.stop or clock.scans_at_stop:
            run_stages(step, Stage.CONTROL, Stage.CONTROL)
            _finish(clock, step)
            clock.phase = _LOGGED if step.logged else _PLAN
        else:
            clock.phase = _PLAN


@kernel(None)
def _scan_at_stop(clock: Clocks, step: Steps) -> None:
    if clock.now == clock.stop:
        run_stages(step, Stage.CONTROL, Stage.CONTROL)


@kernel(None)
def _finish_at_stop(clock: Clocks, step: Steps) -> None:
    if clock.now == clock.stop:
        _finish(clock, step)


class Loop:
    """Runs the plants that `monitor` watches, with a timeline for each member.

    Their steps end at each multiple of `periods` [s]. With `halts`, a member stops for good when it
    leaves the models' range.
    """

    def __init__(
        self, monitor: Monitor, timelines: Sequence[Timeline], periods: Sequence[float], halts: bool
    ) -> None:
        self.monitor, self.data, self.timelines = monitor, monitor.table.plant.data, timelines
        self.periods, self.halts, self.clocks = periods, halts, self.data[Clocks]
        self._retired = np.full((len(timelines), 1), math.inf)
        self.clocks.has_checks = bool(monitor.checks)
        self.clocks.views["periods"][..., : min(len(periods), _MOST_PERIODS)] = periods[
            :_MOST_PERIODS
        ]

    def _of_members(self, name: str) -> Any:
        """A view of a field, shaped (member, building)."""
        return self.clocks.views[name].reshape(len(self.timelines), -1)

    def restart(self, now: float) -> None:
        """Go on from `now` [s], with the events that the timelines now have."""
        self.clocks.now = self.clocks.stop = self.data.step.now = now
        for member in range(len(self.timelines)):
            self._look_ahead(member, now)
        self._find_ends()

    def _look_ahead(self, member: int, now: float) -> None:
        self._of_members("next_event")[member] = self.timelines[member].next_after(now)
        self._of_members("driven")[member] = bool(self.timelines[member].varying)

    def _find_ends(self) -> None:
        ends = self.monitor.outside_from.reshape(len(self.timelines), -1).min(axis=1, keepdims=True)
        self._of_members("end")[...] = np.minimum(ends if self.halts else math.inf, self._retired)
        self.ends_at: float = self._of_members("end").max().item()
        """When the last member's time stops."""

    def retire(self, members: Array, now: float) -> None:
        """Stop the marked members' time at `now` [s], or leave it stopped. The others go on."""
        self._retired = np.where(members[:, None], np.minimum(self._retired, now), math.inf)
        self._find_ends()

    def stop_from(self, time: float) -> float:
        """The first multiple of any of the periods that is not before `time` [s]."""
        return min(float(next_multiple(time - 2 * INSTANT, each)) for each in self.periods)

    def stop_before(self, time: float) -> float:
        """The last that is before it."""
        return max(math.floor((time - INSTANT) / each) * each for each in self.periods)

    def next_event(self) -> float:
        """When any member that is still going has its next [s]."""
        times = self.clocks.views
        return (
            np.where(times["next_event"] <= times["end"], times["next_event"], math.inf)
            .min()
            .item()
        )

    def move_to(self, stop: float, scans: bool) -> float:
        """Bring every plant to `stop` [s], and if it `scans`, through its scan there.

        Returns the time reached, which is earlier if they have all halted, or have all logged
        something at one time.
        """
        clocks, data = self.clocks.views, self.data
        work = data.buffer.size * (stop - clocks["now"].item(0)) / self.periods[0]
        threads = len(data.buffer) > 1 and work > _WORTH_THREADS and not clocks["driven"].any()
        clocks["stop"][...], clocks["scans_at_stop"][...] = stop, scans
        while True:
            data.run_through(_advance, _advance, threads)
            phases = clocks["phase"]
            if not np.count_nonzero(phases):
                return min(stop, self.ends_at)
            if (phases == _LOGGED).all() and np.ptp(clocks["now"]) == 0:
                phases[...] = _PLAN
                return clocks["now"].item(0)
            self._attend(self._of_members("phase"))

    def _attend(self, phases: Any) -> None:
        """Do what each plant is waiting for. A member's events wait for all its buildings."""
        now, until = self._of_members("now"), self._of_members("until")
        phases[phases >= _LOGGED] = _PLAN
        if (outside := phases == _OUTSIDE).any():
            self.monitor.observe_range(self.clocks.now, outside.reshape(-1, 1))
            phases[outside] = _SCAN
            self._find_ends()
        ended = self._of_members("end")[:, 0] < math.inf
        for member in np.flatnonzero(phases.max(axis=1) >= _DRIVE).tolist():
            own, timeline, time = phases[member], self.timelines[member], now.item(member, 0)
            if (own == _EVENT).all():
                timeline.arrive(time)
                self._look_ahead(member, time)
                own[...] = _SWITCH
            elif (own == _DRIVE).all():
                until[member] = soonest = until[member].min()
                timeline.drive(time + 0.5 * (soonest - time))
                own[...] = _STEP
            elif (
                ended[member]
                and (now[member][own == _PLAN] >= self._of_members("end")[member, 0]).any()
            ):
                own[own == _EVENT], own[own == _DRIVE] = _SWITCH, _STEP

    def scan(self) -> None:
        """Scan the built-in controllers that are due at the stop."""
        self.data.run(Stage.GAUGE, _scan_at_stop)

    def finish(self, commanded: bool) -> None:
        """Act on what they, or if `commanded` others, have written. Then record."""
        self.data.step.views["commanded"][...] |= commanded
        self.data.run(Stage.GAUGE, _finish_at_stop)
