"""Find the time in a table, and read it as seconds."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from plant.errors import quoted
from scenarios.readers.dates import Stamp, date_readings, split_stamp
from scenarios.readers.headings import split_unit, unit_name
from scenarios.readers.numbers import parse_numbers
from scenarios.readers.table import Table, looks_like_value

DAY = 86400.0
_SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY}
# Hours from UTC. They matter only in a file that changes from one name to another.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_NUMBER = re.compile(r"[-+−]?[\d.,\s'’]+([eE][-+]?\d+)?\s?[a-zA-Z]*")
_DURATION = re.compile(r"(?:(\d{1,5}) days?,? )?(\d{1,6}):([0-5]\d)(?::([0-5]\d))?([.,]\d+)?")
_PACKED_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d([0-2]\d([0-5]\d){0,2})?")
_FIX = 'Write every time in one way, such as "90", "0:01:30" or "2026-08-07 16:00:00".'


def time_columns(table: Table) -> list[int]:
    """The column that holds the time, or the two that hold the date and the time of day."""
    named = [i for i, heading in enumerate(table.headings) if heading.is_time]
    candidates = [i for i in named if looks_like_value(table.columns[i][0])] or named
    if not candidates:
        return [next(i for i, cells in enumerate(table.columns) if any(cells))]
    firsts = {i: table.columns[i][0] for i in candidates}
    dates = [i for i, cell in firsts.items() if _is_date(cell)]
    clocks = [i for i, cell in firsts.items() if not split_stamp(cell).date]
    if dates and clocks:
        return [dates[0], clocks[0]]
    return [next((i for i in candidates if i not in dates), candidates[0])]


def parse_times(table: Table, columns: list[int]) -> tuple[NDArray[np.float64], str]:
    """Seconds from an arbitrary origin, in file order, and a note on anything inferred."""
    column = columns[0]
    cells = table.columns[column]
    if len(columns) == 2:
        return _stamps(table, column, _joined(table, *columns))
    if _DURATION.fullmatch(cells[0]):
        return _past_midnight(_durations(table, column))
    if _NUMBER.fullmatch(cells[0]) and not _is_date(cells[0]):
        return _counts(table, column)
    return _stamps(table, column, [split_stamp(cell) for cell in cells])


def _is_date(cell: str) -> bool:
    return not re.fullmatch(r"[\d\s]*[.,]?\d*|.*[.,]\d{3}", cell) and bool(date_readings(cell))


def _counts(table: Table, column: int) -> tuple[NDArray[np.float64], str]:
    """Plain numbers: elapsed time, or Unix time."""
    values, units, note = parse_numbers(table, column)
    heading, cells = table.headings[column], table.columns[column]
    if np.isnan(values).any():
        raise table.error(int(np.argmax(np.isnan(values))), column, "is not a time.", _FIX)
    name_it = f'Put the unit in the header, as in "{heading.name} [s]": ms, s, min, h or d.'
    # Once a column is known to be the clock, the end of "runtime_min" can only be a unit.
    stated = heading.unit or unit_name(split_unit(heading.text[:200])[1])
    if stated or units:
        factors = [_SECONDS.get(unit or stated, 0.0) for unit in units or [""]]
        if not all(factors):
            raise table.error(factors.index(0.0), column, "is not in a unit of time.", name_it)
        with np.errstate(over="ignore"):
            return values * factors, note
    if not heading.is_time:
        note = f"The first column, {quoted(heading.text)}, was taken as the time in seconds."
    elif re.search(r"[\[(](?!utc|unix|epoch|elapsed)", heading.hint):
        raise table.error(0, column, "is in a unit that is not known.", name_it)
    if all(map(_PACKED_DATE.fullmatch, cells)):
        raise table.error(0, column, "could be a date or a count of seconds.", _FIX)
    # A spreadsheet counts days, and those from 2000 to 2100 are also plausible seconds.
    dated = "date" in heading.hint or np.abs(np.diff(values)).min(initial=1) < 1
    if dated and 36526 <= values[0] < 73051:
        fix = f'Name the column "{heading.name} [d]" for days, or "{heading.name} [s]" for seconds.'
        raise table.error(0, column, "could be a spreadsheet's date or seconds.", fix)
    for per_second in (1e9, 1e6, 1e3):
        if values[0] >= 1e8 * per_second:  # as seconds, thousands of years from now
            return values / per_second, note
    return values, note


def _durations(table: Table, column: int) -> NDArray[np.float64]:
    """Times written as h:mm:ss, which may pass 24 hours."""
    heading, cells = table.headings[column], table.columns[column]
    hours_first = "h:mm" in heading.hint or heading.unit == "h"
    minutes_first = not hours_first and ("m:ss" in heading.hint or heading.unit == "min")
    seconds = []
    for row, cell in enumerate(cells):
        if not (found := _DURATION.fullmatch(cell)):
            raise table.error(row, column, "is not a time like those above it.", _FIX)
        days, first, second, third, fraction = found.groups("")
        total = 60 * int(first) + int(second)
        if third or (hours_first and not fraction):
            total = 60 * total + int(third or 0)
        elif total and not (minutes_first or fraction):
            fix = f'Name the column "{heading.name} [h:mm]" or "{heading.name} [mm:ss]".'
            cause = "could be hours and minutes, or minutes and seconds."
            raise table.error(row, column, cause, fix)
        seconds.append(DAY * int(days or 0) + total + float("0." + fraction[1:]))
    return np.array(seconds)


def _past_midnight(seconds: NDArray[np.float64]) -> tuple[NDArray[np.float64], str]:
    """Times of day start again at midnight, which must not be mistaken for rows out of order."""
    steps = np.diff(seconds)
    if seconds.max() > DAY or (steps >= 0).all() or (np.abs(steps) <= DAY / 2).all():
        return seconds, ""
    return np.unwrap(seconds, period=DAY), "The times of day were taken to run on past midnight."


def _joined(table: Table, date: int, clock: int) -> list[Stamp]:
    stamps = []
    for row, cell in enumerate(table.columns[clock]):
        stamp = split_stamp(cell)
        if stamp.date or not cell:
            raise table.error(row, clock, "is not a time of day.", 'Write it as in "16:00:00".')
        stamps.append(Stamp(table.columns[date][row], stamp.seconds, stamp.zone))
    return stamps


def _stamps(table: Table, column: int, stamps: list[Stamp]) -> tuple[NDArray[np.float64], str]:
    """Dates and times. One order of day, month and year must fit every row."""
    seconds = np.array([stamp.seconds for stamp in stamps]) - _offsets(table, column, stamps)
    if all(table.columns[column]) and not any(stamp.date for stamp in stamps):
        return _past_midnight(seconds)
    orders, readings = list(_ORDERS), {}
    for row, stamp in enumerate(stamps):
        if stamp.date not in readings:
            readings[stamp.date] = found = date_readings(stamp.date)
            if not (orders := [order for order in orders if order in found]):
                cause = "is not written like the dates above it." if found else "is not a time."
                raise table.error(row, column, cause, _FIX)
    options = {
        order: seconds + DAY * np.array([readings[s.date][order].toordinal() for s in stamps])
        for order in orders
    }
    return _choose_order(table, column, options)


def _choose_order(
    table: Table, column: int, options: dict[str, NDArray[np.float64]]
) -> tuple[NDArray[np.float64], str]:
    heading = table.headings[column]
    for order, times in options.items():
        if re.search(r"\b" + r"+[-/.]".join(order), heading.hint):
            return times, ""
    first = next(iter(options.values()))
    if all(np.allclose(np.diff(times), np.diff(first), rtol=0) for times in options.values()):
        return first, ""  # only elapsed time is used, and it is the same in every order
    # Read in the wrong order, a log that runs through midnight jumps by a month or a year.
    unbroken = [order for order, times in options.items() if np.diff(np.sort(times)).max() < DAY]
    if len(unbroken) == 1:
        note = f"Dates were read {_ORDERS[unbroken[0]]}, the only order that leaves no long gaps."
        return options[unbroken[0]], note
    raise table.error(
        0,
        column,
        f"could be {' or '.join(_ORDERS[order] for order in options)}, and no row shows which.",
        f'Name the column "{heading.name} [dd/mm/yyyy]" or "{heading.name} [mm/dd/yyyy]", '
        'or write dates as in "2026-08-07".',
    )


def _offsets(table: Table, column: int, stamps: list[Stamp]) -> NDArray[np.float64]:
    """Each row's offset from UTC [s], or zeros if they are all the same."""
    zones = [stamp.zone for stamp in stamps]
    offsets = dict.fromkeys(zones, 0.0)
    for zone in offsets if len(offsets) > 1 else ():
        if found := re.search(r"([+-])(\d\d??):?(\d\d)?$", zone):
            offsets[zone] = float(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))
        elif zone in _ZONES:
            offsets[zone] = 3600.0 * _ZONES[zone]
        else:
            cause = "is not a time with a known zone, and other rows have a different one."
            fix = 'Give every time an offset, as in "2026-08-07T16:00:00-05:00", or give none.'
            raise table.error(zones.index(zone), column, cause, fix)
    return np.array([offsets[zone] for zone in zones])
