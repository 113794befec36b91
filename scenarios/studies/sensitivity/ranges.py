"""The values that a site leaves assumed, and the range that each is tried over."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.spec import AUTO, Key, key_of
from plant.graph.kinds import KINDS
from plant.graph.plan import Override
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble
from scenarios.events.weather import Outdoors
from scenarios.files.site import Site
from scenarios.files.sizes import origins
from scenarios.results.naming import given_node, keys_for
from scenarios.results.outcome import Outcome
from scenarios.results.run import outage_start


class Range(NamedTuple):
    """One key of some kinds of equipment.

    One that `needs` a stop is tried only in an outage, or where a unit of its kind has stopped.
    Its ends are multiples of the value, or kelvins to add to a temperature. They are assumed too:
    wide enough to hold most equipment, and no confidence interval.
    """

    kinds: str
    name: str
    low: float
    high: float
    found_in: str
    needs: Literal["", "stop", "spill", "frost"] = ""


_RESTART, _RACK = "the chiller maker's restart sequence", "the rack's site planning guide"
_STARTS, _LEAKS = "the generators' commissioning record", "the leak sensor's data sheet"
_TABLE, _COIL = "the chiller's performance table", "the coil's selection sheet"
_COASTS, _PLATES = "the pump's inertia, or a stopwatch", "the exchanger's plate weight"
_LIMITS = "the chiller's operating limits"
RANGES = (
    Range("chiller air_loop", "restart_delay", 0.5, 1.5, _RESTART, "stop"),
    Range("chiller air_loop", "ramp_time", 0.5, 2, _RESTART, "stop"),
    Range("chiller", "start_stagger", 0, 3, "the chiller plant's sequence of operations", "stop"),
    Range("chiller air_loop", "max_entering_temp", -15, 5, _LIMITS, "stop"),
    Range("chiller air_loop dry_cooler", "recirculation", 0, 2, "a CFD study of the yard"),
    Range("chiller air_loop", "stall_rise", 0.8, 2, _TABLE),
    # About 90% of EnergyPlus's 111 air-cooled machines lose 0.8 to 2.7 %/K from 35 to 46 °C air,
    # and gain 1.8 to 3.4 %/K from 6.7 to 10 °C water. The curves of 83 of them end at 46 °C.
    Range("chiller air_loop", "derate", 0.64, 2.2, _TABLE),
    Range("chiller air_loop", "leaving_gain", 0.9, 1.7, _TABLE),
    Range("chiller air_loop", "max_air_temp", -6, 3, _LIMITS),
    # Up to a machine that has no low-ambient controls, and stops at 0 °C.
    Range("chiller air_loop", "min_air_temp", -11, 18, _LIMITS, "frost"),
    Range("tower", "max_temp", -5, 5, _LIMITS),
    Range("tower", "approach", 0.7, 1.4, "the tower's selection sheet"),
    Range("tank", "figure_of_merit", 0.9, 1.05, "the tank maker's diffuser design"),
    # The flow goes as the opening's size to the power of 1.5, so this is 0.63 to 1.6 times that.
    Range("tank", "diffuser_flow", 0.5, 2, "the tank maker's diffuser design"),
    Range("primary", "volume", 0.5, 1.5, "a take-off of the pipework"),
    # Schedule 10 to extra strong, against standard weight, from 4 to 20 in (ASME B36.10).
    Range("primary secondary pipe", "wall", 0.5, 1.4, "the piping specification"),
    Range("aisle crah", "approach", 0.6, 1.6, _COIL),
    # Tubes of 4 to 20 m at 1 m/s, with 1.5 times their water's heat capacity in all.
    Range("aisle crah", "coil_lag", 0.3, 1.5, _COIL),
    Range("aisle crah dry_cooler tower", "fan_restart", 0.3, 4, "the fans' drive settings", "stop"),
    Range("aisle room", "volume_per_rack", 0.5, 2, "the hall's drawings"),
    Range("aisle room", "thermal_mass_per_rack", 0.3, 3, "a loss-of-cooling test of the hall"),
    # From 4 servers of 2U, at the 12 kJ/K that Ibrahim et al. measured, to 800 kg of steel.
    Range("aisle room", "server_mass_per_rack", 0.5, 4, "the servers' weight"),
    # 0.7 to 2.3 transfer units. No measurement of a liquid-cooled tray was found.
    Range("aisle room", "server_effectiveness", 0.7, 1.3, "a loss-of-cooling test of the hall"),
    # Motors of 1 to 500 kW, by NEMA MG 1's inertia, and as much again in the impeller.
    Range("pump evap_pump coil_pump", "coast_time", 0.3, 3, _COASTS, "stop"),
    Range("cdu", "pump_coast_time", 0.3, 3, _COASTS, "stop"),
    Range("aisle crah", "fan_coast_time", 0.3, 3, "the fans' inertia, or a stopwatch", "stop"),
    Range("cdu", "approach", 0.6, 1.4, "the CDU's data sheet"),
    # From Colburn's 0.6 for a bank of tubes to Dittus and Boelter's 0.8 for the flow inside one.
    Range("cdu exchanger economizer", "film_exponent", 6 / 7, 8 / 7, "a part-flow selection"),
    # Plates of 0.4 to 0.6 mm, at 3 to 7 kW/(m² K).
    Range("cdu exchanger economizer", "thermal_mass", 0.7, 2.5, _PLATES),
    Range("rack", "thermal_mass", 0.3, 3, "a loss-of-flow test of the rack"),
    Range("rack", "liquid_fraction", 0.96, 1.04, _RACK),
    Range("power", "generator_start", 1 / 3, 2, _STARTS, "stop"),
    Range("generator", "start_time", 1 / 3, 2, _STARTS, "stop"),
    Range("ups cooling_ups", "runtime", 0.5, 1.5, "the batteries' discharge test", "stop"),
    Range("leaks", "rack_sensor", 0.3, 3, _LEAKS, "spill"),
    Range("leaks", "floor_sensor", 0.3, 3, _LEAKS, "spill"),
    Range("rack", "volume", 0.5, 2, _RACK, "spill"),
    Range("valve section", "stroke_time", 0.4, 1.7, "the valve actuator's data sheet", "spill"),
    Range("valve", "hose_volume", 0.5, 2, "the schedule of hoses", "spill"),
    Range("fill coolant_fill", "tank_volume", 0.5, 2, "the expansion tank's data sheet", "spill"),
    Range("fill coolant_fill", "drum_volume", 0.3, 3, "the make-up unit's data sheet", "spill"),
)


class Assumed(NamedTuple):
    """A value that a site has not given, with the overrides that put it at each end of its range.

    `values` has its low end, itself and its high end, or multiples if its units' values differ.
    """

    keys: list[str]
    dimension: units.Dimension | None
    values: tuple[float, float, float]
    found_in: str
    ends: tuple[Override, Override]


def assumed_values(case: Case, outcome: Outcome) -> Iterator[Assumed]:
    """Those that could bear on a run like `outcome`."""
    # A loop's expansion tank and drum are sized only when it is started.
    uncontrolled = replace(case, run=case.run.model_copy(update={"needs": ""}))
    site, plant = case.site, Ensemble([uncontrolled]).plant
    stops = (entry for entry in outcome.log if re.search("^failed|(stopp|tripp)ed$", entry.action))
    places = outcome.case.site.points.places
    stopped = {places[entry.equipment][0] for entry in stops if entry.equipment in places}
    outage, spill = outage_start(outcome.case) is not None, bool(outcome.metrics["spilled_l"])
    weather = (each.window for each in outcome.case.actions if isinstance(each, Outdoors))
    met = {"": True, "spill": spill, "frost": any(each.dry_bulb.min() < 0 for each in weather)}
    for each in RANGES:
        for kind in each.kinds.split():
            if not met.get(each.needs, outage or kind in stopped):
                continue
            equipment = plant.equipment[kind]
            values = getattr(equipment.p, each.name)
            where = _is_assumed(site, kind, each.name) & np.isfinite(values) & (values != 0)
            if kind == "tank":  # its keys are those of a thermocline
                where &= equipment.p.stratified > 0
            if where.any() and equipment.spec:
                declared = key_of(equipment.spec.model_fields[each.name])
                assert declared
                keys = keys_for(site, kind, each.name, where)
                yield _spread(each, kind, keys, declared, where, values[where])


def _is_assumed(site: Site, kind: str, name: str) -> Array:
    """Which units have a value that neither the user nor its maker's own document gave.

    A run folder and `twin init` write out the defaults, so a default's very text is still assumed.
    """
    # A row that has its room's air has no keys for that.
    own = [
        u.section * (kind != "aisle" or "room" not in u.roles) for u in site.points.in_graph(kind)
    ]
    assumed, inherited = {"": False}, origins(site.given)
    for section in set(own) - {""}:
        field = type(site.spec.section(section)).model_fields.get(name)
        node = given_node(site, section, name)
        if field and node and str(node.value).strip() not in (field.default, AUTO):
            is_ours = node.is_bundled or f"{section}.{name}" in inherited
            assumed[section] = node.source.grade != "A" if node.source else is_ours
        else:
            assumed[section] = field is not None
    found = np.tile(np.array([assumed[each] for each in own], bool), (len(site.spec.buildings), 1))
    for override in site.overrides:
        if override.kind == kind and name in override.values:
            found &= ~override.where
    return found


def _spread(
    each: Range, kind: str, keys: list[str], declared: Key, where: Array, values: Array
) -> Assumed:
    of = declared.dimension or units.NUMBER
    least, most = (units.parse(end, of) for end in (declared.low, declared.high))
    low, high = (
        np.clip(values + end if of is units.TEMPERATURE else values * end, least, most)
        for end in (each.low, each.high)
    )
    ends = Override(kind, where, {each.name: low}), Override(kind, where, {each.name: high})
    if np.ptp(values) and of is not units.TEMPERATURE:
        return Assumed(keys, None, (each.low, 1.0, each.high), each.found_in, ends)
    return Assumed(keys, of, (low.min(), values.min(), high.min()), each.found_in, ends)


def in_short_form() -> set[str]:
    """The keys of a short site that an outage's answer rests on most."""
    sections = {kind.kind: kind.section for kind in KINDS}
    ranges = (each for each in RANGES if each.needs in ("", "stop"))
    keys = {f"{sections[kind]}.{each.name}" for each in ranges for kind in each.kinds.split()}
    return keys | {"tanks.volume"}
