"""Logged points at other times than their own, and the figures that judge a prediction."""

import numpy as np
import pytest

import twin
from plant.base import units
from twin.calibration.fit import Estimate
from twin.calibration.holdout import Comparison, losers
from twin.calibration.logs import Logged, Logs
from twin.calibration.parameters import KNOBS, Parameter


def test_a_short_gap_is_bridged_and_a_long_one_is_not():
    time = np.concatenate((np.arange(0, 600, 60.0), np.arange(7200, 7800, 60.0)))
    log = Logged(time, np.where(time == 120, np.nan, time), "drive")
    found = log.at(np.array([-600, 120, 540, 3000, 7230, 9000]))
    assert found == pytest.approx([np.nan, 120, 540, np.nan, 7230, np.nan], nan_ok=True)


def test_a_state_holds_until_its_next_sample():
    log = Logged(np.array([0, 9000.0]), np.array([1, 0.0]), "drive", holds=True, on_change=True)
    assert log.at(np.array([-1, 8999, 9000, 1e6])) == pytest.approx([np.nan, 1, 0, 0], nan_ok=True)


def test_a_measurement_logged_on_change_ends_when_it_has_been_silent_longer_than_ever():
    log = Logged(np.array([0, 9000.0]), np.array([5, 6.0]), "drive", True, True, lasts=False)
    assert log.at(np.array([8999, 17000, 19000])) == pytest.approx([5, 6, np.nan], nan_ok=True)


def test_a_jump_is_told_from_a_curve_and_from_noise():
    time, noise = np.arange(0, 6000, 60.0), np.random.default_rng(0).normal(0, 0.01, 100)
    pulse = Logged(time, 1.0 * (abs(time - 3000) < 500) + noise, "drive")
    assert (pulse.jumps[[41, 58]].tolist(), np.count_nonzero(pulse.jumps)) == ([1, -1], 2)
    assert pulse.blur == pytest.approx(60, rel=0.01)
    assert not Logged(time, np.sin(time / 900), "drive").jumps.any()


def test_points_that_are_polled_in_turn_share_their_rows():
    time = np.arange(0, 6000, 60.0)
    series = {f"A01{n}.rack.gpu_temp": Logged(time + n, time + n, "compare") for n in range(1, 7)}
    ticks, table = Logs(twin.load_site("row").points, series).samples(list(series), 0, 6000)
    assert ticks == pytest.approx(time + 1)
    assert table == pytest.approx(time[:, None] + np.arange(1, 7))


@pytest.mark.parametrize("dimension", [units.POWER, units.TEMPERATURE])
def test_errors_by_hand(dimension):
    measured, modelled = np.array([10, 30, 20, 30, 50.0]), np.array([10, 30, 17, 26, np.nan])
    none = np.full(5, np.nan)
    point = Comparison("p", dimension, "m", (), np.arange(5.0), measured, modelled, none, none)
    score = point.score(2, 5)
    assert (score["samples"], score["samples_without_inputs"]) == (2, 1)
    assert (score["rmse"], score["bias"]) == pytest.approx((12.5**0.5, 3.5))
    assert score["baseline"]["rmse"] == pytest.approx(50**0.5)
    if dimension is units.POWER:
        assert (score["cv_rmse_pct"], score["nmbe_pct"]) == pytest.approx((4 * 12.5**0.5, 14))
    else:
        assert (score["unit"], score["cv_rmse_pct"], score["nmbe_pct"]) == ("K", None, None)


@pytest.mark.parametrize(("error", "lost"), [(5.0, {"the whole site"}), (0.5, set())])
def test_with_no_hold_out_a_fit_must_not_spoil_the_points_of_another_part(error, lost):
    name, time = "A.tank01.temp_05", np.arange(10.0)
    logs = Logs(twin.load_site("row").points, {name: Logged(time, time, "compare")})
    tank = Comparison(
        name, units.TEMPERATURE, "the tanks", (), time, time, time + error, time + 1, time
    )
    volume = Parameter(KNOBS["tanks.volume"], np.ones((1, 1), bool), 12.5)
    assert (
        losers([tank], {volume: Estimate(25, "fitted", "the whole site")}, logs, 10).keys() == lost
    )
