"""The units of an expression's values, and what arithmetic does to them."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from plant.base import units
from plant.base.errors import InputError, quoted


class Unit(NamedTuple):
    """Powers of the base units. A temperature and a condition are marked, as neither scales."""

    powers: tuple[tuple[str, int], ...] = ()
    mark: str = ""

    def times(self, other: Unit, power: int = 1) -> Unit:
        """The unit of a product, or with a `power` of -1 of a quotient."""
        total = Counter(dict(self.powers))
        total.update({base: power * n for base, n in other.powers})
        return Unit(tuple(sorted(each for each in total.items() if each[1])))

    @property
    def noun(self) -> str:
        """Its name in a message."""
        if self in (CONDITION, NUMBER):
            return "a condition" if self.mark else "a number or a percentage"
        bases = " ".join(base if n == 1 else f"{base}^{n}" for base, n in self.powers)
        return dimension.noun if (dimension := _DIMENSIONS.get(self)) else f"a quantity in {bases}"


NUMBER, CONDITION = Unit(), Unit((), "condition")
TEMPERATURE, DIFFERENCE, TIME = Unit((("K", 1),), "level"), Unit((("K", 1),)), Unit((("s", 1),))
_DERIVED = {"": NUMBER, "1": NUMBER, "degC": TEMPERATURE}
_DERIVED |= {"W": Unit((("J", 1), ("s", -1))), "Pa": Unit((("J", 1), ("m3", -1)))}


def unit_of(dimension: units.Dimension) -> Unit:
    """The unit of a point or a key."""
    unit, *divisors = (_DERIVED.get(w, Unit(((w, 1),))) for w in dimension.base.split("/"))
    for divisor in divisors:
        unit = unit.times(divisor, -1)
    return unit


_SIMPLE = (
    *(units.SHARE, units.TIME, units.POWER, units.DIFFERENCE),
    *(units.PRESSURE, units.VOLUME, units.FLOW),
)
_DIMENSIONS = {unit_of(each): each for each in (*_SIMPLE, units.TEMPERATURE)}


def read_quantity(number: float, symbol: str) -> dict[Unit, float]:
    """What a number with a unit may mean, in SI. "9 degF" is a temperature or a difference."""
    value, unit = number, NUMBER
    for place, word in enumerate(symbol.split("/") if symbol else ()):
        size, of_word = _read_word(word)
        value = value / size if place else value * size
        unit = unit.times(of_word, -1 if place else 1)
    if unit == DIFFERENCE and symbol.lower() not in ("k", "kelvin"):
        with suppress(InputError):
            return {
                TEMPERATURE: units.parse(f"{number!r} {symbol}", units.TEMPERATURE),
                unit: value,
            }
    return {unit: value}


def _read_word(word: str) -> tuple[float, Unit]:
    for dimension in _SIMPLE if word[:1].isalpha() or word[:1] in ("%", "°", "º") else ():
        with suppress(InputError):
            return units.parse(f"1 {word}", dimension), unit_of(dimension)
    fix = 'Write it like "40%", "27 degC", "5 K", "80 L/min" or "2 %/K", with spaces round + - * /.'
    raise InputError(f"{quoted(word)} is not a unit that is known here.", fix)


def shown(value: float, dimension: units.Dimension) -> str:
    """A value in SI, as the log gives it."""
    if value != value:
        return "unknown"
    number, symbol = units.to_shown(value, dimension), dimension.si.replace("degC", "°C")
    digits = f"{number:,.0f}" if abs(number) >= 1000 else f"{round(number, 6) + 0.0:.4g}"
    return digits + (symbol if symbol in ("", "%") else f" {symbol}")
