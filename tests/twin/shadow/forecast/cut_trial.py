"""Forecast, then cut the power.

python -m tests.twin.shadow.forecast.cut_trial FIRST_SEED STATES [--in-process]
"""

import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

import twin
from tests.twin.shadow.forecast.buildings import (
    SURVEYED,
    Nearby,
    beside,
    remote,
    ride,
    scenario_file,
    summary,
    watch,
)
from twin.shadow.forecast import Estimator, Forecaster, WhatIf

# The hall with slow chillers and smaller tanks, so that a plain outage can reach a limit.
SITE = "format: 1\nextends: hall\nchillers: {restart_delay: 15 min}\ntanks: {volume: 200 m3}\n"
POINTS = (
    *("site.weather.dry_bulb", "A.it.power", "A.power.utility_ok", "A.power.bus_live"),
    *("A.primary.flow", "A.primary.*_temp", "A.chiller*.running", "A.tank*.temp_*"),
    *("A[0-3]5.aisle.cold_temp", "A[1-3]01.rack.inlet_temp"),
)


class Outcome(NamedTuple):
    seed: int
    what_if: str
    state: str
    points: int
    forecast: WhatIf
    throttle: float
    limit: float


def hidden(random):
    """How the building differs from its site file: settings, events and meters' scales."""

    def off(value, spread):
        return value * np.exp(spread * random.standard_normal())

    volume, capacity = off(200, 0.03), off(2100, 0.04)
    overrides = {
        f"A.chiller{n:02d}": {"capacity": f"{off(capacity, 0.06):.0f} kW"} for n in range(1, 25)
    }
    for n in (1, 2):
        overrides[f"A.tank{n:02d}"] = {
            "volume": f"{off(volume, 0.02):.1f} m3",
            "figure_of_merit": f"{random.uniform(82, 95):.1f}%",
        }
    settings = {
        "overrides": overrides,
        "primary.volume": f"{off(250, 0.1):.0f} m3",
        "chillers.restart_delay": f"{off(900, 0.1):.0f} s",
        "power.generator_start": f"{off(30, 0.2):.0f} s",
        "cdus.approach": f"{off(8, 0.15):.2f} K",
        "air.approach": f"{off(5, 0.15):.2f} K",
        "air.thermal_mass_per_rack": f"{off(150, 0.3):.0f} kJ/K",
        "racks.liquid_fraction": f"{random.uniform(85.5, 88.5):.1f}%",
        "racks.gpu_resistance": f"{off(0.0207, 0.05):.5f} K/W",
        # Up to 6% more heat, which the IT meter does not see and no cap reduces.
        "cdus.pump_power": f"{random.uniform(2, 9):.2f} kW",
        "sensors": {"temperature_noise": "0.1 K", "flow_noise": "1%", "pressure_noise": "1%"},
    }
    sensors = ["A.primary.supply_temp", "A.primary.return_temp", "*.aisle.cold_temp"]
    sensors += [f"A.tank{n:02d}.temp_{height:02d}" for n in (1, 2) for height in range(1, 11)]
    events = [
        {
            "at": "0 s",
            "do": "sensor_fault",
            "target": name,
            "kind": "offset",
            "value": f"{error:.3f} K",
        }
        for name, error in zip(sensors, random.normal(0, 0.15, len(sensors)), strict=True)
    ]
    return settings, events, {"A.primary.flow": off(1, 0.02), "A.it.power": off(1, 0.01)}


def trial(seed, folder, wire):
    """An even seed cuts the power. An odd one cuts it, and the chillers never return."""
    random = np.random.default_rng(seed)
    settings, events, scales = hidden(random)
    load, air = random.uniform(60, 100), random.uniform(25, 43)
    earlier = min(load * random.uniform(0.9, 1.1), 100)
    # Two states in three follow a stop of all the chillers, which draws the tanks down.
    drawn = 15 * random.integers(6, 22) * (random.random() < 2 / 3)
    cut = 300 + drawn + 15 * random.integers(20, 41)
    begins = 15 * random.integers(0, cut // 15 - 7)
    settings["weather.dry_bulb"] = f"{air:.1f} degC"
    events.append({"at": "0 s", "do": "load", "target": "A*", "value": f"{earlier:.1f}%"})
    events.append({"at": "200 s", "do": "load", "target": "A*", "value": f"{load:.1f}%"})
    if drawn:
        events.append({"at": "300 s", "do": "fail", "target": "A.chiller*", "for": f"{drawn} s"})

    (path := folder / "site.yaml").write_text(SITE)
    site = twin.load_site(path, set=SURVEYED)
    scenario = scenario_file(folder, path, settings, events)
    what_if = "chillers_never_return" if seed % 2 else "power_fails"
    with (
        remote(scenario, path, POINTS, scales)
        if wire
        else nullcontext(Nearby(scenario, POINTS, scales)) as building
    ):
        estimator = Estimator(site, building.rows)
        if begins:
            building.step(int(begins))
        watch(building, estimator, cut - begins)
        forecast = Forecaster(site).what_if(estimator.snapshot(), what_if)
        charge = estimator.ensemble.plant.tanks.usable_charge().item()
        building.inject(do="utility_outage", **{"for": "20 min"})
        if seed % 2:
            building.inject(do="fail", target="A.chiller*")
        throttle, limit = ride(building, site.spec)
    state = f"load {load:.0f}%, air {air:.0f} C, charge {charge:.0%}, watched {cut - begins} s"
    return Outcome(seed, what_if, state, len(building.rows) + 1, forecast, throttle, limit)


def scores(outcomes, moment):
    """For the states that reach a limit: each error, whether it is in the band, and its width."""
    reached = [each for each in outcomes if np.isfinite(each.limit)]
    actual = np.array([getattr(each, moment) for each in reached])
    low, mid, high = np.array([getattr(each.forecast, f"first_{moment}") for each in reached]).T
    with np.errstate(invalid="ignore"):
        width = np.nan_to_num(np.maximum(high / mid - 1, 1 - low / mid), nan=np.inf, posinf=np.inf)
    return mid / actual - 1, (low <= actual) & (actual <= high), width


def run(seeds, wire):
    outcomes = []
    for seed in seeds:
        with tempfile.TemporaryDirectory() as folder:
            outcomes.append(each := trial(seed, Path(folder), wire))
        times = beside(each.forecast, each.throttle, each.limit)
        print(seed, each.what_if[:8], times, each.state, flush=True)
    for moment in ("throttle", "limit"):
        errors, covered, width = scores(outcomes, moment)
        print(
            f"{moment}: {summary(errors, covered)}; "
            f"its wider side: median {np.median(width):.1%}, most {width.max():.1%}, "
            f"{(width <= 0.2).sum()} within 20%"
        )
    return outcomes


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:3])
    run(range(first, first + count), wire="--in-process" not in sys.argv)
