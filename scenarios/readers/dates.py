"""Take one written date and time apart, without choosing between its possible meanings."""

from __future__ import annotations

import datetime
import re
from typing import NamedTuple

# Not from `calendar`, whose names follow the machine's locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b")
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|\bat |[ _])(?P<hour>\d\d?)(?=:| ?[ap]\.?m)"
    r"(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z]{1,4}|(?:utc|gmt)?[+-]\d\d?(?::?\d\d)?)?$"
)
_ANY_LEAP_YEAR = 2000


class Stamp(NamedTuple):
    """A timestamp in three parts, of which the date and the zone may be empty."""

    date: str
    seconds: float  # since midnight
    zone: str


def split_stamp(text: str) -> Stamp:
    """Separate the time of day from the date. With no valid time, all of `text` is the date."""
    text = " ".join(text.lower().split())
    if not (clock := _CLOCK.search(text)):
        return Stamp(text, 0.0, "")
    hour, half = int(clock["hour"]), clock["half"]
    rest = 60 * int(clock["minute"] or 0) + float((clock["second"] or "0").replace(",", "."))
    if 3600 * hour + rest > 86400 or (half and hour > 12):
        return Stamp(text, 0.0, "")
    if half:
        hour = hour % 12 + 12 * (half == "p")
    return Stamp(text[: clock.start()].strip(" ,"), 3600 * hour + rest, clock["zone"] or "")


def date_readings(text: str) -> dict[str, datetime.date]:
    """Every date that `text` can mean, by the order of its parts: "dmy", "mdy" or "ymd".

    A date without a year is placed in a leap year, so that 29 February exists.
    """
    text = re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", _WEEKDAY.sub("", text.lower()))
    parts = re.findall(r"\d+|[a-z]+", text)
    if len(parts) not in (2, 3) or not re.fullmatch(r"[a-z0-9 ,./-]{3,40}", text):
        return {}
    readings = {}
    for order in ("dmy", "mdy", "ymd")[: len(parts)]:
        named = dict(zip(order, parts, strict=False))
        year, month, day = named.get("y", str(_ANY_LEAP_YEAR)), named["m"], named["d"]
        if len(year) not in (2, 4) or len(day) > 2:
            continue
        try:
            full_year = int(year) + 2000 * (len(year) == 2)
            readings[order] = datetime.date(full_year, _month(month), int(day))
        except (ValueError, OverflowError):
            continue
    return readings


def _month(text: str) -> int:
    for number, name in enumerate(MONTHS, start=1):
        if len(text) >= 3 and name.lower().startswith(text):
            return number
    return int(text)
