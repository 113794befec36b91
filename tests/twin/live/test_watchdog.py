"""The watchdog, with its wall clock in the test's hands."""

import asyncio

import pytest

from tests.cases import case
from twin.live.access import WITH_HEARTBEAT, Origin
from twin.live.plant import LivePlant
from twin.live.watchdog import Watchdog

OUTSIDE, BEAT, CAP = Origin("test", ""), "site.clock.heartbeat", "A011.rack.power_cap"


class Building:
    """Its leak controller is off, and so is its throttle unless that is `on`."""

    def __init__(self, folder=None, on=False):
        off = {"controllers.leak.enabled": False, "controllers.throttle.enabled": on}
        self.live = LivePlant(case(set=off, step="5 s"), folder)
        self.watchdog = Watchdog(self.live, 10)

    def write(self, point, value, priority=9, origin=OUTSIDE):
        self.live.write({self.live.directory.slot(point): value}, priority, origin)

    def read(self, point):
        return self.live.readings.values[self.live.directory.slot(point)]

    def beat(self, *values):
        for value in values:
            self.write(BEAT, value)
            self.watchdog.look(1)

    def wait(self, seconds):
        self.watchdog.look(seconds)
        for _ in range(2):
            self.live.advance()
            self.watchdog.look(0)

    @property
    def running(self):
        return {n for n in ("leak", "throttle") if self.live.engine.controllers[n].is_on}


@pytest.fixture
def building():
    made = Building()
    yield made
    asyncio.run(made.live.close())


def test_it_sleeps_until_a_beat_and_the_same_value_again_is_no_beat(building):
    building.wait(1000)
    building.beat(1, 2)
    building.wait(9)
    assert not building.running
    building.beat(2, 2)
    assert building.running == {"leak", "throttle"}


def test_it_frees_caps_and_nothing_that_is_shut_or_off(building):
    held = {"A013.valve.shutoff": 1, "A013.rack.enable": 0}
    for point, value in held.items():
        building.write(point, value, 3)
    building.write(CAP, 50)
    building.beat(1)
    building.wait(11)
    assert (building.read(CAP), building.read("site.clock.alarm_heartbeat")) == (100, 1)
    building.write(CAP, 70, 8)  # an operator's, from now on
    building.write(BEAT, None)
    building.wait(60)
    building.wait(60)
    assert (building.read(CAP), building.read("site.clock.alarm_heartbeat")) == (70, 0)
    assert {point: building.read(point) for point in held} == held
    assert building.running == {"leak", "throttle"}


MARKED = "modbus 127.0.0.1:6" + WITH_HEARTBEAT


@pytest.mark.parametrize(
    ("beats", "caps", "operator", "priority"),
    [
        ("bacnet 127.0.0.1:5", "bacnet 127.0.0.1:5", "bacnet 127.0.0.1:6", 3),
        ("modbus 127.0.0.1:5", "modbus 127.0.0.1:5", "modbus 127.0.0.1:7", 8),
        ("bacnet 127.0.0.1:5", MARKED, "modbus 127.0.0.1:7", 8),
        ("http 127.0.0.1:5", "http 127.0.0.1:5", "http 127.0.0.1:7", 8),
        ("http 127.0.0.1:5", "http 127.0.0.1:6", "http 127.0.0.2:7", 10),
    ],
)
def test_it_undoes_only_the_dead_controllers_caps_even_after_a_restart(
    tmp_path, beats, caps, operator, priority
):
    beats, caps, operator = (Origin(*each.split(" ", 1)) for each in (beats, caps, operator))
    first, names = Building(tmp_path), [f"A01{n}.rack.power_cap" for n in range(1, 8)]
    for name in names[3:6]:
        first.write(name, 60, priority, operator)
    first.write(names[5], None, priority, caps)
    first.write(names[1], 70, 12, operator)
    for value in (55, 50):
        for name in {*names} - {names[3]}:
            first.write(name, value, priority, caps)
        first.live.inject([{"do": "write", "target": names[6], "value": "80%"}], OUTSIDE)
    first.write(names[6], 50, priority, caps)
    first.write(names[2], 40, priority, operator)
    first.write(BEAT, 1, priority, beats)
    asyncio.run(first.live.close())
    second = Building(tmp_path)
    second.wait(11)
    assert [second.read(name) for name in names] == pytest.approx([100, 70, 40, 60, 60, 100, 80])
    assert "left 5 power caps" in [row["action"] for row in second.live.journal.log(None, 9)]
    asyncio.run(second.live.close())


def test_it_frees_no_cap_while_its_own_throttle_is_blind(building):
    dead = {"do": "sensor_fault", "target": "A.primary.supply_temp", "kind": "dead", "for": "20 s"}
    building.live.inject([dead], OUTSIDE)
    building.write(CAP, 50)
    building.beat(1)
    building.wait(11)
    assert building.read(CAP) == 50
    building.wait(0)
    assert building.read(CAP) == 100


def test_it_hands_over_only_what_it_took_and_only_when_that_holds_nothing():
    building = Building(on=True)
    building.beat(1)
    building.live.inject([{"do": "leak", "target": "A013", "rate": "9 L/min"}], OUTSIDE)
    building.wait(11)
    building.beat(2, 3, 4)
    building.wait(0)
    assert building.running == {"leak", "throttle"}
    assert (building.read("A013.valve.shutoff"), building.read("site.clock.heartbeat_lost")) == (
        1,
        0,
    )
    building.live.inject([{"do": do, "target": "A013"} for do in ("repair", "reset")], OUTSIDE)
    for beat in range(5, 20):
        building.beat(beat)
        building.wait(0)
    assert building.running == {"throttle"}
    asyncio.run(building.live.close())


def test_a_server_that_restarts_still_expects_the_heartbeat(tmp_path):
    first = Building(tmp_path)
    first.beat(1)
    asyncio.run(first.live.close())
    second = Building(tmp_path)
    second.wait(11)
    assert second.running == {"leak", "throttle"}
    asyncio.run(second.live.close())
