import numpy as np
import pytest

from plant.base.arrays import Parameters
from plant.cooling.tank import PipedTankSpec
from plant.metered import MeteredTanks
from tests.cases import LOSE_CHILLERS, at, first_time, run, series

ONE = np.ones((1, 1))


def tank(merit=0.9):
    spec = PipedTankSpec(count=1, volume="100 m3", figure_of_merit=merit)
    return MeteredTanks(Parameters([spec], 1, 1), 20 * ONE, 40 * ONE, 4.18e6 * ONE)


def draw(tanks, volumes, steps, warm=40.0, cold=20.0):
    flow = 100.0 * volumes / steps * ONE
    outlet = []
    for _ in range(steps):
        tanks.step(flow, warm * ONE, cold * ONE, ONE)
        outlet.append(tanks.sinks.received_temp()[0, int(volumes < 0)])
    return np.array(outlet)


@pytest.mark.parametrize(("volume", "merit"), [(6, 0.9), (12.5, 0.8), (25, 0.95)])
def test_tanks_run_out_after_figure_of_merit_times_volume_over_flow(volume, merit):
    changes = {"tanks.volume": f"{volume} m3", "tanks.figure_of_merit": merit}
    changes |= {"chiller_pumps.ramp_time": "0.1 s"}
    result = run(LOSE_CHILLERS, set=changes, duration=f"{120 + volume * 62} s")
    flow, back = at(result, "A.primary.flow", 0) / 1e3, at(result, "A.primary.return_temp", 0)
    spent = first_time(result, series(result, "A.primary.supply_temp") > 20 + 0.1 * (back - 20))
    assert spent - 60 == pytest.approx(merit * volume / flow, rel=0.01)


@pytest.mark.parametrize("steps", [150, 600, 3000])
def test_outlet_follows_the_closed_form_whatever_the_step(steps):
    outlet = draw(tank(0.85), 1.5, steps)
    mixed = 0.15 / 1.468
    u = np.maximum(((np.arange(steps) + 0.5) * 1.5 / steps - 1 + 2 * mixed) / mixed, 0)
    assert outlet == pytest.approx(20 + 20 * (1 - (1 + u) * np.exp(-u)), abs=0.06)


def test_reversed_flow_recharges_it_and_conserves_heat():
    tanks = (part := tank()).tanks
    before = tanks.stored_heat().item()
    out, back = draw(part, 0.6, 60), draw(part, -0.3, 45)
    gained = 4.18e6 * (60 * (40 - out.mean()) + 30 * (20 - back.mean()))
    assert tanks.stored_heat().item() - before == pytest.approx(gained, rel=1e-9)
    assert tanks.charge.item() == pytest.approx(0.7, abs=0.01)
    assert (np.diff(tanks.sensor_temps[0, 0]) >= -1e-9).all()


def test_warm_water_pushed_in_at_the_bottom_rises():
    tanks = (part := tank()).tanks
    draw(part, -0.2, 40, cold=30.0)
    assert np.ptp(tanks.sensor_temps) < 0.01
    assert tanks.sensor_temps.mean() == pytest.approx(30 - 10 * np.exp(-0.2), abs=0.05)


def test_shut_tanks_give_no_ride_through():
    shut = {"at": "0 s", "do": "fail", "target": "A.tank01"}
    result = run(shut, LOSE_CHILLERS, duration="90 s")
    assert at(result, "A.primary.supply_temp", 90) > 36
    assert result.outcome.metrics["min_tank_charge_pct"] == 0


def test_a_tank_in_series_delays_the_warm_water_and_does_not_get_rid_of_it():
    brief = LOSE_CHILLERS | {"for": "6 min"}
    parallel, in_series = (
        run(brief, set={"tanks.position": p}, duration="40 min", step="5 s")
        for p in ("parallel", "series")
    )
    supply = series(in_series, "A.primary.supply_temp")
    assert first_time(in_series, supply > 21) > 60 + 360
    assert supply.max() > parallel.outcome.metrics["peak_primary_supply_c"] + 2
    assert in_series.outcome.metrics["energy_balance_error_pct"] < 1e-4
