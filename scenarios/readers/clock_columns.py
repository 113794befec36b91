"""Find the columns of a table that tell the time."""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from scenarios.readers.cells import looks_like_value
from scenarios.readers.dates import HALF_DAY, is_clock, is_dated, split_stamp
from scenarios.readers.table import Table

PARTS = ("year", "month", "day", "hour", "minute", "second")
_HOUR = re.compile(r"(hour|hr)(end(ing)?|begin(ning)?|start(ing)?|ofday)|he|hb|stunde")
_ZONE = re.compile(r"(time)?zone|tz|(utc|gmt|tz)offset.*")


class Clocked(NamedTuple):
    """Columns that share their times."""

    clock: dict[str, int]  # by job: "time", "date", "zone", "half" (AM or PM) or one of `PARTS`
    others: list[int]


def find_clocks(table: Table) -> list[Clocked]:
    """One group, or one for each point if every point has a column of times of its own."""
    headings, columns = table.headings, table.columns
    dated = [i for i, cells in enumerate(columns) if cells.mostly(is_dated)]
    dated = [i for i in dated if headings[i].key != "datevalue"]
    named = [i for i, h in enumerate(headings) if h.is_time and columns[i].mostly(looks_like_value)]
    sure = [i for i in named if not headings[i].may_be_temperature]
    if dated or sure:
        named = sure
    clocks = [i for i, cells in enumerate(columns) if cells.mostly(is_clock)]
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
) -> Clocked:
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
        clock = {"time": max(stamps, key=lambda i: _merit(table, i))}
    elif days and (clocks or "hour" not in parts) and (rest := clocks or _of_day(table, numbers)):
        clock = {"date": days[0], "time": rest[0]}
    elif days and "hour" in parts:
        clock = {"date": days[0]} | {part: parts[part] for part in PARTS[3:] if part in parts}
    elif {"year", "month", "day"} <= parts.keys():
        clock = parts | ({"time": clocks[0]} if clocks else {})
    else:
        clock = {"time": [*numbers, *days, *clocks, table.header.keys[0]][0]}
    zones = [i for key, i in keys.items() if _ZONE.fullmatch(key) and key != "zone"]
    clock |= {"zone": zones[0]} if zones else {}
    halves = [i for i in span if table.columns[i].mostly(HALF_DAY.fullmatch)]
    clock |= {"half": halves[0]} if halves else {}
    spare = [i for i in times if i not in numbers or not table.headings[i].may_be_temperature]
    used = {*spare, *clock.values(), *(parts.values() if len(parts) > 2 else ())}
    return Clocked(clock, [i for i in span if i not in used])


def _of_day(table: Table, numbers: list[int]) -> list[int]:
    """Columns of numbers that could be the time of day: as a share of it, or as hhmm."""
    of_day = re.compile(r"[01]([.,]\d+)?(e-\d+)?|\d{1,6}", re.IGNORECASE)
    return [i for i in numbers if table.columns[i].mostly(of_day.fullmatch)]


def _merit(table: Table, column: int) -> tuple[bool, bool, bool]:
    """Of several clocks, the best is one that runs, states its zone, and is named as the time."""
    sample, heading = table.columns[column].sample, table.headings[column]
    zoned = bool(split_stamp(sample[0]).zone or re.search("utc|gmt", heading.hint))
    return len(set(sample)) > 1, zoned, heading.is_time
