"""The kernels that play measured values into a part of a plant, and record what it does.

Measured flows take the place of the pumps and the controllers that were cut away. Each is shared
among branches, whose links then hold their share at any pressure.
"""

from __future__ import annotations

import math
from typing import Any

from plant.base.arrays import FOREVER, TINY, limit
from plant.base.kernels import Stage, formula, kernel
from plant.hall.cdu import Cdus
from plant.solver.memory import floats, following, integers, run_stages
from plant.solver.network import Links, Steps
from plant.solver.records import Table, constant, state, subtotal

# A state is steady once a round changes it by less than this, in kelvins and shares of each output.
_STEADY = 1e-8
# A row CDU's valve makes up half of its coolant's error in this long [s], as its controller does.
_CORRECTS_IN = 15.0
# It moves by at most this share in a step, and its water rises by at least this much [K].
_MOST_MOVE, _LEAST_RISE = 0.25, 2.0
# An idle row keeps this much water, against its coolant's flow, from which it can open again.
_LEAST_WATER = 0.01


class Meters(Table):
    """A measured flow [m³/s]."""

    kind = "meter"

    flow = constant()
    wanted, weights = (subtotal(Stage.FLOWS, saved=False) for _ in range(2))
    moved, movable = (subtotal(Stage.ACTUATE, saved=False) for _ in range(2))


class Branches(Table):
    """A link that takes a part of a meter's flow, by its `weight` while it is `in_use`.

    One that `follows` its own valve takes what that asks for, and leaves the rest to the others.
    One that serves a row `cdu` changes its weight, as that CDU's valve would move.
    """

    kind = "branch"

    weight, move, in_use, follows = state(1.0), state(), constant(1.0), constant(False)


class Tapes(Table):
    """The addresses of what is played and recorded, with a row for each step."""

    kind = "tape"
    single = True

    played, recorded, lengths, writes, reads = (constant(0) for _ in range(5))
    """`writes` and `reads` are where each column's field lies in the plant's buffer."""
    rows, inputs, outputs, most_rounds = (constant(0) for _ in range(4))


@kernel(Stage.ACTUATE)
def ask_for_water(branch: Branches, link: Links, cdu: Cdus, meter: Meters, step: Steps) -> None:
    """Find the share by which a CDU's valve would open. Warm water reaches the far rows later."""
    branch.move = 0.0
    if not step.steady:
        rise = max(cdu.cooling / (link.flow * link.rho_cp + TINY), _LEAST_RISE)
        short = cdu.flow * (cdu.supply_temp - cdu.supply_setpoint) / (rise * link.flow + TINY)
        branch.move = limit(0.5 * short * min(step.dt / _CORRECTS_IN, 1.0), -_MOST_MOVE, _MOST_MOVE)
    if link.flow > 0:
        meter.moved += branch.weight * branch.move
        meter.movable += branch.weight


@kernel(Stage.ACTUATE)
def trade_water(branch: Branches, link: Links, cdu: Cdus, meter: Meters) -> None:
    """The meter gives the total, so a CDU gains only what it asks for beyond the others."""
    if link.flow > 0:
        gain = 1 + branch.move - meter.moved / meter.movable
        branch.weight = max(branch.weight * gain, _LEAST_WATER * cdu.flow)


@kernel(Stage.FLOWS)
def count_branch(branch: Branches, link: Links, meter: Meters) -> None:
    """Add up what the branches ask for."""
    if branch.follows:
        meter.wanted += link.set_flow * branch.in_use
    else:
        meter.weights += branch.weight * branch.in_use


@kernel(Stage.FLOWS)
def hold_share(branch: Branches, link: Links, meter: Meters) -> None:
    """Have its link hold its share [m³/s]."""
    flow = abs(meter.flow)
    if branch.follows:
        flow = link.set_flow * min(flow / (meter.wanted + TINY), 1.0)
    else:
        flow = max(flow - meter.wanted, 0.0) * branch.weight / (meter.weights + TINY)
    link.set_flow, link.min_dp, link.max_dp = flow * branch.in_use, -math.inf, math.inf
    link.shut = False


@kernel(Stage.METER)
def turn_round(branch: Branches, link: Links, way_in: Links, way_out: Links, meter: Meters) -> None:
    """A lone unit's water may go backwards."""
    link.flow = way_in.flow = way_out.flow = math.copysign(link.flow, meter.flow)


@formula
def _record(tape: Any, step: Any, row: int) -> float:
    """Returns how far the row has changed."""
    reads, change = integers(tape.reads, tape.outputs), 0.0
    recorded = floats(tape.recorded + 8 * row * tape.outputs, tape.outputs)
    for column in range(tape.outputs):
        value = floats(step.address + reads[column], 1)[0]
        change += abs(value - recorded[column]) / (abs(value) + 1.0)
        recorded[column] = value
    return change


@kernel(None)
def play(tape: Tapes, step: Steps, first_link: Links) -> None:
    """For each row, take on its inputs, and then take a step or go to the steady state.

    An input that is NaN keeps its last value.
    """
    writes = integers(tape.writes, tape.inputs)
    for row in range(tape.rows):
        played = floats(tape.played + 8 * row * tape.inputs, tape.inputs)
        for column in range(tape.inputs):
            if not math.isnan(played[column]):
                floats(step.address + writes[column], 1)[0] = played[column]
        step.dt = floats(tape.lengths, tape.rows)[row]
        step.steady, last = step.dt == FOREVER, math.inf
        for _ in range(tape.most_rounds if step.steady else 1):
            run_stages(step, Stage.ACTUATE, Stage.REJECT)
            run_stages(step, Stage.GAUGE, Stage.GAUGE)
            step.logged, temps = 0, 0.0
            for link in following(first_link, step.links):
                temps += link.leaving_temp if link.flow else 0.0
            if not _record(tape, step, row) + abs(temps - last) > _STEADY:
                break
            last = temps
