"""`twin run`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from twin.cli import options


def run(
    scenario: options.ScenarioName,
    site: options.SiteName = None,
    settings: options.Settings = None,
    step: options.Step = None,
    seed: options.Seed = None,
    record: Annotated[
        list[str] | None,
        typer.Option("--record", metavar="GLOB", help="Add these points to points.csv."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="The run folder; runs/SCENARIO by default."),
    ] = None,
    units: options.Units = "si",
) -> None:
    """Run one scenario: print the verdict, and write a report."""
    from plant.wording import restate
    from scenarios.files.case import read_scenario
    from scenarios.results.folder import check_target
    from scenarios.results.run import run_case
    from twin.api.result import Result, unit_system

    system = unit_system(units)
    layers = options.layers(settings, step=step, seed=seed, record=record)
    case = read_scenario(scenario, site).case(layers)
    out = out or Path("runs", case.name)
    check_target(out, "run")
    with options.progress_bar(f"{case.name} on {case.site.name}", case.run.duration) as tell:
        result = Result(run_case(case, progress=tell))
    report = result.save(out, system)
    print(restate(result.verdict, system))
    print(f"Report: {report}")
    raise typer.Exit(0 if result.passed else 1)
