"""How much a run of errors is worth as evidence.

A model's errors are not independent: one that is 1 K high now will be so in the next sample, and at
the next rack. Counting each as fresh evidence would make any parameter look certain.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plant.base import units
from plant.base.arrays import TINY, Array
from plant.points.point_list import Block

_BATCHES = 8
# No log is trusted beyond this: in kelvin for a temperature, and otherwise as a share of it.
_FINEST_TEMP, _FINEST_SHARE = 0.02, 1e-3
# Errors beyond this many standard deviations count linearly, so a few bad samples cannot steer.
_OUTLYING = 3.0


def kind_of(block: Block) -> str:
    """A kind of point. A tank's sensors are of one kind."""
    return block.key.rstrip("0123456789")


def averaged(errors: Array, time: Array, window: float) -> Array:
    """The means of (..., time, point) over windows [s]. One without a sample is NaN."""
    starts = np.flatnonzero(np.diff((time - time[0]) // window, prepend=-1))
    known = ~np.isnan(errors)
    counts = np.add.reduceat(known, starts, axis=-2, dtype=int)
    sums = np.add.reduceat(np.where(known, errors, 0.0), starts, axis=-2)
    return np.where(counts > 0, sums / counts.clip(1), np.nan)


def tempered(errors: Array) -> Array:
    """Errors in standard deviations, changed so that their squares are scipy's `soft_l1` loss."""
    return errors * np.sqrt(2 / (np.sqrt(1 + (errors / _OUTLYING) ** 2) + 1))


def batch_sums(values: Array) -> Array:
    """The sums of (time, ...) over a few equal parts of the period, with NaN as nothing."""
    parts = np.array_split(np.nan_to_num(values), min(_BATCHES, len(values)))
    return np.stack([part.sum(axis=0) for part in parts])


def noise(errors: Array, measured: Array, blocks: Sequence[Block]) -> tuple[Array, Array]:
    """Each point's standard deviation, and how many of its errors are worth one independent one.

    Points of one kind are pooled. The second figure is by the method of batch means.
    """
    sigma, repeats = np.ones(len(blocks)), np.ones(len(blocks))
    kinds = list(map(kind_of, blocks))
    for kind in set(kinds):
        columns = np.array([each == kind for each in kinds])
        own = errors[:, columns]
        sizes = np.abs(own[~np.isnan(own)])
        if not sizes.size:
            continue
        most = np.percentile(sizes, 99)
        own, squares = own.clip(-most, most), (sizes.clip(max=most) ** 2).sum() + TINY**2
        finest = _FINEST_TEMP
        if blocks[kinds.index(kind)].point.dimension not in (units.TEMPERATURE, units.DIFFERENCE):
            finest = _FINEST_SHARE * np.sqrt(np.nanmean(measured[:, columns] ** 2)) + TINY
        sums = batch_sums(own)
        sigma[columns] = max(np.sqrt(squares / sizes.size), finest)
        repeats[columns] = max(
            (sums**2).sum() / squares, (sums.sum(axis=1) ** 2).sum() / squares, 1
        )
    return sigma, repeats
