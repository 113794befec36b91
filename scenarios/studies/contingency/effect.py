"""What a failure did, against the same run without it."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Literal, NamedTuple

from scenarios.studies.trial import TrialResult

Verdict = Literal["fails", "undecided", "local", "throttles", "passes"]
VERDICTS: tuple[Verdict, ...] = ("fails", "undecided", "local", "throttles", "passes")
"""From worst to best."""

# The order of a sum changes a result by less than this.
ROUNDING = 1e-6


@dataclass(frozen=True, slots=True)
class Effect:
    """One run, with its look-ahead. Sets of racks are bits, with the site's first rack lowest."""

    passed: bool
    failed_checks: tuple[str, ...]
    fails_the_plant: bool
    """One of those is not a check of racks or rows."""
    unsettled: tuple[str, ...]
    ran: float
    """[s]."""
    margins: tuple[float, ...]
    margin_of_rest: float | None
    """The least margin [K] of the racks that stayed on and within the limits."""
    down: int
    hot: int
    held_back: bool
    harmed_in_run: int
    lost_gpu_hours: float
    first_limit_s: float | None
    min_tank_charge_pct: float
    """These four are over the study's duration, which is the same for every row."""
    brief: tuple[str, str]
    """The verdict of `twin run`, in SI and in US units."""

    @classmethod
    def of(cls, result: TrialResult) -> Effect:
        """A study of pairs holds very many, so it keeps no more than it uses."""
        more, metrics = result.measured, result.metrics
        return cls(
            passed=result.passed,
            failed_checks=tuple(map(sys.intern, result.failed_checks)),
            fails_the_plant=more["fails_the_plant"],
            unsettled=tuple(map(sys.intern, result.unsettled)),
            ran=result.duration,
            margins=tuple(result.margins.values()),
            margin_of_rest=more["margin_of_rest"],
            down=int(more["down"], 16),
            hot=int(more["hot"], 16),
            held_back=result.held_back,
            harmed_in_run=int(more["harmed_in_run"], 16),
            lost_gpu_hours=more["lost"],
            first_limit_s=metrics["first_limit_s"],
            min_tank_charge_pct=metrics["min_tank_charge_pct"] or 0.0,
            brief=(sys.intern(result.brief["si"]), sys.intern(result.brief["us"])),
        )

    @property
    def margin(self) -> float:
        """The least margin [K] anywhere."""
        return min(self.margins, default=float("inf"))

    def harm(self, base: Effect) -> int:
        """The racks that it stopped or took past a limit, and the baseline did not."""
        return (self.down & ~base.down) | (self.hot & ~base.hot)

    def is_just_as(self, other: Effect) -> bool:
        """Whether nothing but rounding tells them apart."""

        def numbers(e: Effect) -> tuple[float, ...]:
            return (*e.margins, e.lost_gpu_hours, e.min_tank_charge_pct)

        def facts(e: Effect) -> tuple[object, ...]:
            return e.failed_checks, e.unsettled, e.down, e.hot, e.held_back

        apart = (abs(a - b) for a, b in zip(numbers(self), numbers(other), strict=True))
        return facts(self) == facts(other) and max(apart) < ROUNDING


class Finding(NamedTuple):
    """A run, and the baseline's."""

    verdict: Verdict
    effect: Effect
    base: Effect

    @property
    def harm(self) -> int:
        """The racks that it stopped or took past a limit."""
        return self.effect.harm(self.base)

    @property
    def harmed_in_run(self) -> int:
        """How many of those it had harmed by the end of the study's duration."""
        return (self.harm & self.effect.harmed_in_run).bit_count()


def judge(effect: Effect, base: Effect, own: int, building: int) -> Verdict:
    """`own` are the racks that it may take with it by design, and a `building` has that many."""
    harm = effect.harm(base)
    if harm & ~own or takes_a_building(harm, building) or effect.fails_the_plant:
        return "fails"
    local = harm or (own and effect.failed_checks == ("networks_lost",))
    if effect.failed_checks and not local:
        return "fails"
    if effect.unsettled:
        return "undecided"
    if local:
        return "local"
    costs = effect.lost_gpu_hours > base.lost_gpu_hours + ROUNDING or not base.held_back
    return "throttles" if effect.held_back and costs else "passes"


def takes_a_building(racks: int, building: int) -> bool:
    """Whether they include every rack of a building that has that many."""
    whole = 2**building - 1
    firsts = range(0, racks.bit_length(), building or 1)
    return any(racks >> first & whole == whole for first in firsts)
