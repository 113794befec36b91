"""Buildings for the estimator to read: one in this process, and one behind a Modbus port."""

import asyncio
import csv
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import yaml

import twin
from plant.base import units
from scenarios.case import read_scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from tests.twin.served import serve
from tests.twin.shadow.shadowed import write_map
from twin.calibration.drive import places
from twin.field.building import Building
from twin.mapping.point_map import read_point_map

SHOWN = ("lowest_cap", "max_cold_temp", "max_inlet_temp", "max_gpu_temp")
# How well the sizes of a site are known once they have been measured.
SURVEYED = {
    "forecast.uncertainty": {
        "tank_volume": "3%",
        "pipe_volume": "10%",
        "chiller_capacity": "5%",
        "restart_delay": "10%",
        "ups_runtime": "10%",
    }
}


def scenario_file(folder, site, settings=None, events=()):
    path = folder / "building.yaml"
    document = {"format": 1, "site": str(site), "duration": "3 h", "step": "5 s"}
    path.write_text(yaml.safe_dump(document | {"set": settings or {}, "events": list(events)}))
    return path


def names_of(site, globs):
    found = [b.names(mask) for glob in globs for b, mask in site.points.select(glob).items()]
    return list(dict.fromkeys(name for names in found for name in names))


class Nearby:
    """Read through its sensors. `scales` are the errors of its meters, by point."""

    def __init__(self, scenario, globs, scales=None):
        case = read_scenario(scenario).case()
        self.ensemble, names = Ensemble([case]), names_of(case.site, globs)
        self.rows = [SimpleNamespace(point=name) for name in names]
        self.places = places(case.site.points, names)
        self.scales = np.array([(scales or {}).get(name, 1.0) for name in names])

    @property
    def time(self):
        return self.ensemble.now

    def step(self, seconds):
        self.ensemble.advance(self.time + seconds)

    def inject(self, **event):
        self.ensemble.inject(Node.of({"at": f"{self.time} s", **event}, ""))

    def _sensed(self, block):
        shown = self.ensemble.sensors.read(block, self.time)
        return units.from_shown(shown, block.point.dimension)

    def read(self):
        sensed = {block: self._sensed(block) for block in {p.block for p in self.places.values()}}
        values = [sensed[block][building, unit] for block, building, unit in self.places.values()]
        return self.time, np.array(values, float) * self.scales

    def truth(self, *keys):
        table = self.ensemble.table
        return [table.true(table.points.blocks[key])[0] for key in keys]

    def supply(self):
        return self.ensemble.plant.primary.supply_temp.item(0)

    def shown(self):
        blocks = self.ensemble.table.points.blocks
        return [self.ensemble.sensors.read(blocks[f"it.{n}"], self.time).item(0) for n in SHOWN]


class Remote:
    """The same, as a `twin serve` that is read by Modbus and stepped by HTTP."""

    def __init__(self, server, point_map):
        self.server, self.time, self.inject = server, 0.0, server.inject
        self.polled = point_map.rows
        self.rows = [row for row in point_map.rows if row.point != "site.clock.time"]

    def step(self, seconds):
        self.time = self.server.step(seconds)["time"]

    def read(self):
        found = asyncio.run(Building(self.polled, rate=500).read_once())
        values = [
            units.from_shown(np.array(found[r.point].value), r.declared.dimension)
            for r in self.rows
        ]
        return found["site.clock.time"].value, np.array(values, float)

    def supply(self):
        return self.server.read("A.primary.supply_temp")

    def shown(self):
        found = self.server.get("/api/points", match="A.it.*")
        return [found[f"A.it.{name}"]["value"] for name in SHOWN]


@contextmanager
def remote(scenario, site, globs, scales):
    with serve(site, "--scenario", scenario, modbus=0) as server:
        model = twin.load_site(site)
        path = scenario.with_name("map.csv")
        write_map(path, server, model, globs, "modbus", "1 min")
        with path.open(newline="") as file:
            header, *rows = csv.reader(file)
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(
                [[*header, "scale"], *([*r, scales.get(r[0], "")] for r in rows)]
            )
        yield Remote(server, read_point_map(path, model))


def watch(building, estimator, seconds, every=15):
    """Let the estimator read the building now, and for this long."""
    estimator.update(*building.read())
    for _ in range(round(seconds / every)):
        building.step(every)
        estimator.update(*building.read())


def ride(building, spec):
    """Seconds until the building's own points show a cap and a limit; infinity for never."""
    began, throttle, limit = building.time, np.inf, np.inf
    limits, horizon = spec.limits, spec.forecast.horizon
    bounds = np.array([limits.cold_aisle, limits.rack_inlet, limits.gpu])
    over, cold = np.max(building.shown()[1:] - bounds), spec.primary.supply_temp
    if over > 0:
        return 0.0 if building.shown()[0] < 100 else np.inf, 0.0
    while building.time < began + horizon and limit == np.inf:
        # Neither can come within 15 s while tanks keep the supply cold, or every limit is 3 K away.
        held = spec.tanks.count and building.supply() < cold + 0.4
        far = held if throttle == np.inf else over < -3
        step = 15 if far else 5
        building.step(step)
        (cap, *temps), was = building.shown(), over
        over, since = np.max(temps - bounds), building.time - began
        throttle = min(throttle, since if cap < 100 else np.inf)
        limit = since - step * over / (over - was) if over > 0 else np.inf
    return throttle, limit


def summary(errors, covered):
    """Words for the errors of some forecast times, and for how many were in their bands."""
    return (
        f"{len(errors)} times; error: mean {errors.mean():+.1%}, median size "
        f"{np.median(abs(errors)):.1%}, from {errors.min():+.1%} to {errors.max():+.1%}; "
        f"{(abs(errors) <= 0.1).sum()} within 10%; {covered.sum()} in the band"
    )


def beside(forecast, throttle, limit):
    """Words for the two times that came, each with its band."""
    bands = (" ".join(f"{t:5.0f}" for t in band) for band in forecast[:2])
    return f"throttle {throttle:5.0f} ({next(bands)}) limit {limit:5.0f} ({next(bands)})"
