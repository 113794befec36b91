"""The range that `twin size` searches, in the user's own unit, and the round values within it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal

from plant.base import units
from plant.base.errors import InputError, quoted, within
from plant.base.spec import Key
from scenarios.studies.keys import is_whole

_END = re.compile(r"([-+]?(?:\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})(?:[eE][-+]?\d)?)\s*([^\d\s.,].*)?")
_FIX = 'Write, for example, "tanks.volume=100..400 m3", with no commas in the numbers.'


@dataclass(frozen=True)
class ValueRange:
    """Values are decimals, so that what is reported is the very text that was run."""

    key: str
    low: Decimal
    high: Decimal
    unit: str
    finest: Decimal
    """The least step between values."""
    relative: bool
    """Whether values have three figures. A percentage of a temperature means nothing."""

    def text(self, value: Decimal) -> str:
        """A value with its unit, as `--set` takes it."""
        return f"{value.normalize() + 0:f}{' ' * (self.unit not in ('', '%'))}{self.unit}"

    def between(self, low: Decimal, high: Decimal, about: int) -> list[Decimal]:
        """Round values spread between two: `about` so many, or all if there are not many more."""

        def spread(number: int) -> list[Decimal]:
            even = (low + (high - low) * index / (number + 1) for index in range(1, number + 1))
            return sorted({value for value in map(self._rounded, even) if low < value < high})

        nearly_all = spread(3 * about)
        return nearly_all if len(nearly_all) <= 1.5 * about else spread(about)

    def _rounded(self, value: Decimal) -> Decimal:
        # Neighbours of three figures are never more than 1% apart.
        third_figure = Decimal(10) ** (value.adjusted() - 2) if value and self.relative else 0
        step = max(self.finest, Decimal(third_figure))
        return (value / step).to_integral_value() * step


def read_range(name: str, text: str, key: Key | None) -> ValueRange:
    """LOW..HIGH. A unit on one end is for both; of two units, the first is used."""
    with within(name):
        if key and key.dimension is None and not is_whole(key) and not name.startswith("events."):
            raise InputError(
                "this key does not hold a number.", 'Try its values with "twin sweep".'
            )
        ends = [_END.fullmatch(end.strip().replace("−", "-")) for end in text.split("..")]
        if len(ends) != 2 or not ends[0] or not ends[1] or "..." in text:
            raise InputError(f"{quoted(text)} is not LOW..HIGH.", _FIX)
        first, second = Decimal(ends[0][1]), Decimal(ends[1][1])
        unit, dimension = ends[0][2] or ends[1][2] or "", key.dimension if key else None
        if ends[1][2] not in (None, unit):
            if dimension:
                units.parse(ends[0][0], dimension)  # so that an error quotes what was typed
            second = _in_unit(ends[1][0], unit, dimension)
        low, high = sorted((first, second))
        if low == high:
            raise InputError(f"{quoted(text)} has both its ends the same.", _FIX)
    if dimension is units.TEMPERATURE:
        return ValueRange(name, low, high, unit, Decimal("0.1"), False)
    # Only near zero does the finest step matter, where three figures would never end.
    nearest = min(abs(low), abs(high)) if low * high > 0 else (high - low) / 1000
    finest = Decimal(1) if is_whole(key) else Decimal(10) ** (nearest.adjusted() - 2)
    return ValueRange(name, low, high, unit, finest, True)


def _in_unit(text: str, unit: str, dimension: units.Dimension | None) -> Decimal:
    if dimension is None:
        raise InputError("the two ends have different units.", "Give both in one unit.")
    zero, hundred = (units.parse(f"{number} {unit}", dimension) for number in (0, 100))
    return Decimal(f"{100 * (units.parse(text, dimension) - zero) / (hundred - zero):.6g}")
