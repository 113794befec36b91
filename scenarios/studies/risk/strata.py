"""Stratified sampling, so that what happens once in a thousand outages is run many times.

Each input is drawn from a rank between 0 and 1, where 0 is its worst. Some ranges of rank are
rare: three generators fail, or the hour is among the hottest. An outage belongs to the stratum of
the rarest thing in it, or to the ordinary stratum if there is none. The inputs are independent, so
each stratum's chance is an exact product, and drawing within one is drawing each input by itself.

Runs are dealt to the strata in proportion to the square root of their chances, in an order that
does not depend on how many there will be.
"""

from __future__ import annotations

import heapq
import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Fewer in a stratum would give no variance.
LEAST_RUNS = 2


@dataclass(frozen=True)
class RareEvent:
    """A range of one input's ranks. Those of an input begin at 0, and leave no gap."""

    input: str
    label: str
    low: float
    high: float

    @property
    def chance(self) -> float:
        """Its marginal probability."""
        return self.high - self.low


@dataclass(frozen=True)
class Stratum:
    """The outages in which `rare_event` happens, and none of those that are `rarer`."""

    rare_event: RareEvent | None
    rarer: tuple[RareEvent, ...]

    @property
    def label(self) -> str:
        """What it is called in tables."""
        return self.rare_event.label if self.rare_event else "nothing rare"

    @property
    def chance(self) -> float:
        """The probability that an outage is in this stratum."""
        inputs = {each.input for each in (*self.rarer, self.rare_event) if each}
        return math.prod(sum(b - a for a, b in self._ranges(name)) for name in sorted(inputs))

    def rank(self, name: str, seed: int, index: int) -> float:
        """An input's rank in one run."""
        ranges = self._ranges(name)
        along = stream(name, seed, index).random() * sum(b - a for a, b in ranges)
        for low, high in ranges:
            if along < high - low:
                break
            along -= high - low
        return min(low + along, math.nextafter(high, 0))

    def _ranges(self, name: str) -> list[tuple[float, float]]:
        if self.rare_event and self.rare_event.input == name:
            return [(self.rare_event.low, self.rare_event.high)]
        barred = sorted((each.low, each.high) for each in self.rarer if each.input == name)
        edges = [0.0, *(edge for pair in barred for edge in pair), 1.0]
        return [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b > a]


def stream(name: str, seed: int, index: int) -> np.random.Generator:
    """A random stream for one input, so that two designs meet the same outages."""
    return np.random.default_rng([seed, index, zlib.crc32(name.encode())])


def stratify(rare_events: Sequence[RareEvent]) -> list[Stratum]:
    """Strata that hold every outage once, the ordinary one first."""
    rising = tuple(sorted(rare_events, key=lambda each: each.chance))
    strata = [Stratum(each, rising[:place]) for place, each in enumerate(rising)]
    return [each for each in (Stratum(None, rising), *strata[::-1]) if each.chance > 0]


def allocate(strata: Sequence[Stratum], runs: int) -> list[int]:
    """The stratum of each run: a few for all, and then to whichever is furthest behind."""
    shares = [math.sqrt(each.chance) for each in strata]
    dealt = [*range(len(strata))] * LEAST_RUNS
    due = [((LEAST_RUNS + 0.5) / share, place) for place, share in enumerate(shares)]
    heapq.heapify(due)
    while len(dealt) < runs:
        turn, place = due[0]
        heapq.heapreplace(due, (turn + 1 / shares[place], place))
        dealt.append(place)
    return dealt[:runs]
