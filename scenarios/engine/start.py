"""Bring a plant and its controllers to the steady state from which a run starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from controllers.runner import Runner
from plant.arrays import Array, total
from plant.table import PointTable
from plant.steady import settle_chillers, settle_hall

# Staging picks the chillers, the flow is shared among them, and their entering water follows.
_ROUNDS = 5
# Less than this share of the design heat is the rounding of those rounds.
_HOLDS = 1e-3


@dataclass(frozen=True)
class Start:
    """What keeps each plant from a steady state. All are zero in one that holds its set points."""

    shortfall: Array
    """Heat [W] that the chillers cannot take."""
    hot_racks: Array
    hot_rows: Array


def settle(table: PointTable, runners: Sequence[Runner]) -> Start:
    """Solve the hall, and let the controllers that run the chillers settle on it."""
    plant = table.plant
    hall = settle_hall(plant)
    shortfall = settle_chillers(plant)
    for _ in range(_ROUNDS):
        for runner in runners:
            if getattr(runner.controller, "shapes_start", False):
                runner.scan(0.0, exact=True)
                shortfall = settle_chillers(plant)
    table.adopt_defaults()
    shortfall = shortfall * (shortfall > _HOLDS * plant.design.heat)
    return Start(shortfall, total(hall.hot_racks), total(hall.hot_rows))
