"""Prints from a thread, so that a pipe that nobody reads, or Ctrl-S, cannot stop a server."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from typing import TextIO

from plant.base.wording import printable

_MOST_WAITING = 10_000
# At the end, what is still waiting is given this long [s].
_TIMEOUT = 2.0


@contextlib.contextmanager
def printer(stream: TextIO) -> Iterator[Callable[[str], None]]:
    """A way to print a line that never waits. When too many are waiting, new ones are lost."""
    lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()

    def write() -> None:
        while (line := lines.get()) is not None:
            # The stream may be missing, closed or full. The buffer is passed by, as Python could
            # not exit while this thread held its lock.
            with contextlib.suppress(OSError, AttributeError, ValueError):
                raw = getattr(stream.buffer, "raw", stream.buffer)
                rest = f"{printable(line)}\n".encode(stream.encoding, "replace")
                while rest and (written := raw.write(rest)):
                    rest = rest[written:]

    def say(line: str) -> None:
        if lines.qsize() < _MOST_WAITING:
            lines.put(line)

    thread = threading.Thread(target=write, name="terminal", daemon=True)
    thread.start()
    try:
        yield say
    finally:
        lines.put(None)
        thread.join(_TIMEOUT)
