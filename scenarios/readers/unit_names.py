"""One name for each unit, however a building system spells it."""

from __future__ import annotations

import re
from functools import lru_cache

from plant.base.units import plain_text

# With what the degree sign becomes in a file that has been through the wrong encoding.
_DEGREES = r"(?:[°º˚?¡ø\ufffd]|Â°|deg(?:rees?)?\.?|grad)[ _-]?"
_PER = r"(?: ?/ ?|[ _-]?per[ _-]?)"
_HOUR, _MINUTE, _SECOND = r"h(?:r|our)?", r"min(?:ute)?", r"s(?:ec(?:ond)?)?"
_LITRES, _CUBIC = r"l(?:it(?:er|re)s?)?", r"(?:m\^?[3³]|cubic[ _-]?met(?:er|re)s)"
_WATER = r"[ ._-]?(?:h[2₂]o|w\.?[cg]\.?|of[ _-]?water)|/wc"

# The names are those that `plant.base.units` converts, where it knows the quantity.
_SPELLINGS = {
    "mW": r"(?-i:mW)|milliwatts?",
    "W": r"w|watts?",
    "kW": r"kw(?:e|th?)?|kilowatts?",
    "MW": r"mw(?:e|th)?|(?-i:MWt)|megawatts?",  # MWT is a mean water temperature
    "GW": r"gw",
    "%": r"% ?r[hf]|%|pct|percent(?:age)?(?:[ _-]?relative[ _-]?humidity)?",
    "ms": r"ms|msecs?|millis(?:econds?)?",
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?",
    "d": r"d|days?",
    "degC": rf"{_DEGREES}c(?:elsius)?|℃|celsius",
    "degF": rf"{_DEGREES}f(?:ahrenheit)?|℉|fahrenheit",
    "delta_degF": rf"(?:delta[ _-]?|δ){_DEGREES}f(?:ahrenheit)?",
    "K": rf"(?:delta[ _-]?|δ)?{_DEGREES}k(?:elvin)?|kelvin|(?:delta[ _-]?|δ){_DEGREES}c",
    "gpm": rf"(?:us ?)?gpm|(?:us[ _-]?)?gal(?:lons)?{_PER}{_MINUTE}",
    "L/s": rf"lps|{_LITRES}{_PER}{_SECOND}",
    "L/min": rf"lpm|{_LITRES}{_PER}{_MINUTE}",
    "L/h": rf"lph|{_LITRES}{_PER}{_HOUR}",
    "m3/h": rf"cmh|m3[_ ]?h|{_CUBIC}{_PER}{_HOUR}",
    "m3/s": rf"{_CUBIC}{_PER}{_SECOND}",
    "cfm": rf"cfm|(?:ft[3³]|cubic[ _-]?feet){_PER}{_MINUTE}",
    "m3": _CUBIC,
    "gal": r"(?:us[ _-]?)?gal(?:lons)?",
    "kg/s": r"kg/s",
    "Pa": r"pa|pascals?",
    "hPa": r"hpa|hectopascals?",
    "kPa": r"kpa|kilopascals?",
    "MPa": r"mpa",
    "bar": r"bar[gs]?",
    "mbar": r"mbar|millibars?",
    "psi": r"psi[dg]?|pounds[ _-]?force[ _-]?per[ _-]?square[ _-]?inch",
    "inH2O": rf"in(?:ch(?:es)?)?(?:{_WATER})",
    "ftH2O": rf"f(?:ee)?t(?:{_WATER})",
    "inHg": r"in ?hg",
    "ton": r"tons?(?:[ _-]?(?:of )?refrigeration)?|tonref|usrt",
    "Btu/h": rf"btus?{_PER}{_HOUR}|btuh",
    "kBtu/h": rf"(?:k|kilo[ _-]?)btus?{_PER}{_HOUR}|kbtuh|mbh",
    "MMBtu/h": rf"mmbtu{_PER}{_HOUR}",
    "hp": r"hp|horsepower",
    "Wh": r"w[ ·-]?h|watt[ _-]?hours",
    "kWh": r"kw[ ·-]?hr?|kilowatt[ _-]?hours",
    "MWh": r"mw[ ·-]?h|megawatt[ _-]?hours",
    "Btu": r"btus?",
    "kBtu": r"kbtus?",
    "kW/ton": rf"kw{_PER}(?:tons?|rt|tr)",
    "W/m2": r"w/m\^?[2²]",
    "m/s": r"m/s",
    "kVA": r"kva",
    "kvar": r"kvar",
    "VA": r"va",
    "A": r"amps?|amperes",
    "V": r"volts?",
    "Hz": r"hz|hertz",
    "MHz": r"mhz",
    "GHz": r"ghz",
    "rpm": r"rpm",
    "ppm": r"ppm",
    "MiB": r"mib",
    "GiB": r"gib",
    "us": r"(?-i:[uUμ]s)|[uμ]secs?|micros(?:econds?)?",  # uS is a conductance, and US a country
    "ns": r"(?-i:[nN]s)|nsecs?|nanos(?:econds?)?",
}
UNIT = re.compile("|".join(_SPELLINGS.values()), re.IGNORECASE)
TIME_UNITS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
# Units only where a unit is expected: in a heading they may as well name a hall or a phase.
_SHORT = {"c": "degC", "f": "degF", "k": "K", "a": "A", "v": "V", "tr": "ton", "rt": "ton"}
_NONE = re.compile(
    r"[-–—]*|no[ _-]?units?|none|n/?a|null|unitless|on ?/ ?off|off ?/ ?on|bool(?:ean)?|binary",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def unit_name(text: str) -> str:
    """The one name for a unit. Text that is no known unit is unchanged."""
    plain = plain_text(text).strip()
    if _NONE.fullmatch(plain):
        return ""
    known = (name for name, spelt in _SPELLINGS.items() if re.fullmatch(spelt, plain, re.I))
    return next(known, _SHORT.get(plain.lower(), text))


def bacnet_unit(code: int) -> str:
    """The one name for a unit that BACnet gives as a number."""
    from bacpypes3.basetypes import EngineeringUnits

    text = str(EngineeringUnits(code))
    if text.isdigit() or text == "tons":  # a maker's own code; or a mass, not refrigeration
        return f"BACnet unit {code}"
    return "dBA" if text == "decibelsA" else unit_name(text)


def is_known(text: str) -> bool:
    """Whether text, standing where a unit is expected, is one."""
    return len(text) < 60 and unit_name(text) in _SPELLINGS
