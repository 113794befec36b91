import asyncio
import re
from pathlib import Path

import numpy as np
import pytest

import twin
from controllers.sequences.loop import Search, Tuning
from plant.base.units import TIME
from scenarios.case import read_scenario, settings_of
from scenarios.engine.ensemble import Ensemble, shape
from scenarios.files.yaml_text import dump_yaml
from scenarios.studies.contingency.modes import sensor_modes
from scenarios.studies.contingency.symmetry import Symmetry
from scenarios.studies.keys import declared
from scenarios.studies.size import read_range
from tests.cases import LOSE_CHILLERS, at, case, decided, every_point, finish, logged, run, series
from twin.live import folder
from twin.live.plant import LivePlant

EXAMPLES = Path(__file__).parents[2] / "examples/own-controller"
CAP, SPEED, SETPOINT = "A011.rack.power_cap", "A.pump01.speed_setpoint", "A.chiller01.setpoint"
CAPS = {"A*.rack.power_cap": "60%"}
SHED = {"when": "A.tank01.charge < 95%", "for": "10 s", "write": CAPS}
# An operator's command that nothing obeys, and so a signal that a test can set.
SIGNAL = "site.clock.heartbeat"
DP_LOOP = {
    **{"measure": "A.primary.dp", "setpoint": "150 kPa", "output": "A.pump*.speed_setpoint"},
    **{"action": "reverse", "gain": "5% / 100 kPa", "integral_time": "5 s", "min": "20%"},
}


def signal(*values):
    return [{"at": f"{t} s", "do": "write", "target": SIGNAL, "value": v} for t, v in values]


def between(start, end):
    return f"site.clock.time >= {start} s and site.clock.time < {end} s"


def acts(result, source="one"):
    return [(e.time, e.action) for e in result.outcome.log if e.source == source]


def one(sequence, *events, duration="100 s", record=(CAP,), **keys):
    return run(*events, sequences={"one": sequence}, duration=duration, record=record, **keys)


def test_the_example_gives_what_its_controller_in_python_gives():
    changes = settings_of({"tanks.volume": "5.2 m3", "record": ["*.power_cap", "*.charge"]}, "")
    python, sequence = (
        finish(read_scenario(EXAMPLES / f"{name}.yaml", "row").case(changes, allow_code=True))
        for name in ("small-tanks", "small-tanks-sequence")
    )
    caps = series(sequence, CAP)
    assert (caps.min(), caps[-1]) == (30, 100) and len(np.unique(caps)) > 50
    np.testing.assert_allclose(sequence.recording.values, python.recording.values, atol=1e-4)
    assert sequence.outcome.metrics == pytest.approx(python.outcome.metrics, abs=1e-6)


def test_it_waits_acts_and_says_why():
    result = one(SHED, LOSE_CHILLERS, duration="3 min", record=[CAP, "A.tank01.charge"])
    crossed = result.recording.time[np.argmax(series(result, "A.tank01.charge") < 95)]
    (entry,) = logged(result, "set power_cap to 60%", "one")
    assert (entry.time, entry.equipment, entry.units) == (crossed + 10, "A011.rack", 8)
    charge = at(result, "A.tank01.charge", entry.time)
    assert entry.reason == f"A.tank01.charge < 95% for 10 s: A.tank01.charge is {charge:.4g}%"
    assert (at(result, CAP, entry.time - 1), at(result, CAP, entry.time)) == (100, 60)


@pytest.mark.parametrize(
    ("keys", "times"),
    [
        ({}, [10, 13, 20, 40, 60, 70]),
        ({"for": "5 s"}, [25, 40, 65, 70]),
        ({"until_for": "8 s"}, [10, 48, 60, 78]),
        ({"until": f"{SIGNAL} == 2"}, [10, 50, 60]),
        ({"until": f"{SIGNAL} == 2", "until_for": "4 s"}, [10, 54, 60]),
        ({"until": "elapsed >= 6 s", "for": "9 s"}, [29, 35, 69, 75]),
        ({"until": "site.clock.time >= 30 s"}, [10, 30]),
        ({"until": "site.clock.time >= 30 s", "latch": True}, [10, 40, 60, 70]),
        ({"latch": True}, [10]),
    ],
)
def test_delays_releases_and_latches(keys, times):
    events = signal((10, 1), (13, 0), (20, 1), (40, 0), (50, 2), (60, 1), (70, 0))
    result = one({"when": f"{SIGNAL} == 1", "write": CAPS, **keys}, *events)
    assert [time for time, _ in acts(result)] == times
    assert result.recording.time[1:][np.diff(series(result, CAP)) != 0].tolist() == times


def test_one_step_follows_another_and_a_value_may_follow_the_time():
    sequences = {
        "first": {"when": between(10, 60)},
        "ramp": {"when": "active(first)", "for": "10 s", "release_rate": "2 %/s"},
    }
    sequences["ramp"]["write"] = {CAP: "max(100% - elapsed * 1 %/s, 70%)"}
    result = run(sequences=sequences, duration="100 s", record=[CAP])
    assert [at(result, CAP, t) for t in (20, 30, 59, 64, 80)] == [100, 90, 70, 80, 100]
    assert acts(result, "first") == [(10, "became active"), (60, "became inactive")]
    alone = run(sequences=sequences, duration="30 s", set={"sequences.first.enabled": False})
    assert not acts(alone, "ramp")


def test_a_value_may_be_set_from_what_each_unit_had():
    glob = "A.chiller*.setpoint"
    lower = {"when": between(10, 20), "write": {glob: f"initial({glob}) - 3.6 degF"}}
    result = one(lower, duration="30 s", record=[glob])
    assert [at(result, SETPOINT, t) for t in (9, 10, 19, 20)] == pytest.approx([20, 18, 18, 20])


def test_a_bad_reading_neither_starts_nor_releases_it():
    def dead(start):
        fault = {"do": "sensor_fault", "target": "A.power.utility_ok", "kind": "dead"}
        return fault | {"at": f"{start} s", "for": "10 s"}

    outage = {"at": "15 s", "do": "utility_outage", "for": "30 s"}
    sequence = {"when": "not A.power.utility_ok", "write": CAPS}
    result = one(sequence, dead(10), outage, dead(40), duration="60 s")
    assert [at(result, CAP, t) for t in (19, 20, 49, 50)] == [100, 60, 60, 100]
    assert [(e.time, e.reason) for e in logged(result, "holding whatever", "one")] == [
        (time, "no good reading of A.power.utility_ok") for time in (10, 40)
    ]
    assert [e.time for e in logged(result, "back in control", "one")] == [20, 50]


def test_it_beats_a_built_in_controller_and_hands_back_without_a_bump():
    slow = {"when": between(10, 60), "write": {"A.pump*.speed_setpoint": "60%"}}
    result = one(slow, duration="4 min", record=[SPEED])
    assert acts(result)[0] == (10, "set speed_setpoint to 60%, over pump_pressure")
    usual, first = at(result, SPEED, 0), at(result, SPEED, 60)
    assert at(result, SPEED, 59) == 60 and abs(first - 60) < 0.5 * abs(usual - 60)
    assert at(result, SPEED, 240) == pytest.approx(usual, abs=0.5)


@pytest.mark.parametrize(("priority", "held"), [("automatic", 18), ("safety", 22)])
def test_an_operator_beats_it_unless_it_is_a_safety(priority, held):
    write = {"at": "10 s", "for": "10 s", "do": "write", "target": SETPOINT, "value": "18 degC"}
    sequence = {"write": {SETPOINT: "22 degC"}, "priority": priority}
    result = one(sequence, write, duration="30 s", record=[SETPOINT])
    assert [at(result, SETPOINT, t) for t in (9, 15, 25)] == [22, held, 22]
    said = [(e.time, e.reason) for e in result.outcome.log if e.source == "one"][1:]
    overruled = [(10, "an operator holds it at 18 °C"), (20, "nothing overrules it")]
    assert said == overruled * (priority == "automatic")


@pytest.mark.parametrize("priority", ["automatic", "safety"])
def test_its_cap_never_raises_the_throttles(priority):
    throttle = {"controllers.throttle.chiller_loss_cap": "40%"}
    result = one({"write": CAPS, "priority": priority}, LOSE_CHILLERS, set=throttle)
    assert (at(result, CAP, 59), series(result, CAP)[66:].max()) == (60, 40)


def test_of_two_sequences_the_loser_says_so():
    sequences = {name: {"write": {SETPOINT: f"{t} degC"}} for name, t in (("b", 21), ("a", 19))}
    result = run(sequences=sequences, duration="2 s", record=[SETPOINT])
    assert at(result, SETPOINT, 2) == 21
    assert [e.reason for e in logged(result, "is overruled", "a")] == ["b holds it at 21 °C"]


def test_the_loop_follows_the_textbook_and_does_not_wind_up():
    loop = {"measure": SIGNAL, "setpoint": 10, "output": SETPOINT, "action": "direct"}
    loop |= {"gain": "0.5 K", "integral_time": "20 s", "max": "25 degC"}
    events = signal((0, 10), (10, 12), (300, 9))
    result = one(
        {"when": "site.clock.time > 0 s", "pi": loop}, *events, duration="310 s", record=[SETPOINT]
    )
    # 20 °C + gain × (error + its integral ÷ the integral time), where a scan counts from its start.
    assert [at(result, SETPOINT, t) for t in (9, 29)] == pytest.approx([20, 20 + 0.5 * (2 + 2)])
    assert at(result, SETPOINT, 299) == 25
    assert at(result, SETPOINT, 300) == pytest.approx(25 - 0.5 * (3 + 1 / 20))


def test_the_loop_holds_its_set_point_and_never_bumps():
    hand = {"at": "200 s", "for": "30 s", "do": "write", "target": "A.pump*.speed_setpoint"}
    dead = {"at": "240 s", "for": "20 s", "do": "sensor_fault", "target": "A.primary.dp"}
    result = one(
        {"when": "site.clock.time >= 10 s", "pi": DP_LOOP},
        *(hand | {"value": "65%"}, dead | {"kind": "dead"}),
        duration="450 s",
        record=[SPEED, "A.primary.dp"],
    )
    assert abs(at(result, "A.primary.dp", 0) - 150) > 20
    assert [at(result, "A.primary.dp", t) for t in (199, 450)] == pytest.approx([150] * 2, abs=0.5)
    jumps = np.abs(np.diff(series(result, SPEED)))
    assert np.flatnonzero(jumps > 2).tolist() == [199]  # the operator's
    assert not jumps[239:259].any() and jumps[259] > 0


@pytest.mark.parametrize(
    "sequence",
    [
        {"when": f"{SIGNAL} == 1", "for": "40 min"},
        {"when": "site.clock.time > 40 min and site.clock.time < 200 min"},
        {"write": {"A.pump*.enable": "elapsed < 40 min"}},
    ],
)
def test_a_run_is_not_settled_while_it_has_something_to_do(sequence):
    stop = {"write": {"A.pump*.enable": "off"}, "scan": "30 s"} | sequence
    outcome = decided(*signal((5, 1)), sequences={"stop": stop}, duration="1 min")
    assert outcome.final.metrics["first_limit_s"] > 2400 and not outcome.passed


def test_one_that_has_nothing_more_to_do_lets_it_settle():
    sequences = {"shed": SHED, "dp": {"pi": DP_LOOP}}
    sequences["pulse"] = {"when": between(0, 5), "until": "elapsed > 20 s", "description": "Logs"}
    assert decided(sequences=sequences, duration="1 min").passed


def test_a_loop_that_is_creeping_is_pending():
    creeping = DP_LOOP | {"integral_time": "30 min"}
    ensemble = Ensemble([case(sequences={"dp": {"when": "site.clock.time > 0 s", "pi": creeping}})])
    ensemble.advance(130)
    pending = ensemble.sequences[0].pending(130)
    assert pending["the sequence dp is still moving its loop's output"].all()
    assert not pending["the sequence dp is about to act"].any()


BUSY = {
    "shed": SHED | {"let": {"low": "95%"}, "when": "A.tank01.charge < low", "for": "20 s"},
    "dp": {"when": "site.clock.time > 30 s", "pi": DP_LOOP},
    "warm": {
        "when": between(70, 90),
        "write": {SETPOINT: f"initial({SETPOINT}) + elapsed * 0.1 K/s"},
        "release_rate": "3 K/min",
    },
}


def test_members_with_their_own_numbers_do_as_they_would_alone():
    changes = [
        {},
        {"sequences.shed.let.low": "98%", "sequences.dp.pi.setpoint": "90 kPa"},
        {"sequences.shed.for": "1 s", "sequences.warm.when": between(5, 20)},
    ]
    two = {"buildings": ["A", "B"]}
    cases = [case(LOSE_CHILLERS, sequences=BUSY, set=two | each) for each in changes]
    assert len(set(map(shape, cases))) == 1
    assert shape(case(sequences=BUSY, set=two | {"sequences.dp.enabled": False})) != shape(cases[0])
    together = Ensemble(cases)
    together.advance(150)
    for member in range(3):
        alone = together.alone(member)
        alone.advance(150)
        np.testing.assert_array_equal(every_point(alone)[0], every_point(together)[member])
        ours = [e[1:] for e in together.log.entries if e.plant // 2 == member]
        assert ours == [e[1:] for e in alone.log.entries]
    assert len({e.time for e in together.log.entries if e.source == "shed"}) == 3


@pytest.fixture
def busy(tmp_path):
    scenario = {"site": "row", "duration": "150 s", "events": [LOSE_CHILLERS], "sequences": BUSY}
    (tmp_path / "busy.yaml").write_text(dump_yaml(scenario))
    return tmp_path / "busy.yaml"


def test_it_survives_a_fork_a_save_and_the_run_folder(busy, tmp_path):
    first = twin.Simulation(busy)
    first.step(110)  # one is timing, one is in its loop, and one is on its way back
    assert first.read(CAP) == 100 and first.read("A.tank01.charge") < 95
    assert 20 < first.read(SETPOINT) < 21
    first.save(tmp_path / "saved")
    others = [first.fork(), twin.Simulation.resume(tmp_path / "saved")]
    for each in (*others, first):
        each.step(40)
    first.result().save(tmp_path / "run")
    others.append(twin.Simulation(tmp_path / "run"))
    others[-1].step(150)
    assert first.read(CAP) == 60
    for other in others:
        np.testing.assert_array_equal(every_point(other._ensemble), every_point(first._ensemble))
        assert other._ensemble.log.entries == first._ensemble.log.entries


def test_it_survives_a_servers_restart_and_is_reset_by_its_switch(tmp_path):
    latched = case(LOSE_CHILLERS, sequences=BUSY, set={"sequences.shed.latch": True})
    steady, restarted = LivePlant(latched), LivePlant(latched, tmp_path)
    for time in (80, 110, 150):
        while steady.time < time:
            steady.advance(time), restarted.advance(time)
        asyncio.run(restarted.close())
        folder.check(tmp_path, latched, False)
        restarted = LivePlant(latched, tmp_path)
    ours, theirs = (live.engine.ensemble for live in (restarted, steady))
    np.testing.assert_array_equal(every_point(ours), every_point(theirs))
    logs = (live.journal.log(0, 500) for live in (restarted, steady))
    ours, theirs = ([(e["time"], e["action"]) for e in log if e["source"] in BUSY] for log in logs)
    assert ours == theirs and len(ours) == 4
    asyncio.run(restarted.close())
    caps = steady.engine.table.points.blocks["rack.power_cap"]
    assert (steady.engine.table.true(caps) == 60).all()
    steady.engine.apply({"do": "controller", "name": "shed", "on": False})
    assert (steady.engine.table.true(caps) == 100).all()


def test_a_scenario_adds_to_a_sites_and_amends_them(tmp_path):
    (tmp_path / "site.yaml").write_text(
        "extends: row\nsequences:\n"
        "  shed: {when: A.tank01.charge < 40%, for: 10 s, write: {A*.rack.power_cap: 60%}}\n"
        "  other: {write: {A.chiller01.setpoint: 19 degC}}\n"
    )
    changes = {"shed": {"write": {"A*.rack.power_cap": None, CAP: "50%"}}, "new": SHED}
    settings = {"sequences.shed.for": "30s", "sequences.other.enabled": False}
    shed, new = case(site=tmp_path / "site.yaml", sequences=changes, set=settings).site.sequences
    assert (shed.delay, [*shed.outputs.values()], new.name) == (30, [CAP], "new")
    assert shed.terms["when"].text == "A.tank01.charge < 40%"


def test_a_study_varies_its_keys(busy):
    vary = {"sequences.shed.for": ["1 s", "30 s"], "sequences.shed.let.low": ["99%", "97%"]}
    times = twin.sweep(busy, vary, workers=1)["first_throttle_s"].to_numpy().reshape(2, 2)
    assert (times[1] - times[0] == 29).all() and (times[:, 1] > times[:, 0]).all()
    scenario = read_scenario(busy)
    assert declared(scenario, "sequences.shed.for").dimension is TIME
    for name, text in {"shed.let.low": "10%..90%", "dp.pi.setpoint": "1..2 bar"}.items():
        assert read_range(name, text, declared(scenario, f"sequences.{name}")).high in (90, 2)


def test_the_manuals_examples_are_valid(tmp_path):
    page = (EXAMPLES.parents[1] / "docs/controllers.md").read_text(encoding="utf-8")
    first, *others = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    for text in (first, *(f"extends: outage\n{each}" for each in others)):
        (tmp_path / "example.yaml").write_text(text)
        assert read_scenario(tmp_path / "example.yaml", "row").case().site.sequences


def test_contingency_sees_what_it_reads_and_writes():
    def classes(**keys):
        start = Ensemble([case(**keys)])
        read = {(m.kind, m.sensor): names for m, names in sensor_modes(start).items()}
        return len(Symmetry(start).equivalence_classes("rack")), read.get(("rack", "outlet_temp"))

    hot = {"when": "A013.rack.outlet_temp > 60 degC", "write": {"A016.rack.power_cap": "50%"}}
    plain, marked = classes(), classes(sequences={"hot": hot})
    assert (plain[1], marked[1]) == (None, {"A013.rack"}) and marked[0] >= plain[0] + 2


PROCESSES = {
    "linear": lambda u: 30 - 0.5 * u,
    "weak": lambda u: 15.1 - 0.003 * u,
    "square": lambda u: 30 - 0.01 * u**2,
    "flat, then steep": lambda u: 15 - 10 * np.tanh((u - 41.3) / 0.5),
    "out of reach": lambda u: 90 - 0.5 * u,
    "there already": lambda u: 15 + 0 * u,
}


def waiting(*sequences):
    """A runner that has yet to scan, with a member for each of these sequences."""
    ensemble = Ensemble([case(sequences={"one": each}) for each in sequences])
    (runner,) = ensemble.sequences
    runner.switch(False)
    runner.__init__([each.site.sequences[0] for each in ensemble.cases], ensemble.sensors, {})
    return ensemble, runner


def test_the_start_finds_a_loops_output_on_any_static_process():
    loop = {"measure": "site.weather.dry_bulb", "setpoint": "15 degC", "output": SETPOINT}
    loop |= {"action": "direct", "gain": "2 K / 1 K", "integral_time": "1 min", "min": "5 degC"}
    ensemble, runner = waiting(*[{"for": "1 h", "pi": loop}] * len(PROCESSES))
    rounds, outputs = np.zeros(len(PROCESSES)), []
    for _ in range(30):
        outputs.append(ensemble.plant.chillers.setpoint[:, 0].copy())
        values = [f(u) for f, u in zip(PROCESSES.values(), outputs[-1], strict=True)]
        ensemble.plant.outdoors.dry_bulb = np.array(values)[:, None]
        rounds += (moved := runner.shape_start()[:, 0])
        assert (ensemble.plant.chillers.setpoint[:, 0] == outputs[-1])[~moved].all()
    assert not moved.any() and rounds.max() < 20 and rounds[0] < 7
    assert outputs[-1] == pytest.approx([30, 100 / 3, 1500**0.5, 41.3, 50, 20], abs=1e-3)

    ensemble.table.adopt_defaults()
    ensemble.sensors.set_state({})  # the lags start from the true values
    ensemble.log.entries.clear()
    runner.scan(0.0)
    assert ensemble.plant.chillers.setpoint[:, 0] == pytest.approx(outputs[-1], abs=1e-6)
    assert [e.action[:17] for e in ensemble.log.entries] == ["began to modulate"] * len(PROCESSES)
    runner.switch(False)
    assert (ensemble.plant.chillers.setpoint == 20).all()


def test_two_loops_that_disturb_each_other_both_come_to_rest():
    random = np.random.default_rng(0)
    gains, coupling = (
        10 ** random.uniform(-1, 1, (2, 200, 1)),
        random.uniform(-0.5, 0.5, (2, 200, 1)),
    )
    wanted, outputs = random.uniform(0.1, 0.9, (2, 2, 200, 1))
    tuning, searches = Tuning(*np.array([1.0, 0.01, 0.0, 1.0])), (Search(200), Search(200))
    for _ in range(60):
        errors = gains * (wanted - outputs + coupling * (wanted - outputs)[::-1])
        with np.errstate(all="ignore"):
            steps = zip(searches, outputs, errors, strict=True)
            outputs = np.array([s.step(tuning, u, e, np.ones(1)) for s, u, e in steps])
    np.testing.assert_allclose(outputs, wanted, atol=1e-4)


def test_one_that_undoes_its_own_condition_starts_inactive():
    hot = {"when": "site.weather.dry_bulb > 30 degC", "write": {SETPOINT: "10 degC"}}
    ensemble, runner = waiting(
        *(hot | {"until": f"site.weather.dry_bulb < {t} degC"} for t in (28, 20))
    )
    for _ in range(6):
        ensemble.plant.outdoors.dry_bulb = 15 + ensemble.plant.chillers.setpoint[:, :1]
        moved = runner.shape_start()
    assert not moved.any() and ensemble.plant.chillers.setpoint[:, 0].tolist() == [20, 10]
