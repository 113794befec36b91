"""Keep what a site leaves at `auto` at the size that it was built.

Otherwise an outage that draws hotter racks would draw larger pumps and generators with them.
"""

from __future__ import annotations

from collections.abc import Container, Iterable

import numpy as np

from plant.base import units
from plant.base.spec import key_of
from scenarios.files.site import Site
from scenarios.studies.keys import sizes_of
from scenarios.studies.risk.distributions import written


def as_built(site: Site, variants: Iterable[Site], drawn: Container[str]) -> dict[str, str]:
    """Settings that hold every size which would differ in any of the variants, unless `drawn`."""
    built, settings = sizes_of(site), {}
    moved = {
        each
        for variant in variants
        for each, size in sizes_of(variant).items()
        # A UPS that was held at just its design load would be overloaded by any hotter draw.
        if each in built
        and not each[0].endswith("ups")
        and not np.allclose(size, built[each], 1e-9, 0, equal_nan=True)
    }
    for kind_name, name in sorted(moved):
        kind, size = site.points.kinds[kind_name], built[kind_name, name]
        if f"{kind.section}.{name}" in drawn:
            continue
        declared = key_of(type(site.spec.section_of(kind)).model_fields[name])
        dimension = (declared and declared.dimension) or units.NUMBER
        free = np.ones(size.shape, bool)
        for override in site.overrides:
            if override.kind == kind_name and np.isfinite(override.values.get(name, np.nan)):
                free &= ~override.where
        values, counts = np.unique(size[free], return_counts=True)
        usual = values[counts.argmax()]
        settings[f"{kind.section}.{name}"] = written(usual, dimension)
        odd = free & ~np.isclose(size, usual, 1e-9, 0)
        for unit, value in zip(site.points.units[kind_name][odd], size[odd], strict=True):
            settings[f"overrides.{unit}.{name}"] = written(value, dimension)
    return settings
