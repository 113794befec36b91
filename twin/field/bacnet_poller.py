"""Poll one BACnet device's present values, with their status flags, and follow its reports."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from time import monotonic

from twin.field.bacnet_client import (
    SUBSCRIBE,
    Atom,
    BacnetClient,
    Reference,
    Refused,
    RemoteDevice,
    number,
)
from twin.field.poller import Poller, TooMuch, resolve
from twin.mapping.sources import BACNET_TYPES, BacnetSource
from twin.wire.bacnet.network import Station, route
from twin.wire.bacnet.objects import DEVICE, PRESENT_VALUE, STATUS_FLAGS
from twin.wire.bacnet.tags import Reader, Reject, context, context_object

RATE = 2.0  # requests a second: a Vertiv XDU asks for no more
# The most that an object's value and flags add to an answer, and its header [octets].
_EACH, _HEADER = 28, 3
_FAULT, OUT_OF_SERVICE = 0x40, 0x10
# Seconds for which a subscription is taken out, and after which it is renewed.
_LIFETIME, _RENEW = 300, 60.0
# A Belimo Energy Valve gives zeros for up to 190 s after it is powered up.
WARM_UP = 200.0


def identifier(source: BacnetSource) -> int:
    """The identifier of a source's BACnet object."""
    return BACNET_TYPES[source.object_type][0] << 22 | source.instance


def flags_of(status: Atom | Refused) -> int:
    """The bits of an object's status flags. None is set if it will not give them."""
    return 0 if isinstance(status, Refused) else int.from_bytes(status[1][1:2])


class BacnetPoller(Poller[BacnetSource]):
    """Those in `reported` are subscribed to as well as polled, so a lost report costs one period.

    A device whose analog values are all exactly zero is taken to be starting, and its zeros to mean
    nothing, for `WARM_UP`. One value alone counts only just after contact has been made.
    """

    def __init__(
        self,
        periods: Mapping[BacnetSource, float],
        rate: float,
        tell: Callable[[BacnetSource], None],
        client: BacnetClient,
        reported: Collection[BacnetSource],
    ) -> None:
        super().__init__(periods, rate, tell)
        self._client, self._first = client, next(iter(periods))
        self._reported = {identifier(source): source for source in periods if source in reported}
        self._renew_at = dict.fromkeys(self._reported, 0.0)
        self._device = RemoteDevice(client, Station(("", 0)), self.pace)
        self._analog = {source for source in periods if source.object_type.startswith("analog")}
        self._alive: set[BacnetSource] = set()
        self._unheard: set[BacnetSource] = set()
        self._zeros_from = math.inf

    async def connect(self) -> None:
        first = self._first
        beyond = route(first.network, first.mac) if first.network and first.mac else b""
        self._device.station = Station((await resolve(first.host), first.port), beyond)
        self._client.notified[self._device.station] = self._notified
        await self._device.identify(DEVICE << 22 | first.device)
        # It may have restarted, and so forgotten its subscriptions.
        self._renew_at = dict.fromkeys(self._reported, 0.0)
        self._alive, self._zeros_from = set(), monotonic() if self._analog else math.inf
        self._unheard = set(self._analog)

    async def relearn(self) -> None:
        self._device.reads_many = True
        await self._device.identify(DEVICE << 22 | self._first.device)

    def batches(self, sources: list[BacnetSource]) -> list[list[BacnetSource]]:
        most = max(1, (self._device.longest_answer - _HEADER) // _EACH)
        return [sources[first : first + most] for first in range(0, len(sources), most)]

    async def read(self, sources: Sequence[BacnetSource]) -> None:
        if len(sources) > 1 and not self._device.reads_many:
            raise TooMuch("it has no ReadPropertyMultiple")
        asked = [
            Reference(identifier(s), n) for s in sources for n in (PRESENT_VALUE, STATUS_FLAGS)
        ]
        found = await self._device.read(asked)
        self._take(list(zip(sources, found[::2], found[1::2], strict=True)))
        await self._renew_one()

    def _take(self, read: list[tuple[BacnetSource, Atom | Refused, Atom | Refused]]) -> None:
        values = {s: None if isinstance(atom, Refused) else number(atom) for s, atom, _ in read}
        was_alive = bool(self._alive)
        self._unheard -= values.keys()
        for source in self._analog & values.keys():
            (self._alive.add if values[source] else self._alive.discard)(source)
        if self._alive:
            self._zeros_from = math.inf
        elif was_alive and len(self._analog) > 1:
            self._zeros_from = monotonic()
        starting = self._zeros_from <= monotonic() < self._zeros_from + WARM_UP
        for source, atom, flags in read:
            bits = flags_of(flags)
            if (value := values[source]) is None:
                why = (
                    f"the device says {atom}"
                    if isinstance(atom, Refused)
                    else "its value is not a number"
                )
                self.mark(source, "fault", why)
            elif bits & (_FAULT | OUT_OF_SERVICE):
                self.mark(
                    source,
                    "fault",
                    "its fault flag is set" if bits & _FAULT else "it is out of service",
                )
            elif value or not starting:
                self.put(source, value)
            elif not self._unheard:  # until all have been read, it is too soon to say
                self.mark(source, "offline", "the device gives only zeros, as it does at its start")

    async def _renew_one(self) -> None:
        """Renew one COV subscription. A point whose subscription is refused is only polled."""
        due = min(self._renew_at, key=self._renew_at.__getitem__, default=None)
        if due is not None and self._renew_at[due] <= monotonic():
            self._renew_at[due] = monotonic() + _RENEW
            body = context(0, 1) + context_object(1, due) + context(2, True) + context(3, _LIFETIME)
            with contextlib.suppress(Refused, Reject, TooMuch):
                await self._device.ask(SUBSCRIBE, body)

    def _notified(self, body: bytes) -> None:
        reader, told = Reader(body), {}
        with contextlib.suppress(Reject, KeyError):
            _, device, source = reader.number(0), reader.number(1), self._reported[reader.number(2)]
            reader.number(3)
            reader.opens(4)
            while not reader.closes(4):
                named, _ = reader.number(0), reader.optional_number(1)
                told[named], _ = reader.value(2), reader.optional_number(3)
            if device == DEVICE << 22 | source.device:
                self._take([(source, told[PRESENT_VALUE], told.get(STATUS_FLAGS, Refused()))])
