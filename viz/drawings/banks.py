"""What is drawn inside a block: banks of like equipment, with their names, symbols and readings.

The SVG holds no values. An element that follows the plant has `data-live`: a JSON list of the
name of a function in viz/web/overview/sheet.js, and its arguments. Names leave out the building's
letter.
"""

from __future__ import annotations

import json
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from scenarios.results.naming import ranged
from viz.drawings.layout import Box
from viz.nouns import heading

PAD, LINE = 8, 16
_MOST_SYMBOLS, _MOST_TANKS, _LONGEST = 48, 8, 34
# The room for a value such as "12,345 gpm" or "≥ 319 of 320", and for a phrase.
_VALUE, _PHRASE, _SHORT_PHRASE = 76, 124, 88
_ROUND = ("pump", "evap_pump", "coil_pump", "generator", "tower", "dry_cooler")


class Reading(NamedTuple):
    """The "sum", "max", "min" or "tally" of some points."""

    label: str
    how: str
    points: Sequence[str]
    style: str = "number"


@dataclass
class Bank:
    """Units of one kind. It also shows the alarms of `also`, which may be units or alarms."""

    kind: str
    units: list[str]
    title: str
    notes: list[str] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    also: list[str] = field(default_factory=list)
    symbols: bool = False
    tally: str = ""
    """The point that says which of them count as on."""
    phrase: Sequence[object] = ()
    """The name of one in viz/web/overview/phrases.js, and its arguments."""


def named(kind: str, units: list[str], noun: str) -> Bank:
    """A bank under its units' own names, or under their noun if they have only their kind's."""
    words = heading(noun, len(units))
    if all(re.fullmatch(rf"\.?{kind}\d*", unit) for unit in units):
        return Bank(kind, units, words)
    names = ranged(unit.lstrip(".") for unit in units)
    return Bank(kind, units, textwrap.shorten(names, _LONGEST, placeholder=" …"), [words])


def text_width(text: str, size: float = 12, bold: bool = False) -> int:
    """No less than it takes in DejaVu Sans, which is the widest of the usual fonts."""
    widths = (" .,:;'iIjl", 0.33), ("frt-()", 0.42), ("mwMW%…", 1.0), ("ABCDGHKNOQRUVXZ", 0.78)
    ems = sum(next((w for some, w in widths if c in some), 0.64) for c in text)
    return math.ceil(ems * size * (1.14 if bold else 1))


def add(parent: Element, tag: str, style: str = "", live: object = None, **more: object) -> Element:
    """A child with that class. An underscore in an attribute's name is a hyphen."""
    given = {"class": style, "data-live": live and json.dumps(live, separators=(",", ":"))}
    attributes = {k: v for k, v in given.items() if v} | more
    return SubElement(parent, tag, {k.replace("_", "-"): str(v) for k, v in attributes.items()})


class Painter:
    """`indent` keeps a strip at the left of a block free."""

    def __init__(self, indent: int) -> None:
        self.indent = indent

    def size(self, banks: Sequence[Bank]) -> tuple[int, int]:
        """The width and height that a block of these needs."""
        width = max(map(self._width, banks)) + 2 * PAD + self.indent
        return width, self.draw(Element("g"), banks, Box(0, 0, width, 0))

    def _width(self, bank: Bank) -> int:
        count, needs = len(bank.units), [text_width(note, 11) for note in bank.notes]
        beside = 24 * bank.symbols if count == 1 else 0
        beside += (text_width(f"≥ {count} of {count}") + 6) * bool(bank.tally and count > 1)
        needs += [text_width(r.label) + _VALUE + 14 * (r.style == "large") for r in bank.readings]
        needs += [_phrase_width(bank)] * bool(bank.phrase)
        if bank.kind == "tank":
            needs.append(min(count, _MOST_TANKS) * (64 if count < 4 else 40) - 6)
        elif bank.symbols and 1 < count <= _MOST_SYMBOLS:
            needs.append(min(count, max(4, math.ceil(count / 3)), 8) * self._pitch(bank))
        return max(text_width(bank.title, bold=True) + beside, *needs, 40)

    @staticmethod
    def _pitch(bank: Bank) -> int:
        return 22 if len(bank.units) > 8 and bank.kind in _ROUND else 26

    def draw(self, parent: Element, banks: Sequence[Bank], box: Box) -> int:
        """Draw a block, and return its height."""
        frame, y = add(parent, "rect", "block", x=box.x, y=box.y, width=box.width, rx=6), box.y
        for bank in banks:
            group = add(parent, "g", "unit", ["stands", bank.units, bank.also])
            face = add(group, "rect", "face", x=box.x, y=y, width=box.width, rx=6)
            left, right = box.x + PAD + self.indent, box.x + box.width - PAD
            height = self._bank(parent, bank, left, right, y + 3) + 6 - y
            face.set("height", str(height))
            y += height
        frame.set("height", str(y - box.y))
        return y - box.y

    def _bank(self, parent: Element, bank: Bank, left: int, right: int, y: int) -> int:
        count = len(bank.units)
        if bank.title:
            add(parent, "text", "title", x=left, y=(y := y + LINE) - 2).text = bank.title
        if bank.symbols and count == 1:
            self._symbol(parent, bank.kind, bank.units[0], "", Box(right - 16, y - 14, 16, 16))
        elif bank.tally and count > 1:
            each = [f"{unit}.{bank.tally}" for unit in bank.units]
            add(parent, "text", "number end", ["reading", "tally", each], x=right, y=y - 2)
        for note in bank.notes:
            add(parent, "text", "quiet minor", x=left, y=(y := y + 14) - 2).text = note
        if bank.kind == "tank" and count <= _MOST_TANKS:
            y = self._tanks(parent, bank, left, right, y + 4)
        elif bank.symbols and 1 < count <= _MOST_SYMBOLS:
            y = self._symbols(parent, bank, left, right, y + 4)
        if bank.kind in ("ups", "cooling_ups"):
            charge, place = (
                f"{bank.units[0]}.charge",
                {"x": left, "y": y + 5, "height": 10, "rx": 2},
            )
            add(parent, "rect", "battery", width=40, **place)
            add(parent, "rect", "level", ["level", charge, 40], **place)
            y += LINE
            add(parent, "text", "number end", ["reading", "min", [charge]], x=right, y=y - 2)
        for label, how, points, style in bank.readings:
            y += LINE + 5 * (style == "large")
            add(parent, "text", "quiet", x=left, y=y - 2).text = label
            add(parent, "text", f"{style} end", ["reading", how, points], x=right, y=y - 2)
        if bank.phrase:
            add(parent, "text", "quiet", ["phrase", *bank.phrase], x=left, y=(y := y + LINE) - 2)
        return y

    def _symbols(self, parent: Element, bank: Bank, left: int, right: int, y: int) -> int:
        pitch, count = self._pitch(bank), len(bank.units)
        columns = math.ceil(count / math.ceil(count / ((right - left + 3) // pitch)))
        group = add(parent, "g", live=["roving", columns])
        for index, (unit, mark) in enumerate(zip(bank.units, _marks(bank.units), strict=True)):
            row, column = divmod(index, columns)
            place = Box(left + column * pitch, y + row * pitch, pitch - 3, pitch - 3)
            self._symbol(group, bank.kind, unit, mark, place)
        return y + math.ceil(count / columns) * pitch - 2

    @staticmethod
    def _symbol(parent: Element, kind: str, unit: str, mark: str, box: Box) -> None:
        x, y, size, _ = box
        group = add(add(parent, "g", "unit", ["stands", [unit], []]), "g", "symbol", ["look", unit])
        add(group, "rect", rx=size / 2 if kind in _ROUND else 3, **box._asdict())
        add(group, "path", d=f"M{x + 3} {y + size - 3}L{x + size - 3} {y + 3}")
        add(group, "text", x=x + size / 2, y=y + size / 2).text = mark

    def _tanks(self, parent: Element, bank: Bank, left: int, right: int, y: int) -> int:
        """Each is cut open, to show its layers."""
        pitch, height = min((right - left + 6) // len(bank.units), 76), 78
        start = (left + right + 6 - pitch * len(bank.units)) // 2
        row = add(parent, "g", live=["roving", 1])
        for index, unit in enumerate(bank.units):
            box = Box(start + index * pitch, y, pitch - 6, height)
            group = add(row, "g", "unit", ["stands", [unit], []])
            add(group, "rect", "tank", ["layers", unit], rx=9, **box._asdict())
            middle, half = box.x + box.width // 2, min(box.width // 2 - 1, 26)
            shown: list[tuple[int, str, list[object]]] = [(31, "title", ["phrase", "charge", unit])]
            if half >= 26:
                ends = (5, "temp_10"), (57, "temp_01")
                shown += [(top, "minor", ["reading", "min", [f"{unit}.{p}"]]) for top, p in ends]
            for top, style, live in shown:
                add(
                    group,
                    "rect",
                    "pill",
                    x=middle - half,
                    y=y + top,
                    width=2 * half,
                    height=16,
                    rx=8,
                )
                style = f"middle {style if half >= 26 else 'small'}"
                add(group, "text", style, live, x=middle, y=y + top + 12)
        return y + height + 1


def _phrase_width(bank: Bank) -> int:
    if bank.kind == "transfer_switch":
        return max(text_width(f"On {side}", bold=True) for side in ("utility", *bank.phrase[2:]))
    return _PHRASE if bank.kind in ("chiller", "tank", "primary", "secondary") else _SHORT_PHRASE


def _marks(units: list[str]) -> list[str]:
    """What tells each from the others, if that is short; or else its number."""
    stem = "".join(c[0] for c in takewhile(lambda c: len(set(c)) == 1, zip(*units, strict=False)))
    stem = stem.rstrip("0123456789")
    marks = [unit.removeprefix(stem).lstrip("0") or "0" for unit in units]
    return marks if max(map(len, marks)) <= 2 else [str(n + 1) for n in range(len(units))]
