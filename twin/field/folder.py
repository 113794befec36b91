"""The folder that `--data` names, for a real building.

building.json     the format, what equipment the site has, and the Unix time of the clock's 0
journal.sqlite    the log, the alarms and the audit trail
history.sqlite    the points' history. If the building's clock goes back, it is set aside as
                  history-1.sqlite, and so on
"""

from __future__ import annotations

import hashlib
import itertools
import json
import math
import time
from pathlib import Path

from plant.base.errors import InputError
from scenarios.files.disk import accessing, refuse_newer
from scenarios.files.output import prepare_data_folder
from scenarios.files.site import Site

FORMAT, _MARKER = 1, "building.json"


def prepare(folder: Path | None, site: Site) -> float:
    """Make the folder, or check that it is this site's. Returns the Unix time of the clock's 0."""
    # The history holds each kind's values in the order of its equipment.
    names = sorted(name for units in site.points.units.values() for name in units.ravel())
    layout, zero = hashlib.sha256(" ".join(names).encode()).hexdigest(), math.floor(time.time())
    if folder is None:
        return zero
    about = json.dumps({"format": FORMAT, "site": site.name, "layout": layout, "time_zero": zero})
    prepare_data_folder(folder, _MARKER, lambda staged: (staged / _MARKER).write_text(about))
    with accessing(folder, "read"):
        return _check(folder / _MARKER, layout)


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
        (folder / "history.sqlite").rename(next(name for name in names if not name.exists()))
