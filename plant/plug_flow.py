"""Water that moves along a pipe or a tank without mixing."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from plant.arrays import TINY, Array, Memory, Stateful, summed
from plant.compiled import Out, each_plant, formula

Parcels = Annotated[Out, "parcel"]


class PlugFlow(Stateful):
    """A column of equal parcels that travel with the flow.

    A grid fixed to the pipe would smear a warm front a little at every step. Here the grid moves,
    so the front stays one parcel wide whatever the step, and arrives when the volume ahead of it
    has passed. The parcel at the inlet is `filled` of a whole one, and that at the outlet is the
    rest. Amounts are given as shares of the column's volume.
    """

    def __init__(self, temp: Array, parcels: int) -> None:
        self.parcels = parcels
        self.temps = np.repeat(temp[..., None], parcels + 1, axis=-1)
        self.filled = np.zeros(temp.shape)

    def outflow(self, share: Array) -> Array:
        """The mean temperature of the next `share` to leave, which is at most the whole column."""
        return _outflow(self.temps, self.filled, share)

    def push(self, share: Array, temp: Array) -> None:
        """Let `share` in at `temp`, and as much out."""
        self.filled = _push(self.temps, self.filled, share, temp)

    def remember(self) -> Memory:
        memory, self.temps = super().remember(), self.temps.copy()  # a step changes them in place
        return memory

    def shares(self) -> Array:
        """Each parcel's share of the volume."""
        shares = np.ones(self.temps.shape)
        shares[..., 0] = self.filled
        shares[..., -1] = 1 - self.filled
        return shares / self.parcels

    def mean(self) -> Array:
        """The column's mean temperature."""
        return _mean(self.temps, self.filled)


@formula
def outflow(temps: Array, filled: float, share: float) -> float:
    """`PlugFlow.outflow`, for one column."""
    parcels, last = len(temps) - 1, temps[-1]
    amount, excess = share * parcels, 0.0
    left, index = amount + filled - 1, parcels - 1
    while left > 0 and index >= 0:
        excess += min(left, 1.0) * (temps[index] - last)
        left, index = left - 1, index - 1
    return last + excess / max(amount, TINY)


@formula
def push(temps: Array, filled: float, share: float, temp: float) -> float:
    """`PlugFlow.push`, for one column. It changes `temps`, and returns the new `filled`."""
    parcels = len(temps) - 1
    reach = filled + share * parcels
    topped_up = np.minimum(reach, 1.0)
    temps[0] += (temp - temps[0]) * ((topped_up - filled) / (topped_up + 1e-300))
    if not reach > 1:
        return reach
    begun = np.ceil(reach) - 1
    shift = int(min(begun, len(temps)))
    for index in range(parcels, -1, -1):
        temps[index] = temps[index - shift] if index >= shift else temp
    return reach - begun


@each_plant
def _outflow(temps: Parcels, filled: float, share: float, /, leaving: Out) -> None:
    leaving[0] = outflow(temps, filled, share)


@each_plant
def _push(temps: Parcels, filled: float, share: float, temp: float, /, after: Out) -> None:
    after[0] = push(temps, filled, share, temp)


@each_plant
def _mean(temps: Parcels, filled: float, /, mean: Out) -> None:
    ends = filled * temps[0] + (1 - filled) * temps[-1]
    mean[0] = (ends + summed(temps[1:-1])) / (len(temps) - 1)
