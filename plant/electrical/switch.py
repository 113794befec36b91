"""Transfer switches.

When its normal supply is lost, a switch calls its generators, if it has any, and moves to its
standby as soon as that is live. `retransfer_delay` after the normal supply returns it goes back:
without a break, or in an open transition with one that stops whatever is not on a UPS. A standby
that is already live takes the load after the same break, as the contacts must travel.

Between two UPSs it is a static switch: it moves with no break, and on a deep sag too.

A command holds it on one side, to which it moves once that is live.
"""

from __future__ import annotations

import math
from typing import Any, Literal

from plant.base.arrays import INSTANT
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import Spec, key
from plant.base.units import TIME
from plant.electrical.bus import OPERATING_TIME, pass_load, pass_power
from plant.electrical.generator import Switchgear
from plant.equipment import Equipment, command, status
from plant.solver.network import DEAD, Buses, Steps, message, note, stop_at
from plant.solver.records import constant, state

AUTO, NORMAL, STANDBY = range(3)

_TO_GENERATORS = message("moved to the generators", "the utility is out")
_CLOSED_RETURN = message("moved to the utility", "closed transition: no break")
_OPEN_RETURN = message("moved to the utility", "open transition: the bus goes dead")
_TO_STANDBY = message("moved to its standby", "its normal supply is lost")
_TO_NORMAL = message("moved to its normal supply", "that is back")
_TOLD_STANDBY = message("moved to its standby", "it was told to")
_TOLD_NORMAL = message("moved to its normal supply", "it was told to")


class TransferSpec(Spec):
    """A transfer switch."""

    retransfer_delay: float = key(
        "5 min", "How long the utility must be back before it is used.", TIME, "0 s", "48 h"
    )
    transition: Literal["closed", "open"] = key(
        "closed", "The return to the utility. An open one breaks the supply, and stops chillers."
    )
    open_break: float = key("2 s", "The break in an open transition.", TIME, "0.01 s", "1 h")


class TransferSwitch(Equipment):
    """Connects its `output` bus to its `supply` or its `standby`, and may call a `gear`."""

    kind = "transfer_switch"
    one_per = "plant"
    failure = "sticks where it is"
    points = (
        status("on_generator", "The bus is connected to the generators, or another standby"),
        command("select", "0 for automatic, 1 for its normal supply, 2 for its standby", high=2),
    )

    spec = TransferSpec
    on_generator, utility_from, closes_at = state(False), state(-math.inf), state(-math.inf)
    select, selected, was_closed, had_standby = state(), state(), state(True), state(False)
    static, to_generators = constant(False), constant(True)


@formula
def _is_closed(switch: Any, now: float) -> bool:
    return bool(switch.closes_at <= now + INSTANT)


@formula
def _calls(switch: Any, supply: Any) -> bool:
    lost = supply.voltage == DEAD and switch.select == AUTO
    return bool(lost or switch.on_generator or switch.select == STANDBY)


@formula
def _why(switch: Any, breaks: bool) -> int:
    if switch.select != AUTO:
        return _TOLD_STANDBY if switch.on_generator else _TOLD_NORMAL
    if not switch.to_generators:
        return _TO_STANDBY if switch.on_generator else _TO_NORMAL
    return _TO_GENERATORS if switch.on_generator else _OPEN_RETURN if breaks else _CLOSED_RETURN


@kernel(Stage.CALL)
def expect_call(switch: TransferSwitch, supply: Buses, gear: Switchgear) -> None:
    """No more than the utilities' buses are live so far, so this errs towards a call."""
    gear.possible_calls += _calls(switch, supply)


@kernel(Stage.DOWNSTREAM)
def transfer(
    switch: TransferSwitch, supply: Buses, standby: Buses, output: Buses, step: Steps
) -> None:
    """Pick a side, and pass its voltage [share of nominal] on."""
    p, now, just_lost = switch.p, step.now, switch.utility_from < math.inf
    usual, ready = supply.voltage >= switch.dropout, standby.voltage >= switch.dropout
    switch.utility_from = min(switch.utility_from, now + p.retransfer_delay) if usual else math.inf
    if switch.select != AUTO:
        moves = (switch.select == STANDBY) != switch.on_generator
        moves = moves and (usual if switch.on_generator else ready)
    elif switch.on_generator:
        moves = switch.utility_from <= now + INSTANT or (usual and not ready)
    else:
        moves = ready and not usual
    if moves and not switch.failed:
        breaks = p.transition == 1 and usual
        breaks |= just_lost and not usual and switch.had_standby and not switch.static
        switch.on_generator, step.rewired = not switch.on_generator, True
        switch.closes_at = now + p.open_break * breaks
        note(step, switch, _why(switch, breaks))
    closed = _is_closed(switch, now)
    step.rewired |= closed != switch.was_closed
    switch.was_closed, switch.had_standby, switch.selected = closed, ready, switch.select
    pass_power(standby if switch.on_generator else supply, output, closed, 0.0)
    stop_at(step, switch.closes_at)
    if switch.on_generator:
        stop_at(step, switch.utility_from)


@kernel(Stage.DOWNSTREAM)
def call_generators(switch: TransferSwitch, supply: Buses, gear: Switchgear) -> None:
    """Call them while the normal supply is dead, or they carry the load or are to."""
    gear.calls += _calls(switch, supply)
    gear.connected += switch.on_generator


@kernel(Stage.COMMAND)
def await_command(switch: TransferSwitch, step: Steps) -> None:
    """End the step when it acts."""
    if switch.select != switch.selected:
        stop_at(step, step.now + OPERATING_TIME)


@kernel(Stage.UPSTREAM)
def meter(switch: TransferSwitch, supply: Buses, standby: Buses, output: Buses) -> None:
    """Pass the loads [W] back, to the side that it is on or, in a break, to that which it left."""
    side = standby if switch.on_generator == switch.was_closed else supply
    pass_load(side, output, switch.was_closed, 1.0)


@kernel(Stage.UPSTREAM)
def meter_cover(switch: TransferSwitch, output: Buses, gear: Switchgear) -> None:
    """Count the load [W] that its generators stand by for."""
    gear.covered += output.load
