"""Find the outage in trend logs, and what the building did in it."""

from __future__ import annotations

from collections.abc import Callable, Container
from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError
from scenarios.files.site import Site
from twin.calibration.logs import Logs
from twin.shadow.forecast.power import SERVICE_KEYS, OneLine
from twin.shadow.forecast.readings import Readings

# A rack that is told to be off, or whose leak calls for that, has these points at these values.
_TOLD_OFF = {"enable": 0, "isolate": 1, "leak": 1}
WHY_OFF = tuple(f"rack.{point}" for point in _TOLD_OFF)
# The cause may be read this long before the rack is seen to act on it, or this long after [s].
_ACTS_IN, _READ_LATE = 120.0, 30.0


class Outage(NamedTuple):
    """Times are on the logs' clock [s]."""

    seen_on: float
    """The last time at which the utility is known to have been on."""
    cut: float
    lasts: float
    """Infinity if the logs end first."""
    buildings: tuple[int, ...]


def find_outage(site: Site, logs: Logs) -> Outage:
    """The longest that begins within the logs. A transfer switch would not show when it did."""
    names = [name for name in logs.named(*SERVICE_KEYS) if logs.series[name].good[0].size]
    if not names:
        power = site.points.units["power"][0, 0]
        fix = f"Map {power}.utility_ok, or {power}.voltage, to a column of the logs."
        raise InputError("nothing in these logs shows whether the utility was on.", fix)
    series = [logs.series[name] for name in names]
    times = np.unique(np.concatenate([each.good[0] for each in series]))
    values = np.column_stack([each.at(times) for each in series])
    changes = np.flatnonzero(np.diff(np.nan_to_num(values, nan=-1), axis=0, prepend=-2).any(axis=1))
    read, one_line, found = Readings(logs.points, names), OneLine(site), []
    was, began = np.full(len(logs.points.buildings), np.nan), {}
    for index in changes.tolist():
        read.take(times[index], values[index])
        now = np.fmax.reduce(one_line.services(read), axis=1)
        for building in np.flatnonzero((was == 1) & (now == 0)).tolist():
            began[building] = index
        for building in began.keys() & set(np.flatnonzero(now == 1).tolist()):
            start = began.pop(building)
            found.append((times[index] - times[start], -start, building))
        was = now
    found += [(np.inf, -start, building) for building, start in began.items()]
    if not found:
        fix = "Give logs that begin before the utility is cut, and go on through the test."
        raise InputError("these logs show no outage beginning.", fix)
    lasts, start = max(found)[0], -max(found)[1]
    cut = tuple(b for _, other, b in found if abs(times[-other] - times[start]) <= 60)
    if all(each.on_change for each in series):
        return Outage(times[start] - 1e-3, times[start], lasts, cut)
    return Outage(times[start - 1], 0.5 * (times[start - 1] + times[start]), lasts, cut)


def unless_switched_off(
    name: str, times: Array, before: float, logged: Container[str], at: Callable[[str], Array]
) -> Array:
    """A cap or a `powered` at these times, as a share, but for where a rack is low by intent.

    A rack that is isolated, or was off at the time `before`, is not short of power, so its
    `powered` is 1. Its cap is NaN, as that cannot show whether the others are throttled.
    """
    values, (unit, _, point) = at(name).copy(), name.rpartition(".")
    signs = _TOLD_OFF | ({} if point == "powered" else {"powered": 0, point: 0})
    signs = signs if unit.endswith(".rack") else {}
    meant = (times <= before) & (values == 0)
    for other, value in signs.items():
        if f"{unit}.{other}" in logged:
            meant |= at(f"{unit}.{other}") == value
    known = np.flatnonzero(~np.isnan(values))
    edges = np.flatnonzero(np.diff(values[known] < 1, prepend=False, append=False))
    for first, end in edges.reshape(-1, 2):
        start = times[known[first]]
        near = (times >= start - _ACTS_IN) & (times <= start + _READ_LATE)
        if meant[near].any():
            values[known[first:end]] = 1.0 if point == "powered" else np.nan
    return values


def crossing(times: Array, values: Array, level: float) -> float:
    """When the values first rise through a level, or infinity."""
    times, values = times[~np.isnan(values)], values[~np.isnan(values)]
    if not (above := np.flatnonzero(values > level)).size:
        return np.inf
    pair = slice(max(above[0] - 1, 0), above[0] + 1)
    return float(np.interp(level, values[pair], times[pair]))
