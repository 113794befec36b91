"""An uncertain quantity, as a file gives it. Its keys say which distribution it is."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.base.spec import Key, bounded
from plant.base.wording import System, figure, show
from scenarios.files.document import Node

_FORMS = {
    "uniform": ("low", "high"),
    "triangular": ("low", "likely", "high"),
    "normal": ("mean", "sd"),
    "lognormal": ("median", "p95"),
}
_FIX = (
    "Write one value, a list of equally likely values, {low, high}, {low, likely, high}, "
    "{mean, sd} or {median, p95}."
)
_Z95 = float(ndtri(0.95))


@dataclass(frozen=True)
class Distribution:
    """Its numbers are in the unit inside. It is cut off at the ends of its key's range."""

    form: str
    numbers: tuple[float, ...]
    dimension: units.Dimension
    least: float
    most: float
    whole: bool = False

    @property
    def varies(self) -> bool:
        """Whether two draws can differ."""
        return self.at(0.0) != self.at(1.0)

    def quantiles(self, below: Array) -> Array:
        """The values that have these shares of the distribution below them."""
        if self.form == "list":
            count = len(self.numbers)
            return np.sort(self.numbers)[np.minimum((below * count).astype(int), count - 1)]
        if self.form == "uniform":
            low, high = self.numbers
            return low + (high - low) * below
        if self.form == "triangular":
            low, likely, high = self.numbers
            rising = low + np.sqrt(below * (high - low) * (likely - low))
            falling = high - np.sqrt((1 - below) * (high - low) * (high - likely))
            return np.where(below * (high - low) < likely - low, rising, falling)
        (middle, spread), ends = self.numbers, np.array([self.least, self.most])
        if self.form == "lognormal":
            middle, spread = math.log(middle), math.log(spread / middle) / _Z95
            ends = np.log(np.maximum(ends, 1e-300))
        first, last = np.clip(ndtr((ends - middle) / spread), 1e-12, 1 - 1e-12)
        values = middle + spread * ndtri(first + (last - first) * below)
        return np.exp(values) if self.form == "lognormal" else values

    def at(self, below: float) -> float:
        """One quantile, rounded as a person would write it.

        Whole seconds also keep an ensemble's members in step, which is much quicker.
        """
        value = float(self.quantiles(np.array(below)))
        if self.whole or (self.dimension is units.TIME and value >= 10):
            value = round(value)
        elif self.form != "list":
            value = float(f"{value:.5g}")
        return min(max(value, self.least), self.most)

    def mean_above(self, floor: float) -> float:
        """The mean of the values that are above `floor`, or `floor` if there are none."""
        if self.form == "list":
            values, shares = np.array(self.numbers), np.ones(len(self.numbers))
        else:  # on a grid that is finest in the tails
            scores = np.linspace(-7, 7, 20_001)
            values, shares = self.quantiles(ndtr(scores)), np.exp(-0.5 * scores**2)
        above = values > floor
        return float(np.average(values[above], weights=shares[above])) if above.any() else floor

    def words(self, system: System) -> str:
        """What it is, for a report."""
        shown = [shown_as(each, self.dimension, system) for each in self.numbers]
        if self.form == "list":
            many = f"one of {len(shown)} values, " * (len(shown) > 1)
            ends = (shown_as(f(self.numbers), self.dimension, system) for f in (min, max))
            return many + " to ".join(dict.fromkeys(ends))
        if self.form == "normal":
            shown[1] = shown_as(self.numbers[1], self.dimension.difference, system)
        return {
            "uniform": "{0} to {1}, evenly",
            "triangular": "{0} to {2}, most likely {1}",
            "normal": "normal: mean {0}, standard deviation {1}",
            "lognormal": "lognormal: median {0}, and 1 in 20 above {1}",
        }[self.form].format(*shown)


def shown_as(value: float, dimension: units.Dimension, system: System) -> str:
    """A value as a report shows it."""
    return figure(value) if dimension is units.NUMBER else show(value, dimension, system)


def written(value: float, dimension: units.Dimension) -> str:
    """A value as a file gives it."""
    unit = dimension.si
    return f"{units.to_shown(value, dimension):.12g}{' ' * (unit not in ('%', ''))}{unit}"


def has_multiples(node: Node) -> bool:
    """Whether a value, or any within a distribution, is written as in "0.9x"."""
    if isinstance(node.value, dict | list):
        parts = node.value.values() if isinstance(node.value, dict) else node.value
        return any(isinstance(part.value, str) and has_multiples(part) for part in parts)
    return str(node.value).strip().lower().endswith(("x", "×"))


def read_distribution(node: Node, name: str, key: Key, own: float | None = None) -> Distribution:
    """`own` is the site's value, if values may be given as multiples of it, such as "0.9x"."""
    dimension = key.dimension or units.NUMBER
    least, most = (
        default if end is None else units.parse(end, dimension)
        for end, default in ((key.low, -math.inf), (key.high, math.inf))
    )

    def number(item: Node, part: str = "") -> float:
        text = item.plain()
        with item.blamed(f"{name}.{part}".removesuffix(".")):
            if isinstance(text, str) and has_multiples(item):
                value = _multiple(text.strip(), dimension, own)
                return value if part in ("sd", "p95") else min(max(value, least), most)
            if units.is_apparent(text):
                raise InputError("this is an apparent power.", "Give it in kW, or as in 0.9x.")
            if part == "sd":
                return units.parse(text, dimension.difference)
            return bounded(text, dimension, key.low, key.high)

    if isinstance(node.value, dict):
        form = next((f for f, parts in _FORMS.items() if set(parts) == set(node.value)), "")
        if not form:
            given = quoted(", ".join(node.value))
            raise node.error(name, f"no distribution has the keys {given}.", _FIX)
        numbers = tuple(number(node.value[part], part) for part in _FORMS[form])
        if fault := _fault(form, numbers, dimension):
            raise node.error(name, *fault)
    elif node.value:
        items = node.value if isinstance(node.value, list) else [node]
        form, numbers = "list", tuple(map(number, items))
    else:
        raise node.error(name, "this has no value.", _FIX)
    if form == "uniform" and key.dimension is None:  # so that rounding gives the ends their share
        form, numbers = "list", tuple(map(float, range(round(numbers[0]), round(numbers[1]) + 1)))
    return Distribution(form, numbers, dimension, least, most, whole=key.dimension is None)


def _multiple(text: str, dimension: units.Dimension, own: float | None) -> float:
    if own is None or dimension is units.TEMPERATURE:
        fix = f"Write, for example, {quoted(dimension.examples[0])}."
        raise InputError(f"{quoted(text)} is a multiple, and this key takes none.", fix)
    try:
        return own * bounded(text[:-1], units.NUMBER, 0, 1000)
    except InputError:
        fix = 'Write a number from 0 to 1000 and an x, such as "0.9x".'
        raise InputError(f"{quoted(text)} is not a multiple of the site's value.", fix) from None


def _fault(
    form: str, numbers: tuple[float, ...], dimension: units.Dimension
) -> tuple[str, str] | None:
    if form == "normal":
        return None if numbers[1] > 0 else ("sd is not above zero.", "Raise it, or give one value.")
    if form == "lognormal" and dimension is units.TEMPERATURE:
        return "a temperature cannot be lognormal.", "Write {mean, sd}."
    if form == "lognormal" and not 0 < numbers[0] < numbers[1]:
        return "median must be above zero, and p95 above that.", "p95 is what 1 in 20 exceed."
    if list(numbers) != sorted(numbers):
        return f"{', '.join(_FORMS[form])} are not in rising order.", "Put them in order."
    return None
