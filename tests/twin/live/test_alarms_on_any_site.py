"""Alarms, and readings that are lost, on sites that have `plant`."""

import numpy as np
import pytest

import twin
from controllers.alarms import ALARMS
from controllers.design import Design
from tests.cases import case
from twin.live.access import Origin
from twin.live.plant import LivePlant
from twin.live.readings import Quality

PIPE = """format: 1
plant:
  loops: {w: {}}
  equipment:
    inlet: {kind: source, to: w.a, flow: 0.6 L/s, temp: 12 degC}
    test: {kind: pipe, from: w.a, to: w.b, length: 39 m, diameter: 52.48 mm}
    drain: {kind: sink, from: w.b}
"""


def live(site, *events, set=None):
    events = [{"at": "5 s", **each} for each in events]
    return LivePlant(case(*events, site=site, set=set, step="5 s"))


def raised(plant, seconds):
    """Every alarm that has been raised by then, since nobody acknowledges any."""
    while plant.time < seconds:
        plant.advance()
    return {alarm["point"] for alarm in plant.alarms.listed()}


def fail(target):
    return {"do": "fail", "target": target}


def named(alarms, ending):
    return {each.removesuffix(ending) for each in alarms if each.endswith(ending)}


@pytest.mark.parametrize(
    "site",
    [
        "row",
        "pod",
        "hall",
        "colo",
        "two-loops",
        "central",
        pytest.param("campus", marks=pytest.mark.long),
    ],
)
def test_a_calm_plant_has_no_alarm_and_none_that_is_unknown(site):
    plant = live(site)
    assert not raised(plant, 330)  # past the longest delay
    blocks, quality = plant.directory.blocks, plant.readings.quality
    lacking = twin.load_site(site).lacking
    absent = {name for key, racks in lacking.items() for name in blocks[key].names(racks)}
    assert {plant.directory.name(slot) for slot in np.flatnonzero(quality)} == absent
    assert (quality == Quality.UNKNOWN).sum() == len(absent)
    assert bool(absent) == (site in ("colo", "central"))


def test_what_a_site_does_not_have_is_unknown_and_is_no_failed_sensor(tmp_path):
    (tmp_path / "pipe.yaml").write_text(PIPE)
    plant = live(str(tmp_path / "pipe.yaml"))
    assert not raised(plant, 120)
    bad = {plant.directory.name(slot) for slot in np.flatnonzero(plant.readings.quality)}
    assert bad == {
        *(f"it.max_{each}_temp" for each in ("inlet", "gpu", "cold")),
        *("it.lowest_cap", "leaks.lowest_pressure"),
    }
    assert set(plant.readings.quality.tolist()) == {Quality.GOOD, Quality.UNKNOWN}


def test_a_dead_board_is_raised_and_not_what_follows_from_it():
    alarms = raised(live("two-loops", fail("MSB-2"), fail("DC-A1"), fail("FW-3")), 60)
    assert {"MSB-2.alarm_dead", "power.alarm_on_battery"} <= alarms
    assert named(alarms, ".alarm_stopped") == {"DC-A1", "FW-3"}
    assert not named(alarms, ".alarm_fault") and named(alarms, ".alarm_dead") == {"MSB-2"}


def test_one_dead_switch_hides_nothing_that_is_on_another():
    site = {"plant.equipment.DC-A#.feed": "ATS-#"}
    events = fail("GEN-2"), fail("DC-A1"), {"do": "utility_outage", "for": "1 h"}
    plant = live("two-loops", *events, set=site)
    assert named(raised(plant, 60), ".alarm_stopped") == {"DC-A1"}
    assert not plant.readings["power.bus_live"].any()


def test_a_lost_utility_and_low_fuel_are_raised():
    plant = live("central", fail("UTIL-B"), set={"plant.equipment.GEN-B#.fuel": "5 L"})
    alarms = raised(plant, 90)
    assert named(alarms, ".alarm_lost") == {"UTIL-B"} and "power.alarm_utility" not in alarms
    assert named(alarms, ".alarm_low_fuel") == {f"GEN-B{n}" for n in range(1, 6)}


def test_the_utility_as_a_whole_is_raised_where_no_service_is():
    cut = {"do": "utility_outage", "for": "1 h"}
    mixed = live("central", cut, set={"plant.equipment.ATS-A.feed": "utility"})
    assert {"power.alarm_utility", "UTIL-B.alarm_lost"} <= raised(mixed, 10)
    site = twin.load_site("central")
    (alarm,) = (each for each in ALARMS if each.name == "utility")

    class Seen(dict):
        def design(self):
            return Design(site.points, site.spec, site.overrides, site.limit)

    for present, raises in (([np.nan] * 2, 1), ([1, np.nan], 1), ([0, np.nan], 0), ([1, 1], 0)):
        seen = Seen({"power.utility_ok": np.zeros((1, 1)), "utility.present": np.array([present])})
        assert alarm.excess(seen).item() == raises


def test_a_tie_that_closes_is_raised():
    writes = {"MSB-A.breaker": 0, "TIE.select": 2}
    plant = live("central", *({"do": "write", "target": n, "value": v} for n, v in writes.items()))
    assert {"MSB-A.alarm_open", "TIE.alarm_closed"} <= raised(plant, 60)
    assert plant.readings.values[plant.directory.slot("MSB-A.alarm_dead")] == 0


def test_a_pump_that_waits_on_its_chiller_or_its_turn_is_not_raised():
    plant = live("central", {"do": "write", "target": "WCH-2.enable", "value": 0}, fail("SP-1"))
    assert named(raised(plant, 60), ".alarm_stopped") == {"SP-1"}
    assert plant.readings.values[plant.directory.slot("CWP-2.running")] == 0
    plant = live("colo")
    assert (
        not raised(plant, 10) and plant.readings.values[plant.directory.slot("CHWP-3.running")] == 0
    )


def test_a_pump_that_fails_its_running_chiller_is_raised():
    plant = LivePlant(case({"at": "1 s", **fail("CWP-1")}, site="central"))
    assert "CWP-1.alarm_stopped" in raised(plant, 20)


def test_each_loop_is_judged_by_its_own_set_point():
    alarms = raised(live("two-loops", fail("CH-*"), fail("TES")), 300)
    assert named(alarms, ".alarm_warm") >= {"chw", "FW-1"} and "warm.alarm_warm" not in alarms


def test_each_row_is_judged_by_its_own_limit_and_air_is_not_coolant():
    limits = {"plant.halls.DH.rows.C.limits.cold_aisle": "20 degC", "limits.rack_inlet": "21 degC"}
    alarms = raised(live("colo", set=limits | {"controllers.throttle.enabled": False}), 10)
    assert named(alarms, ".aisle.alarm_hot") == {"C"}
    assert named(alarms, ".rack.alarm_hot_inlet") == {
        f"L0{r}{n}" for r in (1, 2) for n in range(1, 9)
    }


def test_a_room_without_air_is_raised_once_and_not_for_each_row():
    alarms = raised(live("colo", fail("CRAH-*")), 60)
    assert "DH.room.alarm_no_airflow" in alarms
    assert named(alarms, ".alarm_stopped") == {f"CRAH-{n}" for n in range(1, 9)}


def test_a_stuck_valve_and_a_failed_economizer_are_raised():
    plant = live("colo", fail("BYPASS"), fail("WSE"))
    commands = {"BYPASS.position_setpoint": 50, "WSE.enable": 1}
    raised(plant, 10)
    plant.write(
        {plant.directory.slot(n): v for n, v in commands.items()}, 8, Origin("http", "test")
    )
    assert {"BYPASS.alarm_position", "WSE.alarm_stopped"} <= raised(plant, 330)


def test_a_row_whose_only_cooling_busway_trips_is_lost():
    busway = {"rating": "0.1 kW", "overload_time": "10 h"}
    site = {f"plant.halls.BOX.rows.BOX.busway.{key}": value for key, value in busway.items()}
    plant = live("central", set=site | {"plant.controls_feed": "UPS-M"})
    quality, slot = plant.readings.quality, plant.directory.slot
    assert quality[slot("BOX.aisle.cold_temp")] == Quality.GOOD
    while not plant.engine.table.plant.equipment["panel_cooling"].tripped.any():
        plant.advance()
        assert plant.time < 600
    assert (
        plant.readings.silent == {"BOX"} and quality[slot("BOX.aisle.cold_temp")] == Quality.OFFLINE
    )
    assert quality[slot("A01.aisle.cold_temp")] == Quality.GOOD
    assert plant.readings.values[slot("BOX.panel_cooling.tripped")] == 1
