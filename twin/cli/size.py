"""`twin size`."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Annotated

from typer import Exit, Option

from plant.base.errors import InputError, within
from twin.cli import options, study

_EXAMPLE = "tanks.volume=100..400 m3"


@study.command
def size(
    scenario: options.ScenarioName,
    vary: Annotated[
        list[str],
        Option("--vary", metavar="KEY=LOW..HIGH", help="The key, and the range to search."),
    ],
    allow_throttling: Annotated[
        bool, Option("--allow-throttling", help="Count a run that throttles as passing.")
    ] = False,
    *,
    flags: study.Flags,
) -> None:
    """Find the smallest or largest value of a key that passes a scenario, to 1%.

    It exits 1 if the range holds no answer.

    For example: twin size outage --vary "tanks.volume=100..400 m3"
    """
    from scenarios.case import Case, Scenario, read_scenario
    from scenarios.files.output import result_folder
    from scenarios.results.run import run_case
    from scenarios.results.stored import read_run
    from scenarios.studies.keys import declared
    from scenarios.studies.size import find_size, read_range
    from twin.api.result import Result
    from viz.reports.size import SIDES, size_report

    if len(vary) > 1:
        raise InputError("only one key can be sized.", 'For several, use "twin sweep".', "--vary")
    key, text = options.split_setting(vary[0], "--vary", _EXAMPLE)
    system, layers = flags.system, flags.layers
    given = read_scenario(scenario, flags.site)
    known: Case | Scenario = given
    with suppress(InputError):  # --set may add the event, or may make sense only with the key
        known = given.case(layers, flags.allow_code)
    with within("--vary"):
        values = read_range(key, text, declared(known, key))
    out = flags.folder(given.name, "size")
    with study.studying("size", given, layers, out, flags, "--vary") as runner:
        sizing = find_size(runner, values, allow_throttling)
        with result_folder(out, "size").writing() as staged:
            runs = []
            for side, tried in zip(SIDES, sizing.answer or (), strict=False):
                print(f"Recording the {side} run", file=sys.stderr)
                Result(run_case(runner.case(tried.trial))).save(staged / side, system)
                runs.append(read_run(staged / side))
            report = size_report(sizing, runs, system)
            sizing.write(report.answer, staged)
            report.write(staged, system)
    print(*report.lines(), f"Report: {out / 'report.html'}", sep="\n")
    raise Exit(int(sizing.answer is None))
