"""A limit on a server's connections that idle ones cannot use up."""

from __future__ import annotations

import asyncio

MOST_CONNECTIONS = 200


class ConnectionLimit:
    """When full, it drops the oldest connection that has sent nothing, or else the longest idle."""

    def __init__(self) -> None:
        self._silent: dict[asyncio.Transport, None] = {}
        self._active: dict[asyncio.Transport, None] = {}

    def admit(self, transport: asyncio.Transport) -> None:
        """Take in a new connection."""
        if len(self._silent) + len(self._active) >= MOST_CONNECTIONS:
            oldest = next(iter(self._silent or self._active))
            self.release(oldest)
            oldest.abort()
        self._silent[transport] = None

    def mark_active(self, transport: asyncio.Transport) -> None:
        """Note that a connection has just sent something."""
        self.release(transport)
        self._active[transport] = None

    def release(self, transport: asyncio.Transport) -> None:
        """Stop counting a connection."""
        self._silent.pop(transport, None)
        self._active.pop(transport, None)

    def drop_all(self) -> None:
        """Cut every connection."""
        for transport in (*self._silent, *self._active):
            transport.abort()
