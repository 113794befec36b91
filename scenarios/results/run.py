"""Run one case, beside the what-ifs that its verdict needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from controllers.base import Controller
from scenarios.engine.ensemble import Ensemble
from scenarios.engine.recorder import Recorder, Recording
from scenarios.engine.snapshot import recorded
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
    design: tuple[Figure, ...]
    design_it_power: float
    """[W], of all the buildings."""
    user_controllers: tuple[str, ...]
    what_ifs: dict[str, tuple[Outcome, Recording]] = field(default_factory=dict)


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
    return Run(
        outcome=outcomes(ensemble)[0],
        recording=ensemble.recorders[0].recording(0, ensemble.now),
        design=design_point(ensemble),
        design_it_power=float(ensemble.plant.design.it_power[ensemble.rows(0)].sum()),
        user_controllers=tuple(runner.name for runner in ensemble.runners if runner.is_users),
    )


def outage_start(case: Case) -> float | None:
    """When the utility first fails, if it does so within the run."""
    starts = [action.start for action in case.actions if isinstance(action, Outage)]
    return min((start for start in starts if start < case.run.duration), default=None)


def _what_ifs(case: Case) -> dict[str, Case]:
    deaf = Node.of({"overrides": {"*.rack": {"accepts_cap": False}}}, "")
    variants = {UNCAPPED: replace(case, site=case.site.changed([deaf]))}
    if (start := outage_start(case)) is not None:
        lost = {"at": f"{start:.12g} s", "do": "fail", "target": "*.chiller??"}
        # A repair would bring them back, so the failure is renewed after each.
        repairs = [a.start for a in case.actions if a.channel == "failure" and a.start > start]
        variants[NO_CHILLERS] = case
        for time in sorted({start, *repairs}):
            event = Node.of(lost | {"at": f"{time:.12g} s"}, "")
            variants[NO_CHILLERS] = variants[NO_CHILLERS].with_event(event)
    return variants
