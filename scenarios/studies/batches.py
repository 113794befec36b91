"""Run many cases, as members of as few ensembles as their shapes and memory allow."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence

from controllers.base import Controller
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble, shape
from scenarios.results.look_ahead import USUAL, LookAhead
from scenarios.results.outcome import Outcome

# A larger ensemble would take more memory, and be no quicker.
_RACKS_AT_ONCE = 8_000
_MEMBERS_AT_ONCE = 256
_BATCHES_EACH = 4
# Rough costs [s], only to tell whether workers would pay for their start. The rest of a plant
# costs about as much as `_PLANT` racks.
_RACK_STEP, _POOL_START, _PLANT = 3e-7, 2.0, 12
# Following a trace or a weather file takes a call of Python in each step, which costs this many.
_TRACE = 600


def racks_of(case: Case) -> int:
    """Count the racks in all of a case's buildings."""
    return len(case.site.spec.buildings) * case.site.points.floor.racks


def rack_steps(case: Case) -> float:
    """The work of a run, in steps of one rack."""
    follows = any(action.varies for action in case.actions)
    return case.run.duration / case.run.step * (racks_of(case) + _PLANT + _TRACE * follows)


def members_at_once(case: Case) -> int:
    """The largest ensemble of such cases that is worth making."""
    return min(max(_RACKS_AT_ONCE // (racks_of(case) or 1), 1), _MEMBERS_AT_ONCE)


def run_cases(
    cases: Sequence[Case],
    controllers: Sequence[Controller] = (),
    progress: Callable[[float], object] | None = None,
    look_ahead: LookAhead = USUAL,
) -> list[Outcome]:
    """Each case's outcome, in order. `progress` is told how many are done, with fractions."""
    found: dict[int, Outcome] = {}
    groups: dict[object, list[int]] = defaultdict(list)
    for index, case in enumerate(cases):
        groups[shape(case)].append(index)
    for group in groups.values():
        size, duration = members_at_once(cases[group[0]]), cases[group[0]].run.duration
        for start in range(0, len(group), size):
            batch = group[start : start + size]

            def report_progress(
                now: float, done: int = len(found), share: float = len(batch) / duration
            ) -> None:
                if progress:
                    progress(done + now * share)

            ensemble = Ensemble([cases[index] for index in batch], controllers, halts=True)
            found.update(zip(batch, look_ahead.finish(ensemble, report_progress), strict=True))
    return [found[index] for index in range(len(cases))]


def split(keys: Sequence[str], largest: Case, workers: int) -> list[Sequence[str]]:
    """Even batches of trials. A worker gets several, since cases may differ in size."""
    count = math.ceil(len(keys) / members_at_once(largest))
    count = min(max(count, _BATCHES_EACH * workers if workers > 1 else 1), len(keys))
    return [keys[len(keys) * i // count : len(keys) * (i + 1) // count] for i in range(count)]


def pool_pays(trials: int, case: Case, workers: int) -> bool:
    """Whether so many workers would end sooner than this process alone, their start included."""
    each = rack_steps(case) * _RACK_STEP
    return _POOL_START + math.ceil(trials / workers) * each < trials * each
