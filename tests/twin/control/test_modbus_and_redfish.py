"""The armed loop against a Modbus server and a Redfish service of the tests' own."""

import os
import struct
import subprocess
from itertools import pairwise
from time import monotonic

import pytest

import twin
from tests.twin.control.devices import (
    armed_before,
    bmc,
    command,
    controlled,
    plc,
    quick_row,
    said,
    sensor,
)
from tests.twin.field.devices import until
from twin.control import folder, output
from twin.live import state_file

SUPPLY, WET, POWER, VALVE, CAP, WIDE = 0, 1, 10, 11, 12, 20


def rows_of(device, **cells):
    url = f"{device.url}/1"
    return [
        sensor("A.primary.supply_temp", f"{url}/input/{SUPPLY}"),
        sensor("A011.rack.leak", f"{url}/discrete/{WET}"),
        command("A011.rack.enable", f"{url}/coil/{POWER}"),
        command("A011.valve.shutoff", f"{url}/holding/{VALVE}", states="5=0; 9=1"),
        command("A012.rack.power_cap", f"{url}/holding/{CAP}", scale=0.1, **cells),
    ]


def at_rest():
    return {SUPPLY: 20, WET: 0, POWER: 1, VALVE: 5, CAP: 900, WIDE: 0, WIDE + 1: 0x42C8}


async def test_writes_take_the_maps_form_and_a_release_puts_back_what_was_there(tmp_path):
    async with plc(at_rest()) as device:
        wide = {"type": "float32", "word_order": "low_first"}
        rows = [
            *rows_of(device),
            command("A013.rack.power_cap", f"{device.url}/1/holding/20", **wide),
        ]
        async with controlled(tmp_path, rows):
            device.words[SUPPLY] = 31
            await until(lambda: len(device.writes) == 2)
        low_first = struct.unpack(">2H", struct.pack(">f", 65))[::-1]
        assert sorted(device.writes) == [(CAP, 650), (WIDE, *low_first)]
        device.words[SUPPLY] = 20
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: not loop.writer.held())
        assert device.words == at_rest()


async def test_a_cap_of_zero_is_none_only_if_the_map_says_so(tmp_path):
    async with plc(at_rest() | {CAP: 0, WIDE: 20}) as device:
        rows = rows_of(device, invalid=0)
        rows.append(command("A013.rack.power_cap", f"{device.url}/1/holding/20"))
        async with controlled(tmp_path, rows) as loop:
            device.words |= {SUPPLY: 31, WIDE: 0}
            await until(lambda: device.writes and said(loop, "a command has failed"))
            assert "it reads 0%" in loop.troubles["a command has failed"]["A013.rack.power_cap"]
            device.words[SUPPLY] = 20
            await until(lambda: not loop.writer.held())
    assert (device.writes[0], device.writes[-1]) == ((CAP, 650), (CAP, 0))
    assert {address for address, _ in device.writes} == {CAP}


async def test_however_long_it_was_stopped_its_caps_wait_for_the_plant(tmp_path):
    async with plc(at_rest() | {SUPPLY: 36}) as device:
        rows = [*rows_of(device), command("site.clock.heartbeat", f"{device.url}/1/coil/20")]
        async with controlled(tmp_path, rows):
            await until(lambda: device.words[CAP] == 300)
        os.utime(tmp_path / "kept/control.json", (0, 0))
        device.words[SUPPLY] = (
            25  # below where it would begin to cap, and not back at its set point
        )
        del device.writes[:]
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: len(device.writes) > 4)
            assert {value for address, value in device.writes if address == CAP} <= {300}
            device.words[SUPPLY] = 20
            await until(lambda: device.words[CAP] == 900)
    assert not said(loop, "failed")


@pytest.mark.parametrize(("supply", "cap"), [(20, None), (31, 65)])
async def test_caps_that_a_watchdog_cleared_come_back_only_if_needed(tmp_path, supply, cap):
    async with plc(at_rest() | {SUPPLY: 36}) as device:
        rows = [*rows_of(device), command("site.clock.heartbeat", f"{device.url}/1/coil/20")]
        async with controlled(tmp_path, rows):
            await until(lambda: device.words[CAP] == 300)
        device.words |= {SUPPLY: supply, CAP: 1000}
        del device.writes[:]
        async with controlled(tmp_path, rows, site=quick_row(hold="1 h")) as loop:
            await until(lambda: len(device.writes) > 4 and device.words[CAP] == 10 * (cap or 100))
    assert {value / 10 for address, value in device.writes if address == CAP} == {cap} - {None}
    assert not said(loop, "failed")


async def test_with_one_trigger_lost_it_still_caps_on_another(tmp_path):
    site = twin.load_site("row", {"controllers.throttle.charge_start": "50%"})
    async with plc(at_rest() | {SUPPLY: 31}) as device:
        rows = [*rows_of(device), sensor("A.tank01.charge", f"{device.url}/1/input/99")]
        rows.append(command("site.clock.heartbeat", f"{device.url}/1/coil/20"))
        armed_before(tmp_path)
        async with controlled(tmp_path, rows, site=site) as loop:
            await until(lambda: device.words[CAP] == 650)
            assert not loop.beating


async def test_a_reset_opens_no_valve_that_was_shut_before_the_leak(tmp_path):
    async with plc(at_rest() | {VALVE: 9}) as device, controlled(tmp_path, rows_of(device)) as loop:
        await until(lambda: all(o.checked for o in loop.writer.outputs.values()))
        device.words[WET] = 1
        await until(lambda: len(device.writes) == 2)
        device.words[WET] = 0
        await until(lambda: not loop.controls.leak.recall("wet").any())
        folder.ask_reset(tmp_path / "kept", ["A011"])
        await until(lambda: "A011.valve.shutoff" not in loop.writer.held())
    assert device.words[VALVE] == 9


async def test_a_device_with_only_single_writes_is_isolated_power_first(tmp_path):
    async with plc(at_rest() | {WET: 1}) as device:
        device.functions = (5, 6)
        async with controlled(tmp_path, rows_of(device)):
            await until(lambda: len(device.writes) == 2)
            assert device.writes == [(POWER, 0), (VALVE, 9)]


async def test_a_cap_moves_no_faster_than_its_rate_both_ways(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_FIRST_RAMP", 0.1)
    async with plc(at_rest() | {SUPPLY: 31}) as device:
        times, device.on_write = [], lambda address: times.append(monotonic())
        async with controlled(tmp_path, rows_of(device, rate="2400 %/min")) as loop:
            began = monotonic()
            await until(lambda: device.words[CAP] == 650)
            fell, device.words[SUPPLY] = monotonic(), 20
            await until(lambda: not loop.writer.held())
    caps = [value / 10 for _, value in device.writes]
    assert (caps[0], caps[-1]) == (86, 90)
    assert fell - began > (86 - 65) / 40
    for (then, was), (now, cap) in pairwise(zip(times, caps, strict=True)):
        assert abs(cap - was) <= 40 * (now - then) + 0.1


async def test_a_wrong_address_shows_before_it_is_needed_and_stops_the_heartbeat(tmp_path):
    words = at_rest()
    del words[VALVE]
    armed_before(tmp_path)
    async with plc(words) as device:
        rows = [*rows_of(device), command("site.clock.heartbeat", f"{device.url}/1/coil/20")]
        async with controlled(tmp_path, rows) as loop:
            await until(lambda: said(loop, "a command has failed") and not loop.beating)
            assert said(loop, "a command has failed")[0].reason == "it has no such address"


async def test_a_full_disk_is_an_alarm_and_loses_no_shut_off_and_no_latch(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    async with plc(at_rest()) as device, controlled(tmp_path, rows_of(device)) as loop:
        with monkeypatch.context() as patched:
            patched.setattr(state_file, "replace_file", full)
            device.words[WET] = 1
            await until(lambda: device.words[VALVE] == 9 and said(loop, "nothing can be stored"))
            assert "A011.rack" in folder.read_state(tmp_path / "kept")["latches"]
            assert "A011.rack" not in (tmp_path / "kept/control.json").read_text()
        await until(lambda: "A011.rack" in (tmp_path / "kept/control.json").read_text())


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    files = [tmp_path_factory.mktemp("tls") / name for name in ("cert.pem", "key.pem")]
    made = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=bmc"
    more = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", files[0], "-keyout", files[1]]
    subprocess.run([*made.split(), *more], check=True, capture_output=True)
    return files


def redfish_rows(device, url):
    return [rows_of(device)[0], command("A011.rack.power_cap", url, scale=100 / 86400)]


async def test_redfish_caps_within_the_devices_limits_and_leaves_it_as_it_was(
    tmp_path, certificate, monkeypatch
):
    for name, value in {"USER": "a", "PASSWORD": "b", "CA": certificate[0]}.items():
        monkeypatch.setenv(f"TWIN_REDFISH_{name}", str(value))
    with bmc(*certificate) as service:
        async with (
            plc(at_rest() | {SUPPLY: 31}) as device,
            controlled(tmp_path, redfish_rows(device, service.url), rate=20) as loop,
        ):
            await until(lambda: service.patches)
            device.words[SUPPLY] = 40
            await until(lambda: loop.writer.held()["A011.rack.power_cap"]["was"] is not None)
            await until(lambda: service.limit["SetPoint"] == 40000)
            device.words[SUPPLY] = 20
            await until(lambda: not loop.writer.held())
    assert service.patches[:2] == [
        {"SetPoint": 56160, "ControlMode": "Automatic"},
        {"SetPoint": 40000},
    ]
    assert service.patches[-1] == {"SetPoint": 86400, "ControlMode": "Disabled"}
    assert not said(loop, "command")


@pytest.mark.parametrize(
    ("query", "why", "logins"), [("", "is not trusted", 0), ("?verify=no", "does not accept", 1)]
)
async def test_redfish_gives_no_login_to_a_stranger_and_tries_a_bad_one_once(
    tmp_path, certificate, monkeypatch, query, why, logins
):
    monkeypatch.setenv("TWIN_REDFISH_USER", "wrong")
    armed_before(tmp_path)
    with bmc(*certificate) as service:
        async with (
            plc(at_rest() | {SUPPLY: 31}) as device,
            controlled(tmp_path, redfish_rows(device, service.url + query)) as loop,
        ):
            await until(lambda: said(loop, "cannot be commanded"))
    assert why in said(loop, "cannot be commanded")[0].reason
    assert len(service.logins) == logins
