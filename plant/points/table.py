"""The point table: the one way in and out of a running plant.

Values are in the units of the point list, shaped (plant, unit). Checks and recorders read the
truth here, controllers read it through `sensors.py`, and both commands and overrides come in by
priority.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array, limit
from plant.base.kernels import Stage, formula, kernel
from plant.plant import Plant
from plant.points.point_list import Block, PointList
from plant.solver.memory import floats, integers
from plant.solver.network import Steps
from plant.solver.records import Table, constant


class Priority(IntEnum):
    """Who wins when commands conflict. The numbers are BACnet's, so the lowest does."""

    SAFETY = 5
    OPERATOR = 8
    AUTOMATIC = 12
    DEFAULT = 17


_DEFAULT, _AUTOMATIC = (int(Priority.DEFAULT), ""), int(Priority.AUTOMATIC)


class Commands(Table):
    """One kind of command, such as every rack's cap. Its values are in the point list's unit."""

    kind = "command"

    layers, depth = constant(0), constant(0)
    """The address of a row for each priority and source, with NaN for the units that it leaves
    alone. The first row is the default, which is taken from the equipment at the first write."""
    ranking = constant(0)
    """The address of each layer's number and priority, from the weakest."""
    offset, stride, count = constant(0), constant(0), constant(0)
    scale, low, high = constant(), constant(), constant()
    lowest_wins, written = constant(False), constant(False)


@formula
def held_by(command: Any, layer: int, unit: int) -> float:
    """What one source commands on a unit."""
    return floats(command.layers, command.depth * command.count)[layer * command.count + unit]


@formula
def resolve(command: Any, base: int) -> bool:
    """Give the equipment the command that wins. Returns whether any has changed."""
    count, lowest_wins, changed = command.count, command.lowest_wins, False
    layers, ranking = (
        floats(command.layers, command.depth * count),
        integers(command.ranking, 2 * command.depth),
    )
    for unit in range(count):
        target = floats(base + command.offset + unit * command.stride, 1)
        if math.isnan(layers[unit]):
            layers[unit] = target[0] * command.scale
        value = layers[unit]
        for at in range(2, len(ranking), 2):
            held, priority = layers[ranking[at] * count + unit], ranking[at + 1]
            # A controller's cap raises no other, and of two at one priority the lower holds.
            if lowest_wins and (priority == _AUTOMATIC or _is_taken(layers, ranking, at, unit)):
                value = held if held < value else value
            elif not math.isnan(held):
                value = held
        changed |= target[0] != value / command.scale
        target[0] = value / command.scale
    return changed


@formula
def _is_taken(layers: Array, ranking: Array, at: int, unit: int) -> bool:
    """Whether an earlier layer of the same priority holds a unit."""
    before, count = at - 2, 2 * len(layers) // len(ranking)
    while ranking[before + 1] == ranking[at + 1]:
        if not math.isnan(layers[ranking[before] * count + unit]):
            return True
        before -= 2
    return False


@formula
def lowest_held(command: Any, unit: int, without: int, besides: int) -> float:
    """The lowest that is held, leaving one priority and one layer out. Infinite if none is."""
    lowest, ranking = math.inf, integers(command.ranking, 2 * command.depth)
    for at in range(2, len(ranking), 2):
        held = held_by(command, ranking[at], unit)
        if held < lowest and ranking[at] != besides and ranking[at + 1] != without:
            lowest = held
    return lowest


@kernel(None)
def _resolve_written(command: Commands, step: Steps) -> None:
    if command.written:
        command.written = False
        step.stale |= resolve(command, step.address)


class PointTable:
    """Reads points from the plant's equipment, and resolves the commands written to it."""

    def __init__(self, plant: Plant, points: PointList) -> None:
        self.plant, self.points = plant, points
        self.places = {block.key: place for place, block in enumerate(points.commands())}
        """Of each kind of command, among the `Commands`."""
        self._sources: dict[str, list[tuple[int, str]]] = {key: [] for key in self.places}
        self._layers: dict[str, Array] = {}
        """Shaped (plant, layer, unit), in the order of `_sources`."""
        for block, own in zip(points.commands(), plant.data.records(Commands).T, strict=True):
            point, (own["offset"], own["stride"], _) = block.point, self.address(block)
            own["count"], own["scale"] = block.units.shape[1], point.dimension.scale
            own["low"], own["high"], own["lowest_wins"] = point.low, point.high, point.lowest_wins
            self._layers[block.key] = np.empty((len(own), 0, block.units.shape[1]))
            self.layer_of(block, *_DEFAULT)

    def raw(self, block: Block) -> Array:
        """True values in the units inside, as an array that cannot be changed."""
        return block.point.read(self.plant.equipment[block.kind])

    def address(self, block: Block) -> tuple[int, int, bool]:
        """Where its first value lies in a buffer, how far apart they are, and if they are flags."""
        kind = self.points.kinds[block.kind]
        name, index = block.point.element or (block.point.name, 0)
        offset, stride = self.plant.data.model.address(kind, name)
        return offset + 8 * index, stride, isinstance(kind.fields()[name].first, bool)

    def is_status(self, block: Block) -> bool:
        """Whether a kernel must `refresh` the plant before it reads this point."""
        name = (block.point.element or (block.point.name,))[0]
        return self.points.kinds[block.kind].fields()[name].gauged == Stage.STATUS

    def true(self, block: Block) -> Array:
        """True values."""
        return units.to_shown(self.raw(block), block.point.dimension)

    def nameplate(self, name: str) -> Array:
        """A constant of the equipment, such as "valve.max_flow", in the unit inside."""
        kind, _, constant = name.partition(".")
        return getattr(self.plant.equipment[kind].p, constant)

    def layer_of(self, block: Block, priority: int, source: str) -> int:
        """The number of a source's layer, which is made if need be."""
        sources, data, place = self._sources[block.key], self.plant.data, self.places[block.key]
        if (priority, source) not in sources:
            sources.append((int(priority), source))
            old = self._layers[block.key]
            layers = np.concatenate((old, np.full((len(old), 1, old.shape[2]), np.nan)), axis=1)
            self._layers[block.key] = data.attach(Commands, "layers", place, layers)
            order = sorted(range(len(sources)), key=lambda n: (-sources[n][0], sources[n][1]))
            data.attach(Commands, "ranking", place, np.array([[(n, sources[n][0]) for n in order]]))
            data[Commands].views["depth"][:, place] = len(sources)
        return sources.index((priority, source))

    def _layer(self, block: Block, priority: int, source: str) -> Array:
        number = self.layer_of(block, priority, source)
        return self._layers[block.key][:, number]

    def write(
        self, block: Block, values: Array | float, where: Array, priority: int, source: str
    ) -> None:
        """Command the marked units, within the point's range. NaN gives a unit up."""
        values = limit(np.asarray(values, float), block.point.low, block.point.high)
        if block.point.dimension is units.NUMBER:
            values = np.rint(values)
        np.copyto(self._layer(block, priority, source), values, where=where)
        self._resolve(block)

    def held(self, block: Block, priority: int, source: str) -> Array:
        """What one source commands, with NaN for the units that it leaves alone."""
        if (priority, source) in self._sources[block.key]:
            return self._layer(block, priority, source).copy()
        return np.full(self._layers[block.key][:, 0].shape, np.nan)

    def ranking(self, block: Block) -> list[tuple[int, str]]:
        """The priority and source of each of a command's layers, from the weakest."""
        return sorted(self._sources[block.key], key=lambda who: (-who[0], who[1]))

    def sources(self, block: Block, plant: int, unit: int) -> list[tuple[int, str, float]]:
        """Who commands one point: each priority, source and value. The winner is first."""
        values = self._layers[block.key][plant, :, unit].tolist()
        values[0] = self.true(block).item(plant, unit) if math.isnan(values[0]) else values[0]
        held = [(*who, value) for who, value in zip(self._sources[block.key], values, strict=True)]
        held = sorted((h for h in held if h[2] == h[2]), key=lambda h: h[1], reverse=True)
        held.sort(key=lambda h: (h[0], h[2] * block.point.lowest_wins))
        if block.point.lowest_wins and held[0][0] == Priority.AUTOMATIC:
            beneath = next(h for h in held if h[0] > Priority.AUTOMATIC)
            if beneath[2] < held[0][2]:
                held.insert(0, held.pop(held.index(beneath)))
        return held

    def hand_over(self, block: Block, priority: int, source: str) -> None:
        """Give up all of a source's commands. Unless they are caps, they become the defaults."""
        held = self._layer(block, priority, source)
        if not block.point.lowest_wins:
            np.copyto(self._layer(block, *_DEFAULT), held, where=~np.isnan(held))
        held[...] = np.nan
        self._resolve(block)

    def adopt_defaults(self) -> None:
        """Make the present commands those that hold when every source has given them up."""
        for block in self.points.commands():
            if not block.point.lowest_wins:
                default = self._layer(block, *_DEFAULT)
                np.copyto(default, self.true(block), where=~np.isnan(default))

    def _resolve(self, block: Block) -> None:
        self.plant.data[Commands].views["written"][:, self.places[block.key]] = True
        self.plant.data.run(_resolve_written)

    def get_state(self) -> dict[str, Array]:
        """Every source's commands."""
        return {
            f"{key}@{priority}@{source}": self._layers[key][:, number].copy()
            for key, sources in self._sources.items()
            for number, (priority, source) in enumerate(sources)
        }

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the commands of `get_state`."""
        for layers in self._layers.values():
            layers[...] = np.nan
        for name, values in state.items():
            key, priority, source = name.split("@", 2)
            self._layer(self.points.blocks[key], int(priority), source)[...] = values
