"""Read a command with its priority array, write it at a priority, and relinquish it."""

from __future__ import annotations

import asyncio
import contextlib
import math
import struct
from typing import cast

from twin.control.port import Port, Reading, Refusal, Restore
from twin.field import bacnet_poller, poller
from twin.field.bacnet_client import (
    Atom,
    BacnetClient,
    Reference,
    Refused,
    RemoteDevice,
    _body,
    _refusal,
    number,
)
from twin.field.bacnet_poller import flags_of
from twin.field.poller import NoAnswer, Pace, TooMuch, resolve
from twin.mapping.row import MapRow
from twin.mapping.sources import BacnetSource
from twin.wire.bacnet import tags
from twin.wire.bacnet.network import EXPECTS_REPLY, Station, route
from twin.wire.bacnet.objects import DEVICE, PRESENT_VALUE, STATUS_FLAGS, property_id
from twin.wire.bacnet.transactions import CONFIRMED

_READ, _READ_MULTIPLE, _WRITE, _TAKES_1476, _LEVELS = 12, 14, 15, 5, 16
_PRIORITIES, _DEFAULT = property_id("priorityArray"), property_id("relinquishDefault")
_PROPERTIES = (PRESENT_VALUE, STATUS_FLAGS, _PRIORITIES, _DEFAULT)
# With one of these flags, an object takes a write and shows it, and may move nothing.
_FLAGS = {0x40: "its fault flag is set", 0x20: "it is overridden by hand"}
_OUTPUT_FLAGS = _FLAGS | {0x10: "it is out of service"}
Property = list[Atom] | Refused
# A request is sent again after these shares of the timeout, so one lost datagram costs little.
_WAITS = (1 / 6, 1 / 3, 1)


class WritingClient(BacnetClient):
    """A BACnet client that can write. Its caller limits the rate of requests."""

    async def ask(
        self, station: Station, service: int, body: bytes, pace: Pace, once: bool = False
    ) -> bytes:
        invoke = self._invoke[station] = (self._invoke.get(station, 0) + 1) % 256
        answer = self._asked[station, invoke] = asyncio.get_running_loop().create_future()
        request = bytes((CONFIRMED, _TAKES_1476, invoke, service)) + body
        try:
            for share in _WAITS[-1:] if once else _WAITS:
                self._send(request, station, EXPECTS_REPLY)
                if (await asyncio.wait([answer], timeout=share * poller.TIMEOUT))[0]:
                    return _body(answer.result(), service)
        finally:
            del self._asked[station, invoke]
        raise NoAnswer("it does not answer")


class BacnetPort(Port):
    """A BACnet device to command. Nothing is written until its device number is confirmed."""

    checks_a_second = bacnet_poller.RATE

    def __init__(self, source: BacnetSource, client: WritingClient) -> None:
        self.name = f"bacnet://{source.host}:{source.port}/{source.device}"
        self._source, self._client = source, client
        self._device: RemoteDevice | None = None

    async def _reach(self) -> RemoteDevice:
        if self._device is None:
            source = self._source
            beyond = route(source.network, source.mac) if source.network and source.mac else b""
            station = Station((await resolve(source.host), source.port), beyond)
            device = RemoteDevice(self._client, station, Pace(math.inf))
            if not await device.identify(DEVICE << 22 | source.device):
                raise NoAnswer(f"it does not confirm that it is number {source.device}")
            self._device = device
        return self._device

    async def _properties(self, row: MapRow) -> list[Property]:
        """Each of `_PROPERTIES`, in one request if the device allows."""
        device, identifier = await self._reach(), bacnet_poller.identifier(_of(row))
        if device.reads_many:
            asked = b"".join(tags.context(0, each) for each in _PROPERTIES)
            with contextlib.suppress(Refused, TooMuch, tags.Reject):
                body = tags.context_object(0, identifier) + tags.enclosed(1, asked)
                return _listed(await device.ask(_READ_MULTIPLE, body), identifier)
        found = [await self._property(device, identifier, each) for each in _PROPERTIES]
        device.reads_many = device.reads_many and isinstance(found[0], Refused)
        return found

    async def _property(self, device: RemoteDevice, identifier: int, what: int) -> Property:
        try:
            body = tags.context_object(0, identifier) + tags.context(1, what)
            reader = tags.Reader(await device.ask(_READ, body))
            if (reader.number(0), reader.number(1)) != (identifier, what):
                raise NoAnswer("it answers for something that was not asked")
            return reader.atoms(3)
        except Refused as refusal:
            return refusal
        except tags.Reject:
            raise NoAnswer("its answer cannot be read") from None
        except TooMuch as refusal:
            if what != _PRIORITIES:
                return Refused(str(refusal))
        try:
            slots = [Reference(identifier, what, level + 1) for level in range(_LEVELS)]
            found = [await device.read_one(slot) for slot in slots]
        except TooMuch as refusal:
            return Refused(str(refusal))
        return [atom for atom in found if not isinstance(atom, Refused)]

    async def read(self, row: MapRow, priority: int) -> Reading:
        present, flags, array, default = await self._properties(row)
        if isinstance(present, Refused):
            raise Refusal(f"the device says {present}")
        value, is_output = _number(present), _of(row).object_type.endswith("output")
        bits = flags_of(flags if isinstance(flags, Refused) else flags[0]) if flags else 0
        meanings = _OUTPUT_FLAGS if is_output else _FLAGS
        fault = next((why for bit, why in meanings.items() if bits & bit), "")
        if isinstance(array, Refused) and str(array) == "unknown-property" and not is_output:
            return Reading(value, value, value, fault=fault)
        if isinstance(array, Refused) or len(array) != _LEVELS:
            raise Refusal("its priority array cannot be read")
        own, *lower = (None if a[0] == tags.NULL else _number([a]) for a in array[priority - 1 :])
        lower += [] if isinstance(default, Refused) else [_number(default)]
        beneath = next((each for each in lower if each is not None), None)
        return Reading(value, own, own, has_priorities=True, beneath=beneath, fault=fault)

    async def write(self, row: MapRow, raw: Restore, priority: int) -> None:
        if isinstance(raw, dict):
            raise Refusal("what it had cannot be put back by BACnet")
        value = bytes((tags.NULL,)) if raw is None else _encoded(_of(row), raw)
        reference = Reference(bacnet_poller.identifier(_of(row)), PRESENT_VALUE)
        body = tags.context_object(0, reference.identifier) + reference.encoded(1)
        body += tags.enclosed(3, value) + tags.context(4, priority)
        device = await self._reach()
        try:
            # A cap is sent again only after another read.
            once = row.declared.lowest_wins
            await self._client.ask(device.station, _WRITE, body, device.pace, once)
        except Refused as refusal:
            raise Refusal(f"the device says {refusal}") from None
        except (TooMuch, tags.Reject):
            raise Refusal("it refuses the request") from None

    def close(self) -> None:
        self._device = None


def _of(row: MapRow) -> BacnetSource:
    return cast(BacnetSource, row.source.sources[0])


def _listed(answer: bytes, identifier: int) -> list[Property]:
    """The properties in an answer to ReadPropertyMultiple."""
    reader = tags.Reader(answer)
    found: list[Property] = []
    try:
        answered = [reader.number(0)]
        reader.opens(1)
        while not reader.closes(1):
            answered.append(reader.number(2))
            failed = reader.data[reader.at : reader.at + 1] == tags.opening(5)
            found.append(_refusal(reader.atoms(5)) if failed else reader.atoms(4))
    except tags.Reject:
        raise NoAnswer("its answer cannot be read") from None
    if answered != [identifier, *_PROPERTIES]:
        raise TooMuch("its answer is not what was asked for")
    return found


def _number(atoms: list[Atom]) -> float:
    if len(atoms) != 1 or (value := number(atoms[0])) is None or not math.isfinite(value):
        raise Refusal("its value is not a number")
    return value


def _encoded(source: BacnetSource, raw: float) -> bytes:
    kind = source.object_type
    if kind.startswith("analog"):
        return tags.real(raw)
    if kind == "large-analog-value":
        return b"\x55\x08" + struct.pack(">d", raw)
    if kind == "integer-value":
        length = (int(raw) + (raw < 0)).bit_length() // 8 + 1
        return bytes((0x30 | length,)) + int(raw).to_bytes(length, signed=True)
    return tags.application(tags.ENUMERATED if "binary" in kind else tags.UNSIGNED, int(raw))
