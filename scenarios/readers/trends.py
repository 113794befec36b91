"""Read the trend logs that building systems export."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from plant.base.errors import InputError, quoted, within
from scenarios.readers.joining import Piece, join
from scenarios.readers.layout import Channel, find_channels
from scenarios.readers.options import TrendOptions
from scenarios.readers.samples import Timelines, read_samples
from scenarios.readers.series import Series
from scenarios.readers.sheets import read_sheets
from scenarios.readers.table import NoTableError, find_tables
from scenarios.readers.zones import find_zone

__all__ = ["Series", "TrendOptions", "Trends", "read_trends"]

MAX_BYTES = 2_000_000_000
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm")


@dataclass(frozen=True, eq=False)
class Trends:
    """The points of one or more logs, by name.

    Times are seconds: since 1970 in UTC, since 1970 on a local clock whose zone is not known, or
    since the log began.
    """

    columns: dict[str, Series]
    clock: Literal["utc", "local", "elapsed"]
    notes: tuple[str, ...]  # what was inferred or dropped, each with its file
    zone: datetime.tzinfo | None = None  # to show times in, if the clock is UTC


def read_trends(paths: Sequence[Path], options: TrendOptions) -> Trends:
    """Read logs and folders of logs, and join those that continue the same point."""
    with within("--timezone"):
        zone = find_zone(options.timezone) if options.timezone else datetime.UTC
    files = log_files(paths)
    pieces: list[Piece] = []
    notes: list[str] = []
    clocks: dict[Literal["utc", "local", "elapsed"], str] = {}
    tables = 0
    for path, was_named in files.items():
        try:
            channels, found = open_log(path, options)
        except NoTableError:
            if was_named:
                raise
            notes.append(f"{path.name}: It is not a trend log, and was skipped.")
            continue
        timelines: Timelines = {}
        numbers = {
            table: tables + i for i, table in enumerate(dict.fromkeys(c.table for c in channels))
        }
        tables += len(numbers)
        for channel in channels:
            with in_file(channel.table.sheet.place):
                series = read_samples(channel, timelines).series
            if len(files) > 1:
                series = replace(series, notes=tuple(f"{path.name}: {n}" for n in series.notes))
            if len(series.time):
                pieces.append(Piece(series, channel.table.sheet.name, numbers[channel.table]))
                clocks.setdefault(channel.clock.times.kind, path.name)
        found += [note for table in numbers for note in table.notes]
        if worded := [c.heading for c in channels if c.heading.worded]:
            some = ", ".join(f"{quoted(h.text, 30)} in {h.unit}" for h in worded[:3])
            found.append(
                f"Units were taken from words in names: {some}{', ...' * (len(worded) > 3)}"
            )
        notes += [f"{path.name}: {note}" for note in dict.fromkeys(found)]
    if not pieces:
        fix = "Name files that have a column of times and a column of values."
        raise InputError("no trend log was found.", fix, ", ".join(map(str, paths)))
    _check_one_clock(clocks)
    (clock,) = clocks
    return Trends(join(pieces), clock, tuple(notes), zone if clock == "utc" else None)


def open_log(path: Path, options: TrendOptions) -> tuple[list[Channel], list[str]]:
    """Where each of a file's points is, and notes on the sheets that hold none."""
    channels, notes, refusals = [], [], []
    for sheet in read_sheets(path, MAX_BYTES):
        try:
            with in_file(sheet.place):
                found = [c for table in find_tables(sheet, options) for c in find_channels(table)]
                if not found:
                    raise NoTableError("there is no column of values beside the time.", "Add one.")
            channels += found
        except NoTableError as error:
            refusals.append(error)
            notes.append(f"Sheet {quoted(sheet.name)} holds no log, and was skipped.")
    if not channels:
        raise refusals[0]
    return channels, notes


@contextmanager
def in_file(place: str) -> Iterator[None]:
    """Put the file in front of the line that an error names."""
    try:
        yield
    except InputError as error:
        whole = f"{place}, {error.place}" if error.place else place
        raise type(error)(error.cause, error.fix, whole) from None


def log_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, and whether the user named it or only its folder."""
    files: dict[Path, bool] = {}
    for path in paths:
        try:
            inside = sorted(path.iterdir())
        except (OSError, ValueError):  # a file, or something that the reader will explain
            files[path] = True
            continue
        for each in inside:
            if each.suffix.lower() in SUFFIXES and each.name[0] not in ".~" and each.is_file():
                files.setdefault(each, False)
    return files


def _check_one_clock(clocks: dict[Literal["utc", "local", "elapsed"], str]) -> None:
    if len(clocks) > 1 and "elapsed" in clocks:
        raise InputError(
            f"{clocks['elapsed']} counts time from its start, and other logs have dates.",
            'Say when it began, as in --log-start "2025-11-01 12:00".',
        )
    if len(clocks) > 1:
        raise InputError(
            f"the times in {clocks['utc']} have a zone, and those in {clocks['local']} have none.",
            "Give their zone, as in --timezone America/Chicago.",
        )
