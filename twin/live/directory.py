"""Every point that is served, the plant's and its alarms', each at a slot of one flat array.

A slot is only a place in this process. Addresses that last are in `twin/wire/addresses.py`.
"""

from __future__ import annotations

import bisect
import fnmatch
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from controllers.alarms import ALARMS, Alarm
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.equipment import Point, status
from plant.points.point_list import Block, PointList
from twin.live.access import Unknown

_MOST_GLOBS, _LONGEST_GLOB = 200, 200
_INCREMENTS = {"degC": 0.1, "K": 0.1, "kW": 0.5, "L/s": 0.01, "kPa": 1, "%": 0.5, "s": 1, "": 0.01}


def least_change(point: Point) -> float:
    """The change in a point that those who subscribe to it are told of."""
    return _INCREMENTS[point.unit]


class OwnKind(NamedTuple):
    """Points and alarms of the whole site that are no equipment's, such as a forecast's."""

    kind: str
    points: Sequence[Point]
    alarms: Sequence[Alarm]


class Directory:
    """Names and slots. `blocks` holds only those of equipment that the site has."""

    def __init__(self, points: PointList, own: Sequence[OwnKind] = ()) -> None:
        self.points = points
        self.blocks = {key: block for key, block in points.blocks.items() if block.units.size}
        self.alarms: dict[Block, Alarm] = {}
        self.size = points.size
        self._names = points.units | {k.kind: np.array([[f"site.{k.kind}"]], object) for k in own}
        for each in own:
            for point in each.points:
                self._add(each.kind, point)
        for alarm in (*ALARMS, *(alarm for each in own for alarm in each.alarms)):
            if self._names[alarm.kind].size:
                point = status(f"alarm_{alarm.name}", alarm.message)
                self.alarms[self._add(alarm.kind, point)] = alarm
        self._in_order = list(self.blocks.values())
        self.starts = [block.start for block in self._in_order]
        self._matching = lru_cache(maxsize=64)(self._match)

    def _add(self, kind: str, point: Point) -> Block:
        block = Block(kind, point, self._names[kind], self.size)
        self.blocks[block.key] = block
        self.size += block.units.size
        return block

    @staticmethod
    def span(block: Block) -> slice:
        """A block's slots."""
        return slice(block.start, block.start + block.units.size)

    def block(self, slot: int) -> Block:
        """The block that a slot is in."""
        return self._in_order[bisect.bisect_right(self.starts, slot) - 1]

    def equipment(self, slot: int) -> str:
        """The name of the equipment that a point belongs to."""
        block = self.block(slot)
        return block.units.item(slot - block.start)

    def name(self, slot: int) -> str:
        """A point's name."""
        return f"{self.equipment(slot)}.{self.block(slot).point.name}"

    @cached_property
    def _units(self) -> dict[str, tuple[str, int]]:
        found = self._names.items()
        return {name: (kind, i) for kind, units in found for i, name in enumerate(units.ravel())}

    def slot(self, name: str) -> int | None:
        """A point's slot, or None if the site has no such point."""
        equipment, _, point = name.rpartition(".")
        kind, index = self._units.get(equipment, ("", 0))
        block = self.blocks.get(f"{kind}.{point}")
        return block.start + index if block else None

    def select(self, patterns: Sequence[str], required: bool = True) -> Array:
        """The slots, in order, that any of the globs match. If `required`, each must match."""
        return np.unique(np.concatenate([np.zeros(0, int), *self.matches(patterns, required)]))

    def matches(self, patterns: Sequence[str], required: bool) -> Iterator[Array]:
        """The slots of each glob in turn."""
        if len(patterns) > _MOST_GLOBS or any(len(each) > _LONGEST_GLOB for each in patterns):
            fix = f"Give up to {_MOST_GLOBS}, each of up to {_LONGEST_GLOB} characters."
            raise InputError("there are too many globs, or one is too long.", fix)
        for pattern in patterns:
            slots = self._matching(pattern)
            if required and not slots.size:
                raise Unknown(f"{quoted(pattern)} matches no point.", self.points.nearest(pattern))
            yield slots

    def _match(self, pattern: str) -> Array:
        """A campus has half a million names, so units and points are matched apart.

        The glob is cut at each place where a unit's name could end. As in a scenario, a unit also
        answers to its name followed by its kind.
        """
        tokens = re.findall(r"\[!?+\]?+[^\]]*\]|.", re.sub(r"\*+", "*", pattern), re.DOTALL)
        chosen = np.zeros(self.size, bool)
        for cut, token in enumerate(tokens):
            if not fnmatch.fnmatchcase(".", token):
                continue
            of_unit = re.compile(fnmatch.translate("".join(tokens[: cut + (token == "*")]))).match
            of_point = re.compile(fnmatch.translate("".join(tokens[cut:]))).match
            units: dict[str, list[bool]] = {}
            for block in (each for each in self._in_order if of_point(f".{each.point.name}")):
                if block.kind not in units:
                    kind = f".{block.kind}" * (f".{block.kind}" in pattern)
                    units[block.kind] = [
                        bool(of_unit(unit) or (kind not in unit and of_unit(unit + kind)))
                        for unit in block.units.ravel().tolist()
                    ]
                chosen[self.span(block)] |= units[block.kind]
        return np.flatnonzero(chosen).astype(np.int32)
