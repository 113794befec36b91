"""Work out which cells of a table belong to which point: by column, by row, or by both."""

from __future__ import annotations

import re
from dataclasses import dataclass

from plant.base.errors import quoted
from scenarios.readers.cells import Cells, Rows, looks_like_value
from scenarios.readers.clock_columns import find_clocks
from scenarios.readers.flags import flags_of, is_plain, without_flags
from scenarios.readers.headings import Heading, parse_heading
from scenarios.readers.instants import Clock, read_zones
from scenarios.readers.keys import check_not_hours, deal_rows, find_keys
from scenarios.readers.names import is_generic
from scenarios.readers.numbers import NO_VALUE, split_number
from scenarios.readers.table import Table
from scenarios.readers.times import read_times
from scenarios.readers.unit_names import is_known
from scenarios.readers.values import MAX_STATES

_REMARK = re.compile(
    r"(notes?|remarks?|comments?|annotat\w+|alias|bemerkung|kommentar|checksum)\d*"
)
_UNITS = re.compile(r"(eng|engineering|value)?(units?|uom|einheit|unité|unidad)(ofmeasure\w*)?\d*")
_TYPED = re.compile(r"(float|int|string|date)value")
_COUNTER = re.compile(r"|no|nr|number|row|record|index|id|seq\w*|unnamed0|column1|sample|recordid")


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
    channels, used = [], set()
    for group in find_clocks(table):
        clock = read_zones(table, read_times(table, group.clock))
        found, naming = _channels(table, clock, group.others)
        channels += found
        used |= {*group.clock.values(), *naming, *(channel.column for channel in found)}
    _note_others(table, channels, used)
    return channels


def _note_others(table: Table, channels: list[Channel], used: set[int]) -> None:
    flags = {column for channel in channels for column in channel.flag_columns}
    units = {channel.unit_column for channel in channels}
    others: dict[str, list[str]] = {}
    for i, (heading, cells) in enumerate(zip(table.headings, table.columns, strict=True)):
        if i in used or not (cells.sample or heading.text != f"column {i + 1}"):
            continue
        if not table.options.in_scenario or cells.mostly(looks_like_value):  # it asks for numbers
            fate = "flags" if i in flags else "units" if i in units else "labels or clocks"
            others.setdefault(fate, []).append(quoted(heading.text, 30))
    for fate, names in others.items():
        table.notes.append(f"Columns taken as {fate}, not as points: {', '.join(names)}.")


def _channels(table: Table, clock: Clock, columns: list[int]) -> tuple[list[Channel], list[int]]:
    """The points in some columns, and the columns that name them."""
    headings, cells = table.headings, table.columns
    columns = [i for i in columns if cells[i].sample or headings[i].text != f"column {i + 1}"]
    numeric = {i for i in columns if _is_numeric(table, i)}
    remarks = [i for i in columns if _REMARK.fullmatch(headings[i].key) and i not in numeric]
    units = [i for i in columns if i not in numeric and _holds_units(table, i)]
    rest = [i for i in columns if i not in remarks + units and not _counts_rows(table, i, columns)]
    owners = {i: flags_of(headings[i], cells[i], len(numeric) - (i in numeric) <= 1) for i in rest}
    known = {headings[i].key for i in rest}
    flags = {
        i: owner * (owner in known)
        for i, owner in owners.items()
        # Flags that name no column here are for their neighbour, if they can be nothing but flags.
        if owner is not None
        and len(rest) > 1
        and (not owner or owner in known or is_plain(cells[i]))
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
    groups, channels = deal_rows(table, clock.times.seconds, keys), []
    # A historian may have a column for each type of value, of which a point uses one.
    typed = [i for i in values if keys and _TYPED.fullmatch(headings[i].key)]
    held = {key: [i for i in typed if _has_values(cells[i], rows)] for key, rows in groups}
    for column in values:
        own = headings[column]
        flagged = [i for i, owner in flags.items() if owner and owner == own.key]
        flagged += _beside(column, values, shared)
        unit = next(iter(_beside(column, values, units)), None)
        if len(values) > len(units) == 1 and not is_generic(own) and unit != column + 1:
            unit = None
        for key, rows in groups:
            heading = own
            if column in typed and column not in (held[key] or typed[:1]):
                continue
            if generic == [column] or held[key] == [column]:
                heading = _name(table, own, key, label, len(values) == 1)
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


def _beside(column: int, values: list[int], others: list[int]) -> list[int]:
    """Of columns of flags or units, those for this one: all, unless they alternate with values."""
    if not others or not any(others[0] < value < others[-1] for value in values):
        return others
    end = min((value for value in values if value > column), default=others[-1] + 1)
    return [other for other in others if column < other < end]


def _name(table: Table, own: Heading, key: str, label: str, only: bool) -> Heading:
    """The heading of a point whose column says only "Value"."""
    title = table.title or parse_heading("")
    name = key or label
    if not (name or title.text or only):
        return own
    found = parse_heading(name or title.text or table.sheet.name)
    if unit := own.unit or (title.unit if not name else ""):
        return found._replace(
            name=found.text if found.worded else found.name, unit=unit, worded=False
        )
    return found
