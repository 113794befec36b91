"""The block of addresses of each row and each piece of equipment that has a name of the user's own.

A name's last digits are its number, and the rest is its stem: `CH-2` is number 2 of `CH-`. Then

    block = (⌊blocks × fraction of Σ code(i) × √prime(i)⌋ + number) mod blocks

over the stem's characters, from the last. So a family's blocks are consecutive, and stems that
differ in one character, as `UPS-A` and `UPS-B` do, lie far apart. Nothing else in the site counts,
so nothing that is added can move a block. Names that meet are refused, until `plant.addresses`
gives one of them another block. None of the figures here may ever change.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from plant.base.errors import Faults, InputError, quoted, suggest

_PRIMES = [n for n in range(2, 600) if all(n % d for d in range(2, math.isqrt(n) + 1))]
_ROOTS = [math.isqrt(prime << 128) for prime in _PRIMES]  # with 64 binary places
_NUMBERED = re.compile(r"(.*?)(\d*)(\D*)", re.ASCII)
# The Modbus units that a short site leaves free, unless a building after A has over 32 rows.
_UNITS = [unit for unit in range(2, 248) if unit < 8 or unit > 215 or (unit > 15 and unit % 8 > 2)]
_REGISTERS = 64_000
_PLACE = "plant.addresses"
_MOST_TOLD = 10


class Space(NamedTuple):
    """So many `blocks`, each of `size` registers, which fill Modbus `units` in turn."""

    noun: str
    blocks: int
    size: int
    units: list[int]

    def start(self, block: int) -> tuple[int, int]:
        """A block's Modbus unit and first register."""
        unit, register = divmod(block * self.size, _REGISTERS)
        return self.units[unit], register


ROWS = Space("rows", 1600, 4000, _UNITS[:100])
EQUIPMENT = Space("equipment", 100_000, 40, _UNITS[100:])


class _Claim(NamedTuple):
    unit: int
    start: int
    end: int
    name: str
    space: Space


class Blocks:
    """Gives out blocks by name. `pins` are the site's `plant.addresses`."""

    def __init__(self, pins: Iterable[tuple[str, int]]) -> None:
        self._pins = dict(pins)
        self._families = {
            name: re.compile(r"(\d+)".join(map(re.escape, re.split("#+", name))))
            for name in self._pins
            if "#" in name
        }
        self._unused = dict.fromkeys(self._pins)
        self._names: set[str] = set()
        self._claims: list[_Claim] = []

    def pinned(self, name: str, space: Space) -> int | None:
        """The block that the site gives a name, by itself or as one of a family."""
        self._names.add(name)
        found = [(name, 0)] * (name in self._pins)
        for key, family in self._families.items():
            if numbered := family.fullmatch(name):
                found.append((key, int(numbered[1]) - 1))
        for key, _ in found:
            self._unused.pop(key, None)
            if self._pins[key] >= space.blocks:
                cause = f"there is no block {self._pins[key]} for {space.noun}."
                raise Faults(
                    [InputError(cause, f"Give 0 to {space.blocks - 1}.", f"{_PLACE}.{key}")]
                )
        return next(((self._pins[key] + step) % space.blocks for key, step in found), None)

    def block(self, name: str, space: Space) -> int:
        """A name's block."""
        if (pinned := self.pinned(name, space)) is not None:
            return pinned
        stem, number = _split(name)
        return ((_fraction(stem) * space.blocks >> 64) + number) % space.blocks

    def claim(self, name: str, space: Space, unit: int, start: int) -> tuple[int, int]:
        """Take the registers of one block, and return its unit and its start."""
        self._claims.append(_Claim(unit, start, start + space.size, name, space))
        return unit, start

    def check(self) -> None:
        """Refuse registers that have been claimed twice, and pins that name nothing."""
        faults = [
            InputError(
                f"{quoted(key)} is no row, and no equipment outside the rows.",
                suggest(key, sorted(self._names), "names"),
                f"{_PLACE}.{key}",
            )
            for key in self._unused
        ]
        clashes, last = defaultdict[tuple[str, str], list[tuple[_Claim, _Claim]]](list), None
        for claim in sorted(self._claims):
            if last and last.unit == claim.unit and claim.start < last.end:
                one, other = sorted((last, claim), key=lambda each: each.name)
                clashes[_split(one.name)[0], _split(other.name)[0]].append((one, other))
            if not last or (claim.unit, claim.end) > (last.unit, last.end):
                last = claim
        faults += [self._clash(pairs) for pairs in list(clashes.values())[:_MOST_TOLD]]
        if faults:
            raise Faults(faults)

    def _clash(self, pairs: list[tuple[_Claim, _Claim]]) -> InputError:
        """Its fix has free blocks for either side, which are then kept from later fixes."""
        (one, other), several = pairs[0], len(pairs) > 1
        cause = f"{one.name} and {other.name} would have the same BACnet or Modbus addresses"
        cause += f", as would {len(pairs) - 1} more of each family." if several else "."
        choices = []
        for claim in (one, other):
            name, size, (stem, _) = claim.name, 1, _split(claim.name)
            if several:
                name = re.sub(r"\d+(?=\D*$)", lambda digits: "#" * len(digits[0]), name)
                size = max(n for each, n in (_split(c.name) for c in self._claims) if each == stem)
            if (block := self._free(claim.space, size)) is not None:
                choices.append(f'"{name}: {block}"')
        if not choices:
            taken = f"Too few of the {one.space.blocks:,} blocks for {one.space.noun} are free."
            return InputError(
                cause, f"{taken} Pin them closer together, or split the site.", _PLACE
            )
        fix = f"Under {_PLACE}, move the one that is new: {' or '.join(choices)}."
        fix += (
            " That moves its whole family: to keep some of it, name the others one by one."
            * several
        )
        return InputError(cause, fix, _PLACE)

    def _free(self, space: Space, size: int) -> int | None:
        """Claim that many blocks in the middle of the longest run of free ones. Gives the first."""
        places = {unit: place for place, unit in enumerate(space.units)}
        taken = {
            (places[claim.unit] * _REGISTERS + register) // space.size
            for claim in self._claims
            if claim.unit in places
            for register in range(claim.start, claim.end, space.size)
        }
        low, high = max(pairwise([-1, *sorted(taken), space.blocks]), key=lambda g: g[1] - g[0])
        if high - low <= size:
            return None
        first = (low + high - size + 1) // 2
        for block in range(first, first + size):
            self.claim("", space, *space.start(block))
        return first


def _split(name: str) -> tuple[str, int]:
    """A stem and a number. Where the number is not at the end, the stem has `#` in its place."""
    before, digits, after = _NUMBERED.fullmatch(name).groups()  # type: ignore[union-attr]
    return before + "#" * bool(digits and after) + after, int(digits or 0)


@lru_cache(maxsize=4096)
def _fraction(stem: str) -> int:
    """Where a stem's family begins, out of 2⁶⁴."""
    return sum(ord(each) * root for each, root in zip(stem[::-1], _ROOTS, strict=False)) % 2**64
