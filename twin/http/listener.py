"""Run an ASGI application with uvicorn, on a socket and an event loop that are ours."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Iterator
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from twin.wire.connection_limit import ConnectionLimit


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are for whoever owns the loop


async def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Serve on a bound socket until cancelled."""
    limit = ConnectionLimit()

    class Connection(H11Protocol):
        """A connection that counts against the limit. uvicorn would keep a silent one for ever."""

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            limit.admit(transport)

        def data_received(self, data: bytes) -> None:
            limit.mark_active(self.transport)
            super().data_received(data)

        def handle_websocket_upgrade(self, event: Any) -> None:
            limit.release(self.transport)  # streams have a limit of their own
            super().handle_websocket_upgrade(event)

        def connection_lost(self, exc: Exception | None) -> None:
            limit.release(self.transport)
            super().connection_lost(exc)

    config = uvicorn.Config(
        app,
        http=Connection,
        ws="websockets-sansio",
        ws_max_size=100_000,
        ws_per_message_deflate=False,
        lifespan="off",
        log_config=None,
        log_level="error",
        proxy_headers=False,  # or a client could choose what the audit trail says of it
        server_header=False,
        backlog=512,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = server.force_exit = True
        limit.drop_all()
        await asyncio.wait([serving], timeout=2.0)
