"""Find what is wrong with a plant's piping, and say it in the site's own names."""

from __future__ import annotations

import difflib
from collections import defaultdict

from plant.cooling.boundary import Sinks, Sources
from plant.cooling.chiller import Chillers
from plant.cooling.dry_cooler import DryCoolers
from plant.cooling.exchanger import Economizers, Exchangers
from plant.cooling.tank import Bypasses, Tanks
from plant.cooling.tower import Towers
from plant.graph.piping import Piper
from plant.hall.cdu import Cdus
from plant.solver.graph import reached

_COOLERS = Chillers, DryCoolers, Towers, Exchangers, Economizers, Sources, Sinks


def review(piper: Piper, incomplete: set[str]) -> None:
    """List the faults of each loop, but for those that lack an entry which could not be built."""
    graph, links = piper.graph, defaultdict[str, list[str]](list)
    for name in graph.ports:
        links[piper.loop_of[graph.units[name].roles["start"]]].append(name)
    for loop in piper.description.loops:
        if loop.name not in incomplete:
            _review_loop(piper, loop.name, loop.section, links[loop.name])
    if not piper.faults:
        _refuse_short_circuits(piper)


def _shown(node: str) -> str:
    return ".".join(node.split(":")[:2])


def _owner(link: str) -> str:
    return link.rpartition(".")[0].lstrip(".")


def _review_loop(piper: Piper, loop: str, section: str, links: list[str]) -> None:
    graph, before = piper.graph, len(piper.faults)
    own = [name for name in links if "_trunk." not in name and "_header." not in name]
    if not own:
        piper.fault(section, "nothing is on this loop.", "Pipe equipment into it, or remove it.")
        return
    ends = {name: (graph.units[name].roles["start"], graph.units[name].roles["end"]) for name in links}
    into, out_of = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name, (start, end) in ends.items():
        out_of[start].append(name)
        into[end].append(name)
    closed = f"{loop}:outside" not in into.keys() | out_of.keys()
    for node in dict.fromkeys((*into, *out_of)):
        if not (into[node] and out_of[node]) and not _can_turn_round(piper, into[node] + out_of[node]):
            _dead_end(piper, node, section, into[node], out_of[node])
    if closed and not any(graph.ports[name].drives for name in links):
        piper.fault(section, "nothing drives its water round.", "Add a pump.")
    cooled = any(
        graph.units[name].roles.get("coolant_fluid" if kind is Cdus else "fluid") == piper.fluid(loop)
        for kind in (*_COOLERS, Cdus)
        for name in graph.of_kind(kind)
    )
    if not cooled:
        fix = "Add a chiller, a dry cooler, a tower, or the hot side of an exchanger."
        piper.fault(section, "nothing takes heat out of it.", fix)
    if len(piper.faults) == before:
        _review_paths(piper, section, ends)


def _can_turn_round(piper: Piper, links: list[str]) -> bool:
    """Whether a node has a way in and a way out all the same, as water goes both ways in a tank."""
    kinds = (piper.graph.units[link.rpartition(".")[0]].kind for link in links)
    return len(links) > 1 and any(kind in (Tanks, Bypasses) for kind in kinds)


def _dead_end(piper: Piper, node: str, section: str, into: list[str], out_of: list[str]) -> None:
    loop, _, name = node.partition(":")
    place = piper.named_at.get(node, section)
    if name == "outside":
        missing = "source" if into else "sink"
        piper.fault(section, f"it has no {missing}.", "Add one, or close the loop with a pump.")
        return
    cause = f"{'nothing leaves' if into else 'nothing flows to'} {_shown(node)}."
    if name.partition(":")[0] in ("supply", "return"):
        fix = (
            f"A closed loop's water goes from the plant to {loop}.supply, from there through its "
            f"loads to {loop}.return, and from there back to the plant."
        )
        piper.fault(section, cause, fix)
    else:
        others = {_shown(n) for n, its in piper.loop_of.items() if its == loop and n in piper.named_at}
        only = ", ".join(dict.fromkeys(map(_owner, (into or out_of)[:3])))
        nearest = difflib.get_close_matches(_shown(node), others - {_shown(node)}, 1, 0.8)
        fix = f"Only {only} names it. " + (f'Did you mean "{nearest[0]}"?' if nearest else "Pipe it on.")
        piper.fault(place, cause, fix)


def _review_paths(piper: Piper, section: str, ends: dict[str, tuple[str, str]]) -> None:
    """Every link must lie on a circuit, with check valves the right way round."""
    forwards, backwards = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name, (start, end) in ends.items():
        for one, other in [(start, end)] + [(end, start)] * (not piper.graph.ports[name].one_way):
            forwards[one].append(other)
            backwards[other].append(one)
    first = next(iter(ends.values()))[0]
    circuit = reached(first, forwards) & reached(first, backwards)
    if apart := [name for name, nodes in ends.items() if not circuit >= set(nodes)]:
        units = piper.graph.units
        named = [name for name in apart if units[name.rpartition(".")[0]].section] or apart
        names = ", ".join(list(dict.fromkeys(map(_owner, named)))[:5])
        cause = f"no water can get to {names} and back to the rest of this loop."
        piper.fault(section, cause, 'Check their "from" and "to". Pumps and loads are one-way.')


def _refuse_short_circuits(piper: Piper) -> None:
    """Heat cannot be carried round a circuit that holds no water."""
    graph = piper.graph
    for link in graph.short_circuits():
        pump = link.rpartition(".")[0]
        cause = f"{_owner(link)} can drive water round a circuit that holds none."
        piper.fault(graph.units[pump].section, cause, "Put a pipe with a volume in that circuit.")
