"""What the checks are given, and what they give back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.plant import Plant
from plant.solver.relation import Relation
from scenarios.files.site import Site
from twin.calibration.drive import LOADS, Reader
from twin.mapping.row import MapRow
from twin.shadow.diagnosis.causes import FAULTS, KELVIN, Fault, misreading, sensor_tolerance
from twin.shadow.diagnosis.history import History, known_mean, since, spread
from twin.shadow.diagnosis.naming import plain
from twin.shadow.diagnosis.traced import Traced, trace

# The shares of a UA, lost to fouling, at which its effect is found. The second gives the slope.
_LOST = np.array([0.0, 1e-4, *np.arange(1, 10) / 10, 0.95, 0.99])


class Check(NamedTuple):
    """Something that is zero for each sound unit of a kind, wherever it `holds`.

    `uncertainty` is its standard deviation beyond that from the sensors' and faults' tolerances.
    One that is not `assured` may stay at zero through the faults that it is for, so it earns no
    coverage. One that moves only once a unit runs out has the `least_loss` that would fail it.
    One of nodes or links has no `kind`, and its `owners` name the equipment that each is at.
    """

    kind: str
    name: str
    error: Traced
    holds: Array | bool = True
    uncertainty: Array | float = 0.0
    assured: bool = True
    least_loss: Array | None = None
    owners: Array | None = None


class Cause(NamedTuple):
    """A sensor (`point`) or a `fault`. One that is `shared` is in all of a loop's units."""

    equipment: str
    point: str = ""
    fault: Fault | None = None
    shared: str = ""


class Evidence:
    """The mapped points by kind, over the last window. It numbers the causes, sensors first."""

    plant: Plant
    """The model, for its nameplates."""

    def __init__(self, site: Site, rows: Sequence[MapRow], history: History) -> None:
        names = [row.point for row in rows]
        self._drives = np.array([*(row.role == "drive" for row in rows), False])
        self.site, self.history, self.buildings = site, history, len(site.points.buildings)
        self.causes = [Cause(name.rpartition(".")[0], name) for name in names]
        self.model_started = -np.inf
        self.errors = np.zeros((2, len(names)))
        self.dimensions = [units.NUMBER] * len(names)
        self.measures = np.zeros(len(names), bool)
        self.common = np.full(len(names), -1)
        """For each cause, the `shared` one that is the same in all units of its kind, or -1."""
        self.notes: dict[str, Any] = {}
        """What a check keeps from one window to the next."""
        self._faults: dict[tuple[str, str], Array] = {}
        self._read: dict[str, Traced] = {}
        self._curves: dict[int, Array] = {}
        self._tolerances = np.zeros(0)
        reader = Reader(site.points, names)
        self.columns = reader.columns
        for block, (columns, _, _) in reader.blocks.items():
            self.errors[:, columns] = np.array(sensor_tolerance(block))[:, None]
            for column in columns:
                self.dimensions[column] = block.point.dimension
            if block.point.kind == "measurement":
                self.measures[columns] = True
                self._share(
                    self.columns(block.key), misreading(plain(block.point.name), block), block.kind
                )
        self.in_kelvin = np.array([each in KELVIN for each in self.dimensions], bool)

    def _share(self, numbers: Array, fault: Fault, kind: str) -> None:
        """Add a cause for each loop that has several of these, shaped (building, unit)."""
        if numbers.shape[1] < 2:
            return
        for loops, given in zip(self.loops_of(kind), numbers, strict=True):
            for loop in dict.fromkeys(loops.tolist()):
                if len(own := given[(loops == loop) & (given >= 0)]) > 1:
                    self.common[own] = len(self.causes)
                    self.causes.append(Cause(str(loop), "", fault, kind))
                    self.common = np.append(self.common, -1)

    def loops_of(self, kind: str) -> Array:
        """The name of each unit's loop. One that is on none goes with the others of its kind."""
        loop = self.by(kind, "loop", "primary").places
        return self.site.points.units["primary"][:, np.where(loop < 0, loop.max(initial=0), loop)]

    def open(self, plant: Plant, model_started: float, window: int) -> None:
        """Look at the last `window` blocks."""
        self.plant, self.model_started, self.window, self._read = plant, model_started, window, {}
        self._assumptions = 0
        recent = self.history.measured[-window:]
        self.recent = np.vstack((recent, known_mean(recent)))

    def mapped(self, key: str) -> Array:
        """Which units have this point."""
        return self.columns(key) >= 0

    def has(self, *keys: str) -> bool:
        """Whether each of these is mapped somewhere."""
        return all(self.mapped(key).any() for key in keys)

    def __getitem__(self, key: str) -> Traced:
        """A kind of point. Only a measurement can be blamed."""
        if key not in self._read:
            columns = self.columns(key)
            read = Traced(self.recent[:, columns])
            if self.site.points.blocks[key].point.kind == "measurement" and self.has(key):
                read = Traced.caused(read.values, columns, 1.0 * (columns >= 0))
            self._read[key] = read
        return self._read[key]

    def constant(self, values: Array) -> Traced:
        """A value for each unit that is the same throughout."""
        return Traced(np.broadcast_to(1.0 * values, (self.window + 1, *values.shape)))

    def assumed(self, key: str, otherwise: Traced) -> Traced:
        """A point, with a stand-in where it is not mapped. A bad reading stays bad."""
        return self[key].where(self.mapped(key), otherwise)

    def modelled(self, key: str) -> Traced:
        """What the model gives for a mapped point."""
        values = self.history.modelled[-self.window :, self.columns(key)]
        return Traced(np.concatenate((values, known_mean(values)[None])))

    def rate(self, quantity: Traced) -> Traced:
        """How fast it changes [1/s]."""
        rates = np.gradient(quantity.values[:-1], self.history.times[-self.window :], axis=0)
        return Traced(np.concatenate((rates, known_mean(rates)[None])))

    def past(self, key: str, seconds: Array | float, modelled: bool = False) -> Array:
        """Blocks from the window and `seconds` before it, shaped (time, building, unit)."""
        values = self.history.modelled if modelled else self.history.measured
        return since(self.history.times, self.window, values[:, self.columns(key)], seconds)

    def movement(self, key: str, seconds: Array | float, modelled: bool = False) -> Array:
        """The furthest that a point has been from its present mean in that time, less its noise."""
        now = (self.modelled(key) if modelled else self[key]).mean
        return spread(self.past(key, seconds, modelled), now, self.window, self.tolerance(key, now))

    def is_stopped(self, kind: str) -> Array:
        """The units that are known to have been off throughout the window."""
        return self[f"{kind}.running"].high < 1e-3

    def has_run(self, kind: str) -> Array:
        """The units that were not seen to be off at any time in the window."""
        return ~(self[f"{kind}.running"].low < 1)

    def by(self, kind: str, role: str, other: str = "") -> Relation:
        """Which unit fills a role of each of a kind's. It is of the kind `other`, or `role`."""
        return self.site.points.relation(kind, role, other or role)

    def fed_by(self, kind: str, loop: str) -> Relation:
        """The "primary" mains or the "secondary" loop that each load, or its valve, is on."""
        role, load = ("mains", "cdu") if loop == "primary" else ("secondary", "rack")
        if not kind.endswith("valve"):
            return self.by(kind, role, loop)
        theirs = self.by(load, role, loop)
        return Relation(
            self.by(load, "valve", kind).highest(theirs.places[None], -1)[0], theirs.count
        )

    def assumption(self, sigma: Array, groups: Array | None = None) -> Traced:
        """0, give or take `sigma`. Units of one of the `groups` are wrong together."""
        groups = np.arange(sigma.shape[1]) if groups is None else groups + 1
        count = int(groups.max(initial=0)) + 1
        numbers = self._assumptions + groups + count * np.arange(self.buildings)[:, None]
        self._assumptions += count * self.buildings
        return Traced.caused(np.zeros((self.window + 1, *sigma.shape)), -1 - numbers, sigma)

    def tolerance(self, key: str, value: Array) -> Array:
        """A sound sensor's error at this reading."""
        fixed, share = sensor_tolerance(self.site.points.blocks[key])
        return fixed + share * np.abs(value)

    def followed(self, key: str) -> Array:
        """The units whose point now drives the model."""
        return self[key].known & self._drives[self.columns(key)]

    def load_known(self) -> Array:
        """The buildings whose load the model follows now, shaped (building, 1)."""
        total, racks = map(self.followed, LOADS)
        return total | racks.all(axis=1, keepdims=True)

    def model_age(self) -> float:
        """How long the model had run when the window began [s]."""
        return float(self.history.times[-self.window] - self.model_started)

    def fault(self, name: str, kind: str) -> Traced:
        """A fault of each unit of a kind. Its value is 0."""
        if (name, kind) not in self._faults:
            units, first = self.site.points.units[kind], len(self.causes)
            self.causes += [Cause(str(unit), "", FAULTS[name]) for unit in units.ravel()]
            self.common = np.append(self.common, np.full(units.size, -1))
            self._faults[name, kind] = first + np.arange(units.size).reshape(units.shape)
            self._share(self._faults[name, kind], FAULTS[name], kind)
        numbers = self._faults[name, kind]
        zero = np.zeros((self.window + 1, *numbers.shape))
        # A sensor's fault is in its reading. This one is missing from its value.
        return Traced.caused(zero, numbers, -np.ones(numbers.shape))

    def factor(self, name: str, kind: str, sign: float = 1.0) -> Traced:
        """1 plus such a fault, or with a `sign` of -1, less it."""
        fault = self.fault(name, kind)
        return Traced(fault.values + 1, (fault * sign).terms)

    def fouled(
        self, name: str, kind: str, formula: Callable[..., Array], *inputs: Traced
    ) -> Traced:
        """A formula of clean units. Its last argument is their fouling, against the rated 1 / UA.

        Its effect is far from proportional: plates with much to spare can lose half of their UA
        and hardly show it. So the curve is noted, for `true_sizes`.
        """
        fault, numbers = self.fault(name, kind), self._faults[name, kind]
        fouling = _LOST / (1 - _LOST)
        effect = formula(*(each.mean for each in inputs), fouling[:, None, None])
        curves = fouling[1] * (effect - effect[0]) / (effect[1] - effect[0])
        if numbers.size:
            common = self.common[numbers]  # These are numbered next.
            shared = (known_mean(curves[:, common == n], 1) for n in np.unique(common[common >= 0]))
            self._curves[numbers[0, 0]] = np.column_stack((curves.reshape(len(_LOST), -1), *shared))
        return trace(formula, *inputs, fault)

    def true_sizes(self, causes: Array, sizes: Array) -> Array:
        """Of causes that have these sizes by their slopes. A fouling's is the share of UA lost."""
        true = 1.0 * sizes
        for first, curves in self._curves.items():
            own = (causes >= first) & (causes < first + curves.shape[1]) & (sizes > 0)
            curve, size = curves[:, causes[own] - first], sizes[own]
            above = (curve[:-1] < size).sum(axis=0).clip(1)
            low, high = np.take_along_axis(curve, np.array([above - 1, above]), 0)
            lost = _LOST[above - 1] + np.diff(_LOST)[above - 1] * (size - low) / (high - low)
            # What no loss could do is given a size over 1, which makes it a poor explanation.
            true[own] = np.fmin(np.where(size > high, size / high, lost), np.inf)
        return true

    def fault_tolerances(self) -> Array:
        """For each cause that is no sensor, how large it may be in sound equipment."""
        faults = self.causes[self.errors.shape[1] :]
        if len(self._tolerances) < len(faults):
            self._tolerances = np.array(
                [each.fault.tolerance if each.fault and not each.shared else 0.0 for each in faults]
            )
        return self._tolerances
