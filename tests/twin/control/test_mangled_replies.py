"""Every client, given true replies that have been mangled. It may refuse them, and no worse."""

import asyncio
import copy
import json
import math
import random
import socket
from collections import Counter

import pytest

from tests.twin.control.devices import Plc, cap, controller, serving
from tests.twin.field.devices import crc
from tests.twin.wire.peers import datagram
from twin.control.bacnet import BacnetPort, WritingClient
from twin.control.modbus import ModbusPort
from twin.control.port import Refusal
from twin.control.redfish import RedfishPort
from twin.field import discovery, poller
from twin.field.bacnet_poller import BacnetPoller
from twin.field.modbus_poller import Line, ModbusPoller, Register
from twin.field.poller import NoAnswer, Pace, TooMuch
from twin.field.prometheus_poller import PrometheusPoller
from twin.mapping.sources import parse_source
from twin.wire.bacnet.network import Station

pytestmark = pytest.mark.parametrize("count", [100, pytest.param(10_000, marks=pytest.mark.long)])
ODD = (None, True, "", "NaN", "+Inf", "x\ny", "\u20ac", [], [[]], {}, -1, 0, 0.5, 1e308, 10**400)
ODD += (math.nan, math.inf)


def mangled(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at, octet = rng.randrange(len(data) + 1), rng.choice((0, 0x7F, 0xFF, rng.randrange(256)))
        cut, put = rng.choice(
            [(1, [octet])] * 3 + [(0, [octet]), (1, []), (9999, []), (0, data[at : at + 9])]
        )
        data[at : at + cut] = put
    return bytes(data)


def mangled_json(value, rng):
    def places(node):
        keys = node if isinstance(node, dict) else range(len(node)) if type(node) is list else ()
        for key in keys:
            yield node, key
            yield from places(node[key])

    node, key = rng.choice(list(places(value := copy.deepcopy(value))))
    node[key] = rng.choice(ODD)
    if rng.random() < 0.1:
        del node[key]
    return value


async def endure(count, make, at_once=1):
    """Make `count` calls of those that `make` lists. Some must succeed, and some be refused."""
    faults, ends = [], Counter()
    asyncio.get_running_loop().set_exception_handler(lambda _, context: faults.append(context))

    async def work(calls):
        for n in range(count // at_once):
            try:
                async with asyncio.timeout(30):
                    value = await calls[n % len(calls)]()
                assert value is None or not math.isnan(value.in_force)
                ends["taken"] += 1
            except (NoAnswer, TooMuch, Refusal):
                ends["refused"] += 1

    await asyncio.gather(*(work(make()) for _ in range(at_once)))
    assert not faults, faults[0]
    assert len(ends) == 2, ends


def polling(device, check=math.isfinite):
    async def read():
        await device.read(list(device.samples))
        assert all(check(s.value) for s in device.samples.values() if s.quality == "good")

    return read


async def test_bacnet(tmp_path, monkeypatch, count):
    """rusty-bacnet's replies and reports are recorded, and then played with no network."""
    rng, replies, reports, asked = random.Random(count), {}, [], {}

    def record(apdu):
        if apdu[0] >> 4 == 0:
            reports.append(apdu)
        else:
            replies[asked[apdu[1]]] = apdu
        return apdu

    async def play(pdu):
        apdu = bytes(pdu.pduData[6:])
        true = replies.get(apdu[3:]) or rng.choice(list(replies.values()))
        true = true[:1] + apdu[2:3] + true[2:]
        for reply in (rng.choice(reports), true) if apdu[0] == 0 else ():
            if (how := rng.random()) < 0.1:
                frame = mangled(datagram(b"\x01\x00" + reply), rng)
            else:
                frame = datagram(b"\x01\x00" + (mangled(reply, rng) if how < 0.6 else reply))
            client.link.port.datagram_received(frame, station.peer)

    async def reconnect():
        port.close()
        await reader.connect()

    async with controller() as device:
        device.answered, device.asked = record, lambda apdu: asked.update({apdu[2]: apdu[3:]})
        bound = socket.socket(type=socket.SOCK_DGRAM)
        bound.bind(("127.0.0.1", 0))
        client, row = WritingClient(bound), cap(tmp_path, f"{device.url}/lav,0")
        loop = asyncio.get_running_loop()
        transport, _ = await loop.create_datagram_endpoint(lambda: client.link.port, sock=bound)
        sources = [parse_source(f"{device.url}/{name}") for name in ("ai,0", "bi,0", "ai,9")]
        reader = BacnetPoller(dict.fromkeys(sources, 1), math.inf, lambda _: None, client, sources)
        port = BacnetPort(row.source.sources[0], client)
        station = Station((sources[0].host, sources[0].port))
        remote = discovery.RemoteDevice(client, station, Pace(math.inf))
        calls = [
            *(reconnect, polling(reader), polling(reader)),
            *(lambda: port.write(row, 50, 9), lambda: port.write(row, None, 9)),
            lambda: port.read(row, 9),
            lambda: discovery._browse(remote, discovery.Listing(7, station)),
        ]
        monkeypatch.setattr(poller, "TIMEOUT", 30)
        for call in calls:
            await call()
        transport.close()
    monkeypatch.setattr(client.link.port, "indication", play)
    monkeypatch.setattr(poller, "TIMEOUT", 0)
    await endure(3 * count, lambda: calls)


@pytest.mark.parametrize("rtu", [False, True])
async def test_modbus(tmp_path, monkeypatch, count, rtu):
    rng, device, opened = random.Random(count), Plc({0: 0x4248, 1: 0}), []

    async def converse(reader, writer):
        while request := await reader.read(300):
            pdu = device.answer(1, request[1:-2] if rtu else request[7:])
            pdu = mangled(pdu, rng) if (how := rng.random()) < 0.5 else pdu
            header = request[:4] + (len(pdu) + 1).to_bytes(2) + b"\x01"
            frame = crc(b"\x01" + pdu) if rtu else header + pdu
            writer.write(mangled(frame, rng) if how > 0.7 else frame)

    def make():
        source = row.source.sources[0]
        port, line, registers = ModbusPort(source), Line(), [Register(source, "float32", "")]
        opened.extend((port, line))
        reader = ModbusPoller(dict.fromkeys(registers, 1), math.inf, lambda _: None, line)
        writes = lambda: port.write(row, 50, 9), lambda: port.write(row, None, 9)
        return [polling(reader), lambda: port.read(row, 9), *writes]

    monkeypatch.setattr(poller, "TIMEOUT", 0.03 if rtu else 0.3)  # RTU's take turns
    async with serving(converse) as address:
        row = cap(
            tmp_path, f"modbus://{address}/1/holding/0" + "?framing=rtu" * rtu, type="float32"
        )
        await endure(count, make, at_once=25)
        for each in opened:
            each.close()


def web(rng, true, patches):
    async def converse(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.count(b" HTTP/1.1") == 1
        if head.startswith(b"PATCH"):
            patches.append(json.loads(await reader.readuntil(b"}}"))["PowerLimitWatts"])
        body = json.dumps(mangled_json(true, rng) if (how := rng.random()) < 0.6 else true).encode()
        forms = (
            b"Content-Length: %d\r\n\r\n%s" % (len(body), body),
            b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(body), body),
        )
        whole = b"HTTP/1.1 200 OK\r\nConnection: close\r\n" + rng.choice(forms)
        writer.write(mangled(whole, rng) if how > 0.7 else whole)

    return converse


async def test_prometheus(count):
    data = {"resultType": "vector", "result": [{"metric": {}, "value": [1.7e9, "42.5"]}]}
    true = {"status": "success", "data": data, "warnings": []}
    async with serving(web(random.Random(count), true, [])) as address:
        source = parse_source(f"prometheus://{address}?query=up")
        reader = PrometheusPoller({source: 1}, math.inf, lambda _: None)
        await endure(count, lambda: [polling(reader)])


async def test_redfish(tmp_path, count):
    limit = {"SetPoint": 900, "AllowableMin": 200, "AllowableMax": 1000, "ControlMode": "Automatic"}
    true, patches = {"PowerLimitWatts": limit, "@odata.etag": '"1"'}, []
    async with serving(web(random.Random(count), true, patches)) as address:
        row = cap(tmp_path, f"redfish+http://{address}/Chassis/1", scale=0.1, min=30)
        port = RedfishPort(row.source.sources[0])

        async def put_back_or(raw):
            found = await port.read(row, 9)
            await port.write(row, raw or found.restore, 9)

        await endure(count, lambda: [lambda: put_back_or(650), lambda: put_back_or(None)])
    watts = [each["SetPoint"] for each in patches if each.get("SetPoint") is not None]
    assert {650, 900} <= set(watts)
    assert all(type(each) in (int, float) and 0 <= each < math.inf for each in watts)
