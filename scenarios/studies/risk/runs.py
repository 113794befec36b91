"""Run the outages, and say what became of each, during its run and after it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from plant.base import units
from plant.electrical.switch import TransferSwitch
from plant.graph.plan import parameters
from scenarios.engine.settling import EVENT_TO_COME, OPEN_TRANSITION
from scenarios.results.look_ahead import LookAhead
from scenarios.results.outcome import Outcome
from scenarios.studies.risk.distributions import written
from scenarios.studies.risk.outages import LENGTH, LOAD, Outage, Outages
from scenarios.studies.risk.strata import stream
from scenarios.studies.runner import Runner, Trial, TrialResult

OUTCOMES = {
    "throttle": "GPUs are throttled",
    "limit": "A temperature limit is passed",
    "trip": "Racks trip on heat",
    "power_loss": "Racks lose power",
    "interruption": "Racks stop",
    "failure": "It fails, for any cause",
}


@dataclass(frozen=True)
class Run:
    """An outage, and its run with the look-ahead."""

    outage: Outage
    trial: Trial
    result: TrialResult
    happened: frozenset[str]
    """Keys of OUTCOMES."""
    settled: bool
    """If not, what has not happened is undecided."""
    lost_after: float
    """GPU-hours that are taken to be lost beyond those of the run."""

    @property
    def lost_in_run(self) -> float:
        """GPU-hours."""
        return self.result.final_metrics["lost_gpu_hours"] or 0.0

    @property
    def lost(self) -> float:
        """GPU-hours."""
        return self.lost_in_run + self.lost_after


def run_outages(outages: Outages, drawn: Sequence[Outage], runner: Runner) -> list[Run]:
    """Run the drawn outages, on a runner that has their `look_ahead`."""
    seed = outages.case.run.seed
    trials = [
        Trial(
            outages.settings(outage),
            outages.events(outage),
            int(stream("sensors", seed, outage.index).integers(2**32)),
        )
        for outage in drawn
    ]
    # A run in trouble takes finer steps, and holds up its whole batch: keep like with like.
    order = sorted(range(len(drawn)), key=lambda index: -drawn[index].stratum)
    first = dict(zip(order, runner.run([trials[i] for i in order], "Outages"), strict=True))
    results = [first[index] for index in range(len(drawn))]
    sooner = {
        index: again
        for index, outage in enumerate(drawn)
        if (again := _with_early_return(outages, outage, trials[index], results[index]))
    }
    found = runner.run(list(sooner.values()), "Returns to the utility")
    for (index, trial), result in zip(sooner.items(), found, strict=True):
        trials[index], results[index] = trial, result
    return [_judge(outages, *each) for each in zip(drawn, trials, results, strict=True)]


def _has_power(outcome: Outcome) -> bool:
    """Racks that have lost power are not followed further: the outage has done its worst."""
    return not outcome.metrics["racks_unpowered"]


def look_ahead(outages: Outages) -> LookAhead:
    """The look-ahead of a risk study, which goes on past a limit to see whether racks trip."""
    return LookAhead(_has_power, outages.assumptions.spec.longest_run - outages.case.run.duration)


def longest_run(outages: Outages) -> float:
    """The longest that a run may last [s], which is never less than the scenario's duration."""
    return look_ahead(outages).last(outages.case.run)


def _with_early_return(
    outages: Outages, outage: Outage, trial: Trial, result: TrialResult
) -> Trial | None:
    """For a plant that has settled on its generators, an open transition is brought forward.

    The tanks have then had less time to recharge, which errs on the safe side. But it would rescue
    a plant whose tanks or batteries are still running down, so those must run their course.
    """
    longest, first = longest_run(outages), outages.case.run.duration
    if {*result.unsettled} - {EVENT_TO_COME} != {OPEN_TRANSITION} or longest <= first:
        return None
    site = outages.case.site
    delay = parameters(TransferSwitch, [site.spec], [site.overrides]).retransfer_delay.max()
    latest = max(longest - first - delay, first - outages.start)
    length = {outages.length_key: written(min(outage.values[LENGTH], latest), units.TIME)}
    again = Trial({**trial.settings, **length}, trial.events, trial.seed)
    return None if again == trial else again


def _judge(outages: Outages, outage: Outage, trial: Trial, result: TrialResult) -> Run:
    metrics = result.final_metrics
    stops = (metrics["first_trip_s"], result.first_unpowered_s, result.first_network_lost_s)
    stopped_at = min((time for time in stops if time is not None), default=None)
    happened = {
        "throttle": result.held_back,
        "limit": metrics["first_limit_s"] is not None,
        "trip": metrics["first_trip_s"] is not None,
        "power_loss": result.first_unpowered_s is not None,
        "interruption": stopped_at is not None,
        "failure": result.kind == "fails",
    }
    # As it was run, which is shorter than it was drawn if its end was brought forward.
    back = outages.start + units.parse(trial.settings[outages.length_key], units.TIME)
    return Run(
        outage,
        trial,
        result,
        frozenset(name for name, did in happened.items() if did),
        # Dark racks are cool, but they have yet to come back on a plant that is restarting.
        settled=not result.unsettled and not (back > result.duration and happened["power_loss"]),
        lost_after=_lost_after(outages, outage, result, back, stopped_at),
    )


def _lost_after(
    outages: Outages, outage: Outage, result: TrialResult, back: float, stopped_at: float | None
) -> float:
    """Work that has stopped or slowed comes back `recovery` after the utility is `back`."""
    short, metrics = result.losing, result.final_metrics
    if stopped_at is None and not short:
        return 0.0
    if (stopped_at or metrics["first_throttle_s"] or 0.0) < back:
        back = outages.start + outage.values[LENGTH]  # it did not wait for an early return
    if back > result.duration:
        # These outages run alike, so each may stand for them all. The mean of their lengths in
        # place of its own keeps one outage of several days from deciding the whole answer.
        back = outages.start + outages.spreads[LENGTH].mean_above(result.duration - outages.start)
    until = max(back, stopped_at or 0.0) + outages.assumptions.spec.recovery
    after = short * max(until - result.duration, 0.0) / 3600
    if stopped_at is not None:
        # The run boots racks as soon as they have power, and knows nothing of their jobs' restart.
        down = (metrics["blast_radius_gpus"] or 0) * outage.values.get(LOAD, 1.0)
        whole = down * (until - stopped_at) / 3600
        after = max(after, whole - (metrics["lost_gpu_hours"] or 0.0))
    return after
