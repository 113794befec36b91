"""The margin's range over the assumed values, against runs that set each value by its key."""

from itertools import pairwise

import pytest

import twin
from plant.graph.kinds import KINDS
from scenarios.results.run import run_case
from scenarios.studies.keys import values_set_by
from scenarios.studies.sensitivity import study as module
from scenarios.studies.sensitivity.ranges import RANGES, assumed_values
from scenarios.studies.sensitivity.study import Trial, sensitivity
from scenarios.studies.sensitivity.wording import summary
from tests.cases import LOSE_CHILLERS, OUTAGE, case, decided

LEAK = {"at": "30 s", "do": "leak", "target": "A013.rack", "rate": "2 L/min"}


def tried(one):
    return {key for value in assumed_values(one, run_case(one).outcome) for key in value.keys}


def by_key(study):
    return {effect.value.keys[0]: effect for effect in (*study.effects, *study.minor)}


@pytest.fixture(scope="module")
def outage():
    return sensitivity(run_case(case(OUTAGE, duration="45 min")))


def test_each_range_is_of_a_key_that_its_kinds_have():
    specs = {kind.kind: kind.spec for kind in KINDS}
    pairs = [(kind, each.name) for each in RANGES for kind in each.kinds.split()]
    assert [pair for pair in pairs if pair[1] not in specs[pair[0]].model_fields] == []


def test_each_trial_is_what_setting_its_key_gives(outage):
    assert len(outage.effects) > 8
    for key, effect in by_key(outage).items():
        for number, trial in zip(effect.value.values[::2], effect[1:], strict=True):
            text = f"{number:.12g} {effect.value.dimension.base}"
            alone = Trial.of(decided(OUTAGE, duration="45 min", step="5 s", set={key: text}))
            assert trial.kind == alone.kind, key
            assert trial.margin == pytest.approx(alone.margin, abs=1e-3), key


def test_what_changes_the_verdict_comes_first_and_then_what_moves_the_margin(outage):
    assert outage.own.kind == "full_power"
    fails = [any(trial.kind == "fails" for trial in effect.trials) for effect in outage.effects]
    assert fails == sorted(fails, reverse=True)
    assert by_key(outage)["chillers.restart_delay"].high.kind == "fails"
    calm = [e for e in outage.effects if {trial.kind for trial in e.trials} == {"full_power"}]
    swings = [max(m) - min(m) for e in calm if (m := [t.margin for t in (outage.own, *e.trials)])]
    assert all(first > second - 0.2 for first, second in pairwise(swings))
    assert "power.ups.runtime" in [effect.value.keys[0] for effect in outage.minor]
    assert outage.worst.margin < outage.own.margin < outage.best.margin


def test_a_value_that_the_user_gives_is_not_tried_unless_it_is_the_default_written_out():
    assert "chillers.ramp_time" in tried(case(OUTAGE))
    assert "chillers.ramp_time" in tried(case(OUTAGE, set={"chillers.ramp_time": "3 min"}))
    assert "chillers.ramp_time" not in tried(case(OUTAGE, set={"chillers.ramp_time": "180 s"}))
    every = {"overrides": {"A.chiller*": {"ramp_time": "1 min"}}}
    assert "chillers.ramp_time" not in tried(case(OUTAGE, set=every))


def test_only_what_could_bear_on_the_run_is_tried():
    restart, spill = "chillers.restart_delay", "leaks.rack_sensor"
    assert tried(case(OUTAGE)) & {restart, spill} == {restart}
    assert tried(case(LEAK)) & {restart, spill} == {spill}
    coasts = {"cdus.pump_coast_time", "air.fan_coast_time"}
    assert tried(case({"do": "fail", "target": "A011.cdu"})) & coasts == {"cdus.pump_coast_time"}


def test_a_pass_in_frost_is_seen_to_rest_on_low_ambient_controls():
    assert "chillers.min_air_temp" not in tried(case(OUTAGE))
    cold = case(set={"weather.dry_bulb": "-8 degC"}, duration="5 min", step="5 s")
    study = sensitivity(run_case(cold))
    assert study.own.kind == "full_power"
    assert "It fails with chillers.min_air_temp at 0.0 °C" in summary(study)


def test_a_water_cooled_chillers_limit_on_its_condenser_is_tried():
    assert "towers.max_temp" in tried(case(set={"chillers.kind": "water_cooled"}, duration="5 s"))


def test_a_failure_is_ranked_by_its_time():
    study = sensitivity(run_case(case(LOSE_CHILLERS, duration="25 min")))
    longer = by_key(study)["primary.volume"]
    assert longer.low.failed_at < study.own.failed_at < longer.high.failed_at
    assert "It fails between" in summary(study)
    assert study.best.failed_at > max(t.failed_at for e in study.effects for t in e.trials)


def test_of_several_buildings_the_one_with_the_least_margin_is_tried():
    changes = {"buildings": ["A", "B"], "overrides": {"*.tank01": {"volume": "14 m3"}}}
    alike = sensitivity(run_case(case(OUTAGE, duration="30 min", set=changes)))
    assert alike.building == "A"
    lost = {**LOSE_CHILLERS, "target": "B.chiller*"}
    study = sensitivity(run_case(case(lost, duration="25 min", set={"buildings": ["A", "B"]})))
    assert study.building == "B"
    assert study.own.kind == "fails"
    assert {trial.kind for effect in study.effects for trial in effect.trials} == {"fails"}


def test_a_long_study_waits_until_it_is_asked_for(monkeypatch, tmp_path):
    monkeypatch.setattr(module, "_MOST_WORK", 1e3)
    result = twin.run("outage", "row", step=5)
    assert "--sensitivity" in result.save(tmp_path).read_text()
    assert not (tmp_path / "sensitivity.csv").exists()
    result.save(tmp_path, sensitivity=True)
    assert "chillers.restart_delay,high,900.0,s,fails" in (tmp_path / "sensitivity.csv").read_text()
    assert set(result.sensitivity["key"]) > {"all", "chillers.restart_delay"}
    result.save(tmp_path, sensitivity=False)
    assert not (tmp_path / "sensitivity.csv").exists()


def test_a_plant_of_the_users_own_goes_by_its_keys():
    one = case(OUTAGE, site="colo", duration="2 min")
    keys = tried(one)
    assert "plant.equipment.CH-3.restart_delay" in keys
    assert not [key for key in keys if not values_set_by(one.site, key)]
