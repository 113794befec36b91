"""Join the electrical equipment of a graph by its `feed`, `standby` and `between`."""

from __future__ import annotations

import fnmatch
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple

from plant.base.errors import InputError, quoted, suggest
from plant.electrical.bus import Cords
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.panel import Breakers, Busways, Panelboards, Switchboards
from plant.electrical.power import Utilities
from plant.electrical.switch import TransferSwitch
from plant.electrical.tie import Ties, join_ties
from plant.electrical.ups import Ups
from plant.equipment import Equipment
from plant.solver.graph import Graph
from plant.solver.network import Buses

UTILITY = "utility"
"""The feed that every site has."""
NO_STANDBY = "none"
KINDS = (Utilities, Switchboards, Panelboards, Busways, Ties)
"""Those that no short site has."""
# Each tie of a group is tried once for every other, at every step.
_MOST_TIES = 32
_MOST_IN_SERIES = 100


class Entry(NamedTuple):
    """One unit's keys that name others. A name may be a glob, which parallels generators."""

    kind: type[Equipment]
    feed: Sequence[str] = ()
    standby: Sequence[str] = ()
    between: Sequence[str] = ()


class Wiring:
    """Wires `entries`, which are in the graph already, and then gives consumers their buses.

    Whatever is wrong goes in `errors`, each at "NAME.key", and the graph cannot then be run.
    """

    def __init__(self, graph: Graph, power: str, entries: Mapping[str, Entry]) -> None:
        self.graph, self.power, self.entries = graph, power, entries
        self.errors: list[InputError] = []
        self._buses = {UTILITY: graph.add(Buses, f"{power}.bus")}
        """The output of each unit that has one, and of each group of generators."""
        self._inputs: dict[str, dict[str, str]] = {}
        """What feeds each, by role."""
        self._tied: dict[str, list[str]] = {}
        """The boards that ties join each to, itself among them."""
        self._feed_it: set[str] = set()
        graph.join(power, output=self._buses[UTILITY])
        for name, entry in entries.items():
            if not issubclass(entry.kind, Generators | Ties):
                self._buses[name] = graph.add(Buses, f"{name}.bus")
        for name in entries:
            self._wire(name)
        self._wire_ties()
        if self._is_endless():
            self._inputs, self._tied = {}, {}
        self._call_generators()

    def _fault(self, name: str, key: str, cause: str, fix: str) -> None:
        self.errors.append(InputError(cause, fix, f"{name}.{key}" if key else name))

    def _is(self, name: str, kind: type[Equipment]) -> bool:
        return name in self.entries and issubclass(self.entries[name].kind, kind)

    def _find(self, name: str, key: str, patterns: Sequence[str]) -> str:
        """The one unit or group of generators that a key names, or "" with an error."""
        if key == "standby" and tuple(patterns) == (NO_STANDBY,):
            return self._parallel(name, key, [])
        known, found = [*self.entries, UTILITY], []
        for pattern in patterns:
            is_name = pattern in self.entries or pattern == UTILITY
            if not (matched := [pattern] if is_name else fnmatch.filter(known, pattern)):
                cause = f"{quoted(pattern)} is not part of the one-line."
                self._fault(name, key, cause, suggest(pattern, known))
                return ""
            found += matched
        if not found:
            self._fault(
                name, "", f"it has no {key}.", f'Say what supplies it, as in "{key}: NAME".'
            )
        elif all(self._is(each, Generators) for each in found):
            return self._parallel(name, key, list(dict.fromkeys(found)))
        elif len(found) > 1:
            fix = "Join two supplies by a transfer_switch, or two boards by a tie."
            self._fault(name, key, f"it cannot take {' and '.join(found)} together.", fix)
        elif self._is(found[0], Ties):
            self._fault(name, key, f"{found[0]} is a tie.", "Name one of the boards that it joins.")
        else:
            return found[0]
        return ""

    def _parallel(self, name: str, key: str, generators: list[str]) -> str:
        """The switchgear of these generators."""
        graph, gear = self.graph, f"{'+'.join(sorted(generators))}.switchgear"
        if taken := [g for g in generators if graph.units[g].roles.get("gear", gear) != gear]:
            cause = f"{taken[0]} is paralleled with other generators elsewhere."
            self._fault(name, key, cause, "Name the same generators in both places.")
            return ""
        if gear not in self._buses:
            self._buses[gear] = graph.add(Buses, f"{gear}.bus")
            graph.add(Switchgear, gear, output=self._buses[gear], power=self.power)
            for generator in generators:
                graph.join(generator, gear=gear)
        return gear

    def _wire(self, name: str) -> None:
        graph, entry = self.graph, self.entries[name]
        if issubclass(entry.kind, Generators | Ties):
            return
        keys = [] if entry.kind is Utilities else [("supply", "feed")]
        keys += [("standby", "standby")] * (entry.kind is TransferSwitch)
        found = {role: self._find(name, key, getattr(entry, key)) for role, key in keys}
        self._inputs[name] = {role: each for role, each in found.items() if each}
        buses = {role: self._buses[each] for role, each in self._inputs[name].items()}
        buses["output"] = self._buses[name]
        if issubclass(entry.kind, Switchboards):
            graph.add(Breakers, f"{name}.main", panel=name, **buses)
        else:
            graph.join(name, power=self.power, **buses)
        if found.get("supply") and found["supply"] == found.get("standby"):
            self._fault(name, "standby", "this is its feed too.", "Name another supply.")

    def _wire_ties(self) -> None:
        ties: dict[str, tuple[str, str]] = {}
        for name in (name for name in self.entries if self._is(name, Ties)):
            boards = self.entries[name].between
            wrong = [each for each in boards if not self._is(each, Switchboards)]
            if wrong:
                known = [each for each in self.entries if self._is(each, Switchboards)]
                cause = f"{quoted(wrong[0])} is not a switchboard, a panel or a busway."
                self._fault(name, "between", cause, suggest(wrong[0], known))
            elif len(boards) != 2 or boards[0] == boards[1]:
                self._fault(name, "between", "a tie joins two boards.", "Write [MSB-1, MSB-2].")
            else:
                ties[name] = boards[0], boards[1]
                group = list(dict.fromkeys(b for e in boards for b in self._tied.get(e, [e])))
                self._tied |= dict.fromkeys(group, group)
        for first in dict.fromkeys(group[0] for group in self._tied.values()):
            own = {tie: ends for tie, ends in ties.items() if self._tied[ends[0]][0] == first}
            if len(own) > _MOST_TIES:
                cause = f"{len(own)} ties join its boards, and the most is {_MOST_TIES}."
                self._fault(next(iter(own)), "between", cause, "Leave out those that stay open.")
            else:
                join_ties(self.graph, own, self._buses)

    def _is_endless(self) -> bool:
        """Whether it has a circle, or too long a chain. Boards that are tied count as one."""
        sorter = TopologicalSorter[str]()
        for name, inputs in self._inputs.items():
            sorter.add(
                *(" tied to ".join(self._tied.get(n, [n])) for n in (name, *inputs.values()))
            )
        try:
            sorter.prepare()
        except CycleError as error:
            cause = f"the one-line goes round in a circle: {' → '.join(error.args[1])}."
            first = next(n for n in self._inputs if n in error.args[1][0].split(" tied to "))
            self._fault(first, "feed", cause, "Feed one of these from outside the circle.")
            return True
        for _ in range(_MOST_IN_SERIES + 1):  # the first is the utility
            sorter.done(*sorter.get_ready())
        for name in sorter.get_ready()[:1]:
            cause = f"it is behind {_MOST_IN_SERIES} others in series, which is the limit."
            self._fault(name.partition(" tied to ")[0], "feed", cause, "Leave some boards out.")
        return sorter.is_active()

    def _own_source(self, name: str) -> str:
        """What supplies it, if that is through nothing but boards."""
        while self._is(name, Switchboards):
            name = self._inputs.get(name, {}).get("supply", "")
        return name

    def _is_gear(self, name: str) -> bool:
        return name in self.graph.units and self.graph.units[name].kind is Switchgear

    def _refuse_generators(self, name: str, feed: str) -> None:
        if self._is_gear(self._own_source(feed)):
            fix = "Feed it from a transfer_switch that has them as its standby."
            self._fault(name, "feed", "generators run only when a switch calls them.", fix)

    def _call_generators(self) -> None:
        called = set()
        for name, inputs in self._inputs.items():
            if not self._is(name, Switchboards):
                self._refuse_generators(name, inputs.get("supply", ""))
            if self._is_gear(gear := self._own_source(inputs.get("standby", ""))):
                self.graph.join(name, gear=gear)
                called.add(gear)
        for name in self.entries if not self.errors else ():
            if (
                self._is(name, Generators)
                and self.graph.units[name].roles.get("gear") not in called
            ):
                fix = "Name it as the standby of a transfer_switch."
                self._fault(name, "", "nothing calls this generator.", fix)

    def _upss_behind(self, name: str) -> set[str]:
        """Every UPS that could supply a unit."""
        found, edge = set[str](), [name]
        while edge:
            for each in set(self._tied.get(last := edge.pop(), [last])) - found:
                found.add(each)
                edge += self._inputs.get(each, {}).values()
        return {each for each in found if self._is(each, Ups)}

    def bus(
        self, name: str, feeds: Sequence[str], panels: Sequence[str] = (), it: bool = False
    ) -> str | None:
        """The bus of the consumer `name`, which has a cord to each of `feeds`.

        `panels`, if given, has the one that each cord goes through. `it` is true of a rack.
        """
        graph, buses = self.graph, []
        found = [self._find(name, "feed", [feed]) for feed in feeds]
        if len(set(feeds)) < len(feeds):
            self._fault(name, "feed", "two of its cords have one feed.", "Name each feed once.")
        for cord, feed in enumerate(found):
            if not feed:
                return None
            self._refuse_generators(name, feed)
            self._feed_it |= {feed} if it else set()
            buses.append(f"{panels[cord]}.from_{feed}" if panels else self._buses[feed])
            if buses[-1] not in graph.units:
                ends = {"supply": self._buses[feed], "output": graph.add(Buses, buses[-1])}
                graph.add(Breakers, f"{buses[-1]}.breaker", panel=panels[cord], **ends)
        joined = "+".join(sorted(set(buses)))
        if buses and joined not in graph.units:
            graph.add(Buses, joined)
            for bus in sorted(set(buses)):
                graph.add(Cords, f"{joined}.cord_to_{bus}", supply=bus, onto=joined)
        return joined or None

    def finish(self) -> None:
        """Give the UPSs of the cooling first call on what generators can spare."""
        of_it = {ups for feed in self._feed_it for ups in self._upss_behind(feed)}
        firsts = [n for n in self.entries if self._is(n, Ups) and self._upss_behind(n) == {n}]
        for before, name in pairwise(sorted(firsts, key=lambda name: name in of_it)):
            self.graph.join(name, after=before)
