"""Read a table's clock as seconds."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.cells import Cells
from scenarios.readers.clock_columns import PARTS
from scenarios.readers.dates import (
    HALF_DAY,
    date_readings,
    has_year,
    is_clock,
    is_dated,
    split_stamp,
)
from scenarios.readers.headings import split_unit
from scenarios.readers.series import Floats
from scenarios.readers.stamps import lacks_year, read_dates, split_stamps
from scenarios.readers.table import TIME_FIX, Table
from scenarios.readers.unit_names import unit_name
from scenarios.readers.values import read_values
from scenarios.readers.zones import DAY, EPOCH, find_zone, offset_text, offsets_of_local

_SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY}
_NUMBER = re.compile(r"[-+−]?[\d.,\s'’]+([eE][-+]?\d+)?\s?[a-zA-Z]*")
_DURATION = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_PACKED = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)?([0-5]\d)?)?")
_SPREADSHEET_1970 = 25569  # days
_YEARS = (-70 * 365 * DAY, 230 * 365 * DAY)


class Times(NamedTuple):
    """Each row's time as it is written, and NaN where it cannot be read."""

    seconds: Floats
    kind: Literal["utc", "local", "elapsed"]
    column: int
    zones: Cells | None = None  # what each row says of its zone


def read_times(table: Table, clock: dict[str, int]) -> Times:
    """The times in the columns that `find_clocks` chose."""
    if "half" in clock:
        _join_half_day(table, clock)
    times = _anchored(table, _read(table, clock))
    if "zone" in clock and not (times.zones and any(times.zones.texts)):
        times = times._replace(zones=_zone_column(table, clock["zone"]))
    low, high = (-1e12, 1e12) if times.kind == "elapsed" else _YEARS
    seconds = np.where((times.seconds > low) & (times.seconds < high), times.seconds, np.nan)
    # Columns of times that belong to different points need not be equally long.
    unread = np.isnan(seconds) & table.columns[times.column].where(bool)
    if unread.any() or np.isnan(seconds).all():
        error = table.error(int(unread.argmax()), times.column, "is not a time.", TIME_FIX)
        if unread.sum() > max(3, 0.02 * len(seconds)) or np.isnan(seconds).all():
            raise error
        example = quoted(table.columns[times.column][int(unread.argmax())], 30)
        note = f"Rows whose time cannot be read were skipped: {unread.sum():,} in all, "
        table.notes.append(table.passed_over(error, f"{note}from {error.place} ({example})."))
    return times._replace(seconds=seconds)


def _join_half_day(table: Table, clock: dict[str, int]) -> None:
    """Put AM or PM behind each time, from its own column. A time that lacks it is unreadable."""
    column = clock.get("time")
    if column is None or not table.columns[column].mostly(lambda cell: ":" in cell):
        fix = 'Write it with the time, as in "1:00 PM".'
        raise table.error(0, clock["half"], "has no time such as 1:00 to belong to.", fix)
    times, halves = table.columns[column], table.columns[clock["half"]]
    if not times.mostly(HALF_DAY.search):
        pairs = zip(times.each(str).tolist(), halves.each(str).tolist(), strict=True)
        table.columns[column] = Cells.of(time and f"{time} {half or '?'}" for time, half in pairs)


def _read(table: Table, clock: dict[str, int]) -> Times:
    if "date" in clock or "year" in clock:
        return _joined(table, clock)
    column = clock["time"]
    cells = table.columns[column]
    if cells.mostly(_DURATION.fullmatch):
        return Times(_past_midnight(table, _durations(table, column)), "elapsed", column)
    if cells.mostly(_PACKED.fullmatch) and not table.headings[column].unit:
        return Times(cells.each(_unpacked), "local", column)
    if cells.mostly(
        lambda cell: _NUMBER.fullmatch(cell) and not (is_dated(cell) or is_clock(cell))
    ):
        return _counts(table, column)
    dates, seconds, zones = split_stamps(cells)
    if not dates.mostly(date_readings) and cells.mostly(is_clock):
        seconds = np.where(dates.where(bool) | ~cells.where(bool), np.nan, seconds)
        return Times(_past_midnight(table, seconds), "elapsed", column)
    return Times(_midnights(table, column, dates, seconds) + seconds, "local", column, zones)


def _midnights(table: Table, column: int, dates: Cells, seconds: Floats) -> Floats:
    if lacks_year(dates) and not table.options.elapsed_only:
        if not table.options.start:
            fix = 'Give the year with the day that it begins, as in --log-start "2025-01-01".'
            if table.options.in_scenario:
                fix = "Write the dates with their year."
            raise table.error(0, column, "has no year.", fix)
        year = 1970 + np.datetime64(int(_start(table)), "s").astype("datetime64[Y]").astype(int)
        dates = Cells([f"{text}/{year}" for text in dates.texts], dates.codes)
    return read_dates(table, column, dates, seconds)


def _joined(table: Table, clock: dict[str, int]) -> Times:
    """A date and a time of day from columns of their own."""
    parts = {p: _part(table, clock[p], p) for p in PARTS if p in clock}
    column, zones = clock.get("time", clock.get("date", clock.get("year", 0))), None
    seconds = np.zeros(len(table.lines))
    if "time" not in clock:
        for part, length in (("hour", 3600), ("minute", 60), ("second", 1)):
            seconds += length * parts.get(part, 0.0)
    elif table.columns[column].mostly(is_clock):
        rest, seconds, zones = split_stamps(table.columns[column])
        seconds[rest.where(bool) | ~table.columns[column].where(bool)] = np.nan
    else:
        seconds = _numeric_time_of_day(table, column)
    if "date" not in clock:
        days = zip(parts["year"], parts["month"], parts["day"], strict=True)
        dates = Cells.of(f"{y:04.0f}{m:02.0f}{d:02.0f}" for y, m, d in days)
        return Times(dates.each(_unpacked) + seconds, "local", column, zones)
    cells = table.columns[clock["date"]]
    # A report may give the date only where it changes.
    filled = np.maximum.accumulate(np.where(cells.where(bool), np.arange(len(cells)), 0))
    if cells.mostly(_PACKED.fullmatch):
        midnights = cells.each(_unpacked)[filled]
    elif cells.mostly(re.compile(r"\d{5}([.,]0*)?").fullmatch):
        midnights = (read_values(table, clock["date"], "").values[filled] - _SPREADSHEET_1970) * DAY
    else:
        midnights = _midnights(
            table, clock["date"], split_stamps(cells.take(filled)).dates, seconds
        )
    unread = np.isnan(midnights).sum() > np.isnan(seconds).sum()
    return Times(midnights + seconds, "local", clock["date"] if unread else column, zones)


def _part(table: Table, column: int, part: str) -> Floats:
    """A column of years, hours or the like. A 25th hour is not the first of the next day."""
    read = read_values(table, column, "")
    if (wrong := ((read.values > 24) & (part == "hour")) | bool(read.states)).any():
        fix = 'Give one column of times instead, as in "2026-08-07 16:00".'
        raise table.error(int(wrong.argmax()), column, f"cannot be read as the {part}.", fix)
    return read.values


def _numeric_time_of_day(table: Table, column: int) -> Floats:
    values, unit = read_values(table, column, table.headings[column].unit)[:2]
    if unit in _SECONDS:
        return values * _SECONDS[unit]
    if np.nanmax(values) <= 1 and np.nansum(values % 1):
        return np.round(values * DAY)
    if 100 <= np.nanmax(values) <= 2400 and not (values % 100 >= 60).any():
        return values // 100 * 3600 + values % 100 * 60
    fix = f'Write it as in "16:00", or name the column "{table.headings[column].name} [h]".'
    raise table.error(0, column, "is not a time of day.", fix)


def _unpacked(cell: str) -> float:
    """A stamp such as 20251101120000."""
    found = _PACKED.fullmatch(cell)
    if not found or not (day := date_readings("-".join(found.groups()[:3])).get("ymd")):
        return np.nan
    hour, minute, second = map(int, found.groups("0")[3:])
    return (day - EPOCH.date()).days * DAY + 3600 * hour + 60 * minute + second


def _counts(table: Table, column: int) -> Times:
    """Plain numbers: elapsed time, Unix time, or a spreadsheet's days."""
    heading = table.headings[column]
    # Once a column is known to be the clock, the end of "runtime_min" can only be a unit.
    stated = heading.unit or unit_name(split_unit(heading.text[:200])[1])
    stated *= stated.lower() not in ("utc", "unix", "epoch", "elapsed")
    values, unit, _, notes, *_ = read_values(table, column, stated)
    table.notes.extend(notes if table.options.in_scenario else ())
    name_it = f'Put the unit in the header, as in "{heading.name} [s]": ms, s, min, h or d.'
    unknown = re.search(r"\((?!utc|unix|epoch|elapsed|local)", heading.hint) and heading.is_time
    if unit not in _SECONDS and (unit or unknown):
        raise table.error(0, column, "is in a unit that is not known.", name_it)
    distinct = np.unique(values[~np.isnan(values)])
    if not distinct.size:
        return Times(values, "elapsed", column)
    usual = distinct[len(distinct) // 2]
    step = np.median(np.diff(distinct)) if len(distinct) > 1 else 1.0
    # A spreadsheet counts days, and those from 2000 to 2100 are also plausible seconds.
    if 36526 <= usual < 73051 and unit in ("", "d"):
        dated = unit or re.search("date|datum|stamp|excel", heading.hint)
        if dated or (step < 0.05 and abs(1000 * step - round(1000 * step)) > 0.01):
            table.notes.extend(["The times were read as a spreadsheet's days."] * (not unit))
            seconds = np.where(values > 20000, values - _SPREADSHEET_1970, np.nan) * DAY
            return Times(np.round(seconds, 0 if step * DAY > 0.9 else 2), "local", column)
        if step < 1:
            fix = f'Name the column "{heading.name} [d]" for days, or "{heading.name} [s]".'
            raise table.error(0, column, "could be a spreadsheet's date or seconds.", fix)
    per_second = next((n for n in (1e9, 1e6, 1e3) if usual >= 1e8 * n and not unit), 1.0)
    with np.errstate(over="ignore"):
        seconds = values * _SECONDS.get(unit, 1.0) / per_second
    if usual * _SECONDS.get(unit, 1.0) / per_second >= 3e8:  # as elapsed time, ten years
        if len(distinct) < len(values) / 2 and re.search(r"\d[eE]\+", table.columns[column][0]):
            fix = "A spreadsheet rounded them. Use the file as it was first exported."
            raise table.error(0, column, "has lost its last digits.", fix)
        return Times(np.where(seconds > 1e8, seconds, np.nan), "utc", column)
    if not (heading.is_time or unit):
        name = quoted(heading.text)
        table.notes.append(f"The first column, {name}, was taken as the time in seconds.")
    return Times(seconds, "elapsed", column)


def _durations(table: Table, column: int) -> Floats:
    """Times written as h:mm:ss, which may pass 24 hours."""
    heading, cells = table.headings[column], table.columns[column]
    hours_first = "h:mm" in heading.hint or heading.unit == "h"
    minutes_first = not hours_first and ("m:ss" in heading.hint or heading.unit == "min")

    def seconds(cell: str) -> float:
        if not (found := _DURATION.fullmatch(cell)):
            return np.nan
        days, first, second, third, fraction = found.groups("")
        total = 60 * int(first) + int(second)
        if third or (hours_first and not fraction):
            total = 60 * total + int(third or 0)
        elif total and not (minutes_first or fraction):
            fix = f'Name the column "{heading.name} [h:mm]" or "{heading.name} [mm:ss]".'
            cause = "could be hours and minutes, or minutes and seconds."
            raise table.error(int(cells.each(cell.__eq__).argmax()), column, cause, fix)
        return DAY * int(days or 0) + total + float("0." + fraction[1:])

    return cells.each(seconds)


def _past_midnight(table: Table, seconds: Floats) -> Floats:
    """Times of day start again at midnight, which must not be mistaken for rows out of order."""
    known = ~np.isnan(seconds)
    steps = np.diff(seconds[known])
    if seconds[known].max() <= DAY and (steps < 0).any() and (np.abs(steps) > DAY / 2).any():
        seconds[known] = np.unwrap(seconds[known], period=DAY)
        table.notes.append("The times of day were taken to run on past midnight.")
    return seconds


def _anchored(table: Table, times: Times) -> Times:
    """Elapsed time counts from the start that the user gave, and a time of day from its date."""
    if times.kind != "elapsed" or not table.options.start:
        return times
    start = _start(table)
    if table.columns[times.column].mostly(is_clock) and np.nanmin(times.seconds) > 0:
        return Times(times.seconds + start // DAY * DAY, "local", times.column)
    return times._replace(seconds=times.seconds + start, kind="local", zones=_start_zone(table))


def _start(table: Table) -> float:
    stamp = split_stamp(table.options.start or "")
    readings = date_readings(stamp.date) if has_year(stamp.date) else {}
    if len(days := set(readings.values())) != 1:
        cause = f"--log-start {quoted(table.options.start)} is not one clear date."
        raise InputError(cause, 'Write it as in "2025-11-01 12:00".')
    return (days.pop() - EPOCH.date()).days * DAY + stamp.seconds


def _start_zone(table: Table) -> Cells:
    """Elapsed time does not jump when the clocks do, so all rows have the offset of the start."""
    zone = split_stamp(table.options.start or "").zone
    if not zone and table.options.timezone:
        local = np.array([_start(table)])
        zone = offset_text(offsets_of_local(find_zone(table.options.timezone), local)[0][0])
    return Cells([zone], np.zeros(len(table.lines), np.intp))


def _zone_column(table: Table, column: int) -> Cells:
    cells = table.columns[column].spelled

    def zone(text: str) -> str:
        if not re.fullmatch(r"[-+]?\d{1,3}(\.\d+)?", text):
            return text.lower()
        return offset_text(float(text) * (3600 if abs(float(text)) <= 14 else 60))

    return Cells([zone(text) for text in cells.texts], cells.codes)
