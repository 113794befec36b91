"""A 95% range covers the truth, and a key moves only on evidence."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.cases import OUTAGE
from tests.logged_sites import simulate, write_logs
from tests.twin.calibration.trials import Trial, values_of


def calibrated(cli, seeds):
    rows = []
    for trial in map(Trial, seeds):
        done = cli(*trial.arguments(trial.simulate()))
        fit = json.loads(Path("fit/fit.json").read_text())
        assert (done.code, done.err) == (bool(fit["rejected"]), ""), trial
        rows += trial.judge(fit)
    return pd.DataFrame(rows)


def test_the_ranges_of_one_calibration_on_miscalibrated_sensors(cli):
    keys = calibrated(cli, [32])
    assert keys.ranged.sum() >= 10
    assert keys[keys.ranged].covered.mean() >= 0.9
    assert keys[keys.changed].excludes_old.any()


@pytest.mark.long
def test_the_ranges_of_42_calibrations(cli):
    keys = calibrated(cli, range(1700, 1742))
    counts = keys.groupby("changed")[["ranged", "covered", "excludes_old", "moved", "shown"]].sum()
    print(counts, keys[~keys.covered | keys.moved & ~keys.changed].to_csv(), sep="\n")
    ranged, unchanged = keys[keys.ranged], keys[keys.ranged & ~keys.changed]
    assert ranged[ranged.changed].covered.mean() >= 0.9
    assert unchanged.covered.mean() >= 0.9
    assert unchanged.moved.mean() <= 0.05
    assert keys.shown.sum() >= 15
    assert keys[keys.shown].excludes_old.all()


@pytest.mark.long
def test_the_clean_logs_of_an_outage_move_the_two_keys_that_were_changed_and_no_other(cli):
    changes = "--set", "tanks.volume=14 m3", "--set", "chillers.restart_delay=9 min"
    cli("run", "outage", "--site", "row", *changes, "--step", "5s", "--out", "test")
    cli("map", "row", "test/points.csv", "--out", "map.csv")
    flags = "--map", "map.csv", "--trends", "test/points.csv", "--holdout", "0%", "--out", "fit"
    assert cli("calibrate", "row", *flags).code == 0
    fit = json.loads(Path("fit/fit.json").read_text())
    truth = {"tanks.volume": 14, "chillers.restart_delay": 540}
    assert fit["warnings"] == ["Nothing was held out, so the errors shown flatter the model."]
    for key, found in fit["parameters"].items():
        low, high = found["interval_95"]
        assert low <= truth.get(key, found["original"]) <= high
        assert (
            (low <= found["original"] <= high) == (found["status"] == "kept") == (key not in truth)
        )
    assert truth.keys() < fit["parameters"].keys()


@pytest.mark.long
@pytest.mark.parametrize(
    "seed",
    [1613, 1630],
    ids=["a late restart beside a large tank", "an unknown liquid fraction moves the design flow"],
)
def test_one_change_does_not_pass_for_another(cli, seed):
    keys = calibrated(cli, [seed])
    assert keys[keys.ranged].covered.all()


@pytest.mark.long
def test_an_outage_logged_every_five_minutes_misleads_no_key(cli):
    hidden = {"tanks.volume": "14 m3", "chillers.restart_delay": "9 min"}
    logs = simulate("row", hidden, [OUTAGE], 0.75, ("A.*",), every=300)
    flags = write_logs(Path("logs"), logs, ("A.*",), noise=0)
    assert cli("calibrate", "row", *flags, "--holdout", "0%", "--out", "fit").code == 0
    fit, truth = json.loads(Path("fit/fit.json").read_text()), values_of(hidden)
    for key, found in fit["parameters"].items():
        assert found["interval_95"][0] <= truth[key] <= found["interval_95"][1]
    assert (fit["parameters"] | fit["undetermined"])["tanks.volume"]["model"] == "the tanks"
