"""The page of any study: its answer first, and then figures and tables."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from importlib.metadata import version
from typing import Any, Literal

from plant.base.wording import System
from viz.reports.page import report_template
from viz.reports.plots import AXIS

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
    """All its text is shown as text."""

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

    def render(self, system: System = "si") -> str:
        """The whole page, which needs no network."""
        figures = [figure for part in self.parts for figure in part.figures]
        tones = {"good": "full_power", "caution": "throttled", "bad": "fails", "plain": ""}
        return report_template("study.html", system, {}).render(
            report=self,
            tone=tones[self.tone],
            figures=[{"data": figure.data, "layout": figure.layout} for figure in figures],
            most_rows=MOST_ROWS,
            version=version("ridethrough"),
        )


def label(text: str) -> str:
    """Text for inside a figure, where plotly would take tags for markup."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def layout(x_title: str, y_title: str) -> dict[str, Any]:
    """A figure's layout in the reports' style, for the caller to add to."""
    return {
        "xaxis": {"title": {"text": label(x_title), "standoff": 4}, **AXIS},
        "yaxis": {"title": {"text": label(y_title), "standoff": 6}, **AXIS},
        "margin": {"l": 58, "r": 12, "t": 28, "b": 40},
        "legend": {"orientation": "h", "x": 0, "y": 1.0, "yanchor": "bottom"},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1f2937"},
        "shapes": [],
        "annotations": [],
    }
