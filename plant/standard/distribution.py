"""The hall's side of the tanks: the pumps, the mains and their sections, and each row's branches.

The pumps feed a direct-return ladder: plant piping, then the mains past the rows, then each row's
header, then its branches in parallel. Those are its CDUs, each behind a valve, and its air coil.
Every pipe loses pressure as flow squared. Supply and return carry the same flow, so the supply's
resistance stands for both. A ring main goes on from the last row back to the plant.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plant.base.arrays import TINY, Array, total
from plant.cooling.auxiliary import Auxiliary
from plant.cooling.primary import Mains, Primary
from plant.cooling.pump import Pumps
from plant.cooling.valve import Valves
from plant.equipment import Equipment
from plant.hall.aisle import Aisles
from plant.hall.cdu import Cdus


@dataclass
class Distribution:
    """Sizes that equipment together, and finds its steady state. `valves` are the primary's."""

    primary: Primary
    pumps: Pumps
    valves: Valves
    cdus: Cdus
    aisles: Aisles
    coils_on_it: bool
    others: Sequence[Equipment]
    """Any of these may have a `pressure_drop`."""

    @property
    def rows(self) -> int:
        """Rows in each building."""
        return self.aisles.shape[1]

    def by_row(self, per_cdu: Array) -> Array:
        """The sum over each row's CDUs."""
        return per_cdu.reshape(len(per_cdu), self.rows, -1).sum(axis=2)

    def per_cdu(self, per_row: Array) -> Array:
        """Each row's value, given to all its CDUs."""
        return per_row.repeat(self.valves.shape[1] // self.rows, axis=1)

    def coil_flow(self) -> Array:
        """What each row's coil is set to take from the primary loop [m³/s]."""
        flow = self.aisles.p.water_flow
        return flow if self.coils_on_it else 0 * flow

    def size(self, row_flow: Array) -> None:
        """Choose pipes that lose their stated pressures when every row takes `row_flow` [m³/s].

        A ring is one size all round, and loses `main_drop` when it is fed from one end alone.
        """
        p, valves = self.primary.p, self.valves.p
        carried = row_flow * np.arange(self.rows, 0, -1)
        self.trunk, self.header = p.plant_drop / carried[:, :1] ** 2, p.header_drop / row_flow**2
        self.mains = p.main_drop / self.rows / carried**2
        if p.ring.any():
            self.mains = (p.main_drop / total(carried**2)).repeat(self.rows + 1, axis=1)
        headers = self.header.repeat(self.rows, axis=1)
        pipes = self.primary.in_order(self.trunk, 0 * self.trunk, headers, 0 * headers)
        self.primary.pipes.related("link").resistance = pipes
        self.primary.data[Mains].related("link").resistance = self.mains
        self.cdus.related("link").resistance = self.cdus.p.resistance
        if self.coils_on_it:
            # A coil's valve has the range of the first valve in its row.
            coil, each = self.aisles.related("link"), valves.shape[1] // self.rows
            coil.min_dp, coil.max_dp = valves.min_dp[:, ::each], valves.max_dp[:, ::each]
            coil.resistance = self.aisles.p.resistance

    def loss(self, row_flow: Array) -> Array:
        """The most [Pa] that the pipes lose on the way to a row's tee, at these flows [m³/s]."""
        through, mains = np.cumsum(row_flow[:, ::-1], axis=1)[:, ::-1], self.mains[:, : self.rows]
        flow = through[:, :1]
        if self.primary.p.ring.any():
            closing, back = self.mains[:, -1:], 0.5 * flow
            for _ in range(10):  # Newton's method, until both routes lose the same
                drags = mains * np.abs(through - back)
                excess = total(drags * (through - back)) - closing * back * np.abs(back)
                back = back + excess / (2 * (total(drags) + closing * np.abs(back)) + TINY)
            through = through - back
        to_tees = np.cumsum(mains * through * np.abs(through), axis=1)
        in_series = sum(each.pressure_drop(flow) for each in self.others)
        return to_tees.max(axis=1, keepdims=True) + self.trunk * flow**2 + in_series

    def settle(self, supply_temp: Array, auxiliaries: Sequence[Auxiliary] = ()) -> None:
        """Fill the pipes as they are when water at `supply_temp` [°C] takes the present heat."""
        primary, rho_cp = self.primary, self.primary.p.rho_cp
        coils = self.aisles.coil_flow * self.coils_on_it
        flows = self.by_row(self.valves.flow) + coils
        heat = self.by_row(self.cdus.cooling) + self.aisles.to_water * self.coils_on_it
        at_rows, capacity_rate = supply_temp.repeat(self.rows, axis=1), total(flows) * rho_cp + 1e-6
        back = supply_temp + (total(heat) + total(self.pumps.power)) / capacity_rate
        for each in auxiliaries:
            each.pass_water(back)
            back = back - total(each.cooling) / capacity_rate
        from_rows = at_rows + heat / (flows * rho_cp + 1e-6)
        primary.supply_temp, primary.return_temp = supply_temp, back
        primary.pipes.settle(primary.in_order(supply_temp, back, at_rows, from_rows))
