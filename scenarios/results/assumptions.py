"""Every value that a result rests on, with where it came from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plant.base.spec import ASSUMED, AUTO, key_of
from plant.base.wording import System, listed, show
from scenarios.files.document import dotted_keys
from scenarios.files.site import Site
from scenarios.files.site_spec import SiteSpec
from scenarios.files.sizes import origins

# The defaults that move an outage's answer most; docs/validation.md has the sensitivities.
DECISIVE = (
    "chillers.restart_delay",
    "chillers.start_stagger",
    "chillers.ramp_time",
    "chillers.recirculation",
    "chillers.derate",
    "chillers.max_entering_temp",
    "tanks.volume",
    "tanks.figure_of_merit",
    "primary.volume",
    "pumps.feed",
    "cdus.feed",
    "air.feed",
    "air.approach",
    "air.thermal_mass_per_rack",
    "racks.thermal_mass",
    "power.ups.runtime",
    "power.transition",
)
FOR_LEAKS = (
    "leaks.rack_sensor",
    "leaks.floor_sensor",
    "leaks.drain_share",
    "racks.power_off_time",
    "racks.volume",
    "valves.stroke_time",
    "valves.hose_volume",
    "sections.count",
    "primary.fill.tank_volume",
    "primary.fill.drum_volume",
)
# Equipment whose size may be left at auto: its kind, what to call it, and those keys.
_SIZED = (
    ("generator", "generators", "rating"),
    ("ups", "IT UPS", "rating"),
    ("cooling_ups", "cooling UPS", "rating"),
    ("pump", "pumps", "flow", "head"),
    ("evap_pump", "chiller pumps", "flow"),
    ("aisle", "air coils", "capacity", "airflow", "water_flow"),
    ("air_loop", "air loop", "capacity", "volume"),
    ("tower", "towers", "capacity", "volume"),
    ("water_valve", "row CDUs' valves", "max_flow"),
)
# Equipment whose feed may be left at auto.
_FED = {
    **{"rack": "racks", "aisle": "fans", "pump": "pumps", "cdu": "CDUs", "valve": "valves"},
    **{"chiller": "chillers", "evap_pump": "chiller pumps", "dry_cooler": "dry coolers"},
    **{"tower": "towers", "air_loop": "air loop"},
}


class Assumption(NamedTuple):
    """One key. Its grade is empty if the user gave the value."""

    key: str
    value: str
    grade: str
    source: str
    description: str


def _is_auto(site: Site, name: str) -> bool:
    node = site.given.get(*name.split("."))
    return node is None or str(node.value).strip().lower() == AUTO


def _left_at_auto(site: Site, kind: str, keys: Sequence[str]) -> bool:
    """Whether any unit of a kind has any of those keys at auto."""
    section, units = site.points.kinds[kind].section, site.points.units[kind]
    for name in keys:
        left = np.full(units.shape, _is_auto(site, f"{section}.{name}"))
        for override in site.overrides:
            if override.kind == kind and name in override.values:
                left[override.where] = np.isnan(override.values[name])
        if left.any():
            return True
    return False


def _unused(site: Site) -> list[str]:
    """The keys that the user has changed, of equipment of which there is none."""
    kinds, units = site.points.kinds, site.points.units
    absent = {kind.section for name, kind in kinds.items() if not units[name].size}
    return [
        name
        for name, field in dotted_keys(SiteSpec)
        if name.rpartition(".")[0] in absent
        and not name.endswith(".count")
        and (node := site.given.get(*name.split(".")))
        and not node.is_bundled
        and str(node.plain()).lower() != str(field.default).lower()
    ]


def premises(site: Site) -> list[tuple[str, str]]:
    """The labelled lines of any answer that say what it takes for granted."""
    sized = [noun for kind, noun, *keys in _SIZED if _left_at_auto(site, kind, keys)]
    parts = [f"the size of the {listed(sized)}"] * bool(sized)
    on: dict[str, list[str]] = {"a UPS": [], "the generators": []}
    for kind, noun in _FED.items():
        if _left_at_auto(site, kind, ["feed"]):
            feed = site.spec.section(site.points.kinds[kind].section).lookup("feed")
            on["the generators" if feed == "generator" else "a UPS"].append(noun)
    parts += [f"the {listed(nouns)} are on {source}" for source, nouns in on.items() if nouns]
    inherited = [f"{name} {origin}" for name, origin in origins(site.given).items()]
    lines = {"Assumed adequate, so not tested": parts, "Inherited sizes": inherited}
    lines["Not used, as the site has no such equipment"] = _unused(site)
    return [(label, "; ".join(texts) + ".") for label, texts in lines.items() if texts]


def decisive(site: Site) -> list[str]:
    """DECISIVE, with the towers' key in place of the yard's if the chillers are water-cooled."""
    wet = site.short.chillers.kind == "water_cooled"
    return ["towers.approach" if wet and k == "chillers.recirculation" else k for k in DECISIVE]


def assumptions(site: Site, system: System) -> list[Assumption]:
    """Each key of a site that has a value."""
    found, kinds, inherited = [], site.points.kinds, origins(site.given)
    overridden = {f"{kinds[o.kind].section}.{name}" for o in site.overrides for name in o.values}
    for name, field in dotted_keys(SiteSpec):
        node, declared = site.given.get(*name.split(".")), key_of(field)
        given = node.plain() if node else field.default
        if given in (None, {}) or name == "description":
            continue
        value = site.spec.lookup(name)
        if declared and declared.dimension and isinstance(value, float):
            text = show(value, declared.dimension, system)
        else:
            text = ", ".join(value) if isinstance(value, tuple) else str(given).lower()
            text = value if declared and declared.auto else text
        grade: str
        source = declared.source if declared and str(given) == str(field.default) else ASSUMED
        if name in inherited:
            grade, origin = "U", f"inherited: {inherited[name]}"
        elif node and node.source and value is not None:
            grade, origin = node.source.grade, node.source.text
        elif value is None:
            follows = name.startswith("controllers.")
            grade, origin = "U", "follows the design" if follows else "sized to fit the design load"
        elif node and not node.is_bundled and not _is_auto(site, name):
            grade, origin = "", node.place
        else:
            grade, origin = source.grade, source.text + (f"; in {node.place}" if node else "")
        if name in overridden:
            text += "; overridden in part"
        found.append(Assumption(name, text, grade, origin, field.description or ""))
    return found
