"""`twin trends`, and the flags of every command that reads trend logs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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


def trends(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="CSV, TSV or XLSX logs, or folders of them.")
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="FILE.csv", help="Write them as one tidy table.")
    ] = None,
    timezone: Timezone = None,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
    year_first: YearFirst = False,
    decimal: Decimal = None,
    start: Start = None,
    repeats: Repeats = None,
) -> None:
    """Read a building system's trend exports, and say what was understood.

    Example: twin trends exports/ --timezone America/Chicago --out tidy.csv
    """
    from plant.wording import count
    from scenarios.readers.tidy import describe, write_tidy
    from scenarios.readers.trends import log_files, read_trends

    options = trend_options(timezone, day_first, month_first, year_first, decimal, start, repeats)
    if out:
        with writing(out):
            if out.is_dir() or out.suffix.lower() in (".xlsx", ".xls"):
                raise InputError(
                    "the table is a CSV file.", "Give a name that ends in .csv.", "--out"
                )
            if out.exists() and any(f.exists() and out.samefile(f) for f in log_files(files)):
                fix = "Give --out a name that is not among the logs, nor in their folder."
                raise InputError("this would overwrite a log that is being read.", fix, str(out))
    read = read_trends(files, options)
    print(*describe(read), sep="\n")
    if out:
        with writing(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            with out.open("w", encoding="utf-8", newline="") as file:
                rows = write_tidy(read, file)
        print(f"Wrote {out}: {count(rows, 'row')}.")


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's refusal of a path into a message."""
    try:
        yield
    except OSError as error:
        fix = "Check the name and the folder, and that no other program has the file open."
        raise InputError(f"this cannot be used ({error.strerror}).", fix, str(path)) from None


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
