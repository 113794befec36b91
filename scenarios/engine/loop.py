"""The compiled loop: each member steps to a common stop, by a clock of its own.

A member cuts its steps at its own timers and events. It hands back to Python when an event is due,
when a trace or a weather file must be followed, and when its log is filling, and then goes on from
there.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from plant.base.arrays import INSTANT
from plant.base.kernels import Stage, following, kernel, run_calls
from plant.solver.data import Data
from plant.solver.network import LOG_LENGTH, Members, Steps
from plant.solver.records import Table, constant
from scenarios.engine.timeline import Timeline

# What a member does next. All but the first are reasons to hand back.
_PLAN, _STEP, _SWITCH, _READ_LOG = range(4)


class Clocks(Table):
    """One for each member. Times are in s."""

    kind = "member_clock"

    now, until, stop, next_event = constant(), constant(), constant(), constant(math.inf)
    phase, buildings, driven = constant(_PLAN), constant(0), constant(False)
    step_calls, switch_calls, gauge_calls = (constant(0, 2) for _ in range(3))


@kernel(None)
def _advance(clock: Clocks, member: Members, first_step: Steps) -> None:
    """Plan a step, take it, and switch, over and over."""
    steps = following(first_step, clock.buildings)
    if clock.phase == _SWITCH:  # an event may have changed what the gauges show
        run_calls(member, clock.gauge_calls[0], clock.gauge_calls[1])
    while True:
        if clock.phase == _PLAN or clock.phase == _READ_LOG:
            clock.phase, until = _PLAN, clock.next_event
            if clock.now >= clock.stop:
                return
            for index in range(len(steps)):
                until = min(until, steps[index].next_change, clock.now + steps[index].pace)
            until = max(until, clock.now + INSTANT)  # time moves on, whatever the state
            clock.phase, clock.until = _STEP, clock.stop if until > clock.stop - INSTANT else until
            if clock.driven:
                return
        if clock.phase == _STEP:
            for index in range(len(steps)):
                steps[index].now, steps[index].dt = clock.now, clock.until - clock.now
            run_calls(member, clock.step_calls[0], clock.step_calls[1])
            clock.phase, clock.now = _SWITCH, clock.until
            if clock.next_event <= clock.now + INSTANT:
                return
        logged = 0
        for index in range(len(steps)):
            steps[index].now = clock.now
        run_calls(member, clock.switch_calls[0], clock.switch_calls[1])
        for index in range(len(steps)):
            logged = max(logged, steps[index].logged)
        clock.phase = _READ_LOG if 4 * logged > LOG_LENGTH else _PLAN
        if clock.phase == _READ_LOG:
            return


class Loop:
    """Runs the members of `data`, each with its timeline."""

    def __init__(self, data: Data, timelines: Sequence[Timeline]) -> None:
        self.data, self.timelines, spans = data, timelines, data.model.spans
        clocks = data[Clocks].views
        clocks["buildings"][:] = data.buildings
        clocks["step_calls"][:] = spans[Stage.ACTUATE][0], spans[Stage.SENSE][1]
        clocks["switch_calls"][:] = spans[Stage.CALL][0], spans[Stage.WATCH][1]
        clocks["gauge_calls"][:] = spans[Stage.GAUGE]

    def restart(self, now: float) -> None:
        """Go on from `now` [s], with the events that the timelines now have."""
        self.data[Clocks].views["now"][:] = now
        for member in range(len(self.timelines)):
            self._look_ahead(member, now)

    def _look_ahead(self, member: int, now: float) -> None:
        clocks, timeline = self.data[Clocks].views, self.timelines[member]
        clocks["next_event"][member] = timeline.next_after(now)
        clocks["driven"][member] = bool(timeline.varying)

    def move_to(self, stop: float) -> None:
        """Bring every member to `stop` [s], in as many steps as it needs."""
        data, clocks = self.data, self.data[Clocks].views
        clocks["stop"][:] = stop
        data.run_through(_advance, _advance)
        while any(phases := clocks["phase"][:, 0].tolist()):
            for member in np.flatnonzero(phases).tolist():
                now, until = clocks["now"].item(member), clocks["until"].item(member)
                if phases[member] == _STEP:
                    self.timelines[member].drive(now + 0.5 * (until - now))
                elif phases[member] == _SWITCH:
                    self.timelines[member].arrive(now)
                    self._look_ahead(member, now)
            data.run_through(_advance, _advance)
        data.gauged = True
