"""Whether the site and its zones keep to their power limits, by what they truly draw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from controllers.power_cap import zones_of
from plant.base.arrays import Array, Stateful, some, total
from plant.points.table import PointTable
from scenarios.case import Case
from scenarios.engine.figures import Figures

# A controller has this long [s] to bring the draw down, or this many scans if that is longer.
_ALLOWED, _SCANS = 300.0, 20
# A utility's meter takes a running mean over about this long [s].
_METER_TIME = 300.0


class PowerLimits(Stateful):
    """Shaped (plant, limit), with the site's first."""

    def __init__(self, table: PointTable, cases: Sequence[Case]) -> None:
        specs = [case.site.spec.controllers.power_cap for case in cases]
        self.table = table
        self.zones = tuple(zones_of(specs[0], table.points))
        self.limits = tuple((spec.site or np.inf, *spec.zones.values()) for spec in specs)
        self.any_given = bool(np.isfinite(self.limits).any())
        self.allowed = max(_ALLOWED, _SCANS * max(specs[0].scan, cases[0].run.step))
        self.over_for = np.zeros((len(table.plant.clock.time), len(self.limits[0])))
        """The time over a limit [s], less the time under it since."""
        self.missed = self.over_for > 0

    def over(self) -> Array:
        """Which limits are exceeded now."""
        plant, members = self.table.plant, len(self.limits)
        grid, limits = plant.grid, np.array(self.limits)
        written = np.where(
            (grid.power_limit > 0) & np.isinf(grid.promised), grid.power_limit, np.inf
        )
        limits[:, 0] = np.minimum(limits[:, 0], written.reshape(members, -1)[:, 0])
        racks = plant.racks.power.reshape(members, -1)
        drawn = [plant.power.power.reshape(members, -1), *(racks[:, zone] for zone in self.zones)]
        over = np.column_stack([each.sum(axis=1) for each in drawn]) > limits
        return over.repeat(len(self.over_for) // members, axis=0)

    @property
    def in_force(self) -> bool:
        """Whether there is anything to watch."""
        grid = self.table.plant.grid
        return self.any_given or some((grid.power_limit > 0) | (grid.deadline < np.inf))

    def observe(self, now: float, dt: float, figures: Figures) -> None:
        """Take in the last `dt` [s], and meter the draw beyond a demand response's promise [W]."""
        self.over_for = np.maximum(self.over_for + np.where(self.over(), dt, -dt), 0.0)
        self.missed = self.missed | (self.over_for > self.allowed)
        plant = self.table.plant
        if (due := plant.grid.deadline <= now).any():
            drawn = total(plant.power.power.reshape(len(self.limits), -1))
            over = np.where(due, drawn.repeat(plant.data.buildings, 0) - plant.grid.promised, 0.0)
            mean = figures.metered + (over - figures.metered) * (dt / _METER_TIME)
            metered = np.where(now - dt < plant.grid.deadline, over, mean)
            figures.metered = np.where(due, metered, figures.metered)
            figures.over_promise = np.maximum(figures.over_promise, metered * due)
