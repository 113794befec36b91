"""The two conditions under which each failure is tried: normal running, and the scenario."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from plant.base.errors import InputError
from plant.base.wording import span
from scenarios.case import Case, Scenario
from scenarios.events.base import Action
from scenarios.events.grid import Sagging, Shedding
from scenarios.events.leak import Leaking
from scenarios.events.outage import Outage
from scenarios.results.run import outage_start

# When things fail in normal running [s], unless the run is shorter than twice that.
_NORMAL_FAILURE = 60.0


@dataclass(frozen=True)
class Condition:
    """What else is going on when something fails, which it does at `at` [s]."""

    name: Literal["normal", "scenario"]
    words: str
    scenario: Scenario
    at: float


def conditions_of(case: Case, at: float | None = None) -> list[Condition]:
    """Normal running keeps only those events that hold from the start to the end.

    It lasts as long as the scenario, so that all the rows can be ranked together.
    """
    given, duration = case.given.without("teaches", "expects"), case.run.duration
    listed = given.get("events")
    events = list(zip(listed.items("events") if listed else (), case.actions[1:], strict=True))
    upsets = [action.start for _, action in events if not _is_standing(action)]
    if at is not None and at >= duration:
        cause = f"the scenario ends at {span(duration)}."
        raise InputError(cause, "Give an earlier time, or a longer duration.", "--fail-at")

    normal_at = min(_NORMAL_FAILURE, duration / 2) if upsets or at is None else at
    calm = given.without("description", *["checks", "waive"] * bool(upsets)).section("") | {
        "events": given.holding([node for node, action in events if _is_standing(action)])
    }
    scenario = Scenario("normal", case.site, given.holding(calm))
    normal = Condition("normal", "in normal running", scenario, normal_at)
    if not upsets:
        return [normal]
    outage = outage_start(case)
    if at is None:
        at = min(upsets) if outage is None else outage
    words = "during the scenario" if outage is None else "during the outage"
    scenario = Scenario(case.name, case.site, given)
    return [normal, Condition("scenario", words, scenario, at)]


def _is_standing(action: Action) -> bool:
    always = action.start == 0 and action.end == math.inf
    return always and not isinstance(action, Outage | Sagging | Shedding | Leaking)
