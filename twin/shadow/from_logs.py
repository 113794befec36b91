"""A shadow that runs from trend logs, at full speed, and writes what it would have said."""

from __future__ import annotations

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from plant.base.errors import InputError
from plant.base.wording import as_cell, count, span
from scenarios.files.output import Output
from scenarios.files.site import Site
from scenarios.readers.options import TrendOptions
from scenarios.readers.trends import Trends, read_trends
from twin.calibration.logs import Logged, Logs
from twin.calibration.record import instant
from twin.field.clock import POINT
from twin.mapping.point_map import map_for_logs
from twin.shadow import news
from twin.shadow.forecast import Forecaster
from twin.shadow.models import Models
from twin.shadow.points import BANDS, MOMENTS, WHAT_IFS
from twin.shadow.rounds import Frame

FORMAT = 1
_TIMES = [(moment, band) for moment in MOMENTS for band in BANDS]
_COLUMNS = {
    "findings": ("found", "since", "cleared", "equipment", "kind", "message", "cannot_tell"),
    "advice": ("time", "source", "equipment", "count", "action", "reason"),
    "forecasts": (
        *("time", "what_if", *(f"{moment}_{band} [s]" for moment, band in _TIMES)),
        *("limit", "below_target", "validated", "unknown"),
    ),
}
# Frames are this far apart [s] if the logs hold only changes, and this many are made at a time.
_USUAL_STEP, _AT_ONCE = 60.0, 500
_MOST_SHOWN = 10

Json = dict[str, Any]


def run(
    site: Site,
    map_file: Path | None,
    files: Sequence[Path],
    reading: TrendOptions,
    validation: Path | None,
    every: float,
    out: Path,
    tell: Callable[[float], object] | None,
) -> list[str]:
    """Write the three tables to `out`, with a forecast `every` so often. Returns a summary."""
    names = [f"{name}.csv" for name in _COLUMNS]
    (output := Output(out, "shadow", names, signature=b"time,what_if,")).check()
    forecaster, trends = Forecaster(site, validation), read_trends(files, reading)
    point_map = map_for_logs(map_file, site, trends)
    logs = Logs.of(site, point_map, trends)
    read = [row for row in point_map.rows if row.role != "command" and row.point != POINT]
    rows = [row for row in read if row.is_logged and logs.series[row.point].good[0].size]
    if not rows:
        fix = 'Name a column of the logs as a source, as in "trend:CHW supply".'
        raise InputError("no row of this map has a value in these logs.", fix, str(point_map.path))
    models, series = (
        Models(site, rows, partial(_when, trends)),
        [logs.series[row.point] for row in rows],
    )
    start = min(each.good[0][0] for each in series)
    end = max(each.good[0][-1] for each in series)
    with output.writing() as staged, ExitStack() as stack:
        tables, due = _Tables(staged, trends, stack), start
        for frame in _frames(series, start, end):
            for e in models.update(frame):
                tables.add("advice", e.time, e.source, e.equipment, e.units, e.action, e.reason)
            tables.take_findings(frame.time, models.findings())
            if frame.time >= due:
                due += every * (1 + (frame.time - due) // every)
                forecast = forecaster.forecast(models.snapshot()).as_json()
                tables.take_forecast(frame.time, forecast)
            if tell:
                tell((frame.time - start) / max(end - start, 1.0))
        tables.finish()
    unread = f" {count(len(read) - len(rows), 'row')} of the map had no values in them."
    return [
        f"Shadowed {site.name} over {span(end - start)} of logs, with {count(len(rows), 'point')}."
        + unread * (len(rows) < len(read)),
        *(f"Warning: {each}" for each in logs.warnings[:_MOST_SHOWN]),
        *tables.summary(models.watched()),
        f"Tables: {', '.join(str(out / name) for name in names)}",
    ]


def _when(trends: Trends, time: float) -> str:
    if trends.clock == "elapsed":
        return span(time)
    return str(instant(time, trends.clock, trends.zone)).replace("T", " ")


def _frames(series: Sequence[Logged], start: float, end: float) -> Iterator[Frame]:
    """At the usual interval of the logs. Where they all have a gap, there are none."""
    intervals = [each.interval for each in series if each.interval and not each.on_change]
    step = max(float(np.median(intervals)), 1.0) if intervals else _USUAL_STEP
    sampled = [not each.on_change or not intervals for each in series]
    while start <= end:
        times = start + step * np.arange(min(_AT_ONCE, math.floor((end - start) / step) + 1))
        values = np.column_stack([each.at(times) for each in series])
        present = ~np.isnan(values[:, sampled]).all(axis=1)
        yield from map(Frame, times[present].tolist(), values[present])
        start = times[-1] + step


class _Tables:
    """Rows are written as they come. A finding's waits until it has cleared, or the logs end."""

    def __init__(self, out: Path, trends: Trends, stack: ExitStack) -> None:
        self._instant = partial(instant, clock=trends.clock, zone=trends.zone)
        self._trends, self._writers, self._rows = trends, {}, dict.fromkeys(_COLUMNS, 0)
        for name, columns in _COLUMNS.items():
            file = (out / f"{name}.csv").open("w", newline="", encoding="utf-8")
            self._writers[name] = csv.writer(stack.enter_context(file))
            self._writers[name].writerow((*columns, "format"))
        self._standing: dict[tuple[str, ...], tuple[float, Json]] = {}
        self._told: list[str] = []
        self._forecasts = self._unknown = self._below = 0
        self._shortest: tuple[tuple[float, ...], float, Json] | None = None

    def add(self, table: str, time: float, *cells: object) -> None:
        text = (as_cell(each) if isinstance(each, str) else each for each in cells)
        self._writers[table].writerow((self._instant(time), *text, FORMAT))
        self._rows[table] += 1

    def take_findings(self, time: float, findings: list[Json]) -> None:
        now = {news.identity(each): each for each in findings}
        for key in [key for key in self._standing if key not in now]:
            self._end(key, self._instant(time))
        for key, each in now.items():
            self._standing[key] = self._standing.get(key, (time,))[0], each

    def _end(self, key: tuple[str, ...], cleared: object) -> None:
        found, each = self._standing.pop(key)
        since, others = self._instant(each["since"]), "; ".join(each["cannot_tell"])
        self.add("findings", found, since, cleared, *key[:2], each["message"], others)
        if len(self._told) < _MOST_SHOWN:
            self._told.append(f"  {each['message']}")

    def take_forecast(self, time: float, forecast: Json) -> None:
        below = "" if forecast["below_target"] is None else int(forecast["below_target"])
        for name in WHAT_IFS:
            case = forecast["what_ifs"][name]
            times = ["" if "unknown" in case else case[f"{m}_s"][band] for m, band in _TIMES]
            cells = [*(math.inf if each is None else each for each in times), case.get("limit")]
            flags = below, int(forecast["validated"])
            self.add("forecasts", time, name, *cells, *flags, case.get("unknown"))
        self._forecasts += 1
        self._unknown += "unknown" in forecast["what_ifs"]["power_fails"]
        self._below += below == 1
        rank = tuple(map(_rank, (forecast["what_ifs"][name] for name in WHAT_IFS)))
        if self._shortest is None or rank < self._shortest[0]:
            self._shortest = rank, time, forecast

    def finish(self) -> None:
        for key in list(self._standing):
            self._end(key, "")

    def summary(self, watched: Json) -> list[str]:
        found = self._rows["findings"]
        lines = [f"{count(found, 'finding')}{':' if found else '.'}", *self._told]
        lines.append(f"Cover: {' '.join(watched['findings']['summary'])}")
        lines.append(f"Our controllers would have acted {count(self._rows['advice'], 'time')}.")
        lines.append(
            f"{count(self._forecasts, 'forecast')}: {self._below:,} below the target, and "
            f"{self._unknown:,} not known."
        )
        if self._shortest:
            _, time, forecast = self._shortest
            lines.append(f"The shortest, at {_when(self._trends, time)}: {news.sentence(forecast)}")
        return lines


def _rank(case: Json) -> float:
    """Sooner comes first, then beyond the horizon, and last unknown."""
    if "unknown" in case:
        return math.inf
    return 1e9 if (mid := case["first_limit_s"]["mid"]) is None else mid
