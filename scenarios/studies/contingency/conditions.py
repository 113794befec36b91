"""The two conditions under which each failure is tried: normal running, and the scenario."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from plant.errors import InputError
from plant.wording import span
from scenarios.events.base import Action
from scenarios.events.grid import Sagging, Shedding
from scenarios.events.leak import Leaking
from scenarios.events.outage import Outage
from scenarios.files.case import Case, Scenario, most_steps
from scenarios.results.run import outage_start

# Several times the slowest of the hall's own lags, and of the controllers' waits [s].
_NORMAL_RUN, _NORMAL_FAILURE = 1800.0, 60.0
# A run that has not settled is repeated for this many times as long, up to the longest [s].
_LONGER, _LONGEST = 4, 12 * 3600.0


@dataclass(frozen=True)
class Condition:
    """What else is going on when something fails, which it does at `at` [s]."""

    name: Literal["normal", "scenario"]
    words: str
    scenario: Scenario
    at: float
    durations: tuple[float, ...]
    """How long [s] a run lasts: the first, and the next whenever it has not settled."""


def conditions_of(case: Case, at: float | None = None) -> list[Condition]:
    """Normal running keeps only those events that hold from the start to the end."""
    given, duration = case.given.without("teaches", "expects"), case.run.duration
    listed = given.get("events")
    events = list(zip(listed.items("events") if listed else (), case.actions[1:], strict=True))
    upsets = [action.start for _, action in events if not _is_standing(action)]
    if at is not None and at >= duration:
        cause = f"the scenario ends at {span(duration)}."
        raise InputError(cause, "Give an earlier time, or a longer duration.", "--fail-at")

    normal_at = _NORMAL_FAILURE if upsets or at is None else at
    length = _NORMAL_RUN if upsets else max(duration, normal_at - _NORMAL_FAILURE + _NORMAL_RUN)
    calm = given.without("description", *["checks"] * bool(upsets)).section("") | {
        "events": given.holding([node for node, action in events if _is_standing(action)]),
        "duration": given.holding(f"{length:.12g} s"),
    }
    scenario = Scenario("normal", case.site, given.holding(calm))
    normal = Condition("normal", "in normal running", scenario, normal_at, _lengths(case, length))
    if not upsets:
        return [normal]
    outage = outage_start(case)
    if at is None:
        at = min(upsets) if outage is None else outage
    words = "during the scenario" if outage is None else "during the outage"
    scenario = Scenario(case.name, case.site, given)
    return [normal, Condition("scenario", words, scenario, at, _lengths(case, duration))]


def _is_standing(action: Action) -> bool:
    always = action.start == 0 and action.end == math.inf
    return always and not isinstance(action, Outage | Sagging | Shedding | Leaking)


def _lengths(case: Case, first: float) -> tuple[float, ...]:
    lengths, longest = [first], min(_LONGEST, most_steps(case.site) * case.run.step)
    while lengths[-1] * _LONGER <= longest:
        lengths.append(lengths[-1] * _LONGER)
    return tuple(lengths)
