"""Work out which cells of a table belong to which point: by column, by row, or by both."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np

from plant.errors import quoted
from scenarios.readers.cells import Cells, Rows, looks_like_value
from scenarios.readers.clock_columns import find_clocks
from scenarios.readers.flags import ON_OFF, flags_of, without_flags
from scenarios.readers.headings import Heading, parse_heading, tidy_name
from scenarios.readers.instants import Clock, read_zones
from scenarios.readers.names import is_generic
from scenarios.readers.numbers import split_number
from scenarios.readers.table import Table
from scenarios.readers.times import read_times
from scenarios.readers.unit_names import is_known
from scenarios.readers.values import MAX_STATES

_REMARK = re.compile(
    r"(notes?|remarks?|comments?|annotat\w+|alias|bemerkung|kommentar|checksum)\d*"
)
_UNITS = re.compile(r"(eng|engineering|value)?(units?|uom|einheit|unité|unidad)(ofmeasure\w*)?\d*")
_COUNTER = re.compile(r"|no|nr|number|row|record|index|id|seq\w*|unnamed0|column1|sample|recordid")
_THING = (
    r"gpu|point|tag|host|device|node|rack|sensor|object|entity|equipment|asset|meter|channel|var"
    r"|variable|signal|metric|series|trend|log|datapoint|datasource|source|parameter|field|item"
)
_KEY = re.compile(rf"({_THING})?(index|id|uuid|name|path|namepathreference)|{_THING}|datenpunkt")


@dataclass(frozen=True, eq=False)
class Channel:
    """Where one point's samples are."""

    table: Table
    clock: Clock
    heading: Heading
    column: int
    rows: Rows | None  # None for all
    unit_column: int | None
    flag_columns: list[int]
    remark_columns: list[int]
    aliases: tuple[str, ...]


def find_channels(table: Table) -> list[Channel]:
    """Every point in a table."""
    channels = []
    for group in find_clocks(table):
        clock = read_zones(table, read_times(table, group.clock))
        channels += _channels(table, clock, group.others)
    return channels


def _channels(table: Table, clock: Clock, columns: list[int]) -> list[Channel]:
    headings, cells = table.headings, table.columns
    columns = [i for i in columns if cells[i].sample or headings[i].text != f"column {i + 1}"]
    numeric = {i for i in columns if _is_numeric(table, i)}
    remarks = [i for i in columns if _REMARK.fullmatch(headings[i].key) and i not in numeric]
    units = [i for i in columns if i not in numeric and _holds_units(table, i)]
    rest = [i for i in columns if i not in remarks + units and not _counts_rows(table, i, columns)]
    owners = {i: flags_of(headings[i], cells[i], len(numeric - {i}) <= 1) for i in rest}
    known = {"", *(headings[i].key for i in rest)}
    flags = {i: owner for i, owner in owners.items() if owner in known and len(rest) > 1}
    rest = [i for i in rest if i not in flags]
    keys, labels = _keys(table, clock, rest, numeric)
    values = [i for i in rest if i not in keys + labels]
    if unread := [i for i in values if i not in numeric and _is_prose(table, i)]:
        names = ", ".join(quoted(headings[i].text, 30) for i in unread[:5])
        table.notes.append(f"Columns of free text were not read: {names}.")
        values = [i for i in values if i not in unread]

    channels = []
    for key, rows in _groups(table, keys):
        for column in values:
            heading, aliases = _name(table, column, values, key, keys, labels)
            own = [i for i, owner in flags.items() if owner == headings[column].key]
            shared = _beside(column, values, [i for i, owner in flags.items() if not owner])
            unit = next(iter(_beside(column, values, units)), None)
            if len(values) > len(units) == 1 and not is_generic(headings[column]):
                unit = unit if unit == column + 1 else None
            channels.append(
                Channel(table, clock, heading, column, rows, unit, own + shared, remarks, aliases)
            )
    return channels


def _is_numeric(table: Table, column: int) -> bool:
    """Whether a column holds numbers, though most of its cells may say "No Data"."""
    cells = table.columns[column]
    some = cells.sample[:: len(cells.sample) // 40 + 1]
    digits = [split_number(without_flags(cell)[0])[0] for cell in some]
    return any(digits) and 10 * sum(map(bool, digits)) >= digits.count("")


def _holds_units(table: Table, column: int) -> bool:
    cells = table.columns[column]
    if _UNITS.fullmatch(table.headings[column].key):  # which may as well be "AHU-1"
        numbered = cells.mostly(lambda cell: re.search(r"\d$", cell) and not is_known(cell))
        return not numbered
    return cells.mostly(lambda cell: len(cell) > 1 and is_known(cell))


def _counts_rows(table: Table, column: int, columns: list[int]) -> bool:
    if len(columns) < 2 or not _COUNTER.fullmatch(table.headings[column].key):
        return False
    sample = table.columns[column].sample
    return all(map(str.isdecimal, sample)) and len(set(sample)) > 0.9 * len(sample) > 2


def _is_prose(table: Table, column: int) -> bool:
    return len(table.columns[column].texts) > MAX_STATES and not is_generic(table.headings[column])


def _beside(column: int, values: list[int], others: list[int]) -> list[int]:
    """Of columns of flags or units, those for this one: all, unless they alternate with values."""
    if not others or not any(others[0] < value < others[-1] for value in values):
        return others
    end = min((value for value in values if value > column), default=others[-1] + 1)
    return [other for other in others if column < other < end]


def _keys(
    table: Table, clock: Clock, columns: list[int], numeric: set[int]
) -> tuple[list[int], list[int]]:
    """The columns that say which point a row is about, and those that only describe it."""
    headings, size = table.headings, len(table.lines)
    generic = [i for i in columns if is_generic(headings[i])]
    named, possible = [], []
    for index in columns if len(columns) > 1 else ():
        sample = table.columns[index].sample
        whole = all(map(str.isdecimal, sample))
        if not sample or (index in numeric and not (whole or _KEY.fullmatch(headings[index].key))):
            continue
        words = index not in numeric and not all(cell.lower() in ON_OFF for cell in sample)
        if (_KEY.fullmatch(headings[index].key) and (words or index in numeric)) or (
            words and len(generic) == 1 and index not in generic and not _is_prose_key(table, index)
        ):
            named.append(index)
        elif index not in generic and (words or whole):
            possible.append(index)
    if named and len(named) == len(columns):
        named.pop()

    def distinct(*keys: np.ndarray) -> int:
        return int(_combined(keys).max()) + 1

    @cache
    def codes(index: int) -> np.ndarray:
        return _key_codes(table.columns[index])

    labels = [i for i in named if i not in numeric or 2 * distinct(codes(i)) <= size or generic]
    keys: list[int] = []
    for index in sorted(labels, key=lambda i: (-distinct(codes(i)), _preference(table, i))):
        if distinct(*map(codes, [*keys, index])) > (distinct(*map(codes, keys)) if keys else 1):
            keys.append(index)
    # With no telling name, a column is still a key if it parts rows that share their times.
    times = np.unique(clock.times.seconds, return_inverse=True)[1]
    if possible and (parted := distinct(times, *map(codes, keys))) < 0.6 * size:
        for index in possible:
            few = distinct(codes(index)) <= 2 * size / parted
            if few and distinct(times, *map(codes, [*keys, index])) > 0.95 * size:
                keys.append(index)
                break
    return sorted(keys), [index for index in labels if index not in keys]


def _is_prose_key(table: Table, column: int) -> bool:
    """Beside "Value", words name the point, unless they are its state or come and go."""
    state = re.search("status|state|mode|event|reason|action", table.headings[column].key)
    return bool(state) or table.columns[column].where(bool).mean() < 0.9


def _preference(table: Table, column: int) -> tuple[bool, int]:
    """Of columns that tell the same points apart, a name is best, and then the shortest."""
    key = table.headings[column].key
    is_name = key == "index" or key.endswith("name") or not re.search("id$|path|descr", key)
    return not is_name, len(table.columns[column].sample[0])


def _key_codes(cells: Cells) -> Rows:
    """A number for each name, whatever its case and spaces."""
    return Cells.of(tidy_name(text).lower() for text in cells.spelled.texts).codes[
        cells.spelled.codes
    ]


def _combined(keys: tuple[np.ndarray, ...]) -> Rows:
    """One number from 0 for each combination of codes."""
    combined = keys[0]
    for key in keys[1:]:
        combined = np.unique(combined * (int(key.max()) + 1) + key, return_inverse=True)[1]
    return combined


def _groups(table: Table, keys: list[int]) -> list[tuple[list[str], Rows | None]]:
    """What each point's keys say, and its rows, in the order in which the points first appear."""
    if not keys:
        return [([], None)]
    combined = _combined(tuple(_key_codes(table.columns[key]) for key in keys))
    order = np.argsort(combined, kind="stable")
    groups = sorted(
        np.split(order, np.flatnonzero(np.diff(combined[order])) + 1), key=lambda g: g[0]
    )
    return [([table.columns[key][rows[0]] for key in keys], rows) for rows in groups]


def _name(
    table: Table, column: int, values: list[int], key: list[str], keys: list[int], labels: list[int]
) -> tuple[Heading, tuple[str, ...]]:
    """A point's heading, and what else a map may call it."""
    own = table.headings[column]
    parts = [
        f"{table.headings[index].name} {text}" if looks_like_value(text) and len(text) < 9 else text
        for index, text in zip(keys, key, strict=True)
    ]
    name = tidy_name(" ".join(parts))
    generic = Counter(is_generic(table.headings[i]) for i in values)[True] == 1
    if not (is_generic(own) and generic) or (len(values) > 1 and not name and own.key == "state"):
        if not name:
            return own, (own.text,)
        return own._replace(text=f"{own.text} ({name})", name=f"{own.name} ({name})"), ()
    if not name and labels:
        name = table.columns[min(labels, key=lambda i: _preference(table, i))].sample[0]
    title = table.title or parse_heading("")
    if not (name or title.text) and len(values) > 1:
        return own, (own.text,)
    found = parse_heading(name or title.text or table.sheet.name)
    unit = own.unit or (title.unit if not name else "")
    if unit:
        found = found._replace(name=found.text if found.worded else found.name, worded=False)
    return found._replace(unit=unit or found.unit), (() if key else (own.name, own.text))
