"""What is fed to the models is of one moment, and what is shown is not old. No process is run."""

import asyncio
import math
from contextlib import asynccontextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import twin
from twin.field.building import Building, Survey
from twin.field.clock import BuildingClock
from twin.live.readings import Quality
from twin.mapping.point_map import read_point_map
from twin.shadow import live, rounds
from twin.shadow.forecast import WHAT_IFS, Band, Forecast, Snapshot, WhatIf

MAP = """point,source,poll
site.clock.time,modbus://127.0.0.1/1/input/0,1 s
A.it.power,modbus://127.0.0.1/2/input/0,1 s
A.primary.flow,modbus://127.0.0.1/3/input/0,1 s
site.weather.dry_bulb,modbus://127.0.0.1/4/input/0,60 s
"""


@pytest.fixture
def building(tmp_path):
    (tmp_path / "map.csv").write_text(MAP)
    return Building(read_point_map(tmp_path / "map.csv", None).rows)


@pytest.fixture
def now(monkeypatch):
    """The monotonic clock, as a list of one."""
    now = [0.0]
    for module in (rounds, live):
        monkeypatch.setattr(module, "monotonic", lambda: now[0])
    return now


def read_at(*at):
    return Survey(np.array([0, 900, 50, 30.0]), np.zeros(4, int), np.array(at), np.full(4, ""))


def test_a_frame_waits_for_a_slow_device_but_not_for_ever(building, now):
    clock = BuildingClock(None)
    gathering = rounds.Rounds(building, clock)
    clock.follow(100, 1.0, "")
    now[0] = 1.5
    assert gathering.take(read_at(1, 1.2, 0.9, 0)) is None
    time, values = gathering.take(read_at(1, 1.2, 1.4, 0))
    assert time == 100 and values == pytest.approx([900e3, 0.05, 30])
    assert gathering.take(read_at(2, 2, 2, 2)) is None, "it is paused"

    clock.follow(400, 3.0, "")
    now[0] = 6.0
    assert gathering.take(read_at(3, 3.1, 1.0, 1.0)) is None
    now[0] = 7.1
    time, values = gathering.take(read_at(3, 3.1, 1.0, 1.0))
    assert time == 400 and np.isnan(values).tolist() == [False, True, True], "5 min old, over there"


def test_a_frame_is_dated_by_when_its_values_were_read(building, now):
    clock = BuildingClock(None)
    gathering = rounds.Rounds(building, clock)

    def dated(wall, shown):
        """The clock is read, and half a second later the rest."""
        clock.follow(shown, wall, "")
        now[0] = wall + 0.5
        frame = gathering.take(read_at(wall, *3 * now))
        return frame and frame.time

    assert [dated(1, 1800), dated(2, 1800)] == [1800, None]
    in_mid_leap = dated(3, 1820)
    assert [in_mid_leap, dated(4, 1860), dated(5, 1860)] == [None, None, 1860]
    running = [dated(wall, 1860 + 10 * (wall - 5)) for wall in range(6, 13)]
    assert running == [None] * 4 + [1910, 1920, 1930]

    clock.follow(1940, 13.0, "")
    assert gathering.take(read_at(13, 12.5, 12.5, 0)) is None
    clock.follow(1960, 15.0, "")
    assert gathering.take(read_at(15, 13.5, 14.5, 0)).time == 1950, "a slow round"


def test_after_a_suspension_a_frame_waits_for_what_has_gone_stale(building, now):
    clock = BuildingClock(None)
    gathering, stale = rounds.Rounds(building, clock), read_at(120, 0, 0, 120)
    stale.quality[1:3] = Quality.STALE
    clock.follow(120, 120.0, "")
    now[0] = 120.0
    assert gathering.take(stale) is None
    now[0] = 121.0
    assert not np.isnan(gathering.take(read_at(121, 121, 121, 120)).values).any()


def test_a_forecast_is_withdrawn_when_the_building_moves_on_without_it(building, now):
    shadow = live.Shadow(twin.load_site("row"), building, None, None, lambda entry: None)
    case = WhatIf(Band(1, 2, 3), Band(500, 600, math.inf), None, None)
    shadow._forecast = Forecast(0.0, dict.fromkeys(WHAT_IFS, case), horizon=900).as_json()
    slot = shadow.directory.slot("site.forecast.power_fails_first_limit_mid")

    def shown(wall, clock):
        now[0], shadow.survey = wall, read_at(*4 * [wall])
        shadow.clock.follow(clock, wall, "")
        shadow.look()
        return shadow.readings.values[slot]

    assert [shown(0, 0), shown(1000, 0)] == [600, 600], "a paused building's does not age"
    assert [shown(1001, 1), shown(1002, 1), shown(1080, 80)] == [600] * 3
    assert math.isnan(shown(1100, 100))
    assert "none has been made" in shadow.reports["forecast"]["what_ifs"]["power_fails"]["unknown"]
    assert "cannot keep up" in shadow.clock.problem()
    shadow.close()


def test_a_forecast_does_not_wait_for_a_report(building, monkeypatch):
    shadow = live.Shadow(twin.load_site("row"), building, None, None, lambda entry: None)
    shadow.box.due.append(Path("event"))
    writing, forecasting = asyncio.Event(), asyncio.Event()

    async def call(function, argument, *more):
        """No call ever ends."""
        (forecasting if isinstance(argument, Snapshot) else writing).set()
        await asyncio.Event().wait()

    @asynccontextmanager
    async def worker(*arguments):
        yield SimpleNamespace(call=call)

    async def both():
        polling, serving, *jobs = shadow.work()
        polling.close()
        serving.close()
        running = asyncio.gather(*jobs)
        await writing.wait()
        shadow._outcome = SimpleNamespace(snapshot=Snapshot(0.0))
        shadow._followed.set()
        await forecasting.wait()
        assert not running.done()

    monkeypatch.setattr(live, "worker", worker)
    asyncio.run(asyncio.wait_for(both(), 10))
    shadow.close()
