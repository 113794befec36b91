"""Run one case, beside the what-ifs that its verdict needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from controllers.base import Controller
from plant.arrays import Array
from plant.wording import SYSTEMS, System
from scenarios.engine.ensemble import Ensemble, recorded
from scenarios.engine.recorder import Recorder, Recording
from scenarios.events.load import Loading
from scenarios.events.outage import Outage
from scenarios.files.case import Case
from scenarios.files.document import Node
from scenarios.results.design_point import Figure, design_point
from scenarios.results.outcome import Outcome, outcomes

UNCAPPED, NO_CHILLERS = "without throttling", "if the chillers never return"
_TRENDS = ("it.max_cold_temp", "it.max_inlet_temp", "it.max_gpu_temp", "primary.supply_temp")


@dataclass(frozen=True)
class Run:
    """A case's result, with all that a verdict and a report are made from."""

    outcome: Outcome
    recording: Recording
    design: dict[System, tuple[Figure, ...]]
    design_it_power: float
    """[W], of all the buildings."""
    rack_power: Array
    """Each rack's rating [W]."""
    user_controllers: tuple[str, ...]
    what_ifs: dict[str, tuple[Outcome, Recording]] = field(default_factory=dict)

    def asked_power(self, time: float) -> float:
        """The IT power [W] that the scenario asks for at a time, whatever the racks then drew."""
        load = np.ones(self.rack_power.shape)
        for action in sorted(self.outcome.case.actions, key=lambda action: action.start):
            if isinstance(action, Loading) and action.start <= time < action.end:
                load[action.racks] = action.at(time)
        return self.design_it_power - float(((1 - load) * self.rack_power).sum())


def run_case(
    case: Case,
    controllers: Sequence[Controller] = (),
    progress: Callable[[float], object] | None = None,
) -> Run:
    """The what-ifs are further members of one ensemble, which costs far less than further runs."""
    variants = _what_ifs(case)
    ensemble = recorded([case, *variants.values()], controllers)
    blocks = [case.site.points.blocks[key] for key in _TRENDS]
    selection = {block: np.ones(block.units.shape, bool) for block in blocks}
    interval = max(case.run.step, case.run.duration / 1000)
    trends = ensemble.record(Recorder(ensemble.table, selection, len(ensemble.cases), interval))
    ensemble.advance(case.run.duration, progress)
    others = zip(variants, outcomes(ensemble)[1:], strict=True)
    what_ifs = {
        name: (outcome, trends.recording(member, ensemble.now))
        for member, (name, outcome) in enumerate(others, 1)
    }
    return replace(run_so_far(ensemble), what_ifs=what_ifs)


def run_so_far(ensemble: Ensemble) -> Run:
    """The result of a recorded ensemble's first member, up to now."""
    outcome = outcomes(ensemble)[0]
    own = tuple(runner.name for runner in ensemble.runners if runner.is_users)
    passed = own[len(outcome.case.controllers) :]
    if passed or ensemble.writes or ensemble.now != outcome.case.run.duration:
        outcome = replace(outcome, case=outcome.case.as_run(ensemble.now, ensemble.writes, passed))
    return Run(
        outcome=outcome,
        recording=ensemble.recorders[0].recording(0, ensemble.now),
        design={system: design_point(ensemble, system) for system in SYSTEMS},
        design_it_power=float(ensemble.plant.design.it_power[ensemble.rows(0)].sum()),
        rack_power=ensemble.plant.racks.p.power[ensemble.rows(0)],
        user_controllers=own,
    )


def outage_start(case: Case) -> float | None:
    """When the utility first fails, if it does so within the run."""
    starts = [action.start for action in case.actions if isinstance(action, Outage)]
    return min((start for start in starts if start < case.run.duration), default=None)


def _what_ifs(case: Case) -> dict[str, Case]:
    variants = {UNCAPPED: replace(case, uncapped=True)}
    if (start := outage_start(case)) is not None:
        lost = {"at": f"{start:.12g} s", "do": "fail", "target": "*.chiller??"}
        # A repair would bring them back, so the failure is renewed after each.
        repairs = [a.start for a in case.actions if a.channel == "failure" and a.start > start]
        variants[NO_CHILLERS] = case
        for time in sorted({start, *repairs}):
            event = Node.of(lost | {"at": f"{time:.12g} s"}, "")
            variants[NO_CHILLERS] = variants[NO_CHILLERS].with_event(event)
    return variants
