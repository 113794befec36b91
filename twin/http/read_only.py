"""What a real building answers in place of the routes that steer a simulation."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter, Request

from twin.http.request import Caller, Plant

router = APIRouter(prefix="/api", tags=["monitoring"])


@router.get("/clock")
async def read_clock(plant: Plant) -> dict[str, Any]:
    """The building's time, how fast it runs, and in a shadow how far the models have followed."""
    return plant.clock.state()


@router.get("/events", include_in_schema=False)
@router.get("/scenarios", include_in_schema=False)
@router.get("/controllers", include_in_schema=False)
async def nothing() -> list[None]:
    """An empty list: a real building has no events, scenarios or controllers to steer."""
    return []


@router.api_route("/{_:path}", methods=["POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)
async def refuse(plant: Plant, caller: Caller, request: Request) -> None:
    """Refuse, and audit, every request for a change that no other route has taken."""
    with plant.live.refusals(caller, request.method, request.scope["path"]):
        raise plant.live.refusal()
