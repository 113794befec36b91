"""What a run shows of the one-line: overloads, trips, generators' shortfalls and their fuel."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array, total
from plant.base.kernels import Stage, kernel
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.panel import Panel
from plant.electrical.switch import STANDBY
from plant.electrical.tie import Ties
from plant.electrical.ups import Ups
from plant.plant import Plant
from plant.solver.graph import Graph
from plant.solver.network import Buses, Steps
from plant.solver.records import Table, constant, state
from scenarios.events.base import HORIZON


class PowerFigures(Table):
    """Of one plant, in SI units. A first time is infinite until it has happened."""

    kind = "power_figures"
    single = True
    saved_apart = True

    first_shortfall, first_overload, first_breaker_trip, first_out_of_fuel = (
        state(math.inf) for _ in range(4)
    )
    generator_shortfall, fuel_endurance = state(), state(math.inf)
    bus_load, least_generation = state(), state(math.inf)
    """The starting load and the rating of the generator bus that came closest to lacking for it."""

    @property
    def generator_gap(self) -> Array:
        """How far [W] those generators were under that load."""
        return self.bus_load - self.least_generation


class UpsFigures(Table):
    kind = "ups_figures"
    saved_apart = True

    overloaded = state(False)


class GearFigures(Table):
    kind = "gear_figures"
    of = Switchgear
    saved_apart = True

    first_load = constant()
    """Behind its transfer switches, at the start [W]."""


class PanelFigures(Table):
    kind = "panel_figures"
    saved_apart = True

    breaker_tripped = state(False)


class GeneratorFigures(Table):
    kind = "generator_figures"
    of = Generators
    saved_apart = True

    ran_dry = state(False)


SAVED = (PowerFigures, UpsFigures, PanelFigures, GeneratorFigures)


def add_power_figures(graph: Graph) -> None:
    """Add a plant's to its graph."""
    graph.added += [*SAVED, GearFigures]
    for name, unit in list(graph.units.items()):
        if issubclass(unit.kind, Ups):
            graph.add(UpsFigures, f"{name}.figures", ups=name)
        elif issubclass(unit.kind, Panel):
            graph.add(PanelFigures, f"{name}.figures", panel=name)


def _overloaded(plant: Plant, kind: type[Ups | Panel]) -> Array:
    found = [each.overloaded for each in plant.equipment.values() if isinstance(each, kind)]
    return np.concatenate(found, axis=1)


def start_power_figures(plant: Plant) -> None:
    """Begin from the plant as it now is."""
    data, overloaded = plant.data, _overloaded(plant, Ups)
    data[GearFigures].first_load = data[Switchgear].covered
    data.run(_start_ups)
    data[PowerFigures].first_overload = np.where(total(overloaded) > 0, 0.0, np.inf)


def power_under_way(plant: Plant) -> Iterator[tuple[str, Array]]:
    """What is being used up or is about to switch, shaped (plant, any)."""
    yield "a UPS is on battery", plant.power.on_battery
    yield "a UPS is overloaded", _overloaded(plant, Ups)
    yield "a breaker is overloaded", _overloaded(plant, Panel)
    generators, ties = plant.generators, plant.data[Ties]
    yield "a generator's fuel is running out", generators.burn * HORIZON > 1
    yield "a tie is about to close", (ties.closes_at < np.inf) & ~ties.closed


def will_break(plant: Plant) -> Array:
    """The switches whose return to their normal supply will be an open transition."""
    switches = plant.transfer_switch
    returns = switches.on_generator & ~switches.failed & (switches.select != STANDBY)
    return returns & (switches.p.transition == 1)


@kernel(None)
def _start_ups(own: UpsFigures, ups: Ups) -> None:
    own.overloaded = ups.load > ups.p.continuous


@kernel(Stage.OBSERVE)
def observe_ups(own: UpsFigures, ups: Ups, power_figures: PowerFigures, step: Steps) -> None:
    """Note a UPS that goes to bypass."""
    if ups.bypassed:
        own.overloaded = True
        power_figures.first_overload = min(power_figures.first_overload, step.now)


@kernel(Stage.OBSERVE)
def observe_panel(
    own: PanelFigures, panel: Panel, power_figures: PowerFigures, step: Steps
) -> None:
    """Note a breaker that trips."""
    if panel.tripped:
        own.breaker_tripped = True
        power_figures.first_breaker_trip = min(power_figures.first_breaker_trip, step.now)


@kernel(Stage.OBSERVE)
def observe_fuel(
    own: GeneratorFigures, generator: Generators, power_figures: PowerFigures, step: Steps
) -> None:
    """Take the time [s] that a full tank lasts at this load, and note one that is empty."""
    if generator.burn > 0:
        power_figures.fuel_endurance = min(power_figures.fuel_endurance, 1 / generator.burn)
    if generator.out_of_fuel:
        own.ran_dry = True
        power_figures.first_out_of_fuel = min(power_figures.first_out_of_fuel, step.now)


@kernel(Stage.OBSERVE)
def observe_generators(
    own: GearFigures,
    switchgear: Switchgear,
    output: Buses,
    power_figures: PowerFigures,
    step: Steps,
) -> None:
    """Take the load [W] beyond the generators' rating: now, or when that tripped them."""
    figures = power_figures
    if switchgear.connected > 0:
        rating = switchgear.rating if switchgear.running > 0 else math.inf
        beyond = max(output.load - rating, switchgear.tripped_by)
        figures.generator_shortfall = max(figures.generator_shortfall, beyond)
        if own.first_load - rating > figures.bus_load - figures.least_generation:
            figures.bus_load, figures.least_generation = own.first_load, rating
        if figures.generator_shortfall > 0:
            figures.first_shortfall = min(figures.first_shortfall, step.now)
