"""Set the chillers' flow: the hall's, and as much more as will recharge the tanks.

Whatever the chillers pump beyond the hall's flow goes into the bottom of the tanks. It is shared
by capacity, and no chiller gets more than it can cool to its set point:

    most flow = capacity / (heat per volume × (entering − set point))

So a chiller that is ramping up, or short of capacity, sends a little cold water rather than a lot
of warm, and the tanks are never filled with water that is too warm to use. No chiller gets less
than its lowest flow.

A chiller whose share cannot be worked out gets its design flow, still within what it can cool
if that much is known: at its design flow, one that is restarting would push warm water to the hall.
"""

from __future__ import annotations

import numpy as np

from controllers import storage
from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import TINY, Array, limit, total
from plant.base.spec import key
from plant.base.units import FLOW, NUMBER, SHARE

# The recharge flow tapers off over this much of the charge [%].
_TAPER = 5.0


class RechargeSpec(ControllerSpec):
    """Sets the chillers' flow, and recharges the tanks."""

    surplus: float = key(
        "2%", "Flow beyond the hall's, which keeps full tanks full.", SHARE, "0%", "50%"
    )
    rate: float = key(
        "30%", "The most recharge flow, against all the chillers' flow.", SHARE, "0%", "100%"
    )


class Recharge(BuiltIn):
    name = "recharge"
    spec = RechargeSpec
    shapes_start = "chillers"
    inputs = {
        "flow": "primary.flow",
        "capacity": "chiller.capacity",
        "entering": "chiller.entering_temp",
        "setpoint": "chiller.setpoint",
        "dry_capacity": "dry_cooler.capacity",
        "dry_entering": "dry_cooler.entering_temp",
        **storage.INPUTS,
    }
    outputs = {"flow": "evap_pump.flow_setpoint"}
    nameplate = {
        "design_flow": ("chiller.design_flow", FLOW),
        "min_flow": ("chiller.min_flow", FLOW),
        "water": ("primary.water", NUMBER),
        **storage.NAMEPLATE,
    }
    state = {"blind": False, "charging": False}

    def step(self, scan: Scan) -> dict[str, Array]:
        capacity, entering = scan.capacity, scan.entering
        if scan.dry_capacity.size:
            capacity, entering = capacity + scan.dry_capacity, scan.dry_entering
        deficit = storage.deficit(scan, self.tank_volume)
        extra = self.rate / 100 * total(self.design_flow) * limit(deficit / _TAPER, 0.0, 1.0)
        wanted = scan.flow * (1 + self.surplus / 100) + extra
        share = wanted * capacity / (total(np.fmax(capacity, 0.0)) + TINY)
        drop = np.maximum(entering - scan.setpoint, 1e-3)
        most = 1e6 * capacity / (self.water * drop)
        bad = np.isnan(share + most)
        self.watch_input(scan, bad, "an input", "set the design flow", "capacity")
        flow = np.fmin(np.where(self.blind, self.design_flow, share), most)
        flow = np.maximum(flow, self.min_flow)

        spare = total(flow * (capacity > 0)) - scan.flow
        begins = ~self.charging & (deficit > _TAPER) & (spare > 0)
        ends = self.charging & (deficit < 1)
        reason = "they are at {charge:.0f}%, and the chillers have capacity to spare"
        scan.log(begins, "began to recharge the tanks", reason, charge=100 - deficit)
        scan.log(ends, "finished the recharge", "the tanks are full")
        self.charging: Array = (self.charging | begins) & ~ends
        return {"flow": flow}
