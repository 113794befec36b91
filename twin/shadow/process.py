"""One process that shadows a live building, and serves what it makes of it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter
from fastapi.responses import FileResponse

from plant.base.errors import InputError, quoted
from plant.base.log import Entry
from plant.base.wording import count, restate
from scenarios.files.site import Site
from scenarios.readers.black_box import REPORT, events_in
from twin import serving
from twin.field.building import Building
from twin.field.clock import POINT
from twin.field.folder import usual
from twin.http import building
from twin.http.records import Limit
from twin.http.request import Plant
from twin.live.access import Unknown
from twin.live.database import InUse
from twin.live.terminal import printer
from twin.mapping.point_map import PointMap
from twin.shadow import news
from twin.shadow.live import Shadow

router = APIRouter(prefix="/api", tags=["shadow"])
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; sandbox"


@router.get("/advice")
async def advice(plant: Plant) -> list[dict[str, Any]]:
    """The last 1,000 things that our controllers would have done. The log has them all."""
    assert isinstance(plant.live, Shadow)
    keys = ("time", "source", "equipment", "action", "reason")
    return [{key: getattr(e, key) for key in keys} | {"count": e.units} for e in plant.live.advice]


def _events(plant: Plant) -> dict[Path, dict[str, Any]]:
    assert isinstance(plant.live, Shadow)
    return events_in(plant.live.box.folder) if plant.live.box.folder else {}


# These two are not coroutines, so that they read the disk beside the loop that polls.
@router.get("/reports")
def reports(plant: Plant, limit: Limit = 200) -> list[dict[str, Any]]:
    """The events that it has kept, newest first. `report` is a link, or null until then."""
    keys = ("title", "began", "last", "time_zero", "closed", "causes", "cut_short")
    return [
        {"name": path.name, **{key: about[key] for key in keys}}
        | {"report": f"/api/reports/{quote(path.name)}" if (path / REPORT).is_file() else None}
        for path, about in [*reversed(_events(plant).items())][:limit]
    ]


@router.get("/reports/{name}", response_class=FileResponse)
def report(plant: Plant, name: str) -> FileResponse:
    """An event's report, as a page."""
    for path in _events(plant):
        if path.name == name and (path / REPORT).is_file():
            return FileResponse(path / REPORT, headers={"Content-Security-Policy": _REPORT_POLICY})
    raise Unknown(f"there is no report {quoted(name)}.", "/api/reports lists them.")


def _started(
    start: Callable[[Path | None], Shadow], data: str | None, folders: Iterator[Path]
) -> tuple[Shadow, str]:
    """The shadow, and where it keeps its history. Only a folder that was named can stop it."""
    if data == "off":
        return start(None), "not kept"
    if data is not None:
        return start(Path(data)), data
    while True:
        try:
            return start(folder := next(folders)), f"{folder}  (--data names another, or off)"
        except InUse:
            continue
        except InputError as error:
            shadow = start(None)  # which raises it again, unless the folder was the cause
            shadow.box.start_fault = f"nothing is kept: {error.place}: {error.cause} Give --data."
            return shadow, shadow.box.start_fault


async def run(
    site: Site,
    point_map: PointMap,
    rate: float | None,
    data: str | None,
    validation: Path | None,
    outlets: serving.Outlets,
) -> None:
    """Shadow until interrupted, and then store everything. `data` is a folder, "off" or None."""
    rows = [row for row in point_map.rows if row.role != "command"]
    if not any(row.point != POINT for row in rows):
        fix = "Add rows with the role drive or compare."
        raise InputError("this map reads nothing of the building.", fix, str(point_map.path))

    def tell(entry: Entry) -> None:
        if entry.source == "field" and entry.equipment != "site.clock":
            return  # it is a problem, and those go to stderr
        line = news.line(entry, news.when(shadow.clock.zero, entry.time))
        say(restate(line, outlets.paging.system))

    start = partial(Shadow, site, Building(rows, rate), validation=validation, tell=tell)
    shadow, kept = _started(start, data, usual(site, point_map.path))
    clock = "the wall clock" if shadow.clock.zero else f"its own clock, {POINT}"
    headline = f"Shadowing {site.name}: {count(len(rows), 'point')} are read, on {clock}."
    if guesses := sum(bool(row.guess) for row in rows):
        headline += f"\nThe map still marks {count(guesses, 'row')} as guessed: see twin check."
    headline += f"\nHistory:     {kept}"
    served, routers = building.served(shadow, outlets.numbering), (building.router, router)
    with printer(sys.stdout) as say:
        failure = await serving.run(served, outlets, headline, shadow.work(), routers)
    shadow.close()
    if failure:
        raise failure
