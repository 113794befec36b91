"""A BACnet/IP client that can only ask: it refuses to send any service but those in `_ASKS`.

It takes no segments, which many devices cannot send anyway, and so asks for little at a time.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import NamedTuple

from bacpypes3.basetypes import ErrorCode

from twin.field import poller
from twin.field.poller import NoAnswer, Pace, TooMuch
from twin.wire.bacnet import tags
from twin.wire.bacnet.link import Link, Peer
from twin.wire.bacnet.network import EXPECTS_REPLY, Station, unwrap, wrap
from twin.wire.bacnet.tags import Reader, Reject, context, context_object, enclosed
from twin.wire.bacnet.transactions import (
    ABORT,
    COMPLEX_ACK,
    CONFIRMED,
    ERROR,
    LONGEST_APDU,
    REJECT,
    SEGMENTED,
    SIMPLE_ACK,
    UNCONFIRMED,
)

SUBSCRIBE, _READ, _READ_MULTIPLE = _ASKS = (5, 12, 14)
_I_AM, _CONFIRMED_NOTIFICATION, _UNCONFIRMED_NOTIFICATION = 0, 1, 2
_TAKES_1476, _TRIES = 5, 2
_SIGNED, _DOUBLE, _LONGEST_APDU = 3, 5, 62
# Aborts that mean "not now": pre-empted, too slow, and out of resources.
_BUSY = (3, 8, 9)

Atom = tuple[int | None, bytes]


class Refused(Exception):
    """The device says that it cannot. Its argument is the error's name."""


class Reference(NamedTuple):
    """A property of an object, or one element of it."""

    identifier: int
    number: int
    element: int | None = None

    def encoded(self, first: int) -> bytes:
        """Less the object, under the tags that count from `first`."""
        element = b"" if self.element is None else context(first + 1, self.element)
        return context(first, self.number) + element


class BacnetClient:
    """`notified` holds whom to give a station's COV notifications, and `heard` gets each I-Am."""

    def __init__(self, bound: socket.socket, bbmd: Peer | None = None) -> None:
        self.link = Link(bound, bbmd, self._receive)
        self.notified: dict[Station, Callable[[bytes], None]] = {}
        self.heard: Callable[[Station, bytes], None] = lambda station, body: None
        self._asked: dict[tuple[Station, int], asyncio.Future[bytes]] = {}
        self._invoke: dict[Station, int] = {}

    def _send(self, apdu: bytes, station: Station, control: int = 0) -> None:
        self.link.unicast(wrap(control, station.route, b"", apdu), station.peer)

    def _receive(self, npdu: bytes, origin: Peer, _sender: Peer) -> None:
        if (packet := unwrap(npdu, origin)) is None or packet[0] or len(apdu := packet[3]) < 3:
            return
        station, kind = packet[2], apdu[0] & 0xF0
        notify = self.notified.get(station, lambda body: None)
        if kind == UNCONFIRMED:
            if apdu[1] == _I_AM:
                self.heard(station, apdu[2:])
            elif apdu[1] == _UNCONFIRMED_NOTIFICATION:
                notify(apdu[2:])
        elif kind == CONFIRMED:
            if not apdu[0] & SEGMENTED and apdu[3:4] == bytes((_CONFIRMED_NOTIFICATION,)):
                self._send(bytes((SIMPLE_ACK, *apdu[2:4])), station)
                notify(apdu[4:])
        elif (answer := self._asked.get((station, apdu[1]))) and not answer.done():
            answer.set_result(apdu)

    async def ask(self, station: Station, service: int, body: bytes, pace: Pace) -> bytes:
        """The answer's body. Raises NoAnswer, Refused, TooMuch or, if it is not offered, Reject."""
        if service not in _ASKS:
            raise PermissionError(f"service {service} could change the building")
        invoke = self._invoke[station] = (self._invoke.get(station, 0) + 1) % 256
        answer = self._asked[station, invoke] = asyncio.get_running_loop().create_future()
        try:
            for _ in range(_TRIES):
                await pace.turn()
                if not answer.done():
                    request = bytes((CONFIRMED, _TAKES_1476, invoke, service)) + body
                    self._send(request, station, EXPECTS_REPLY)
                if (await asyncio.wait([answer], timeout=poller.TIMEOUT))[0]:
                    pace.answers += 1
                    return _body(answer.result(), service)
        finally:
            del self._asked[station, invoke]
        raise NoAnswer("it does not answer")


def _body(apdu: bytes, service: int) -> bytes:
    kind = apdu[0] & 0xF0
    if kind in (SIMPLE_ACK, COMPLEX_ACK) and not apdu[0] & SEGMENTED and apdu[2] == service:
        return apdu[3:]
    if kind == ERROR:
        with contextlib.suppress(Reject):
            raise _refusal(Reader(enclosed(0, apdu[3:])).atoms(0))
    if kind == REJECT and apdu[2] == tags.NO_SUCH_SERVICE:
        raise Reject(apdu[2])
    if kind == ABORT and apdu[2] in _BUSY:
        raise NoAnswer("it is busy")
    if kind in (REJECT, ABORT, COMPLEX_ACK):
        raise TooMuch("it refuses the request")
    raise NoAnswer("its answer cannot be read")


def _refusal(atoms: list[Atom]) -> Refused:
    return Refused(str(ErrorCode(int.from_bytes(atoms[-1][1][:2]))) if atoms else "other")


class RemoteDevice:
    """One device, and what has been learnt of how to ask it."""

    def __init__(self, client: BacnetClient, station: Station, pace: Pace) -> None:
        self.client, self.station, self.pace = client, station, pace
        self.longest_answer, self.reads_many = 206, True

    async def ask(self, service: int, body: bytes) -> bytes:
        """Send this device a request, as `BacnetClient.ask` does."""
        return await self.client.ask(self.station, service, body, self.pace)

    async def identify(self, identifier: int) -> bool:
        """Read the device's maximum APDU length, and return whether it is the device expected.

        Raises NoAnswer if it says that it is another.
        """
        with contextlib.suppress(TooMuch):
            found = await self.read_one(Reference(identifier, _LONGEST_APDU))
            if isinstance(found, Refused) and str(found) == "unknown-object":
                raise NoAnswer(f"the device at this address is not number {identifier % 2**22}")
            if not isinstance(found, Refused) and (length := number(found)):
                self.longest_answer = int(min(max(length, 50), LONGEST_APDU))
            return not isinstance(found, Refused)
        return False

    async def read_one(self, reference: Reference) -> Atom | Refused:
        """One value, or why not."""
        try:
            reader = Reader(
                await self.ask(_READ, context_object(0, reference[0]) + reference.encoded(1))
            )
            identifier = reader.number(0)
            # Whoever asks for any device is told which one it is.
            anyone = reference.identifier % 2**22 == 2**22 - 1
            answered = reference.identifier if anyone else identifier
            _expect((answered, reader.number(1), reader.optional_number(2)), reference)
            return reader.value(3)
        except Refused as refusal:
            return refusal
        except Reject:
            raise NoAnswer("its answer cannot be read") from None

    async def read(self, references: Sequence[Reference]) -> list[Atom | Refused]:
        """Each value, or why not. Raises TooMuch if the device wants fewer at a time."""
        if not self.reads_many:
            return [await self.read_one(reference) for reference in references]
        body = b"".join(
            context_object(0, identifier) + enclosed(1, b"".join(r.encoded(0) for r in group))
            for identifier, group in groupby(references, lambda r: r.identifier)
        )
        try:
            answer = await self.ask(_READ_MULTIPLE, body)
        except (Reject, Refused) as refusal:
            if isinstance(refusal, Refused) and "service" not in str(refusal):
                raise TooMuch(str(refusal)) from None
            self.reads_many = False
            return await self.read(references)
        return _results(answer, references)


def _expect(answered: tuple[int, int, int | None], reference: Reference) -> None:
    if answered != reference:
        raise NoAnswer("it answers for something that was not asked")


def _results(answer: bytes, references: Sequence[Reference]) -> list[Atom | Refused]:
    reader, waiting = Reader(answer), iter(references)
    found: list[Atom | Refused] = []
    try:
        while not reader.done:
            identifier = reader.number(0)
            reader.opens(1)
            while not reader.closes(1):
                answered = identifier, reader.number(2), reader.optional_number(3)
                _expect(answered, next(waiting, Reference(-1, -1)))
                failed = reader.data[reader.at : reader.at + 1] == tags.opening(5)
                found.append(_refusal(reader.atoms(5)) if failed else reader.value(4))
    except Reject:
        raise NoAnswer("its answer cannot be read") from None
    if len(found) < len(references):
        raise TooMuch("its answer is cut short")
    return found


def number(atom: Atom) -> float | None:
    """A value as a number, or None if it is of some other type."""
    kind, contents = atom
    if kind in (tags.UNSIGNED, _SIGNED, tags.ENUMERATED) and 1 <= len(contents) <= 8:
        return int.from_bytes(contents, signed=kind == _SIGNED)
    layout = {(tags.REAL, 4): ">f", (_DOUBLE, 8): ">d"}.get((kind or 0, len(contents)))
    return struct.unpack(layout, contents)[0] if layout else None
