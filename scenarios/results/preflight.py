"""What can be seen to be amiss with a case before it is run."""

from __future__ import annotations

from plant.wording import count
from scenarios.engine.ensemble import Ensemble
from scenarios.results.outcome import outcomes


def doubts(ensemble: Ensemble) -> list[str]:
    """Of an ensemble with one member, which has not been stepped."""
    case, outcome = ensemble.cases[0], outcomes(ensemble)[0]
    found = [f"the plant cannot hold its set point: {why}." for why in outcome.unsteady]
    found += [
        f"{limit.crossed_by} is over limits.{limit.name} from the start."
        for limit in outcome.limits
        if not limit.passed
    ]
    found += [
        f"{ups.section}.rating is below the load on it."
        for ups in (ensemble.plant.ups, ensemble.plant.cooling_ups)
        if (ups.load > 1.01 * ups.p.rating).any()
    ]
    if late := sum(action.start >= case.run.duration for action in case.actions):
        found.append(f"the run ends before {count(late, 'event')}.")
    return found
