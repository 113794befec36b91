"""Find a table's time columns, and read them as seconds in the one date order that fits."""

from __future__ import annotations

import datetime
import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.cells import Cells, looks_like_value
from scenarios.readers.dates import (
    AM_PM,
    DAY,
    as_datetime,
    date_readings,
    find_zone,
    has_year,
    is_dated,
    is_time_of_day,
    midnight,
    offset_text,
    read_moment,
    split_stamp,
    utc_offset,
    with_am_pm_last,
)
from scenarios.readers.headings import split_unit
from scenarios.readers.series import Floats, TimeBase
from scenarios.readers.table import TIME_FIX, Table
from scenarios.readers.unit_names import TIME_UNITS, unit_name
from scenarios.readers.values import read_values

PARTS = ("year", "month", "day", "hour", "minute", "second")
_HOUR = re.compile(r"(hour|hr)(end(ing)?|begin(ning)?|start(ing)?|ofday)|he|hb|stunde")
_ZONE = re.compile(r"(time)?zone|tz|(utc|gmt|tz)offset.*")
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLOCK = re.compile(r"[ T]\d\d?:\d\d[\d:.]*( ?[AP]M)?(Z|[+-][\d:]+| [A-Z]{3,4})?")
_NUMBER = re.compile(r"[-+−]?[\d.,\s'’]+([eE][-+]?\d+)?\s?[a-zA-Z]*")
_DURATION = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)?([0-5]\d)?)?")
_SPREADSHEET_1970 = 25569  # days
_YEARS = (-70 * 365 * DAY, 230 * 365 * DAY)


class ColumnGroup(NamedTuple):
    """Columns that share their times."""

    roles: dict[str, int]  # the column of "time", "date", "zone", "am_pm" or one of `PARTS`
    others: list[int]


def find_time_columns(table: Table) -> list[ColumnGroup]:
    """One group, or one for each point if every point has a column of times of its own."""
    headings, columns = table.headings, table.columns
    dated = [i for i, cells in enumerate(columns) if cells.mostly(is_dated)]
    dated = [i for i in dated if headings[i].key != "datevalue"]
    named = [i for i, h in enumerate(headings) if h.is_time and columns[i].mostly(looks_like_value)]
    sure = [i for i in named if not headings[i].may_be_temperature]
    if dated or sure:
        named = sure
    clocks = [i for i, cells in enumerate(columns) if cells.mostly(is_time_of_day)]
    times = sorted({*dated, *named, *clocks})
    # The same heading again, or "Flow Time" after "Temp Time", with values between them.
    starts = [i for i in times if i - 1 not in times]
    endings = {re.sub(r"[\d\W_]", "", headings[i].name.lower())[-4:] for i in starts}
    if len(starts) < 2 or len(endings) > 1 or times[-1] == len(columns) - 1:
        starts = []
    edges = [0, *starts[1:], len(columns)]
    return [_group(table, range(a, b), times, dated, clocks) for a, b in pairwise(edges)]


def _group(
    table: Table, span: range, times: list[int], dated: list[int], clocks: list[int]
) -> ColumnGroup:
    keys = {table.headings[i].key: i for i in reversed(span)}
    times, dated, clocks = ([i for i in each if i in span] for each in (times, dated, clocks))
    parts = {part: keys[part] for part in PARTS if part in keys}
    if hours := [i for key, i in keys.items() if _HOUR.fullmatch(key)]:
        parts.setdefault("hour", hours[-1])
    days = [i for i in dated if not any(split_stamp(c).seconds for c in table.columns[i].sample)]
    stamps = [i for i in dated if i not in days]
    # A date may be a bare number too: a spreadsheet's count of days, or 20251101.
    days += [
        i for i in times if i not in dated + clocks and table.headings[i].key in ("date", "datum")
    ]
    numbers = [i for i in times if i not in stamps + days + clocks]
    if stamps:
        roles = {"time": max(stamps, key=lambda i: _clock_score(table, i))}
    elif days and (clocks or "hour" not in parts) and (rest := clocks or _of_day(table, numbers)):
        roles = {"date": days[0], "time": rest[0]}
    elif days and "hour" in parts:
        roles = {"date": days[0]} | {part: parts[part] for part in PARTS[3:] if part in parts}
    elif {"year", "month", "day"} <= parts.keys():
        roles = parts | ({"time": clocks[0]} if clocks else {})
    else:
        roles = {"time": [*numbers, *days, *clocks, table.header.keys[0]][0]}
    zones = [i for key, i in keys.items() if _ZONE.fullmatch(key) and key != "zone"]
    roles |= {"zone": zones[0]} if zones else {}
    am_pm = [i for i in span if table.columns[i].mostly(AM_PM.fullmatch)]
    roles |= {"am_pm": am_pm[0]} if am_pm else {}
    spare = [i for i in times if i not in numbers or not table.headings[i].may_be_temperature]
    used = {*spare, *roles.values(), *(parts.values() if len(parts) > 2 else ())}
    return ColumnGroup(roles, [i for i in span if i not in used])


def _of_day(table: Table, numbers: list[int]) -> list[int]:
    """Columns of numbers that could be the time of day: as a share of it, or as hhmm."""
    of_day = re.compile(r"[01]([.,]\d+)?(e-\d+)?|\d{1,6}", re.IGNORECASE)
    return [i for i in numbers if table.columns[i].mostly(of_day.fullmatch)]


def _clock_score(table: Table, column: int) -> tuple[bool, bool, bool]:
    """Of several clocks, the best is one that runs, states its zone, and is named as the time."""
    sample, heading = table.columns[column].sample, table.headings[column]
    zoned = bool(split_stamp(sample[0]).zone or re.search("utc|gmt", heading.hint))
    return len(set(sample)) > 1, zoned, heading.is_time


class Stamps(NamedTuple):
    dates: Cells
    seconds: Floats  # since midnight
    zones: Cells


def split_stamps(cells: Cells) -> Stamps:
    """The parts of each cell. A year of minutes has few dates and few times of day to read."""
    cells = cells.as_text
    if not all(map(str.isascii, cells.texts)):
        cells = Cells(list(map(with_am_pm_last, cells.texts)), cells.codes)
    # Cut in front of the hour. Where that does not leave a time of day, the whole cell is read.
    cuts = [(at := text.find(":") - 3) + (text[at : at + 1] not in " T") for text in cells.texts]
    fronts = Cells.of([text[:at] for text, at in zip(cells.texts, cuts, strict=True)])
    backs = Cells.of([text[at:] for text, at in zip(cells.texts, cuts, strict=True)])
    clocks = [split_stamp(f"x {text[1:]}") for text in backs.texts]
    timed = [
        bool(_CLOCK.fullmatch(t)) and c.date == "x"
        for t, c in zip(backs.texts, clocks, strict=True)
    ]
    whole = np.flatnonzero(~np.array(timed)[backs.codes] | (np.array(cuts) < 6))
    stamps = [split_stamp(cells.texts[index]) for index in whole.tolist()]
    dates = Cells.of(
        [split_stamp(f"{text} 0:00").date for text in fronts.texts] + [s.date for s in stamps]
    )
    zones = Cells.of(stamp.zone for stamp in (*clocks, *stamps))
    fronts.codes[whole] = len(fronts.texts) + np.arange(len(whole))
    backs.codes[whole] = len(backs.texts) + np.arange(len(whole))
    return Stamps(
        dates.take(fronts.codes[cells.codes]),
        np.array([stamp.seconds for stamp in (*clocks, *stamps)])[backs.codes[cells.codes]],
        zones.take(backs.codes[cells.codes]),
    )


def read_dates(table: Table, column: int, dates: Cells, seconds: Floats) -> Floats:
    """Seconds from 1970 to each date's midnight, and NaN for what is not a date."""
    readings = [date_readings(text) for text in dates.texts]
    rows = np.bincount(dates.codes, minlength=len(readings)).tolist()
    # ISO's form has one meaning, so it may stand among dates in any other.
    iso = [
        list(found) == ["ymd"] and text[:4].isdigit()
        for found, text in zip(readings, dates.texts, strict=True)
    ]
    counts: Counter[str] = Counter()
    for found, count, is_iso in zip(readings, rows, iso, strict=True):
        counts.update(dict.fromkeys(() if is_iso else found, count))
    most = max(counts.values(), default=0)
    orders = [order for order in _ORDERS if most and counts[order] == most] or ["ymd"]
    odd = [bool(f) and not (i or orders[0] in f) for f, i in zip(readings, iso, strict=True)]
    if any(odd):
        row = int(np.array(odd)[dates.codes].argmax())
        raise table.error(row, column, "is not written like the dates above it.", TIME_FIX)

    def midnights(order: str) -> Floats:
        days = (found.get(order) or found.get("ymd") for found in readings)
        return np.array([midnight(day) if day else np.nan for day in days])[dates.codes]

    options = {order: midnights(order) for order in orders}
    example = next(
        (t for t, f, i in zip(dates.texts, readings, iso, strict=True) if f and not i), ""
    )
    chosen = options[_choose_order(table, column, options, seconds, example)]
    converted = [found["ymd"] for found, is_iso in zip(readings, iso, strict=True) if is_iso]
    if not converted or max(d.day for d in converted) > 12 or not (most or table.sheet.typed):
        return chosen
    shifts = [_swap_shift(f["ymd"]) if i else 0 for f, i in zip(readings, iso, strict=True)]
    return _undo_day_month_swap(table, chosen, chosen + np.array(shifts)[dates.codes], seconds)


def _swap_shift(date: datetime.date) -> float:
    return midnight(date.replace(month=date.day, day=date.month)) - midnight(date)


def _undo_day_month_swap(table: Table, days: Floats, swapped: Floats, seconds: Floats) -> Floats:
    """A spreadsheet set for another country turns 07/12 into 12 July, but leaves 28/12 as text."""
    jump, corrected = (_longest_jump(each + seconds) for each in (days, swapped))
    if not (jump > 20 * DAY and corrected < DAY):
        return days
    table.notes.append(
        "A spreadsheet had swapped the day and month of some dates. They were swapped back, "
        "which makes the log run on without a break."
    )
    return swapped


def _crosses_midnight(times: Floats) -> bool:
    times = np.unique(times[~np.isnan(times)])
    steps = np.diff(times)
    return bool(
        ((np.diff(times // DAY) == 1) & (steps <= min(np.median(steps) * 1.5, DAY / 4))).any()
    )


def _longest_jump(times: Floats) -> float:
    return float(np.nanmax(np.diff(np.unique(times)), initial=0))


def _choose_order(
    table: Table, column: int, options: dict[str, Floats], seconds: Floats, example: str
) -> str:
    heading, asked = table.headings[column], table.options.order
    orders = list(options)
    first = options[orders[0]]
    if all(np.array_equal(days, first, equal_nan=True) for days in options.values()):
        return orders[0]
    for order in orders:
        if re.search(r"\b" + r"+[-/.]".join(order), heading.hint):
            return order
    if table.options.elapsed_only and all(np.nanstd(days - first) < 1 for days in options.values()):
        return orders[0]
    # Read in the wrong order, a log that runs through midnight jumps by a month or a year.
    unbroken = [order for order in orders if _longest_jump(options[order] + seconds) < DAY]
    if not unbroken:  # it has gaps, yet may still run through some midnight without one
        unbroken = [order for order in orders if _crosses_midnight(options[order] + seconds)]
    if len(unbroken) == 1:
        if asked != unbroken[0] and not re.search("[a-z]", example):
            despite = f", though {_flag(asked)} was given" if asked else ""
            table.notes.append(
                f"Dates were read {_ORDERS[unbroken[0]]}{despite}: "
                "no other order runs on from one day to the next."
            )
        return unbroken[0]
    if asked in orders:
        return asked
    # Hardly any program puts a year of two digits first, except before dashes.
    if "ymd" in orders and not re.fullmatch(r"[\d-]+", example):
        orders.remove("ymd")
    if len(orders) == 1:
        if not re.search("[a-z]", example):
            note = f"Dates were read {_ORDERS[orders[0]]}. If they begin with the year, "
            table.notes.append(note + "give --year-first.")
        return orders[0]
    fix = f"Give {' or '.join(map(_flag, orders))}."
    if table.options.in_scenario:
        fix = (
            f'Name the column "{heading.name} [dd/mm/yyyy]" or "{heading.name} [mm/dd/yyyy]", '
            'or write dates as in "2026-08-07".'
        )
    cause = f"could be {' or '.join(_ORDERS[order] for order in orders)}, and no row shows which."
    raise table.error(int(np.isnan(first).argmin()), column, cause, fix)


def _flag(order: str) -> str:
    return f"--{_ORDERS[order].replace(' ', '-')}"


class Times(NamedTuple):
    """Each row's time as it is written, and NaN where it cannot be read."""

    seconds: Floats
    kind: TimeBase
    column: int
    zones: Cells | None = None  # what each row says of its zone


def read_times(table: Table, roles: dict[str, int]) -> Times:
    """The times in the columns that `find_time_columns` chose."""
    if "am_pm" in roles:
        _join_am_pm(table, roles)
    times = _from_log_start(table, _read_columns(table, roles))
    if "zone" in roles and not (times.zones and any(times.zones.texts)):
        times = times._replace(zones=_zone_column(table, roles["zone"]))
    low, high = (-1e12, 1e12) if times.kind == "elapsed" else _YEARS
    seconds = np.where((times.seconds > low) & (times.seconds < high), times.seconds, np.nan)
    # Columns of times that belong to different points need not be equally long.
    unread = np.isnan(seconds) & table.columns[times.column].where(bool)
    if unread.any() or np.isnan(seconds).all():
        error = table.error(int(unread.argmax()), times.column, "is not a time.", TIME_FIX)
        if unread.sum() > max(3, 0.02 * len(seconds)) or unread.sum() >= np.isfinite(seconds).sum():
            raise error
        example = quoted(table.columns[times.column][int(unread.argmax())], 30)
        note = f"Rows whose time cannot be read were skipped: {unread.sum():,} in all, "
        table.notes.append(table.tolerate_flaw(error, f"{note}from {error.place} ({example})."))
    return times._replace(seconds=seconds)


def _join_am_pm(table: Table, roles: dict[str, int]) -> None:
    """Put AM or PM behind each time, from its own column. A time that lacks it is unreadable."""
    column = roles.get("time")
    if column is None or not table.columns[column].mostly(lambda cell: ":" in cell):
        fix = 'Write it with the time, as in "1:00 PM".'
        raise table.error(0, roles["am_pm"], "has no time such as 1:00 to belong to.", fix)
    times, am_pm = table.columns[column], table.columns[roles["am_pm"]]
    if not times.mostly(AM_PM.search):
        pairs = zip(times.each(str).tolist(), am_pm.each(str).tolist(), strict=True)
        table.columns[column] = Cells.of(time and f"{time} {half or '?'}" for time, half in pairs)


def _read_columns(table: Table, roles: dict[str, int]) -> Times:
    if "date" in roles or "year" in roles:
        return _date_and_time(table, roles)
    column = roles["time"]
    cells = table.columns[column]
    if cells.mostly(_DURATION.fullmatch):
        return Times(_past_midnight(table, _durations(table, column)), "elapsed", column)
    if cells.mostly(_COMPACT.fullmatch) and not table.headings[column].unit:
        return Times(cells.each(_compact_time), "local", column)
    if cells.mostly(
        lambda cell: _NUMBER.fullmatch(cell) and not (is_dated(cell) or is_time_of_day(cell))
    ):
        return _numeric_times(table, column)
    dates, seconds, zones = split_stamps(cells)
    if not dates.mostly(date_readings) and cells.mostly(is_time_of_day):
        seconds = np.where(dates.where(bool) | ~cells.where(bool), np.nan, seconds)
        return Times(_past_midnight(table, seconds), "elapsed", column)
    return Times(_midnights(table, column, dates, seconds) + seconds, "local", column, zones)


def _midnights(table: Table, column: int, dates: Cells, seconds: Floats) -> Floats:
    lacks_year = dates.mostly(lambda text: date_readings(text) and not has_year(text))
    if lacks_year and not table.options.elapsed_only:
        if not table.options.start:
            fix = 'Give the year with the day that it begins, as in --log-start "2025-01-01".'
            if table.options.in_scenario:
                fix = "Write the dates with their year."
            raise table.error(0, column, "has no year.", fix)
        year = as_datetime(_log_start(table)[0]).year
        dates = Cells([f"{text}/{year}" for text in dates.texts], dates.codes)
    return read_dates(table, column, dates, seconds)


def _date_and_time(table: Table, roles: dict[str, int]) -> Times:
    """A date and a time of day from columns of their own."""
    parts = {p: _read_part(table, roles[p], p) for p in PARTS if p in roles}
    column, zones = roles.get("time", roles.get("date", roles.get("year", 0))), None
    seconds = np.zeros(len(table.lines))
    if "time" not in roles:
        for part, length in (("hour", 3600), ("minute", 60), ("second", 1)):
            seconds += length * parts.get(part, 0.0)
    elif table.columns[column].mostly(is_time_of_day):
        rest, seconds, zones = split_stamps(table.columns[column])
        seconds[rest.where(bool) | ~table.columns[column].where(bool)] = np.nan
    else:
        seconds = _numeric_time_of_day(table, column)
    if "date" not in roles:
        days = zip(parts["year"], parts["month"], parts["day"], strict=True)
        dates = Cells.of(f"{y:04.0f}{m:02.0f}{d:02.0f}" for y, m, d in days)
        return Times(dates.each(_compact_time) + seconds, "local", column, zones)
    cells = table.columns[roles["date"]]
    # A report may give the date only where it changes.
    filled = np.maximum.accumulate(np.where(cells.where(bool), np.arange(len(cells)), 0))
    if cells.mostly(_COMPACT.fullmatch):
        midnights = cells.each(_compact_time)[filled]
    elif cells.mostly(re.compile(r"\d{5}([.,]0*)?").fullmatch):
        midnights = (read_values(table, roles["date"], "").values[filled] - _SPREADSHEET_1970) * DAY
    else:
        midnights = _midnights(
            table, roles["date"], split_stamps(cells.take(filled)).dates, seconds
        )
    unread = np.isnan(midnights).sum() > np.isnan(seconds).sum()
    return Times(midnights + seconds, "local", roles["date"] if unread else column, zones)


def _read_part(table: Table, column: int, part: str) -> Floats:
    """A column of years, hours or the like. A 25th hour is not the first of the next day."""
    read = read_values(table, column, "")
    if (wrong := ((read.values > 24) & (part == "hour")) | bool(read.states)).any():
        fix = 'Give one column of times instead, as in "2026-08-07 16:00".'
        raise table.error(int(wrong.argmax()), column, f"cannot be read as the {part}.", fix)
    return read.values


def _numeric_time_of_day(table: Table, column: int) -> Floats:
    values, unit = read_values(table, column, table.headings[column].unit)[:2]
    if unit in TIME_UNITS:
        return values * TIME_UNITS[unit]
    if np.nanmax(values) <= 1 and np.nansum(values % 1):
        return np.round(values * DAY)
    if 100 <= np.nanmax(values) <= 2400 and not (values % 100 >= 60).any():
        return values // 100 * 3600 + values % 100 * 60
    fix = f'Write it as in "16:00", or name the column "{table.headings[column].name} [h]".'
    raise table.error(0, column, "is not a time of day.", fix)


def _compact_time(cell: str) -> float:
    """A stamp such as 20251101120000."""
    found = _COMPACT.fullmatch(cell)
    if not found or not (day := date_readings("-".join(found.groups()[:3])).get("ymd")):
        return np.nan
    hour, minute, second = map(int, found.groups("0")[3:])
    return midnight(day) + 3600 * hour + 60 * minute + second


def _numeric_times(table: Table, column: int) -> Times:
    """Plain numbers: elapsed time, Unix time, or a spreadsheet's days."""
    heading = table.headings[column]
    # Once a column is known to be the clock, the end of "runtime_min" can only be a unit.
    stated = heading.unit or unit_name(split_unit(heading.text[:200])[1])
    stated = "" if stated.lower() in ("utc", "unix", "epoch", "elapsed") else stated
    values, unit, _, notes, *_ = read_values(table, column, stated)
    table.notes.extend(notes if table.options.in_scenario else ())
    name_it = f'Put the unit in the header, as in "{heading.name} [s]": ms, s, min, h or d.'
    unknown = re.search(r"\((?!utc|unix|epoch|elapsed|local)", heading.hint) and heading.is_time
    if unit not in TIME_UNITS and (unit or unknown):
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
            if not unit:
                table.notes.append("The times were read as a spreadsheet's days.")
            seconds = np.where(values > 20000, values - _SPREADSHEET_1970, np.nan) * DAY
            return Times(np.round(seconds, 0 if step * DAY > 0.9 else 2), "local", column)
        if step < 1:
            fix = f'Name the column "{heading.name} [d]" for days, or "{heading.name} [s]".'
            raise table.error(0, column, "could be a spreadsheet's date or seconds.", fix)
    per_second = next((n for n in (1e9, 1e6, 1e3) if usual >= 1e8 * n and not unit), 1.0)
    with np.errstate(over="ignore"):
        seconds = values * TIME_UNITS.get(unit, 1.0) / per_second
    if usual * TIME_UNITS.get(unit, 1.0) / per_second >= 3e8:  # as elapsed time, ten years
        if len(distinct) < len(values) / 2 and re.search(r"\d[eE]\+", table.columns[column][0]):
            fix = "A spreadsheet rounded them. Use the file as it was first exported."
            raise table.error(0, column, "has lost its last digits.", fix)
        return Times(np.where(seconds > 1e8, seconds, np.nan), "utc", column)
    if not (heading.is_time or unit):
        if heading.is_key and 2 * len(distinct) <= len(values):
            cause = "is the number of a device, and no column is named as the time."
            raise table.error(0, column, cause, 'Name the column of times "time".')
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


def _from_log_start(table: Table, times: Times) -> Times:
    """Elapsed time counts from the start that the user gave, and a time of day from its date."""
    if times.kind != "elapsed" or not table.options.start:
        return times
    start, zone = _log_start(table)
    if table.columns[times.column].mostly(is_time_of_day) and np.nanmin(times.seconds) > 0:
        return Times(times.seconds + start // DAY * DAY, "local", times.column)
    # Elapsed time does not jump when the clocks do, so all rows have the offset of the start.
    if not zone and table.options.timezone:
        zone = offset_text(utc_offset(find_zone(table.options.timezone), as_datetime(start)))
    zones = Cells([zone], np.zeros(len(table.lines), np.intp))
    return Times(times.seconds + start, "local", times.column, zones)


def _log_start(table: Table) -> tuple[float, str]:
    start, zone = read_moment(table.options.start or "")
    if start is None:
        cause = f"--log-start {quoted(table.options.start)} is not one clear date."
        raise InputError(cause, 'Write it as in "2025-11-01 12:00".')
    return start, zone


def _zone_column(table: Table, column: int) -> Cells:
    cells = table.columns[column].as_text

    def zone(text: str) -> str:
        if not re.fullmatch(r"[-+]?\d{1,3}(\.\d+)?", text):
            return text.lower()
        return offset_text(float(text) * (3600 if abs(float(text)) <= 14 else 60))

    return Cells([zone(text) for text in cells.texts], cells.codes)
