"""A part of a plant's graph, with boundaries where it was cut from the rest.

Its units keep their kinds, and so their kernels. What fills their other roles, such as the weather
or a CRAH's room, comes along as an idle record whose fields can be set.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, cast

from plant.base.kernels import KERNELS, Stage
from plant.cooling.chiller import Chillers
from plant.cooling.control_valve import CheckValves
from plant.cooling.piping import Piping
from plant.cooling.primary import Mains, Primary, PrimaryPipes
from plant.cooling.pump import Pumps
from plant.cooling.valve import Valves
from plant.graph.build import WEATHER
from plant.hall.aisle import Aisles
from plant.hall.cdu import Cdus
from plant.hall.network_rack import NetworkRacks
from plant.hall.rack import Racks
from plant.hall.room import Crahs
from plant.hall.row_loop import Headers, RowLoops
from plant.rig.replay import Branches, Meters, Tapes
from plant.solver.graph import Graph, reached
from plant.solver.model import Model
from plant.solver.network import Links, Nodes
from plant.solver.records import Port, Table

Terminal = tuple[str, str]
"""A unit of a cut, and a field of it. Roles may lead to the field, as in "weather.dry_bulb"."""

_STEP = [stage for stage in Stage if stage <= Stage.REJECT or stage in (Stage.GAUGE, Stage.PASS)]
_MOVES = Stage.ACTUATE, Stage.RESTRICT
# What may lie between a loop's meters: pipework, and loads whose heat follows from the IT's.
_AT_LOADS = (
    *(PrimaryPipes, Mains, Headers, RowLoops, Piping, CheckValves, Pumps),
    *(Valves, Cdus, Racks, Aisles, Crahs),
)


def flow_in(port: str) -> str:
    """The field of the flow [m³/s] that a port is given."""
    return f"{port}_meter.flow"


def temp_in(port: str, backwards: bool = False) -> str:
    """That of the water [°C] that enters it, or that would if the flow turned round."""
    return f"{port}_{'out' if backwards else 'in'}.leaving_temp"


def in_use(port: str) -> str:
    """That which says whether a load takes a share of its loop's flow."""
    return f"{port}_branch.in_use"


HEAD = "link_in.dp"
"""The field of the head [Pa] of pumps that were cut out together."""


class Cut:
    """Parts of the graph `whole`, which do not touch each other."""

    def __init__(self, whole: Graph) -> None:
        self.whole, self.graph = whole, Graph(added=[Tapes])
        self.originals: dict[str, str] = {}
        """The unit of the plant whose record each of its own starts as."""
        self.seeds: list[tuple[Terminal, Terminal]] = []
        """Fields that start as another field of the plant."""
        self.skips: dict[str, Container[Stage]] = {}

    @cached_property
    def model(self) -> Model:
        """Ask once it is whole."""
        return _PartModel(self.graph, self.skips)

    def add_unit(self, name: str, fields: Container[str]) -> str:
        """One unit, with each port whose flow is among the given `fields`. Returns its name here.

        Its valves and pumps have no say in those flows.
        """
        unit, own = self.whole.units[name], f"{len(self.originals)}:{name}"
        roles, links = dict(unit.roles), {}
        if issubclass(unit.kind, Chillers):  # whatever cools its condenser is given as its air
            roles = {"weather": WEATHER, "link": roles["link"]}
        elif unit.kind in (Racks, Cdus):  # one that shares a rack has a coolant port like any other
            roles = {role: other for role, other in roles.items() if role not in ("rack", "cdu")}
        self._copy(name, own, () if unit.kind is Crahs else (*_MOVES, Stage.METER))
        ports = [p for p in unit.kind.ports if flow_in(p) in fields or temp_in(p) in fields]
        for port in ports:
            link, ends = f"{own}.{port}", (f"{own}.{port}:inlet", f"{own}.{port}:outlet")
            original = roles.pop(port, "")
            holds = bool(original) and self.whole.ports[original].holds
            self.graph.join(own, **{port: self.graph.link(link, *ends, Port(False, True, holds))})
            if original:
                self.originals[link], links[original] = original, link
            elif unit.kind is Racks:
                self.seeds.append(((link, "rho_cp"), (name, "p.rho_cp")))
            way_in, way_out = self._bound(own, port, *ends)
            branch = self._share(self._meter(own, port), own, port)
            self.graph.join(branch, way_in=way_in, way_out=way_out)
        if unit.kind in (Racks, Cdus):
            port = "link" if unit.kind is Racks else "coolant"
            self.seeds.append(((own, flow_in(port)), (name, "flow")))
        else:
            self.skips[own] = () if unit.kind is Crahs else _MOVES
        self._fill_roles(own, roles, links, private=True)
        return own

    def add_bank(self, names: Sequence[str]) -> None:
        """Units in parallel. They share the flow of the first one's `link` by their own laws."""
        first = names[0]
        ends = f"{first}:inlet", f"{first}:outlet"
        for name in names:
            link, port = f"{name}.link", self.whole.units[name].kind.ports["link"]
            self._copy(name, name, ())
            self.graph.join(name, link=self.graph.link(link, *ends, replace(port, drives=False)))
            self.originals[link] = link
            roles = self.whole.units[name].roles
            self._fill_roles(
                name, {r: roles[r] for r in ("weather", "chiller") if r in roles}, {}, True
            )
        way_in, _ = self._bound(first, "link", *ends)
        self.graph.ports[way_in] = Port(regulates=True, holds=True)
        self.graph.add(Branches, f"{first}:branch", link=way_in, meter=self._meter(first, "link"))

    def add_loads(self, mains: str) -> list[str]:
        """All between the meters of some mains, with the coolant loops and the air that it cools.

        The flow and the temperature of `mains` are given to its port `link`, and a coolant loop's
        flow to its ports `link` and `cdus`. Returns the units, or none if they cannot run alone.
        """
        whole, units = self.whole, self.whole.units
        first, last = (units[mains].roles[f"{way}_pipe"] for way in ("supply", "return"))
        circuits = _circuits(whole, mains, first, last)
        links = [link for each in circuits.values() for link in each]
        active = _with_air(whole, {_owner(link) for link in links})
        if not _stands_alone(whole, active, set(links), first, last):
            return []
        for name in active:  # a pump keeps the head of the design point, and so gives its heat
            self._copy(name, name, _MOVES if issubclass(units[name].kind, Pumps | Valves) else ())
        for link in links:
            port, ends = whole.ports[link], _ends(whole, link)
            regulates = port.regulates or link.endswith(".coolant")
            self.graph.link(link, *ends, Port(regulates=regulates, holds=port.holds))
            self.originals |= {each: each for each in (link, *ends)}
        for name in active:
            self._fill_roles(name, units[name].roles, {}, private=False)
        self._bound(mains, "link", _ends(whole, first)[0], _ends(whole, last)[1])
        for owner, own in circuits.items():
            self._share_among(owner, own)
            self.graph.references += [_ends(whole, own[0])[0]] * (owner != mains)
        return active

    def _share_among(self, owner: str, links: list[str]) -> None:
        """Coils take what their own valves ask for, if CDUs are there to take the rest."""
        meter, units = self._meter(owner, "link"), self.whole.units
        loads = [link for link in links if self.whole.ports[link].regulates]
        controlled = {link for link in loads if issubclass(units[_owner(link)].kind, Valves)}
        in_rows = (n for n in self.whole.of_kind(Cdus) if "coolant" in units[n].roles)
        served = {units[n].roles["valve"]: n for n in in_rows}
        for link in loads:
            branch = self._share(meter, _owner(link), "link")
            self.graph.join(branch, cdu=served.get(_owner(link)))
            self.graph.units[branch].values["follows"] = bool(controlled) and link not in controlled
            self.seeds.append(((branch, "weight"), (link, "set_flow")))
        if cdus := [_owner(link) for link in links if link.endswith(".coolant")]:
            meter = self._meter(owner, "cdus")
            self.seeds += [
                ((self._share(meter, n, "coolant"), "weight"), (n, "flow")) for n in cdus
            ]

    def _copy(self, original: str, name: str, skips: Container[Stage]) -> None:
        self.graph.add(self.whole.units[original].kind, name)
        self.originals[name], self.skips[name] = original, skips

    def _fill_roles(
        self, name: str, roles: Mapping[str, str], links: Mapping[str, str], private: bool
    ) -> None:
        for role in _roles_in_a_step(cast(Any, self.graph.units[name].kind)):
            if other := roles.get(role, ""):
                own = links.get(other) or (f"{name}/{role}" if private else other)
                is_water = self.whole.units[other].kind in (Links, Nodes)
                if own not in self.graph.units and not is_water:
                    self._copy(other, own, _STEP)
                self.graph.join(name, **{role: own if own in self.graph.units else None})

    def _bound(self, name: str, port: str, inlet: str, outlet: str) -> tuple[str, str]:
        """Close a circuit by two links, out of which water comes at whatever it is given."""
        outside = f"{name}.{port}:outside"
        way_in = self.graph.link(f"{outside}:in", outside, inlet, Port(holds=True))
        way_out = self.graph.link(f"{outside}:out", outlet, outside, Port(holds=True))
        self.graph.join(name, **{f"{port}_in": way_in, f"{port}_out": way_out})
        self.graph.references.append(outside)
        return way_in, way_out

    def _meter(self, name: str, port: str) -> str:
        meter = self.graph.add(Meters, f"{name}.{port}:meter")
        self.graph.join(name, **{f"{port}_meter": meter})
        return meter

    def _share(self, meter: str, name: str, port: str) -> str:
        branch = self.graph.add(
            Branches, f"{name}.{port}:branch", link=f"{name}.{port}", meter=meter
        )
        self.graph.join(name, **{f"{port}_branch": branch})
        return branch


class _PartModel(Model):
    """It makes no call for a unit in the stages that that `skips`."""

    def __init__(self, graph: Graph, skips: Mapping[str, Container[Stage]]) -> None:
        self._skips = skips
        super().__init__(graph)

    def _calls_of(self, stage: Stage | None, kinds: Sequence[type[Table]]) -> Iterator[Any]:
        for call in super()._calls_of(stage, kinds) if stage in (*_STEP, None) else ():
            names = self.units.get(call.kind, ())
            kept = [
                row
                for row, unit in enumerate(call.units.tolist())
                if not (names and stage in self._skips.get(names[unit], ()))
            ]
            if kept:
                yield call._replace(units=call.units[kept], offsets=call.offsets[kept])


@cache
def _roles_in_a_step(kind: Any) -> list[str]:
    """Those that a kind's kernels take. A pump's own pipework is no part of a cut."""
    kernels = (each for each in KERNELS if each.stage in _STEP and issubclass(kind, each.owner))
    return sorted({role for each in kernels for role in list(each.arguments)[1:]} - {"pipework"})


def _owner(link: str) -> str:
    return link.rpartition(".")[0]


def _ends(graph: Graph, link: str) -> tuple[str, str]:
    return graph.units[link].roles["start"], graph.units[link].roles["end"]


def _piped(graph: Graph) -> list[str]:
    """All links but those of a minimum-flow bypass, which is taken to be shut."""
    return [link for link in graph.ports if "protects" not in graph.units[_owner(link)].roles]


def _onward(graph: Graph, links: Iterable[str]) -> dict[str, list[str]]:
    found = defaultdict[str, list[str]](list)
    for start, end in (_ends(graph, link) for link in links):
        found[start].append(end)
    return found


def _circuits(graph: Graph, mains: str, first: str, last: str) -> dict[str, list[str]]:
    """The links from `first` to `last`, and those of each coolant loop that is cooled there."""
    piped, units = _piped(graph), graph.units
    onward = _onward(graph, (link for link in piped if link != last))

    def beyond(link: str) -> list[str]:
        nodes = reached(_ends(graph, link)[1], onward)
        return [each for each in piped if each == link or units[each].roles["start"] in nodes]

    found = {mains: beyond(first)}
    for roles in (units[_owner(link)].roles for link in found[mains]):
        if "coolant" in roles and roles["secondary"] not in found:
            found[roles["secondary"]] = beyond(roles["coolant"])
    return found


def _with_air(graph: Graph, piped: set[str]) -> list[str]:
    """These units, with the mains that they are part of and whatever gives them its heat."""
    units, found = graph.units, set(piped)
    found |= {units[n].roles["room"] for n in piped if units[n].kind is Crahs}
    found |= {n for n in graph.of_kind(Primary) if units[n].roles["supply_trunk"] in piped}
    found |= {n for n in graph.of_kind(Aisles) if units[n].roles.get("room") in found}
    for name in (*graph.of_kind(Racks), *graph.of_kind(NetworkRacks)):
        if not found.isdisjoint(map(units[name].roles.get, ("aisle", "cdu"))):
            found.add(name)
    return [name for name in units if name in found]


def _stands_alone(graph: Graph, active: list[str], links: set[str], first: str, last: str) -> bool:
    """Whether no other water or air reaches it, and all its water goes through a load."""
    units, inside = graph.units, set(active)
    inner = {_ends(graph, link)[1] for link in links - {last}}
    open_ways = _onward(graph, (link for link in links if not graph.ports[link].regulates))
    return (
        last in links
        and all(issubclass(units[_owner(link)].kind, _AT_LOADS) for link in links)
        and all(link in links for link in _piped(graph) if _ends(graph, link)[1] in inner)
        and all(f"{_owner(link)}.link" in links for link in links)
        and all(n in inside for n in graph.of_kind(Crahs) if units[n].roles["room"] in inside)
        and _ends(graph, last)[0] not in reached(_ends(graph, first)[1], open_ways)
    )
