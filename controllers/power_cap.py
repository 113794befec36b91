"""Hold the site, and zones of racks, under their power limits.

The site's limit is on all that it draws, cooling included: the lower of `site` and the grid's
`power_limit`, which a demand response sets. A zone's is on its racks.

Each limit has an integral controller on a depth of cut. Depth takes the lowest priority of racks
from no cap down to `floor`, and only then starts on the next. It aims half a per cent under the
limit, so as to reach it rather than approach it. With a bad reading of power, a cut stays as it is.

It spans the buildings, which each have a clock of their own. So it is not a kernel: while any limit
is in force, the compiled loop hands back for its scans.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field, ValidationInfo, field_validator

from controllers.base import Controller, ControllerSpec, Scan
from controllers.runner import PythonRunner
from plant.base.arrays import TINY, Array, limit, some, total
from plant.base.errors import InputError, within
from plant.base.spec import bounded, key, power_factor, power_factor_key
from plant.base.units import POWER, SHARE
from plant.points.point_list import PointList
from plant.points.sensors import Sensors

_AIM = 0.995
# The share of the error that a scan closes. A cap takes a scan to land, so this must be well below
# 1.
_GAIN = 0.35


class PowerCapSpec(ControllerSpec):
    """Caps GPUs to keep the site or a zone under a power limit."""

    power_factor: float = power_factor_key("0.9")
    site: float = key(
        "0 kW", "The most that the site may draw; 0 for no limit.", POWER, "0 kW", "100 GW"
    )
    floor: float = key("30%", "The lowest cap that it uses.", SHARE, "0%", "99%")
    zones: dict[str, float] = Field({}, description='Limits by glob of racks: {"A07*": 900 kW}.')

    @field_validator("zones", mode="before")
    @classmethod
    def _limits(cls, zones: Any, info: ValidationInfo) -> dict[str, float]:
        if not isinstance(zones, dict) or len(zones) > 200:
            raise InputError(
                "up to 200 globs with their limits are needed.", 'Write {"A07*": 900 kW}.'
            )
        found = {}
        for pattern, value in zones.items():
            with within(pattern):
                found[pattern] = bounded(value, POWER, "1 kW", "100 GW") * power_factor(value, info)
        return found

    def layout(self) -> object:
        return self.scan, tuple(self.zones)

    def check(self, points: PointList) -> None:
        for pattern in self.zones:
            with within("zones"):
                points.select_racks(pattern)


def zones_of(spec: PowerCapSpec, points: PointList) -> list[Array]:
    """The racks of each zone, as a mask over the whole site's."""
    return [points.select_racks(pattern).ravel() for pattern in spec.zones]


class PowerCap(Controller):
    """Its settings are arrays, with a row for each member. The site is one more zone, the first."""

    inputs = {
        "grid": "grid.power_limit",
        "drawn": "power.power",
        "racks": "rack.power",
        "rank": "rack.priority",
    }
    outputs = {"cap": "rack.power_cap"}
    settings = dict.fromkeys(("site", "floor", "members", "zone_limits", "gpu_power"))
    state = {"depth": 0.0, "spent": False, "blind": False}
    depth: Array
    blind: Array

    def step(self, scan: Scan) -> dict[str, Array]:
        grid = scan.grid
        site = np.minimum(*(np.where(each > 0, each, np.inf) for each in (grid, self.site)))
        limits = np.concatenate((site, self.zone_limits), axis=1)
        in_zones = np.where(self.members[1:], scan.racks[:, None, :], 0.0).sum(axis=2)
        drawn = np.concatenate((total(scan.drawn), in_zones), axis=1)
        blind = np.isnan(drawn) & (limits < np.inf)
        scan.log(blind & ~self.blind, "holding its caps", "no good reading of the power")
        scan.log(self.blind & ~blind, "back in control", "the power reads again")
        self.blind = blind

        # Shaped (member, zone, rack): each rack's tier is the number of priorities below its own.
        tiers = np.array([np.unique(np.fmax(row, 0), return_inverse=True)[1] for row in scan.rank])
        tiers, sheds = tiers[:, None, :], (self.gpu_power * (1 - self.floor / 100))[:, None, :]
        deepest = (tiers * self.members).max(axis=2) + 1.0
        depth = np.broadcast_to(self.depth, limits.shape)
        at = np.minimum(np.floor(depth), deepest - 1)[..., None]
        lever = (sheds * self.members * (tiers == at)).sum(axis=2)
        excess = np.where(np.isnan(drawn), 0.0, drawn - _AIM * np.minimum(limits, 1e12))
        move = limit(_GAIN * excess / (lever + TINY), -0.1, 0.5)
        new = limit(depth + move * ((depth > 0) | (drawn > limits)), 0.0, deepest)

        values: dict[str, Any] = {"drawn": drawn, "limit": limits}
        reason = "{drawn:,.0f} kW against a limit of {limit:,.0f} kW"
        spent = (new >= deepest) & (drawn > limits)
        scan.log((new > 0) & (depth == 0), "began to cap", reason, **values)
        scan.log(spent & ~self.spent, "ALARM: every cap is at its floor", reason, **values)
        scan.log(
            (new == 0) & (depth > 0), "released its caps", "the draw is {drawn:,.0f} kW", **values
        )
        self.depth = new
        self.spent: Array = spent
        cut = (limit(new[..., None] - tiers, 0.0, 1.0) * self.members).max(axis=1)
        return {"cap": np.where(cut > 0, 100 - cut * (100 - self.floor), np.nan)}


class PowerCapRunner(PythonRunner):
    """Runs it with each member's settings."""

    is_users = False

    def __init__(self, specs: Sequence[PowerCapSpec], sensors: Sensors) -> None:
        points, kilowatts = sensors.table.points, POWER.scale
        controller = PowerCap(
            site=np.array([[spec.site] for spec in specs]) * kilowatts,
            floor=np.array([[spec.floor] for spec in specs]) * SHARE.scale,
            members=np.array(
                [np.ones(points.units["rack"].size, bool), *zones_of(specs[0], points)]
            ),
            zone_limits=np.array([list(spec.zones.values()) for spec in specs]) * kilowatts,
            gpu_power=sensors.table.nameplate("rack.gpu_power").reshape(len(specs), -1) * kilowatts,
        )
        super().__init__(controller, "power_cap", sensors)
        self.period, self.enabled = specs[0].scan, np.array([[spec.enabled] for spec in specs])

    @property
    def has_work(self) -> bool:
        own, grid = self.controller, self.inputs["grid"].block
        limited = some(own.site + self.sensors.table.raw(grid).max() > 0) or own.zone_limits.size
        unfinished = some(own.depth > 0) or some(own.blind) or self.sensors.has_fault(grid)
        return self.is_on and bool(limited or unfinished)
