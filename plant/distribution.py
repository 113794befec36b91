"""The hall's side of the tanks: the pumps, the mains and their sections, and each row's branches.

A row's branches are its CDUs, each behind a valve, and then its air coil.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant import hydraulics
from plant.arrays import Array, Memo, merged, some, sum_last, summed, total
from plant.compiled import One, Out, Rows, Units, each_plant
from plant.hydraulics import Flows, Ladder, Ring
from plant.pump import PumpCurve
from plant.section import around_shut, section_of_rows

if TYPE_CHECKING:
    from plant.plant import Plant


class Distribution:
    """Joins equipment that holds its own state. `valves` are those on the primary water."""

    def __init__(self, plant: Plant) -> None:
        self.plant, self.rows = plant, plant.layout.rows
        self.valves = plant.water_valves if plant.water_valves.names else plant.valves
        self.section_of = section_of_rows(self.rows, len(plant.sections.names))
        self.coils_on_it = not plant.air_loop.names
        self._ladder, self._solution = Memo(self._as_it_is), Memo(self._solve)

    def by_row(self, per_cdu: Array) -> Array:
        """The sum over each row's CDUs."""
        return sum_last(per_cdu.reshape(len(per_cdu), self.rows, -1))

    def per_cdu(self, per_row: Array) -> Array:
        """Each row's value, given to all its CDUs."""
        return per_row.repeat(self.valves.p.shape[1] // self.rows, axis=1)

    def branches(self, cdus: Array, coils: Array) -> Array:
        """One value for each branch."""
        return np.concatenate((cdus.reshape(len(cdus), self.rows, -1), coils[..., None]), axis=2)

    def coil_flow(self) -> Array:
        """What each row's coil is set to take from the primary loop."""
        flow = self.plant.aisles.p.water_flow
        return flow if self.coils_on_it else 0 * flow

    def size(self, row_flow: Array) -> None:
        """Choose pipes that lose their stated pressures when every row takes `row_flow`.

        A ring is one size all round, and loses `main_drop` when it is fed from one end alone.
        """
        plant, primary, valves = self.plant, self.plant.primary.p, self.valves.p
        carried = row_flow * np.arange(self.rows, 0, -1)
        mains, ring = primary.main_drop / self.rows / carried**2, None
        if primary.ring.any():
            closing = primary.main_drop / total(carried**2)
            mains = closing.repeat(self.rows, axis=1)
            ring = Ring(closing, np.zeros(closing.shape, bool), np.zeros(mains.shape, bool))
        # A coil's valve has the range of the first valve in its row.
        ranges = (
            self.branches(dp, dp[:, :: dp.shape[1] // self.rows])
            for dp in (valves.min_dp, valves.max_dp)
        )
        self.as_built = Ladder(
            primary.plant_drop / (row_flow * self.rows) ** 2,
            mains,
            primary.header_drop / row_flow**2,
            self.branches(plant.cdus.p.resistance, plant.aisles.p.resistance),
            next(ranges),
            next(ranges),
            ring,
        )

    def ladder(self) -> tuple[Ladder, Array, bool]:
        """The network as it now is, each row's share of its set flow, and whether any is short."""
        return self._ladder(self.plant.sections.position, self.valves.health)

    def _as_it_is(self, position: Array, _health: Array) -> tuple[Ladder, Array, bool]:
        clogging = self.branches(self.valves.clogging(), self.plant.aisles.zeros())
        ladder = self.as_built._replace(branches=self.as_built.branches + clogging)
        shares = position[:, self.section_of]
        if ladder.ring:
            shut = shares == 0
            after, before = around_shut(shut)
            ladder = ladder._replace(ring=Ring(ladder.ring.closing, after[:, -1:], after & ~before))
            shares = shares * ~(after & before)
        return ladder, shares, some(shares < 1)

    def solve(self, cdu_set_flow: Array, curve: PumpCurve) -> Flows:
        """Find the flows, and give them to the equipment. Between scans they seldom change."""
        plant, primary, valves = self.plant, self.plant.primary, self.valves
        found = self._solution(cdu_set_flow, curve.shutoff, plant.sections.position, valves.health)
        flows, valves.flow, valves.dp, coils, plant.pumps.flow, plant.pumps.power, primary.dp = (
            found
        )
        if flows.iterated:
            self._solution.forget()
        if self.coils_on_it:
            plant.aisles.coil_flow = coils
        primary.flow, primary.row_dp, primary.head = flows.total, flows.row_dp, flows.head
        return flows

    def _solve(
        self, cdu_set_flow: Array, shutoff: Array, *_state: Array
    ) -> tuple[Flows, Array, Array, Array, Array, Array, Array]:
        pumps, (ladder, shares, short) = self.plant.pumps, self.ladder()
        curve, set_flow = (
            PumpCurve(shutoff, pumps.p.conductance),
            self.branches(cdu_set_flow, self.coil_flow()),
        )
        if short:
            set_flow = set_flow * shares[..., None]
        flows = hydraulics.solve(ladder, curve, set_flow, self.plant.primary.row_dp)
        flow = flows.branch[..., :-1].copy().reshape(cdu_set_flow.shape)
        coils = flows.branch[..., -1].copy()
        dp = np.maximum(flows.valve_dp[..., :-1], 0.0).reshape(cdu_set_flow.shape)
        dp = dp * self.per_cdu(shares > 0) if short else dp
        pumped, power = pumps.deliver(curve, flows.total, flows.head)
        return flows, flow, dp, coils, pumped, power, np.maximum(flows.far_dp, 0.0)

    def step(self, dt: Array) -> Flows:
        """Move the valves and the pumps, and find the flows."""
        self.plant.sections.step(dt)
        return self.solve(self.valves.step(dt), self.plant.pumps.step(dt))

    def row_return(self, at_rows: Array, flows: Flows) -> Array:
        """The water leaving each row."""
        plant = self.plant
        cdus = plant.cdus.cooling.reshape(len(flows.row), self.rows, -1)
        coils = plant.aisles.to_water if self.coils_on_it else 0.0
        return _row_return(at_rows, cdus, coils, flows.row, plant.primary.p.water)

    def hall_return(self, from_rows: Array, flows: Flows) -> Array:
        """The water leaving the hall. Friction has turned the pumps' work into heat by then."""
        plant = self.plant
        return _hall_return(
            from_rows, flows.row, flows.total, plant.pumps.power, plant.primary.p.water
        )


@each_plant
def _row_return(
    supply: float, cdus: Units, coil: float, flow: float, water: float, /, temp: Out
) -> None:
    temp[0] = supply + (summed(cdus) + coil) / (flow * water + 1e-6)


@each_plant
def _hall_return(
    temps: Rows, flows: Rows, flow: One, pump_power: Units, water: One, /, temp: One
) -> None:
    temp[0] = merged(temps, flows, flow[0]) + summed(pump_power) / (flow[0] * water[0] + 1e-6)
