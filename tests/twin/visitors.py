"""Random clients of a served `row` and its shadow. Some are polite, and some vanish."""

import socket
import struct
from collections import Counter, deque
from contextlib import ExitStack, suppress

import httpx
from websockets.sync.client import connect

from tests.twin.served import PATIENCE
from tests.twin.wire.peers import modbus_frame, modbus_raw, object_of, point_list, to_row

ROUTES = ("/metrics", "/health", "/api/site", "/api/alarms", "/api/log", "/api/audit", "/")
UPGRADE = (
    b"GET /api/stream?match=A01* HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: "
    b"websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)
CAP, MOST_LINGERING = "A011.rack.power_cap", 12


class Visitors(ExitStack):
    """`count` is of the visits, by kind."""

    def __init__(self, chance, building, follower):
        super().__init__()
        self.chance, self.building, self.follower = chance, building, follower
        self.count, self._lingering, self._capped = Counter(), deque(), False
        self._names = [name for name in point_list() if name.startswith("A01")]
        # Subscribers keep their ports, so that no notification goes to a port that is another's.
        self._stations = [self.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in "abcd"]
        for station in self._stations:
            station.bind(("127.0.0.1", 0))
        self.callback(self._leave, 0)

    def come_and_go(self, may_write):
        kinds = (self.http, self.stream, self.modbus, self.bacnet, self.subscribe, self.half_open)
        visit = self.chance.choice((*kinds, self.http, *[self.write, self.shelve] * may_write))
        visit(self.chance.choice((self.building, self.follower)))
        self.count[visit.__name__] += 1
        if self._capped and visit != self.write:
            self._capped = not self.building.ask("DELETE", f"/api/points/{CAP}")
        self._leave(MOST_LINGERING)

    def _leave(self, remaining):
        while len(self._lingering) > remaining:
            with self._lingering.popleft() as connection:
                abrupt = struct.pack("ii", self.chance.random() < 0.5, 0)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, abrupt)

    def http(self, server):
        name = self.chance.choice(self._names)
        about = f"/api/points/{name}", f"/api/history?match={name}&start=-{2 * 86400}"
        path = self.chance.choice((*ROUTES, "/metrics", f"/api/points?match={name[:6]}*", *about))
        with httpx.Client(verify=False, trust_env=False, timeout=PATIENCE) as client:  # it is plain
            assert client.get(server.url + path).status_code == 200, path

    def stream(self, server):
        query = f"match={self.chance.choice(self._names)}&binary={self.chance.random() < 0.5}"
        url = f"ws://127.0.0.1:{server.ports['http']}/api/stream?{query}"
        with connect(url, proxy=None, open_timeout=PATIENCE) as stream:
            assert '"points"' in stream.recv(PATIENCE) and '"tick"' in stream.recv(PATIENCE)

    def modbus(self, server):
        assert modbus_raw(server, 1, bytes.fromhex("04 0000 0002"))[:2] == b"\x04\x04"

    def _send(self, server, apdu):
        """No answer is waited for, as the row's device may have no power."""
        name, station = self.chance.choice(self._names), self.chance.choice(self._stations)
        with suppress(BlockingIOError):
            while station.recv(2000, socket.MSG_DONTWAIT):
                self.count["datagrams heard"] += 1
        identifier = object_of(name).object_type.to_raw() << 22 | object_of(name).instance
        frame = to_row(bytes.fromhex(apdu.format(f"{identifier:08x}")))
        station.sendto(frame, ("127.0.0.1", server.ports["bacnet"]))

    def bacnet(self, server):
        self._send(server, "0005 01 0c 0c{} 1955")

    def subscribe(self, server):
        """It never acknowledges, and never cancels."""
        process, confirmed, lifetime = (self.chance.randrange(1, n) for n in (256, 3, 30))
        self._send(
            server, f"0005 02 05 09{process:02x} 1c{{}} 29{confirmed - 1:02x} 39{lifetime:02x}"
        )

    def half_open(self, server):
        """It says nothing, half of something, or all of it, and never reads."""
        protocol, request = self.chance.choice(
            (
                ("http", b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n"),
                ("http", UPGRADE),
                ("modbus", modbus_frame(1, bytes.fromhex("04 0000 0002"))),
            )
        )
        connection = socket.create_connection(("127.0.0.1", server.ports[protocol]), PATIENCE)
        connection.sendall(request[: self.chance.choice((0, 9, None, None))])
        self._lingering.append(connection)

    def write(self, server):
        """A cap on the building, which the next visitor lifts. And someone acknowledges alarms."""
        cap, row, building = self.chance.randint(60, 100), point_list()[CAP], self.building
        if self.chance.random() < 0.5:
            building.ask("PUT", f"/api/points/{CAP}", {"value": cap})
        else:
            request = struct.pack(">BHHBf", 16, int(row["modbus_address"]), 2, 4, cap)
            answer = modbus_raw(building, int(row["modbus_unit"]), request)
            assert answer in (request[:5], b"\x90\x0b")  # done, or its device has no power
        self._capped = True
        server.ask("POST", "/api/alarms/acknowledge", {"match": "*"})

    def shelve(self, server):
        """Someone works on a rack for a while."""
        rack = f"A01{self.chance.randint(1, 8)}.rack"
        work = {"equipment": rack, "for": "20 min", "name": "night shift", "note": "a swap"}
        server.ask("POST", "/api/maintenance", work)
