"""The targets on measured data, and the page that reports them."""

import json
import runpy
from pathlib import Path

import pandas as pd
import pytest

from tests.cases import shared

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples" / "calibration"


def study(cli, command, site, point_map, *logs):
    flags = "--map", EXAMPLES / point_map, "--trends", *map(shared, logs), "--out", command
    assert cli(command, site, *flags).code == 0
    return json.loads(next(Path(command).glob("*.json")).read_text())


@pytest.mark.parametrize(("month", "most"), [("2023-12", 12), ("2024-03", 8), ("2024-08", 10.2)])
def test_chiller_power(cli, month, most):
    log = f"chiller-plant/{month}.csv"
    fit = study(cli, "calibrate", EXAMPLES / "chiller.yaml", "chiller-map.csv", log)
    held = fit["holdout"]["A.chiller01.power"]
    assert held["cv_rmse_pct"] < most
    assert abs(held["nmbe_pct"]) < 3
    assert held["samples_without_inputs"] == 0
    for other in ("2023-12", "2024-08") if month == "2024-03" else ():
        log = f"chiller-plant/{other}.csv"
        backtest = study(cli, "backtest", "calibrate/site.yaml", "chiller-map.csv", log)
        assert backtest["compared"]["A.chiller01.power"]["cv_rmse_pct"] < 11


def test_a_real_chiller_that_is_mostly_off_on_a_site_with_another_set_point(cli):
    """It runs eight hours a day, and the condenser's sensor sticks for three days."""
    log = pd.concat(pd.read_csv(shared(f"chiller-plant/{m}.csv")) for m in ("2024-03", "2024-08"))
    log = log[: 42 * 144].assign(Time=pd.date_range("2024-03-01", periods=42 * 144, freq="10min"))
    log.loc[~log["Time"].dt.hour.between(9, 16), ["RT", "kW_CHH", "CHWS"]] = 0, 0.2, 58
    log.loc[log["Time"].between("2024-03-05", "2024-03-08"), "CDLO"] = 75.05
    log.to_csv("log.csv", index=False)
    Path("site.yaml").write_text(
        "extends: row\nchillers: {kind: water_cooled, count: 1, capacity: 800 ton}"
    )
    done = cli(
        "calibrate", "site.yaml", "--map", EXAMPLES / "chiller-map.csv", "--trends", "log.csv"
    )
    fit = json.loads(Path("runs/calibration/fit.json").read_text())
    held = fit["holdout"]["A.chiller01.power"]
    assert done.code == 0
    assert held["rmse"] < 0.6 * held["before"]["rmse"]
    assert "condenser_temp looks stuck for 72 h" in done.out
    assert "chiller.leaving_temp is usually 7." in done.out


@pytest.mark.long
def test_frontier(cli):
    logs = "frontier/plant.csv", "frontier/cdu-heat.csv"
    held = study(cli, "calibrate", EXAMPLES / "frontier.yaml", "frontier-map.csv", *logs)["holdout"]
    assert held["A01.cdu01.supply_temp"]["rmse"] < 0.6
    assert held["A01.secondary.return_temp"]["rmse"] < 1.1
    assert not {name for score in held.values() for name in score["inputs"]} & held.keys()


@pytest.mark.long
def test_the_page_is_what_its_script_writes_today():
    page = runpy.run_path(str(ROOT / "benchmarks" / "measured.py"))["page"](shared(""))
    assert page == (ROOT / "docs" / "accuracy.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("site", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.stem)
def test_the_example_sites_are_valid(cli, site):
    assert cli("check", site).code == 0
