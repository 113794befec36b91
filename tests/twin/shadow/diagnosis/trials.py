"""A building that the shadow knows only through calibration, and faults in random places."""

import subprocess
import sys
from typing import NamedTuple

import numpy as np
import yaml

from plant.base import units
from scenarios.case import Scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from tests.logged_sites import busy
from tests.twin.shadow.diagnosis.buildings import (
    FOUR_ROWS,
    NOISY,
    PLANT,
    record,
    rows_of,
    site_of,
)

HIDDEN = {
    # Keys that calibration can fit.
    "cdus.approach": "9 K",
    "racks.liquid_fraction": "84%",
    "primary.volume": "29 m3",
    "tanks.volume": "22 m3",
    "chillers.carnot_fraction": "44%",
    "chillers.restart_delay": "8 min",
    # Keys that these points do not show. The fans put 65 kW into the water that no meter has.
    "chillers.recirculation": "4 K",
    "racks.thermal_mass": "180 kJ/K",
    "air.fan_pressure": "1100 Pa",
}
UNEQUAL = {
    "?.tank01": {"figure_of_merit": "82%"},
    "?.tank02": {"figure_of_merit": "68%"},
    "?.chiller01": {"capacity": "1250 kW", "carnot_fraction": "45%"},
    "?.chiller02": {"capacity": "1150 kW", "carnot_fraction": "42.5%"},
    "?.chiller03": {"capacity": "1080 kW"},
    "?.chiller04": {"capacity": "1220 kW", "carnot_fraction": "46%"},
}
# The sizes that must be found: in kelvin, as shares, and in L/min.
SIZES = {"drift": 2.0, "fouling": 0.3, "weakness": 0.2, "sticking": 0.2, "leak": 2.0}
# Each fault begins between these times [s], and must be found within the last.
EARLIEST, LATEST, WITHIN = 1500, 1800, 900
MINUTES = (LATEST + WITHIN) // 60


def write_site(path, extends, keys, overrides=None, buildings="A"):
    site = {"format": 1, "extends": str(extends), "buildings": list(buildings)}
    for dotted, value in keys.items():
        *sections, name = dotted.split(".")
        within = site
        for section in sections:
            within = within.setdefault(section, {})
        within[name] = value
    path.write_text(yaml.safe_dump(site | ({"overrides": overrides} if overrides else {})))
    return path


def real_site(folder, buildings="A", **keys):
    keys = FOUR_ROWS | HIDDEN | NOISY | keys
    return write_site(folder / f"real-{buildings}.yaml", "hall", keys, UNEQUAL, buildings)


def calibrate(folder):
    """Run `twin calibrate` on six hours of the building's noisy logs, with an outage test."""
    real = site_of(real_site(folder))
    racks = [f"A0[13]1.{name}" for name in ("rack.power", "cdu.*_temp", "cdu.flow", "valve.flow")]
    rows = rows_of(real, [*PLANT[:-2], *racks, "A0[13]1.valve.delta_t", "*.aisle.*_temp"])
    times, (values,) = record(real, [busy(6, [100], seed=99)], rows, 360, every=30, seed=99)
    shown = [units.to_shown(values[:, i], row.declared.dimension) for i, row in enumerate(rows)]
    stamps = np.datetime64("2025-07-01T00:00:00") + times.astype("timedelta64[s]")
    lines = [["Time", *(row.point for row in rows)], *zip(stamps, *shown, strict=True)]
    (folder / "log.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    lines = [f"{row.point},trend:{row.point},{row.declared.unit}" for row in rows]
    (folder / "log-map.csv").write_text("\n".join(["point,source,unit", *lines]))
    design = write_site(folder / "design.yaml", "hall", FOUR_ROWS)
    flags = ["--map", "log-map.csv", "--trends", "log.csv", "--holdout", "10%", "--out", "fit"]
    command = [sys.executable, "-m", "twin", "calibrate", str(design), *flags]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def fitted_site(folder, buildings="A", **keys):
    """What calibration found, for each of several buildings that are alike."""
    fitted = folder / "fit" / "site.yaml"
    own = yaml.safe_load(fitted.read_text()).get("overrides", {})
    own = {f"?{name[1:]}": values for name, values in own.items()}
    return site_of(write_site(folder / f"fitted-{buildings}.yaml", fitted, keys, own, buildings))


class Trial(NamedTuple):
    """A fault at `target` from `start` [s], among `events` that change the load too."""

    target: str
    kinds: tuple[str, ...]
    start: float
    events: list


def weather(seed):
    random = np.random.default_rng(seed)
    first, slope = random.uniform(20, 35), random.uniform(-2, 2) / 60
    return [
        {"at": f"{at} min", "do": "weather", "dry_bulb": f"{first + slope * at:.2f} degC"}
        for at in range(0, MINUTES, 5)
    ]


def trial(fault, size, seed, real, building="A", sensor=None):
    """The place, the time and the load depend on the seed alone, and not on the size."""
    random, at = np.random.default_rng(seed), building
    loads = [e | {"target": f"{at}*"} for e in busy(MINUTES / 60, seed=seed) if e["do"] == "load"]
    start = int(random.integers(EARLIEST, LATEST)) // 5 * 5
    # Of the racks, all but the two spares. Of the chillers, the three that run at any load.
    row, position = divmod(int(random.integers(30)), 8)
    rack, chiller = f"{at}{row + 1:02d}{position + 1}", f"{at}.chiller0{random.integers(1, 4)}"
    sign, when = int(random.choice((-1, 1))), {"at": f"{start} s"}
    if fault == "drift":
        sensors = (
            *(f"{at}.primary.supply_temp", f"{at}.primary.return_temp"),
            *(f"{chiller}.entering_temp", f"{chiller}.leaving_temp"),
            f"{at}.tank0{random.integers(1, 3)}.temp_0{random.integers(1, 10)}",
            *(f"{rack}.cdu.supply_temp", f"{rack}.cdu.return_temp", f"{rack}.valve.delta_t"),
            *(f"{rack[:3]}.aisle.cold_temp", f"{rack[:3]}.aisle.hot_temp"),
        )
        point = sensors[seed % len(sensors) if sensor is None else sensor]
        event = {"do": "sensor_fault", "target": point, "kind": "offset"}
        events = [when | event | {"value": f"{sign * size} K"}]
        return Trial(point.rpartition(".")[0], ("drifting_sensor",), start, loads + events)
    if fault in ("fouling", "weakness"):
        target = f"{rack}.cdu" if fault == "fouling" else chiller
        events = [when | {"do": "degrade", "target": target, "by": f"{100 * size:g}%"}]
        kind = "fouled_cdu" if fault == "fouling" else "weak_chiller"
        return Trial(target, (kind,), start, loads + events)
    if fault == "sticking":  # It is driven that share away from the flow that it needs, and fails.
        load = [e["value"] for e in loads if float(e["at"].split()[0]) <= start][-1]
        flow = f"{6e4 * _needed_flow(real, load) * (1 + sign * size):.2f} L/min"
        write = {"do": "write", "target": f"{rack}.valve.flow_setpoint", "value": flow}
        stick = {"at": f"{start + 20} s", "do": "fail", "target": f"{rack}.valve"}
        events = [when | write | {"for": "25 s"}, stick]
        return Trial(f"{rack}.valve", ("stuck_valve",), start, loads + events)
    places = {f"{at}.primary": f"{at}.primary", rack: f"{rack}.rack", rack[:3]: f"{rack[:3]}.aisle"}
    target = list(places)[seed % 3 * (fault == "leak")]  # a "loss" is where no sensor is
    events = [when | {"do": "leak", "target": target, "rate": f"{size} L/min"}]
    return Trial(places[target], ("leak",), start, loads + events)


def _needed_flow(real, load):
    run = Node.of({"duration": "1 s", "events": [{"do": "load", "value": load}]}, "test")
    return Ensemble([Scenario("test", real, run).case()]).plant.valves.flow[0, 0]


class Outcome(NamedTuple):
    """`minutes` until the right finding, if there was one in time. `others` are all the rest."""

    minutes: float | None
    others: list


def outcome(one, seen):
    """Judge the findings that `watch` gave, in the trial's building."""
    minutes, others = None, []
    for time, finding in seen:
        if finding.equipment[0] != one.target[0] or time > one.start + WITHIN:
            continue
        right = finding.equipment == one.target and finding.kind in one.kinds
        if right and time >= one.start and minutes is None:
            minutes = (time - one.start) / 60
        else:
            others.append(finding.message)
    return Outcome(minutes, others)


def trials(fault, size, first_seed, real, buildings):
    """One in each building, and all their events with the weather."""
    each = [trial(fault, size, first_seed + i, real, at) for i, at in enumerate(buildings)]
    return each, [event for one in each for event in one.events] + weather(first_seed)
