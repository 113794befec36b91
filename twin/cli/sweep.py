"""`twin sweep`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated

import typer

from plant.errors import InputError, quoted
from twin.cli import options

_EXAMPLE = "tanks.volume=200 m3,250 m3"
_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
_MOST_SHOWN = 40


def sweep(
    scenario: options.ScenarioName,
    vary: Annotated[
        list[str],
        typer.Option(
            "--vary",
            metavar="KEY=V1,V2,...",
            help=f'Values to try, as in "{_EXAMPLE}". Several keys give every combination.',
        ),
    ],
    site: options.SiteName = None,
    settings: options.Settings = None,
    step: options.Step = None,
    seed: options.Seed = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="The folder; runs/SCENARIO-sweep by default."),
    ] = None,
    units: options.Units = "si",
    allow_code: options.AllowCode = False,
) -> None:
    """Run a scenario for several values of some keys, and write sweep.csv."""
    from plant.wording import speaking
    from scenarios.files.case import read_scenario
    from scenarios.results import folder
    from scenarios.results.verdict import brief
    from scenarios.studies.batches import run_cases
    from scenarios.studies.sweep import plan_sweep
    from twin.api.result import unit_system

    system, layers = unit_system(units), options.layers(settings, step=step, seed=seed)
    plan = plan_sweep(read_scenario(scenario, site), layers, _values(vary), "--vary", allow_code)
    out = out or Path("runs", f"{plan.cases[0].name}-sweep")
    folder.check_target(out, "sweep")
    with options.progress_bar(f"{len(plan.cases)} cases", len(plan.cases)) as tell:
        outcomes = run_cases(plan.cases, progress=tell)
    with folder.writing(out, "sweep") as staged:
        plan.write(outcomes, staged)

    labels = [", ".join(values) for values in plan.combinations[:_MOST_SHOWN]]
    width = max(map(len, labels))
    print(", ".join(plan.vary))
    with speaking(system):
        for label, outcome in zip(labels, outcomes, strict=False):
            print(f"  {label:<{width}}  {brief(outcome)}")
    if resized := plan.resized():
        print(f"Left at auto, and so sized afresh for each case: {', '.join(resized)}.")
    passed = sum(outcome.passed and outcome.conclusive for outcome in outcomes)
    print(f"{passed} of {len(outcomes)} cases pass. Table: {out / 'sweep.csv'}")


def _values(vary: list[str]) -> dict[str, list[str]]:
    """A unit on the last value alone, as in "200,250 m3", is for them all."""
    found: dict[str, list[str]] = {}
    for text in vary:
        key, listed = options.split_setting(text, "--vary", _EXAMPLE)
        values = [value.strip() for value in listed.split(",")]
        if key in found:
            raise InputError(f"{quoted(key)} is varied twice.", "List its values once.", "--vary")
        if not all(values) or any(re.match(r"0\d\d", value) for value in values):
            fix = "Put commas between values only, and none in a number: 66000 gal."
            raise InputError(f"{quoted(listed)} is not a list of values.", fix, f"--vary: {key}")
        last = re.fullmatch(rf"{_NUMBER}(\s*[^\d\s.].*)", values[-1])
        if last and all(re.fullmatch(_NUMBER, value) for value in values[:-1]):
            values[:-1] = [value + last[1] for value in values[:-1]]
        found[key] = values
    return found
