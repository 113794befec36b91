"""The one connection to a Modbus host or serial line, which its units' readers and writers share.

They take turns, and commands go first. Over Modbus TCP a request that is slow to be answered gives
up its turn, so a dead unit behind a gateway holds up the rest only briefly. A read that is not
answered in half of the timeout is sent again. If only the second is answered, the device has
dropped the first, and is given a longer pause between requests from then on.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable
from time import monotonic
from typing import Any
from weakref import WeakValueDictionary

from pymodbus.exceptions import ModbusException
from pymodbus.pdu import ModbusPDU

from twin.field import poller
from twin.field.modbus_clients import TcpClient, rtu_client
from twin.field.poller import NoAnswer
from twin.mapping.sources import ModbusSource

Request = Callable[[Any], Awaitable[ModbusPDU]]
"""Calls one of a pymodbus client's methods."""
# Between frames on a serial line: three and a half characters, and never under this [s].
_SILENT_BITS, _LEAST_SILENCE = 3.5 * 11, 0.00175
# As shares of the timeout: the least for which a request keeps its turn, and the first and the
# longest pause. A pause shrinks by this much with each answer.
_TURN, _FIRST_PAUSE, _LONGEST_PAUSE, _SHRINKS = 0.08, 0.015, 0.4, 0.998
_ABSENCES = {5: "it is busy", 6: "it is busy", 10: "its gateway has no path to it"}
_ABSENCES |= {11: "it does not answer its gateway"}
_links: WeakValueDictionary[Hashable, Link] = WeakValueDictionary()


def link_to(source: ModbusSource) -> Link:
    """The running event loop's link to a source."""
    where = asyncio.get_running_loop(), source.serial or (source.host, source.port, source.rtu)
    return _links.get(where) or _links.setdefault(where, Link(source))


class Link:
    """It connects when it is asked something, and disconnects when its last user leaves."""

    def __init__(self, source: ModbusSource) -> None:
        self._source, self._is_rtu = source, bool(source.serial or source.rtu)
        self._client: Any = None
        self._users: set[object] = set()
        self._line, self._queue = asyncio.Lock(), asyncio.Lock()
        self._least_pause = self._pause = (
            max(_SILENT_BITS / source.serial.baud, _LEAST_SILENCE) if source.serial else 0.0
        )
        self._answered_at, self._slowest = -math.inf, 0.0

    @property
    def connection(self) -> object:
        """Another object each time that it connects, and None while it is not connected."""
        return self._client if self._client and self._client.connected else None

    def leave(self, user: object) -> None:
        """A user has no more to ask for now."""
        self._users.discard(user)
        if not self._users:
            self._close(self._client)

    def _close(self, client: Any) -> None:
        if client:
            client.close()
        self._client = None if client is self._client else self._client

    async def ask(
        self, user: object, request: Request, first: bool = False, writes: bool = False
    ) -> ModbusPDU:
        """The answer, which may be a refusal."""
        self._users.add(user)
        try:
            try:
                answer = await self._exchange(request, first, writes)
            except ConnectionError:  # some close the connection after each answer
                answer = await self._exchange(request, first, writes)
        except (ModbusException, OSError, UnicodeError):
            raise NoAnswer("it does not answer") from None
        finally:
            # pymodbus loses a cancellation that comes with an answer, or makes an error of it.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
        if answer.isError() and answer.exception_code in _ABSENCES:
            raise NoAnswer(_ABSENCES[answer.exception_code])
        return answer

    @contextlib.asynccontextmanager
    async def _turn(self, first: bool) -> AsyncIterator[Any]:
        """Gives the client, when it may send. Only one that is not `first` waits for the line."""
        async with contextlib.nullcontext() if first else self._queue, self._line:
            await asyncio.sleep(self._answered_at + self._pause - monotonic())
            if not (client := self.connection):
                self._close(self._client)
                client = self._client = (rtu_client if self._is_rtu else TcpClient)(self._source)
                if not await self._client.connect():
                    raise NoAnswer("it does not accept a connection")
            yield client

    async def _exchange(self, request: Request, first: bool, writes: bool) -> ModbusPDU:
        if not self._is_rtu:
            return await self._over_tcp(request, first, writes)
        async with self._turn(first) as client:
            try:
                return await request(client)
            except BaseException:
                self._close(client)  # an answer that comes late must not be taken for the next
                raise
            finally:
                self._answered_at = monotonic()

    async def _over_tcp(self, request: Request, first: bool, writes: bool) -> ModbusPDU:
        sent: list[asyncio.Future[ModbusPDU]] = []
        began = quiet = 0.0
        try:
            for wait in [poller.TIMEOUT] if writes else 2 * [poller.TIMEOUT / 2]:
                async with self._turn(first) as client:
                    now = monotonic()
                    if not sent:
                        began, quiet = now, now - self._answered_at
                    if not any(each.done() for each in sent):
                        sent.append(asyncio.ensure_future(request(client)))
                        sent[-1].add_done_callback(self._note_answer)
                    turn = max(_TURN * poller.TIMEOUT, 2 * self._slowest)
                    await _any_of(sent, min(turn, wait))
                if done := await _any_of(sent, now + wait - monotonic()):
                    answer = done.result()
                    self._learn(quiet if done is not sent[0] else None, began)
                    return answer
            if self._answered_at < began:  # the connection itself may be dead
                self._close(client)
            raise TimeoutError
        finally:
            for each in sent:
                each.cancel()

    def _note_answer(self, answer: asyncio.Future[ModbusPDU]) -> None:
        if not answer.cancelled() and not answer.exception():
            self._answered_at = monotonic()

    def _learn(self, dropped_after: float | None, asked_at: float) -> None:
        """From an answer. Its request may have been dropped, after so long [s] a quiet."""
        longest = _LONGEST_PAUSE * poller.TIMEOUT
        if dropped_after is None:
            self._pause = max(_SHRINKS * self._pause, self._least_pause)
            self._slowest = max(0.9 * self._slowest, monotonic() - asked_at)
        elif dropped_after < longest:
            pause = max(2 * dropped_after, 2 * self._pause, _FIRST_PAUSE * poller.TIMEOUT)
            self._pause = min(pause, longest)


async def _any_of(
    sent: list[asyncio.Future[ModbusPDU]], seconds: float
) -> asyncio.Future[ModbusPDU] | None:
    if not any(each.done() for each in sent):
        await asyncio.wait(sent, timeout=max(seconds, 0), return_when=asyncio.FIRST_COMPLETED)
    return next((each for each in sent if each.done()), None)
