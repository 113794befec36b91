"""From times as written to instants: stated zones, and the hour that autumn repeats."""

from __future__ import annotations

import datetime
import re
from typing import NamedTuple

import numpy as np

from plant.base.errors import quoted
from scenarios.readers.cells import Rows
from scenarios.readers.series import Floats
from scenarios.readers.stated_zones import place_in, stated_zone
from scenarios.readers.table import Table
from scenarios.readers.times import Times
from scenarios.readers.zones import (
    DAY,
    EPOCH,
    find_zone,
    offset_of,
    offset_text,
    offsets_of_local,
    written,
)

_NO_ZONE = ("", "h", "hr", "hrs", "uhr", "uur", "local", "lt")


class Clock(NamedTuple):
    """A table's times, with all that can be settled before its rows are dealt to points."""

    times: Times
    zone: datetime.tzinfo | None  # that of the rows that are still `local`
    local: np.ndarray


def read_zones(table: Table, times: Times) -> Clock:
    """Take each row's stated offset off its time. What a file states beats the user's zone."""
    local = ~np.isnan(times.seconds) & (times.kind == "local")
    if not local.any():
        return Clock(times, None, local)
    given = find_zone(table.options.timezone) if table.options.timezone else None
    zone, seconds = stated_zone(table, times.column, given) or given, times.seconds.copy()
    zones = times.zones.take(np.arange(len(local))) if times.zones else None
    if zones and sum(name[:1] in "+-" for name in zones.texts if name) > 6:
        fix = "If each is a period, as in 12:00-12:15, export only its start or its end."
        raise table.error(0, times.column, "has an offset that changes from row to row.", fix)
    for code, name in enumerate(zones.texts if zones else ()):
        assert zones is not None
        if name in _NO_ZONE or not (rows := local & (zones.codes == code)).any():
            continue
        if (offset := _offset(name, seconds[rows], given, table)) is not None:
            seconds[rows] -= offset
            local &= ~rows
        elif place := place_in(name):
            zone = place
        elif isinstance(zone, datetime.timezone) and re.fullmatch("[a-z]{2,4}t", name):
            table.notes.append(f"{name.upper()} is not a known zone, and was taken as {zone}.")
        elif name[0] in "+-" or not (table.options.elapsed_only and len(zones.texts) == 1):
            fix = _give_zone(table)
            if zone:
                fix = (
                    f"{quoted(name)} is not a name for {zone}. If it is a zone, give that zone or "
                    "its offset from UTC. If not, write the times on a 24-hour clock without it."
                )
            raise table.error(
                int(rows.argmax()), times.column, "is not a time with a known zone.", fix
            )
    if zone is None and local.any():
        if (~local & ~np.isnan(seconds)).any():
            cause = "is not a time with a known zone, as other rows are."
            raise table.error(int(local.argmax()), times.column, cause, _give_zone(table))
        return Clock(times, None, local)
    return Clock(times._replace(seconds=seconds, kind="utc"), zone, local)


def _offset(name: str, local: Floats, given: datetime.tzinfo | None, table: Table) -> float | None:
    """What a short name means: in the user's zone if it is used there, as CST is in China."""
    if name.isalpha() and given:
        for fold in (0, 1):
            when = EPOCH + datetime.timedelta(seconds=float(np.median(local)))
            when = when.replace(tzinfo=given, fold=fold)
            if (when.tzname() or "").lower() == name:
                return (when.utcoffset() or datetime.timedelta()).total_seconds()
    offset = offset_of(name)
    if name in ("cst", "ast", "bst", "gst") and offset and not table.options.elapsed_only:
        table.notes.append(f"{name.upper()} was taken as UTC{offset / 3600:+.0f}.")
    return offset


def _give_zone(table: Table) -> str:
    if table.options.in_scenario:
        return 'Add the zone beside the file, as in "timezone: America/Chicago".'
    return "Give the zone, as in --timezone America/Chicago."


def instants(table: Table, clock: Clock, rows: Rows, has_value: np.ndarray) -> Floats:
    """The instants of one point's rows, which are in the order of the file.

    NaN for a time that the clocks skipped, which is an error if the row `has_value`.
    """
    seconds, column = clock.times.seconds[rows], clock.times.column
    local = clock.local[rows]
    if not local.any():
        return seconds
    if clock.zone is None:
        _check_no_repeated_hour(table, column, rows, seconds)
        return seconds
    before, after = (local * each for each in offsets_of_local(clock.zone, seconds))
    # A logger may stamp the very moment of the change with the old time.
    skipped = (before < after) & (seconds % 3600 != 0)
    if (skipped & has_value).any():
        row = int((skipped & has_value).argmax())
        fixed = f"UTC{offset_text(before[row])}"
        fixed = f'"timezone: {fixed}"' if table.options.in_scenario else f"--timezone {fixed}"
        raise table.error(
            int(rows[row]),
            column,
            f"is a time that the clocks skipped in {clock.zone}.",
            f"If the logger stays on standard time all year, give {fixed}. If not, check the zone.",
        )
    twice = np.flatnonzero(before > after)
    forward = np.sign(np.diff(seconds)).sum() >= 0
    years = np.round(seconds[twice] / (30 * DAY) - seconds[twice[:1]] / (30 * DAY))
    for autumn in np.unique(years):
        hour = twice[years == autumn][:: 1 if forward else -1]
        second_time = hour[_second_pass(table, seconds[hour])]
        before[second_time] = after[second_time]
    return np.where(skipped, np.nan, seconds - before)


def _second_pass(table: Table, local: Floats) -> np.ndarray:
    """Which of the times in a repeated hour came after the clocks went back."""
    back = np.flatnonzero(np.diff(local) < 0)
    when = written(local.min() // 3600 * 3600)
    if len(back) == 1:
        table.notes.append(
            f"The hour from {when} comes twice, and was read in the order of the rows."
        )
        return np.arange(len(local)) > back[0]
    order = np.argsort(local, kind="stable")
    again = np.zeros(len(local), bool)
    again[order] = (np.arange(len(local)) - local[order].searchsorted(local[order])) % 2 == 1
    table.notes.append(
        f"The hour from {when} came twice, and the rows do not show when the clocks went back. "
        "The first row at each time was taken as summer time, and any second as winter time."
    )
    return again


def _check_no_repeated_hour(table: Table, column: int, rows: Rows, local: Floats) -> None:
    """With no zone, an hour that is logged twice would lose half its samples."""
    steps = np.diff(local)
    direction = 1 if np.sign(steps).sum() >= 0 else -1
    back = np.flatnonzero((direction * steps < 0) & (np.abs(steps) <= 3600))
    suspects = [at for at in back + 1 if _autumn_night(local[at])] if len(back) < 50 else []
    # Sorted by local time, the two hours are dealt together, and only they have each time twice.
    twice = np.flatnonzero(steps == 0) + 1
    if 0 < len(twice) < 4000 and all(map(_autumn_night, local[twice])):
        suspects.append(twice[0])
    if suspects:
        cause = "is in an hour that comes twice, as when summer time ends."
        raise table.error(int(rows[suspects[0]]), column, cause, _give_zone(table))


def _autumn_night(local: float) -> bool:
    when = EPOCH + datetime.timedelta(seconds=float(local))
    return when.weekday() == 6 and when.hour <= 3 and when.month in (4, 10, 11)
