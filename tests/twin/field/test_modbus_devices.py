"""The Modbus client, against devices as they are found in buildings."""

import asyncio
import math
import os
import random
import struct
import tty
from itertools import pairwise

import pytest

import twin
from tests.twin.field.devices import ModbusDevice, modbus_device, polled, qualities, rack, until
from twin.field import poller
from twin.field.building import Building
from twin.mapping.point_map import read_point_map

WORDS = {n: 100 + n for n in range(40)}


def powers(url, addresses, unit=1, first=0, query=""):
    return [
        (f"{rack(first + n)}.power", f"{url}/{unit}/input/{n}{query}", "kW", "0.1 s")
        for n in addresses
    ]


async def all_read(building, addresses):
    await until(lambda: all(building.read(f"{rack(n)}.power").value == 100 + n for n in addresses))


async def test_types_and_word_orders_that_differ_within_one_device(tmp_path):
    words = dict(enumerate([0x4304, 0x8000, 0x8000, 0x4304, 0xFFFB, 0x8000, 0x0008, 0x7FC0, 0]))
    async with modbus_device(words) as device:
        rows = [
            ("A011.rack.power", f"{device.url}/1/holding/0", "kW", "", "float32"),
            ("A012.rack.power", f"{device.url}/1/holding/2", "kW", "", "float32", "low_first"),
            ("site.weather.dry_bulb", f"{device.url}/1/holding/4", "degF", "", "int16"),
            ("site.weather.wet_bulb", f"{device.url}/1/holding/5", "degC", "", "int16"),
            ("A011.rack.leak", f"{device.url}/1/holding/6?bit=3"),
            ("A013.rack.power", f"{device.url}/1/holding/7", "kW", "", "float32"),
            ("A012.rack.leak", f"{device.url}/1/discrete/8"),
        ]
        async with polled(tmp_path, rows) as building:
            await until(lambda: not qualities(building) & {"unread", "offline"})
            values = [building.read(row[0]).value for row in rows]
            assert "−32768" in building.read("site.weather.wet_bulb").why
    nan = float("nan")
    assert values == pytest.approx([132.5, 132.5, -20.5556, nan, 1, nan, 0], 1e-5, nan_ok=True)


async def test_a_float_whose_address_is_off_by_one_is_pointed_out(tmp_path):
    async with modbus_device(dict(enumerate([0x4304, 0x0000, 0x4305, 0x0000]))) as device:
        rows = [("A011.rack.power", f"{device.url}/1/holding/1", "kW", "", "float32")]
        async with polled(tmp_path, rows) as building:
            await until(lambda: "off by one" in building.read("A011.rack.power").why)


@pytest.mark.parametrize("shifts", [False, True])
async def test_gaps_that_make_a_block_read_fail_or_shift(tmp_path, shifts):
    present = [*range(10), *range(12, 20)]
    async with modbus_device({n: WORDS[n] for n in present}) as device:
        device.shifts = shifts
        async with polled(tmp_path, powers(device.url, present)) as building:
            await all_read(building, present)
    assert set(device.requests) == {(4, 0, 10), (4, 12, 8)}


async def test_a_device_that_is_always_late_is_still_read_to_its_end(tmp_path, monkeypatch):
    """It is learnt afresh more often than it can be read through."""
    for name in ("_RELEARN", "_LONGEST_RELEARN"):
        monkeypatch.setattr(poller, name, 0.01)
    addresses = range(0, 40, 2)
    async with (
        modbus_device(WORDS) as device,
        polled(tmp_path, powers(device.url, addresses), rate=70),
    ):
        await until(lambda: len(device.requests) >= len(addresses))
    assert [address for _, address, _ in device.requests[: len(addresses)]] == list(addresses)


async def test_one_wrong_address_and_a_short_limit_spoil_no_other_point(tmp_path):
    async with modbus_device(WORDS) as device:
        device.longest = 16
        async with polled(tmp_path, powers(device.url, range(41))) as building:
            await all_read(building, range(40))
            await until(lambda: "no such address" in building.read(f"{rack(40)}.power").why)


async def test_a_dead_unit_behind_a_gateway_delays_no_other_and_comes_back(tmp_path):
    async with modbus_device(WORDS) as device:
        device.dead = {2}
        async with polled(
            tmp_path, powers(device.url, [0]) + powers(device.url, [1], 2)
        ) as building:
            await until(lambda: device.requests.count((4, 1, 1)) >= 4)
            assert device.requests.count((4, 0, 1)) > 8
            assert building.read("A012.rack.power").quality in ("offline", "fault")
            device.dead = set()
            await all_read(building, [0, 1])


async def test_garbage_is_never_taken_for_a_value_and_it_recovers(tmp_path):
    chance, seen = random.Random(6), set()

    def garbage(frame):
        stale, short = b"\x12\x34" + frame[2:-1] + b"\0", frame[:5] + b"\x03" + frame[6:8] + b"\0"
        return chance.choice((frame[:-1], chance.randbytes(20), stale, short))

    async with (
        modbus_device(WORDS) as device,
        polled(tmp_path, powers(device.url, [0])) as building,
    ):
        await all_read(building, [0])
        device.answered, began = garbage, len(device.requests)
        await until(
            lambda: (
                seen.add(str(building.read("A011.rack.power").value))
                or len(device.requests) > began + 8
            )
        )
        assert "nan" in seen and seen <= {"nan", "100.0"}
        device.answered = lambda frame: frame
        await all_read(building, [0])


async def test_rtu_through_a_gateway(tmp_path):
    async with modbus_device(WORDS, rtu=True) as device:
        rows = powers(device.url, range(3), query="?framing=rtu")
        async with polled(tmp_path, rows + powers(device.url, [9], 2, query="?framing=rtu")) as b:
            await all_read(b, [0, 1, 2, 9])


async def test_rtu_on_a_serial_line_with_silence_between_frames(tmp_path):
    def answer():
        times.append(loop.time())
        os.write(far, device.answer_rtu(os.read(far, 8)))

    device, (far, near), times = ModbusDevice(WORDS), os.openpty(), []
    tty.setraw(near)
    loop = asyncio.get_running_loop()
    loop.add_reader(far, answer)
    line = f"?port={os.ttyname(near)}&baud=1200&parity=none"
    rows = powers("modbus://serial", range(3), query=line) + powers(
        "modbus://serial", [9], 2, query=line
    )
    async with polled(tmp_path, rows) as building:
        await all_read(building, [0, 1, 2, 9])
    loop.remove_reader(far)
    os.close(far)
    os.close(near)
    assert min(then - now for now, then in pairwise(times)) > 3.5 * 10 / 1200


@pytest.mark.parametrize("turns", range(4))
async def test_polling_stops_even_if_it_is_cancelled_just_as_an_answer_comes(tmp_path, turns):
    async def cancel_soon():
        for _ in range(turns):
            await asyncio.sleep(0)
        polling.cancel()

    async with modbus_device({0: 100}) as device:
        (tmp_path / "map.csv").write_text(f"point,source\nA.it.power,{device.url}/1/input/0")
        building, cancelling = Building(read_point_map(tmp_path / "map.csv", None).rows), []
        device.answered = lambda frame: (
            cancelling.append(asyncio.create_task(cancel_soon())) or frame
        )
        polling = asyncio.create_task(building.run())
        await until(lambda: polling.done() or len(device.requests) > 1)
    assert len(device.requests) == 1


async def read_all(tmp_path, words, rows, site=None):
    """Each row is a point, its register's address, and its type, word order and scale."""
    async with modbus_device(dict(enumerate(words))) as device:
        rows = [(name, f"{device.url}/1/input/{at}", "", "", *rest) for name, at, *rest in rows]
        async with polled(tmp_path, rows, site=site and twin.load_site(site)) as building:
            await until(lambda: not qualities(building) & {"unread", "offline"})
            return [building.read(name) for name in building.rows]


async def test_what_the_site_cannot_have_is_a_fault_and_what_is_abnormal_is_believed(tmp_path):
    cases = {
        "A.primary.supply_temp": (50, ""),
        "A.primary.return_temp": (328, "it cannot be 328 degC: the most is 150 degC"),
        "A.tank01.temp_01": (-40, "it cannot be -40 degC: the least is -10 degC"),
        "site.weather.dry_bulb": (-40, ""),
        "A.chiller01.running": (2, "it cannot be 2: the most is 1"),
        "A011.rack.gpu_temp": (160, ""),
        "A.it.power": (3000, "it cannot be 3000 kW: the most is 2172 kW"),
        "A011.rack.power": (190, ""),
        "A012.rack.power": (-132, "it cannot be -132 kW: the least is -2.64 kW"),
        "A.primary.flow": (-3, ""),
        "A011.valve.flow": (99, "it cannot be 99 L/s: the most is 13.89 L/s"),
    }
    words = [value & 0xFFFF for value, _ in cases.values()]
    rows = [(name, at, "int16") for at, name in enumerate(cases)]
    found = await read_all(tmp_path, words, rows, "row")
    for reading, (value, why) in zip(found, cases.values(), strict=True):
        assert (reading.quality, reading.why) == ("fault" if why else "good", why)
        assert reading.value == pytest.approx(math.nan if why else value, nan_ok=True)


@pytest.mark.parametrize("site", [None, "hall"])
async def test_a_registers_marker_is_no_value_even_where_the_site_could_have_it(tmp_path, site):
    rows = [
        ("A.it.power", 1, "uint16", "", "0.1"),
        ("A.ups.load", 0, "int16", "", "0.1"),
        ("A.chiller01.power", 0, "int32", "", "0.001"),
        ("A011.valve.position", 1, "uint16", "", repr(100 / 0xFFFF)),
    ]
    *marked, full_scale = await read_all(tmp_path, [0x7FFF, 0xFFFF], rows, site)
    assert [each.why.split()[3] for each in marked] == ["0xFFFF,", "0x7FFF,", "0x7FFFFFFF,"]
    assert {each.quality for each in marked} == {"fault"}
    assert full_scale.value == pytest.approx(100)


async def test_all_four_byte_orders_and_a_wrong_one_is_pointed_out(tmp_path):
    a, b, c, d = struct.pack(">f", 21.53)
    orders = {"ABCD": (a, b, c, d), "CDAB": (c, d, a, b), "BADC": (b, a, d, c)}
    orders["DCBA"] = d, c, b, a
    words = [*struct.unpack(">8H", bytes(sum(orders.values(), ()))), 0xAC41, 0]
    rows = [(f"A01{n + 1}.rack.inlet_temp", 2 * n, "float32", o) for n, o in enumerate(orders)]
    *right, wrong = await read_all(
        tmp_path, words, [*rows, ("A.primary.supply_temp", 8, "float32")]
    )
    assert [each.value for each in right] == pytest.approx(4 * [21.53])
    assert wrong.quality == "fault" and "-2.74e-12" in wrong.why and "BADC gives 21.5" in wrong.why


async def test_a_filtered_flow_that_dies_away_is_not_taken_for_a_wrong_order(tmp_path):
    async with modbus_device({}) as device:
        rows = [("A.pump01.flow", f"{device.url}/1/input/0", "", "0.1 s", "float32")]
        async with polled(tmp_path, rows) as building:
            for flow in (2.0**-10, 2.0**-70):
                device.words = dict(enumerate(struct.unpack(">2H", struct.pack(">f", flow))))
                await until(lambda flow=flow: building.read("A.pump01.flow").value == flow)
