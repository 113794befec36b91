"""Run a study's trials: on this core, on all of them or on Dask, and each only once."""

from __future__ import annotations

import hashlib
import inspect
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import TracebackType

from controllers.base import Controller
from plant.base.errors import InputError
from plant.solver.data import cores
from scenarios.case import Case, Scenario
from scenarios.files.document import Node
from scenarios.results.look_ahead import USUAL, LookAhead
from scenarios.studies.batches import pool_pays, racks_of, split
from scenarios.studies.cluster import Cluster
from scenarios.studies.parcel import Parcel, ReportProgress, contents_of, files_in, release
from scenarios.studies.pool import Pool
from scenarios.studies.store import Store
from scenarios.studies.trial import Measure, Trial, TrialResult

__all__ = ["Progress", "Runner", "Trial", "TrialResult"]

Progress = Callable[[str, float, int], object]
"""It is told a round's title, how many of its trials are done (with fractions), and of how many."""


class Runner:
    """Runs a study's trials. Use it in a `with` block, for as many rounds as the study needs.

    `layers` are settings that every trial has, under its own. Finished trials are kept in
    `folder`, which must be new, empty or of this `kind`. `workers` is how many processes; without
    it, one for each core if that would be quicker. `place` is what messages call a trial's keys.
    `resumed` is told how many of a round's trials an earlier command had finished.
    `controllers` cannot travel, so with any the trials run in this process.
    """

    def __init__(
        self,
        scenario: Scenario,
        layers: Sequence[Node] = (),
        *,
        folder: Path | None = None,
        kind: str = "sweep",
        workers: int | None = None,
        scheduler: str | None = None,
        allow_code: bool = False,
        controllers: Sequence[Controller] = (),
        place: str = "",
        progress: Progress | None = None,
        resumed: Progress | None = None,
        measure: Measure | None = None,
        look_ahead: LookAhead = USUAL,
    ) -> None:
        _check_workers(workers, scheduler, bool(controllers))
        self.layers = tuple(layers)
        self._workers, self._scheduler, self._controllers = workers, scheduler, controllers
        self._progress, self._resumed = progress, resumed
        self._executor: Pool | Cluster | None = None
        self._digests: dict[Path, str] = {}
        self._empty = Parcel(
            release(), ("", ""), (), allow_code, place, Path.cwd(), {}, (), measure, look_ahead
        )
        modules = (inspect.getmodule(each) for each in (measure, look_ahead.matters) if each)
        self._method = repr([look_ahead.longest, *(m and inspect.getsource(m) for m in modules)])
        self.turn_to(scenario)
        self._store = Store(None if controllers else folder, kind, self._common)
        self.ran = 0
        """How many trials have been run, rather than found in the folder."""

    def __enter__(self) -> Runner:
        return self

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            if self._executor:
                self._executor.close()
        finally:
            self._store.close(finished=error is None)

    def turn_to(self, scenario: Scenario) -> None:
        """Make the trials from now on of another scenario, with the same workers and folder."""
        given = (scenario.given, scenario.site.given, *self.layers)
        self.scenario, self._common = scenario, self._digest(self._method, given)
        self._empty = replace(self._empty, names=(scenario.name, scenario.site.name), given=given)

    @property
    def kept(self) -> int:
        """How many finished trials of these inputs there are."""
        return len(self._store)

    def case(self, trial: Trial | None = None) -> Case:
        """A trial's very case, to look at, to run alone or to write out. Or the scenario's."""
        own = self._layers(trial) if trial else []
        return self.scenario.case([*self.layers, *own], self._empty.allow_code)

    def run(self, trials: Sequence[Trial], title: str = "") -> list[TrialResult]:
        """Each trial's result, in order."""
        return list(self.stream(trials, title))

    def stream(self, trials: Sequence[Trial], title: str = "") -> Iterator[TrialResult]:
        """Like `run`, but the results are read back one at a time, within the `with` block."""
        return (self._store[key] for key in self._finish(trials, title))

    def _finish(self, trials: Sequence[Trial], title: str) -> list[str]:
        """See that the store has every trial, and give their keys."""
        keys = [self._digest(self._common, self._layers(trial)) for trial in trials]
        wanted = {key: t for key, t in zip(keys, trials, strict=True) if key not in self._store}
        if self._resumed and (found := self._store.newly_used(keys)):
            self._resumed(title, found, len(keys))
        if not wanted:
            return keys
        done = len(keys) - len(wanted)

        def report_progress(under_way: float) -> None:
            if self._progress:
                self._progress(title, min(done + under_way, len(keys) - 1e-6), len(keys))

        # Building every case is the workers' job. In a sweep, the largest is at one end.
        to_run = list(wanted)
        largest = max((self.case(wanted[key]) for key in (to_run[0], to_run[-1])), key=racks_of)
        report_progress(0)
        self._start_workers(len(to_run), largest)
        batches = split(to_run, largest, self._executor.size if self._executor else 1)
        parcels = [self._parcel([wanted[key] for key in batch]) for batch in batches]
        for number, results in (self._executor.run if self._executor else self._run_locally)(
            parcels, report_progress
        ):
            self._store.add(zip(batches[number], results, strict=True))
            done, self.ran = done + len(results), self.ran + len(results)
        if self._progress:
            self._progress(title, len(keys), len(keys))
        return keys

    def _run_locally(
        self, parcels: list[Parcel], report_progress: ReportProgress
    ) -> Iterator[tuple[int, list[TrialResult]]]:
        for number, parcel in enumerate(parcels):
            yield number, parcel.run(report_progress, controllers=self._controllers)

    def _start_workers(self, trials: int, largest: Case) -> None:
        if self._executor or self._controllers:
            return
        size = self._workers or cores()
        if self._scheduler is not None:
            self._executor = Cluster(self._scheduler)
        elif size > 1 and (self._workers or pool_pays(trials, largest, size)):
            self._executor = Pool(size)

    def _layers(self, trial: Trial) -> list[Node]:
        return trial.layers(self._empty.place, self._empty.folder)

    def _parcel(self, trials: list[Trial]) -> Parcel:
        nodes = [*self._empty.given, *(node for trial in trials for node in self._layers(trial))]
        return replace(self._empty, trials=trials, digests=self._files(nodes))

    def _files(self, nodes: Sequence[Node]) -> dict[Path, str]:
        found = {}
        for path in files_in(nodes):
            if path not in self._digests:
                try:
                    self._digests[path] = hashlib.sha256(contents_of(path)).hexdigest()
                except InputError:  # if it is needed, building the case says so, and where
                    continue
            found[path] = self._digests[path]
        return found

    def _digest(self, under: str, nodes: Sequence[Node]) -> str:
        """A cache key that changes with the model, any value, and the contents of any file."""
        values = [node.plain() for node in nodes]
        inputs = [release(), under, values, [*self._files(nodes).values()]]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:24]


def _check_workers(workers: int | None, scheduler: str | None, has_controllers: bool) -> None:
    if workers is not None and not 1 <= workers <= 1024:
        raise InputError(f"{workers} is out of range.", "Give 1 to 1,024.", "--workers")
    if workers is not None and scheduler is not None:
        raise InputError("a cluster has its own workers.", "Leave out one of them.", "--workers")
    if has_controllers and (scheduler is not None or (workers or 1) > 1):
        fix = 'Name them in the site, as "class: path.py:Class", or leave out the workers.'
        raise InputError("these cannot be sent to workers.", fix, "controllers")
