"""Simulated buildings that differ from their site files, and what their sensors show."""

import fnmatch

import numpy as np

from plant.base import units
from scenarios.case import Scenario, settings_of
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from scenarios.files.site import read_site
from twin.calibration.drive import Reader
from twin.mapping.point_map import site_points
from twin.mapping.row import parse_row
from twin.shadow.diagnosis import Diagnosis
from twin.shadow.diagnosis.causes import sensor_tolerance

# A tenth of `hall`.
FOUR_ROWS = {
    "layout.rows": 4,
    "layout.spares": 2,
    "primary.volume": "25 m3",
    "chillers.count": 5,
    "chillers.capacity": "1200 kW",
    "tanks.count": 2,
    "tanks.volume": "25 m3",
    "pumps.count": 3,
    "power.generators.count": 4,
}
NOISY = {
    "sensors.temperature_noise": "0.1 K",
    "sensors.flow_noise": "1%",
    "sensors.pressure_noise": "1%",
}
# What a plant's panels and a rack's CDU and energy valve report. No capacity, charge or true leak.
PLANT = (
    *("site.weather.dry_bulb", "?.it.power", "?.power.utility_ok", "?.tank*.temp_*"),
    *(f"?.primary.{name}" for name in ("supply_temp", "return_temp", "flow", "dp")),
    *(f"?.chiller*.{name}" for name in ("running", "setpoint", "power", "flow", "*ing_temp")),
    *("?.fill.pressure", "?.fill.drum"),
)
RACKS = (
    *("*.rack.power", "*.rack.leak", "*.aisle.*_temp", "*.aisle.leak"),
    *("*.cdu*.supply_temp", "*.cdu*.return_temp", "*.cdu*.flow"),
    *(f"*valve*.{name}" for name in ("flow", "flow_setpoint", "position", "delta_t")),
)
ROW_LOOPS = (
    "*.secondary.*_temp",
    "*.secondary.flow",
    "*.rack.*let_temp",
    "*.coolant_fill.pressure",
)


def site_of(name, keys=(), overrides=None):
    layers = settings_of(dict(keys), "test")
    layers += [Node.of({"overrides": overrides}, "test")] if overrides else []
    return read_site(Node.of(str(name), "test")).changed(layers)


def rows_of(site, globs):
    """A map of the points that the globs match, each in its usual role."""
    return [
        parse_row({"point": name, "source": "trend:x"}, point, "test")
        for name, point in site_points(site).items()
        if any(fnmatch.fnmatchcase(name, glob) for glob in globs)
    ]


def record(site, trials, rows, minutes, every=10, seed=0):
    """Times, and sensed values shaped (trial, time, row). A trial is a list of events.

    Meters of power and position, which the simulated sensors leave exact, get noise here.
    """
    cases = []
    for index, events in enumerate(trials):
        run = {"duration": f"{minutes} min", "step": "5 s", "seed": seed + index, "events": events}
        cases.append(Scenario("test", site, Node.of(run, "test")).case())
    ensemble, reader = Ensemble(cases), Reader(site.points, [row.point for row in rows])
    times, random = np.arange(0, minutes * 60 + 1, every), np.random.default_rng(seed)
    values = np.empty((len(trials), len(times), len(rows)), np.float32)
    for index, time in enumerate(times.tolist()):
        ensemble.advance(time)
        for block, (columns, buildings, unit) in reader.blocks.items():
            read = units.from_shown(ensemble.sensors.read(block, time), block.point.dimension)
            read = (1.0 * read).reshape(len(trials), reader.buildings, -1)[:, buildings, unit]
            if block.point.name in ("power", "position"):
                read = read * (1 + 0.005 * random.standard_normal(read.shape))
            values[:, index, columns] = read
    return 1.0 * times, values


def miscalibrated(site, rows, values, seed):
    """Every sensor gets a fixed error, anywhere within the limit that a sound one is allowed."""
    random, values = np.random.default_rng(seed), values.astype(float)
    for block, (columns, _, _) in Reader(site.points, [row.point for row in rows]).blocks.items():
        if block.point.kind == "measurement":
            fixed, share = np.multiply.outer(
                sensor_tolerance(block), random.uniform(-2, 2, len(columns))
            )
            values[..., columns] = values[..., columns] * (1 + share) + fixed
    return values


def watch(site, rows, times, values):
    """The diagnosis, and each finding that ever stood, as first made, with when that was."""
    diagnosis, seen = Diagnosis(site, rows), {}
    for time, sample in zip(times.tolist(), values.astype(float), strict=True):
        diagnosis.update(time, sample)
        for finding in diagnosis.findings:
            seen.setdefault((finding.equipment, finding.kind), (time, finding))
    return diagnosis, list(seen.values())
