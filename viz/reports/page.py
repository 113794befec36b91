"""What every report shares: its template's settings, and the style of its plots."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from html import escape
from importlib import resources
from typing import Any

import jinja2

from plant.base.wording import System, restate

AXIS = {
    "gridcolor": "#e5e7eb",
    "zeroline": False,
    "linecolor": "#9ca3af",
    "ticks": "outside",
    "automargin": True,
}


def report_template(
    name: str, system: System, filters: Mapping[str, Callable[..., Any]]
) -> jinja2.Template:
    """A template that escapes its text, and that can include figures.html."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("viz"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"said": partial(restate, system=system), **filters}
    plotly = (resources.files("plotly") / "package_data/plotly.min.js").read_text("utf-8")
    environment.globals["plotly"] = plotly
    return environment.get_template(name)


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


def time_layout(end: float, y_title: str) -> tuple[dict[str, Any], int]:
    """The layout of a plot against time up to `end` [s], and the seconds in its unit of time."""
    seconds, unit = (3600, "h") if end > 6 * 3600 else (60, "min")
    return layout(f"Time [{unit}]", y_title) | {
        "hovermode": "x unified",
        "showlegend": True,
    }, seconds


def shaded(start: float, end: float) -> dict[str, Any]:
    """A grey band behind a stretch of the x axis."""
    band = {"type": "rect", "x0": start, "x1": end, "y0": 0, "y1": 1, "yref": "paper"}
    return band | {"fillcolor": "#64748b", "opacity": 0.09, "line": {"width": 0}, "layer": "below"}
