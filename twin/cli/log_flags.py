"""The flags of every command that reads trend logs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from plant.base.errors import InputError, quoted, suggest
from scenarios.readers.options import TrendOptions
from twin.cli.options import group

Logs = Annotated[
    list[Path], Option("--trends", metavar="FILE...", help="Trend logs, or a shadow's folder.")
]
LogMap = Annotated[
    Path | None,
    Option(
        "--map",
        metavar="MAP",
        help="Ties the site's points to the building's. Logs that have the site's own names, as a "
        "shadow's folder does, need none.",
    ),
]
# An option takes one value, so the files after the first arrive as arguments.
MoreLogs = Annotated[list[Path] | None, Argument(metavar="FILE", help="The logs after the first.")]


def _checked(
    timezone: Annotated[
        str | None,
        Option(
            "--timezone",
            metavar="ZONE",
            help="The zone of times that state none, such as America/Chicago or UTC-06:00.",
        ),
    ] = None,
    day_first: Annotated[
        bool, Option("--day-first", help="Read 01/02/2025 as 1 February.")
    ] = False,
    month_first: Annotated[
        bool, Option("--month-first", help="Read 01/02/2025 as 2 January.")
    ] = False,
    year_first: Annotated[
        bool, Option("--year-first", help="Read 25/02/01 as 1 February 2025.")
    ] = False,
    decimal: Annotated[
        str | None,
        Option("--decimal", metavar="point|comma", help="The decimal mark, if no number shows it."),
    ] = None,
    start: Annotated[
        str | None,
        Option(
            "--log-start",
            metavar="TIME",
            help='When a log with no dates or no year begins, as in "2025-11-01 12:00".',
        ),
    ] = None,
    repeats: Annotated[
        str | None,
        Option("--repeats", metavar="first|last|mean", help="What to keep of values at one time."),
    ] = None,
) -> TrendOptions:
    if day_first + month_first + year_first > 1:
        fix = "Give one of --day-first, --month-first and --year-first."
        raise InputError("dates can be in only one order.", fix)
    decimal = {".": "point", ",": "comma"}.get(decimal or "", decimal)
    return TrendOptions(
        timezone,
        day_first,
        month_first,
        year_first,
        _one_of(decimal, "--decimal", "point", "comma"),
        start,
        _one_of(repeats, "--repeats", "first", "last", "mean"),
    )


def _one_of(text: str | None, flag: str, *choices: str) -> Any:
    if text is not None and text.lower() not in choices:
        raise InputError(f"{quoted(text)} is not one of the choices.", suggest(text, choices), flag)
    return text and text.lower()


reads_logs = group("reading", _checked)
"""Gives a command these flags, as `reading: TrendOptions`."""
