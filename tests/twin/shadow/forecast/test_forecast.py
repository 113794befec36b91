"""The forecast, against closed forms and against what a building then does."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

import twin
from plant.base.errors import InputError
from tests.twin.shadow.forecast.buildings import SURVEYED, Nearby, ride, scenario_file, watch
from twin.shadow.forecast import WHAT_IFS, Band, Estimator, Forecast, Forecaster, uncertainty
from twin.shadow.forecast.failures import Upset
from twin.shadow.forecast.forecaster import answer
from twin.shadow.forecast.futures import Futures
from twin.shadow.forecast.outlook import Models

# Half the usual tank, so that everything happens within ten minutes.
SMALL = {"tanks.volume": "6 m3", "forecast.horizon": "13 min", "forecast.target": "12 min"}
BARE = ("*.it.power", "*.primary.supply_temp")
WATER = (*BARE, "*.primary.return_temp", "*.primary.flow", "*.power.utility_ok")
USUAL = (*WATER, "*.chiller*.running", "*.tank*.temp_*", "*.aisle.cold_temp", "*.weather.dry_bulb")
CUT = {"do": "utility_outage", "for": "20 min"}


def site_with(base="row", **changes):
    return twin.load_site(base, set=SMALL | SURVEYED | changes)


def one(site, estimator, what_if="power_fails"):
    """One what-if alone, which costs less than all of them."""
    snapshot = estimator.snapshot()
    assert not snapshot.why
    return Forecaster(site).what_if(snapshot, what_if)


def pair(folder, globs=USUAL, hidden=None, events=(), site=None, base="row"):
    site = site or site_with(base)
    building = Nearby(scenario_file(folder, base, SMALL | (hidden or {}), events), globs)
    return site, building, Estimator(site, building.rows)


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """A building with 8% more heat than its IT meter sees, forecast and then cut."""
    hidden = {
        "cdus.pump_power": "12 kW",
        "air.approach": "6 K",
        "sensors.temperature_noise": "0.1 K",
    }
    site, building, estimator = pair(tmp_path_factory.mktemp("steady"), hidden=hidden)
    watch(building, estimator, 120)
    snapshot = pickle.loads(pickle.dumps(estimator.snapshot()))
    forecast, flow = (
        Forecaster(site).forecast(snapshot),
        building.ensemble.plant.primary.flow.item(),
    )
    building.inject(**CUT)
    return SimpleNamespace(
        site=site, snapshot=snapshot, forecast=forecast, flow=flow, actual=ride(building, site.spec)
    )


def test_it_foretells_the_cut_of_a_building_that_differs_from_its_site(steady):
    found = steady.forecast.what_ifs["power_fails"]
    for band, actual in zip(found[:2], steady.actual, strict=True):
        assert band.mid == pytest.approx(actual, rel=0.04)
        assert 0.8 * band.mid < band.low < actual < band.high < 1.2 * band.mid
    assert (found.limit, found.building) == ("A01.aisle.cold_temp", "A")
    assert steady.forecast.below_target is True


def test_the_throttle_comes_when_the_tank_has_passed_its_volume(steady):
    mid = steady.forecast.what_ifs["chillers_never_return"].first_throttle.mid
    assert mid == pytest.approx(6 / steady.flow, rel=0.08)


def test_it_finds_the_heat_that_the_meter_misses(steady):
    assert steady.snapshot.terms["unmetered"].item() == pytest.approx(8 * 11e3, rel=0.15)


def test_the_published_form(steady):
    body = json.loads(json.dumps(steady.forecast.as_json(), allow_nan=False))
    assert (body["time"], body["target_s"], body["horizon_s"]) == (120, 720, 780)
    assert body["validated"] is False
    assert body["validation"].startswith("not validated")
    assert body["assumes"] == []
    assert tuple(body["what_ifs"]) == WHAT_IFS
    assert body["what_ifs"]["one_more_chiller_lost"]["first_limit_s"]["mid"] is None
    unknown = Forecast.unknown(None, "why").as_json()
    assert unknown["what_ifs"] == {name: {"unknown": "why"} for name in WHAT_IFS}
    assert unknown["below_target"] is None


@pytest.mark.parametrize("what_if", ["power_fails", "one_more_chiller_lost"])
def test_it_repeats_and_stopping_early_changes_nothing(steady, monkeypatch, what_if):
    monkeypatch.setattr(Futures, "_sift", lambda _: True)
    alone = Forecaster(steady.site).what_if(steady.snapshot, what_if)
    joint = steady.forecast.what_ifs[what_if]
    assert np.array(alone[:2]) == pytest.approx(np.array(joint[:2]), abs=1e-6)


@pytest.mark.long
def test_the_band_is_wider_where_less_is_mapped(steady, tmp_path):
    site, building, estimator = pair(tmp_path, (*BARE, "*.chiller*.running"))
    watch(building, estimator, 0)
    bare, usual = one(site, estimator), steady.forecast.what_ifs["power_fails"]
    widths = [(b.high - b.low) / b.mid for b in (bare.first_throttle, usual.first_throttle)]
    assert widths[0] > 1.5 * widths[1]
    assert "A: the tanks hold what the flows imply" in estimator.snapshot().assumes


@pytest.mark.parametrize(
    ("tank", "late"),
    [
        ("*.tank*.temp_*", 120),
        ("*.tank*.temp_*", 160),
        pytest.param("*.tank*.charge", 180, marks=pytest.mark.long),
    ],
)
def test_it_starts_in_the_middle_of_an_outage(tmp_path, tank, late):
    globs = (*WATER, "*.chiller*.running", "*.power.bus_live", tank)
    site, building, estimator = pair(tmp_path, globs, events=[{"at": "10 s", **CUT}])
    building.step(late)
    watch(building, estimator, 0)
    found = one(site, estimator)
    throttle, limit = ride(building, site.spec)
    assert found.first_throttle.low <= throttle <= found.first_throttle.high
    assert found.first_limit.mid == pytest.approx(limit, rel=0.1)


def test_a_capped_load_is_not_taken_for_a_light_one(tmp_path):
    globs = (*USUAL, "*.it.lowest_cap")
    site, building, estimator = pair(tmp_path, globs, events=[{"at": "10 s", **CUT}])
    building.step(420)
    watch(building, estimator, 15)
    assert building.shown()[0] < 60
    futures = Futures(
        Models(site, uncertainty.of_sizes(site), 0).members,
        estimator.snapshot(),
        [Upset("power_fails")] * 21,
    )
    assert futures.ensemble.plant.racks.load[0] == pytest.approx(1.0, abs=0.05)
    futures.run(300)
    found = answer(site, futures.times())
    assert found.first_throttle == (0, 0, 0)
    assert found.first_limit.mid == pytest.approx(ride(building, site.spec)[1], abs=25)


def test_generators_that_failed_to_start_leave_only_the_battery(tmp_path):
    events = [{"at": "0 s", "do": "fail", "target": "A.generator*"}, {"at": "10 s", **CUT}]
    site, building, estimator = pair(tmp_path, (*USUAL, "*.power.bus_live"), events=events)
    watch(building, estimator, 90, every=5)
    found = one(site, estimator)
    assert found.limit == "A011.rack.powered"
    assert found.first_limit.mid == pytest.approx(10 + 300 - 90, abs=10)  # the UPS's 5 min


def test_a_spare_chiller_is_told_from_a_failed_one(tmp_path):
    light = {"at": "0 s", "do": "load", "target": "A*", "value": "60%"}
    _, building, estimator = pair(tmp_path, events=[light])
    watch(building, estimator, 240, every=30)
    chillers = estimator.ensemble.plant.chillers
    assert (chillers.running.sum(), chillers.failed.sum()) == (2, 0)
    building.inject(do="fail", target="A.chiller0[12]")
    watch(building, estimator, 300, every=30)
    assert chillers.failed.tolist() == [[True, True, False]]
    assert "A.chiller01, A.chiller02: out of service" in estimator.snapshot().assumes[-1]
    building.inject(do="repair", target="A.chiller01")
    watch(building, estimator, 60, every=30)
    assert chillers.failed.tolist() == [[False, True, False]]


@pytest.mark.long
def test_tanks_that_drain_with_every_chiller_on_show_weak_chillers(tmp_path):
    globs = (*WATER, "*.chiller*.running", "*.tank*.charge")
    worn = {"at": "0 s", "do": "degrade", "target": "A.chiller*", "by": "42%"}
    site = site_with(**{"tanks.volume": "12 m3"})
    _, building, estimator = pair(tmp_path, globs, {"tanks.volume": "12 m3"}, [worn], site)
    watch(building, estimator, 3000, every=60)
    assert estimator.ensemble.plant.chillers.health == pytest.approx(0.58, abs=0.06)


def test_of_several_buildings_the_earliest_is_named(tmp_path):
    both = {"buildings": ["A", "B"]}
    events = [{"at": "0 s", "do": "load", "target": "A*", "value": "60%"}]
    site, building, estimator = pair(tmp_path, hidden=both, events=events, site=site_with(**both))
    watch(building, estimator, 0)
    found = one(site, estimator)
    assert (found.limit, found.building) == ("B01.aisle.cold_temp", "B")


@pytest.mark.long
def test_dry_coolers_keep_their_flow_while_the_chillers_are_off(tmp_path):
    events = [{"at": "10 s", "do": "fail", "target": "A.chiller*"}]
    _, building, estimator = pair(
        tmp_path, (*WATER, "*.chiller*.running"), events=events, base="pod"
    )
    watch(building, estimator, 120, every=30)
    charges = [each.ensemble.plant.tanks.charge.item() for each in (estimator, building)]
    assert charges[0] == pytest.approx(charges[1], abs=0.03)


@pytest.mark.long
def test_it_waits_for_the_warm_slug_in_a_series_tank(tmp_path):
    series = {"tanks.position": "series", "tanks.volume": "16 m3", "chillers.restart_delay": "90 s"}
    series |= {"chillers.ramp_time": "30 s", "forecast.horizon": "20 min"}
    site, building, estimator = pair(tmp_path, hidden=series, site=site_with(**series))
    watch(building, estimator, 0)
    found = one(site, estimator)
    building.inject(**CUT)
    assert 600 < found.first_throttle.mid == pytest.approx(ride(building, site.spec)[0], rel=0.05)


def test_wild_readings_do_not_add_cooling(tmp_path):
    _, building, estimator = pair(tmp_path)
    watch(building, estimator, 0)
    building.inject(do="sensor_fault", target="A.tank01.temp_01", value="0 degC")
    building.inject(
        do="sensor_fault", target="A.primary.supply_temp", value="0 degC", **{"for": "7 s"}
    )
    watch(building, estimator, 60, every=5)
    assert estimator.ensemble.plant.tanks.layers()[0].min() > 19.8


def test_it_says_what_it_lacks(tmp_path):
    site, building, estimator = pair(tmp_path)
    assert estimator.snapshot().why == "no good value of A.it.power yet"
    assert estimator.ensemble is None
    time, values = building.read()
    estimator.update(time, values)
    blind = np.where([row.point == "A.it.power" for row in building.rows], np.nan, values)
    estimator.update(time + 30, blind)
    assert not estimator.snapshot().why
    estimator.update(time + 90, blind)
    found = Forecaster(site).forecast(estimator.snapshot()).as_json()
    assert found["what_ifs"]["power_fails"] == {
        "unknown": "no good value of A.it.power for 1 min 30 s"
    }
    assert (found["below_target"], found["target_s"]) == (None, 720)
    estimator.update(time + 95, values)
    assert not estimator.snapshot().why
    assert estimator.snapshot(["A.it"]).assumes[-1].startswith("A.it is suspect: the water's heat")
    assert (
        estimator.snapshot(["A.it", "A.primary.flow"]).why == "the sensor of A.it.power is suspect"
    )
    unmapped = Estimator(site, building.rows[1:])
    unmapped.update(time, values[1:])
    assert unmapped.snapshot().why == "the map has neither A.it.power nor a rack's power"


def test_it_does_not_guess_at_tanks_that_it_never_saw(tmp_path):
    _, building, estimator = pair(tmp_path, WATER, events=[{"at": "10 s", **CUT}])
    building.step(120)
    watch(building, estimator, 0)
    assert "in use before the start" in estimator.snapshot().why


def test_a_flow_in_the_wrong_unit_gives_no_forecast(tmp_path):
    _, building, estimator = pair(tmp_path)
    building.scales[[row.point for row in building.rows].index("A.primary.flow")] = 3.6
    watch(building, estimator, 0)
    assert "check the units" in estimator.snapshot().why


def test_a_suspect_sensor_stops_misleading_it(tmp_path):
    lie = {
        "do": "sensor_fault",
        "target": "A.primary.return_temp",
        "kind": "offset",
        "value": "-2 K",
    }
    _, building, estimator = pair(tmp_path, events=[{"at": "0 s", **lie}])
    watch(building, estimator, 0)
    assert "the water's meters read low" in estimator.snapshot().assumes[-1]
    terms = estimator.snapshot(["A.primary.return_temp"]).terms
    assert (terms["unmetered"], terms["uncertainty.heat"]) == (0, 0.06)


@pytest.mark.parametrize("points", ["charge", pytest.param("temp_*", marks=pytest.mark.long)])
def test_frozen_points_do_not_hold_a_draining_tank_full(tmp_path, points):
    events = [
        {"at": "20 s", "do": "sensor_fault", "target": f"A.tank01.{points}", "kind": "stuck"},
        {"at": "40 s", "do": "fail", "target": "A.chiller*"},
    ]
    globs = (*WATER, "*.chiller*.running", f"*.tank*.{points}")
    _, building, estimator = pair(tmp_path, globs, events=events)
    watch(building, estimator, 210)
    estimated, true = (each.ensemble.plant.tanks.charge.item() for each in (estimator, building))
    assert true < 0.6
    assert estimated == pytest.approx(true, abs=0.07)
    assert "frozen while the tanks drained" in estimator.snapshot().assumes[-1]


@pytest.mark.long
def test_the_warm_sensor_of_a_stopped_row_cdu_is_not_the_racks_inlet(tmp_path):
    """The model's stopped CDU keeps its temperature, so here its sensor is made to read warm."""
    warm = {"do": "sensor_fault", "target": "A01.cdu01.supply_temp", "kind": "offset"}
    events = [{"at": "10 s", "do": "fail", "target": "A01.cdu01"}]
    events.append({"at": "20 s", "value": "8 K"} | warm)
    _, building, estimator = pair(
        tmp_path, (*USUAL, "*.cdu*.supply_temp"), None, events, base="pod"
    )
    watch(building, estimator, 240, every=30)
    read = dict(zip((row.point for row in building.rows), building.read()[1], strict=True))
    assert read["A01.cdu01.supply_temp"] > 50
    assert estimator.snapshot().terms["bias.rack.inlet_temp"].max() < 1


def test_a_few_racks_do_not_stand_for_the_load(tmp_path):
    _, building, estimator = pair(tmp_path, ("A011.rack.power", "A.primary.supply_temp"))
    watch(building, estimator, 0)
    assert "under half of its racks" in estimator.snapshot().why


@pytest.mark.long
def test_a_flow_meter_that_reads_low_widens_the_band_and_adds_no_time(tmp_path):
    site, building, estimator = pair(tmp_path)
    building.scales[[row.point for row in building.rows].index("A.primary.flow")] = 0.85
    watch(building, estimator, 0)
    assert estimator.snapshot().terms["uncertainty.flow"] == pytest.approx(0.15, abs=0.04)
    inlet = estimator.ensemble.plant.racks.inlet_temp
    assert inlet.min() > 33 and inlet + estimator.correction("rack.inlet_temp") == pytest.approx(
        32, abs=0.3
    )
    found = one(site, estimator)
    building.inject(**CUT)
    assert found.first_throttle.mid <= ride(building, site.spec)[0] < found.first_throttle.high


def test_any_sum_of_draws_has_its_stated_spread():
    sample = np.column_stack(list(uncertainty.draws(0).values()))
    assert not sample[0].any()
    assert sample[1:].mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert np.cov(sample[1:].T, bias=True) == pytest.approx(np.eye(sample.shape[1]), abs=1e-9)
    weights = np.random.default_rng(1).normal(size=(sample.shape[1], 300))
    sums = sample[1:] @ (weights / np.linalg.norm(weights, axis=0))
    bands = np.array([Band.of(0.0, each) for each in sums.T])
    assert bands.mean(axis=0) == pytest.approx([-1.645, 0, 1.645], abs=0.06)


def test_a_band_may_reach_beyond_the_horizon():
    members = np.array([*range(100, 110), *[np.inf] * 10])
    assert Band.of(np.inf, members).as_json() == {"low": 100.5, "mid": None, "high": None}


def test_a_target_beyond_the_horizon_is_refused():
    with pytest.raises(InputError, match=r"forecast\.target: this is beyond the horizon"):
        twin.load_site("row", set={"forecast.target": "2 h"})


def test_without_a_target_it_must_last_until_the_cooling_is_back():
    assert Forecaster(twin.load_site("row")).unknown(0, "why").target == 30 + 600 + 180


def test_a_limit_that_comes_after_the_cooling_is_back_is_still_below_the_target(tmp_path):
    """With long pipes, the warm water reaches the aisle after the chillers have restarted."""
    late = {"forecast.target": "auto", "forecast.horizon": "15 min", "primary.volume": "9 m3"}
    late |= {"chillers.restart_delay": "8 min", "chillers.ramp_time": "30 s"}
    site, building, estimator = pair(tmp_path, hidden=late, site=site_with(**late))
    watch(building, estimator, 30)
    found = Forecaster(site).forecast(estimator.snapshot())
    assert 30 + 480 + 30 < found.what_ifs["power_fails"].first_limit.low < 900
    assert (found.below_target, found.target) == (True, 30 + 480 + 30)


def test_a_rack_with_no_gpus_does_not_hide_the_others_from_the_forecast(tmp_path):
    storage = {"overrides.A012.model": "storage", "limits.gpu": "70 degC"}
    site, globs = site_with(**storage), (*USUAL, "*.it.max_gpu_temp")
    _, building, estimator = pair(tmp_path, globs, storage, site=site)
    watch(building, estimator, 30)
    futures = Futures(
        Models(site, uncertainty.of_sizes(site), 0).members,
        estimator.snapshot(),
        [Upset("power_fails")] * 21,
    )
    futures.run(60.0)
    assert futures.limit[0] < 10 and futures.points[0] == "A011.rack.gpu_temp"


@pytest.mark.long
def test_an_air_loops_chiller_never_returns_either(tmp_path):
    own = {"air.loop": "own", "air_loop.volume": "1 m3", "air_loop.restart_delay": "1 min"}
    own |= {"tanks.volume": "40 m3"}
    globs = (*USUAL, "*.air_loop.supply_temp")
    site, building, estimator = pair(tmp_path, globs, own, site=site_with(**own))
    watch(building, estimator, 30)
    assert one(site, estimator).first_limit.mid == np.inf
    found = one(site, estimator, "chillers_never_return")
    building.inject(**CUT)
    for target in ("A.chiller*", "A.air_loop"):
        building.inject(do="fail", target=target)
    assert found.first_limit.mid == pytest.approx(ride(building, site.spec)[1], rel=0.05)
    assert found.limit.endswith("aisle.cold_temp") and found.first_limit.mid < np.inf
