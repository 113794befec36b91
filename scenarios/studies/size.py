"""Find the value of one key at which a design stops passing a scenario."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from plant.base.errors import InputError
from scenarios.files.case import Case
from scenarios.metrics import METRICS
from scenarios.results.files import header, write_inputs, write_table
from scenarios.studies.batches import members_at_once
from scenarios.studies.keys import resized
from scenarios.studies.runner import Runner
from scenarios.studies.trial import Trial, TrialResult
from scenarios.studies.value_range import ValueRange

# Values a round. They depend on the site alone, so that the workers cannot change the answer.
_FEWEST, _MOST = 6, 16
_MOST_EDGES = 4

Status = Literal["found", "all_pass", "none_pass", "no_single_edge"]


class Tried(NamedTuple):
    """One value, its trial, and whether that meets the study's test."""

    value: Decimal
    trial: Trial
    result: TrialResult
    meets: bool


@dataclass(frozen=True)
class Sizing:
    """Every value that was tried, in rising order, and what follows from them."""

    range: ValueRange
    allow_throttling: bool
    tried: list[Tried]
    case: Case
    """That of the lowest value."""
    resized: list[str]
    """Keys left at auto that follow the one that is varied."""

    @property
    def edges(self) -> list[tuple[Tried, Tried]]:
        """Each pair of neighbours of which one passes: that one, and then the other."""
        return _edges(self.tried)

    @property
    def status(self) -> Status:
        """There is one answer only if exactly one end of the range passes."""
        if not self.edges:
            return "all_pass" if self.tried[0].meets else "none_pass"
        return "found" if self.tried[0].meets != self.tried[-1].meets else "no_single_edge"

    @property
    def answer(self) -> tuple[Tried, Tried] | None:
        """The edge beyond which every value that was tried passes."""
        return self.edges[0] if self.status == "found" else None

    @property
    def direction(self) -> Literal["smallest", "largest"] | None:
        """Which passing value the answer is."""
        return self.answer and ("largest" if self.tried[0].meets else "smallest")

    @property
    def stretches(self) -> list[tuple[Decimal, Decimal]]:
        """The first and last of each unbroken run of passing values."""
        groups = (list(g) for meets, g in itertools.groupby(self.tried, lambda t: t.meets) if meets)
        return [(group[0].value, group[-1].value) for group in groups]

    def write(self, sentence: str, folder: Path) -> None:
        """Write size.json and size.csv. With no answer, and so no runs to hold them, inputs too."""
        if not self.answer:
            write_inputs(self.case, folder)
        passing, failing = self.answer or (None, None)
        about = header() | {
            "answer": sentence,
            "key": self.range.key,
            "unit": self.range.unit,
            "passing": passing and _number(passing.value),
            "failing": failing and _number(failing.value),
            "direction": self.direction,
            "status": self.status,
            "monotonic": len(self.edges) <= 1,
            "passing_ranges": [list(map(_number, each)) for each in self.stretches],
            "range": [_number(self.range.low), _number(self.range.high)],
            "allow_throttling": self.allow_throttling,
            "passing_duration_s": passing and passing.result.duration,
            "failing_duration_s": failing and failing.result.duration,
            "failing_conclusive": failing and _is_decided(failing.result, self.allow_throttling),
            "resized": self.resized,
        }
        (folder / "size.json").write_text(json.dumps(about, indent=2) + "\n", encoding="utf-8")
        flags = ("passed", "conclusive", "throttled", "first_limit")
        write_table(
            folder / "size.csv",
            [self.range.key, "meets", *flags, "margin_k", "duration_s", *METRICS],
            (
                [
                    *(self.range.text(value), meets, *(getattr(result, flag) for flag in flags)),
                    *(result.margin, result.duration, *result.metrics.values()),
                ]
                for value, _, result, meets in self.tried
            ),
        )


def find_size(runner: Runner, values: ValueRange, allow_throttling: bool = False) -> Sizing:
    """Try values across the range, and then between those that disagree, until none is left."""
    if values.key in ("duration", "step", "seed", "record_every"):
        fix = 'Try its values with "twin sweep".'
        raise InputError("this is a setting of the run, not of the design.", fix, values.key)
    ends = [runner.case(_trial(values, value)) for value in (values.low, values.high)]
    many = min(max(members_at_once(ends[0]), _FEWEST), _MOST)
    if ends[0].site.points.shape != ends[1].site.points.shape:
        many = _FEWEST  # each count is an ensemble of its own
    tried: list[Tried] = []
    wanted = [values.low, *values.between(values.low, values.high, many - 1), values.high]
    for number in itertools.count(1):
        tried += _try(runner, values, wanted, allow_throttling, f"Round {number}")
        tried.sort(key=lambda each: each.value)
        gaps = (sorted((a.value, b.value)) for a, b in _edges(tried)[:_MOST_EDGES])
        if not (wanted := [v for low, high in gaps for v in values.between(low, high, many)]):
            break
    return Sizing(values, allow_throttling, tried, ends[0], resized([end.site for end in ends]))


def _trial(values: ValueRange, value: Decimal) -> Trial:
    return Trial({values.key: values.text(value)})


def _is_decided(result: TrialResult, allow_throttling: bool) -> bool:
    return result.conclusive or (result.held_back and not allow_throttling)


def _try(
    runner: Runner, values: ValueRange, wanted: list[Decimal], allow_throttling: bool, title: str
) -> list[Tried]:
    trials = [_trial(values, value) for value in wanted]
    results = runner.run(trials, title)
    return [
        Tried(value, trial, result, result.passed and (allow_throttling or not result.held_back))
        for value, trial, result in zip(wanted, trials, results, strict=True)
    ]


def _edges(tried: list[Tried]) -> list[tuple[Tried, Tried]]:
    """From the end of the range that passes."""
    ordered = tried if tried[0].meets or not tried[-1].meets else tried[::-1]
    return [
        (a, b) if a.meets else (b, a) for a, b in itertools.pairwise(ordered) if a.meets != b.meets
    ]


def _number(value: Decimal) -> float:
    return int(value) if value == int(value) else float(value)
