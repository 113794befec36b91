"""What the columns of a maker's selection table hold, by their headings."""

from __future__ import annotations

import re
from typing import NamedTuple

from plant.base.units import plain_text
from scenarios.readers.unit_names import is_known, unit_name

_NOT_ENTERING = (
    r"cond.*(leav|\bout\b|outlet|lwt|return)|(leav|outlet|return).*cond|condensing|saturat"
    r"|wet.?bulb|\bwb\b|(leaving|outlet) air|air (leav|out)"
)
# The first that matches decides. A column that matches none, or the first, is not read.
_ROLES = {
    "": r"flow|drop|reject|heating|plv|seer|sound|current|amps|\bthr\b|delta|rise"
    rf"|{_NOT_ENTERING}|cond.*capacity|suction|design|factor|recover|free.?cool|^pump|speed"
    r"|^(?!.*(load|cap|cool|duty|plr|percent))(?=.*%).*[a-z]",
    "model": r"model|^(unit|size|unit size)$",
    "kw_per_ton": r"kw ?(/|per) ?(tons?|tr|rt)\b",
    "cop": r"\bcop",
    "eer": r"\beer",
    "load": r"%|percent|part.?load|\bplr\b",
    "compressor": r"(excl|without).*fan|^(?!.*fan).*\bcomp(r|\b)",
    "fans": r"^(?!.*(total|unit|\binc|with|compr)).*\bfans?\b",
    "air": r"ambient|outdoor|outside|\b(air|oat|oadb|db)\b|dry.?bulb",
    "water": r"cond.*(water|fluid|liquid|ewt)|(water|fluid).*cond"
    r"|\b(ecd?wt|ecw|ce[wf]t|cws)\b|tower",
    "condenser": r"cond",
    "leaving": r"leaving|supply|outlet|\bout\b|set.?point|\b(e?l[wf]t|lch?wt?|chwst?)\b"
    r"|^chilled water( temp\w*)?$",
    "power": r"power|input|absorbed|electric|consum|compressor",
    "capacity": r"capacity|cooling|\bcap\b|duty|\bload\b|\btons?\b",
}
_TEMPERATURE = re.compile(
    r"(?<![\w.])([-+]?\d+(?:[.,]\d+)?) ?((?:°|deg(?:rees?)?\.? ?)?[CF]\b)?", re.I
)


class Column(NamedTuple):
    """`temp` is a temperature that is written in it, with its unit, as in "Capacity at 35 °C"."""

    role: str
    unit: str
    words: str
    temp: tuple[str, str] | None


def heading_of(text: str) -> Column:
    """Its role is empty if it is of no use."""
    text = plain_text(text).replace("_", " ")
    temp = temperature_in(text)
    rest = _TEMPERATURE.sub(" ", text) if temp else text
    bracketed = re.findall(r"[(\[]([^)\]]*)", rest)
    last = re.findall(
        r"(?i)(?:deg\w* )?[^\s,]+(?=\s*$)", re.sub(r"(?i)[(\[].*|\bat\s*$|@", "", rest)
    )
    unit = next((unit_name(each) for each in (*bracketed, *last) if is_known(each.strip())), "")
    words, usual = " ".join(rest.lower().split()), _usual(rest)
    # Where a heading has its own temperature, words such as "ambient" speak of that.
    roles = (r for r in _ROLES if not (temp and r in ("air", "water", "condenser", "leaving")))
    role = next((each for each in roles if re.search(_ROLES[each], usual)), None)
    if role is None and re.fullmatch(r"\W*((unit|total) )?kw\W*(at)?", words):
        role = "power"
    return Column(role or "", unit, words, temp)


def temperature_in(text: str) -> tuple[str, str] | None:
    """The digits of a temperature within some text, and its unit if it has one."""
    found = _TEMPERATURE.search(plain_text(text))
    return (found[1], unit_name(found[2] or "")) if found else None


def condenser_in(text: str) -> str:
    """Whether some text speaks of "air" or of condenser "water", if of either."""
    return next((r for r in ("air", "water") if re.search(_ROLES[r], _usual(text))), "")


def is_entering(text: str) -> bool:
    """False if it names a temperature of the condenser other than that of what enters it."""
    return not re.search(_NOT_ENTERING, _usual(text))


def _usual(text: str) -> str:
    return " ".join(text.lower().split()).replace("cooling water", "condenser water")
