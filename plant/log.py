"""The record of what happened and why."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plant.arrays import Array, some


class Entry(NamedTuple):
    """One thing that happened in one plant. Its quantities are in SI units."""

    plant: int
    time: float
    source: str
    equipment: str
    action: str
    reason: str


class Log:
    """Entries from the events, the equipment and the controllers of every plant."""

    def __init__(self, buildings: Sequence[str]) -> None:
        self.buildings = tuple(buildings)
        self.entries: list[Entry] = []

    def add(
        self,
        now: Array | float,
        where: Array,
        source: str,
        names: Sequence[str],
        action: str,
        reason: str = "",
        **values: Array | float,
    ) -> None:
        """Add an entry for each plant that has a unit marked in `where`.

        `names` are the units' names less the building's letter. `action` and `reason` are
        formatted with `values`, taken at the first marked unit.
        """
        if not some(where):
            return
        for plant in np.flatnonzero(where.any(axis=1)):
            marked = np.flatnonzero(where[plant])
            building = self.buildings[plant % len(self.buildings)]
            equipment = building + names[marked[0]] if names else building
            if len(marked) > 1:
                equipment += f" and {len(marked) - 1} more"
            at = {n: np.broadcast_to(v, where.shape)[plant, marked[0]] for n, v in values.items()}
            time = float(np.broadcast_to(now, where.shape)[plant, 0])
            words = (action.format(**at), reason.format(**at)) if at else (action, reason)
            self.entries.append(Entry(int(plant), time, source, equipment, *words))
