"""Work out which cells of a table belong to which point: by column, by row, or by both."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from plant.base.errors import InputError, quoted
from scenarios.readers.cells import NO_VALUE, Cells, Rows, looks_like_value, split_number
from scenarios.readers.flags import ON_OFF, flag_owner, has_flag_words, without_flags
from scenarios.readers.header import is_generic
from scenarios.readers.headings import Heading, parse_heading, tidy_name
from scenarios.readers.instants import Clock, read_zones
from scenarios.readers.series import Floats
from scenarios.readers.table import Table
from scenarios.readers.times import find_time_columns, read_times
from scenarios.readers.unit_names import is_known
from scenarios.readers.values import MAX_STATES

_HOURS = 23  # in the shortest day
_OF_DAY = re.compile(r"hour|time|interval|period|minute|slot|stunde|zeit|heure|hora")
_REMARK = re.compile(
    r"(notes?|remarks?|comments?|annotat\w+|alias|bemerkung|kommentar|checksum)\d*"
)
_UNITS = re.compile(r"(eng|engineering|value)?(units?|uom|einheit|unité|unidad)(ofmeasure\w*)?\d*")
_TYPED = re.compile(r"(float|int|string|date)value")
_COUNTER = re.compile(r"|no|nr|number|row|record|index|id|seq\w*|unnamed0|column1|sample|recordid")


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
    times = (_poll_numbers(time),) if possible else ()
    if possible and (parted := distinct(*keys, also=times)) < 0.6 * size:
        few = (i for i in possible if distinct(i) <= 2 * size / parted)
        keys += [i for i in few if distinct(*keys, i, also=times) > 0.95 * size][:1]
    labels = sorted(set(labels) - set(keys), key=lambda i: _preference(table, i))
    return sorted(keys), labels


def check_not_hours(table: Table, time: Floats, keys: list[int], values: list[int]) -> None:
    """Beside bare dates, hours or intervals must not pass for so many points at midnight."""
    suspects = [i for i in values if re.fullmatch(r"(h|he|hr|hour\w*?)?\d+", table.headings[i].key)]
    suspects = suspects if len(suspects) >= _HOURS else []
    for key in keys:
        heading, cells = table.headings[key], table.columns[key]
        counts = len(set(cells.sample)) >= _HOURS and cells.mostly(looks_like_value)
        is_id = heading.key.endswith("id") or heading.is_key
        if (counts or _OF_DAY.search(heading.key)) and not is_id:
            suspects.append(key)
    if suspects and np.nanmax(time) > 3e8 and not (np.diff(np.unique(time)) < _HOURS * 3600).any():
        name = table.headings[suspects[0]].text
        raise InputError(
            f"the dates have no time of day, and column {quoted(name)} could be one.",
            'Write times as in "16:00", or put hours in a column named "Hour". '
            'If it tells points apart, add "ID" to its name.',
        )


def rows_by_point(table: Table, time: Floats, keys: list[int]) -> list[tuple[str, Rows | None]]:
    """Each point's name and rows, in the order in which the points first appear."""
    if not keys:
        return _round_robin_keys(table, time) or [("", None)]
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


def _poll_numbers(time: Floats) -> Rows:
    """A number for each time. Devices that are polled within a fraction of a second share one."""
    distinct, which = np.unique(time, return_inverse=True)
    steps = np.diff(distinct[~np.isnan(distinct)])
    pause = np.quantile(steps, 0.95) if len(steps) > 4 else 0.0
    apart = np.diff(distinct, prepend=-np.inf) > min(0.05 * pause, 0.1)
    return (np.cumsum(apart) - 1)[which]


def _round_robin_keys(table: Table, time: Floats) -> list[tuple[str, Rows | None]]:
    """Rows in bursts of one size are devices polled in turn, though no column names them."""
    steps = np.diff(time)
    if len(steps) < 5 or not (steps >= 0).all() or not ((steps > 0) & (steps < 0.1)).any():
        return []
    sizes = np.bincount(_poll_numbers(time))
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
        sample, is_key = table.columns[index].sample, table.headings[index].is_key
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
    names = Cells.of(tidy_name(text).lower() for text in cells.as_text.texts)
    return names.codes[cells.as_text.codes]


def _combined(keys: list[Rows]) -> Rows:
    """One number from 0 for each combination of codes."""
    combined = keys[0]
    for key in keys[1:]:
        combined = np.unique(combined * (int(key.max()) + 1) + key, return_inverse=True)[1]
    return combined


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
    """Every point in a table. A note names each column that is neither a point nor the time."""
    channels = []
    named = {i for i, heading in enumerate(table.headings) if heading.text != f"column {i + 1}"}
    unused = named | {i for i, cells in enumerate(table.columns) if cells.sample}
    for group in find_time_columns(table):
        clock = read_zones(table, read_times(table, group.roles))
        found, naming = _channels(table, clock, [i for i in group.others if i in unused])
        channels += found
        unused -= {*group.roles.values(), *naming, *(channel.column for channel in found)}
    _note_others(table, channels, unused)
    return channels


def _note_others(table: Table, channels: list[Channel], unused: set[int]) -> None:
    flags = {column for channel in channels for column in channel.flag_columns}
    units = {channel.unit_column for channel in channels}
    others: dict[str, list[str]] = {}
    for i in sorted(unused):
        # A scenario asks only for numbers.
        if not table.options.in_scenario or table.columns[i].mostly(looks_like_value):
            fate = "flags" if i in flags else "units" if i in units else "labels or clocks"
            others.setdefault(fate, []).append(quoted(table.headings[i].text, 30))
    for fate, names in others.items():
        table.notes.append(f"Columns taken as {fate}, not as points: {', '.join(names)}.")


def _channels(table: Table, clock: Clock, columns: list[int]) -> tuple[list[Channel], list[int]]:
    """The points in some columns, and the columns that name them."""
    headings, cells = table.headings, table.columns
    numeric = {i for i in columns if _is_numeric(table, i)}
    remarks = [i for i in columns if _REMARK.fullmatch(headings[i].key) and i not in numeric]
    units = [i for i in columns if i not in numeric and _holds_units(table, i)]
    rest = [i for i in columns if i not in remarks + units and not _counts_rows(table, i, columns)]
    owners = {
        i: flag_owner(headings[i], cells[i], len(numeric) - (i in numeric) <= 1) for i in rest
    }
    known = {headings[i].key for i in rest}
    flags = {
        i: owner if owner in known else ""
        for i, owner in owners.items()
        # Flags that name no column here are for their neighbour, if they can be nothing but flags.
        if owner is not None
        and len(rest) > 1
        and (not owner or owner in known or has_flag_words(cells[i]))
    }
    rest = [i for i in rest if i not in flags]
    keys, labels = find_keys(table, clock.times.seconds, rest, numeric)
    values = [i for i in rest if i not in keys + labels]
    values = [i for i in values if i in numeric or not _is_prose(table, i)]
    check_not_hours(table, clock.times.seconds, keys, values)

    generic = [i for i in values if is_generic(headings[i])]
    if len(generic) > 1 or not (keys or len(values) == 1):  # then "State" is a point of its own
        generic = [i for i in generic if headings[i].key != "state"]
    label = cells[labels[0]].sample[0] if labels else ""
    shared = [i for i, owner in flags.items() if not owner]
    groups, channels = rows_by_point(table, clock.times.seconds, keys), []
    # A historian may have a column for each type of value, of which a point uses one.
    typed = [i for i in values if keys and _TYPED.fullmatch(headings[i].key)]
    held = {key: [i for i in typed if _has_values(cells[i], rows)] for key, rows in groups}
    for column in values:
        own = headings[column]
        flagged = [i for i, owner in flags.items() if owner and owner == own.key]
        flagged += _columns_for(column, values, shared)
        unit = next(iter(_columns_for(column, values, units)), None)
        if len(values) > len(units) == 1 and not is_generic(own) and unit != column + 1:
            unit = None
        for key, rows in groups:
            heading = own
            if column in typed and column not in (held[key] or typed[:1]):
                continue
            if generic == [column] or held[key] == [column]:
                heading = _value_heading(table, own, key, label, len(values) == 1)
            elif key:
                heading = own._replace(text=f"{own.text} ({key})", name=f"{own.name} ({key})")
            aliases = () if key else (own.name, own.text)
            channels.append(
                Channel(table, clock, heading, column, rows, unit, flagged, remarks, aliases)
            )
    return channels, keys


def _has_values(cells: Cells, rows: Rows | None) -> bool:
    cells = cells if rows is None else cells.take(rows)
    return bool(cells.where(lambda cell: cell not in NO_VALUE).any())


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


def _columns_for(column: int, values: list[int], others: list[int]) -> list[int]:
    """Of columns of flags or units, those for this one: all, unless they alternate with values."""
    if not others or not any(others[0] < value < others[-1] for value in values):
        return others
    end = min((value for value in values if value > column), default=others[-1] + 1)
    return [other for other in others if column < other < end]


def _value_heading(table: Table, own: Heading, key: str, label: str, only: bool) -> Heading:
    """The heading of a point whose column says only "Value"."""
    title = table.title or parse_heading("")
    name = key or label
    if not (name or title.text or only):
        return own
    found = parse_heading(name or title.text or table.sheet.name)
    if unit := own.unit or (title.unit if not name else ""):
        name = found.text if found.unit_in_name else found.name
        return found._replace(name=name, unit=unit, unit_in_name=False)
    return found
