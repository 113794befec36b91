"""Devices that share no code with the clients, and that have the faults of real ones."""

import asyncio
import struct
import time
from contextlib import asynccontextmanager

import rusty_bacnet as rb

from tests.twin.served import PATIENCE
from tests.twin.wire.peers import datagram
from twin.field.building import Building
from twin.mapping.point_map import read_point_map


def rack(number):
    return f"A{1 + number // 8:02d}{1 + number % 8}.rack"


async def until(condition):
    async with asyncio.timeout(PATIENCE):
        while not condition():
            await asyncio.sleep(0.02)


@asynccontextmanager
async def polled(folder, rows, rate=200, site=None):
    """A building being read, from rows of point, source, unit, poll, type, word_order, scale."""
    lines = ["point;source;unit;poll;type;word_order;scale", *(";".join(row) for row in rows)]
    (folder / "map.csv").write_text("\n".join(lines))
    building = Building(read_point_map(folder / "map.csv", site).rows, rate)
    async with asyncio.TaskGroup() as group:
        polling = group.create_task(building.run())
        yield building
        polling.cancel()


def qualities(building):
    return {building.read(name).quality for name in building.rows}


class BacnetDevice(asyncio.DatagramProtocol):
    """rusty-bacnet's server, seen through a relay that can meddle with what passes.

    `asked(apdu)` may return an answer of its own, or b"" to drop the request. `answered(apdu)`
    returns what to pass on. Analog input n holds 100 + n, and binary inputs are off.
    """

    def __init__(self, number, analog, binary, multi_state=0):
        self.number, self.analog, self.binary = number, analog, binary
        self.multi_state = multi_state
        self.asked, self.answered, self.delay = lambda apdu: None, lambda apdu: apdu, 0
        self.requests, self.times, self.unanswered, self.most_at_once = [], [], set(), 0

    async def boot(self, zeros=False):
        self.server = rb.BACnetServer(self.number, "=Valve", "127.0.0.1", 0, "127.0.0.1")
        for n in range(self.analog):
            self.server.add_analog_input(n, f"{rack(n)}.power", 48, 0.0 if zeros else 100.0 + n)
        for n in range(self.binary):
            self.server.add_binary_input(n, f"{rack(n)}.leak")
        for n in range(self.multi_state):
            self.server.add_multistate_input(n, f"state {n}", 2)
        await self.server.start()
        host, port = (await self.server.local_address()).split(":")
        self.inner = host, int(port)

    async def set(self, kind, n, value):
        shown = rb.PropertyValue.real if kind == "ANALOG" else rb.PropertyValue.enumerated
        identifier = rb.ObjectIdentifier(getattr(rb.ObjectType, f"{kind}_INPUT"), n)
        await self.server.set_present_value_local(identifier, shown(value))

    def rows(self, poll="0.2 s", leak_poll="cov", first=0):
        where = f"bacnet://{self.address}/{self.number}"
        powers = [
            (f"{rack(first + n)}.power", f"{where}/ai,{n}", "kW", poll) for n in range(self.analog)
        ]
        return powers + [
            (f"{rack(n)}.leak", f"{where}/bi,{n}", "", leak_poll) for n in range(self.binary)
        ]

    def connection_made(self, transport):
        self.transport = transport
        self.address = "{}:{}".format(*transport.get_extra_info("sockname"))

    def datagram_received(self, data, sender):
        if sender == self.inner:
            at = 10 if data[5] & 0x20 else 6  # past a global broadcast's destination
            return self._answer(self.answered(data[at:]))
        self.client, apdu = sender, data[6:]
        if not data[5] & 0x20 and apdu[0] >> 4 == 0:
            self.requests.append(apdu[3])
            self.times.append(time.monotonic())
            self.unanswered.add(apdu[2])
            self.most_at_once = max(self.most_at_once, len(self.unanswered))
        if (answer := self.asked(apdu)) is None:
            return self.transport.sendto(data, self.inner)
        return self._answer(answer)

    def _answer(self, apdu):
        def send():
            self.unanswered.discard(apdu[1] if apdu[0] >> 4 > 1 and len(apdu) > 1 else None)
            self.transport.sendto(datagram(b"\x01\x00" + apdu), self.client)

        if apdu:
            asyncio.get_running_loop().call_later(self.delay, send)


@asynccontextmanager
async def bacnet_device(number=7, analog=3, binary=0, multi_state=0):
    device = BacnetDevice(number, analog, binary, multi_state)
    await device.boot()
    loop = asyncio.get_running_loop()
    transport, _ = await loop.create_datagram_endpoint(lambda: device, local_addr=("127.0.0.1", 0))
    try:
        yield device
    finally:
        transport.close()
        await device.server.stop()
    assert set(device.requests) <= {5, 12, 14}, "something other than a read was sent"


def crc(frame):
    value = 0xFFFF
    for octet in frame:
        value ^= octet
        for _ in range(8):
            value = value >> 1 ^ 0xA001 * (value & 1)
    return frame + value.to_bytes(2, "little")


class ModbusDevice:
    """Every table holds `words`, by address. At a gap it fails, or with `shifts` leaves it out."""

    def __init__(self, words):
        self.words, self.shifts, self.longest, self.dead = words, False, 125, set()
        self.answered, self.requests = lambda frame: frame, []

    def answer(self, unit, pdu):
        function, address, count = struct.unpack(">BHH", pdu)
        self.requests.append((function, address, count))
        found = [self.words[a] for a in range(address, address + count) if a in self.words]
        if unit in self.dead:
            return None
        if count > self.longest or (len(found) < count and not self.shifts):
            return bytes((function | 0x80, 3 if count > self.longest else 2))
        found += [0] * (count - len(found))
        body = struct.pack(f">{count}H", *found)
        if function < 3:
            body = sum(bool(b) << i for i, b in enumerate(found)).to_bytes(-(-count // 8), "little")
        return bytes((function, len(body))) + body

    def answer_rtu(self, frame):
        assert crc(frame[:-2]) == frame
        pdu = self.answer(frame[0], frame[1:-2])
        return crc(frame[:1] + pdu) if pdu else b""


@asynccontextmanager
async def modbus_device(words, rtu=False):
    device = ModbusDevice(words)

    async def converse(reader, writer):
        try:
            while frame := await reader.readexactly(8 if rtu else 12):
                if rtu:
                    writer.write(device.answer_rtu(frame))
                elif pdu := device.answer(frame[6], frame[7:]):
                    header = frame[:4] + (len(pdu) + 1).to_bytes(2) + frame[6:7]
                    writer.write(device.answered(header + pdu))
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    device.url = f"modbus://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        yield device
    finally:
        server.close()
    assert {function for function, _, _ in device.requests} <= {1, 2, 3, 4}
