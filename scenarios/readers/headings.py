"""Split a column's heading into a name and a unit."""

from __future__ import annotations

import re
from typing import NamedTuple

# Each unit as the readers name it, with a pattern for the ways that people write it.
_SPELLINGS = {
    "mW": r"(?-i:mW)|milliwatts?",
    "W": r"w|watts?",
    "kW": r"kw(e|th?)?|kilowatts?",
    "MW": r"mw(e|th?)?|megawatts?",
    "GW": r"gw",
    "%": r"%|pct|percent(age)?",
    "ms": r"ms|msecs?|millis(econds?)?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"d|days?",
}
# Recognised only so that they are not taken for part of a name, and their values for a load.
_OTHER = (
    r"[°º] ?[cf]|℃|℉|deg ?[cf]|[kmg]?w[ ·-]?h|kw/ton|[km]?var?|[km]?btu(/hr?|h)?|mbh|tons?|hp"
    r"|amps?|volts?|k?hz|[mg]hz|rpm|gpm|cfm|lpm|l/s|l/min|gal/min|m[3³]/[hs]|k?pa|psi|bar|[mg]i?b"
)
_UNIT = re.compile("|".join([*_SPELLINGS.values(), _OTHER]), re.IGNORECASE)
_TIME_UNITS = ("ms", "s", "min", "h", "d")
_BRACKETS = re.compile(r"\s*[\[(]\s*(?:in )?([^\[\]()]*?)\s*[\])]")
_WORD = re.compile(rf"(?:^|[\s_/,.\[(]|(?=%))(?:in[ _])?({_UNIT.pattern})(?![^\s_/,.\])])", re.I)
_CAMEL_CASE = re.compile(r"(?<=[a-z])(KW|Kw|MW|Watts|Ms|Sec|Seconds|Min|Minutes|Hours)$")
_TIME_NAME = re.compile(
    r"(local|utc|unix|epoch|elapsed|sample|sim|simulation|excel)?"
    r"(t|ts|time|timestamp|date|datetime|dateandtime|elapsed|epoch|zeit|uhrzeit|zeitstempel|datum)"
    r"(utc|gmt|local|elapsed)?"
)
_TIME_FORMAT = re.compile(r"[dmy]{1,4}([-/.][dmy]{1,4}){2}|[hm]{1,2}:[ms]{2}(:ss)?", re.IGNORECASE)


class Heading(NamedTuple):
    text: str  # as written
    name: str  # without the unit
    unit: str  # as `unit_name` gives it, or empty
    hint: str  # lower case, with the units row: where to look for a format such as dd/mm/yyyy
    is_time: bool


def unit_name(text: str) -> str:
    """The one name for a unit of power or time, however it is spelled. Other text is unchanged."""
    return next((u for u, spelt in _SPELLINGS.items() if re.fullmatch(spelt, text, re.I)), text)


def is_unit(cell: str) -> bool:
    """Whether a cell would belong in a row of units."""
    cell = cell.strip("[]() ")
    return bool(_UNIT.fullmatch(cell) or _TIME_FORMAT.match(cell))


def parse_heading(text: str, below: str = "") -> Heading:
    """Read "power [kW]", "power_kw" and the like. `below` is the cell in the units row."""
    text = " ".join(text.split())
    name, unit = split_unit(text[:200])
    name = (name + text[200:]).strip(" _")
    words = re.sub(r"[\s_/.#<>-]", "", _TIME_FORMAT.sub("", _BRACKETS.sub("", name[:200])))
    is_time = _TIME_NAME.fullmatch(words.lower()) is not None
    if unit_name(unit) in _TIME_UNITS and not is_time:
        # "seconds" is a clock, but "Row D" and "power_min" are only names.
        is_time = len(unit) > 3 and not name
        if name and not is_time and (len(unit) == 1 or unit.lower() == "min"):
            name, unit = text, ""
    if (stated := below.strip("[]() -–")) and (not unit or is_unit(stated)):
        unit = stated
    return Heading(text, name or text, unit_name(unit), f"{text} {below}".lower(), is_time)


def split_unit(text: str) -> tuple[str, str]:
    """A heading without what looks like its unit, and that unit as written."""
    for found in _BRACKETS.finditer(text):
        if _UNIT.fullmatch(found[1]):
            return text[: found.start()] + text[found.end() :], found[1]
    if found_at_end := _CAMEL_CASE.search(text):
        return text[: found_at_end.start()], found_at_end[1]
    # A unit of time among other words ("min power", "kW 15 min") gives way to any other.
    words = sorted(_WORD.finditer(text), key=lambda word: unit_name(word[1]) in _TIME_UNITS)
    for word in words:
        if word.end() == len(text):
            return text[: word.start()].rstrip(" ,/"), word[1]
        if (
            word[1] == "%"
            or word[0] in ("(W", "[W")
            or (len(word[1]) > 1 and unit_name(word[1]) not in _TIME_UNITS)
        ):
            return text, word[1]
    return text, ""
