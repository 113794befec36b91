"""The standard plant that a site file describes, as a graph.

              ┌─ evap pump ─ dry cooler ─ chiller ─┐
    return ───┼─ tanks, or their bypass ───────────┴─── supply ─ trunk ─ mains ─ each row's pipe
    header    │                                         header                         │
              └─ trunk ─ pumps ─ each row's pipe ─ its CDUs behind their valves, and its coil

The pumps stand on the return, since friction has turned their work into heat by then. Where they
stand makes no difference to any pressure that is measured.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise, product

from plant.cooling.air_loop import AirLoop
from plant.cooling.boundary import add_boundaries
from plant.cooling.chiller import Chillers
from plant.cooling.chiller_pump import ChillerPumps
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.fill import CoolantFill
from plant.cooling.primary import Mains, PrimaryPipes
from plant.cooling.pump import Pumps
from plant.cooling.section import Sections, section_of_rows
from plant.cooling.tank import Bypasses, Tanks
from plant.cooling.tower import Basins, Towers
from plant.cooling.valve import CduValves, Valves
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.panel import PANELS, Breakers
from plant.equipment import FEEDS
from plant.hall.cdu import Cdus
from plant.hall.leak import AT_RACKS, SPOTS
from plant.hall.row_loop import Headers, RowLoops
from plant.solver.graph import Graph, Location, Row
from plant.solver.network import Buses
from plant.solver.records import Port
from plant.standard.spec import KINDS, Shape

Feeds = tuple[tuple[str, tuple[int, ...]], ...]
"""For each kind of consumer, the place in `FEEDS` of each of its units."""
Extension = Callable[[Graph], None]
"""Adds to a graph, once that is complete."""
TABLES = (*KINDS, PrimaryPipes, Headers, Basins)
"""What a plant may ask for, even if it has none."""


def standard_plant(shape: Shape, feeds: Feeds, circuits: Feeds, hall_only: bool) -> Graph:
    """One building's plant. Its names are those of the site, less the building's letter.

    Each panel has a breaker for every feed in `circuits`. With `hall_only`, a source and a sink
    stand in for the chillers and the tanks.
    """
    graph = unfed_plant(shape, hall_only).copy()
    _connect_consumers(graph, dict(feeds), dict(circuits))
    return graph


@lru_cache(maxsize=16)
def unfed_plant(shape: Shape, hall_only: bool) -> Graph:
    """The same with no consumer on its bus yet. Sites of one shape share it: change only a copy."""
    building = _Building(graph := Graph(), shape)
    building.lay_pipes()
    add_boundaries(graph, ".supply", ".return") if hall_only else building.pipe_production()
    building.pipe_rows()
    building.place_leaks()
    building.wire()
    for kind, names in building.names.items():
        for name in names:
            kind.insert(graph, name)
    return graph


def _connect_consumers(
    graph: Graph, feeds: Mapping[str, Sequence[int]], circuits: Mapping[str, Sequence[int]]
) -> None:
    """Put each on its feed, behind the panel of its row or of the plant, if its kind has one."""
    buses = [f".{feed}_feed" for feed in FEEDS]
    for kind in PANELS:
        used = sorted({feed for each in kind.feeds for feed in circuits.get(each, ())})
        for panel, feed in product(graph.of_kind(kind), used):
            output = graph.add(Buses, f"{panel}.{FEEDS[feed]}")
            graph.add(Breakers, f"{output}_breaker", panel=panel, supply=buses[feed], output=output)
    for consumer in KINDS:
        names = (name for p in PANELS if consumer.kind in p.feeds for name in graph.of_kind(p))
        panels = {graph.units[name].location.row: name for name in names}
        for name, feed in zip(graph.of_kind(consumer), feeds.get(consumer.kind, ()), strict=False):
            own = panels.get(graph.units[name].location.row)
            graph.join(name, bus=f"{own}.{FEEDS[feed]}" if own else buses[feed])


class _Building:
    """Adds one building's equipment to a graph."""

    def __init__(self, graph: Graph, shape: Shape) -> None:
        self.graph, self.shape, self.in_row = graph, shape, shape.row_cdus
        self.rows, width = shape.layout.row_labels(), shape.layout.racks_per_row
        racks = shape.layout.rack_labels()
        locations = {
            "site": [Location("site")],
            "plant": [Location()],
            "row": [Location("row", label, n + 1) for n, label in enumerate(self.rows)],
            "rack": [
                Location("rack", label, n // width + 1, n % width + 1)
                for n, label in enumerate(racks)
            ],
        }
        for kind, (level, each, numbered) in zip(KINDS, shape.placings, strict=True):
            for location, number in product(locations[level], range(numbered, numbered + each)):
                name = f"{location.label}.{kind.kind}" + f"{number:02d}" * numbered
                graph.add(kind, name, location, number)
        self.names = {kind: graph.of_kind(kind) for kind in KINDS}
        self.racks = {row: racks[n * width : (n + 1) * width] for n, row in enumerate(self.rows)}
        sections = self.names[Sections]
        places = section_of_rows(len(self.rows), len(sections))
        graph.rows = [Row(row, sections[n]) for row, n in zip(self.rows, places, strict=True)]
        self.section = dict(graph.rows)

    def lay_pipes(self) -> None:
        """The trunks, the mains, each row's pipes and the distribution pumps."""
        graph = self.graph
        fill, suction, discharge = ".fill", ".suction", ".discharge"
        tees = [".tee", *(f"{row}.tee" for row in self.rows)]
        graph.add(PrimaryPipes, ".supply_trunk", link=(".supply", tees[0]), fill=fill)
        graph.add(PrimaryPipes, ".return_trunk", link=(discharge, ".return"), fill=fill)
        graph.references.append(".return")
        for row, section in self.section.items():
            ends = f"{row}.tee", f"{row}.supply"
            graph.add(PrimaryPipes, f"{row}.supply_pipe", link=ends, fill=fill, section=section)
        for row in self.rows:
            graph.add(
                PrimaryPipes, f"{row}.return_pipe", link=(f"{row}.return", suction), fill=fill
            )
        ring, sections = self.shape.ring, list(self.section.values())
        beside = pairwise([sections[0], *sections, sections[-1]])
        for index, ends in enumerate(pairwise(tees + tees[:1] * ring)):
            main = graph.add(Mains, f".main{index + 1}", link=ends, suction=suction)
            graph.join(main, primary=".primary")
            if ring:
                graph.join(
                    main, **dict(zip(("section", "next_section"), next(beside), strict=True))
                )
        for pump in self.names[Pumps]:
            graph.join(pump, link=(suction, discharge), suction=fill)
        trunks = {f"{way}_pipe": f".{way}_trunk.link" for way in ("supply", "return")}
        graph.join(".primary", suction=suction, discharge=discharge, **trunks)

    def pipe_production(self) -> None:
        """The tanks, and each chiller's line. Tanks in series leave a decoupler in their place."""
        graph, names = self.graph, self.names
        fill, weather, back, supply = ".fill", ".weather", ".return", ".supply"
        chilled, top = supply, back
        if self.shape.tanks_in_series and names[Tanks]:
            chilled = top = ".chilled"
            graph.link(".decoupler", back, chilled, Port())
        for tank in names[Tanks]:
            graph.join(tank, link=(top, supply), bypass=".bypass", fill=fill)
        graph.add(Bypasses, ".bypass", link=(top, supply))
        basin = graph.add(Basins, ".basin", weather=weather) if names[Towers] else None
        for tower in names[Towers]:
            graph.join(tower, basin=basin)
        for index, chiller in enumerate(names[Chillers]):
            pumped = inlet = f"{chiller}.inlet"
            if names[DryCoolers]:
                pumped, cooler = f"{chiller}.pumped", names[DryCoolers][index]
                graph.join(cooler, link=(pumped, inlet), chiller=chiller, weather=weather)
            pump = names[ChillerPumps][index]
            graph.join(pump, link=(back, pumped), chiller=chiller, suction=fill)
            graph.join(chiller, link=(inlet, chilled), fill=fill, basin=basin)
            graph.join(chiller, weather=None if basin else weather)

    def pipe_rows(self) -> None:
        """Each row's branches: its CDUs, with the racks that they cool, and its coil."""
        graph, it, leaks = self.graph, ".it", ".leaks"
        for number, (row, racks) in enumerate(self.racks.items(), 1):
            aisle, section = f"{row}.aisle", self.section[row]
            valves = graph.of_kind(CduValves if self.in_row else Valves, number)
            cdus = graph.of_kind(Cdus, number)
            if self.in_row:
                self._pipe_coolant(row, cdus)
            for valve, cdu in zip(valves, cdus, strict=True):
                graph.join(valve, link=(f"{row}.supply", f"{valve}.outlet"), section=section)
                graph.join(cdu, link=(f"{valve}.outlet", f"{row}.return"), valve=valve)
            for rack in racks:
                coolant = f"{row if self.in_row else rack}.coolant_fill"
                graph.join(f"{rack}.rack", aisle=aisle, it=it, leaks=leaks, section=section)
                graph.join(f"{rack}.rack", valve=f"{rack}.valve", network=f"{row}.network")
                graph.join(f"{rack}.rack", water_fill=".fill", coolant_fill=coolant)
                if not self.in_row:
                    graph.join(f"{rack}.cdu", rack=f"{rack}.rack", fill=coolant, suction=coolant)
            graph.join(f"{row}.network", aisle=aisle, it=it, section=section)
            graph.join(aisle, it=it, leaks=leaks, section=section, water_fill=".fill")
            if self.names[AirLoop]:
                graph.join(aisle, air_loop=self.names[AirLoop][0])
            else:
                graph.join(aisle, link=(f"{row}.supply", f"{row}.return"))
        for way in ("supply", "return") if self.names[RowLoops] else ():
            for row in self.rows:
                ends = f"{row}.coolant_{way}_in", f"{row}.coolant_{way}"
                graph.add(Headers, f"{row}.{way}_header", link=ends, fill=f"{row}.coolant_fill")
        for fill in self.names[CoolantFill]:
            graph.join(fill, leaks=leaks)

    def _pipe_coolant(self, row: str, cdus: list[str]) -> None:
        """A row's own loop, but for its headers."""
        graph, fill, used = self.graph, f"{row}.coolant_fill", f"{row}.coolant_used"
        supply, back = f"{row}.coolant_supply", f"{row}.coolant_return"
        for cdu in cdus:
            graph.join(cdu, coolant=(back, f"{supply}_in"), fill=fill, suction=fill)
            graph.join(cdu, aisle=f"{row}.aisle", secondary=f"{row}.secondary")
            graph.join(cdu, section=self.section[row])
        graph.join(f"{row}.aisle", coolant_fill=fill)
        graph.references.append(back)
        for rack in self.racks[row]:
            valve = f"{rack}.valve"
            graph.join(valve, link=(supply, f"{valve}.outlet"))
            graph.join(f"{rack}.rack", link=(f"{valve}.outlet", used), fill=fill)
            graph.join(f"{rack}.rack", valve_link=f"{valve}.link")
        headers = {f"{way}_pipe": f"{row}.{way}_header.link" for way in ("supply", "return")}
        graph.join(f"{row}.secondary", link=(used, f"{back}_in"), header=supply, **headers)

    def place_leaks(self) -> None:
        """Every place that can leak, as the table in `leak.py` has them."""

        def add(where: str, label: str, fill: str, **roles: str | None) -> None:
            name = f"{label}.{where}_leak"
            self.graph.add(SPOTS[where], name, fill=fill, leaks=".leaks", **roles)

        add("plant", "", ".fill")
        for row, racks in self.racks.items():
            aisle, coolant = f"{row}.aisle", f"{row}.coolant_fill"
            for where in ("main",) if self.in_row else ("main", "header"):
                add(where, row, ".fill", aisle=aisle, node=f"{row}.supply", primary=".primary")
            if self.in_row:
                add("header", row, coolant, aisle=aisle, secondary=f"{row}.secondary")
            for rack in racks:
                for where in AT_RACKS:
                    node, fill = f"{rack}.valve.outlet", coolant if self.in_row else ".fill"
                    if self.in_row or where == "hose":
                        add(where, rack, fill, rack=f"{rack}.rack", node=node)
                    else:
                        add(where, rack, f"{rack}.coolant_fill", rack=f"{rack}.rack")

    def wire(self) -> None:
        """The one-line that `power.py` draws, as far as its four feeds."""
        graph = self.graph
        utility, main, it, cooling = (graph.add(Buses, f".{feed}_feed") for feed in FEEDS)
        standby, power = graph.add(Buses, ".generator_bus"), ".power"
        graph.join(power, output=utility, it=".it")
        gear = graph.add(Switchgear, ".switchgear", output=standby, power=power)
        for generator in self.names[Generators]:
            graph.join(generator, gear=gear)
        ends = {"supply": utility, "standby": standby, "output": main}
        graph.join(".transfer_switch", **ends, gear=gear, power=power)
        # The cooling has first call on what the generators can spare.
        graph.join(".cooling_ups", supply=main, output=cooling, power=power)
        graph.join(".ups", supply=main, output=it, power=power, after=".cooling_ups")
