"""What the forecast does where points are few, silent or frozen, and where sizes are loose."""

import json
from pathlib import Path

import numpy as np
import pytest

import twin
from tests.logged_sites import simulate, write_logs
from tests.twin.shadow.forecast.buildings import ride, watch
from tests.twin.shadow.forecast.test_forecast import BARE, CUT, SMALL, WATER, one, pair, site_with
from twin.shadow.forecast import Forecaster, uncertainty

TRIP = {"do": "fail", "target": "A.chiller*"}
CHILLERS, CHARGE = "*.chiller*.running", "*.tank*.charge"
NO_TANK = {"tanks.count": 0}
OWN = """
import twin

class CapEarly(twin.Controller):
    inputs, outputs, period = {"charge": "tank.charge"}, {"cap": "rack.power_cap"}, 5

    def step(self, scan):
        return {"cap": 100 - 50 * (scan.charge < 50)}
"""


def charges(estimator, building):
    return [each.ensemble.plant.tanks.charge.item() for each in (estimator, building)]


def test_the_load_and_the_supply_alone_give_no_times(tmp_path):
    site, building, estimator = pair(tmp_path, BARE, events=[{"at": "30 s", **TRIP}])
    watch(building, estimator, 120, 60)
    found = Forecaster(site).forecast(estimator.snapshot()).as_json()
    for case in found["what_ifs"].values():
        assert "map a tank's charge or temperatures" in case["unknown"]
    assert found["below_target"] is None


@pytest.mark.parametrize("shown", [CHARGE, pytest.param(CHILLERS, marks=pytest.mark.long)])
def test_either_a_tank_or_the_chillers_show_a_trip(tmp_path, shown):
    site, building, estimator = pair(tmp_path, (*BARE, shown), events=[{"at": "30 s", **TRIP}])
    watch(building, estimator, 180)
    assert estimator.snapshot().event.kind == "cooling_loss"
    found = one(site, estimator, "as_it_stands")
    for band, actual in zip(found[:2], ride(building, site.spec), strict=True):
        assert band.mid == pytest.approx(actual, rel=0.08)


def test_water_that_only_the_chillers_states_vouch_for_does_not_meet_the_target(tmp_path):
    """The tank would last, if it is full. But it may have been drained just before the start."""
    site = site_with(**{"forecast.target": "6 min", "forecast.horizon": "6 min"})
    _, building, estimator = pair(tmp_path, (*WATER, CHILLERS), site=site)
    watch(building, estimator, 0)
    found = Forecaster(site).forecast(estimator.snapshot())
    limit = found.what_ifs["power_fails"].first_limit
    assert (limit.mid, found.below_target) == (np.inf, None) and limit.low < 360
    assert any("best estimate counts cold water that no point" in each for each in found.assumes)


@pytest.mark.parametrize(
    ("globs", "start", "words"),
    [(BARE, 0, "which chillers run"), ((*BARE, CHILLERS), 60, "how far that water has come")],
)
def test_with_no_tank_it_does_not_guess_at_the_pipes(tmp_path, globs, start, words):
    site = site_with(**NO_TANK)
    _, building, estimator = pair(tmp_path, globs, NO_TANK, [{"at": "10 s", **TRIP}], site)
    building.step(start)
    watch(building, estimator, 60 - start, 30)
    assert words in estimator.snapshot().why


@pytest.mark.long
@pytest.mark.parametrize("volume", ["5.4 m3", "7.2 m3"])
def test_warm_water_that_is_under_way_has_come_as_far_as_the_real_pipes_let_it(tmp_path, volume):
    site = twin.load_site("row", set=SMALL | NO_TANK | {"primary.volume": "6.25 m3"})
    hidden, events = NO_TANK | {"primary.volume": volume}, [{"at": "15 s", **TRIP}]
    _, building, estimator = pair(tmp_path, (*WATER, CHILLERS), hidden, events, site)
    watch(building, estimator, 210)
    band = one(site, estimator, "as_it_stands").first_limit
    assert band.low < ride(building, site.spec)[1] < band.high < band.mid + 120


@pytest.mark.parametrize("bus", [(), pytest.param(("*.power.bus_live",), marks=pytest.mark.long)])
def test_chillers_whose_points_go_with_their_power_are_off(tmp_path, bus):
    """The generator takes 3 min, where the site says 30 s."""
    slow, globs = {"power.generator_start": "3 min"}, (*WATER, CHILLERS, *bus)
    site, building, estimator = pair(tmp_path, globs, slow, [{"at": "20 s", **CUT}])
    theirs = np.array([".chiller" in row.point for row in building.rows])
    while building.time < 240:
        time, values = building.read()
        estimator.update(time, np.where(theirs & (20 <= time < 200), np.nan, values))
        assert not estimator.snapshot().why
        building.step(10)
    estimator.update(*building.read())
    waits = [
        e.ensemble.plant.chillers.ready_at[0, 0] - e.ensemble.now for e in (estimator, building)
    ]
    assert waits[0] == pytest.approx(waits[1], abs=15)
    assert one(site, estimator).first_throttle.mid == pytest.approx(
        ride(building, site.spec)[0], abs=10
    )


@pytest.mark.long
def test_a_link_that_drops_during_the_restart_does_not_begin_it_again(tmp_path):
    _, building, estimator = pair(tmp_path, (*WATER, CHILLERS), events=[{"at": "20 s", **CUT}])
    watch(building, estimator, 120, 20)
    due = estimator.ensemble.plant.chillers.ready_at
    building.step(20)
    estimator.update(building.time, np.full(len(building.rows), np.nan))
    assert (estimator.ensemble.plant.chillers.ready_at == due).all()


@pytest.mark.long
def test_it_keeps_counting_when_only_the_utility_can_still_be_read(tmp_path):
    site, building, estimator = pair(tmp_path, (*WATER, CHARGE), events=[{"at": "20 s", **CUT}])
    dark = np.array(["utility" not in row.point for row in building.rows])
    watch(building, estimator, 15)
    for _ in range(12):
        building.step(15)
        time, values = building.read()
        estimator.update(time, np.where(dark, np.nan, values))
    assert "A: the load is as last read" in estimator.snapshot().assumes
    found = one(site, estimator).first_throttle.mid
    assert found == pytest.approx(ride(building, site.spec)[0], abs=15)


@pytest.mark.parametrize(
    ("fault", "flows"),
    [
        (TRIP | {"target": "A.chiller0[12]"}, CHILLERS),
        ({"do": "degrade", "target": "A.chiller*", "by": "75%"}, "*.tank*.flow"),
        ({"do": "degrade", "target": "A.chiller*", "by": "75%"}, "*.chiller*.flow"),
    ],
    ids=["two trip", "weak, by the tank's flow", "weak, by the chillers' flow"],
)
@pytest.mark.long
def test_a_sensor_that_froze_before_the_start_is_caught_against_the_flows(tmp_path, fault, flows):
    stuck = {"at": "0 s", "do": "sensor_fault", "target": "A.tank01.charge", "kind": "stuck"}
    globs = dict.fromkeys((*WATER, CHILLERS, CHARGE, flows))
    _, building, estimator = pair(tmp_path, globs, events=[stuck, {"at": "40 s", **fault}])
    building.step(10)
    watch(building, estimator, 270)
    estimated, true = charges(estimator, building)
    assert true < 0.8 and estimated == pytest.approx(true, abs=0.07)
    assert "frozen while the tanks drained" in estimator.snapshot().assumes[-1]


def test_a_frozen_sensor_shows_nothing_of_an_outage_that_began_before_the_start(tmp_path):
    stuck = {"at": "0 s", "do": "sensor_fault", "target": "A.tank01.temp_*", "kind": "stuck"}
    globs = (*WATER, CHILLERS, "*.tank*.temp_*")
    _, building, estimator = pair(tmp_path, globs, events=[stuck, {"at": "10 s", **CUT}])
    building.step(100)
    for _ in range(6):
        watch(building, estimator, 30)
        assert "seem to be frozen" in estimator.snapshot().why


@pytest.mark.long
def test_a_hot_supply_belies_a_frozen_sensor_where_no_flow_can(tmp_path):
    stuck = {"at": "0 s", "do": "sensor_fault", "target": "A.tank01.charge", "kind": "stuck"}
    _, building, estimator = pair(tmp_path, (*BARE, CHARGE), events=[stuck, {"at": "9 s", **TRIP}])
    watch(building, estimator, 450, 30)
    assert estimator.snapshot().why == "the sensor of A.tank01.charge is suspect"
    assert estimator.snapshot().event


def test_a_size_is_as_uncertain_as_where_it_came_from(tmp_path):
    def tank(name, **changes):
        site = uncertainty.as_calibrated(twin.load_site(name, set=changes), str(name))
        return uncertainty.of_sizes(site)["tank_volume"]

    (path := tmp_path / "site.yaml").write_text("format: 1\nextends: row\n")
    assert tank("row") == tank(path) == 0.3
    assert tank(path, **{"overrides": {"A.tank01": {"volume": "14 m3"}}}) == 0.14
    assert tank(path, **{"forecast.uncertainty.tank_volume": "1%"}) == 0.01
    fit = {"tanks.volume": {"value": 12.5, "unit": "m3", "uncertainty": 0.5}}
    path.with_name("fit.json").write_text(json.dumps({"parameters": fit}))
    assert tank(path, **{"tanks.volume": "12.5 m3"}) == 0.14
    path.with_name("fit.json").write_text(json.dumps({"parameters": fit, "rejected": {}}))
    assert (tank(path), tank(path, **{"tanks.volume": "14 m3"})) == (0.04, 0.14)
    path.with_name("fit.json").write_text("[")
    assert tank(path) == 0.3


@pytest.mark.long
def test_the_band_covers_a_stated_tank_that_is_a_fifth_too_large(tmp_path):
    site = twin.load_site("row", set=SMALL | {"tanks.volume": "7.2 m3"})
    _, building, estimator = pair(tmp_path, (*WATER, CHARGE), site=site)
    watch(building, estimator, 0)
    band = one(site, estimator).first_throttle
    building.inject(**CUT)
    assert band.low < ride(building, site.spec)[0] < 0.87 * band.mid


@pytest.mark.long
def test_a_sites_own_controller_acts_in_the_forecast_once_it_is_allowed(cli):
    Path("own.py").write_text(OWN)
    own = "controllers: {early: {class: 'own.py:CapEarly'}}\nforecast: {horizon: 8 min}"
    Path("site.yaml").write_text(f"format: 1\nextends: row\n{own}")
    points = (*WATER, CHARGE)
    steady = simulate("row", {}, [], 0.05, points)
    flags = write_logs(Path("logs"), steady, points)
    done = cli("shadow", "site.yaml", *flags, "--out", "out")
    assert done.code == 2 and "--allow-code" in done.err
    assert cli("shadow", "site.yaml", *flags, "--out", "out", "--allow-code").code == 0
    throttle = float(Path("out/forecasts.csv").read_text().splitlines()[1].split(",")[3])
    # Half of the tank at the design flow. The built-in throttle would wait for all of it.
    flow = steady.values[0, steady.names.index("A.primary.flow")]
    assert throttle == pytest.approx(0.5 * 12_500 / flow, rel=0.1)
