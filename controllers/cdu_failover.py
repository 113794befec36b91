"""Run each row's CDUs: hold the pressure across its racks, and stand in for a CDU that stops.

All but `standby` of them run, at one speed. When one stops the others speed up, and a standby
starts. It stays on after the first is repaired, since a change back would only risk another dip.

With no good reading of the pressure it keeps the speed. A CDU whose state cannot be read is left
running, and is not counted on.
"""

from __future__ import annotations

import numpy as np

from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import Array, limit, some
from plant.base.spec import key
from plant.base.units import PRESSURE, TIME
from plant.points.point_list import PointList


class CduFailoverSpec(ControllerSpec):
    """Holds `secondary.dp_setpoint` with row CDUs, and fails over between them."""

    scan: float = key("1 s", "Time between its scans.", TIME, "0.1 s", "1 min")
    standby: int = key(0, "CDUs in each row that wait, stopped. The rest share.", None, 0, 8)
    response: float = key("3 s", "Time constant of the closed loop.", TIME, "1 s", "30 min")


class CduFailover(BuiltIn):
    name = "cdu_failover"
    spec = CduFailoverSpec
    shapes_start = "hall"
    inputs = {
        "available": "cdu.available",
        "speed": "cdu.speed_setpoint",
        "dp": "secondary.dp",
        "wanted": "secondary.dp_setpoint",
    }
    outputs = {"enable": "cdu.enable", "speed": "cdu.speed_setpoint"}
    nameplate = {"head": ("cdu.pump_head", PRESSURE)}
    state = {"on": False, "alone": False, "blind": False}
    on: Array

    @classmethod
    def for_site(cls, points: PointList) -> type[BuiltIn] | None:
        return cls if points.units["secondary"].size else None

    def step(self, scan: Scan) -> dict[str, Array]:
        rows, each = (*scan.dp.shape, -1), scan.available.shape[1] // scan.dp.shape[1]
        ready, unknown = scan.available == 1, np.isnan(scan.available)
        kept = self.on & ready
        missing = np.maximum(each - self.standby, 1) - kept.reshape(rows).sum(axis=2)
        idle = ready & ~kept
        place = idle.reshape(rows).cumsum(axis=2).reshape(idle.shape)
        on = kept | (idle & (place <= missing.repeat(each, axis=1))) | (self.on & unknown)
        if some(on != self.on):
            scan.log(self.on & ~on, "failed over from it", "it has stopped", "enable")
            scan.log(on & ~self.on, "started it", "its row needs another CDU", "enable")
            none = on.reshape(rows).sum(axis=2) == 0
            scan.log(none & ~self.alone, "ALARM: no CDU is left", "all have stopped", "dp")
            self.alone: Array = none
        self.on = on

        self.watch_input(scan, np.isnan(scan.dp), "the pressure", "holding the speed", "dp")
        error = np.where(self.blind, 0.0, scan.wanted - scan.dp).repeat(each, axis=1)
        square = scan.speed.reshape(rows).max(axis=2).repeat(each, axis=1) ** 2
        square += 100**2 * -np.expm1(-scan.dt / self.response) * error / self.head
        return {"enable": on, "speed": np.sqrt(limit(square, 20.0**2, 100.0**2))}
