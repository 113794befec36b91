import itertools

import numpy as np
import pytest

import twin
from tests.cases import LOSE_CHILLERS, OUTAGE, THREE_ROWS, at, logged, run, series
from twin.advice.controls import Controls

SUPPLY = "A.primary.supply_temp"
NO_HOLD = {"controllers.throttle.hold": "0 s"}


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
    result = run(*readings, set=NO_HOLD, duration="12 min", step="5 s")
    caps = [at(result, "A.it.lowest_cap", time) for time in (15, 25, 35, 55, 115, 395, 720)]
    assert caps == pytest.approx([100, 65, 30, 30, 40, 58, 100])
    assert result.outcome.metrics["first_throttle_s"] == 20
    reason = logged(result, "capped the GPUs at 65%")[0].reason
    assert reason == "supply at 31.0 °C is above the throttle's start"


def test_a_dead_sensor_freezes_the_cap():
    dead = {"at": "20 s", "do": "sensor_fault", "target": SUPPLY, "kind": "dead", "for": "1 min"}
    result = run(shows(10, 31), dead, set=NO_HOLD, duration="140 s", step="5 s")
    assert [at(result, "A.it.lowest_cap", time) for time in (75, 135)] == pytest.approx([65, 75])
    assert logged(result, "will not raise the cap", "throttle")


@pytest.mark.parametrize("changes", [{}, {"tanks.count": 0}, {"tanks.position": "series"}])
def test_a_frozen_supply_sensor_does_not_blind_it(changes):
    keys = {"set": changes, "duration": "18 min", "step": "10 s"}
    seeing, frozen = (run(*fault, LOSE_CHILLERS, **keys) for fault in ([], [shows(0, 20)]))
    first = [each.outcome.metrics["first_throttle_s"] for each in (seeing, frozen)]
    assert first[1] == pytest.approx(first[0], abs=30)
    assert logged(frozen, "capped")[0].reason.startswith("the coldest water")


def test_with_every_water_sensor_frozen_the_racks_themselves_set_it_off():
    frozen = {"do": "sensor_fault", "target": "A.*temp*", "kind": "stuck"}
    result = run(frozen, LOSE_CHILLERS, set={"tanks.volume": "1 m3"}, duration="8 min", step="5 s")
    metrics = result.outcome.metrics
    assert 0 < metrics["first_throttle_s"] - metrics["first_limit_s"] < 15


def test_one_hot_row_caps_no_other():
    result = run({"do": "fail", "target": "A02.aisle"}, set=THREE_ROWS, duration="1 min")
    assert result.outcome.first_limit and result.outcome.metrics["first_throttle_s"] is None


@pytest.mark.parametrize("site", ["row", "pod"])
@pytest.mark.parametrize("setpoint", [12, 23, 36])
def test_it_begins_6_k_above_the_set_point_in_whatever_extends_a_bundled_site(site, setpoint):
    changes = {"primary.supply_temp": f"{setpoint} degC", "cdus.supply_temp": "44 degC"}
    changes["air.loop"] = "own"
    readings = shows(20, setpoint + 5.9), shows(40, setpoint + 6.1)
    result = run(*readings, site=site, set=changes, duration="45 s", step="5 s")
    assert result.outcome.metrics["first_throttle_s"] == 40


def test_it_holds_until_the_chillers_are_back_and_the_warm_water_has_passed_the_racks():
    changes = {"tanks.volume": "5 m3", "primary.volume": "15 m3"}
    result = run(OUTAGE, set=changes, duration="45 min", step="10 s")
    cap, aisle = series(result, "A.it.lowest_cap"), series(result, "A.it.max_cold_temp")
    rises = np.flatnonzero(np.diff(cap) > 0)[0]
    assert cap[rises] == 30 and cap[-1] == 100
    assert result.recording.of("chiller.running")[rises].all()
    assert rises > aisle.argmax() and aisle[rises:].max() < 27 < 32 < aisle.max()


def test_it_gives_back_no_more_than_the_chillers_that_are_left_can_take():
    changes = {"tanks.volume": "1 m3", "primary.volume": "2 m3", "chillers.capacity": "480 kW"}
    lost = {"at": "10 s", "do": "fail", "target": "A.chiller03"}
    result = run(
        lost, shows(20, 40) | {"for": "1 min"}, set=changes, duration="20 min", step="10 s"
    )
    cap = series(result, "A.it.lowest_cap")
    assert cap.min() == 30 and (np.diff(cap[cap.argmin() :]) >= 0).all()
    capacity = result.recording.of("chiller.capacity")[-1].sum()
    assert series(result, "A.primary.heat")[-1] == pytest.approx(capacity, rel=0.01)
    assert series(result, "A.primary.supply_temp").max() < 21


def test_with_only_the_supply_it_holds_until_that_has_stayed_at_its_set_point():
    controls = Controls(twin.load_site("row"), [SUPPLY])
    hold = 6.25 / twin.Simulation("row").read("A.primary.flow") * 1e3

    def cap_after(seconds, supply, clock=itertools.count(0, 5)):  # noqa: B008
        for _ in range(int(seconds / 5)):
            controls.scan(next(clock), np.array([supply]))
        return controls.throttle.cap.item()

    assert cap_after(10, 31.0) == 65
    assert cap_after(3 * hold, 23.0) == 65
    assert cap_after(hold - 10, 20.5) == 65
    assert cap_after(5, 22.0) == cap_after(hold - 10, 20.5) == 65
    assert cap_after(300, 20.5) == 100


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
