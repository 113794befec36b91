"""The report of `twin compare`."""

from __future__ import annotations

from plant.base import units
from plant.base.wording import System, count, show, span
from scenarios.metrics import METRICS
from scenarios.results.stored import StoredRun
from scenarios.results.verdict import NOUNS
from scenarios.studies.comparison import Comparison, Difference
from viz.reports.categories import verdict_lines
from viz.reports.overlay import overlay
from viz.reports.study import Part, StudyReport, Table

_DOES = {
    "full_power": "rides through at full power",
    "throttled": "rides through but throttles",
    "reduced": "rides through but loses compute",
    "waived": "passes only with a limit waived",
    "undecided": "is undecided",
    "fails": "fails",
}
_MOST_NAMED = 4
# It is rounding error in any two runs.
_NOISE = "energy_balance_error_pct"
# Less than this, in any metric's unit, is what the solvers' tolerances leave.
_ROUNDING = 1e-3


def comparison_report(comparison: Comparison, system: System) -> StudyReport:
    """A is the first run and B the second. A change is from A to B."""
    names, runs = comparison.names, comparison.runs
    a, b = (_verdict(comparison, side, system) for side in (0, 1))
    verdicts = [[name, a.get(name, ""), b.get(name, "")] for name in a | b]
    labelled = [f"{letter}: {name}" for letter, name in zip("AB", names, strict=True)]
    changed = metric_rows(comparison, system, changed=True)
    notes = [f"{name}: {note}" for name, r in zip(names, runs, strict=True) for note in r.notes]
    inputs = [[d.key, d.a or "none", d.b or "none"] for d in comparison.inputs]
    named = "; ".join(map(_said, comparison.inputs[:_MOST_NAMED]))
    more = f"; and {len(inputs) - _MOST_NAMED} more" * (len(inputs) > _MOST_NAMED)
    details = [
        ("A", a["Verdict"]),
        ("B", b["Verdict"]),
        ("Inputs", f"{named}{more}." if inputs else "the same."),
        *(("Caution", note) for note in notes),
    ]
    parts = [
        Part("Verdicts", table=Table(["", *labelled], verdicts)),
        Part("Inputs that differ", table=Table(["Key", *labelled], inputs, file="comparison.json"))
        if inputs
        else Part("Inputs that differ", ["None does."]),
        Part("Temperatures, reserves and loads", figures=overlay(labelled, runs, system)),
        Part(
            "Metrics",
            ["Those that differ come first."],
            table=Table(
                ["Metric", *labelled, "Change"],
                changed + metric_rows(comparison, system, changed=False),
            ),
        ),
    ]
    title = " against ".join(f"{r.summary['scenario']} on {r.summary['site']}" for r in runs)
    return StudyReport(title, _answer(comparison, system), "plain", details, parts)


def metric_rows(comparison: Comparison, system: System, changed: bool) -> list[list[str]]:
    """The metrics that differ, or else those that do not: each one's words, values and change."""
    rows = []
    for name, a in comparison.metrics[0].items():
        b, (dimension, words) = comparison.metrics[1][name], METRICS[name]
        differs = a != b if a is None or b is None else abs(b - a) > _ROUNDING and name != _NOISE
        change = ""
        if differs and a is not None and b is not None:
            change = "+−"[b < a] + _shown(abs(b - a), dimension.difference, system)
        if differs == changed:
            rows.append([words, _shown(a, dimension, system), _shown(b, dimension, system), change])
    return rows


def _shown(value: float | None, dimension: units.Dimension, system: System) -> str:
    if value is None:
        return "never"
    if dimension is units.TIME:
        return span(value)
    return show(units.from_shown(value, dimension), dimension, system)


def _said(difference: Difference) -> str:
    key, a, b = difference
    if a is None or b is None:
        return f"only {'B' if a is None else 'A'} has {key} ({a or b})"
    return f"{key} is {a} in A and {b} in B"


def _does(run: StoredRun) -> str:
    if run.summary["outcome"] == "full_power" and not run.site.points.floor.racks:
        return "passes"
    return _DOES.get(run.summary["outcome"], "has a verdict")


def _answer(comparison: Comparison, system: System) -> str:
    a, b = (f"{letter} ({name})" for letter, name in zip("AB", comparison.names, strict=True))
    first, second = map(_does, comparison.runs)
    tails = [_margin(comparison, side, system) for side in (0, 1)]
    if first != second:
        return f"{a} {first}{tails[0]}; {b} {second}{tails[1]}."
    if not (changed := metric_rows(comparison, system, changed=True)):
        return f"{a} {first}, and so does {b}, with the same metrics."
    if tails[0] == tails[1]:
        return f"Each of {a} and {b} {first}, and they differ in {count(len(changed), 'metric')}."
    return f"Each {first}: {a}{tails[0]}; {b}{tails[1]}."


def _margin(comparison: Comparison, side: int, system: System) -> str:
    if not (margins := comparison.margins(side)):
        return ""
    name = min(margins, key=margins.__getitem__)
    amount = show(abs(margins[name]), units.DIFFERENCE, system)
    if margins[name] < 0:
        return f", with the {NOUNS[name]} {amount} over its limit"
    # If something else gave out, or worse may come, a margin would only reassure.
    unsafe = comparison.runs[side].summary["outcome"] in ("fails", "undecided")
    return "" if unsafe else f", with {amount} to spare on the {NOUNS[name]}"


def _verdict(comparison: Comparison, side: int, system: System) -> dict[str, str]:
    """The stored margins are rounded in kelvins, and would be rounded twice in another unit."""
    lines, margins = verdict_lines(comparison.runs[side], system), comparison.margins(side)
    if "Margin" in lines and margins:
        each = (
            f"{NOUNS[name]} {show(abs(margin), units.DIFFERENCE, system)}{' OVER' * (margin < 0)}"
            for name, margin in sorted(margins.items(), key=lambda item: item[1])
        )
        lines["Margin"] = f"{', '.join(each)}; {lines['Margin'].partition('; ')[2]}"
    return lines
