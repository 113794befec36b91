"""One process that shadows a live building, and serves what it makes of it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from fastapi import APIRouter

from plant.base.errors import InputError
from plant.base.log import Entry
from plant.base.wording import count
from scenarios.files.site import Site
from twin import serving
from twin.field.building import Building
from twin.field.clock import POINT
from twin.http import building
from twin.http.request import Plant
from twin.live.terminal import printer
from twin.mapping.point_map import PointMap
from twin.shadow import news
from twin.shadow.live import Shadow

router = APIRouter(prefix="/api", tags=["shadow"])


@router.get("/advice")
async def advice(plant: Plant) -> list[dict[str, Any]]:
    """The last 1,000 things that our controllers would have done. The log has them all."""
    assert isinstance(plant.live, Shadow)
    keys = ("time", "source", "equipment", "action", "reason")
    return [{key: getattr(e, key) for key in keys} | {"count": e.units} for e in plant.live.advice]


async def run(
    site: Site,
    point_map: PointMap,
    rate: float | None,
    folder: Path | None,
    validation: Path | None,
    outlets: serving.Outlets,
) -> None:
    """Shadow until interrupted, and then store everything."""
    rows = [row for row in point_map.rows if row.role != "command"]
    if not any(row.point != POINT for row in rows):
        fix = "Add rows with the role drive or compare."
        raise InputError("this map reads nothing of the building.", fix, str(point_map.path))

    def tell(entry: Entry) -> None:
        if entry.source == "field" and entry.equipment != "site.clock":
            return  # it is a problem, and those go to stderr
        say(news.line(entry, news.when(shadow.clock.zero, entry.time)))

    shadow = Shadow(site, Building(rows, rate), folder, validation, tell)
    clock = "the wall clock" if shadow.clock.zero else f"its own clock, {POINT}"
    headline = f"Shadowing {site.name}: {count(len(rows), 'point')} are read, on {clock}."
    if guesses := sum(bool(row.guess) for row in rows):
        headline += f"\nThe map still marks {count(guesses, 'row')} as guessed: see twin check."
    served, routers = building.served(shadow, outlets.numbering), (building.router, router)
    with printer(sys.stdout) as say:
        failure = await serving.run(served, outlets, headline, shadow.work(), routers)
    shadow.close()
    if failure:
        raise failure
