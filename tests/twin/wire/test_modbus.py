"""Modbus TCP, against mbpoll."""

import math
import struct
import subprocess
import sys

import pytest

import twin
from tests.twin.served import ROOT, serve
from tests.twin.wire.peers import mbpoll, modbus_raw, point_list

CAP = "A014.rack.power_cap"


@pytest.fixture(scope="module")
def plant():
    with serve("row", "--step", "5s", modbus=0) as server:
        yield server


def test_every_point_is_at_its_listed_address():
    functions = {"discrete": 2, "holding": 3, "input": 4}
    with serve("pod", modbus=0) as pod:
        pod.inject(do="leak", target="A027", rate="2 L/min")
        pod.step(20)
        for name, reading in pod.get("/api/points").items():
            row = point_list("pod")[name]
            is_bit = row["modbus_type"] == "bool"
            asked = functions[row["modbus_table"]], int(row["modbus_address"]), 1 if is_bit else 2
            answer = modbus_raw(pod, int(row["modbus_unit"]), struct.pack(">BHH", *asked))
            (value,) = struct.unpack(">2xB" if is_bit else ">2xf", answer)
            assert value == pytest.approx(reading["value"], rel=1e-6), name


def test_a_valve_follows_a_write_until_its_coil_releases_it(plant):
    name, usual = "A013.valve.flow_setpoint", mbpoll(plant, "A013.valve.flow")
    assert mbpoll(plant, name, table="coil") == 0
    assert mbpoll(plant, name, 2.25) == "written"
    plant.step(60)
    assert (mbpoll(plant, "A013.valve.flow"), mbpoll(plant, name, table="coil")) == (2.25, 1)
    assert mbpoll(plant, name, 0, table="coil") == "written"
    plant.step(900)
    assert mbpoll(plant, "A013.valve.flow") == pytest.approx(usual, rel=0.02)
    assert [row["protocol"] for row in plant.get("/api/audit") if row["target"] == name] == [
        "modbus"
    ] * 2


def test_a_commands_input_registers_show_what_is_held_and_what_that_hides(plant):
    def shown():
        asked = struct.pack(">BHH", 4, int(point_list()[CAP]["modbus_address"]), 4)
        return struct.unpack(">2x2f", modbus_raw(plant, 9, asked))

    plant.ask("PUT", f"/api/points/{CAP}", {"value": 40, "priority": 12})
    assert mbpoll(plant, CAP, 1, table="coil") == "written"  # which commands nothing
    assert shown() == pytest.approx((math.nan, 40), nan_ok=True)
    assert (mbpoll(plant, CAP, 70), mbpoll(plant, CAP), shown()) == ("written", 70, (70, 40))
    mbpoll(plant, CAP, 0, table="coil")
    plant.ask("DELETE", f"/api/points/{CAP}", priority=12)


def test_an_alarm_that_is_unknown_is_never_off_and_hides_no_other(plant):
    fault = plant.inject(do="sensor_fault", target="A016.rack.leak", kind="dead")
    assert mbpoll(plant, "A016.rack.alarm_leak") == "Slave device or server failure"
    first = point_list()["A016.rack.alarm_sensor"]  # then those of a leak, and of one in a tray
    asked = struct.pack(">BHH", 2, int(first["modbus_address"]), 3)
    assert modbus_raw(plant, int(first["modbus_unit"]), asked) == bytes((2, 1, 0b011))
    plant.ask("DELETE", f"/api/events/{fault['id']}")
    assert mbpoll(plant, "A016.rack.alarm_leak") == 0


@pytest.mark.parametrize(
    ("name", "written", "how", "words"),
    [
        (CAP, [101], {}, "Illegal data value"),
        (CAP, [-1], {}, "Illegal data value"),
        (CAP, [0x7FC0, 0], {"table": "word"}, "Illegal data value"),  # NaN
        (CAP, [0x4248], {"table": "word"}, "Illegal data address"),  # half a float
        (CAP, [0x4248, 0, 0], {"table": "word"}, "Illegal data address"),
        (CAP, [50], {"shift": 1}, "Illegal data address"),
        (CAP, [50, 50], {}, "Illegal data address"),  # the next register is no command
        ("A014.rack.enable", [1, 1, 1], {"table": "coil"}, "Illegal data value"),
        ("A014.rack.enable", [0, 65], {}, "Illegal data value"),  # the second spoils the first
        ("A014.valve.shutoff", [0.5], {}, "Illegal data value"),
        ("A014.rack.power", [50], {"table": "holding"}, "Illegal data address"),
        ("A014.rack.power", [], {"table": "holding"}, "Illegal data address"),
        ("A018.rack.power", [], {"shift": 100}, "Illegal data address"),
    ],
)
def test_a_bad_request_gets_its_exception_and_changes_nothing(plant, name, written, how, words):
    before = plant.get("/api/points", match="A014.*")
    assert mbpoll(plant, name, *written, **how) == words
    assert plant.get("/api/points", match="A014.*") == before


@pytest.mark.parametrize(
    ("unit", "request_", "answer"),
    [
        (9, "04 0000 0000", "84 03"),
        (9, "04 0000 007e", "84 03"),
        (9, "04 00", "84 03"),
        (9, "04 ffff 0002", "84 02"),
        (9, "10 0002 0002 03 424800", "90 03"),
        (9, "08 0000 0000", "88 01"),
        (9, "16 0002 0000 ffff", "96 01"),
        (9, "17 2328 0002 002e 0002 04 3fc00000", "97 02"),  # a good write, with a bad read
        (77, "04 0000 0002", "84 0a"),
        (9, "04 0001 0001", "04 02 0000"),  # the low half of 132.0
    ],
)
def test_odd_requests(plant, unit, request_, answer):
    assert modbus_raw(plant, unit, bytes.fromhex(request_)) == bytes.fromhex(answer)
    assert plant.get("/api/points/A011.valve.flow_setpoint")["commands"][0]["priority"] == 12


def test_a_block_read_gives_nan_in_its_gaps(plant):
    power, gap, cap = struct.unpack(">2x3f", modbus_raw(plant, 9, bytes.fromhex("04 0000 0006")))
    assert (power, math.isnan(gap), cap) == (132, True, 100)


def test_it_says_what_it_is(plant):
    assert b"ridethrough" in modbus_raw(plant, 255, bytes.fromhex("2b 0e 01 00"))


def test_only_those_who_are_named_may_write():
    with serve("row", "--allow-write", "127.0.0.9", modbus=0) as plant:
        assert (mbpoll(plant, CAP, 50), mbpoll(plant, CAP)) == ("Illegal function", 100)
        assert "may not write" in plant.get("/api/audit", refused=True)[0]["detail"]
        assert mbpoll(plant, CAP, 1, table="coil") != "written"


def test_the_example_throttles_through_an_outage_in_place_of_ours(tmp_path):
    folder = ROOT / "examples" / "outside-throttle"
    with serve("row", "--scenario", folder / "small-tanks.yaml", modbus=0) as plant:
        listed = tmp_path / "points.csv"
        subprocess.run([sys.executable, "-m", "twin", "points", "row", "--out", listed], check=True)
        command = [sys.executable, folder / "throttle.py", listed, "--until", "2400"]
        command += ["--port", str(plant.ports["modbus"]), "--step", plant.url]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        names = ["A.it.power", "A.it.lowest_cap", "A.primary.supply_temp"]
        power, cap, supply = map(plant.get("/api/history", match=names)["points"].get, names)
        assert not [entry for entry in plant.get("/api/log") if entry["source"] == "throttle"]
        assert plant.get("/api/points/A011.rack.power_cap")["commands"][0]["source"] == "default"
    assert min(cap) < 60 and min(power) < 0.8 * power[0] and power[-1] == power[0]
    unaided = twin.run(folder / "small-tanks.yaml").metrics["peak_primary_supply_c"]
    assert max(supply) < unaided - 1
