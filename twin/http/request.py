"""What the routes have in common."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.requests import HTTPConnection

from plant.base.arrays import Array
from twin.http.guard import only_reads, visitor
from twin.http.turns import Turns
from twin.live.access import LONGEST_NAME, LONGEST_NOTE, Origin
from twin.live.monitored import Monitored, Timekeeper
from twin.wire.addresses import Addresses


@dataclass(frozen=True)
class Served:
    """What is being served. `links` says what is wrong with each outgoing connection."""

    live: Monitored
    clock: Timekeeper
    addresses: Addresses
    links: dict[str, str]
    turns: Turns = field(default_factory=Turns, kw_only=True)

    async def select(self, globs: Sequence[str], required: bool = True) -> Array:
        """As `Directory.select`, with a turn for each glob. A point's own name needs none."""
        directory = self.live.directory
        if len(globs) == 1 and (slot := directory.slot(globs[0])) is not None:
            return np.array([slot])
        chosen = np.zeros(directory.size, bool)
        async for slots in self.turns.each(directory.matches(globs, required)):
            chosen[slots] = True
        return np.flatnonzero(chosen)

    def note_refusal(self, request: HTTPConnection, why: str) -> None:
        """Audit a request that never reached the plant, unless it only meant to read."""
        if not only_reads(request):
            method, path = request.scope["method"], request.scope["path"]
            self.live.note_refusal(_origin(request), method, path, why)

    def problems(self) -> dict[str, str]:
        """The server's faults, by component."""
        own = self.live.problems() | {"clock": self.clock.problem()}
        return {name: problem for name, problem in (own | self.links).items() if problem}


# These and the routes are coroutines, since FastAPI would run a plain function on another thread.
async def _served(request: HTTPConnection) -> Served:
    return request.app.state.served


async def _caller(request: HTTPConnection) -> Origin:
    return _origin(request)


def _origin(request: HTTPConnection) -> Origin:
    source = "{}:{}".format(*request.client) if request.client else ""
    return Origin("http", source).signed(visitor(request).name)


Plant = Annotated[Served, Depends(_served)]
Caller = Annotated[Origin, Depends(_caller)]
Globs = Annotated[
    list[str], Query(description="A glob of points, such as `A07*.rack.*`. It may be repeated.")
]


class Body(BaseModel):
    """A request's body, in which a misspelt key or a NaN is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Signed(Body):
    """Who asks, and why."""

    name: str = Field("", max_length=LONGEST_NAME, description="A trusted proxy's comes first.")
    note: str = Field("", max_length=LONGEST_NOTE)

    def by(self, caller: Origin) -> Origin:
        """The caller, with these."""
        return caller.signed(self.name, self.note)


def numbers(values: Array, digits: int = 8) -> list[float | None]:
    """Round values for JSON, with null for NaN and infinity."""
    return [float(f"{v:.{digits}g}") if math.isfinite(v) else None for v in values.tolist()]
