"""Heat carried through any network, in whichever direction the water now flows.

Each link that holds water has already stated what leaves it. A node mixes once all that flows into
it is known, and then gives its temperature to the links that it feeds. Water goes straight through
a link that holds none, by way of its equipment's kernel of `Stage.PASS` if it has one. So heat is
conserved at every node, and nothing lags by a step.

That order is a list of moves, which is made anew when any flow starts, stops or turns round.
A node with no inflow takes the temperature of the first link that ends at it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from plant.base.kernels import Stage, formula, kernel
from plant.solver.memory import following, run_rows
from plant.solver.network import Links, Nodes, Steps
from plant.solver.records import Table, reference

MOVES_PER_LINK = 3
# Water enters a link that holds some, or one that holds none; equipment passes it on; and it leaves
# for a node, as the first to get there or as another.
_END, _ENTER, _CROSS, _PASS, _FILL, _MIX = -1, 0, 1, 2, 3, 4


class Moves(Table):
    """A move between a `link` and a `node`. Of a `_PASS`, those are a call and its first row."""

    kind = "move"

    what, link, node, count = (reference() for _ in range(4))


@formula
def _add(moves: Any, made: int, what: int, link: int, node: int) -> int:
    """Returns how many moves there now are. Neighbouring units pass their water in one call."""
    last, move = moves[max(made - 1, 0)], moves[made]
    if (
        what == _PASS
        and last.what == _PASS
        and last.link == link
        and last.node + last.count == node
    ):
        last.count += 1
        return made
    move.what, move.link, move.node, move.count = what, link, node, 1
    return made + 1


@formula
def _deliver(moves: Any, made: int, index: int, links: Any, nodes: Any, ready: int) -> Any:
    """Let a link out into its node, which joins the queue of `ready` ones if it now has all."""
    link = links[index]
    place = link.start if link.flow < 0 else link.end
    node = nodes[place]
    if link.flow == 0 and not (node.stagnant and node.first_in == index):
        return made, ready
    made = _add(moves, made, _MIX if node.inflow else _FILL, index, place)
    node.inflow, node.waits_for = 1.0, node.waits_for - 1
    if node.waits_for != 0:
        return made, ready
    nodes[ready].queued = place
    return made, ready + 1


@formula
def _find_order(moves: Any, links: Any, nodes: Any) -> None:
    """Take the nodes in rounds: all that are ready, and then all that those have made ready."""
    for node in nodes:
        node.inflow, node.waits_for = 0.0, 0
    for link in links:
        link.entered = False
        nodes[link.start if link.flow < 0 else link.end].waits_for += link.flow != 0
    for node in nodes:
        node.stagnant, node.waits_for = node.waits_for == 0, max(node.waits_for, 1)
    made, taken, ready, unvisited = 0, 0, 0, 0
    for index in range(len(links)):
        if links[index].holds:
            made, ready = _deliver(moves, made, index, links, nodes, ready)
    while taken < len(nodes):
        if taken == ready:  # still water that nothing leads to keeps its temperature
            while nodes[unvisited].waits_for <= 0:
                unvisited += 1
            nodes[unvisited].waits_for, nodes[ready].queued, ready = 0, unvisited, ready + 1
        first = made
        while taken < ready:
            place, taken = nodes[taken].queued, taken + 1
            for backwards in (False, True):
                index = nodes[place].first_in if backwards else nodes[place].first_out
                while index >= 0:
                    link = links[index]
                    if (link.flow < 0) == backwards:
                        made = _add(moves, made, _ENTER if link.holds else _CROSS, index, place)
                        # Equipment with two links waits for the second.
                        waits = link.partner >= 0 and not links[link.partner].entered
                        link.entered, moves[made - 1].count = True, not (link.holds or waits)
                    index = link.next_in if backwards else link.next_out
        stop = made
        for at in range(first, stop):
            link = links[moves[at].link]
            if moves[at].count and link.call >= 0:
                made = _add(moves, made, _PASS, link.call, link.row)
        for at in range(first, stop):
            for index in (moves[at].link, links[moves[at].link].partner):
                if moves[at].count and index >= 0:
                    made, ready = _deliver(moves, made, index, links, nodes, ready)
    moves[made].what = _END


@kernel(Stage.HEAT)
def carry_heat(step: Steps, first_link: Links, first_node: Nodes, first_move: Moves) -> None:
    """Give every link and node its temperatures [°C], in the order of flow."""
    links, nodes = following(first_link, step.links), following(first_node, step.nodes)
    moves, turned = following(first_move, MOVES_PER_LINK * step.links + 1), False
    for link in links:
        way = (link.flow > 0) + 2 * (link.flow < 0)
        turned, link.way = turned | (way != link.way), way
    if turned:
        _find_order(moves, links, nodes)
    for move in moves:
        if move.what == _END:
            break
        if move.what == _PASS:
            run_rows(step, move.link, move.node, move.count)
            continue
        link, node = links[np.uint32(move.link)], nodes[np.uint32(move.node)]  # so, no test of sign
        if move.what == _CROSS:
            link.entering_temp = link.leaving_temp = node.temp
        elif move.what == _FILL:
            node.temp, node.inflow = link.leaving_temp, abs(link.flow)
        elif move.what == _MIX:
            node.inflow += abs(link.flow)
            node.temp += (link.leaving_temp - node.temp) * (abs(link.flow) / node.inflow)
        else:
            link.entering_temp = node.temp
