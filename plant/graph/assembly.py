"""A plant's equipment, by name, over the buffers that hold it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from plant.base.arrays import Array
from plant.base.log import Log
from plant.base.moist_air import SEA_LEVEL
from plant.cooling.air_loop import AirLoop
from plant.cooling.chiller import Chillers
from plant.cooling.chiller_pump import ChillerPumps
from plant.cooling.control_valve import ControlValves
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.exchanger import Economizers
from plant.cooling.fill import CoolantFill, Fill
from plant.cooling.fluid import Fluids
from plant.cooling.primary import Mains, Primary, PrimaryPipes
from plant.cooling.pump import Pumps
from plant.cooling.section import Sections
from plant.cooling.tank import Bypasses, Tanks
from plant.cooling.tower import Basins, Towers
from plant.cooling.valve import CduValves, Valves
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.power import Power, Utilities
from plant.electrical.sizing import connect_one_line
from plant.electrical.switch import TransferSwitch
from plant.electrical.ups import CoolingUps, Ups
from plant.equipment import Equipment, Fans
from plant.graph.build import graph_of
from plant.graph.description import Description
from plant.graph.floor import Floor
from plant.graph.kinds import KINDS
from plant.graph.one_line import CONSUMERS, Feeds, wired
from plant.graph.plan import Override, Plan, parameters
from plant.hall.aisle import Aisles
from plant.hall.cdu import Cdus
from plant.hall.leak import SPOTS, Leaks
from plant.hall.network_rack import NetworkRacks
from plant.hall.rack import Racks
from plant.hall.room import Crahs, Rooms
from plant.hall.row_loop import Headers, RowLoops
from plant.site_points import Clock, Grid, ItTotals, Outdoors
from plant.solver.data import Data
from plant.solver.graph import Graph
from plant.solver.model import Model

Extension = Callable[[Graph], None]
"""Adds to a graph, once that is complete."""
TABLES = (
    *(*KINDS, Fluids, PrimaryPipes, Mains, Headers, Basins, Bypasses, Switchgear),
    *SPOTS.values(),
)
"""What a plant may ask for, even if it has none."""


class Assembly:
    """One plant for each building of each ensemble member, not yet sized.

    A kind that a site does not have has no units. `extend` adds its own records to the graph, and
    must be hashable.
    """

    def __init__(
        self,
        plans: Sequence[Plan],
        overrides: Sequence[Sequence[Override]],
        log: Log,
        extend: Extension | None = None,
    ) -> None:
        self.description = description = plans[0].describe()
        given = {kind: parameters(kind, plans, overrides, description) for kind in (*KINDS, Fluids)}
        models = _models(description, np.hstack([given[kind].feed for kind in CONSUMERS]), extend)
        self.data = data = Data(models, len(description.buildings), log)
        self.layout = floor_of(description)
        self.equipment: dict[str, Equipment] = {kind.kind: data[kind] for kind in KINDS}
        pressures = np.repeat([plan.air_pressure for plan in plans], len(description.buildings))
        data[Outdoors].air_density = pressures[:, None] / SEA_LEVEL
        for kind, p in given.items():
            data[kind].configure(p, data.model.units[kind])
        self.outdoors, self.clock, self.it = data[Outdoors], data[Clock], data[ItTotals]
        self.racks, self.network, self.valves = data[Racks], data[NetworkRacks], data[Valves]
        self.cdus, self.water_valves, self.secondary = data[Cdus], data[CduValves], data[RowLoops]
        self.aisles, self.air_loop, self.grid = data[Aisles], data[AirLoop], data[Grid]
        self.primary, self.pumps, self.sections = data[Primary], data[Pumps], data[Sections]
        self.tanks, self.chillers = data[Tanks], data[Chillers]
        self.chiller_pumps, self.dry_coolers = data[ChillerPumps], data[DryCoolers]
        self.fill, self.coolant_fill, self.leaks = data[Fill], data[CoolantFill], data[Leaks]
        self.power, self.generators, self.towers = data[Power], data[Generators], data[Towers]
        self.ups, self.cooling_ups = data[Ups], data[CoolingUps]
        self.transfer_switch, self.rooms = data[TransferSwitch], data[Rooms]
        self.utilities, self.crahs = data[Utilities], data[Crahs]
        self.economizers = data[Economizers]
        self.control_valves = data[ControlValves]
        built = [each for each in self.equipment.values() if each.names]
        self.consumers = [each for each in built if type(each) in CONSUMERS]
        self.fans = [each for each in built if isinstance(each, Fans)]
        for each in self.consumers:
            each.dropout = getattr(each.p, "dropout_voltage", self.power.p.dropout_voltage)
        connect_one_line(data)
        self.racks.load = np.where(self.layout.is_spare(), self.racks.p.idle_load, 1.0)


@lru_cache(maxsize=16)
def floor_of(description: Description) -> Floor:
    """Sites of one description share it."""
    return Floor(graph_of(description))


def _models(description: Description, feeds: Array, extend: Extension | None) -> list[Model]:
    """One for each plant. Those that are wired alike share theirs."""
    rows = [row.tobytes() for row in feeds]
    wirings = {
        row: tuple(feeds[plant].tolist())
        for row, plant in {r: p for p, r in enumerate(rows)}.items()
    }
    every = tuple(sorted(wirings.values()))
    models = {row: _model(description, own, every, extend) for row, own in wirings.items()}
    return [models[row] for row in rows]


@lru_cache(maxsize=16)
def _model(
    description: Description, own: Feeds, every: tuple[Feeds, ...], extend: Extension | None
) -> Model:
    graph = wired(description, own, every)
    if extend:
        extend(graph)
    return Model(graph, TABLES)
