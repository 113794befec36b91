"""Long answers are made a part at a time, so that no number of them can hold up the clock."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


class Turns:
    """One part is made at a time, whoever it is for, and all else runs between any two.

    A plain `sleep(0)` would let 50 clients have a part each before the clock had its turn.
    """

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    @asynccontextmanager
    async def take(self) -> AsyncIterator[None]:
        """Wait for a turn. Nothing in the block may wait for a client."""
        async with self._lock:
            yield
            await asyncio.sleep(0)

    async def each(self, parts: Iterable[T]) -> AsyncIterator[T]:
        """The parts, each made in a turn of its own."""
        rest = iter(parts)
        while True:
            async with self.take():
                try:
                    part = next(rest)
                except StopIteration:
                    return
            yield part
