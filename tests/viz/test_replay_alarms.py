"""A replay's alarms, against those that the live plant raises step by step."""

import pytest

from scenarios.results.run import run_case
from scenarios.results.stored import read_run
from tests.cases import LOSE_CHILLERS, case
from twin.api.result import Result
from twin.live.plant import LivePlant
from viz.replay import episodes

EVENTS = (
    {"at": "20 s", "do": "utility_outage", "for": "30 s"},
    {"at": "30 s", "do": "leak", "target": "A013", "rate": "2 L/min", "for": "20 s"},
    {"at": "90 s", "do": "reset", "target": "A013"},
    {"at": "40 s", "do": "fail", "target": "A.pump01", "for": "2 s"},  # less than its delay
    {"at": "70 s", "do": "fail", "target": "A.pump02", "for": "9 s"},
    LOSE_CHILLERS,
)
# With no lag, what is sensed is true, so both are judged on the same values.
SITE = {"tanks.volume": "1 m3", "primary.volume": "3 m3", "limits.cold_aisle": "26 degC"} | {
    f"sensors.{family}_lag": "0 s" for family in ("temperature", "flow", "pressure")
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    drill = case(*EVENTS, duration="6 min", set=SITE)
    return Result(run_case(drill)).save(tmp_path_factory.mktemp("run")).parent


def test_they_stand_when_the_live_ones_do(folder):
    live, stored = LivePlant(case(*EVENTS, duration="6 min", set=SITE), None), read_run(folder)
    replayed, ever = episodes(stored), set()
    while live.time < 360:
        live.advance()
        standing = {
            f"{equipment}.{each['name']}"
            for each in replayed
            if each["since"] <= live.time < (each["until"] or 1e9)
            for equipment in each["equipment"]
        }
        assert standing == {a["point"] for a in live.alarms.listed() if a["active"]}, live.time
        ever |= standing
    assert {
        *("A.power.alarm_utility", "A013.rack.alarm_isolated", "A.pump02.alarm_stopped"),
        *("A.tank01.alarm_low", "A01.aisle.alarm_hot"),
    } <= ever
    assert "A.pump01.alarm_stopped" not in ever


def test_without_the_record_a_limit_that_is_crossed_still_raises_one(folder, tmp_path):
    for path in set(folder.iterdir()) - {folder / "replay.npz"}:
        (tmp_path / path.name).write_bytes(path.read_bytes())
    whole, bare = (
        {e["name"]: e["since"] for e in episodes(read_run(f))} for f in (folder, tmp_path)
    )
    assert bare["alarm_cold_aisle"] == whole["alarm_hot"]
    assert "alarm_leak" not in bare
