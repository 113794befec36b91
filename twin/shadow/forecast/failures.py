"""The single failures that the plant, as it stands, may yet suffer."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.electrical.panel import Panel
from plant.equipment import Equipment
from plant.graph.kinds import ON_ONE_LINE
from plant.plant import Plant
from plant.points.point_list import PointList

# The first of these keys that a kind has tells which of its units is the largest.
_SIZES = ("capacity", "volume", "rating", "flow")


class Failure(NamedTuple):
    """At most one unit in each building, marked in an array shaped (building, unit)."""

    kind: str
    where: Array

    def name(self, points: PointList, building: int) -> str:
        """Of the unit that fails in a building."""
        return str(points.units[self.kind][building, self.where[building].argmax()])


class Upset(NamedTuple):
    """What befalls one member: a what-if, and perhaps one more failure."""

    what_if: str
    failure: Failure | None = None


def strongest(plant: Plant, kind: str, among: Array | bool, buildings: int) -> Failure:
    """The largest of these that runs, or with none running, the largest that could."""
    each = plant.equipment[kind]
    size = next((getattr(each.p, key) for key in _SIZES if hasattr(each.p, key)), each.full(1.0))
    size = plant.chillers.full_capacity if each is plant.chillers else size
    runs = next((p.read(each) for p in each.points if p.name == "running"), False)
    able = (among & ~each.condition().failed)[:buildings]
    rank = np.where(able, ((np.nan_to_num(size) + 1e-9) * (1 + 1e6 * runs))[:buildings], -1.0)
    if not each.names:
        return Failure(kind, able)
    return Failure(kind, able & (np.arange(rank.shape[1]) == rank.argmax(axis=1, keepdims=True)))


def candidates(plant: Plant, points: PointList, banks: Array) -> Iterator[Failure]:
    """One for each set of like units that shares a duty, and for each piece of the one-line.

    Like rows' CDUs are one set. What else serves one row is tried only where another of its kind
    there has failed. `banks` has a number for each generator, the same for those in parallel.
    """
    for kind, each in plant.equipment.items():
        for members in _duties(each, points, banks).values() if each.failure else ():
            among = np.isin(np.arange(each.shape[1]), members)
            if (found := strongest(plant, kind, among, len(points.buildings))).where.any():
                yield found


def _duties(each: Equipment, points: PointList, banks: Array) -> dict[Hashable, list[int]]:
    found, units = defaultdict[Hashable, list[int]](list), points.in_graph(each.kind)
    failed: Array = each.condition().failed.max(axis=0, initial=False)
    weakened = {u.location.row for u, down in zip(units, failed, strict=True) if down}
    is_wired = isinstance(each, (*ON_ONE_LINE, Panel))
    for place, unit in enumerate(units):
        at = unit.location
        in_row = (at.row in weakened or each.kind == "cdu") and not at.rack
        if each.can_fail(unit) and (not at.row or in_row):
            duty = banks[place] if each.kind == "generator" else place if is_wired else unit.section
            found[duty, at.row if at.row in weakened else ""].append(place)
    return found
