"""Following a building's clock."""

import math
from types import SimpleNamespace

import pytest

from twin.field import clock as module
from twin.field.clock import BuildingClock


def follow(*shown, clock=None):
    """Its time after each reading, a second apart, and at which of them it went back."""
    clock, times, back = clock or BuildingClock(None), [], []
    for at, each in enumerate(shown):
        back += [at] * clock.follow(each, at, "it does not answer" * math.isnan(each))
        times.append(clock.time)
    return times, back


def test_one_wild_reading_is_not_believed_and_a_restart_is():
    assert follow(500, 501, 0, 503, 8e8, 505) == ([500, 501, 501, 503, 503, 505], [])
    assert follow(500, math.nan, 0, 0, 1) == ([500, 500, 500, 0, 1], [3])
    assert follow(500, 9000, 9000) == ([500, 500, 9000], [])


def test_a_building_that_runs_hours_between_readings_is_followed():
    times, back = follow(*range(0, 50_000, 10_000), clock=(clock := BuildingClock(None)))
    assert times[-1] == 40_000 and not back and clock.state()["speed"] == 10_000


def test_a_stuck_clock_is_told_from_a_pause():
    paused, stuck = BuildingClock(None), BuildingClock(None)
    for at in range(120):
        paused.follow(60, at, "", others_changing=at < 10)
        stuck.follow(60, at, "", others_changing=True)
    assert not paused.problem() and paused.state()["speed"] == 0
    assert "stands still" in stuck.problem()
    stuck.follow(61, 120, "", others_changing=True)
    assert not stuck.problem()


def follow_wall(monkeypatch, *readings):
    """Whether it went back, and its time, after each (monotonic, wall) reading."""
    clock, seen = BuildingClock(1000.0), []
    for steady, wall in readings:
        now = SimpleNamespace(monotonic=lambda at=steady: at, time=lambda at=wall: at)
        monkeypatch.setattr(module, "time", now)
        seen.append((clock.follow_wall(), clock.time))
    return seen


def test_a_wall_clock_that_is_nudged_back_is_waited_for(monkeypatch):
    seen = follow_wall(monkeypatch, (0, 2000.4), (1, 1995.0), (5, 1999.0), (7, 2001.0))
    assert seen == [*3 * [(False, 1000)], (False, 1001)]


@pytest.mark.parametrize("step", [100 * 86400, 300, -300, -100 * 86400])
def test_a_step_of_the_wall_clock_is_believed_only_if_it_lasts(step, monkeypatch):
    brief = [(at, 2000 + at + step * (2 <= at < 8)) for at in range(10)]
    assert follow_wall(monkeypatch, *brief) == [(False, 1000 + at) for at in range(10)]
    lasting = [(at, 2000 + at + step * (at > 0)) for at in range(603)]
    seen = follow_wall(monkeypatch, *lasting)
    assert seen[600] == (False, 1600) and seen[-1] == (step < 0, 1602 + step)
