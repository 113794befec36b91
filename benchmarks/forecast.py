"""What the estimate and a forecast cost, in CPU time, and whether their memory stays flat.

python benchmarks/forecast.py [SITE]...
python benchmarks/forecast.py --release    a forecast of hall on one thread, in turns with 0.1.0
"""

import gc
import os
import resource
import subprocess
import sys
import time
from contextlib import ExitStack
from statistics import median
from types import SimpleNamespace

from release import ROOT, judge, released

import twin
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from twin.calibration.drive import Reader
from twin.shadow.forecast import Estimator, Forecaster

try:
    from scenarios.case import quiet_scenario
except ImportError:  # where the release has it
    from scenarios.files.case import quiet_scenario

GLOBS = ("*.it.power", "*.primary.*", "*.power.utility_ok", "*.chiller*.running", "*.tank*.temp_*")
ROUNDS = 5


def rounds(name):
    """For ever: the CPU seconds of six updates, and of the forecast that follows them."""
    site = twin.load_site(name)
    building = Ensemble([quiet_scenario(site).case([Node.of({"step": "5 s"}, "")])])
    names = [n for glob in GLOBS for b, m in site.points.select(glob).items() for n in b.names(m)]
    reader, forecaster = Reader(site.points, names), Forecaster(site)
    estimator = Estimator(site, [SimpleNamespace(point=each) for each in names])
    while True:
        updates = []
        for _ in range(6):
            building.advance(building.now + 5)
            values, began = reader.read(building.plant)[0], time.process_time()
            estimator.update(building.now, values)
            updates.append(time.process_time() - began)
        began = time.process_time()
        forecaster.forecast(estimator.snapshot())
        yield updates, time.process_time() - began
        gc.collect()


def alone(name):
    updates, forecasts, peaks = [], [], []
    for _, (own, forecast) in zip(range(ROUNDS), rounds(name), strict=False):
        updates += own
        forecasts.append(forecast)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    usual = median(forecasts)
    print(
        f"{name}: the start {updates[0]:.2f} s, an update {1e3 * min(updates):.0f} ms, a forecast "
        f"{usual:.1f} s ({usual / 30:.0%} of a core at one in 30 s); peak memory after each: "
        + ", ".join(f"{peak:.0f}" for peak in peaks)
        + " MB"
    )


def beside_the_release():
    """They take turns, so that both meet the same load. Each one's first builds its models."""
    with released() as old, ExitStack() as stack:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
        command, times = [sys.executable, __file__, "--turns"], {}
        for tree in (old, ROOT):
            own = os.environ | threads | {"PYTHONPATH": str(tree)}
            pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
            times[stack.enter_context(subprocess.Popen(command, env=own, text=True, **pipes))] = []
        for child in [*times] * (ROUNDS + 1):
            print(file=child.stdin, flush=True)
            times[child].append(float(child.stdout.readline()))
    return judge("A forecast of hall", *(median(each[1:]) for each in times.values()), 1 / 3)


if sys.argv[1:] == ["--release"]:
    sys.exit(not beside_the_release())
elif sys.argv[1:] == ["--turns"]:
    for _, (_, seconds) in zip(sys.stdin, rounds("hall"), strict=False):
        print(seconds, flush=True)
else:
    for name in sys.argv[1:] or ["hall", "pod"]:
        alone(name)
