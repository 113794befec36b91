"""Run a case again with each assumed value at each end of its range, and rank those values.

So that this is quick, the trials are of a cheaper case where one gives the run's own result: of the
building with the least margin alone, and at a long step.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from plant.base.errors import InputError
from plant.graph.plan import Override
from scenarios.case import Case, Kind, Scenario, settings_of
from scenarios.results.look_ahead import LookAhead
from scenarios.results.outcome import Outcome
from scenarios.results.run import Run
from scenarios.results.verdict import kind_of
from scenarios.studies.batches import rack_steps, run_cases
from scenarios.studies.sensitivity.ranges import Assumed, assumed_values

RESOLUTION = 0.1
"""Margins [K] that differ by less than this count as the same."""
# So do spills and times that differ by less than these shares.
_SAME_SPILL, _SAME_TIME = 0.05, 0.01
# The trials' step, and how far [s] they look ahead if the run itself needed no more.
_LONG_STEP, _LOOK_AHEAD = 5.0, 3 * 3600.0
# Unless they are asked for, the trials are made only if they come to fewer steps of one rack than
# this, which is a few seconds' work.
_MOST_WORK = 5e7
_SEVERITY = {"full_power": 0, "throttled": 1, "reduced": 1, "waived": 2, "undecided": 3, "fails": 4}


class Trial(NamedTuple):
    """A run's verdict, its least margin to a temperature limit [K], and what it spilled [L]."""

    kind: Kind
    margin: float
    spilled: float
    failed_at: float | None
    """When [s] it first broke a limit or a check."""

    @classmethod
    def of(cls, outcome: Outcome) -> Trial:
        """With its look-ahead."""
        final = outcome.final
        margin = min((limit.margin for limit in final.limits), default=math.inf)
        times = (check.crossed_s for check in final.broken if check.crossed_s is not None)
        spilled = final.metrics["spilled_l"] or 0.0
        return cls(kind_of(outcome), float(margin), spilled, min(times, default=None))

    def severity(self, own: Trial) -> tuple[float, ...]:
        """Sorts from the best result to the worst. If the run's `own` fails, time counts too."""
        lasts = 0.0 if own.failed_at is None else self.failed_at or 0.0
        return _SEVERITY[self.kind], -round(lasts), -round(self.margin / RESOLUTION), self.spilled

    def agrees(self, other: Trial) -> bool:
        """Whether the two are the same result."""
        return (
            self.kind == other.kind
            and math.isclose(self.margin, other.margin, abs_tol=RESOLUTION)
            and math.isclose(self.spilled, other.spilled, rel_tol=_SAME_SPILL)
            and math.isclose(self.failed_at or 0, other.failed_at or 0, rel_tol=_SAME_TIME)
        )


class Effect(NamedTuple):
    """What a value does at the low and the high end of its range. None is a refused plant."""

    value: Assumed
    low: Trial | None
    high: Trial | None

    @property
    def trials(self) -> list[Trial]:
        """Those that could be run."""
        return [each for each in (self.low, self.high) if each]


@dataclass(frozen=True)
class Sensitivity:
    """`effects` are ranked, and `minor` are the values that change nothing.

    `worst` and `best` have every value at once at its worse end, or at its better.
    """

    own: Trial
    effects: Sequence[Effect] = ()
    minor: Sequence[Effect] = ()
    worst: Trial | None = None
    best: Trial | None = None
    building: str = ""
    """The one that was tried, if it is one of several."""
    left_out: str = ""
    """Why nothing was tried."""


def sensitivity(run: Run, wanted: bool | None = None) -> Sensitivity | None:
    """Unless it is `wanted`, a long study is left out. A site with no limit has none at all."""
    outcome = run.outcome
    if not outcome.limits or not outcome.end:
        return None
    own = Trial.of(outcome)
    if run.controllers is None:
        return Sensitivity(own, left_out="this run was stepped. Give its folder to twin run")
    if wanted is False:
        return Sensitivity(own, left_out="that was turned off")
    ahead = LookAhead(longest=max(outcome.final.end - outcome.end, _LOOK_AHEAD))

    def trials(case: Case, changes: Sequence[Sequence[Override]]) -> list[Trial | None]:
        sites = (replace(case.site, overrides=(*case.site.overrides, *own)) for own in changes)
        cases = [replace(case, site=site) for site in sites]
        try:
            return list(map(Trial.of, run_cases(cases, run.controllers or (), None, ahead)))
        except InputError:
            return [None] if len(cases) == 1 else [trials(case, [each])[0] for each in changes]

    for case in _stand_ins(outcome):
        values = list(assumed_values(case, outcome.final))
        work = 2 * len(values) * rack_steps(case) * outcome.final.end / outcome.end
        if work > _MOST_WORK and not wanted:
            break
        if case is outcome.case or ((same := trials(case, [()])[0]) and same.agrees(own)):
            found = trials(case, [[end] for value in values for end in value.ends])
            effects, minor = _ranked(own, list(map(Effect, values, found[::2], found[1::2])))
            worst, best = trials(case, _together(own, effects)) if effects else (None, None)
            buildings = case.site.spec.buildings
            building = buildings[0] * (buildings != outcome.case.site.spec.buildings)
            return Sensitivity(own, effects, minor, worst, best, building)
    return Sensitivity(own, left_out="that would take long. Add --sensitivity to twin run")


def _stand_ins(outcome: Outcome) -> Iterator[Case]:
    """Cases that may give the same result, from the cheapest to the run's own."""
    case, final = outcome.case, outcome.final
    tightest = min(final.limits, key=lambda limit: limit.margin).name
    beyond = (final.peaks[tightest] - case.site.limit(tightest)).max(axis=1)
    letter, is_one = case.site.spec.buildings[beyond.argmax()], len(beyond) == 1
    alone: dict[str, object] = {} if is_one else {"buildings": [letter]}
    coarse: dict[str, object] = {} if case.run.step >= _LONG_STEP else {"step": f"{_LONG_STEP:g} s"}
    scenario, tried = Scenario(case.name, case.site, case.given), [dict[str, object]()]
    for settings in (alone | coarse, alone, coarse):
        if settings not in tried:
            tried.append(settings)
            with suppress(InputError):  # as when an event names another building
                yield scenario.case(settings_of(settings, ""), allow_code=True)
    yield case


def _ranked(own: Trial, effects: list[Effect]) -> tuple[list[Effect], list[Effect]]:
    """Those that change the verdict most come first, and then those that move the margin most."""

    def weight(effect: Effect) -> tuple[float, ...]:
        columns = zip(*(each.severity(own) for each in (own, *effect.trials)), strict=True)
        return tuple(max(column) - min(column) for column in columns)

    def is_minor(effect: Effect) -> bool:
        return all(trial and trial.agrees(own) for trial in (effect.low, effect.high))

    major = (effect for effect in effects if not is_minor(effect))
    return sorted(major, key=weight, reverse=True), list(filter(is_minor, effects))


def _together(own: Trial, effects: Sequence[Effect]) -> tuple[list[Override], list[Override]]:
    """Each value at its worse end, and at its better. One that is worst or best as it is stays."""
    worst, best = list[Override](), list[Override]()
    for effect in effects:
        ends = zip((effect.low, effect.high), effect.value.ends, strict=True)
        choices = [(own.severity(own), list[Override]())]
        choices += [(trial.severity(own), [end]) for trial, end in ends if trial]
        worst += max(choices, key=lambda choice: choice[0])[1]
        best += min(choices, key=lambda choice: choice[0])[1]
    return worst, best
