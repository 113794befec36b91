"""The figures by which an engineer recognises their plant, and the sizes chosen for them."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

from plant.base import units
from plant.base.arrays import Array, Parameters, total
from plant.base.wording import System, count, figure, show, speaking
from scenarios.engine.ensemble import Ensemble
from scenarios.files.sizes import origins


class Figure(NamedTuple):
    """One line, with the keys in it that the site left to be sized, and those it inherited."""

    label: str
    text: str
    auto: tuple[str, ...] = ()
    inherited: tuple[str, ...] = ()


def design_point(ensemble: Ensemble, system: System) -> tuple[Figure, ...]:
    """The first building of the first member at 100% load, in the weather at the start."""
    with speaking(system):
        return _figures(ensemble)


def _figures(ensemble: Ensemble) -> tuple[Figure, ...]:
    plant, site = ensemble.plant, ensemble.cases[0].site
    spec = site.short
    design, layout = plant.design, spec.layout
    tanks, pumps, air, generators = plant.tanks.p, plant.pumps.p, plant.aisles.p, plant.generators.p
    power, flow = partial(_first, units.POWER), partial(_first, units.FLOW)
    temp, pressure = partial(_first, units.TEMPERATURE), partial(_first, units.PRESSURE)
    cooling = partial(_first, units.COOLING)

    inherited = origins(site.given)

    def of(*keys: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        auto = tuple(key for key in keys if spec.lookup(key) is None)
        return auto, tuple(key for key in keys if key in inherited)

    def rated(p: Parameters) -> str:
        factor = p.power_factor.item(0)
        apparent = f"{figure(p.rating.item(0) / factor / 1e3)} kVA at a power factor of {factor:g}"
        return f"{power(p.rating)} ({apparent})"

    spares = f", of which {count(layout.spare_count, 'spare')}" * (layout.spare_count > 0)
    which = f"; these figures are for {spec.buildings[0]}"
    each = f", in each of {len(spec.buildings)} buildings{which}" * (len(spec.buildings) > 1)
    capacity = total(ensemble.start.chiller_capacity) + ensemble.start.dry_capacity
    helped = ", with their dry coolers," * bool(plant.dry_coolers.names)
    needed = "none can run"
    chillers = len(plant.chillers.names)
    if capacity.item(0):
        needed = f"{math.ceil(design.heat.item(0) / capacity.item(0) * chillers)} needed"
    air_temp = f"{temp(ensemble.start.dry_bulb)} outdoors"
    if plant.towers.names:
        air_temp = f"a wet bulb of {temp(ensemble.start.wet_bulb)}"
    row_cdus = sum(unit.number > 0 for unit in site.points.in_graph("cdu")) // layout.rows
    lasts = total(tanks.volume * tanks.figure_of_merit) / design.flow
    return (
        Figure("Racks", f"{layout.racks} in {count(layout.rows, 'row')}{spares}{each}"),
        Figure(
            "Load",
            f"{power(design.it_power)} of IT; {cooling(design.heat)} of heat on the primary loop",
        ),
        Figure(
            "Primary loop",
            f"{flow(design.flow)} at {pressure(design.head)}, "
            f"from {temp(plant.primary.p.supply_temp)} to {temp(design.return_temp)}",
        ),
        Figure(
            "Pipes",
            f"{_first(units.VOLUME, plant.primary.p.volume)}, which the design flow goes round in "
            f"{_first(units.TIME, plant.primary.p.turnover)}",
            *of("primary.volume"),
        ),
        Figure(
            "Chillers",
            f"{chillers}{helped} give {cooling(capacity)} at {air_temp}; {needed}",
            *of("chillers.count", "chillers.capacity", "dry_coolers.capacity"),
        ),
        *(
            Figure(
                "Towers",
                f"{towers.shape[1]} of {cooling(towers.capacity)}, "
                f"with an approach of {_first(units.DIFFERENCE, towers.approach)}",
                *of("towers.count", "towers.capacity"),
            )
            for towers in [plant.towers.p] * bool(plant.towers.names)
        ),
        Figure(
            "PUE",
            f"{ensemble.start.pue.item(0):.2f} at the starting load, without electrical losses",
        ),
        Figure(
            "Tanks",
            f"{_first(units.VOLUME, total(tanks.volume))}, "
            f"which lasts {_first(units.TIME, lasts)} at the design flow",
            *of("tanks.count", "tanks.volume"),
        ),
        Figure(
            "Pumps",
            f"{pumps.shape[1]} of {flow(pumps.flow)} at {pressure(pumps.head)}",
            *of("pumps.count", "pumps.flow", "pumps.head"),
        ),
        *(
            Figure(
                "CDUs, each row",
                f"{row_cdus} of {cooling(cdus.capacity)}, "
                f"each with {flow(cdus.rated_flow)}, {_first(units.VOLUME, cdus.volume)}, "
                f"a {power(cdus.pump_power)} pump "
                f"and a {flow(plant.water_valves.p.max_flow)} valve",
                *of("cdus.rated_flow", "cdus.volume", "cdus.pump_power", "cdus.valve.max_flow"),
            )
            for cdus in [plant.cdus.p] * bool(row_cdus)
        ),
        Figure(
            "Air, each row",
            f"a coil of {cooling(air.capacity)}, on {flow(air.water_flow)} of water "
            f"and {_first(units.AIRFLOW, air.airflow)} of air",
            *of("air.capacity", "air.airflow", "air.water_flow"),
        ),
        Figure(
            "Generators",
            f"{generators.shape[1]} of {rated(generators)}",
            *of("power.generators.count", "power.generators.rating"),
        )
        if generators.shape[1]
        else Figure("Generators", "none"),
        *(
            Figure(
                label,
                f"{rated(ups.p)} for {_first(units.TIME, ups.p.runtime)}",
                *of(f"{ups.section}.rating"),
            )
            for label, ups in (("UPS, IT", plant.ups), ("UPS, cooling", plant.cooling_ups))
        ),
    )


def _first(dimension: units.Dimension, values: Array) -> str:
    return show(values.item(0), dimension)
