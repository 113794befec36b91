"""Members do not touch each other, and state is a value."""

import numpy as np
import pytest

import twin
from scenarios.engine.ensemble import Ensemble
from scenarios.results.outcome import outcomes
from tests.cases import OUTAGE, THREE_ROWS, case, every_point
from tests.user_controllers import CapOnCharge, PlainCapOnCharge

NOISY = {"sensors.temperature_noise": "0.2 K", "sensors.pressure_noise": "1%"}
QUICK = {"chillers.restart_delay": "90 s", "tanks.volume": "3 m3"}


@pytest.mark.parametrize(
    "layout", [{}, {"buildings": ["A", "B"], "cdus.model": "coolit_2000", "primary.ring": True}]
)
def test_a_member_equals_the_same_case_run_alone(layout):
    def member(*events, seed=0, **changes):
        changes = {key.replace("__", "."): value for key, value in changes.items()}
        common = THREE_ROWS | NOISY | QUICK | layout
        return case(*events, duration="5 min", step="2 s", seed=seed, set=common | changes)

    cases = [
        member(),
        member(
            OUTAGE | {"at": "20.4 s", "target": "A"},
            {"at": "31.5 s", "do": "leak", "target": "A021", "rate": "3 L/min"},
            {"at": "99 s", "do": "demand_response", "by": "5%"},
            seed=7,
        ),
        member(OUTAGE, power__ups__runtime="11.1 s", controllers__throttle__enabled=False),
        member({"at": "33.3 s", "do": "fail", "target": "*.pump0[12]"}, racks__power="150 kW"),
        member(
            {"do": "load", "value": "40%"},
            {"at": "7.7 s", "do": "sensor_fault", "target": "*.dp", "kind": "dead"},
            {"at": "51 s", "do": "write", "target": "A02*.power_cap", "value": "20%", "for": "9 s"},
            controllers__staging__enabled=False,
            primary__volume="0.4 m3",
        ),
    ]
    together = Ensemble(cases, [CapOnCharge()])
    together.advance(300)
    for index, one in enumerate(cases):
        alone = Ensemble([one], [CapOnCharge()])
        alone.advance(300)
        ours, theirs = outcomes(together)[index], outcomes(alone)[0]
        assert every_point(together)[index] == pytest.approx(
            every_point(alone)[0], rel=1e-9, abs=1e-9
        )
        assert ours.metrics == pytest.approx(theirs.metrics, abs=1e-8)
        assert [entry[1:] for entry in ours.log] == [entry[1:] for entry in theirs.log]
    assert len(np.unique(every_point(together).round(3), axis=0)) == 5


def test_retired_members_stay_stopped_and_the_rest_go_on_as_they_would():
    feeds = [{}, {"air.feed": "generator"}, {"cdus.feed": "utility"}]
    cases = [case(OUTAGE | {"at": "5 s"}, set=THREE_ROWS | each) for each in feeds]
    together, fewer = Ensemble(cases), Ensemble(cases)
    for until, retired in ((10, [True, False, False]), (40, [True, False, True]), (90, None)):
        for ensemble in (together, fewer):
            ensemble.advance(until)
        if retired:
            fewer.loop.retire(np.array(retired), until)
    assert fewer.loop.clocks.now[:, 0].tolist() == [10, 90, 40]
    assert np.array_equal(every_point(fewer)[1], every_point(together)[1])


@pytest.mark.parametrize("kind", [CapOnCharge, PlainCapOnCharge])
@pytest.mark.parametrize("when", [0, 75, 201])
def test_a_fork_and_a_resumed_run_equal_an_unbroken_one(kind, when, tmp_path):
    (tmp_path / "trace.csv").write_text("time [s],load [%]\n0,80\n100,100\n300,70\n")

    def start():
        changes = NOISY | QUICK | {"overrides.A012.power": "100 kW"}
        simulation = twin.Simulation("outage", "row", set=changes, seed=3, controllers=[kind()])
        simulation.inject({"do": "load", "at": "5 s", "file": tmp_path / "trace.csv"})
        simulation.inject(
            {"do": "sensor_fault", "at": "70 s", "target": "A015.cdu.supply_temp", "for": "3 min"}
        )
        simulation.inject({"do": "leak", "at": "66 s", "target": "A017", "rate": "1 L/min"})
        simulation.write("A016.valve.flow_setpoint", "60 L/min")
        return simulation

    unbroken, first = start(), start()
    unbroken.step(330)
    first.step(when)
    first.save(tmp_path / "state.npz")
    others = [first.fork(), twin.Simulation.resume(tmp_path / "state.npz", controllers=[kind()])]
    first.write("*.valve.shutoff", 1)
    first.inject({"do": "fail", "target": "*"})
    first.step(20)

    expected = unbroken.result()
    assert expected.metrics["lost_gpu_hours"] > 0
    for other in others:
        other.step(330 - when)
        assert np.array_equal(other.read("*"), unbroken.read("*"))
        assert other.result().metrics == expected.metrics
        assert other.result().points.equals(expected.points)
        assert other.result().events.equals(expected.events)


def test_what_was_done_by_hand_survives_a_resume_and_a_repeat(tmp_path):
    simulation = twin.Simulation("row", step=5, set={"chillers.capacity": "350 kW"})
    simulation.inject({"do": "load", "value": "90%"})
    simulation.step(12)
    simulation.write("A01[12].rack.power_cap", 30)
    simulation.step(48)
    simulation.save(tmp_path / "state.npz")
    expected = simulation.result().metrics
    resumed = twin.Simulation.resume(tmp_path / "state.npz").result()
    resumed.save(tmp_path / "run")
    assert expected["start_shortfall_kw"] > 0
    assert resumed.metrics == expected
    assert twin.run(tmp_path / "run").metrics == pytest.approx(expected, abs=0.02)


def test_resume_refuses_a_damaged_file_and_other_controllers(tmp_path):
    path = tmp_path / "state.npz"
    twin.Simulation("row", controllers=[CapOnCharge()]).save(path)
    with pytest.raises(twin.InputError, match="saved with these controllers: CapOnCharge"):
        twin.Simulation.resume(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(twin.InputError, match="not a whole saved simulation"):
        twin.Simulation.resume(path)


def test_resume_refuses_a_data_file_that_has_changed(tmp_path):
    load, path = tmp_path / "load.csv", tmp_path / "state.npz"
    load.write_text("time,load\n0,50%\n600,60%\n")
    simulation = twin.Simulation("row", step=5)
    simulation.inject({"do": "load", "file": str(load)})
    simulation.save(path)
    assert twin.Simulation.resume(path).time == 0
    load.write_text("time,load\n0,50%\n600,90%\n")
    with pytest.raises(twin.InputError, match=r"load\.csv has changed"):
        twin.Simulation.resume(path)


def test_a_record_that_outgrows_its_limit_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr("scenarios.engine.recorder.MAX_VALUES", 5000)
    simulation = twin.Simulation("row")
    simulation.step(101)
    times = simulation.result().points.index
    assert list(times) == [*range(0, 101, 4), 101]


@pytest.mark.parametrize("layout", [{}, {"cdus.model": "coolit_2000", "air.loop": "own"}])
def test_a_member_that_waits_for_anothers_events_is_left_exactly_as_it_was(layout):
    """A step that changed an array in place could not be undone."""
    events = [
        OUTAGE | {"at": "5 s"},
        {"at": "3 s", "do": "leak", "target": "A021", "rate": "30 L/min"},
        {"at": "50 s", "do": "fail", "target": "A.pump0[12]"},
        {"do": "load", "shape": "training", "every": "20 s", "dip": "5 s"},
    ]
    noise = [{"at": f"{t + 0.4} s", "do": "weather", "dry_bulb": "30 degC"} for t in range(90)]
    changes = THREE_ROWS | layout | {"power.ups.runtime": "20 s"}
    alone = Ensemble([case(*events, set=changes)])
    together = Ensemble([case(*events, set=changes), case(*noise, set=changes)])
    alone.advance(90)
    together.advance(90)
    ours = together.get_state()
    for name, value in alone.get_state().items():
        if name != "time":
            np.testing.assert_array_equal(ours[name][:1], value, name)
