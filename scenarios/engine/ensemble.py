"""The closed loop: events, plant, sensors and controllers, for many cases in one pass."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from controllers.base import Controller
from controllers.built_in import BuiltIn, BuiltInRunner, Wires
from controllers.catalogue import BUILT_IN
from controllers.power_cap import PowerCapRunner
from controllers.runner import PythonRunner, Runner
from controllers.sequences.runner import SequenceRunner, sequence_runners
from plant.base.arrays import INSTANT, Array, Stateful, prefixed, unprefixed
from plant.base.errors import InputError
from plant.base.log import Log
from plant.plant import Plant
from plant.points.sensors import Instruments, Readouts, Sensors
from plant.points.table import Commands, PointTable
from plant.solver.graph import Graph
from plant.solver.records import Table
from scenarios.case import Case
from scenarios.engine import start
from scenarios.engine.figures import add_figures
from scenarios.engine.ledger import Ledger
from scenarios.engine.loop import Clocks, Loop, next_multiple
from scenarios.engine.monitor import Monitor, watched_units
from scenarios.engine.recorder import Recorder, Records, plant_points, take_row
from scenarios.engine.settling import SAMPLE_PERIOD, Settling
from scenarios.engine.timeline import Timeline
from scenarios.engine.watch import Watched, Watches
from scenarios.events.base import Stage
from scenarios.files.document import Node, merge


def shape(case: Case) -> tuple[object, ...]:
    """What cases must share to be members of one ensemble."""
    scans = tuple(each.layout() for _, each in case.site.spec.controllers)
    checks = tuple((check.subject, check.sign, check.within) for check in case.checks)
    own = tuple(each.identity() for each in case.site.own_controllers)
    return (
        case.site.points.shape,
        case.site.spec.attached(),
        case.run.duration,
        case.run.step,
        scans,
        checks,
        own,
        tuple(each.layout() for each in case.site.sequences),
    )


class Ensemble:
    """Cases of one `shape`, stepped together.

    Each plant has a clock of its own, so it cuts its steps for its own events and for nobody
    else's. They wait for one another only where Python has work to do. With `halts`, a member's
    time stops once it has left the models' range.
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
        built_in = self._built_in()
        self.sequences = sequence_runners([case.site.sequences for case in cases], self.sensors)
        self._in_python: list[SequenceRunner | PythonRunner] = [*self.sequences]
        self._in_python += self._python_runners(controllers)
        self.runners: list[Runner] = [*built_in, *self._in_python]
        _check_rivals(self.runners, cases[0])
        for runner in self.runners:
            runner.restrict("rack.power_cap", np.array([[not case.uncapped] for case in cases]))
        self.timelines = [
            Timeline(case.actions, Stage(self.plant, self.sensors, self.rows(member)), self.log)
            for member, case in enumerate(cases)
        ]
        self.ledgers = {
            member: Ledger(case.jobs, self.plant, self.rows(member), self.log)
            for member, case in enumerate(cases)
            if case.jobs
        }
        self.settles = True
        """Whether `settling` follows the run, as a verdict needs it to."""
        self.recorders: list[Recorder] = []
        """One, or none."""
        self.writes: list[dict[str, str]] = []
        """What a caller has written directly, as the events that would do the same."""

        for timeline in self.timelines:
            timeline.shape_start()
        try:
            self.start = start.settle(self.table, built_in, self.sequences)
        except InputError as error:
            for member in range(len(cases) if len(cases) > 1 else 0):
                self.alone(member)
            raise cases[0].site.given.locate(error) from None
        self.log.entries.clear()
        self.monitor = self.plant.data[Monitor]
        self.monitor.start(self.table, cases)
        self.monitor.observe_range(self.monitor.zeros(), self.monitor.full(True))
        self.settling = Settling(
            self.monitor, self.sensors, self.runners, self.timelines, self.ledgers, self.start
        )
        for timeline in self.timelines:
            timeline.arrive(0.0)
        self.loop = Loop(self.monitor, self.timelines, self._periods(), halts)
        self.loop.restart(0.0)
        self.plant.switch(0.0)
        self._scan()

    def rows(self, member: int) -> slice:
        """A member's plants, along the first axis of every array."""
        return slice(member * self.buildings, (member + 1) * self.buildings)

    def _built_in(self) -> list[BuiltInRunner]:
        sites, runners = [case.site.spec for case in self.cases], list[BuiltInRunner]()
        for kind in BUILT_IN:
            if kind in self.plant.data.tables:
                first_wire = runners[-1].stop_wire if runners else 0
                runners.append(BuiltInRunner(kind, sites, self.sensors, first_wire))
        return runners

    def _python_runners(self, controllers: Sequence[Controller]) -> list[PythonRunner]:
        specs = [case.site.spec.controllers.power_cap for case in self.cases]
        runners: list[PythonRunner] = [PowerCapRunner(specs, self.sensors)]
        for own, controller in self.cases[0].controllers:
            runners.append(PythonRunner(controller, own.name, self.sensors, own.blamed))
        for controller in controllers:
            if not isinstance(controller, Controller):
                fix = "Pass an instance of a subclass of twin.Controller, as in [MyController()]."
                raise InputError(f"{controller!r} is not a controller.", fix, "controllers")
            name = type(controller).__name__
            taken = sum(
                runner.name.partition(" ")[0] == name for runner in (*self.sequences, *runners)
            )
            name += f" {taken + 1}" * (taken > 0)
            runners.append(PythonRunner(controller, name, self.sensors))
        return runners

    def _periods(self) -> list[float]:
        return list(dict.fromkeys((self.cases[0].run.step, *(r.period for r in self.runners))))

    def record(self, recorder: Recorder) -> Recorder:
        """Keep a recorder fed from now on."""
        self.recorders = [recorder]
        self.plant.data.look(take_row)
        recorder.collect()
        return recorder

    def advance(
        self,
        until: float,
        progress: Callable[[float], object] | None = None,
        every: float = SAMPLE_PERIOD,
        in_step: bool = False,
    ) -> None:
        """Run to the time `until` [s].

        `progress` is told the time at least `every` so many seconds, at the first stop after each
        event, and when all the plants have logged something at once. With `in_step`, no building
        is ever ahead of another when that one logs something or halts, which is slower.
        """
        every = 0.0 if in_step and self.buildings > 1 else every
        while self.now < until - INSTANT and not self.halted:
            working = [runner.period for runner in self._in_python if runner.has_work]
            working += [0.0] * bool(self.ledgers or self.monitor.power_limits.in_force)
            before, logged, event = self.now, len(self.log.entries), self.loop.next_event()
            stop = self._next_stop(until, event, [every, *working])
            python_scans = bool(working) or event < stop + INSTANT
            self.now = self.loop.move_to(stop, scans=not python_scans)
            if self.now == stop and python_scans:
                self._observe(stop - max(before, self.loop.stop_before(stop)))
                self._scan()
            if (
                self.settles
                and self.now == stop
                and stop // SAMPLE_PERIOD > before // SAMPLE_PERIOD
            ):
                self.settling.observe(stop)
            self.log.entries[logged:] = sorted(
                self.log.entries[logged:], key=attrgetter("time", "plant")
            )
            for recorder in self.recorders:
                recorder.collect()
            if progress:
                progress(self.now)

    def _next_stop(self, until: float, event: float, periods: Sequence[float]) -> float:
        """The first end of a step or scan after the `event`, or after any of `periods` has run."""
        now, step = self.now, self.cases[0].run.step
        soonest = min(
            next_multiple(now, each) if each else now for each in (SAMPLE_PERIOD, *periods)
        )
        for recorder in self.recorders:
            soonest = min(soonest, now + (recorder.room - 2) * min(recorder.interval, step))
        stop = self.loop.stop_from(max(min(soonest, event), now + 2 * INSTANT))
        return stop if stop < until + INSTANT else round(until, 9)

    def _observe(self, dt: float) -> None:
        if self.monitor.power_limits.in_force:
            self.monitor.power_limits.observe(self.now, dt, self.monitor)
        for ledger in self.ledgers.values():
            ledger.observe(self.now, dt, self.monitor.racks.lost_seconds)

    @property
    def halted(self) -> bool:
        """Whether time has stopped for good."""
        return self.loop.ends_at <= self.now

    def _scan(self) -> None:
        self.loop.scan()
        wrote = [runner.scan(self.now) for runner in self._in_python]
        self.loop.finish(any(wrote))

    def commands_changed(self) -> None:
        """Let the plant act on what has just been written."""
        self.loop.finish(True)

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

    def alone(self, member: int) -> Ensemble:
        """A member's case at its start, in an ensemble of its own."""
        return Ensemble([self.cases[member]], self._controllers, self.halts)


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
    ensemble.record(Recorder(ensemble.table, selection, interval, asked))
    return ensemble


@dataclass(frozen=True)
class _Instrumented:
    """Adds a run's own records to a plant's graph: sensors, controllers, figures and the clock."""

    unnamed: tuple[tuple[type[Table], int], ...]
    added: tuple[type[Table], ...]
    attached: tuple[tuple[type[BuiltIn], frozenset[str]], ...]

    @classmethod
    def of(cls, case: Case) -> _Instrumented:
        sizes, points = watched_units(case), case.site.points
        attached = tuple(each for each in case.site.spec.attached() if each[0].suits(points))
        controllers = [table for kind, _ in attached for table in kind.kinds(points)]
        counts = {Instruments: len(points.blocks), Commands: len(points.commands())}
        counts |= {Wires: Wires.needed(controllers), Watches: len(sizes), Watched: sum(sizes)}
        return cls(tuple(counts.items()), (Clocks, Records, Readouts, *controllers), attached)

    def __call__(self, graph: Graph) -> None:
        graph.unnamed.update(self.unnamed)
        graph.added += self.added
        for kind, without in self.attached:
            kind.attach(graph, without)
        add_figures(graph, Monitor)


def _build_plant(cases: Sequence[Case], log: Log) -> Plant:
    """The plant, with a fault in its design reported at the line of the site that has it."""
    try:
        specs, overrides = [c.site.spec for c in cases], [c.site.overrides for c in cases]
        return Plant(specs, overrides, log, extend=_Instrumented.of(cases[0]))
    except InputError as error:
        for case in cases if len(cases) > 1 else ():
            _build_plant([case], log)
        raise cases[0].site.given.locate(error) from None
