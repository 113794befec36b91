"""Which points a model can estimate, and which only a sensor can tell."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from plant.base.arrays import Array
from twin.live.directory import Directory

# What comes from outside, or tells of a fault or of someone's act. The model merely assumes that
# there is none, and "dry" or "closed" would pass that off as knowledge.
_KINDS = ("weather", "clock", "grid", "leaks", "fill", "coolant_fill", "section")
_POINTS = (
    *("leak", "tray_leaks", "resets", "available", "tripped", "closed", "priority"),
    *("shutoff", "isolate", "trays_off", "enable", "power_cap", "applied_cap"),
    *("utility_ok", "humidity", "dew_margin", "voltage"),
)
# These follow from the utility, if that is known.
_POWER_PATH = ("power", "transfer_switch", "ups", "cooling_ups", "generator")


def knowable(directory: Directory, mapped: Collection[str]) -> Array:
    """By slot, over the site's own points."""
    points = directory.points
    found = np.zeros(points.size, bool)
    utility = np.array([[f"{name}.power.utility_ok" in mapped] for name in points.buildings])
    capped = np.array([[all(f"{r}.power_cap" in mapped for r in b)] for b in points.units["rack"]])
    for block in points.blocks.values():
        if block.kind not in _KINDS and block.point.name not in _POINTS:
            usual = capped if block.point.name == "lowest_cap" else True
            known = utility if block.kind in _POWER_PATH else usual
            found[directory.span(block)] = np.broadcast_to(known, block.units.shape).ravel()
    return found
