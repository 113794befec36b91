"""`twin trends`, and the flags of every command that reads trend logs."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

from plant.errors import InputError, quoted, suggest
from scenarios.readers.options import TrendOptions

Timezone = Annotated[
    str | None,
    Option(
        "--timezone",
        metavar="ZONE",
        help="The zone of times that state none, such as America/Chicago or UTC-06:00.",
    ),
]
DayFirst = Annotated[bool, Option("--day-first", help="Read 01/02/2025 as 1 February.")]
MonthFirst = Annotated[bool, Option("--month-first", help="Read 01/02/2025 as 2 January.")]
YearFirst = Annotated[bool, Option("--year-first", help="Read 25/02/01 as 1 February 2025.")]
Decimal = Annotated[
    str | None,
    Option("--decimal", metavar="point|comma", help="The decimal mark, if no number shows it."),
]
Start = Annotated[
    str | None,
    Option(
        "--log-start",
        metavar="TIME",
        help='When a log with no dates or no year begins, as in "2025-11-01 12:00".',
    ),
]
Repeats = Annotated[
    str | None,
    Option("--repeats", metavar="first|last|mean", help="What to keep of values at one time."),
]


def trend_options(
    timezone: str | None = None,
    day_first: bool = False,
    month_first: bool = False,
    year_first: bool = False,
    decimal: str | None = None,
    start: str | None = None,
    repeats: str | None = None,
) -> TrendOptions:
    """The flags above, checked."""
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
