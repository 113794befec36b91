"""Hidden changes to a simulated building are found from its noisy logs."""

import json
from pathlib import Path

import pytest

import twin
from tests.logged_sites import HIDDEN, PLANT, TRENDED, busy, misses, racks, simulate, write_logs
from twin.calibration.models.tank import TankLayers

IN_A_ROW = {
    "chillers.carnot_fraction": "43 %",
    "chillers.restart_delay": "480 s",
    "cdus.approach": "10 K",
    "tanks.volume": "10.5 m3",
    "primary.volume": "8 m3",
    "racks.gpu_resistance": "0.0235 K/W",
}


def calibrate(cli, site, flags, *more):
    done = cli("calibrate", site, *flags, "--out", "fit", *more)
    assert (done.code, done.err) == (0, "")
    return json.loads(Path("fit/fit.json").read_text())


def test_the_calibrated_row_rides_through_an_outage_as_the_hidden_one_does(cli):
    points = (*PLANT[:6], *PLANT[7:12], *racks("A011", "A015"))
    logs = simulate("row", IN_A_ROW, busy(1.25, [35]), 1.25, points, every=10)
    # With these as inputs each part is fitted alone, which is quick.
    inputs = ("supply_temp", "flow", "ing_temp")
    roles = {name: "drive" for name in logs.names if name.endswith(inputs)}
    fit = calibrate(
        cli, "row", write_logs(Path("logs"), logs, points, roles=roles), "--holdout", "20%"
    )
    assert misses(fit, IN_A_ROW) == pytest.approx(dict.fromkeys(IN_A_ROW, 0), abs=0.05)

    flags = write_logs(Path("few"), logs, (*PLANT[:3], "A.primary.flow", "A.tank01.temp_05"))
    assert cli("backtest", "fit/site.yaml", *flags).code == 0
    flow = json.loads(Path("runs/backtest/backtest.json").read_text())["compared"]["A.primary.flow"]
    assert flow["model"] == "the whole site"
    assert flow["cv_rmse_pct"] < 2 < 0.3 * flow["baseline"]["cv_rmse_pct"]

    def limit(site, **keys):
        changes = {"duration": "17 min", **keys}
        return twin.run("chillers-never-return", site, set=changes, step=5).metrics

    truth, fitted = limit("row", **IN_A_ROW), limit("fit/site.yaml")
    assert fitted["first_limit_s"] == pytest.approx(truth["first_limit_s"], rel=0.02)
    assert fitted["peak_gpu_c"] == pytest.approx(truth["peak_gpu_c"], abs=1.0)


def test_tanks_that_stay_full_are_named_as_undetermined_and_a_gap_is_passed_over(cli):
    points = ("A.primary.*_temp", "A.primary.flow", "A.tank01.flow", "A.tank01.temp_0[27]")
    hidden = {"tanks.volume": "9 m3"}
    flags = write_logs(Path("logs"), simulate("row", hidden, busy(1), 1, points), points)
    lines = Path("logs/log.csv").read_text().splitlines()
    Path("logs/log.csv").write_text("\n".join(lines[:70] + lines[105:]))
    fit = calibrate(cli, "row", flags)
    assert misses(fit, hidden) == {"tanks.volume": None}
    assert twin.load_site("fit/site.yaml").spec.tanks.volume == 12.5
    assert fit["holdout"]["A.tank01.temp_07"]["rmse"] < 0.2


def test_a_fit_is_judged_on_the_outage_that_it_was_fitted_to_however_long_ago(cli, monkeypatch):
    monkeypatch.setattr(TankLayers, "longest_fit", 1200.0)
    points = ("A.primary.*_temp", "A.tank01.flow", "A.tank01.temp_0[27]")
    hidden = {"tanks.volume": "9 m3"}
    logs = simulate("row", hidden, busy(1.5, [5]), 1.5, points)
    roles = {name: "drive" for name in logs.names if ".temp_" not in name}
    flags = write_logs(Path("logs"), logs, points, roles=roles)
    fit = calibrate(cli, "row", flags, "--holdout", "0%")
    assert misses(fit, hidden) == pytest.approx({"tanks.volume": 0}, abs=0.05)
    score = fit["fit"]["A.tank01.temp_02"]
    assert score["before"]["rmse"] > 3 * score["rmse"]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(len(HIDDEN)))
def test_four_of_five_hidden_changes_to_the_hall_are_found_in_a_day(cli, seed):
    day = simulate("hall", HIDDEN[seed], busy(24, (300, 1000), seed), 24, TRENDED, every=60)
    found = misses(
        calibrate(cli, "hall", write_logs(Path("logs"), day, TRENDED, seed)), HIDDEN[seed]
    )
    assert sum(miss is not None and abs(miss) < 0.05 for miss in found.values()) >= 4
    assert all(miss is None or abs(miss) < 0.1 for miss in found.values())


@pytest.mark.long
def test_a_few_points_that_no_part_alone_can_predict_are_fitted_by_the_whole_site(cli):
    hidden = {"cdus.approach": "6.5 K", "tanks.volume": "15 m3", "pumps.head": "330 kPa"}
    points = (*PLANT[:6], "A.tank01.temp_0[258]", "A.pump01.speed")
    logs = simulate("row", hidden, busy(3, [45, 135]), 3, points, every=20)
    fit = calibrate(cli, "row", write_logs(Path("logs"), logs, points))
    assert misses(fit, hidden) == pytest.approx(dict.fromkeys(hidden, 0), abs=0.05)
    assert {fit["parameters"][key]["model"] for key in hidden} == {"the whole site"}


@pytest.mark.long
def test_row_cdus_and_an_unmetered_load(cli):
    hidden = {"cdus.approach": "6.5 K", "secondary.other_load": "150 kW"}
    points = (
        "A.it.power",
        "A.primary.supply_temp",
        "A.primary.flow",
        "A0?.secondary.*_temp",
        "A0?.secondary.flow",
    )
    logs = simulate("pod", hidden, busy(1), 1, points, every=10)
    fit = calibrate(cli, "pod", write_logs(Path("logs"), logs, points), "--holdout", "10%")
    assert misses(fit, hidden) == pytest.approx(dict.fromkeys(hidden, 0), abs=0.1)
