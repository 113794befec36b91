"""From local times to instants: the zone that a log states, and the hour that autumn repeats."""

from __future__ import annotations

import datetime
import re
import zoneinfo
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.cells import Cells, Rows
from scenarios.readers.dates import (
    DAY,
    all_zones,
    as_datetime,
    find_zone,
    format_time,
    offset_of,
    offset_text,
    offsets_of_local,
    utc_offset,
)
from scenarios.readers.series import Floats
from scenarios.readers.table import Table
from scenarios.readers.times import Times

_IN_TITLE = re.compile(r"(?:time ?zone|zeitzone)[\s:=]+(\S.*)", re.IGNORECASE)
_OFFSET = re.compile(r"(?<![a-z])(?:utc|gmt)(?: ?[+−-]\d\d?(?::?\d\d)?)?(?![a-z])|^[+-]\d[\d:]*$")
_SHORT = re.compile(r"(?<![a-z])([ecmp][sd]t|ces?t)\b")
# As Windows lists them. The offset is that of winter, whatever the season of the log.
_LABEL = re.compile(r"\((utc|gmt) ?[+−-][\d:]+\) *[^\W\d_]{3}|(standard|daylight) time")
_REGIONS = {
    "America/New_York": r"eastern time|^et$",
    "America/Chicago": r"central time|^ct$",
    "America/Denver": r"mountain time|^mt$",
    "America/Los_Angeles": r"pacific time|^pt$",
    "America/Phoenix": r"arizona",
}
_SEASONS = (datetime.datetime(2025, 1, 15), datetime.datetime(2025, 7, 15))
_CONTINENTS = ("Africa/", "America/", "Asia/", "Australia/", "Europe/", "Pacific/")
_NO_ZONE = ("", "h", "hr", "hrs", "uhr", "uur", "local", "lt")


def stated_zone(table: Table, column: int, given: datetime.tzinfo | None) -> datetime.tzinfo | None:
    """The time zone that a file states. None if there is none, or it is left to the one `given`."""
    hint, left = table.headings[column].hint, table.headings[max(column - 1, 0)]
    titles = (_IN_TITLE.search(" ".join(row.filled)) for row in table.header.titles)
    texts = [f"{hint} {left.hint}" if left.key == "date" else hint]
    texts += [found[1][:200].lower() for found in titles if found]
    for text in texts:
        if zone := _zone_in(table, text, given):
            if given and str(given) != str(zone):
                table.notes.append(f"Its times are in {zone}, as the file itself says.")
            return zone
    if len(texts) > 1:
        used = f"its times were taken to be in {given}" if given else "that does not settle it"
        table.notes.append(f"A title gives the zone as {quoted(texts[1])}; {used}.")
    return None


def _zone_in(table: Table, text: str, given: datetime.tzinfo | None) -> datetime.tzinfo | None:
    found = _OFFSET.search(text)
    offset = offset_of(found[0]) if found else None
    if place := place_in(text):
        # Only the user can know that a logger stays on the offset in its label all year.
        fixed = isinstance(given, datetime.timezone) and offset in _offsets(given)
        return given if fixed else place
    if _LABEL.search(text) and "universal" not in text:
        if given and offset in (None, _offsets(given)[0]):
            table.notes.append(f"The zone {quoted(text.strip(), 80)} was taken to be {given}.")
            return given
        if found and not table.options.elapsed_only:
            key = "timezone:" if table.options.in_scenario else "--timezone"
            raise InputError(
                f"{quoted(text.strip(), 80)} does not say whether the clocks change in summer.",
                f"Give {key} with a place that has this offset, or {found[0].upper()} if they "
                "never do.",
            )
    # "CDT" may be no more than the zone on the day of the export.
    if offset is None and (short := _SHORT.search(text)):
        names = [given.tzname(day) for day in _SEASONS] if given else []
        if short[0].upper() in names or isinstance(given, datetime.timezone):
            return given
        offset = offset_of(short[0])
        table.notes.append(f"All times were taken as {short[0].upper()}, as the file says.")
    return None if offset is None else datetime.timezone(datetime.timedelta(seconds=offset))


def place_in(text: str) -> datetime.tzinfo | None:
    """The zone in lower-case text: by its IANA name, or by a region or city that has its offset."""
    zones = all_zones()
    for name in re.findall(r"[a-z]+/[\w/+-]+", text):
        if name in zones:
            return zoneinfo.ZoneInfo(zones[name])
    found = _OFFSET.search(text)
    abroad = re.search("mexico|austral", text)
    names = [name for name, words in _REGIONS.items() if re.search(words, text) and not abroad]
    if found:
        words = f" {' '.join(re.findall('[a-z]+', text))} "
        names += [
            name
            for key, name in zones.items()
            if name.startswith(_CONTINENTS) and f" {key.split('/')[-1].replace('_', ' ')} " in words
        ]
    places = map(zoneinfo.ZoneInfo, names)
    return next((p for p in places if not found or offset_of(found[0]) in _offsets(p)), None)


def _offsets(zone: datetime.tzinfo) -> list[float]:
    """A zone's offsets from UTC [s]: that of winter, then that of summer."""
    return sorted(utc_offset(zone, day) for day in _SEASONS)


class Timeline(NamedTuple):
    """Some rows in order of time."""

    rows: Rows
    time: Floats
    repeats: bool
    on_grid: bool


class Clock(NamedTuple):
    """A table's times, with all that can be settled before its rows are dealt to points."""

    times: Times
    zone: datetime.tzinfo | None  # that of the rows that are still `local`
    local: np.ndarray
    timelines: dict[int, Timeline]  # kept for the other points that have the same rows


def read_zones(table: Table, times: Times) -> Clock:
    """Take each row's stated offset off its time. What a file states beats the user's zone."""
    local = ~np.isnan(times.seconds) & (times.kind == "local")
    if not local.any():
        return Clock(times, None, local, {})
    given = find_zone(table.options.timezone) if table.options.timezone else None
    zone, seconds = stated_zone(table, times.column, given) or given, times.seconds.copy()
    zones = (times.zones or Cells([""], np.zeros(len(local), np.intp))).take(slice(None))
    if sum(name.startswith(("+", "-")) for name in zones.texts) > 6:
        fix = "If each is a period, as in 12:00-12:15, export only its start or its end."
        raise table.error(0, times.column, "has an offset that changes from row to row.", fix)
    for code, name in enumerate(zones.texts):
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
        return Clock(times, None, local, {})
    return Clock(times._replace(seconds=seconds, kind="utc"), zone, local, {})


def _offset(name: str, local: Floats, given: datetime.tzinfo | None, table: Table) -> float | None:
    """What a short name means: in the user's zone if it is used there, as CST is in China."""
    if name.isalpha() and given:
        for fold in (0, 1):
            when = as_datetime(float(np.median(local))).replace(fold=fold)
            if (given.tzname(when) or "").lower() == name:
                return utc_offset(given, when)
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
    when = format_time(local.min() // 3600 * 3600)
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
    """Refuse an hour that is logged twice with no time zone: half its samples would be lost."""
    steps = np.diff(local)
    direction = 1 if np.sign(steps).sum() >= 0 else -1
    back = np.flatnonzero((direction * steps < 0) & (np.abs(steps) <= 3600))
    suspects = [at for at in back + 1 if _is_autumn_changeover(local[at])] if len(back) < 50 else []
    # Sorted by local time, the two hours are dealt together, and only they have each time twice.
    twice = np.flatnonzero(steps == 0) + 1
    if 0 < len(twice) < 4000 and all(map(_is_autumn_changeover, local[twice])):
        suspects.append(twice[0])
    if suspects:
        cause = "is in an hour that comes twice, as when summer time ends."
        raise table.error(int(rows[suspects[0]]), column, cause, _give_zone(table))


def _is_autumn_changeover(local: float) -> bool:
    when = as_datetime(float(local))
    return when.weekday() == 6 and when.hour <= 3 and when.month in (4, 10, 11)
