"""`twin compare`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plant.base.wording import aligned
from twin.cli import options


def compare(
    first: Annotated[Path, Argument(metavar="RUN_A", help="A run folder.")],
    second: Annotated[Path, Argument(metavar="RUN_B", help="The run folder to compare it with.")],
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="The folder; runs/A-vs-B by default.")
    ] = None,
    units: options.Units = "si",
) -> None:
    """Set two runs side by side: their verdicts, inputs, metrics and plots.

    For example: twin compare runs/outage runs/smaller-tanks
    """
    from scenarios.files.output import result_folder
    from scenarios.studies.comparison import compare_runs
    from twin.api.result import unit_system
    from viz.reports.comparison import comparison_report, metric_rows

    system, comparison = unit_system(units), compare_runs(first, second)
    out = out or Path("runs", "-vs-".join(name.replace("/", "-") for name in comparison.names))
    report = comparison_report(comparison, system)
    with result_folder(out, "comparison").writing() as staged:
        comparison.write(report.answer, staged)
        report.write(staged, system)

    print(*report.lines(), sep="\n")
    if rows := metric_rows(comparison, system, changed=True):
        print(*aligned([["", "A", "B", "Change"], *rows], 1), sep="\n")
    print(f"Report: {out / 'report.html'}")
