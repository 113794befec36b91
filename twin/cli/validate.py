"""`twin validate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from scenarios.readers.options import TrendOptions
from twin.cli import options
from twin.cli.log_flags import LogMap, Logs, MoreLogs, reads_logs


@reads_logs
def validate(
    site: options.SiteArgument,
    logs: Logs,
    out: Annotated[Path, Option("--out", metavar="FILE.json", help="The record to write.")],
    more_logs: MoreLogs = None,
    point_map: LogMap = None,
    chillers_held: Annotated[
        bool,
        Option("--chillers-held-off", help="The test kept the chillers off when power came back."),
    ] = False,
    allow_code: options.AllowCode = False,
    *,
    reading: TrendOptions,
) -> None:
    """Check the ride-through forecast against the logs of an outage test.

    It exits 1 if they disagree. Give the record to "twin shadow --validation".

    For example: twin validate site.yaml --map map.csv --trends test.csv --out validation.json
    """
    from twin.api.running import load_site
    from twin.shadow import outage_check

    plant = load_site(site).with_code_allowed(allow_code)
    files = [*logs, *(more_logs or ())]
    passed, summary = outage_check.run(plant, site, point_map, files, reading, chillers_held, out)
    print(*summary, sep="\n")
    raise Exit(int(not passed))
