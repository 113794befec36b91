import numpy as np
import pytest

from tests.cases import LOSE_CHILLERS, at, logged, run, series

SUPPLY = "A.primary.supply_temp"


def shows(time, temp):
    """Have the supply sensor show a temperature, so that the law is seen apart from the plant."""
    return {"at": f"{time} s", "do": "sensor_fault", "target": SUPPLY, "value": f"{temp} degC"}


def test_the_cap_falls_in_a_line_and_rises_slowly_after_the_hysteresis():
    readings = [
        shows(10, 26),
        shows(20, 31),
        shows(30, 40),
        shows(40, 35.5),
        shows(60, 31),
        shows(400, 20),
    ]
    result = run(*readings, duration="12 min", step="5 s")
    caps = [at(result, "A.it.lowest_cap", time) for time in (15, 25, 35, 55, 115, 395, 720)]
    assert caps == pytest.approx([100, 65, 30, 30, 40, 58, 100])
    assert result.outcome.metrics["first_throttle_s"] == 20
    assert (
        logged(result, "capped the GPUs at 65%")[0].reason == "supply at 31.0 °C is above 26.0 °C"
    )


def test_a_dead_sensor_freezes_the_cap():
    dead = {"at": "20 s", "do": "sensor_fault", "target": SUPPLY, "kind": "dead", "for": "1 min"}
    result = run(shows(10, 31), dead, duration="140 s", step="5 s")
    assert [at(result, "A.it.lowest_cap", time) for time in (75, 135)] == pytest.approx([65, 75])
    assert logged(result, "will not raise the cap", "throttle")


def test_a_lying_sensor_lets_the_plant_fail():
    checks = [{"point": "*.rack.inlet_temp", "max": "45 degC"}]
    keys = {"duration": "33 min", "step": "5 s", "checks": checks}
    assert run(LOSE_CHILLERS, **keys).outcome.passed
    assert not run(shows(0, 20), LOSE_CHILLERS, **keys).outcome.passed


def test_earlier_triggers():
    by_loss = run(
        LOSE_CHILLERS, set={"controllers.throttle.chiller_loss_cap": "50%"}, duration="70 s"
    )
    assert by_loss.outcome.metrics["first_throttle_s"] == 60
    assert by_loss.outcome.metrics["min_power_cap_pct"] == 50

    changes = {
        "controllers.throttle.charge_start": "80%",
        "controllers.throttle.charge_full": "40%",
    }
    by_charge = run(LOSE_CHILLERS, set=changes, duration="6 min", step="5 s")
    charge = at(by_charge, "A.tank01.charge", 360)
    assert charge < 70
    assert at(by_charge, "A.it.lowest_cap", 360) == pytest.approx(100 - 70 * (80 - charge) / 40)


def test_it_delays_the_inlet_limit_by_what_the_shed_heat_accounts_for():
    """Seconds gained × full power = heat shed + the extra heat held when the limit comes.

    A capped rack needs less approach, so the water is warmer by then. That is estimated here from
    the recorded temperatures and the site's volumes, not from the model's own books.
    """

    def at_the_limit(enabled):
        changes = {"controllers.throttle.enabled": enabled}
        result = run(LOSE_CHILLERS, site="hall", set=changes, duration="40 min", step="5 s")
        when = next(x.crossed_s for x in result.outcome.limits if x.name == "rack_inlet")
        of, row = result.recording.of, np.searchsorted(result.recording.time, when)
        power = of("it.power")[:, 0]
        shed = ((power[0] - power[1 : row + 1]) * 5).sum()
        tanks = np.mean([of(f"tank.temp_{n:02d}")[row] for n in range(1, 11)])
        # The supply pipes hold what last left the plant, and the return pipes what next arrives.
        lag = round(125e3 / of("primary.flow")[row, 0] / 5)
        supply, back = (
            of("primary.supply_temp")[row - lag : row],
            of("primary.return_temp")[row : row + lag],
        )
        water = 4150 * (500 * tanks + 125 * supply.mean() + 125 * back.mean())
        plates = 313 * 150 * power[row] / power[0] * 13.4
        return when, shed, water + plates, of("chiller.cooling")[0].sum()

    (late, shed, held, full_power), (early, _, held_before, _) = (
        at_the_limit(True),
        at_the_limit(False),
    )
    assert shed / full_power > 300
    assert late - early == pytest.approx((shed + held - held_before) / full_power, rel=0.05)


@pytest.mark.parametrize("site", ["row", "hall"])
@pytest.mark.parametrize("trigger", [{}, {"controllers.throttle.charge_start": "50%"}])
def test_it_releases_without_oscillating_when_the_chillers_return(site, trigger):
    changes = trigger | {"sensors.temperature_noise": "0.1 K"}
    result = run(
        LOSE_CHILLERS | {"for": "18 min"}, site=site, set=changes, duration="90 min", step="5 s"
    )
    cap = series(result, "A.it.lowest_cap")
    assert cap.min() < 45
    moves = np.diff(cap[cap.argmin() :])
    assert -moves[moves < 0].sum() < 0.5
    assert cap[-1] > 99
