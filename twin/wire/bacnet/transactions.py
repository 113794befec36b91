"""Confirmed exchanges: segments in both directions, and the retries of our own requests."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from twin.wire.addresses import Device
from twin.wire.bacnet.network import Router, Station
from twin.wire.bacnet.tags import INVALID_TAG, Abort, Failure, Reject

LONGEST_APDU, MOST_SEGMENTS = 1476, 16
TIMEOUT, SEGMENT_TIMEOUT, RETRIES = 3.0, 2.0, 3
BUFFER_OVERFLOW = 1

CONFIRMED, UNCONFIRMED, SIMPLE_ACK, COMPLEX_ACK, _SEGMENT_ACK, ERROR, REJECT, ABORT = (
    kind << 4 for kind in range(8)
)
SEGMENTED, _MORE, _TAKES_SEGMENTS, _NEGATIVE, _SERVER = 0x08, 0x04, 0x02, 0x02, 0x01
_WRONG_STATE, _NO_SEGMENTS, _NO_RESOURCES = 2, 4, 9
_APDU_SIZES = (50, 128, 206, 480, 1024, 1476)
# Each segment is acknowledged before the next. With a wider window some clients stall.
_WINDOW, _MOST_TRANSFERS = 1, 64


class Request(NamedTuple):
    """A whole confirmed request. `room` is the longest answer that its sender can take."""

    device: Device
    station: Station
    service: int
    body: bytes
    room: int
    permitted: bool


Key = tuple[Device, Station, int]


@dataclass
class _Transfer:
    """A request that is coming in segments, or an answer that is going out in them."""

    incoming: bool
    segments: list[bytes] = field(default_factory=list)
    sent: int = 0  # the one that is waiting to be acknowledged
    tries: int = 0
    timer: asyncio.TimerHandle | None = None


class Transactions:
    """`serve` returns an answer's body, or None for a simple ack, or raises one of tags.py's."""

    def __init__(self, router: Router, serve: Callable[[Request], bytes | None]) -> None:
        self._router, self._serve = router, serve
        self._transfers: dict[Key, _Transfer] = {}
        self._asked: dict[tuple[Station, int], asyncio.Future[bool]] = {}
        self._invoke = 0

    def receive(self, apdu: bytes, device: Device, station: Station, permitted: bool) -> None:
        """Take any APDU but an unconfirmed request."""
        kind = apdu[0] & 0xF0
        if len(apdu) < 3:
            return
        if kind == CONFIRMED:
            self._request(apdu, (device, station, apdu[2]), permitted)
        elif kind == _SEGMENT_ACK and len(apdu) == 4:
            self._acknowledged((device, station, apdu[1]), apdu[2])
        elif kind == ABORT and not apdu[0] & _SERVER:
            self._end((device, station, apdu[1]))
        elif (answer := self._asked.get((station, apdu[1]))) and not answer.done():
            answer.set_result(kind == SIMPLE_ACK)

    def _reply(self, key: Key, first: int, rest: bytes, expects_reply: bool = False) -> None:
        self._router.send(bytes((first, key[2])) + rest, key[0], key[1], expects_reply)

    def _request(self, apdu: bytes, key: Key, permitted: bool) -> None:
        size = _APDU_SIZES[min(apdu[1] & 0x0F, len(_APDU_SIZES) - 1)]
        # 0 is "not said", and 7 "more than 64".
        segments = 2 ** (apdu[1] >> 4 & 7) if 0 < apdu[1] >> 4 & 7 < 7 else 255
        room = segments * (size - 5) if apdu[0] & _TAKES_SEGMENTS else size - 3
        try:
            if len(apdu) < (6 if apdu[0] & SEGMENTED else 4):
                raise Reject(INVALID_TAG)
            service, body = (
                (apdu[5], self._gather(apdu, key)) if apdu[0] & SEGMENTED else (apdu[3], apdu[4:])
            )
            if body is None:
                return
            self._end(key)
            answer = self._serve(Request(*key[:2], service, body, room, permitted))
            if answer is not None and len(answer) > room:
                raise Abort(BUFFER_OVERFLOW)
            self._answer(key, service, answer, size)
        except Failure as failure:
            self._reply(key, ERROR, bytes((service,)) + failure.encoded)
        except Reject as reject:
            self._reply(key, REJECT, bytes(reject.args))
        except Abort as abort:
            self._end(key)
            whole_only = abort.args == (BUFFER_OVERFLOW,) and not apdu[0] & _TAKES_SEGMENTS
            self._reply(key, ABORT | _SERVER, bytes((_NO_SEGMENTS,) if whole_only else abort.args))

    def _answer(self, key: Key, service: int, answer: bytes | None, size: int) -> None:
        if answer is None:
            self._reply(key, SIMPLE_ACK, bytes((service,)))
        elif len(answer) <= size - 3:
            self._reply(key, COMPLEX_ACK, bytes((service,)) + answer)
        else:
            self._begin(key, incoming=False).segments = [
                bytes((number, _WINDOW, service)) + answer[start : start + size - 5]
                for number, start in enumerate(range(0, len(answer), size - 5))
            ]
            self._send_segment(key)

    def _gather(self, apdu: bytes, key: Key) -> bytes | None:
        """Take a segment of a request. With the last, returns the whole."""
        number, more = apdu[3], apdu[0] & _MORE
        if number == 0:
            self._begin(key, incoming=True)
        transfer = self._transfers.get(key)
        if not (transfer and transfer.incoming):
            raise Abort(_WRONG_STATE)
        if number >= MOST_SEGMENTS or len(apdu) > LONGEST_APDU:
            raise Abort(BUFFER_OVERFLOW)
        if in_order := number == len(transfer.segments):
            transfer.segments.append(apdu[6:])
        flags = _SERVER | _NEGATIVE * (not in_order)
        self._reply(key, _SEGMENT_ACK | flags, bytes((len(transfer.segments) - 1, _WINDOW)))
        self._after(key, 4 * SEGMENT_TIMEOUT, self._end)
        return b"".join(transfer.segments) if in_order and not more else None

    def _begin(self, key: Key, incoming: bool) -> _Transfer:
        self._end(key)
        # One station that never acknowledges must leave room for the rest.
        own = sum(other[1].peer == key[1].peer for other in self._transfers)
        if len(self._transfers) >= _MOST_TRANSFERS or own >= _MOST_TRANSFERS // 2:
            raise Abort(_NO_RESOURCES)
        return self._transfers.setdefault(key, _Transfer(incoming))

    def _end(self, key: Key) -> None:
        if (transfer := self._transfers.pop(key, None)) and transfer.timer:
            transfer.timer.cancel()

    def _after(self, key: Key, seconds: float, action: Callable[[Key], None]) -> None:
        transfer = self._transfers[key]
        if transfer.timer:
            transfer.timer.cancel()
        transfer.timer = asyncio.get_running_loop().call_later(seconds, action, key)

    def _send_segment(self, key: Key) -> None:
        transfer = self._transfers[key]
        transfer.tries += 1
        if transfer.tries > 1 + RETRIES:
            return self._end(key)
        first = COMPLEX_ACK | SEGMENTED | _MORE * (transfer.sent < len(transfer.segments) - 1)
        self._reply(key, first, transfer.segments[transfer.sent], expects_reply=True)
        return self._after(key, SEGMENT_TIMEOUT, self._send_segment)

    def _acknowledged(self, key: Key, number: int) -> None:
        transfer = self._transfers.get(key)
        if transfer and not transfer.incoming and number == transfer.sent:
            transfer.sent, transfer.tries = number + 1, 0
            (self._send_segment if transfer.sent < len(transfer.segments) else self._end)(key)

    async def ask(self, device: Device, station: Station, service: int, body: bytes) -> bool | None:
        """Make a short request. Returns whether it was accepted, or None if nothing came back.

        The caller keeps fewer than 256 to one station under way.
        """
        while (station, (invoke := (self._invoke + 1) % 256)) in self._asked:
            self._invoke = invoke
        self._invoke = invoke
        answer = self._asked[station, invoke] = asyncio.get_running_loop().create_future()
        apdu = bytes((CONFIRMED, len(_APDU_SIZES) - 1, invoke, service)) + body
        try:
            for _ in range(1 + RETRIES):
                self._router.send(apdu, device, station, expects_reply=True)
                await asyncio.wait([answer], timeout=TIMEOUT)
                if answer.done():
                    return answer.result()
            return None
        finally:
            del self._asked[station, invoke]
