"""The keys of a site that can be fitted, and a site with new values of them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.log import Log
from plant.base.spec import AUTO, key_of
from plant.graph.kinds import KINDS
from plant.graph.plan import Override
from plant.plant import Plant
from scenarios.files.site import Site

# No key is moved by more than this factor.
_FURTHEST = 10.0


@dataclass(frozen=True)
class Knob:
    """A key that can be fitted, on a logarithmic scale unless it is `linear`.

    `spread` is how far its value in a site file is assumed to be from the truth, as a standard
    deviation. Once the logs bring that down to `tolerance`, no later model fits it again.
    """

    key: str
    spread: float
    tolerance: float = 0.04
    linear: bool = False
    needs: str = ""
    """What logs must show to determine it."""
    holds: str = ""
    """A key beside it whose auto value would jump if this one were given."""

    @cached_property
    def kind(self) -> str:
        """The kind of equipment that it belongs to."""
        return self._equipment.kind

    @cached_property
    def _equipment(self) -> Any:
        """By its section of the short form, or else by its own word."""
        return next(k for k in KINDS if self.key.rpartition(".")[0] in (k.section, k.kind))

    @property
    def name(self) -> str:
        """Its name within its section."""
        return self.key.rpartition(".")[2]

    @cached_property
    def _declared(self) -> Any:
        return key_of(self._equipment.spec.model_fields[self.name])

    @property
    def dimension(self) -> units.Dimension:
        """What it measures."""
        return self._declared.dimension

    def bounds(self, original: float) -> tuple[float, float]:
        """The range of its values."""
        low, high = (
            units.parse(x, self.dimension) for x in (self._declared.low, self._declared.high)
        )
        if self.linear:
            return low, high
        return max(low, original / _FURTHEST), min(high, original * _FURTHEST)

    def scaled(self, value: float) -> float:
        """A value on the scale that it is fitted on."""
        return value if self.linear else float(np.log(value))

    def unscaled(self, position: float) -> float:
        """The inverse of `scaled`."""
        return float(position if self.linear else np.exp(position))


_OUTAGE = "an outage, with power.utility_ok and the chillers' status every 30 s or less"
_DRAWN = "the tanks being drawn down or recharged"
_STEPS = "quick changes of load or of supply temperature"
_HOT_AND_MILD = "a chiller at its limit in hot and mild air"
_PLATES = "both flows of the exchanger, and its temperatures"
_UNLIKE = "the heat of each kind of rack, or their power, at several loads"
SPLIT = ("racks.load_gain", "racks.load_offset")
"""The keys that share one meter's reading among unlike racks."""
KNOBS = {
    knob.key: knob
    for knob in (
        Knob("chillers.carnot_fraction", 0.3, needs="a chiller's power and its load"),
        Knob("chillers.fixed_power", 0.2, 0.03, True, "a chiller's power over a range of loads"),
        Knob("chillers.capacity", 0.2, needs="a chiller at its limit, with its set point"),
        Knob("chillers.derate", 0.005, 0.001, True, _HOT_AND_MILD, holds="stall_rise"),
        Knob("chillers.recirculation", 2.0, 0.4, True, "condenser air beside the outdoor air"),
        Knob("chillers.restart_delay", 0.3, needs=_OUTAGE),
        Knob("cdus.approach", 0.5, needs="a CDU's temperatures and its primary flow"),
        Knob("cdus.volume", 0.5, 0.08, needs=_STEPS),
        Knob("tanks.volume", 0.3, needs=_DRAWN),
        Knob("tanks.figure_of_merit", 0.1, 0.02, True, _DRAWN),
        Knob("primary.volume", 0.5, needs=_STEPS),
        Knob("primary.plant_drop", 30e3, 4e3, True, "the pumps' head beside primary.dp"),
        Knob("primary.meter_correction", 0.1, 0.02, True, "the loop's flow and temperatures"),
        Knob("primary.meter_delay", 0.4, 0.2, True, "quick changes of load"),
        Knob("secondary.other_load", 0.1, 0.02, True, "a coolant loop at several loads"),
        Knob("pumps.head", 0.3, needs="the pumps' speed, flow and pressure"),
        Knob("pumps.shutoff_head", 0.08, 0.02, True, "the pumps' head over a range of flows"),
        Knob("pumps.efficiency", 0.2, needs="the pumps' power"),
        Knob("racks.gpu_resistance", 0.3, needs="a rack's power, coolant and GPU temperatures"),
        Knob("racks.liquid_fraction", 0.08, 0.015, True, "a rack's power, flow and temperatures"),
        Knob("racks.load_gain", 0.7, 0.1, True, _UNLIKE),
        Knob("racks.load_offset", 0.5, 0.05, True, _UNLIKE),
        Knob("racks.flow", 0.05, 0.02, needs="a rack's flow"),
        Knob("racks.thermal_mass", 0.5, 0.08, needs=_STEPS),
        Knob("air.approach", 0.4, needs="an aisle's temperatures"),
        Knob("crah.approach", 0.4, needs="a CRAH's air temperatures and its water's flow"),
        Knob("exchanger.approach", 0.5, needs=_PLATES),
        Knob("economizer.approach", 0.5, needs=_PLATES),
        Knob("towers.capacity", 0.3, needs="a tower at full fan speed, with the wet bulb"),
        Knob("towers.fan_power", 0.4, needs="a tower's power at full fan speed"),
        Knob("dry_coolers.capacity", 0.3, needs="a dry cooler at full fan speed"),
        Knob("dry_coolers.fan_power", 0.4, needs="a dry cooler's power at full fan speed"),
        Knob("dry_coolers.recirculation", 2.0, 0.4, True, "a dry cooler in hot and mild air"),
    )
}


@dataclass(frozen=True, eq=False)
class Parameter:
    """A knob, for the units marked in a (building, unit) mask.

    `own` names those units, unless they are all that take the value in the key's own section.
    """

    knob: Knob
    where: Array
    original: float
    own: tuple[str, ...] = ()
    held: float = math.nan
    """The value of the key that its knob `holds`, if that has one."""
    sections: tuple[str, ...] = ()
    """The dotted keys that describe its units. There are several for like rows of one hall."""

    def keys_at(self, value: float) -> dict[str, float]:
        """The keys that give it a value, and change nothing else."""
        return {self.knob.name: value} | ({self.knob.holds: self.held} if self.held > 0 else {})

    @property
    def name(self) -> str:
        """As `--set` would name it."""
        if self.own:
            return f"overrides.{self.own[0]}.{self.knob.name}"
        return f"{self.sections[0]}.{self.knob.name}" if self.sections else self.knob.key

    def of_unit(self, site: Site, building: int, unit: int) -> Parameter:
        """This parameter for one of its units alone."""
        where = np.zeros(self.where.shape, bool)
        where[building, unit] = True
        name = str(site.points.units[self.knob.kind][building, unit])
        return replace(self, where=where, own=(name,))


def parameters_of(site: Site, plant: Plant, knob: Knob) -> list[Parameter]:
    """One for each section that has the key, and one for each value that overrides give it."""
    values, names = getattr(plant.equipment[knob.kind].p, knob.name), site.points.units[knob.kind]
    sections = np.array([unit.section for unit in site.points.in_graph(knob.kind)], object)
    usable = _have(site, plant, knob) & (knob.linear | (values > 0))
    overridden = np.zeros(values.shape, bool)
    for override in site.overrides:
        if override.kind == knob.kind and knob.name in override.values:
            overridden |= override.where
    alike: dict[object, list[str]] = {}
    for key in dict.fromkeys(sections[(usable & ~overridden).any(axis=0)].tolist()):
        hall, in_row, _ = key.partition(".rows.")
        alike.setdefault((hall, repr(site.spec.section(key))) if in_row else key, []).append(key)
    found = []
    for keys in alike.values():
        where = usable & ~overridden & np.isin(sections, keys)
        found.append(Parameter(knob, where, float(values[where].mean()), sections=tuple(keys)))
    for value in np.unique(values[usable & overridden]):
        where = usable & overridden & (values == value)
        found.append(Parameter(knob, where, float(value), tuple(map(str, names[where]))))
    if knob.key in SPLIT:  # the others' loads are stated against that of the largest group
        found = sorted(found, key=lambda each: -plant.racks.p.power[each.where].sum())[1:]
    if knob.holds:
        held = getattr(plant.equipment[knob.kind].p, knob.holds)
        found = [replace(each, held=float(held[each.where].min())) for each in found]
    return found


def _have(site: Site, plant: Plant, knob: Knob) -> Array:
    """The units whose section may give a key, and on which that has an effect."""
    p, units = plant.equipment[knob.kind].p, site.points.in_graph(knob.kind)
    keys = {
        key: site.plant.open_keys[key] if site.plant else type(site.spec.section(key)).model_fields
        for key in {unit.section for unit in units}
    }
    have = np.array([knob.name in keys[unit.section] for unit in units], bool)
    match knob.key.split("."):
        case ["racks", _] if knob.key not in SPLIT:
            return have & (p.liquid_fraction > 0)
        case ["air", _]:
            return have & ["room" not in unit.roles for unit in units]
        case ["tanks", "figure_of_merit"]:
            return have & (p.stratified > 0)
        case ["chillers", "recirculation"]:
            return have & (p.kind == 0)
        case ["primary", "meter_correction" | "meter_delay"]:
            return have & (np.arange(len(units)) == 0)
    return have


def with_values(site: Site, values: Mapping[Parameter, float]) -> Site:
    """A variant of a site. Single units' values come last, so they beat their section's."""
    ordered = sorted(values, key=lambda each: (bool(each.own), -each.where.sum()))
    added = (Override(p.knob.kind, p.where, p.keys_at(values[p])) for p in ordered)
    return replace(site, overrides=(*site.overrides, *added))


def build(sites: Sequence[Site]) -> Plant:
    """The equipment of these variants as one ensemble, sized but not started."""
    specs = [site.spec for site in sites]
    return Plant(specs, [site.overrides for site in sites], Log(specs[0].buildings))


def typed_unit(site: Site, parameter: Parameter, name: str) -> str:
    """The unit in which the user's own file gives that key of a parameter's units, if it does."""
    section = site.points.in_graph(parameter.knob.kind)[np.argwhere(parameter.where)[0, 1]].section
    node = (given := site.keys_given(section)) and given.get(name)
    if not node or node.is_bundled or str(node.value).strip().lower() == AUTO:
        return ""
    return re.sub(r"^[-+\d.,\s]*([eE][-+]?\d+)?\s*", "", units.plain_text(str(node.value))).strip()


def written(value: float, dimension: units.Dimension, unit: str = "") -> str:
    """A value as a site file has it, to four figures: in `unit` if that measures it, or in SI."""
    try:
        zero, one = (units.parse(f"{n} {unit}", dimension) for n in (0, 1))
    except InputError:
        unit = ""
    if unit:
        number = (value - zero) / (one - zero)
    else:
        unit = "K/W" if dimension is units.RESISTANCE else dimension.si
        number = units.convert(value, dimension, dimension.base, unit)
    text = np.format_float_positional(float(f"{number:.4g}"), trim="-")
    return f"{text}%" if unit == "%" else f"{text} {unit}"


def site_keys(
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
    plant = build([with_values(site, values)])
    for each in sorted(values, key=lambda each: (bool(each.own), -each.where.sum())):
        given = each.keys_at(values[each]) | _rating(site, plant, each, each in changes)
        prefix = each.knob.key.partition(".")[0]
        texts = {
            name: written(
                value, Knob(f"{prefix}.{name}", 0.0).dimension, typed_unit(site, each, name)
            )
            for name, value in given.items()
        }
        paths = [["overrides", name] for name in each.own]
        for path in paths or [key.split(".") for key in each.sections]:
            reduce(lambda parent, name: parent.setdefault(name, {}), path, keys).update(texts)
    return keys


def _rating(site: Site, plant: Plant, parameter: Parameter, changed: bool) -> dict[str, float]:
    """The rated point that a value was fitted at, where that would go on following the design.

    Nor may a chiller's rating follow the set point, which the user may yet correct.
    """
    key, p = parameter.knob.key, plant.equipment[parameter.knob.kind].p
    unit = site.points.in_graph(parameter.knob.kind)[np.argwhere(parameter.where)[0, 1]]
    spec, names = site.spec.section(unit.section), list[str]()
    if key in ("pumps.head", "pumps.shutoff_head"):
        names = ["flow", "head"]
    elif key == "chillers.capacity" and changed and not spec.lookup("performance"):
        names = ["rated_supply_temp"]
    auto = (name for name in names if spec.lookup(name) is None)
    return {name: float(np.median(getattr(p, name)[parameter.where])) for name in auto}
