"""The clean logs of a plant in trouble are not warned of, and repeated rows are not evidence."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.cases import LOSE_CHILLERS, OUTAGE
from tests.logged_sites import simulate, write_logs


@pytest.mark.parametrize("event", [OUTAGE, LOSE_CHILLERS], ids=["outage", "overheating"])
def test_a_runs_own_log_is_plausible_and_has_no_stuck_sensor(cli, event):
    points = ("A.*",)
    logs = simulate("row", {"chillers.restart_delay": "9 min"}, [event], 0.75, points, every=10)
    flags = write_logs(Path("logs"), logs, points, noise=0)
    done = cli("check", flags[1], "--site", "row", *flags[2:])
    assert done.code == 0
    assert "A.evap_pump01.power" in done.out
    for doubt in ("looks stuck", "another size", "values, such as"):
        assert doubt not in done.out + done.err


def test_polls_that_an_export_repeats_on_a_finer_grid_count_once(cli):
    """A tank is drawn from 60 s until the chillers restart at 615 s. It is read every 5 min."""
    steps = {
        "A.power.utility_ok": [1, 0, 0, 0, 1, 1, 1],
        "A.chiller01.running": [1, 0, 0, 1, 1, 1, 1],
        "A.primary.supply_temp [degC]": [20.0, 20.1, 19.9, 20.0, 20.1, 20.0, 19.9],
        "A.primary.return_temp [degC]": [36.3, 36.4, 36.3, 36.2, 36.3, 36.4, 36.3],
        "A.tank01.flow [L/s]": [-0.3, 16.3, 16.2, -7.5, -8.3, -8.2, -8.3],
        "A.tank01.charge [%]": [100, 72.4, 37.5, 35.3, 52.6, 70.3, 87.4],
    }
    polls = pd.DataFrame(steps, pd.date_range("2025-03-01", periods=7, freq="5min", name="time"))
    rows = [f"{name.split()[0]},trend:{name.split()[0]}" for name in steps]
    Path("map.csv").write_text("\n".join(["point,source", *rows]))
    fits = []
    for log in (polls, polls.resample("5s").ffill()):
        log.to_csv("log.csv")
        done = cli("calibrate", "row", "--map", "map.csv", "--trends", "log.csv", "--holdout", "0%")
        fits.append(json.loads(Path("runs/calibration/fit.json").read_text()))
    assert "change only every 5 min" in done.out
    assert "chillers.restart_delay" in fits[1]["undetermined"]
    for part in ("parameters", "undetermined", "fit"):
        assert fits[0][part] == fits[1][part]
