"""Numbers as people read them, in SI or US units."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

from plant.base import units
from plant.base.units import Dimension

System = Literal["si", "us"]
SYSTEMS: tuple[System, ...] = ("si", "us")
_SPOKEN: ContextVar[System] = ContextVar("system", default="si")

_SYMBOLS = {"degC": "°C", "degF": "°F", "delta_degF": "°F", "m3": "m³", "ton": "tons"}
_SYMBOLS |= {"ft3": "ft³"}
_IN_TEXT = {
    "°C": units.TEMPERATURE,
    "K": units.DIFFERENCE,
    "L/s": units.FLOW,
    "kPa": units.PRESSURE,
    "m³": units.VOLUME,
}
# All but tab and line feed, and with those that change the direction of writing.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_QUANTITY = re.compile(rf"(?<![\w.])(-?\d[\d,]*(?:\.\d+)?) ({'|'.join(_IN_TEXT)})(?![\w/])")


def symbol(dimension: Dimension, system: System = "si") -> str:
    """The unit's symbol, as in an axis title."""
    unit = getattr(dimension, system)
    return _SYMBOLS.get(unit, unit.replace("degF", "°F"))


def in_system(value: Any, dimension: Dimension, system: System) -> Any:
    """Convert a number or an array from the unit of the point list to that of `symbol`."""
    return units.convert(value, dimension, dimension.si, getattr(dimension, system))


@contextmanager
def speaking(system: System) -> Iterator[None]:
    """Have `show` use this system in the block, in place of SI."""
    token = _SPOKEN.set(system)
    try:
        yield
    finally:
        _SPOKEN.reset(token)


def show(value: float, dimension: Dimension, system: System | None = None) -> str:
    """A value in the unit inside, as text with its unit."""
    system = system or _SPOKEN.get()
    if dimension is units.TIME:
        return span(value)
    number = units.convert(value, dimension, dimension.base, getattr(dimension, system))
    unit = symbol(dimension, system)
    if dimension in (units.TEMPERATURE, units.DIFFERENCE) and not 0 < abs(number) < 0.095:
        return f"{number:.1f} {unit}"
    if unit == "kW" and abs(number) >= 1e4:
        number, unit = number / 1e3, "MW"
    return f"{figure(number)}{'' if unit in ('%', '') else ' '}{unit}"


def figure(number: float) -> str:
    """Three significant figures, and never fewer than the whole part."""
    decimals = 2 - math.floor(math.log10(abs(number))) if abs(number) > 1e-6 else 0
    text = f"{number:,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text.replace("-0", "0")


def span(seconds: float) -> str:
    """A length of time: "45 s", "13 min 20 s", "2 h 5 min"."""
    if abs(seconds) < 60:
        return f"{figure(seconds) if abs(seconds) < 1 else f'{round(seconds, 1):g}'} s"
    minutes, rest = divmod(round(abs(seconds)), 60)
    parts = zip((*divmod(minutes, 60), rest), ("h", "min", "s"), strict=True)
    return ("-" if seconds < 0 else "") + " ".join(f"{n} {unit}" for n, unit in parts if n)


def count(number: int, noun: str) -> str:
    """A count with its noun: "1 rack", "7 racks"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    """Words as in a sentence: "pumps, fans and valves"."""
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def first_few(names: Sequence[str], most: int) -> str:
    """The first names of a list, and a count of the rest: "A011, A012 and 6 more"."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def aligned(rows: Sequence[Sequence[str]], text_columns: int | None = None) -> list[str]:
    """The lines of an indented table. Columns after the first `text_columns` are set right."""
    widths = [min(max(map(len, column)), 60) for column in zip(*rows, strict=True)]
    sides = "<" * (text_columns or len(widths)) + ">" * len(widths)
    return ["".join(map("  {:{}{}}".format, row, sides, widths)).rstrip() for row in rows]


def restate(sentence: str, system: System) -> str:
    """A sentence with its SI quantities in `system`.

    Logs are stored in SI, so that one run can be read in either system.
    """

    def swap(match: re.Match[str]) -> str:
        dimension = _IN_TEXT[match[2]]
        return show(units.from_shown(float(match[1].replace(",", "")), dimension), dimension, "us")

    return _QUANTITY.sub(swap, sentence) if system == "us" else sentence


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a terminal shows it and obeys none."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def as_cell(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    is_formula = re.match(r"\s*[-=+@]", text) and not re.fullmatch(r"[-+][\d.]+%?", text)
    return f"'{text}" if is_formula else text
