"""A graph's network of water, as the index arrays that the flow and heat solvers want."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from plant.solver.flows import Chains, Entries, Junctions, Loops, elimination
from plant.solver.graph import Graph
from plant.solver.network import Links, Nodes
from plant.solver.records import Table


class Topology:
    """The fields of each record, as rows. `place` is each unit's in the table of its kind."""

    def __init__(self, graph: Graph, place: dict[str, int]) -> None:
        self.rows: dict[type[Table], list[dict[str, Any]]] = {
            kind: [] for kind in (Loops, Chains, Junctions, Entries)
        }
        self.firsts: dict[type[Table], list[int]] = {Chains: [], Junctions: [], Entries: []}
        names = [name for name, unit in graph.units.items() if unit.kind is Nodes]
        self.nodes: list[dict[str, Any]] = [
            {"first_out": -1, "first_in": -1, "is_reference": False} for _ in names
        ]
        self.links: list[dict[str, Any]] = [
            {end: place[graph.units[name].roles[end]] for end in ("start", "end")}
            | {"next_in_chain": -1, **{k: v for k, v in vars(port).items() if k != "drives"}}
            for name, port in graph.ports.items()
        ]
        for index, link in reversed(list(enumerate(self.links))):
            start, end = self.nodes[link["start"]], self.nodes[link["end"]]
            link["next_out"], start["first_out"] = start["first_out"], index
            link["next_in"], end["first_in"] = end["first_in"], index
        for reference, links in graph.loops().items():
            self.nodes[place[reference]]["is_reference"] = True
            self._add_loop(place[reference], [place[name] for name in links])
        self.details: dict[type[Table], list[dict[str, Any]]] = {
            Nodes: self.nodes,
            Links: self.links,
        }

    def _is_between_two(self, place: int) -> bool:
        """Whether one link ends at a node, and one starts there."""
        node = self.nodes[place]
        if node["is_reference"] or min(node["first_in"], node["first_out"]) < 0:
            return False
        others = self.links[node["first_in"]]["next_in"], self.links[node["first_out"]]["next_out"]
        return max(others) < 0

    def _chains(self, places: list[int]) -> Iterator[list[int]]:
        """Runs of links in series. Each has one regulator at most."""
        starts = [place for place in places if not self._is_between_two(self.links[place]["start"])]
        for first in starts:
            chain = [first]
            while self._is_between_two(end := self.links[chain[-1]]["end"]):
                after = self.nodes[end]["first_out"]
                if self.links[after]["regulates"] and any(
                    self.links[n]["regulates"] for n in chain
                ):
                    starts.append(after)
                    break
                self.links[chain[-1]]["next_in_chain"] = after
                chain.append(after)
            yield chain

    def _add_loop(self, reference: int, places: list[int]) -> None:
        chains = list(self._chains(places))
        ends = [(self.links[chain[0]]["start"], self.links[chain[-1]]["end"]) for chain in chains]
        pairs = [pair for pair in ends if reference not in pair and pair[0] != pair[1]]
        order = elimination(pairs, sorted({node for pair in ends for node in pair} - {reference}))
        junction = {node: index for index, node in enumerate(order)} | {reference: -1}
        for kind, firsts in self.firsts.items():
            firsts.append(len(self.rows[kind]))
        entry: dict[frozenset[int], int] = {}
        for node, later in order.items():
            span = {"first_entry": len(entry), "stop_entry": len(entry) + len(later)}
            self.rows[Junctions].append({"node": node, **span})
            for other in later:
                entry[frozenset((node, other))] = len(entry)
                self.rows[Entries].append({"other": junction[other]})
        for chain, (start, end) in zip(chains, ends, strict=True):
            self.rows[Chains].append(
                {
                    "first": chain[0],
                    "start": junction[start],
                    "end": junction[end],
                    "entry": entry.get(frozenset((start, end)), -1),
                    "one_way": any(self.links[place]["one_way"] for place in chain),
                }
            )
        self.rows[Loops].append(
            {"chains": len(chains), "junctions": len(order), "entries": len(entry)}
        )
