"""The closed loop: events, plant, sensors and controllers, for many cases in one pass."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from controllers.base import Controller
from controllers.catalogue import BUILT_IN
from controllers.runner import Runner
from plant.base.arrays import INSTANT, Array, Stateful, prefixed, unprefixed
from plant.base.errors import InputError
from plant.base.log import Log
from plant.plant import Plant
from plant.points.sensors import Sensors, records_needed
from plant.points.table import PointTable
from plant.solver.graph import Graph
from plant.solver.records import Table
from scenarios.engine import start
from scenarios.engine.figures import add_figures
from scenarios.engine.ledger import Ledger
from scenarios.engine.loop import Clocks, Loop
from scenarios.engine.monitor import Monitor, watched_units
from scenarios.engine.recorder import Recorder, plant_points
from scenarios.engine.settling import SAMPLE_PERIOD, Settling
from scenarios.engine.timeline import Timeline
from scenarios.engine.watch import Watched, Watches
from scenarios.events.base import Stage
from scenarios.files.case import Case
from scenarios.files.document import Node, merge


def shape(case: Case) -> tuple[object, ...]:
    """What cases must share to be members of one ensemble."""
    scans = tuple(getattr(case.site.spec.controllers, kind.name).layout() for kind in BUILT_IN)
    checks = tuple((check.subject, check.sign) for check in case.checks)
    own = tuple(each.identity() for each in case.site.own_controllers)
    return (
        case.site.points.shape,
        case.site.feeds,
        case.run.duration,
        case.run.step,
        scans,
        checks,
        own,
    )


class Ensemble:
    """Cases of one `shape`, stepped together.

    They all stop at every step and every scan. In between, each member has a clock of its own,
    so that it stops for its own events and for nobody else's. With `halts`, time stops once every
    member has left the models' range.
    """

    def __init__(
        self, cases: Sequence[Case], controllers: Sequence[Controller] = (), halts: bool = False
    ) -> None:
        self.cases, self.halts, self._controllers = list(cases), halts, tuple(controllers)
        specs = [case.site.spec for case in cases]
        self.buildings, self.now = len(specs[0].buildings), 0.0
        self.log = Log(specs[0].buildings)
        self.plant = _build_plant(cases, self.log)
        self.table = PointTable(self.plant, cases[0].site.points)
        seeds = [case.run.seed for case in cases]
        self.sensors = Sensors(self.table, [spec.sensors for spec in specs], seeds)
        self.runners = self._runners(controllers)
        self.timelines = [
            Timeline(case.actions, Stage(self.plant, self.sensors, self.rows(member)), self.log)
            for member, case in enumerate(cases)
        ]
        self.ledgers = {
            member: Ledger(case.jobs, self.plant, self.rows(member), self.log)
            for member, case in enumerate(cases)
            if case.jobs
        }
        self.recorders: list[Recorder] = []
        self.writes: list[dict[str, str]] = []
        """What a caller has written directly, as the events that would do the same."""

        for timeline in self.timelines:
            timeline.shape_start()
        self.start = start.settle(self.table, self.runners)
        self.log.entries.clear()
        self.monitor = self.plant.data[Monitor]
        self.monitor.start(self.table, cases)
        self.monitor.observe_range(0.0)
        self.settling = Settling(
            self.monitor, self.sensors, self.runners, self.timelines, self.ledgers, self.start
        )
        for timeline in self.timelines:
            timeline.arrive(0.0)
        self.loop = Loop(self.plant.data, self.timelines)
        self.loop.restart(0.0)
        self.plant.switch(0.0)
        self._scan()

    def rows(self, member: int) -> slice:
        """A member's plants, along the first axis of every array."""
        return slice(member * self.buildings, (member + 1) * self.buildings)

    def _runners(self, controllers: Sequence[Controller]) -> list[Runner]:
        sites = [case.site.spec for case in self.cases]
        runners = [
            Runner.built_in(kind, sites, self.sensors, self.log)
            for each in BUILT_IN
            if (kind := each.for_site(self.table.points))
        ]
        for own, controller in self.cases[0].controllers:
            runners.append(Runner(controller, own.name, self.sensors, self.log, own.blamed))
        for controller in controllers:
            if not isinstance(controller, Controller):
                fix = "Pass an instance of a subclass of twin.Controller, as in [MyController()]."
                raise InputError(f"{controller!r} is not a controller.", fix, "controllers")
            name = type(controller).__name__
            taken = sum(runner.name.partition(" ")[0] == name for runner in runners)
            name += f" {taken + 1}" * (taken > 0)
            runners.append(Runner(controller, name, self.sensors, self.log))
        _check_rivals(runners, self.cases[0])
        heeded = np.array([[not case.uncapped] for case in self.cases])
        for runner in runners:
            runner.restrict("rack.power_cap", heeded)
        return runners

    def record(self, recorder: Recorder) -> Recorder:
        """Keep a recorder fed from now on."""
        self.recorders.append(recorder)
        recorder.observe(self.now)
        return recorder

    def advance(self, until: float, progress: Callable[[float], object] | None = None) -> None:
        """Run to the time `until` [s], telling `progress` each time that is reached."""
        periods = {self.cases[0].run.step, *(runner.period for runner in self.runners)}
        while self.now < until - INSTANT and not self.halted:
            stop = min((math.floor((self.now + INSTANT) / p) + 1) * p for p in periods)
            stop = round(stop if stop < until + INSTANT else until, 9)
            self.loop.move_to(stop)
            self.monitor.power_limits.observe(stop - self.now)
            for ledger in self.ledgers.values():
                ledger.observe(stop, stop - self.now, self.monitor.racks.lost_seconds)
            before, self.now = self.now, stop
            self.monitor.observe_range(stop)
            self._scan()
            if stop // SAMPLE_PERIOD > before // SAMPLE_PERIOD:
                self.settling.observe(stop)
            for recorder in self.recorders:
                recorder.observe(stop)
            if progress:
                progress(stop)

    @property
    def halted(self) -> bool:
        """Whether time has stopped for good."""
        if not (self.halts and self.monitor.views["outside_from"].min() < np.inf):
            return False
        return bool((self.monitor.views["outside_from"] < np.inf).any(axis=1).all())

    def _scan(self) -> None:
        wrote = [runner.scan(self.now) for runner in self.runners if runner.is_due(self.now)]
        if any(wrote):
            self.commands_changed()

    def commands_changed(self) -> None:
        """Let the plant act on what has just been written."""
        self.plant.apply_commands(self.now)
        self.monitor.observe_commands(self.now)

    def inject(self, event: Node) -> None:
        """Add an event to every member. It must not begin in the past."""
        cases = [case.with_event(event) for case in self.cases]
        if cases[0].actions[-1].start < self.now - INSTANT:
            cause = f"that time has passed: it is now {self.now:g} s."
            raise event.error("event: at", cause, 'Leave out "at", or give a later time.')
        if cases[0].actions[-1].start <= INSTANT and cases[0].actions[-1].shapes_start:
            # The start is already solved. It must be the same when this run is resumed or repeated.
            later = merge(event, Node.of({"at": f"{10 * INSTANT:g} s"}, event.place))
            cases = [case.with_event(later) for case in self.cases]
        self.cases = cases
        for case, timeline in zip(cases, self.timelines, strict=True):
            timeline.add(case.actions[-1], self.now)
        self.events_changed()

    def events_changed(self) -> None:
        """Let the plant act on what has just been added to a timeline, or taken from it."""
        self.loop.restart(self.now)
        self.plant.switch(self.now)
        self.commands_changed()

    def _parts(self) -> dict[str, Stateful | Plant | Monitor | PointTable | Sensors | Runner]:
        return {
            "plant": self.plant,
            "commands": self.table,
            "sensors": self.sensors,
            "monitor": self.monitor,
            "settling": self.settling,
            **{f"jobs.{member}": ledger for member, ledger in self.ledgers.items()},
            **{f"controller.{runner.name}": runner for runner in self.runners},
        }

    def get_state(self) -> dict[str, Array]:
        """Everything that the future depends on, as named arrays."""
        state = {"time": np.array(self.now)}
        for name, part in self._parts().items():
            state |= prefixed(name, part.get_state())
        return state

    def set_state(self, state: Mapping[str, Array]) -> None:
        """Take on the state of an ensemble of the same cases."""
        for name, part in self._parts().items():
            part.set_state(unprefixed(name, state))
        self.now = float(state["time"])
        for timeline in self.timelines:
            timeline.resume(self.now)
        self.loop.restart(self.now)

    def only(self, members: Sequence[int]) -> Ensemble:
        """A smaller ensemble, in which these members go on exactly as they would in this one."""
        other = Ensemble([self.cases[m] for m in members], self._controllers, self.halts)
        plants = np.arange(self.monitor.shape[0]).reshape(-1, self.buildings)[list(members)].ravel()
        rows = {len(self.cases): np.array(members), self.monitor.shape[0]: plants}
        state = {
            name: each[rows[len(each)]] if each.ndim and len(each) in rows else each
            for name, each in self.get_state().items()
        }
        for member in other.ledgers:
            state |= prefixed(f"jobs.{member}", self.ledgers[members[member]].get_state())
        other.set_state(state)
        places = {plant: place for place, plant in enumerate(plants.tolist())}
        other.log.entries[:] = [
            e._replace(plant=places[e.plant]) for e in self.log.entries if e.plant in places
        ]
        return other


def _check_rivals(runners: Sequence[Runner], case: Case) -> None:
    """Refuse a controller that is missing, or that a built-in one would silently overrule."""
    mine = [runner for runner in runners if runner.is_users]
    for name in set(case.run.needs.split(", ")) - {"", *(runner.name for runner in mine)}:
        fix = 'Pass it in controllers=[...] from Python, or remove "needs" to run without it.'
        raise case.given.nearest(["needs"]).error("needs", f"{name} is missing.", fix)
    for own, built_in in itertools.product(mine, runners[: len(runners) - len(mine)]):
        if key := own.rivals(built_in):
            cause = f"it commands {key}, and so does the built-in {built_in.name}."
            fix = (
                f'Set controllers.{built_in.name}.enabled to false, or give it priority = "safety".'
            )
            raise InputError(cause, fix, f"controller {own.name}")


def recorded(cases: Sequence[Case], controllers: Sequence[Controller]) -> Ensemble:
    """An ensemble that records its first member as that member's scenario asks."""
    ensemble, case = Ensemble(cases, controllers, halts=True), cases[0]
    selection = plant_points(case.site.points, case.record)
    interval, asked = (
        case.run.record_every or case.run.step,
        bool(case.record or case.run.record_every),
    )
    ensemble.record(Recorder(ensemble.table, selection, 1, interval, asked))
    return ensemble


@dataclass(frozen=True)
class _Instrumented:
    """Adds a run's own records to a plant's graph: sensors, figures, watches and the clock."""

    unnamed: tuple[tuple[type[Table], int], ...]

    @classmethod
    def of(cls, case: Case) -> _Instrumented:
        sizes, buildings = watched_units(case), len(case.site.spec.buildings)
        own = {Clocks: 1, Watches: buildings * len(sizes), Watched: buildings * sum(sizes)}
        return cls((*records_needed(case.site.points).items(), *own.items()))

    def __call__(self, graph: Graph, letter: str) -> None:
        graph.unnamed.update(self.unnamed)
        add_figures(graph, letter, Monitor)


def _build_plant(cases: Sequence[Case], log: Log) -> Plant:
    """The plant, with a fault in its design reported at the line of the site that has it."""
    try:
        specs, overrides = [c.site.spec for c in cases], [c.site.overrides for c in cases]
        return Plant(specs, overrides, log, extend=_Instrumented.of(cases[0]))
    except InputError as error:
        for case in cases if len(cases) > 1 else ():
            _build_plant([case], log)
        raise cases[0].site.given.locate(error) from None
