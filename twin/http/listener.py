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

from twin.wire.connection_limit import MOST_CONNECTIONS, ConnectionLimit


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # they are for whoever owns the loop


class _Handshakes(socket.socket):
    """A listener that limits the connections that uvicorn has yet to see, as before TLS is up."""

    def __init__(self, listener: socket.socket) -> None:
        super().__init__(fileno=listener.dup().detach())
        self.waiting: dict[int, socket.socket] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        connection, address = super().accept()
        self.waiting.pop(connection.fileno(), None)  # one that has closed had this number
        self.waiting[connection.fileno()] = connection
        if len(self.waiting) > MOST_CONNECTIONS:
            with contextlib.suppress(OSError):
                self.waiting.pop(next(iter(self.waiting))).shutdown(socket.SHUT_RDWR)
        return connection, address


async def serve(app: ASGIApp, listener: socket.socket, tls: tuple[str, str] | None = None) -> None:
    """Serve on a bound socket until cancelled. `tls` is the certificate's file, and its key's."""
    limit, handshakes = ConnectionLimit(), _Handshakes(listener) if tls else None
    certificate, key = tls or (None, None)

    class Connection(H11Protocol):
        """A connection that counts against the limit. uvicorn would keep a silent one for ever."""

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            limit.admit(transport)
            if handshakes:
                handshakes.waiting.pop(transport.get_extra_info("socket").fileno(), None)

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
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    server = _Server(config)
    serving = asyncio.create_task(server.serve([handshakes or listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = server.force_exit = True
        limit.drop_all()
        await asyncio.wait([serving], timeout=2.0)
