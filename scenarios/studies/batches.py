"""Run many cases, as members of as few ensembles as their shapes and memory allow.

Trials are batched by a guess at their shapes, since building their cases is the workers' job. A
wrong guess costs only time: a worker groups its cases again by their true shapes.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from controllers.base import Controller
from plant.base.errors import InputError
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble, shape
from scenarios.results.look_ahead import USUAL, LookAhead
from scenarios.results.outcome import Outcome
from scenarios.studies.trial import Trial

# Beyond this, an ensemble's arrays outgrow the processor's cache and it gains nothing.
_RACKS_AT_ONCE = 20_000
_MEMBERS_AT_ONCE = 256


def racks_of(case: Case) -> int:
    """In all its buildings."""
    return len(case.site.spec.buildings) * case.site.spec.layout.racks


def members_at_once(case: Case) -> int:
    """The largest ensemble of such cases that is worth making."""
    return min(max(_RACKS_AT_ONCE // racks_of(case), 1), _MEMBERS_AT_ONCE)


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

            def tell(
                now: float, done: int = len(found), share: float = len(batch) / duration
            ) -> None:
                if progress:
                    progress(done + now * share)

            ensemble = Ensemble([cases[index] for index in batch], controllers, halts=True)
            found.update(zip(batch, look_ahead.finish(ensemble, tell), strict=True))
    return [found[index] for index in range(len(cases))]


# How many of a key's values are tried, to see whether it changes a case's shape.
_PROBES = 3
# Rough costs [s], only to tell whether workers would pay for their start.
_A_STEP, _A_RACK_STEP, _A_POOL = 8e-4, 1.2e-7, 3.0
# A member's plant costs about as much as this many racks.
_PLANT = 100


class Group(NamedTuple):
    """Trials that can likely share an ensemble, by their keys, and the size of one of them."""

    keys: list[str]
    most_at_once: int
    racks: int
    steps: float


def grouped(trials: Mapping[str, Trial], build: Callable[[Trial], Case]) -> list[Group]:
    """By the values of those settings that change a case's shape, such as counts."""
    examples: dict[str, dict[str, Trial]] = defaultdict(dict)
    for trial in trials.values():
        for name, value in trial.settings.items():
            if len(examples[name]) < _PROBES:
                examples[name].setdefault(str(value), trial)
    shaping = {name for name, e in examples.items() if _changes_shape(name, [*e.values()], build)}
    alike: dict[object, list[str]] = defaultdict(list)
    for key, trial in trials.items():
        alike[frozenset((n, str(v)) for n, v in trial.settings.items() if n in shaping)].append(key)
    groups = []
    for keys in alike.values():
        case = build(trials[keys[0]])
        steps = case.run.duration / case.run.step
        groups.append(Group(keys, members_at_once(case), racks_of(case), steps))
    return groups


def _changes_shape(name: str, examples: list[Trial], build: Callable[[Trial], Case]) -> bool:
    rest = {key: value for key, value in examples[0].settings.items() if key != name}
    shapes = set()
    for settings in (rest, *(rest | {name: each.settings[name]} for each in examples)):
        try:
            shapes.add(shape(build(Trial(settings))))
        except InputError:  # nobody asked for this mixture
            continue
    return len(shapes) > 1


def split(groups: Sequence[Group], workers: int) -> list[Group]:
    """Even batches, as few as keep every worker busy: a step has a large fixed cost."""
    batches, total = [], sum(map(_seconds, groups))
    for group in groups:
        share, size = max(round(workers * _seconds(group) / total), 1), len(group.keys)
        count = min(share * math.ceil(size / group.most_at_once / share), size)
        for index in range(count):
            keys = group.keys[size * index // count : size * (index + 1) // count]
            batches.append(group._replace(keys=keys))
    return batches


def pool_pays(groups: Sequence[Group], workers: int) -> bool:
    """Whether so many workers would end sooner than this process alone, their start included."""
    alone, shared = ([*map(_seconds, split(groups, number))] for number in (1, workers))
    return _A_POOL + max(sum(shared) / workers, *shared) < sum(alone)


def _seconds(group: Group) -> float:
    return group.steps * (_A_STEP + _A_RACK_STEP * len(group.keys) * max(group.racks, _PLANT))
