"""Water that moves along a pipe or a tank without mixing."""

from __future__ import annotations

import numpy as np

from plant.arrays import TINY, Array, Stateful, some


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
        left = amount - (1 - self.filled)
        excess = np.zeros(last.shape)
        for index in range(self.parcels - 1, -1, -1):
            left = np.maximum(left, 0.0)
            if not some(left):
                break
            excess += np.minimum(left, 1.0) * (self.temps[..., index] - last)
            left = left - 1
        return last + excess / np.maximum(amount, TINY)

    def push(self, share: Array, temp: Array) -> None:
        """Let `share` in at `temp`, and as much out."""
        left = share * self.parcels
        while True:
            room = 1 - self.filled
            part = np.minimum(left, room)
            full = left > room
            self.filled = self.filled + part
            inlet = self.temps[..., 0]
            inlet += (temp - inlet) * (part / np.maximum(self.filled, TINY))
            if not some(full):
                return
            self.temps[full, 1:] = self.temps[full, :-1]
            self.filled[full] = 0.0
            left = left - part

    def reverse(self, where: Array) -> None:
        """Swap inlet and outlet in the marked columns."""
        if some(where):
            self.temps[where] = self.temps[where, ::-1]
            self.filled = np.where(where, 1 - self.filled, self.filled)

    def shares(self) -> Array:
        """Each parcel's share of the volume."""
        shares = np.ones(self.temps.shape)
        shares[..., 0] = self.filled
        shares[..., -1] = 1 - self.filled
        return shares / self.parcels

    def mean(self) -> Array:
        """The column's mean temperature."""
        return (self.temps * self.shares()).sum(axis=-1)
