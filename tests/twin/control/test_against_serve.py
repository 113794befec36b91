"""`twin control --arm` and `twin serve`, as two processes that meet only on the wire."""

import subprocess
import sys

import pytest

from tests.twin.control.devices import command, controlled, plc, sensor
from tests.twin.control.served import OFF, source_of, write_map
from tests.twin.field.devices import until
from tests.twin.served import ROOT, serve, started, wait_for
from tests.twin.wire.peers import mbpoll

TROUBLE, BEAT = "site.control.alarm_trouble", "site.clock.heartbeat"


@pytest.mark.parametrize("protocol", ["bacnet", pytest.param("modbus", marks=pytest.mark.long)])
def test_a_leak_an_outage_a_kill_the_watchdog_and_a_restart(tmp_path, cli, protocol):
    def running(name):
        return next(each for each in building.get("/api/controllers") if each["name"] == name)

    def holders(point):
        return [each["source"] for each in building.get(f"/api/points/{point}")["commands"]]

    def step_until(condition, seconds=5):
        wait_for(lambda: condition() or not building.step(seconds))

    small = ("--set", "tanks.volume=1 m3", "--step", "5 s", "--watchdog", 8)
    with serve("row", *OFF, *small, **{protocol: 0}) as building:
        read, cap = building.read, "A011.rack.power_cap"
        mapped = write_map(tmp_path / "map.csv", building, protocol, poll="0.5 s")
        flags = ("control", "row", "--map", mapped, "--rate", 200, "--http", 0)
        flags += ("--set", "controllers.throttle.release_rate=2 %/s")
        with started(*flags, "--arm") as control:
            assert "Leaks: 8 of 8 racks are covered." in control.banner
            assert control.get("/api/site")["armed"]
            assert "another armed controller" in cli(*map(str, flags), "--arm").err
            wait_for(lambda: read("site.clock.heartbeat"))
            building.inject(do="leak", target="A013", rate="2 L/min")
            building.step(5)
            wait_for(lambda: read("A013.valve.shutoff") == 1)
            building.inject(do="repair", target="A013")
            building.inject(do="reset", target="A013")  # which dries it, and is not mapped
            building.inject(do="utility_outage", **{"for": "2 min"})
            step_until(lambda: read("A.primary.supply_temp") > 29, 20)
            wait_for(lambda: read(cap) < 80)
            assert (read("A013.rack.powered"), read("A013.valve.position")) == (0, 0)
            assert control.read("site.control.alarm_latched")
            before = control.get("/api/log", after=0, limit=2000)
            control.process.kill()

        operators = "A015.rack.power_cap"
        building.ask("PUT", f"/api/points/{operators}", {"value": 20, "priority": 8})
        wait_for(lambda: running("throttle")["enabled"] and running("leak")["enabled"])
        assert "user" in holders(cap)
        step_until(lambda: "user" not in holders(cap))
        assert read(cap) < 80
        assert read("site.clock.alarm_heartbeat")
        assert (read("A013.valve.shutoff"), read("A013.rack.enable")) == (1, 0)

        with started(*flags, "--arm") as control:
            assert "Isolated until a person resets them: A013." in control.banner
            wait_for(lambda: not running("leak")["enabled"])
            assert running("throttle")["enabled"]  # since it is still capping
            step_until(lambda: not running("throttle")["enabled"], 60)
            step_until(lambda: read(cap) == 100, 20)
            assert not read("site.clock.alarm_heartbeat")
            log = control.get("/api/log", after=0, limit=2000)
            assert log[: len(before)] == before
            assert not [row for row in log[len(before) :] if "ALARM" in row["action"]]
            assert not control.get("/api/points", match="*.alarm_trouble")[TROUBLE]["value"]
            wait_for(lambda: holders(operators) == ["user", "default"])  # caps go one at a time
            assert read(operators) == 20
            assert (read("A013.valve.shutoff"), read("A013.rack.enable")) == (1, 0)
            reset = ("--reset", "A013", "--name", "Ann", "--note", "Dry")
            assert cli("control", "row", "--map", str(mapped), *reset).code == 0
            wait_for(lambda: read("A013.valve.shutoff") == 0)
            (asked,) = wait_for(lambda: control.get("/api/audit"))
            assert (asked["action"], asked["name"], asked["note"]) == ("reset", "Ann", "Dry")
            assert read("A013.rack.powered") == 0
            step_until(lambda: read("A013.rack.powered") == 1)
            wait_for(lambda: holders("A013.rack.enable") == ["default"])
            assert read("A013.rack.tripped") == 0


@pytest.mark.parametrize("beat", ["modbus", pytest.param("bacnet", marks=pytest.mark.long)])
async def test_on_modbus_it_hides_no_throttle_and_the_watchdog_spares_an_operator(tmp_path, beat):
    """All three write from one host. The supply is another device's, so that its cap is known."""

    def held():
        found = (building.get(f"/api/points/{name}")["commands"] for name in caps)
        return [next((c["value"] for c in each if c["priority"] == 8), None) for each in found]

    def throttles(**keys):
        building.inject(do="sensor_fault", target="A.primary.supply_temp", **keys)
        building.step(5)

    caps = [f"A01{n}.rack.power_cap" for n in (1, 2, 3)]
    with serve("row", "--step", "5 s", "--watchdog", 1, modbus=0, bacnet=0) as building:
        mapped = [(name, source_of(name, building, "modbus")) for name in caps]
        rows = [command(*each, type="float32", release="coil") for each in mapped]
        cells = {"type": "float32", "release": "coil"} if beat == "modbus" else {}
        rows.append(command(BEAT, source_of(BEAT, building, beat), **cells))
        assert mbpoll(building, caps[1], 80) == mbpoll(building, caps[2], 20) == "written"
        async with plc({0: 31}) as supply:
            rows.append(sensor("A.primary.supply_temp", f"{supply.url}/1/input/0"))
            async with controlled(tmp_path, rows):
                await until(lambda: held() == [65, 65, 20])
                throttles(value="36 degC")
                await until(lambda: building.read(caps[0]) == 30)
                assert held() == [None, 65, 20]  # the operator's 80% had hidden it before
                building.ask("PUT", "/api/controllers/throttle", {"enabled": False})
                await until(lambda: held() == [65, 65, 20])
        wait_for(lambda: building.step(5) and held() != [65, 65, 20])
        assert held() == [None, 80, 20]


@pytest.mark.long
def test_on_the_wire_a_shut_off_is_within_four_seconds_and_a_dry_run_has_no_write():
    done = subprocess.run([sys.executable, "benchmarks/control.py"], cwd=ROOT, check=False)
    assert done.returncode == 0


@pytest.mark.long
def test_on_a_plant_of_two_loops_it_isolates_caps_and_goes_on_after_a_kill(tmp_path):
    seen = ("site.clock.time", "warm.supply_temp", "chw.supply_temp", "A01?.rack.leak")
    seen += ("A01?.rack.powered", "A01?.valve.position")
    with serve("two-loops", *OFF, "--step", "5 s", "--watchdog", 600, modbus=0) as building:
        mapped = write_map(tmp_path / "map.csv", building, "modbus", "two-loops", seen, "0.5 s")
        flags = ("control", "two-loops", "--map", mapped, "--rate", 1000, "--http", 0, "--arm")
        read = building.read
        with started(*flags) as control:
            assert "Throttle: 96 of 96 racks are covered." in control.banner
            building.inject(do="leak", target="A013", rate="2 L/min")
            wait_for(lambda: read("A013.valve.shutoff") == 1 or not building.step(2))
            building.inject(do="fail", target="DC-*")
            wait_for(lambda: read("F028.rack.power_cap") < 95 or not building.step(5))
            assert read("warm.supply_temp") > 40 > 20 > read("chw.supply_temp")
            wait_for(lambda: '"warm"' in next(tmp_path.rglob("control.json")).read_text())
            control.process.kill()
        with started(*flags) as control:
            assert "Isolated until a person resets them: A013." in control.banner
            building.step(5)
            assert read("F028.rack.power_cap") < 95
