"""`twin risk`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from plant.base.errors import InputError
from twin.cli import study

_MOST_RUNS = 200_000


@study.command
def risk(
    scenario: study.ScenarioOrSite,
    assume: Annotated[
        Path | None,
        typer.Option(
            "--assume",
            metavar="FILE",
            help="Outage and failure rates and uncertain keys. Each study writes one to edit.",
        ),
    ] = None,
    runs: Annotated[int, typer.Option("--runs", metavar="N", help="Outages to run.")] = 600,
    *,
    flags: study.Flags,
) -> None:
    """Estimate how often outages throttle or stop the racks, and what matters most.

    For example: twin risk outage --set weather.file=dallas.epw
    """
    from scenarios.files.output import result_folder
    from scenarios.studies.risk.answer import Risk
    from scenarios.studies.risk.assumptions import read_assumptions
    from scenarios.studies.risk.files import write_risk
    from scenarios.studies.risk.outages import Outages
    from scenarios.studies.risk.runs import look_ahead, run_outages
    from viz.reports import risk_wording
    from viz.reports.risk import risk_report

    if not 1 <= runs <= _MOST_RUNS:
        raise InputError(f"{runs} is out of range.", f"Give up to {_MOST_RUNS:,}.", "--runs")
    system, layers = flags.system, flags.layers
    given, name = study.scenario_or_site(scenario, flags.site)
    case = given.case(layers, flags.allow_code)
    outages = Outages(case, read_assumptions(assume, case.site))
    drawn = outages.draw(runs, case.run.seed)
    out = flags.folder(name, "risk")
    with study.studying(
        "risk", given, layers, out, flags, "a drawn outage", look_ahead=look_ahead(outages)
    ) as runner:
        found = Risk(outages, run_outages(outages, drawn, runner))
        report = risk_report(found, system)
        said = {"answer": risk_wording.answer(found), "leaves_out": risk_wording.limits(found)}
        with result_folder(out, "risk").writing() as staged:
            write_risk(found, runner, staged, said)
            report.write(staged, system)
    print(*report.lines(), f"Report: {out / 'report.html'}", sep="\n")
