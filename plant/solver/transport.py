"""Heat carried through any network, in whichever direction the water now flows.

Each link that holds water has already stated what leaves it. A node mixes once all that flows into
it is known, and then gives its temperature to the links that it feeds. Water goes straight through
a link that holds none, by way of its equipment's kernel of `Stage.PASS` if it has one. So heat is
conserved at every node, and nothing lags by a step.

A node with no inflow takes the temperature of the first link that ends at it.
"""

from __future__ import annotations

from typing import Any

from plant.base.kernels import Stage, following, formula, kernel, run_calls
from plant.solver.network import Links, Members, Nodes


@formula
def _deliver(index: int, links: Any, nodes: Any, ready: int) -> int:
    """Mix what leaves a link into its node. Returns the new top of the stack of `ready` nodes."""
    link = links[index]
    place = link.start if link.flow < 0 else link.end
    node, flow = nodes[place], abs(link.flow)
    if flow == 0 and not (node.stagnant and node.first_in == index):
        return ready
    if node.inflow == 0:
        node.temp = link.leaving_temp
    else:
        node.temp += (link.leaving_temp - node.temp) * flow / (node.inflow + flow)
    node.inflow += flow
    node.waits_for -= 1
    if node.waits_for != 0:
        return ready
    node.next_ready = ready
    return place


@formula
def _count_inflows(links: Any, nodes: Any) -> None:
    for index in range(len(nodes)):
        nodes[index].inflow, nodes[index].waits_for = 0.0, 0
    for index in range(len(links)):
        link = links[index]
        link.entered = False
        if link.flow != 0:
            nodes[link.start if link.flow < 0 else link.end].waits_for += 1
    for index in range(len(nodes)):
        node = nodes[index]
        node.stagnant = node.waits_for == 0
        node.waits_for = max(node.waits_for, 1)


@kernel(Stage.HEAT)
def carry_heat(member: Members, link: Links, node: Nodes) -> None:
    """Visit every node once, in the order of flow. The roles are the first link and node."""
    links, nodes = following(link, member.links), following(node, member.nodes)
    _count_inflows(links, nodes)
    ready, unvisited = -1, 0
    for index in range(len(links)):
        if links[index].holds:
            ready = _deliver(index, links, nodes, ready)
    for _ in range(len(nodes)):
        if ready < 0:  # still water that nothing leads to keeps its temperature
            while nodes[unvisited].waits_for <= 0:
                unvisited += 1
            ready, nodes[unvisited].waits_for, nodes[unvisited].next_ready = unvisited, 0, -1
        here = nodes[ready]
        ready = here.next_ready
        for backwards in (False, True):
            index = here.first_in if backwards else here.first_out
            while index >= 0:
                each = links[index]
                if (each.flow < 0) == backwards:
                    each.entering_temp, each.entered = here.temp, True
                    if not each.holds and (each.partner < 0 or links[each.partner].entered):
                        each.leaving_temp = each.entering_temp
                        if each.call >= 0:
                            run_calls(member, each.call, each.call + 1)
                        ready = _deliver(index, links, nodes, ready)
                        if each.partner >= 0:
                            ready = _deliver(each.partner, links, nodes, ready)
                index = each.next_in if backwards else each.next_out
