"""BACnet/IP datagrams: unicast, the subnet's broadcasts, and registration with a BBMD.

On loopback nothing is ever broadcast.
"""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import socket
import struct
from collections.abc import Callable
from typing import Any

import ifaddr

Peer = tuple[str, int]
# It is given the NPDU, the node that began it, and the node that sent it here.
Receiver = Callable[[bytes, Peer, Peer], None]

_HEADER = struct.Struct(">BBH")
_BACNET_IP = 0x81
_RESULT, _FORWARDED, _REGISTER, _DISTRIBUTE, _UNICAST, _BROADCAST = 0, 4, 5, 9, 10, 11
# What only a BBMD can do, and the result code that says no.
_REFUSALS = {1: 0x10, 2: 0x20, _REGISTER: 0x30, 6: 0x40, 8: 0x50, _DISTRIBUTE: 0x60}
# Seconds for which a registration holds, between renewals, and between tries while it fails.
_TIME_TO_LIVE, _RENEW, _RETRY = 120, 30.0, 3.0


class Link(asyncio.DatagramProtocol):
    """One bound socket, and those that it takes to hear broadcasts."""

    def __init__(self, bound: socket.socket, bbmd: Peer | None, receive: Receiver) -> None:
        self._socket, self._bbmd, self._receive = bound, bbmd, receive
        self._host, self._port = bound.getsockname()
        self._subnets = _subnets(self._host)
        self._result: asyncio.Future[int] | None = None
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, bool(self._subnets))
        bound.setblocking(False)

    async def open(self, stack: contextlib.ExitStack) -> None:
        """Begin to listen, until the stack is closed."""
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(lambda: self, sock=self._socket)
        stack.callback(transport.abort)
        # A socket that is bound to one address hears no broadcast, except on Windows.
        for subnet in self._subnets if self._host != "0.0.0.0" else ():
            for address in (str(subnet.broadcast_address), "255.255.255.255"):
                ear = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                ear.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                with contextlib.suppress(OSError):
                    ear.bind((address, self._port))
                    heard = await loop.create_datagram_endpoint(lambda: _Ear(self), sock=ear)
                    stack.callback(heard[0].abort)

    def is_neighbour(self, peer: Peer) -> bool:
        """Whether a node is on a subnet that is served."""
        return any(ipaddress.ip_address(peer[0]) in subnet for subnet in self._subnets)

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if len(data) < _HEADER.size or addr == (self._host, self._port):
            return
        (kind, function, length), body = _HEADER.unpack_from(data), data[_HEADER.size :]
        if kind != _BACNET_IP or length != len(data):
            return
        if function in (_UNICAST, _BROADCAST):
            self._receive(body, addr, addr)
        elif function == _FORWARDED and len(body) > 6:
            self._receive(body[6:], (socket.inet_ntoa(body[:4]), int.from_bytes(body[4:6])), addr)
        elif function in _REFUSALS:
            self._send(_RESULT, _REFUSALS[function].to_bytes(2), addr)
        elif (
            function == _RESULT and addr == self._bbmd and self._result and not self._result.done()
        ):
            self._result.set_result(int.from_bytes(body))

    def _send(self, function: int, body: bytes, peer: Peer) -> None:
        # As on any network, what cannot be sent now is lost.
        with contextlib.suppress(OSError):
            header = _HEADER.pack(_BACNET_IP, function, _HEADER.size + len(body))
            self._socket.sendto(header + body, peer)

    def unicast(self, npdu: bytes, peer: Peer) -> None:
        """Send to one node."""
        self._send(_UNICAST, npdu, peer)

    def broadcast_to(self, npdu: bytes, peer: Peer) -> None:
        """Send to one subnet's broadcast address."""
        self._send(_BROADCAST, npdu, peer)

    def broadcast(self, npdu: bytes) -> None:
        """Send to all: through the BBMD if there is one, and otherwise on the subnet."""
        if self._bbmd:
            self._send(_DISTRIBUTE, npdu, self._bbmd)
        for subnet in () if self._bbmd else self._subnets:
            self.broadcast_to(npdu, (str(subnet.broadcast_address), self._port))

    async def stay_registered(self, tell: Callable[[str], None]) -> None:
        """Register as a foreign device for ever. `tell` gets each problem, or "" for success."""
        while self._bbmd:
            self._result = asyncio.get_running_loop().create_future()
            self._send(_REGISTER, _TIME_TO_LIVE.to_bytes(2), self._bbmd)
            answered, _ = await asyncio.wait([self._result], timeout=_RETRY)
            refused = answered and self._result.result()
            problem = "refuses to register us" if refused else "" if answered else "does not answer"
            tell(problem and "{}:{} {}".format(*self._bbmd, problem))
            await asyncio.sleep(_RETRY if problem else _RENEW)


class _Ear(asyncio.DatagramProtocol):
    """Hears broadcasts. The all-ones address brings those of every interface, not just ours."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def datagram_received(self, data: bytes, addr: Any) -> None:
        if self._link.is_neighbour(addr):
            self._link.datagram_received(data, addr)


def _subnets(host: str) -> list[ipaddress.IPv4Network]:
    """Those of this machine's subnets that an address serves, and that can carry a broadcast."""
    if ipaddress.ip_address(host).is_loopback:
        return []
    own = [ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if ip.is_IPv4]
    found = [ipaddress.IPv4Interface(f"{ip.ip}/{ip.network_prefix}") for ip in own]
    found = [each for each in found if host in ("0.0.0.0", str(each.ip)) and not each.is_loopback]
    return [each.network for each in found if each.network.prefixlen < 31]
