"""Units at the edges: text such as "66000 gal" in, and numbers in display units out.

Inside, everything is SI with temperatures in °C and shares as fractions of one.
"""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from plant.base.errors import InputError, quoted

if TYPE_CHECKING:
    import pint


@dataclass(frozen=True, eq=False)
class Dimension:
    """A kind of quantity: its name in a message, its unit inside, and those it is shown in."""

    noun: str
    base: str
    si: str
    us: str
    examples: tuple[str, ...]

    @cached_property
    def scale(self) -> float:
        """From the unit inside to that of the point list. They always share their zero."""
        return convert(1.0, self, self.base, self.si)

    @property
    def difference(self) -> Dimension:
        """The dimension of the difference between two such quantities."""
        return DIFFERENCE if self is TEMPERATURE else self


TEMPERATURE = Dimension("a temperature", "degC", "degC", "degF", ("20 degC", "68 degF"))
DIFFERENCE = Dimension("a temperature difference", "K", "K", "delta_degF", ("5 K", "9 degF"))
POWER = Dimension("a power", "W", "kW", "kW", ("132 kW", "600 ton"))
COOLING = Dimension("a power", "W", "kW", "ton", ("2100 kW", "600 ton"))
VOLUME = Dimension("a volume", "m3", "m3", "gal", ("250 m3", "66000 gal"))
AIR_VOLUME = Dimension("a volume", "m3", "m3", "ft3", ("20 m3", "700 ft3"))
LENGTH = Dimension("a length", "m", "m", "ft", ("39 m", "6 in"))
FLOW = Dimension("a flow", "m3/s", "L/s", "gpm", ("80 L/min", "21 gpm"))
AIRFLOW = Dimension("a flow", "m3/s", "L/s", "cfm", ("14 m3/s", "30000 cfm"))
PRESSURE = Dimension("a pressure", "Pa", "kPa", "psi", ("120 kPa", "17 psi"))
TIME = Dimension("a time", "s", "s", "s", ("30 s", "10 min"))
SHARE = Dimension("a share", "", "%", "%", ("80%", "0.8"))
HEAT_CAPACITY = Dimension("a heat capacity", "J/K", "kJ/K", "Btu/degF", ("150 kJ/K", "80 Btu/degF"))
RESISTANCE = Dimension("a thermal resistance", "K/W", "K/kW", "degF/kW", ("0.021 K/W",))
SHARE_PER_KELVIN = Dimension("a share per degree", "1/K", "%/K", "%/degF", ("1.25 %/K",))
SHARE_PER_TIME = Dimension("a rate", "1/s", "%/s", "%/s", ("10 %/min",))
NUMBER = Dimension("a plain number", "", "", "", ("1",))

# For naming what a wrong unit measures.
_RECOGNISED = (POWER, VOLUME, FLOW, PRESSURE, TIME, TEMPERATURE, HEAT_CAPACITY, SHARE)
_OTHER_NOUNS = {"m": "a length", "kg": "a mass", "J": "an energy", "m2": "an area"}

# What engineers write, in lower case, against what pint calls it. Left to itself pint reads
# "ton" as a mass, "C" as coulombs and "F" as farads.
_SPELLINGS = {
    spelling: unit
    for unit, spellings in {
        "degC": "c degc celsius",
        "degF": "f degf fahrenheit",
        "K": "k kelvin",
        "W": "w",
        "kW": "kw",
        "MW": "mw",
        "GW": "gw",
        "kVA": "kva",
        "MVA": "mva",
        "kJ": "kj",
        "refrigeration_ton": "ton tons tr rt",
        "Btu": "btu",
        "(Btu/hour)": "btuh",
        "(kBtu/hour)": "mbh",
        "meter": "m meter meters metre metres",
        "millimeter": "mm",
        "centimeter": "cm",
        "foot": "ft foot feet",
        "inch": "in inch inches",
        "(m**3)": "m3",
        "(m**2)": "m2",
        "(ft**3)": "ft3",
        "liter": "l liter liters litre litres",
        "gallon": "gal gals gallon gallons usgal",
        "(gallon/minute)": "gpm",
        "(liter/minute)": "lpm",
        "(liter/second)": "lps",
        "(ft**3/minute)": "cfm",
        "Pa": "pa",
        "kPa": "kpa",
        "bar": "bar",
        "psi": "psi psid",
        "foot_H2O": "fth2o ftwc",
        "inch_H2O_60F": "inh2o inwc inwg",
        "meter_H2O": "mh2o mwc",
        "second": "s sec secs second seconds",
        "minute": "min mins minute minutes",
        "hour": "h hr hrs hour hours",
        "day": "d day days",
        "percent": "% percent pct",
    }.items()
    for spelling in spellings.split()
}
_LOOKALIKES = str.maketrans("º˚−–’【】", "°°--'[]")
_QUANTITY = re.compile(r"([-+]?\.?\d(?:[\d,.']| (?=\d\d))*(?:[eE][-+]?\d{1,3})?)\s*(.*)", re.DOTALL)
# pint evaluates arithmetic, so it only ever sees one word, or one word over another.
_UNIT = re.compile(r"(?:[A-Za-z%][A-Za-z0-9_]{0,23}|1)(?:/[A-Za-z][A-Za-z0-9_]{0,23})?")


@cache
def _registry() -> pint.UnitRegistry[Any]:
    import pint  # a third of a second, which `twin --help` should not pay

    return pint.UnitRegistry()


@cache
def _unit(text: str, difference: bool = False) -> pint.Unit:
    """The pint unit for a spelling. Degrees in a ratio, or if asked, are a difference."""
    if not text:
        return _registry().dimensionless
    if not _UNIT.fullmatch(text):
        raise LookupError(text)
    words = [w if w == "mW" else _SPELLINGS.get(w.lower(), w) for w in text.split("/")]
    if difference or len(words) > 1:
        words = [f"delta_{w}" if w in ("degC", "degF") else w for w in words]
    try:
        return _registry().parse_units("/".join(words))
    except Exception as error:  # pint raises half a dozen kinds for a word it does not know
        raise LookupError(text) from error


@cache
def _line(source: str, target: str, difference: bool) -> tuple[float, float]:
    """The scale and offset that take a number from one unit to another."""
    zero, step = (
        _registry().Quantity(x, _unit(source, difference)).to(_unit(target, difference)).magnitude
        for x in (0.0, 1000.0)
    )
    return float(f"{(step - zero) / 1000:.13g}"), float(f"{zero:.13g}")


def convert(value: Any, dimension: Dimension, source: str, target: str) -> Any:
    """A number or an array, from one unit of `dimension` to another."""
    scale, offset = _line(source, target, dimension is not TEMPERATURE)
    return value * scale + offset if offset else value * scale


def to_shown(value: Any, dimension: Dimension) -> Any:
    """From the unit inside to the unit of the point list."""
    return value * dimension.scale


def from_shown(value: Any, dimension: Dimension) -> Any:
    """From the unit of the point list to the unit inside."""
    return value / dimension.scale


def plain_text(text: str) -> str:
    """Text with the usual digits, signs and brackets in place of those that look like them."""
    return unicodedata.normalize("NFKC", text.translate(_LOOKALIKES))


def parse(value: object, dimension: Dimension) -> float:
    """Read a quantity as a user wrote it, and return it in the unit inside."""
    return (_parse_text if isinstance(value, str) else _parse)(value, dimension)


def is_apparent(value: object) -> bool:
    """Whether a power is written in volt-amperes, and so still needs its power factor."""
    return bool(re.search(r"(?i)(va|volt_amperes?)\W*$", plain_text(str(value))))


def _parse(value: object, dimension: Dimension) -> float:
    fix = f"Write, for example, {' or '.join(map(quoted, dimension.examples))}."
    if value is None or isinstance(value, dict | list):
        found = "has no value" if value is None else "holds a list or a section"
        raise InputError(f"this {found}, and {dimension.noun} is needed.", fix)
    shown = quoted(value)
    text = plain_text(str(value)).strip()
    match = _QUANTITY.fullmatch(text) if len(text) < 80 else None
    if not match:
        raise InputError(f"{shown} is not a number, and {dimension.noun} is needed.", fix)
    number = _number(match[1].strip())
    unit = re.sub(r"\s|\^|\*\*|\.$", "", re.sub(r"°|degrees?\s", "deg", match[2]))
    if not unit and dimension.base:
        guesses = dict.fromkeys(example.split()[1] for example in dimension.examples)
        fix = f"Write, for example, {' or '.join(quoted(f'{text} {g}') for g in guesses)}."
        raise InputError(f"{shown} has no unit, and {dimension.noun} needs one.", fix)
    try:
        given = _unit(unit, dimension is not TEMPERATURE)
    except LookupError:
        raise InputError(f"{quoted(match[2])} is not a unit that is known here.", fix) from None
    wanted = _unit(dimension.base, dimension is not TEMPERATURE)
    # pint counts radians, bits and the like as pure numbers too.
    stray = given.dimensionless and unit and (dimension is NUMBER or str(given) != "percent")
    is_span = dimension is TEMPERATURE and "delta_" in str(given)
    if given.dimensionality != wanted.dimensionality or stray or is_span:
        noun = DIFFERENCE.noun if is_span else _noun(given)
        if dimension is PRESSURE and unit in ("ft", "m"):
            fix = f"For a head of water, write {quoted(f'{match[1].strip()} {unit}H2O')}."
        if dimension is POWER and unit == "A":
            fix = "Write it in kVA, which for three phases is amps × volts × 1.732 / 1000."
        raise InputError(f"{shown} is {noun}, and {dimension.noun} is needed.", fix)
    result = float(f"{convert(number, dimension, unit, dimension.base):.12g}")
    if not math.isfinite(result):
        raise InputError(f"{shown} is too large.", fix)
    return result


# Every case of a study reads the same few hundred defaults and ranges.
_parse_text = lru_cache(maxsize=2048)(_parse)


def _number(text: str) -> float:
    """A number with its separators, unless a comma could be either kind."""
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"the comma in {quoted(text)} could mark thousands or decimals.",
            f"Write {text.replace(',', '')} or {text.replace(',', '.')}.",
        )
    grouped = re.fullmatch(r"[-+]?[1-9]\d{0,2}([,.' ])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?", text)
    if grouped and (grouped[1] != "." or grouped[2] or grouped[3]):  # 1.500 is one and a half
        text = text.replace(grouped[1], "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{quoted(text)} is not a number.", "Write it like 1234.5.") from None


def _noun(unit: pint.Unit) -> str:
    nouns = {dimension.base: dimension.noun for dimension in _RECOGNISED} | _OTHER_NOUNS
    for base, noun in nouns.items():
        if _unit(base).dimensionality == unit.dimensionality and (base or str(unit) == "percent"):
            return noun
    return "another kind of quantity"
