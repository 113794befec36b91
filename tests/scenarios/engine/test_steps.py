"""Every bundled scenario conserves energy, and gives the same answer at any step."""

import pytest

from scenarios.case import read_scenario, settings_of
from scenarios.engine.ensemble import recorded
from scenarios.files.library import bundled
from scenarios.results.run import run_so_far
from scenarios.results.verdict import kind_of
from scenarios.studies.batches import run_cases
from tests.cases import OUTAGE, at, case, logged, run


def outcome(name, site, step):
    return run_cases([read_scenario(name, site).case(settings_of({"step": f"{step} s"}, "set"))])[0]


@pytest.mark.parametrize("name", bundled("scenario"))
def test_bundled_scenarios_conserve_energy_and_end_as_they_expect(name):
    case = read_scenario(name).case(settings_of({"step": "5 s"}, "set"))
    (result,) = run_cases([case])
    assert result.final.metrics["energy_balance_error_pct"] < 1e-3
    assert kind_of(result) == case.run.expects
    assert case.run.teaches


CASES = [
    ("second-trip", "row"),
    *(pytest.param(name, None, marks=pytest.mark.long) for name in bundled("scenario")),
    pytest.param("outage", "pod", marks=pytest.mark.long),
]


@pytest.mark.parametrize(("name", "site"), CASES)
def test_steps_agree_on_peaks_and_times(name, site):
    fine = outcome(name, site, 0.25).metrics
    for step in (1, 5):
        for metric, value in outcome(name, site, step).metrics.items():
            if metric.endswith("_c"):
                assert value == pytest.approx(fine[metric], abs=0.3), metric
            elif fine[metric] is None:
                assert value is None, metric
            elif metric.endswith("_s"):
                assert value == pytest.approx(fine[metric], rel=0.02, abs=step), metric


@pytest.mark.parametrize(
    ("event", "changes"),
    [
        (OUTAGE, {"cdus.feed": "generator", "power.generator_start": "51 s"}),
        (OUTAGE, {"pumps.feed": "generator"}),
        (OUTAGE, {"air.feed": "generator"}),
        ({"at": "10 s", "do": "fail", "target": "A011.cdu"}, {}),
    ],
)
def test_steps_agree_when_flow_stops_and_racks_trip(event, changes):
    fine, coarse = (
        run(event, set=changes, duration="3 min", step=s).outcome for s in ("0.25 s", "5 s")
    )
    assert coarse.metrics["racks_tripped"] == fine.metrics["racks_tripped"]
    assert coarse.metrics["lost_gpu_hours"] == pytest.approx(
        fine.metrics["lost_gpu_hours"], rel=0.05
    )
    for name in ("peak_gpu_c", "peak_cold_aisle_c", "peak_rack_inlet_c"):
        assert coarse.metrics[name] == pytest.approx(fine.metrics[name], abs=0.3), name


def test_an_event_between_steps_happens_at_its_own_time():
    late = run(OUTAGE | {"at": "61.3 s"}, duration="2 min", step="5 s")
    assert [logged(late, action)[0].time for action in ("stopped", "on line")] == [61.3, 91.3]
    assert at(late, "A.ups.charge", 70) == pytest.approx(100 * (1 - 8.7 / 300))


def test_the_balance_would_show_heat_that_went_missing():
    ensemble = recorded([case(duration="2 min")], ())
    cdus = ensemble.plant.cdus.related("link")
    cdus.rho_cp = 1.002 * cdus.rho_cp  # so their water carries off less heat than they give it
    ensemble.advance(120)
    assert run_so_far(ensemble).outcome.metrics["energy_balance_error_pct"] > 0.1
