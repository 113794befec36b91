"""What a site's equipment can be called, from its own names and its place in the graph."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from plant.points.point_list import PointList
from plant.solver.graph import Unit
from twin.mapping.patterns import Pattern, patterns
from twin.mapping.vocabulary import FLUIDS, TAGS
from twin.mapping.words import Word, chunks, spelling

# The tag by which a name refers to a kind, where that is not the kind's own. These have none:
# the IT and the loops are known by what is said of them.
_SUBJECTS = {"evap_pump": "pump", "room": "aisle", "cooling_ups": "ups", "control_valve": "valve"}
_SUBJECTS |= dict.fromkeys(("primary", "secondary", "it", "power", "fill"), "")
# What else may be said of a kind, wherever it stands.
_QUALIFIERS = {
    **dict.fromkeys(("it", "power", "weather"), "?facility"),
    "chiller": "?evaporator ?chilled ?primary",
    "evap_pump": "?evaporator ?chilled ?primary ?chiller",
    "tower": "?condenser",
    "cooling_ups": "mechanical/cooling",
    "ups": "?it",
    "secondary": "coolant ?secondary ?header",
    "cdu": "?coolant ?secondary",
    "rack": "?coolant",
    "economizer": "?exchanger",
}
_IN_ROWS = ("rack", "cdu", "aisle", "secondary", "valve")


class Member(NamedTuple):
    unit: str
    """Whose points are meant, such as "A.evap_pump01"."""
    called: str
    """The unit that is named, such as that pump's chiller."""
    ids: tuple[str, ...]
    """What follows the word for its kind: ("1",) or ("a", "2"). Empty for a lone one."""
    label: str
    building: str


@dataclass
class Target:
    """Units that answer to the same words, and the points that they have."""

    kind: str
    points: list[tuple[str, int, Pattern]]
    """Each point's name, with a pattern and that pattern's place among the point's."""
    shared: bool
    """One source is for them all, as a plant's set point is."""
    is_primary: bool
    """They are pumps that serve the chillers, where others serve the loads."""
    members: list[Member] = field(default_factory=list)
    at: dict[str, list[Member]] = field(default_factory=lambda: defaultdict(list))
    """Those in each building, and in each row or rack."""


class Targets:
    """`by_subject` has them under the tag for their equipment, and `own` the site's own names."""

    def __init__(self, points: PointList) -> None:
        self.points, self.units = points, points.graph.units
        self.own: dict[str, Word] = {}
        self.by_subject = defaultdict[str, list[Target]](list)
        self._found: dict[tuple[str, str, str, str], Target] = {}
        self._loops = {kind: self._loops_with(kind) for kind in ("chiller", "evap_pump")}
        self.condensers = condenser_loops(points)
        self._is_one_row = len({each.location.row for each in points.in_graph("rack")}) == 1
        # The CDU that each valve serves, by the valve's link.
        self._cdus = {
            self.units[unit.roles["valve"]].roles["link"]: name
            for name, unit in self.units.items()
            if unit.kind is points.kinds["cdu"] and "valve" in unit.roles
        }
        for kind in points.kinds:
            for place, unit in enumerate(points.in_graph(kind)):
                self._add_unit(kind, place, unit)

    def _loops_with(self, kind: str) -> set[str]:
        return {unit.roles["loop"] for unit in self.points.in_graph(kind)}

    def _add_unit(self, kind: str, place: int, unit: Unit) -> None:
        subject = _SUBJECTS.get(kind, kind)
        for building, name in zip(self.points.buildings, self.points.units[kind], strict=False):
            full, where = name[place], self.points.where(name[place])
            me = Member(full, full, _ids(full, unit), where.rack or where.row, where.building)
            if kind == "aisle":
                me = me._replace(ids=(str(unit.location.row),))
            if kind == "rack" and self._is_one_row:
                me = me._replace(ids=(str(place + 1),))
            if me.label and kind in _IN_ROWS and re.search(r"\D.*\d", me.label):
                tag = "rack_label" if where.rack else "row_label"
                self.own["".join(chunks(me.label))] = Word(me.label, frozenset([tag]), own=me.label)
            if _is_users_name(full, unit):
                tag = subject or "header"
                tags = TAGS.get(full.lower(), frozenset()) & {"buffer", "bypass"} | {tag}
                self.own[spelling(chunks(full))] = Word(full, tags, own=full, subject=tag)
            self._add(subject, kind, self._qualifiers(kind, unit), me)
            for other, via, qualifiers, called in self._other_ways(kind, unit, me.ids):
                alias = me
                if called:
                    named = building + called
                    alias = me._replace(called=named, ids=_ids(named, self.units[called]))
                self._add(other, kind, qualifiers, alias, via)

    def _qualifiers(self, kind: str, unit: Unit) -> str:
        """The words for the water that it is in, and for its duty."""
        if kind not in ("primary", "pump", "tank", "fill", "control_valve"):
            return _QUALIFIERS.get(kind, "")
        loop = unit.roles["loop"]
        mains = self.units[unit.roles["holds"]] if "holds" in unit.roles else unit
        if loop in self.condensers:
            return "condenser/tower/named ?header"
        others = {each.roles["loop"] for each in self.points.in_graph("primary")} - self.condensers
        warm = loop not in self._loops["chiller"] or others <= self._loops["chiller"]
        chilled = loop in self._loops["chiller"] or not self._loops["chiller"]
        # Where several loops would answer to a word, one that is called by it takes it.
        called = {each: TAGS.get(each.lower(), frozenset()) & FLUIDS for each in others}
        fluids = {"warm"} if warm else set()
        fluids |= {"chilled"} if chilled else set()
        fluids = fluids.difference(*called.values()) | called.get(loop, set()) - {"cw"}
        words = " ".join(
            f"?{tag}" for tag in ("header", *self._duties(kind, unit), *sorted(fluids))
        )
        words += " ?coolant" * (not self.points.units["secondary"].size)
        words += " ?facility !condenser" * (kind == "primary")
        words += " ?evaporator ?chiller" * (kind == "pump" and "?primary" in words and chilled)
        words += " ?buffer" * (kind == "tank")
        words += " ?bypass" * (kind == "control_valve")
        if "parent" in mains.roles:  # a branch, which answers only to its own name
            words += " booster/named" if kind == "pump" else " named"
        return words

    def _duties(self, kind: str, unit: Unit) -> tuple[str, ...]:
        """Where a loop has two sets of pumps, the secondary ones hold its pressure."""
        loop = unit.roles["loop"]
        pumps = (each for each in self.points.in_graph("pump") if each.roles["loop"] == loop)
        holding = {"holds" in each.roles for each in pumps}
        if kind != "pump" or (len(holding) < 2 and loop not in self._loops["evap_pump"]):
            return "primary", "secondary"
        return ("secondary",) if "holds" in unit.roles or len(holding) < 2 else ("primary",)

    def _other_ways(
        self, kind: str, unit: Unit, ids: tuple[str, ...]
    ) -> Iterator[tuple[str, str, str, str]]:
        """The subject, the prefix of the patterns' keys, the qualifiers, and the unit named."""
        if kind == "evap_pump":
            yield "chiller", "", "pump ?evaporator ?chilled ?primary", unit.roles["chiller"]
            yield "chiller", "chiller:", _QUALIFIERS["chiller"], unit.roles["chiller"]
        elif kind == "pump" and (chiller := self._chiller_of(unit, ids)):
            if unit.roles["loop"] in self.condensers:
                yield "chiller", "", "pump condenser", chiller
            elif "primary" in self._duties(kind, unit):
                yield "chiller", "", "pump ?evaporator ?chilled ?primary", chiller
        elif kind == "chiller":
            yield "", "loop:", "chilled ?header ?primary", ""
        elif kind == "tower":
            yield "", "loop:", "condenser ?header", ""
            yield "tower", "loop:", "?condenser", ""
        elif kind == "primary" and unit.roles["loop"] in self.condensers:
            tower, chiller = (self._only(each, unit.roles["loop"]) for each in ("tower", "chiller"))
            yield "tower", "towers:", "?condenser ?header", tower
            if chiller:
                yield "chiller", "condenser:", "condenser", chiller
        elif kind == "economizer" and not self.points.units["exchanger"].size:
            yield "exchanger", "", "?economizer", ""
        elif kind in ("valve", "water_valve") and (cdu := self._cdus.get(unit.roles["link"])):
            yield "cdu", "cdu:", "", cdu
        elif kind == "control_valve" and "protects" in unit.roles:
            yield "", "", "bypass ?valve ?chilled ?header", ""
        elif kind == "fill":
            yield "expansion", "expansion:", "?chilled", ""
        elif kind == "it":
            yield "ups", "ups:", "?it", ""
        elif kind == "power" and self.points.units["utility"].shape[1] < 2:
            yield "utility", "utility:", "", ""
            if self.points.units["transfer_switch"].shape[1] < 2:
                yield "transfer_switch", "transfer_switch:", "", ""

    def _chiller_of(self, pump: Unit, ids: tuple[str, ...]) -> str:
        """The one that a pump follows, or else the one with its number, as in "CH2 CHWP"."""
        names = [
            name
            for name, unit in self.units.items()
            if unit.kind is self.points.kinds["chiller"] and _ids(name, unit) == ids
        ]
        is_alone = (
            len(names) == 1 and pump.roles["loop"] in self._loops["chiller"] | self.condensers
        )
        return pump.roles.get("leader", names[0] if is_alone else "")

    def _only(self, kind: str, loop: str) -> str:
        """The name of the unit of a kind that takes a loop's whole flow, if there is just one."""
        names = [
            name
            for name, unit in self.units.items()
            if unit.kind is self.points.kinds[kind]
            and self.units.get(unit.roles.get("mains", ""), unit).roles["loop"] == loop
        ]
        return names[0] if len(names) == 1 else ""

    def _add(self, subject: str, kind: str, qualifiers: str, member: Member, via: str = "") -> None:
        if (key := (subject, kind, qualifiers, via)) not in self._found:
            said = Pattern.of(f"{qualifiers} ?{subject} ?total ?named")
            found = [
                (point.name, place, said.join(pattern))
                for point in self.points.kinds[kind].points
                for place, pattern in enumerate(patterns(f"{via}{kind}.{point.name}", bool(via)))
            ]
            is_primary = said.allows & {"primary", "secondary"} == {"primary"}
            self._found[key] = Target(kind, found, via == "loop:", is_primary)
            self.by_subject[subject].append(self._found[key])
        self._found[key].members.append(member)
        for place in {member.building, member.label or member.building}:
            self._found[key].at[place].append(member)


def numbered(
    members: list[Member], ids: tuple[str, ...], listed: Collection[tuple[str, ...]]
) -> list[Member]:
    """Those that a number can mean. `listed` has all that the building gives to such equipment.

    One that counts from 0 or A, or has as many with other numbers, is matched in order.
    """
    own = {each.ids for each in members}
    if len(own) < len(members):  # as with WCH-1 and ACH-1
        return members if ids in own else []
    if own == {()}:
        return members if ids == ("1",) or (len(listed) == 1 and ids == ("a",)) else []
    alike = {each[:-1] for each in listed if len(each) == len(ids)}
    if ids not in own and len(ids) > 1 == len(alike) and {len(each) for each in own} == {1}:
        # What all the numbers begin with is a floor or a plant, as in "CH-L1-02".
        return numbered(members, ids[-1:], {each[-1:] for each in listed if len(each) == len(ids)})
    order = sorted(listed, key=lambda each: [part.zfill(9) for part in each])
    if ids in order and order[0] not in own and len(order) <= len(members):
        is_whole = len(order) == len(members) > 1 and own.isdisjoint(order)
        if is_whole or order[0] in (("0",), ("a",)):
            return [members[order.index(ids)]]
    return [each for each in members if each.ids == ids]


def condenser_loops(points: PointList) -> set[str]:
    """The loops that cool chillers' condensers, or take exchangers' heat to towers."""

    def cooling(kind: str) -> set[str]:
        mains = (each.roles["mains"] for each in points.in_graph(kind) if "mains" in each.roles)
        return {points.graph.units[each].roles["loop"] for each in mains}

    towers = {each.roles.get("loop") for each in points.in_graph("tower")}
    return cooling("chiller") | ((cooling("exchanger") | cooling("economizer")) & towers)


def _ids(name: str, unit: Unit) -> tuple[str, ...]:
    if not unit.section.startswith("plant.equipment."):
        return (str(unit.number),) * bool(unit.number)
    parts = chunks(name)[1:]
    return tuple(part.lstrip("0") for part in parts if part.isdigit() or len(part) == 1)


def _is_users_name(name: str, unit: Unit) -> bool:
    """A loop that is called "chw" is better known by what that word means."""
    if "." in name:
        return False
    is_loop = unit.section.startswith("plant.loops.")
    return unit.section.startswith("plant.equipment.") or (is_loop and name.lower() not in TAGS)
