"""Find a table's header among its titles and samples, and name its columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from scenarios.readers.cells import FORMULA_GUARD, Row, looks_like_value
from scenarios.readers.dates import is_dated, is_time_of_day
from scenarios.readers.headings import Heading, is_unit, parse_heading
from scenarios.readers.unit_names import is_known

_COUNT = re.compile(r"[-+]?[.,]?\d[\d.,:]*(e[-+]?\d+)? ?([ap]m|ms|s|sec|min|h|d)?", re.IGNORECASE)
_MAX_SUBHEADINGS = 8
_RUN = 3  # rows of samples in a row, which a block of particulars above the table seldom has
_VALUE = re.compile(
    r"(object|present|var|point|tag|sample|log|logged|trend|measured|numeric|raw|mess|ist"
    r"|float|int|string|date)?"
    r"(values?|val|v0|wert|valeur|valor|valore|waarde|reading|state|data|measurement)\d*y?"
    r"|column\d+"
)
_NAME_LABEL = re.compile(
    r"#? ?(history|(point|tag|object|trend|trend ?log|log|signal|sensor|data ?point|channel)"
    r"( ?name)?|name|datenpunkt) ?[:=\t]+ ?(?P<name>[^\t]+).*",
    re.IGNORECASE,
)
_UNITS_ROW = re.compile(r"[#: ]*(units?|einheit)[#: ]*", re.IGNORECASE)
_UNIT_LABEL = re.compile(r"#? ?((eng\w* )?units?|einheit|uom) ?[:=\t]+ ?(?P<unit>[^\t]+)", re.I)


class Header(NamedTuple):
    titles: list[Row]
    names: Row | None
    below: list[Row]  # units, or more of the names
    start: int  # the index of the first row of samples
    keys: list[int]  # a row of samples has a time in one of these columns

    @property
    def filled(self) -> list[str]:
        return self.names.filled if self.names else []

    @property
    def units(self) -> Row:
        return next((row for row in self.below if _is_units_row(row)), Row(0, []))


def find_header(rows: list[Row]) -> Header | None:
    """The header, by a column that is named as the time; failing that, by where times begin."""
    dated = _first_run(rows, is_dated)
    named = _named(rows[: dated[0] + 1] if dated else rows, rows)
    if named:
        return named
    if not (found := dated or _first_run(rows, _COUNT.fullmatch, leading=True)):
        return None
    start, key = found
    last_value = max(key, *(i * looks_like_value(cell) for i, cell in enumerate(rows[start].cells)))
    at = start - 1
    if at > 0 and _is_units_row(rows[at]) and _could_be_header(rows[at - 1], key, last_value):
        at -= 1
    if at < 0 or not _could_be_header(rows[at], key, last_value):
        return Header(rows[:start], None, [], start, [key])
    return Header(rows[:at], rows[at], rows[at + 1 : start], start, [key])


def time_names(row: Row) -> list[int]:
    """The columns that a row names as times, if it is a row of names."""
    names = [i for i, c in enumerate(row.cells) if 0 < len(c) < 60 and not looks_like_value(c)]
    times = [i for i in names if parse_heading(row.cells[i]).is_time]
    if not times or len(row.filled) < 2:
        return []
    return [] if any(is_dated(cell) or is_time_of_day(cell) for cell in row.filled) else times


def _named(candidates: list[Row], rows: list[Row]) -> Header | None:
    short: list[Header] = []
    for index, row in enumerate(candidates):
        if not (keys := time_names(row)):
            continue
        start = index + 1
        while start < min(len(rows), index + _MAX_SUBHEADINGS) and not _has_values(rows[start]):
            start += 1
        below = rows[index + 1 : start]
        if any(time_names(other) and not _is_units_row(other) for other in below):
            continue
        run = 0
        for other in rows[start : start + 50]:
            if time_names(other):
                break
            run += any(looks_like_value(other.cell(key)) for key in keys)
        header = Header(rows[:index], row, below, start, keys)
        if run >= _RUN:
            # A report of several points may well begin with one that has few samples.
            return next((h for h in short if h.filled == row.filled), header)
        if run:
            short.append(header)
    return next((h for h in short if h.filled == short[-1].filled), None)


def _first_run(
    rows: list[Row], test: Callable[[str], object], leading: bool = False
) -> tuple[int, int] | None:
    """The first row and column from which cells pass a test, for some rows or to the end."""
    for index, row in enumerate(rows):
        filled = [i for i, cell in enumerate(row.cells) if cell]
        for key in filled[: 1 if leading else 12] if len(filled) > 1 else ():
            if not test(row.cells[key]) or (key and row.cells[filled[0]].endswith(":")):
                continue
            run = [bool(test(other.cell(key))) for other in rows[index : index + _RUN]]
            if all(run) or (len(rows) <= index + _RUN and sum(run) > 1):
                return index, key
    return None


def _has_values(row: Row) -> bool:
    return any(looks_like_value(cell) for cell in row.cells)


def _could_be_header(row: Row, key: int, last_value: int) -> bool:
    """Whether a row reaches over the samples, and is not a label with its value."""
    labelled = row.filled[0].endswith(":") and not row.cell(max(key, 1) + 1)
    return any(row.cells[max(last_value, 1) :]) and not labelled


def _is_units_row(row: Row) -> bool:
    """Whether a row holds units, or placeholders for them, rather than the columns' names."""
    if all(re.fullmatch(r"[-–\s]*|\[.*\]|\(.*\)", cell) for cell in row.cells):
        return True
    if _UNITS_ROW.fullmatch(row.filled[0]):
        return True
    times = [cell for cell in row.filled if parse_heading(cell).is_time]
    return any(map(is_unit, row.filled)) and all(map(is_unit, times))


def is_generic(heading: Heading) -> bool:
    """Whether a heading, such as "Value", says nothing of what was measured."""
    return _VALUE.fullmatch(heading.key) is not None


def labelled_name(rows: list[Row]) -> str:
    """The last name that is given in the manner of "Point Name: CH1.KW"."""
    found = (_NAME_LABEL.fullmatch("\t".join(row.filled)) for row in reversed(rows))
    return next((each["name"].strip() for each in found if each), "")


def title_of(header: Header) -> Heading | None:
    """The name and unit that the titles give to a table of one point."""
    lines = ["\t".join(row.filled) for row in header.titles]
    alone = [
        line
        for line in lines
        if not re.search(r"\t|: |^[#`]|\d[-/.]\d+[-/.]\d", line)
        and re.search(r"[^\W\d_]", line)
        and not re.search(r"\b(report|export|values?)\b", line, re.IGNORECASE)
    ]
    # A path through the plant is more likely the point than is a title in plain words.
    paths = [line for line in alone if re.search(r"[/\\]|\w[._:]\w", line)]
    name = labelled_name(header.titles) or next(iter(paths or alone[::-1]), "")
    unit = next((found["unit"] for line in lines if (found := _UNIT_LABEL.match(line))), "")
    return parse_heading(name, unit) if name or unit else None


def name_columns(header: Header, width: int) -> list[Heading]:
    """A heading for each column."""
    names = [header.names.cell(i) if header.names else "" for i in range(width)]
    names = [FORMULA_GUARD.sub("", name) for name in names]
    units = ["" if i in header.keys[1:] else header.units.cell(i) for i in range(width)]
    if _UNITS_ROW.fullmatch(units[0]):
        units[0] = ""
    legend = _legend(header.titles, names)
    for index, name in enumerate(names):
        if entry := legend.get(_legend_key(name)):
            names[index] = entry[0]
            units[index] = units[index] or next(filter(is_known, entry[1:]), "")
    for row in header.below:
        if row != header.units:
            names = _with_row_below(names, row, header.keys)
    if header.titles and header.names:
        names, units = _with_row_above(names, units, header.titles[-1], header.keys)
    return [parse_heading(names[i] or f"column {i + 1}", units[i]) for i in range(width)]


def _legend_key(text: str) -> str:
    return re.sub(r"[\s_:=]", "", text.lower())


def _legend(titles: list[Row], names: list[str]) -> dict[str, list[str]]:
    """Rows above the header that say what a numbered heading such as "Point_1" stands for."""
    keys = {_legend_key(name) for name in names if re.search(r"\d$", name)}
    entries = (
        row.filled if len(row.filled) > 1 else re.split(r" ?[:=] ?", row.filled[0], maxsplit=1)
        for row in titles
    )
    return {_legend_key(key): rest for key, *rest in entries if rest and _legend_key(key) in keys}


def _with_row_below(names: list[str], row: Row, keys: list[int]) -> list[str]:
    """Under "Chiller 1" and an empty cell, "Power" and "Flow" are two of that chiller's points."""
    counts, group, joined = Counter(names), "", []
    spanned = any(not name and row.cell(i) for i, name in enumerate(names) if i > keys[0])
    for index, name in enumerate(names):
        group = "" if index in keys else name or group
        needed = index not in keys and (spanned or not name or counts[name] > 1)
        joined.append(f"{group} {row.cell(index)}".strip() if needed and row.cell(index) else name)
    return joined


def _with_row_above(
    names: list[str], units: list[str], row: Row, keys: list[int]
) -> tuple[list[str], list[str]]:
    """Headings that are repeated, or are only a unit or "Value", take the name above them."""
    counts, timed = Counter(names), set(keys)
    vague = [
        index
        for index, name in enumerate(names)
        if name
        and index not in timed
        and (counts[name] > 1 or is_unit(name) or is_generic(parse_heading(name)))
    ]
    over_each = all(row.cell(index) for index in vague) and not row.cell(keys[0])
    if not (over_each or (len(vague) > 1 and len(row.filled) > 1)) or row.filled[0].endswith(":"):
        return names, units
    if all(map(looks_like_value, row.filled)) and len(set(names)) == len(names):
        return names, units
    names, units = list(names), list(units)
    for index in vague:
        above = next((cell for cell in row.cells[index::-1] if cell), "")
        heading = parse_heading(names[index], units[index])
        if not above or is_generic(parse_heading(above)):
            continue
        if is_unit(names[index]) and not (counts[names[index]] > 1 and heading.unit_in_name):
            names[index], units[index] = above, names[index]
        elif is_generic(heading):
            names[index], units[index] = above, heading.unit
        else:
            names[index] = f"{above} {names[index]}"
    return names, units
