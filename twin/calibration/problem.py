"""One model against its logs, as a bounded least-squares problem with a prior on each parameter.

The parameters' values and a nudge of each run as the members of one ensemble, so that a single
pass gives both the errors and their slopes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.optimize import lsq_linear

from plant.base.arrays import Array
from twin.calibration import errors, sensor_errors
from twin.calibration.models.base import Model, Tell
from twin.calibration.parameters import Parameter, with_values

Values = dict[Parameter, float]

# A step of less than this share of a knob's tolerance, or of a nudge, is not worth a run.
_NEGLIGIBLE, _OF_A_NUDGE = 0.005, 0.1
# Nor is one that promises less than this fall in chi-square or, at first, this share of it.
_WORTH, _EARLY = 0.3, 0.05
# The longest step, in a knob's spreads.
_REACH = 3.0
# The values of a scan, in standard deviations of the prior.
_SCAN = np.linspace(-2.5, 2.5, 15)
FEWEST_ERRORS = 8


class Belief(NamedTuple):
    """A value, and its standard deviation on the scale that it is fitted on."""

    value: float
    sigma: float


class Shifts(NamedTuple):
    """How the averaged errors (time, point) move with each error that a fit cannot see."""

    sensors: list[Array]
    others: list[Array]
    """The effects of errors in other models' parameters, and in the timing of jumps."""


@dataclass(frozen=True)
class Trial:
    """The averaged errors (time, point) at some values, and their slope in each parameter."""

    values: Values
    errors: Array
    slopes: dict[Parameter, Array]


class Problem:
    """`values` holds every parameter found so far, and `priors` those that this model may move."""

    def __init__(
        self,
        model: Model,
        time: Array,
        measured: Array,
        values: Mapping[Parameter, float],
        priors: Mapping[Parameter, Belief],
        tell: Tell,
    ) -> None:
        self.model, self.time, self.measured, self.tell = model, time, measured, tell
        self.values = dict(values) | {each: prior.value for each, prior in priors.items()}
        self.priors = dict(priors)
        self.least: Values = {}
        """Lower bounds that the logs set."""
        self.places = [model.logs.places[name] for name in model.names]
        self.sigma = self.repeats = np.ones(len(self.places))
        self.runs_left = model.most_runs
        self.unfinished: Values = {}
        """If the runs gave out before the fit settled, how far each may still have to go."""
        self._last: Trial | None = None

    def given(self, parameter: Parameter) -> float:
        """Its value unless the logs rule that out: the site's, or else its lower bound."""
        return self.least.get(parameter, parameter.original)

    def bounds(self, parameter: Parameter) -> tuple[float, float]:
        """On the scale that it is fitted on."""
        knob = parameter.knob
        low, high = knob.bounds(parameter.original)
        high = max(high, min(2 * self.least.get(parameter, 0.0), knob.bounds(np.inf)[1]))
        low = min(max(low, self.least.get(parameter, low)), 0.99 * high)
        return knob.scaled(low), knob.scaled(high)

    def _errors(self, variants: Sequence[Values]) -> Array:
        sites = [with_values(self.model.site, values) for values in variants]
        raw = self.model.run(sites, self.time, self.tell) - self.measured
        self.tell(1.0)
        return errors.averaged(raw, self.time, self.model.smoothing)

    def scan(self, *parameters: Parameter, again: bool = False) -> None:
        """Move parameters to the best of a grid of values, which is coarser for more of them.

        The grid is about their present values or, scanned `again`, about their priors.
        """
        axes = []
        for each in parameters:
            prior, now = self.priors[each], self.values[each]
            factors = np.exp(_SCAN[len(parameters) - 1 :: len(parameters)] * prior.sigma)
            grid = np.append(prior.value * factors, now) if again else now * factors
            axes.append(np.unique(np.clip(grid, *np.exp(self.bounds(each)))))
        options = [dict(zip(parameters, map(float, at), strict=True)) for at in product(*axes)]
        found = self._errors([self.values | option for option in options])
        squares = np.nan_to_num(found**2).sum(axis=1)
        costs = (squares / (squares.min(axis=0) + 1e-9 * len(self.time))).sum(axis=1)
        far = np.array([sum(abs(np.log(at[p] / self.values[p])) for p in at) for at in options])
        self.values |= options[np.argmin(costs * (1 + 0.02 * far))]

    def look_again(self, parameter: Parameter) -> bool:
        """Whether one that has strayed far is better elsewhere, now that the others are fitted.

        A load that repeats fits nearly as well through a pipe that delays it by one more cycle.
        """
        prior, before = self.priors[parameter], self.values[parameter]
        if abs(np.log(before / prior.value)) > prior.sigma:
            self.scan(parameter, again=True)
        if moved := abs(np.log(self.values[parameter] / before)) > 0.5 * prior.sigma:
            self.runs_left, self.unfinished = self.model.most_runs, {}
        else:
            self.values[parameter] = before
        return bool(moved)

    def trial(self, free: Sequence[Parameter], values: Values | None = None) -> Trial:
        """Run the model at some values, or at the present ones."""
        values = self.values if values is None else values
        last = self._last
        if last and last.values == values and all(each in last.slopes for each in free):
            return last
        # Units that do not affect each other can all be nudged in one member.
        groups: dict[object, list[Parameter]] = {}
        for each in free:
            groups.setdefault(each.knob if self.model.separable else each, []).append(each)
        steps = {each: self._nudge(each, values[each]) for each in free}
        nudged = [
            values | {p: p.knob.unscaled(p.knob.scaled(values[p]) + steps[p]) for p in group}
            for group in groups.values()
        ]
        base, *others = self._errors([values, *nudged])
        self.runs_left -= 1
        slopes = {
            each: np.nan_to_num(other - base) / steps[each] * self.columns_of(each)
            for group, other in zip(groups.values(), others, strict=True)
            for each in group
        }
        self._last = Trial(dict(values), base, slopes)
        return self._last

    def _nudge(self, parameter: Parameter, value: float) -> float:
        step = self.model.nudge * parameter.knob.tolerance
        return step if parameter.knob.scaled(value) + step <= self.bounds(parameter)[1] else -step

    def columns_of(self, parameter: Parameter) -> Array:
        """The points that a parameter can move."""
        if not self.model.separable:
            return np.ones(len(self.places), bool)
        where = parameter.where.copy()
        for other in self.values:
            if other.knob == parameter.knob and other.where.sum() < parameter.where.sum():
                where &= ~other.where
        return np.array([where[self.model.owner[name]] for name in self.model.names])

    def weigh(self, trial: Trial, persists: bool = True) -> None:
        """Judge the points' noise from the errors of a trial."""
        blocks = [place.block for place in self.places]
        # The hours in which a chiller is off would make its errors look small and independent.
        rows = np.any([slopes.any(axis=1) for slopes in trial.slopes.values()], axis=0)
        telling = trial.errors[rows] if rows.sum() >= FEWEST_ERRORS else trial.errors
        self.sigma, self.repeats = errors.noise(telling, self.measured, blocks)
        if not persists:
            self.repeats = np.ones(len(blocks))

    def _rows(self, trial: Trial, free: Sequence[Parameter]) -> tuple[Array, Array, Array]:
        """The errors in standard deviations, their weights, and their weighted slopes."""
        tempered = errors.tempered(np.nan_to_num(trial.errors) / self.sigma)
        weights = np.broadcast_to(self.repeats**-0.5, tempered.shape)
        slopes = self._weighted(trial, np.array([trial.slopes[each] for each in free]))
        return tempered.ravel(), weights.ravel(), slopes.T

    def _weighted(self, trial: Trial, changes: Array) -> Array:
        """What changes (..., time, point) of the errors do to the misfits: (..., misfit)."""
        scaled = np.nan_to_num(trial.errors) / self.sigma
        gain = (errors.tempered(scaled + 1e-4) - errors.tempered(scaled)) / 1e-4
        return (changes * gain * self.repeats**-0.5 / self.sigma).reshape(-1, scaled.size)

    def solve(self, free: Sequence[Parameter]) -> None:
        """Take Gauss-Newton steps within the bounds, judging the noise anew before each."""
        trial, reach = self.trial(free), _REACH
        spread = np.array([each.knob.spread for each in free])
        small = max(_NEGLIGIBLE, _OF_A_NUDGE * self.model.nudge)
        small *= np.array([each.knob.tolerance for each in free])
        low, high = np.array([self.bounds(each) for each in free]).T
        # Errors that are one-sided before any fit are evidence, and not noise that persists.
        for persists in (False, True):
            while True:
                self.weigh(trial, persists)
                at = np.array([each.knob.scaled(trial.values[each]) for each in free])
                matrix, misfit = self._system(trial, free)
                limits = (
                    np.maximum((low - at) / spread, -reach),
                    np.minimum((high - at) / spread, reach),
                )
                step = lsq_linear(matrix * spread, -misfit, limits, "bvls").x * spread
                promised = misfit @ misfit - np.sum((matrix @ step + misfit) ** 2)
                if (np.abs(step) < small).all() or promised < _WORTH + _EARLY * (
                    misfit @ misfit
                ) * (not persists):
                    break
                if self.runs_left <= 0:
                    self.unfinished = dict(zip(free, 3 * np.abs(step), strict=True))
                    break
                moved = {p: p.knob.unscaled(x) for p, x in zip(free, at + step, strict=True)}
                tried = self.trial(free, trial.values | moved)
                if np.sum(self._system(tried, free)[1] ** 2) < misfit @ misfit:
                    trial = tried
                else:
                    reach = 0.3 * np.abs(step / spread).max()
        self._last, self.values = trial, dict(trial.values)
        self.weigh(trial)

    def _system(self, trial: Trial, free: Sequence[Parameter]) -> tuple[Array, Array]:
        """The slopes and the misfits: of the logs, and under them of the priors."""
        tempered, weights, slopes = self._rows(trial, free)
        sigmas = np.array([self.priors[each].sigma for each in free])
        strayed = [
            p.knob.scaled(trial.values[p]) - p.knob.scaled(self.priors[p].value) for p in free
        ]
        return (
            np.vstack((slopes, np.diag(1 / sigmas))),
            np.concatenate((tempered * weights, strayed / sigmas)),
        )

    def shifts(self, sigmas: Mapping[Parameter, float]) -> Shifts:
        """`sigmas` are the standard deviations of the parameters that it does not fit."""
        variants = [self.values]
        for each, sigma in sigmas.items():
            at = each.knob.scaled(self.values[each])
            step = sigma if at + sigma <= self.bounds(each)[1] else -sigma
            variants.append(self.values | {each: each.knob.unscaled(at + step)})
        sites = [with_values(self.model.site, values) for values in variants]
        base, *others = self.model.run(sites, self.time, self.tell)

        def run(model: Model) -> Array:
            return base if model is self.model else model.run(sites[:1], self.time, self.tell)[0]

        def shift(modelled: Array, measured: Array = self.measured) -> Array:
            moved = (modelled - measured) - (base - self.measured)
            return np.nan_to_num(errors.averaged(moved, self.time, self.model.smoothing))

        misread = sensor_errors.misread(self.model, self.measured)
        others += map(run, sensor_errors.mistimed(self.model))
        return Shifts(
            [shift(run(m), measured) for m, measured in misread], list(map(shift, others))
        )

    def covariance(self, trial: Trial, among: Sequence[Parameter], shifts: list[Array]) -> Array:
        """The estimates' covariance, with all of them unknown but for their priors.

        It is a sandwich estimate, so large errors at the moments that matter count in full. So do
        errors that several kinds of point share, and each of the `shifts`.
        """
        tempered, weights, slopes = self._rows(trial, among)
        prior = np.diag([self.priors[each].sigma ** -2 for each in among])
        inverse = np.linalg.inv(slopes.T @ slopes + prior)
        scatter = slopes.T @ (slopes * np.maximum(tempered**2, 1.0)[:, None]) + prior
        found = inverse @ scatter @ inverse

        pulls = (slopes * (tempered * weights)[:, None]).reshape(*trial.errors.shape, -1)
        by_batch = errors.batch_sums(pulls.sum(axis=1)) @ inverse
        found += np.diag(np.maximum((by_batch**2).sum(axis=0) - np.diag(found), 0.0))

        moves = (
            self._weighted(trial, np.reshape(shifts, (-1, *trial.errors.shape))) @ slopes @ inverse
        )
        return found + moves.T @ moves
