"""It never undoes another system's protection, and it puts back exactly what it found."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from tests.twin.control.devices import (
    armed_before,
    command,
    controlled,
    controller,
    plc,
    redfish,
    said,
    sensor,
)
from tests.twin.field.devices import until
from tests.twin.served import PATIENCE

CAP, AO = "A011.rack.power_cap", "ANALOG_OUTPUT"


@asynccontextmanager
async def capped(folder, kind):
    """A cap of 100% on one kind of device, which `theirs` writes as another system would.

    Nothing reads it between writes, so only the read before each write can see theirs.
    """
    limit = {"SetPoint": 100, "ControlMode": "Automatic"}
    async with plc({0: 20, 1: 100}) as sensors, controller() as device, redfish(limit) as service:

        async def theirs(value):
            sensors.words[1] = limit["SetPoint"] = value
            level = {"same priority": 9, "lower priority": 12}.get(kind, 16)
            await device.command(analog, 0, float(value), level)

        async def now():
            plain = {"modbus": sensors.words[1], "redfish": limit["SetPoint"]}
            return plain[kind] if kind in plain else await device.get(analog, 0)

        async def reaches(value):
            async with asyncio.timeout(PATIENCE):
                while await now() != value:
                    await asyncio.sleep(0.02)

        analog, name = ("ANALOG_VALUE", "av") if kind == "no priorities" else (AO, "ao")
        if kind == "no priorities":
            device.lose_priorities()
        sources = {"modbus": f"{sensors.url}/1/holding/1", "redfish": service.url}
        cells = {"scale": 0.999999999} if kind == "redfish" else {}
        rows = [
            sensor("A.primary.supply_temp", f"{sensors.url}/1/input/0"),
            command(CAP, sources.get(kind, f"{device.url}/{name},0"), poll="1 h", **cells),
        ]
        async with controlled(folder, rows) as loop:

            async def settle(supply, value):
                sensors.words[0] = supply
                await reaches(value)
                await until(lambda: loop.writer.outputs[CAP].in_force == pytest.approx(value))

            async def release():
                sensors.words[0] = 20
                await until(lambda: not loop.wanted and not loop.writer.held())
                return await now()

            yield SimpleNamespace(**locals())


KINDS = ["modbus", "redfish", "no priorities", "same priority", "lower priority"]


@pytest.mark.parametrize("kind", KINDS)
async def test_anothers_cap_is_never_raised_and_is_what_is_left(tmp_path, kind):
    async with capped(tmp_path, kind) as it:
        await it.settle(31, 65)
        await it.theirs(50)
        await it.settle(32, 50)  # where it would write 58
        await it.settle(36, 30)
        assert await it.release() == 50
        await it.settle(36, 30)
        await it.theirs(20)
        assert await it.release() == 20


@pytest.mark.parametrize("kind", ["modbus", "same priority"])
async def test_a_higher_cap_that_replaced_ours_is_lowered_and_then_put_back(tmp_path, kind):
    async with capped(tmp_path, kind) as it:
        await it.settle(31, 65)
        await it.theirs(80)
        await it.settle(36, 30)
        assert await it.release() == 80


async def test_a_cap_that_is_overruled_is_an_alarm_even_if_it_need_not_be_written(tmp_path):
    async with capped(tmp_path, "lower priority") as it:
        await it.theirs(50)
        await it.device.command(AO, 0, 95.0, 8)
        await it.settle(31, 95)
        await until(lambda: it.loop.troubles["a command has failed"])
        assert "held at 95%" in it.loop.troubles["a command has failed"][CAP]


async def test_a_system_that_puts_our_cap_back_does_not_strand_it(tmp_path):
    async with capped(tmp_path, "modbus") as it:
        await it.settle(31, 65)
        await it.theirs(40)
        await it.settle(32, 40)
        await it.theirs(65)
        assert await it.release() == 100


async def test_a_refused_etag_means_read_again(tmp_path):
    async with capped(tmp_path, "redfish") as it:
        it.service.before_patch = lambda: it.limit.update(SetPoint=40)
        await it.settle(31, 40)
        assert (await it.release(), it.service.written) == (40, [])


async def test_a_limit_of_the_devices_own_is_not_taken_for_anothers_cap(tmp_path):
    async with capped(tmp_path, "modbus") as it:
        answer = it.sensors.answer

        def limited(unit, pdu):
            answered = answer(unit, pdu)
            it.sensors.words[1] = max(it.sensors.words[1], 46)
            return answered

        it.sensors.answer, it.sensors.words[0] = limited, 36
        await until(lambda: len(it.sensors.writes) > 4 and said(it.loop, "a command has failed"))
        assert await it.release() == 100


@pytest.mark.parametrize(
    "found",
    [
        {"SetPoint": 120_000, "ControlMode": "Manual"},
        {"SetPoint": 70_001, "ControlMode": "Disabled"},
        {"SetPoint": None},
    ],
)
async def test_a_redfish_limit_is_put_back_whole_after_a_restart(tmp_path, found):
    async with plc({0: 31}) as device, redfish(limit := dict(found)) as service:
        rows = [sensor("A.primary.supply_temp", f"{device.url}/1/input/0")]
        rows.append(command(CAP, service.url, scale=100 / 86400))
        async with controlled(tmp_path, rows):
            await until(lambda: service.written == [56160])
        device.words[0] = 20
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: not loop.writer.held())
    assert limit == found


async def test_trays_that_another_has_powered_off_stay_off(tmp_path):
    async with plc({0: 0, 1: 0}) as device:
        rows = [
            sensor("A011.rack.tray_leaks", f"{device.url}/1/input/0"),
            command("A011.rack.trays_off", f"{device.url}/1/holding/1"),
            sensor("A.primary.supply_temp", f"{device.url}/1/input/2"),
            command(CAP, f"{device.url}/1/holding/3"),
        ]
        device.words |= {2: 20, 3: 100}
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: all(o.checked for o in loop.writer.outputs.values()))
            device.words |= {0: 1, 1: 3}
            await until(lambda: device.writes)
    assert device.words[1] == 3


async def test_what_release_0_1_0_held_is_given_up_as_it_would_have_been(tmp_path):
    def held(found):
        return {"value": 65.0, "was": 65.0, "found": found, "priority": 9}

    limit = {"SetPoint": 650, "ControlMode": "Automatic"}
    async with plc({0: 20, 1: 65}) as sensors, controller() as device, redfish(limit) as service:
        await device.command(AO, 0, 65.0, 9)
        rows = [
            sensor("A.primary.supply_temp", f"{sensors.url}/1/input/0"),
            command(CAP, f"{sensors.url}/1/holding/1"),
            command("A012.rack.power_cap", f"{device.url}/ao,0"),
            command("A013.rack.power_cap", service.url, scale=0.1),
        ]
        holds = {
            row[0]: held(found) for row, found in zip(rows[1:], (90.0, 100.0, None), strict=True)
        }
        armed_before(tmp_path, caps={"A": 65.0}, held=holds)
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: not loop.writer.held())
        assert (sensors.words[1], limit["ControlMode"]) == (90, "Disabled")
        assert await device.get(AO, 0, 9) is None
