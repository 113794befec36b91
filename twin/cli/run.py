"""`twin run`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from plant.base.errors import InputError, quoted
from twin.cli import options

if TYPE_CHECKING:
    from scenarios.case import Case


def run(
    scenarios: Annotated[
        list[str], Argument(metavar="SCENARIO...", help="Bundled names or paths.")
    ],
    site: options.SiteName = None,
    settings: options.Settings = None,
    step: options.Step = None,
    seed: options.Seed = None,
    record: Annotated[
        list[str] | None, Option("--record", metavar="GLOB", help="Add these points to points.csv.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="DIR",
            help="The run folder; runs/SCENARIO by default. With several scenarios, it holds one "
            "for each.",
        ),
    ] = None,
    units: options.Units = "si",
    allow_code: options.AllowCode = False,
    junit: Annotated[
        Path | None, Option("--junit", metavar="FILE", help="Write the results as JUnit XML too.")
    ] = None,
    as_expected: Annotated[
        bool,
        Option("--as-expected", help='Judge each scenario by what it "expects", not by passing.'),
    ] = False,
    sensitivity: Annotated[
        bool | None,
        Option(
            "--sensitivity/--no-sensitivity",
            help="Try each assumed value over its range. By default, if that is quick.",
        ),
    ] = None,
) -> None:
    """Run scenarios: print the verdict, and write a report.

    For example: twin run outage --set "tanks.volume=200 m3"
    """
    from scenarios.case import read_scenario
    from scenarios.results.junit import grade, junit_file, write_junit
    from scenarios.results.run import run_case
    from scenarios.results.verdict import verdict_of
    from scenarios.studies.sensitivity.wording import summary
    from twin.api.result import Result, unit_system

    system = unit_system(units)
    layers = options.layers(settings, step=step, seed=seed, record=record)
    cases = [read_scenario(name, site).case(layers, allow_code) for name in scenarios]
    folders = _folders(cases, out)
    if junit:
        junit_file(junit).check()

    graded, width = [], max(len(case.name) for case in cases)
    for case, folder in zip(cases, folders, strict=True):
        with options.progress_bar(f"{case.name} on {case.site.name}", case.run.duration) as tell:
            finished = run_case(case, progress=tell)
        result, verdict = Result(finished), verdict_of(finished, system)
        if len(cases) == 1:  # the answer need not wait for the rest
            print(*verdict.lines(), sep="\n", flush=True)
        report = result.save(folder, system, sensitivity)
        graded.append(grade(finished, as_expected))
        surprise = f" (It expects {case.run.expects}.)" * (as_expected and bool(graded[-1].fault))
        if len(cases) == 1:
            if sensitivity is not False and (study := result._study(sensitivity)):
                print(f"How far to trust it: {summary(study, system)}")
            print(f"Report: {report}{surprise}")
            if finished.floor:
                print(f"Replay: twin view {shlex.quote(str(folder))}")
        else:
            print(
                f"{case.name:<{width}}  {verdict.headline}{surprise}",
                flush=True,
            )
    if junit:
        write_junit(graded, junit)
    if len(cases) > 1:
        good = sum(not test.fault for test in graded)
        how = "are as expected" if as_expected else "pass"
        print(f"{good} of {len(cases)} {how}. Reports: {folders[0].parent / '*' / 'report.html'}")
    raise Exit(int(any(test.fault for test in graded)))


def _folders(cases: list[Case], out: Path | None) -> list[Path]:
    """Each case's run folder, all checked before anything is run."""
    from scenarios.files.disk import inside
    from scenarios.files.output import result_folder
    from scenarios.results.files import input_copies

    names = [case.name for case in cases]
    for name in names:
        if names.count(name) > 1:
            cause = f"two scenarios are called {quoted(name)}, and would share a run folder."
            raise InputError(cause, "Rename one, or run them apart.")
    folders = [out] if out and len(cases) == 1 else [inside(out or Path("runs"), n) for n in names]
    for case, folder in zip(cases, folders, strict=True):
        result_folder(folder, "run").check(input_copies(case).values())
    return folders
