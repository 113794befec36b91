"""Hands each request to its service, answers discovery, and keeps dead devices silent."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Callable, Iterable
from functools import partial

from twin.live.access import Writers
from twin.live.monitored import Monitored
from twin.wire.addresses import Addresses, Device
from twin.wire.bacnet import reading, tags, writing
from twin.wire.bacnet.cov import Subscriptions
from twin.wire.bacnet.link import Peer
from twin.wire.bacnet.network import Router, Station
from twin.wire.bacnet.objects import SEGMENTATION, VENDOR, Objects
from twin.wire.bacnet.tags import OBJECT, UNSIGNED, Reader, Reject, application
from twin.wire.bacnet.transactions import LONGEST_APDU, UNCONFIRMED, Request, Transactions

_I_AM, _I_HAVE, _WHO_HAS, _WHO_IS = 0, 1, 7, 8
# A campus's thousand answers at once would overflow the asker's buffer.
_BURST, _PAUSE, _MOST_ROLL_CALLS = 20, 0.01, 200


class BacnetServer:
    """Answers to Who-Is and Who-Has go to whoever asked, so they work where broadcasts do not."""

    def __init__(
        self,
        live: Monitored,
        addresses: Addresses,
        writers: Writers,
        bound: socket.socket,
        bbmd: Peer | None,
    ) -> None:
        self._live, self._writers, self._base = live, writers, addresses.numbering.base
        objects = self._objects = Objects(live, addresses, lambda device: self._cov.listed(device))
        network = addresses.numbering.network
        self._router = Router(bound, bbmd, network, objects.devices, self._receive)
        self._transactions = Transactions(self._router, self._serve)
        self._cov: Subscriptions = Subscriptions(objects, self._router, self._transactions)
        self._services: dict[int, Callable[[Request], bytes | None]] = {
            5: partial(self._cov.subscribe, to_property=False),
            12: partial(reading.read_property, objects),
            14: partial(reading.read_multiple, objects),
            15: partial(writing.write_property, objects),
            16: partial(writing.write_multiple, objects),
            28: partial(self._cov.subscribe, to_property=True),
        }
        # For each station that has asked, or None for everyone: the devices still to answer.
        self._roll_calls: dict[Station | None, dict[Device, bytes]] = {}
        self._called = asyncio.Event()

    async def serve(self, links: dict[str, str]) -> None:
        """Serve until cancelled. Trouble with the BBMD is reported in `links`."""

        def tell(problem: str) -> None:
            if not problem and links.get("BBMD") != "":
                self._announce()
            links["BBMD"] = problem

        with contextlib.ExitStack() as stack:
            await self._router.link.open(stack)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._router.link.stay_registered(tell))
                group.create_task(self._cov.run())
                group.create_task(self._who_is())
                self._announce()
                await self._follow_power()

    def _announce(self) -> None:
        self._router.announce()
        self._i_am(self._objects.devices, None)

    def _is_silent(self, device: Device) -> bool:
        silent = self._live.readings.silent
        return bool(silent) and device.label in silent

    async def _follow_power(self) -> None:
        dark: set[Device] = set()
        seen: frozenset[str] = frozenset()
        while True:
            await self._live.changed().wait()
            if seen != (seen := self._live.readings.silent):
                before, dark = dark, set(filter(self._is_silent, self._objects.devices))
                self._cov.forget(dark)
                self._i_am(before - dark, None)

    def _receive(self, apdu: bytes, device: Device | None, station: Station, sender: Peer) -> None:
        if apdu[0] == UNCONFIRMED:
            # One that is sent to the router alone is answered for those behind it too, since on
            # loopback there is no other way to ask.
            devices = [device] if device and device.mac else list(self._objects.devices)
            with contextlib.suppress(Reject):
                self._discover(apdu[1:2], Reader(apdu[2:]), devices, station)
        elif device and not self._is_silent(device):
            permitted = station.peer[0] in self._writers and sender[0] in self._writers
            self._transactions.receive(apdu, device, station, permitted)

    def _serve(self, request: Request) -> bytes | None:
        if request.service not in self._services:
            raise Reject(tags.NO_SUCH_SERVICE)
        return self._services[request.service](request)

    def _discover(self, service: bytes, reader: Reader, asked: list[Device], by: Station) -> None:
        if service not in (bytes((_WHO_IS,)), bytes((_WHO_HAS,))):
            return
        if (low := reader.optional_number(0)) is not None:
            high = reader.number(1)
            asked = [device for device in asked if low <= self._base + device.number <= high]
        if service[0] == _WHO_IS:
            reader.finish()
            self._i_am(asked, by)
        elif (identifier := reader.optional_number(2)) is not None:
            self._i_have([(device, identifier) for device in asked], by)
        elif name := reader.optional(3):
            self._i_have(self._named(tags.decoded(name), asked), by)

    def _named(self, name: str, asked: list[Device]) -> list[tuple[Device, int]]:
        objects = self._objects
        if (slot := self._live.directory.slot(name)) is None:
            return [(device, objects.device_id(device)) for device in asked if device.name == name]
        holder = objects.addresses.holder(slot)
        return [(holder, objects.identifiers.item(slot))] * (holder in asked)

    def _i_have(self, candidates: list[tuple[Device, int]], station: Station) -> None:
        objects, answers = self._objects, {}
        for device, identifier in candidates:
            own = objects.devices[device]
            slots = own[objects.identifiers[own] == identifier].tolist()
            if slots or identifier == objects.device_id(device):
                name = self._live.directory.name(slots[0]) if slots else device.name
                both = application(OBJECT, objects.device_id(device)) + application(
                    OBJECT, identifier
                )
                answers[device] = bytes((UNCONFIRMED, _I_HAVE)) + both + tags.text(name)
        self._queue(answers, station)

    def _i_am(self, devices: Iterable[Device], station: Station | None) -> None:
        rest = application(UNSIGNED, LONGEST_APDU) + SEGMENTATION + application(UNSIGNED, VENDOR)
        first, identify = bytes((UNCONFIRMED, _I_AM)), self._objects.device_id
        self._queue({d: first + application(OBJECT, identify(d)) + rest for d in devices}, station)

    def _queue(self, answers: dict[Device, bytes], station: Station | None) -> None:
        if len(answers) == 1:
            self._say(*answers.popitem(), station)
        elif answers and (station in self._roll_calls or len(self._roll_calls) < _MOST_ROLL_CALLS):
            self._roll_calls.setdefault(station, {}).update(answers)
            self._called.set()

    def _say(self, device: Device, apdu: bytes, station: Station | None) -> None:
        if not self._is_silent(device):
            self._router.send(apdu, device, station)

    async def _who_is(self) -> None:
        while await self._called.wait():
            station = next(iter(self._roll_calls))
            waiting = self._roll_calls.pop(station)
            for device in list(waiting)[:_BURST]:
                self._say(device, waiting.pop(device), station)
            if waiting:
                self._roll_calls[station] = waiting
            if not self._roll_calls:
                self._called.clear()
            await asyncio.sleep(_PAUSE)
