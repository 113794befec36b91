"""A result does not depend on where Python stops the loop, or on what else is in the batch."""

import pytest

from scenarios.results.run import run_case
from scenarios.studies.batches import run_cases
from tests.cases import case

BOILS = {"racks.shutdown_temp": "150 degC", "racks.slow_down_temp": "149 degC"}


@pytest.mark.parametrize(("lasts", "missed"), [(297, 0), (303, 1)])
def test_the_time_over_a_power_limit_counts_from_the_last_scan(lasts, missed):
    limit = {"do": "write", "target": "site.grid.power_limit", "value": "100 kW"}
    one = case(limit | {"at": "22 s", "for": f"{lasts + 1.5} s"}, step="10 s")
    found = run_case(one).outcome, run_cases([one])[0]
    assert [each.metrics["power_limits_missed"] for each in found] == [missed] * 2


def test_no_building_runs_on_after_another_has_left_the_models_range():
    leak = {"at": "5 s", "do": "leak", "target": "B.primary", "rate": "60 L/min"}
    stops = {"at": "15 s", "do": "fail", "target": "A011.cdu"}
    one = case(leak, stops, set=BOILS | {"buildings": "A,B"})
    alone, (swept,) = run_case(one).outcome, run_cases([one])
    assert alone.end % 30 and alone.outside
    assert swept.metrics == alone.metrics
    assert swept.metrics["spilled_l"] <= alone.end - 5


def test_a_member_that_has_left_it_is_judged_at_that_time():
    one = case({"at": "20 s", "do": "fail", "target": "A01*.cdu*"}, set=BOILS)
    (alone,), (in_batch, other) = run_cases([one]), run_cases([one, case(set=BOILS)])
    assert in_batch.end == alone.end < other.end
    assert in_batch.unsettled == alone.unsettled
