"""Routes for points: reading, commanding and history."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, Response, StreamingResponse
from pydantic import Field, StrictBool, StrictFloat, StrictStr

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.points.table import Priority
from scenarios.files.point_values import read_command
from twin.http.request import Body, Caller, Globs, Plant, Served, numbers
from twin.live.access import Unknown
from twin.live.directory import Directory
from twin.live.monitored import Monitored
from twin.live.readings import Quality

router = APIRouter(prefix="/api", tags=["points"])
commands = APIRouter(prefix="/api", tags=["points"])

_QUALITIES = np.array([quality.name.lower() for quality in Quality], object)
_AT_ONCE, _MOST_TRENDS = 500, 200


class Command(Body):
    """What to write."""

    value: StrictFloat | StrictBool | StrictStr = Field(
        description='A number in the point\'s unit, or text with its own: "60 L/min".',
        examples=[1.2],
    )
    priority: int = Field(
        Priority.OPERATOR.value, description="As in BACnet. The automatic controllers are at 12."
    )


@router.get("/points")
async def read_points(plant: Plant, match: Globs = ["*"]) -> Response:  # noqa: B006
    """Sensed values, as an object from name to `{value, unit, quality}`.

    The quality is `good`, `fault` (its sensor has failed) or `offline` (what reports it has no
    power). A value that is not good is null. A real building's may also be `stale`, `unread` or
    `unknown`, and have `origin`, `modelled`, `age` and `why`.
    """
    live = plant.live
    slots = await plant.select(match)
    parts = _as_json(live.directory, slots, _columns(live, slots))
    if len(slots) <= _AT_ONCE:
        return Response("".join(parts), media_type="application/json")
    return StreamingResponse(plant.turns.each(parts), media_type="application/json")


def _columns(live: Monitored, slots: Array) -> dict[str, Array]:
    """Copy the points' values and qualities, so that a long response is all of one instant."""
    quality = _QUALITIES[live.readings.quality[slots]]
    return {"value": live.values[slots], "quality": quality} | live.provenance(slots)


def _as_json(directory: Directory, slots: Array, columns: dict[str, Array]) -> Iterator[str]:
    for first in range(0, len(slots), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        part = _readings(directory, slots[some], {key: v[some] for key, v in columns.items()})
        yield ("," if first else "{") + json.dumps(part, separators=(",", ":"))[1:-1]
    yield "}"


def _readings(directory: Directory, slots: Array, columns: dict[str, Array]) -> dict[str, Any]:
    cells = (v.tolist() if v.dtype == object else numbers(v) for v in columns.values())
    return {
        directory.name(slot): {"value": row[0], "unit": directory.block(slot).point.unit}
        | dict(zip(columns, row, strict=True))
        for slot, *row in zip(slots.tolist(), *cells, strict=True)
    }


def _slot(plant: Served, name: str) -> int:
    if (slot := plant.live.directory.slot(name)) is None:
        plant.live.directory.select([name])
        raise Unknown(f"{quoted(name)} is a glob.", "Name one point.")
    return slot


@router.get("/points/{name}")
async def read_point(plant: Plant, name: str) -> dict[str, Any]:
    """One point: its value, range and addresses, and who commands it, the winner first."""
    live, slot = plant.live, _slot(plant, name)
    point, slots = live.directory.block(slot).point, np.array([slot])
    sources = live.sources(slot) if point.kind == "command" else []
    return {
        "point": name,
        **_readings(live.directory, slots, _columns(live, slots))[name],
        **{key: getattr(point, key) for key in ("kind", "description", "low", "high")},
        **plant.addresses.of(slot),
        "commands": [{"priority": p, "source": s or "default", "value": v} for p, s, v in sources],
    }


@commands.put("/points/{name}")
async def write_point(plant: Plant, caller: Caller, name: str, command: Command) -> dict[str, Any]:
    """Command a point. The answer shows whether something of a higher priority still holds it."""
    live, value = plant.live, command.value
    with live.refusals(caller, "write", name):
        slot = _slot(plant, name)
        if isinstance(value, str | bool):
            value = read_command(str(value), live.directory.block(slot).point)
    live.write({slot: None if math.isnan(value) else float(value)}, command.priority, caller)
    return await read_point(plant, name)


@commands.delete("/points/{name}")
async def release_point(
    plant: Plant, caller: Caller, name: str, priority: int = Priority.OPERATOR.value
) -> dict[str, Any]:
    """Give up a command."""
    plant.live.write({_slot(plant, name): None}, priority, caller)
    return await read_point(plant, name)


Seconds = Annotated[float, Query(allow_inf_nan=False, ge=-1e10, le=1e10)]


@router.get("/history")
async def read_history(
    plant: Plant, match: Globs, start: Seconds = -3600, end: Seconds = 1e10, step: Seconds = 0
) -> Response:
    """Past values, as `{time: [...], points: {name: [...]}}`.

    Times are simulated seconds, and a negative one counts back from now. Samples are at least
    `step` apart, and further if there would be over 2,000. They are samples, not means.
    Beside a real building, `mapped` is false for a point whose values are not measurements.
    """
    live = plant.live
    slots = await plant.select(match)
    if len(slots) > _MOST_TRENDS:
        cause = f"this is {len(slots):,} points, and the limit is {_MOST_TRENDS}."
        raise InputError(cause, "Ask for fewer at a time.", "match")
    start, end = (time + live.time * (time < 0) for time in (start, end))
    times, values = await live.history.read(slots, start, end, step)

    def parts() -> Iterator[str]:
        yield f'{{"time":{json.dumps(times.tolist())},"points":{{'
        for index, (slot, row) in enumerate(zip(slots.tolist(), values, strict=True)):
            yield f'{"," * (index > 0)}"{live.directory.name(slot)}":{json.dumps(numbers(row, 7))}'
        yield "}"
        if live.mapped is not None:
            mapped = {live.directory.name(s): bool(live.mapped[s]) for s in slots.tolist()}
            yield f',"mapped":{json.dumps(mapped)}'
        yield "}"

    return StreamingResponse(plant.turns.each(parts()), media_type=JSONResponse.media_type)
