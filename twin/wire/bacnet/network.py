"""The router between the IP network and the one that the plants' and rows' devices are on."""

from __future__ import annotations

import socket
from collections.abc import Callable, Iterable
from typing import NamedTuple

from twin.wire.addresses import Device
from twin.wire.bacnet.link import Link, Peer

EVERYWHERE = 0xFFFF
_IS_MESSAGE, _HAS_DESTINATION, _HAS_SOURCE, EXPECTS_REPLY = 0x80, 0x20, 0x08, 0x04
_WHO_IS_ROUTER, _I_AM_ROUTER, _REJECT, _NO_ROUTE = 0, 1, 3, 1
_HOPS, _PRIORITY = b"\xff", 0x03


class Station(NamedTuple):
    """Another node. If it is beyond a router, `peer` is that router and `route` is its address."""

    peer: Peer
    route: bytes = b""

    def __str__(self) -> str:
        beyond = f" ({self.network}:{self.mac.hex()})" if self.route else ""
        return "{}:{}".format(*self.peer) + beyond

    @property
    def network(self) -> int:
        """0 is the IP network."""
        return int.from_bytes(self.route[:2])

    @property
    def mac(self) -> bytes:
        """On its own network."""
        return self.route[3:] or socket.inet_aton(self.peer[0]) + self.peer[1].to_bytes(2)


# It is given the APDU, the one device that it is for (None if it is a broadcast), who asks, and the
# node that sent it here.
Handler = Callable[[bytes, Device | None, Station, Peer], None]


class Router:
    """The site's device is on the IP network. The rest are on the network `number`."""

    def __init__(
        self,
        bound: socket.socket,
        bbmd: Peer | None,
        number: int,
        devices: Iterable[Device],
        handle: Handler,
    ) -> None:
        self.link, self._number, self._handle = Link(bound, bbmd, self._receive), number, handle
        self._priority = 0
        self._by_mac = {device.mac: device for device in devices}
        self._i_am_router = bytes((_I_AM_ROUTER,)) + number.to_bytes(2)

    def _receive(self, npdu: bytes, origin: Peer, sender: Peer) -> None:
        if (packet := unwrap(npdu, origin)) is None:
            return
        is_message, destination, station, body = packet
        network, mac = int.from_bytes(destination[:2]), destination[3:]
        if destination and network not in (self._number, EVERYWHERE):
            if mac:  # a broadcast may be for some other router
                self._message(bytes((_REJECT, _NO_ROUTE)) + destination[:2], station)
        elif is_message:
            if body in (bytes((_WHO_IS_ROUTER,)), bytes((_WHO_IS_ROUTER,)) + self._i_am_router[1:]):
                self._message(self._i_am_router, station)
                self.announce()
        elif destination and not mac:
            self._handle(body, None, station, sender)
        elif device := self._by_mac.get(mac):
            self._priority = npdu[1] & _PRIORITY  # which an answer keeps
            self._handle(body, device, station, sender)
            self._priority = 0

    def _message(self, body: bytes, station: Station) -> None:
        self.link.unicast(wrap(_IS_MESSAGE, station.route, b"", body), station.peer)

    def announce(self) -> None:
        """Tell everyone which network lies behind this router."""
        self.link.broadcast(wrap(_IS_MESSAGE, b"", b"", self._i_am_router))

    def send(
        self, apdu: bytes, device: Device, station: Station | None, expects_reply: bool = False
    ) -> None:
        """Send from one of our devices to a station, or without one to everyone."""
        source, control = (
            device.mac and route(self._number, device.mac),
            EXPECTS_REPLY * expects_reply | self._priority,
        )
        if station:
            self.link.unicast(wrap(control, station.route, source, apdu), station.peer)
        else:
            self.link.broadcast(wrap(control, route(EVERYWHERE), source, apdu))


def route(network: int, mac: bytes = b"") -> bytes:
    """An address beyond a router. Without a MAC it is everyone there."""
    return network.to_bytes(2) + bytes((len(mac),)) + mac


def unwrap(npdu: bytes, origin: Peer) -> tuple[bool, bytes, Station, bytes] | None:
    """Whether it is for routers, its destination, its source and its body. None if malformed."""
    if len(npdu) < 3 or npdu[0] != 1:
        return None
    destination, rest = _address(npdu[2:], npdu[1] & _HAS_DESTINATION)
    source, rest = _address(rest, npdu[1] & _HAS_SOURCE)
    body, station = rest[bool(destination) :], Station(origin, source)  # past the hop count
    if not body or (source and (station.network in (0, EVERYWHERE) or not 3 < len(source) < 22)):
        return None
    return bool(npdu[1] & _IS_MESSAGE), destination, station, body


def _address(data: bytes, present: int) -> tuple[bytes, bytes]:
    """A network number, a length and that many octets, and then the rest."""
    end = 0 if not present else 3 + data[2] if len(data) > 2 else len(data)
    return data[:end], data[end:]


def wrap(control: int, destination: bytes, source: bytes, body: bytes) -> bytes:
    """An NPDU."""
    control |= _HAS_DESTINATION * bool(destination) | _HAS_SOURCE * bool(source)
    return bytes((1, control)) + destination + source + _HOPS * bool(destination) + body
