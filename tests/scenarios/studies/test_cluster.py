"""Studies on a real Dask cluster, whose workers are separate processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from scenarios.studies import cluster
from tests.studies import write_quick
from tests.weather_files import write_epw

LOOPBACK = "127.0.0.1"


@contextmanager
def dask_cluster(workers, folder):
    from distributed import Client, LocalCluster

    # Given as its own option, the scheduler's page would be served on every interface.
    page = {"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    (folder / "elsewhere").mkdir()
    with LocalCluster(n_workers=0, host=LOOPBACK, scheduler_kwargs=page) as local:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local.scheduler_address]
        command += ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads", "1", "--local-directory", "."]
        environment = os.environ | {"MEDDLE_IN": str(folder), "TMPDIR": str(folder / "elsewhere")}
        processes = [
            subprocess.Popen(command, cwd=folder / "elsewhere", env=environment)
            for _ in range(workers)
        ]
        try:
            with Client(local, set_as_default=False) as client:
                if workers:
                    client.wait_for_workers(workers, 180)
            yield local.scheduler_address, processes
        finally:
            for process in processes:
                process.kill()
                process.wait()


def test_with_a_worker_killed_halfway_the_table_is_that_of_one_core(cli, tmp_path, monkeypatch):
    write_quick(tmp_path)
    write_epw(tmp_path / "city.epw")
    sweep = ["sweep", "quick.yaml", "--allow-code", "--set", "duration=2 min"]
    sweep += ["--set", "weather.file=city.epw", "--set", "controllers.m.class=meddler.py:Meddler"]
    sweep += ["--vary", "tanks.volume=0.3,1,2,4 m3", "--vary", "tanks.count=1,2"]
    assert cli(*sweep, "--workers", 1, "--out", "one").code == 0

    Path("doomed").touch()  # the first worker to get halfway through a batch is killed
    with dask_cluster(2, tmp_path) as (address, workers):
        done = cli(*sweep, "--scheduler", address, "--out", "many")
        assert done.code == 0
        assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]

        monkeypatch.setattr(cluster, "release", lambda: "0.0.1")
        refused = cli(*sweep, "--scheduler", address, "--out", "other")
    table = Path("many/sweep.csv").read_bytes()
    assert table == Path("one/sweep.csv").read_bytes()
    assert len({line.split(b",", 2)[2] for line in table.splitlines()}) > 5
    for worker in workers:
        assert "elsewhere" in Path(f"ran-{worker.pid}").read_text()  # a copy, and not our file
    assert refused.code == 2
    assert "and this is 0.0.1" in refused.err
    assert not Path("other").exists()


def test_a_cluster_that_is_not_there_is_bad_input(cli, tmp_path, monkeypatch):
    write_quick(tmp_path)
    monkeypatch.setattr(cluster, "_TIMEOUT", 1.0)

    def said(address, *more):
        done = cli("sweep", "quick.yaml", "--vary", "seed=1,2", "--scheduler", address, *more)
        assert done.code == 2
        return done.err

    with socket.socket() as deaf:
        deaf.bind((LOOPBACK, 0))
        address = f"tcp://{LOOPBACK}:{deaf.getsockname()[1]}"
        assert "no Dask scheduler answers" in said(address)
        assert "has its own workers" in said(address, "--workers", 2)
        assert "no address" in said(" ")
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert 'pip install ".[dask]"' in said(address)


@pytest.mark.long
def test_a_cluster_without_workers_is_said_to_have_none(cli, tmp_path, monkeypatch):
    write_quick(tmp_path)
    monkeypatch.setattr(cluster, "_TIMEOUT", 9.0)
    with dask_cluster(0, tmp_path) as (address, _):
        done = cli("sweep", "quick.yaml", "--vary", "seed=1,2", "--scheduler", address)
    assert done.code == 2
    assert "the cluster has no workers" in done.err
