"""The HTTP application of a live plant."""

from __future__ import annotations

from functools import lru_cache
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from plant.errors import InputError
from scenarios.files.case import Case
from twin.http import drills, metrics, points, records, stream
from twin.http.console import add_console
from twin.http.request import Plant, Served
from twin.live.access import Conflict, Denied, Unknown
from viz.summary import summarise

_STATUS = {Unknown: 404, Denied: 403, Conflict: 409}
_ABOUT = """A simulated plant. Values are sensed, in the units of the point list.

`/api/stream` is a WebSocket, which this page cannot show: see docs/http.md."""

router = APIRouter(tags=["monitoring"])


@router.get("/health")
async def health(plant: Plant) -> dict[str, Any]:
    """It answers once every protocol is being served. `problems` says what is not well."""
    problems = plant.problems()
    return {
        "status": "degraded" if problems else "ok",
        "problems": problems,
        "site": plant.live.site.name,
        "clock": plant.clock.state(),
    }


@router.get("/api/site")
async def site(plant: Plant) -> JSONResponse:
    """The layout, the limits, the equipment and the kinds of point."""
    return JSONResponse(_summary(plant.live.engine.ensemble.cases[0]))


@lru_cache(maxsize=1)
def _summary(case: Case) -> dict[str, Any]:
    return summarise(case.site, case.jobs)


def build_app(served: Served) -> FastAPI:
    """Every route. It checks nobody: put a `Guard` in front of it."""
    app = FastAPIOffline(
        title="ridethrough", version=version("ridethrough"), description=_ABOUT, redoc_url=None
    )
    app.state.served, app.state.streams = served, set()
    for each in (points, drills, records, stream, metrics):
        app.include_router(each.router)
    app.include_router(router)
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
