"""Records, the calls that a graph gives, and the cache of compiled kernels."""

import copy
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plant.base.kernels import KERNELS
from plant.solver import model
from plant.standard import assembly
from scenarios.engine.ensemble import Ensemble, shape
from tests.cases import OUTAGE, THREE_ROWS, case, every_point

ROOT = Path(__file__).parents[3]
LAYOUTS = [
    {"primary.ring": True, "dry_coolers.capacity": "100 kW"},
    {"cdus.model": "coolit_2000", "air.loop": "own", "chillers.kind": "water_cooled"},
]


def test_every_kernel_has_units_to_work_on_in_some_plant():
    """A role that is misspelt would leave its kernel out without a word."""
    used = set()
    for layout in LAYOUTS:
        used |= Ensemble([case(set=THREE_ROWS | layout)]).plant.data.model.spans.keys()
    unused = [each.function.__name__ for each in KERNELS if each.stage and each not in used]
    assert unused == ["hold_boundary"]  # a whole plant has no source


def test_every_point_is_a_field_at_its_address():
    for layout in LAYOUTS:
        ensemble = Ensemble([case(OUTAGE | {"at": "1 s"}, set=layout | {"buildings": "A,B"})])
        ensemble.advance(40)
        for block in ensemble.table.points.blocks.values():
            values, (offset, stride, is_flag) = (
                ensemble.table.raw(block),
                ensemble.table.address(block),
            )
            buffer, kind = ensemble.plant.data.buffer, bool if is_flag else float
            found = np.ndarray(values.size, kind, buffer, offset, stride)
            assert found.tolist() == values.ravel().tolist(), block.key


def test_what_is_read_keeps_its_values_and_cannot_be_changed_by_mistake():
    ensemble = Ensemble([case(OUTAGE | {"at": "1 s"})])
    racks, charge = ensemble.plant.racks, ensemble.plant.tanks.charge
    ensemble.advance(60)
    assert charge.item() == pytest.approx(1) and ensemble.plant.tanks.charge.item() < 0.95
    for array in (racks.load, racks.p.power):
        with pytest.raises(ValueError, match="read-only"):
            array[0, 0] = 0.0
    with pytest.raises(AttributeError, match="no field 'laod'"):
        racks.laod = racks.load


def test_a_value_that_is_not_a_number_passes_no_limit():
    ensemble = Ensemble([case()])
    ensemble.plant.racks.gpu_rise = np.nan
    ensemble.advance(1)
    assert ensemble.monitor.limits["gpu"].crossed_at.item() <= 1


def test_the_order_of_modules_within_a_stage_makes_no_difference(monkeypatch):
    leak = {"do": "leak", "target": "A011", "rate": "2 L/min", "where": "tray"}
    ends = []
    for way in (1, -1):
        modules = sorted({each.function.__module__ for each in KERNELS})[::way]
        monkeypatch.setattr(
            model, "_module_of", lambda k, m=modules: m.index(k.function.__module__)
        )
        monkeypatch.setattr(
            assembly, "_model", getattr(assembly._model, "__wrapped__", assembly._model)
        )
        runs = [Ensemble([case(OUTAGE | {"at": "5 s"}, leak, set=each)]) for each in LAYOUTS]
        for each in runs:
            each.advance(60)
        ends.append(np.hstack([every_point(each) for each in runs]))
    np.testing.assert_allclose(*ends, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("fork", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_a_copy_of_a_plant_has_a_buffer_of_its_own(fork):
    plant = Ensemble([case()]).plant
    other = fork(plant)
    other.racks.p.accepts_cap, other.power.utility_ok = other.racks.full(False), False
    for each in (plant, other):
        each.switch(1.0)
    assert (plant.chillers.running.any(), other.chillers.running.any()) == (True, False)
    assert [each.racks.views["p"]["accepts_cap"].any() for each in (plant, other)] == [True, False]


def test_members_that_are_wired_differently_are_not_stepped_together():
    cases = [case(set=changes) for changes in ({}, {"overrides.A.pump01.feed": "utility"})]
    assert shape(cases[0]) != shape(cases[1])
    with pytest.raises(ValueError, match=r"differ in pumps\.feed"):
        Ensemble(cases)


def test_a_log_that_is_busier_than_its_buffer_loses_nothing():
    """Each rack powers off at a moment of its own, and all within one step."""
    changes = {"layout.rows": 20, "chillers.capacity": "12 MW", "primary.volume": "200 m3"}
    one = case({"at": "1 s", "do": "write", "target": "*.rack.enable", "value": 0}, set=changes)
    ensemble = Ensemble([one])
    racks = ensemble.plant.racks
    racks.p.power_off_time = 0.1 + np.arange(160)[None] / 200
    ensemble.advance(2)
    off = [entry for entry in ensemble.log.entries if entry.action == "powered off"]
    assert [entry.time for entry in off] == pytest.approx(1 + racks.p.power_off_time[0])
    assert np.isfinite(every_point(ensemble)).all()


@pytest.mark.long
def test_processes_share_one_compile_and_a_damaged_cache_is_passed_over(tmp_path):
    script = "import twin; print(twin.Simulation('outage', 'row').read('A.it.power'))"

    def run(count):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
        options = {"cwd": ROOT, "env": environment, "stdout": subprocess.PIPE}
        started = [
            subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(count)
        ]
        return {float(each.communicate()[0]) for each in started}

    def stored():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    (power,) = run(3)
    before = stored()
    assert len(before) == len(KERNELS)
    assert run(2) == {power} and stored() == before
    for path in before:
        path.write_bytes(path.read_bytes()[:100])
    assert run(1) == {power}
