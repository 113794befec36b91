"""What every part that logs can drive has in common.

A part is cut out of the site's graph, and run by the engine's own kernels: see `plant/rig`. So a
model here has no equations. It says which points give its boundaries, and which it then predicts.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple

import numpy as np

from plant.base.arrays import FOREVER, Array
from plant.plant import Plant
from plant.rig.cut import Cut, Terminal
from plant.rig.rig import Rig
from scenarios.files.site import Site
from twin.calibration.boundaries import Building
from twin.calibration.drive import LOADS
from twin.calibration.logs import Logs
from twin.calibration.parameters import KNOBS, SPLIT, Knob, build
from twin.calibration.signals import ONE, Sampler, Signal, mean, sources_of

Tell = Callable[[float], object]
"""Takes the share of a job that is done."""
STANDING = 0.03
"""Below this share of its rated flow a stream is standing, and its sensors show no steady state."""

_MOST_VALUES = 1_000_000
# A model with memory starts afresh after this long [s] without a sample.
_LONGEST_WAIT = 4 * 3600.0
# The most rounds in which a steady state is sought: of one unit, and of a whole loop.
_FEW_ROUNDS, _MANY_ROUNDS = 60, 5000


class Output(NamedTuple):
    """A field of a cut, which says nothing while any of `needs` has a gap. `factor` scales it."""

    terminal: Terminal
    needs: Sequence[Signal] = ()
    factor: Signal = ONE


@dataclass
class Part:
    """What is cut out of one building: what its fields are given, and the points that it shows."""

    building: int
    cut: Cut
    given: dict[Terminal, Signal] = field(default_factory=dict)
    shown: dict[str, Output] = field(default_factory=dict)

    def rig(self, plant: Plant, *more: Terminal) -> Rig:
        """Of every member of a plant. It takes `more` inputs after its own."""
        outputs = [each.terminal for each in self.shown.values()]
        return Rig(self.cut, plant, self.building, [*self.given, *more], outputs)


class Model:
    """A part of the site, with the points that drive it and those that it then predicts."""

    title: str
    needs: ClassVar[dict[str, str]] = {}
    """For each kind of point that it can predict, what must be logged with it."""
    smoothing: ClassVar[float]
    """Errors are averaged over this long [s] before they are squared. That keeps noise in the
    inputs from biasing the fit."""
    nudge: ClassVar[float]
    """The step of its finite differences, against a knob's tolerance."""
    finest: ClassVar[float]
    """The least uncertainty that its own approximations allow, against a knob's tolerance."""
    most_runs: ClassVar[int] = 60
    pace: ClassVar[float] = 1e6
    """About how many seconds it models in one, for the progress bar."""
    longest_fit: ClassVar[float] = math.inf
    longest_check: ClassVar[float] = math.inf
    """The most time [s] that it is run for in a fit, and on the hold-out."""
    separable: ClassVar[bool] = False
    """Each point depends on the parameters of one unit only: its `owner`."""
    starts_from_logs: ClassVar[bool] = False
    """It takes its first state from the points that it then predicts."""
    scanned: tuple[str, ...] = ()
    """Keys to try over their whole range first, as a slope says little about them."""
    scanned_together: ClassVar[tuple[str, ...]] = ()
    """Scanned keys to try in every combination first, since each can pass for another."""
    absorbing: ClassVar[tuple[str, ...]] = ()
    """The keys that shape its whole curve, and so take up an error that several could explain."""
    cannot_show: Collection[str] = ()
    """Keys that it neither changes nor vouches for, though its ranges allow for them."""
    stand_ins: ClassVar[tuple[str, ...]] = ()
    """Keys that take up what the model leaves out, so that it cannot call their values wrong."""

    def __init__(
        self,
        site: Site,
        nameplate: Plant,
        logs: Logs,
        wanted: Sequence[str],
        group: Sequence[str] = (),
    ) -> None:
        self.site, self.logs, self.wanted, self.group = site, logs, set(wanted), group
        self.nameplate = nameplate
        """The site's equipment as it is given, which is only read."""
        self.inputs: dict[str, frozenset[str]] = {}
        """Each point that it predicts, with those that it is predicted from."""
        self.knobs: dict[str, Array] = {}
        """The keys that shape those, each with a (building, unit) mask. The first may be found to
        differ from unit to unit."""
        self.owner: dict[str, tuple[int, int]] = {}
        self.parts: list[Part] = []
        if group and site.plant:
            self.title = f"{self.title} ({group[0].lstrip('.')})"
        for index in range(len(site.points.buildings)):
            self.parts.append(Part(index, Cut(site.points.graph)))
            self.wire(Building(site.points, nameplate, logs, index), self.parts[-1])
        self.parts = [part for part in self.parts if part.shown]

    @classmethod
    def groups(cls, at: Building) -> Iterable[Sequence[str]]:
        """The sets of units that are each fitted by a model of their own."""
        return [()]

    def on(self, logs: Logs) -> Model:
        """The same model on other logs of the same points."""
        other = copy.copy(self)
        other.logs = logs
        return other

    def wire(self, at: Building, part: Part) -> None:
        """Cut out what the logs of one building can drive, and say what that predicts."""
        raise NotImplementedError

    def can_predict(self, name: str, inputs: Sequence[Signal]) -> bool:
        """Whether a point is wanted, and its inputs are known without it."""
        is_open = name in self.wanted and name not in self.inputs
        return is_open and all(inputs) and name not in sources_of(inputs)

    def shaped_by(self, at: Building, units: Iterable[str], *keys: str) -> None:
        """Add those keys of these units that are of their kinds."""
        units = list(units)
        for key in keys:
            kind = KNOBS[key].kind
            for unit in (each for each in units if at.kind(each) == kind):
                shape = self.site.points.units[kind].shape
                self.knobs.setdefault(key, np.zeros(shape, bool))[at.place(unit)] = True

    def predicts(self, part: Part, name: str, output: Output) -> bool:
        """Take on a point if it can. Returns whether it has."""
        inputs = [*output.needs, output.factor]
        if taken := self.can_predict(name, inputs):
            part.shown[name], self.inputs[name] = output, sources_of(inputs)
        return taken

    def alone(
        self,
        at: Building,
        part: Part,
        unit: str,
        given: Mapping[str, Signal],
        shows: Mapping[str, str] | Sequence[str],
        *keys: str,
        optional: Mapping[str, Signal] | None = None,
        factor: Signal = ONE,
    ) -> list[str]:
        """Cut out one unit, if all the fields that it is `given` are known.

        It `shows` some of its own points, or else a field for each full name of a point. Returns
        those that it has taken on.
        """
        if not isinstance(shows, Mapping):
            shows = {at.name(unit, point): point for point in shows}
        inputs = [*given.values(), factor]
        names = [name for name in shows if self.can_predict(name, inputs)]
        if names:
            fields = {key: each for key, each in {**given, **(optional or {})}.items() if each}
            own = part.cut.add_unit(unit, [*given, *(optional or ())])
            part.given |= {(own, key): each for key, each in fields.items()}
            self.shaped_by(at, [unit], *keys)
            for name in names:
                part.shown[name] = Output((own, shows[name]), inputs, factor)
                self.inputs[name] = sources_of([*fields.values(), factor]) - {name}
                self.owner[name] = at.place(unit)
        return names

    @property
    def names(self) -> list[str]:
        """The points that it predicts."""
        return list(self.inputs)

    def columns(self, part: Part) -> list[int]:
        """Where a part's points are among those."""
        places = {name: column for column, name in enumerate(self.inputs)}
        return [places[name] for name in part.shown]

    def knob(self, key: str) -> Knob:
        """A knob, sized for these logs.

        An unmetered load is stated against a row's racks. A meter's delay is stated against how
        loosely its log times a change.
        """
        knob, size = KNOBS[key], 1.0
        if key == "secondary.other_load":
            size = float(self.nameplate.layout.row_total(self.nameplate.racks.p.power).mean())
        elif key == "primary.meter_delay":
            size = max(1.0, *(self.logs.series[name].blur for name in self.load_points()))
        return replace(knob, spread=knob.spread * size, tolerance=knob.tolerance * size)

    def loadings(self, site: Site, time: Array) -> dict[str, Array]:
        """What the logs show units doing, against a key of `site`: (time, building, unit)."""
        return {}

    def telling(self, time: Array, measured: Array) -> Array:
        """The points whose samples, shaped (time, point), can say anything of its keys."""
        return np.ones(measured.shape[1], bool)

    def run(self, sites: Sequence[Site], time: Array, tell: Tell) -> Array:
        """Predict with each variant of the site: (member, time, point), in the units inside."""
        raise NotImplementedError

    def load_points(self) -> list[str]:
        """The points that give the IT load. Any will do if none is marked to drive."""
        names = self.logs.named(*LOADS)
        driving = [name for name in names if self.logs.series[name].role != "compare"]
        if self.logs.named(LOADS[0]) and not driving:
            return self.logs.named(LOADS[0])
        return driving or names

    def shares_load(self, at: Building) -> None:
        """Add the keys that share the IT power among the racks that have no meter."""
        metered = set(self.load_points())
        racks = (each for each in at.of_kind("rack") if at.name(each, "power") not in metered)
        self.shaped_by(at, racks, *SPLIT)

    def load(self, at: Building) -> Signal:
        """Whichever of the IT power and the racks' powers a building's load rests on."""
        driving, spare = set(self.load_points()), self.site.points.floor.is_spare().ravel()
        working = (rack for rack, idle in zip(at.of_kind("rack"), spare, strict=True) if not idle)
        it, racks = (
            mean(at.point(unit, "power") for unit in units if at.name(unit, "power") in driving)
            for units in (at.of_kind("it"), working)
        )
        return it or racks


class SteadyModel(Model):
    """Equipment that settles between samples."""

    smoothing, nudge, finest = 600.0, 0.02, 0.12
    separable = True

    def run(self, sites: Sequence[Site], time: Array, tell: Tell) -> Array:
        plant, found = build(sites), np.empty((len(sites), len(time), len(self.inputs)))
        for part in self.parts:
            rig, columns = part.rig(plant), self.columns(part)
            rows = max(_MOST_VALUES // (len(sites) * len(columns) + len(part.given)), 1)
            for start in range(0, len(time), rows):
                at = Sampler(self.logs, time[start : start + rows])
                with np.errstate(invalid="ignore"):
                    values = self.settle(plant, part, rig, at)
                    for column, own in enumerate(part.shown.values()):
                        gap, factor = 0 * at.table(own.needs).sum(axis=1), at(own.factor)
                        scaled = values[..., column] * factor + gap
                        values[..., column] = np.where(factor == 0, 0.0, scaled)
                found[:, start : start + rows, columns] = values
                tell(start / len(time))
        return found

    def settle(self, plant: Plant, part: Part, rig: Rig, at: Sampler) -> Array:
        """A part's outputs at each time: (member, time, output)."""
        return steady(rig, at.table(part.given.values())[None])


def steady(rig: Rig, values: Array) -> Array:
    """The outputs of a steady state for each row of inputs."""
    return rig.run(values, np.full(values.shape[1], FOREVER), _FEW_ROUNDS)


class SteppedModel(Model):
    """Equipment with memory, which is started afresh after each gap in the logs."""

    smoothing, nudge, finest = 60.0, 0.5, 0.3
    most_runs = 16
    step: ClassVar[float] = 15.0
    """The longest step [s]."""
    settling: ClassVar[float] = 600.0
    """It predicts nothing for this long [s] after a start, whose state is a guess."""

    def required(self) -> Iterable[Signal]:
        """It cannot run while any of these is missing."""
        return {s for part in self.parts for own in part.shown.values() for s in own.needs}

    def longest_step(self) -> float:
        """For these logs [s]."""
        return self.step

    def start(self, plant: Plant, time: Array) -> None:
        """Give the plant whatever state the logs show at this one time."""

    def player(self, plant: Plant, part: Part) -> tuple[Rig, Callable[[Array], Array]]:
        """A part's rig, and what gives its inputs at some times: (member or 1, time, input)."""
        return part.rig(plant), lambda time: Sampler(self.logs, time).table(part.given.values())[
            None
        ]

    def stretch(self, sites: Sequence[Site], edges: Array, sampled: Array, tell: Tell) -> Array:
        """Start at the first of these times, and predict at those that are `sampled`."""
        plant = build(sites)
        self.start(plant, edges[:1])
        found = np.empty((len(sites), sampled.sum(), len(self.inputs)))
        # It starts steady, and takes one more step at the end. Inputs are those of a step's middle.
        middles, lengths = np.pad(0.5 * (edges[1:] + edges[:-1]), 1, "edge"), np.diff(edges)
        lengths = np.concatenate(([FOREVER], lengths, lengths[-1:]))
        for part in self.parts:
            rig, inputs = self.player(plant, part)
            kept, after = np.append(sampled, False), np.append(False, sampled)
            ends, nexts = [], []
            for start in range(0, len(lengths), 512):
                rows = slice(start, start + 512)
                values = rig.run(inputs(middles[rows]), lengths[rows], _MANY_ROUNDS)
                ends.append(values[:, kept[rows]])
                nexts.append(values[:, after[rows]])
                tell(start / len(lengths))
            # What passes a meter on the mains is a mean over the step, and so lags by half of it.
            lags = [self.logs.places[name].block.kind == "primary" for name in part.shown]
            now = np.hstack(ends)
            found[..., self.columns(part)] = np.where(lags, 0.5 * (now + np.hstack(nexts)), now)
        return found

    def run(self, sites: Sequence[Site], time: Array, tell: Tell) -> Array:
        found, step = (
            np.full((len(sites), len(time), len(self.inputs)), np.nan),
            self.longest_step(),
        )
        for rows in self._stretches(time):
            edges, sampled = _steps(time[rows], step)

            def tell_own(share: float, rows: Array = rows) -> None:
                tell((rows[0] + share * len(rows)) / len(time))

            found[:, rows] = self.stretch(sites, edges, sampled, tell_own)
            found[:, rows[time[rows] <= edges[0] + self.settling]] = np.nan
        return found

    def _stretches(self, time: Array) -> list[Array]:
        """The rows of each run of samples through which the inputs are known."""
        usable, between = (
            ~np.isnan(Sampler(self.logs, each).table(self.required()).sum(axis=1))
            for each in (time, 0.5 * (time[1:] + time[:-1]))
        )
        joined = between & (np.diff(time) <= _LONGEST_WAIT)
        breaks = np.flatnonzero(~(joined & usable[1:] & usable[:-1])) + 1
        return [rows for rows in np.split(np.arange(len(time)), breaks) if len(rows) > 1]


def _steps(time: Array, longest: float) -> tuple[Array, Array]:
    """Times no further apart than `longest` that land on every sample, and which those are."""
    counts = np.ceil(np.diff(time) / longest - 1e-9).astype(int).clip(1)
    marks = np.concatenate(([0], counts.cumsum()))
    sampled = np.zeros(marks[-1] + 1, bool)
    sampled[marks] = True
    return np.interp(np.arange(len(sampled)), marks, time), sampled
