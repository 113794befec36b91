"""`twin contingency`."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from plant.base.errors import InputError, within
from twin.cli import study

if TYPE_CHECKING:
    from scenarios.case import Case
    from scenarios.studies.contingency.plan import Plan

# A run takes about 2 kB in memory until the study ends.
_MOST_RUNS = 1_000_000
_TIMED_STEPS = 30


@study.command
def contingency(
    scenario: study.ScenarioOrSite,
    pairs: Annotated[bool, Option("--pairs", help="Try every pair of failures too.")] = False,
    only: Annotated[
        list[str] | None,
        Option("--only", metavar="GLOB", help='Try only these items, as in "A.chiller??".'),
    ] = None,
    no_sensors: Annotated[
        bool, Option("--no-sensors", help="Leave out the sensors that controllers read.")
    ] = False,
    at: Annotated[
        str | None,
        Option(
            "--fail-at", metavar="TIME", help="When things fail; as the outage begins by default."
        ),
    ] = None,
    exhaustive: Annotated[
        bool, Option("--exhaustive", help="Run every case, and let none stand for another.")
    ] = False,
    count_only: Annotated[
        bool, Option("--count", help="Say how many runs it would take, and make none.")
    ] = False,
    *,
    flags: study.Flags,
) -> None:
    """Fail everything in turn: find the single points of failure, and check maintenance.

    It exits 0 whatever it finds, and 1 if the site does not pass with nothing failed.

    For example: twin contingency pod --pairs --no-sensors
    """
    from plant.base.spec import bounded
    from plant.base.units import TIME
    from scenarios.events.base import LONGEST_RUN
    from scenarios.files.output import result_folder
    from scenarios.studies.contingency.files import write_study
    from scenarios.studies.contingency.measure import LOOK_AHEAD, measure
    from scenarios.studies.contingency.plan import Options, Plan
    from scenarios.studies.contingency.study import run_study
    from viz.reports.contingency import contingency_report

    system = flags.system
    given, name = study.scenario_or_site(scenario, flags.site)
    case = given.case(flags.layers, flags.allow_code)
    with within("--fail-at"):
        when = None if at is None else bounded(at, TIME, "0 s", LONGEST_RUN)
    plan = Plan(case, Options(pairs, not no_sensors, only or (), exhaustive, when))
    out = flags.folder(name, "contingency")
    if count_only:
        print(*_cost(plan, flags.workers, timed=True), sep="\n")
        return
    result_folder(out, "contingency").check()
    _check_size(plan)
    print(
        *_cost(plan, flags.workers, timed=(pairs or exhaustive) and not flags.scheduler),
        sep="\n",
        file=sys.stderr,
    )

    first = plan.conditions[0].scenario
    with study.studying(
        "contingency", first, (), out, flags, measure=measure, look_ahead=LOOK_AHEAD
    ) as runner:
        found = run_study(plan, runner)
        report = contingency_report(found, out, system)
        with result_folder(out, "contingency").writing() as staged:
            write_study(found, staged, out)
            report.write(staged, system)
    print(*report.lines(), f"Report: {out / 'report.html'}", sep="\n")
    raise Exit(int(not found.answered))


def _check_size(plan: Plan) -> None:
    runs = plan.first_runs([*plan.singles, *plan.maintenance, *plan.pairs]) * len(plan.conditions)
    if runs > _MOST_RUNS:
        cause = f"that is {runs:,} runs, and the limit is {_MOST_RUNS:,}."
        flag = "--exhaustive" if plan.options.exhaustive else "--pairs"
        raise InputError(cause, "Narrow it with --only or --no-sensors.", flag)


def _cost(plan: Plan, workers: int | None, timed: bool) -> list[str]:
    """What is to be tried, and what it will take."""
    from plant.base.wording import count, figure, span
    from plant.solver.data import cores

    parts = {
        "single failure": plan.singles,
        "planned removal": plan.maintenance,
        "pair": plan.pairs,
    }
    cases = [count(sum(f.count for f in each), noun) for noun, each in parts.items() if each]
    runs = sum(map(plan.first_runs, parts.values()))
    simulated = runs * len(plan.conditions) * plan.case.run.duration
    lines = [
        f"{', '.join(cases)}, each {' and '.join(c.words for c in plan.conditions)}.",
        f"About {count(runs * len(plan.conditions), 'run')}, or {figure(simulated / 3600)} "
        "simulated hours.",
    ]
    if timed:
        workers = max(workers or cores(), 1)
        minutes = max(float(f"{simulated * _pace(plan.case) / workers / 60:.2g}"), 1)
        lines[-1] += f" Roughly {span(60 * round(minutes))} on {count(workers, 'idle core')}."
    return lines


def _pace(case: Case) -> float:
    """Seconds of one core for each simulated second of each run, from a few steps of a batch."""
    from scenarios.engine.ensemble import Ensemble
    from scenarios.studies.batches import members_at_once

    batch = Ensemble([case] * members_at_once(case))
    batch.advance(_TIMED_STEPS * case.run.step)  # the first steps are short ones
    began = time.process_time()
    batch.advance(2 * _TIMED_STEPS * case.run.step)
    return (time.process_time() - began) / (_TIMED_STEPS * case.run.step * len(batch.cases))
