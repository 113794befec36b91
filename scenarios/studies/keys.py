"""What a study needs to know of the keys that it varies."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.log import Log
from plant.base.spec import Key, Spec, key_of, may_be_auto
from plant.hall.layout import HallLayout
from plant.plant import Plant
from scenarios.case import Case, RunSpec, Scenario
from scenarios.events.catalogue import EVENTS
from scenarios.files.document import dotted_keys
from scenarios.files.jobs import JobSpec
from scenarios.files.plant_section import Count, without_effect
from scenarios.files.sequences import sequence_field
from scenarios.files.site import Site


class Value(NamedTuple):
    """One key of one section of a site. `key` is the whole of it, as `--set` takes it."""

    key: str
    spec: Spec
    name: str

    @property
    def field(self) -> FieldInfo:
        """Its declaration."""
        return dict(dotted_keys(type(self.spec)))[self.name]


class Sizes(NamedTuple):
    """What a key at `auto` comes to, shaped (building, unit), where a section has those units."""

    kind: str
    name: str
    where: Array
    values: Array


def declared(case: Case | Scenario, name: str) -> Key | None:
    """The declaration of a dotted key, as `--set` takes it, if it has one."""
    return key_of(field) if (field := field_of(case, name)) else None


def field_of(case: Case | Scenario, name: str) -> FieldInfo | None:
    """The field behind a dotted key, if it has one."""
    first, _, rest = name.partition(".")
    middle, _, last = rest.rpartition(".")
    models: list[type[BaseModel]] = [type(case.site.spec), RunSpec]
    if first == "jobs":
        name, models = last, [JobSpec]
    elif first == "sequences":
        return sequence_field(rest.partition(".")[2])
    elif first == "events":
        events = node.items("events") if (node := case.given.get("events")) else []
        words = {str(i): str(e.nearest(["do"]).plain()) for i, e in enumerate(events, 1)}
        name, models = last, [kind for word, kind in EVENTS.items() if word == words.get(middle)]
    elif first == "overrides":
        points = case.site.points
        try:
            matched = points.select_equipment(middle).items()
        except InputError:
            return None
        units = (u for kind, at in matched for u in compress(points.in_graph(kind), at.max(axis=0)))
        sections = dict.fromkeys(unit.section for unit in units)
        name, models = last, [type(case.site.spec.section(each)) for each in sections]
    elif first == "plant":
        if last in ("count", "racks"):  # a number of racks stands for their count
            return Count.model_fields["count"]
        if found := values_set_by(case.site, name):
            return found[0].field
        _, is_of_a_loop, own = name.partition(".controllers.")
        name, models = f"controllers.{own}" if is_of_a_loop else last, [models[0], HallLayout]
    fields = (field for model in models for key, field in dotted_keys(model) if key == name)
    return next(fields, None)


def values_set_by(site: Site, key: str) -> list[Value]:
    """What a key of a site sets. A hall's is that of each row that has none of its own, if any."""
    if not (site.plant and key.startswith("plant.")):
        return [Value(key, site.spec, key)] * (key in dict(dotted_keys(type(site.spec))))
    unit, _, name = key.removeprefix("plant.equipment.").rpartition(".")
    if found := site.points.graph.units.get(site.points.shape.full(unit)):
        spec = site.spec.section(found.section)
        return [Value(key, spec, name)] * (name in type(spec).model_fields)
    values, inherited = [], []
    for section, spec in site.plant.sections.items():
        in_its_hall = re.sub(r"^(plant\.halls\.[^.]+)\.rows\.[^.]+(\.\w+).*", r"\1\2", section)
        for outer in {section, in_its_hall}:
            name = key.removeprefix(f"{outer}.")
            if name != key and name in dict(dotted_keys(type(spec))):
                values.append(Value(f"{section}.{name}", spec, name))
                own = (site.keys_given(section) or site.given).get(*name.split("."))
                if outer == section or own is site.given.get(*key.split(".")):
                    inherited.append(values[-1])
    return inherited or values


def values_of_kind(site: Site, key: str) -> list[Value]:
    """What a short-form key, as "chillers.capacity", stands for in every unit of its kind."""
    outer, _, name = key.rpartition(".")
    kinds = [word for word, kind in site.points.kinds.items() if kind.section == outer]
    sections = dict.fromkeys(unit.section for kind in kinds for unit in site.points.in_graph(kind))
    values = (Value(f"{each}.{name}", site.spec.section(each), name) for each in sections)
    return [value for value in values if name in _effective(value.spec)]


def _effective(spec: Spec) -> dict[str, FieldInfo]:
    return {k: v for k, v in type(spec).model_fields.items() if k not in without_effect(spec)}


def is_whole(key: Key | None) -> bool:
    """Whether a key holds a whole number."""
    return key is not None and key.dimension is None and isinstance(key.high, int)


def resized(sites: Sequence[Site]) -> list[str]:
    """The keys left at auto whose sizes are not the same in all these sites."""
    first, *others = map(_extremes, sites)
    return [
        name
        for name, size in first.items()
        if any(not np.allclose(size, o.get(name, size), 1e-6, 0, True) for o in others)
    ]


def sizes_of(site: Site) -> dict[str, Sizes]:
    """What each key at `auto` comes to."""
    try:
        plant = Plant([site.spec], [site.overrides], Log(site.spec.buildings))
    except InputError as error:
        raise site.given.locate(error) from None
    return dict(_sizes(site, plant))


def _sizes(site: Site, plant: Plant) -> Iterator[tuple[str, Sizes]]:
    for kind, equipment in plant.equipment.items():
        # A row that CRAHs cool has no coil to size.
        units = zip(site.points.in_graph(kind), site.points.can_fail(kind), strict=True)
        sections = [unit.section if has_part else "" for unit, has_part in units]
        for section in filter(None, dict.fromkeys(sections)):
            spec, where = site.spec.section(section), np.array(sections) == section
            for name, field in _effective(spec).items():
                if may_be_auto(field) and spec.lookup(name) is None and hasattr(equipment.p, name):
                    values = getattr(equipment.p, name)[:, where]
                    yield f"{section}.{name}", Sizes(kind, name, where, values)


def _extremes(site: Site) -> dict[str, tuple[float, float]]:
    """The lowest and highest of each `auto` size, since sites may differ in their counts."""
    sizes = sizes_of(site).items()
    return {key: (float(each.values.min()), float(each.values.max())) for key, each in sizes}
