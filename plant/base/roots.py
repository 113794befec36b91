"""Root finding over whole arrays."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from plant.base.arrays import TINY, Array


def bisect(rising: Callable[[Array], Array], low: Array, high: Array, halvings: int = 50) -> Array:
    """Where each element of a rising function crosses zero, or the nearer end if it does not.

    The number of halvings is fixed, so that no element's answer depends on another's.
    """
    for _ in range(halvings):
        middle = 0.5 * (low + high)
        above = rising(middle) > 0
        low, high = np.where(above, low, middle), np.where(above, middle, high)
    return high


def smooth_root(rising: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """The same in half the time, for a function without corners.

    Across a millionth of the range it is straight, to about a millionth of that.
    """
    halvings = 20
    above = bisect(rising, low, high, halvings)
    width = (high - low) / 2**halvings
    over, under = rising(above), rising(np.maximum(above - width, low))
    return above - width * np.clip(over / np.maximum(over - under, TINY), 0.0, 1.0)
