"""A sweep: one case for every combination of the values given for some keys."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plant.base.errors import InputError
from scenarios.case import Case, Scenario, settings_of
from scenarios.files.document import Node
from scenarios.metrics import METRICS
from scenarios.results.files import finite, write_inputs, write_json, write_table
from scenarios.studies.keys import resized
from scenarios.studies.trial import Trial, TrialResult

MAX_CASES = 10_000


@dataclass(frozen=True)
class Sweep:
    """The cases of a sweep, all checked before any is run."""

    vary: dict[str, list[str]]
    combinations: list[tuple[str, ...]]
    case: Case
    """The first."""
    resized: list[str]
    """The keys left at auto whose sizes follow what is varied."""

    @property
    def shape(self) -> tuple[int, ...]:
        """How many values each key has."""
        return tuple(map(len, self.vary.values()))

    @property
    def trials(self) -> list[Trial]:
        """One for each combination."""
        return [Trial(dict(zip(self.vary, values, strict=True))) for values in self.combinations]

    @property
    def columns(self) -> list[str]:
        """The headings of sweep.csv."""
        return [*self.vary, "passed", "conclusive", "first_limit", *METRICS, "outcome", "margin_k"]

    def rows(self, results: Iterable[TrialResult]) -> list[list[object]]:
        """The rows of sweep.csv, one for each case."""
        return [
            [
                *values,
                r.passed,
                r.conclusive,
                r.first_limit,
                *r.metrics.values(),
                r.kind,
                finite(r.margin),
            ]
            for values, r in zip(self.combinations, results, strict=True)
        ]

    def write(self, results: Iterable[TrialResult], folder: Path) -> None:
        """Write the table, the values varied, and the first case's inputs."""
        write_inputs(self.case, folder)
        write_json(folder / "sweep.json", {"vary": self.vary})
        write_table(folder / "sweep.csv", self.columns, self.rows(results))


def plan_sweep(
    scenario: Scenario,
    settings: Sequence[Node],
    vary: Mapping[str, Sequence[object]],
    place: str,
    allow_code: bool,
) -> Sweep:
    """The last key varies fastest. `place` is what messages call `vary`."""
    for name, given in vary.items() or [("", ())]:
        if isinstance(given, str) or len(given) == 0:
            fix = 'Give a key and a list of values, as in tanks.volume and "200 m3", "250 m3".'
            raise InputError("there are no values to try.", fix, name).at(place)
    texts = {
        name: [str(Node.of(value, "").plain()) for value in given] for name, given in vary.items()
    }
    if (total := math.prod(map(len, texts.values()))) > MAX_CASES:
        cause = f"that is {total:,} cases, and the limit is {MAX_CASES:,}."
        raise InputError(cause, "Give fewer values.", place)
    combinations = list(itertools.product(*texts.values()))
    first, last = combinations[0], combinations[-1]
    # The first case, and those that differ from it by one key's last value.
    corners = {first, *((*first[:i], value, *first[i + 1 :]) for i, value in enumerate(last))}
    cases = []
    for values in combinations:
        own = settings_of(dict(zip(texts, values, strict=True)), place)
        case = scenario.case([*settings, *own], allow_code)
        cases += [case] * (values in corners)
    return Sweep(texts, combinations, cases[0], resized([case.site for case in cases]))
