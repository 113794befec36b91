"""What our leak and throttle controllers would do on a real building's points. It cannot write."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.log import Entry
from scenarios.files.site import Site
from twin.advice.controls import Controls, coldest, devices_of
from twin.advice.cover import describe
from twin.mapping.row import MapRow


class Advisor:
    """`cover` says what these rows let it watch, and what they do not."""

    def __init__(self, site: Site, rows: Sequence[MapRow]) -> None:
        self._controls = Controls(site, [row.point for row in rows], devices=devices_of(rows))
        self._scales = np.array([units.to_shown(1.0, row.declared.dimension) for row in rows])
        self._coldest = np.array([coldest(site, row) for row in rows])
        self.cover = describe(self._controls)

    def update(self, time: float, values: Array) -> list[Entry]:
        """Take the rows' values, in the units inside and NaN where bad. Returns what to log."""
        believed = np.where(values < self._coldest, np.nan, values)
        return self._controls.scan(time, believed * self._scales)
