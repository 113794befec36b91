"""The flow and the temperature in every pipe, as formulas of the site's points.

A picture knows only points, and most pipes have none. So a flow that no point gives is found from
the balance at a node, which like units in parallel share by their resistances, and a node's
temperature by mixing what flows into it. What the points do not settle is left unknown.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from plant.cooling.fluid import Fluids
from plant.cooling.primary import Primary
from plant.hall.row_loop import RowLoops
from plant.solver.graph import reached
from plant.solver.network import Links
from viz.scene.sizes import Sizes

Value = str | int | None
"""A point's name, the number of a formula, or None for what is unknown."""

# By kind and port: the points of its flow and of the water that enters and leaves it. Any other
# port called `link` or `hot` has those of `_USUAL` that its kind has.
_USUAL = ("flow", "entering_temp", "leaving_temp")
_POINTS = {
    ("rack", "link"): ("", "inlet_temp", "outlet_temp"),
    ("cdu", "link"): ("", "", ""),
    ("cdu", "coolant"): ("flow", "return_temp", "supply_temp"),
    ("aisle", "link"): ("coil_flow", "", ""),
    ("crah", "link"): ("coil_flow", "", "leaving_temp"),
    ("air_loop", "link"): ("flow", "entering_temp", "supply_temp"),
    ("tank", "link"): ("flow", "", "temp_01"),
    ("source", "link"): ("flow", "", "temp"),
    ("sink", "link"): ("flow", "temp", ""),
    **dict.fromkeys(
        [("exchanger", "cold"), ("economizer", "cold")], tuple(f"cold_{each}" for each in _USUAL)
    ),
}
# The points whose sum, with these signs, is the heat that it adds to its water.
_HEAT = {
    ("aisle", "link"): {"cooling": 1},
    ("dry_cooler", "link"): {"cooling": -1},
    ("chiller", "condenser"): {"cooling": 1, "power": 1},
}
# Water leaves these as warm as it entered. The first always carry all that comes to them.
_PLAIN = ("pump", "evap_pump", "coil_pump", "primary.pipes", "secondary", "secondary.pipes")
_UNHEATED = (*_PLAIN, "valve", "water_valve", "control_valve", "check_valve", "bypass")
_COOLERS = {
    *((kind, "link") for kind in ("chiller", "dry_cooler", "tower", "tank", "bypass", "air_loop")),
    *(("exchanger", "hot"), ("economizer", "hot"), ("cdu", "coolant"), ("source", "link")),
}
# These have no meter, and a resistance that is fixed or that follows their chiller's valve.
_SHARING = {("tower", "link"), ("dry_cooler", "link"), ("chiller", "condenser")}
# The least range of a loop's colours, and the range of one that has no design point [K].
_LEAST_RISE, _USUAL_RISE = 4.0, 10.0


class Water(NamedTuple):
    """What is in a pipe. `loop` is the unit that says what fills its loop."""

    flow: Value
    temp: Value
    loop: str


class Way(NamedTuple):
    """A path for water through a unit, with its valve if it has one."""

    start: str
    end: str
    entering: Water
    leaving: Water


class Formulas:
    """Each is an operation and its terms, which name points and earlier formulas."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[Any, ...], int] = {}

    def add(self, operation: str, *terms: Any) -> Value:
        """The number of a formula."""
        return self._numbers.setdefault((operation, *terms), len(self._numbers))

    def sum(self, terms: Iterable[tuple[float, Value]]) -> Value:
        """Of values, each times a factor. It is unknown if any of them is."""
        terms = sorted(terms, key=str)
        if any(value is None for _, value in terms):
            return None
        return terms[0][1] if len(terms) == 1 and terms[0][0] == 1 else self.add("sum", *terms)

    def mix(self, streams: Iterable[tuple[Value, Value]]) -> Value:
        """The temperature of flows that meet, each given with its own."""
        streams = list(streams)
        temps = {temp for _, temp in streams}
        if len(temps) == 1:
            return temps.pop()
        unknown = not streams or any(None in stream for stream in streams)
        return None if unknown else self.add("mix", *streams)

    def needed_for(self, values: Iterable[Value]) -> tuple[list[list[Any]], dict[Value, int]]:
        """The formulas that some values need, and the new number of each."""
        needed, formulas = set(values), list(self._numbers)
        for number, (operation, *terms) in reversed(list(enumerate(formulas))):
            if number in needed:
                needed.update(v for term in terms for v in term[operation == "sum" :])
        kept = [number for number in range(len(formulas)) if number in needed]
        new: dict[Value, int] = {old: number for number, old in enumerate(kept)}
        return [
            [
                operation,
                *([a if operation == "sum" else new.get(a, a), new.get(b, b)] for a, b in t),
            ]
            for operation, *t in (formulas[number] for number in kept)
        ], new


class _Link(NamedTuple):
    unit: str
    kind: str
    port: str
    start: str
    end: str


class Waters(Formulas):
    """A site's pipework. Nodes that only plain pipe joins are drawn as one pipe: see `header`."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self._sizes, self.graph = sizes, sizes.graph
        self._same: dict[str, str] = {}
        self._header: dict[str, str] = {}
        self._net: dict[str, str] = {}
        self._owners: dict[str, str] = {}
        self._links: dict[str, _Link] = {}
        self._into, self._out_of = (defaultdict[str, list[str]](list) for _ in range(2))
        self._flow: dict[str, Value] = {}
        self._entering: dict[str, Value] = {}
        self._leaving: dict[str, Value] = {}
        self._temp: dict[str, Value] = {}
        self._read_links()
        self._read_meters()
        self._balance_flows()
        self._find_temps()
        self._warm = self._find_warm()

    def header(self, node: str) -> str:
        """The node that stands for the header to which a row's or a unit's pipe leads."""
        return _root(self._header, _root(self._same, node))

    def net(self, node: str) -> str:
        """The node that stands for all the headers that mains join to one another."""
        return _root(self._net, self.header(node))

    def owner(self, node: str) -> str | None:
        """The mains or the coolant loop that a header belongs to."""
        return self._owners.get(node) or self._owners.get(self._loop(node))

    def side(self, node: str) -> str:
        """Whether it is "supply" or "return" water."""
        return "return" if self.net(node) in self._warm else "supply"

    def at(self, node: str, flow: Value = None) -> Water:
        """The water at a node."""
        return Water(flow, self._temp.get(_root(self._same, node)), self._loop(node))

    def ways(self, name: str) -> list[Way]:
        """One for each of a unit's ports that is piped."""
        unit, found = self.graph.units[name], []
        for link in (unit.roles[port] for port in unit.kind.ports if port in unit.roles):
            _, _, port, start, end = self._links[link]
            if port == "link" and "valve" in unit.roles:
                start = self._links[f"{unit.roles['valve']}.link"].start
            flow, first, last = self._flow.get(link), self.at(start).temp, self.at(end).temp
            entering, leaving = self._entering.get(link, first), self._leaves(link, True)
            if unit.kind.kind in ("tank", "bypass") and flow is not None:
                back = self.sum([(-1, flow)])
                entering = _known(self.mix([(flow, first), (back, self._backs(link))]), first)
                leaving = self.mix([(flow, leaving), (back, last)])
            leaving = _known(leaving, last if self._alike(end) else None)
            waters = (Water(flow, temp, self._loop(start)) for temp in (entering, leaving))
            found.append(Way(start, end, *waters))
        return found

    def is_private(self, node: str) -> bool:
        """Whether it only leads from one unit to one other."""
        return len(self._into[node]) == len(self._out_of[node]) == 1

    def is_on_ring(self, node: str) -> bool:
        """Whether a row's supply comes from a ring main."""
        return node in self._header and self.header(node) in self._rings

    def design(self, loop: str) -> dict[str, Any]:
        """A loop's name, and its supply and return temperatures at the design point [°C]."""
        plant, graph, of = self._sizes.plant, self.graph, self._sizes.of
        owner = self._owners.get(loop)
        place = graph.of_kind(Fluids).index(loop)
        supply, rise = float(plant.data[Fluids].supply_temp[0, place]), _USUAL_RISE
        if owner in plant.primary.names:
            rise = plant.design.return_temp[0, plant.primary.names.index(owner)] - supply
        elif owner in plant.secondary.names:
            racks = [n for n in plant.racks.names if graph.units[n].roles.get("fluid") == loop]
            heat = sum(of(name, "power") * of(name, "liquid_fraction") for name in racks)
            flow = sum(of(name, "flow") for name in racks)
            rise = heat / flow / self._rho_cp(loop) if flow else rise
        in_row = owner and graph.units[owner].location.row
        return {
            "name": "coolant" if in_row else loop.partition(":")[0].lstrip("."),
            "supply_temp": round(supply, 1),
            "return_temp": round(supply + max(float(rise), _LEAST_RISE), 1),
        }

    def _loop(self, node: str) -> str:
        return self.graph.units[node].roles["fluid"]

    def _rho_cp(self, loop: str) -> float:
        place = self.graph.of_kind(Fluids).index(loop)
        return float(self._sizes.plant.data[Fluids].rho_cp[0, place])

    def _read_links(self) -> None:
        """The mains past a hall's rows hold no water, so all their tees count as one node."""
        units, links, self._rings = self.graph.units, {}, set[str]()
        for name in self.graph.ports:
            unit, _, port = name.rpartition(".")
            ends = units[name].roles["start"], units[name].roles["end"]
            if units[unit].kind.kind != "main":
                links[name] = _Link(unit, units[unit].kind.kind, port, *ends)
            elif not _join(self._same, ends[1], ends[0]):
                self._rings.add(_root(self._same, ends[0]))
        for name, link in links.items():
            start, end = _root(self._same, link.start), _root(self._same, link.end)
            self._links[name] = link = link._replace(start=start, end=end)
            self._out_of[start].append(name)
            self._into[end].append(name)
            has = {point.name for point in getattr(units[link.unit].kind, "points", ())}
            usual = _USUAL if link.port in ("link", "hot") else ("", "", "")
            points = _POINTS.get((link.kind, link.port), usual)
            for found, point in zip(
                (self._flow, self._entering, self._leaving), points, strict=True
            ):
                if point in has:
                    found[name] = f"{link.unit}.{point}"
            if "ladder" in units[link.unit].roles:
                is_supply = link.unit.endswith("supply_pipe")
                _join(self._header, *((end, start) if is_supply else (start, end)))

    def _read_meters(self) -> None:
        graph = self.graph
        for name in (*graph.of_kind(Primary), *graph.of_kind(RowLoops)):
            roles = graph.units[name].roles
            supply, back = (self._links[roles[f"{way}_pipe"]] for way in ("supply", "return"))
            self._flow[roles["supply_pipe"]] = f"{name}.flow"
            self._leaving[roles["return_pipe"]] = f"{name}.return_temp"
            self._owners.setdefault(roles["fluid"], name)
            self._owners |= {supply.end: name, back.start: name}
            if graph.units[name].kind is Primary:
                self._temp.setdefault(supply.start, f"{name}.supply_temp")
                self._leaving[roles["supply_pipe"]] = f"{name}.supply_temp"
                _join(self._net, supply.end, supply.start)
                _join(self._net, back.start, back.end)
            else:
                self._leaving[roles["supply_pipe"]] = f"{name}.supply_temp"
                _join(self._header, supply.start, supply.end)
                for start in (back.start, self._links[roles["link"]].start):
                    _join(self._header, start, back.end)

    def _balance_flows(self) -> None:
        """Where only one flow at a node is unknown, it makes up the rest; or else a bank does.

        Nodes with few links go first, so that a small flow is not the difference of large ones.
        """
        nodes = sorted({*self._into, *self._out_of}, key=lambda n: (len(self._touching(n)), n))
        stuck = 0
        while stuck < 2:
            before = len(self._flow)
            for node in nodes:
                signs = self._touching(node)
                unknown = [name for name in signs if name not in self._flow]
                if len(unknown) == 1 or (stuck and self._is_bank(unknown)):
                    known = signs.keys() - unknown
                    rest = self.sum((-signs[unknown[0]] * signs[n], self._flow[n]) for n in known)
                    self._flow |= zip(unknown, self._shares(unknown, rest), strict=True)
            stuck = stuck + 1 if len(self._flow) == before else 0

    def _is_bank(self, names: list[str]) -> bool:
        alike = {self._links[name][1:] for name in names}
        return len(alike) == 1 and alike.pop()[:2] in _SHARING

    def _shares(self, names: list[str], flow: Value) -> list[Value]:
        """Of a flow, among links in parallel: each as 1 / √resistance."""
        if len(names) == 1:
            return [flow]
        places, links = self.graph.of_kind(Links), [self._links[name] for name in names]
        resistance = self._sizes.plant.data[Links].resistance[0]
        ease = np.array([resistance[places.index(name)] for name in names]) ** -0.5
        shares = (ease / ease.sum()).round(5).tolist()
        if links[0].kind != "chiller":
            return [self.sum([(share, flow)]) for share in shares]
        # The evaporator's flow shows how far the valves are open. With none, all count as open.
        weights = []
        for share, (unit, *_) in zip(shares, links, strict=True):
            opening = round(1e3 * share * self._sizes.of(unit, "resistance") ** 0.5)
            weights.append(self.sum([(opening, f"{unit}.flow"), (share, flow)]))
        total = self.sum((1, weight) for weight in weights)
        return [self.add("ratio", (flow, self.add("ratio", (total, w)))) for w in weights]

    def _touching(self, node: str) -> dict[str, int]:
        return dict.fromkeys(self._into[node], 1) | dict.fromkeys(self._out_of[node], -1)

    def _find_temps(self) -> None:
        """A less direct rule is used only when those before it can settle no more."""
        rules: list[Callable[[str], Value]] = [self._mixed, self._taken, self._heated, self._passed]
        nodes, tried = sorted({*self._into, *self._out_of}), 0
        while tried < len(rules):
            found = ((node, rules[tried](node)) for node in nodes if node not in self._temp)
            new = {node: temp for node, temp in found if temp is not None}
            self._temp |= new
            tried = 0 if new else tried + 1

    def _mixed(self, node: str) -> Value:
        """From what flows in, which a tank or a decoupler may do backwards."""
        alone = len(self._into[node]) == 1
        streams = [(self._flow.get(n), self._leaves(n, not alone)) for n in self._into[node]]
        for name in self._out_of[node]:
            if self._links[name].kind in ("tank", "bypass"):
                streams.append((self.sum([(-1, self._flow.get(name))]), self._backs(name)))
        return self.mix(streams)

    def _taken(self, node: str) -> Value:
        """From the units that take water from it, and measure that."""
        streams = [(self._flow.get(n), self._entering.get(n)) for n in self._out_of[node]]
        streams = [each for each in streams if each[1]]
        return _known(self.mix(streams), streams[0][1] if streams else None)

    def _heated(self, node: str) -> Value:
        """From the heat of like units that are all in parallel."""
        if not self._alike(node):
            return None
        flow = self.sum((1, self._flow.get(name)) for name in self._out_of[node])
        return self._after_heat(self._into[node], flow)

    def _passed(self, node: str) -> Value:
        """From beyond a pump or a pipe that takes water from it, or else from that pipe's meter."""
        for name in self._out_of[node]:
            if (link := self._links[name]).kind in _PLAIN:
                beyond = self._temp.get(link.end) if self._alike(link.end) else None
                if (temp := self._leaving.get(name, beyond)) is not None:
                    return temp
        return None

    def _alike(self, node: str) -> bool:
        """Whether all that flows to a node comes through one kind of unit."""
        return len({self._links[name][1:3] for name in self._into[node]}) == 1

    def _leaves(self, name: str, by_heat: bool) -> Value:
        """The temperature of what leaves a link."""
        link, roles = self._links[name], self.graph.units[self._links[name].unit].roles
        if name in self._leaving:
            return self._leaving[name]
        if link.kind in _UNHEATED:
            return self._temp.get(link.start)
        if (link.kind, link.port) == ("cdu", "link"):
            return self.sum([(1, self._temp.get(link.start)), (1, f"{roles['valve']}.delta_t")])
        return self._after_heat([name], self._flow.get(name)) if by_heat else None

    def _backs(self, name: str) -> Value:
        """The temperature of what leaves a tank or a decoupler at its inlet."""
        link = self._links[name]
        return f"{link.unit}.temp_10" if link.kind == "tank" else self._temp.get(link.end)

    def _after_heat(self, names: list[str], flow: Value) -> Value:
        links = [self._links[name] for name in names]
        first = links[0]
        points, before = _HEAT.get((first.kind, first.port)), self._temp.get(first.start)
        if not points or None in (flow, before) or any(n.start != first.start for n in links):
            return None
        heat = self.sum(
            (sign, f"{n.unit}.{point}") for n in links for point, sign in points.items()
        )
        kelvin = round(1e6 / self._rho_cp(self._loop(first.start)), 5)  # for each kW in a L/s
        after = self.sum([(1, before), (kelvin, self.add("ratio", (heat, flow)))])
        if first.kind == "aisle":  # its metal still takes heat as its water stops
            return self.add("least", (after, f"{first.unit}.hot_temp"))
        return after

    def _find_warm(self) -> set[str]:
        """The nets between the loads and the coolers."""
        onward, starts = defaultdict(list), []
        for link in self._links.values():
            if (link.kind, link.port) not in _COOLERS:
                onward[link.start].append(link.end)
                if link.kind not in _UNHEATED and link.kind not in ("pipe", "sink"):
                    starts.append(link.end)
        return {self.net(node) for node in reached("", onward | {"": starts}) - {""}}


def _known(value: Value, otherwise: Value) -> Value:
    return otherwise if value is None else value


def _root(parents: dict[str, str], node: str) -> str:
    while node in parents:
        node = parents[node]
    return node


def _join(parents: dict[str, str], node: str, other: str) -> bool:
    """Let `other` stand for `node` too. Returns whether they were apart."""
    node, other = _root(parents, node), _root(parents, other)
    if node != other:
        parents[node] = other
    return node != other
