"""The figures by which an engineer recognises their plant, and the sizes chosen for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import TINY, Array
from plant.base.wording import System, count, figure, listed, show, span, speaking
from plant.cooling.fluid import Fluids
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble
from scenarios.events.load import Loading
from scenarios.events.weather import Outdoors
from scenarios.files.sequences import sequences_document
from scenarios.files.sizes import origins
from scenarios.results.naming import Loop, loops_of, own_names, ranged, rows_called, written
from scenarios.results.one_line_diagram import one_line_diagram
from scenarios.results.piping_diagram import piping_diagram

WORST_LOAD = (
    "A worst load has the racks at 100%, all other equipment at its rating, spares included, the "
    "chillers at 125% of their rated power, and the UPSs recharging."
)


class Figure(NamedTuple):
    """One line, with the keys in it that the site left to be sized, and those it inherited."""

    label: str
    text: str
    auto: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()


def undisturbed(case: Case) -> Ensemble:
    """A case at its start, with its load and its weather but with no other event."""
    actions = tuple(each for each in case.actions if isinstance(each, Outdoors | Loading))
    return Ensemble([replace(case, actions=actions, checks=(), controllers=())])


def design_point(ensemble: Ensemble, system: System) -> dict[str, list[Figure]]:
    """The first building of an `undisturbed` ensemble, under headings. The first has none."""
    with speaking(system):
        own = _Figures(ensemble)
        parts = {
            "": own.totals(),
            **{loop.title: own.loop(loop) for loop in loops_of(own.site)},
            **{_hall_title(hall.name): own.hall(hall.name) for hall in own.points.shape.halls},
            "Power": own.power(),
            "Sequences": own.sequences(),
        }
        return {title: figures for title, part in parts.items() if (figures := list(part))}


def diagrams(ensemble: Ensemble) -> dict[str, list[str]]:
    """The lines of each loop's piping and of the one-line, under their titles."""
    site = ensemble.cases[0].site
    found = piping_diagram(site) | {"One-line": one_line_diagram(site, ensemble.plant)}
    return {title: lines for title, lines in found.items() if lines}


def _hall_title(name: str) -> str:
    return "Hall" if name == "hall" else f"Hall {name}"


def _range(dimension: units.Dimension, values: Any) -> str:
    """One value, or the least and the most."""
    ends = (show(float(end(values)), dimension) for end in (np.min, np.max))
    return " to ".join(dict.fromkeys(ends))


class _Units:
    """Some of one kind's units, in the first building. Call it for a key's values, as text."""

    def __init__(self, ensemble: Ensemble, kind: str, where: Array) -> None:
        self.site, self.kind, self.where = ensemble.cases[0].site, kind, where
        self.table, self.count = ensemble.plant.equipment[kind], int(where.sum())
        self.units = [
            u for u, own in zip(self.site.points.in_graph(kind), where, strict=True) if own
        ]

    def of(self, values: Array) -> Array:
        return values[0, self.where]

    def now(self, name: str) -> Array:
        return self.of(getattr(self.table, name))

    def key(self, name: str) -> Array:
        return self.of(getattr(self.table.p, name))

    def __call__(self, name: str, dimension: units.Dimension) -> str:
        return _range(dimension, self.key(name))

    def others(self, role: str) -> str:
        """The names of the units that fill one of their roles."""
        letter = self.site.points.buildings[0]
        return ranged(letter + unit.roles[role] for unit in self.units if role in unit.roles)

    def figure(self, label: str, text: str, *names: str) -> Figure:
        """A line about them, which rests on the keys `names`."""
        site, auto, keys = self.site, [], []
        for section in dict.fromkeys(unit.section for unit in self.units):
            spec = site.spec.section(section)
            for name in (name for name in names if hasattr(spec, name.partition(".")[0])):
                keys.append(written(site, section, name))
                auto += keys[-1:] * (spec.lookup(name) is None)
        inherited, own = origins(site.given), own_names(site, self.kind, self.where)
        text = f"{own}: {text}" if own else text
        return Figure(label, text, (*dict.fromkeys(auto),), (*(k for k in keys if k in inherited),))


class _Figures:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.plant, self.site = ensemble, ensemble.plant, ensemble.cases[0].site
        self.points, self.start = self.site.points, ensemble.start

    def some(self, kind: str, where: Array | bool = True) -> list[_Units]:
        """The marked units as one group, if there are any."""
        where = np.broadcast_to(where, self.points.units[kind].shape[1])
        return [_Units(self.ensemble, kind, where)] if where.any() else []

    def by_entry(self, kind: str, where: Array | bool = True) -> list[_Units]:
        """A group of the marked units for each entry of the site."""
        sections = np.array([unit.section for unit in self.points.in_graph(kind)], object)
        masks = ((sections == section) & where for section in dict.fromkeys(sections))
        return [group for mask in masks for group in self.some(kind, mask)]

    def totals(self) -> Iterator[Figure]:
        floor, letters, design = self.points.floor, self.points.buildings, self.plant.design
        if not floor.racks:
            return
        spares = int(floor.is_spare().sum())
        text = f"{floor.racks} in {count(floor.rows, 'row')}"
        text += f", of which {count(spares, 'spare')}" * (spares > 0)
        each = f", in each of {len(letters)} buildings; these figures are for {letters[0]}"
        yield Figure("Racks", text + each * (len(letters) > 1))
        yield Figure("Load", f"{_range(units.POWER, design.it_power[0])} of IT")
        losses = "with" if self.plant.power.power_loss.item(0) else "without"
        pue = f"{self.start.pue.item(0):.2f} at the starting load, {losses} electrical losses"
        yield Figure("PUE", pue)

    def loop(self, loop: Loop) -> Iterator[Figure]:
        def on(kind: str, role: str = "fluid") -> Array:
            return loop.has(self.site, kind, role)

        fluids = self.plant.data[Fluids]
        place = fluids.names.index(loop.fluid)
        glycol = ("propylene", "ethylene")[int(fluids.ethylene[0, place])]
        share = fluids.glycol[0, place]
        yield Figure("Fluid", f"{share:.0%} {glycol} glycol" if share else "water")
        if loop.kind == "primary":
            yield from self._mains(loop)
        elif loop.kind:
            yield from self._coolant(loop)
        heat = self.plant.design.heat[0, loop.place] if loop.kind == "primary" else 0.0
        yield from self._coolers(on, heat)
        for tanks in self.by_entry("tank", on("tank")):
            volume, table = tanks.key("volume"), self.plant.tanks
            turns = volume.sum() / fluids.design_flow[0, place]
            flow = table.p.volume / (turns + TINY)
            lasts = (volume * tanks.of(table.merit_at(flow))).sum() / fluids.design_flow[0, place]
            drawn = tanks.of(flow / table.p.diffuser_flow).max().item()
            hard = f"; that is {drawn:.1f} times their diffuser_flow, so they mix" * (drawn >= 1.05)
            text = (
                f"stratified, which lasts {span(lasts)} at the design flow{hard}"
                if tanks.key("stratified").all()
                else f"mixed, with a time constant of {span(turns)} at the design flow"
            )
            text = f"{show(volume.sum(), units.VOLUME)}, {text}"
            yield tanks.figure("Tanks", text, "count", "volume")
        for kind, label in (("pump", "Pumps"), ("evap_pump", "Chiller pumps")):
            for pumps in self.by_entry(kind, on(kind)):
                size = f"{pumps.count} of {pumps('flow', units.FLOW)} at "
                text = f"{size}{pumps('head', units.PRESSURE)}, {self._duty(pumps)}"
                yield pumps.figure(label, text, "count", "flow", "head")
        for sources in self.by_entry("source", on("source")):
            flow, temp = sources.now("flow"), sources.now("temp")
            text = f"{_range(units.FLOW, flow)} at {_range(units.TEMPERATURE, temp)}"
            yield sources.figure("Sources", text)

    def _mains(self, loop: Loop) -> Iterator[Figure]:
        design, own = self.plant.design, loop.mains(self.site)
        for place in np.flatnonzero(loop.has(self.site, "primary")).tolist():
            (mains,) = self.some("primary", np.arange(len(own)) == place)
            head = mains.of(design.head).item()
            text = (
                f"{_range(units.COOLING, mains.of(design.heat))} on "
                f"{_range(units.FLOW, mains.of(design.flow))}"
                f"{f' at {show(head, units.PRESSURE)}' * (head > 0)}, "
                f"from {mains('supply_temp', units.TEMPERATURE)} "
                f"to {_range(units.TEMPERATURE, mains.of(design.return_temp))}"
            )
            if not own[place]:
                text += f"; they hold {mains('volume', units.VOLUME)}"
                yield mains.figure("Branch mains", text, "volume")
                continue
            kinds = ("chiller", "economizer")
            rated = any(place in self.points.relation(k, "mains", "primary").places for k in kinds)
            full = ", with every condenser and economizer on it at capacity" * rated
            yield Figure("Design point", text + full)
            yield self._at_start(mains, mains.key("rho_cp").item())
            text = (
                f"{mains('volume', units.VOLUME)}, which the design flow goes round in "
                f"{mains('turnover', units.TIME)}"
            )
            yield mains.figure("Pipes", text, "volume")._replace(text=text)

    def _coolant(self, loop: Loop) -> Iterator[Figure]:
        """A loop that CDUs drive has no design point but its state at the start."""
        (own,) = self.some("secondary", loop.mains(self.site))
        table, cdus = self.plant.secondary, loop.has(self.site, "cdu", "coolant_fluid")
        yield self._at_start(own, own.key("coolant").item())
        volume = 2 * table.p.half_volume[0, loop.place]
        yield Figure("Pipes", f"{show(volume, units.VOLUME)}, with the CDUs' own")
        for group in self.by_entry("cdu", cdus):
            holds = f"; they hold {own('dp_setpoint', units.PRESSURE)}"
            yield self._cdus(group, "CDUs", str(group.count), holds)

    def _at_start(self, mains: _Units, rho_cp: float) -> Figure:
        flow, supply, back = (mains.now(n).item() for n in ("flow", "supply_temp", "return_temp"))
        return Figure(
            "At the start",
            f"{show(flow * rho_cp * (back - supply), units.COOLING)} on {show(flow, units.FLOW)}, "
            f"from {show(supply, units.TEMPERATURE)} to {show(back, units.TEMPERATURE)}",
        )

    def _cdus(self, cdus: _Units, label: str, number: str, more: str = "") -> Figure:
        valves = self.plant.cdus.of_valves(lambda valves: valves.p.max_flow)
        text = (
            f"{number} of {cdus('capacity', units.COOLING)}, "
            f"each with {cdus('rated_flow', units.FLOW)}, {cdus('volume', units.VOLUME)}, "
            f"a {cdus('pump_power', units.POWER)} pump "
            f"and a {_range(units.FLOW, cdus.of(valves))} valve{more}"
        )
        return cdus.figure(label, text, "rated_flow", "volume", "pump_power", "valve.max_flow")

    def _coolers(self, on: Callable[[str], Array], heat: float) -> Iterator[Figure]:
        """What takes a loop's design `heat` [W] out of it."""
        start, plant, relation = self.start, self.plant, self.points.relation
        outdoors = f"{_range(units.TEMPERATURE, start.dry_bulb[0])} outdoors"
        wet_bulb = f"a wet bulb of {_range(units.TEMPERATURE, start.wet_bulb[0])}"
        ahead = relation("dry_cooler", "chiller", "chiller")
        helped = ahead.total(plant.dry_coolers.capacity)
        for chillers in self.some("chiller", on("chiller")):
            capacity = chillers.of(start.chiller_capacity + helped)
            in_air = ["weather" in unit.roles for unit in chillers.units]
            air = [outdoors] * any(in_air) + [wet_bulb] * (not all(in_air))
            text = (
                f"{chillers.count}{', with their dry coolers,' * chillers.of(helped).any().item()}"
            )
            text += f" give{'s' * (chillers.count == 1)} "
            text += f"{show(capacity.sum(), units.COOLING)} at {listed(air)}"
            yield chillers.figure("Chillers", text + _needed(capacity, heat), "count", "capacity")
        for coolers in self.some("dry_cooler", on("dry_cooler") & ~ahead.has):
            text = f"{coolers.count} of {coolers('capacity', units.COOLING)} at an approach of "
            text += f"{coolers('approach', units.DIFFERENCE)}, with {outdoors}"
            yield coolers.figure("Dry coolers", text)
        shared = (
            on("chiller") & relation("chiller", "tower", "tower").has & self._on_basin()
        ).any()
        unpiped = np.array(["link" not in u.roles for u in self.points.in_graph("tower")], bool)
        for towers in self.by_entry("tower", on("tower") | (unpiped & shared)):
            text = f"{towers.count} of {towers('capacity', units.COOLING)}, "
            text += f"with an approach of {towers('approach', units.DIFFERENCE)}, "
            text += f"each holding {towers('volume', units.VOLUME)}"
            yield towers.figure("Towers", text, "count", "capacity", "volume")
        for kind in ("exchanger", "economizer"):
            for plates in self.by_entry(kind, on(kind)):
                text = (
                    f"{plates.count} of {plates('capacity', units.COOLING)}, with an approach of "
                )
                text += f"{plates('approach', units.DIFFERENCE)}; at the start they pass "
                text += show(plates.now("cooling").sum(), units.COOLING)
                yield plates.figure(f"{kind.title()}s", text)

    def _on_basin(self) -> Array:
        return np.array(["basin" in unit.roles for unit in self.points.in_graph("chiller")], bool)

    def _duty(self, pumps: _Units) -> str:
        """What decides their speed."""
        if leaders := pumps.others("leader") or pumps.others("chiller"):
            return f"running with {leaders}"
        if not (mains := pumps.others("holds")):
            return f"at a fixed {pumps('speed', units.SHARE)} speed"
        holds = self.points.relation("pump", "holds", "primary")
        pressure = _range(units.PRESSURE, pumps.of(holds.spread(self.plant.primary.p.dp_setpoint)))
        return f"holding {pressure} across the loads of {mains}"

    def hall(self, name: str) -> Iterator[Figure]:
        points, plant = self.points, self.plant
        rows = [number for number, row in enumerate(points.graph.rows, 1) if row.hall == name]

        def inside(kind: str) -> Array:
            return np.isin([unit.location.row for unit in points.in_graph(kind)], rows)

        room = points.shape.full(f"{name}.room")
        (racks,), (aisles,) = (self.some(kind, inside(kind)) for kind in ("rack", "aisle"))
        power = racks.of(plant.racks.p.power * ~points.floor.is_spare())
        liquid = (power * racks.key("liquid_fraction")).sum() / power.sum()
        text = f"{racks.count} of {racks('power', units.POWER)} in {count(len(rows), 'row')}"
        gpus = count(int(racks.key("gpus").sum()), "GPU")
        yield Figure("Racks", f"{text}, with {gpus}; {liquid:.0%} of their heat goes to liquid")
        in_row = np.array([unit.location.level == "row" for unit in points.in_graph("cdu")], bool)
        for cdus in self.by_entry("cdu", inside("cdu") & in_row):
            number = str(max(unit.number for unit in cdus.units))
            rows_of = rows_called(self.site, (unit.location.row for unit in cdus.units))
            which = f" ({rows_of})" * (cdus.count < int(number) * len(rows))
            yield self._cdus(cdus, "CDUs, each row", number, which)
        for coils in self.some(
            "aisle", aisles.where & ~points.relation("aisle", "room", "room").has
        ):
            text = (
                f"a coil of {coils('capacity', units.COOLING)}, "
                f"on {coils('water_flow', units.FLOW)} of water "
                f"and {coils('airflow', units.AIRFLOW)} of air"
            )
            yield coils.figure("Air, each row", text, "capacity", "airflow", "water_flow")
        own = points.relation("aisle", "air_loop", "air_loop")
        for loops in self.some("air_loop", own.total(aisles.where[None] * 1.0)[0] > 0):
            text = (
                f"{loops('volume', units.VOLUME)} at {loops('supply_temp', units.TEMPERATURE)}; "
                f"its chiller gives {_range(units.COOLING, loops.now('full_capacity'))} "
                "at the start"
            )
            yield loops.figure("Air loop", text, "capacity", "volume")
        serving = np.array([unit.roles["room"] == room for unit in points.in_graph("crah")], bool)
        for crahs in self.some("crah", serving):
            text = (
                f"{crahs.count} of {crahs('capacity', units.COOLING)}, each with "
                f"{crahs('airflow', units.AIRFLOW)} of air at "
                f"{crahs('supply_temp', units.TEMPERATURE)}; at the start they take "
                f"{show(crahs.now('cooling').sum(), units.COOLING)}"
            )
            yield crahs.figure("Air handlers", text, "airflow", "water_flow")
        cold, limit = aisles.of(plant.aisles.cold_temp), aisles.of(self.site.limit("cold_aisle"))
        text = f"{_range(units.TEMPERATURE, cold)} at the start, "
        yield Figure("Cold aisles", text + f"with a limit of {_range(units.TEMPERATURE, limit)}")

    def power(self) -> Iterator[Figure]:
        if not self.points.units["generator"].size and self.points.floor.racks:
            yield Figure("Generators", "none")
        labels = {"generator": "Generators", "switchboard": "Switchboards", "ups": "UPS"}
        labels |= {"ups": "UPS, IT"} if self.points.units["cooling_ups"].size else {}
        labels |= {"cooling_ups": "UPS, cooling", "panel": "Panels", "busway": "Busways"}
        for kind, label in labels.items():
            for group in self.by_entry(kind):
                yield self._rated(group, label)
        for kind, label in (("panel_racks", "Rows' IT"), ("panel_cooling", "Rows' cooling")):
            specs = (self.site.spec.section(u.section) for u in self.points.in_graph(kind))
            rated = np.array([getattr(spec, "rating", None) is not None for spec in specs], bool)
            yield from (self._rated(group, label) for group in self.some(kind, rated))

    def _rated(self, group: _Units, label: str) -> Figure:
        """A rating, with the load at the start and the worst that sizing found."""
        rating, factor = group.key("rating"), group.key("power_factor")
        kva = " to ".join(dict.fromkeys(figure(end(rating / factor) / 1e3) for end in (min, max)))
        text = f"{group.count} of " * (group.count > 1 or group.kind == "generator")
        text += f"{group('rating', units.POWER)} ({kva} kVA "
        text += f"at a power factor of {_range(units.NUMBER, factor)})"
        if group.kind.endswith("ups"):
            text += f" for {group('runtime', units.TIME)}"
        duties = [
            self.plant.design.duties[name] for name in group.of(np.array([group.table.names]))
        ]
        worst = np.array([duty.load[0] for duty in duties])
        most = int((worst / rating).argmax())
        loads = f"{worst[most] / rating[most]:.0%} at worst {duties[most].case[0]}"
        if group.kind != "generator":
            now = _range(units.SHARE, (group.now("load") / rating).round(2))
            loads = f"{now} at the start, and {loads}"
        text += f"; load {loads}"
        if group.kind == "generator" and np.isfinite(tank := group.key("tank")).any():
            idle = group.key("idle_fuel_use")
            burn = group.key("fuel_use") * (idle + (1 - idle) * np.minimum(worst / rating, 1))
            text += f"; fuel for {span((tank / burn).min() // 60 * 60)} at that"
        if (with_all := duties[most].with_all[0]) < 0.99 * worst[most]:
            text += f"; {with_all / rating[most]:.0%} with all of them running"
        return group.figure(label, text, "count", "rating")

    def sequences(self) -> Iterator[Figure]:
        for sequence in self.site.sequences:
            keys = sequences_document(self.site.given.nearest(["sequences"]))[sequence.name]
            loop, does = keys.get("pi"), []
            does += [f"write {value} to {to}" for to, value in (keys.get("write") or {}).items()]
            does += (
                [f"hold {loop['measure']} at {loop['setpoint']} by {loop['output']}"]
                if loop
                else []
            )
            when = "always" if keys["when"] == "true" else f"when {keys['when']}"
            when += f" for {span(sequence.delay)}" * (sequence.delay > 0)
            until = f", until {keys['until']}" if keys.get("until") else ""
            yield Figure(sequence.name, f"{when}, {listed(does) or 'be active'}{until}")


def _needed(capacity: Array, heat: float) -> str:
    """How many chillers of those capacities carry a heat [W], taking the largest first."""
    if not capacity.any():
        return "; none can run"
    if not heat:
        return ""
    sums = np.cumsum(np.sort(capacity)[::-1])
    enough = np.searchsorted(sums, heat) + 1
    return f"; {enough if heat <= sums[-1] else math.ceil(heat / capacity.mean())} needed"
