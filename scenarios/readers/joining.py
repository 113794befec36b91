"""Join the logs that continue one point, and keep apart points that only share a name."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.series import Series
from scenarios.readers.values import conversion

_MOST_NAMESAKES = 1000  # each is compared with every other


class Piece(NamedTuple):
    series: Series
    origin: str  # the file or sheet
    table: int  # two columns of one table are never the same point


def join(pieces: list[Piece]) -> dict[str, Series]:
    """Each point under a name of its own, in the order in which they were read."""
    namesakes: dict[str, list[Piece]] = {}
    for piece in pieces:
        namesakes.setdefault(piece.series.name, []).append(piece)
    columns: dict[str, Series] = {}
    for name, same in namesakes.items():
        points = _points(same)
        units = [point[0].series.unit for point in points]
        origins = [point[0].origin for point in points]
        labels = next((e for e in (origins, units) if len(set(e)) == len(e) and all(e)), None)
        for number, point in enumerate(points):
            series = _joined([piece.series for piece in point])
            unique = (
                name if len(points) == 1 else f"{name} ({labels[number] if labels else number + 1})"
            )
            while unique in columns or (unique != name and unique in namesakes):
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
        if at is None and len(points) == _MOST_NAMESAKES:
            cause = f"over {_MOST_NAMESAKES:,} columns are named {quoted(piece.series.name)}."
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
    notes = [f"A part with no unit was taken to be in {unit}."] * (
        bool(unit) and not all(part.unit for part in parts)
    )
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
