"""`twin trends`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from plant.base.errors import InputError
from scenarios.files.output import OutputFile
from scenarios.readers.options import TrendOptions
from twin.cli.log_flags import reads_logs


@reads_logs
def trends(
    files: Annotated[
        list[Path],
        Argument(
            metavar="FILE...", help="CSV, TSV or XLSX logs, or folders of them or of a shadow."
        ),
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="FILE.csv", help="Write them as one tidy table.")
    ] = None,
    *,
    reading: TrendOptions,
) -> None:
    """Read a building system's trend exports, and say what was understood.

    For example: twin trends exports/ --timezone America/Chicago --out tidy.csv
    """
    from plant.base.wording import count
    from scenarios.readers.tidy import describe, write_tidy
    from scenarios.readers.trends import log_files, read_trends

    if out:
        if out.suffix.lower() in (".xlsx", ".xls"):
            raise InputError("the table is a CSV file.", "Give a name that ends in .csv.", "--out")
        if os.path.realpath(out) in map(os.path.realpath, log_files(files)):
            fix = "Give --out a name that is not among the logs, nor in their folder."
            raise InputError("this would overwrite a log that is being read.", fix, str(out))
        (table := OutputFile(out, "trends")).check()
    read = read_trends(files, reading)
    print(*describe(read), sep="\n")
    if out:
        with table.writing() as staged, staged.open("w", encoding="utf-8", newline="") as file:
            rows = write_tidy(read, file)
        print(f"Wrote {out}: {count(rows, 'row')}.")
