"""The tanks as the controllers see them."""

from __future__ import annotations

from controllers.base import Scan
from plant.base.arrays import TINY, Array, total
from plant.base.units import VOLUME

INPUTS = {"charge": "tank.charge", "in_service": "tank.in_service"}
NAMEPLATE = {"tank_volume": ("tank.volume", VOLUME)}


def charge(scan: Scan, volume: Array) -> Array:
    """The charge [%] that can be drawn, against that of all the tanks when full."""
    return total(scan.charge * volume * scan.in_service) / (total(volume) + TINY)


def deficit(scan: Scan, volume: Array) -> Array:
    """How far [%] the tanks in service are from full. With none in service there is no deficit."""
    open_volume = volume * scan.in_service
    return total((100 - scan.charge) * open_volume) / (total(open_volume) + TINY)
