"""The page of a contingency study."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from plant.base import units
from plant.base.wording import System, count, figure, in_system, show, span, speaking, symbol
from scenarios.studies.contingency import findings
from scenarios.studies.contingency.conditions import Condition
from scenarios.studies.contingency.effect import Effect
from scenarios.studies.contingency.files import rerun, row_file
from scenarios.studies.contingency.study import Row, Study, margin_at_stake
from viz.reports.page import label, layout
from viz.reports.plots import BLUE, GREY, RED
from viz.reports.study import Figure, Link, Part, StudyReport, Table

_MOST_BARS = 12
_BASES = {"exact": "", "worst_of_class": ", worst of its class", "no_effect": ", no effect"}


def contingency_report(study: Study, folder: Path, system: System = "si") -> StudyReport:
    """`folder` is where the study is written, for the commands that run its rows again."""
    case = study.plan.case
    with speaking(system):
        page = _Page(study, folder, system)
        verdicts = {row.found.verdict for row in study.listed}
        is_bad = not study.answered or bool(study.where("single", None, "fails"))
        times = " and ".join(f"at {span(c.at)} {c.words}" for c, _, _ in study.baselines)
        return StudyReport(
            title=f"Contingency study of {case.name} on {case.site.name}",
            answer=findings.answer(study, system),
            tone="bad" if is_bad else "caution" if verdicts & {"fails", "undecided"} else "good",
            details=findings.details(study, system),
            parts=page.parts(),
            method=f"{count(study.runs, 'run')} in steps of {span(case.run.step)}, seed "
            f"{case.run.seed}. Things fail {times}.",
        )


class _Page:
    def __init__(self, study: Study, folder: Path, system: System) -> None:
        self.study, self.folder, self.system = study, folder, system
        self.ranks = {id(row): rank for rank, row in enumerate(study.listed, 1)}

    def parts(self) -> list[Part]:
        study = self.study
        if not study.listed:
            return []

        def rows(question: str, *verdicts: str) -> list[Row]:
            return [row for row in study.where(question) if row.found.verdict in verdicts]

        margins = [
            bars
            for condition, base, holds in study.baselines
            if holds and (bars := self.bars(condition, base))
        ]
        tables = {
            "Single points of failure": (
                rows("single", "fails"),
                "Each stops racks beyond its own rack or row, takes them past a limit, or fails a "
                "check. Every item here has been run, or is exactly like one that has.",
            ),
            "Undecided": (
                rows("single", "undecided"),
                "These had not settled at the end of the look-ahead.",
            ),
            "Pairs": (
                study.where("pair"),
                "Only what neither of the two does alone.",
            ),
            "Maintenance": (
                study.where("maintenance"),
                "Each item is out from the start, with the plant steady without it. Normal running "
                "shows whether the site carries its load, and the rest whether it rides through.",
            ),
            "Lost by design": (
                rows("single", "local"),
                "These take out only their own rack or row. The margin is that of the other racks.",
            ),
            "Throttled": (rows("single", "throttles"), "These cross no limit, but cost compute."),
        }
        how = [
            "Each line shows the worst of its cases, and contingency.csv has every row. To run one "
            f"again, put its number in place of 1: {rerun(study, self.folder, 1)}",
            "The margin is to the nearest temperature limit, so racks that lose power keep theirs. "
            f"Rows are ranked by what they do in {span(study.plan.case.run.duration)}. One that is "
            "undecided then is run on until it has failed or settled.",
        ]
        parts = [Part(name, [text], (), self.table(r)) for name, (r, text) in tables.items() if r]
        intro = "The failures that take most from the margin, of those that stop no rack."
        return [
            *([Part("Margins", [intro], margins)] if margins else []),
            Part("Reading the tables", how),
            *parts,
        ]

    def table(self, rows: Sequence[Row]) -> Table:
        groups = findings.grouped(self.study, sorted(rows, key=lambda row: row.condition.name))
        columns = ("What", "Cases", "When", "Result", "Margin", "GPU-hours lost", "Run for", "Row")
        marked = [group[0].found.verdict == "fails" for group in groups]
        is_mixed = any(marked) and not all(marked)
        lines = [self.line(group) for group in groups]
        return Table(columns, lines, marked if is_mixed else (), "contingency.csv")

    def line(self, group: Sequence[Row]) -> list[str | Link]:
        row, rank = group[0], self.ranks[id(group[0])]
        alike = f"{sum(each.count for each in group):,}"
        alike += f" in one {row.family.shares}" if row.family.shares else ""
        alike += max(_BASES[each.basis] for each in group)
        return [
            findings.case_words(self.study, row),
            alike,
            row.condition.words.rpartition("the ")[2].removeprefix("in "),
            findings.harm_words(self.study, row),
            show(margin_at_stake(row.found), units.DIFFERENCE) if row.found.effect.margins else "",
            figure(row.found.effect.lost_gpu_hours),
            span(row.found.effect.ran),
            Link(str(rank), row_file(rank)),
        ]

    def bars(self, condition: Condition, base: Effect) -> Figure | None:
        """A rack that has stopped cools down, so that its margin would mislead."""
        rows = [
            row
            for row in self.study.where("single", condition)
            if row.found.effect.down == base.down
            and row.found.verdict != "local"
            and row.found.effect.margin < base.margin - 0.1
        ]
        rows.sort(key=lambda row: row.found.effect.margin)
        rows = [group[0] for group in findings.grouped(self.study, rows)][:_MOST_BARS]
        if not rows:
            return None
        kelvin = units.DIFFERENCE
        margins = [base.margin, *(row.found.effect.margin for row in rows)]
        bars = {
            "type": "bar",
            "orientation": "h",
            "y": ["nothing failed", *(label(findings.case_words(self.study, r)) for r in rows)],
            "x": [in_system(margin, kelvin, self.system) for margin in margins],
            "text": [show(margin, kelvin) for margin in margins],
            "textposition": "auto",
            "cliponaxis": False,
            "marker": {"color": [GREY, *(RED if margin < 0 else BLUE for margin in margins[1:])]},
            "hoverinfo": "y+text",
        }
        frame = layout(f"Margin to the nearest limit [{symbol(kelvin, self.system)}]", "")
        frame["yaxis"] |= {"autorange": "reversed", "showgrid": False}
        frame["margin"] |= {"r": 44}
        frame["xaxis"] |= {"zeroline": True}
        return Figure(condition.words.capitalize(), [bars], frame, 90 + 22 * len(margins))
