"""The hall's loop moves no key for the noise or the coarseness of the logs that drive it."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.logged_sites import simulate, write_logs
from tests.twin.calibration.test_equipment import WATER, write

INPUTS = {"A.primary.flow": "drive", "A.primary.supply_temp": "drive"}


def calibrate(cli, flags, site="row"):
    assert cli("calibrate", site, *flags, "--holdout", "0%", "--out", "fit").code == 0
    return json.loads(Path("fit/fit.json").read_text())


@pytest.mark.parametrize(("noise", "digits"), [(1.0, 3), (0.25, 1)], ids=["noise", "flicker"])
def test_steady_running_says_nothing_of_a_volume(cli, noise, digits):
    random = np.random.default_rng(0)

    def read(true, error):
        return (true + noise * error * random.standard_normal(90)).round(digits)

    columns = {
        "A.it.power,kW,drive": read(1000, 10),
        "A.primary.flow,L/s,drive": read(15.6, 0.15),
        "A.primary.supply_temp,degC,drive": read(20, 0.1),
        "A.primary.return_temp,degC,compare": read(20 + 1025 / (15.6 * WATER), 0.1),
    }
    fit = calibrate(cli, write(columns, pd.date_range("2025-03-01", periods=90, freq="20s")))
    assert fit["undetermined"].keys() >= {"primary.volume", "cdus.volume", "racks.thermal_mass"}


@pytest.mark.long
def test_the_aisles_show_the_liquid_fraction_only_if_the_fans_have_a_size(cli):
    """The slug of warm water after the outage falls between samples, which flatten it."""
    points = ("A.it.power", "A.primary.*_temp", "A.primary.flow", "A01.aisle.*_temp")
    outage = [{"at": "2.5 min", "do": "utility_outage", "for": "15 min"}]
    logs = simulate("row", {}, outage, 0.4, points, every=60)
    fit = calibrate(cli, write_logs(Path("logs"), logs, points, roles=INPUTS, noise=0))
    assert "racks.liquid_fraction" in fit["not_seen"]
    assert {each["status"] for each in fit["parameters"].values()} == {"kept"}

    hidden = {"air.airflow": "16 m3/s", "racks.liquid_fraction": "83%"}
    logs = simulate("row", hidden, [], 0.4, points, every=60)
    Path("site.yaml").write_text("extends: row\nair: {airflow: 16 m3/s}")
    fit = calibrate(cli, write_logs(Path("logs"), logs, points, roles=INPUTS), "site.yaml")
    assert fit["parameters"]["racks.liquid_fraction"]["value"] == pytest.approx(83, abs=0.5)
