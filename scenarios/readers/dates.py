"""Written dates, times and time zones, parsed without choosing between possible meanings."""

from __future__ import annotations

import datetime
import re
import unicodedata
import zoneinfo
from functools import cache
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted, suggest
from scenarios.readers.series import Floats

# Not from `calendar`, whose names follow the machine's locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
MONTH_PATTERN = "|".join(name[:3] for name in MONTHS)
# How they begin in German, French, Spanish, Italian, Portuguese and Dutch, where that differs.
_FOREIGN_MONTHS = (
    *("jan ene gen", "feb fev", "mar mrz mrt maa", "apr avr abr", "mai mayo mag mei"),
    *("jun juin giu", "jul juil lug", "aug aou ago", "sep set", "oct okt ott out", "nov"),
    "dec dez dic",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(星期|周|週)[一二三四五六天]?")
_AM, _PM = "上午|午前|오전", "下午|午後|오후"
AM_PM = re.compile(rf"[ap]\.? ?m\.?|{_AM}|{_PM}", re.IGNORECASE)
_ASIAN_AM_PM = re.compile(rf" ?(?:({_AM})|{_PM}) ?(\d[\d:.]*)?")
_ZONE = (
    r"[a-z]{1,5}|(?:utc|gmt)? ?[+-]\d\d?(?::?\d\d)?(?: [a-z_]+| ?\[[\w/+-]+\]| \(.*\))?|z utc"
    r"|[a-z]+/[a-z_/-]+"
)
_CLOCK = re.compile(
    r"(?:^|(?<=\d)t|\bat |[ _]|(?<=\d)-(?=\d\d:\d\d:))(?P<hour>\d\d?)(?=:| ?[ap]\.? ?m)"
    r"(?::(?P<minute>[0-5]?\d)(?::(?P<second>[0-5]?\d(?:[.,]\d+|:\d{3})?))?)?"
    rf" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?P<zone>{_ZONE})?$"
)
# Other ways to write a stamp, each with the usual way.
_RESPELLINGS = [
    (r"^(\d{4})(\d\d)(\d\d)[t _-]?(\d\d)(\d\d)(\d\d)?(z|[+-]\d{4})?$", r"\1-\2-\3 \4:\5:\6\7"),
    (r"(\d:\d\d):(?=$|[z+-])", r"\1"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(?=[ t])", r"\1-\2-\3"),
    (r"^(\S{8,} )(\d\d?)[.h](\d\d)$", r"\1\2:\3"),
    (r"^(\S{8,}[ _])(\d\d?)[.-](\d\d)[.-](\d\d)\b", r"\1\2:\3:\4"),
    (r"^(.* \d\d?) (\d\d:\d\d:\d\d(?: [a-z]{3,4})?) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? (\S{8,})$", r"\2 \1"),
    (r"[年月년월]", "-"),
    (r"[日일]|\u0433\.", ""),  # the last is Russian for "year"
]
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d*|[\d.,]*[.,]\d{3}")
_HAS_PARTS = re.compile(r"\d[-/.: 年]|[-/ ]\d|\d{8}[Tt_]")
_HOUR = re.compile(rf"(({_AM}|{_PM}) ?)?\d\d?(:|\s?[ap])", re.IGNORECASE)
_ANY_LEAP_YEAR = 2000
DAY = 86400.0
EPOCH = datetime.datetime(1970, 1, 1)
# Hours from UTC, as North America, Europe and a few others mean these. IST has three meanings.
_SHORT_NAMES: dict[str, float] = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "bst": 1, "west": 1}
_SHORT_NAMES |= {"cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2, "eest": 3, "sast": 2, "msk": 3}
_SHORT_NAMES |= {"gst": 4, "sgt": 8, "hkt": 8, "awst": 8, "jst": 9, "kst": 9, "acst": 9.5}
_SHORT_NAMES |= {"acdt": 10.5, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "brt": -3}
_SHORT_NAMES |= {"ast": -4, "adt": -3, "est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7}
_SHORT_NAMES |= {"mdt": -6, "pst": -8, "pdt": -7, "akst": -9, "akdt": -8, "hst": -10}


class Stamp(NamedTuple):
    """A timestamp in three parts, of which the date and the zone may be empty."""

    date: str
    seconds: float  # since midnight
    zone: str


def with_am_pm_last(text: str) -> str:
    """A stamp with "AM" or "PM" behind its time, for the words that East Asia puts in front."""
    if text.isascii() or not (found := _ASIAN_AM_PM.search(text)):
        return text
    parts = (text[: found.start()], found[2], "AM" if found[1] else "PM")
    return " ".join(filter(None, parts)) + text[found.end() :]


def split_stamp(text: str) -> Stamp:
    """Separate the time of day from the date. With no valid time, all of `text` is the date."""
    text = " ".join(unicodedata.normalize("NFKC", with_am_pm_last(text[:100])).lower().split())
    if ":" not in text or not text.isascii() or not re.match(r"\d+[-/.]", text):
        for other, usual in _RESPELLINGS:
            text = re.sub(other, usual, text)
    if not (clock := _CLOCK.search(text)):
        return Stamp(text, 0.0, "")
    hour, half = int(clock["hour"]), clock["half"]
    rest = 60 * int(clock["minute"] or 0) + float(re.sub("[,:]", ".", clock["second"] or "0"))
    if 3600 * hour + rest > 86400 or (half and hour > (12 if half == "a" else 23)):
        return Stamp(text, 0.0, "")
    if half:
        hour = hour % 12 + 12 * (half == "p")
    return Stamp(text[: clock.start()].strip(" ,/-"), 3600 * hour + rest, clock["zone"] or "")


def _parts(date: str) -> list[str]:
    # Only accents and invisible marks go: a word in another script may be the one for "PM".
    letters = unicodedata.normalize("NFKD", date.lower())
    date = "".join(c for c in letters if unicodedata.category(c) not in ("Mn", "Cf"))
    date = re.sub(r"(?<=\d)(st|nd|rd|th)\b| de\b", "", _WEEKDAY.sub("", date))
    return re.findall(r"\d+|[a-z]+", date) if re.fullmatch(r"[a-z0-9 ,./-]{3,40}", date) else []


def has_year(date: str) -> bool:
    """Whether a date has all three parts."""
    return len(_parts(date)) == 3


def date_readings(text: str) -> dict[str, datetime.date]:
    """Every date that `text` can mean, by the order of its parts: "dmy", "mdy" or "ymd".

    A date without a year is placed in a leap year, so that 29 February exists.
    """
    if len(parts := _parts(text)) not in (2, 3):
        return {}
    readings = {}
    for order in ("dmy", "mdy", "ymd")[: len(parts)]:
        named = dict(zip(order, parts, strict=False))
        year, month, day = named.get("y", str(_ANY_LEAP_YEAR)), named["m"], named["d"]
        if len(year) not in (2, 4) or len(day) > 2:
            continue
        try:
            century = (1900 if int(year) >= 70 else 2000) * (len(year) == 2)
            readings[order] = datetime.date(int(year) + century, _month(month), int(day))
        except (ValueError, OverflowError):
            continue
    return readings


def midnight(date: datetime.date) -> float:
    """Seconds from 1970 to the start of a day."""
    return (date - EPOCH.date()).days * DAY


def read_moment(text: str) -> tuple[float | None, str]:
    """Seconds from 1970 to a typed date and time, or None if the day is unclear; and its zone."""
    stamp = split_stamp(text)
    days = set(date_readings(stamp.date).values()) if has_year(stamp.date) else set()
    return midnight(days.pop()) + stamp.seconds if len(days) == 1 else None, stamp.zone


def is_dated(cell: str) -> bool:
    """Whether a cell is a date, with or without a time, and cannot be a mere number."""
    if _NUMBER.fullmatch(cell) or not _HAS_PARTS.search(cell):
        return False
    stamp = split_stamp(cell)
    timed = stamp.date != cell.lower() and ":" in cell
    return (timed or has_year(stamp.date)) and bool(date_readings(stamp.date))


def is_time_of_day(cell: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return _HOUR.match(cell) is not None and not split_stamp(cell).date


def _month(text: str) -> int:
    for number, (name, others) in enumerate(zip(MONTHS, _FOREIGN_MONTHS, strict=True), start=1):
        if len(text) >= 3 and (
            name.lower().startswith(text) or text.startswith((*others.split(),))
        ):
            return number
    return int(text)


def offset_of(text: str) -> float | None:
    """Seconds from UTC, for an offset such as "-05:00" or a short name such as "CDT"."""
    text = text.lower().replace("−", "-")
    if found := re.match(r"(?:utc|gmt)? ?([+-])(\d\d??):?(\d\d)?(?!\d)", text):
        seconds = 3600 * int(found[2]) + 60 * int(found[3] or 0)
        possible = seconds <= 14 * 3600 and not seconds % 900
        return float(f"{found[1]}{seconds}") if possible else None
    hours = _SHORT_NAMES.get(text.partition(" ")[0])
    return None if hours is None else 3600.0 * hours


def offset_text(seconds: float) -> str:
    """An offset from UTC as ISO 8601 writes it."""
    hours, minutes = divmod(round(abs(seconds) / 60), 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


@cache
def all_zones() -> dict[str, str]:
    return {name.lower(): name for name in sorted(zoneinfo.available_timezones())}


@cache
def find_zone(name: str) -> datetime.tzinfo:
    """A zone by its IANA name in any case, or a fixed offset."""
    key = name.strip().lower().replace(" ", "_")
    fixed = re.fullmatch(r"(utc|gmt)?_?[+−-][\d:]+|utc|gmt|z", key)
    if fixed and (offset := offset_of(key.replace("_", ""))) is not None:
        return datetime.timezone(datetime.timedelta(seconds=offset))
    if key in _SHORT_NAMES and key not in ("cet", "eet", "wet"):
        raise InputError(
            f"{quoted(name)} does not say whether the clocks change in summer.",
            "Name the place, as in America/Chicago, or give a fixed offset, as in UTC-06:00.",
        )
    if key not in all_zones():
        cities = [zone for zone in all_zones().values() if "/" in zone]
        same = [zone for zone in cities if zone.lower().endswith(f"/{key}")]
        fix = suggest(name, same or cities)
        if not fix.startswith("Did"):
            fix = "Write one such as America/Chicago, Europe/Berlin, UTC or UTC-06:00."
        raise InputError(f"{quoted(name)} is not a time zone.", fix)
    return zoneinfo.ZoneInfo(all_zones()[key])


def as_datetime(seconds: float, zone: datetime.tzinfo | None = None) -> datetime.datetime:
    """Seconds from 1970 as the time in a zone, or else on the clock that they were read from."""
    when = EPOCH + datetime.timedelta(seconds=seconds)  # Windows has no `fromtimestamp` before 1970
    return when.replace(tzinfo=datetime.UTC).astimezone(zone) if zone else when


def utc_offset(zone: datetime.tzinfo, local: datetime.datetime) -> float:
    """A zone's offset from UTC [s] at a local time."""
    return (zone.utcoffset(local) or datetime.timedelta()).total_seconds()


def offsets_of_local(zone: datetime.tzinfo, local: Floats) -> tuple[Floats, Floats]:
    """The offsets that local times have: before a change of the clocks, and after it.

    The first is the larger in the hour that autumn repeats, and the smaller in the one that spring
    skips. At all other times they are equal.
    """

    def offsets(times: Floats, fold: int) -> Floats:
        minutes, which = np.unique(times // 60, return_inverse=True)
        moments = (as_datetime(60 * minute).replace(fold=fold) for minute in minutes.tolist())
        return np.array([utc_offset(zone, moment) for moment in moments])[which]

    # Only the days on which the clocks change need more than their two ends looked up.
    days = local // DAY * DAY
    before, after = offsets(days, 0), offsets(days + DAY, 1)
    changing = before != after
    before[changing], after[changing] = offsets(local[changing], 0), offsets(local[changing], 1)
    return before, after


def format_time(seconds: float, zone: datetime.tzinfo | None = None) -> str:
    """An instant as people write it, in a zone or on the clock that it was read from."""
    when = as_datetime(round(seconds), zone).replace(tzinfo=None)
    return when.isoformat(" ", "seconds" if when.second else "minutes")
