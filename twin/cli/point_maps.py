"""`twin map`."""

from __future__ import annotations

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
    from twin.mapping.draft import Candidate


@reads_logs
def draft_map(
    site: options.SiteArgument,
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Trend logs, folders of them, or EDE files.")
    ],
    out: Annotated[Path, Option("--out", metavar="FILE.csv", help="The map to draft.")] = Path(
        "map.csv"
    ),
    address: Annotated[
        str | None,
        Option(
            "--address", metavar="HOST[:PORT]", help="The IP address of the devices in an EDE file."
        ),
    ] = None,
    *,
    reading: TrendOptions,
) -> None:
    """Draft a point map from trend logs or a BACnet EDE file, with its guesses marked.

    For example: twin map hall exports/ --timezone America/Chicago --out map.csv
    """
    from scenarios.readers.records import MAX_BYTES, read_ede
    from scenarios.readers.trends import read_trends
    from twin.api.running import load_site
    from twin.api.short_form import short_only
    from twin.mapping import draft
    from twin.mapping.sources import NO_ADDRESS, parse_source

    if address:
        with within("--address"):
            parse_source(f"bacnet://{address}/1/analog-input,1")
    OutputFile(out).check()
    plant, candidates, logs = short_only(load_site(site), "twin map"), [], []
    for file in files:
        with accessing(file, "read"):
            small = file.is_file() and file.stat().st_size < MAX_BYTES
        if small and (objects := read_ede(file)) is not None:
            candidates += draft.from_objects(objects, address or NO_ADDRESS)
        else:
            logs.append(file)
    unaddressed = bool(candidates) and not address
    if logs:
        candidates += draft.from_trends(read_trends(logs, reading))
    if not candidates:
        raise InputError("it lists no object that has a value.", "Check the file.", str(files[0]))
    write_draft(candidates, plant, out)
    if unaddressed:
        print(f"An EDE file has no IP addresses: replace {NO_ADDRESS}, or give --address.")
    print(f"Next: twin check {out} --site {site}{' --trends FILE...' * bool(logs)}")


def write_draft(candidates: list[Candidate], site: Site, out: Path) -> None:
    """Write a map of these, and say what was guessed."""
    from plant.base.wording import count
    from scenarios.results.files import write_table
    from twin.mapping import draft
    from twin.mapping.point_map import COLUMNS

    rows = draft.draft(candidates, site)
    with OutputFile(out).writing() as staged:
        write_table(staged, COLUMNS, ([row.get(column, "") for column in COLUMNS] for row in rows))

    named = [row for row in rows if "point" in row]
    guessed = [row for row in named if row["guess"]]
    print(
        f"Wrote {out}: {count(len(rows), 'source')}, of which {len(named) - len(guessed)} "
        f"match a point by name, {len(guessed)} are guesses and {len(rows) - len(named)} have none."
    )
    for row in guessed[:40]:
        print(f"  {row['point']:<28} guessed for {row['source']}")
    print(
        "Correct each guess and empty its guess cell, and fill in any other points that you need."
    )
