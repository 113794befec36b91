"""A server that must first compile the models does so before it says that it is serving."""

import shutil
import socket
from types import SimpleNamespace

import pytest

import twin
from plant.solver import machine_code
from tests.twin.served import free_port, started
from tests.twin.shadow.shadowed import write_map


@pytest.mark.skipif(machine_code.INTERPRETED, reason="nothing is compiled")
@pytest.mark.parametrize("command", ["serve", "shadow", "control"])
def test_it_has_compiled_and_answers_once_it_is_announced(command, tmp_path):
    # The cache lacks only one small module, which keeps the test short.
    twin.Simulation("row")
    cache, missing = tmp_path / "ridethrough", "plant.solver.data.*.o"
    shutil.copytree(machine_code._folder(), cache, ignore=shutil.ignore_patterns(missing))
    absent = SimpleNamespace(ports={"bacnet": free_port(socket.SOCK_DGRAM)})
    flags = ("--map", write_map(tmp_path / "map.csv", absent))
    flags = ("--bacnet", "off", "--modbus", "off") if command == "serve" else flags
    env = {"NUMBA_CACHE_DIR": str(tmp_path)}
    with started(command, "row", "--http", 0, *flags, env=env) as server:
        assert list(cache.glob(missing))
        assert server.get("/api/clock")
