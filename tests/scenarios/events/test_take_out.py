import numpy as np
import pytest

from plant.base.errors import InputError
from tests.cases import at, case, logged, run, series


def out(target, **keys):
    return {"do": "take_out", "target": target, **keys}


@pytest.mark.parametrize("target", ["A.chiller01", "A.evap_pump01"])
def test_the_run_starts_steady_on_the_spare_chiller(target):
    keys = {"set": {"chillers.count": 4}, "duration": "2 min", "step": "5 s"}
    planned = run(out(target), **keys)
    assert not series(planned, "A.chiller01.flow").any()
    assert series(planned, "A.chiller04.running").all()
    assert np.ptp(series(planned, "A.primary.supply_temp")) < 1e-3
    assert planned.outcome.metrics["min_tank_charge_pct"] > 99.9
    sudden = run({"do": "fail", "target": target}, **keys)
    assert not series(sudden, "A.chiller04.running")[0]


def test_a_standby_cdu_is_already_running():
    keys = {"set": {"controllers.cdu_failover.standby": 1}, "record": "A01.*", "duration": "30 s"}
    planned = run(out("A01.water_valve01"), site="pod", **keys)
    assert not series(planned, "A01.cdu01.flow").any()
    assert np.ptp(series(planned, "A01.secondary.flow")) < 1e-2


def test_the_other_dry_coolers_take_the_flow():
    planned = run(out("A.chiller01"), site="pod", duration="10 s")
    assert not planned.outcome.unsteady
    assert np.ptp(series(planned, "A.dry_cooler02.cooling")) < 1


def test_without_enough_left_the_start_says_so():
    short = run(out("A.chiller0[12]"), duration="10 s")
    assert "short of the load" in short.outcome.unsteady[0]


def test_it_ends():
    back = run(out("A.pump01", **{"for": "20 s"}), duration="40 s", step="5 s")
    assert (at(back, "A.pump01.running", 10), at(back, "A.pump01.running", 30)) == (0, 1)
    assert logged(back, "back in service")


def test_a_valve_is_shut_instead():
    with pytest.raises(InputError, match=r"(?s)is a valve.*A011.valve.shutoff"):
        case(out("A011.valve"))


@pytest.mark.parametrize("target", ["DC-A1", "CT-1"])
def test_no_water_goes_through_a_cooler_that_is_out(target):
    """One that has only failed lets its share through uncooled."""
    site, loop = ("colo", "cw") if "CT" in target else ("two-loops", "warm")
    keys = {"site": site, "duration": "20 min", "step": "10 s"}
    planned, sudden = run(out(target), **keys), run({"do": "fail", "target": target}, **keys)
    assert np.ptp(series(planned, f"{loop}.supply_temp")) < 0.01
    assert at(planned, f"{loop}.supply_temp", 1200) < at(sudden, f"{loop}.supply_temp", 1200) - 0.2


def test_a_chiller_goes_out_with_its_only_condenser_pump():
    (action,) = case(out("CWP-1"), site="central").actions[1:]
    units = case(site="central").site.points.units
    names = {name for kind, mask in action.targets.items() for name in units[kind][mask]}
    assert names == {"CWP-1", "WCH-1", "WP-1"}
