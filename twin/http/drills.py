"""Routes that steer the simulation: events, scenarios, the clock and the controllers."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi import Body as Given
from pydantic import Field, StrictBool

from plant.base import units
from plant.base.errors import InputError, quoted, suggest
from scenarios.files import library
from scenarios.files.document import Node
from twin.http.request import Body, Caller, Served
from twin.live.access import Unknown
from twin.live.clock import FASTEST, Clock
from twin.live.events import OUTSIDE, Planned
from twin.live.plant import LivePlant

router = APIRouter(prefix="/api", tags=["drills"])

_MOST_OVERRIDES = 2000
_LEAK = {"do": "leak", "target": "A013", "rate": "2 L/min"}


@dataclass(frozen=True)
class Simulated(Served):
    """What is being served, when it is a simulation."""

    live: LivePlant
    clock: Clock


async def _simulated(request: Request) -> Simulated:
    return request.app.state.served


Plant = Annotated[Simulated, Depends(_simulated)]


def _event(number: int, planned: Planned) -> dict[str, Any]:
    action = planned.action
    return {
        "id": number,
        "start": action.start,
        "end": action.end if math.isfinite(action.end) else None,
        "event": planned.keys,
        "count": len(action.names),
        "words": f"{action.equipment}: {action.words[0]}",
    }


@router.get("/events")
async def list_events(plant: Plant) -> list[dict[str, Any]]:
    """The events that are in force or still to come."""
    return [_event(*each) for each in plant.live.engine.events.listed().items()]


@router.post("/events")
async def add_event(
    plant: Plant,
    caller: Caller,
    event: Annotated[dict[str, str | int | float | None], Given(examples=[_LEAK])],
) -> dict[str, Any]:
    """Add one event, written as in a scenario. Without `at`, it begins now.

    It may also have a `name` and a `note`, which say who asked for it and why.
    """
    by = caller.signed(*(str(event.pop(key, None) or "") for key in ("name", "note")))
    return _event(*plant.live.inject([event], by)[0])


@router.delete("/events/{number}")
async def end_event(plant: Plant, caller: Caller, number: int) -> list[dict[str, Any]]:
    """End an event now, or call it off. This is how the utility comes back."""
    plant.live.end_event(number, caller)
    return await list_events(plant)


@router.get("/overrides")
async def list_overrides(plant: Plant) -> list[dict[str, Any]]:
    """The points that are held from outside, up to 2,000, and whether each such command wins."""
    live = plant.live
    return [
        {"point": live.directory.name(slot), "value": value, "priority": priority}
        | {"wins": live.sources(slot)[0] == (priority, OUTSIDE, value)}
        for slot, priority, value in islice(live.overrides(), _MOST_OVERRIDES)
    ]


@cache
def _bundled() -> dict[str, tuple[str, list[dict[str, Any]]]]:
    """Each bundled scenario's description and events."""
    found = {}
    for name in library.bundled("scenario"):
        layers = [layer.plain() for layer in library.layers(Node.of(name, ""), "scenario")]
        events = [event for layer in layers for event in layer.get("events") or ()]
        found[name] = layers[-1].get("description", ""), events
    return found


@router.get("/scenarios")
async def list_scenarios(plant: Plant) -> list[dict[str, Any]]:
    """The bundled scenarios, and whether this site has all that each one's events name."""

    def fits(events: list[dict[str, Any]]) -> bool:
        try:
            return all(plant.live.engine.events.read(event) for event in events)
        except InputError:
            return False

    return [
        {"name": name, "description": description, "fits": fits(events)}
        for name, (description, events) in _bundled().items()
    ]


@router.post("/scenarios/{name}")
async def play_scenario(plant: Plant, caller: Caller, name: str) -> list[dict[str, Any]]:
    """Play a bundled scenario's events, the first of them now. Its site and `set` are not used."""
    if name not in _bundled():
        raise Unknown(f"there is no scenario {quoted(name)}.", suggest(name, _bundled(), "names"))
    events = _bundled()[name][1]
    starts = [units.parse(event.get("at", "0 s"), units.TIME) for event in events]
    times = (plant.live.time + (start - min(starts)) for start in starts)
    shifted = [event | {"at": f"{at!r} s"} for event, at in zip(events, times, strict=True)]
    return [_event(*each) for each in plant.live.inject(shifted, caller)]


class ClockChange(Body):
    """A new speed, or a time to step."""

    speed: float | None = Field(None, ge=0, le=FASTEST, description="0 pauses.", examples=[10])
    step: float | None = Field(None, gt=0, le=7 * 86400, description="Simulated seconds to run.")


@router.get("/clock")
async def read_clock(plant: Plant) -> dict[str, Any]:
    """The simulated time, the speed that is asked for, and whether the plant keeps up with it."""
    return plant.clock.state()


@router.post("/clock")
async def change_clock(plant: Plant, caller: Caller, change: ClockChange) -> dict[str, Any]:
    """Set the speed, or run `step` seconds at once. The answer comes when they have been run."""
    with plant.live.audited(caller, ("clock", "", change.model_dump_json(exclude_none=True))):
        if change.speed is None and change.step is None:
            raise InputError("nothing is asked for.", 'Send {"speed": 10} or {"step": 60}.')
        if change.speed is not None:
            plant.clock.set_speed(change.speed)
    if change.step:
        await plant.clock.step(change.step)
    return plant.clock.state()


class Switch(Body):
    """Whether a controller is to run."""

    enabled: StrictBool


@router.get("/controllers")
async def list_controllers(plant: Plant) -> list[dict[str, Any]]:
    """The controllers, and the kinds of point that each commands."""
    return [
        {
            "name": name,
            "enabled": runner.is_on,
            "priority": runner.controller.priority,
            "commands": [wire.block.key for wire in runner.outputs.values()],
        }
        for name, runner in plant.live.engine.controllers.items()
    ]


@router.put("/controllers/{name}")
async def switch_controller(
    plant: Plant, caller: Caller, name: str, switch: Switch
) -> list[dict[str, Any]]:
    """Switch one on or off. What it commanded stays where it is, but its caps are lifted."""
    plant.live.switch_controller(name, switch.enabled, caller)
    return await list_controllers(plant)
