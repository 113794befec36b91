"""Noisy trend logs of a simulated building, with the map that reads them."""

import csv
import fnmatch

import numpy as np

from scenarios.engine.ensemble import recorded
from tests.cases import case

# What a building system usually trends, by the names that every site has.
PLANT = (
    "site.weather.dry_bulb",
    "A.it.power",
    "A.power.utility_ok",
    *(f"A.primary.{name}" for name in ("supply_temp", "return_temp", "flow", "dp")),
    *(f"A.chiller*.{name}" for name in ("running", "power", "flow", "*ing_temp")),
    "A.tank*.temp_*",
    "A.pump*.speed",
)
# Standard deviations: in kelvin, and otherwise as a share of the reading.
NOISE = {"degC": 0.1, "K": 0.1, "kW": 0.01, "L/s": 0.01, "kPa": 0.01, "%": 0.005}
# The same for a sensor's own offset: an ordinary thermistor, flow meter and power meter.
OFFSETS = {"degC": 0.1, "K": 0.1, "kW": 0.005, "L/s": 0.01, "kPa": 0.01, "%": 0.005}


def racks(*labels):
    points = ("rack.power", "rack.*let_temp", "rack.gpu_temp", "valve.flow")
    return tuple(f"{label}.{point}" for label in labels for point in points)


def busy(hours, outages=(), seed=0):
    """Events: a load that steps about every 20 min, a day's weather, and outages of 15 min."""
    random, end = np.random.default_rng(seed), hours * 3600
    times = np.concatenate(([0], np.cumsum(random.uniform(600, 1800, int(hours * 6))).round()))
    events = [
        {"at": f"{at:g} s", "do": "load", "value": f"{random.uniform(55, 100):.0f}%"}
        for at in times[times < end]
    ]
    events += [
        {"at": f"{at} s", "do": "weather", "dry_bulb": f"{28 - 7 * np.cos(at / 13751):.2f} degC"}
        for at in range(0, int(end), 600)
    ]
    return events + [{"at": f"{at} min", "do": "utility_outage", "for": "15 min"} for at in outages]


def simulate(site, hidden, events, hours, points, every=30):
    """The true values of the points that the globs match, with `hidden` keys changed."""
    changes = {"duration": f"{hours} h", "record_every": f"{every} s"}
    one = case(*events, site=site, set=hidden, step="5 s", record=list(points), **changes)
    ensemble = recorded([one], ())
    ensemble.advance(one.run.duration)
    return ensemble.recorders[0].recording(ensemble.now)


def write_logs(folder, recording, points, seed=0, roles=(), noise=1.0, offsets=False):
    """Write log.csv and map.csv. Returns the flags that name them.

    With `offsets` each sensor also reads wrong, by an amount that wanders over about half an hour.
    """
    random = np.random.default_rng(seed)
    kept = [
        column
        for column, name in enumerate(recording.names)
        if any(fnmatch.fnmatchcase(name, glob) for glob in points)
    ]
    names, units = ([each[c] for c in kept] for each in (recording.names, recording.units))
    values = recording.values[:, kept].copy()
    for column, unit in enumerate(units):
        scale = 1 if unit in ("degC", "K") else values[:, column]
        error = noise * NOISE.get(unit, 0) * random.standard_normal(len(values))
        if offsets:
            knots = np.arange(0, recording.time[-1] + 1800, 1800)
            wander = np.interp(recording.time, knots, random.standard_normal(len(knots)))
            error += OFFSETS.get(unit, 0) * (0.9 * random.standard_normal() + 0.45 * wander)
        values[:, column] += scale * error
    stamps = np.datetime64("2025-07-01T00:00:00") + recording.time.astype("timedelta64[s]")
    folder.mkdir(exist_ok=True)
    with (folder / "log.csv").open("w", newline="") as file:
        rows = ([stamp, *row] for stamp, row in zip(stamps, values.round(4).tolist(), strict=True))
        csv.writer(file).writerows([["Time", *(f"P{c}" for c in kept)], *rows])
    with (folder / "map.csv").open("w", newline="") as file:
        rows = (
            [name, f"trend:P{column}", unit, dict(roles).get(name, "")]
            for name, column, unit in zip(names, kept, units, strict=True)
        )
        csv.writer(file).writerows([["point", "source", "unit", "role"], *rows])
    return "--map", folder / "map.csv", "--trends", folder / "log.csv"


TRENDED = (*PLANT, *racks("A011", "A073", "A204", "A358"), "A0[17].aisle.*_temp")
# Each in the unit that fit.json gives it in.
HIDDEN = (
    {
        "chillers.carnot_fraction": "43 %",
        "cdus.approach": "10 K",
        "tanks.volume": "210 m3",
        "primary.volume": "320 m3",
        "racks.gpu_resistance": "0.0235 K/W",
    },
    {
        "chillers.capacity": "1850 kW",
        "pumps.head": "330 kPa",
        "tanks.figure_of_merit": "80 %",
        "racks.liquid_fraction": "80 %",
        "primary.volume": "190 m3",
    },
)


def misses(fit, hidden):
    """Each hidden key's relative error, or None if the fit says that it could not find it."""
    assert hidden.keys() <= fit["parameters"].keys() | fit["undetermined"].keys()
    found = {key: each["value"] for key, each in fit["parameters"].items()}
    return {
        key: found[key] / float(true.split()[0]) - 1 if key in found else None
        for key, true in hidden.items()
    }
