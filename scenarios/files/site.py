"""A site: the plant, its weather, limits, sensors and controllers, from layers of files."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from controllers.sequences.sequence import Sequence as ControlSequence
from plant.base.arrays import Array
from plant.base.errors import Faults, InputError, quoted, suggest
from plant.graph.plan import Override, parameters
from plant.hall.rack import Racks
from plant.points.point_list import PointList
from plant.standard.spec import PlantSpec
from scenarios.files import library, performance, sizes
from scenarios.files.catalogue import with_models
from scenarios.files.document import Node, keys_of, merge, undot, validate
from scenarios.files.faults import defer, deferring, gathering
from scenarios.files.overrides import groups_of, read_override
from scenarios.files.own_controllers import OwnController, split_own
from scenarios.files.plant_section import PlantSection, read_plant, review
from scenarios.files.positions import Position, read_positions
from scenarios.files.sequences import read_sequences
from scenarios.files.site_spec import CommonSpec, GraphSiteSpec, SiteSpec
from scenarios.files.weather import supersede, with_altitude

MAX_RACKS = 26 * 1024
_LONGEST = 40


@dataclass(frozen=True, eq=False)
class Site:
    """A checked site. Its contents are not public; pass it to `run` or `Simulation`."""

    name: str
    spec: CommonSpec = field(repr=False)
    overrides: tuple[Override, ...] = field(repr=False)
    points: PointList = field(repr=False)
    own_controllers: tuple[OwnController, ...] = field(repr=False)
    given: Node = field(repr=False)
    """All its layers merged, as the user wrote them."""
    names: dict[str, str] = field(repr=False)
    sequences: tuple[ControlSequence, ...] = field(default=(), repr=False)
    plant: PlantSection | None = field(default=None, repr=False)
    """Its `plant`, unless it is in the short form."""
    positions: tuple[Position, ...] = field(default=(), repr=False)

    def __deepcopy__(self, memo: object) -> Site:
        return self

    def limit(self, name: str) -> Array:
        """Each unit's value [°C] of a key of `limits`, shaped (building, unit), or inf for none."""
        lacking = self.lacking.get(
            {"gpu": "rack.gpu_temp", "rack_inlet": "rack.inlet_temp"}.get(name, "")
        )
        return (
            self.spec.limit(name)
            if lacking is None
            else np.where(lacking, np.inf, self.spec.limit(name))
        )

    @cached_property
    def lacking(self) -> dict[str, Array]:
        """By kind of point, the racks with no such thing to measure, shaped (building, rack)."""
        no_gpus = parameters(Racks, [self.spec], [self.overrides]).gpus == 0
        dry = np.broadcast_to(
            ["valve" not in u.roles for u in self.points.in_graph("rack")], no_gpus.shape
        ).astype(bool)
        of_gpus = dict.fromkeys(("rack.gpu_temp", "rack.gpu_rise"), no_gpus)
        return of_gpus | dict.fromkeys(("rack.inlet_temp", "rack.outlet_temp"), dry)

    def keys_given(self, section: str) -> Node | None:
        """What the site gives under the dotted key of one of its units' sections."""
        if not self.plant:
            return self.given.get(*section.split("."))
        parent, _, name = section.rpartition(".")
        return self.plant.given.get(section) or (self.plant.given.get(parent) or self.given).get(
            name
        )

    def with_code_allowed(self, allowed: bool = True) -> Site:
        """The same site, whose own controllers may be run wherever it is passed."""
        own = tuple(replace(each, allowed=allowed) for each in self.own_controllers)
        return replace(self, own_controllers=own)

    def changed(self, changes: Sequence[Node]) -> Site:
        """The same site with further layers on top."""
        if not any(change.value for change in changes):
            return self
        site = build_site(self.name, [self.given, *changes], self)
        if site.points is self.points:
            for change in changes:
                self.refuse_masked(change)
        return site

    def refuse_masked(self, change: Node) -> None:
        """Refuse a change that the overrides mask on every unit: it would seem to have effect."""
        change, covered = undot(change), dict[tuple[str, str], Array]()
        for override in self.overrides:
            for name in override.values:
                covered[override.kind, name] = override.where | covered.get(
                    (override.kind, name), False
                )
        for (kind, name), where in covered.items():
            sections = np.array([unit.section for unit in self.points.in_graph(kind)])
            for key in set(sections.tolist()):
                if where[:, sections == key].all() and (node := change.get(*key.split("."), name)):
                    cause = (
                        "this would have no effect, as the site's overrides set it for every unit."
                    )
                    fix = f"Set overrides.GLOB.{name} instead, or move the value out of overrides."
                    raise node.error(f"{key}.{name}", cause, fix)


@gathering()
def read_site(name: Node) -> Site:
    """The site with a bundled name or a path."""
    layers = library.layers(name, "site")
    if misplaced := layers[-1].get("events") or layers[-1].get("duration"):
        fix = 'Name a site here, and give the scenario to "twin run".'
        raise misplaced.error("", "this is a scenario, and a site is needed.", fix)
    # What a base says of itself is seldom true of what extends it.
    layers[:-1] = [layer.without("description") for layer in layers[:-1]]
    first, *others = with_models([undot(layer) for layer in layers])
    for layer in others:
        first = _over(sizes.remember_layout(first, extended=True), layer)
    return build_site(library.site_name(name), [sizes.adopt(first)])


@gathering()
def build_site(name: str, layers: Sequence[Node], base: Site | None = None) -> Site:
    """Merge and check layers. If the first is that of `base`, what still fits of that is reused."""
    given = reduce(_over, with_models([undot(layer) for layer in layers]))
    given = sizes.fit_to_layout(sizes.remember_layout(given, extended=False))
    given = with_altitude(performance.with_maps_read(given))
    plain, own = split_own(
        given.without("overrides", "catalogue", "names", "positions", "sequences")
    )
    spec, plant = _read_spec(plain, given)
    racks = sum(
        group.count * (1 if row.count is None else row.count) * len(spec.buildings)
        for hall in spec.describe().halls
        for row in hall.rows
        for group in row.racks
    )
    if racks > MAX_RACKS:
        key, cause = (
            "plant" if plant else "layout",
            f"the site has {racks:,} racks, and the limit is {MAX_RACKS:,}.",
        )
        raise given.nearest([key]).error(key, cause, "Split it into several sites.")
    is_alike = base and base.points.shape == spec.describe()
    if plant and not is_alike and (faults := review(spec.describe(), given, plant.feeds)):
        raise Faults(faults)
    points = base.points if base and is_alike else PointList(spec)
    for controller, settings in spec.controllers:
        try:
            settings.check(points)
        except InputError as error:
            node = given.nearest(["controllers", controller])
            defer(node.locate(error, f"controllers.{controller}."))
    names = read_names(given.get("names"), points)
    sequences = read_sequences(given.get("sequences"), points, [each.name for each in own])
    positions = read_positions(given.get("positions"), points)
    site = Site(name, spec, (), points, own, given, names, sequences, plant, positions)
    if base and is_alike and _overrides_unchanged(base, site, layers[1:]):
        return replace(site, overrides=base.overrides)
    return replace(site, overrides=tuple(_read_overrides(site)))


def _read_spec(plain: Node, given: Node) -> tuple[CommonSpec, PlantSection | None]:
    if not plain.get("plant"):
        return validate(SiteSpec, plain), None
    entries = (node for group in groups_of(given) for node in group.section("overrides").values())
    feeds, spec = [feed for each in entries if (feed := each.get("feed"))], None
    with gathering():
        for name, node in plain.without("plant", *keys_of(GraphSiteSpec)).section("").items():
            if meant := _under_plant(plain, name):
                cause, fix = 'this belongs under "plant".', f"Write {quoted(meant, 80)}."
            elif name in keys_of(PlantSpec):
                cause = 'this is a key of the short form, and the site has "plant".'
                fix = 'Say it under "plant". To build on a short site, write it out with '
                fix += '"twin expand".'
            else:
                continue
            defer(node.error(name, cause, fix))
            plain = plain.without(name)
        with deferring():
            spec = validate(GraphSiteSpec, plain.without("plant"))
        plant = read_plant(plain, spec.buildings if spec else ("",), feeds)
        for error in () if spec else review(plant.description, given, plant.feeds):
            defer(error)
    assert spec
    return spec.with_plant(plant.description, plant.sections), plant


def _under_plant(site: Node, word: str) -> str:
    """The dotted key of the first entry that has this name, or is of this kind, as "tanks"."""
    for part in ("equipment", "loops", "halls"):
        entries = site.nearest(["plant", part]).value
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            if word in (name, f"{entry.nearest(['kind']).value}s"):
                return f"plant.{part}.{name}"
    return ""


def _read_overrides(site: Site) -> Iterator[Override]:
    """An entry of `plant.equipment` that has no kind is one too, and comes first."""
    entries = []
    for name, node in site.plant.amendments.items() if site.plant else ():
        place, pattern = f"plant.equipment.{name}", "?." * bool(site.spec.buildings[0]) + name
        if not any(fnmatch.fnmatchcase(each, pattern) for each in site.points.places):
            fix = f'Add one, such as "kind: pump". {suggest(name, site.points.places, "units")}'
            raise node.error(place, "it has no kind, and is no unit of another entry.", fix)
        entries.append((pattern, node, place))
    for group in groups_of(site.given):
        entries += [(p, node, f"overrides: {p}") for p, node in group.section("overrides").items()]
    for pattern, node, place in entries:
        with deferring():
            yield from read_override(pattern, node, place, site.spec, site.points, site.keys_given)


def _overrides_unchanged(base: Site, site: Site, changes: Sequence[Node]) -> bool:
    """Whether changes leave a site's overrides, and the sections that those amend, as they were."""
    kinds = {override.kind for override in base.overrides}
    keys = {unit.section for kind in kinds for unit in base.points.in_graph(kind)}
    same = all(site.spec.section(key) == base.spec.section(key) for key in keys)
    amends = site.plant and site.plant.amendments
    return same and not (amends or any(undot(change).get("overrides") for change in changes))


def _over(base: Node, top: Node) -> Node:
    """Overrides are not merged but listed, so that each layer's are applied after the last's."""
    merged = merge(*performance.supersede(supersede(base, top), top))
    if later := top.get("overrides"):
        listed = later.holding(groups_of(base) + groups_of(top))
        return merged.holding(merged.section("") | {"overrides": listed})
    return merged


def read_names(given: Node | None, points: PointList) -> dict[str, str]:
    """Read a site's display names. Units beyond its count, which a study may vary, are skipped."""
    if given is None or given.value is None:
        return {}
    known = {str(name) for units in points.units.values() for name in units.ravel()}
    forms, found = set(map(_form, known)), {}
    for label, node in given.section("names").items():
        equipment = label if "." in label or label in known else f"{label}.rack"
        if _form(equipment) not in forms:
            fix = suggest(label, sorted(known), "names of equipment")
            raise node.error("names", f"{quoted(label)} is not a rack's label or equipment.", fix)
        text = " ".join(node.text(f"names: {label}").split())
        if len(text) > _LONGEST or not text.isprintable():
            fix = f"Give up to {_LONGEST} characters that can be printed."
            raise node.error(f"names: {label}", f"{quoted(text)} cannot be shown.", fix)
        if equipment in known:
            found[equipment] = text
    return found


def _form(equipment: str) -> str:
    """What "A.chiller01" has in common with "B.chiller12", and "A073.rack" with "A0712.rack"."""
    return re.sub(r"\d", "0", re.sub(r"^[A-Z](\d{3})?(?(1)\d?)", r"A\1", equipment))
