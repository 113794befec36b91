"""The folder that `--data` names, for a real building.

building.json     the format, what equipment the site has, and the Unix time of the clock's 0
journal.sqlite    the log, the alarms and the audit trail
history.sqlite    the points' history. If the building's clock goes back, it is set aside as
                  history-1.sqlite, and so on
site/             the site that was last shadowed, with every default written out
events/NAME/      each event: event.json, report.html, and its own history.sqlite and site/
"""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import os
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from plant.base.errors import InputError
from scenarios.case import quiet_scenario
from scenarios.files.disk import accessing, refuse_newer
from scenarios.files.output import Output, prepare_data_folder
from scenarios.files.site import Site
from scenarios.readers.black_box import BUILDING, FORMAT, SITE
from scenarios.results.files import write_inputs


def usual(site: Site, point_map: Path) -> Iterator[Path]:
    """The folders that a shadow tries if it is given none, until one is not in use."""
    of = os.fsencode(os.path.realpath(point_map)) + _layout(site).encode()
    code = hashlib.sha256(of).hexdigest()[:8]
    home = platformdirs.user_data_path("ridethrough") / "shadows"
    # Calibrating a site gives it another name, and must not part it from its history.
    first = min(home.glob(f"*-{code}"), default=home / f"{site.name}-{code}")
    return (first.with_name(first.name + f"-{n}" * (n > 1)) for n in itertools.count(1))


def _layout(site: Site) -> str:
    """The history holds each kind's values in the order of its equipment."""
    names = sorted(name for units in site.points.units.values() for name in units.ravel())
    return hashlib.sha256(" ".join(names).encode()).hexdigest()


def keep_site(folder: Path, site: Site) -> None:
    """Write the site, so that the folder can be played anywhere."""
    with Output(folder / SITE, "shadowed site", ["site.yaml"], whole=True).writing() as staged:
        write_inputs(quiet_scenario(site, "1 min").case((), True), staged)
        (staged / "scenario.yaml").unlink()


def prepare(folder: Path | None, site: Site) -> float:
    """Make the folder, or check that it is this site's. Returns the Unix time of the clock's 0."""
    layout, zero = _layout(site), math.floor(time.time())
    if folder is None:
        return zero
    about = json.dumps({"format": FORMAT, "site": site.name, "layout": layout, "time_zero": zero})
    prepare_data_folder(folder, BUILDING, lambda staged: (staged / BUILDING).write_text(about))
    with accessing(folder, "read"):
        return _check(folder / BUILDING, layout)


def _check(marker: Path, layout: str) -> float:
    try:
        about = json.loads(marker.read_bytes())
        refuse_newer(about["format"], FORMAT, marker)
        stored, zero = about["layout"], math.floor(about["time_zero"])
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError("it is damaged.", "Restore it from a copy.", str(marker)) from None
    if stored != layout:
        cause = "it holds the records of a site with other equipment. Nothing was changed."
        raise InputError(cause, "Name another folder.", str(marker.parent))
    return zero


def set_history_aside(folder: Path) -> None:
    """Keep a history, which must be closed, under the first name that is free."""
    with accessing(folder):
        names = (folder / f"history-{number}.sqlite" for number in itertools.count(1))
        aside = next(name for name in names if not name.exists())
        for path in list(folder.glob("history.sqlite-*")):  # left if a reader has it open
            path.rename(f"{aside}{path.name.removeprefix('history.sqlite')}")
        (folder / "history.sqlite").rename(aside)
