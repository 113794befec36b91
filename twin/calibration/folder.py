"""The folder that `twin calibrate` or `twin backtest` writes."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from plant.base.errors import InputError
from plant.base.wording import System
from scenarios.files import library
from scenarios.files.document import Node
from scenarios.files.output import result_folder
from scenarios.files.yaml_text import dump_yaml, read_yaml
from twin.calibration.study import Study
from viz.reports.fit import Curves, render_fit_report


def check_target(folder: Path, kind: str, site: str) -> None:
    """Refuse a folder before the work is done: also one that holds a site which is extended."""
    result_folder(folder, kind).check()
    for path in _lineage(site) if kind == "calibration" else ():
        if path.resolve() == (folder / "site.yaml").resolve():
            cause = "the new site would extend the site.yaml here, and replace it."
            raise InputError(cause, "Name another folder.", str(folder))


def _lineage(site: str) -> Iterator[Path]:
    """A site's file, and each that it extends."""
    reference: Node | None = Node.of(site, "")
    while reference:
        yield (path := library.locate(reference, "site"))
        reference = read_yaml(path).get("extends")


def fitted_to(site: str, moment: datetime) -> Path | None:
    """The record of a calibration of this site whose logs held that moment, if there is one."""
    for path in (each.with_name("fit.json") for each in _lineage(site) if each.name == "site.yaml"):
        with suppress(OSError, ValueError, TypeError, KeyError, RecursionError):  # not a dated fit
            period = json.loads(path.read_bytes())["period"]
            start, end = (datetime.fromisoformat(period[name]) for name in ("start", "split"))
            if start <= (moment if start.tzinfo else moment.replace(tzinfo=None)) < end:
                return path
    return None


def write(study: Study, record: dict[str, Any], site: str, folder: Path, system: System) -> None:
    """`site` is the name or the path that the user gave."""
    kind = "calibration" if study.fitted else "backtest"
    curves = [
        Curves(c.name, c.dimension, c.time, c.measured, c.modelled, c.before)
        for c in study.comparisons
    ]
    page = render_fit_report(record, curves, study.split if study.fitted else None, system)
    with (output := result_folder(folder, kind)).writing() as staged:
        if study.fitted:
            document = {"format": library.FORMAT, "extends": _reference(site, folder)} | study.keys
            note = "# Written by twin calibrate. report.html says how well each value is known.\n"
            (staged / "site.yaml").write_text(note + dump_yaml(document), encoding="utf-8")
        (staged / "report.html").write_text(page, encoding="utf-8")
        text = json.dumps(record, indent=2, allow_nan=False)
        (staged / output.names[-1]).write_text(text + "\n", encoding="utf-8")


def _reference(site: str, folder: Path) -> str:
    """How a file in `folder` names the site."""
    if site in library.bundled("site"):
        return site
    path = library.locate(Node.of(site, ""), "site").resolve()
    try:
        return Path(os.path.relpath(path, folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()
