"""The page of any study: its answer first, and then figures and tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from plant.base.wording import System
from viz.reports.page import report_template

MOST_ROWS = 500


@dataclass(frozen=True)
class Link:
    """A table's cell, or a detail, that leads to a file beside the page."""

    text: str
    path: str


@dataclass(frozen=True)
class Figure:
    """A plotly figure in plain dictionaries. A user's text in it must go through `label`."""

    title: str
    data: list[dict[str, Any]]
    layout: dict[str, Any]
    height: int = 270
    """[px]"""


@dataclass(frozen=True)
class Table:
    """The first MOST_ROWS rows are shown."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Link]]
    marked: Sequence[bool] = ()
    """Which rows to show as failing."""
    file: str = ""
    """The CSV that has them all."""


@dataclass(frozen=True)
class Part:
    """A heading, and under it paragraphs, figures two abreast, and a table."""

    heading: str
    text: Sequence[str] = ()
    figures: Sequence[Figure] = ()
    table: Table | None = None


@dataclass(frozen=True)
class StudyReport:
    """A study's report. All its text is escaped."""

    title: str
    answer: str
    """One sentence. It is the first on the page, and in the terminal."""
    tone: Literal["good", "caution", "bad", "plain"]
    details: Sequence[tuple[str, str]] = ()
    """Labelled lines under the answer."""
    parts: Sequence[Part] = field(default_factory=tuple)
    method: str = ""
    """For the foot of the page: how many runs, at what step and seed."""

    def lines(self) -> list[str]:
        """The answer and its details, as a terminal shows them."""
        return [self.answer, *(f"{name}: {text}" for name, text in self.details)]

    def write(self, folder: Path, system: System) -> None:
        """Write report.html, which needs no network."""
        figures = [figure for part in self.parts for figure in part.figures]
        tones = {"good": "full_power", "caution": "throttled", "bad": "fails", "plain": ""}
        page = report_template("study.html", system, {}).render(
            report=self,
            tone=tones[self.tone],
            figures=[{"data": figure.data, "layout": figure.layout} for figure in figures],
            most_rows=MOST_ROWS,
            version=version("ridethrough"),
        )
        (folder / "report.html").write_text(page, encoding="utf-8")
