"""Trend logs as a site's points, by way of a point map."""

from __future__ import annotations

import unicodedata
from dataclasses import replace

import numpy as np

from plant.base import units
from plant.base.errors import InputError, quoted, suggest
from scenarios.readers.series import Series, all_times
from scenarios.readers.tidy import moment
from scenarios.readers.trends import Trends
from scenarios.readers.unit_names import is_known
from twin.mapping.point_map import PointMap, together
from twin.mapping.row import MapRow, check_unit
from twin.mapping.sources import Source, TrendSource


def mapped(point_map: PointMap, trends: Trends) -> dict[str, Series]:
    """Each point that has a `trend:` source, in the unit of the point list and NaN where bad."""
    found, errors, known = {}, [], _other_names(trends)
    for row in point_map.rows:
        if row.is_logged:
            try:
                found[row.point] = _series(row, trends, known)
            except InputError as error:
                errors.append(error.at(row.place))
    if errors:
        raise together(errors)
    return found


def _series(row: MapRow, trends: Trends, known: dict[str, list[Series]]) -> Series:
    columns: dict[Source, Series] = {
        source: _column(source.column, trends, known)
        for source in row.source.sources
        if isinstance(source, TrendSource)
    }
    logs = list(columns.values())
    unit, notes = _unit(row, logs)
    time = all_times(logs)
    raw = {}
    for source, log in columns.items():
        # First, or a straight line would be drawn from a good sample to a marker of a bad one.
        log = replace(log, values=np.where(np.isin(log.values, row.invalid), np.nan, log.values))
        if row.states or log.coded:
            log = _in_states(row, log)
        raw[source] = log.values if len(log.time) == len(time) else log.at(time)
    values = replace(row, states={}, invalid=()).value(raw, unit)
    if len(logs) > 1 and np.isnan(values).all() and all(np.isfinite(s.values).any() for s in logs):
        raise InputError(
            "its sources never have values at the same time.",
            "Check that the logs cover the same period, and give --timezone if one is in UTC.",
        )
    known = np.logical_and.reduce([np.isfinite(each) for each in raw.values()])
    if outside := int((known & np.isnan(values)).sum()):
        notes.append(f"Samples outside min and max, or divided by zero, are bad: {outside:,}.")
    is_state = row.declared.dimension is units.NUMBER and row.declared.kind != "measurement"
    return Series(
        row.point,
        row.declared.unit,
        time,
        values,
        (*notes, *dict.fromkeys(note for log in logs for note in log.notes)),
        states={f"{v:g}": float(v) for v in np.unique(values[np.isfinite(values)])[:100]}
        if is_state
        else {},
        on_change=all(log.on_change for log in logs),
    )


def _key(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).lower().split())


def _other_names(trends: Trends) -> dict[str, list[Series]]:
    known: dict[str, list[Series]] = {}
    for series in trends.columns.values():
        for key in set(map(_key, (series.name, f"{series.name}[{series.unit}]", *series.aliases))):
            known.setdefault(key, []).append(series)
    return known


def _column(name: str, trends: Trends, known: dict[str, list[Series]]) -> Series:
    """A column by its name, with or without its unit; in any case if that leaves only one."""
    alike = [trends.columns[name]] if name in trends.columns else known.get(_key(name), [])
    if len(alike) > 1:
        fix = f"Write one of: {', '.join(quoted(series.name) for series in alike[:10])}."
        raise InputError(f"{len(alike)} columns go by the name {quoted(name)}.", fix, "source")
    if not alike:
        cause = f"the logs have no column {quoted(name)}."
        raise InputError(cause, suggest(name, trends.columns, "columns"), "source")
    return alike[0]


def _unit(row: MapRow, logs: list[Series]) -> tuple[str, list[str]]:
    """The unit of the row's values, once the map and the logs agree on it."""
    dimension = row.declared.dimension
    stated = list(dict.fromkeys(log.unit for log in logs if log.unit))
    if row.source.keeps_unit and len({unit.removeprefix("delta_") for unit in stated}) > 1:
        fix = 'Bring them to one unit with a factor, as in "trend:a + trend:b / 1000", and give it.'
        raise InputError(f"its sources are in {' and '.join(stated)}.", fix, "source")
    reworked = not row.source.keeps_unit or row.scale != 1 or row.offset or row.states
    if dimension is units.NUMBER:
        if stated and not reworked:
            check_unit(stated[0], row.point, row.declared)
        return "", []
    if not stated:
        assumed = f"Neither the map nor the log gives a unit, so it is taken as {dimension.si}."
        return row.unit, [assumed] * (not row.unit)
    if reworked and not row.unit and len(stated) > 1:
        raise InputError("the unit of this arithmetic is not known.", "Fill it in.", "unit")
    if not row.unit:
        check_unit(stated[0], row.point, row.declared)
        return stated[0], []
    if not reworked and _contradicts(stated[0], row):
        raise InputError(
            f"the map says {row.unit}, and the log says that {quoted(logs[0].name)} is in "
            f"{stated[0]}.",
            f"Write {stated[0]}, or correct the source. If the log is wrong, add a scale or "
            f'write the source as "{row.source.text} * 1".',
            "unit",
        )
    return row.unit, []


def _contradicts(logged: str, row: MapRow) -> bool:
    """Whether a log's unit is known here, and is another than the row's."""
    try:
        check_unit(logged, row.point, row.declared)
    except InputError:
        return is_known(logged)
    same = units.convert(np.array([0.0, 1.0]), row.declared.dimension, logged, row.unit)
    return not np.allclose(same, [0, 1])


def _in_states(row: MapRow, log: Series) -> Series:
    """A log's words or numbers as the values that the row's `states` gives them."""
    values = np.full(len(log.time), np.nan)
    unknown = np.isfinite(log.values)
    words = {word.lower(): value for word, value in log.states.items()}
    for key, to in row.states.items():
        raw = words.get(key) if isinstance(key, str) else None if log.coded else key
        if raw is None and log.coded and not isinstance(key, str):
            raw = words.get(f"{key:g}")
        if raw is not None:
            values[log.values == raw] = to
            unknown &= log.values != raw
    if unknown.any():
        names = {value: word for word, value in log.states.items()}
        found = [names.get(value, f"{value:g}") for value in np.unique(log.values[unknown])[:8]]
        raise InputError(
            f"{quoted(log.name)} has states with no value: {', '.join(map(quoted, found))}.",
            'Give each a value, as in "Idle=0; Cooling=1", or list a number under invalid.',
            "states",
        )
    return replace(log, values=values, states={str(k): to for k, to in row.states.items()})


def check_overlap(series: dict[str, Series], trends: Trends) -> None:
    """Refuse points that were never logged at the same time."""
    known = {name: s.time[~np.isnan(s.values)] for name, s in series.items()}
    known = {name: time for name, time in known.items() if time.size}
    early = min(known, key=lambda name: known[name][-1], default="")
    late = max(known, key=lambda name: known[name][0], default="")
    if known and known[early][-1] < known[late][0] and not series[early].on_change:
        raise InputError(
            f"the logs do not overlap in time: {early} ends at {moment(trends, known[early][-1])}, "
            f"and {late} begins at {moment(trends, known[late][0])}.",
            "Export the same period for both. If they do cover it, give --timezone, "
            "--day-first or --log-start.",
        )
