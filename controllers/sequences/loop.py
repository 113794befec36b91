"""A sequence's PI loop, and the search for its steady output. Values are SI, shaped (member, 1).

The error has the sign that raises the output. The integral stops where the output reaches a limit,
and starts from whatever makes the output that which is already in force.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array

# The search ends at an error of this share of the set point, or of the largest error so far.
_CLOSE, _MOST_RESTARTS = 1e-6, 5


class Tuning(NamedTuple):
    """The proportional gain, the integral gain [1/s] and the limits of the output."""

    gain: Array
    integral_gain: Array
    low: Array
    high: Array

    def integral_for(self, output: Array, error: Array) -> Array:
        """The integral that gives an output at this error."""
        return np.clip(output, self.low, self.high) - self.gain * error

    def step(self, integral: Array, error: Array, dt: float) -> tuple[Array, Array]:
        """The integral and the output after a scan of `dt` [s]."""
        proportional = self.gain * error
        least, most = self.low - proportional, self.high - proportional
        integral = np.clip(integral, np.minimum(least, self.low), np.maximum(most, self.high))
        moved = integral + self.integral_gain * error * dt
        integral = np.clip(moved, np.minimum(least, integral), np.maximum(most, integral))
        return integral, np.clip(integral + proportional, self.low, self.high)


class Search:
    """Secant steps towards no error, kept inside the last change of its sign.

    Other loops move the process between calls. So a bound that three steps have not met is dropped,
    and steps that dwindle while an error remains begin again, though not for ever: a process may
    jump across its set point.
    """

    def __init__(self, members: int) -> None:
        self.output, self.error, self.bound, self.age = np.full((4, members, 1), np.nan)
        self.largest, self.restarts = np.zeros((2, members, 1))

    def step(self, tuning: Tuning, output: Array, error: Array, size: Array) -> Array:
        """The output to try next, or the same if it will do. `size` is that of the set point."""
        span, last, side = tuning.high - tuning.low, output - self.output, np.sign(error)
        crossed, largest = error * self.error < 0, np.fmax(self.largest, abs(error))
        age = np.where(crossed, 0, self.age + 1)
        bound = np.where(crossed, self.output, np.where(age < 3, self.bound, np.nan))
        secant = last * error / (self.error - error)
        stride = np.where(secant * side > 0, np.minimum(abs(secant), 4 * abs(last)), 2 * abs(last))
        first = (tuning.gain + 60 * tuning.integral_gain) * abs(error)
        stride = np.where(np.isnan(stride), np.clip(first, 0.01 * span, 0.1 * span), stride)
        room = (bound - output) * side
        stride = np.where((room > 0) & (stride >= room), room / 2, stride)

        anew = 0.1 * span * abs(error) / largest
        again = (stride < 1e-3 * anew) & (self.restarts < _MOST_RESTARTS)
        stride, bound = np.where(again, anew, stride), np.where(again, np.nan, bound)
        wanted = np.clip(output + side * stride, tuning.low, tuning.high)
        is_close = abs(error) <= _CLOSE * np.maximum(size, largest)
        moves = ~is_close & (abs(wanted - output) > 1e-3 * _CLOSE * span)
        state = {"output": output, "error": error, "bound": bound, "age": age}
        for name, new in (state | {"largest": largest, "restarts": self.restarts + again}).items():
            setattr(self, name, np.where(moves, new, getattr(self, name)))
        return np.where(moves, wanted, output)
