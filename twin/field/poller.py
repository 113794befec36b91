"""Keep asking one device for its values, politely. Each has a task, so none waits on another.

It has one request under way, and no more than `rate` in a second. When a device fails to answer,
its values are marked at once, and it is tried again after longer and longer waits.
"""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import math
import socket
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from time import monotonic
from typing import Generic, Literal, NamedTuple, TypeVar

S = TypeVar("S")
Quality = Literal["good", "fault", "offline", "stale", "unread"]

# Seconds for an answer, the shortest and longest waits after a failure, and the slowest pace.
TIMEOUT, _FIRST_WAIT, _LONGEST_WAIT, _SLOWEST = 3.0, 1.0, 30.0, 1.0
# A request that goes unanswered more often than this, in a row, is asked for in halves.
_MISSES = 1
# A passing fault can leave a device being asked for too little at a time. So once it has been read
# late for this long [s], it is learnt afresh; and if that does not help, ever more seldom.
_RELEARN, _LONGEST_RELEARN = 20.0, 6 * 3600.0


class Sample(NamedTuple):
    """What a source last gave. `at` is when it last gave a good value, on the monotonic clock.

    `lag` is how old [s] that value was by then, and `asked` is when the request for it went out.
    `unit` is the one that the source itself states, if it does.
    """

    value: float = math.nan
    at: float = -math.inf
    quality: Quality = "unread"
    why: str = "it has not been read yet"
    lag: float = 0.0
    asked: float = -math.inf
    unit: str = ""


class NoAnswer(Exception):
    """The device is silent, busy or talking nonsense. Its argument says which."""


class TooMuch(Exception):
    """The device will not give these in one request. Its argument says why."""


async def resolve(host: str) -> str:
    """A host's IPv4 address."""
    with contextlib.suppress(ValueError):
        return str(ipaddress.IPv4Address(host))
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
    except (OSError, UnicodeError):
        raise NoAnswer("its host name cannot be resolved") from None
    return str(found[0][4][0])


class Pace:
    """Spaces the requests to one device, and more widely while it is struggling."""

    def __init__(self, rate: float) -> None:
        self._least = self._gap = 1 / rate
        self._last = -math.inf
        self.first = math.inf
        """When the first request went out, since this was last set."""
        self.answers = 0
        """How many of them have been answered, which whoever asks counts."""

    async def turn(self) -> None:
        """Wait until the next request may go."""
        await asyncio.sleep(self._last + self._gap - monotonic())
        self._last, self._gap = monotonic(), max(self._least, 0.98 * self._gap)
        self.first = min(self.first, self._last)

    def back_off(self) -> None:
        """Widen the interval between requests."""
        self._gap = max(self._least, min(2 * self._gap, _SLOWEST))


@dataclass
class _Job(Generic[S]):
    sources: Sequence[S]
    due: float = 0.0
    missed: int = 0
    answers_then: int = 0


class Poller(Generic[S]):
    """`periods` says how often [s] each source is wanted. `tell` is given each that has news."""

    def __init__(self, periods: Mapping[S, float], rate: float, tell: Callable[[S], None]) -> None:
        self.periods, self.pace, self._tell = dict(periods), Pace(rate), tell
        self.samples = dict.fromkeys(periods, Sample())
        self.silence = ""
        """Why it last failed to answer, until it has given something again."""
        # For each period, in the order in which they fall due.
        self._jobs: dict[float, deque[_Job[S]]] = {}
        self._late_from, self._last_late, self._patience = math.inf, -math.inf, _RELEARN

    async def connect(self) -> None:
        """Make contact, at first and after each failure."""

    async def relearn(self) -> None:
        """Forget what has been learnt of how to ask it."""

    def batches(self, sources: list[S]) -> list[list[S]]:
        """Group the sources that can be read in one request."""
        return [[source] for source in sources]

    async def read(self, sources: Sequence[S]) -> None:
        """Ask for a batch, and give `put` or `mark` each of its sources."""
        raise NotImplementedError

    def put(self, source: S, value: float, lag: float = 0.0, unit: str = "") -> None:
        """Take a value."""
        if not math.isfinite(value):
            return self.mark(source, "fault", "it is not a number")
        now = monotonic()
        self.samples[source] = Sample(value, now, "good", "", lag, min(self.pace.first, now), unit)
        return self._tell(source)

    def mark(self, source: S, quality: Quality, why: str) -> None:
        """Take a source's value to be unknown."""
        self.samples[source] = self.samples[source]._replace(
            value=math.nan, quality=quality, why=why
        )
        self._tell(source)

    def lose(self, why: str) -> None:
        """Take the whole device to be offline."""
        self.silence = why
        for source in self.samples:
            self.mark(source, "offline", why)

    async def run(self) -> None:
        """Poll until cancelled."""
        wait = _FIRST_WAIT
        while True:
            try:
                await self.connect()
                self._plan()
                while True:
                    await self._do_next()
                    wait, self.silence = _FIRST_WAIT, ""
            except NoAnswer as failure:
                if not self.silence:  # one that stays away is absent, and not overworked
                    self.pace.back_off()
                self.lose(str(failure))
            await asyncio.sleep(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    def _plan(self) -> None:
        """Everything is due. What has been learnt of the batches' sizes is kept."""
        for period in () if self._jobs else sorted(set(self.periods.values())):
            batches = self.batches([s for s, each in self.periods.items() if each == period])
            # The oldest first, or a device that is learnt afresh might never be read to its end.
            batches.sort(key=lambda batch: self.samples[batch[0]].at)
            self._jobs[period] = deque(map(_Job, batches))
        now = monotonic()
        for job in chain(*self._jobs.values()):
            job.due = now

    async def _do_next(self) -> None:
        """Of those that are due, the one with the nearest deadline, so quick points come first."""
        dues = {period: queue[0].due for period, queue in self._jobs.items()}
        await asyncio.sleep(min(dues.values()) - monotonic())
        now = monotonic()
        period = min(dues, key=lambda period: (max(dues[period], now), dues[period] + period))
        if self._is_overdue(now - dues[period], period):
            await self.relearn()
            self._jobs = {}
            self._plan()
            return
        job = (queue := self._jobs[period])[0]
        queue.rotate(-1)  # also if it goes unanswered: the others go first next time
        try:
            await self._attempt(job)
        except TooMuch as refusal:
            if half := len(job.sources) // 2:
                queue.pop()
                queue.extendleft(_Job(s, job.due) for s in (job.sources[half:], job.sources[:half]))
                self._late_from = math.inf  # it is still being learnt
                return
            self.mark(job.sources[0], "fault", str(refusal))
        job.due = max(job.due + period, now)

    def _is_overdue(self, late: float, period: float) -> bool:
        now = monotonic()
        if late > period:
            self._late_from, self._last_late = min(self._late_from, now), now
        elif now > self._last_late + self._patience:
            self._late_from, self._patience = math.inf, _RELEARN
        if late <= period or now < self._late_from + self._patience:
            return False
        self._late_from, self._patience = math.inf, min(2 * self._patience, _LONGEST_RELEARN)
        return True

    async def _attempt(self, job: _Job[S]) -> None:
        """Try to read a batch. Some devices silently drop a request that is too large.

        That is told from an absent device by whether it has answered anything else in between.
        """
        self.pace.first = math.inf
        try:
            await self.read(job.sources)
        except NoAnswer as failure:
            job.missed, job.answers_then = (
                job.missed + (self.pace.answers > job.answers_then),
                self.pace.answers,
            )
            if job.missed > _MISSES:
                raise TooMuch(str(failure)) from None
            raise
        job.missed = 0
