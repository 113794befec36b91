"""The veto on a fit that does worse than the given site on the hold-out, or than a constant."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plant.base.arrays import TINY
from twin.calibration import sensor_errors
from twin.calibration.errors import kind_of
from twin.calibration.evidence import RULED_OUT
from twin.calibration.fit import Estimates, changed
from twin.calibration.logs import Logs
from twin.calibration.scores import Comparison

# Errors within this share of each other are a tie, as when the hold-out does not show a key.
_TIE = 0.01
# So is a loss of mean square that is under this share of the fitted period's gain. A hold-out with
# only the tail of an outage in it must not undo what the whole outage showed.
_OF_THE_GAIN = 0.05
# A prediction carries the errors of all its inputs: up to this many times its own sensor's.
_SENSOR_ERRORS = 10.0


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
