"""Which parameters of a solved problem the logs determine."""

from __future__ import annotations

import math
from collections.abc import Sequence

from twin.calibration.parameters import Parameter
from twin.calibration.problem import Problem

# To be fitted, a parameter's uncertainty must fall to this share of what it was before.
_LEARNT = 0.6
# A value is ruled out beyond this many standard deviations.
RULED_OUT = 3.0
# Two parameters are tangled if knowing one would narrow the other to this share.
_TANGLED = 0.8
# These come from a nameplate, and a little more of them would flatter every outage.
_RATED = ("chillers.capacity",)


class Evidence:
    """`sigmas` are the standard deviations with every one of the parameters unknown."""

    def __init__(self, problem: Problem, parameters: Sequence[Parameter]) -> None:
        self._problem, self._trial = problem, problem.trial(parameters)
        self.sigmas = problem.uncertainty(self._trial, parameters)
        self.determined = self._determine()

    def rules_out(self, parameter: Parameter) -> bool:
        """Whether the logs contradict what was believed of it."""
        values = self._trial.values[parameter], self._problem.priors[parameter].value
        best, believed = map(parameter.knob.scaled, values)
        return abs(best - believed) > RULED_OUT * self.sigmas[parameter]

    def flatters(self, parameter: Parameter) -> bool:
        """Whether it is above its nameplate, by no more than chance could put it."""
        values = self._trial.values[parameter], parameter.original
        best, rated = map(parameter.knob.scaled, values)
        finest = self._problem.model.finest * parameter.knob.tolerance
        reach = RULED_OUT * math.hypot(self.sigmas[parameter], finest)
        return parameter.knob.key in _RATED and 0 < best - rated <= reach

    def _learnt(self, parameter: Parameter) -> float:
        return self.sigmas[parameter] / self._problem.priors[parameter].sigma

    def _determine(self) -> list[Parameter]:
        """Take one at a time as given, until the rest are within their tolerances.

        The first to go are those whose given value the logs agree with, and then the least known.
        """
        free = [
            each
            for each, sigma in self.sigmas.items()
            if self._learnt(each) <= _LEARNT and sigma <= each.knob.widest * each.knob.tolerance
        ]
        while free:
            sigmas = self._problem.uncertainty(self._trial, free)
            loose = [each for each in free if sigmas[each] > each.knob.tolerance]
            if not loose:
                break
            keys = {key for each in loose for key in self._narrowed_by(each, free)}
            agreed = [p for p in free if p.knob.key in keys and not self.rules_out(p)]
            free.remove(max(agreed or loose, key=self._learnt))
        return free

    def _narrowed_by(self, parameter: Parameter, among: Sequence[Parameter]) -> list[str]:
        def sigma(without: str) -> float:
            rest = [each for each in among if each.knob.key != without]
            return self._problem.uncertainty(self._trial, rest)[parameter]

        keys = dict.fromkeys(p.knob.key for p in among if p.knob.key != parameter.knob.key)
        whole = sigma("")
        return [key for key in keys if sigma(key) < _TANGLED * whole]

    def tangled_with(self, parameter: Parameter) -> tuple[str, ...]:
        """The keys that hide it. Of one that is fitted, only those that are left alone count."""
        keys = self._narrowed_by(parameter, list(self.sigmas))
        fitted = {each.knob.key for each in self.determined if parameter in self.determined}
        return tuple(key for key in keys if key not in fitted)
