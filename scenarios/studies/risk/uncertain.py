"""An uncertain key: its distribution, and the keys of the site that each draw sets."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from plant.base import units
from plant.base.errors import InputError, suggest
from plant.base.spec import ASSUMED, Key, key_of
from scenarios.files.document import Node, dotted_keys, keys_of
from scenarios.files.site import Site
from scenarios.studies.keys import Value, sizes_of, values_of_kind, values_set_by
from scenarios.studies.risk.distributions import (
    Distribution,
    has_multiples,
    read_distribution,
    written,
)

# As multiples of the site's own values, so that they fit any site.
DEFAULTS: dict[str, Any] = {
    "chillers.restart_delay": {"low": "0.8x", "likely": "1x", "high": "1.2x"},
    "chillers.capacity": {"low": "0.95x", "likely": "1x", "high": "1.05x"},
    "tanks.figure_of_merit": {"low": "0.95x", "likely": "1x", "high": "1.05x"},
    "air.thermal_mass_per_rack": {"median": "1x", "p95": "2x"},
    "racks.thermal_mass": {"median": "1x", "p95": "2x"},
}
_MULTIPLE = Key(units.NUMBER, "0", "1000", ASSUMED, False)


@dataclass(frozen=True)
class Uncertain:
    """One draw sets all of its `keys`."""

    spread: Distribution
    meaning: str
    keys: tuple[str, ...]
    covers: frozenset[str]
    """The keys of the sections that follow those, as a row's follows its hall's."""
    owns: tuple[Distribution, ...] = ()
    """Each key's own value, where those differ and a draw is a multiple of each."""

    def settings(self, draw: float) -> dict[str, str]:
        """What a draw changes in the site."""
        if not self.owns:
            return dict.fromkeys(self.keys, written(draw, self.spread.dimension))
        scaled = (replace(own, numbers=(own.numbers[0] * draw,)) for own in self.owns)
        texts = (written(each.at(0.5), each.dimension) for each in scaled)
        return dict(zip(self.keys, texts, strict=True))


def defaults_for(site: Site) -> dict[str, Any]:
    """The default uncertain keys, less those that the site lacks or overrides for every unit."""
    return {name: spread for name, spread in DEFAULTS.items() if _free(site, name)}


def _free(site: Site, name: str) -> list[Value]:
    """Of a kind's sections, those that have a value of a key and a unit that takes it."""
    found = []
    for value in values_of_kind(site, name):
        with suppress(InputError):
            site.refuse_masked(Node.of({value.key: "0"}, ""))
            found.append(value)
    return found if any(value.spec.lookup(value.name) for value in found) else []


def read_uncertain(name: str, node: Node, site: Site) -> Uncertain:
    """`name` is a key of the site, or one of the short form for all the units of its kind."""
    place, own_key = f"uncertain: {name[:60]}", values_set_by(site, name)
    values = own_key or _free(site, name) or values_of_kind(site, name)
    if name.endswith(".count") or (values and name.startswith("layout.")):
        raise node.error(place, "this says what is built.", 'Compare designs with "--set".')
    if not (values and (declared := _numeric(values[0].field))):
        fix = suggest(name, _numeric_keys(site), "keys")
        if name in keys_of(type(site.spec)) or name == "plant":
            fix = 'Write the whole key, with its dots, as in "tanks.volume: {low: ..., high: ...}".'
        raise node.error(place, "the site has no such key that holds a number.", fix)
    if name.startswith("weather."):
        fix = "Give the site a weather.file, and each outage will have one of its hours."
        raise node.error(place, "the weather is not drawn here.", fix)
    covers, owns = frozenset(value.key for value in values), _own_values(site, values)
    meaning = values[0].field.description or ""
    keys = (name,) if own_key else tuple(value.key for value in values)
    if own_key or len(set(owns)) == 1 or not has_multiples(node):
        own = None if None in owns else owns[0] if len(set(owns)) == 1 else sum(owns) / len(owns)
        return Uncertain(read_distribution(node, place, declared, own), meaning, keys, covers)
    each = tuple(read_distribution(node.holding("1x"), place, declared, own) for own in owns)
    spread = read_distribution(node, place, _MULTIPLE, 1.0)
    return Uncertain(spread, f"{meaning} As a multiple of each one's own.", keys, covers, each)


def _own_values(site: Site, values: list[Value]) -> list[Any]:
    owns = {value.key: value.spec.lookup(value.name) for value in values}
    for key, sizes in sizes_of(site).items() if None in owns.values() else ():
        if key in owns:
            owns[key] = float(sizes.values.mean())
    return list(owns.values())


def _numeric(field: Any) -> Key | None:
    declared = key_of(field)
    return declared if declared and (declared.dimension or field.annotation is int) else None


def _numeric_keys(site: Site) -> list[str]:
    sections = {f"{key}.": each for key, each in site.plant.sections.items()} if site.plant else {}
    return [
        name
        for prefix, spec in ({"": site.spec} | sections).items()
        for name, field in dotted_keys(type(spec), prefix)
        if _numeric(field)
    ]
