"""Failures on demand, with a common cause.

This is the beta-factor model. A unit fails with the chance q. The share β of that is a cause which
takes every unit of its kind in the building; the rest strikes each unit by itself.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.special import bdtrc

from plant.base.arrays import Array
from scenarios.studies.risk.strata import RareEvent

# What is likelier than the first turns up often enough by itself. What is less likely than the
# second shares the stratum before it. Between them, each is this many times rarer than the last.
_ORDINARY, _NEGLIGIBLE, _STEP = 0.05, 1e-5, 3.0


@dataclass(frozen=True, eq=False)
class Group:
    """Units of one kind. Their ranks run from a common cause, through all failing, to none."""

    name: str
    noun: str
    """One unit, as in "generator"."""
    units: Array
    """Their names, shaped (building, unit)."""
    chance: float
    common: float

    @cached_property
    def _common_cause_chance(self) -> float:
        """The chance of a common cause in one building."""
        return self.chance * self.common * (self.units.shape[1] > 1)

    @cached_property
    def _independent_chance(self) -> float:
        """The chance that a unit fails by itself, which leaves its whole chance as it was given."""
        return (
            (self.chance - self._common_cause_chance) / (1 - self._common_cause_chance)
            if self._common_cause_chance < 1
            else 0.0
        )

    @cached_property
    def _edges(self) -> Array:
        """Ranks below item k have k failures or more. The last item bounds the common cause."""
        shock = 1 - (1 - self._common_cause_chance) ** len(self.units)
        count = self.units.size
        at_least = np.array([1.0, *bdtrc(np.arange(count), count, self._independent_chance), 0.0])
        return np.minimum(shock + (1 - shock) * at_least, 1.0)

    @property
    def has_common_cause(self) -> bool:
        """Whether a common-cause failure is possible."""
        return self._common_cause_chance > 0

    def rare_events(self) -> list[RareEvent]:
        """The numbers of failures that deserve runs of their own."""
        edges, count = self._edges, self.units.size
        tails = edges - edges[-1]
        firsts: list[int] = []
        for k in range(1, count + 1):
            if firsts and tails[k] < _NEGLIGIBLE:
                break
            if 0 < tails[k] <= (tails[firsts[-1]] / _STEP if firsts else _ORDINARY):
                firsts.append(k)
        found = [
            RareEvent(self.name, self._words(k, after), float(edges[after]), float(edges[k]))
            for k, after in pairwise([*firsts, count + 1])
        ]
        label = f"every {self.noun} fails from one cause"
        return found + [RareEvent(self.name, label, 0.0, float(edges[-1]))] * self.has_common_cause

    def _words(self, first: int, after: int) -> str:
        if after == 2:
            return f"{'the' if self.units.size == 1 else '1'} {self.noun} fails"
        last = " or more" if after > self.units.size else f" to {after - 1}"
        nouns = self.noun + ("es" if self.noun.endswith("ch") else "s")
        return f"{first}{last * (after > first + 1)} {nouns} fail"

    def draw(self, rank: float, random: np.random.Generator) -> tuple[list[str], bool]:
        """The units that fail, and whether any do so from a common cause."""
        buildings = len(self.units)
        if rank >= self._edges[-1]:
            count = int((rank < self._edges[1:-1]).sum())
            return sorted(random.permutation(self.units.ravel())[:count]), False
        # Given that some building is hit: which is the first, and then each after it freely.
        odds = (1 - self._common_cause_chance) ** np.arange(buildings)
        first = random.choice(buildings, p=odds / odds.sum())
        hit = (random.random(buildings) < self._common_cause_chance) & (
            np.arange(buildings) > first
        )
        hit[first] = True
        failed = hit[:, None] | (random.random(self.units.shape) < self._independent_chance)
        return sorted(self.units[failed]), True
