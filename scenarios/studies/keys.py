"""What a study needs to know of the keys that it varies."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.log import Log
from plant.base.spec import Key, key_of, may_be_auto
from plant.plant import Plant
from plant.standard.spec import KINDS
from scenarios.case import Case, RunSpec, Scenario
from scenarios.events.catalogue import EVENTS
from scenarios.files.document import dotted_keys
from scenarios.files.jobs import JobSpec
from scenarios.files.sequences import sequence_field
from scenarios.files.site import Site, SiteSpec


def declared(case: Case | Scenario, name: str) -> Key | None:
    """The declaration of a dotted key, as `--set` takes it, if it has one."""
    return key_of(field) if (field := field_of(case, name)) else None


def field_of(case: Case | Scenario, name: str) -> FieldInfo | None:
    """The field behind a dotted key, if it has one."""
    first, _, rest = name.partition(".")
    middle, _, last = rest.rpartition(".")
    models: list[type[BaseModel]] = [SiteSpec, RunSpec]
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
            kinds = [points.kinds[kind] for kind in points.select_equipment(middle)]
        except InputError:
            return None
        name, models = last, [type(case.site.spec.section_of(kind)) for kind in kinds]
    fields = (field for model in models for key, field in dotted_keys(model) if key == name)
    return next(fields, None)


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


def sizes_of(site: Site) -> dict[tuple[str, str], Array]:
    """What each key at `auto` comes to, by kind and key, shaped (building, unit)."""
    try:
        plant = Plant([site.spec], [site.overrides], Log(site.spec.buildings))
    except InputError as error:
        raise site.given.locate(error) from None
    return {
        (kind.kind, name): getattr(plant.equipment[kind.kind].p, name)
        for kind in KINDS
        if site.points.units[kind.kind].size
        for name, field in type(site.spec.section_of(kind)).model_fields.items()
        if may_be_auto(field) and site.spec.section_of(kind).lookup(name) is None
    }


def _extremes(site: Site) -> dict[str, tuple[float, float]]:
    """The lowest and highest of each `auto` size, since sites may differ in their counts."""
    return {
        f"{site.points.kinds[kind].section}.{name}": (float(size.min()), float(size.max()))
        for (kind, name), size in sizes_of(site).items()
    }
