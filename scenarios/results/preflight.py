"""What can be seen to be amiss with a case before it is run."""

from __future__ import annotations

from plant.base.wording import count
from scenarios.engine.ensemble import Ensemble
from scenarios.results.outcome import outcomes
from scenarios.results.verdict import first_failure, likely_cause


def doubts(ensemble: Ensemble) -> list[str]:
    """Of an ensemble with one member, which has not been stepped."""
    case, outcome = ensemble.cases[0], outcomes(ensemble)[0]
    found = [f"the plant cannot hold its set point: {why}." for why in outcome.unsteady]
    if not outcome.held and (failure := first_failure(outcome)):
        found.append(f"{failure}{': ' + cause if (cause := likely_cause(outcome)) else '.'}")
    spec = case.site.spec
    if spec.controllers.throttle.enabled and spec.throttle_band[0] <= spec.primary.supply_temp:
        found.append("controllers.throttle.start is not above primary.supply_temp. Set it to auto.")
    if late := sum(action.start >= case.run.duration for action in case.actions):
        found.append(f"the run ends before {count(late, 'event')}.")
    return found
