"""The study: which of a family's cases to run, and what may be said of the rest."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from typing import Literal, TypeVar, get_args

from scenarios.studies.contingency.conditions import Condition
from scenarios.studies.contingency.effect import VERDICTS, Effect, Finding, judge
from scenarios.studies.contingency.modes import Event, Mode
from scenarios.studies.contingency.plan import Family, Plan, Question
from scenarios.studies.contingency.symmetry import Orbit
from scenarios.studies.runner import Runner, Trial

T = TypeVar("T")
R = TypeVar("R")
_Key = tuple[tuple[tuple[str, str], ...], ...]
Basis = Literal["exact", "worst_of_class", "no_effect"]

# How far a case may be worse than the one that stands for it: in margin [K], and in lost compute.
MARGIN_TOLERANCE, COMPUTE_TOLERANCE = 0.05, 0.01


@dataclass(frozen=True, slots=True)
class Row:
    """One run, and the orbits that it stands for."""

    family: Family
    condition: Condition
    orbit: Orbit
    covers: tuple[Orbit, ...]
    basis: Basis
    found: Finding
    is_new: bool = True
    """False for a pair that does only what one of its two does alone."""

    @property
    def count(self) -> int:
        """The cases that it stands for."""
        return sum(orbit.count for orbit in self.covers)

    def rank(self) -> tuple[float, ...]:
        """Lower is worse: by verdict; by racks harmed and compute lost, to three figures, in the
        study's duration; and then by the racks harmed after that, and by margin.
        """
        verdict, effect, _ = self.found
        lost = float(f"{round(effect.lost_gpu_hours, 3):.3g}")
        harm = -self.found.harmed_in_run, -lost, -self.found.harm.bit_count()
        return VERDICTS.index(verdict), *harm, round(margin_at_stake(self.found), 4)


def margin_at_stake(found: Finding) -> float:
    """The least margin [K], but for racks that are lost by design."""
    rest = found.effect.margin_of_rest
    return rest if found.verdict == "local" and rest is not None else found.effect.margin


@dataclass
class Study:
    """All that was found. A condition whose baseline does not hold has no rows."""

    plan: Plan
    baselines: list[tuple[Condition, Effect, bool]] = field(default_factory=list)
    """Each with whether it holds."""
    rows: list[Row] = field(default_factory=list)
    """Singles, pairs and maintenance, each with the worst first."""
    runs: int = 0

    @property
    def answered(self) -> bool:
        """Whether every baseline holds."""
        return all(holds for _, _, holds in self.baselines)

    @cached_property
    def listed(self) -> list[Row]:
        """The rows of its table: all but the pairs that add nothing."""
        return [row for row in self.rows if row.is_new]

    def where(
        self, question: str, condition: Condition | None = None, verdict: str = ""
    ) -> list[Row]:
        """Some of those."""
        return [
            row
            for row in self.listed
            if row.family.question == question
            and (condition is None or row.condition is condition)
            and verdict in ("", row.found.verdict)
        ]


def run_study(plan: Plan, runner: Runner) -> Study:
    """`runner` must have the `measure` and the `LOOK_AHEAD` of measure.py."""
    study = Study(plan)
    under_each = [_Runs(runner, condition) for condition in plan.conditions]
    study.baselines = [(runs.condition, runs.baseline, runs.baseline.passed) for runs in under_each]
    for runs in under_each:
        if runs.baseline.passed:
            study.rows += _Search(plan, runs).rows()
    study.rows.sort(key=lambda row: (get_args(Question).index(row.family.question), row.rank()))
    study.runs = sum(runs.count for runs in under_each)
    return study


class _Runs:
    """The runs under one condition.

    Asking for one that has not been made gives None, and puts it on the list for `work`. That lets
    the steps for one family be written in order, while all families share batches.
    """

    def __init__(self, runner: Runner, condition: Condition) -> None:
        self.runner, self.condition = runner, condition
        self._building = condition.scenario.site.points.floor.racks
        self._made: dict[_Key, Effect] = {}
        self._wanted: dict[_Key, None] = {}
        self.baseline = self.work([()], self.run, "Baseline")[0]

    @property
    def count(self) -> int:
        """How many have been made."""
        return len(self._made)

    def run(self, events: Sequence[Event]) -> Effect | None:
        """One run."""
        key = tuple(tuple(event.items()) for event in events)
        if key not in self._made:
            self._wanted[key] = None
        return self._made.get(key)

    def find(self, events: Sequence[Event], own: int) -> Finding | None:
        """What some events do. `own` are the racks that they may take by design."""
        effect, base = self.run(events), self.baseline
        if effect is None:
            return None
        return Finding(judge(effect, base, own, self._building), effect, base)

    def work(self, tasks: Sequence[T], step: Callable[[T], R | None], title: str) -> list[R]:
        """Call `step` on each task, and make the runs that it asks for, until none gives None."""
        done: dict[int, R] = {}
        self.runner.turn_to(self.condition.scenario)
        while True:
            for index, task in enumerate(tasks):
                if index not in done and (answer := step(task)) is not None:
                    done[index] = answer
            if not self._wanted:
                return [done[index] for index in range(len(tasks))]
            keys, self._wanted = list(self._wanted), {}
            trials = [Trial(events=[dict(event) for event in key]) for key in keys]
            results = self.runner.stream(trials, f"{title} {self.condition.words}")
            self._made.update(zip(keys, map(Effect.of, results), strict=True))


class _Search:
    """Under one condition."""

    def __init__(self, plan: Plan, runs: _Runs) -> None:
        self.plan, self.runs, self.symmetry = plan, runs, plan.symmetry
        self.alone: dict[tuple[Mode, Hashable], Finding] = {}
        self.sizes: dict[Mode, int] = {}
        for family in (*plan.singles, *plan.maintenance):
            mode = family.modes[0]
            self.sizes[mode] = self.sizes.get(mode, 0) + len(family.sample)

    def rows(self) -> list[Row]:
        found = self.runs.work([*self.plan.singles, *self.plan.maintenance], self._try, "Singles")
        rows = [row for each in found for row in each]
        for row in rows:
            for orbit in row.covers:
                self.alone[row.family.modes[0], self.symmetry.orbit_of(*orbit.places)] = row.found
        fatal = {row.family.modes[0] for row in rows if row.found.verdict == "fails"}
        pairs = [self._still_open(f) if fatal & {*f.modes} else f for f in self.plan.pairs]
        pairs = [family for family in pairs if family.orbits]
        return rows + [row for each in self.runs.work(pairs, self._try, "Pairs") for row in each]

    def _each_alone(self, family: Family, orbit: Orbit) -> list[Finding]:
        places = zip(family.modes, orbit.places, strict=True)
        return [self.alone[mode, self.symmetry.orbit_of(place)] for mode, place in places]

    def _still_open(self, family: Family) -> Family:
        """A pair can tell nothing new if one of its two is a single point of failure."""
        orbits = tuple(
            orbit
            for orbit in family.orbits
            if all(found.verdict != "fails" for found in self._each_alone(family, orbit))
        )
        return replace(family, orbits=orbits)

    def _try(self, family: Family) -> list[Row] | None:
        """A family's rows, or None while runs that they need are still to be made."""
        if events := self._all_at_once(family):
            base = self.runs.baseline
            if (together := self.runs.run(events)) is None:
                return None
            if together.is_just_as(base):
                found, orbits = Finding("passes", base, base), family.orbits
                return [Row(family, self.runs.condition, orbits[0], orbits, "no_effect", found)]
        rows = self._run(family, self.plan.first_cases(family))
        if rows is None or len(rows) == len(family.orbits):
            return rows
        if worst := _bounding(rows, family):
            return [replace(worst, covers=family.orbits, basis="worst_of_class")]
        return self._run(family, family.orbits)

    def _all_at_once(self, family: Family) -> list[Event]:
        """The same fault in every rack or row, where one run of that could spare several.

        Most readings are idle in most scenarios. Of the plant's equipment this is not tried: there
        controllers compare one unit with another, so that a fault in all of them can cancel.
        """
        mode, plan = family.modes[0], self.plan
        if family.question == "pair" or plan.options.exhaustive or plan.case.controllers:
            return []
        if plan.case.site.sequences:  # they too may compare one unit with another
            return []
        units = plan.case.site.points.in_graph(mode.kind)
        if any(unit.number or not unit.location.row for unit in units) or self.sizes[mode] < 3:
            return []
        return [mode.event(f"*.{mode.kind}", plan.time(family, self.runs.condition))]

    def _run(self, family: Family, orbits: Sequence[Orbit]) -> list[Row] | None:
        rows = [self._row(family, orbit) for orbit in orbits]
        return None if None in rows else [row for row in rows if row]

    def _row(self, family: Family, orbit: Orbit) -> Row | None:
        condition = self.runs.condition
        own = [self.symmetry.racks_in(place) for place in orbit.places]
        found = self.runs.find(self.plan.events(family, orbit, condition), reduce(or_, own))
        if found is None:
            return None
        is_new = family.question != "pair" or _adds(found, self._each_alone(family, orbit), own)
        return Row(family, condition, orbit, (orbit,), "exact", found, is_new)


def _adds(pair: Finding, alone: Sequence[Finding], own: Sequence[int]) -> bool:
    """Whether a pair does something that neither of its two does alone."""
    lost_anyway = reduce(or_, (racks for racks, e in zip(own, alone, strict=True) if e.harm), 0)
    if pair.harm & ~lost_anyway or (pair.verdict == "fails" and not pair.harm):
        return True
    if pair.verdict in ("throttles", "undecided"):
        return all(each.verdict != pair.verdict for each in alone)
    return pair.effect.held_back and not any(each.effect.held_back for each in alone)


def _bounding(rows: Sequence[Row], family: Family) -> Row | None:
    """The end of a family that is its worst, unless the sample gives any reason for doubt."""
    if len({(row.found.verdict, row.found.harm.bit_count(), row.is_new) for row in rows}) > 1:
        return None
    verdict = rows[0].found.verdict
    # An item is named as a single point of failure only on a run of its own.
    if verdict == "fails" and family.question != "pair":
        return None
    margins = [margin_at_stake(row.found) for row in rows]
    if verdict != "fails" and 0 <= min(margins) < max(margins) - min(margins):
        return None
    most_lost = max(row.found.effect.lost_gpu_hours for row in rows)
    worst = [
        row
        for row, margin in zip(rows, margins, strict=True)
        if row.orbit in family.ends
        and margin <= min(margins) + MARGIN_TOLERANCE
        and row.found.effect.lost_gpu_hours >= most_lost / (1 + COMPUTE_TOLERANCE)
    ]
    return min(worst, key=lambda row: round(margin_at_stake(row.found), 6), default=None)
