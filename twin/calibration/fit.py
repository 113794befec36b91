"""Fit one model: find which of its parameters the logs determine, and leave the others alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from plant.arrays import TINY, Array
from twin.calibration import errors
from twin.calibration.models.base import Model, Tell
from twin.calibration.parameters import Parameter, knob_of, parameters_of, with_values
from twin.calibration.problem import Belief, Problem, Trial

# To be fitted, a parameter's uncertainty must fall to this share of what it was before. With the
# parameters that are left alone allowed to be wrong, it may be this many times its tolerance.
_LEARNT, _WIDEST = 0.6, 2.5
# One that is known to this share of its tolerance is not fitted again by a later model.
_SETTLED = 0.5
# A unit has a value of its own if it stands this far, and this many deviations, from the rest.
_APART, _DEVIATIONS = 1.25, 5.0
# A capacity is raised if the logs show this much more.
_EXCEEDS = 1.05
_FEWEST_ERRORS = 8


@dataclass(frozen=True)
class Estimate:
    """What the logs say of a parameter. `sigma` is on the scale that it is fitted on."""

    value: float
    sigma: float
    status: str
    """`fitted`, `at_least` for a lower bound, or `undetermined`."""
    model: str
    units: int
    """Of those that share the value, how many were logged."""
    at_limit: bool = False
    tangled_with: tuple[str, ...] = ()
    """Keys that were left alone, and whose errors would show in this one."""


Estimates = dict[Parameter, Estimate]


def changed(estimates: Mapping[Parameter, Estimate]) -> dict[Parameter, float]:
    """The values that replace the site's."""
    return {each: e.value for each, e in estimates.items() if e.status != "undetermined"}


def fit(model: Model, time: Array, measured: Array, known: Estimates, tell: Tell) -> Estimates:
    """What a model adds to the estimates so far."""
    priors = _priors(model, known)
    if not priors:
        return {}
    problem = Problem(model, time, measured, changed(known), priors, tell)
    problem.priors = {
        each: prior for each, prior in priors.items() if problem.columns_of(each).any()
    }
    _raise_to_floors(problem)
    for key in model.scanned:
        for each in problem.priors:
            if each.knob.key == key and not each.own and each not in changed(known):
                problem.scan(each)
    free = list(problem.priors)
    joint = problem.trial(free) if free else None
    if joint is None or (~np.isnan(joint.errors)).sum() < _FEWEST_ERRORS:
        free = []
    free = _leave_alone(problem, free, [p for p in free if joint and not joint.slopes[p].any()])

    sigmas: dict[Parameter, float] = {}
    considered: list[Parameter] = []
    if free:
        problem.solve(free)
        if apart := _units_apart(problem, free):
            free = [each for each in free + apart if problem.columns_of(each).any()]
            problem.solve(free)
        joint, considered = problem.trial(free), list(free)
        sigmas = problem.uncertainty(joint, considered)
        free = _leave_alone(problem, free, _undetermined(problem, joint, sigmas))
        if free and len(free) < len(considered):
            problem.solve(free)

    found = {}
    for each, prior in problem.priors.items():
        units = len(
            {p[1:] for p, on in zip(problem.places, problem.columns_of(each), strict=True) if on}
        )
        estimate = Estimate(
            prior.value, prior.sigma, "undetermined", model.title, units * model.separable
        )
        if joint and each in considered:
            estimate = replace(estimate, tangled_with=_tangled(problem, joint, each, sigmas, free))
        if each in free:
            at = each.knob.scaled(problem.values[each])
            at_limit = (
                min(abs(at - end) for end in problem.bounds(each)) < 1e-3 * each.knob.tolerance
            )
            sigma = float(np.hypot(sigmas[each], model.finest * each.knob.tolerance))
            estimate = replace(estimate, value=problem.values[each], sigma=sigma)
            found[each] = replace(estimate, status="fitted", at_limit=at_limit)
        elif each in problem.least:
            found[each] = replace(estimate, status="at_least")
        elif each not in known:
            found[each] = estimate
    return found


def _priors(model: Model, known: Estimates) -> dict[Parameter, Belief]:
    """What is believed of each parameter that this model could still improve."""
    priors = {}
    for knob in (knob_of(key, model.nameplate) for key in model.knobs):
        earlier = [each for each in known if each.knob == knob]
        names = {each.name for each in earlier}
        fresh = [p for p in parameters_of(model.site, model.nameplate, knob) if p.name not in names]
        for each in (*earlier, *fresh):
            belief = Belief(each.original, knob.spread)
            if each in known:
                belief = Belief(known[each].value, known[each].sigma)
            # A whole loop cannot tell one unit's value from the next one's.
            if belief.sigma > _SETTLED * knob.tolerance and (model.separable or not each.own):
                priors[each] = belief
    return priors


def _raise_to_floors(problem: Problem) -> None:
    site = with_values(problem.model.site, problem.values)
    for key, factor in problem.model.floors(site, problem.time).items():
        for each in [each for each in problem.priors if each.knob.key == key]:
            if factor > _EXCEEDS:
                problem.least[each] = problem.values[each] = factor * problem.values[each]
                problem.priors[each] = Belief(problem.values[each], each.knob.spread)


def _leave_alone(problem: Problem, free: list[Parameter], left: list[Parameter]) -> list[Parameter]:
    """Put some back to what was believed of them. Returns the rest."""
    for each in left:
        problem.values[each] = problem.priors[each].value
    return [each for each in free if each not in left]


def _undetermined(
    problem: Problem, trial: Trial, sigmas: dict[Parameter, float]
) -> list[Parameter]:
    """Give up the least known first, as the rest may then be determined."""

    def learnt(each: Parameter) -> float:
        return sigmas[each] / problem.priors[each].sigma

    free = [p for p in sigmas if learnt(p) <= _LEARNT and sigmas[p] <= _WIDEST * p.knob.tolerance]
    while free:
        given_the_rest = problem.uncertainty(trial, free)
        loose = [each for each in free if given_the_rest[each] > each.knob.tolerance]
        if not loose:
            break
        free.remove(max(loose, key=learnt))
    return [each for each in sigmas if each not in free]


def _tangled(
    problem: Problem,
    trial: Trial,
    parameter: Parameter,
    sigmas: dict[Parameter, float],
    free: list[Parameter],
) -> tuple[str, ...]:
    """The keys which, if they were known, would narrow this one by a fifth or more."""
    others = [
        p for p in sigmas if p.knob != parameter.knob and not (p in free and parameter in free)
    ]
    keys = []
    for key in dict.fromkeys(each.knob.key for each in others):
        rest = [each for each in sigmas if each.knob.key != key]
        if problem.uncertainty(trial, rest)[parameter] < 0.8 * sigmas[parameter]:
            keys.append(key)
    return tuple(keys)


def _units_apart(problem: Problem, free: list[Parameter]) -> list[Parameter]:
    """Give a parameter of its own to each unit that is clearly unlike those that it shares with."""
    model, trial, added = problem.model, problem.trial(free), []
    leading = [p for p in free if model.separable and p.knob.key == model.knobs[0]]
    for shared in leading:
        slopes, errs = trial.slopes[shared] / problem.sigma, trial.errors / problem.sigma
        columns: dict[tuple[int, int], list[int]] = {}
        for column in np.flatnonzero(slopes.any(axis=0)):
            columns.setdefault(problem.places[column][1:], []).append(int(column))
        moves, spreads = np.zeros(len(columns)), np.zeros(len(columns))
        for row, own in enumerate(columns.values()):
            weight = (slopes[:, own] ** 2).sum() + TINY
            moves[row] = -np.nansum(slopes[:, own] * errs[:, own]) / weight
            left = errors.batch_sums(slopes[:, own] * (errs[:, own] + moves[row] * slopes[:, own]))
            spreads[row] = max(np.linalg.norm(left.sum(axis=1)) / weight, 0.3 * weight**-0.5)
        distance = np.abs(moves - np.median(moves)) if columns else moves
        apart = (distance > _APART * shared.knob.tolerance) & (distance > _DEVIATIONS * spreads)
        for building, unit in (
            place for place, is_apart in zip(columns, apart, strict=True) if is_apart
        ):
            added.append(shared.of_unit(model.site, building, unit))
            problem.values[added[-1]] = problem.values[shared]
            problem.priors[added[-1]] = problem.priors[shared]
    return added
