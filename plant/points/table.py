"""The point table: the one way in and out of a running plant.

Values are in the units of the point list, shaped (plant, unit). Checks and recorders read the
truth here, controllers read it through `sensors.py`, and both commands and overrides come in by
priority.
"""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum
from functools import reduce

import numpy as np

from plant.base import units
from plant.base.arrays import Array, choose, limit
from plant.plant import Plant
from plant.points.point_list import Block, PointList


class Priority(IntEnum):
    """Who wins when commands conflict. The numbers are BACnet's, so the lowest does."""

    SAFETY = 5
    OPERATOR = 8
    AUTOMATIC = 12
    DEFAULT = 17


_DEFAULT = (int(Priority.DEFAULT), "")


class PointTable:
    """Reads points from the plant's equipment, and resolves the commands written to it."""

    def __init__(self, plant: Plant, points: PointList) -> None:
        self.plant = plant
        self.points = points
        # For each command that has been written, one array for each priority and source in use.
        # NaN marks a unit that the source leaves alone.
        self._layers: dict[str, dict[tuple[int, str], Array]] = {}

    def raw(self, block: Block) -> Array:
        """True values in the units inside, as an array that cannot be changed."""
        return block.point.read(self.plant.equipment[block.kind])

    def address(self, block: Block) -> tuple[int, int, bool]:
        """Where its first value lies in a buffer, how far apart they are, and if they are flags."""
        kind = self.points.kinds[block.kind]
        name, index = block.point.element or (block.point.name, 0)
        offset, stride = self.plant.data.model.address(kind, name)
        return offset + 8 * index, stride, isinstance(kind.fields()[name].first, bool)

    def true(self, block: Block) -> Array:
        """True values."""
        return units.to_shown(self.raw(block), block.point.dimension)

    def nameplate(self, name: str) -> Array:
        """A constant of the equipment, such as "valve.max_flow", in the unit inside."""
        kind, _, constant = name.partition(".")
        return getattr(self.plant.equipment[kind].p, constant)

    def write(
        self, block: Block, values: Array | float, where: Array, priority: int, source: str
    ) -> None:
        """Command the marked units, within the point's range. NaN gives a unit up."""
        point = block.point
        layers = self._layers.get(block.key)
        if layers is None:
            layers = self._layers[block.key] = {_DEFAULT: self.true(block)}
        values = limit(np.asarray(values, float), point.low, point.high)
        if point.dimension is units.NUMBER:
            values = np.rint(values)
        layers[int(priority), source] = np.where(where, values, self.held(block, priority, source))
        self._resolve(block)

    def held(self, block: Block, priority: int, source: str) -> Array:
        """What one source commands, with NaN for the units that it leaves alone."""
        held = self._layers.get(block.key, {}).get((priority, source))
        return np.full(self.raw(block).shape, np.nan) if held is None else held

    def commanded(self, block: Block, without: int, besides: str) -> Array | None:
        """The lowest value that any source holds, leaving one priority and one source out."""
        layers = self._layers.get(block.key, {})
        held = [v for (p, s), v in layers.items() if p != without and s not in (besides, "")]
        return reduce(np.fmin, held) if held else None

    def sources(self, block: Block, plant: int, unit: int) -> list[tuple[int, str, float]]:
        """Who commands one point: each priority, source and value. The winner is first."""
        layers = self._layers.get(block.key) or {_DEFAULT: self.true(block)}
        held = [(p, s, layer.item(plant, unit)) for (p, s), layer in layers.items()]
        held = sorted((h for h in held if h[2] == h[2]), key=lambda h: h[1], reverse=True)
        held.sort(key=lambda h: (h[0], h[2] * block.point.lowest_wins))
        if block.point.lowest_wins and held[0][0] == Priority.AUTOMATIC:
            beneath = next(h for h in held if h[0] > Priority.AUTOMATIC)
            if beneath[2] < held[0][2]:
                held.insert(0, held.pop(held.index(beneath)))
        return held

    def hand_over(self, block: Block, priority: int, source: str) -> None:
        """Give up all of a source's commands. Unless they are caps, they become the defaults."""
        layers = self._layers.get(block.key, {})
        if (held := layers.pop((priority, source), None)) is not None:
            if not block.point.lowest_wins:
                layers[_DEFAULT] = np.where(np.isnan(held), layers[_DEFAULT], held)
            self._resolve(block)

    def adopt_defaults(self) -> None:
        """Make the present commands those that hold when every source has given them up."""
        for key, layers in self._layers.items():
            block = self.points.blocks[key]
            if not block.point.lowest_wins:
                layers[_DEFAULT] = self.true(block)

    def _resolve(self, block: Block) -> None:
        layers = self._layers[block.key]
        value, ranking = layers[_DEFAULT], sorted(layers, key=lambda k: (-k[0], k[1]))
        level, last = value, int(Priority.DEFAULT)
        for priority, source in ranking[1:]:
            layer = layers[priority, source]
            level = np.fmin(level, layer) if block.point.lowest_wins and priority == last else layer
            if block.point.lowest_wins and priority == Priority.AUTOMATIC:
                level = np.minimum(level, value)  # a controller's cap raises no other
            value, last = choose(np.isnan(level), value, level), priority
        equipment = self.plant.equipment[block.kind]
        setattr(equipment, block.point.name, units.from_shown(value, block.point.dimension))

    def get_state(self) -> dict[str, Array]:
        """Every source's commands."""
        return {
            f"{key}@{int(priority)}@{source}": values.copy()
            for key, layers in self._layers.items()
            for (priority, source), values in layers.items()
        }

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the commands of `get_state`."""
        self._layers = {}
        for name, values in state.items():
            key, priority, source = name.split("@", 2)
            self._layers.setdefault(key, {})[int(priority), source] = values.copy()
