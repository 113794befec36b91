"""A small site as a new user typed it from its schedules, and what once went wrong on it."""

import json
from pathlib import Path

import pytest

import twin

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
