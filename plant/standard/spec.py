"""The plant's part of a site file, and the list of every kind of equipment."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, cast

from pydantic import Field, field_validator

from plant.base.arrays import Array, Parameters
from plant.base.errors import InputError, quoted
from plant.base.spec import Spec, section
from plant.cooling.air_loop import AirLoop, AirLoopSpec
from plant.cooling.chiller import Chillers, ChillerSpec
from plant.cooling.chiller_pump import ChillerPumps, ChillerPumpSpec
from plant.cooling.dry_cooler import DryCoolers, DryCoolerSpec
from plant.cooling.fill import CoolantFill, Fill
from plant.cooling.primary import Primary, PrimarySpec
from plant.cooling.pump import Pumps, PumpSpec
from plant.cooling.section import Sections, SectionSpec
from plant.cooling.tank import Tanks, TankSpec
from plant.cooling.tower import Towers, TowerSpec
from plant.cooling.valve import CduValves, Valves, ValveSpec
from plant.electrical.generator import Generators
from plant.electrical.panel import PANELS
from plant.electrical.power import Power, PowerSpec, Utilities
from plant.electrical.switch import TransferSwitch
from plant.electrical.tie import Ties
from plant.electrical.ups import CoolingUps, Ups
from plant.equipment import Equipment
from plant.hall.aisle import AirSpec, Aisles
from plant.hall.cdu import Cdus, CduSpec
from plant.hall.layout import Layout
from plant.hall.leak import Leaks, LeakSpec
from plant.hall.network_rack import NetworkRacks, NetworkSpec
from plant.hall.rack import Racks, RackSpec
from plant.hall.row_loop import RowLoops, SecondarySpec
from plant.site_points import Clock, Grid, ItTotals, Outdoors
from plant.solver.graph import Level

# In the order of the point list. A new kind goes at the end, since addresses follow from that.
KINDS: tuple[type[Equipment], ...] = (
    *(Outdoors, Clock, Grid, Primary, ItTotals, Power, TransferSwitch, Ups, CoolingUps, Generators),
    *(Chillers, ChillerPumps, DryCoolers, Towers, AirLoop, Tanks, Pumps, Fill, Sections, Leaks),
    *(*PANELS, Aisles, NetworkRacks, RowLoops, Racks, Cdus, CduValves, CoolantFill, Valves),
    *(Ties, Utilities),
)


class Placing(NamedTuple):
    """How many units of a kind there are at each location of one level."""

    level: Level
    each: int
    numbered: bool


class Shape(NamedTuple):
    """All that a site's graph follows from, but for the feeds. An ensemble's members share it."""

    buildings: tuple[str, ...]
    layout: Layout
    placings: tuple[Placing, ...]
    """In the order of `KINDS`."""
    row_cdus: bool
    ring: bool
    tanks_in_series: bool


class PlantSpec(Spec):
    """The buildings, and the plant that each of them has."""

    buildings: tuple[str, ...] = Field(
        ("A",), description="A letter for each building. Each has its own copy of the plant."
    )
    layout: Layout = section("The rows of racks.")
    racks: RackSpec = section("The liquid-cooled racks.")
    network: NetworkSpec = section("The air-cooled network equipment.")
    cdus: CduSpec = section("The CDUs, in each rack or each row.")
    secondary: SecondarySpec = section("The coolant headers behind row CDUs.")
    valves: ValveSpec = section("The valve at each rack.")
    air: AirSpec = section("The aisles, coils and fans.")
    air_loop: AirLoopSpec = section("The coils' own water loop, if they have one.")
    primary: PrimarySpec = section("The facility water loop.")
    sections: SectionSpec = section("The parts of the mains that can be isolated.")
    pumps: PumpSpec = section("The distribution pumps.")
    tanks: TankSpec = section("The storage tanks.")
    chillers: ChillerSpec = section("The chillers.")
    chiller_pumps: ChillerPumpSpec = section("The chillers' pumps and valves.")
    dry_coolers: DryCoolerSpec = section("A dry cooler ahead of each chiller.")
    towers: TowerSpec = section("The towers of water-cooled chillers.")
    power: PowerSpec = section("The electrical system.")
    leaks: LeakSpec = section("How leaks are sensed.")

    @field_validator("buildings", mode="before")
    @classmethod
    def _letters(cls, value: Any) -> tuple[str, ...]:
        fix = "Give each building its own capital letter, as in [A, B]."
        letters = value if isinstance(value, list | tuple) else str(value).split(",")
        letters = [str(letter).strip() for letter in letters]
        for letter in letters or [""]:
            if not re.fullmatch("[A-Z]", letter):
                raise InputError(f"{quoted(letter)} is not a capital letter.", fix)
            if letters.count(letter) > 1:
                raise InputError(f"{quoted(letter)} is given twice.", fix)
        return tuple(letters)

    def shape(self) -> Shape:
        """Its buildings, how many they have of each kind, and how those are piped."""
        piping = self.cdus.kind == "row", self.primary.ring, self.tanks.position == "series"
        return Shape(self.buildings, self.layout, tuple(map(self._placing, KINDS)), *piping)

    def _placing(self, kind: type[Equipment]) -> Placing:
        in_row, chillers = self.cdus.kind == "row", self.chillers
        if kind in (Cdus, CduValves, CoolantFill) and in_row:
            is_fill = kind is CoolantFill
            return Placing("row", 1 if is_fill else self.cdus.count, not is_fill)
        present = {
            **dict.fromkeys((CduValves, RowLoops), in_row),
            Ties: False,
            Utilities: False,
            AirLoop: self.air.loop == "own",
            Towers: chillers.kind == "water_cooled",
            DryCoolers: bool(self.dry_coolers.capacity),
        }.get(kind, True)
        if kind.one_per != "count":
            return Placing(cast(Level, kind.one_per), int(present), False)
        counts = {
            **dict.fromkeys((ChillerPumps, DryCoolers), chillers.count),
            Sections: min(self.sections.count, self.layout.rows),
        }
        count = present and (counts.get(kind) or self.lookup(kind.section).count)
        return Placing("plant", count * present, True)

    def count_of(self, kind: type[Equipment]) -> int:
        """How many units of a kind each building has."""
        level, each, _ = self._placing(kind)
        return each * {"row": self.layout.rows, "rack": self.layout.racks}.get(level, 1)

    def section_of(self, kind: type[Equipment]) -> Spec:
        """The section that describes a kind of equipment."""
        return self.lookup(kind.section) if kind.section else Spec()


@dataclass(frozen=True)
class Override:
    """Values, as `Parameters` stores them, for the units marked in a (building, unit) mask."""

    kind: str
    where: Array
    values: Mapping[str, Any]


def parameters(
    kind: type[Equipment], specs: Sequence[PlantSpec], overrides: Sequence[Sequence[Override]]
) -> Parameters:
    """One kind's parameters, for every building of every member."""
    buildings, units = len(specs[0].buildings), specs[0].count_of(kind)
    full = kind.spec or Spec
    d = (
        {
            n: getattr(full(**{"power": "1 kW"} if kind is Racks else {}), n)
            for n in full.model_fields
        }
        if kind.__module__.startswith(("plant.elec", "plant.hall.rack"))
        else None
    )
    p = Parameters(
        [
            full.model_construct(**d | vars(spec.section_of(kind))) if d else spec.section_of(kind)
            for spec in specs
        ],
        buildings,
        units,
    )
    for member, changes in enumerate(overrides):
        for change in changes:
            for name, value in change.values.items() if change.kind == kind.kind else ():
                getattr(p, name)[member * buildings : (member + 1) * buildings][change.where] = (
                    value
                )
    return p
