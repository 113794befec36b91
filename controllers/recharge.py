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

import math

import numpy as np

from controllers import storage
from controllers.base import ControllerSpec
from controllers.built_in import (
    Part,
    blind_messages,
    nameplate,
    output,
    reading,
    watch_input,
)
from plant.base.arrays import TINY, limit
from plant.base.kernels import Stage, kernel
from plant.base.spec import key
from plant.base.units import FLOW, NUMBER, SHARE
from plant.cooling.chiller import Chillers
from plant.cooling.chiller_pump import ChillerPumps
from plant.cooling.dry_cooler import DryCoolers
from plant.solver.network import Steps, message, note
from plant.solver.records import state, subtotal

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


_BLIND = blind_messages("recharge", "an input", "set the design flow")
_BEGAN = message(
    "began to recharge the tanks",
    "they are at {0:.0f}%, and the chillers have capacity to spare",
    "recharge",
)
_FINISHED = message("finished the recharge", "the tanks are full", "recharge")


class _Chiller(Part):
    of = Chillers

    capacity, entering_temp, setpoint = reading(), reading(), reading()
    design_flow, min_flow = nameplate("design_flow", FLOW), nameplate("min_flow", FLOW)
    blind = state(False)


class _DryCooler(Part):
    of = DryCoolers

    capacity, entering_temp = reading(), reading()


class _Pump(Part):
    of = ChillerPumps

    flow_setpoint = output()


class _Tank(storage.Tank):
    pass


class Recharge(storage.WithTanks):
    kind = "recharge"
    spec = RechargeSpec
    parts = (_Pump, _Chiller, _DryCooler, _Tank)
    shapes_start = True

    flow, rho_cp = reading("primary.flow"), nameplate("primary.rho_cp", NUMBER)
    charging = state(False)
    capacity, design_flow, cooled_flow = (subtotal(Stage.SCAN, saved=False) for _ in range(3))


@kernel(Stage.SCAN)
def add_dry_cooler(cooler: _DryCooler, chiller: _Chiller) -> None:
    """It and its chiller count as one."""
    chiller.capacity += cooler.capacity
    chiller.entering_temp = cooler.entering_temp


@kernel(Stage.SCAN)
def count_chiller(chiller: _Chiller, own: Recharge) -> None:
    """Add up their capacity [kW] and their design flow [L/s]."""
    own.capacity += np.fmax(chiller.capacity, 0.0)
    own.design_flow += chiller.design_flow


@kernel(Stage.SCAN)
def share_flow(pump: _Pump, chiller: _Chiller, own: Recharge, step: Steps) -> None:
    """Give a chiller its share [L/s] of the hall's flow and the tanks'."""
    extra = own.p.rate / 100 * own.design_flow * limit(storage.deficit(own) / _TAPER, 0.0, 1.0)
    wanted = own.flow * (1 + own.p.surplus / 100) + extra
    share = wanted * chiller.capacity / (own.capacity + TINY)
    drop = np.maximum(chiller.entering_temp - chiller.setpoint, 1e-3)
    most = 1e6 * chiller.capacity / (own.rho_cp * drop)
    watch_input(step, chiller, math.isnan(share + most), _BLIND)
    flow = np.fmin(chiller.design_flow if chiller.blind else share, most)
    pump.flow_setpoint = max(flow, chiller.min_flow)
    own.cooled_flow += pump.flow_setpoint * (chiller.capacity > 0)


@kernel(Stage.SCAN)
def log_recharge(own: Recharge, step: Steps) -> None:
    """Say when it begins and when it ends."""
    deficit = storage.deficit(own)
    if deficit < 1 if own.charging else deficit > _TAPER and own.cooled_flow > own.flow:
        own.charging = not own.charging
        note(step, own, _BEGAN if own.charging else _FINISHED, 100 - deficit)
