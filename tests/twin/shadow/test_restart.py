"""No alarm clears because nothing has been read or worked out yet. No process is run."""

import asyncio
import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from tests.twin.shadow.test_black_box import INLET, NORMAL, SITE, Watching
from twin.field import mirror
from twin.live.access import Origin
from twin.live.annunciator import Standing
from twin.live.readings import Quality
from twin.paging import pager
from twin.shadow import black_box
from twin.shadow.frozen import Frozen

BLIND, DEVICE, FINDING = (
    f"site.{name}" for name in ("field.alarm_blind", "field.alarm_device", "findings.alarm_finding")
)


@pytest.fixture(autouse=True)
def _a_second_for_each_look(monkeypatch):
    monkeypatch.setattr(mirror, "monotonic", itertools.count().__next__)


def unread(watching, quality, turns=1):
    """Some turns in which nothing is read."""
    news = watching.building._news
    news.value[:], news.quality[:] = np.nan, quality
    watching.building._devices = {"plc": (SimpleNamespace(silence=""), np.arange(len(news.value)))}
    for _ in range(turns):
        asyncio.run(watching._turn())


def acknowledged(watching):
    watching.shadow.acknowledge("*", Origin("http", "desk", "Night shift"))
    return watching.shadow.alarms.listed()


def restarted(watching, **stored):
    for point, standing in stored.items():
        watching.shadow.journal.put_alarm(point, standing)
    watching.shadow.publish()
    watching.kill()
    return Watching(watching.folder, watching.points)


def models(watching, judged_for, *equipment):
    """As if the models had got this far, and had findings about this equipment."""
    shadow = watching.shadow
    nothing = np.full(shadow.directory.points.size, np.nan)
    findings = [
        {"equipment": name, "kind": "leak", "point": "", "message": name, "since": 0}
        for name in equipment
    ]
    shadow._outcome = SimpleNamespace(
        **{"time": math.inf, "judged_for": judged_for, "findings": findings},
        **{"modelled": nothing, "estimated": nothing},
        snapshot=SimpleNamespace(why="", event=None),
    )
    watching.at(shadow.time + 1)
    return next((each for each in shadow.alarms.listed() if each["point"] == FINDING), None)


def test_a_restart_while_blind_changes_nothing_on_the_list(tmp_path):
    watching = Watching(tmp_path / "data")
    assert "yet" in watching.shadow.problems()["building"]
    watching.at(0)
    assert not watching.shadow.problems()["building"]
    unread(watching, Quality.OFFLINE, 13)
    before, blind = acknowledged(watching), watching.shadow.blind
    assert watching.alarms() == {BLIND, DEVICE}

    watching = restarted(watching)
    assert watching.shadow.blind == blind
    for quality in 2 * [Quality.UNREAD] + 13 * [Quality.OFFLINE]:
        unread(watching, quality)
        assert watching.shadow.alarms.listed() == before
    watching.at(watching.shadow.time)
    assert not watching.alarms() and not restarted(watching).shadow.blind


def test_no_stored_alarm_clears_while_nothing_is_read(tmp_path):
    """They have no causes, as 0.1.0 stored them."""
    watching = Watching(tmp_path / "data")
    directory, mapped = watching.shadow.directory, watching.shadow.mapped
    slots = [
        slot for each in directory.alarms for slot in range(directory.size)[directory.span(each)]
    ]
    names = {directory.name(slot) for slot in slots if mapped[slot]}
    assert {BLIND, DEVICE, FINDING, "A011.rack.alarm_sensor"} < names
    watching = restarted(watching, **dict.fromkeys(names, Standing(0, True, True)))
    unread(watching, Quality.UNREAD, 3)
    assert watching.alarms() == names
    unread(watching, Quality.OFFLINE, 13)
    left = {"site.field.alarm_notifier", "site.field.alarm_silent", "site.recorder.alarm_trouble"}
    assert watching.alarms() >= names - left
    watching.shadow.close()


@pytest.mark.parametrize(
    ("dead", "alarm"),
    [
        ([INLET], "A011.rack.alarm_sensor"),
        (["A.chiller01.flow", "A.chiller01.leaving_temp"], "site.field.alarm_silent"),
    ],
)
def test_a_dead_instrument_is_not_mended_by_being_out_of_reach(tmp_path, dead, alarm):
    watching = Watching(tmp_path / "data", NORMAL | dict.fromkeys(dead, 20))
    for time in (0, 1, 20):
        watching.at(time, dict.fromkeys(dead, math.nan))
    (before,) = acknowledged(watching)
    assert before["point"] == alarm
    for quality in (Quality.OFFLINE, Quality.STALE):
        unread(watching, quality)
    watching = restarted(watching)
    watching.shadow.clock.follow_wall = lambda: watching.shadow.clock.follow(21.0, 0.0, "")
    for quality in (Quality.UNREAD, Quality.OFFLINE):
        unread(watching, quality)
    watching.at(22, dict.fromkeys(dead, math.nan))
    assert watching.shadow.alarms.listed() == [before]
    watching.at(23)
    assert not watching.alarms()
    watching.shadow.close()


def test_findings_are_awaited_and_only_a_new_one_calls_for_an_operator(tmp_path):
    watching = Watching(tmp_path / "data")
    models(watching, 900, "A011.rack", "A012.rack")
    (before,) = acknowledged(watching)
    watching = restarted(watching)
    assert models(watching, 0) == before
    assert models(watching, 150, "A011.rack") == before
    assert not models(watching, 180, "A011.rack", "A015.rack")["acknowledged"]
    acknowledged(watching)
    assert models(watching, 900, "A015.rack")["message"].endswith(": A015.rack")
    watching = restarted(watching)
    assert models(watching, 900) is None

    watching = restarted(watching, **{FINDING: Standing(0, True, True)})  # with no causes
    assert not models(watching, 0, "A015.rack")["acknowledged"]
    watching.shadow.close()


def test_a_full_disk_is_not_cleared_before_it_is_looked_at(tmp_path, monkeypatch):
    monkeypatch.setattr(black_box.shutil, "disk_usage", lambda _: SimpleNamespace(free=1.9e9))
    watching = Watching(tmp_path / "data")
    for time in (0, 1):
        watching.at(time)
    (before,) = acknowledged(watching)
    watching = restarted(watching)
    for time in (2, 3, 4):
        watching.at(time)
        assert watching.shadow.alarms.listed() == [before]
    watching.shadow.close()


def test_a_notifier_is_dead_until_it_delivers(tmp_path, monkeypatch):
    watching, sent = Watching(tmp_path / "data"), []
    watching.shadow.undelivered["notifier 1"] = "it refused"
    watching.at(0)
    (before,) = acknowledged(watching)
    watching = restarted(watching)

    async def send(page):
        sent.append(page)
        return ""

    async def page_until(done):
        notifier = SimpleNamespace(name="notifier 1", send=send)
        paging = asyncio.create_task(pager.page(watching.shadow, notifier, 600, ""))
        async with asyncio.timeout(5):
            while not done():
                await asyncio.sleep(0)
        paging.cancel()

    asyncio.run(page_until(lambda: watching.shadow.undelivered))
    for time in range(1, 14):
        watching.at(time)
    assert watching.shadow.alarms.listed() == [before]
    monkeypatch.setattr(pager, "_LOOK", 0)
    asyncio.run(page_until(lambda: sent))
    watching.at(14)
    assert not watching.alarms()
    watching.shadow.close()


def test_readings_that_were_frozen_are_so_until_they_move(tmp_path):
    watching = Watching(tmp_path / "data")
    slots = watching.shadow.slots
    watching.shadow.standstill = mirror.Standstill("it is frozen", -200.0, slots[:1])
    watching.at(0)
    (before,) = acknowledged(watching)
    watching = restarted(watching)
    watching.at(1)
    assert watching.shadow.alarms.listed() == [before] and watching.shadow.blind
    frozen = Frozen(SITE.points, list(watching.building.rows.values()), slots, str, is_real=True)
    frozen.go_on_from(watching.shadow.standstill)
    inlets = [frozen.sift(n, np.array([c, 1, 1, 0.0]))[0] for n, c in enumerate((32, 32, 33))]
    assert inlets == pytest.approx([math.nan, math.nan, 33], nan_ok=True)
    watching.shadow.close()
