"""Over random maps and disturbed states, the truth is in the band or the forecast says why not."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.stats import binom

import twin
from tests.logged_sites import PLANT, simulate, write_logs
from tests.twin.shadow.forecast import map_trial
from twin.shadow.forecast.uncertainty import as_calibrated


def check(outcomes):
    assert not [each for each in outcomes if each.must_know and isinstance(each.forecast, str)]
    for moment in (0, 1):
        inside, _ = map_trial.scores(outcomes, moment)
        # A band that truly covers 90% would do this badly once in twenty trials.
        assert inside.sum() >= binom.ppf(0.05, len(inside), 0.9)


def test_a_few_of_them():
    check(outcomes := map_trial.run([1002, 1009, 1013]))
    assert [map_trial.scores(outcomes, moment)[0].tolist() for moment in (0, 1)] == [[True] * 2] * 2


@pytest.mark.long
@pytest.mark.parametrize("plant", [{}, {"tanks.count": 0}], ids=["a tank", "no tank"])
def test_the_band_covers_as_often_as_it_claims(plant):
    # The estimator was developed on seeds below 100.
    check(map_trial.run(range(1000, 1060), plant=plant))


@pytest.mark.long
def test_fully_mapped_and_calibrated_the_band_is_within_15_percent(cli):
    truth, _ = map_trial.hidden(np.random.default_rng(2000))
    Path("site.yaml").write_text(yaml.safe_dump({"format": 1, "extends": "row"} | map_trial.STATED))
    test = [{"at": "20 min", "do": "utility_outage", "for": "20 min"}]
    points = (*PLANT, "*.aisle.cold_temp")
    flags = write_logs(Path("logs"), simulate("row", truth, test, 1.5, points, every=10), points)
    done = cli("calibrate", "site.yaml", *flags, "--holdout", "0%", "--out", "fitted")
    assert done.code == 0, done.err
    site = as_calibrated(twin.load_site("fitted/site.yaml"), "fitted/site.yaml")
    print(done.out, truth, site.spec.forecast.uncertainty)
    everything = [name for name in map_trial.names_of(site, ["*"]) if ".clock." not in name]
    check(outcomes := map_trial.run(range(2000, 2024), site=site, truth=truth, globs=everything))
    for moment in (0, 1):
        assert np.median(map_trial.scores(outcomes, moment)[1]) <= 0.15
