"""What sensors that read a little wrong would do to a fit.

No residual shows such an error: a flow meter that is 2% high is matched as well by a tank that is
2% larger. So each kind of point is misread in turn, and the model is run on that. Their noise is
taken out of the inputs of a model with memory.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter1d, uniform_filter1d

from plant.base import units
from plant.base.arrays import Array
from plant.points.point_list import Block
from twin.calibration.errors import kind_of
from twin.calibration.logs import Logged, Logs
from twin.calibration.models.base import Model, SteppedModel

# Assumed standard deviations of a building's sensors: in kelvin, and as shares of the reading.
# Each is half of the accuracy that is usually specified, such as ±2% for a flow meter.
_OFFSETS = {units.TEMPERATURE: 0.1, units.DIFFERENCE: 0.1}
_GAINS = {
    units.FLOW: 0.01,
    units.COOLING: 0.015,
    units.POWER: 0.005,
    units.PRESSURE: 0.01,
    units.SHARE: 0.005,
}
# Noise is averaged over up to this many samples on each side, while the two sides' means are within
# this many standard deviations of each other.
_HALF_WIDTHS, _ALIKE = 2 ** np.arange(10), 5.0
# The most noise that a sensor has, against its error above.
_NOISIEST = 3.0


def error(block: Block, values: Array) -> Array:
    """One standard deviation of what a sensor adds to these values, in their unit."""
    dimension = block.point.dimension
    size = _OFFSETS.get(dimension, 0.0) + _GAINS.get(dimension, 0.0) * values
    return size * (block.point.kind == "measurement")


def misread(model: Model, measured: Array) -> Iterator[tuple[Model, Array]]:
    """For each kind of sensor, the model and its `measured` (time, point) with that kind high.

    Sensors of one kind are taken to err together, since they are bought and fitted together.
    """
    logs, inputs = model.logs, frozenset().union(*model.inputs.values())
    kinds: dict[str, list[str]] = {}
    for name in sorted({*inputs, *model.names}):
        if error(block := logs.places[name].block, np.ones(1)).any():
            kinds.setdefault(kind_of(block), []).append(name)
    for names in kinds.values():
        block, other = logs.places[names[0]].block, model
        if model.starts_from_logs or inputs.intersection(names):
            high = {
                name: replace(each, values=each.values + error(block, each.values))
                for name, each in logs.series.items()
                if name in names
            }
            other = _given(model, high)
        yield other, measured + error(block, measured) * np.isin(model.names, names)


def mistimed(model: Model) -> Iterator[Model]:
    """A model with memory, with its inputs' jumps moved, since a volume is a flow times a time.

    First all of them are early, and then those that fall are late.
    """
    logs, inputs = model.logs, frozenset().union(*model.inputs.values())
    if isinstance(model, SteppedModel) and any(logs.series[name].jumps.any() for name in inputs):
        for way in (np.abs, np.positive):
            yield _given(model, {name: _moved(logs.series[name], way) for name in inputs})


def denoised(model: Model) -> Model:
    """A model with memory, with its inputs averaged wherever they show nothing but noise.

    It would otherwise send that noise down its pipes, and some wrong volume would always line it up
    with the noise of the sensor at the far end.
    """
    if not isinstance(model, SteppedModel):
        return model
    logs, inputs = model.logs, frozenset().union(*model.inputs.values())
    sampled = [name for name in inputs if not logs.series[name].holds]
    return _given(model, {n: _smoothed(logs.series[n], logs.places[n].block) for n in sampled})


def _smoothed(log: Logged, block: Block) -> Logged:
    """Each sample becomes the mean of the widest window about it that holds no change."""
    raw, values = log.good[1], log.values.copy()
    if len(raw) < 3 or not np.ptp(raw):
        return log
    # Of white noise's second differences, 80% are under 3.14 standard deviations.
    noise = np.percentile(np.abs(np.diff(raw, 2)), 80) / 3.14
    # A last digit that flickers is noise too. What is far beyond a sensor's error is not: the log
    # is too coarse for what happens.
    digit, accuracy = np.diff(np.unique(raw)).min(), error(block, np.abs(raw)).max()
    noise = np.clip(noise, min(digit / 2, accuracy), _NOISIEST * accuracy)
    smooth, changes = raw, np.zeros(len(raw), bool)
    for half in _HALF_WIDTHS:
        rise = correlate1d(raw, np.repeat([-1.0, 1.0], half)) / math.sqrt(2 * half)
        changes |= np.abs(rise) > _ALIKE * noise
        near = maximum_filter1d(changes, 2 * half + 1)
        smooth = np.where(near, smooth, uniform_filter1d(raw, 2 * half + 1))
    values[~np.isnan(values)] = smooth
    return replace(log, values=values)


def _moved(log: Logged, way: Callable[[Array], Array]) -> Logged:
    """A jump is uniform in its gap, with a variance of 1/12, which the two ways share."""
    time, moved = log.good[0], log.time.copy()
    if len(time) > 1:
        early = np.pad(way(log.jumps) * np.diff(time) / math.sqrt(24), 1)
        moved -= np.interp(moved, time, np.where(early[1:], early[1:], early[:-1]))
    return replace(log, time=moved)


def _given(model: Model, series: dict[str, Logged]) -> Model:
    """The same model, with these points' logs replaced."""
    return model.on(Logs(model.logs.points, model.logs.series | series))
