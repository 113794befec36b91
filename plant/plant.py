"""The plant: all its equipment, and what happens to it in one step."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from plant.air_loop import AirLoop
from plant.aisle import Aisles
from plant.arrays import INSTANT, TINY, Array, Stateful, mix, some, total
from plant.auxiliary import Auxiliary, past
from plant.cdu import Cdus
from plant.chiller import Chillers
from plant.chiller_pump import ChillerPumps
from plant.compiled import One, Rows, Units, each_plant
from plant.design import size_plant
from plant.distribution import Distribution
from plant.dry_cooler import DryCoolers
from plant.equipment import Equipment, Fans
from plant.fill import CoolantFill, Fill
from plant.generator import Generators
from plant.leak import Leaks
from plant.log import Log
from plant.network import NetworkRacks
from plant.panel import Panel
from plant.plant_spec import KINDS, Override, PlantSpec, parameters
from plant.power import Power, TransferSwitch
from plant.primary import RETURN, SUPPLY, Primary
from plant.production import Production
from plant.pump import Pumps
from plant.rack import Racks
from plant.rack_loop import RackLoops
from plant.row_loop import RowLoops
from plant.section import Sections
from plant.site_points import Clock, Grid, ItTotals, Outdoors
from plant.tank import Tanks
from plant.tower import Towers
from plant.ups import CoolingUps, Ups
from plant.valve import CduValves, Valves

E = TypeVar("E", bound=Equipment)

# A step is cut so that no rack or aisle changes by more than this [K], down to the finest [s].
_MOST_CHANGE, _FINEST_STEP = 0.25, 0.25


class Plant(Stateful):
    """One plant for each building of each ensemble member. The members share a layout.

    Time passes in two alternating calls: `switch` makes the changes that take no time, and `step`
    moves heat and water while nothing switches. A kind that a site does not have has no units.
    """

    def __init__(
        self, specs: Sequence[PlantSpec], overrides: Sequence[Sequence[Override]], log: Log
    ) -> None:
        self.layout = specs[0].layout
        self.equipment: dict[str, Equipment] = {
            kind.kind: kind(parameters(kind, specs, overrides), kind.unit_names(specs[0]), log)
            for kind in KINDS
        }

        def the(kind: type[E]) -> E:
            return cast(E, self.equipment[kind.kind])

        self.outdoors, self.clock, self.it, self.grid = (
            the(Outdoors),
            the(Clock),
            the(ItTotals),
            the(Grid),
        )
        self.racks, self.network, self.valves = the(Racks), the(NetworkRacks), the(Valves)
        self.cdus, self.water_valves, self.secondary = the(Cdus), the(CduValves), the(RowLoops)
        self.aisles, self.air_loop = the(Aisles), the(AirLoop)
        self.primary, self.pumps, self.sections = the(Primary), the(Pumps), the(Sections)
        self.tanks, self.chillers, self.chiller_pumps = the(Tanks), the(Chillers), the(ChillerPumps)
        self.dry_coolers, self.towers = the(DryCoolers), the(Towers)
        self.fill, self.coolant_fill, self.leaks = the(Fill), the(CoolantFill), the(Leaks)
        self.power, self.generators = the(Power), the(Generators)
        self.ups, self.cooling_ups = the(Ups), the(CoolingUps)
        self._connect(the(TransferSwitch))
        self.design = size_plant(self)
        # The longest next step [s] that temperatures, as they are now moving, allow.
        self.pace = self.design.longest_step.copy()

    def _connect(self, transfer_switch: TransferSwitch) -> None:
        built = [each for each in self.equipment.values() if each.names]
        self.racks.load = np.where(self.layout.is_spare(), self.racks.p.idle_load, 1.0)
        self.it.connect(self.racks, self.network, self.aisles)
        self.aisles.connect(self.racks)
        self.leaks.connect(self)
        self.power.connect(
            [each for each in built if hasattr(each.p, "feed")],
            (self.generators, transfer_switch, self.ups, self.cooling_ups),
            [each for each in built if isinstance(each, Panel)],
            self.it,
        )
        self.fans = [each for each in built if isinstance(each, Fans)]
        self.outside = [each for each in built if each.outdoors]
        self.auxiliaries = [each for each in built if isinstance(each, Auxiliary)]
        if self.secondary.names:
            self.secondary.connect(self.racks, self.cdus, self.valves, self.water_valves)
        self.coolant = self.secondary if self.secondary.names else RackLoops(self.racks, self.cdus)
        self.distribution, self.production = Distribution(self), Production(self)

    def parts_with_state(self) -> dict[str, Stateful]:
        return dict(self.equipment)

    def switch(self, now: Array) -> None:
        """Start, stop and trip whatever must at this instant. A second call changes nothing."""
        self.clock.time = now
        self.power.switch(now)
        if some(jolted := self.power.changed_at == now):
            self.pace = np.where(jolted, np.minimum(self.pace, _FINEST_STEP), self.pace)
        for fans in self.fans:
            fans.switch(now)
        self.leaks.switch(now)
        self.network.switch(now, self.aisles.cold_temp)
        self.chillers.switch(now)
        self.racks.switch(now, self.layout.per_rack(self.aisles.cold_temp))

    def obey(self, now: Array) -> None:
        """The part of `switch` that a command can change."""
        self.chillers.switch(now)
        self.racks.heed(now)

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
        primary, water, hall = self.primary, self.primary.p.water, self.distribution

        # Valves and pumps move, and the flows follow.
        flows = hall.step(dt)

        # Water comes out of every pipe, and out of the chillers.
        moved = primary.moved(flows.total, flows.row, dt)
        out = primary.pipes.outflow(moved)
        at_rows, returned = out[:, primary.to_rows].copy(), out[:, RETURN, None].copy()
        chiller_flow, chilled, leaving = self.production.outflow(now, dt)

        # The racks make heat, which the CDUs and coils pass to the water.
        self.racks.step(now, dt)
        self.network.step()
        self.it.meter()
        self.coolant.step(hall.valves.flow, hall.per_cdu(at_rows), water, dt)
        hall.valves.meter(self.cdus.cooling, water)
        self.aisles.step(self.air_heat(), *self.coil_water(at_rows), now, dt)
        if self.air_loop.names:
            self.air_loop.step(total(self.aisles.to_water), now, dt)

        # The tanks, or a bypass, make up the difference between the hall's flow and the chillers'.
        primary.return_temp = returned
        primary.supply_temp, surplus_temp = self.tanks.balance(
            flows.total, returned, chiller_flow, chilled, dt
        )

        # The chillers cool what reaches them.
        header = mix(returned, flows.total, surplus_temp, chiller_flow - flows.total)
        self.production.step(header, leaving, now, dt)

        # Water goes into every pipe.
        to_rows = out[:, SUPPLY, None].repeat(self.layout.rows, axis=1)
        back = hall.hall_return(out[:, primary.from_rows], flows)
        back = past(self.auxiliaries, flows.total, back, water, dt)
        entering = primary.in_order(
            primary.supply_temp, back, to_rows, hall.row_return(at_rows, flows)
        )
        primary.pipes.push(moved, entering)

        self.leaks.step(now + dt)
        self.power.step(dt)
        self._set_pace(dt)

    def _set_pace(self, dt: Array) -> None:
        """Steps start short after an event, and stay short while a temperature moves fast.

        Trips are looked for between steps, so otherwise a long step would find them late.
        """
        self.pace = _pace(
            self.racks.warming, self.aisles.warming, self.pace + dt, self.design.longest_step
        )

    def air_heat(self) -> Array:
        """The heat [W] that each row's racks give to its air."""
        return self.layout.row_total(self.racks.air_heat) + self.network.power

    def coil_water(self, at_rows: Array) -> tuple[Array, Array]:
        """The temperature and the heat per volume of the water that reaches the coils."""
        if self.air_loop.names:
            return self.aisles.full(self.air_loop.supply_temp), self.air_loop.p.water
        return at_rows, self.primary.p.water

    def heat_gain(self) -> Array:
        """The heat [W] going into each plant: all that it draws, but for what rejects heat."""
        gain = self.power.power
        for each in self.outside:
            gain = gain - total(each.power)
        return gain

    def heat_rejected(self) -> Array:
        """The heat [W] leaving each plant."""
        cooling = self.production.cooling()
        for each in self.auxiliaries:
            cooling = cooling + total(each.cooling)
        return cooling + self.air_loop.cooling if self.air_loop.names else cooling

    def stored_heat(self) -> Array:
        """All the heat [J] in each plant, counted from 0 °C."""
        parts = (total(each.stored_heat()) for each in self.equipment.values())
        return sum(parts, total(self.coolant.coolant_heat()))


@each_plant
def _pace(racks: Units, aisles: Rows, grown: One, longest: One, /, pace: One) -> None:
    fastest = 0.0
    for rack in range(len(racks)):
        fastest = max(fastest, abs(racks[rack]))
    for aisle in range(len(aisles)):
        fastest = max(fastest, abs(aisles[aisle]))
    pace[0] = min(grown[0], max(_MOST_CHANGE / (fastest + TINY), _FINEST_STEP), longest[0])
