"""What every report shares: its template's settings, and the library that draws its plots."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from importlib import resources
from typing import Any

import jinja2

from plant.base.wording import System, restate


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
