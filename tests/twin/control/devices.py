"""Devices that can be written to, and that share no code with the writer."""

import asyncio
import json
import ssl
import struct
import threading
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import rusty_bacnet as rb

import twin
from tests.twin.field.devices import BacnetDevice, ModbusDevice
from tests.twin.served import PATIENCE
from tests.twin.wire.peers import datagram
from twin.control import process
from twin.control.armed import Armed
from twin.control.arming import Confirmations
from twin.control.folder import Folder
from twin.control.loop import Loop
from twin.mapping.point_map import read_point_map, site_points

P = rb.PropertyIdentifier
HEADER = "point|source|role|type|word_order|scale|offset|states|invert|min|max|rate|release|poll"
HEADER += "|guess|unit|invalid"
ANYTHING = Confirmations(wet=["*"], no_watchdog=True)


def write_map(folder, rows):
    """Each row is a point, a source and its other cells by name."""
    names = HEADER.split("|")
    lines = ["\t".join(names)]
    for point, source, *cells in rows:
        unit = points_of_row()[point].unit
        cells = {"point": point, "source": source, "unit": unit, **(cells[0] if cells else {})}
        lines.append("\t".join(str(cells.get(name, "")) for name in names))
    (folder / "map.csv").write_text("\n".join(lines))
    return folder / "map.csv"


def command(point, source, **cells):
    return point, source, {"role": "command", **cells}


def sensor(point, source, **cells):
    return point, source, {"poll": "0.1 s", **cells}


def cap(folder, source, **cells):
    path = write_map(folder, [command("A011.rack.power_cap", source, **cells)])
    return read_point_map(path, None).rows[0]


@asynccontextmanager
async def serving(converse):
    """A TCP server on loopback. It gives its address."""

    async def guarded(reader, writer):
        with closing(writer):
            try:
                await converse(reader, writer)
            except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
                return

    with closing(await asyncio.start_server(guarded, "127.0.0.1", 0)) as server:
        yield f"127.0.0.1:{server.sockets[0].getsockname()[1]}"


@cache
def quick_row(**changes):
    """Its caps are given back at once, and a leak is confirmed in 0.3 s."""
    throttle = {"scan": "0.1 s", "release_rate": "100 %/s", "hold": "0 s"} | changes
    quick = {f"controllers.throttle.{key}": value for key, value in throttle.items()}
    quick |= {"controllers.leak.valve_timeout": "1 s", "controllers.leak.confirm_time": "0.3 s"}
    return twin.load_site("row", quick)


@cache
def points_of_row():
    return site_points(quick_row())


def armed_before(folder, **state):
    """Leave a folder as release 0.1.0 did, so that the next start is a restart."""
    (folder / "kept").mkdir()
    (folder / "kept/lock.sqlite").touch()
    empty = {"format": 1, "latches": {}, "caps": {}, "held": {}}
    (folder / "kept/control.json").write_text(json.dumps(empty | state))


@asynccontextmanager
async def controlled(
    folder, rows, priority=None, armed=True, rate=200, site=None, confirmed=ANYTHING
):
    """A loop in this process, with its entries in `told`. It ends as `kill -9` would end it."""
    site = site or quick_row()
    *parts, _ = process.prepare(site, read_point_map(write_map(folder, rows), site), rate, armed)
    with ExitStack() as stack:
        kept = stack.enter_context(closing(Folder(folder / "kept", armed)))
        if armed:
            loop = Armed(*parts, kept, priority, rate, stack)
            loop.shown = await loop.arm(confirmed)
        else:
            loop = Loop(*parts, kept)
        loop.told = []
        loop.log = loop.told.extend
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in loop.jobs()]
            yield loop
            for task in tasks:
                task.cancel()


def said(loop, words):
    return [entry for entry in loop.told if words in entry.action]


def logged(folder, log="log"):
    files = sorted((folder / "kept" / log).iterdir())
    lines = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    return [line for line in lines if "what" in line]


class Controller(BacnetDevice):
    """rusty-bacnet's server. Analog input 0 is the supply, and binary input 0 a leak sensor."""

    async def boot(self, zeros=False):
        server = self.server = rb.BACnetServer(self.number, "Row", "127.0.0.1", 0, "127.0.0.1")
        server.add_analog_input(0, "supply", 62, 20.0)
        server.add_binary_input(0, "leak")
        for n in range(8):
            server.add_analog_output(n, f"cap {n}", 98)
            server.add_binary_output(n, f"relay {n}")
        server.add_multistate_output(0, "valve", 3)
        server.add_multistate_input(0, "panel", 3)
        server.add_analog_value(0, "value", 98)
        server.add_integer_value(0, "integer")
        server.add_large_analog_value(0, "large")
        await server.start()
        host, port = (await server.local_address()).split(":")
        self.inner = host, int(port)
        await self.command("ANALOG_VALUE", 0, 100.0, 16)
        for n in range(8):
            await self.command("ANALOG_OUTPUT", n, 100.0, 16)

    @property
    def url(self):
        return f"bacnet://{self.address}/{self.number}"

    async def command(self, kind, n, value, priority):
        kinds = {float: rb.PropertyValue.real, int: rb.PropertyValue.enumerated}
        value = rb.PropertyValue.null() if value is None else kinds[type(value)](value)
        identifier = rb.ObjectIdentifier(getattr(rb.ObjectType, kind), n)
        await self.server.write_property_local(
            identifier, P.PRESENT_VALUE, value, priority, source_object=None
        )

    async def get(self, kind, n, priority=None):
        identifier = rb.ObjectIdentifier(getattr(rb.ObjectType, kind), n)
        what = P.PRIORITY_ARRAY if priority else P.PRESENT_VALUE
        return (await self.server.read_property(identifier, what, priority)).value

    def lose_priorities(self):
        """From now on, each object is a plain value, and the device has no ReadPropertyMultiple."""

        def plain(apdu):
            if apdu[3] == 14:
                return bytes((0x60, apdu[2], 9))
            if apdu[3] == 12 and apdu[10] in (87, 104):
                return bytes((0x50, *apdu[2:4], 0x91, 2, 0x91, 32))
            if apdu[3] == 15 and b"\x3e\x00\x3f" in apdu:  # a null is taken, and ignored
                return bytes((0x20, *apdu[2:4]))
            if apdu[3] == 15:
                self.transport.sendto(datagram(b"\x01\x04" + apdu[:-1] + b"\x10"), self.inner)
                return b""
            return None

        self.asked = plain

    async def reaches(self, value, *where):
        async with asyncio.timeout(PATIENCE):
            while await self.get(*where) != value:
                await asyncio.sleep(0.02)


@asynccontextmanager
async def controller(number=7):
    device = Controller(number, 1, 1)
    await device.boot()
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_datagram_endpoint(lambda: device, local_addr=("127.0.0.1", 0))
    try:
        yield device
    finally:
        transport.close()
        await device.server.stop()


class Plc(ModbusDevice):
    """It takes writes of the `functions` that it has, and lists each as an address and words."""

    functions = (5, 6, 16)

    def __init__(self, words):
        super().__init__(words)
        self.writes, self.on_write = [], lambda address: None

    def answer(self, unit, pdu):
        function, address, value = struct.unpack(">BHH", pdu[:5])
        if function < 5 or unit in self.dead:
            return super().answer(unit, pdu[:5])
        if function not in self.functions or address not in self.words:
            return bytes((function | 0x80, 2 if function in self.functions else 1))
        words = {5: (int(value == 0xFF00),), 6: (value,)}.get(function)
        words = words or struct.unpack(f">{value}H", pdu[6:])
        self.on_write(address)
        self.writes.append((address, *words))
        self.words.update(enumerate(words, address))
        return pdu[:5]


@asynccontextmanager
async def plc(words):
    device = Plc(words)

    async def converse(reader, writer):
        try:
            while header := await reader.readexactly(7):
                request = await reader.readexactly(int.from_bytes(header[4:6]) - 1)
                if pdu := device.answer(header[6], request):
                    writer.write(header[:4] + (len(pdu) + 1).to_bytes(2) + header[6:] + pdu)
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    device.url = f"modbus://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with closing(server):
        yield device


def reply(status, body=None, more=""):
    text = json.dumps(body)
    head = f"HTTP/1.1 {status} -\r\nConnection: close\r\n{more}Content-Length: {len(text)}"
    return f"{head}\r\n\r\n{text}".encode()


@asynccontextmanager
async def redfish(limit):
    """A chassis whose ETag follows its limit.

    `before_patch` may change that just in time. `meddle` is given what is about to be written, if
    anything, and may say that the "request" or the "answer" is lost.
    """

    async def converse(reader, writer):
        head, asked = await reader.readuntil(b"\r\n\r\n"), {}
        if head.startswith(b"PATCH"):
            asked = json.loads(await reader.readuntil(b"}}"))["PowerLimitWatts"]
            service.before_patch()
            if b"If-Match" in head and f'If-Match: "{limit["SetPoint"]}"'.encode() not in head:
                return writer.write(reply(412))
        if (lost := service.meddle(asked)) != "request" and asked:
            limit.update(asked)
            service.written.append(limit["SetPoint"])
        tag = f'ETag: "{limit["SetPoint"]}"\r\n'
        return writer.write(reply(503 if lost else 200, {"PowerLimitWatts": limit}, tag))

    service = SimpleNamespace(limit=limit, written=[])
    service.before_patch, service.meddle = lambda: None, lambda asked: None
    async with serving(converse) as address:
        service.url = f"redfish+http://{address}/Chassis/1"
        yield service


@contextmanager
def bmc(certificate, key):
    """A Redfish service with one chassis, which wants a login and an ETag. The login is a:b."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self, status, body=None):
            content = json.dumps(body).encode() if body else b""
            self.send_response(status)
            self.send_header("ETag", f'"{len(server.patches)}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        def refuses(self):
            server.logins.append(self.headers["Authorization"])
            if self.headers["Authorization"] != "Basic YTpi":
                return 401
            return 404 * (self.path != "/redfish/v1/Chassis/Rack_1/EnvironmentMetrics")

        def do_GET(self):
            self.answer(self.refuses() or 200, {"PowerLimitWatts": server.limit})

        def do_PATCH(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            stale = self.headers["If-Match"] != f'"{len(server.patches)}"'
            if status := self.refuses() or 412 * stale:
                return self.answer(status)
            watts = asked["PowerLimitWatts"].get("SetPoint", 86400)
            if not isinstance(watts, int) or not 40000 <= watts <= 86400:
                return self.answer(400)
            server.limit |= asked["PowerLimitWatts"]
            server.patches.append(asked["PowerLimitWatts"])
            return self.answer(204)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.limit = {"SetPoint": 86400, "AllowableMin": 40000, "AllowableMax": 86400}
        server.limit["ControlMode"], server.patches, server.logins = "Disabled", [], []
        server.url = f"redfish://127.0.0.1:{server.server_port}/Chassis/Rack_1"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
