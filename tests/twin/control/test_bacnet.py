"""The armed loop against rusty-bacnet's server."""

import asyncio
import json
import shutil

import pytest

from plant.base.errors import InputError
from tests.twin.control.devices import (
    armed_before,
    command,
    controlled,
    controller,
    logged,
    said,
    sensor,
)
from tests.twin.field.devices import until
from twin.control.folder import ask_reset, read_state

WRITE = 15
CAP, RELAY = "ANALOG_OUTPUT", "BINARY_OUTPUT"


def leak_rows(device):
    """Relay 0 trips the rack's power, and the valve is 1 for open and 3 for shut."""
    return [
        sensor("A011.rack.leak", f"{device.url}/bi,0"),
        command("A011.rack.enable", f"{device.url}/bo,0", invert="yes"),
        command("A011.valve.shutoff", f"{device.url}/mso,0", states="1=0; 3=1"),
    ]


def cap_rows(device, count=1, **cells):
    caps = [
        command(f"A01{n + 1}.rack.power_cap", f"{device.url}/ao,{n}", **cells) for n in range(count)
    ]
    return [sensor("A.primary.supply_temp", f"{device.url}/ai,0"), *caps]


async def test_a_latch_is_stored_before_the_write_and_only_a_person_clears_it(tmp_path):
    def note(apdu):
        if apdu[3] == WRITE:
            on_disk.append(json.loads((tmp_path / "kept/control.json").read_text())["latches"])

    async with controller() as device:
        on_disk, device.asked = [], note
        async with controlled(tmp_path, leak_rows(device), priority=4) as loop:
            await until(lambda: all(o.checked for o in loop.writer.outputs.values()))
            assert WRITE not in device.requests
            await device.set("BINARY", 0, 1)
            await device.reaches(3, "MULTI_STATE_OUTPUT", 0, 4)
            assert await device.get(RELAY, 0, 4) == 1
            await device.set("BINARY", 0, 0)
            await until(lambda: sum(x["what"] == "read back" for x in logged(tmp_path)) == 2)
        assert [list(latches) for latches in on_disk] == [["A011.rack"]] * len(on_disk) != []
        writes = [(x["point"], x["raw"], x["priority"]) for x in logged(tmp_path) if "raw" in x]
        assert writes == [("A011.rack.enable", 1, 4), ("A011.valve.shutoff", 3, 4)]

        with pytest.raises(InputError, match="held at priority 4"):
            async with controlled(tmp_path, leak_rows(device)):
                pass
        await device.server.stop()
        await device.boot()  # which forgets its commands
        async with controlled(tmp_path, leak_rows(device), priority=4) as loop:
            await device.reaches(3, "MULTI_STATE_OUTPUT", 0, 4)
            ask_reset(tmp_path / "kept", ["A011"])
            await device.reaches(None, "MULTI_STATE_OUTPUT", 0, 4)
            await until(lambda: said(loop, "keeping it off"))
            assert await device.get(RELAY, 0) == 1
            ask_reset(tmp_path / "kept", ["A011"])
            await device.reaches(None, RELAY, 0, 4)


async def test_a_command_that_is_overruled_or_forgotten_is_an_alarm_and_is_sent_again(tmp_path):
    async with controller() as device, controlled(tmp_path, leak_rows(device)) as loop:
        await device.command(RELAY, 0, 0, 2)
        await device.set("BINARY", 0, 1)
        await until(lambda: said(loop, "a command has failed"))
        assert said(loop, "a command has failed")[0][3:6:2] == (
            "A011.rack.enable",
            "it reads 1, and 0 was written",
        )
        await device.reaches(3, "MULTI_STATE_OUTPUT", 0)
        await device.command(RELAY, 0, None, 2)
        await until(lambda: not loop.troubles["a command has failed"])
        await device.command(RELAY, 0, None, 7)
        await until(lambda: len(said(loop, "a command has failed")) == 2)
        await device.reaches(1, RELAY, 0, 7)


async def test_a_cap_keeps_to_its_limits_and_never_raises_anothers(tmp_path):
    async with controller() as device:
        await device.command(CAP, 1, 55.0, 12)
        async with controlled(tmp_path, cap_rows(device, 2, min=40, max=100)):
            await device.set("ANALOG", 0, 31.0)
            await device.reaches(65, CAP, 0, 9)
            assert await device.get(CAP, 1) == 55
            await device.set("ANALOG", 0, 40.0)
            await device.reaches(40, CAP, 0, 9)
            await device.reaches(40, CAP, 1, 9)
            await device.set("ANALOG", 0, 20.0)
            await device.reaches(None, CAP, 1, 9)
            await device.reaches(None, CAP, 0, 9)
    values = [x["value"] for x in logged(tmp_path) if x["what"] == "write" and "A012" in x["point"]]
    assert min(values) == 40
    assert max(values) < 55


async def test_a_leak_waits_neither_for_caps_nor_for_a_request_that_is_not_answered(tmp_path):
    def ignore_caps(apdu):
        is_cap = apdu[3] == WRITE and apdu[5:7] == b"\x00\x40"
        if apdu[3] == WRITE:  # a retry keeps its number
            writes.setdefault(apdu[2], (is_cap, "A011.valve.shutoff" in loop.wanted))
        return b"" if is_cap else None

    async with controller() as device, controller(8) as dead:
        writes, device.asked, dead.asked = {}, ignore_caps, lambda apdu: b""
        rows = [*leak_rows(device), *cap_rows(device, 7)]
        rows.append(command("A018.rack.power_cap", f"{dead.url}/ao,0"))
        armed_before(tmp_path)
        async with controlled(tmp_path, rows) as loop:
            await device.set("ANALOG", 0, 40.0)
            await until(lambda: writes)
            await device.set("BINARY", 0, 1)
            await device.reaches(3, "MULTI_STATE_OUTPUT", 0)
            after = [is_cap for is_cap, leaking in writes.values() if leaking]
            assert False in after[:2]  # one cap may have been on the wire already
            await until(lambda: dead.url in loop.troubles["a device cannot be commanded"])


async def test_nothing_is_written_to_a_device_that_is_not_the_one_in_the_map(tmp_path):
    async with controller() as device, controller(8) as other:
        rows = cap_rows(device, 0)
        rows.append(command("A011.rack.power_cap", f"bacnet://{other.address}/9/ao,0"))
        await device.set("ANALOG", 0, 40.0)
        with pytest.raises(InputError, match="is not number 9"):
            await controlled(tmp_path, rows).__aenter__()
        shutil.rmtree(tmp_path / "kept")
        armed_before(tmp_path)
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: said(loop, "cannot be commanded") and loop.wanted)
        assert "is not number 9" in said(loop, "cannot be commanded")[0].reason
        assert WRITE not in other.requests


async def test_each_type_of_object_gets_its_own_type_of_value(tmp_path):
    async with controller() as device:
        rows = [
            *cap_rows(device, 0),
            command("A011.rack.power_cap", f"{device.url}/iv,0", scale=0.1, offset=100),
            command("A012.rack.power_cap", f"{device.url}/lav,0", invert="yes"),
        ]
        await device.set("ANALOG", 0, 31.0)
        async with controlled(tmp_path, rows):
            await device.reaches(-350, "INTEGER_VALUE", 0)
            await device.reaches(35, "LARGE_ANALOG_VALUE", 0)


async def test_the_heartbeat_stops_with_its_inputs_and_the_caps_are_left_to_the_watchdog(tmp_path):
    async with controller() as device, controller(8) as sensors:
        rows = [cap_rows(sensors)[0], *cap_rows(device)[1:]]
        rows.append(command("site.clock.heartbeat", f"{device.url}/ao,7"))
        await sensors.set("ANALOG", 0, 31.0)
        async with controlled(tmp_path, rows) as loop:
            await device.reaches(65, CAP, 0)
            await until(lambda: loop.beating)
            sensors.asked = lambda apdu: b""
            await until(lambda: said(loop, "to hand control back") and said(loop, "not raise"))
            assert await device.get(CAP, 0) == 65
            await device.command(CAP, 0, None, 9)  # as a watchdog would
            await asyncio.sleep(0.3)
            del device.requests[:]
            await until(lambda: len(device.requests) > 5)
            assert WRITE not in device.requests
            sensors.asked, beat = lambda apdu: None, await device.get(CAP, 7)
            await device.reaches(65, CAP, 0)
            await until(lambda: loop.writer.outputs["site.clock.heartbeat"].in_force != beat)


async def test_a_dry_run_says_what_it_would_write_and_only_reads(tmp_path):
    async with controller() as device:
        await device.set("ANALOG", 0, 31.0)
        await device.set("BINARY", 0, 1)
        rows = leak_rows(device) + cap_rows(device, 3)
        async with controlled(tmp_path, rows, armed=False) as loop:
            await until(lambda: len(loop.wanted) == 5)
            await loop.folder.stored()
        assert set(device.requests) <= {12, 14}
    assert said(loop, "would write 1 to shutoff")[0].reason == f"3 to {device.url}/mso,0"
    assert said(loop, "would write 65% to power_cap")[0].units >= 2
    assert "would write 1 to shutoff" in {line["what"] for line in logged(tmp_path, "dry-run")}
    assert not read_state(tmp_path / "kept")["was_armed"]
