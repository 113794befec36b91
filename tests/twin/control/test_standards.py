"""What the protocols allow a device to do, and the usual test devices do not."""

import asyncio
import json
import math
import struct
from contextlib import asynccontextmanager, closing

import pytest

from tests.twin.control.devices import (
    armed_before,
    cap,
    command,
    controlled,
    controller,
    logged,
    plc,
    reply,
    said,
    sensor,
    serving,
)
from tests.twin.field.devices import until
from twin.control.modbus import ModbusPort
from twin.control.port import Refusal
from twin.control.redfish import RedfishPort
from twin.field import redfish_client
from twin.field.modbus_poller import Line
from twin.field.poller import NoAnswer, TooMuch
from twin.field.prometheus_poller import PrometheusPoller
from twin.mapping.sources import parse_source

WRITE = 15


def error(apdu, group, code):
    return bytes((0x50, *apdu[2:4], 0x91, group, 0x91, code))


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (0x10, "it is out of service"),
        (0x20, "it is overridden by hand"),
        (0x40, "its fault flag is set"),
    ],
)
async def test_an_output_with_a_flag_set_is_an_alarm_and_is_still_written(tmp_path, flags, why):
    def flagged(apdu):
        clear = b"\x29\x6f\x4e\x82\x04\x00"
        is_valve = apdu[3:8] == b"\x0c\x01\x00\x00\x01"
        return apdu.replace(clear, clear[:-1] + bytes([flags])) if is_valve else apdu

    async with controller() as device:
        rows = [
            sensor("A011.rack.leak", f"{device.url}/bi,0"),
            command("A011.rack.enable", f"{device.url}/bo,0", invert="yes"),
            command("A011.valve.shutoff", f"{device.url}/bo,1"),
        ]
        async with controlled(tmp_path, rows) as loop:
            device.answered = flagged
            await device.set("BINARY", 0, 1)
            await device.reaches(1, "BINARY_OUTPUT", 1, 7)
            await until(lambda: sum(x["what"] == "read back" for x in logged(tmp_path)) == 2)
            await until(lambda: said(loop, "a command has failed"))
            assert loop.troubles["a command has failed"] == {"A011.valve.shutoff": why}
    shown = {x["point"]: x["in_force"] for x in logged(tmp_path) if "in_force" in x}
    assert shown == {"A011.rack.enable": True, "A011.valve.shutoff": False}


async def test_a_device_that_will_not_say_which_it_is_gets_no_write(tmp_path):
    async with controller() as device:
        device.asked = lambda apdu: error(apdu, 0, 0) if apdu[5:7] == b"\x02\x00" else None
        await device.set("ANALOG", 0, 40.0)
        rows = [sensor("A.primary.supply_temp", f"{device.url}/ai,0")]
        rows.append(command("A011.rack.power_cap", f"{device.url}/ao,0"))
        armed_before(tmp_path)
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: WRITE in device.requests or said(loop, "cannot be commanded"))
        assert WRITE not in device.requests


async def test_modbus_unit_0_is_written_only_if_it_is_no_broadcast(tmp_path):
    async with plc({0: 100}) as device:
        row = cap(tmp_path, f"{device.url}/0/holding/0")
        with closing(ModbusPort(row.source.sources[0])) as port:
            await port.write(row, 70, 9)
            answer = device.answer
            device.answer = lambda unit, pdu: answer(unit, pdu) and None
            with pytest.raises(NoAnswer):
                await port.write(row, 50, 9)
    assert device.writes == [(0, 70)]


@pytest.mark.filterwarnings("ignore:overflow")
async def test_a_register_that_reads_as_no_cap_is_not_released_by_some_coil(tmp_path):
    huge = dict(enumerate(struct.unpack(">4H", struct.pack(">d", 1e308)), 1))
    async with plc({0: 31} | huge) as device:
        rows = [sensor("A.primary.supply_temp", f"{device.url}/1/input/0")]
        rows.append(
            command("A011.rack.power_cap", f"{device.url}/1/holding/1", type="float64", scale=100)
        )
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: device.writes)
            device.words[0] = 20
            await until(lambda: not loop.writer.held())
    assert device.writes[-1] == (1, *huge.values())


async def test_a_modbus_host_that_is_no_name_is_only_offline(tmp_path):
    source = (row := cap(tmp_path, "modbus://a..b/1/holding/0")).source.sources[0]
    for asking in (Line().read(source, 1), ModbusPort(source).read(row, 9)):
        with pytest.raises(NoAnswer):
            await asking


@pytest.mark.parametrize("moving", [False, True])
async def test_redfish_copes_with_a_tag_that_moves_or_is_sent_twice(tmp_path, moving):
    async def converse(reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        if head.startswith(b"GET"):
            limit = {"PowerLimitWatts": {"SetPoint": 900, "AllowableMin": 700.5}}
            return writer.write(reply(200, limit, 'ETag: "1"\r\n' * 2))
        asked = json.loads(await reader.readuntil(b"}}"))
        fits = b"If-Match" not in head if moving else b'If-Match: "1"\r\n' in head
        taken.extend([asked] * fits)
        return writer.write(reply(200 if fits else 412))

    taken = []
    async with serving(converse) as address:
        row = cap(tmp_path, f"redfish+http://{address}/Chassis/1", scale=0.1)
        port = RedfishPort(row.source.sources[0])
        assert (await port.read(row, 9)).allows == (701, math.inf)
        await port.write(row, 701, 9)
    assert taken == [{"PowerLimitWatts": {"SetPoint": 701}}]


@asynccontextmanager
async def nvidias_bmc(tmp_path, limit):
    """As NVIDIA/bmcweb at 7f3a16ae, which takes a set point alone. Its GPU is slow, or `busy`."""

    async def converse(reader, writer):
        if (await reader.readuntil(b"\r\n\r\n")).startswith(b"GET"):
            return writer.write(reply(200, {"PowerLimitWatts": limit}))
        asked = json.loads(await reader.readuntil(b"}}"))["PowerLimitWatts"]
        if "ControlMode" in asked:
            said = "The property ControlMode is not in the list of valid properties."
            return writer.write(
                reply(400, {"ControlMode@Message.ExtendedInfo": [{"Message": said}]})
            )
        if port.busy or asked["SetPoint"] < 200:
            said = {"Message": "The value \x1b is incorrect."}
            busy = {"MessageId": "OpenBMC.0.4.1.AsyncError", "Resolution": "Try after 60 seconds"}
            error = {"error": {"@Message.ExtendedInfo": [busy if port.busy else said]}}
            return writer.write(reply(500 if port.busy else 400, error))
        await asyncio.sleep(port.delay)
        limit.update(asked, ControlMode="Automatic")
        return writer.write(reply(200))

    async with serving(converse) as address:
        row = cap(tmp_path, f"redfish+http://{address}/Chassis/1", scale=0.1)
        port = RedfishPort(row.source.sources[0])
        port.busy, port.delay = False, 0
        yield port, row


async def test_redfish_caps_a_bmc_that_takes_no_mode_and_quotes_its_errors(tmp_path, monkeypatch):
    limit = {"SetPoint": 700, "AllowableMax": 1000, "ControlMode": "Disabled"}
    monkeypatch.setattr(redfish_client, "TIMEOUT", 0.3)
    async with nvidias_bmc(tmp_path, limit) as (port, row):
        found, port.delay = await port.read(row, 9), 1.0
        await port.write(row, 650, 9)
        assert (await port.read(row, 9)).in_force == 650
        port.busy, port.delay = True, 0
        with pytest.raises(NoAnswer, match='it is busy: "Try after 60 seconds"'):
            await port.write(row, 600, 9)
        port.busy = False
        with pytest.raises(Refusal, match='status 400: "The value   is incorrect"'):
            await port.write(row, 100, 9)
        await port.write(row, found.restore, 9)
        # To put 700 back would leave a cap where there was none.
        assert (await port.read(row, 9)).in_force == 1000


async def test_a_redfish_answer_that_never_ends_is_no_answer(tmp_path, monkeypatch):
    async def drip(reader, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(100):
            writer.write(b" ")
            await asyncio.sleep(0.02)

    monkeypatch.setattr(redfish_client, "TIMEOUT", 0.1)
    async with serving(drip) as address:
        row = cap(tmp_path, f"redfish+http://{address}/Chassis/1", scale=0.1)
        with pytest.raises(NoAnswer):
            await RedfishPort(row.source.sources[0]).read(row, 9)


@pytest.mark.parametrize(
    ("kind", "result", "warning", "why"),
    [
        ("scalar", [1, "7"], "PromQL info: metric might not be a counter", None),
        ("vector", [{"value": [1, "7"]}], "remote_read: no answer", "warns: remote_read"),
        ("matrix", [{"values": [[1, "7"]]}], "", "a range"),
        ("vector", [{"histogram": [1, {}]}], "", "a histogram"),
    ],
)
async def test_only_a_complete_answer_from_prometheus_is_believed(kind, result, warning, why):
    async def converse(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        answer = {"status": "success", "data": {"resultType": kind, "result": result}}
        writer.write(reply(200, answer | {"warnings": [warning] * bool(warning)}))

    async with serving(converse) as address:
        source = parse_source(f"prometheus://{address}?query=up")
        reader = PrometheusPoller({source: 1}, math.inf, lambda _: None)
        if why:
            with pytest.raises(TooMuch, match=why):
                await reader.read([source])
        else:
            await reader.read([source])
            assert reader.samples[source].value == 7
