"""Decide which chillers may run, and call them all back after a stop.

Chillers are enabled in order, until those that are available could carry the load at `stage_up`
of their capacity and its flow within their design flow. The load is what it takes to bring the
return down to the set point. A chiller that cannot start counts for nothing, so after a power
failure every one is enabled, and each starts as soon as its own restart sequence lets it. They
all run while the tanks are being recharged.

A chiller is stopped once those before it, as they are now running, have carried the load with
room to spare for `stage_down_delay`.

Where each has a dry cooler they are all enabled, as more coil means less compressor.

With no good reading of the load or the charge, every chiller is enabled.
"""

from __future__ import annotations

import numpy as np

from controllers import storage
from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import Array, some
from plant.base.spec import key
from plant.base.units import FLOW, NUMBER, SHARE, TIME

# The load must fall to this share of the staging point before a chiller is spare.
_STAGE_DOWN = 0.9


class StagingSpec(ControllerSpec):
    """Starts and stops chillers to suit the load, and restarts them after an outage."""

    stage_up: float = key("90%", "Loading at which one more starts.", SHARE, "10%", "100%")
    stage_down_delay: float = key("10 min", "Wait before a spare one stops.", TIME, "0 s", "24 h")
    all_on_below: float = key("95%", "Tank charge below which they all run.", SHARE, "0%", "100%")


class Staging(BuiltIn):
    name = "staging"
    spec = StagingSpec
    shapes_start = "chillers"
    inputs = {
        "flow": "primary.flow",
        "back": "primary.return_temp",
        "setpoint": "chiller.setpoint",
        "available": "chiller.available",
        "capacity": "chiller.capacity",
        "full_capacity": "chiller.full_capacity",
        "dry_coolers": "dry_cooler.running",
        **storage.INPUTS,
    }
    outputs = {"enable": "chiller.enable"}
    nameplate = {
        "design_flow": ("chiller.design_flow", FLOW),
        "water": ("primary.water", NUMBER),
        **storage.NAMEPLATE,
    }
    state = {"on": False, "needed_at": -np.inf, "blind": False}
    on: Array
    needed_at: Array

    def step(self, scan: Scan) -> dict[str, Array]:
        if scan.dry_coolers.size:
            return {"enable": np.ones((1, 1))}
        rise = np.maximum(scan.back - scan.setpoint.min(axis=1, keepdims=True), 0.0)
        load = scan.flow * rise * self.water / 1e6
        charge = 100 - storage.deficit(scan, self.tank_volume)
        self.watch_input(scan, np.isnan(load + charge), "the load or charge", "enabled all")

        def short(capacity: Array, margin: float) -> Array:
            """Which chillers come after too little capacity or flow. A bad reading counts as 0."""
            carried = _before(np.fmax(capacity, 0.0)) * self.stage_up / 100
            passed = _before(self.design_flow * (capacity > 0))
            return (carried * margin <= load) | (passed * margin <= scan.flow)

        for_tanks = charge < self.all_on_below
        if not some(~(for_tanks & self.on)):
            self.needed_at = np.full(self.on.shape, scan.time)
            return {}
        ready = scan.full_capacity * scan.available
        for_load = short(ready, 1.0)
        needed = for_load | for_tanks | self.blind | (self.on & short(scan.capacity, _STAGE_DOWN))
        self.needed_at = np.where(needed, scan.time, self.needed_at)
        on = needed | (scan.time - self.needed_at < self.stage_down_delay)

        if some(on != self.on):
            starts = on & ~self.on & ~self.blind
            values = {"load": load, "ready": _before(np.fmax(ready, 0.0)), "charge": charge}
            reason = "the load is {load:,.0f} kW, and the chillers before it offer {ready:,.0f} kW"
            scan.log(starts & for_load, "enabled", reason, "enable", **values)
            scan.log(self.on & ~on, "disabled", reason, "enable", **values)
            reason = "the tanks are down to {charge:.0f}%"
            scan.log(starts & ~for_load, "enabled", reason, "enable", **values)
        self.on = on
        return {"enable": on}

    def pending(self, now: float) -> dict[str, Array]:
        return {"a spare chiller is about to stop": self.on & (self.needed_at < now - self.scan)}


def _before(values: Array) -> Array:
    """For each chiller, the sum over those before it."""
    return np.add.accumulate(values, 1) - values
