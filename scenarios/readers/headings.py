"""Split a column's heading into a name and a unit."""

from __future__ import annotations

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from plant.base.units import plain_text
from scenarios.readers.unit_names import TIME_UNITS, UNIT, is_known, unit_name

_BRACKETS = re.compile(r"\s*[\[(]\s*(?:in )?([^\[\]()]*?)\s*[\])]")
_WORD = re.compile(
    rf"(?:^|[\s_/,.\[(]|(?=[%°℃℉]))(?:in[ _](?!w|h))?({UNIT.pattern})(?![^\s_/,.\])])", re.I
)
_DIVISOR = re.compile(rf"(?: ?/ ?|[ _]per[ _])(?:{UNIT.pattern}|rt|tr|m2|sq ?ft)(?![^\W_])", re.I)
_CAMEL_CASE = re.compile(
    r"((?<=[a-z])(?:KW|Kw|MW|Watts|[MUN]s(?:ec)?|Millis|Micros|Nanos|Sec|Seconds|Min|Minutes|Hours)"
    r"|(?i:(?<=time|tamp)(?:ms|[mun]sec)))$"
)
_LETTER = re.compile(r"(?i:temp|bulb|dew|^ts?\d*(?= ?\(.\)$)).*?([ _]\(?([CFcfK])\)?|\(([CFK])\))$")
_ALSO_WORDS = ("bar", "Pa", "VA", "hp", "MiB", "GiB")  # a lobby's bar, a heat pump
_TIME_NAME = re.compile(
    r"(local|utc|gmt|unix|epoch|elapsed|sample|sim|simulation|excel|log|record|event|reading"
    r"|measurement|interval|start|end|intervalstart|intervalend|period|system|source)?"
    r"(t|ts|times?|timestamps?|timestring|date|datetime|datetimestamp|dateandtime|timedate|elapsed"
    r"|epoch|zeit|uhrzeit|zeitstempel|zeitpunkt|datum|datumzeit|datumuhrzeit|fecha|hora|fechahora"
    r"|heure|dateheure|horodatage|tijd|tid|时间|時間|日期|日時|lastchanged|lastupdated|createdat"
    r"|recordedat|valid|when|tstamp|stamp)"
    r"(utc|gmt|local|elapsed|unix|epoch|[ecmp][sd]t|ces?t)?[\d+:]*"
)
_THING = (
    r"gpu|point|tag|host|device|node|rack|sensor|object|entity|equipment|asset|meter|channel|var"
    r"|variable|signal|metric|series|trend|log|datapoint|datasource|source|parameter|field|item"
)
_KEY = re.compile(
    rf"({_THING})?(index|id|uuid|name|path|serial|namepathreference)|{_THING}|pcibusid|datenpunkt"
)
_TIME_FORMAT = re.compile(
    r"[dmy]{1,4}([-/.][dmy]{1,4}){2}|[hm]{1,2}:[ms]{2}(:ss)?|yyyymmdd", re.IGNORECASE
)


class Heading(NamedTuple):
    text: str  # as written
    name: str  # without the unit
    unit: str  # as `unit_name` gives it, or empty
    hint: str  # lower case, with the units row: where to look for a format such as dd/mm/yyyy
    is_time: bool
    unit_in_name: bool = False  # the unit is only a word of the name, as in "kW_CH1"

    @property
    def key(self) -> str:
        """Its name in lower case, with nothing but letters and digits."""
        return re.sub(r"[\W_]", "", self.name.lower())

    @property
    def is_key(self) -> bool:
        """Whether it says that its column tells points apart, as "GPU ID" and "Tag" do."""
        return _KEY.fullmatch(self.key) is not None

    @property
    def may_be_temperature(self) -> bool:
        """Whether it is a mere "T", "Ts" or "T101", which is the time only if nothing else is."""
        return bool(re.fullmatch(r"t_?s?[\W\d_]*", _BRACKETS.sub("", self.name), re.IGNORECASE))


def is_unit(cell: str) -> bool:
    """Whether a cell would belong in a row of units."""
    cell = cell.strip("[]()# ")
    return is_known(cell) or bool(_TIME_FORMAT.match(cell)) or cell == "TS"


def tidy_name(text: str) -> str:
    """A name on one line, with single spaces, and with nothing that a terminal would act on."""
    text = unicodedata.normalize("NFC", text)
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())


@lru_cache(maxsize=4096)
def parse_heading(text: str, below: str = "") -> Heading:
    """Read "power [kW]", "power_kw" and the like. `below` is the cell in the units row."""
    text, below = tidy_name(text), tidy_name(below)
    name, unit = split_unit(text[:200])
    plain = plain_text(text)
    if not unit and plain != text and (found := split_unit(plain[:200]))[1]:
        name, unit = found  # it is typed in full-width characters
    name = (name + text[200:]).strip(" _")
    bare = plain_text(name[:200])
    words = re.sub(r"[\s_/.,#<>&-]", "", _TIME_FORMAT.sub("", _BRACKETS.sub("", bare)))
    is_time = _TIME_NAME.fullmatch(words.lower()) is not None
    unit_in_name = unit.isalpha() and not re.search(
        rf"[\[(]\s*(in )?{unit}\s*[\])]|(, | in ){unit}$", plain
    )
    if unit_name(unit) in TIME_UNITS and not is_time:
        # "seconds" is a clock, but "Row D", "power_min" and "Pump Sec" are only names.
        is_time = len(unit) > 3 and not name
        if name and (unit_in_name or len(unit) == 1 or unit.lower() == "min") and "[" not in text:
            name, unit = text, ""
    elif unit and is_known(unit) and unit_name(unit) not in TIME_UNITS:
        is_time = False  # "T [°C]"
    if (stated := below.strip("[]() -–")) and (not unit or is_unit(stated)):
        unit, unit_in_name = stated, False
    hint = f"{plain} {below}".lower()
    return Heading(text, name or text, unit_name(unit), hint, is_time, unit_in_name and bool(unit))


def split_unit(text: str) -> tuple[str, str]:
    """A heading without what looks like its unit, and that unit as written."""
    for found in _BRACKETS.finditer(text):
        if UNIT.fullmatch(found[1]) or (found[0].strip()[0] == "[" and found[1] in ("C", "F", "K")):
            return text[: found.start()] + text[found.end() :], found[1]
    # Square brackets hold a unit even if it is not known here, unless they hold an index.
    found_last = re.search(r"(?<=.)\[\s*([^\[\]\d][^\[\]]{0,15}?)\s*\]$", text)
    if found_last and not _TIME_FORMAT.match(found_last[1]):
        return text[: found_last.start()], found_last[1]
    if found_at_end := _CAMEL_CASE.search(text):
        return text[: found_at_end.start()], found_at_end[1]
    # A unit of time among other words ("min power", "kW 15 min") gives way to any other.
    words = sorted(_WORD.finditer(text), key=lambda word: unit_name(word[1]) in TIME_UNITS)
    for word in words:
        if unit_name(word[1]) in _ALSO_WORDS and not re.search("pres|druck|dp", text, re.I):
            continue
        if unit_name(word[1]) not in TIME_UNITS and (divisor := _DIVISOR.match(text, word.end())):
            ratio = word[1] + divisor[0]  # such as kW/ton, which is neither kW nor tons
            return text, ratio if is_known(ratio) else ""
        if word.end() == len(text):
            return text[: word.start()].rstrip(" ,/"), word[1]
        if (
            word[1] == "%"
            or word[0] in ("(W", "[W")
            or (len(word[1]) > 1 and unit_name(word[1]) not in TIME_UNITS)
        ):
            return text, word[1]
    # After "Temp", a last letter in brackets or after an underscore is seldom a zone's name.
    if (letter := _LETTER.search(text)) and letter[1][-2] != " ":
        return text[: letter.start(1)], letter[2] or letter[3]
    return text, ""
