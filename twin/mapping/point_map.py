"""A point map: the spreadsheet that ties a site's points to those of a real building."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from plant.base.errors import InputError, quoted, suggest, within
from plant.base.wording import first_few
from plant.equipment import Point
from plant.graph.kinds import KINDS
from scenarios.files import possible
from scenarios.files.site import Site
from scenarios.readers.cells import EITHER_WAY
from scenarios.readers.records import Records, read_records
from scenarios.readers.trends import Trends
from twin.mapping.row import MapRow, parse_row

FORMAT = 1
_OF_COMMANDS = ("rate", "release")
COLUMNS = (
    *("point", "source", "unit", "role", "type", "word_order", "scale", "offset", "invalid"),
    *("states", "invert", "poll", "min", "max", "guess", "note", "format"),
    *_OF_COMMANDS,
)
_ALSO = {"units": "unit", "notes": "note", "minimum": "min", "maximum": "max"}
_ALSO |= {"wordorder": "word_order", "data_type": "type", "poll_s": "poll"}
_MAX_ERRORS = 10


@dataclass(frozen=True, eq=False)
class PointMap:
    """The rows that name a point, in the order of the file."""

    path: Path
    rows: tuple[MapRow, ...]
    notes: tuple[str, ...]


def read_point_map(path: Path, site: Site | None) -> PointMap:
    """Read a map, and check every row against the site. All the wrong rows are named at once.

    With no site, a point need only be one that some site could have.
    """
    records = read_records(path, {"point", "source"})
    if records is None:
        fix = 'Start it with the line "point,source,unit,role", or draft one with "twin map". '
        fix += 'A trend log is read by "twin trends".'
        raise InputError("this is not a point map: no header has point and source.", fix, str(path))
    with within(records.place):
        columns, notes = _columns(records)
    lines = [(line, _rejoin_split_source(cells, columns)) for line, cells in records.rows]
    named = [(line, dict(zip(columns, cells, strict=False))) for line, cells in lines]
    for line, cells in named:
        _check_format(cells.get("format", ""), f"{records.place}, line {line}")
    too_wide = {line for line, cells in lines if any(cells[len(columns) :])}

    points = site_points(site) if site else {}
    rows: dict[tuple[str, bool], MapRow] = {}
    errors = []
    for line, cells in named:
        if not cells.get("point"):
            continue
        place = f"{records.place}, line {line}"
        try:
            if line in too_wide:
                fix = "Put a cell that holds the separator in quotes."
                raise InputError("the row has more cells than the header.", fix)
            if records.separator == ";":
                _check_points_in_numbers(cells)
            row = parse_row(cells, _point(cells["point"], points, site), place)
            # A point may be both read and written.
            if (first := rows.setdefault((row.point, row.role == "command"), row)) is not row:
                cause = f"{row.point} is also mapped on {first.place.rpartition(', ')[2]}."
                raise InputError(cause, "Keep one row, or add the sources up in it.")
        except InputError as error:
            errors.append(error.at(place))
            if len(errors) > _MAX_ERRORS:
                break
    if errors:
        raise together(errors)
    if not rows:
        fix = 'Fill in the point column. "twin points SITE" lists the names.'
        raise InputError("no row names a point.", fix, records.place)
    if unused := sum(not cells.get("point") for _, cells in named):
        notes.append(f"Rows with no point are not used: {unused} in all.")
    return PointMap(path, _bounded(rows.values(), site), tuple(notes))


def _bounded(rows: Iterable[MapRow], site: Site | None) -> tuple[MapRow, ...]:
    bounds = possible.on_site(site) if site else {}
    return tuple(replace(row, possible=bounds.get(row.point, row.possible)) for row in rows)


def map_for_logs(path: Path | None, site: Site, trends: Trends) -> PointMap:
    """The map by which to read these logs. Without one, a column is the point of its name.

    A shadow's folder holds its points converted, so of a live map only the points and roles count.
    """
    given = read_point_map(path, site) if path else None
    if given and (not trends.roles or any(row.is_logged for row in given.rows)):
        return given
    points, roles = site_points(site), {name: trends.roles.get(name, "") for name in trends.columns}
    if given:
        roles = {r.point: r.role for r in given.rows if r.role != "command" and r.point in roles}
    rows = [
        parse_row({"point": name, "source": f"trend:{name}", "role": role}, points[name], name)
        for name, role in roles.items()
        if name in points and name != "site.clock.time"
    ]
    if not rows:
        fix = 'Give --map a point map, which "twin map" drafts, or name the site that they are of.'
        raise InputError(f"no column of these logs has the name of a point of {site.name}.", fix)
    others = [name for name in roles if name not in points]
    if strange := [name for name in others if name in trends.roles]:
        cause = f"the shadow read {first_few(strange, 3)}, which {site.name} does not have."
        raise InputError(cause, "Name the site that it shadowed, or pick the points with --map.")
    note = f"These columns are no points of the site, and are not used: {first_few(others, 5)}."
    return PointMap(path or Path("--trends"), _bounded(rows, site), (note,) * bool(others))


def site_points(site: Site) -> dict[str, Point]:
    """Every point of a site, by name."""
    return {name: b.point for b in site.points.blocks.values() for name in b.names()}


def together(errors: list[InputError]) -> InputError:
    """One error that tells of several, so that a map is not fixed one row at a time."""
    first, *rest = errors[:_MAX_ERRORS]
    more = ["There are more."] * (len(errors) > _MAX_ERRORS)
    return InputError(first.cause, "\n".join([first.fix, *map(str, rest), *more]), first.place)


def _columns(records: Records) -> tuple[list[str], list[str]]:
    """The columns by their own names. The user's further columns are welcome, but not typos."""
    columns = [_ALSO.get(column, column) for column in records.columns]
    others = [column for column in columns if column and column not in COLUMNS]
    absent = [column for column in COLUMNS if column not in columns]
    if not any(cell.strip().lower() == "command" for _, cells in records.rows for cell in cells):
        absent = [column for column in absent if column not in _OF_COMMANDS]
    for column in others:
        if near := difflib.get_close_matches(column, absent, 1, 0.75):
            fix = f"Did you mean {quoted(near[0])}? A column of your own needs a less similar name."
            raise InputError(f"{quoted(column)} is not a column of a point map.", fix)
    if twice := [column for column in COLUMNS if columns.count(column) > 1]:
        raise InputError(f"there are two columns named {quoted(twice[0])}.", "Keep one.")
    return columns, [f"These columns are not read: {', '.join(others)}."] * bool(others)


def _rejoin_split_source(cells: list[str], columns: list[str]) -> list[str]:
    """A row in which "analog-input,3" was typed without quotes, with that cell whole again."""
    cells, at = list(cells), columns.index("source")
    while (
        at + 1 < len(cells)
        and re.search(r"bacnet://[^/]*/\w+/[\w-]+$", cells[at], re.IGNORECASE)
        and cells[at + 1][:1].isdigit()
    ):
        cells[at : at + 2] = [f"{cells[at]},{cells[at + 1]}"]
    return cells


def _check_format(stated: str, place: str) -> None:
    """The version is a column, since a spreadsheet that sorts or saves a map keeps only cells."""
    if stated.strip("-") and not re.fullmatch(rf"{FORMAT}([.,]0*)?([eE]\+0+)?", stated):
        cause = f"this release reads maps of format {FORMAT}, and the row says {quoted(stated)}."
        raise InputError(cause, f"Upgrade ridethrough, or write {FORMAT} as the format.", place)


def _check_points_in_numbers(cells: dict[str, str]) -> None:
    """Spreadsheets that part cells by semicolons mostly put points between thousands."""
    for column in ("scale", "offset", "invalid", "min", "max", *_OF_COMMANDS):
        if EITHER_WAY.fullmatch(text := cells.get(column, "")) and "." in text:
            cause = f"the point in {quoted(text)} could mark thousands or decimals."
            raise InputError(cause, f"Write {text.replace('.', '')} or {text}0.", column)


def _point(name: str, points: dict[str, Point], site: Site | None) -> Point:
    if name in points:
        return points[name]
    with within("point"):
        if site is None:
            declared = {f"{kind.kind}.{p.name}": p for kind in KINDS for p in kind.points}
            key = re.sub(r"^(?:site|[A-Z]\d{0,4})\.([a-z_]+)\d*\.", r"\1.", name)
            if key == name or key not in declared:
                fix = f'Names are like "A.chiller01.power". {suggest(key, declared, "points")}'
                raise InputError(f"{quoted(name)} is not a point.", fix)
            return declared[key]
        if not re.search(r"[*?\[]", name):
            site.points.select(name)  # which knows the nearest name
        raise InputError(f"{quoted(name)} is a pattern.", "Give each point a row of its own.")
