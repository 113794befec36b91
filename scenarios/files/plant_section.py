"""Read the `plant` of a site: its loops, equipment and halls. Every fault is found at once."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from controllers.catalogue import BUILT_IN, PlantControllersSpec
from plant.base.errors import Faults, InputError, quoted, suggest
from plant.base.spec import ASSUMED, AUTO, Spec
from plant.base.spec import key as declare
from plant.cooling.primary import MainsSpec
from plant.cooling.section import SectionSpec
from plant.cooling.valve import USUAL_CDU_VALVE, ValveSpec
from plant.electrical.panel import PanelSpec
from plant.graph.description import (
    Description,
    Entry,
    Hall,
    Loop,
    Names,
    RackGroup,
    RowPlan,
    each_name,
)
from plant.graph.kinds import ON_ONE_LINE, WORDS
from plant.graph.one_line import faults_of
from plant.hall.aisle import AirSpec
from plant.hall.cdu import CduSpec
from plant.hall.layout import HallLayout
from plant.hall.network_rack import NetworkSpec
from plant.hall.rack import ShelvedRackSpec
from plant.hall.row_loop import GallerySpec, SecondarySpec
from scenarios.files.boundary_logs import BoundaryLog, with_logs_read
from scenarios.files.document import MISSING, Node, key_fix, keys_of, merge, validate
from scenarios.files.faults import defer, deferring, distinct, gathering
from scenarios.files.site_spec import Limits

S = TypeVar("S", bound=Spec)

MOST = {"loops": 100, "equipment": 5000, "halls": 100, "rows": 999, "racks in a row": 64}
_MOST_CORDS = 4
_NAME = re.compile(r"[A-Za-z0-9#][A-Za-z0-9#_-]{0,31}")
_TAKEN = ("site", "it", "power", "leaks", "utility", "none", "towers")
ROW_SECTIONS: Mapping[str, type[Spec]] = {
    **{"cdus": CduSpec, "valves": ValveSpec, "secondary": SecondarySpec, "air": AirSpec},
    **{"network": NetworkSpec, "busway": PanelSpec, "limits": Limits},
}
ROW_KEYS = ("count", "racks", "water", "coolant", "feed", "cooling_feed", *ROW_SECTIONS)
HALL_KEYS = ("rows", "sections", "spares", "domain", *ROW_KEYS[1:])
# Those of `air` that say nothing of a row's own coil.
OF_A_ROOM = (
    *("containment", "recirculation", "dew_point", "server_rise", "volume_per_rack"),
    *("thermal_mass_per_rack", "mass_lag", "server_mass_per_rack", "server_effectiveness"),
)


class Count(Spec):
    """The one key of whatever is counted."""

    count: int = declare(1, "How many there are.", None, 0, 999)


@dataclass
class PlantSection:
    """`given` has the keys that each of the `sections` was read from, with its defaults merged."""

    description: Description
    sections: dict[str, Spec]
    given: dict[str, Node]
    open_keys: dict[str, set[str]]
    """Those of each section whose defaults can be written out without changing the plant."""
    amendments: dict[str, Node]
    """The entries that have no `kind`, and so change units that another has made."""
    logs: list[BoundaryLog]
    feeds: dict[str, Node]
    """Where the feed of each part of a row is written, which may be in its hall."""


def read_plant(site: Node, buildings: Names, overridden_feeds: list[Node]) -> PlantSection:
    """A site's `plant`. It raises `Faults` with all that is wrong with its keys."""
    reader = _Reader(site)
    description = reader.describe(buildings, overridden_feeds)
    if reader.faults:
        more = review(description, site, reader.feeds) if reader.is_whole else []
        raise Faults(distinct([*reader.faults, *more]))
    found = reader.sections, reader.given, reader.open_keys, reader.amendments, reader.logs
    return PlantSection(description, *found, reader.feeds)


def review(description: Description, site: Node, feeds: Mapping[str, Node]) -> list[InputError]:
    """The faults of the piping and the one-line. A feed that rows share is faulted once."""
    found: dict[object, InputError] = {}
    for each in faults_of(description):
        node = feeds.get(each.place)
        error = node.error(each.place, each.cause, each.fix) if node else site.locate(each)
        found.setdefault((node.place, each.cause) if node else error, error)
    return list(found.values())


def has_usual_valve(cdus: Node) -> bool:
    """Whether a section of CDUs has a `rated_flow`, and no other key that sizes their valves."""
    nodes = cdus.get("rated_flow"), cdus.get("rated_primary_flow"), cdus.get("valve", "max_flow")
    given = [bool(node) and str(node and node.value).strip().lower() != AUTO for node in nodes]
    return given == [True, False, False]


def without_effect(spec: Spec) -> tuple[str, ...]:
    """The keys of a section that its other keys leave with nothing to do."""
    return () if getattr(spec, "stratified", True) else ("figure_of_merit", "diffuser_flow")


def names_in(node: Node, place: str) -> Names:
    """One name, or a list of them. `--set` gives a list as text with commas."""
    texts = (
        [each.text(place) for each in node.value]
        if isinstance(node.value, list)
        else node.text(place).strip("[]").split(",")
    )
    if not 0 < len(texts) <= _MOST_CORDS:
        raise node.error(place, f"this names {len(texts)} things.", f"Give 1 to {_MOST_CORDS}.")
    return tuple(text.strip() for text in texts)


class _Reader:
    def __init__(self, site: Node) -> None:
        self.site, self.plant = site, site.nearest(["plant"])
        self.faults: list[InputError] = []
        self.is_whole = True
        """Only values are wrong so far, so the piping and the one-line can still be reviewed."""
        self.sections: dict[str, Spec] = {}
        self.given: dict[str, Node] = {}
        self.open_keys: dict[str, set[str]] = {}
        self.amendments: dict[str, Node] = {}
        self.logs: list[BoundaryLog] = []
        self.feeds: dict[str, Node] = {}
        self.loops = self._entries(self.plant, "plant", "loops")
        self.entries = self._entries(self.plant, "plant", "equipment")
        self.halls = self._entries(self.plant, "plant", "halls")
        kinds = (WORDS.get(str(e.nearest(["kind"]).value)) for e in self.entries.values())
        self.needs_feeds = bool(self.halls) or any(
            w and issubclass(w.kind, ON_ONE_LINE) for w in kinds
        )

    @contextmanager
    def _trying(self, only_values: bool = False) -> Iterator[None]:
        """List a fault, and go on with the next part."""
        try:
            yield
        except InputError as error:
            self.is_whole &= only_values
            self.faults.append(error)

    def _entries(self, parent: Node, place: str, name: str) -> dict[str, Node]:
        """The named parts of one section. Too many are refused before any is read."""
        node, place = parent.get(name), f"{place}.{name}"
        found = node.section(place) if node else {}
        if node and len(found) > MOST[name]:
            raise node.error(place, f"there are over {MOST[name]:,}.", "Split the site.")
        return found

    def describe(self, buildings: Names, overridden_feeds: list[Node]) -> Description:
        with self._trying():
            _only(
                self.plant, "plant", ("loops", "equipment", "halls", "controls_feed", "addresses")
            )
            if not self.loops:
                raise self.plant.error("plant", "it has no loops.", 'Add "loops: {chw: {}}".')
        parts: list[list[Any]] = [[], [], []]
        readers = (self.loops, self._loop), (self.entries, self._entry), (self.halls, self._hall)
        for found, (nodes, read) in zip(parts, readers, strict=True):
            for name, node in nodes.items():
                with self._trying():
                    found += filter(None, [read(name, node)])
        loops, equipment, halls = map(tuple, parts)
        rows = [row for hall in halls for row in hall.rows]
        for noun, each in (("equipment", equipment), ("rows", rows)):
            if (count := sum(1 if e.count is None else e.count for e in each)) > MOST[noun]:
                what = "pieces of equipment" if noun == "equipment" else noun
                cause = f"it has {count:,} {what}, and the limit is {MOST[noun]:,}."
                raise self.plant.error("plant", cause, "Split it into several sites.")
        feeds, controls = [], ""
        for node in (
            *overridden_feeds,
            *filter(None, (e.get("feed") for e in self.amendments.values())),
        ):
            with self._trying():
                feeds.append(names_in(node, "feed"))
        with self._trying():
            controls = self._controls_feed(equipment)
        pins = tuple(self._pins(self.plant.get("addresses"), "plant.addresses"))
        return Description(
            buildings, loops, equipment, halls, controls, tuple(dict.fromkeys(feeds)), pins
        )

    def _pins(self, node: Node | None, place: str) -> Iterator[tuple[str, int]]:
        """A name that has dots in it has been read as sections."""
        with self._trying():
            for name, each in node.section(place).items() if node else ():
                if isinstance(each.value, dict):
                    yield from ((f"{name}.{n}", b) for n, b in self._pins(each, f"{place}.{name}"))
                elif re.fullmatch("[0-9]{1,9}", text := each.text(f"{place}.{name}")):
                    yield name, int(text)
                else:
                    cause = f"{quoted(text)} is not a block of addresses."
                    raise each.error(f"{place}.{name}", cause, "Give a whole number, from 0.")

    def _controls_feed(self, equipment: tuple[Entry, ...]) -> str:
        if not (node := self.plant.get("controls_feed")):
            return ""
        upss = [
            n for e in equipment if e.word.endswith("ups") for n, _ in each_name(e.name, e.count)
        ]
        if (name := node.text("plant.controls_feed")) not in upss:
            fix = suggest(name, upss, "UPSs") if upss else "Leave it out."
            raise node.error("plant.controls_feed", f"{quoted(name)} is not a UPS.", fix)
        return name

    def _section(self, model: type[S], node: Node, place: str, *others: str, **known: object) -> S:
        """Check the values of one part. `others` are its further keys, and `known` is settled."""
        unknown = _unknown(node, place, [*others, *(k for k in keys_of(model) if k not in known)])
        values = node.without(*others, *unknown)
        if (flow := values.get("rated_flow")) and flow.is_bundled and has_usual_valve(values):
            values = _with_usual_valve(values, flow)
        known = {name: value for name, value in known.items() if name in keys_of(model)}
        self.given[place] = values.holding(
            Node.of(known, node.place).section("") | values.section("")
        )
        self.open_keys[place] = keys_of(model).keys() - {*others, *known}
        with gathering():
            for error in unknown.values():
                defer(error)
            try:
                self.sections[place] = found = validate(model, self.given[place], place, ".")
            except Faults as faults:  # a misspelt key is the cause of the missing one
                for error in faults.errors:
                    if not (unknown and error.cause == MISSING):
                        defer(error)
        return found

    def _loop(self, name: str, node: Node) -> Loop:
        place = f"plant.loops.{name}"
        _check_name(name, node, place, counted=False)
        driven = any(
            str(each.nearest(["kind"]).value) == "cdu" and self._loop_at(each, "secondary") == name
            for each in self.entries.values()
        )
        fill = node.get("fill", "name")
        own = node.holding(
            node.section(place) | ({"fill": node.nearest(["fill"]).without("name")} if fill else {})
        )
        if driven:
            self._section(GallerySpec, own, place, "controllers", other_load="0 kW", feed="auto")
        elif any(isinstance(each, MainsSpec) for each in self.sections.values()):
            # The building's power meter has its keys in the first loop.
            self._section(
                MainsSpec, own, place, "controllers", meter_correction="100%", meter_delay="0 s"
            )
        else:
            self._section(MainsSpec, own, place, "controllers")
        self._controllers(node, place)
        fill_name = fill.text("name") if fill else f"{name}.{'coolant_' * driven}fill"
        return Loop(name, place, fill_name, getattr(self.sections[place], "ring", False))

    @staticmethod
    def _loop_at(entry: Node, key: str) -> str:
        """The loop of the nodes that a key names."""
        node = entry.get(key)
        first = node.value[0] if node and isinstance(node.value, list) and node.value else node
        return str(first and first.value).strip("[ ").partition(".")[0]

    def _controllers(self, node: Node, place: str) -> None:
        """A loop's amend the site's."""
        if not (own := node.get("controllers")):
            return
        place, of_loops = f"{place}.controllers", [k.kind for k in BUILT_IN if k.of]
        _only(own, place, of_loops)
        for name, keys in own.section(place).items():
            if scan := keys.get("scan"):
                cause = "every loop is scanned at the same times."
                raise scan.error(f"{place}.{name}.scan", cause, f"Set controllers.{name}.scan.")
        common = self.site.get("controllers") or own.holding({})
        common = common.holding({k: v for k, v in common.section("").items() if k in of_loops})
        self.sections[place] = validate(PlantControllersSpec, merge(common, own), place, ".")

    def _entry(self, name: str, node: Node) -> Entry | None:
        place = f"plant.equipment.{name}"
        if not (named := node.section(place).get("kind")):
            self.amendments[name] = node
            return None
        _check_name(name, node, place)
        word = re.sub("[- ]", "_", named.text(f"{place}.kind").lower())
        if word not in WORDS:
            cause = f"{quoted(named.value)} is not a kind of equipment."
            raise named.error(f"{place}.kind", cause, suggest(word, WORDS, "kinds"))
        kind, model = WORDS[word], WORDS[word].spec
        is_consumer = "feed" in keys_of(model)
        keys = [*kind.needs, *kind.may_have, *["feed"] * is_consumer]
        joins = {key: names_in(each, f"{place}.{key}") for key in keys if (each := node.get(key))}
        needs_feed = is_consumer and self.needs_feeds and "valve" not in word and word != "bypass"
        for missing in (key for key in (*kind.needs, *["feed"] * needs_feed) if key not in joins):
            with self._trying():
                raise node.error(place, f"it has no {missing}.", _MISSING.get(missing, "Add it."))
        if word == "cdu" and not node.get("capacity"):  # the default is that of one in a rack
            with self._trying(only_values=True):
                raise node.error(place, "it has no capacity.", 'Give that, or a "model".')
        settled = {
            "count": 1,
            "kind": "row" if word == "cdu" else "air_cooled",
            "position": "parallel",
        }
        settled["kind"] = "water_cooled" if "condenser" in joins else settled["kind"]
        if word != "tank":
            del settled["position"]
        if word in ("source", "sink"):
            node, logs = with_logs_read(node, place)
            self.logs += logs
        others = ["kind", "count", *keys, *["controllers"] * (word == "mains")]
        misspelt = node.section(place).keys() - {*others, *keys_of(model)}
        with self._trying(only_values=word not in ("pipe", "mains") and not misspelt):
            self._section(model, self._with_loop(word, node, place), place, *others, **settled)
            self.open_keys[place] -= _NOT_OPEN.get(word, set())
        spec = self.sections.get(place)
        self._controllers(node, place)
        flags = {
            "ring": getattr(spec, "ring", False),
            "holds_water": word == "pipe"
            and any(getattr(spec, k, 0) for k in ("length", "volume")),
            "fixed_speed": word == "pump" and node.get("speed"),
        }
        if flags["fixed_speed"] and "holds" in joins:
            raise node.error(f"{place}.speed", "it holds a pressure.", "Remove one of the two.")
        joins |= {flag: () for flag, is_so in flags.items() if is_so}
        if any(key not in joins for key in kind.needs):
            return None
        return Entry(name, word, place, _count(node, place), tuple(joins.items()))

    def _with_loop(self, word: str, node: Node, place: str) -> Node:
        """A gallery's CDUs, and a branch of mains, have their loop's fluid and set point."""
        loop = self._loop_at(node, {"cdu": "secondary", "mains": "supply"}.get(word, ""))
        if word not in ("cdu", "mains") or loop not in self.loops:
            return node
        fluid = {n: each for n in _FLUID if (each := self.loops[loop].get(n))}
        for name in WORDS[word].of_its_loop:
            if own := node.get(name):
                fix = f"Set plant.loops.{loop}.{name}."
                raise own.error(f"{place}.{name}", "this belongs to its loop.", fix)
        return node.holding(fluid | node.section(place))

    def _hall(self, name: str, node: Node) -> Hall:
        place = f"plant.halls.{name}"
        _check_name(name, node, place, counted=False)
        _only(node, place, HALL_KEYS)
        served = any(
            str(e.nearest(["kind"]).value) in ("crah", "fan_wall")
            and str(e.nearest(["serves"]).value) == name
            for e in self.entries.values()
        )
        common, rows = node.without(*HALL_KEYS[:4]), []
        air = self._section(
            AirSpec,
            common.get("air") or node.holding({}),
            f"{place}.air",
            "feed",
            "water",
            loop="shared",
        )
        for label, row in self._entries(node, place, "rows").items():
            with self._trying():
                _check_name(label, row, f"{place}.rows.{label}")
                _only(row, f"{place}.rows.{label}", ROW_KEYS)
                rows.append(
                    self._row(label, row, common, f"{place}.rows.{label}", air if served else None)
                )
        if not node.get("rows"):
            fix = 'Add, for example, "rows: {R##: {count: 4, racks: {count: 8}}}".'
            raise node.error(place, "it has no rows.", fix)
        entry = None
        if (sections := node.get("sections")) and sections.value is not None:
            count = self._section(SectionSpec, sections, f"{place}.sections", "name").count
            names = named.text("name") if (named := sections.get("name")) else f"{name}.section##"
            entry = Entry(names, "section", f"{place}.sections", count)
        return Hall(name, f"{place}.", tuple(rows), entry, *_spares_and_domain(node, place, rows))

    def _row(self, name: str, own: Node, common: Node, place: str, room: AirSpec | None) -> RowPlan:
        """Its hall's keys are its defaults."""
        row, empty = merge(common, own), own.holding({})
        for key in ("cdus", "valves"):
            _refuse_clash(common.get(key), own.get(key), f"{place}.{key}")
        racks = []
        with gathering():
            for at, each in _rack_groups(own, common, place):
                with deferring():
                    racks.append(self._racks(each, row, at))
            limits = merge(self.site.get("limits") or empty, row.get("limits") or empty)
            for key, model in ROW_SECTIONS.items():
                node = limits if key == "limits" else row.get(key) or empty
                others = ["feed"] * ("feed" in keys_of(model)) + ["water"] * (key == "air")
                if key == "cdus" and node.get("valve"):
                    node = node.holding(
                        node.section(key) | {"valve": node.nearest(["valve"]).without("feed")}
                    )
                settled = {"loop": "shared"} if key == "air" else {}
                with deferring():
                    self._section(model, node, f"{place}.{key}", *others, **settled)
        if not 0 < (count := sum(each.count for each in racks)) <= MOST["racks in a row"]:
            fix = f"Give 1 to {MOST['racks in a row']}."
            raise own.error(f"{place}.racks", f"the row has {count} racks.", fix)
        joins = {k: names_in(n, f"{place}.{k}") for k in ("water", "coolant") if (n := row.get(k))}
        if own.get("water") and not own.get("coolant"):
            joins.pop("coolant", None)
        if coil := row.get("air", "water"):
            joins["air"] = names_in(coil, f"{place}.air.water")
        elif room:
            self._refuse_coil_keys(row, place, room)
        cdus = self.sections[f"{place}.cdus"]
        row_cdus = cdus.lookup("count") * (cdus.lookup("kind") == "row")
        liquid, network = any(each.liquid for each in racks), bool(row.get("network"))
        needed = {
            **{"valves": liquid, "cdus": liquid and "coolant" not in joins, "network": network},
            **{"air": "air" in joins or not room, "secondary": liquid and row_cdus},
        }
        if not network:  # it has one only if it says so
            del self.given[f"{place}.network"]
        needed["cdus.valve"] = needed["cdus"] and row_cdus
        joins |= self._feeds(row, place, [key for key, is_so in needed.items() if is_so])
        return RowPlan(
            name,
            f"{place}.",
            tuple(racks),
            _count(own, place),
            tuple(joins.items()),
            row_cdus,
            network,
        )

    def _feeds(self, row: Node, place: str, sections: list[str]) -> dict[str, Names]:
        """IT is on the row's `feed`, and its cooling on `cooling_feed`, unless a section says."""
        found = {}
        for key in ("feed", "cooling_feed"):  # so that a fault is told at the key that has it
            if node := row.get(key):
                names_in(node, f"{place}.{key}")
        for key in sections:
            usual = row.get("feed" if key in ("network", "secondary") else "cooling_feed")
            given = row.get(*key.split("."), "feed"), row.get(key.partition(".")[0], "feed"), usual
            node = next((each for each in given if each and each.value != AUTO), None)
            if node is None and key in ("valves", "secondary"):
                node = row.get("feed") or row.get("racks", "feed")
            if node is None and key not in ("valves", "secondary"):
                noun = "fans" if key == "air" else key.partition(".")[0]
                feed = "feed" if key == "network" else "cooling_feed"
                fix = f'Give the row or its hall a "{feed}".'
                raise row.error(place, f"nothing feeds its {noun.replace('cdus', 'CDUs')}.", fix)
            if node:
                self.feeds[f"{place}.{key}.feed"] = node
                found["fans" if key == "air" else key] = names_in(node, f"{place}.{key}.feed")
        return found

    def _racks(self, node: Node, row: Node, place: str) -> RackGroup:
        spec = self._section(ShelvedRackSpec, node, place, "count", "feed")
        if not (spec.liquid_fraction or node.get("gpus")):  # the defaults are an NVL72's
            node = merge(Node.of({"gpus": "0", "gpu_fraction": "1%"}, node.place), node)
            self._section(ShelvedRackSpec, node, place, "count", "feed")
        if not node.get("count"):
            raise node.error(place, "it does not say how many racks.", 'Add "count: 8".')
        if not (feed := node.get("feed") or row.get("feed")):
            raise node.error(
                place, "nothing feeds these racks.", 'Give the row or its hall a "feed".'
            )
        self.feeds[f"{place}.feed"] = feed
        feeds = names_in(feed, f"{place}.feed")
        return RackGroup(_count(node, place) or 0, place, spec.liquid_fraction > 0, feeds)

    def _refuse_coil_keys(self, row: Node, place: str, room: AirSpec) -> None:
        """A row that has its room's air has no coil, and no air of its own, to describe."""
        own, usual = self.sections[f"{place}.air"], AirSpec.model_validate({})
        for name in AirSpec.model_fields:
            if getattr(own, name) != getattr(room if name in OF_A_ROOM else usual, name):
                cause = "CRAHs cool this row, so this would have no effect."
                fix = (
                    "Set it for the whole hall."
                    if name in OF_A_ROOM
                    else "Set it on the CRAHs, or give the row a coil by air.water."
                )
                raise row.nearest(["air", name]).error(f"{place}.air.{name}", cause, fix)


_FLUID = "supply_temp", "glycol", "glycol_type"
_NOT_OPEN = {"pump": {"speed"}, "cdu": {*_FLUID}, "mains": {*_FLUID}}
_MISSING = {
    "from": 'Say where its water comes from, as in "from: chw.return".',
    "to": 'Say where its water goes, as in "to: chw.supply".',
    "feed": 'Say what powers it, as in "feed: MSB-A" or "feed: utility".',
    "serves": "Name the hall whose air it cools.",
    "with": "Name its chiller.",
    "standby": "Name its other supply, such as a generator.",
    "between": "Name two boards, as in [MSB-1, MSB-2].",
    **dict.fromkeys(
        ("primary", "secondary", "hot", "cold", "supply", "return"),
        "Give the nodes that its water comes from and goes to, as in [chw.supply, chw.return].",
    ),
}


def _unknown(node: Node, place: str, known: Collection[str]) -> dict[str, InputError]:
    """Each key that is not known, with its fault."""
    return {
        name: each.error(f"{place}.{name[:60]}", "there is no such key.", key_fix(name, known))
        for name, each in node.section(place).items()
        if name not in known
    }


def _only(node: Node, place: str, known: Collection[str]) -> None:
    """Refuse every key that is not known."""
    if errors := _unknown(node, place, known):
        raise Faults([*errors.values()])


def _with_usual_valve(cdus: Node, rated_flow: Node) -> Node:
    """It is written out with the model's keys, so that a stored run keeps it."""
    size = replace(rated_flow, value=USUAL_CDU_VALVE, source=ASSUMED)
    valve = cdus.get("valve") or cdus.holding({})
    if isinstance(valve.value, str | list):  # which is refused with its other faults
        return cdus
    return merge(cdus, cdus.holding({"valve": valve.holding({"max_flow": size})}))


def _check_name(name: str, node: Node, place: str, counted: bool = True) -> None:
    if not _NAME.fullmatch(name) or ("#" in name and not counted):
        fix = (
            "Use up to 32 letters, digits, - and _." + " # stands for each unit's number." * counted
        )
        raise node.error(place[:80], "this cannot be a name.", fix)
    if name.lower() in _TAKEN:
        raise node.error(place, "every site already has that name.", "Choose another.")


def _count(node: Node, place: str) -> int | None:
    count = node.get("count")
    return (
        validate(Count, node.holding({"count": count}), place, ".").count
        if count and count.value is not None
        else None
    )


def _rack_groups(row: Node, hall: Node, place: str) -> list[tuple[str, Node]]:
    """Each run of like racks in a row, on top of its hall's keys, with its dotted key."""
    usual, own = hall.get("racks") or row.holding({}), row.get("racks") or row.holding({})
    groups = {f"{place}.racks": own}
    if isinstance(own.value, list):
        groups = {f"{place}.racks.{n}": each for n, each in enumerate(own.value, 1)}
    for at, each in groups.items():
        _refuse_clash(usual, each, at)
    return [(at, merge(usual, each)) for at, each in groups.items()]


def _refuse_clash(usual: Node | None, own: Node | None, place: str) -> None:
    """A row's model replaces its hall's model, but may not replace a value that stands alone."""
    if not (usual and own and isinstance(usual.value, dict) and isinstance(own.value, dict)):
        return
    if any(each.source for each in usual.value.values()):
        return
    for name, given in usual.value.items():
        if (model := own.get(name)) and model.source and model.value != given.value:
            cause = (
                f"the hall gives {quoted(given.value)}, and the row's model {quoted(model.value)}."
            )
            fix = f"Give {name} beside that model, or name the model on the hall."
            raise given.error(f"{place}.{name}", cause, fix)


def _spares_and_domain(hall: Node, place: str, rows: list[RowPlan]) -> tuple[int, int]:
    """As the short form's `layout` has them, but of the whole hall."""
    keys = {name: node for name in ("spares", "domain") if (node := hall.get(name))}
    racks = sum(
        g.count * (1 if row.count is None else row.count) for row in rows for g in row.racks
    )
    spec = validate(HallLayout, hall.holding(keys), place, ".")
    if rows and racks and (spares := spec.spares_of(racks)) >= racks:
        raise hall.error(
            f"{place}.spares", f"{spares} spares leave no rack working.", "Give fewer."
        )
    return spec.spares_of(racks), spec.domain
