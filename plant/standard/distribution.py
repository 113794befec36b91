"""The hall's side of a standard plant, whose rows are all alike and on one loop."""

from __future__ import annotations

from dataclasses import dataclass

from plant.base.arrays import Array
from plant.cooling.valve import Valves
from plant.hall.aisle import Aisles


@dataclass
class Distribution:
    """`valves` are those of the CDUs' water."""

    valves: Valves
    aisles: Aisles
    coils_on_it: bool

    def by_row(self, per_cdu: Array) -> Array:
        """The sum over each row's CDUs."""
        return per_cdu.reshape(len(per_cdu), self.aisles.shape[1], -1).sum(axis=2)

    def per_cdu(self, per_row: Array) -> Array:
        """Each row's value, given to all its CDUs."""
        return per_row.repeat(self.valves.shape[1] // self.aisles.shape[1], axis=1)

    def coil_flow(self) -> Array:
        """What each row's coil is set to take from the primary loop [m³/s]."""
        return self.aisles.p.water_flow * self.aisles.valve_position * self.coils_on_it
