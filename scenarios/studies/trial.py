"""One run of a study, and what became of it, as plain data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from plant.base.wording import SYSTEMS, speaking
from scenarios.case import Kind
from scenarios.files.document import Node
from scenarios.results.outcome import Outcome
from scenarios.results.verdict import brief, kind_of

Measure = Callable[[Outcome], object]
"""A module-level function that gives, for a run that has ended, more to keep as JSON."""


@dataclass(frozen=True)
class Trial:
    """How one run differs from the study's scenario."""

    settings: Mapping[str, object] = field(default_factory=dict)
    """Dotted keys and their texts, as for `--set`."""
    events: Sequence[Mapping[str, object]] = ()
    """Added to the scenario's own, and written as they are."""
    seed: int | None = None
    """Of the sensors' noise. Without this, the scenario's."""

    def lasting(self, duration: float) -> Trial:
        """The same trial, run for `duration` [s]."""
        return replace(self, settings={**self.settings, "duration": f"{duration:.12g} s"})

    def layers(self, place: str, folder: Path) -> list[Node]:
        """A layer for each key. `place` is what messages call it; files are named from `folder`."""
        keys = [*self.settings.items(), ("events", list(self.events) or None), ("seed", self.seed)]
        return [Node.of({name: value}, place, folder) for name, value in keys if value is not None]


@dataclass(frozen=True, slots=True)
class TrialResult:
    """What a study keeps of a run. Names that `Outcome` has too mean the same.

    All is of the run with its look-ahead, but for `metrics`, which keep to its `duration`.
    """

    kind: Kind
    """The `outcome` of summary.json."""
    passed: bool
    conclusive: bool
    throttled: bool
    first_limit: str | None
    metrics: dict[str, float | None]
    final_metrics: dict[str, float | None]
    margins: dict[str, float]
    """For each of the site's limits, how far the worst value stayed inside it [K]."""
    failed_checks: list[str]
    unsteady: list[str]
    unsettled: list[str]
    first_unpowered_s: float | None
    first_network_lost_s: float | None
    racks_off: int
    racks_slowed: int
    losing: float
    duration: float
    """How long it was run for [s], with its look-ahead."""
    brief: dict[str, str]
    """The verdict in one line, in "si" and in "us" units."""
    measured: Any = None
    """What the study's own `Measure` gave."""

    @classmethod
    def of(cls, outcome: Outcome, measured: object = None) -> TrialResult:
        """The part of an outcome that is kept."""
        lines = {}
        for system in SYSTEMS:
            with speaking(system):
                lines[str(system)] = brief(outcome)
        final = outcome.final
        return cls(
            kind=kind_of(outcome),
            passed=outcome.passed,
            conclusive=outcome.conclusive,
            throttled=final.throttled,
            first_limit=final.first_limit.name if final.first_limit else None,
            metrics=outcome.metrics,
            final_metrics=final.metrics,
            margins={limit.name: float(limit.margin) for limit in final.limits},
            failed_checks=[check.name for check in final.broken],
            unsteady=list(final.unsteady),
            unsettled=list(final.unsettled),
            first_unpowered_s=final.first_unpowered_s,
            first_network_lost_s=final.first_network_lost_s,
            racks_off=final.racks_off,
            racks_slowed=final.racks_slowed,
            losing=final.losing,
            duration=final.end,
            brief=lines,
            measured=measured,
        )

    @property
    def margin(self) -> float:
        """The least of the margins [K]. Negative if a limit was crossed, inf if none applies."""
        return min(self.margins.values(), default=math.inf)

    @property
    def held_back(self) -> bool:
        """Whether a controller's cap, or the hardware's own slow-down, held a rack back."""
        return self.throttled or self.racks_slowed > 0
