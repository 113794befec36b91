"""An object in a process of its own, so that its work holds up no polling or serving."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from scenarios.worker import Stopped, Worker

__all__ = ["Stopped", "worker"]

# A call that takes this long [s] is taken to have hung.
_PATIENCE = 600.0


class AsyncWorker:
    """It takes one call at a time, and raises `Stopped` if its process has died or hung."""

    def __init__(self) -> None:
        self.worker, self.thread = Worker(), ThreadPoolExecutor(1)

    async def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(held, *arguments)` over there."""
        return await self.wait(self.worker.call, function, *arguments)

    async def wait(self, blocking: Callable[..., Any], *arguments: Any) -> Any:
        """On a thread of its own, as the event loop's may all be waiting for devices."""
        try:
            async with asyncio.timeout(_PATIENCE):
                return await asyncio.wrap_future(self.thread.submit(blocking, *arguments))
        except TimeoutError:
            raise Stopped from None


@contextlib.asynccontextmanager
async def worker(make: Callable[..., Any], *arguments: Any) -> AsyncIterator[AsyncWorker]:
    """A process that holds `make(*arguments)`."""
    started = AsyncWorker()
    with started.thread, contextlib.closing(started.worker):
        await started.wait(started.worker.hold, make, *arguments)
        yield started
