import os
import signal
import sys
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import scenarios.engine.ensemble  # noqa: F401  (it brings every kernel)
from plant.solver import machine_code
from twin.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would every program that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.pop("TWIN_NOTIFY", None)  # or the tests would page someone


def pytest_sessionstart():
    """So that no test waits for the compiler, or sees its notice."""
    machine_code.addresses()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, since the tests of servers spend much of their time waiting."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture(scope="session", autouse=True)
def _own_data_folder(tmp_path_factory):
    """Where a shadow keeps its history by default."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs `twin` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    # What it prints must not depend on how busy the machine is.
    monkeypatch.setattr("twin.cli.options.LINE_EVERY", float("inf"))

    def twin(*arguments):
        monkeypatch.setattr(sys, "argv", ["twin", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        return SimpleNamespace(code=stop.value.code, out=printed.out, err=printed.err)

    return twin
