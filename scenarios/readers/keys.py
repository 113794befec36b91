"""Deal the rows of a long table to the points that they are about."""

from __future__ import annotations

import re
from functools import cache

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.cells import Cells, Rows, looks_like_value
from scenarios.readers.flags import ON_OFF
from scenarios.readers.headings import tidy_name
from scenarios.readers.names import is_generic
from scenarios.readers.series import Floats
from scenarios.readers.table import Table

_THING = (
    r"gpu|point|tag|host|device|node|rack|sensor|object|entity|equipment|asset|meter|channel|var"
    r"|variable|signal|metric|series|trend|log|datapoint|datasource|source|parameter|field|item"
)
_KEY = re.compile(
    rf"({_THING})?(index|id|uuid|name|path|serial|namepathreference)|{_THING}|pcibusid|datenpunkt"
)
_HOURS = 23  # in the shortest day
_OF_DAY = re.compile(r"hour|time|interval|period|minute|slot|stunde|zeit|heure|hora")


def find_keys(
    table: Table, time: Floats, columns: list[int], numeric: set[int]
) -> tuple[list[int], list[int]]:
    """The columns that say which point a row is about, and those that only describe it."""
    size = len(time)
    generic = [i for i in columns if is_generic(table.headings[i])]
    named, possible = _candidates(table, columns, numeric, generic)

    @cache
    def codes(index: int) -> Rows:
        return _codes(table.columns[index])

    def distinct(*keys: int, also: tuple[Rows, ...] = ()) -> int:
        return int(_combined([*also, *map(codes, keys)]).max()) + 1 if keys or also else 1

    labels = [i for i in named if i not in numeric or 2 * distinct(i) <= size or generic]
    keys: list[int] = []
    for index in sorted(labels, key=lambda i: (-distinct(i), _preference(table, i))):
        if distinct(*keys, index) > distinct(*keys):
            keys.append(index)
    # With no telling name, a column is still a key if it parts rows that share their times.
    times = (_moments(time),) if possible else ()
    if possible and (parted := distinct(*keys, also=times)) < 0.6 * size:
        few = (i for i in possible if distinct(i) <= 2 * size / parted)
        keys += [i for i in few if distinct(*keys, i, also=times) > 0.95 * size][:1]
    labels = sorted(set(labels) - set(keys), key=lambda i: _preference(table, i))
    return sorted(keys), labels


def check_not_hours(table: Table, time: Floats, keys: list[int], values: list[int]) -> None:
    """Beside bare dates, hours or intervals must not pass for so many points at midnight."""
    suspects = [i for i in values if re.fullmatch(r"(h|he|hr|hour\w*?)?\d+", table.headings[i].key)]
    suspects *= len(suspects) >= _HOURS
    for key in keys:
        name, cells = table.headings[key].key, table.columns[key]
        counts = len(set(cells.sample)) >= _HOURS and cells.mostly(looks_like_value)
        if (counts or _OF_DAY.search(name)) and not (name.endswith("id") or _KEY.fullmatch(name)):
            suspects.append(key)
    if suspects and np.nanmax(time) > 3e8 and not (np.diff(np.unique(time)) < _HOURS * 3600).any():
        name = table.headings[suspects[0]].text
        raise InputError(
            f"the dates have no time of day, and column {quoted(name)} could be one.",
            'Write times as in "16:00", or put hours in a column named "Hour". '
            'If it tells points apart, add "ID" to its name.',
        )


def deal_rows(table: Table, time: Floats, keys: list[int]) -> list[tuple[str, Rows | None]]:
    """Each point's name and rows, in the order in which the points first appear."""
    if not keys:
        return _in_turn(table, time) or [("", None)]
    combined = _combined([_codes(table.columns[key]) for key in keys])
    order = np.argsort(combined, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(combined[order])) + 1)

    def part(key: int, row: int) -> str:
        text = table.columns[key][row]
        is_number = looks_like_value(text) and len(text) < 9
        return f"{table.headings[key].name} {text}" if is_number else text

    return [
        (tidy_name(" ".join(part(key, rows[0]) for key in keys)), rows)
        for rows in sorted(groups, key=lambda rows: rows[0])
    ]


def _moments(time: Floats) -> Rows:
    """A number for each time. Devices that are polled within a fraction of a second share one."""
    distinct, which = np.unique(time, return_inverse=True)
    steps = np.diff(distinct[~np.isnan(distinct)])
    pause = np.quantile(steps, 0.95) if len(steps) > 4 else 0.0
    apart = np.diff(distinct, prepend=-np.inf) > min(0.05 * pause, 0.1)
    return (np.cumsum(apart) - 1)[which]


def _in_turn(table: Table, time: Floats) -> list[tuple[str, Rows | None]]:
    """Rows in bursts of one size are devices polled in turn, though no column names them."""
    steps = np.diff(time)
    if len(steps) < 5 or not (steps >= 0).all() or not ((steps > 0) & (steps < 0.1)).any():
        return []
    sizes = np.bincount(_moments(time))
    if sizes[0] < 2 or len(sizes) < 3 or (sizes[:-1] != sizes[0]).any():
        return []
    table.notes.append(f"The rows come {sizes[0]} at a time, and were taken as that many devices.")
    return [(f"device {i}", np.arange(i, len(time), sizes[0])) for i in range(sizes[0])]


def _candidates(
    table: Table, columns: list[int], numeric: set[int], generic: list[int]
) -> tuple[list[int], list[int]]:
    """The columns that their headings mark as keys, and others whose cells could be."""
    named, possible = [], []
    for index in columns if len(columns) > 1 else ():
        sample, is_key = table.columns[index].sample, _KEY.fullmatch(table.headings[index].key)
        if not sample or index in generic:
            continue
        words = index not in numeric and not all(cell.lower() in ON_OFF for cell in sample)
        if (is_key and index in numeric) or (
            words and (is_key or _names_value(table, index, generic))
        ):
            named.append(index)
        elif words or all(map(str.isdecimal, sample)):
            possible.append(index)
    return named[: len(columns) - 1], possible


def _names_value(table: Table, column: int, generic: list[int]) -> bool:
    """Beside "Value", words name the point, unless they are its state or come and go."""
    state = re.search("status|state|mode|event|reason|action", table.headings[column].key)
    return len(generic) == 1 and not state and table.columns[column].where(bool).mean() >= 0.9


def _preference(table: Table, column: int) -> tuple[bool, int]:
    """Of columns that tell the same points apart, a name is best, and then the shortest."""
    key = table.headings[column].key
    is_name = key == "index" or key.endswith("name") or not re.search("id$|path|descr", key)
    return not is_name, len(table.columns[column].sample[0])


def _codes(cells: Cells) -> Rows:
    """A number for each name, whatever its case and spaces."""
    names = Cells.of(tidy_name(text).lower() for text in cells.spelled.texts)
    return names.codes[cells.spelled.codes]


def _combined(keys: list[Rows]) -> Rows:
    """One number from 0 for each combination of codes."""
    combined = keys[0]
    for key in keys[1:]:
        combined = np.unique(combined * (int(key.max()) + 1) + key, return_inverse=True)[1]
    return combined
