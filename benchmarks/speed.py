"""Time ridethrough beside pandapipes (transient) on the same number of racks, in one run.

pandapipes needs older releases of pandas and scipy, so give it an environment of its own:

    python3 -m venv .venv/bench && .venv/bench/bin/pip install . -r benchmarks/requirements.txt
    .venv/bench/bin/python benchmarks/speed.py

It exits 1 if the ratio at 320 racks is below the target.
"""

from __future__ import annotations

import itertools
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import twin

TARGET = 30
ROUNDS = 5
TURNS, PEER_STEPS = 15, 6
RACKS_PER_ROW, RACK_HEAT, RACK_FLOW = 8, 132e3, 2.0  # W and kg/s


def peer_network(rows: int) -> Any:
    """A direct-return ladder, with a flow control and a heat exchanger for each rack."""
    import pandapipes as pp

    net = pp.create_empty_network(fluid="water")

    def junction() -> int:
        return pp.create_junction(net, pn_bar=5, tfluid_k=293.15)

    supply, back = junction(), junction()
    pp.create_circ_pump_const_pressure(net, back, supply, 6, 3, t_flow_k=293.15)
    for _ in range(rows):
        row_supply, row_back = junction(), junction()
        size = 600 * (rows / 40) ** 0.5
        for start, end in ((supply, row_supply), (row_back, back)):
            pp.create_pipe_from_parameters(net, start, end, 0.011, size, k_mm=0.05)
        for _ in range(RACKS_PER_ROW):
            inlet = junction()
            pp.create_flow_control(net, row_supply, inlet, RACK_FLOW)
            pp.create_heat_exchanger(net, inlet, row_back, -RACK_HEAT, 40)
        supply, back = row_supply, row_back
    return net


def peer_stepper(rows: int) -> Callable[[], None]:
    """A function that takes pandapipes one second further."""
    import pandapipes as pp

    net, steps = peer_network(rows), itertools.count()

    def step() -> None:
        pp.pipeflow(
            net, mode="sequential", transient=True, dt=1.0, simulation_time_step=next(steps)
        )

    for _ in range(5):  # its compilation is not counted
        step()
    rise = net.res_heat_exchanger.t_outlet_k.iloc[0] - 293.15
    if abs(rise - RACK_HEAT / RACK_FLOW / 4182) > 0.5:
        raise RuntimeError(f"pandapipes did not solve the case: a rack's rise is {rise} K")
    return step


def speeds(site: str, peer_step: Callable[[], None]) -> tuple[float, float]:
    """Ours and the peer's simulated seconds per CPU second, over one whole outage.

    Ours runs with sensors, controllers, checks and recording. The two take turns many times, so
    that a machine whose speed wanders slows both alike.
    """
    simulation, ours, theirs = twin.Simulation("outage", site), 0.0, 0.0
    for _ in range(TURNS):
        started = time.process_time()
        simulation.step(2700 / TURNS)
        between = time.process_time()
        for _ in range(PEER_STEPS):
            peer_step()
        ours, theirs = ours + between - started, theirs + time.process_time() - between
    return simulation.time / ours, TURNS * PEER_STEPS / theirs


def whole_command(site: str, rounds: int) -> tuple[list[float], float]:
    """Seconds that `twin run outage` takes, each time, and its peak memory in MB."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            started = time.perf_counter()
            command = [sys.executable, "-m", "twin", "run", "outage", "--site", site]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e3)


def cpu_seconds(buildings: str) -> float:
    """The outage alone, on halls with these letters."""
    simulation = twin.Simulation("outage", set={"buildings": buildings})
    started = time.process_time()
    simulation.step("45 min")
    return time.process_time() - started


def spread(values: list[float], digits: int = 0) -> str:
    middle, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})"


def main() -> int:
    warnings.simplefilter("ignore")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    # First, while this process is small: a child's peak memory starts from its parent's.
    for site, rounds in (("hall", ROUNDS), ("campus", 3)):
        seconds, memory = whole_command(site, rounds)
        print(
            f"twin run outage on {site}, with its report: {spread(seconds, 1)} s, {memory:.0f} MB"
        )
    small, large = (cpu_seconds(letters) for letters in ("A,B", ",".join("ABCDEFGHIJKLMNOPQRST")))
    print(f"6,400 racks take {large / small:.1f} times as long as 640")
    print(f"Simulated seconds per CPU second; median (range) of {ROUNDS} rounds")
    ratios = []
    for site, rows in (("row", 1), ("hall", 40)):
        peer = peer_stepper(rows)
        ours, theirs = map(list, zip(*(speeds(site, peer) for _ in range(ROUNDS)), strict=True))
        ratios = [a / b for a, b in zip(ours, theirs, strict=True)]
        print(
            f"{rows * RACKS_PER_ROW:4} racks: ridethrough {spread(ours)}, "
            f"pandapipes {spread(theirs)}, ratio {spread(ratios)}"
        )
    return int(statistics.median(ratios) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
