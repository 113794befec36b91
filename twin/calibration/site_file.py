"""The calibrated site, as a layer of keys over the site that was given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from plant.base import units
from plant.base.units import Dimension
from scenarios.files.site import Site
from twin.calibration.parameters import Parameter, build, with_values


def written(value: float, dimension: Dimension) -> str:
    """A value as a site file has it, to four figures."""
    unit = "K/W" if dimension is units.RESISTANCE else dimension.si
    number = float(f"{units.convert(value, dimension, dimension.base, unit):.4g}")
    text = np.format_float_positional(number, trim="-")
    return f"{text}%" if unit == "%" else f"{text} {unit}"


def layer(
    site: Site, changes: Mapping[Parameter, float], tried: Iterable[Parameter]
) -> dict[str, Any]:
    """The keys that give a site these changes, and leave the rest of those `tried` as they were."""
    keys: dict[str, Any] = {}
    values, plant = dict(changes), build([with_values(site, changes)])
    for each in tried:
        # One that is `auto` would follow the changes, which is not what the fit took it to do.
        now = getattr(plant.equipment[each.knob.kind].p, each.knob.name)[each.where]
        if each not in changes and not np.isclose(now, each.original, rtol=1e-3).any():
            values[each] = each.original
    for each in sorted(values, key=lambda each: (bool(each.own), -each.where.sum())):
        text, section = written(values[each], each.knob.dimension), each.knob.key.partition(".")[0]
        for name in each.own:
            keys.setdefault("overrides", {}).setdefault(name, {})[each.knob.name] = text
        if not each.own:
            keys.setdefault(section, {})[each.knob.name] = text
    if keys.get("pumps", {}).keys() & {"head", "shutoff_head"}:
        # A curve was fitted at one rated point, which must not go on following the design.
        pumps = build([with_values(site, values)]).pumps.p
        for name, dimension in (("flow", units.FLOW), ("head", units.PRESSURE)):
            if getattr(site.spec.pumps, name) is None:
                keys["pumps"].setdefault(name, written(np.median(getattr(pumps, name)), dimension))
    if (
        any(each.knob.key == "chillers.capacity" for each in changes)
        and site.spec.chillers.rated_supply_temp is None
    ):
        # Nor may a capacity's rating follow the set point, which the user may yet correct.
        rating = written(site.spec.primary.supply_temp, units.TEMPERATURE)
        keys.setdefault("chillers", {})["rated_supply_temp"] = rating
    return keys
