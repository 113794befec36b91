"""Fit one model: change the parameters that the logs show to be wrong, and no others."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from plant.base.arrays import TINY, Array
from twin.calibration import errors
from twin.calibration.evidence import Evidence
from twin.calibration.models.base import Model, SteadyModel, Tell
from twin.calibration.parameters import Parameter, parameters_of, with_values
from twin.calibration.problem import FEWEST_ERRORS, Belief, Problem

# A unit has a value of its own if it stands this far, and this many deviations, from the rest.
_APART, _DEVIATIONS = 1.25, 5.0
# A capacity is raised if the logs show this much more, which is beyond a heat meter's error.
_EXCEEDS = 1.1


@dataclass(frozen=True)
class Estimate:
    """What the logs say of a parameter."""

    value: float
    """What the calibrated site has."""
    status: str
    """`fitted`; `at_least`, for a lower bound; or, with the site's value, `kept` if the logs agree
    with it, `undetermined`, or `rejected` if its fit was vetoed."""
    model: str
    belief: Belief | None = None
    """Where the logs put it, with the other keys free. Its range is centred there."""
    units: int = 0
    """How many of the units that share the value were logged."""
    at_limit: bool = False
    tangled_with: tuple[str, ...] = ()
    """Keys that were left alone, and whose errors would show in this one."""
    suspect: bool = False
    """It was left alone, though it or a key that it is tangled with must be wrong."""
    uncertainty: float = 0.0
    """If it was tried and is `undetermined`, how far out it may be, as a standard deviation."""


Estimates = dict[Parameter, Estimate]


def changed(estimates: Mapping[Parameter, Estimate]) -> dict[Parameter, float]:
    """The values that replace the site's."""
    return {p: e.value for p, e in estimates.items() if e.status in ("fitted", "at_least")}


def fit(
    model: Model, time: Array, measured: Array, known: Estimates, tell: Tell, again: bool = False
) -> Estimates:
    """What a model adds to the estimates so far. Fitted `again`, it narrows no other model's."""
    priors = _priors(model, known, again)
    if not priors:
        return {}
    problem = Problem(model, time, measured, {p: e.value for p, e in known.items()}, priors, tell)
    problem.priors = {
        each: prior for each, prior in priors.items() if problem.columns_of(each).any()
    }
    problem.least = {p: e.value for p, e in known.items() if e.status == "at_least"}
    _raise_to_floors(problem)
    telling = model.telling(time, measured)

    def leave_alone(among: list[Parameter], left: Iterable[Parameter]) -> list[Parameter]:
        """Put some back to what they were. Returns the rest."""
        rest = list(among)
        for each in left:
            earlier = known[each].value if each in known else each.original
            problem.values[each] = problem.least.get(each, earlier)
            rest.remove(each)
        return rest

    def seen(among: list[Parameter]) -> list[Parameter]:
        return leave_alone(among, [p for p in among if not (problem.columns_of(p) & telling).any()])

    free = seen(list(problem.priors))
    unknown = [p for p in free if not p.own and p not in changed(known)]
    together = [p for key in model.scanned_together for p in unknown if p.knob.key == key]
    if together and tuple(p.knob.key for p in together) == model.scanned_together:
        problem.scan(*together)
    for each in (scanned := [p for key in model.scanned for p in unknown if p.knob.key == key]):
        problem.scan(each)
    if free:
        joint = problem.trial(free)
        enough = (~np.isnan(joint.errors)).sum() >= FEWEST_ERRORS
        free = leave_alone(free, [p for p in free if not (enough and joint.slopes[p].any())])

    found = {each: _estimate(problem, each) for each in problem.priors}
    if free:
        problem.solve(free)
        if sum(problem.look_again(each) for each in scanned if each in free):
            problem.solve(free)
        sigmas = {p: e.belief.sigma for p, e in known.items() if e.belief and not p.own}
        loose = {p: e.uncertainty for p, e in known.items() if e.uncertainty and not p.own}
        shifts = problem.shifts({p: size for p, size in (loose | sigmas).items() if p not in free})
        if apart := _units_apart(problem, free, shifts.sensors):
            free = seen(free + apart)
            problem.solve(free)
        evidence = Evidence(problem, free, shifts)
        moving = evidence.must_move()
        # An earlier model's estimate stands unless this one is narrower.
        standing = [p for p in free if p in sigmas and sigmas[p] <= evidence.sigmas[p]]
        moving = [p for p in free if (p in moving or p in apart) and p not in standing]
        leave_alone(free, [each for each in free if each not in moving])
        if moving and moving != free:
            problem.solve(moving)
        for each in free:
            if each not in standing:
                problem.values[each] = (
                    problem.values[each] if each in moving else problem.given(each)
                )
                found[each] = _judged(problem, each, evidence, moving)
    return {p: e for p, e in found.items() if e.belief or p not in known or not known[p].belief}


def _estimate(problem: Problem, parameter: Parameter) -> Estimate:
    """The estimate of a parameter that the logs do not determine."""
    model = problem.model
    units = {model.owner.get(name) for name in compress(model.names, problem.columns_of(parameter))}
    status = "at_least" if parameter in problem.least else "undetermined"
    return Estimate(
        problem.given(parameter), status, model.title, units=len(units) * model.separable
    )


def _judged(
    problem: Problem, parameter: Parameter, evidence: Evidence, moving: list[Parameter]
) -> Estimate:
    knob, value = parameter.knob, problem.values[parameter]
    tangled = set(evidence.tangled_with(parameter))
    if parameter in moving:
        tangled -= {each.name for each in moving}
    # A part with memory has approximations of its own, which could be what is wrong.
    steady = isinstance(problem.model, SteadyModel)
    suspect = steady and bool(tangled) and parameter in evidence.suspects(moving)
    estimate = replace(
        _estimate(problem, parameter), tangled_with=tuple(sorted(tangled)), suspect=suspect
    )
    belief = Belief(evidence.best[parameter], evidence.sigmas[parameter])
    if parameter in moving:
        room = min(abs(knob.scaled(value) - end) for end in problem.bounds(parameter))
        at_limit = room < 1e-3 * knob.tolerance and value != problem.least.get(parameter)
        return replace(estimate, value=value, status="fitted", belief=belief, at_limit=at_limit)
    if evidence.agrees(parameter):
        status = "fitted" if parameter in problem.least else "kept"
        return replace(estimate, status=status, belief=belief)
    away = knob.scaled(belief.value) - knob.scaled(estimate.value)
    return replace(estimate, uncertainty=math.hypot(away, belief.sigma))


def _priors(model: Model, known: Estimates, again: bool) -> dict[Parameter, Belief]:
    """What is believed of each parameter that this model could still improve."""
    priors = {}
    for knob in map(model.knob, model.knobs):
        earlier = [each for each in known if each.knob == knob]
        names = {each.name for each in earlier}
        fresh = [p for p in parameters_of(model.site, model.nameplate, knob) if p.name not in names]
        for each in (p for p in (*earlier, *fresh) if (p.where & model.knobs[knob.key]).any()):
            estimate, belief = known.get(each), Belief(each.original, knob.spread)
            if estimate:
                belief = estimate.belief or Belief(estimate.value, knob.spread)
                settled = estimate.belief and (again or belief.sigma <= knob.tolerance)
                if settled or estimate.status == "rejected":
                    continue
            # A whole loop cannot tell one unit's value from the next one's.
            if model.separable or not each.own:
                priors[each] = belief
    return priors


def _raise_to_floors(problem: Problem) -> None:
    site = with_values(problem.model.site, problem.values)
    for key, loadings in problem.model.loadings(site, problem.time).items():
        for each in [each for each in problem.priors if each.knob.key == key]:
            own = loadings[~np.isnan(loadings) & each.where]
            if own.size and (factor := float(np.percentile(own, 99))) > _EXCEEDS:
                most = each.knob.bounds(each.original)[1]
                problem.least[each] = problem.values[each] = min(
                    factor * problem.values[each], most
                )
                problem.priors[each] = Belief(problem.values[each], each.knob.spread)


def _units_apart(problem: Problem, free: list[Parameter], shifts: list[Array]) -> list[Parameter]:
    """Give a parameter of its own to each unit that is clearly unlike those that it shares with."""
    model, trial, added = problem.model, problem.trial(free), []
    leading = [p for p in free if model.separable and p.knob.key == next(iter(model.knobs))]
    for shared in leading:
        slopes, errs = trial.slopes[shared] / problem.sigma, trial.errors / problem.sigma
        columns: dict[tuple[int, int], list[int]] = {}
        for column in np.flatnonzero(slopes.any(axis=0)):
            columns.setdefault(model.owner[model.names[column]], []).append(int(column))
        moves, spreads = np.zeros(len(columns)), np.zeros(len(columns))
        for row, own in enumerate(columns.values()):
            weight = (slopes[:, own] ** 2).sum() + TINY
            moves[row] = -np.nansum(slopes[:, own] * errs[:, own]) / weight
            left = errors.batch_sums(slopes[:, own] * (errs[:, own] + moves[row] * slopes[:, own]))
            noise = max(np.linalg.norm(left.sum(axis=1)), 0.3 * weight**0.5)
            unseen = ((slopes[:, own] * s[:, own] / problem.sigma[own]).sum() for s in shifts)
            spreads[row] = math.hypot(noise, *unseen) / weight
            # A few errors are matched by any value, and so say nothing of their own scatter.
            if (slopes[:, own] != 0).any(axis=1).sum() < FEWEST_ERRORS:
                spreads[row] = np.inf
        distance = np.abs(moves - np.median(moves)) if columns else moves
        apart = (distance > _APART * shared.knob.tolerance) & (distance > _DEVIATIONS * spreads)
        for building, unit in (
            place for place, is_apart in zip(columns, apart, strict=True) if is_apart
        ):
            added.append(shared.of_unit(model.site, building, unit))
            problem.values[added[-1]] = problem.values[shared]
            problem.priors[added[-1]] = problem.priors[shared]
    return added
