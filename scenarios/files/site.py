"""A site: the plant, its weather, limits, sensors and controllers, from layers of files."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import model_validator

from controllers.catalogue import ControllersSpec
from controllers.sequences.sequence import Sequence as ControlSequence
from controllers.throttle import band
from plant.base import units
from plant.base.arrays import Array, as_number
from plant.base.errors import InputError, quoted, suggest
from plant.base.spec import AUTO, Source, Spec, key, key_of, section
from plant.points.point_list import PointList
from plant.points.sensors import SensorSpec
from plant.standard.spec import Override, PlantSpec
from scenarios.files import library, sizes
from scenarios.files.catalogue import with_models
from scenarios.files.document import Node, keys_of, merge, undot, validate
from scenarios.files.own_controllers import OwnController, split_own
from scenarios.files.sequences import read_sequences
from scenarios.files.weather import WeatherSpec, supersede

MAX_RACKS = 26 * 1024
_SHARED = ("this key cannot differ from one unit to the next.", "Set it in its own section.")
_LONGEST = 40


class Limits(Spec):
    """The temperatures that no run may pass."""

    rack_inlet: float = key(
        "45 degC",
        "Coolant entering a rack.",
        *(units.TEMPERATURE, "5 degC", "150 degC"),
        Source("B", "GB300 NVL72; ASHRAE class W45"),
    )
    cold_aisle: float = key(
        "32 degC",
        "Air entering the racks.",
        *(units.TEMPERATURE, "5 degC", "150 degC"),
        Source("B", "ASHRAE class A1, allowable"),
    )
    gpu: float = key(
        "87 degC",
        "The hottest GPU.",
        *(units.TEMPERATURE, "5 degC", "150 degC"),
        Source("A", "maximum operating temperature in nvidia-smi captures"),
    )


def _uncertainty(words: str) -> Any:
    return key(
        AUTO,
        f"The standard deviation of {words}. Auto: by the source of its value.",
        units.SHARE,
        "0%",
        "50%",
    )


class UncertaintySpec(Spec):
    """How well the sizes are known, as standard deviations. The forecast's band follows them."""

    tank_volume: float | None = _uncertainty("tanks.volume")
    pipe_volume: float | None = _uncertainty("primary.volume")
    chiller_capacity: float | None = _uncertainty("chillers.capacity")
    restart_delay: float | None = _uncertainty("chillers.restart_delay")
    ups_runtime: float | None = _uncertainty("power.ups.runtime")


class ForecastSpec(Spec):
    """The ride-through forecast of `twin shadow`. A scenario ignores it."""

    target: float | None = key(
        AUTO,
        "How long it must last if power fails now. Auto: until the generators are on and the "
        "first chiller has restarted and ramped up, and it must not give out later either.",
        *(units.TIME, "0 s", "6 h"),
    )
    until: Literal["limit", "throttle"] = key(
        "limit", "The event that must not happen before the target time."
    )
    horizon: float = key("45 min", "How far ahead it looks.", units.TIME, "1 min", "6 h")
    outage: float = key("20 min", "How long the utility stays out.", units.TIME, "1 s", "48 h")
    uncertainty: UncertaintySpec = section("How well the sizes are known.")

    @model_validator(mode="after")
    def _sees_the_target(self) -> ForecastSpec:
        if (self.target or 0) > self.horizon:
            raise InputError("this is beyond the horizon.", "Raise forecast.horizon.", "target")
        return self


class SiteSpec(PlantSpec):
    """A site file."""

    description: str = key("", "What the site is, for lists and reports.")
    weather: WeatherSpec = section("The outdoor air.")
    limits: Limits = section("The temperatures that no run may pass.")
    sensors: SensorSpec = section("The sensors that controllers read.")
    controllers: ControllersSpec = section("The controllers.")
    forecast: ForecastSpec = section("The ride-through forecast of a live building.")

    def in_effect(self, **options: Any) -> dict[str, Any]:
        """`model_dump`, with the throttle's band worked out where it is auto."""
        values = self.model_dump(**options)
        throttle = values["controllers"]["throttle"]
        throttle["start"], throttle["full"] = self.throttle_band
        return values

    @property
    def throttle_band(self) -> tuple[float, float]:
        """The throttle's `start` and `full` [°C], whether they are given or left at auto."""
        start, full = (as_number(self.controllers.throttle, name) for name in ("start", "full"))
        start, full = band(start, full, self.primary.supply_temp, self.limits.rack_inlet)
        return float(start), float(full)


@dataclass(frozen=True, eq=False)
class Site:
    """A checked site. Its contents are not public; pass it to `run` or `Simulation`."""

    name: str
    spec: SiteSpec = field(repr=False)
    overrides: tuple[Override, ...] = field(repr=False)
    points: PointList = field(repr=False)
    own_controllers: tuple[OwnController, ...] = field(repr=False)
    given: Node = field(repr=False)
    """All its layers merged, as the user wrote them."""
    names: dict[str, str] = field(repr=False)
    sequences: tuple[ControlSequence, ...] = field(default=(), repr=False)

    def __deepcopy__(self, memo: object) -> Site:
        return self

    def limit(self, name: str) -> Array:
        """Each unit's value [°C] of a key of `limits`, shaped (building, unit), or inf for none."""
        units = self.points.units["aisle" if name == "cold_aisle" else "rack"]
        return np.full(units.shape, getattr(self.spec.limits, name))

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
                self._refuse_masked(undot(change))
        return site

    def _refuse_masked(self, change: Node) -> None:
        """Refuse a change that the overrides mask on every unit: it would seem to have effect."""
        covered: dict[tuple[str, str], Array] = {}
        for override in self.overrides:
            for name in override.values:
                key = (self.points.kinds[override.kind].section, name)
                covered[key] = override.where | covered.get(key, False)
        for (section_name, name), where in covered.items():
            if where.all() and (node := change.get(*section_name.split("."), name)):
                cause = "this would have no effect, as the site's overrides set it for every unit."
                fix = f"Set overrides.GLOB.{name} instead, or move the value out of overrides."
                raise node.error(f"{section_name}.{name}", cause, fix)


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
    return build_site(Path(name.text("site")).stem, [sizes.adopt(first)])


def build_site(name: str, layers: Sequence[Node], base: Site | None = None) -> Site:
    """Merge and check layers. If the first is that of `base`, what still fits of that is reused."""
    given = reduce(_over, with_models([undot(layer) for layer in layers]))
    given = sizes.fit_to_layout(sizes.remember_layout(given, extended=False))
    plain, own = split_own(given.without("overrides", "catalogue", "names", "sequences"))
    spec = validate(SiteSpec, plain)
    racks = len(spec.buildings) * spec.layout.racks
    if racks > MAX_RACKS:
        cause = f"the site has {racks:,} racks, and the limit is {MAX_RACKS:,}."
        raise given.nearest(["layout"]).error("layout", cause, "Split it into several sites.")
    points = base.points if base and base.points.shape == spec.shape() else PointList(spec)
    for controller, settings in spec.controllers:
        try:
            settings.check(points)
        except InputError as error:
            raise given.nearest(["controllers", controller]).locate(
                error, f"controllers.{controller}."
            ) from None
    if base and base.points is points and _overrides_unchanged(base, spec, layers[1:]):
        overrides = base.overrides
    else:
        overrides = tuple(
            override
            for group in _override_groups(given)
            for pattern, node in group.section("overrides").items()
            for override in _overrides(pattern, node, given, spec, points)
        )
    names = read_names(given.get("names"), points)
    sequences = read_sequences(given.get("sequences"), points, [each.name for each in own])
    return Site(name, spec, overrides, points, own, given, names, sequences)


def _overrides_unchanged(base: Site, spec: SiteSpec, changes: Sequence[Node]) -> bool:
    """Whether changes leave a site's overrides, and the sections that those amend, as they were."""
    kinds = {base.points.kinds[override.kind] for override in base.overrides}
    same = all(spec.section_of(kind) == base.spec.section_of(kind) for kind in kinds)
    return same and not any(undot(change).get("overrides") for change in changes)


def _over(base: Node, top: Node) -> Node:
    """Overrides are not merged but listed, so that each layer's are applied after the last's."""
    merged = merge(supersede(base, top), top)
    if later := top.get("overrides"):
        listed = later.holding(_override_groups(base) + _override_groups(top))
        return merged.holding(merged.section("") | {"overrides": listed})
    return merged


def _override_groups(layer: Node) -> list[Node]:
    node = layer.get("overrides")
    if node is None or node.value is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


def _overrides(
    pattern: str, node: Node, given: Node, spec: SiteSpec, points: PointList
) -> list[Override]:
    """What one entry under `overrides` does to each kind of equipment that it matches."""
    place = f"overrides: {pattern}"
    with node.blamed("overrides"):
        matched = points.select_equipment(pattern)
    models = {kind: _model(points.kinds[kind].section) for kind in matched}
    takes = {kind: _per_unit_keys(model) for kind, model in models.items()}
    for name, child in node.section(place).items():
        # A model's `kind` cannot differ from one unit to the next, but it may agree with the rest.
        agrees = name == "kind" and {
            spec.lookup(f"{points.kinds[k].section}.kind")
            for k in matched
            if "kind" in keys_of(models[k])
        } == {child.value}
        if not agrees and not any(name in keys for keys in takes.values()):
            if any(name in keys_of(model) for model in models.values()):
                raise child.error(f"{place}: {name}", *_SHARED)
            known = [each for keys in takes.values() for each in keys]
            fix = (
                suggest(name, known, "keys") if known else "This equipment has no keys of its own."
            )
            raise child.error(f"{place}: {name}", "there is no such key.", fix)
    found = []
    for kind, where in matched.items():
        own = node.holding({n: v for n, v in node.section(place).items() if n in takes[kind]})
        if own.value:
            common = given.get(*points.kinds[kind].section.split(".")) or node.holding({})
            checked = validate(models[kind], merge(common, own), place)
            found.append(Override(kind, where, {n: as_number(checked, n) for n in own.section("")}))
    return found


def _model(dotted: str) -> Any:
    model: Any = SiteSpec
    for name in dotted.split(".") if dotted else ():
        model = model.model_fields[name].annotation
    return model if dotted else Spec


def _per_unit_keys(model: type[Spec]) -> list[str]:
    declared = {name: key_of(each) for name, each in model.model_fields.items()}
    return [name for name, each in declared.items() if each and each.per_unit]


def read_names(given: Node | None, points: PointList) -> dict[str, str]:
    """Read a site's display names. Units beyond its count, which a study may vary, are skipped."""
    if given is None or given.value is None:
        return {}
    known = {str(name) for units in points.units.values() for name in units.ravel()}
    forms, found = set(map(_form, known)), {}
    for label, node in given.section("names").items():
        equipment = label if "." in label else f"{label}.rack"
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
