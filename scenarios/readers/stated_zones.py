"""The zone that a log states for all its times, in their heading or in a title."""

from __future__ import annotations

import datetime
import re
import zoneinfo

from plant.base.errors import InputError, quoted
from scenarios.readers.table import Table
from scenarios.readers.zones import all_zones, offset_of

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


def stated_zone(table: Table, column: int, given: datetime.tzinfo | None) -> datetime.tzinfo | None:
    """None if the file states no zone, or leaves it to the one that the user has `given`."""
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
    return sorted((zone.utcoffset(day) or datetime.timedelta()).total_seconds() for day in _SEASONS)
