"""Water that moves along a pipe or a tank without mixing."""

from __future__ import annotations

import numpy as np

from plant.arrays import TINY, Array, Stateful, choose, limit, some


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
        amount = share * self.parcels
        last = self.temps[..., -1]
        left, index = amount + self.filled - 1, self.parcels - 1
        if not some(left > 0):
            return last.copy()
        excess = limit(left, 0.0, 1.0) * (self.temps[..., index] - last)
        while index > 0 and some(left > 1):
            left, index = left - 1, index - 1
            excess += limit(left, 0.0, 1.0) * (self.temps[..., index] - last)
        return last + excess / np.maximum(amount, TINY)

    def push(self, share: Array, temp: Array) -> None:
        """Let `share` in at `temp`, and as much out."""
        left = share * self.parcels
        while True:
            reach = self.filled + left
            filled = np.minimum(reach, 1.0)
            inlet = self.temps[..., 0]
            inlet += (temp - inlet) * ((filled - self.filled) / (filled + 1e-300))
            full = reach > 1
            if not some(full):
                self.filled = filled
                return
            moved = self.temps[full]
            moved[:, 1:], moved[:, 0] = moved[:, :-1], temp[full]
            self.temps[full] = moved
            # The new parcel takes what is left over, unless that would fill it too.
            self.filled = np.minimum(reach - full, 1.0)
            if not some(reach > 2):
                return
            left = np.maximum(reach - 2, 0.0)

    def pass_through(self, share: Array, temp: Array) -> Array:
        """Let any `share` in at `temp`. Returns the mean temperature of what comes out."""
        held = np.minimum(share, 1.0)
        leaving = self.outflow(held)
        self.push(held, temp)
        return temp + (leaving - temp) / np.maximum(share, 1.0) if some(share > held) else leaving

    def reverse(self, plants: Array) -> None:
        """Swap inlet and outlet in every column of the plants marked in a (plant, 1) mask."""
        if some(plants):
            self.temps = choose(plants[..., None], self.temps[..., ::-1], self.temps)
            self.filled = choose(plants, 1 - self.filled, self.filled)

    def shares(self) -> Array:
        """Each parcel's share of the volume."""
        shares = np.ones(self.temps.shape)
        shares[..., 0] = self.filled
        shares[..., -1] = 1 - self.filled
        return shares / self.parcels

    def mean(self) -> Array:
        """The column's mean temperature."""
        return (self.temps * self.shares()).sum(axis=-1)
