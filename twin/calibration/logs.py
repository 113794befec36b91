"""Mapped points against time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import span
from plant.points.point_list import PointList
from scenarios.files.site import Site
from scenarios.readers.series import markers, stuck
from scenarios.readers.trends import Trends
from twin.calibration.drive import places
from twin.mapping.check import design_values, implausible
from twin.mapping.mapped import mapped
from twin.mapping.point_map import PointMap

# Samples further apart than this many usual intervals, and this long [s], have a gap between them.
_GAP_INTERVALS, _LEAST_GAP = 5, 900.0
# A jump is this many times the usual change from one sample to the next.
_JUMP = 7.0
# A point shows how often it is polled once it has changed this many times.
_FEWEST_CHANGES = 3


@dataclass(frozen=True)
class Logged:
    """One mapped point: its times [s], and its values in the units inside, NaN where bad."""

    time: Array
    values: Array
    role: str
    holds: bool = False
    """Each value stands until the next, as a state does, or a log of changes."""
    on_change: bool = False
    """It is such a log, so a sample's time is that of the change."""
    lasts: bool = True
    """Logged on change, its last value stands for ever, as a state's or a set point's may."""

    @cached_property
    def interval(self) -> float:
        """The usual time between samples."""
        return float(np.median(np.diff(self.time))) if len(self.time) > 1 else 0.0

    def interval_at(self, time: Array) -> Array:
        """As `interval`, but less where the samples are closer, as in a shadow's events."""
        gaps = np.diff(self.time, prepend=-np.inf, append=np.inf)
        return np.minimum(gaps[self.time.searchsorted(time, "right")], self.interval)

    @cached_property
    def good(self) -> tuple[Array, Array]:
        """The times and values of the good samples."""
        kept = ~np.isnan(self.values)
        return self.time[kept], self.values[kept]

    @cached_property
    def jumps(self) -> Array:
        """From each good sample to the next: 1 for a jump up, -1 for one down, and otherwise 0.

        A jump may have come at any time between its two samples, but a smooth curve is timed well.
        """
        moves = np.diff(self.good[1])
        if self.on_change or not moves.any():
            return np.zeros(len(moves))
        sizes = np.pad(np.abs(moves), 1, "edge")
        usual = np.maximum(np.minimum(sizes[:-2], sizes[2:]), np.median(sizes))
        return np.sign(moves) * (sizes[1:-1] > _JUMP * usual)

    @cached_property
    def blur(self) -> float:
        """How loosely it times a change [s]."""
        moves = np.diff(self.good[1]) ** 2
        if self.on_change or not moves.any():
            return 0.0
        return self.interval * max(float(np.sqrt(moves[self.jumps != 0].sum() / moves.sum())), 0.1)

    @cached_property
    def reach(self) -> float:
        """How long [s] a value can stand for those after it."""
        if not self.on_change:
            return max(_GAP_INTERVALS * self.interval, _LEAST_GAP)
        return np.inf if self.lasts else max(np.diff(self.time).max(initial=0), _LEAST_GAP)

    def at(self, time: Array) -> Array:
        """Its values at any times. Short gaps are bridged, so that a model can run through them."""
        known, values = (self.time, self.values) if self.holds else self.good
        if not len(known):
            return np.full(len(time), np.nan)
        before = known.searchsorted(time, "right") - 1
        if self.holds:
            return np.where(
                (before >= 0) & (time - known[before] <= self.reach), values[before], np.nan
            )
        earlier, later = known[before.clip(0)], known[(before + 1).clip(max=len(known) - 1)]
        bridged = later - earlier <= self.reach
        inside = (time >= known[0] - self.interval) & (time <= known[-1] + self.interval)
        return np.where(
            inside & (bridged | (time == earlier)), np.interp(time, known, values), np.nan
        )

    def before(self, end: float) -> Logged:
        """Without the samples from `end` on."""
        kept = self.time.searchsorted(end)
        return replace(self, time=self.time[:kept], values=self.values[:kept])


class Logs:
    """The mapped points of a site."""

    def __init__(self, points: PointList, series: Mapping[str, Logged]) -> None:
        self.points, self.series = points, dict(series)
        self.places = places(points, series)
        self.notes: list[str] = []
        """What was assumed or dropped in reading them."""
        self.warnings: list[str] = []
        """What looks wrong in them."""

    @classmethod
    def of(cls, site: Site, point_map: PointMap, trends: Trends, screened: bool = False) -> Logs:
        """The points that a map takes from trend logs, less any numbers that cannot be true.

        If `screened`, also less a stuck sensor's samples and any point that `twin check` fails.
        A fit must not see those, where a shadow must, since its job is to find them.
        """
        rows, found = (
            {row.point: row for row in point_map.rows},
            mapped(point_map, _unmarked(trends)),
        )
        problems = list(implausible(point_map, found, design_values(site, found)))
        failed = {each.row.point for each in problems if each.fails and screened}
        warnings = [
            f"{each.row.point}{' was left out' * (each.row.point in failed)}: {each.message}"
            for each in sorted(problems, key=lambda each: not each.fails)
        ]
        series, notes = {}, [f"{name}: {note}" for name, log in found.items() for note in log.notes]
        for name, log in found.items():
            if name in failed:
                continue
            point, values = rows[name].declared, rows[name].believed(log.values)
            if impossible := int(np.isnan(values).sum() - np.isnan(log.values).sum()):
                notes.append(f"{name}: {impossible:,} samples cannot be true, and were left out.")
            lasts = point.kind != "measurement"
            if stretches := [] if lasts else stuck(replace(log, values=values)):
                frozen = span(sum(end - start for start, end in stretches))
                fate = "left out" if screened else "used"
                warnings.append(f"{name} looks stuck for {frozen}, and those samples were {fate}.")
            for start, end in stretches if screened else ():
                values[log.time.searchsorted(start) : log.time.searchsorted(end, "right")] = np.nan
            role = "compare" if rows[name].role == "compare" else "drive"
            values, holds = (
                units.from_shown(values, point.dimension),
                log.on_change or bool(log.states),
            )
            series[name] = Logged(log.time, values, role, holds, log.on_change, lasts)
        if screened and (poll := _poll_interval(series.values())):
            series = {name: _as_polled(each, poll) for name, each in series.items()}
            warnings.append(
                f"Most points change only every {span(poll)}, so the rows between were left out as "
                "repeats. Logs that are polled faster would show more."
            )
        logs = cls(site.points, series)
        logs.warnings, logs.notes = warnings, notes
        return logs

    def before(self, end: float) -> Logs:
        """Without the samples from `end` on."""
        return Logs(self.points, {name: each.before(end) for name, each in self.series.items()})

    def named(self, *keys: str) -> list[str]:
        """The mapped points of these kinds, such as "chiller.power"."""
        return [name for name, place in self.places.items() if place.block.key in keys]

    def samples(self, names: list[str], start: float, end: float) -> tuple[Array, Array]:
        """The times at which these were measured from `start` to before `end`, and their values.

        Points with clocks of their own are put on the nearest tick of a common one, rather than
        have a row for each sample of each.
        """
        found = []
        for name in names:
            time, values = self.series[name].good
            within = slice(*time.searchsorted([start, end]))
            found.append((time[within], values[within]))
        ticks = np.unique(np.concatenate([time for time, _ in found]))
        longest = max((time for time, _ in found), key=len)
        if len(ticks) > 3 * len(longest) > 3:
            interval = np.median(np.diff(longest))
            found = [
                (longest[0] + np.rint((t - longest[0]) / interval) * interval, v) for t, v in found
            ]
            ticks = np.unique(np.concatenate([time for time, _ in found]))
        table = np.full((len(ticks), len(names)), np.nan)
        for column, (time, values) in enumerate(found):
            table[ticks.searchsorted(time), column] = values
        return ticks, table


def _unmarked(trends: Trends) -> Trends:
    """A few samples of 32767 would otherwise pass for a load that the chillers had carried."""
    columns = dict(trends.columns)
    for name, log in columns.items():
        if found := markers(log):
            values = np.where(np.isin(log.values, list(found)), np.nan, log.values)
            shown = " or ".join(f"{marker:g}" for marker in found)
            note = f"{sum(found.values()):,} samples of {shown} were taken to mean no reading."
            columns[name] = replace(log, values=values, notes=(*log.notes, note))
    return replace(trends, columns=columns)


def _poll_interval(series: Iterable[Logged]) -> float:
    """How often [s] the points were read, if an export has repeated their values on a finer grid.

    A point's changes are then never nearer together than that. It is 0 unless most points agree,
    since one alone may truly move in steps.
    """
    polls = []
    for log in series:
        changes = log.good[0][1:][np.diff(log.good[1]) != 0]
        if not (log.holds or log.lasts) and len(changes) >= _FEWEST_CHANGES:
            gaps = np.diff(changes)
            regular = gaps.min() > 1.5 * log.interval and np.median(gaps) < 1.5 * gaps.min()
            polls.append(np.median(gaps) * regular)
    return float(np.percentile(polls, 50, method="lower")) if len(polls) > 1 else 0.0


def _as_polled(log: Logged, poll: float) -> Logged:
    """Only its changes, and between them a sample for each poll."""
    if log.on_change or not 0 < 1.5 * log.interval < poll:
        return log
    stride, count = round(poll / log.interval), len(log.time)
    changes = np.flatnonzero(np.diff(np.nan_to_num(log.values, nan=1e30))) + 1
    # A change is first seen at a poll, and the value before it was last seen a poll earlier.
    runs = [
        np.arange(end, start + stride / 2, -stride) for start, end in pairwise([-stride, *changes])
    ]
    rest = np.arange(changes[-1] + stride if len(changes) else 0, count, stride)
    kept = np.union1d(np.concatenate([*runs, rest]), changes).astype(int)
    kept = kept[kept >= 0]
    return replace(log, time=log.time[kept], values=log.values[kept])
