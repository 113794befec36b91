"""A limit on a server's connections that idle ones cannot use up."""

from __future__ import annotations

import asyncio

MOST_CONNECTIONS = 200


class Crowd:
    """When it is full, the oldest that has never spoken is dropped, or else the longest silent."""

    def __init__(self) -> None:
        self._mute: dict[asyncio.Transport, None] = {}
        self._spoken: dict[asyncio.Transport, None] = {}

    def admit(self, transport: asyncio.Transport) -> None:
        """Take in a new connection."""
        if len(self._mute) + len(self._spoken) >= MOST_CONNECTIONS:
            oldest = next(iter(self._mute or self._spoken))
            self.leave(oldest)
            oldest.abort()
        self._mute[transport] = None

    def heard(self, transport: asyncio.Transport) -> None:
        """Note that one has just sent something."""
        self.leave(transport)
        self._spoken[transport] = None

    def leave(self, transport: asyncio.Transport) -> None:
        """Forget one."""
        self._mute.pop(transport, None)
        self._spoken.pop(transport, None)

    def drop_all(self) -> None:
        """Cut every connection."""
        for transport in (*self._mute, *self._spoken):
            transport.abort()
