"""Seeded calibrations of `row` whose truth is known: random keys, logs, sensors and maps."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import twin
from plant.base import units
from tests.logged_sites import PLANT, busy, racks, simulate, write_logs
from twin.calibration.parameters import KNOBS, build

# The least and the most that a key is changed by, up or down, as a share of it.
CHANGES = {
    "chillers.carnot_fraction": (0.1, 0.25),
    "chillers.fixed_power": (1.0, 3.0),
    "chillers.capacity": (0.1, 0.2),
    "chillers.restart_delay": (0.15, 0.4),
    "chillers.recirculation": (0.5, 1.0),
    "cdus.approach": (0.15, 0.3),
    "tanks.volume": (0.12, 0.35),
    "tanks.figure_of_merit": (0.05, 0.08),
    "primary.volume": (0.2, 0.5),
    "pumps.head": (0.1, 0.2),
    "pumps.efficiency": (0.1, 0.2),
    "racks.gpu_resistance": (0.1, 0.2),
    "racks.liquid_fraction": (0.04, 0.08),
    "racks.thermal_mass": (0.2, 0.5),
    "air.approach": (0.2, 0.5),
}
_RACKS = racks("A011", "A015")
_PARTS = (
    *PLANT,
    *_RACKS,
    "A.chiller*.setpoint",
    "A.pump*.power",
    "A.primary.head",
    "A01.aisle.*_temp",
)
MAPS = {
    "parts": _PARTS,  # with each part's inputs marked to drive
    "plant": (*PLANT, *_RACKS),
    "few": (*PLANT[:6], "A.tank01.temp_0[258]", "A.pump01.speed"),
    "everything": ("site.weather.*", "A.*"),
}
# The keys that each map must find, when they are changed.
SHOWN = {
    "parts": ("racks.gpu_resistance", "pumps.efficiency"),
    "plant": ("racks.gpu_resistance",),
    "few": (),
    "everything": ("chillers.carnot_fraction", "pumps.efficiency"),
}
_IN_AN_OUTAGE = ("tanks.volume", "chillers.restart_delay")
# The others need the whole site, which is six times slower.
_IN_TURN = ("parts", "plant", "parts", "few", "parts", "everything", "parts")
SENSORS = ("exact", "noisy", "miscalibrated")


@dataclass
class Trial:
    seed: int

    def __post_init__(self):
        random = np.random.default_rng([self.seed, 1])
        self.map, self.sensors = _IN_TURN[self.seed % 7], SENSORS[self.seed % 3]
        self.every = int(random.choice([5, 10, 30, 60]))
        self.steady_load = bool(random.random() < 0.4)
        self.outage = 20 + self.seed % 5 / 4  # [min], on a sample or between two
        self.holdout = "15%" if self.seed % 2 else "0%"
        # Half of the sites leave their pumps at auto, so that they follow the other keys.
        self.site = {"pumps.flow": "18 L/s", "pumps.head": "276 kPa"} if self.seed % 4 > 1 else {}
        self.hidden, given = dict(self.site), values_of(self.site)
        for key in map(str, random.choice(list(CHANGES), 4, replace=False)):
            factor = (1 + random.uniform(*CHANGES[key])) ** random.choice([-1, 1])
            value = given[key] * factor
            if key == "chillers.restart_delay":  # a chiller starts at a step of the simulation
                value = 5 * round(value / 5)
            self.hidden[key] = f"{value:.4g} {unit_of(key)}"

    def simulate(self):
        events = busy(1, [self.outage], self.seed)
        if self.steady_load:
            events = [each for each in events if each["do"] != "load"]
        return simulate("row", self.hidden, events, 1, MAPS[self.map], self.every)

    def arguments(self, recording):
        """Write the site and its logs here. Returns the command."""
        site = {"format": 1, "extends": "row"}
        for key, value in self.site.items():
            site.setdefault(key.partition(".")[0], {})[key.partition(".")[2]] = value
        Path("site.yaml").write_text(json.dumps(site))
        inputs = ("supply_temp", "flow", "entering_temp") if self.map == "parts" else ()
        roles = {name: "drive" for name in recording.names if name.endswith(inputs)}
        noise, offsets = self.sensors != "exact", self.sensors == "miscalibrated"
        flags = write_logs(
            Path("logs"), recording, MAPS[self.map], self.seed, roles, noise, offsets
        )
        return "calibrate", "site.yaml", *flags, "--holdout", self.holdout, "--out", "fit"

    def judge(self, fit):
        """A row for each key that was given a range, or that was changed and should have been."""
        truth, rows = values_of(self.hidden), []
        changed = [key for key in self.hidden if self.hidden[key] != self.site.get(key)]
        shown = SHOWN[self.map] + _IN_AN_OUTAGE * (self.every <= 10)
        listed = fit["parameters"] | fit["undetermined"] | fit["rejected"]
        for key in dict.fromkeys([*fit["parameters"], *changed]):
            found = fit["parameters"].get(key, {})
            true = truth[key] if key in truth else truth[_shared(key)]
            low, high = found.get("interval_95", (np.nan, np.nan))
            rows.append(
                {"seed": self.seed, "key": key, "true": true, "low": low, "high": high}
                | {"changed": key in changed, "shown": key in changed and key in shown}
                | {"ranged": "interval_95" in found, "covered": low <= true <= high}
                | {"status": listed.get(key, {}).get("status", "not_seen")}
                | {"moved": found.get("value") != found.get("original")}
                | {"excludes_old": bool(found) and not low <= found["original"] <= high}
            )
        return rows


def _shared(override):
    *_, equipment, name = override.split(".")
    return f"{equipment.rstrip('0123456789')}s.{name}"


def unit_of(key):
    return "K/W" if key == "racks.gpu_resistance" else KNOBS[key].dimension.si


def values_of(keys):
    """What `row` has with these keys set, `auto` included, in the units of fit.json."""
    plant, found = build([twin.load_site("row", keys)]), {}
    for key, knob in KNOBS.items():
        value = getattr(plant.equipment[knob.kind].p, knob.name)
        if value.size:
            shown = units.convert(value.mean(), knob.dimension, knob.dimension.base, unit_of(key))
            found[key] = float(f"{shown:.4g}")
    return found
