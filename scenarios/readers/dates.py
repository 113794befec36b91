"""Take one written date and time apart, without choosing between its possible meanings."""

from __future__ import annotations

import datetime
import re
import unicodedata
from typing import NamedTuple

# Not from `calendar`, whose names follow the machine's locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
MONTH_PATTERN = "|".join(name[:3] for name in MONTHS)
# How they begin in German, French, Spanish, Italian, Portuguese and Dutch, where that differs.
_ABROAD = (
    *("jan ene gen", "feb fev", "mar mrz mrt maa", "apr avr abr", "mai mayo mag mei"),
    *("jun juin giu", "jul juil lug", "aug aou ago", "sep set", "oct okt ott out", "nov"),
    "dec dez dic",
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(星期|周|週)[一二三四五六天]?")
_AM, _PM = "上午|午前|오전", "下午|午後|오후"
HALF_DAY = re.compile(rf"[ap]\.? ?m\.?|{_AM}|{_PM}", re.IGNORECASE)
_HALF_ABROAD = re.compile(rf" ?(?:({_AM})|{_PM}) ?(\d[\d:.]*)?")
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
_PARTED = re.compile(r"\d[-/.: 年]|[-/ ]\d|\d{8}[Tt_]")
_HOUR = re.compile(rf"(({_AM}|{_PM}) ?)?\d\d?(:|\s?[ap])", re.IGNORECASE)
_ANY_LEAP_YEAR = 2000


class Stamp(NamedTuple):
    """A timestamp in three parts, of which the date and the zone may be empty."""

    date: str
    seconds: float  # since midnight
    zone: str


def half_day_last(text: str) -> str:
    """A stamp with "AM" or "PM" behind its time, for the words that East Asia puts in front."""
    if text.isascii() or not (found := _HALF_ABROAD.search(text)):
        return text
    parts = (text[: found.start()], found[2], "AM" if found[1] else "PM")
    return " ".join(filter(None, parts)) + text[found.end() :]


def split_stamp(text: str) -> Stamp:
    """Separate the time of day from the date. With no valid time, all of `text` is the date."""
    text = " ".join(unicodedata.normalize("NFKC", half_day_last(text[:100])).lower().split())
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


def is_dated(cell: str) -> bool:
    """Whether a cell is a date, with or without a time, and cannot be a mere number."""
    if _NUMBER.fullmatch(cell) or not _PARTED.search(cell):
        return False
    stamp = split_stamp(cell)
    timed = stamp.date != cell.lower() and ":" in cell
    return (timed or has_year(stamp.date)) and bool(date_readings(stamp.date))


def is_clock(cell: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return _HOUR.match(cell) is not None and not split_stamp(cell).date


def _month(text: str) -> int:
    for number, (name, others) in enumerate(zip(MONTHS, _ABROAD, strict=True), start=1):
        if len(text) >= 3 and (
            name.lower().startswith(text) or text.startswith((*others.split(),))
        ):
            return number
    return int(text)
