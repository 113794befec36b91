"""How far a prediction is from what was measured, beside what needs no physics.

A fit is vetoed if it does worse on the hold-out than the given site, or than a constant.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import TINY, Array
from plant.base.units import Dimension
from twin.calibration import sensor_errors
from twin.calibration.errors import kind_of
from twin.calibration.evidence import RULED_OUT
from twin.calibration.fit import Estimates, changed
from twin.calibration.logs import Logs

MOST_REGRESSORS = 12
# Errors within this share of each other are a tie, as when the hold-out does not show a key.
_TIE = 0.01
# So is a loss of mean square that is under this share of the fitted period's gain. A hold-out with
# only the tail of an outage in it must not undo what the whole outage showed.
_OF_THE_GAIN = 0.05
# A prediction carries the errors of all its inputs: up to this many times its own sensor's.
_SENSOR_ERRORS = 10.0


@dataclass(frozen=True)
class Comparison:
    """One point through the whole period, in the unit of the point list."""

    name: str
    dimension: Dimension
    model: str
    inputs: tuple[str, ...]
    time: Array
    measured: Array
    modelled: Array
    before: Array
    """With the site as it was given."""
    regression: Array
    """From a straight-line fit on the same inputs; NaN if there is none."""

    @property
    def error_unit(self) -> str:
        """A difference of temperatures is in kelvin."""
        return "K" if self.dimension is units.TEMPERATURE else self.dimension.si

    def score(self, start: float, end: float) -> dict[str, Any] | None:
        """Its errors from `start` to before `end`, if it has any there."""
        within = (self.time >= start) & (self.time < end)
        rows = within & ~np.isnan(self.modelled)
        if not rows.any():
            return None
        found = self._errors(self.modelled, rows) | {"samples": int(rows.sum())}
        found |= {"unit": self.error_unit, "samples_without_inputs": int((within & ~rows).sum())}
        # Without an earlier period, the mean is that of these very samples.
        earlier = self.measured[self.time < start]
        guesses = {"mean": (earlier if earlier.size else self.measured[rows]).mean()}
        guesses |= {"last_value": earlier[-1]} if earlier.size else {}
        naive = {
            kind: self._errors(np.full(len(rows), guess), rows) for kind, guess in guesses.items()
        }
        steps = np.diff(self.measured[rows])
        found["scatter"] = float(np.sqrt(np.mean(steps**2) / 2)) if steps.size else 0.0
        kind = min(naive, key=lambda each: naive[each]["rmse"])
        found["baseline"] = {"kind": kind} | naive[kind]
        for label, values in (("regression", self.regression), ("before", self.before)):
            own = rows & ~np.isnan(values)
            found[label] = self._errors(values, own) if own.any() else None
        return found | {"model": self.model, "inputs": list(self.inputs)}

    def _errors(self, values: Array, rows: Array) -> dict[str, Any]:
        """ASHRAE Guideline 14's sign: a positive bias is a model that reads low."""
        errors, mean = self.measured[rows] - values[rows], abs(self.measured[rows].mean())
        rmse, bias = float(np.sqrt(np.mean(errors**2))), float(errors.mean())
        relative = self.error_unit != "K" and mean > 1e-9 * (rmse + 1e-9)
        return {
            "rmse": rmse,
            "bias": bias,
            "cv_rmse_pct": 100 * rmse / float(mean) if relative else None,
            "nmbe_pct": 100 * bias / float(mean) if relative else None,
        }


def regression(inputs: list[Array], measured: Array, fitted: Array) -> Array:
    """A least-squares plane through the rows marked as `fitted`, at every row."""
    table = np.column_stack([np.ones(len(measured)), *inputs])
    rows = fitted & ~np.isnan(table).any(axis=1)
    if len(inputs) > MOST_REGRESSORS or rows.sum() <= 2 * table.shape[1]:
        return np.full(len(measured), np.nan)
    spread = table[rows].std(axis=0)
    varies = spread > 1e-9 * np.abs(table[rows]).max(axis=0)
    table = (table[:, varies] - table[rows][:, varies].mean(axis=0)) / spread[varies]
    mean = measured[rows].mean()
    return mean + table @ np.linalg.lstsq(table[rows], measured[rows] - mean)[0]


class Loss(NamedTuple):
    """A point's RMSE with a fit, and the smaller one of what beat it."""

    point: str
    rmse: float
    rival: str
    """`before`, the given site on the hold-out if there is one; or `baseline`, a constant."""
    rival_rmse: float
    unit: str


def losers(
    comparisons: Sequence[Comparison], estimates: Estimates, logs: Logs, split: float
) -> dict[str, Loss]:
    """The models whose own points reject their changes, or else all if the whole is worse."""
    movers = dict.fromkeys(estimates[each].model for each in changed(estimates))
    found = {}
    for model in movers:
        own = [each for each in comparisons if each.model == model]
        # What cannot follow the very samples that it was fitted to is not this equipment.
        lost = beaten(own, logs, -math.inf, split)
        hopeless = lost[0] if 2 * len(lost) > len(own) else None
        if loss := _loss(own, logs, split) or hopeless:
            found[model] = loss
    if found:
        return found
    held_out = any((each.time >= split).any() for each in comparisons)
    whole = _loss(comparisons, logs, split if held_out else -math.inf)
    return dict.fromkeys(movers, whole) if whole else {}


def beaten(comparisons: Sequence[Comparison], logs: Logs, start: float, end: float) -> list[Loss]:
    """The points of each kind that a constant predicts better, by more than sensors' errors.

    A point that a controller holds still is always a little nearer to a constant.
    """
    kinds: dict[str, dict[Loss, float]] = {}
    for each in comparisons:
        if score := each.score(start, end):
            block, naive = logs.places[each.name].block, score["baseline"]["rmse"]
            sensor = sensor_errors.error(block, np.abs(each.measured)).max()
            bar = 1.1 * naive + max(_SENSOR_ERRORS * sensor, RULED_OUT * score["scatter"])
            loss = Loss(each.name, score["rmse"], "baseline", naive, each.error_unit)
            kinds.setdefault(kind_of(block), {})[loss] = loss.rmse - bar
    return [
        loss
        for excesses in kinds.values()
        for loss, excess in excesses.items()
        if excess > 0 and sum(excesses.values()) > 0
    ]


def _loss(comparisons: Sequence[Comparison], logs: Logs, split: float) -> Loss | None:
    """The point that lost most, if they lost together. Each kind of point has one vote."""
    kinds: dict[str, list[tuple[float, float, float]]] = {}
    ratios: dict[Loss, float] = {}
    for each in comparisons:
        rows = (each.time >= split) & ~np.isnan(each.modelled + each.before)
        if rows.any():
            block, measured = logs.places[each.name].block, each.measured[rows]
            before, after = (
                float(np.mean((values[rows] - measured) ** 2))
                for values in (each.before, each.modelled)
            )
            # What is within a sensor's own error favours neither.
            floor = float(np.mean(sensor_errors.error(block, measured) ** 2)) + TINY
            gains = (each.before - each.measured) ** 2 - (each.modelled - each.measured) ** 2
            gains = gains[(each.time < split) & ~np.isnan(gains)]
            excused = _OF_THE_GAIN * max(gains.mean(), 0.0) if gains.size else 0.0
            kinds.setdefault(kind_of(block), []).append((before + floor, after + floor, excused))
            loss = Loss(each.name, math.sqrt(after), "before", math.sqrt(before), each.error_unit)
            ratios[loss] = (after + floor) / (before + floor)
    growths = [
        math.log(max(after - excused, min(after, before)) / before) / 2
        for before, after, excused in (np.sum(k, 0) for k in kinds.values())
    ]
    return max(ratios, key=ratios.__getitem__) if growths and np.mean(growths) > _TIE else None
