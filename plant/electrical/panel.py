"""Panels and their breakers, and how any switch joins two buses.

A panel that fails takes the power from all that it feeds, UPS or not. Panels' names begin with
"panel", so that a glob such as "A.chiller*" does not catch one.
"""

from __future__ import annotations

import math
from typing import Any, ClassVar

from plant.base.kernels import Stage, formula, kernel
from plant.equipment import Equipment, status
from plant.solver.memory import following
from plant.solver.network import DEAD, Buses
from plant.solver.records import Table, gauge


class Panel(Equipment):
    feeds: ClassVar[tuple[str, ...]]
    """The kinds of equipment behind it."""
    failure = "its breaker opens"
    points = (status("closed", "Its breaker is closed"),)

    closed = gauge(True)


class RackPanels(Panel):
    kind = "panel_racks"
    one_per = "row"
    feeds = ("rack", "network")


class CoolingPanels(Panel):
    kind = "panel_cooling"
    one_per = "row"
    feeds = ("cdu", "valve", "water_valve", "aisle")


class ChillerPanel(Panel):
    kind = "panel_chillers"
    one_per = "plant"
    feeds = ("chiller", "evap_pump", "dry_cooler", "tower", "air_loop")


class PumpPanel(Panel):
    kind = "panel_pumps"
    one_per = "plant"
    feeds = ("pump",)


PANELS = (RackPanels, CoolingPanels, ChillerPanel, PumpPanel)


class Breakers(Table):
    """One circuit of a `panel`, from its `supply` bus to its `output`."""

    kind = "breaker"


@formula
def source_of(bus: Any, first_bus: Any) -> Any:
    """The bus that is its source."""
    return following(first_bus, bus.source + 1)[bus.source]


@formula
def pass_power(supply: Any, output: Any, closed: bool) -> None:
    """Give the `output` of a switch its supply's source, and if `closed` its voltage and rating."""
    live, output.source = closed and supply.voltage != DEAD, supply.source
    output.voltage, output.rating = (supply.voltage, supply.rating) if live else (DEAD, math.inf)


@formula
def pass_load(supply: Any, output: Any, closed: bool) -> None:
    """Add the loads [W] on the `output` of a switch to those on its supply.

    The direct load passes anyway: it is what was drawn in the step, and is 0 once the bus is dead.
    """
    supply.direct_load += output.direct_load
    supply.load += output.load if closed else output.direct_load
    supply.charging += output.charging * closed


@kernel(Stage.DOWNSTREAM)
def close(breaker: Breakers, panel: Panel, supply: Buses, output: Buses) -> None:
    """Pass the voltage [share of nominal] on, unless the panel has failed."""
    pass_power(supply, output, not panel.failed)


@kernel(Stage.UPSTREAM)
def meter(breaker: Breakers, panel: Panel, supply: Buses, output: Buses) -> None:
    """Pass the loads [W] back."""
    pass_load(supply, output, not panel.failed)


@kernel(Stage.STATUS)
def show_status(panel: Panel) -> None:
    """Whether its breaker is closed."""
    panel.closed = not panel.failed
