"""The process behind studies, the shadow and the renderer."""

import asyncio
import contextlib
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from scenarios.worker import Stopped, Worker
from twin.shadow import worker as shadow

# As users write them: with no main guard.
SCRIPT = """
from scenarios.worker import Worker
print("begun", flush=True)
idle, busy = Worker(), Worker()
idle.call(int)
busy.call(exec, "import time; print('busy'); time.sleep(600)")
"""


@pytest.fixture
def worker():
    with contextlib.closing(Worker()) as started:
        yield started


def test_it_keeps_what_it_holds_and_its_printing_is_no_answer(capfd):
    with contextlib.closing(Worker()) as worker:
        worker.hold(list, "ab")
        worker.call(list.append, "c")
        assert worker.call(print) is None
        assert worker.call(len) == 3
    assert capfd.readouterr() == ("", "['a', 'b', 'c']\n")


def test_it_runs_no_file_of_the_current_folder(tmp_path, monkeypatch):
    for name in ("pickle", "signal", "threading", "scenarios"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(filter(os.path.isabs, sys.path)))
    with contextlib.closing(Worker()) as worker:
        assert worker.call(os.getcwd) == str(tmp_path)


def test_one_that_dies_halfway_through_an_answer_is_not_waited_for(worker):
    half = "w._answers.write(w.pickle.dumps(bytes(999))[:500]); w._answers.flush(); w.os._exit(7)"
    with pytest.raises(Stopped):
        worker.call(exec, f"import scenarios.worker as w; {half}")
    assert worker.process.returncode == 7


def test_progress_is_heard_during_a_call_and_forgotten_after_it(worker, monkeypatch):
    heard = []
    monkeypatch.setattr(Worker, "__setattr__", lambda _, *change: heard.append(change))
    worker.call(exec, "from scenarios.worker import report; report(1.5)")
    assert heard == [("progress", 1.5), ("progress", 0)]


def test_the_shadow_ends_one_that_hangs(monkeypatch):
    async def hang():
        async with shadow.worker(float, 600) as held:
            monkeypatch.setattr(shadow, "_PATIENCE", 0.01)
            await held.call(time.sleep)

    before = psutil.Process().children()
    with pytest.raises(Stopped):
        asyncio.run(hang())
    assert set(psutil.Process().children()) <= set(before)


def test_a_script_is_run_once_and_when_it_is_killed_leaves_no_worker(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen([sys.executable, tmp_path / "script.py"], **pipes) as script:
        try:
            assert script.stderr.readline() == "busy\n"
            assert len(script.children()) == 2
        finally:
            script.send_signal(signal.SIGKILL)
        # The workers hold stderr too, so it ends only when they have.
        assert script.communicate(timeout=120) == ("begun\n", "")
