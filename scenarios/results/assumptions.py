"""Every value that a result rests on, with where it came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.curve import Curve
from plant.base.spec import ASSUMED, AUTO, key_of
from plant.base.wording import System, listed, restate, show
from scenarios.files.document import dotted_keys
from scenarios.files.performance import IN_A_MAP
from scenarios.files.plant_section import OF_A_ROOM, without_effect
from scenarios.files.site import Site
from scenarios.files.sizes import origins
from scenarios.results.naming import given_node, keys_for, own_names, written

# Equipment whose size may be left at auto: its kind, what to call it, and those keys.
_SIZED = (
    ("generator", "generators", "rating"),
    ("ups", "IT UPS", "rating"),
    ("cooling_ups", "cooling UPS", "rating"),
    ("pump", "pumps", "flow", "head"),
    ("evap_pump", "chiller pumps", "flow"),
    ("aisle", "air coils", "capacity", "airflow", "water_flow"),
    ("air_loop", "air loop", "capacity", "volume"),
    ("coil_pump", "coil pumps", "flow", "head"),
    ("tower", "towers", "capacity", "volume"),
    ("water_valve", "row CDUs' valves", "max_flow"),
    ("switchboard", "switchboards", "rating"),
    ("panel", "panels", "rating"),
    ("busway", "busways", "rating"),
    ("panel_racks", "rows' busways", "rating"),
)
# Equipment whose feed may be left at auto.
_FED = {
    **{"rack": "racks", "aisle": "fans", "pump": "pumps", "cdu": "CDUs", "valve": "valves"},
    **{"chiller": "chillers", "evap_pump": "chiller pumps", "dry_cooler": "dry coolers"},
    **{"tower": "towers", "air_loop": "air loop's chiller", "coil_pump": "coil pumps"},
}


class Assumption(NamedTuple):
    """One key. Its grade is empty if the user gave the value."""

    key: str
    value: str
    grade: str
    source: str
    description: str


def _is_auto(site: Site, section: str, name: str) -> bool:
    node = given_node(site, section, name)
    return node is None or str(node.value).strip().lower() == AUTO


def _is_from_map(site: Site, section: str, name: str) -> bool:
    outer, _, last = name.rpartition(".")
    mapped = last in IN_A_MAP and given_node(site, section, f"{outer}.performance".lstrip("."))
    return bool(mapped and mapped.value and _is_auto(site, section, name))


def _left_at_auto(site: Site, kind: str, keys: Sequence[str]) -> Array:
    """Which of a kind's units have any of those keys at auto, in any building."""
    points, found = site.points, np.zeros(site.points.units[kind].shape, bool)
    # A row that has its room's air has no coil.
    units = [u.section * (kind != "aisle" or "room" not in u.roles) for u in points.in_graph(kind)]
    for name in keys:
        auto = {
            each: bool(each)
            and hasattr(site.spec.section(each), name)
            and _is_auto(site, each, name)
            and not (name in ("flow", "head") and getattr(site.spec.section(each), "curve", None))
            for each in set(units)
        }
        left = np.tile(np.array([auto[each] for each in units], bool), (len(found), 1))
        for override in site.overrides:
            if override.kind == kind and name in override.values:
                left[override.where] = np.isnan(override.values[name])
        found |= left
    return np.logical_or.reduce(found)


def _unused(site: Site) -> list[str]:
    """The keys that the user has changed, of equipment of which there is none."""
    kinds, units = site.points.kinds, site.points.units
    present = {kind.section for name, kind in kinds.items() if units[name].size}
    absent = {kind.section for kind in kinds.values()} - present - {""}
    return [
        name
        for name, field in dotted_keys(type(site.spec))
        if name.rpartition(".")[0] in absent
        and not name.endswith(".count")
        and (node := site.given.get(*name.split(".")))
        and not node.is_bundled
        and str(node.plain()).lower() != str(field.default).lower()
    ]


def premises(site: Site) -> list[tuple[str, str]]:
    """The labelled lines of any answer that say what it takes for granted."""
    points, sized = site.points, []
    for kind, noun, *keys in _SIZED:
        if (left := _left_at_auto(site, kind, keys)).any():
            noun = noun.removeprefix("" if points.units["cooling_ups"].size else "IT ")
            names = own_names(site, kind, left)
            sized.append(f"{noun.removeprefix('row ')} ({names})" if names else noun)
    parts = [f"the size of the {listed(sized)}"] * bool(sized)
    on: dict[str, list[str]] = {"a UPS": [], "the generators": []}
    for kind, noun in _FED.items():
        # A feed that names its supply is no assumption.
        units = [unit for unit in points.in_graph(kind)[:1] if "feed" not in unit.values]
        if units and _left_at_auto(site, kind, ["feed"]).any():
            feed = site.spec.section(units[0].section).lookup("feed")
            on["the generators" if feed == "generator" else "a UPS"].append(noun)
    parts += [f"the {listed(nouns)} are on {source}" for source, nouns in on.items() if nouns]
    unfed = (
        own_names(
            site, kind, np.array([u.values.get("feed") == -1 for u in points.in_graph(kind)], bool)
        )
        for kind in points.kinds
        if kind not in ("secondary", "room")
    )
    if names := ", ".join(filter(None, unfed)):
        parts.append(f"the power to {names}, for which the site gives no feed")
    inherited = [f"{name} {origin}" for name, origin in origins(site.given).items()]
    lines = {"Assumed adequate, so not tested": parts, "Inherited sizes": inherited}
    lines["Not used, as the site has no such equipment"] = _unused(site)
    return [(label, "; ".join(texts) + ".") for label, texts in lines.items() if texts]


def _keys(site: Site) -> Iterator[tuple[str, str, Any]]:
    """The section, the name and the field of each key that may have an effect."""
    yield from (("", *each) for each in dotted_keys(type(site.spec)))
    if not site.plant:
        return
    for section, unit in {u.section: u for u in site.points.graph.units.values()}.items():
        kind, sections = unit.kind.kind, [section]
        if kind == "aisle":  # one that has its room's air has no keys for that
            sections = sections * ("room" not in unit.roles) + [f"{section[:-3]}limits"]
        for each in filter(site.plant.open_keys.__contains__, sections):
            own = site.plant.open_keys[each] - {*without_effect(site.spec.section(each))}
            names = OF_A_ROOM if kind == "room" else own
            for name, field in dotted_keys(type(site.spec.section(each))):
                # A row's limits are the site's, but for those that it or its hall gives.
                is_sites = each.endswith(".limits") and given_node(
                    site, each, name
                ) == site.given.get("limits", name)
                if name.partition(".")[0] in names and not (name.endswith("feed") or is_sites):
                    yield each, name, field


def assumptions(site: Site, system: System) -> list[Assumption]:
    """Each key of a site that has a value. What a hall's rows share is given once."""
    found, inherited = dict[str, Assumption](), origins(site.given)
    overridden = {
        key for o in site.overrides for n in o.values for key in keys_for(site, o.kind, n, o.where)
    }
    for section, own, field in _keys(site):
        node, declared = given_node(site, section, own), key_of(field)
        given, name = node.plain() if node else field.default, written(site, section, own)
        if given in (None, {}, ("",)) or name == "description" or name in found:
            continue
        value = (site.spec.section(section) if section else site.spec).lookup(own)
        if declared and declared.dimension and isinstance(value, float):
            text = show(value, declared.dimension, system)
        elif isinstance(given, dict):  # a file, and what it is called in that
            text = ": ".join(given.values())
        elif isinstance(value, Curve):
            text = f"{len(value.points)} points"
        else:
            text = ", ".join(value) if isinstance(value, tuple) else str(given).lower()
            text = value if declared and declared.auto else text
        grade: str
        source = declared.source if declared and str(given) == str(field.default) else ASSUMED
        if name in inherited:
            grade, origin = "U", f"inherited: {inherited[name]}"
        elif node and node.source and value is not None:
            grade, origin = node.source.grade, node.source.text
        elif _is_from_map(site, section, own):
            grade, origin = "", "its performance data"
        elif value is None and source != ASSUMED:
            grade, origin = source.grade, source.text
        elif value is None:
            follows = name.startswith("controllers.")
            grade, origin = "U", "follows the design" if follows else "sized to fit the design load"
        elif node and not node.is_bundled and not _is_auto(site, section, own):
            grade, origin = "", node.place
        else:
            grade, origin = source.grade, source.text + (f"; in {node.place}" if node else "")
        if name in overridden:
            text += "; overridden in part"
        words = (restate(each, system) for each in (origin, field.description or ""))
        found[name] = Assumption(name, text, grade, *words)
    return list(found.values())
