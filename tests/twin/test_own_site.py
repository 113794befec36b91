"""A small site as a new user typed it from its schedules, and what once went wrong on it."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

import twin
from plant.base.units import from_shown
from plant.cooling.chiller import STATES
from scenarios.case import settings_of
from scenarios.results.assumptions import assumptions
from scenarios.results.run import run_case
from scenarios.studies.keys import sizes_of
from scenarios.studies.sensitivity.ranges import assumed_values
from tests.cases import case
from twin.calibration.parameters import KNOBS, build, parameters_of, site_keys
from twin.live.directory import Directory
from twin.mapping.point_map import read_point_map
from twin.shadow.models import Models
from twin.shadow.rounds import Frame
from viz.reports.fit_wording import amount

SITE = """
format: 1
weather: {dry_bulb: 108°F}
plant:
  loops:
    CHW: {supply_temp: 60 F, volume: 4300 gal}
  equipment:
    P-#: {kind: pump, count: 3, from: CHW.return, to: CHW.pumped, feed: UPS}
    ACC-#: {kind: chiller, count: 4, capacity: 250 tons, restart_delay: 5.5 min,
            from: CHW.pumped, to: CHW.chilled, feed: ATS}
    BT-1: {kind: tank, stratified: no, volume: 4100 gal, from: CHW.chilled, to: CHW.supply}
    CRAH-#: {kind: CRAH, count: 4, capacity: 480 MBH, supply_temp: 72°F, approach: 12°F,
             serves: DH2, from: CHW.supply, to: CHW.return, feed: UPS}
    GEN-#: {kind: generator, count: 2, rating: 2250 kVA}
    ATS: {kind: transfer_switch, feed: utility, standby: GEN-*}
    UPS: {kind: ups, feed: ATS}
  halls:
    DH2:
      feed: UPS
      cooling_feed: UPS
      rows:
        R#:
          count: 2
          racks: {count: 7, model: GB200}
          water: CHW
          cdus: {kind: row, count: 2, capacity: 1000 kW, approach: 9°F, supply_temp: 86°F}
        N: {racks: {count: 10, power: 12 kW, liquid_fraction: 0}}
"""


@pytest.fixture
def site(cli):
    Path("Mesa DH2.yaml").write_text(SITE, encoding="utf-8")
    return "Mesa DH2.yaml"


def test_the_check_shows_what_was_taken_for_granted(cli, site):
    lines = {
        line.split()[0]: line for line in cli("check", site).out.splitlines() if line[:2] == "  "
    }
    assert f"with {14 * 72:,} GPUs" in lines["Racks"]  # the air-cooled racks have none
    assert lines["Air"].endswith("(auto: airflow, water_flow)")
    one_out, both = (int(w[:-1]) for w in lines["Generators"].split() if w.endswith("%"))
    assert both == pytest.approx(one_out / 2, abs=1)


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("tanks.volume=1 m3", '"plant.equipment.BT-1"'),
        ("BT-1.volume=1 m3", '"plant.equipment.BT-1"'),
        ("plant.equipment.ATS.kind=ats", "transfer_switch"),
        ("plant.equipment.UPS.rating=3000 A", "in kVA"),
    ],
)
def test_a_near_miss_is_told_what_to_write(cli, site, setting, fix):
    assert fix in cli("check", site, "--set", setting).err


def test_a_fitted_site_keeps_its_name(site):
    Path("site.yaml").write_text(f"extends: {site}")
    assert twin.load_site("site.yaml").name == "Mesa DH2"
    Path("site.yaml").write_text("extends: row")
    assert twin.load_site("site.yaml").name == "site"


def test_a_halls_number_is_not_a_rows(cli, site):
    Path("log.csv").write_text("time [s],DH2_COLD_AISLE_T (°F)\n0,72\n60,73\n", encoding="utf-8")
    assert "DH2.room.cold_temp  " in cli("map", site, "log.csv").out


def run(cli, site, event):
    Path("case.yaml").write_text(f"site: {site}\nduration: 35 min\nstep: 5 s\nevents: [{event}]")
    return cli("run", "case.yaml", "--no-sensitivity", "--out", "run").out


def test_one_rows_hot_return_does_not_keep_a_steady_plant_undecided(cli, site):
    """The CDU that is left heats its water past the chillers' limit, and the rest dilute that."""
    shut = "{at: 1 min, do: write, target: R1.water_valve01.shutoff, value: on}"
    assert run(cli, site, shut).startswith("RIDES THROUGH")


def test_calibration_gives_each_row_the_water_that_its_cdus_ask_for(cli, site):
    """Warm water reaches the far row minutes later. With even shares, false keys were fitted."""
    run(cli, site, "{at: 12 min, do: utility_outage}")
    roles = dict.fromkeys(("it.power", "CHW.flow", "CHW.supply_temp"), "drive")
    rows = (f"{p},trend:{p},{r}\n" for p, r in (roles | {"CHW.return_temp": "compare"}).items())
    Path("map.csv").write_text("point,source,role\n" + "".join(rows))
    cli("backtest", site, "--map", "map.csv", "--trends", "run/points.csv", "--out", "test")
    found = json.loads(Path("test/backtest.json").read_text())["compared"]["CHW.return_temp"]
    assert "loop" in found["model"]
    assert found["rmse"] < 0.1


def auto_sizes(site, **changes):
    return sizes_of(twin.load_site(site).changed(settings_of(changes, "")))


@pytest.mark.parametrize("gpm", [160, 320])
def test_a_cdus_water_valve_suits_its_rated_flow(site, gpm):
    cdus = "plant.halls.DH2.rows.R#.cdus"
    sizes = auto_sizes(site, **{f"{cdus}.rated_flow": f"{gpm} gpm", f"{cdus}.capacity": "500 kW"})
    assert sizes[f"{cdus}.valve.max_flow"].values == pytest.approx(1.2 * gpm * 6.309e-5, 1e-4)


def test_a_short_sites_valve_is_as_it_was_even_when_expanded(cli):
    Path("short.yaml").write_text("{extends: pod, cdus: {rated_flow: 2000 L/min}}")
    assert auto_sizes("short.yaml")["cdus.valve.max_flow"].values == pytest.approx(2600 / 6e4)
    assert "max_flow: 2600 L/min" in cli("expand", "short.yaml").out


def test_faults_of_every_kind_are_told_at_once_and_each_once(cli, site):
    text = SITE
    for right, wrong in (
        ("4100 gal", "4,100 gal"),
        ("GB200", "GB2OO"),
        ("108°F}", "108°F, altitude: 1240 ft}\ntanks: {count: 1}"),
        ("ups, feed: ATS", "ups, feed: ATS, efficiency: 96.5%, runtime: 5"),
        ("capacity: 250 tons", "capacty: 250 tons"),
        ("9°F", "9 gal"),
        ("count: 7", "count: 7, power: 130"),
    ):
        text = text.replace(right, wrong)
    Path(site).write_text(text, encoding="utf-8")
    said = cli("check", site).err
    for each in ("100 gal", "GB2OO", "altitude", "tanks", '"loss"', "runtime", "capacty", "9 gal"):
        assert each in said
    assert said.count(f"{site}, line ") == 9


def test_a_leak_is_tried_with_other_expansion_tanks(site):
    leak = {"at": "10 s", "do": "leak", "target": "R2", "rate": "2 gpm"}
    one = case(leak, site=site, duration="1 min")
    tried = {key for each in assumed_values(one, run_case(one).outcome) for key in each.keys}
    assert {"plant.halls.DH2.cdus.fill.tank_volume", "leaks.floor_sensor"} <= tried


def test_a_mixed_tank_has_no_thermocline_to_assume(site):
    keys = [each.key for each in assumptions(twin.load_site(site), "si")] + [*auto_sizes(site)]
    assert "plant.equipment.BT-1.insulation" in keys
    assert not [key for key in keys if key.endswith(("figure_of_merit", "diffuser_flow"))]


def test_the_map_knows_a_buffers_thermometer_a_switchs_position_and_cdus_a_and_b(cli, site):
    heads = "BT1_TEMP (°F),ATS Position,CDU-R2B_SEC_SUP_T (°F),CDU-R2A_SEC_SUP_T (°F)"
    Path("log.csv").write_text(
        f"time [s],{heads}\n0,60,Normal,86,86\n60,61,Emergency,87,87\n", encoding="utf-8"
    )
    cli("map", site, "log.csv", "--out", "map.csv")
    rows = list(csv.DictReader(Path("map.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["point"] for row in rows] == [
        *("BT-1.temp_05", "ATS.on_generator", "R2.cdu02.supply_temp", "R2.cdu01.supply_temp")
    ]
    assert {*rows[1]["states"].split("; ")} == {"normal=0", "emergency=1"}
    Path(site).write_text(SITE.replace("stratified: no, ", ""), encoding="utf-8")
    assert "BT-1.temp" not in cli("map", site, "log.csv", "--out", "2.csv").out.split("Wrote")[1]


def test_a_fit_is_written_and_shown_in_the_users_units(site):
    loaded = twin.load_site(site)
    fitted = {"tanks.volume": 15.0, "chillers.capacity": 800e3, "crah.approach": 8.0}
    plant = build([loaded])
    changes = {parameters_of(loaded, plant, KNOBS[key])[0]: v for key, v in fitted.items()}
    keys = site_keys(loaded, changes, ())["plant"]["equipment"]
    found = keys["BT-1"]["volume"], keys["ACC-#"]["capacity"], keys["CRAH-#"]["approach"]
    assert found == ("3963 gal", "227.5 tons", "14.4 °F")
    assert amount(879.2132, "kW", "us", 4, "chillers.capacity") == "250 ton"


def test_the_shadow_tells_chillers_that_wait_to_restart_from_the_spare(site):
    loaded = twin.load_site(site)
    chillers = [f"ACC-{n}" for n in range(1, 5)]
    points = ["it.power", "CHW.flow", "CHW.supply_temp", "CHW.return_temp", "power.utility_ok"]
    points += ["site.weather.dry_bulb", "ATS.on_generator", *(f"{c}.running" for c in chillers)]
    Path("map.csv").write_text("point,source\n" + "".join(f"{p},trend:{p}\n" for p in points))
    rows = read_point_map(Path("map.csv"), loaded).rows
    models, slots = Models(loaded, rows, str), Directory(loaded.points)
    building = twin.Simulation(site, step=5)
    building.inject({"at": "20 s", "do": "utility_outage"})
    for _ in range(16):
        building.step(5)
        values = [from_shown(building.read(row.point), row.declared.dimension) for row in rows]
        found = models.follow([Frame(building.time, np.array(values))])
    states = [building.read(f"{each}.state") for each in chillers]
    assert STATES.index("waiting to start") in states
    assert [found.estimated[slots.slot(f"{each}.state")] for each in chillers] == states
