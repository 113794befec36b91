"""What a shadow keeps, and what is read back from it. No process is run: readings are put in."""

import asyncio
import csv
import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from types import SimpleNamespace

import numpy as np
import pytest

import twin
from plant.base.errors import InputError
from plant.base.log import Entry
from scenarios.readers import black_box as files
from scenarios.readers.trends import TrendOptions, read_trends
from scenarios.results.watched import read_playable
from twin.calibration.logs import Logged
from twin.field.building import Building
from twin.field.folder import usual
from twin.field.mirror import Standstill
from twin.live.access import Origin
from twin.live.readings import Quality
from twin.mapping.point_map import map_for_logs, read_point_map
from twin.shadow import black_box, event_report, live, news, process
from twin.shadow.forecast import WHAT_IFS, Band, Forecast, WhatIf

HOUR, MINUTE = 3600, 60
INLET, UTILITY, TANK = "A011.rack.inlet_temp", "A.power.utility_ok", "A.tank01.charge"
NORMAL = {INLET: 32.1, UTILITY: 1, TANK: 100, "A013.rack.leak": 0}
SAMPLES = Path(__file__).parents[2] / "release/samples/0.1.0"
SITE = twin.load_site("row")


class Watching:
    """A shadow on the wall clock, which `at` sets."""

    def __init__(self, folder, points=NORMAL, poll=1, site=SITE):
        rows = (f"{name},modbus://127.0.0.1:9/1/input/{n},{poll}" for n, name in enumerate(points))
        (path := folder.with_suffix(".csv")).write_text("\n".join(["point,source,poll", *rows]))
        self.building, self.told = Building(read_point_map(path, site).rows), []
        self.shadow = live.Shadow(site, self.building, folder, None, self.told.append)
        self.shadow.clock = type(self.shadow.clock)(self.shadow.clock.zero)
        self.points, self.folder = points, folder

    def at(self, time, values=None):
        """One turn of its loop, and then all that it has to store."""
        clock, news = self.shadow.clock, self.building._news
        clock.follow_wall = lambda: clock.follow(float(time), monotonic(), "")
        news.value[:] = list((self.points | (values or {})).values())
        news.quality[:], news.at[:] = np.isnan(news.value) * Quality.FAULT, monotonic()
        asyncio.run(self._turn())
        self.shadow.history.after_writing(int).result()

    async def _turn(self):
        turn = asyncio.create_task(self.shadow.run())
        await asyncio.sleep(0)
        assert turn.cancel(), turn.exception()

    def kill(self):
        """Nothing is saved on the way out."""
        self.shadow.history.close()
        self.shadow.journal._db.close()

    def events(self):
        return list(files.events_in(self.folder).values())

    def alarms(self):
        return {each["point"] for each in self.shadow.alarms.listed() if each["active"]}


def read(folder, name=INLET):
    series = files.read_black_box(folder).columns[name]
    return dict(zip(series.time.tolist(), series.values.tolist(), strict=True))


def warming(time):
    return {INLET: round(30 + time / 1000, 3)}


def test_an_event_outlasts_a_kill_and_the_historys_thinning(tmp_path, cli):
    times = [*range(0, 1200, 100), *range(1200, 1230), *range(1300, 2000, 100)]
    watching = Watching(folder := tmp_path / "data")
    for time in times:
        watching.at(time, warming(time) | {UTILITY: not 1205 <= time < 1225})
        if time == 1215:
            watching.kill()
            watching = Watching(folder)
    for time in range(2040, 2040 + 65 * MINUTE, MINUTE):
        watching.at(time, warming(time))

    (event,) = watching.events()
    assert (event["began"], event["last"], event["closed"]) == (1205, 1224, True)
    assert event["causes"] == ["A.power: The utility has failed"]
    kept = {time: warming(time)[INLET] for time in times if 1205 - 900 <= time <= 1900}
    assert read(folder / "events" / event["name"]) == kept
    assert kept.items() < read(folder).items() and 0 in read(folder)
    thinned, _ = asyncio.run(watching.shadow.history.read(np.array([0]), 1201, 1229, 0))
    assert thinned.tolist() == [1216] * len(thinned)

    # The shadow still has it open.
    assert cli("trends", folder, "--out", "tidy.csv").code == 0
    with Path("tidy.csv").open() as file:
        first = next(csv.DictReader(file))
    assert (first[f"{INLET} [degC]"], len(first)) == ("30", 1 + len(NORMAL))
    zero = watching.shadow.clock.zero
    assert np.datetime64(first["time"].removesuffix("+00:00")) == np.datetime64(zero, "s")
    played = read_playable(folder)
    time, inlets = played.block("rack.inlet_temp")
    assert inlets[:, 0, 0] == pytest.approx([*kept.values()]) and np.isnan(inlets[:, 0, 1:]).all()
    assert np.isnan(played.block("it.max_inlet_temp")[1]).all(), "one rack cannot show that"
    assert time.tolist() == [*kept] and played.site.name == "row"
    assert [
        (e.time, e.action) for e in played.log if "utility" in e.reason and e.source == "alarms"
    ] == [
        (1205, "raised"),
        (1225, "cleared"),
    ]
    watching.shadow.close()


def test_no_estimate_fault_or_frozen_value_passes_as_a_measurement(tmp_path):
    other = "A012.rack.inlet_temp"
    watching = Watching(folder := tmp_path / "data")
    watching.shadow._show_models = lambda _: np.copyto(
        watching.shadow.values,
        np.where(watching.shadow.mapped, watching.shadow.readings.values, 55),
    )
    for time in range(3):
        watching.at(time, warming(time))
    slot = np.array([watching.shadow.directory.slot(other)])
    assert (asyncio.run(watching.shadow.history.read(slot, 0, 2, 0)))[1].tolist() == [[55, 55, 55]]
    assert files.read_black_box(folder).columns.keys() == NORMAL.keys()
    watching.shadow.close()

    # It is mapped from now on. Then it goes bad, and then the gateway freezes.
    watching = Watching(folder, NORMAL | {other: 31})
    for time, value in ((10, 31), (20, math.nan), (30, 33), (40, 33), (100, 33), (160, 33)):
        watching.at(time, {other: value})
    watching.shadow.standstill = Standstill("frozen", 30, slot)
    watching.at(170, {other: 33})
    watching.shadow.standstill = None
    watching.at(180, {other: 34})
    good = {time: value for time, value in read(folder, other).items() if not math.isnan(value)}
    assert good == {10: 31, 30: 33, 180: 34}
    assert np.isnan(read_playable(folder).block("rack.inlet_temp")[1][-5:-1, 0, 1]).all()
    watching.shadow.close()


def test_a_reading_is_not_repeated_until_the_next_is_known_to_agree(tmp_path):
    """It is read every 5 s: the same until 20 s, then rising, and after 30 s not at all."""
    watching = Watching(folder := tmp_path / "data", poll=5)
    for time in range(50):
        value = 30 + max(min(time, 30) // 5 - 3, 0) if time < 48 else math.nan
        watching.at(time, {INLET: value})
    for time, value in ((900, 30), (1800, 30), (2700, 31), (3600, 32)):
        watching.at(time, {INLET: value})
    good = {time: value for time, value in read(folder).items() if not math.isnan(value)}
    assert [*good] == [0, 5, 10, 15, 20, 25, 30, 900, 1800, 2700, 3600]
    assert [*good.values()] == [30, 30, 30, 30, 31, 32, 33, 30, 30, 31, 32]
    watching.shadow.close()


@pytest.mark.parametrize(
    "troubled",
    [lambda time: {"A013.rack.leak": 1}, lambda time: {TANK: 100 - 60 * (time % 1000 == 0)}],
    ids=["a leak that never ends", "a warning that comes and goes"],
)
def test_an_endless_cause_is_cut_short_aloud_and_hides_no_other(tmp_path, troubled):
    watching = Watching(tmp_path / "data")
    for time in range(0, 6 * HOUR, 500):
        watching.at(time, troubled(time))
    events, told = watching.events(), [e for e in watching.told if "no longer" in e.action]
    assert 4 * HOUR - 1000 <= events[-1]["last"] < 4 * HOUR and events[-1]["closed"]
    assert len(told) == 1 and told[0].reason.endswith("for over 4 h")
    watching.at(6 * HOUR, troubled(1000) | {UTILITY: 0})
    assert [each["title"] for each in watching.events()[len(events) :]] == [
        "A.power: The utility has failed"
    ]
    watching.shadow.close()


def test_a_flapping_utility_is_all_kept_and_raises_the_alarm(tmp_path):
    watching = Watching(tmp_path / "data")
    for time in range(0, 8 * HOUR + 1500, 500):
        watching.at(time, {UTILITY: time % 1500 == 1000})
    assert [each["closed"] for each in watching.events()] == [True, False]
    assert "have not stopped" in watching.shadow.problems()["recorder"]
    assert "site.recorder.alarm_trouble" in watching.alarms()
    watching.shadow.close()


def test_it_warns_before_the_disk_is_full_and_then_leaves_the_rest(tmp_path, monkeypatch):
    disk, watching = SimpleNamespace(free=1.9e9), Watching(tmp_path / "data")
    monkeypatch.setattr(black_box.shutil, "disk_usage", lambda _: disk)
    for time in (0, 1):
        watching.at(time)
    assert "site.recorder.alarm_trouble" in watching.alarms()
    disk.free = 0.4e9
    for time in (100, 200, 900):
        watching.at(time, {UTILITY: time != 100})
    assert not watching.events() and "events are not kept" in watching.shadow.problems()["recorder"]
    disk.free = 9e9
    for time in (1000, 1001):
        watching.at(time)
    assert [each["began"] for each in watching.events()] == [100] and not watching.alarms()
    watching.shadow.close()


def test_the_report_says_how_far_off_the_forecast_was(tmp_path):
    """The inlet passes its limit 400 s after the cut, where 500 s was forecast."""
    watching, limit = Watching(folder := tmp_path / "data"), SITE.spec.limits.rack_inlet
    watching.at(0)
    case = WhatIf(Band(*3 * [math.inf]), Band(450, 500, 550), INLET, None)
    forecast = Forecast(90.0, dict.fromkeys(WHAT_IFS, case), horizon=3600)
    watching.shadow.history.note(95, "forecast", forecast.as_json())
    for time in (99, 101, 490, 510, 600, 700, 1400):
        inlet = {490: limit - 1, 510: limit + 1}.get(time, 32)
        watching.at(time, {UTILITY: not 100 < time < 700, INLET: inlet})
    watching.kill()
    (path,) = (restarted := Watching(folder)).shadow.box.due
    event_report.write(SITE, path)
    page = (path / "report.html").read_text()
    assert "in 8 min 20 s (7 min 30 s to 9 min 10 s)" in page and "A limit was passed" in page
    assert "it came 1 min 40 s sooner (25% off), outside the band" in page
    assert "Not known: no mapped point shows it" in page, "of the throttle"
    plant = SimpleNamespace(live=restarted.shadow)
    assert process.reports(plant, 9)[0]["report"] == f"/api/reports/{path.name}"
    assert process.report(plant, path.name).path == path / "report.html"
    with pytest.raises(InputError, match="there is no report"):
        process.report(plant, "..")
    restarted.shadow.close()


def reported(watching, steps):
    """The report of these readings, by time, after a forecast that nothing would come of it."""
    case = WhatIf(*2 * [Band(*3 * [math.inf])], None, None)
    forecast = Forecast(90.0, dict.fromkeys(WHAT_IFS, case), horizon=3600)
    watching.at(0, steps(0))
    watching.shadow.history.note(95, "forecast", forecast.as_json())
    for time in (99, 101, 110, 200, 210, 300, 400, 410, 700, 1400):
        if (values := steps(time)) == "down":
            watching.shadow.log([Entry(0, time, "field", "gateway", "lost", "its last words")])
            watching.shadow.publish()
            watching.kill()
            watching = Watching(watching.folder, watching.points)
        else:
            watching.at(time, {UTILITY: not 100 < time < 700} | values)
    watching.shadow.close()
    (path,) = files.events_in(watching.folder)
    event_report.write(SITE, path)
    return (path / "report.html").read_text()


OFF = {"A013.rack.powered": 0, "A013.rack.applied_cap": 0}
RACKS = NORMAL | {
    "A013.rack.powered": 1,
    "A013.rack.applied_cap": 100,
    "A012.rack.applied_cap": 100,
}


@pytest.mark.parametrize(
    ("steps", "throttle", "limit"),
    [
        (lambda t: OFF, False, False),
        (lambda t: OFF | {"A013.rack.leak": t == 210} if t >= 200 else {}, False, False),
        (lambda t: OFF | {"A012.rack.applied_cap": 100 if t < 200 else 70}, True, False),
        (lambda t: {"A013.rack.powered": 100 < t < 400}, False, True),
    ],
    ids=["off before", "isolated in it", "another is capped", "it came back and then lost power"],
)
def test_a_rack_that_is_switched_off_is_no_throttle_and_no_limit(tmp_path, steps, throttle, limit):
    page = reported(Watching(tmp_path / "data", RACKS), steps)
    assert ("First throttle</dt><dd>At" in page, "A limit was passed" in page) == (throttle, limit)
    assert page.count("missed: it came") == throttle + limit == 2 - page.count("None was measured")
    assert "Not seen" not in page


@pytest.mark.parametrize(
    ("lost", "hidden"),
    [(dict.fromkeys(RACKS, math.nan), 2), ("down", 2), ({INLET: math.nan}, 1)],
    ids=["blind", "down", "only the temperatures"],
)
def test_the_report_vouches_for_no_time_that_it_did_not_see(tmp_path, lost, hidden):
    watching = Watching(tmp_path / "data", RACKS)
    page = reported(watching, lambda time: lost if time == 300 else warming(time))
    when = partial(news.when, watching.shadow.clock.zero)
    stretch = f"from {when(210)} to {when(400)}"
    assert (f"It was blind or down {stretch}" in page) == (hidden == 2)
    assert page.count(f"none was measured, but it was not watched {stretch}") == hidden
    assert page.count("not known: it could") == hidden == 2 - page.count("right: none came")
    assert page.count("its last words") == page.count("recording again") == (lost == "down")


def test_a_shelf_hides_nothing_from_it(tmp_path):
    watching = Watching(tmp_path / "data")
    watching.at(0)
    watching.shadow.shelve("maintenance", ["A013.rack"], "2 h", Origin("http", "", "Ann", "a hose"))
    for time in (100, 110, 800):
        watching.at(time, {"A013.rack.leak": 1})
    (event,) = watching.events()
    assert (event["last"], event["closed"], watching.alarms()) == (800, False, set())
    watching.shadow.close()


def test_two_shadows_never_share_the_usual_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    building = Watching(tmp_path / "other").building

    def start(name, data=None):
        def shadow(folder):
            return live.Shadow(SITE, building, folder, None, print)

        return process._started(shadow, data, usual(SITE, tmp_path / name))[0]

    shadows = [start("a.csv"), start("a.csv"), start("b.csv"), start("a.csv", "off")]
    *folders, none = (each.box.folder for each in shadows)
    assert len({*folders}) == 3 and none is None and tmp_path in folders[0].parents
    shadows[0].close()
    shadows[0] = start("a.csv")
    assert shadows[0].box.folder == folders[0]
    assert next(usual(replace(SITE, name="fitted"), tmp_path / "a.csv")) == folders[0]
    monkeypatch.setenv("XDG_DATA_HOME", str(folders[0] / "building.json"))
    shadows.append(start("a.csv"))
    assert shadows[-1].problems()["recorder"].startswith("nothing is kept")
    for each in shadows:
        each.close()


def test_a_folder_needs_no_map_and_a_live_map_gives_only_roles(tmp_path):
    watching = Watching(folder := tmp_path / "data")
    watching.at(0)
    watching.shadow.close()
    trends = read_trends([folder], TrendOptions())
    roles = {row.point: row.role for row in map_for_logs(None, SITE, trends).rows}
    assert (roles[INLET], roles[UTILITY], len(roles)) == ("compare", "drive", len(NORMAL))
    text = f"point,source,unit,scale,role\n{INLET},modbus://127.0.0.1:9/1/input/0,degF,0.1,drive"
    (path := tmp_path / "live.csv").write_text(text)
    (row,) = map_for_logs(path, SITE, trends).rows
    assert (row.role, row.value({row.source.sources[0]: 32.1})) == ("drive", 32.1)
    trends.columns["B.it.power"], trends.roles["B.it.power"] = trends.columns[INLET], "drive"
    with pytest.raises(InputError, match=r"read B\.it\.power, which row does not have"):
        map_for_logs(None, SITE, trends)

    with closing(sqlite3.connect(folder / "history.sqlite")) as db, db:
        db.execute("UPDATE samples SET data = x'00'")
    with pytest.raises(InputError, match=r"history\.sqlite: it cannot be read"):
        read_trends([folder], TrendOptions())


def test_what_the_first_release_stored_is_never_taken_for_measurements(tmp_path):
    old = shutil.copytree(SAMPLES / "shadow", tmp_path / "a")
    with pytest.raises(InputError, match="does not say which of its values were measured"):
        read_trends([old], TrendOptions())
    site = twin.load_site(SAMPLES / "site.yaml")
    watching = Watching(old, {"A.it.power": 7}, site=site)
    watching.at(90)
    slot = watching.shadow.directory.select(["A.it.power"])
    assert len(asyncio.run(watching.shadow.history.read(slot, 0, 90, 0))[0]) == 8 + 1
    assert read(old, "A.it.power") == {90: 7}
    assert "release 0.1.0 stored was left out" in read_trends([old], TrendOptions()).notes[0]
    watching.shadow.close()


def test_a_clock_that_goes_back_ends_the_event_and_mixes_no_times(tmp_path):
    watching = Watching(folder := tmp_path / "data")
    for time in (500, 501, 502):
        watching.at(time, {UTILITY: time < 501, INLET: 40})
    with files._opened(folder):  # as by a long calibration
        for time in (10, 11):
            watching.at(time)
    watching.at(501)
    (event,) = watching.events()
    assert event["closed"] and read(folder / "events" / event["name"])[502] == 40
    assert read(folder) == {11: 32.1, 501: 32.1}
    watching.shadow.close()
    with closing(sqlite3.connect(folder / "history-1.sqlite")) as aside:
        assert aside.execute("SELECT max(time) FROM samples").fetchone() == (502,)


def test_calibration_times_a_change_by_the_samples_around_it():
    time = np.array([0, 900, 1800, 2700, 2705, 2710, 3600, 9000.0])
    utility = Logged(time, 1.0 * (time < 2710), "drive", holds=True)
    assert utility.interval_at(np.array([-5, 100, 2707, 5000])).tolist() == [900, 900, 5, 900]
