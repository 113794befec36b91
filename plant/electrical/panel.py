"""Electrical panels. One that fails takes the power from all that it feeds, UPS or not.

Their names begin with "panel", so that a glob such as "A.chiller*" does not catch one.
"""

from __future__ import annotations

from typing import ClassVar

from plant.base.kernels import Stage, kernel
from plant.equipment import Equipment, status
from plant.solver.network import (
    DEAD,
    Buses,
)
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


@kernel(Stage.DOWNSTREAM)
def close(breaker: Breakers, panel: Panel, supply: Buses, output: Buses) -> None:
    """Pass the voltage on, unless the panel has failed."""
    output.voltage = DEAD if panel.failed else supply.voltage


@kernel(Stage.UPSTREAM)
def meter(breaker: Breakers, supply: Buses, output: Buses) -> None:
    """Pass the load [W] back."""
    supply.load += output.load
    supply.direct_load += output.direct_load


@kernel(Stage.STATUS)
def show_status(panel: Panel) -> None:
    """Whether its breaker is closed."""
    panel.closed = not panel.failed
