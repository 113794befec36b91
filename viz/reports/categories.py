"""How a study's figures and tables tell one kind of result from another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, get_args

from plant.base import units
from plant.base.wording import System, count, in_system, restate, span
from scenarios.case import Case, Kind
from scenarios.results.stored import StoredRun
from scenarios.studies.trial import TrialResult
from viz.reports.plots import BLUE, RED, SKY


class Category(NamedTuple):
    """A kind of result, with a sign and a marker so that it is not told by its colour alone."""

    words: str
    colour: str
    ink: str
    sign: str
    marker: str


FULL_POWER = Category("at full power", BLUE, "#fff", "✓", "circle")
THROTTLED = Category("with throttling", SKY, "#111", "▼", "triangle-down")
REDUCED = Category("with compute lost", "#cfe8f7", "#111", "◆", "diamond")
WAIVED = Category("only with a limit waived", "#f0e442", "#111", "!", "square")
UNDECIDED = Category("undecided", "#b8bec8", "#111", "?", "hexagon")
FAILS = Category("fails", RED, "#fff", "✕", "x")
PASSING = (FULL_POWER, THROTTLED, REDUCED, WAIVED)
CATEGORIES = (*PASSING, UNDECIDED, FAILS)


def category_of(result: TrialResult) -> Category:
    """The category of a result. Those in PASSING are the results that pass."""
    return dict(zip(get_args(Kind), CATEGORIES, strict=True))[result.kind]


def legend_name(category: Category) -> str:
    """A category's name in a legend."""
    return f"{'passes ' * (category in PASSING)}{category.words}"


def margin_in(result: TrialResult, system: System) -> float:
    """The least margin to a limit, in kelvins or in degrees Fahrenheit."""
    return in_system(result.margin, units.DIFFERENCE, system)


def verdict_lines(run: StoredRun, system: System) -> dict[str, str]:
    """A stored verdict's lines by their labels. Its preface and headline are under "Verdict"."""
    lines = [restate(line, system) for line in run.summary["verdict"]]
    first = next((index for index, line in enumerate(lines) if line[:5].isupper()), 0)
    details = (line.partition(": ") for line in lines[first + 1 :])
    return {"Verdict": " ".join(lines[: first + 1])} | {name: text for name, _, text in details}


def resized_line(keys: Sequence[str]) -> str:
    """The warning that equipment has followed what was varied."""
    return f"Left at auto, and so sized afresh for each case: {', '.join(keys)}."


def method(case: Case, runs: int, varied: Sequence[str]) -> str:
    """How the runs were made, but for what was varied."""
    told = {
        "duration": f" of {span(case.run.duration)}",
        "step": f" in steps of {span(case.run.step)}",
        "seed": f", seed {case.run.seed}",
    }
    return f"{count(runs, 'run')}{''.join(t for key, t in told.items() if key not in varied)}."
