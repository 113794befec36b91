"""The plant: all its equipment, and what happens to it in one step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from plant import hydraulics
from plant.aisle import Aisles
from plant.arrays import INSTANT, TINY, Array, Stateful, some, total
from plant.cdu import Cdus
from plant.chiller import Chillers
from plant.chiller_pump import ChillerPumps
from plant.design import size_plant
from plant.equipment import Equipment
from plant.generator import Generators
from plant.log import Log
from plant.network import NetworkRacks
from plant.plant_spec import Override, PlantSpec, parameters
from plant.power import Power, TransferSwitch
from plant.primary import RETURN, SUPPLY, Primary
from plant.pump import PumpCurve, Pumps
from plant.rack import Racks
from plant.site_points import Clock, ItTotals, Outdoors
from plant.tank import Tanks
from plant.ups import CoolingUps, Ups
from plant.valve import Valves

E = TypeVar("E", bound=Equipment)

# A step is cut so that no rack or aisle changes by more than this [K], down to the finest [s].
_MOST_CHANGE, _FINEST_STEP = 0.25, 0.25


class Plant(Stateful):
    """One plant for each building of each ensemble member. The members share a layout.

    Time passes in two alternating calls: `switch` makes the changes that take no time, and `step`
    moves heat and water while nothing switches.
    """

    def __init__(
        self, specs: Sequence[PlantSpec], overrides: Sequence[Sequence[Override]], log: Log
    ) -> None:
        self.layout = specs[0].layout
        self.equipment: dict[str, Equipment] = {}

        def build(kind: type[E]) -> E:
            built = kind(parameters(kind, specs, overrides), specs[0].unit_names(kind), log)
            self.equipment[kind.kind] = built
            return built

        self.outdoors, self.clock, self.it = build(Outdoors), build(Clock), build(ItTotals)
        self.racks, self.network = build(Racks), build(NetworkRacks)
        self.cdus, self.valves, self.aisles = build(Cdus), build(Valves), build(Aisles)
        self.primary, self.pumps, self.tanks = build(Primary), build(Pumps), build(Tanks)
        self.chillers, self.chiller_pumps = build(Chillers), build(ChillerPumps)
        self.power, self.generators = build(Power), build(Generators)
        self.transfer_switch = build(TransferSwitch)
        self.ups, self.cooling_ups = build(Ups), build(CoolingUps)

        self.racks.load = np.where(self.layout.is_spare(), self.racks.p.idle_load, 1.0)
        self.it.connect(self.racks, self.network, self.aisles)
        self.power.connect(
            [each for each in self.equipment.values() if hasattr(each.p, "feed")],
            (self.generators, self.transfer_switch, self.ups, self.cooling_ups),
        )
        self.design = size_plant(self)
        # The longest next step [s] that temperatures, as they are now moving, allow.
        self.pace = self.design.longest_step.copy()

    def switch(self, now: Array) -> None:
        """Start, stop and trip whatever must at this instant. A second call changes nothing."""
        self.clock.time = now
        self.power.switch(now)
        if some(jolted := self.power.changed_at == now):
            self.pace = np.where(jolted, np.minimum(self.pace, _FINEST_STEP), self.pace)
        self.aisles.switch(now)
        self.network.switch(now, self.aisles.cold_temp)
        self.chillers.switch(now)
        self.racks.switch(now, self.layout.per_rack(self.aisles.cold_temp))

    def obey(self, now: Array) -> None:
        """The part of `switch` that a command can change."""
        self.chillers.switch(now)
        self.racks.obey(now)

    def wake(self, plants: slice) -> None:
        """Have the next `switch` look at everything, because an event has changed something."""
        for each in self.equipment.values():
            each.asleep_until[plants] = -np.inf
        self.pace[plants] = np.minimum(self.pace[plants], _FINEST_STEP)

    def next_stop(self, now: Array) -> Array:
        """The latest time to which each plant may go in one step."""
        change = np.minimum(self.power.next_change, self.racks.asleep_until + INSTANT)
        return np.minimum(change, now + self.pace)

    def step(self, now: Array, dt: Array) -> None:
        """Advance each plant from `now` by its own `dt` [s]."""
        primary, water = self.primary, self.primary.p.water

        # Valves and pumps move, and the flows follow.
        flows = self.solve_flows(self.valves.step(dt), self.pumps.step(dt))
        self.chiller_pumps.step(self.chillers, dt)
        self.chillers.sense_air(self.outdoors.dry_bulb)
        self.chillers.ramp(now + 0.5 * dt)

        # Water comes out of every pipe, and out of the chillers.
        through = primary.in_order(flows.total, flows.total, flows.row, flows.row)
        moved = primary.moved(through, dt)
        out = primary.pipes.outflow(moved)
        at_rows, returned = out[:, primary.to_rows], out[:, RETURN, None]
        leaving = self.chillers.outflow(self.chiller_pumps.flow, dt)
        chiller_flow = total(self.chillers.flow)
        chilled = merge(leaving, self.chillers.flow, chiller_flow)

        # The racks make heat, which the CDUs and coils pass to the water.
        self.racks.step(now, dt)
        self.network.step()
        self.cdus.step(self.racks, self.valves.flow, self.layout.per_rack(at_rows), water, dt)
        self.aisles.step(self.air_heat(), at_rows, water, now, dt)
        self.valves.meter(self.cdus.cooling, water)

        # The tanks make up the difference between the hall's flow and the chillers'.
        discharge = flows.total - chiller_flow
        from_tanks = self.tanks.step(discharge, returned, chilled, dt)
        primary.supply_temp = mix(chilled, chiller_flow, from_tanks, np.maximum(discharge, 0.0))
        primary.return_temp = returned

        # The chillers cool what reaches them.
        header = mix(returned, flows.total, from_tanks, np.maximum(-discharge, 0.0))
        self.chillers.step(self.chiller_pumps.warmed(header, water), leaving, dt)

        # Water goes into every pipe.
        to_rows = out[:, SUPPLY, None].repeat(self.layout.rows, axis=1)
        back = self.hall_return(out[:, primary.from_rows], flows)
        from_rows = self.row_return(at_rows, flows)
        entering = primary.in_order(primary.supply_temp, back, to_rows, from_rows)
        primary.pipes.push(moved, entering)

        self.power.step(dt)
        self._set_pace(dt)

    def _set_pace(self, dt: Array) -> None:
        """Steps start short after an event, and stay short while a temperature moves fast.

        Trips are looked for between steps, so otherwise a long step would find them late.
        """
        rates = np.concatenate((self.racks.warming, self.aisles.warming), axis=1)
        fastest = np.maximum.reduce(np.abs(rates), 1, keepdims=True)
        allowed = np.maximum(_MOST_CHANGE / (fastest + TINY), _FINEST_STEP)
        self.pace = np.minimum(np.minimum(self.pace + dt, allowed), self.design.longest_step)

    def heat_gain(self) -> Array:
        """The heat [W] going into each plant: all that it draws, but for its compressors."""
        return total(self.power.loads) - total(self.chillers.power)

    def heat_rejected(self) -> Array:
        """The heat [W] leaving each plant."""
        return total(self.chillers.cooling)

    def solve_flows(self, rack_set_flow: Array, curve: PumpCurve) -> hydraulics.Flows:
        """Find the flows on the hall's side, and give them to the equipment."""
        set_flow = self.branches(rack_set_flow, self.aisles.p.water_flow)
        flows = hydraulics.solve(self.design.ladder, curve, set_flow, self.primary.row_dp)
        self.valves.flow = flows.branch[..., :-1].reshape(rack_set_flow.shape)
        self.valves.dp = np.maximum(flows.valve_dp[..., :-1], 0.0).reshape(rack_set_flow.shape)
        self.aisles.coil_flow = flows.branch[..., -1]
        self.pumps.deliver(curve, flows.total, flows.head)
        self.primary.flow, self.primary.row_dp = flows.total, flows.row_dp
        self.primary.head, self.primary.dp = flows.head, np.maximum(flows.far_dp, 0.0)
        return flows

    def branches(self, racks: Array, coils: Array) -> Array:
        """One value for each branch of the ladder: a row's racks, and then its coil."""
        by_row = racks.reshape(-1, self.layout.rows, self.layout.racks_per_row)
        return np.concatenate((by_row, coils[..., None]), axis=2)

    def air_heat(self) -> Array:
        """The heat [W] that each row's racks give to its air."""
        return self.layout.row_total(self.racks.air_heat) + self.network.power

    def row_return(self, at_rows: Array, flows: hydraulics.Flows) -> Array:
        """The water leaving each row."""
        heat = self.layout.row_total(self.cdus.cooling) + self.aisles.to_water
        return at_rows + heat / (flows.row * self.primary.p.water + 1e-6)

    def hall_return(self, from_rows: Array, flows: hydraulics.Flows) -> Array:
        """The water leaving the hall. Friction has turned the pumps' work into heat by then."""
        friction = total(self.pumps.power) / (flows.total * self.primary.p.water + 1e-6)
        return merge(from_rows, flows.row, flows.total) + friction

    def stored_heat(self) -> Array:
        """All the heat [J] in each plant, counted from 0 °C."""
        return sum((total(each.stored_heat()) for each in self.equipment.values()), np.zeros(1))


def merge(temps: Array, flows: Array, total_flow: Array) -> Array:
    """The temperature of many streams together; with no flow at all, that of the first."""
    first = temps[:, :1]
    return first + total(flows * (temps - first)) / (total_flow + TINY)


def mix(temp: Array, flow: Array, other_temp: Array, other_flow: Array) -> Array:
    """The temperature of two streams together; with no flow at all, that of the other."""
    return other_temp + (temp - other_temp) * flow / (flow + other_flow + TINY)
