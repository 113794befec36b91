"""replay.npz, against the recorder of points.csv."""

import numpy as np
import pytest

import twin
from scenarios.results import floor_record
from scenarios.results.run import run_case
from tests.cases import case, logged

LEAK = {"at": "101 s", "do": "leak", "target": "B013", "rate": "2 L/min"}


def leaking(site="row"):
    changes = {"buildings": ["A", "B"]}
    return run_case(case(LEAK, site=site, duration="1213 s", set=changes, record=["*"]))


def agrees(run):
    points, table, record = run.outcome.case.site.points, run.recording, run.floor
    rows, columns = (
        np.searchsorted(table.time, record.time),
        {n: i for i, n in enumerate(table.names)},
    )
    keys = [key for key in record.blocks if key in points.blocks]
    assert {"rack.inlet_temp", "valve.position", "aisle.noise", "cdu.flow"} <= set(keys)
    for key in keys:
        true = table.values[rows][:, [columns[name] for name in points.blocks[key].names()]]
        np.testing.assert_allclose(record[key].reshape(true.shape), true, 1e-5, 1e-7, err_msg=key)


@pytest.mark.parametrize("site", ["row", pytest.param("pod", marks=pytest.mark.long)])
def test_it_holds_true_values_by_the_clock_and_at_each_thing_logged(site):
    run = leaking(site)
    agrees(run)
    times = set(run.floor.time)
    assert {*range(0, 1213, 5), 1213} <= times
    assert len(times) < 260
    (off,) = logged(run, "powered off")
    assert off.time % 5
    assert off.time in times


def test_over_its_bound_it_is_thinned_and_stays_true(monkeypatch):
    monkeypatch.setattr(floor_record, "MOST_VALUES", 3000)
    run = leaking()
    agrees(run)
    assert sum(samples.size for samples, _ in run.floor.blocks.values()) <= 3000
    assert (run.floor.time[0], run.floor.time[-1]) == (0, 1213)
    assert 3 < len(run.floor.time) < 125


def test_a_run_without_one_removes_that_of_the_last(tmp_path):
    twin.run("pump-failure", "row", set={"duration": "5 s"}, out=tmp_path)
    with np.load(tmp_path / "replay.npz") as stored:
        assert stored["rack.power"][stored["rack.power@"]].shape == (6, 1, 8)
    simulation = twin.Simulation("row")
    simulation.step(5)
    simulation.result().save(tmp_path)
    assert not (tmp_path / "replay.npz").exists()
