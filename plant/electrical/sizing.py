"""Size what is left at auto on the one-line, for the worst loss of any one unit.

The design load is passed back to the sources in every case at once: on the utilities, on battery
and on the generators, and in each of those with nothing else lost and with each board, switch, UPS,
utility and group of generators lost in turn. Switches move, and every tie that can help is closed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.kernels import Stage
from plant.electrical.bus import Cords
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.panel import Breakers, Panel, Switchboards
from plant.electrical.power import Power, Utilities
from plant.electrical.switch import TransferSwitch
from plant.electrical.tie import Paths, Ties
from plant.electrical.ups import Ups
from plant.equipment import Equipment
from plant.solver.data import Data
from plant.solver.graph import Graph
from plant.solver.model import Model
from plant.solver.network import Buses

_UTILITY, _BATTERY, _GENERATORS = range(3)
_RUNNING_ON = "", "on battery", "on the generators"


class Duty(NamedTuple):
    """For each plant, the most [W] that one unit carries, and that case in words."""

    load: Array
    case: Array
    sized_for: Array
    """The same load, but for a generator that of its group's worst case with one of them out."""
    with_all: Array
    """The same load, but for a generator that with all of its group running."""


def connect_one_line(data: Data) -> None:
    """Give the electrical equipment the constants that follow from the wiring and from `power`."""
    power, switches = data[Power], data[TransferSwitch]
    data[Generators].p.fill("start_time", power.p.generator_start)
    for model, plants in _wirings(data):
        graph, feeders = model.graph, model.graph.feeders()
        roles = [graph.units[name].roles for name in model.units[TransferSwitch]]
        switches.views["to_generators"][plants] = ["gear" in each for each in roles]
        static = [_is_protected(graph, feeders, each["supply"]) for each in roles]
        switches.views["static"][plants] = static
        own = graph.units[model.units[Power][0]].roles["output"]
        uses = sum(own in unit.roles.values() for unit in graph.units.values())
        power.views["only_named"][plants] = uses == 1 and bool(graph.of_kind(Utilities))
    switches.dropout = power.p.dropout_voltage * switches.static
    if Cords in data.tables:
        data[Cords].dropout = power.p.dropout_voltage


def _wirings(data: Data) -> list[tuple[Model, Array]]:
    """Each model, and the plants that have it."""
    return [(m, np.array([e is m for e in data.models])) for m in dict.fromkeys(data.models)]


def _is_protected(graph: Graph, feeders: Mapping[str, str], bus: str) -> bool:
    """Whether a bus is normally behind a UPS."""
    while "supply" in (unit := graph.units[feeders[bus]]).roles:
        if issubclass(unit.kind, Ups):
            return True
        bus = unit.roles["supply"]
    return False


def size_one_line(
    data: Data, powers: Mapping[Equipment, Array], ups_margins: Mapping[Equipment, Array] = {}
) -> dict[str, Duty]:
    """Size for the consumers' design `powers` [W], and a UPS for their `ups_margins` [W] too."""
    count = len(data.buffer)
    duties = defaultdict[str, Duty](
        lambda: Duty(np.zeros(count), np.full(count, "", object), *np.zeros((2, count)))
    )
    loads = np.stack([_on_buses(data, each) for each in (powers, ups_margins)])
    kinds = [kind for kind in data.tables if issubclass(kind, Panel | Ups | Generators)]
    worst = {kind: data[kind].zeros() for kind in kinds}
    for model, plants in _wirings(data):
        for name, duty in _Cases(data, model, plants).worst_loads(loads[:, plants]).items():
            for whole, part in zip(duties[name], duty, strict=True):
                whole[plants] = part
            load = duty.sized_for
            worst[model.graph.units[name].kind][plants, model.place[name]] = load  # type: ignore[index]
    for kind, load in worst.items():
        data[kind].size_for_duty(load)
    return dict(duties)


def _on_buses(data: Data, powers: Mapping[Equipment, Array]) -> Array:
    """The sum on each bus, shaped (plant, bus)."""
    tables = [table for table in data.tables.values() if isinstance(table, Equipment)]
    before = [table.power for table in tables]
    for table in tables:
        table.power = powers.get(table, 0.0)
    data.run(Stage.LOADS)
    for table, power in zip(tables, before, strict=True):
        table.power = power
    return data[Buses].load


class _Cases:
    """Of the `plants` that are wired as `model` is. Arrays end with an axis over the cases."""

    def __init__(self, data: Data, model: Model, plants: Array) -> None:
        self.data, self.model, self.plants, self.units = data, model, plants, model.graph.units
        depths = model.graph.one_line()
        self.order = sorted(depths, key=depths.__getitem__)
        can_be_lost = Power | Utilities | Switchgear | TransferSwitch | Ups | Switchboards
        losses = [n for n, unit in self.units.items() if issubclass(unit.kind, can_be_lost)]
        self.cases = {name: number for number, name in enumerate(losses, 1)}
        self.lost = np.tile(np.arange(len(losses) + 1), 3)
        self.running_on = np.repeat([_UTILITY, _BATTERY, _GENERATORS], len(losses) + 1)
        lost = ["", *(f" with {self._called(name)} lost" for name in losses)]
        words = ((on + each).strip() for on in _RUNNING_ON for each in lost)
        self.words = np.array([each or "with nothing lost" for each in words], object)
        utilities = [issubclass(self.units[name].kind, Power | Utilities) for name in losses]
        self.outage_alone = np.tile([True, *utilities], 3)
        self.live = defaultdict[str, Array](lambda: np.zeros(len(self.lost), bool))
        self.cords = defaultdict[str, Any](int)
        self.carries: dict[str, Array] = {}
        """Whether each unit takes power from its `supply`, or from the far side of a tie."""
        for name in self.order:
            self._energise(name)

    @staticmethod
    def _duty(loads: Array, words: Array) -> Duty:
        """Of cases that differ only by rounding, the first is named: that with nothing lost."""
        most = loads.max(axis=1)
        return Duty(most, words[(loads >= (1 - 1e-9) * most[:, None]).argmax(axis=1)], most, most)

    def _called(self, name: str) -> str:
        if self.units[name].kind is Switchgear:
            graph = self.model.graph
            own = [n for n in graph.of_kind(Generators) if self.units[n].roles["gear"] == name]
            return " to ".join(each.lstrip(".") for each in dict.fromkeys(own[:1] + own[-1:]))
        return "the utility" if self.units[name].kind is Power else name.lstrip(".")

    def _energise(self, name: str) -> None:
        kind, roles, live = self.units[name].kind, self.units[name].roles, self.live
        sound = self.lost != self.cases.get(roles.get("panel", name), -1)
        if kind is Ties:
            return
        if kind is Paths:
            on = sound & live[roles["one"]] & ~live[roles["onto"]]
        elif issubclass(kind, Ups):
            on = sound & (live[roles["supply"]] | (self.running_on == _BATTERY))
        elif "supply" in roles:
            on = sound & live[roles["supply"]]
        else:
            on = sound & (self.running_on == _UTILITY)
            on |= sound & (self.running_on == _GENERATORS) & (kind is Switchgear)
        self.carries[name], bus = on, roles.get("output") or roles["onto"]
        live[bus] = live[bus] | on | (sound & live[roles.get("standby", "")])
        if kind is Cords:
            self.cords[bus] = self.cords[bus] + on

    def _key(self, name: str, key: str) -> Array:
        table: Any = self.data[self.units[name].kind]
        return getattr(table.p, key)[self.plants, self.model.place[name], None]

    def worst_loads(self, on_buses: Array) -> dict[str, Duty]:
        """Each board's and UPS's most [W], and the share of each generator, for each plant.

        `on_buses` has the design loads and the UPSs' margins, each shaped (plant, bus).
        """
        loads: dict[str, Any] = {
            bus: on_buses[..., place, None] for place, bus in enumerate(self.model.units[Buses])
        }
        found = defaultdict[str, Any](float)
        for name in reversed([name for name in self.order if name in self.carries]):
            kind, roles, on = self.units[name].kind, self.units[name].roles, self.carries[name]
            bus = roles.get("output") or roles["onto"]
            taken, supply = loads[bus] * on, roles.get("supply") or roles.get("one")
            if kind is Cords:
                taken = taken / np.maximum(self.cords[bus], 1)
            elif kind is TransferSwitch:
                standby = roles["standby"]
                loads[standby] = loads[standby] + loads[bus] * (self.live[bus] & ~on)
            elif kind in (Breakers, Paths):
                found[roles["panel"]] = found[roles["panel"]] + taken[0]
                taken, loads[bus] = (
                    taken / (1 - self._key(roles["panel"], "loss")),
                    loads[bus] * ~on,
                )
            elif issubclass(kind, Ups):
                found[name], given = taken.sum(axis=0), self._key(name, "rating")
                rating = np.maximum(found[name].max(axis=1, keepdims=True), 100.0)
                charger = np.where(np.isnan(given), rating, given) * self._key(name, "recharge")
                taken = taken / (1 - self._key(name, "loss"))
                taken[0] += charger * on * (self.running_on != _BATTERY)
            elif kind is Switchgear:
                found[name] = taken[0]
            if supply:
                loads[supply] = loads[supply] + taken
        worst = {name: self._duty(load, self.words) for name, load in found.items()}
        groups = defaultdict[str, list[str]](list)
        for name in self.model.graph.of_kind(Generators):
            groups[self.units[name].roles["gear"]].append(name)
        for gear in self.model.graph.of_kind(Switchgear):
            count, most = len(groups[gear]), worst.pop(gear).load
            # Where nothing but a utility is lost, the one loss is that of a generator.
            one_out = self.outage_alone & (count > 1)
            words = np.where(one_out, "with one of them out", self.words)
            places = [self.model.place[name] for name in groups[gear]]
            ratings = self.data[Generators].p.rating[self.plants][:, places]
            ratings = np.where(np.isnan(ratings).any(axis=1, keepdims=True), 1.0, ratings)
            for place, name in enumerate(groups[gear]):  # they share by their ratings
                lost = np.delete(ratings, place, axis=1).max(axis=1, keepdims=True, initial=0.0)
                share = ratings[:, [place]] / (ratings.sum(axis=1, keepdims=True) - lost * one_out)
                duty = self._duty(found[gear] * share, words)
                with_all = most * ratings[:, place] / ratings.sum(axis=1)
                worst[name] = duty._replace(sized_for=most / max(count - 1, 1), with_all=with_all)
        return worst
