"""The equipment of a site file, by name, over the buffers that hold it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from plant.base.arrays import Array, Parameters
from plant.base.log import Log
from plant.cooling.air_loop import AirLoop
from plant.cooling.auxiliary import Auxiliary
from plant.cooling.chiller import Chillers
from plant.cooling.chiller_pump import ChillerPumps
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.fill import CoolantFill, Fill
from plant.cooling.primary import Primary
from plant.cooling.pump import Pumps
from plant.cooling.section import Sections
from plant.cooling.tank import Tanks
from plant.cooling.tower import Towers
from plant.cooling.valve import CduValves, Valves
from plant.electrical.generator import Generators
from plant.electrical.power import Power
from plant.electrical.sizing import connect_one_line
from plant.electrical.switch import TransferSpec, TransferSwitch
from plant.electrical.ups import CoolingUps, Ups
from plant.equipment import Equipment, Fans
from plant.hall.aisle import Aisles
from plant.hall.cdu import Cdus
from plant.hall.leak import Leaks
from plant.hall.network_rack import NetworkRacks
from plant.hall.rack import Racks
from plant.hall.rack_loop import RackLoops
from plant.hall.row_loop import RowLoops
from plant.site_points import Clock, Grid, ItTotals, Outdoors
from plant.solver.data import Data
from plant.solver.model import Model
from plant.solver.network import Links
from plant.standard.distribution import Distribution
from plant.standard.spec import KINDS, Override, PlantSpec, Shape, parameters
from plant.standard.template import TABLES, Extension, Feeds, standard_plant


class Assembly:
    """One plant for each building of each ensemble member, not yet sized.

    A kind that a site does not have has no units. `extend` adds its own records to the graph, and
    must be hashable.
    """

    def __init__(
        self,
        specs: Sequence[PlantSpec],
        overrides: Sequence[Sequence[Override]],
        log: Log,
        hall_only: bool = False,
        extend: Extension | None = None,
    ) -> None:
        self.layout = specs[0].layout
        given = {kind: parameters(kind, specs, overrides) for kind in KINDS}
        models = _models(specs[0].shape(), given, hall_only, extend)
        self.data = data = Data(models, len(specs[0].buildings), log)
        self.equipment: dict[str, Equipment] = {kind.kind: data[kind] for kind in KINDS}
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
        self.transfer_switch = data[TransferSwitch]
        self._connect()

    def _connect(self) -> None:
        """Give equipment the constants that it takes from other sections of the site."""
        built, power = [each for each in self.equipment.values() if each.names], self.power.p
        self.consumers = [each for each in built if hasattr(each.p, "feed")]
        self.fans = [each for each in built if isinstance(each, Fans)]
        self.auxiliaries = [each for each in built if isinstance(each, Auxiliary)]
        for each in self.consumers:
            each.dropout = getattr(each.p, "dropout_voltage", power.dropout_voltage)
        for name in TransferSpec.model_fields:
            setattr(self.transfer_switch.p, name, getattr(power, name))
        connect_one_line(self.data)
        self.data[Links].rho_cp = self.primary.p.rho_cp
        self.racks.load = np.where(self.layout.is_spare(), self.racks.p.idle_load, 1.0)
        if self.secondary.names:
            self.secondary.connect(self.racks, self.cdus, self.valves, self.water_valves)
        self.coolant = self.secondary if self.secondary.names else RackLoops(self.racks, self.cdus)
        valves = self.water_valves if self.water_valves.names else self.valves
        self.distribution = Distribution(
            self.primary, self.pumps, valves, self.cdus, self.aisles, not self.air_loop.names, built
        )

    def air_heat(self) -> Array:
        """The heat [W] that each row's racks give to its air."""
        return self.layout.row_total(self.racks.air_heat) + self.network.power

    def coil_water(self, at_rows: Array) -> tuple[Array, Array]:
        """The temperature and the heat per volume of the water that reaches the coils."""
        if self.air_loop.names:
            return self.aisles.full(self.air_loop.supply_temp), self.air_loop.p.rho_cp
        return at_rows, self.primary.p.rho_cp


def _models(
    shape: Shape,
    given: Mapping[type[Equipment], Parameters],
    hall_only: bool,
    extend: Extension | None,
) -> list[Model]:
    """One for each plant. Those that are wired alike share theirs."""
    feeds = {kind.kind: p.feed for kind, p in given.items() if hasattr(p, "feed")}
    circuits = tuple(
        (kind, tuple(np.flatnonzero(np.bincount(f.ravel())).tolist())) for kind, f in feeds.items()
    )
    wirings = [row.tobytes() for row in np.concatenate(list(feeds.values()), axis=1)]
    models = {}
    for wiring, plant in {wiring: plant for plant, wiring in enumerate(wirings)}.items():
        own = tuple((kind, tuple(each[plant].tolist())) for kind, each in feeds.items())
        models[wiring] = _model(shape, own, circuits, hall_only, extend)
    return [models[wiring] for wiring in wirings]


@lru_cache(maxsize=16)
def _model(
    shape: Shape, feeds: Feeds, circuits: Feeds, hall_only: bool, extend: Extension | None
) -> Model:
    graph = standard_plant(shape, feeds, circuits, hall_only)
    if extend:
        extend(graph)
    return Model(graph, TABLES)
