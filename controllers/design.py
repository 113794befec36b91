"""What alarms need to know of a site: its limits, its set points, and what feeds each unit."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Sequence
from functools import cache, cached_property, reduce

import numpy as np

from plant.base.arrays import Array, Parameters
from plant.electrical.wiring import NO_STANDBY, UTILITY
from plant.graph.description import Names, each_name, joins_of
from plant.graph.kinds import ON_ONE_LINE, WORDS
from plant.graph.one_line import CONSUMERS
from plant.graph.plan import Override, Plan, parameters
from plant.points.point_list import PointList

Read = Callable[[str], Array]
"""Gives a point such as "ups.live", shaped (building, unit), with NaN where its reading is bad."""
# The point that shows that a kind's output is live, where that is not `live`.
_LIVE = {"utility": "present", "generator": "running"}


class Design:
    """Arrays are shaped (building, unit), or broadcast to that. `limit` is as a site's."""

    def __init__(
        self,
        points: PointList,
        plan: Plan,
        overrides: Sequence[Override],
        limit: Callable[[str], Array],
    ) -> None:
        self.points, self._plan, self._overrides = points, plan, overrides
        self.limit, self.keys, self.has = cache(limit), cache(self._keys), cache(self._has)
        self._feeds, self._named = cache(self._feeds_of), cache(self._matching)
        self._joins = {
            name: joins_of(entry.joins, number)
            for entry in points.shape.equipment
            if issubclass(WORDS[entry.word].kind, ON_ONE_LINE)
            for name, number in each_name(entry.name, entry.count)
        }

    def _keys(self, kind: str) -> Parameters:
        """The values of a kind's keys, in the units inside."""
        return parameters(self.points.kinds[kind], [self._plan], [self._overrides])

    def _has(self, kind: str, role: str) -> Array:
        """Which of a kind's units have something in that role."""
        return np.array([role in unit.roles for unit in self.points.in_graph(kind)], bool)

    def _feeds_of(self, kind: str) -> list[tuple[Names, Array]]:
        feed, known = self.keys(kind).feed, self.points.graph.feeds
        return [(known[n], feed == n) for n in np.unique(feed).tolist() if n >= 0]

    def _matching(self, patterns: Names) -> list[str]:
        known = [*self._joins, UTILITY]
        return [n for each in patterns if each != NO_STANDBY for n in fnmatch.filter(known, each)]

    @cached_property
    def only_named(self) -> bool:
        """Whether its utility services have names, with nothing on the feed called `utility`."""
        feeds = [names for joins in self._joins.values() for names in joins.values()]
        feeds += [cords for kind in CONSUMERS for cords, _ in self._feeds(kind.kind)]
        return not any(UTILITY in self._named(each) for each in feeds)

    def fed(self, read: Read, kind: str) -> Array:
        """1 where the feed of any of a unit's cords reads as live, and otherwise 0 or NaN."""
        found = np.ones((1, 1))
        for cords, where in self._feeds(kind):
            found = np.where(where, self._any_live(read, cords), found)
        return found

    def _any_live(self, read: Read, patterns: Names) -> Array:
        each = (self._live(read, name) for name in self._named(patterns))
        return reduce(_either, each, np.zeros((1, 1)))

    def _live(self, read: Read, name: str) -> Array:
        if name == UTILITY:
            return read("power.utility_ok")
        points, joins = self.points, self._joins[name]
        kind, _, unit = points.places[points.buildings[0] + points.shape.full(name)]
        if kind != "transfer_switch":
            return read(f"{kind}.{_LIVE.get(kind, 'live')}")[..., unit, None]
        if points.units[kind].shape[1] == 1 and joins["feed"] == (UTILITY,):
            return read("power.bus_live")  # which is measured, but only of all the switches at once
        standby = read(f"{kind}.on_generator")[..., unit, None]
        either = (self._any_live(read, joins[key]) for key in ("standby", "feed"))
        return np.where(np.isnan(standby), np.nan, np.where(standby > 0, *either))


def _either(one: Array, other: Array) -> Array:
    """One that is live is enough, even if the other is not known."""
    return np.where((one > 0) | (other > 0), 1.0, one + other)
