"""Tie breakers between switchboards.

A closed tie feeds a board that has no supply of its own from the other, and through further closed
ties the boards beyond. While both have a supply, each keeps its own load. A tie is locked open
while either board has failed or tripped, so it never feeds a fault.

With a `close_delay` it closes by itself, that long after one board has lost its supply while the
other has its own. It opens, with no break, when that is no longer so. It does not close by itself
onto a board whose main breaker was opened on purpose.
"""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

from plant.base.arrays import INSTANT
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import Spec, key
from plant.base.units import POWER, TIME
from plant.electrical.bus import OPERATING_TIME, pass_power
from plant.electrical.panel import Panel, carry, is_faulted
from plant.electrical.power import Power
from plant.equipment import Equipment, command, measurement, status
from plant.solver.graph import Graph
from plant.solver.network import DEAD, Buses, Steps, message, note, stop_at
from plant.solver.records import Table, state, subtotal

_AUTO, _OPEN, _CLOSED = range(3)
_TOLD_CLOSED = message("closed", "it was told to")
_TOLD_OPEN = message("opened", "it was told to")
_TAKES_OVER = message("closed", "one of its boards has lost its supply")
_NOT_NEEDED = message("opened", "it has no dead board to feed from a live one")
_LOCKED_OUT = message("opened", "one of its boards has failed or tripped")


class TieSpec(Spec):
    """A tie breaker between two switchboards."""

    close_delay: float | None = key(
        None,
        "It closes this long after one board loses its supply. Without this, only on command.",
        *(TIME, "0.01 s", "48 h"),
    )


class Ties(Equipment):
    """Between the buses `one` and `other`, of `one_panel` and `other_panel`."""

    kind = "tie"
    failure = "sticks where it is, unless a board has a fault"
    points = (
        status("closed", "It is closed"),
        measurement("load", POWER, "Power through it, either way"),
        command("select", "0 for automatic, 1 to open it, 2 to close it", high=2),
    )

    spec = TieSpec
    closed, select, selected, closes_at = state(False), state(), state(), state(math.inf)
    load = subtotal(Stage.LOADS)


class Paths(Table):
    """One way through a `tie`: from the bus `one`, `onto` that of a `panel`."""

    kind = "tie_path"

    carries = state(False)


def join_ties(graph: Graph, ties: dict[str, tuple[str, str]], buses: dict[str, str]) -> None:
    """Wire `ties` that share boards, each between two. `buses` has each board's own.

    Power may cross them in any order, so each is tried as many times as there are ties.
    """
    order = list(ties)
    for tie, (one, other) in ties.items():
        graph.join(tie, one=buses[one], other=buses[other], one_panel=one, other_panel=other)
    for turn in range(len(ties)):
        for tie, boards in ties.items():
            for giver, taker in (boards, boards[::-1]):
                roles = {"tie": tie, "panel": taker, "one": buses[giver], "onto": buses[taker]}
                order.append(graph.add(Paths, f"{tie}.to_{taker}.{turn}", **roles))
    for before, name in pairwise(order):
        graph.join(name, after=before)


@formula
def _needs(panel: Any, bus: Any, other: Any) -> bool:
    return bool(panel.switched_on and bus.voltage == DEAD and other.voltage != DEAD)


@kernel(Stage.DOWNSTREAM)
def operate(
    tie: Ties, one: Buses, other: Buses, one_panel: Panel, other_panel: Panel, step: Steps
) -> None:
    """Open or close. The buses have only their own supplies' voltages so far."""
    faulted, tie.selected = is_faulted(one_panel) or is_faulted(other_panel), tie.select
    automatic = tie.select == _AUTO and not (faulted or tie.failed or math.isnan(tie.p.close_delay))
    if automatic and (_needs(one_panel, one, other) or _needs(other_panel, other, one)):
        tie.closes_at = min(tie.closes_at, step.now + tie.p.close_delay * (not tie.closed))
    else:
        tie.closes_at = math.inf
    closed = tie.select == _CLOSED or tie.closes_at <= step.now + INSTANT
    closed = (tie.closed if tie.failed else closed) and not faulted
    if closed and not tie.closed:
        note(step, tie, _TAKES_OVER if automatic else _TOLD_CLOSED)
    elif tie.closed and not closed:
        note(step, tie, _LOCKED_OUT if faulted else _NOT_NEEDED if automatic else _TOLD_OPEN)
    tie.closed = closed
    stop_at(step, tie.closes_at)


@kernel(Stage.DOWNSTREAM)
def energise(path: Paths, tie: Ties, panel: Panel, one: Buses, onto: Buses, step: Steps) -> None:
    """Pass the voltage [share of nominal] to a board that has none."""
    carries = tie.closed and one.voltage != DEAD and onto.voltage == DEAD
    if carries:
        pass_power(one, onto, True, panel.p.loss)
    step.rewired |= carries != path.carries
    path.carries = carries


@kernel(Stage.COMMAND)
def await_command(tie: Ties, step: Steps) -> None:
    """End the step when it moves."""
    if tie.select != tie.selected:
        stop_at(step, step.now + OPERATING_TIME)


@kernel(Stage.UPSTREAM)
def meter(
    path: Paths, tie: Ties, panel: Panel, one: Buses, onto: Buses, first_power: Power
) -> None:
    """Take the loads [W] off a board that it feeds, and leave none for that board's own supply."""
    if path.carries:
        carry(panel, one, onto, first_power)
        tie.load += (onto.direct_load + onto.ups_input) / (1 - panel.p.loss)
        onto.load = onto.direct_load = onto.charging = onto.ups_input = 0.0
