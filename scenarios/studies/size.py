"""Find the value of one key at which a design stops passing a scenario."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Literal, NamedTuple

from plant.base import units
from plant.base.errors import InputError, quoted, within
from plant.base.spec import Key
from scenarios.case import Case
from scenarios.metrics import METRICS
from scenarios.results.files import finite, write_inputs, write_json, write_table
from scenarios.studies.batches import members_at_once
from scenarios.studies.keys import is_whole, resized
from scenarios.studies.runner import Runner
from scenarios.studies.trial import Trial, TrialResult

_END = re.compile(r"([-+]?(?:\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})(?:[eE][-+]?\d)?)\s*([^\d\s.,].*)?")
_FIX = 'Write, for example, "tanks.volume=100..400 m3", with no commas in the numbers.'
# Values a round. They depend on the site alone, so that the workers cannot change the answer.
_FEWEST, _MOST = 6, 16
_MOST_EDGES = 4
Status = Literal["found", "all_pass", "none_pass", "no_single_edge"]


@dataclass(frozen=True)
class ValueRange:
    """Values are decimals, so that what is reported is the very text that was run."""

    key: str
    low: Decimal
    high: Decimal
    unit: str
    finest: Decimal
    """The least step between values."""
    relative: bool
    """Whether values have three figures. A percentage of a temperature means nothing."""

    def text(self, value: Decimal) -> str:
        """A value with its unit, as `--set` takes it."""
        return f"{value.normalize() + 0:f}{' ' * (self.unit not in ('', '%'))}{self.unit}"

    def between(self, low: Decimal, high: Decimal, about: int) -> list[Decimal]:
        """Round values spread between two: `about` so many, or all if there are not many more."""

        def spread(number: int) -> list[Decimal]:
            even = (low + (high - low) * index / (number + 1) for index in range(1, number + 1))
            return sorted({value for value in map(self._rounded, even) if low < value < high})

        nearly_all = spread(3 * about)
        return nearly_all if len(nearly_all) <= 1.5 * about else spread(about)

    def _rounded(self, value: Decimal) -> Decimal:
        # Neighbours of three figures are never more than 1% apart.
        third_figure = Decimal(10) ** (value.adjusted() - 2) if value and self.relative else 0
        step = max(self.finest, Decimal(third_figure))
        return (value / step).to_integral_value() * step


def read_range(name: str, text: str, key: Key | None) -> ValueRange:
    """LOW..HIGH. A unit on one end is for both; of two units, the first is used."""
    with within(name):
        if key and key.dimension is None and not is_whole(key) and not name.startswith("events."):
            raise InputError(
                "this key does not hold a number.", 'Try its values with "twin sweep".'
            )
        ends = [_END.fullmatch(end.strip().replace("−", "-")) for end in text.split("..")]
        if len(ends) != 2 or not ends[0] or not ends[1] or "..." in text:
            raise InputError(f"{quoted(text)} is not LOW..HIGH.", _FIX)
        first, second = Decimal(ends[0][1]), Decimal(ends[1][1])
        unit, dimension = ends[0][2] or ends[1][2] or "", key.dimension if key else None
        if ends[1][2] not in (None, unit):
            if dimension:
                units.parse(ends[0][0], dimension)  # so that an error quotes what was typed
            second = _in_unit(ends[1][0], unit, dimension)
        low, high = sorted((first, second))
        if low == high:
            raise InputError(f"{quoted(text)} has both its ends the same.", _FIX)
    if dimension is units.TEMPERATURE:
        return ValueRange(name, low, high, unit, Decimal("0.1"), False)
    # Only near zero does the finest step matter, where three figures would never end.
    nearest = min(abs(low), abs(high)) if low * high > 0 else (high - low) / 1000
    finest = Decimal(1) if is_whole(key) else Decimal(10) ** (nearest.adjusted() - 2)
    return ValueRange(name, low, high, unit, finest, True)


def _in_unit(text: str, unit: str, dimension: units.Dimension | None) -> Decimal:
    if dimension is None:
        raise InputError("the two ends have different units.", "Give both in one unit.")
    zero, hundred = (units.parse(f"{number} {unit}", dimension) for number in (0, 100))
    return Decimal(f"{100 * (units.parse(text, dimension) - zero) / (hundred - zero):.6g}")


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
        about = {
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
        write_json(folder / "size.json", about)
        flags = ("passed", "conclusive", "throttled", "first_limit")
        write_table(
            folder / "size.csv",
            [self.range.key, "meets", *flags, "margin_k", "duration_s", *METRICS],
            (
                [
                    *(self.range.text(value), meets, *(getattr(result, flag) for flag in flags)),
                    *(finite(result.margin), result.duration, *result.metrics.values()),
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
    """The neighbouring values of which one passes, starting from the range's passing end."""
    ordered = tried if tried[0].meets or not tried[-1].meets else tried[::-1]
    return [
        (a, b) if a.meets else (b, a) for a, b in itertools.pairwise(ordered) if a.meets != b.meets
    ]


def _number(value: Decimal) -> float:
    return int(value) if value == int(value) else float(value)
