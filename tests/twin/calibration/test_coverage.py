"""A 95% range covers the truth, and a key moves only on evidence."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.twin.calibration.trials import Trial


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
    keys = calibrated(cli, range(1600, 1642))
    keys.to_csv("keys.csv")
    counts = keys.groupby("changed")[["ranged", "covered", "excludes_old", "moved", "shown"]].sum()
    print(counts, keys[~keys.covered].to_string(), sep="\n")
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
