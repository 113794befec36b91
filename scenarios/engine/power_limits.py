"""Whether the site and its zones keep to their power limits, by what they truly draw."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from controllers.power_cap import PowerCap
from plant.base.arrays import Array, Stateful
from plant.points.table import PointTable
from scenarios.files.case import Case

# A controller has this long [s] to bring the draw down, or this many scans if that is longer.
_ALLOWED, _SCANS = 300.0, 20


class PowerLimits(Stateful):
    """Shaped (plant, limit), with the site's first. A demand response is judged by the monitor."""

    def __init__(self, table: PointTable, cases: Sequence[Case]) -> None:
        specs = [case.site.spec.controllers.power_cap for case in cases]
        self.table = table
        self.zones = tuple(PowerCap.constants(specs, table.points)["members"][1:])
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

    def observe(self, dt: float) -> None:
        """Take in the last `dt` [s]."""
        if self.any_given or np.count_nonzero(self.table.plant.grid.views["power_limit"]):
            self.over_for = np.maximum(self.over_for + np.where(self.over(), dt, -dt), 0.0)
            self.missed = self.missed | (self.over_for > self.allowed)
