import numpy as np
import pytest

import twin

POINT = "site.weather.dry_bulb"


def reading(simulation, point=POINT):
    return simulation.read(point, sensed=True)


def test_a_temperature_lags_with_its_time_constant():
    simulation = twin.Simulation("row", step=0.1, set={"sensors.temperature_lag": "10 s"})
    assert reading(simulation) == 35
    simulation.inject({"do": "weather", "dry_bulb": "45 degC"})
    simulation.step(10)
    assert reading(simulation) == pytest.approx(45 - 10 / np.e, abs=0.03)


def test_noise_has_its_size_and_depends_on_the_seed_but_not_the_step():
    def noise(seed, step):
        changes = {
            "sensors.temperature_noise": "0.5 K",
            "controllers.cdu_temperature.enabled": False,
        }
        simulation = twin.Simulation("hall", seed=seed, step=step, set=changes)
        simulation.step(5)
        return (reading(simulation, "*.rack.inlet_temp") - 32).to_numpy()

    assert noise(1, 1).std() == pytest.approx(0.5, rel=0.15)
    assert noise(1, 1) == pytest.approx(noise(1, 5), abs=1e-6)
    assert abs(np.corrcoef(noise(1, 1), noise(2, 1))[0, 1]) < 0.2


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({"kind": "stuck"}, 35),
        ({"kind": "stuck", "value": "68 degF"}, 20),
        ({"kind": "offset", "value": "-9 degF"}, 35),
        ({"kind": "drift", "value": "30 K"}, 41),
        ({"kind": "dead"}, np.nan),
    ],
)
def test_a_fault_changes_the_reading_and_not_the_truth_until_it_ends(fault, expected):
    simulation = twin.Simulation("row", step=5)
    simulation.inject({"do": "sensor_fault", "target": POINT, "for": "130 s", **fault})
    simulation.inject({"do": "weather", "dry_bulb": "40 degC"})
    simulation.step(120)
    assert reading(simulation) == pytest.approx(expected, nan_ok=True)
    assert simulation.read(POINT) == 40
    simulation.step(10)
    assert reading(simulation) == pytest.approx(40)
