"""What the estimate and a forecast cost, in CPU time, and whether their memory stays flat.

python benchmarks/forecast.py [SITE]...
"""

import gc
import resource
import sys
import time
from types import SimpleNamespace

import twin
from scenarios.case import quiet_scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from twin.calibration.drive import Reader
from twin.shadow.forecast import Estimator, Forecaster

GLOBS = ("*.it.power", "*.primary.*", "*.power.utility_ok", "*.chiller*.running", "*.tank*.temp_*")
ROUNDS = 5

for name in sys.argv[1:] or ["hall", "pod"]:
    site = twin.load_site(name)
    building = Ensemble([quiet_scenario(site).case([Node.of({"step": "5 s"}, "")])])
    names = [n for glob in GLOBS for b, m in site.points.select(glob).items() for n in b.names(m)]
    reader, forecaster = Reader(site.points, names), Forecaster(site)
    estimator = Estimator(site, [SimpleNamespace(point=each) for each in names])
    updates, forecasts, peaks = [], [], []
    for _ in range(ROUNDS):
        for _ in range(6):
            building.advance(building.now + 5)
            values, began = reader.read(building.plant)[0], time.process_time()
            estimator.update(building.now, values)
            updates.append(time.process_time() - began)
        began = time.process_time()
        forecaster.forecast(estimator.snapshot())
        forecasts.append(time.process_time() - began)
        gc.collect()
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
    usual = sorted(forecasts)[ROUNDS // 2]
    print(
        f"{name}: the start {updates[0]:.2f} s, an update {1e3 * min(updates):.0f} ms, a forecast "
        f"{usual:.1f} s ({usual / 30:.0%} of a core at one in 30 s); peak memory after each: "
        + ", ".join(f"{peak:.0f}" for peak in peaks)
        + " MB"
    )
