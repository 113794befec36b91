"""Time a study of many outages on `hall`, and see how a study's cost grows.

    python benchmarks/studies.py [COUNT]    COUNT outages (1,000) of 45 minutes, on all cores
    python benchmarks/studies.py scaling    ten times the members, and the duration, on one core

Every outage has its own weather, load, tanks, restart delay, length and sensor noise. Each study
is a process of its own. Its time includes start-up and storing the results, and its memory is the
peak of the resident sizes of it and its workers, added up.
"""

from __future__ import annotations

import os
import platform
import random
import resource
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import psutil

SEED = 8


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    running: float
    """CPU seconds in the study's own process, without its start-up."""
    outcomes: str


def study(count: int, minutes: int, workers: int) -> None:
    """What the measured process does. No workers means the default."""
    from scenarios.case import read_scenario, settings_of
    from scenarios.studies.batches import run_cases
    from scenarios.studies.runner import Runner, Trial

    draw = random.Random(SEED)
    trials = [
        Trial(
            {
                "weather.dry_bulb": f"{draw.uniform(15, 42):.1f} degC",
                "tanks.volume": f"{draw.uniform(200, 300):.0f} m3",
                "chillers.restart_delay": f"{draw.randint(300, 720)} s",
                "events.1.for": f"{draw.randint(60, 1800)} s",
            },
            [{"do": "load", "value": f"{draw.randint(70, 100)}%"}],
            seed,
        )
        for seed in range(count)
    ]
    scenario, layers = read_scenario("outage"), settings_of({"duration": f"{minutes} min"}, "")
    if workers == 1:  # loading the compiled kernels would flatter a ratio
        run_cases([scenario.case(settings_of({"duration": "70 s"}, ""))])
    started = time.process_time()
    with (
        tempfile.TemporaryDirectory() as folder,
        Runner(scenario, layers, folder=Path(folder), workers=workers or None) as runner,
    ):
        kinds = Counter(result.kind for result in runner.stream(trials))
    print(time.process_time() - started, ", ".join(f"{n} {kind}" for kind, n in kinds.items()))


def measure(count: int, minutes: int = 45, workers: int = 0) -> Cost:
    before, started, peak = cpu_of_children(), time.perf_counter(), 0
    command = [sys.executable, __file__, "study", *map(str, (count, minutes, workers))]
    with psutil.Popen(command, stdout=PIPE, text=True) as process:
        while process.poll() is None:
            try:
                tree = (process, *process.children(recursive=True))
                peak = max(peak, sum(each.memory_info().rss for each in tree))
            except psutil.NoSuchProcess:
                continue
            time.sleep(0.5)  # looking more often would take a tenth of a core
        if process.returncode:
            sys.exit("The study failed.")
        running, _, outcomes = process.stdout.read().strip().partition(" ")
    seconds, cpu = time.perf_counter() - started, cpu_of_children() - before
    return Cost(seconds, cpu, peak / 1e6, float(running), outcomes)


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def scaling() -> None:
    from scenarios.case import read_scenario
    from scenarios.studies.batches import members_at_once

    # From one full batch: below that, more members come almost free and would flatter the ratio.
    batch = members_at_once(read_scenario("outage").case())
    for name, small, large in (
        ("members", (batch, 15), (10 * batch, 15)),
        ("duration", (8, 45), (8, 450)),
    ):
        a, b = measure(*small, workers=1), measure(*large, workers=1)
        print(
            f"Ten times the {name} ({small[0]} of {small[1]} min; {large[0]} of {large[1]} min): "
            f"{b.running / a.running:.1f} times the CPU time "
            f"({a.running:.1f} s; {b.running:.1f} s), "
            f"{b.megabytes / a.megabytes:.2f} times the memory "
            f"({a.megabytes:.0f} MB; {b.megabytes:.0f} MB)"
        )


def main(arguments: list[str]) -> None:
    if arguments[:1] == ["study"]:
        study(*map(int, arguments[1:]))
        return
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    if arguments == ["scaling"]:
        scaling()
        return
    count = int(arguments[0]) if arguments else 1000
    cost = measure(count)
    print(
        f"{count:,} outages of 45 min on hall: {cost.seconds:.0f} s, {cost.cpu_seconds:.0f} CPU s, "
        f"{cost.megabytes:.0f} MB at the peak ({cost.outcomes})"
    )


if __name__ == "__main__":
    main(sys.argv[1:])
