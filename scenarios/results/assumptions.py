"""Every value that a result rests on, with where it came from."""

from __future__ import annotations

from typing import NamedTuple

from plant.spec import ASSUMED, key_of
from plant.wording import System, show
from scenarios.files.document import dotted_keys
from scenarios.files.site import Site, SiteSpec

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


class Assumption(NamedTuple):
    """One key. Its grade is empty if the user gave the value."""

    key: str
    value: str
    grade: str
    source: str
    description: str


def decisive(site: Site) -> list[str]:
    """DECISIVE, with the towers' key in place of the yard's if the chillers are water-cooled."""
    wet = site.spec.chillers.kind == "water_cooled"
    return ["towers.approach" if wet and k == "chillers.recirculation" else k for k in DECISIVE]


def assumptions(site: Site, system: System) -> list[Assumption]:
    """Each key of a site that has a value."""
    found, kinds = [], site.points.kinds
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
        grade: str
        source = declared.source if declared and str(given) == str(field.default) else ASSUMED
        if node and node.source and value is not None:
            grade, origin = node.source.grade, node.source.text
        elif value is None:
            grade, origin = "U", "sized to fit the design load"
        elif node and "(bundled)" not in node.place:
            grade, origin = "", node.place
        else:
            grade, origin = source.grade, source.text
        if name in overridden:
            text += "; overridden in part"
        found.append(Assumption(name, text, grade, origin, field.description or ""))
    return found
