"""Run an ensemble to its end, and each member that is undecided then for as long as that takes.

Members are judged at fixed times, so a result does not depend on which others share its ensemble.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from plant.base.arrays import INSTANT
from scenarios.case import RunSpec
from scenarios.engine.ensemble import Ensemble
from scenarios.events.base import HORIZON
from scenarios.results.outcome import Outcome, outcomes

MOST_STEPS = 50_000
# A member is judged again after this long [s], or after this share of its look-ahead so far.
_SOONEST, _SHARE = 120.0, 0.15

Progress = Callable[[float], object]


def could_still_fail(outcome: Outcome) -> bool:
    """Whether looking ahead could change the verdict, which it cannot once a run has failed."""
    return outcome.held


@dataclass(frozen=True)
class LookAhead:
    """An unsettled member is followed while `matters` says so, for `longest` [s] at the most."""

    matters: Callable[[Outcome], bool] = could_still_fail
    longest: float = HORIZON

    def last(self, run: RunSpec) -> float:
        """The time [s] beyond which it never goes."""
        return run.duration + max(min(self.longest, HORIZON, MOST_STEPS * run.step), 0.0)

    def finish(self, ensemble: Ensemble, progress: Progress | None = None) -> list[Outcome]:
        """Each member's outcome at its `duration`, with what lies `ahead` of it."""
        recorded = judged_at(ensemble, ensemble.cases[0].run.duration, None, progress)
        return self.follow(ensemble, recorded, progress)

    def follow(
        self, ensemble: Ensemble, recorded: list[Outcome], progress: Progress | None = None
    ) -> list[Outcome]:
        """The same, for an ensemble that has reached its end. Nothing more is recorded."""
        run, found = ensemble.cases[0].run, list(recorded)
        last = self.last(run)

        def is_open(outcome: Outcome) -> bool:
            reachable = outcome.unsettled and outcome.waits_until < last and not outcome.outside
            return bool(reachable) and self.matters(outcome)

        while ensemble.recorders:
            ensemble.recorders.pop().stop()
        open_ = [member for member, outcome in enumerate(found) if is_open(outcome)]
        while open_ and ensemble.now < last - INSTANT:
            ensemble.loop.retire(~np.isin(np.arange(len(found)), open_), ensemble.now)
            stretch = max(_SOONEST, _SHARE * (ensemble.now - run.duration))
            # In whole steps, so that the stops are those of an unbroken run.
            until = min(math.ceil((ensemble.now + stretch) / run.step) * run.step, last)
            told = progress and (lambda _: progress(run.duration))
            ahead = judged_at(ensemble, until, run.duration + HORIZON, told, open_)
            for member, outcome in zip(open_, ahead, strict=True):
                found[member] = replace(recorded[member], ahead=outcome)
            open_ = list(compress(open_, map(is_open, ahead)))
        return found


USUAL = LookAhead()
"""That of `twin run`."""


def judged_at(
    ensemble: Ensemble,
    until: float,
    horizon: float | None,
    progress: Progress | None,
    members: Sequence[int] = (),
) -> list[Outcome]:
    """Advance to `until` [s]. A member that leaves the models' range is judged as it does so.

    By then other plants may have run ahead of it, so it is run again alone. Given `members`,
    only they are judged.
    """
    began = ensemble.now
    ensemble.advance(until, progress)
    members = members or range(len(ensemble.cases))
    found = outcomes(ensemble, horizon, members)
    for at, member in enumerate(members if len(ensemble.cases) * ensemble.buildings > 1 else ()):
        if found[at].outside and found[at].end >= began:
            alone = ensemble.alone(member)
            alone.advance(until, in_step=True)
            (found[at],) = outcomes(alone, horizon)
    return found
