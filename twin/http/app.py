"""The HTTP application of a live plant, or of a real building."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from plant.base.errors import InputError
from twin.http import drills, metrics, points, read_only, records, stream
from twin.http.console import add_console
from twin.http.request import Plant, Served
from twin.live.access import Conflict, Denied, Unknown
from twin.live.monitored import Monitored
from viz.summary import summarise

_STATUS = {Unknown: 404, Denied: 403, Conflict: 409}
_ABOUT = """{}. Values are sensed, in the units of the point list.

`/api/stream` is a WebSocket, which this page cannot show: see docs/http.md."""

router = APIRouter(tags=["monitoring"])


@router.get("/health")
async def health(plant: Plant, response: Response) -> dict[str, Any]:
    """It answers once every protocol is being served. `problems` says what is not well.

    It is a 503 while nothing can be read from a real building.
    """
    problems, blind = plant.problems(), plant.live.blind
    response.status_code = 503 if blind else 200
    return {
        "status": "blind" if blind else "degraded" if problems else "ok",
        "problems": problems,
        "site": plant.live.site.name,
        "clock": plant.clock.state(),
    }


@router.get("/api/site")
async def site(plant: Plant) -> JSONResponse:
    """The layout, the limits, the equipment and the kinds of point."""
    return JSONResponse(_summary(plant.live) | {"mode": plant.live.mode} | plant.live.about)


def _report(plant: Served, name: str) -> JSONResponse:
    if name not in plant.live.reports:
        cause = f"/api/{name} belongs to twin shadow, and this is a {plant.live.mode} server."
        raise Unknown(cause, "Run twin shadow SITE --map MAP beside it: see docs/shadow.md.")
    return JSONResponse(plant.live.reports[name])


@router.get("/api/findings", tags=["shadow"])
async def findings(plant: Plant) -> JSONResponse:
    """In a shadow, what is not behaving as it should: `equipment`, `kind`, `since`, `message`.

    While it is blind it cannot say that there are none, and answers 503 instead.
    """
    if plant.live.blind and plant.live.reports.get("findings") == []:
        return _problem(f"{plant.live.blind}.\nSee /health for the devices that are lost.", 503)
    return _report(plant, "findings")


@router.get("/api/forecast", tags=["shadow"])
async def forecast(plant: Plant) -> JSONResponse:
    """In a shadow, for each what-if, the seconds to throttling and to the first limit."""
    return _report(plant, "forecast")


@lru_cache(maxsize=1)
def _summary(live: Monitored) -> dict[str, Any]:
    return summarise(live.site, live.jobs)


def build_app(served: Served, routers: Sequence[APIRouter] = ()) -> FastAPI:
    """Every route, and those of `routers`. It checks nobody: put a `Guard` in front of it."""
    simulated = isinstance(served, drills.Simulated)
    if not simulated:
        _summary(served.live)  # it loads the compiler, which would later stop the polling
    about = _ABOUT.format("A simulated plant" if simulated else "A real building, read-only")
    app = FastAPIOffline(
        title="ridethrough", version=version("ridethrough"), description=about, redoc_url=None
    )
    app.state.served, app.state.streams = served, set()
    common = (points.router, records.router, stream.router, metrics.router, router)
    own = (points.commands, drills.router) if simulated else (read_only.router,)
    for each in (*routers, *common, *own):
        app.include_router(each)
    add_console(app, served.live.site)

    @app.exception_handler(InputError)
    async def refuse(_: Request, error: InputError) -> JSONResponse:
        return _problem(str(error), _STATUS.get(type(error), 422))

    @app.exception_handler(RequestValidationError)
    async def explain(request: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        place = ": ".join(str(part)[:60] for part in first["loc"][:2])
        served.note_refusal(request, f"{place}: {first['msg']}")
        return _problem(f"{place}: {first['msg']}.\nSee /docs for what this route takes.", 422)

    return app


def _problem(detail: str, status: int) -> JSONResponse:
    return JSONResponse({"detail": detail.encode(errors="replace").decode()}, status)
