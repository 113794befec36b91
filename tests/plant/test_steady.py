import numpy as np
import pytest
from CoolProp.CoolProp import PropsSI

from tests.cases import THREE_ROWS, at, run, series


def carried(flow, cold, warm):
    """Heat [kW] from the enthalpy of real water, with `flow` in L/s."""
    states = [("T", t + 273.15, "P", 3e5, "Water") for t in (cold, (cold + warm) / 2, warm)]
    rise = PropsSI("H", *states[2]) - PropsSI("H", *states[0])
    return flow * PropsSI("D", *states[1]) * rise / 1e6


@pytest.mark.parametrize(("site", "racks", "rows"), [("row", 8, 1), ("hall", 313, 40)])
@pytest.mark.parametrize("load", [1.0, 0.4])
def test_return_temperature_and_chiller_load_match_the_heat_balance(site, racks, rows, load):
    result = run({"do": "load", "value": load}, site=site, duration="60 s", record=["*.power"])
    of = result.recording.of
    it_power = 132 * (racks * load + (8 * rows - racks) * 0.15) + 30 * rows
    heat = it_power + sum(of(f"{kind}.power")[-1].sum() for kind in ("cdu", "aisle", "pump"))
    flow, supply, back = (of(f"primary.{p}")[-1, 0] for p in ("flow", "supply_temp", "return_temp"))

    assert of("it.power")[-1, 0] == pytest.approx(it_power)
    assert supply == pytest.approx(20, abs=1e-3)
    assert carried(flow, supply, back) == pytest.approx(heat, rel=0.005)
    heat += of("evap_pump.power")[-1].sum()
    assert of("chiller.cooling")[-1].sum() == pytest.approx(heat, rel=0.005)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        THREE_ROWS | {"primary.glycol": "30%", "overrides.A02*.rack.power": "90 kW"},
        {"primary.dp_setpoint": "50 kPa"},
        {"controllers.recharge.enabled": False, "controllers.staging.enabled": False},
    ],
    ids=["row", "mixed", "starved valves", "no plant control"],
)
@pytest.mark.parametrize("load", ["100%", "30%"])
def test_nothing_drifts_before_the_first_event(changes, load):
    result = run({"do": "load", "value": load}, set=changes, step="5 s", record=["*"])
    values = np.delete(result.recording.values, result.recording.names.index("site.clock.time"), 1)
    drift = np.abs(values - values[0]).max(axis=0)
    assert (drift <= 1e-3 + 1e-4 * np.abs(values[0])).all()
    assert {entry.source for entry in result.outcome.log} == {"scenario"}


def test_hall_has_the_design_point_of_an_independent_lumped_estimate():
    result = run(site="hall", duration="1 s", record=["A011.*"])
    assert at(result, "A.primary.flow", 0) == pytest.approx(620, rel=0.05)
    assert at(result, "A.primary.return_temp", 0) == pytest.approx(37, abs=1)
    assert at(result, "A011.valve.flow", 0) * 60 == pytest.approx(80, rel=0.05)


def test_too_few_chillers_is_a_result_that_starts_from_the_design_state():
    result = run(set={"chillers.count": 1}, duration="5 min")
    capacity = 600 * (1 - 0.0125 * 3)
    assert result.outcome.metrics["start_shortfall_kw"] == pytest.approx(1108 - capacity, rel=0.01)
    assert series(result, "A.tank01.charge")[0] == pytest.approx(100)
    assert series(result, "A.tank01.charge")[-1] < 85
    assert not result.outcome.passed
