"""The WebSocket stream. Each tick is made when it is sent, so a slow reader only gets fewer."""

from __future__ import annotations

import asyncio
import contextlib
import json
from typing import Annotated, Any

from fastapi import APIRouter, Query, WebSocket, WebSocketDisconnect

from plant.base.errors import InputError
from twin.http.request import Plant, Served, numbers

router = APIRouter(prefix="/api")

MOST_STREAMS, _MOST_POINTS, _MOST_AS_TEXT = 50, 200_000, 25_000
# Seconds between ticks, at least and at most, and for which a reader may take none.
_SOONEST, _LATEST, _TIMEOUT = 0.2, 1.0, 30.0
_TRY_LATER, _AT_ONCE = 1013, 5000


class _Stream:
    def __init__(self, socket: WebSocket, plant: Served, match: list[str], binary: bool) -> None:
        self.socket, self.plant, self.binary = socket, plant, binary
        self.asked: object = match
        self.slots = plant.live.directory.select([])
        self.alarms_sent, self.log_sent = -1, plant.live.journal.last["log"]
        self.reports_sent: dict[str, Any] = {}
        self.blind_sent = ""

    async def listen(self) -> None:
        """Take each new choice of points, until the other end goes."""
        while (message := await self.socket.receive())["type"] != "websocket.disconnect":
            try:
                self.asked = json.loads(message.get("text") or "")["match"] or []
            except (ValueError, TypeError, KeyError, RecursionError):
                self.asked = ""
            await asyncio.sleep(0.01)

    async def send_ticks(self) -> None:
        with contextlib.suppress(TimeoutError, WebSocketDisconnect, OSError, RuntimeError):
            while True:
                changed = self.plant.live.changed()
                await self._send()
                await asyncio.sleep(_SOONEST)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0 if self.asked is not None else _LATEST - _SOONEST):
                        await changed.wait()

    async def _send(self) -> None:
        if self.asked is not None:
            asked, self.asked = self.asked, None
            await self._deliver(await self._choose(asked))
        async with self.plant.turns.take():
            messages = self._tick()
        for message in messages:
            await self._deliver(message)

    async def _deliver(self, message: str | bytes) -> None:
        async with asyncio.timeout(_TIMEOUT):
            key = "text" if isinstance(message, str) else "bytes"
            await self.socket.send({"type": "websocket.send", key: message})

    def _tick(self) -> list[str | bytes]:
        live = self.plant.live
        tick: dict[str, Any] = {"type": "tick", "clock": self.plant.clock.state()}
        tick["log"] = live.journal.log(self.log_sent, 500)
        self.log_sent = tick["log"][-1]["id"] if tick["log"] else self.log_sent
        if self.alarms_sent != live.alarms.version:
            tick["alarms"], self.alarms_sent = live.alarms.listed(), live.alarms.version
            tick["shelves"] = live.alarms.listed_shelves()
        tick |= {k: new for k, new in live.reports.items() if self.reports_sent.get(k) is not new}
        self.reports_sent = dict(live.reports)
        if self.blind_sent != live.blind:
            tick["blind"] = self.blind_sent = live.blind
        both = {"values": live.values, "modelled": live.modelled}
        arrays = {key: each[self.slots] for key, each in both.items() if each is not None}
        if self.binary:
            return [_json(tick), b"".join(a.astype("<f4").data for a in arrays.values())]
        return [_json(tick | {key: numbers(a) for key, a in arrays.items()})]

    async def _choose(self, asked: object) -> str:
        live, most = self.plant.live, _MOST_POINTS if self.binary else _MOST_AS_TEXT
        try:
            if not (isinstance(asked, list) and all(isinstance(each, str) for each in asked)):
                raise InputError("that is not a choice of points.", 'Send {"match": ["A.it.*"]}.')
            slots = await self.plant.select(asked, required=False)
            if len(slots) > most:
                raise InputError(f"that is over {most:,} points.", "Ask for fewer.")
        except InputError as error:
            return _json({"type": "error", "detail": str(error)})
        names: list[str] = []
        units: list[str] = []
        for first in range(0, len(slots), _AT_ONCE):
            async with self.plant.turns.take():
                some = slots[first : first + _AT_ONCE].tolist()
                names += map(live.directory.name, some)
                units += [live.directory.block(slot).point.unit for slot in some]
        self.slots, told = slots, {"type": "points", "names": names, "units": units}
        async with self.plant.turns.take():
            return _json(
                told if live.mapped is None else told | {"mapped": live.mapped[slots].tolist()}
            )


def _json(message: dict[str, Any]) -> str:
    return json.dumps(message, separators=(",", ":"))


@router.websocket("/stream")
async def stream(
    socket: WebSocket,
    plant: Plant,
    match: Annotated[list[str] | None, Query()] = None,
    binary: bool = False,
) -> None:
    """Send the chosen points, the alarms and the log as they change."""
    streams: set[WebSocket] = socket.app.state.streams
    if len(streams) >= MOST_STREAMS:
        return await socket.close(_TRY_LATER)
    streams.add(socket)
    tasks = []
    try:
        await socket.accept()
        one = _Stream(socket, plant, match or [], binary)
        tasks = [asyncio.create_task(one.listen()), asyncio.create_task(one.send_ticks())]
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return done.pop().result()
    finally:
        streams.discard(socket)
        for task in tasks:
            task.cancel()
