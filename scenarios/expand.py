"""Write a site in the short form as `plant`, under the same names and with the same results."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from plant.cooling.valve import USUAL_CDU_VALVE
from plant.equipment import FEEDS
from plant.graph.description import Entry, Hall, Joins
from plant.graph.kinds import WORDS
from plant.standard.spec import PlantSpec
from plant.standard.template import FEED_NAMES
from scenarios.files.document import keys_of
from scenarios.files.library import FORMAT
from scenarios.files.overrides import groups_of
from scenarios.files.performance import with_maps_renamed
from scenarios.files.plant_section import has_usual_valve
from scenarios.files.site import Site
from scenarios.files.site_spec import GraphSiteSpec
from scenarios.resolved import Rename, rename_logs, site_document

_FEEDS = dict(zip(FEEDS, FEED_NAMES, strict=True))
# What the graph says in place of these keys.
_SAID = "count", "kind", "position", "feed", "loop"


def expanded(site: Site, rename: Rename) -> dict[str, Any]:
    """What was left to a default or at auto still is. `rename` gives a data file's new name."""
    whole = site_document(site, rename)
    site = replace(site, given=with_maps_renamed(site.given, rename))
    given = site.given.plain()
    dropped = () if site.plant else keys_of(PlantSpec).keys() - keys_of(GraphSiteSpec).keys()
    document: dict[str, Any] = {"format": FORMAT} | {
        k: v for k, v in given.items() if k not in (*dropped, "catalogue")
    }
    if "file" in (document.get("weather") or {}):
        document["weather"]["file"] = whole["weather"]["file"]
    for own in site.own_controllers:
        document["controllers"][own.name] = whole["controllers"][own.name]
    if site.plant:
        rename_logs(document, site.plant, rename)
        return document
    power = document.pop("power", None) or {}
    document |= {"buildings": list(site.spec.buildings), "plant": _Writer(site).plant()}
    if "dropout_voltage" in power:
        document["power"] = {"dropout_voltage": power["dropout_voltage"]}
    if groups := [group.plain() for group in groups_of(site.given)]:
        for keys in (keys for group in groups for keys in group.values()):
            keys.pop("kind", None)
            if "feed" in keys:
                keys["feed"] = _FEEDS.get(keys["feed"], keys["feed"])
        document["overrides"] = groups
    return document


class _Writer:
    def __init__(self, site: Site) -> None:
        self.site, self.description = site, site.spec.describe()

    def plant(self) -> dict[str, Any]:
        (loop,), (hall,) = self.description.loops, self.description.halls
        keys = self._keys(loop.section)
        keys["fill"] = {"name": loop.fill, **(keys.get("fill") or {})}
        return {
            "loops": {loop.name: keys},
            "equipment": {entry.name: self._entry(entry) for entry in self.description.equipment},
            "halls": {hall.name: self._hall(hall)},
            "controls_feed": self.description.controls_feed,
        }

    def _keys(self, section: str) -> dict[str, Any]:
        """Those that the site gives in a section, with its feed if it has one."""
        node, spec = section and self.site.keys_given(section), self.site.spec.section(section)
        keys = {k: v for k, v in ((node and node.plain()) or {}).items() if k not in _SAID}
        return keys | ({"feed": _FEEDS[spec.lookup("feed")]} if hasattr(spec, "feed") else {})

    def _entry(self, entry: Entry) -> dict[str, Any]:
        known = {*keys_of(WORDS[entry.word].spec), "feed"}
        keys = {k: v for k, v in self._keys(entry.section).items() if k in known}
        if entry.word == "generator" and (start := self.site.given.get("power", "generator_start")):
            keys["start_time"] = start.value
        count = {} if entry.count is None else {"count": str(entry.count)}
        return {"kind": entry.word, **count, **_joins(entry.joins), **keys}

    def _hall(self, hall: Hall) -> dict[str, Any]:
        (row,), layout = hall.rows, self._keys("layout")
        joins = _joins(row.joins)
        sections = {
            name: self._keys(name) for name in ("racks", "cdus", "valves", "air", "network")
        }
        sections["air"] |= {"water": joins["air"]} if "air" in joins else {}
        if row.row_cdus:
            sections["cdus"] |= {
                "kind": "row",
                "count": str(row.row_cdus),
                "valve": self._keys("cdus.valve"),
            }
            if has_usual_valve(self.site.given.nearest(["cdus"])):
                sections["cdus"]["valve"]["max_flow"] = USUAL_CDU_VALVE
            sections["secondary"] = self._keys("secondary")
        assert hall.sections
        named = {"name": hall.sections.name, "count": str(hall.sections.count)}
        return {
            "water": joins["water"],
            "rows": {row.name: {"count": str(row.count), "racks": str(row.racks[0].count)}},
            **{name: layout[name] for name in ("spares", "domain") if name in layout},
            "sections": named | self._keys("sections"),
            **sections,
        }


def _joins(joins: Joins) -> dict[str, Any]:
    return {key: names[0] if len(names) == 1 else list(names) for key, names in joins}
