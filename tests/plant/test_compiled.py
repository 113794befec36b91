"""Kernels give what numpy would, and what is kept on disk is never stale."""

import importlib
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from plant import compiled, kernel_cache
from plant.arrays import mix, sum_last
from scenarios.engine.ensemble import Ensemble
from tests.cases import OUTAGE, THREE_ROWS, case

MODEL = """
import gains
from plant.compiled import Out, Units, each_plant, each_unit

@each_unit
def scaled(value: float) -> float:
    return gains.gain(value)

@each_plant
def first(values: Units, /, found: Out) -> None:
    found[0] = gains.gain(values[0])
"""
GAINS = """
from plant.compiled import formula

GAIN = {}

@formula
def gain(value):
    return value {} GAIN
"""


@pytest.mark.parametrize(
    "flow",
    [
        np.arange(12.0).reshape(3, 4),
        np.arange(12.0).reshape(4, 3).T,
        np.arange(12).reshape(3, 4),
        np.arange(3.0)[:, None],
        np.arange(24.0).reshape(2, 3, 4),
        np.broadcast_to(2.0, (3, 4)),
        np.nan,
    ],
    ids=["usual", "strided", "whole numbers", "column", "in time", "read-only", "number"],
)
def test_a_kernel_broadcasts_as_numpy_does(flow):
    temp, other, other_flow = np.random.default_rng(0).uniform(1, 30, (3, 3, 4))
    expected = (temp * flow + other * other_flow) / (flow + other_flow)
    np.testing.assert_allclose(mix(temp, flow, other, other_flow), expected, rtol=1e-11)


def test_a_kernel_refuses_arrays_that_do_not_fit():
    with pytest.raises(ValueError, match="shape mismatch"):
        mix(np.ones((3, 4)), np.ones((3, 2)), np.ones((3, 4)), np.ones((3, 4)))


def test_a_result_does_not_depend_on_its_place_in_an_array():
    arrays = np.random.default_rng(1).uniform(1, 30, (4, 2, 37))
    alone = [mix(*arrays[:, 1:, unit : unit + 1].copy()).item() for unit in range(37)]
    assert mix(*arrays)[1].tolist() == alone
    assert sum_last(arrays)[3, 1] == sum_last(arrays[3, 1])


@pytest.mark.parametrize("layout", [{}, {"cdus.model": "coolit_2000", "air.loop": "own"}])
def test_a_run_hands_its_kernels_arrays_that_need_no_copy(layout, monkeypatch):
    cases = [case(OUTAGE | {"at": at}, set=THREE_ROWS | layout) for at in ("2.5 s", "4 s")]
    ensemble = Ensemble(cases)
    monkeypatch.setattr(compiled, "_broadcast", lambda loop, *_: pytest.fail(str(loop)))
    ensemble.advance(40)


def test_after_compile_all_no_run_waits_for_a_kernel(monkeypatch):
    compiled.compile_all()
    monkeypatch.setattr(kernel_cache, "build", lambda *given: pytest.fail(str(given)))
    ensemble = Ensemble([case(OUTAGE | {"at": "1 s"}, set={"cdus.model": "coolit_2000"})])
    ensemble.advance(5)
    assert all(each.cache_info().currsize for each in compiled._COMPILERS)


@pytest.fixture
def model(tmp_path, monkeypatch):
    """Imports two kernels anew, as another process would, and gives what they make of 10."""
    (tmp_path / "model.py").write_text(MODEL)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def answers(gain, sign, *folders):
        (tmp_path / "gains.py").write_text(GAINS.format(gain, sign))
        monkeypatch.setattr(kernel_cache, "_folders", lambda: folders)
        importlib.invalidate_caches()
        found, ten = importlib.import_module("model"), np.full((1, 1), 10.0)
        try:
            return {found.scaled(ten).item(), found.first(ten).item()}
        finally:
            del sys.modules["model"], sys.modules["gains"]

    return answers


def stored(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.nbc")}


def test_a_kernel_is_compiled_again_only_when_what_it_uses_has_changed(model, tmp_path):
    assert model(2, "*", tmp_path / "cache") == {20}
    before = stored(tmp_path)
    assert model(2, "*", tmp_path / "cache") == {20}
    assert stored(tmp_path) == before != {}
    assert model(3, "*", tmp_path / "cache") == {30}
    assert model(3, "+", tmp_path / "cache") == {13}


def test_a_cache_that_is_damaged_or_cannot_be_written_is_passed_over(model, tmp_path):
    nowhere, cache = tmp_path / "model.py" / "cache", tmp_path / "cache"
    assert model(2, "*", nowhere, cache) == {20}
    assert stored(cache)
    for path in stored(cache):
        path.write_bytes(path.read_bytes()[:100])
    assert model(2, "*", nowhere, cache) == {20}


@pytest.mark.long
def test_processes_that_compile_at_once_leave_a_cache_that_loads(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "gains.py").write_text(GAINS.format(2, "*"))
    # Numba numbers what it compiles, so a different order gives different symbols.
    script = (
        f"import sys; sys.path.append({str(Path(compiled.__file__).parents[1])!r}); "
        "import pathlib, numpy, model, plant.kernel_cache as cache; "
        "cache._folders = lambda: [pathlib.Path('cache').resolve()]; "
        "print([f(numpy.ones((1, 1))).item() for f in (model.scaled, model.first)[::{}]])"
    )
    for _ in ("cold", "warm"):
        commands = [[sys.executable, "-c", script.format(order)] for order in (1, -1, 1, -1)]
        started = [subprocess.Popen(c, cwd=tmp_path, stdout=subprocess.PIPE) for c in commands]
        assert [each.communicate()[0].strip() for each in started] == [b"[2.0, 2.0]"] * 4
