"""Routes for the alarms, the shelves, the log and the audit trail."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import JSONResponse
from pydantic import Field

from twin.http.guard import visitor
from twin.http.request import Caller, Plant, Signed
from twin.live.shelves import LONGEST, finding_name

router = APIRouter(prefix="/api", tags=["records"])

After = Annotated[
    int | None, Query(ge=0, le=2**62, description="Begin after this id. Without it, the latest.")
]
About = Annotated[
    list[str] | None, Query(max_length=50, description="Only the latest rows about this equipment.")
]
Limit = Annotated[int, Query(ge=1, le=2000)]


class Acknowledgement(Signed):
    """The alarms to acknowledge."""

    match: str | list[str] = Field(
        description="A glob of their points, or a list of their names.", examples=["A073.*"]
    )
    seen: dict[str, float] | None = Field(
        None, description="The `since` of each as it was shown. Any other is left waiting."
    )


class Timed(Signed):
    """What every shelf needs. Its name and note may not be left out."""

    length: str = Field(alias="for", max_length=50, examples=["2 h"])


class Shelving(Timed):
    """The alarms to shelve."""

    match: str | Annotated[list[str], Field(min_length=1)] = Field(
        description="A glob of those on the list, or a list of names.", examples=["A073.*"]
    )


class Maintenance(Timed):
    """The equipment that is being worked on."""

    equipment: str | Annotated[list[str], Field(min_length=1)] = Field(examples=["A.chiller02"])


class Dismissal(Timed):
    """A finding, as `/api/findings` names it."""

    equipment: str
    kind: str
    point: str = ""


@router.get("/session")
async def session(request: Request) -> dict[str, Any]:
    """The `name` that a trusted proxy gave, `read_only`, and the `longest` shelves in seconds."""
    longest = {kind: 3600 * hours for kind, hours in LONGEST.items()}
    return visitor(request)._asdict() | {"longest": longest}


@router.get("/alarms")
async def list_alarms(plant: Plant) -> JSONResponse:
    """Those that are active, or that have cleared and not been acknowledged, unless shelved."""
    return JSONResponse(plant.live.alarms.listed())


@router.post("/alarms/acknowledge")
async def acknowledge(plant: Plant, caller: Caller, which: Acknowledgement) -> dict[str, int]:
    """Acknowledge alarms. That clears no latch: for one of those, send a `reset` event."""
    return {"acknowledged": plant.live.acknowledge(which.match, which.by(caller), which.seen)}


@router.post("/alarms/shelve")
async def shelve(plant: Plant, caller: Caller, it: Shelving) -> dict[str, Any]:
    """Take alarms off the list for a while. The controllers act as before."""
    return plant.live.shelve("shelved", it.match, it.length, it.by(caller))._asdict()


@router.post("/maintenance")
async def maintain(plant: Plant, caller: Caller, it: Maintenance) -> dict[str, Any]:
    """Shelve every alarm and finding of some equipment, and those that are still to come."""
    return plant.live.shelve("maintenance", it.equipment, it.length, it.by(caller))._asdict()


@router.post("/findings/dismiss", tags=["shadow"])
async def dismiss(plant: Plant, caller: Caller, it: Dismissal) -> dict[str, Any]:
    """In a shadow, shelve a finding that stands."""
    finding = finding_name(it.model_dump())
    return plant.live.shelve("dismissed", finding, it.length, it.by(caller))._asdict()


@router.get("/shelves")
async def list_shelves(plant: Plant) -> JSONResponse:
    """Shelved alarms, maintenance and dismissed findings, each with what it is `suppressing`."""
    return JSONResponse(plant.live.alarms.listed_shelves())


@router.post("/shelves/{number}/end")
async def end_shelf(
    plant: Plant, caller: Caller, number: int, signed: Signed | None = None
) -> JSONResponse:
    """End one before its time. Whatever still stands comes back unacknowledged."""
    plant.live.unshelve(number, signed.by(caller) if signed else caller)
    return await list_shelves(plant)


@router.get("/log")
async def read_log(
    plant: Plant, after: After = None, limit: Limit = 200, about: About = None
) -> JSONResponse:
    """What the events, the equipment, the controllers and the alarms did, and why."""
    journal = plant.live.journal
    rows = journal.log_about(about, after or 0, limit) if about else journal.log(after, limit)
    return JSONResponse(rows)


@router.get("/audit")
async def read_audit(
    plant: Plant, after: After = None, limit: Limit = 200, refused: bool = False
) -> list[dict[str, Any]]:
    """Every change from outside, with who made it. With `refused`, those turned down."""
    return plant.live.journal.audit(after, limit, refused)
