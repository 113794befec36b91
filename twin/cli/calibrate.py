"""`twin calibrate` and `twin backtest`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from plant.base.errors import InputError, within
from scenarios.readers.options import TrendOptions
from twin.cli import options
from twin.cli.log_flags import LogMap, Logs, MoreLogs, reads_logs

Out = Annotated[
    Path | None,
    Option(
        "--out", metavar="DIR", help="The folder; runs/calibration or runs/backtest by default."
    ),
]


@reads_logs
def calibrate(
    site: options.SiteArgument,
    logs: Logs,
    more_logs: MoreLogs = None,
    point_map: LogMap = None,
    out: Out = None,
    holdout: Annotated[
        str,
        Option(
            "--holdout", metavar="SHARE", help="The last part of the period, kept to judge the fit."
        ),
    ] = "50%",
    units: options.Units = "si",
    *,
    reading: TrendOptions,
) -> None:
    """Fit a site to trend logs: write site.yaml, fit.json and a report.

    It exits 1 if a fit was rejected, in which case site.yaml leaves those keys as they were.

    For example: twin calibrate hall --map map.csv --trends logs/*.csv --out fitted
    """
    from plant.base.spec import bounded
    from plant.base.units import SHARE

    with within("--holdout"):
        share = bounded(holdout, SHARE, "0%", "95%")
    _study(site, point_map, [*logs, *(more_logs or ())], reading, share, out, units)


@reads_logs
def backtest(
    site: options.SiteArgument,
    logs: Logs,
    more_logs: MoreLogs = None,
    point_map: LogMap = None,
    out: Out = None,
    units: options.Units = "si",
    *,
    reading: TrendOptions,
) -> None:
    """Drive a site from trend logs and compare it with them, without fitting.

    For example: twin backtest fitted/site.yaml --map map.csv --trends next-month.csv
    """
    _study(site, point_map, [*logs, *(more_logs or ())], reading, 1.0, out, units)


def _study(
    name: str,
    map_file: Path | None,
    files: list[Path],
    reading: TrendOptions,
    holdout: float,
    out: Path | None,
    units: str,
) -> None:
    from scenarios.readers.trends import read_trends
    from twin.api.result import unit_system
    from twin.api.running import load_site
    from twin.calibration import folder, logs, record, study
    from twin.mapping.point_map import map_for_logs
    from viz.reports.fit_wording import summary

    system = unit_system(units)
    site = load_site(name)
    kind = "calibration" if holdout < 1 else "backtest"
    out = out or Path("runs") / kind
    folder.check_target(out, kind, name)
    read = read_trends(files, reading)
    point_map = map_for_logs(map_file, site, read)
    logged = logs.Logs.of(site, point_map, read, screened=True)
    if not any(row.is_logged for row in point_map.rows):
        fix = 'Name a column of the logs as a source, as in "trend:CHW supply".'
        raise InputError("no row of this map reads a trend log.", fix, str(map_file))

    with (
        options.progress_bar(f"{kind} of {site.name}", 1.0) as tell,
        within(str(map_file or files[0])),
    ):
        try:
            found = study.study(site, logged, holdout, tell)
        except InputError:
            # What was left out of the logs may be why.
            for warning in logged.warnings[: record.MOST_WARNINGS]:
                print(f"Warning: {warning}", file=sys.stderr)
            raise
    notes = [*read.notes, *point_map.notes, *logged.notes]
    guesses = [row.point for row in point_map.rows if row.guess]
    document = record.record(found, read.clock, notes, guesses, logged.warnings, read.zone)
    folder.write(found, document, name, out, system)
    print(*summary(document, system), sep="\n")
    if found.fitted:
        print(f"Site: {out / 'site.yaml'}")
    print(f"Report: {out / 'report.html'}")
    if found.losses:
        raise Exit(1)
