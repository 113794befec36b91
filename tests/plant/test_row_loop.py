import numpy as np
import pytest

from plant.base.log import Log
from plant.plant import Plant
from tests.cases import at, case, logged, run, series

RECORD = ["A01*"]


def fail(target, time=20):
    return {"at": f"{time} s", "do": "fail", "target": target}


@pytest.mark.parametrize("standby", [0, 1])
def test_the_pod_starts_steady_at_its_heat_balance(standby):
    result = run(
        site="pod",
        set={"controllers.cdu_failover.standby": standby},
        duration="4 min",
        record=["*"],
    )
    values = np.delete(result.recording.values, result.recording.names.index("site.clock.time"), 1)
    assert (np.abs(values - values[0]).max(axis=0) <= 0.02 + 1e-3 * np.abs(values[0])).all()
    assert at(result, "A011.rack.inlet_temp", 0) == pytest.approx(45, abs=0.01)
    assert at(result, "A011.rack.outlet_temp", 0) == pytest.approx(
        45 + 190 / (4.75 * 4.0), abs=0.15
    )
    assert result.recording.of("cdu.running")[0].sum() == 4 - 2 * standby
    assert result.outcome.metrics["energy_balance_error_pct"] < 1e-4


@pytest.mark.parametrize("standby", [0, 1])
def test_losing_one_cdu_of_a_pair_slows_no_gpu(standby):
    changes = {"controllers.cdu_failover.standby": standby}
    result = run(fail("A01.cdu01"), site="pod", set=changes, duration="6 min", record=RECORD)
    assert (result.outcome.racks_slowed, result.outcome.metrics["lost_gpu_hours"]) == (0, 0)
    assert at(result, "A01.cdu02.flow", 60) == pytest.approx(7 * 4.75, rel=0.01)
    assert at(result, "A011.rack.inlet_temp", 360) == pytest.approx(45, abs=0.1)
    assert at(result, "A01.water_valve01.flow", 360) == 0
    assert result.outcome.metrics["energy_balance_error_pct"] < 1e-4


def test_losing_both_stops_their_racks_and_no_others():
    result = run(fail("A01.cdu0?"), site="pod", duration="3 min")
    assert result.outcome.tripped.tolist() == [[True] * 7 + [False] * 7]
    assert logged(result, "no CDU is left")
    assert result.outcome.metrics["energy_balance_error_pct"] < 1e-3


def test_without_a_pressure_or_a_state_the_cdus_carry_on():
    dead = [
        {"at": "5 s", "do": "sensor_fault", "target": t, "kind": "dead"}
        for t in ("*.secondary.dp", "*.cdu01.available")
    ]
    result = run(*dead, site="pod", duration="30 s", record=RECORD)
    assert np.ptp(series(result, "A01.cdu01.flow")) < 0.01
    assert logged(result, "holding the speed", "cdu_failover")


def test_another_load_on_the_coolant_reaches_the_primary_water_and_is_not_it_power():
    plain, more = (
        run(site="pod", duration="2 min", set={"secondary.other_load": load})
        for load in ("0 kW", "100 kW")
    )
    for name, rise in (("A.primary.heat", 200), ("A.it.power", 0)):
        assert at(more, name, 120) - at(plain, name, 120) == pytest.approx(rise, abs=8)
    assert abs(more.outcome.metrics["energy_balance_error_pct"]) < 1e-3


def test_row_cdus_left_at_auto_are_like_real_ones_and_keep_what_is_given():
    def plant(**keys):
        changes = {f"cdus.{name}": value for name, value in keys.items()}
        site = case(set=changes | {"racks.flow": "100 L/min"}).site
        return Plant([site.spec], [site.overrides], Log(site.spec.buildings))

    def sizes(built):
        return [getattr(built.cdus.p, n).item(0) for n in ("rated_flow", "volume", "pump_power")]

    for model, capacity in (("vertiv_xdu_1350", "1350 kW"), ("coolit_2000", "2000 kW")):
        real, auto = plant(model=model), plant(kind="row", capacity=capacity)
        assert sizes(auto) == pytest.approx(sizes(real), rel=0.25)
        assert real.water_valves.p.max_flow.item(0) == pytest.approx(2600 / 6e4)
    assert sizes(plant(capacity="400 kW")) == pytest.approx([300 / 6e4, 0.08, 1e3])
    small = plant(kind="row", capacity="200 kW")
    assert small.racks.flow == pytest.approx(100 / 6e4)


def test_a_fall_in_load_is_not_taken_for_a_leak_but_a_leak_is():
    def alarms(event):
        keys = {"cdus.model": "coolit_2000", "controllers.leak.enabled": False}
        return logged(run(event, set=keys, duration="3 min", step="5 s"), "fluid is being lost")

    assert not alarms({"at": "55 s", "do": "load", "value": "60%"})
    assert alarms({"at": "55 s", "do": "leak", "target": "A013", "rate": "1 L/min"})
