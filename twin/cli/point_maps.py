"""`twin map`."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plant.base.errors import InputError, within
from scenarios.files.disk import accessing
from scenarios.files.output import OutputFile
from scenarios.readers.options import TrendOptions
from twin.cli import options
from twin.cli.log_flags import reads_logs

if TYPE_CHECKING:
    from scenarios.files.site import Site
    from twin.mapping.evidence import Candidate


@reads_logs
def draft_map(
    site: options.SiteArgument,
    files: Annotated[
        list[Path],
        Argument(metavar="FILE...", help="Trend logs, folders of them, point lists or EDE files."),
    ],
    out: Annotated[Path, Option("--out", metavar="FILE.csv", help="The map to draft.")] = Path(
        "map.csv"
    ),
    address: Annotated[
        str | None,
        Option("--address", metavar="HOST[:PORT]", help="The IP address of the devices in a list."),
    ] = None,
    *,
    reading: TrendOptions,
) -> None:
    """Draft a point map from trend logs or a list of points, with its guesses marked.

    For example: twin map hall exports/ --timezone America/Chicago --out map.csv
    """
    from scenarios.readers.point_lists import read_point_list
    from scenarios.readers.records import MAX_BYTES
    from scenarios.readers.trends import read_trends
    from twin.api.running import load_site
    from twin.mapping import draft
    from twin.mapping.sources import NO_ADDRESS, NO_DEVICE, parse_source

    if address:
        with within("--address"):
            parse_source(f"bacnet://{address}/1/analog-input,1")
    OutputFile(out).check()
    plant, candidates, logs = load_site(site), [], []
    for file in files:
        with accessing(file, "read"):
            small = file.is_file() and file.stat().st_size < MAX_BYTES
        if small and (listed := read_point_list(file)) is not None:
            candidates += draft.from_list(listed, address or NO_ADDRESS)
        else:
            logs.append(file)
    if logs:
        candidates += draft.from_trends(read_trends(logs, reading))
    if not candidates:
        raise InputError("it lists no object that has a value.", "Check the file.", str(files[0]))
    write_draft(candidates, plant, out)
    if any(each.source.startswith(f"bacnet://{NO_ADDRESS}/") for each in candidates):
        print(f"The list has no IP addresses: replace {NO_ADDRESS}, or give --address.")
    if any(each.type and f"/{NO_DEVICE}/" in each.source for each in candidates):
        print(f"The list has no device numbers: replace {NO_DEVICE}.")
    words = ["twin", "check", out, "--site", site, *["--trends"] * bool(logs), *logs]
    words += ["--timezone", reading.timezone] if logs and reading.timezone else []
    print(f"Next: {shlex.join(map(str, words))}")


def write_draft(candidates: list[Candidate], site: Site, out: Path) -> None:
    """Write a map of these, and say what the forecast still lacks and what was guessed."""
    from plant.base.wording import count, first_few
    from scenarios.results.files import write_table
    from twin.mapping import draft
    from twin.mapping.point_map import COLUMNS
    from twin.mapping.wanted import missing

    rows = draft.draft(candidates, site)
    with OutputFile(out).writing() as staged:
        write_table(staged, COLUMNS, ([row.get(column, "") for column in COLUMNS] for row in rows))

    named = [row for row in rows if "point" in row]
    guessed = [row for row in named if row["guess"]]
    if wanted := missing(site.points, {row["point"] for row in named}):
        print("The draft lacks these, which would most improve the forecast, in this order:")
        for each in wanted:
            print(f"  {first_few(each.points, 3)}: {each.why}")
    else:
        print("The draft has all the points that matter most to the forecast.")
    unmatched, exact = len(rows) - len(named), len(named) - len(guessed)
    print(
        f"Wrote {out}: {count(len(candidates), 'source')}, of which {exact} match a point by name, "
        f"{len(candidates) - exact - unmatched} are guesses and {unmatched} have none."
    )
    for row in guessed[:40]:
        print(f"  {row['point']:<28} guessed for {row['source']}")
    print(
        "Correct each guess and empty its guess cell, and fill in any other points that you need."
    )
