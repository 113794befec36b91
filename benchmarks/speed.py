"""Time the engine through `outage`, at 1 s steps, beside pandapipes (transient).

pandapipes needs older releases of pandas and scipy, so give it an environment of its own:

    python3 -m venv .venv/bench && .venv/bench/bin/pip install . -r benchmarks/requirements.txt
    .venv/bench/bin/python benchmarks/speed.py

It prints each figure beside its target, and exits 1 if one is missed. Two other things need no
pandapipes: `--profile` shows where the time goes, and `--command` times the whole of `twin run`.
"""

from __future__ import annotations

import argparse
import copy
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
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

from plant.base.kernels import Stage
from scenarios.case import read_scenario
from scenarios.engine.ensemble import Ensemble, recorded
from scenarios.studies.batches import members_at_once
from scenarios.studies.runner import Runner, Trial

DURATION, ROUNDS, SCAN = 2700, 5, 5
TURNS, PEER_STEPS = 15, 6
RACKS_PER_ROW, RACK_HEAT, RACK_FLOW = 8, 132e3, 2.0  # W and kg/s
# Memory counts as flat if ten times the work takes no more than this times as much.
FLAT = 1.25
MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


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


def tanks(members: int) -> list[dict[str, str]]:
    """Members that differ as in a sizing study: the smaller tanks run out, and racks throttle."""
    return [{"tanks.volume": f"{200 + 100 * n / members:.3f} m3"} for n in range(members)]


def outage(site: str) -> Ensemble:
    """With sensors, controllers, checks and the record, as `twin run` has it."""
    return recorded([read_scenario("outage", site).case(())], ())


def warm_up() -> None:
    """Load the kernels, or compile them, before anything is timed."""
    outage("row").advance(100)


def speeds(ensemble: Ensemble, peer_step: Callable[[], None]) -> tuple[float, float]:
    """Ours and the peer's simulated seconds per CPU second, over one whole outage.

    The two take turns many times, so that a machine whose speed wanders slows both alike.
    """
    ours = theirs = 0.0
    for turn in range(1, TURNS + 1):
        started = time.process_time()
        ensemble.advance(DURATION * turn / TURNS)
        between = time.process_time()
        for _ in range(PEER_STEPS):
            peer_step()
        ours, theirs = ours + between - started, theirs + time.process_time() - between
    return DURATION / ours, TURNS * PEER_STEPS / theirs


def study(members: int, duration: float) -> tuple[float, float]:
    """CPU seconds and peak MB of a study in this process, from its settings to its results."""
    warm_up()
    started = time.process_time()
    with Runner(read_scenario("outage"), workers=1) as runner:
        runner.run([Trial(each | {"duration": f"{duration} s"}) for each in tanks(members)])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - started, peak / MEGABYTE


def scaling(what: str, *sizes: tuple[int, float]) -> bool:
    """Compare a study with one ten times its size, each in a new process."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        (short, small), (long, large) = (pool.submit(study, *size).result() for size in sizes)
    found = f"{long / short:.1f} times the time ({short:.1f} to {long:.1f} s)"
    found += f", {small:.0f} to {large:.0f} MB"
    return judge(what, found, "12 times; flat", long <= 12 * short and large <= FLAT * small)


def judge(what: str, found: str, target: str, met: bool) -> bool:
    print(f"{what}: {found}. Target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def spread(values: list[float], digits: int = 0) -> str:
    middle, low, high = (f"{f(values):,.{digits}f}" for f in (statistics.median, min, max))
    return f"{middle} ({low} to {high})" if len(values) > 1 else middle


def targets() -> bool:
    """Print every figure. Returns whether all meet their targets."""
    # First, while this process is small: a child's peak memory starts from its parent's.
    batch = members_at_once(read_scenario("outage").case(()))
    met = [
        scaling(f"{batch} to {10 * batch} members", (batch, DURATION), (10 * batch, DURATION)),
        scaling("45 to 450 min, of 4 members", (4, DURATION), (4, 10 * DURATION)),
    ]
    warm_up()
    peer = peer_stepper(40)
    timed = [speeds(outage("hall"), peer) for _ in range(ROUNDS)]
    ours, theirs = map(list, zip(*timed, strict=True))
    ratios = [a / b for a, b in timed]
    found = f"{spread(ours)} times real time, pandapipes {spread(theirs)}: ratio {spread(ratios)}"
    met.append(judge("hall, on one core", found, "250", statistics.median(ratios) >= 250))
    ours = []
    for _ in range(ROUNDS):
        campus, started = outage("campus"), time.perf_counter()
        campus.advance(DURATION)
        ours.append(DURATION / (time.perf_counter() - started))
    found = f"{spread(ours)} times real time"
    return judge("campus, on all cores", found, "1000", statistics.median(ours) >= 1e3) and all(met)


def profile() -> None:
    """Time each stage of a step through an outage of `hall`, and what Python adds to that."""
    ensemble, started = outage("hall"), time.process_time()
    ensemble.advance(DURATION)
    whole, ensemble = (time.process_time() - started) / DURATION, outage("hall")
    seconds, times = defaultdict[str, float](float), range(50, DURATION, 50)
    for now in times:
        ensemble.advance(now)
        data = copy.deepcopy(ensemble).plant.data
        data.run(Stage.GAUGE, dt=1.0)  # to bring it into the processor's cache
        for stage in [*(s for s in Stage if s <= Stage.WATCH)] * SCAN + [Stage.CONTROL]:
            started = time.process_time()
            data.run(stage)
            seconds[stage.name] += (time.process_time() - started) / (SCAN * len(times))
    print(f"hall, one run: {1e6 * whole:.0f} µs a step. Each stage, less the call to it:")
    call = min(each for name, each in seconds.items() if name != Stage.CONTROL.name)
    seconds[Stage.CONTROL.name] += call * (1 - 1 / SCAN)
    for name, each in sorted(seconds.items(), key=lambda pair: -pair[1]):
        print(f"{1e6 * (each - call):6.1f} µs  {name}")


def whole_command(site: str) -> None:
    """`twin run outage`, with its start-up, what-if, report and replay."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(ROUNDS):
            started = time.perf_counter()
            command = [sys.executable, "-m", "twin", "run", "outage", "--site", site]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / MEGABYTE
    print(f"twin run outage on {site}: {spread(seconds, 1)} s, {peak:.0f} MB")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--profile", action="store_true", help="show where the time goes")
    parser.add_argument("--command", action="store_true", help="time the whole of twin run")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if asked.command:
        whole_command("hall")
        whole_command("campus")
    if asked.profile:
        warm_up()
        profile()
    return 0 if asked.command or asked.profile else int(not targets())


if __name__ == "__main__":
    sys.exit(main())
