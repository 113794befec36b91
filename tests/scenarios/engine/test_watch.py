"""Rises, windows and excursions, against plain computations on the recorded series."""

import numpy as np
import pandas as pd
import pytest

import twin
from scenarios.engine.ensemble import Ensemble
from scenarios.engine.watch import MOST_SLOTS, observe
from scenarios.files.yaml_text import dump_yaml
from scenarios.results.outcome import outcomes
from tests.cases import OUTAGE, THREE_ROWS, case, every_point, run
from twin.live.engine import Engine

AISLES, GPUS = "*.aisle.cold_temp", "*.rack.gpu_temp"
QUICK = THREE_ROWS | {"chillers.restart_delay": "3 min", "tanks.volume": "3 m3"}


def load(at, value, lasts, target="*"):
    return {"at": f"{at} s", "do": "load", "value": value, "for": f"{lasts} s", "target": target}


EVENTS = (OUTAGE, load(31, "30%", 47), load(500, "10%", 93, "A02*"), load(811, "110%", 140))


def frame(result, suffix):
    record = result.recording
    whole = pd.DataFrame(record.values, record.time, record.names)
    return whole[[name for name in record.names if name.endswith(suffix.lstrip("*"))]]


def rises(values, period):
    """Each sample less the lowest of those up to `period` before it."""
    times = values.index.to_numpy()
    lows = [values.to_numpy()[(times >= t - period) & (times <= t)].min(axis=0) for t in times]
    return values - np.array(lows)


def test_a_rise_or_a_fall_is_that_of_the_record():
    terms = [
        (point, word, period, window)
        for point in (AISLES, GPUS)
        for word in ("max_rise", "max_fall")
        for period in (5, 35, 300, 900)
        for window in ((0, 1800), (205, 1300))
    ]
    checks = [
        {"point": point, word: "0.05 K", "within": f"{period} s"}
        | {"from": f"{start} s", "until": f"{until} s"}
        for point, word, period, (start, until) in terms
    ]
    keys = {"set": QUICK, "duration": "30 min", "record": [AISLES, GPUS]}
    result = run(*EVENTS, checks=checks, **keys)
    for (point, word, period, (start, until)), judged in zip(
        terms, result.outcome.own_checks, strict=True
    ):
        values = frame(result, point).loc[start:until] * (1 if word == "max_rise" else -1)
        # The checks also see the ends of steps that were cut short, which the record lacks.
        found = rises(values, period)
        assert judged.value == pytest.approx(found.max().max(), rel=0.005, abs=0.005), judged.name
        assert judged.value == pytest.approx(found[judged.worst_at].max(), rel=0.005, abs=0.005)
        over = found.index[(found > 0.05).any(axis=1)]
        assert judged.passed == over.empty
        if not judged.passed:
            assert over[0] - 1 <= judged.crossed_s <= over[0]
    aisles = rises(frame(result, AISLES), 900).max().max()
    assert aisles > 5
    assert result.outcome.metrics["peak_cold_aisle_rise_k"] == pytest.approx(aisles, abs=0.01)


@pytest.mark.parametrize("period", [1, 2, 7, MOST_SLOTS, 3 * MOST_SLOTS])
def test_at_every_step_of_a_random_walk_the_rise_is_exact_or_within_a_slot(period):
    check = {"point": AISLES, "max_rise": "5 K", "within": f"{period} s"}
    ensemble = Ensemble([case(checks=[check], set=THREE_ROWS)])
    data, aisles, ((watch,),) = ensemble.plant.data, ensemble.plant.aisles, ensemble.monitor.checks
    walk = np.random.default_rng(period).normal(size=(2000, 3)).cumsum(axis=0)
    walk, found = walk - walk[0] + aisles.cold_temp, [np.zeros(3)]
    for now, values in enumerate(walk[1:], 1):
        aisles.cold_temp, data.step.now = values, now
        data.run(observe, dt=1.0)
        found.append(watch.of("rise")[0])
    slot = 3 * (period > MOST_SLOTS)
    least, most = (rises(pd.DataFrame(walk), period + each) for each in (-slot, slot))
    assert (least - 1e-9 <= np.array(found)).all(axis=None)
    assert (most + 1e-9 >= np.array(found)).all(axis=None)


def test_a_long_step_misses_no_rise_that_its_record_shows():
    periods = (5, 35, 900)
    checks = [{"point": GPUS, "max_rise": "1 K", "within": f"{each} s"} for each in periods]
    result = run(*EVENTS, checks=checks, set=QUICK, duration="20 min", step="5 s", record=[GPUS])
    for period, judged in zip(periods, result.outcome.own_checks, strict=True):
        least, most = (rises(frame(result, GPUS), period + n).max().max() for n in (0, 10))
        assert least - 1e-4 <= judged.value <= 1.01 * most


def test_a_period_shorter_than_the_step_takes_its_share_of_the_step():
    check = {"point": AISLES, "max_rise": "0.01 K", "within": "2 s"}
    result = run(*EVENTS, checks=[check], set=QUICK, step="1 s", record=[AISLES])
    coarse = run(*EVENTS, checks=[check], set=QUICK, step="10 s")
    fine = frame(result, AISLES).diff(2).max().max()
    assert coarse.outcome.own_checks[0].value == pytest.approx(fine, rel=0.25)


def excursions(values, limit):
    """The start and the length of each, on the line through the samples, to a hundredth."""
    times = np.arange(values.index[0], values.index[-1] + 0.005, 0.01)
    found = []
    for name in values:
        edges = np.diff(np.r_[0, np.interp(times, values.index, values[name]) > limit, 0])
        for first, last in zip(*(np.flatnonzero(edges == e) for e in (1, -1)), strict=True):
            found.append((times[first], times[last - 1] - times[first]))
    return found


def test_windows_and_excursions_are_those_of_the_record():
    terms = [
        (point, word, limit, allowed, window)
        for point, word, limit in ((AISLES, "max", 27), (GPUS, "min", 60), (GPUS, "max", 74.5))
        for allowed in (0, 20, 70, 400)
        for window in ((0, 1200), (50, 540), (520, 1000))
    ]
    checks = [
        {"point": point, word: f"{limit} degC", "for": f"{allowed} s"}
        | {"from": f"{start} s", "until": f"{until} s"}
        for point, word, limit, allowed, (start, until) in terms
    ]
    result = run(*EVENTS, checks=checks, set=QUICK, duration="20 min", record=[AISLES, GPUS])
    seen = set()
    for (point, word, limit, allowed, (start, until)), judged in zip(
        terms, result.outcome.own_checks, strict=True
    ):
        sign = 1 if word == "max" else -1
        values = sign * frame(result, point).loc[start:until]
        assert sign * judged.value == pytest.approx(values.max().max(), abs=1e-4)
        found = excursions(values, sign * limit)
        ends = [began + allowed for began, lasted in found if lasted > allowed]
        assert judged.passed == (not ends), judged.name
        assert judged.crossed_s == pytest.approx(min(ends, default=None), abs=0.1 if allowed else 1)
        if allowed:
            longest = max((lasted for _, lasted in found), default=0)
            assert judged.longest_s == pytest.approx(longest, abs=0.1)
        seen.add((bool(found), judged.passed))
    assert seen == {(False, True), (True, True), (True, False)}


def test_a_state_that_changes_as_a_window_ends_belongs_to_the_next():
    ok = {"point": "A.power.utility_ok", "min": 1}
    checks = [
        ok | {"until": "60 s"},
        ok | {"from": "60 s", "until": "70 s"},
        ok | {"from": "90 s"},
        ok | {"from": "72 s", "until": "73 s"},  # between two steps
        ok | {"for": "30 s"},
        ok | {"for": "29 s"},
    ]
    result = run(OUTAGE | {"for": "30 s"}, checks=checks, duration="3 min", step="10 s")
    found = result.outcome.own_checks
    assert [check.passed for check in found] == [True, False, True, False, True, False]
    assert (found[1].crossed_s, found[4].longest_s, found[5].crossed_s) == (60, 30, 89)


def remembering(allowed="300 s", start="100 s"):
    return [
        {"point": AISLES, "max_rise": "4 K", "within": "7 min", "from": start},
        {"point": GPUS, "max_fall": "3 K", "within": "50 s"},
        {"point": AISLES, "max": "26 degC", "for": allowed},
        {"point": AISLES, "max": "26 degC", "from": start, "until": "6 min"},
    ]


def test_a_fork_and_a_resumed_run_remember_rises_and_excursions(tmp_path):
    scenario = {"site": "row", "duration": "15 min", "set": QUICK, "events": list(EVENTS)}
    (tmp_path / "s.yaml").write_text(dump_yaml(scenario | {"checks": remembering()}))
    unbroken, first = twin.Simulation(tmp_path / "s.yaml"), twin.Simulation(tmp_path / "s.yaml")
    unbroken.step(900)
    first.step(371)
    assert first.result().checks["result"][2] == "undecided"
    first.save(tmp_path / "state.npz")
    others = first.fork(), twin.Simulation.resume(tmp_path / "state.npz")
    first.inject({"do": "fail", "target": "*.pump0*"})
    first.step(200)
    for other in others:
        other.step(529)
        for part in ("checks", "metrics"):
            assert other.result().summary[part] == unbroken.result().summary[part]


def test_a_live_plant_goes_on_under_other_checks():
    first, second = (Engine(case(OUTAGE, checks=c)) for c in (remembering(), remembering()[1:]))
    first.advance(90)
    second.restore(*first.saved())
    for engine in (first, second):
        engine.advance(200)
    assert np.array_equal(every_point(first.ensemble), every_point(second.ensemble))


def test_members_keep_their_own_times_and_histories_in_a_smaller_ensemble():
    def told(outcome):
        return [(c.value, c.crossed_s, c.longest_s, c.result) for c in outcome.own_checks]

    keys = {"set": QUICK | {"buildings": ["A", "B"]}, "step": "2 s"}
    cases = [
        case(OUTAGE | {"at": at, "target": "B"}, checks=remembering(allowed, start), **keys)
        for at, allowed, start in (
            ("9 s", "1 min", "0 s"),
            ("1 min", "0 s", "45 s"),
            ("2 min", "9 min", "5 min"),
        )
    ]
    together = Ensemble(cases)
    together.advance(600)
    found = [told(outcome) for outcome in outcomes(together)]
    for one, expected in zip(cases, found, strict=True):
        alone = Ensemble([one])
        alone.advance(600)
        assert told(outcomes(alone)[0]) == expected
    assert found[0] != found[1] != found[2]


def test_the_history_does_not_grow_with_the_period():
    def size(period):
        checks = [{"point": GPUS, "max_rise": "5 K", "within": period}]
        state = Ensemble([case(checks=checks, step="0.1 s")]).get_state()
        return sum(each.nbytes for each in state.values())

    assert size("1 s") < size("1 min") == size("7 d")
