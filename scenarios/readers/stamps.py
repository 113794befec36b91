"""Read a column of written dates and times, in the one order of day and month that fits."""

from __future__ import annotations

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from scenarios.readers.cells import Cells
from scenarios.readers.dates import date_readings, half_day_last, has_year, split_stamp
from scenarios.readers.series import Floats
from scenarios.readers.table import TIME_FIX, Table
from scenarios.readers.zones import DAY, EPOCH

_ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_CLOCK = re.compile(r"[ T]\d\d?:\d\d[\d:.]*( ?[AP]M)?(Z|[+-][\d:]+| [A-Z]{3,4})?")


class Stamps(NamedTuple):
    dates: Cells
    seconds: Floats  # since midnight
    zones: Cells


def split_stamps(cells: Cells) -> Stamps:
    """The parts of each cell. A year of minutes has few dates and few times of day to read."""
    cells = cells.spelled
    if not all(map(str.isascii, cells.texts)):
        cells = Cells(list(map(half_day_last, cells.texts)), cells.codes)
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
        return DAY * np.array([(d - EPOCH.date()).days if d else np.nan for d in days])[dates.codes]

    options = {order: midnights(order) for order in orders}
    example = next(
        (t for t, f, i in zip(dates.texts, readings, iso, strict=True) if f and not i), ""
    )
    chosen = options[_choose(table, column, options, seconds, example)]
    converted = [found["ymd"] for found, is_iso in zip(readings, iso, strict=True) if is_iso]
    if not converted or max(d.day for d in converted) > 12 or not (most or table.sheet.typed):
        return chosen
    swapped = [
        (found["ymd"].replace(month=found["ymd"].day, day=found["ymd"].month) - found["ymd"]).days
        if is_iso
        else 0
        for found, is_iso in zip(readings, iso, strict=True)
    ]
    return _unswapped(table, chosen, chosen + DAY * np.array(swapped)[dates.codes], seconds)


def _unswapped(table: Table, days: Floats, swapped: Floats, seconds: Floats) -> Floats:
    """A spreadsheet set for another country turns 07/12 into 12 July, but leaves 28/12 as text."""
    jump, mended = (_longest_jump(each + seconds) for each in (days, swapped))
    if not (jump > 20 * DAY and mended < DAY):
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


def lacks_year(dates: Cells) -> bool:
    return dates.mostly(lambda text: date_readings(text) and not has_year(text))


def _choose(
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
