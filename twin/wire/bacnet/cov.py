"""Change-of-value subscriptions. A change of the fault flag is a change too.

Nothing is queued. A subscription remembers what it was last told, and is told the present value as
soon as that differs and its subscriber has few enough notifications unanswered.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import struct
from collections import Counter
from dataclasses import dataclass
from time import monotonic
from typing import NamedTuple

from bacpypes3.primitivedata import OctetString

from twin.live.directory import least_change
from twin.wire.addresses import Device
from twin.wire.bacnet import tags
from twin.wire.bacnet.network import Router, Station
from twin.wire.bacnet.objects import PRESENT_VALUE, STATUS_FLAGS, Objects
from twin.wire.bacnet.reading import value_of
from twin.wire.bacnet.tags import Failure, Reader, Reject, context, context_object, enclosed
from twin.wire.bacnet.transactions import UNCONFIRMED, Request, Transactions

MOST_SUBSCRIPTIONS = 30_000
_MOST_UNANSWERED, _MOST_UNANSWERED_IN_ALL = 32, 1000
# A subscription is dropped when this many notifications in a row have gone unanswered.
_MOST_LOST = 5
_CONFIRMED_NOTIFICATION, _UNCONFIRMED_NOTIFICATION = 1, 2
# Seconds between looks at the points, and the notifications that are sent before a pause.
_PERIOD, _BURST = 0.05, 50


class _Key(NamedTuple):
    """`watched` is the property that was named, or None for a subscription to the object."""

    device: Device
    station: Station
    process: int
    identifier: int
    watched: int | None


@dataclass
class _Subscription:
    slot: int
    confirmed: bool
    expires: float
    increment: float
    told: float = math.nan
    told_fault: bool | None = None
    waiting: bool = False
    lost: int = 0

    def remaining(self) -> int:
        return 0 if self.expires == math.inf else max(1, math.ceil(self.expires - monotonic()))


class Subscriptions:
    """Those of every device. Lifetimes are in real seconds."""

    def __init__(self, objects: Objects, router: Router, transactions: Transactions) -> None:
        self._objects, self._router, self._transactions = objects, router, transactions
        self._all: dict[_Key, _Subscription] = {}
        self._unanswered: Counter[Station] = Counter()
        self._woken = asyncio.Event()

    def subscribe(self, request: Request, to_property: bool) -> None:
        """SubscribeCOV or SubscribeCOVProperty, which also renew and cancel."""
        reader = Reader(request.body)
        process, identifier = reader.number(0), reader.number(1)
        confirmed, lifetime = reader.optional_number(2), reader.optional_number(3)
        watched, step = _watched(reader) if to_property else (None, None)
        reader.finish()
        key = _Key(request.device, request.station, process, identifier, watched)
        if confirmed is None:
            if lifetime is not None:
                raise Reject(tags.MISSING_PARAMETER)
            self._all.pop(key, None)
            return
        if (slot := self._objects.slot(request.device, identifier)) is None:
            raise Failure("object", "optionalFunctionalityNotSupported")
        if watched not in (None, PRESENT_VALUE, STATUS_FLAGS):
            raise Failure("property", "notCovProperty")
        if key not in self._all and len(self._all) >= MOST_SUBSCRIPTIONS:
            raise Failure("resources", "noSpaceToAddListElement")
        if step is None or self._objects.is_binary(slot):
            step = least_change(self._objects.live.directory.block(slot).point)
        step = math.inf if watched == STATUS_FLAGS else step
        expires = monotonic() + (lifetime or math.inf)
        self._all[key] = _Subscription(slot, bool(confirmed), expires, step)
        self._woken.set()

    def forget(self, devices: set[Device]) -> None:
        """Drop those of devices that have lost power, as a real one does."""
        self._all = {key: each for key, each in self._all.items() if key.device not in devices}

    def listed(self, device: Device) -> bytes:
        """A device's active-cov-subscriptions."""
        return b"".join(_listing(*each) for each in self._all.items() if each[0].device == device)

    async def run(self) -> None:
        """Notify until cancelled."""
        async with asyncio.TaskGroup() as group:
            group.create_task(self._follow_plant())
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(5.0):  # so that they expire while it is paused
                        await self._woken.wait()
                self._woken.clear()
                began = monotonic()
                for count, (key, each) in enumerate(self._due(), 1):
                    self._notify(key, each, group)
                    if count % _BURST == 0:
                        await asyncio.sleep(0.002)
                await asyncio.sleep(min(max(_PERIOD, 2 * (monotonic() - began)), 0.5))

    async def _follow_plant(self) -> None:
        while True:
            await self._objects.live.changed().wait()
            self._woken.set()

    def _due(self) -> list[tuple[_Key, _Subscription]]:
        readings, now = self._objects.live.readings, monotonic()
        for key in [key for key, each in self._all.items() if each.expires < now]:
            del self._all[key]
        slots = [each.slot for each in self._all.values()]
        values, faults = readings.last_good[slots].tolist(), (readings.quality[slots] > 0).tolist()
        return [
            (key, each)
            for (key, each), value, fault in zip(self._all.items(), values, faults, strict=True)
            if not each.waiting
            and (fault != each.told_fault or abs(value - each.told) >= each.increment - 1e-9)
        ]

    def _notify(self, key: _Key, each: _Subscription, group: asyncio.TaskGroup) -> None:
        busy = self._unanswered[key.station] >= _MOST_UNANSWERED
        if each.confirmed and (busy or self._unanswered.total() >= _MOST_UNANSWERED_IN_ALL):
            return
        if self._all.get(key) is not each:
            return
        objects, readings = self._objects, self._objects.live.readings
        each.told, each.told_fault = (
            readings.last_good.item(each.slot),
            bool(readings.quality[each.slot]),
        )
        found = objects.find(key.device, key.identifier)
        told = (STATUS_FLAGS,) if key.watched == STATUS_FLAGS else (PRESENT_VALUE, STATUS_FLAGS)
        values = b"".join(context(0, n) + enclosed(2, value_of(found, n, None)) for n in told)
        body = context(0, key.process) + context_object(1, objects.device_id(key.device))
        body += (
            context_object(2, key.identifier) + context(3, each.remaining()) + enclosed(4, values)
        )
        if each.confirmed:
            each.waiting = True
            self._unanswered[key.station] += 1
            group.create_task(self._confirm(key, each, body))
        else:
            apdu = bytes((UNCONFIRMED, _UNCONFIRMED_NOTIFICATION)) + body
            self._router.send(apdu, key.device, key.station)

    async def _confirm(self, key: _Key, each: _Subscription, body: bytes) -> None:
        answer = await self._transactions.ask(
            key.device, key.station, _CONFIRMED_NOTIFICATION, body
        )
        self._unanswered[key.station] -= 1
        if not self._unanswered[key.station]:
            del self._unanswered[key.station]
        each.waiting, each.lost = False, (each.lost + 1) * (answer is None)
        if answer is None:
            each.told_fault = None
        if each.lost >= _MOST_LOST:
            each.expires = 0.0
        self._woken.set()


def _watched(reader: Reader) -> tuple[int, float | None]:
    """The property and the increment of a SubscribeCOVProperty."""
    reader.opens(4)
    watched, index = reader.number(0), reader.optional_number(1)
    if not reader.closes(4) or len(contents := reader.optional(5) or b"") not in (0, 4):
        raise Reject(tags.INVALID_TAG)
    if index is not None:
        raise Failure("property", "propertyIsNotAnArray")
    step = struct.unpack(">f", contents)[0] if contents else None
    if step is not None and not step >= 0:
        raise Failure("services", "valueOutOfRange")
    return watched, step if step is None else max(step, 1e-6)


def _listing(key: _Key, each: _Subscription) -> bytes:
    address = tags.application(tags.UNSIGNED, key.station.network)
    address += tags.encode(OctetString(key.station.mac))
    recipient = enclosed(0, enclosed(1, address)) + context(1, key.process)
    watched = context_object(0, key.identifier) + context(1, key.watched or PRESENT_VALUE)
    terms = context(2, each.confirmed) + context(3, each.remaining())
    return enclosed(0, recipient) + enclosed(1, watched) + terms
