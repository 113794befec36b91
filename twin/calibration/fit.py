"""Fit one model: find which of its parameters the logs determine, and leave the others alone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from plant.arrays import TINY, Array
from twin.calibration import errors
from twin.calibration.evidence import RULED_OUT, Evidence
from twin.calibration.models.base import Model, Tell
from twin.calibration.parameters import Parameter, parameters_of, with_values
from twin.calibration.problem import Belief, Problem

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
    hint: Belief | None = None
    """Where the logs put one that they do not determine, if that rules out its present value."""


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
    telling = model.telling(time, measured)

    def unseen(among: Iterable[Parameter]) -> list[Parameter]:
        return [each for each in among if not (problem.columns_of(each) & telling).any()]

    free = _leave_alone(problem, list(problem.priors), unseen(problem.priors))
    for key in model.scanned:
        for each in free:
            if each.knob.key == key and not each.own and each not in changed(known):
                problem.scan(each)
    joint = problem.trial(free) if free else None
    if joint is None or (~np.isnan(joint.errors)).sum() < _FEWEST_ERRORS:
        free = []
    free = _leave_alone(problem, free, [p for p in free if joint and not joint.slopes[p].any()])

    evidence = None
    if free:
        problem.solve(free)
        if apart := _units_apart(problem, free):
            free = _leave_alone(problem, free + apart, unseen(free + apart))
            problem.solve(free)
        evidence = Evidence(problem, free)
        # A value that the logs rule out is not put back yet, or the others would bend to suit it.
        left = [p for p in free if p not in evidence.determined and not evidence.rules_out(p)]
        if (free := _leave_alone(problem, free, left)) and left:
            problem.solve(free)

    found = {each: _estimate(problem, each, evidence) for each in problem.priors}
    earlier = changed(known)
    return {p: e for p, e in found.items() if e.status == "fitted" or p not in earlier}


def _estimate(problem: Problem, parameter: Parameter, evidence: Evidence | None) -> Estimate:
    model, knob, prior = problem.model, parameter.knob, problem.priors[parameter]
    units = {problem.places[c][1:] for c in np.flatnonzero(problem.columns_of(parameter))}
    status = "at_least" if parameter in problem.least else "undetermined"
    estimate = Estimate(*prior, status, model.title, len(units) * model.separable)
    if evidence is None or parameter not in evidence.sigmas or evidence.flatters(parameter):
        return estimate
    estimate = replace(estimate, tangled_with=evidence.tangled_with(parameter))
    doubts = model.finest * knob.tolerance, problem.unfinished.get(parameter, 0.0)
    best = Belief(problem.values[parameter], math.hypot(evidence.sigmas[parameter], *doubts))
    # One that was still moving when the runs gave out is not known either.
    if parameter not in evidence.determined or doubts[1] > knob.tolerance:
        far = abs(knob.scaled(best.value) - knob.scaled(prior.value)) > RULED_OUT * best.sigma
        doubted = far and evidence.rules_out(parameter) and knob.key not in model.stand_ins
        return replace(estimate, hint=best if doubted else None)
    room = min(abs(knob.scaled(best.value) - end) for end in problem.bounds(parameter))
    at_limit = room < 1e-3 * knob.tolerance and best.value != parameter.original
    return replace(estimate, value=best.value, sigma=best.sigma, status="fitted", at_limit=at_limit)


def _priors(model: Model, known: Estimates) -> dict[Parameter, Belief]:
    """What is believed of each parameter that this model could still improve."""
    priors = {}
    for knob in map(model.knob, model.knobs):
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
                most = each.knob.bounds(each.original)[1]
                problem.least[each] = problem.values[each] = min(
                    factor * problem.values[each], most
                )
                problem.priors[each] = Belief(problem.values[each], each.knob.spread)


def _leave_alone(problem: Problem, free: list[Parameter], left: list[Parameter]) -> list[Parameter]:
    """Put some back to what was believed of them. Returns the rest."""
    for each in left:
        problem.values[each] = problem.priors[each].value
    return [each for each in free if each not in left]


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
