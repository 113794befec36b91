"""Flows and pressures on any network of links, loop by loop.

Links in series are joined into chains when the model is built. A chain's flow is a rising function
of the pressure across it, so the pressures that balance every junction minimise a convex function.
Newton's method finds them from the last step's, and a step that overshoots is cut back to that
function's lowest point along it, so it converges from any start. The flows that are kept are those
of the last linear solve, which balance at every node to rounding.

As in EPANET, a link that is shut or holds its flow has a very small conductance, so that a node
between two such links has a pressure. The matrix is solved by star-mesh elimination, which never
subtracts, and so stays accurate beside conductances that are 20 orders of magnitude larger.

Limits: water is incompressible and has no inertia, so there is no water hammer.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

from plant.base.kernels import Stage, formula, kernel
from plant.solver.memory import following
from plant.solver.network import Links, Nodes, Steps, message, note
from plant.solver.records import Table, constant, reference, state

# Below this pressure [Pa] a link's flow is in proportion to it, as laminar flow is.
_LAMINAR = 0.01
LEAST_RESISTANCE = 0.01
# A shut link's conductance [m³/(s Pa)], and the flow [m³/s] that many of them could add up to.
_SEEPAGE, _NO_FLOW = 1e-19, 1e-10
_TOLERANCE, _MOST_ITERATIONS = 1e-8, 1000

UNSOLVED = message("has no balance of flows", "")


class Loops(Table):
    """The nodes that water can pass between. Its role `reference` is the node at 0 Pa."""

    kind = "loop"

    chains, junctions, entries = constant(0), constant(0), constant(0)
    """How many it has of each. Its roles are the first of each."""


class Chains(Table):
    """Links in series, with their laws added up. The law that was last solved is state."""

    kind = "chain"

    resistance, head, set_flow, min_dp, max_dp = (state(-1.0) for _ in range(5))
    first, start, end, entry = (reference() for _ in range(4))
    """Its first link; its junctions, or -1 for the reference; and its place in the matrix."""
    drop, change, flow, slope, predicted = (constant() for _ in range(5))
    one_way = constant(False)


class Junctions(Table):
    """The nodes whose pressures are solved for, in their order of elimination."""

    kind = "junction"

    node, first_entry, stop_entry = constant(0), constant(0), constant(0)
    grounded, pivot, surplus, change = (constant() for _ in range(4))


class Entries(Table):
    """The conductance from a junction to a later one."""

    kind = "entry"

    other, conductance = constant(0), constant()


def elimination(pairs: Sequence[tuple[int, int]], nodes: Sequence[int]) -> dict[int, list[int]]:
    """The nodes in an order of least degree, each with the later ones that it is then joined to."""
    near: dict[int, set[int]] = defaultdict(set)
    for one, other in pairs:
        near[one].add(other)
        near[other].add(one)
    queue, order = sorted((len(near[node]), node) for node in nodes), {}
    while queue:
        degree, node = heapq.heappop(queue)
        if node not in order and degree == len(near[node]):
            order[node] = near[node]
            for one, other in combinations(near[node], 2):
                near[one].add(other)
                near[other].add(one)
            for each in near[node]:
                near[each].remove(node)
                heapq.heappush(queue, (len(near[each]), each))
    place = {node: index for index, node in enumerate(order)}
    return {node: sorted(later, key=place.__getitem__) for node, later in order.items()}


@formula
def _law(chain: Any, drop: float) -> tuple[float, float]:
    """A chain's flow [m³/s] when it loses `drop` [Pa], and that flow's slope."""
    if chain.set_flow == 0 or (chain.one_way and drop < 0):
        return 0.0, 0.0
    resistance = chain.resistance
    if chain.set_flow > 0:
        square = chain.set_flow * chain.set_flow
        across = drop - resistance * square
        if chain.min_dp <= across <= chain.max_dp:
            return chain.set_flow, 0.0
        resistance += (chain.min_dp if across < chain.min_dp else chain.max_dp) / square
    if abs(drop) < _LAMINAR:
        slope = 1 / math.sqrt(resistance * _LAMINAR)
        return drop * slope, slope
    flow = math.sqrt(abs(drop) / resistance)
    return math.copysign(flow, drop), 0.5 * flow / abs(drop)


@formula
def _add_up_laws(chains: Any, links: Any) -> bool:
    """Returns whether any has changed. A `set_flow` of 0 is shut, and one of -1 is free."""
    changed = False
    for index in range(len(chains)):
        chain = chains[index]
        resistance, head, set_flow, least, most, shut = 0.0, 0.0, -1.0, 0.0, 0.0, False
        place = chain.first
        while place >= 0:
            link = links[place]
            resistance, head, shut = (
                resistance + link.resistance,
                head + link.head,
                shut | link.shut,
            )
            if link.regulates:
                set_flow, least, most = link.set_flow, link.min_dp, link.max_dp
            place = link.next_in_chain
        resistance = max(resistance, LEAST_RESISTANCE)
        if shut or set_flow == 0:
            resistance, head, set_flow = 0.0, 0.0, 0.0
        changed |= (resistance != chain.resistance) | (head != chain.head)
        changed |= (set_flow != chain.set_flow) | (least != chain.min_dp) | (most != chain.max_dp)
        chain.resistance, chain.head, chain.set_flow = resistance, head, set_flow
        chain.min_dp, chain.max_dp = least, most
    return changed


@formula
def _assemble(chains: Any, junctions: Any, entries: Any) -> None:
    """Linearise every chain about its present drop."""
    for index in range(len(junctions)):
        junctions[index].grounded = junctions[index].surplus = 0.0
    for index in range(len(entries)):
        entries[index].conductance = 0.0
    for index in range(len(chains)):
        chain = chains[index]
        chain.flow, chain.slope = _law(chain, chain.drop)
        if chain.start != chain.end:
            flow = chain.flow + _SEEPAGE * (chain.drop - chain.head)
            if chain.start >= 0:
                junctions[chain.start].surplus -= flow
            if chain.end >= 0:
                junctions[chain.end].surplus += flow
            if chain.entry >= 0:
                entries[chain.entry].conductance += chain.slope + _SEEPAGE
            else:
                junctions[max(chain.start, chain.end)].grounded += chain.slope + _SEEPAGE


@formula
def _eliminate(junctions: Any, entries: Any) -> None:
    """Find the change of each junction's pressure that takes up its surplus flow."""
    for index in range(len(junctions)):
        junction = junctions[index]
        junction.pivot = junction.grounded
        for one in range(junction.first_entry, junction.stop_entry):
            junction.pivot += entries[one].conductance
        for one in range(junction.first_entry, junction.stop_entry):
            share, later = (
                entries[one].conductance / junction.pivot,
                junctions[entries[one].other],
            )
            later.grounded += share * junction.grounded
            later.surplus += share * junction.surplus
            place = later.first_entry
            for other in range(one + 1, junction.stop_entry):
                while entries[place].other != entries[other].other:
                    place += 1
                entries[place].conductance += share * entries[other].conductance
    for index in range(len(junctions) - 1, -1, -1):
        junction = junctions[index]
        flow = junction.surplus
        for one in range(junction.first_entry, junction.stop_entry):
            flow += entries[one].conductance * junctions[entries[one].other].change
        junction.change = flow / junction.pivot


@formula
def _step_length(chains: Any, descent: float, largest: float) -> float:
    """The share of Newton's step to take, or -1 if the whole of it solves the network.

    `descent` is the convex function's fall along the step at its start, and `largest` [Pa] is the
    step's largest change.
    """
    low, high, length, rise_low, rise_high = 0.0, 1.0, 1.0, 0.0, 0.0
    for _ in range(100):
        rise, solved = 0.0, length == 1
        for index in range(len(chains)):
            chain = chains[index]
            error = _law(chain, chain.drop + length * chain.change)[0] - chain.predicted
            rise += (error - _SEEPAGE * (1 - length) * chain.change) * chain.change
            solved &= abs(error) <= _TOLERANCE * abs(chain.predicted) + 0.01 * _NO_FLOW
        if solved:
            return -1.0
        if rise > 0:
            high, rise_high = length, rise
        elif length == 1 or rise >= -0.1 * descent:
            return length
        else:
            low, rise_low = length, rise
        # Just past the lowest point will do, once convexity proves that to be below the start.
        lower = (high - low) * rise_high < -0.5 * low * rise_low and rise_high <= descent
        if lower or (high - low) * largest < 0.1 * _LAMINAR:
            break
        length = 0.5 * (low + high)
    return high


@formula
def _worst(chains: Any) -> Any:
    """The chain whose flow is furthest from its law."""
    worst, most = 0, 0.0
    for index in range(len(chains)):
        error = abs(_law(chains[index], chains[index].drop)[0] - chains[index].predicted)
        if error > most:
            worst, most = index, error
    return chains[worst]


@formula
def _spread(chain: Any, links: Any, nodes: Any) -> None:
    """Give a chain's flow to its links. The first that can hold pressure back holds the rest."""
    flow = chain.predicted if abs(chain.predicted) > _NO_FLOW else 0.0
    place, rest = chain.first, chain.drop - chain.resistance * flow * abs(flow)
    while place >= 0:
        link = links[place]
        link.flow = flow
        link.dp = link.resistance * flow * abs(flow) - link.head if chain.set_flow != 0 else 0.0
        if link.regulates or link.shut or link.one_way or link.next_in_chain < 0:
            link.dp, rest = link.dp + rest, 0.0
        place = link.next_in_chain
        if place >= 0:
            nodes[link.end].pressure = nodes[link.start].pressure - link.dp


@kernel(Stage.FLOWS)
def solve_flows(
    loop: Loops,
    chain: Chains,
    junction: Junctions,
    entry: Entries,
    first_link: Links,
    first_node: Nodes,
    step: Steps,
) -> None:
    """Solve one loop, unless no law has changed."""
    links, nodes = following(first_link, step.links), following(first_node, step.nodes)
    chains = following(chain, loop.chains)
    junctions, entries = following(junction, loop.junctions), following(entry, loop.entries)
    if not _add_up_laws(chains, links):
        return
    for index in range(len(chains)):
        each = chains[index]
        start = nodes[junctions[each.start].node].pressure if each.start >= 0 else 0.0
        end = nodes[junctions[each.end].node].pressure if each.end >= 0 else 0.0
        each.drop = start - end + each.head
    length = 0.0
    for _ in range(_MOST_ITERATIONS):
        _assemble(chains, junctions, entries)
        _eliminate(junctions, entries)
        descent, largest = 0.0, 0.0
        for index in range(len(chains)):
            each = chains[index]
            each.change = junctions[each.start].change if each.start >= 0 else 0.0
            each.change -= junctions[each.end].change if each.end >= 0 else 0.0
            each.predicted = each.flow + each.slope * each.change
            descent += (each.slope + _SEEPAGE) * each.change * each.change
            largest = max(largest, abs(each.change))
        length = _step_length(chains, descent, largest)
        for index in range(len(chains)):
            chains[index].drop += abs(length) * chains[index].change
        for index in range(len(junctions)):
            nodes[junctions[index].node].pressure += abs(length) * junctions[index].change
        if length < 0:
            break
    if length >= 0:  # a kernel cannot raise an error, so it leaves that to whoever reads the log
        note(step, links[_worst(chains).first], UNSOLVED)
    for index in range(len(chains)):
        _spread(chains[index], links, nodes)


@kernel(Stage.FLOWS)
def find_cut_off(step: Steps, first_link: Links, first_node: Nodes) -> None:
    """After a valve has closed or opened, find the nodes that no reference's water can reach."""
    links, nodes = following(first_link, step.links), following(first_node, step.nodes)
    spreading = False
    for index in range(len(links)):
        spreading |= links[index].closed != links[index].was_closed
        links[index].was_closed = links[index].closed
    for index in range(len(nodes) if spreading else 0):
        nodes[index].cut_off = not nodes[index].is_reference
    while spreading:
        spreading = False
        for index in range(len(links)):
            each = links[index]
            start, end = nodes[each.start], nodes[each.end]
            blocks = each.closed or (each.one_way and start.cut_off)
            if start.cut_off != end.cut_off and not blocks:
                start.cut_off = end.cut_off = False
                spreading = True
