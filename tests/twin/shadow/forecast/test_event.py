"""During an event, the forecast is about that event."""

import re

import numpy as np
import pytest

import twin
from tests.twin.shadow.forecast.buildings import ride, watch
from tests.twin.shadow.forecast.test_forecast import BARE, CUT, USUAL, one, pair, site_with
from twin.shadow.forecast import Forecaster
from twin.shadow.news import sentence

# The chillers are back after 4 min, and the tank would last 6.
QUICK = {"chillers.restart_delay": "3 min", "chillers.ramp_time": "30 s"}


def site_for(target):
    changes = {"tanks.volume": "6 m3", "forecast.horizon": "12 min", "forecast.target": target}
    return twin.load_site("row", set=QUICK | changes)


def test_an_outage_that_goes_as_designed_is_never_below_the_target(tmp_path):
    events = [{"at": "30 s", **CUT, "for": "5 min"}]
    site, building, estimator = pair(tmp_path, USUAL, QUICK, events, site_for("auto"))
    watch(building, estimator, 0)
    assert estimator.snapshot().event is None
    for seconds, kind in ((210, "outage"), (150, "recovery")):
        watch(building, estimator, seconds)
        found = Forecaster(site).forecast(estimator.snapshot())
        assert (found.event.kind, found.event.since) == (kind, 30)
        assert (found.below_target, found.target) == (False, 240)
        assert found.event.as_json()["first_limit_s"]["mid"] is None
    watch(building, estimator, 480, 30)
    assert estimator.snapshot().event is None


@pytest.mark.parametrize(
    "lost_for", [10, pytest.param(100, marks=pytest.mark.long)], ids=["a poll", "for good"]
)
def test_chillers_that_go_unread_as_they_ramp_up_have_not_failed(tmp_path, lost_for):
    slow = {"chillers.restart_delay": "1 min", "chillers.ramp_time": "3 min"}
    events, site = [{"at": "10 s", **CUT}], site_with(**slow)
    _, building, estimator = pair(tmp_path, USUAL, slow, events, site)
    theirs = np.array([".chiller" in row.point for row in building.rows])
    watch(building, estimator, 120, 20)
    for _ in range(lost_for // 10):
        building.step(10)
        time, values = building.read()
        estimator.update(time, np.where(theirs, np.nan, values))
        found = estimator.snapshot()
        assert found.event.message == "The utility is out"
        assert found.terms["all_seen"] == (time <= 180)


def test_a_supply_that_stays_warm_is_no_recovery(tmp_path):
    """Someone has raised the chillers' set point, which is not mapped."""
    raised = {"at": "10 s", "do": "write", "target": "A.chiller*.setpoint", "value": "24 degC"}
    _, building, estimator = pair(tmp_path, events=[raised])
    for seconds, kind in ((60, "recovery"), (120, "cooling_loss"), (660, "cooling_loss")):
        watch(building, estimator, seconds, 60)
        event = estimator.snapshot().event
        assert (event.kind, event.message) == (kind, "The supply is warm")
    assert event.action == "Check the chillers and their set point."


@pytest.mark.long
def test_when_the_chillers_never_return_it_counts_down_to_the_limit(tmp_path):
    events = [{"at": "30 s", **CUT}, {"at": "40 s", "do": "fail", "target": "A.chiller*"}]
    site, building, estimator = pair(tmp_path, USUAL, QUICK, events, site_for("8 min"))
    watch(building, estimator, 450)
    found = Forecaster(site).forecast(estimator.snapshot())
    event, (_, limit) = found.event, ride(building, site.spec)
    assert event.message == "The utility is out, and chillers have failed"
    assert event.tank_charge < 0.1 and event.action.startswith("Shed load now.")
    assert event.course.first_limit.mid == pytest.approx(limit, abs=20)
    # The limit is under 8 min away, but over 8 min from the cut.
    assert limit < 480 < 420 + limit and (found.below_target, found.target) == (False, 480)


@pytest.mark.long
def test_without_the_load_it_still_tells_of_the_event_and_the_tanks(tmp_path):
    trip = {"at": "1200 s", "do": "fail", "target": "A.chiller*"}
    dead = {"at": "10 s", "do": "sensor_fault", "target": "A.it.power", "kind": "dead"}
    _, building, estimator = pair(tmp_path, events=[dead, trip])
    watch(building, estimator, 1440, 60)
    found = estimator.snapshot()
    assert "no good value of A.it.power" in found.why and found.event.kind == "cooling_loss"
    true = building.ensemble.plant.tanks.charge.item()
    assert true < 0.5 and found.event.tank_charge == pytest.approx(true, abs=0.1)


@pytest.mark.long
def test_a_hot_supply_that_only_the_throttle_holds_is_no_recovery(tmp_path):
    trip = {"at": "10 s", "do": "fail", "target": "A.chiller*"}
    _, building, estimator = pair(tmp_path, BARE, events=[trip])
    watch(building, estimator, 480, 30)
    for _ in range(24):
        watch(building, estimator, 30, 30)
        assert estimator.snapshot().event.kind == "cooling_loss"


@pytest.mark.long
def test_a_stuck_it_meter_that_has_been_named_leaves_the_forecast_to_the_water(tmp_path):
    events = [
        {"at": "0 s", "do": "load", "target": "A*", "value": "80%"},
        {"at": "300 s", "do": "sensor_fault", "target": "A.it.power", "kind": "stuck"},
        {"at": "330 s", "do": "load", "target": "A*", "value": "100%"},
    ]
    site, building, estimator = pair(tmp_path, events=events)
    building.step(240)
    watch(building, estimator, 1200, 60)
    found = Forecaster(site).forecast(estimator.snapshot(["A.it.power"]))
    building.inject(**CUT)
    throttle = found.what_ifs["power_fails"].first_throttle.mid
    assert throttle == pytest.approx(ride(building, site.spec)[0], rel=0.1)


@pytest.mark.long
def test_an_empty_ups_is_named_and_dead_racks_have_no_throttle_ahead(tmp_path):
    events = [{"at": "0 s", "do": "fail", "target": "A.generator*"}, {"at": "10 s", **CUT}]
    site = site_with(**{"forecast.horizon": "30 min"})
    _, building, estimator = pair(tmp_path, (*USUAL, "*.power.bus_live"), None, events, site)
    said = []
    for seconds in (120, 240):
        watch(building, estimator, seconds)
        said.append(sentence(Forecaster(site).forecast(estimator.snapshot()).as_json()))
    assert re.search(r"As things stand: 3 min \d+ s to an empty UPS .*Shed load now", said[0])
    assert said[1] == (
        "The utility is out, and the racks have lost power. As things stand: the UPS is empty. "
        "Restore the power, and the cooling before the racks."
    )
    assert "throttle" not in said[0]


@pytest.mark.long
def test_chillers_that_stop_together_may_be_in_an_outage_that_no_point_shows(tmp_path):
    site = twin.load_site("row", set={"forecast.horizon": "25 min"})
    globs, events = (*BARE, "*.chiller*.running"), [{"at": "15 s", **CUT}]
    _, building, estimator = pair(tmp_path, globs, {"tanks.volume": "12.5 m3"}, events, site)
    watch(building, estimator, 300)
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message == "The chillers have stopped, in a trip or an outage"
    assert event.action.startswith(
        "Be ready to shed load. In an outage they restart in about 6 min"
    )
    assert "A.power.utility_ok" in event.action


@pytest.mark.long
def test_a_throttle_that_has_not_acted_is_not_counted_on(tmp_path):
    off, trip = {"controllers.throttle.enabled": False}, {"do": "fail", "target": "A.chiller*"}
    globs = (*USUAL, "*.it.lowest_cap")
    site, building, estimator = pair(tmp_path, globs, off, [{"at": "10 s", **trip}])
    watch(building, estimator, 450)
    found = one(site, estimator, "as_it_stands")
    assert "the throttle has not acted" in estimator.snapshot().assumes[-1]
    assert found.first_throttle.low == np.inf
    assert found.first_limit.mid == pytest.approx(ride(building, site.spec)[1], abs=15)


@pytest.mark.parametrize("load", ["60%", pytest.param("100%", marks=pytest.mark.long)])
def test_readings_that_come_back_a_few_at_a_time_are_no_event(tmp_path, load):
    events = [{"at": "0 s", "do": "load", "target": "A*", "value": load}]
    _, building, estimator = pair(tmp_path, events=events)
    watch(building, estimator, 30)
    back_at = 170 + np.random.default_rng(1).uniform(0, 100, len(building.rows))
    while building.time < 300:
        building.step(10)
        time, values = building.read()
        estimator.update(time, np.where(time < back_at, np.nan, values))
        assert estimator.snapshot().event is None
    plant = estimator.ensemble.plant
    assert plant.tanks.charge.item() > 0.99 and not plant.chillers.failed.any()
    assert not estimator.snapshot().why
