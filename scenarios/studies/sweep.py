"""A sweep: one case for every combination of the values given for some keys."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from plant.errors import InputError
from scenarios.files.case import Case, Scenario, settings_of
from scenarios.files.document import Node
from scenarios.metrics import METRICS
from scenarios.results.files import header, write_inputs, write_table
from scenarios.results.outcome import Outcome

MAX_CASES = 10_000
_SIZED = ("pumps.flow", "air.capacity", "power.generators.rating", "power.ups.rating")


@dataclass(frozen=True)
class Sweep:
    """The cases of a sweep, all checked before any is run."""

    vary: dict[str, list[str]]
    combinations: list[tuple[str, ...]]
    cases: list[Case]

    @property
    def columns(self) -> list[str]:
        """The headings of sweep.csv."""
        return [*self.vary, "passed", "conclusive", "first_limit", *METRICS]

    def rows(self, outcomes: Sequence[Outcome]) -> list[list[object]]:
        """Its rows."""
        return [
            [
                *values,
                o.passed,
                o.conclusive,
                o.first_limit and o.first_limit.name,
                *o.metrics.values(),
            ]
            for values, o in zip(self.combinations, outcomes, strict=True)
        ]

    def resized(self) -> list[str]:
        """The keys left at auto, if the design load that they follow is among what is varied."""
        sizing = ("layout", "racks", "network", "cdus", "air", "primary.supply_temp", "overrides")
        counts = ("pumps.count", "power.generators.count", "chillers.count", "chillers.capacity")
        spec = self.cases[0].site.spec
        if not any(name.startswith(sizing + counts) for name in self.vary):
            return []
        return [name for name in _SIZED if spec.lookup(name) is None]

    def write(self, outcomes: Sequence[Outcome], folder: Path) -> None:
        """Write the table, the values varied, and the first case's inputs."""
        write_inputs(self.cases[0], folder)
        about = json.dumps(header() | {"vary": self.vary}, indent=2)
        (folder / "sweep.json").write_text(about + "\n", encoding="utf-8")
        write_table(folder / "sweep.csv", self.columns, self.rows(outcomes))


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
    cases = [
        scenario.case(
            [*settings, *settings_of(dict(zip(texts, values, strict=True)), place)], allow_code
        )
        for values in combinations
    ]
    return Sweep(texts, combinations, cases)
