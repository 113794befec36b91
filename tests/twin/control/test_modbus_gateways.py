"""Modbus devices that work, in ways that the specification does not expect."""

import asyncio
from contextlib import asynccontextmanager, closing
from time import monotonic
from types import SimpleNamespace

import pytest

from tests.twin.control.devices import Plc, command, controlled, sensor
from tests.twin.field.devices import crc, polled, rack, until
from twin.field import poller

SIX = range(6)


@asynccontextmanager
async def gateway(words, rtu=False, **habits):
    """Its `habits` are those below. Times are shares of the timeout."""
    usual = {"connections": 99, "hangs_up": False, "deaf_for": 0, "pause": 0, "header": bytes}
    device, habit = Plc(words), SimpleNamespace(**usual | habits)
    device.open = device.dropped = 0
    answered = -1e9

    async def converse(reader, writer):
        nonlocal answered
        device.open, opened = device.open + 1, monotonic()
        try:
            while device.open <= habit.connections:
                head = await reader.readexactly(1 if rtu else 7)
                size = 300 if rtu else int.from_bytes(head[4:6]) - 1
                request = await reader.read(size)
                deaf = opened + habit.deaf_for * poller.TIMEOUT
                if monotonic() < max(deaf, answered + habit.pause * poller.TIMEOUT):
                    device.dropped += 1
                elif pdu := device.answer(head[-1], request[:-2] if rtu else request):
                    header = habit.header(head[:4] + (len(pdu) + 1).to_bytes(2) + head[6:])
                    writer.write(crc(head + pdu) if rtu else header + pdu)
                    answered = monotonic()
                    if habit.hangs_up:
                        break
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        device.open -= 1
        writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    device.url = f"modbus://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with closing(server):
        yield device


def rows(device, units):
    return [
        (f"{rack(n)}.power", f"{device.url}/{1 + n % units}/input/{2 * n}", "kW", "0.5 s")
        for n in SIX
    ]


@pytest.mark.parametrize("units", [1, 6])
@pytest.mark.parametrize(
    "habits",
    [
        {"connections": 1},
        {"hangs_up": True},
        {"deaf_for": 1 / 3},
        {"pause": 0.15},
        {"header": lambda header: header[:6] + b"\0"},
        {"header": lambda header: header[1::-1] + header[2:]},
    ],
    ids=["one connection", "hangs up", "deaf at first", "pause", "unit 0", "swapped number"],
)
async def test_all_six_are_read(tmp_path, habits, units):
    async with (
        gateway({2 * n: 100 + n for n in SIX}, **habits) as device,
        polled(tmp_path, rows(device, units)) as building,
    ):
        await until(lambda: all(building.read(f"{rack(n)}.power").value == 100 + n for n in SIX))


async def test_it_learns_the_pause_that_a_device_needs(tmp_path):
    async with (
        gateway({2 * n: 100 + n for n in SIX}, pause=0.1) as device,
        polled(tmp_path, rows(device, 6)),
    ):
        await until(lambda: len(device.requests) >= 24)
        dropped = device.dropped
        await until(lambda: len(device.requests) >= 36)
    assert 0 < dropped <= device.dropped <= dropped + 1


async def test_an_answer_from_another_unit_is_not_believed(tmp_path):
    async with (
        gateway({0: 100}, header=lambda header: header[:6] + b"\x09") as device,
        polled(tmp_path, rows(device, 1)[:1]) as building,
    ):
        await until(lambda: building.read("A011.rack.power").why == "it answers as unit 9")


@pytest.mark.parametrize(
    ("rtu", "habits"),
    [(False, {"connections": 1}), (True, {"connections": 1}), (False, {"hangs_up": True})],
)
async def test_the_throttle_reads_and_writes_through_one_connection(tmp_path, rtu, habits):
    async with gateway({0: 40, 1: 100}, rtu, **habits) as device:
        framing = "?framing=rtu" * rtu
        points = [
            sensor("A.primary.supply_temp", f"{device.url}/2/input/0{framing}"),
            command("A011.rack.power_cap", f"{device.url}/1/holding/1{framing}"),
        ]
        async with controlled(tmp_path, points) as loop:
            await until(lambda: device.words[1] < 100)
            device.words[0] = 20
            await until(lambda: device.words[1] == 100 and not loop.writer.held())
