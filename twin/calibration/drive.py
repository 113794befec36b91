"""Drive a whole site, controllers and all, from the values of named points.

It knows nothing of where the values come from: a log, or a live building. They are in the units
inside, and NaN means "no news", which leaves the last value in force.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import TINY, Array, limit, total
from plant.plant import Plant
from plant.points.point_list import Block, PointList
from plant.points.table import Priority
from scenarios.case import Scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.events.base import Action, Event, Stage
from scenarios.files.document import Node
from scenarios.files.site import Site

LOADS = ("it.power", "rack.power")
WEATHER = ("weather.dry_bulb", "weather.wet_bulb")
UTILITY = "power.utility_ok"
UTILITIES = (UTILITY, "utility.present")
# A measurement or a status cannot be imposed, so it steers the command that it follows.
_STEERS = {
    "chiller.running": "chiller.enable",
    "chiller.leaving_temp": "chiller.setpoint",
    "primary.supply_temp": "chiller.setpoint",
    "primary.dp": "primary.dp_setpoint",
    "pump.running": "pump.enable",
    "pump.speed": "pump.speed_setpoint",
    "cdu.running": "cdu.enable",
    "cdu.supply_temp": "cdu.supply_setpoint",
    "secondary.dp": "secondary.dp_setpoint",
    "valve.flow": "valve.flow_setpoint",
    "water_valve.flow": "water_valve.flow_setpoint",
    **{f"{kind}.running": f"{kind}.enable" for kind in ("crah", "exchanger", "economizer")},
}
TANKS = "tank.in_service"
_MOST_LOAD = 2.0
_SOURCE = "the building"


class Place(NamedTuple):
    """Where a point is in its block."""

    block: Block
    building: int
    unit: int


def places(points: PointList, names: Iterable[str]) -> dict[str, Place]:
    """The place of each of these points, which the site must have."""
    found = {}
    for name in names:
        equipment, _, point = name.rpartition(".")
        kind, building, unit = points.places[equipment]
        found[name] = Place(points.blocks[f"{kind}.{point}"], building, unit)
    return found


def can_drive(block: Block) -> bool:
    """Whether a whole site can follow a point of this kind."""
    imposed = (*LOADS, *WEATHER, *UTILITIES, TANKS)
    return block.point.kind == "command" or block.key in (*imposed, *_STEERS)


def rack_loads(
    plant: Plant,
    it_power: Array,
    rack_power: Array,
    correction: float | None = None,
    split: Sequence[Array] = (),
) -> Array:
    """Each rack's load, from whichever powers [W] are known. Leading axes pass through.

    Spares idle. Compute racks without a meter share what is left of the building's IT power, or
    without that, run at the mean load of those that have one. Unless they are given, the meters'
    `correction` is that of the site's first loop, and the `split` is the racks' gain and offset.
    """
    p, given = plant.racks.p, plant.primary.p.meter_correction[:, :1]
    gain = (given if given.size else 1.0) if correction is None else correction
    spare, metered = plant.layout.is_spare(), ~np.isnan(rack_power)
    known = np.where(metered, rack_power * gain, p.power * p.idle_load * spare)

    def over(values: Array) -> Array:
        return values.sum(axis=-1, keepdims=True)

    left = it_power * gain - total(plant.network.p.power) - over(known)
    free, (follows, besides) = p.power * ~(metered | spare), split or (p.load_gain, p.load_offset)
    shared = (left - over(free * besides)) / (over(free * follows) + TINY)
    rated = over(p.power * (metered & ~spare))
    mean = np.where(rated > 0, over(known * ~spare) / (rated + TINY), np.nan)
    rest = besides + follows * np.where(np.isnan(shared), mean, shared)
    return limit(np.where(metered | spare, known / p.power, rest), 0.0, _MOST_LOAD)


class Reader:
    """Reads chosen points of every member of a plant."""

    def __init__(self, points: PointList, names: Sequence[str]) -> None:
        self._points, self._columns = points, dict[str, Array]()
        self.buildings, self.size = len(points.buildings), len(names)
        found: dict[Block, list[tuple[int, int, int]]] = {}
        for column, place in enumerate(places(points, names).values()):
            found.setdefault(place.block, []).append((column, place.building, place.unit))
        self.blocks = {block: np.array(rows).T for block, rows in found.items()}

    def columns(self, key: str) -> Array:
        """Where a kind of point is among the names, shaped (building, unit), or -1 if it is not."""
        if key not in self._columns:
            block = self._points.blocks[key]
            found = self._columns[key] = np.full((self.buildings, block.units.shape[1]), -1)
            if block in self.blocks:
                columns, buildings, unit = self.blocks[block]
                # Every building sees a point of the whole site.
                found[slice(None) if len(block.units) == 1 else buildings, unit] = columns
        return self._columns[key]

    def laid_out(self, key: str, values: Array) -> Array:
        """A kind of point, given a value for each name: shaped (building, unit), with NaN gaps."""
        return np.append(values, np.nan)[self.columns(key)]

    def read(self, plant: Plant) -> Array:
        """True values in the units inside, shaped (member, point)."""
        values = np.empty((plant.tanks.shape[0] // self.buildings, self.size))
        for block, (columns, buildings, unit) in self.blocks.items():
            raw = block.point.read(plant.equipment[block.kind])
            values[:, columns] = raw.reshape(len(values), self.buildings, -1)[:, buildings, unit]
        return values


class DrivenSite:
    """Variants of one site that all follow the same points, from the steady state of `first`.

    A metered load already shows any cap that the building applied, so where the load is driven the
    model's controllers cap nothing.
    """

    def __init__(
        self, sites: Sequence[Site], names: Sequence[str], first: Array, step: float = 5.0
    ) -> None:
        self._members, self._points = len(sites), sites[0].points
        self._reader = Reader(self._points, names)
        self._values = np.array(first, float)
        self._written: dict[Block, Array] = {}
        keys = {block.key for block in self._reader.blocks}
        run = Node.of({"duration": "1 s", "step": f"{step:g} s"}, "")
        start, cases = _Start(self), []
        for site in sites:
            case = Scenario("driven", site, run).case()
            cases.append(
                replace(case, actions=(*case.actions, start), uncapped=bool(keys & set(LOADS)))
            )
        self.ensemble = Ensemble(cases)
        self.drive(first)

    @property
    def plant(self) -> Plant:
        """The equipment of every member."""
        return self.ensemble.plant

    def drive(self, values: Array) -> None:
        """Follow these values, one for each name, from now on."""
        self._values = np.where(np.isnan(values), self._values, values)
        self._surround(self.plant)
        if self._supply(self.plant):
            self.plant.disturb()
            self.ensemble.events_changed()
        wrote = [self._command(block) for block in self._reader.blocks]
        if any(wrote):
            self.ensemble.commands_changed()
        self.ensemble.log.entries.clear()  # it would grow for as long as the site is driven

    def advance(self, until: float) -> None:
        """Run to this many seconds after the start."""
        self.ensemble.advance(until)

    def _given(self, key: str) -> Array:
        """One kind of point for every plant, with NaN for the units that are not driven."""
        return np.tile(self._reader.laid_out(key, self._values), (self._members, 1))

    def _surround(self, plant: Plant) -> None:
        """Impose the load and the weather."""
        it_power, rack_power = map(self._given, LOADS)
        plant.racks.set_load(rack_loads(plant, it_power, rack_power))
        dry_bulb, wet_bulb = map(self._given, WEATHER)
        plant.outdoors.set_measured(dry_bulb=dry_bulb, wet_bulb=wet_bulb)

    def _supply(self, plant: Plant) -> bool:
        """Impose the utilities, and which tanks are shut. Returns whether any has changed."""
        every, each = map(self._given, UTILITIES)
        changed = plant.power.set_measured(utility_ok=every)
        if not np.isnan(is_open := self._given(TANKS)).all():
            shut = np.where(np.isnan(is_open), plant.tanks.condition().failed, is_open < 0.5)
            changed |= plant.tanks.set_condition(failed=shut)
        if each.size:
            named = plant.equipment["utility"]
            # If none is logged by its name, the building's status stands for them all.
            if "utility.present" not in {block.key for block in self._reader.blocks}:
                each = every + named.zeros()
            failed = np.where(np.isnan(each), named.condition().failed, each < 0.5)
            changed |= named.set_condition(failed=failed)
        return changed

    def _command(self, block: Block) -> bool:
        """Write what a point steers, if it steers anything and has changed."""
        key = block.key if block.point.kind == "command" else _STEERS.get(block.key)
        if key is None:
            return False
        given = self._given(block.key)
        if block in self._written and np.array_equal(given, self._written[block], equal_nan=True):
            return False
        self._written[block], target = given, self._points.blocks[key]
        if target.kind != block.kind:
            given = self._points.relation(target.kind, "loop", block.kind).spread(given, np.nan)
        shown = units.to_shown(given, target.point.dimension)
        self.ensemble.table.write(target, shown, ~np.isnan(shown), Priority.OPERATOR, _SOURCE)
        return True


class _Start(Action):
    """Has the steady state solved for the first load and weather."""

    channel = "driven"
    shapes_start = True

    def __init__(self, site: DrivenSite) -> None:
        super().__init__(Event.model_validate({}), ["site"], "driven from points", "")
        self.site = site

    def hold(self, stage: Stage, now: float) -> None:
        self.site._surround(stage.plant)
