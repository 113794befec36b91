"""Electrical panels. One that fails takes the power from all that it feeds, UPS or not.

Their names begin with "panel", so that a glob such as "A.chiller*" does not catch one.
"""

from __future__ import annotations

from typing import ClassVar

from plant.equipment import Equipment, Point
from plant.units import NUMBER


class Panel(Equipment):
    feeds: ClassVar[tuple[str, ...]]
    """The kinds of equipment behind it."""
    failure = "its breaker opens"
    points = (
        Point("closed", "status", NUMBER, "Its breaker is closed", 0, 1, lambda e: ~e.failed),
    )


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
