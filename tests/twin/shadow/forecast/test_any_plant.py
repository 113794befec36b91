"""The forecast of sites with `plant`, and of several buildings, against what they then do."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from scipy.stats import binom

import twin
from tests.twin.hidden_plants import MAPS, names_of
from tests.twin.served import wait_for
from tests.twin.shadow.forecast import plant_trial
from tests.twin.shadow.forecast.buildings import SURVEYED, Nearby, scenario_file, watch
from tests.twin.shadow.forecast.plant_trial import NAMES, ride
from tests.twin.shadow.forecast.test_forecast import CUT, SMALL, USUAL, pair, site_with
from tests.twin.shadow.forecast.test_validate import FILES, log_of, write_logs
from tests.twin.shadow.shadowed import shadowed
from twin.shadow.forecast import Estimator, Forecaster
from twin.shadow.forecast.power import OneLine
from twin.shadow.forecast.readings import Readings
from twin.shadow.news import sentence

LONG = pytest.mark.long
NAN = np.nan
OWN = ("site.weather.dry_bulb", "it.power", "power.utility_ok", "chw.*_temp", "chw.flow")
OWN += ("CH-?.running", "*.aisle.cold_temp", "CRAH-?.supply_temp")
CHILLED = {"from": "chw.pumped", "to": "chw.chilled", "feed": "ATS"}
# How the rows of GPUs are cooled, and the loops and equipment that it takes.
ROW_CDU = {"water": "chw", "cdus": {"model": "vertiv_xdu_1350", "count": 1}}, {}, {}
EXCHANGER = (
    {"water": "tcs"},
    {"tcs": {"supply_temp": "20 degC", "volume": "5 m3"}},
    yaml.safe_load("""
    TP-#: {kind: pump, count: 2, from: tcs.return, to: tcs.pumped, feed: UPS-M}
    HX: {kind: exchanger, capacity: 2500 kW, approach: 2 K,
         hot: [tcs.pumped, tcs.supply], cold: chw}
    """),
)


def own_site(folder, cooling, changes=None, air=True):
    """Chillers and a buffer, two rows of GPUs, and with `air`, five of storage on CRAHs."""
    water, loops, more = cooling
    equipment = yaml.safe_load("""
    P-#: {kind: pump, count: 2, from: chw.return, to: chw.pumped, feed: UPS-M}
    GEN: {kind: generator, rating: 6000 kW, start_time: 15 s}
    ATS: {kind: transfer_switch, feed: utility, standby: GEN}
    UPS-IT: {kind: ups, feed: ATS}
    UPS-M: {kind: ups, feed: ATS}
    BUFFER: {kind: tank, stratified: false, volume: 30 m3, from: chw.chilled, to: chw.supply}
    CRAH-#: {kind: crah, count: 4, capacity: 400 kW, approach: 7 K, supply_temp: 24 degC,
             serves: DH, from: chw.supply, to: chw.return, feed: UPS-M}
    """)
    equipment["CH-#"] = {"kind": "chiller", "count": 3, "capacity": "1800 kW"} | CHILLED
    rows = {"L#": {"count": 2, "racks": {"count": 8, "model": "gb200"}} | water}
    if air:
        rows["A#"] = {"count": 5, "racks": {"count": 20, "model": "storage", "power": "10 kW"}}
    else:
        del equipment["CRAH-#"]
    plant = {
        "loops": {"chw": {"supply_temp": "12 degC", "volume": "12 m3"}} | loops,
        "equipment": equipment | more | (changes or {}),
        "halls": {"DH": {"feed": "UPS-IT", "cooling_feed": "UPS-M", "rows": rows}},
    }
    (path := folder / "site.yaml").write_text(yaml.safe_dump({"format": 1, "plant": plant}))
    return path


def watched(folder, name, events, seconds, globs=None, begins=0, settings=None):
    site = twin.load_site(name, set=SURVEYED | (settings or {}))
    building = Nearby(scenario_file(folder, name, settings, events), globs or MAPS[name])
    estimator = Estimator(site, building.rows)
    building.step(begins)
    watch(building, estimator, seconds, 30)
    return site, building, estimator


def at(seconds, do, target="*", **keys):
    return {"at": f"{seconds} s", "do": do, "target": target, **keys}


def agrees(found, building, site, within=0.05):
    for band, actual in zip(found[:2], ride(building, site, 2700), strict=True):
        assert band.mid == pytest.approx(actual, rel=within, abs=10)
        assert band.low <= actual + 5


@pytest.mark.parametrize(
    ("shown", "services", "buses"),
    [
        ({"UTIL-A.present": 0, "UTIL-B.present": 1}, [0, 1], [NAN, NAN]),
        ({"ATS-A.on_generator": 0, "ATS-B.on_generator": 1}, [1, 0], [0, 1]),
        ({"power.utility_ok": 0, "UTIL-B.present": 0}, [NAN, 0], [NAN, NAN]),
        ({"power.utility_ok": 0, "power.on_generator": 1}, [0, 0], [NAN, NAN]),
        ({"power.utility_ok": 1, "ATS-A.on_generator": 1}, [1, 1], [1, NAN]),
        # This switch goes between two boards, and has no generators.
        ({"ATS-M.on_generator": 1}, [NAN, NAN], [NAN, NAN]),
    ],
)
def test_each_service_and_each_bank_of_generators_is_read_on_its_own(shown, services, buses):
    site = twin.load_site("central")
    read, one_line = Readings(site.points, list(shown)), OneLine(site)
    read.take(0.0, np.array(list(shown.values()), float))
    np.testing.assert_array_equal(one_line.services(read)[0, 1:], services)
    np.testing.assert_array_equal(one_line.buses(read)[0, ::5], buses)


def test_the_worst_failure_is_found_as_the_plant_stands(tmp_path):
    """Three of its four secondary pumps are out."""
    out = [at(0, "fail", "SCHP-[123]")]
    site, building, estimator = watched(tmp_path, "two-loops", out, 0)
    found = Forecaster(site).forecast(estimator.snapshot())
    worst = found.what_ifs["worst_failure"]
    assert {each.equipment for each in worst.failures[:2]} <= {"SCHP-4", "MSB-4"}
    assert "If power fails now" in (said := sentence(found.as_json())) and "if SCHP-4 fails" in said
    assert "SCHP-1, SCHP-2, SCHP-3: out of service until seen to run" in found.assumes
    building.inject(do="fail", target="SCHP-4")
    assert worst.first_limit.mid == pytest.approx(ride(building, site, 120)[1], abs=10)


@pytest.mark.long
def test_a_sound_plant_with_a_spare_of_everything_has_no_harmful_failure(tmp_path):
    site, _, estimator = watched(tmp_path, "two-loops", [], 60)
    worst = Forecaster(site).forecast(estimator.snapshot()).what_ifs["worst_failure"]
    assert (worst.failures, worst.first_limit.mid) == ((), np.inf)


@pytest.mark.long
def test_what_stands_by_has_not_failed(tmp_path):
    """A standby of colo's, and the condenser pump of a chiller that central does not need."""
    spare = [at(0, "write", "WCH-2.enable", value="off")]
    for name, events in (("colo", []), ("central", spare)):
        _, building, estimator = watched(tmp_path, name, events, 120, begins=60)
        assert not building.truth("pump.running")[0].all()
        assert not [each for each in estimator.snapshot().assumes if "WP-" in each]


@pytest.mark.long
def test_a_chiller_that_was_replaced_between_two_readings_is_no_sure_spare(tmp_path):
    site, building, estimator = watched(tmp_path, "colo", [at(10, "fail", "CH-1")], 0)
    assert "CH-3: off, and counted on as a spare" in estimator.snapshot().assumes[0]
    watch(building, estimator, 1200, 400)
    assert "CH-1: stopped while it was called for" in estimator.snapshot().assumes[0]
    band = Forecaster(site).what_if(estimator.snapshot(), "one_more_chiller_lost").first_throttle
    building.inject(do="fail", target="CH-2")
    assert band.low < 1.1 * ride(building, site, 2700)[0] < np.inf


def test_the_meters_of_the_water_show_which_racks_are_busy(tmp_path):
    events = [at(0, "load", "[A-H]-*", value="50%")]
    _, building, estimator = watched(tmp_path, "colo", events, 0, (*MAPS["colo"][:-2],))
    racks = [each.ensemble.plant.racks.power[0, [0, -1]] for each in (estimator, building)]
    assert racks[0] == pytest.approx(racks[1], rel=0.06)
    blind = [
        name for name in names_of(twin.load_site("colo"), MAPS["colo"][:-2]) if name[:3] != "tcs"
    ]
    assumes = watched(tmp_path, "colo", events, 0, blind)[2].snapshot().assumes
    assert any("no meter tells them apart" in each for each in assumes)


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("begins", [0, 400], ids=["watched", "joined late"])
def test_it_counts_down_an_outage_in_which_the_chillers_have_failed(tmp_path, name, begins):
    events = [{"at": "40 s", **CUT, "for": "40 min"}, at(45, "fail", NAMES[name][0])]
    site, building, estimator = watched(
        tmp_path, name, events, 870 if begins else 1050, begins=begins
    )
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message == "The utility is out, and chillers have failed"
    agrees(event.course, building, site, 0.1)


@pytest.mark.long
def test_one_service_out_leaves_the_other_to_fail(tmp_path):
    events = [at(0, "fail", "GEN-A*"), at(10, "utility_outage", "UTIL-A")]
    site, building, estimator = watched(tmp_path, "central", events, 600)
    plant = estimator.ensemble.plant
    assert plant.utilities.present.tolist() == [[False, True]]
    assert plant.generators.failed.tolist() == [[True] * 5 + [False] * 5]
    found = Forecaster(site).forecast(estimator.snapshot()).what_ifs["chillers_never_return"]
    building.inject(**CUT)
    building.inject(do="fail", target="?CH-*")
    agrees(found, building, site)


@pytest.mark.long
def test_dry_coolers_that_stop_are_named_with_their_loop(tmp_path):
    site, building, estimator = watched(tmp_path, "two-loops", [at(10, "fail", "DC-*")], 90)
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message == "The coolers are not carrying the load in warm"
    assert "Check and restart DC-A1" in event.action
    agrees(event.course, building, site)


@pytest.mark.long
@pytest.mark.parametrize("more", [(), ("MSB.live", "MSB.closed"), ("UPS-?.on_battery",)])
def test_a_dead_board_is_counted_down_by_the_batteries_on_it(tmp_path, more):
    events = [at(20, "fail", "MSB")]
    site, building, estimator = watched(tmp_path, "colo", events, 150, (*MAPS["colo"], *more))
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message == "MSB: no power" and "Restore MSB" in event.action
    assert event.course.first_limit.mid == pytest.approx(ride(building, site)[1], rel=0.05)
    building.inject(do="repair", target="MSB")
    watch(building, estimator, 120, 30)
    assert estimator.ensemble.plant.racks.powered.all()
    assert "MSB" not in estimator.snapshot().event.message


@pytest.mark.parametrize(
    "points",
    [
        ("UPS-IT.charge", "UPS-M.charge"),
        pytest.param(("UPS-M.on_battery", "UPS-IT.on_battery", "UPS-IT.charge"), marks=LONG),
        pytest.param(("power.on_battery", "power.ups_charge", "UPS-M.on_battery"), marks=LONG),
        pytest.param(("UPS-IT.on_battery",), marks=LONG),
        pytest.param(("power.ups_charge",), marks=LONG),
    ],
)
def test_a_ups_whose_input_opens_is_counted_down(tmp_path, points):
    """Only the building has the breaker."""
    site = twin.load_site(own_site(tmp_path, ROW_CDU), set=SURVEYED)
    fed = {"IN": {"kind": "panel", "feed": "ATS"}, "UPS-IT": {"kind": "ups", "feed": "IN"}}
    scenario = scenario_file(tmp_path, own_site(tmp_path, ROW_CDU, fed), {}, [at(20, "fail", "IN")])
    building = Nearby(scenario, (*OWN, *points))
    watch(building, estimator := Estimator(site, building.rows), 90, 30)
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message.startswith("UPS-IT") and "Restore the supply of UPS-IT" in event.action
    assert event.course.first_limit.mid == pytest.approx(ride(building, site)[1], rel=0.05)
    watch(building, estimator, 120, 30)
    assert "the racks have lost power" in estimator.snapshot().event.message
    building.inject(do="repair", target="IN")
    watch(building, estimator, 60, 30)
    assert not estimator.ensemble.plant.ups.is_cut_off().any()


@pytest.mark.parametrize(
    ("charges", "opens"),
    [([100, 90, 90, 90, 90], False), ([100, 95, 90, 85], True), ([95, 90, 85, *[80] * 5], False)],
    ids=["its gauge is corrected", "it goes on falling", "it stops"],
)
def test_a_battery_is_discharging_only_while_its_charge_falls(charges, opens):
    names = ("A.it.power", "A.primary.supply_temp", "A.tank01.charge", "A.ups.charge")
    estimator = Estimator(site := site_with(), [SimpleNamespace(point=name) for name in names])
    for count, charge in enumerate(charges):
        supply = site.spec.primary.supply_temp
        estimator.update(30.0 * count, np.array([8e5, supply, 1.0, charge / 100]))
    assert bool(estimator.snapshot().event) == opens


@pytest.mark.long
def test_an_economizer_that_is_not_yet_due_has_not_failed(tmp_path):
    """The wet bulb reads 1 K low, so that the model alone would change over."""
    site = twin.load_site("colo")
    plain = Nearby(scenario_file(tmp_path, "colo"), ["WSE.entering_temp"])
    wet = plain.read()[1].item() - 7.5
    scenario = scenario_file(tmp_path, "colo", {"weather.wet_bulb": f"{wet} degC"})
    building = Nearby(scenario, MAPS["colo"], {"site.weather.wet_bulb": 1 - 1 / wet})
    watch(building, estimator := Estimator(site, building.rows), 420, 60)
    assert not building.truth("economizer.running")[0].any()
    plant = estimator.ensemble.plant
    assert not plant.equipment["economizer"].failed.any()
    assert plant.towers.health == pytest.approx(1, abs=0.05)


def test_the_only_cdu_of_a_row_is_a_single_failure(tmp_path):
    site, building, estimator = watched(tmp_path, own_site(tmp_path, ROW_CDU), [], 0, OWN)
    worst = Forecaster(site).forecast(estimator.snapshot()).what_ifs["worst_failure"]
    assert worst.failures[0].equipment == "L1.cdu01"
    building.inject(do="fail", target="L1.cdu01")
    assert worst.first_limit.mid == pytest.approx(ride(building, site, 60)[1], abs=5)


@pytest.mark.long
@pytest.mark.parametrize(
    ("plant", "events", "settings"),
    [
        (EXCHANGER, [at(0, "load", "L*", value="40%")], {}),
        (EXCHANGER, [at(0, "load", value="70%")], {}),
        (ROW_CDU, [], {"plant.equipment.CRAH-#.supply_temp": "20 degC"}),
    ],
    ids=["idle GPUs behind an exchanger", "part load behind one", "air that is held colder"],
)
def test_it_is_not_late_for(tmp_path, plant, events, settings):
    site = twin.load_site(path := own_site(tmp_path, plant), set=SURVEYED)
    globs = (*OWN, *["tcs.*_temp", "tcs.flow"] * ("L*" in str(events)))
    building = Nearby(scenario_file(tmp_path, path, settings, events), globs)
    watch(building, estimator := Estimator(site, building.rows), 300, 30)
    found = Forecaster(site).what_if(estimator.snapshot(), "chillers_never_return")
    building.inject(**CUT)
    building.inject(do="fail", target="CH-*")
    agrees(found, building, site)


@pytest.mark.long
def test_coolers_that_stop_beyond_an_exchanger_are_an_event(tmp_path):
    dry = {"CH-#": {"kind": "dry_cooler", "count": 3, "capacity": "1500 kW"} | CHILLED}
    path = own_site(tmp_path, EXCHANGER, dry, air=False)
    globs = (*OWN[:3], "chw.*_temp", "chw.flow", "tcs.*_temp", "CH-?.running")
    cold = {"weather": {"dry_bulb": "2 degC", "wet_bulb": "0 degC"}, "limits.cold_aisle": "45 degC"}
    site, building, estimator = watched(
        tmp_path, path, [at(10, "fail", "CH-*")], 90, globs, 0, cold
    )
    event = Forecaster(site).forecast(estimator.snapshot()).event
    assert event.message == "The coolers are not carrying the load in chw"
    agrees(event.course, building, site)


def test_it_says_which_loop_it_cannot_see():
    site = twin.load_site("two-loops")
    names = ["it.power", "warm.supply_temp"]
    estimator = Estimator(site, [SimpleNamespace(point=name) for name in names])
    estimator.update(0.0, np.array([1e7, 34.0]))
    assert estimator.snapshot().why == "the map has neither chw.supply_temp nor a point of a tank"


@pytest.mark.long
@pytest.mark.parametrize(("volume", "code"), [("200 m3", 0), ("270 m3", 1)])
def test_an_outage_test_validates_it(cli, volume, code):
    events = [{"at": "300 s", **CUT}, at(301, "fail", "?CH-*")]
    globs = (*MAPS["central"], "power.utility_ok")
    write_logs(*log_of(Nearby(scenario_file(Path(), "central", {}, events), globs), 2400))
    own = f"plant: {{equipment: {{TES: {{volume: {volume}}}}}}}"
    Path("site.yaml").write_text(f"format: 1\nextends: central\n{own}\n")
    done = cli("validate", "site.yaml", *FILES, "--chillers-held-off")
    assert done.code == code, done.out + done.err
    assert "first limit" in done.out


@pytest.mark.long
def test_of_many_buildings_those_at_risk_have_bands_with_their_own_sizes(tmp_path):
    many = {"buildings": list("ABCDEF"), "overrides": {"E.tank01": {"volume": "4 m3"}}}
    site, building, estimator = pair(tmp_path, USUAL, many, site=site_with(**many))
    watch(building, estimator, 30)
    found = Forecaster(site).forecast(estimator.snapshot())
    cut = found.what_ifs["power_fails"]
    assert (cut.limit, cut.building) == ("E01.aisle.cold_temp", "E")
    assert any(each.startswith("the bands are those of A, E") for each in found.assumes)
    small = SMALL | {"tanks.volume": "4 m3"}
    alone, building, estimator = pair(tmp_path, USUAL, small, site=site_with(**small))
    watch(building, estimator, 30)
    own = Forecaster(alone).what_if(estimator.snapshot(), "power_fails")
    assert np.array(cut[:2]) == pytest.approx(np.array(own[:2]), abs=1)


@pytest.mark.long
def test_one_command_shadows_the_campus(tmp_path):
    globs = ("site.weather.dry_bulb", "?.it.power", "?.power.utility_ok", "?.primary.flow")
    globs += ("?.primary.*_temp", "?.chiller*.running", "?.tank*.charge")
    with shadowed(tmp_path, "campus", "--step", "5s", match=globs, protocol="modbus") as both:
        both[0].inject(do="fail", target="K.chiller*")
        for _ in range(2):
            now = both[0].step(30)["time"] - 0.01
            wait_for(lambda: (both[1].get("/api/clock")["followed"] or 0) >= now, 240)  # noqa: B023

        def latest():
            """At the first reading, the chillers had not been off long enough to have failed."""
            forecast = both[1].get("/api/forecast")
            return (forecast["time"] or 0) >= now and forecast["event"]

        event = wait_for(latest, 240)
    assert event["building"] == "K" and event["first_limit_s"]["mid"] > 0


@pytest.mark.long
@pytest.mark.parametrize("name", NAMES)
def test_over_the_wire_and_calibrated_it_is_within_a_tenth(tmp_path, name):
    # The estimator was developed on seeds below 2000.
    outcomes = plant_trial.run(name, range(3000, 3020), True, tmp_path / "fit")
    errors, covered = plant_trial.scores(outcomes)
    assert len(covered) >= 15 and covered.sum() >= binom.ppf(0.05, len(covered), 0.9)
    assert errors.max() <= 0.1
    if errors.min() < -0.1 and name == "colo":
        pytest.xfail("colo is too soon where it only grazes its limit: see docs/accuracy.md")
    assert errors.min() >= -0.1
