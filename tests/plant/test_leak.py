import numpy as np
import pytest
from CoolProp.CoolProp import PropsSI

from scenarios.engine.ensemble import Ensemble
from tests.cases import LOSE_CHILLERS, at, case, logged, run, series

UNGUARDED = {"controllers.leak.enabled": False}


def leak(target, rate, **keys):
    return {"at": "10 s", "do": "leak", "target": target, "rate": f"{rate} L/min", **keys}


def test_a_loop_drains_in_order_and_the_rate_follows_the_pressure():
    changes = UNGUARDED | {
        "primary.fill.drum_volume": "50 L",
        "primary.fill.makeup_flow": "30 L/min",
    }
    result = run(leak("A.primary", 20), set=changes, duration="30 min", step="5 s")
    pressure, flow = series(result, "A.fill.pressure"), 60 * series(result, "A.leaks.flow")
    smooth = (result.recording.time > 15) & (pressure > 105)
    assert flow[smooth] == pytest.approx(20 * np.sqrt(pressure[smooth] / 200), rel=0.02)
    times = [
        logged(result, action)[0].time
        for action in ("began to make up", "emptied its drum", "tripped")
    ]
    assert times == sorted(times)
    assert at(result, "A.fill.pressure", times[0] - 5) == pytest.approx(170, abs=3)
    assert at(result, "A.fill.level", times[2]) == 0
    assert at(result, "A.primary.flow", times[2] + 10) == 0
    assert result.outcome.metrics["made_up_l"] == pytest.approx(50)


@pytest.mark.parametrize("site", ["row", "pod"])
@pytest.mark.parametrize("guarded", [True, False])
def test_the_spill_balances_the_inventory(site, guarded):
    events = [leak("A011", 2), leak("A012", 0.2, where="manifold"), leak("A01", 1, where="main")]
    ensemble = Ensemble([case(*events, site=site, set={"controllers.leak.enabled": guarded})])
    plant = ensemble.plant
    fills = (plant.fill, plant.coolant_fill)

    def held():
        """In the tanks and drums, less what has swollen out of the loops, by CoolProp."""
        water, coolant = (fill.contents / fill.p.volume for fill in fills)
        water = water.item()
        swell = plant.fill.p.volume.item() / PropsSI("D", "T", water + 273.15, "P", 3e5, "Water")
        swell *= PropsSI("D", "T", plant.fill.p.temp.item() + 273.15, "P", 3e5, "Water")
        density = np.vectorize(
            lambda t: PropsSI("D", "T", t + 273.15, "P", 3e5, "INCOMP::APG[0.25]")
        )
        swell += (
            plant.coolant_fill.p.volume * density(plant.coolant_fill.p.temp) / density(coolant)
        ).sum()
        return sum((fill.liquid + fill.in_drum + fill.relieved).sum() for fill in fills) - swell

    before = held()
    ensemble.advance(300)
    trapped = sum(spot.drained.sum() for spot in plant.leaks.spots().values())
    assert plant.leaks.spilled().item() > 5e-3
    assert before - held() + trapped == pytest.approx(plant.leaks.spilled().item(), rel=0.02)


def test_an_outage_swells_the_water_by_far_more_than_a_small_leak_takes_and_then_it_is_relieved():
    changes = {"primary.fill.tank_volume": "150 L", "controllers.throttle.enabled": False}
    result = run(LOSE_CHILLERS, set=changes, duration="13 min", step="5 s")
    heat = 1108e3 * 12 * 60
    assert series(result, "A.fill.pressure").max() == pytest.approx(500)
    room = 0.15 * 201.3 * (1 / 301.3 - 1 / 601.3)
    expansion = PropsSI("isobaric_expansion_coefficient", "T", 273.15 + 28, "P", 3e5, "Water")
    assert result.outcome.metrics["relieved_l"] / 1e3 + room == pytest.approx(
        heat / 4.17e6 * expansion, rel=0.06
    )


def test_a_shut_valve_cannot_stop_the_racks_own_loop():
    result = run(
        leak("A011", 2, where="manifold"), duration="30 min", step="10 s", record=["A011.*"]
    )
    assert at(result, "A011.valve.position", 120) == 0
    assert at(result, "A011.coolant_fill.pressure", 1800) < 1
    assert result.outcome.metrics["spilled_l"] == pytest.approx(0.1 * 110, abs=2)


def test_a_run_that_ends_with_a_leak_running_is_undecided():
    outcome = run(leak("A.primary", 1), duration="10 min", step="10 s").outcome
    assert (outcome.conclusive, outcome.unsettled[0]) == (False, "a leak is still running")


def test_each_tray_leaks_at_its_own_rate():
    trays = leak("A011", 0.1, where="tray"), leak("A011", 0.001, where="tray", tray=2)
    result = run(*trays, set=UNGUARDED, duration="70 s", record=["A011.rack.tray_leaks"])
    assert result.outcome.metrics["spilled_l"] == pytest.approx(0.101, rel=0.03)
    assert at(result, "A011.rack.tray_leaks", 70) == 1
