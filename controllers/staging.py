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
from plant.base.arrays import Array
from plant.base.kernels import Stage, kernel
from plant.base.spec import key
from plant.base.units import FLOW, NUMBER, SHARE, TIME
from plant.cooling.chiller import Chillers
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.exchanger import Economizers
from plant.solver.network import Steps, message, note
from plant.solver.records import constant, state, subtotal

# The load must fall to this share of the staging point before a chiller is spare.
_STAGE_DOWN = 0.9


class StagingSpec(ControllerSpec):
    """Starts and stops chillers to suit the load, and restarts them after an outage."""

    stage_up: float = key("90%", "Loading at which one more starts.", SHARE, "10%", "100%")
    stage_down_delay: float = key("10 min", "Wait before a spare one stops.", TIME, "0 s", "24 h")
    all_on_below: float = key("95%", "Tank charge below which they all run.", SHARE, "0%", "100%")


_BLIND = blind_messages("staging", "the load or charge", "enabled all")
_LOAD = "the load is {0:,.0f} kW, and the chillers before it offer {1:,.0f} kW"
_FOR_LOAD, _DISABLED = message("enabled", _LOAD, "staging"), message("disabled", _LOAD, "staging")
_FOR_TANKS = message("enabled", "the tanks are down to {0:.0f}%", "staging")


class _Chiller(Part):
    of = Chillers

    setpoint, available, capacity, full_capacity = (reading() for _ in range(4))
    enable, design_flow = output(), nameplate("design_flow", FLOW)
    on, needed_at = state(False), state(-math.inf)


class _DryCooler(Part):
    of = DryCoolers

    running = reading()


class _Economizer(Part):
    of = Economizers
    cooling = reading()


class _Tank(storage.Tank):
    pass


class Staging(storage.WithTanks):
    kind = "staging"
    spec = StagingSpec
    parts = (_Chiller, _DryCooler, _Economizer, _Tank)
    shapes_start = True

    flow, back = reading("primary.flow"), reading("primary.return_temp")
    rho_cp, blind, load = nameplate("primary.rho_cp", NUMBER), state(False), constant()
    setpoint, dry_coolers = subtotal(Stage.SCAN, math.inf, False), subtotal(Stage.SCAN, saved=False)
    economized = subtotal(Stage.SCAN, saved=False)
    ready, ready_flow, running, running_flow = (subtotal(Stage.SCAN, saved=False) for _ in range(4))
    """The capacity [kW] and the flow [L/s] of the chillers so far, as they could run and do."""

    def pending(self, now: float) -> dict[str, Array]:
        chillers = self.data[_Chiller]
        spare = chillers.on & (chillers.needed_at < now - self.p.scan[:, :1])
        return {"a spare chiller is about to stop": spare}


@kernel(Stage.SCAN)
def count_dry_cooler(cooler: _DryCooler, chiller: _Chiller, own: Staging) -> None:
    """With any, every chiller is enabled."""
    own.dry_coolers += 1


@kernel(Stage.SCAN)
def count_economizer(economizer: _Economizer, own: Staging) -> None:
    """What it takes [kW] is no load on the chillers. A bad reading counts as 0."""
    own.economized += np.fmax(economizer.cooling, 0.0)


@kernel(Stage.SCAN)
def find_setpoint(chiller: _Chiller, own: Staging) -> None:
    """The load is reckoned down to the lowest [°C]."""
    own.setpoint = np.minimum(own.setpoint, chiller.setpoint)


@kernel(Stage.SCAN)
def find_load(own: Staging, step: Steps) -> None:
    """What it takes [kW] to bring the return down to the set point."""
    own.load = own.flow * np.maximum(own.back - own.setpoint, 0.0) * own.rho_cp / 1e6
    own.load -= min(own.economized, own.load)
    if not own.dry_coolers and own.setpoint != math.inf:
        watch_input(step, own, math.isnan(own.load + storage.deficit(own)), _BLIND)


@kernel(Stage.SCAN)
def stage(chiller: _Chiller, own: Staging, step: Steps) -> None:
    """Enable it if those before it have too little capacity or flow. A bad reading counts as 0."""
    if own.dry_coolers:
        chiller.enable = 1.0
        return
    p, charge = own.p, 100 - storage.deficit(own)
    for_load = own.ready * p.stage_up / 100 <= own.load or own.ready_flow <= own.flow
    carried, passed = own.running * p.stage_up / 100 * _STAGE_DOWN, own.running_flow * _STAGE_DOWN
    still = chiller.on and (carried <= own.load or passed <= own.flow)
    needed = for_load or charge < p.all_on_below or own.blind or still
    if needed:
        chiller.needed_at = step.now
    on = needed or step.now - chiller.needed_at < p.stage_down_delay
    if on and not (chiller.on or own.blind or for_load):
        note(step, chiller, _FOR_TANKS, charge)
    elif on != chiller.on and not (on and own.blind):
        note(step, chiller, _FOR_LOAD if on else _DISABLED, own.load, own.ready)
    chiller.on = chiller.enable = on
    if chiller.full_capacity * chiller.available > 0:
        own.ready += chiller.full_capacity * chiller.available
        own.ready_flow += chiller.design_flow
    if chiller.capacity > 0:
        own.running += chiller.capacity
        own.running_flow += chiller.design_flow
