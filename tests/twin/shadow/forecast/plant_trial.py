"""Forecast a site with `plant` from 100 points, and then do to its building what was forecast.

python -m tests.twin.shadow.forecast.plant_trial SITE FIRST_SEED STATES FIT_FOLDER [--in-process]
"""

import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import twin
from scenarios.engine.monitor import LIMITS
from tests.logged_sites import busy
from tests.twin import hidden_plants
from tests.twin.calibration.test_any_plant import CHANGES
from tests.twin.shadow.forecast.buildings import (
    Nearby,
    beside,
    remote,
    scenario_file,
    summary,
    watch,
)
from twin.shadow.forecast import Estimator, Forecaster, WhatIf
from twin.shadow.forecast.uncertainty import as_calibrated

# Long enough for a plant at two thirds of its load to reach a limit.
HORIZON = 7200.0
AHEAD = {"forecast.horizon": f"{HORIZON:g} s"}
# The chillers, the racks with GPUs, and the other racks.
NAMES = {
    "colo": ("CH-*", "L0*", "[A-H]-*"),
    "two-loops": ("CH-*", "[A-F]0*", None),
    "central": ("?CH-*", "A0*", "[EF]0*"),
}
# A plain outage reaches no limit in these plants, so it is the fewest of the states.
ASKED = ("chillers_never_return", "worst_failure", "chillers_never_return", "power_fails")
ASKED += ("chillers_never_return",)


class Outcome(NamedTuple):
    seed: int
    asked: str
    forecast: WhatIf
    times: tuple[float, float]
    course: list[tuple[float, float]]


def ride(building, site, horizon=HORIZON, course=None):
    """Seconds until the building caps its GPUs, and until it passes a limit or a rack goes off.

    `course` is given each time, and how far [K] it is then past its nearest limit.
    """
    began, throttle, limit, over = building.time, np.inf, np.inf, -np.inf
    limits = [site.limit(name)[0] for name in LIMITS]
    while building.time < began + horizon and np.inf in (throttle, limit):
        step = 5 if building.time < began + 360 else 20
        building.step(step)
        cap, powered, *temps = building.truth("it.lowest_cap", "rack.powered", *LIMITS.values())
        since, was = building.time - began, over
        over = max(
            np.fmax.reduce(each - most, initial=-1e3)
            for each, most in zip(temps, limits, strict=True)
        )
        if course is not None:
            course.append((since, over))
        if over > 0 and limit == np.inf:
            limit = since - step * over / (over - was)
        if not powered.all():
            return throttle, min(limit, since - 0.5 * step)
        throttle = min(throttle, since - 0.5 * step if cap.item() < 100 else np.inf)
    return throttle, limit


def events_of(name, random):
    """A load, the weather, and in two states of three an earlier stop of all the chillers."""
    chillers, *kinds = NAMES[name]
    events = [
        {"at": "0 s", "do": "load", "target": racks, "value": f"{random.uniform(65, 100):.1f}%"}
        for racks in filter(None, kinds)
    ]
    weather, cooler = twin.load_site(name).spec.weather, random.uniform(0, 6)
    air = {
        "weather.dry_bulb": f"{weather.dry_bulb - cooler:.1f} degC",
        "weather.wet_bulb": f"{weather.wet_bulb - 0.5 * cooler:.1f} degC",
    }
    drawn = 30 * random.integers(3, 12) * (random.random() < 2 / 3)
    if drawn:
        events.append({"at": "600 s", "do": "fail", "target": chillers, "for": f"{drawn} s"})
    return air, events, 600 + drawn + 30 * random.integers(10, 21)


def trial(name, site, truth, seed, folder, wire):
    random = np.random.default_rng(seed)
    air, events, until = events_of(name, random)
    scenario, globs = scenario_file(folder, name, truth | air, events), hidden_plants.MAPS[name]
    # The meters of the flow and the power are off too.
    scales = {"chw.flow": random.normal(1, 0.02), "it.power": random.normal(1, 0.01)}
    with (
        remote(scenario, name, globs, scales)
        if wire
        else nullcontext(Nearby(scenario, globs, scales)) as building
    ):
        assert len(building.rows) <= 100
        estimator, begins = (
            Estimator(site, building.rows),
            30 * int(random.integers(1, until // 30 - 4)),
        )
        building.step(begins)
        watch(building, estimator, until - begins, 30)
        last = building.read()[1]
    if wire:
        # A server takes ten times as long over two hours. So the same run goes on in this process.
        rows, building = building.rows, Nearby(scenario, globs, scales)
        while building.time < until:  # as the server does, it reads its sensors at each step
            building.step(5)
            building.read()
        same = dict(zip((row.point for row in building.rows), building.read()[1], strict=True))
        assert [same[row.point] for row in rows] == pytest.approx(last, rel=1e-3, abs=1e-3)
    asked = ASKED[seed % len(ASKED)]
    forecaster, snapshot = Forecaster(site), estimator.snapshot()
    assert not snapshot.why, snapshot.why
    if asked != "worst_failure":
        forecast = forecaster.what_if(snapshot, asked)
        building.inject(do="utility_outage", **{"for": "20 min"})
    else:
        forecast = forecaster.forecast(snapshot).what_ifs[asked]
        asked = forecast.failures[0].equipment if forecast.failures else NAMES[name][0][:-1] + "1"
        building.inject(do="fail", target=asked)
    if asked == "chillers_never_return":
        building.inject(do="fail", target=NAMES[name][0])
    times = ride(building, site, course=(course := []))
    if times[1] < forecast.first_limit.mid / 1.1:  # go on to when it was forecast
        building.step(max(min(forecast.first_limit.mid, HORIZON) / 1.1 - course[-1][0], 5))
        ride(building, site, 5, then := [])
        course.append((np.inf, then[0][1]))
    return Outcome(seed, asked, forecast, times, course)


def scores(outcomes):
    """For each time that came or was forecast to: the error, and whether it was in the band."""
    pairs = [p for each in outcomes for p in zip(each.forecast[:2], each.times, strict=True)]
    pairs = [(band, time) for band, time in pairs if min(band.mid, time) < np.inf]
    # What is beyond the horizon is known only to be no sooner than that.
    errors = [min(band.mid, HORIZON) / min(time, HORIZON) - 1 for band, time in pairs]
    return np.array(errors), np.array([band.low <= time <= band.high for band, time in pairs])


def misses(outcomes):
    """For each time that is over 10% out, the least error of temperature [K] that explains it.

    For a throttle that is infinite.
    """
    found = []
    for each in outcomes:
        mids = (min(band.mid, HORIZON) for band in each.forecast[:2])
        throttle, limit = (mid / min(t, HORIZON) for mid, t in zip(mids, each.times, strict=True))
        found += [np.inf] * bool(abs(throttle - 1) > 0.1)
        if limit > 1.1:
            found.append(max(over for _, over in each.course))
        elif limit < 0.9:
            by = each.forecast.first_limit.mid / 0.9
            found.append(-max(over for time, over in each.course if time <= by))
    return found


def calibrated(name, truth, folder):
    """The site as `twin calibrate` fits it to six hours of the same points, with two outages."""
    if not (path := folder / "site.yaml").exists():
        log = hidden_plants.record(name, truth, busy(6, [100, 280], seed=1), 6, every=20)
        flags = (*log.write(folder.with_name(f"{folder.name}-logs")), "--out", folder)
        subprocess.run([sys.executable, "-m", "twin", "calibrate", name, *flags], check=True)
    return as_calibrated(twin.load_site(path, set=AHEAD), str(path))


def run(name, seeds, wire, fitted):
    """`fitted` is the folder for the calibration, which is reused if it is there."""
    changes = {f"plant.{key}": value for key, (value, _) in CHANGES[name].items()}
    truth, outcomes = hidden_plants.NOISY | changes, []
    site = calibrated(name, truth, fitted)
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(each := trial(name, site, truth, seed, Path(folder), wire))
        times = beside(each.forecast, *each.times)
        gaps = (f"missed, {gap:.2f} K from the limit" for gap in misses([each]))
        print(seed, each.asked[:12], times, each.forecast.limit, *gaps, flush=True)
    print(f"{name}: {summary(*scores(outcomes))}")
    return outcomes


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:4])
    run(sys.argv[1], range(first, first + count), "--in-process" not in sys.argv, Path(sys.argv[4]))
