"""The tanks as the controllers see them."""

from __future__ import annotations

from typing import Any

from controllers.built_in import BuiltIn, Part, nameplate, reading
from plant.base.arrays import TINY
from plant.base.kernels import Stage, formula, kernel
from plant.base.units import VOLUME
from plant.cooling.primary import Primary
from plant.cooling.tank import Tanks
from plant.solver.records import subtotal


class Tank(Part):
    """A controller that reads the tanks extends this in its own module."""

    of = Tanks

    charge, in_service, volume = reading(), reading(), nameplate("volume", VOLUME)


class WithTanks(BuiltIn):
    """The volume [m³] of all the tanks and of those in service, and the latter times its charge."""

    of, single = Primary, False

    volume, open_volume, charged, empty = (subtotal(Stage.SCAN, saved=False) for _ in range(4))


@kernel(Stage.SCAN)
def count_tank(tank: Tank, own: WithTanks) -> None:
    """Add it to the totals."""
    open_volume = tank.volume * tank.in_service
    own.volume, own.open_volume = own.volume + tank.volume, own.open_volume + open_volume
    own.charged += tank.charge * open_volume
    own.empty += (100 - tank.charge) * open_volume


@formula
def charge(own: Any) -> float:
    """The charge [%] that can be drawn, against that of all the tanks when full."""
    return own.charged / (own.volume + TINY)


@formula
def deficit(own: Any) -> float:
    """How far [%] the tanks in service are from full. With none in service there is no deficit."""
    return own.empty / (own.open_volume + TINY)
