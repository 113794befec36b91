"""Read the trend logs that building systems export, and join those that continue one point."""

from __future__ import annotations

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted, within
from scenarios.readers.black_box import is_black_box, read_black_box
from scenarios.readers.dates import find_zone
from scenarios.readers.layout import Channel, find_channels
from scenarios.readers.options import TrendOptions
from scenarios.readers.samples import read_samples
from scenarios.readers.series import Series, TimeBase
from scenarios.readers.sheets import read_sheets
from scenarios.readers.table import NoTableError, find_tables
from scenarios.readers.values import conversion

__all__ = ["Series", "TrendOptions", "Trends", "read_trends"]

MAX_BYTES = 2_000_000_000
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm")
_MAX_SAME_NAME = 1000  # each is compared with every other


@dataclass(frozen=True, eq=False)
class Trends:
    """The points of one or more logs, by name.

    Times are seconds: since 1970 in UTC, since 1970 on a local clock whose zone is not known, or
    since the log began.
    """

    columns: dict[str, Series]
    clock: TimeBase
    notes: tuple[str, ...]  # what was inferred or dropped, each with its file
    zone: datetime.tzinfo | None = None  # to show times in, if the clock is UTC
    roles: dict[str, str] = field(default_factory=dict)  # that points had in a shadow's map


def read_trends(paths: Sequence[Path], options: TrendOptions) -> Trends:
    """Read logs, folders of them and shadows' folders, and join those that continue one point."""
    with within("--timezone"):
        zone = find_zone(options.timezone) if options.timezone else datetime.UTC
    files = log_files(paths)
    pieces: list[Piece] = []
    notes: list[str] = []
    clocks: dict[TimeBase, str] = {}
    roles: dict[str, str] = {}
    for path, was_named in files.items():
        if is_black_box(path):
            box = read_black_box(path)
            for each in box.columns.values():
                series = replace(each, time=each.time + (box.zero or 0))
                pieces.append(Piece(series, path.name, path))
            clocks.setdefault("elapsed" if box.zero is None else "utc", path.name)
            notes += [f"{path.name}: {note}" for note in box.notes]
            roles |= box.roles
            continue
        try:
            channels, found = open_log(path, options)
        except NoTableError:
            if was_named:
                raise
            notes.append(f"{path.name}: It is not a trend log, and was skipped.")
            continue
        for channel in channels:
            with within(channel.table.sheet.place):
                series = read_samples(channel).series
            if len(files) > 1:
                series = replace(series, notes=tuple(f"{path.name}: {n}" for n in series.notes))
            if len(series.time):
                pieces.append(Piece(series, channel.table.sheet.name, (path, id(channel.table))))
                clocks.setdefault(channel.clock.times.kind, path.name)
        for table in dict.fromkeys(channel.table for channel in channels):
            found += table.notes
        if inferred := [c.heading for c in channels if c.heading.unit_in_name]:
            some = ", ".join(f"{quoted(h.text, 30)} in {h.unit}" for h in inferred[:3])
            more = ", ..." if len(inferred) > 3 else ""
            found.append(f"Units were taken from words in names: {some}{more}")
        notes += [f"{path.name}: {note}" for note in dict.fromkeys(found)]
    if not pieces:
        fix = "Name files that have a column of times and a column of values."
        raise InputError("no trend log was found.", fix, ", ".join(map(str, paths)))
    _check_one_clock(clocks)
    (clock,) = clocks
    return Trends(join(pieces), clock, tuple(notes), zone if clock == "utc" else None, roles)


def open_log(path: Path, options: TrendOptions) -> tuple[list[Channel], list[str]]:
    """Where each of a file's points is, and notes on the sheets that hold none."""
    channels, notes, refusals = [], [], []
    for sheet in read_sheets(path, MAX_BYTES):
        with within(sheet.place):
            try:
                found = [c for table in find_tables(sheet, options) for c in find_channels(table)]
                if not found:
                    raise NoTableError("there is no column of values beside the time.", "Add one.")
                channels += found
            except NoTableError as error:
                refusals.append(NoTableError(error.cause, error.fix, sheet.place))
                notes.append(f"Sheet {quoted(sheet.name)} holds no log, and was skipped.")
    if not channels:
        raise refusals[0]
    return channels, notes


def log_files(paths: Sequence[Path]) -> dict[Path, bool]:
    """Each file once, and whether the user named it or only its folder."""
    files: dict[Path, bool] = {}
    for path in paths:
        if is_black_box(path):
            files[path] = True
            continue
        try:
            inside = sorted(path.iterdir())
        except (OSError, ValueError):  # a file, or something that the reader will explain
            files[path] = True
            continue
        for each in inside:
            if each.suffix.lower() in SUFFIXES and each.name[0] not in ".~" and each.is_file():
                files.setdefault(each, False)
    return files


def _check_one_clock(clocks: dict[TimeBase, str]) -> None:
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


class Piece(NamedTuple):
    series: Series
    origin: str  # the file or sheet
    table: object  # two columns of one table are never the same point


def join(pieces: list[Piece]) -> dict[str, Series]:
    """Each point under a name of its own, in the order in which they were read."""
    by_name: dict[str, list[Piece]] = {}
    for piece in pieces:
        by_name.setdefault(piece.series.name, []).append(piece)
    columns: dict[str, Series] = {}
    for name, same in by_name.items():
        points = _points(same)
        units = [point[0].series.unit for point in points]
        origins = [point[0].origin for point in points]
        labels = next((e for e in (origins, units) if len(set(e)) == len(e) and all(e)), None)
        for number, point in enumerate(points):
            series = _joined([piece.series for piece in point])
            label = labels[number] if labels else number + 1
            unique = name if len(points) == 1 else f"{name} ({label})"
            while unique in columns or (unique != name and unique in by_name):
                unique += "'"
            if unique != name:
                note = "Another point has the same name and other values, so this was renamed."
                series = replace(series, name=unique, notes=(*series.notes, note))
            columns[unique] = series
    return columns


def _points(pieces: list[Piece]) -> list[list[Piece]]:
    points: list[list[Piece]] = []
    latest: list[Piece] = []
    for piece in sorted(pieces, key=lambda piece: piece.series.time[0]):
        at = next((i for i, last in enumerate(latest) if _continues(last, piece)), None)
        if at is None and len(points) == _MAX_SAME_NAME:
            cause = f"over {_MAX_SAME_NAME:,} columns are named {quoted(piece.series.name)}."
            raise InputError(cause, "Export them with a name for each.", piece.origin)
        if at is None:
            points.append([piece])
            latest.append(piece)
        else:
            points[at].append(piece)
            latest[at] = max(latest[at], piece, key=lambda piece: piece.series.time[-1])
    return points


def _continues(first: Piece, second: Piece) -> bool:
    """Whether two pieces measure the same thing, and agree where they overlap."""
    one, other = first.series, _in_unit(second.series, first.series.unit)
    if first.table == second.table or other is None:
        return False
    overlap = int(other.time.searchsorted(one.time[-1], "right"))
    if overlap <= 1 < min(len(one.time), len(other.time)) or not overlap:
        return True
    _, here, there = np.intersect1d(one.time, other.time, True, return_indices=True)
    if one.coded or other.coded:
        one, other = _recoded([one, other])
    a, b = one.values[here], other.values[there]
    agree = np.isclose(a, b, rtol=2e-3) | np.isnan(a) | np.isnan(b)
    return 2 * len(here) >= overlap and bool(agree.mean() >= 0.9)


def _in_unit(series: Series, unit: str) -> Series | None:
    if series.unit == unit or not (unit and series.unit):
        return series
    if not (line := conversion(series.unit, unit)):
        return None
    note = f"A part in {series.unit} was converted to {unit}."
    values = series.values * line[0] + line[1]
    return replace(series, unit=unit, values=values, notes=(*series.notes, note))


def _recoded(parts: list[Series]) -> list[Series]:
    """Logs of states, with one number for each word in them all."""
    words = sorted({word.lower() for part in parts for word in part.states})
    recoded = []
    for part in parts:
        values = np.full(len(part.time), np.nan)
        states = {word: float(words.index(word.lower())) for word in part.states}
        for word, value in part.states.items():
            values[part.values == value] = states[word]
        recoded.append(replace(part, values=values, states=states, coded=True))
    return recoded


def _joined(parts: list[Series]) -> Series:
    if len(parts) == 1:
        return parts[0]
    unit = next((part.unit for part in parts if part.unit), "")
    notes = []
    if unit and not all(part.unit for part in parts):
        notes.append(f"A part with no unit was taken to be in {unit}.")
    parts = [_in_unit(part, unit) or part for part in parts]
    if any(part.coded for part in parts):
        parts = _recoded(parts)
    time = np.concatenate([part.time for part in parts])
    values = np.concatenate([part.values for part in parts])
    if (np.diff(time) <= 0).any():
        order = np.lexsort((~np.isnan(values), time))
        order = order[np.diff(time[order], append=np.inf) > 0]
        notes.append(f"Samples that are in two files were kept once: {len(time) - len(order):,}.")
        time, values = time[order], values[order]
    return replace(
        parts[0],
        unit=unit,
        time=time,
        values=values,
        notes=tuple(dict.fromkeys([*(note for part in parts for note in part.notes), *notes])),
        states={word: value for part in parts for word, value in part.states.items()},
        on_change=2 * sum(len(part.time) for part in parts if part.on_change) > len(time),
    )
