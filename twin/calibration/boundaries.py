"""The flow and the temperature that reach any unit, from the sensors that are logged round it.

A flow is that of a link's own meter, or else follows from the other meters, since water is
conserved. A temperature is that of the nearest sensors upstream.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from plant.base.arrays import TINY, Array
from plant.plant import Plant
from plant.points.point_list import PointList
from twin.calibration.logs import Logs
from twin.calibration.signals import ONE, UNKNOWN, Signal, mean, total

_PLATES = {"hot": ("flow", "entering_temp", "leaving_temp")}
_PLATES["cold"] = ("cold_flow", "cold_entering_temp", "cold_leaving_temp")
# For each kind, the role of each link that it meters: the points of its flow, inlet and outlet.
_SENSORS: dict[str, dict[str, tuple[str, str, str]]] = {
    "primary": {"supply_pipe": ("flow", "supply_temp", ""), "return_pipe": ("", "", "return_temp")},
    "secondary": {
        "link": ("flow", "", ""),
        "supply_pipe": ("", "", "supply_temp"),
        "return_pipe": ("", "", "return_temp"),
    },
    "chiller": {
        "link": ("flow", "entering_temp", "leaving_temp"),
        "condenser": ("", "condenser_temp", ""),
    },
    "pipe": {"link": ("flow", "entering_temp", "leaving_temp")},
    "load_bank": {"link": ("flow", "entering_temp", "leaving_temp")},
    "source": {"link": ("flow", "", "temp")},
    "sink": {"link": ("flow", "temp", "")},
    "tower": {"link": ("", "", "leaving_temp")},
    "dry_cooler": {"link": ("", "entering_temp", "")},
    "cdu": {"coolant": ("flow", "return_temp", "supply_temp")},
    "rack": {"link": ("flow", "inlet_temp", "outlet_temp")},
    "crah": {"link": ("coil_flow", "", "leaving_temp")},
    "aisle": {"link": ("coil_flow", "", "")},
    **dict.fromkeys(("exchanger", "economizer"), _PLATES),
    **{kind: {"link": ("flow", "", "")} for kind in ("pump", "tank", "valve", "water_valve")},
}
_FLOW, _INLET, _OUTLET = range(3)
# Water leaves these as it entered, to within a sensor's error.
_PASSIVE = ("pump", "evap_pump", "valve", "water_valve", "control_valve", "check_valve", "bypass")
# Two flow meters that are each within 2% may disagree by this share, with their noise.
_METERS_DISAGREE = 0.06


class Building:
    """One building's logged points, by the names that its graph has."""

    def __init__(self, points: PointList, nameplate: Plant, logs: Logs, index: int) -> None:
        self.index, self.graph, self.units = index, points.graph, points.graph.units
        self._points, self._nameplate, self._logged = points, nameplate, logs.series.keys()
        self._signals: dict[str, Signal] = {}

    def name(self, unit: str, point: str = "") -> str:
        """The full name of a unit, or of one of its points."""
        of_site = self.units[unit].location.level == "site"
        letter = "site" if of_site else self._points.buildings[self.index]
        return letter + unit + f".{point}" * bool(point)

    def kind(self, unit: str) -> str:
        """The word for its kind."""
        return self.units[unit].kind.kind

    def of_kind(self, *kinds: str) -> list[str]:
        """The units of these kinds."""
        return [n for kind in kinds for n in self.graph.of_kind(self._points.kinds[kind])]

    def role(self, unit: str, role: str) -> str:
        """The unit that fills a role, or nothing."""
        return self.units[unit].roles.get(role, "") if unit else ""

    def place(self, unit: str) -> tuple[int, int]:
        """Where it is in an array that is shaped (building, unit)."""
        return self.index, self._points.places[self.name(unit)][2]

    def key(self, unit: str, name: str) -> float:
        """One of its constants, as the site gives it."""
        return float(getattr(self._nameplate.equipment[self.kind(unit)].p, name)[self.place(unit)])

    def point(self, unit: str, point: str) -> Signal:
        """One of its points, whatever its role in the map."""
        if not (unit and point) or (name := self.name(unit, point)) not in self._logged:
            return UNKNOWN
        return self._signals.setdefault(name, Signal.point(name))

    def weather(self, point: str) -> Signal:
        """The site's."""
        return self.point(self.of_kind("weather")[0], point)

    def ends(self, link: str) -> tuple[str, str]:
        """The nodes that it goes from and to."""
        return self.role(link, "start"), self.role(link, "end")

    def parallel(self, link: str) -> list[str]:
        """It, and the links of its kind that join the same two nodes."""
        (start, end), kind = self.ends(link), self.kind(_owner(link))
        alike = (each for each in self._leaving[start] if self.kind(_owner(each)) == kind)
        return [each for each in alike if self.ends(each)[1] == end]

    def banks(self, kind: str) -> list[tuple[str, ...]]:
        """A kind's units, in the sets that are piped in parallel."""
        links = (self.role(unit, "link") for unit in self.of_kind(kind))
        found = (tuple(map(_owner, self.parallel(link))) for link in links if link)
        return list(dict.fromkeys(found))

    def flow(self, link: str) -> Signal:
        """Through a link [m³/s]."""
        if own := self._sensor(link, _FLOW):
            return own
        if len(group := self.parallel(link)) == 1:
            return self.flow_of(group)
        weights = list(map(self._weight, group))
        if not all(weights):
            return UNKNOWN
        of_others = (
            Signal.of(_per, self._sensor(other, _FLOW), weight)
            for other, weight in zip(group, weights, strict=True)
            if not weight.sources
        )
        for_each = mean(of_others) or Signal.of(_per, self.flow_of(group), total(weights))
        return Signal.of(np.multiply, for_each, weights[group.index(link)])

    def flow_of(self, group: Sequence[str]) -> Signal:
        """Through links in parallel, together. Only a tank's may be a difference of meters."""
        start, end = self.ends(group[0])
        sides = self._crossing(start, end, group), self._crossing(end, start, group)[::-1]
        for adds, takes in sorted(sides, key=lambda side: len(side[0] + side[1])):
            if adds and not takes:
                return total(adds)
            if adds and self.kind(_owner(group[0])) == "tank":
                return Signal.of(_shortfall, total(adds), total(takes))
        return total(self._sensor(link, _FLOW) for link in group)

    def entering(self, link: str) -> Signal:
        """The water that enters a link [°C]. A load has that of its mains, as if without delay."""
        owner = _owner(link)
        if own := self._sensor(link, _INLET):
            return own
        kind = self.units[owner].kind
        if link == self.role(owner, getattr(kind, "load_port", "")) and (
            getattr(kind, "is_load", False) or self.kind(owner) in ("rack", "cdu")
        ):
            mains = self.role(owner, "mains") or self.role(owner, "secondary")
            while mains and not self.point(mains, "supply_temp"):
                mains = self.role(mains, "parent")
            if mains:
                return self.point(mains, "supply_temp")
        return self.arriving(self.ends(link)[0], frozenset(self.parallel(link)))

    def arriving(self, node: str, seen: frozenset[str]) -> Signal:
        """The water at a node [°C], which does not come by the links that have been `seen`."""
        for link in self._leaving[
            node
        ]:  # other sensors stand in dead water while their unit is off
            if self.kind(_owner(link)) == "primary.pipes" and (found := self._sensor(link, _INLET)):
                return found
        links = [link for link in self._reaching[node] if link not in seen]
        temps = [self._leaving_temp(link, seen | {*links}) for link in links]
        if len({each.sources for each in temps}) == 1:
            return temps[0]
        if not (temps and all(temps)):
            return UNKNOWN
        return Signal.of(_mixed, *temps, *map(self.flow, links))

    def can_reverse(self, link: str) -> bool:
        """Whether something beside it, and short of the mains, can send water back through it."""
        (start, end), beside = self.ends(link), set(self.parallel(link))
        found, edge = {start}, [start]
        while edge:
            links = (n for n in self._leaving[edge.pop()] if n not in beside)
            fresh = {self.ends(n)[1] for n in links if "pipes" not in self.kind(_owner(n))} - found
            found |= fresh
            edge += fresh
        return end in found

    def _leaving_temp(self, link: str, seen: frozenset[str]) -> Signal:
        kind, own = self.kind(_owner(link)), self._sensor(link, _OUTLET)
        if not own and (kind in _PASSIVE or (kind == "pipe" and not self.graph.ports[link].holds)):
            return self._sensor(link, _INLET) or self.arriving(self.ends(link)[0], seen)
        return own

    def _sensor(self, link: str, which: int) -> Signal:
        unit, points = self._meters.get(link, ("", ("", "", "")))
        return self.point(unit, points[which])

    def _weight(self, link: str) -> Signal:
        """What its share of a flow goes by, unless a valve of its own decides that."""
        unit = _owner(link)
        match self.kind(unit):
            case "tank":
                volume, is_open = self.key(unit, "volume"), self.point(unit, "in_service") or ONE
                return Signal.of(lambda on: volume * (on > 0.5), is_open)
            case "cdu" if link == self.role(unit, "coolant"):
                rated = self.key(unit, "rated_flow")
                return Signal.of(lambda on: rated * (on > 0.5), self.point(unit, "running"))
        return UNKNOWN

    def _crossing(
        self, node: str, other: str, group: Sequence[str]
    ) -> tuple[list[Signal], list[Signal]]:
        """The meters into and out of all that no meter parts from a node, unless `other` is so."""
        inside, edge = {node}, [node]
        metered: list[str] = []
        while edge and other not in inside:
            at = edge.pop()
            for link in (*self._reaching[at], *self._leaving[at]):
                if link in group:
                    continue
                if self._sensor(link, _FLOW):
                    metered.append(link)
                elif fresh := set(self.ends(link)) - inside:
                    inside |= fresh
                    edge += fresh
        if other in inside:
            return [], []
        into, out = (
            [self._sensor(n, _FLOW) for n in metered if self.ends(n)[far] not in inside]
            for far in (0, 1)
        )
        return into, out

    @cached_property
    def _meters(self) -> dict[str, tuple[str, tuple[str, str, str]]]:
        return {
            self.role(unit, role): (unit, points)
            for kind, roles in _SENSORS.items()
            for unit in self.of_kind(kind)
            for role, points in roles.items()
            if self.role(unit, role)
        }

    @cached_property
    def _leaving(self) -> dict[str, list[str]]:
        return self._links_by(0)

    @cached_property
    def _reaching(self) -> dict[str, list[str]]:
        return self._links_by(1)

    def _links_by(self, end: int) -> dict[str, list[str]]:
        """The tanks' own bypass is left out, since it is shut while any of them is open."""
        shut = {self.role(self.role(tank, "bypass"), "link") for tank in self.of_kind("tank")}
        found = defaultdict[str, list[str]](list)
        for link in self.graph.ports:
            found[self.ends(link)[end]] += [link] * (link not in shut)
        return found


def _owner(link: str) -> str:
    return link.rpartition(".")[0]


def _per(flow: Array, weight: Array) -> Array:
    return flow / (weight + TINY)


def _mixed(*values: Array) -> Array:
    """Streams' temperatures, and then their flows."""
    temps, flows = np.split(np.array(values), 2)
    flows = np.maximum(flows, 0.0) + TINY
    return (temps * flows).sum(axis=0) / flows.sum(axis=0)


def _shortfall(drawn: Array, given: Array) -> Array:
    """What the tanks make up. Over hours, meters that disagree would seem to drain a full tank."""
    short = drawn - given
    return np.where((short > 0) & (short < _METERS_DISAGREE * drawn), 0.0, short)
