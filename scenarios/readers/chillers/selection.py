"""A maker's selection table: capacity and power against leaving water and the condenser.

It has a row for each point, or one of the two temperatures across the top. A point that it leaves
out is filled in as any map is extended, and one that is all dashes or blanks cannot be run.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, suggest, within
from plant.cooling.chiller_keys import rating_of
from plant.cooling.chiller_map import PerformanceMap
from scenarios.readers.cells import (
    EITHER_WAY,
    Row,
    infer_decimal_mark,
    looks_like_value,
    number_of,
    split_number,
)
from scenarios.readers.chillers.headings import (
    Column,
    condenser_in,
    heading_of,
    is_entering,
    temperature_in,
)
from scenarios.readers.grid import find_separator, split_rows
from scenarios.readers.sheets import Sheet
from scenarios.readers.unit_names import is_known, unit_name

_MOST_ROWS, _MOST_CELLS, _MOST_TEMPERATURES, _FULL = 5000, 50_000, 60, 0.995
_CONDENSERS = "air", "water", "condenser"
# The compressors' own power comes last, as each of the others has the fans' in it.
_POWERS = "power", "kw_per_ton", "cop", "eer", "compressor"
_EXAMPLE = (
    '"Leaving water (°C)", "Ambient (°C)" or "Condenser water in (°C)", "Capacity (kW)", and '
    '"Power (kW)" or "COP"'
)
_TON, _BTU_PER_WH = 3.516853, 3.412142
# Above this condenser [°C], no chiller gains more than this share by a warmer one.
_WARM, _MOST_GAIN = 30.0, 0.05


class _Point(NamedTuple):
    """In °C and W. `load` is the share that the table calls it."""

    leaving: float
    condenser: float
    load: float
    cooling: float
    power: float
    line: int


def read_selection(sheets: list[Sheet], file: str, name: str | None) -> PerformanceMap:
    """`name` is that of a sheet, or of a model in a column of them."""
    if any(each.name.startswith("RS0001") for each in sheets if each.typed) and len(sheets) > 1:
        raise InputError(
            "ASHRAE 205 is read as JSON, and this is its workbook.", "Convert it with tk205."
        )
    named = [each for each in sheets if name and each.name.lower().endswith(name.lower())]
    tables = [table for each in named or sheets if (table := _Table.found_in(each))]
    if not tables:
        cause = "this is not ASHRAE 205 JSON or an IDF file, and has no selection table's headings."
        raise InputError(cause, f"A table needs columns such as {_EXAMPLE}.")
    if len(tables) > 1:
        fix = f"Choose one, as in {{file: ..., name: {quoted(tables[0].sheet.name)}}}."
        raise InputError(f"{len(tables)} of its sheets have a table.", fix)
    table = tables[0]
    data = _on_a_grid(list(table.points(None if named else name)), file, table.water_cooled())
    roles = {each.role for each in table.headings}
    if roles & {*_POWERS, "fans"} == {"compressor"} and not data.water_cooled:
        return replace(data, notes=(*data.notes, "its power leaves out the fans"))
    return data


class _Table:
    def __init__(self, sheet: Sheet, rows: list[Row], at: int, separator: str) -> None:
        self.sheet, self.above, self.line = sheet, rows[max(at - 2, 0) : at], rows[at].line
        texts, self.rows = rows[at].cells, rows[at + 1 :]
        if self.rows and all(
            is_known(c.strip("()[]")) or not split_number(c)[0] for c in self.rows[0].cells
        ):
            below, *self.rows = self.rows  # a row of units
            texts = [f"{text} ({below.cell(n).strip('()[]')})" for n, text in enumerate(texts)]
        self.top, self.headings = rows[at], [heading_of(text) for text in texts]
        # The heading of a column that spans those rows is in one of those above.
        for over, n in product(reversed(self.above), range(len(texts))):
            both = heading_of(f"{over.cell(n)} {texts[n]}")
            if not self.headings[n].role and both.role in ("leaving", "model", *_CONDENSERS):
                self.headings[n] = both
        cells = (cell for row in self.rows for cell in row.cells)
        self.mark = "." if sheet.typed else infer_decimal_mark(cells) or "." * (separator == ",")

    @classmethod
    def found_in(cls, sheet: Sheet) -> _Table | None:
        separator, text = ("\t", sheet.text) if sheet.typed else find_separator(sheet.text)
        rows = list(islice(split_rows(text, separator), _MOST_ROWS + 1))
        for at, row in enumerate(rows[:50]):
            roles = [heading_of(cell).role for cell in row.cells[:200]]
            is_prose = any(len(cell) > 80 for cell in row.cells)
            if "capacity" in roles and {*roles} & {*_POWERS, "leaving"} and not is_prose:
                if len(rows) > _MOST_ROWS or sum(len(each.filled) for each in rows) > _MOST_CELLS:
                    cause = f"it has over {_MOST_ROWS:,} rows or {_MOST_CELLS:,} cells."
                    raise InputError(cause, "Give one chiller's.")
                return cls(sheet, rows, at, separator)
        return None

    def water_cooled(self) -> bool | None:
        roles = [each.role for each in self.headings]
        if not (kind := next((each for each in roles if each in _CONDENSERS), "")):
            words = [c for row in self.above for c in row.cells] + [h.words for h in self.headings]
            kind = condenser_in(" ".join(words))
        return {"air": False, "water": True}.get(kind)

    def _error(self, cause: str, fix: str, line: int = 0) -> InputError:
        return InputError(cause, fix, f"line {line or self.line}")

    def _one(self, columns: list[int], *roles: str) -> int | None:
        """The column of the first of these roles that has any. Of several, that of the total."""
        for role in roles:
            found = [n for n in columns if self.headings[n].role == role]
            whole = [
                n for n in found if {"total", "unit", "net"} & {*self.headings[n].words.split()}
            ]
            if len(found := whole or found) > 1:
                some = " and ".join(quoted(self.headings[n].words) for n in found[:2])
                total = ', or add a column whose heading has "total"' * (role in _POWERS)
                raise self._error(f"{some} could both be its {role}.", f"Keep one{total}.")
            if found:
                return found[0]
        return None

    def _groups(self) -> dict[tuple[str, str] | None, list[int]]:
        """The columns of results, by the temperature that stands over them, if any."""
        groups, over = dict[tuple[str, str] | None, list[int]](), None
        for n, heading in enumerate(self.headings):
            over = (self.above and temperature_in(self.above[-1].cell(n))) or over
            if heading.role in ("capacity", "fans", *_POWERS):
                groups.setdefault(heading.temp or over, []).append(n)
        return groups

    def _unit_across(self, column: int) -> str:
        """That of the temperatures across the top, which begin at `column`, if it is stated."""
        for row in self.above:
            if not is_entering(text := row.cell(column)):
                cause = f"{quoted(text)} is not the air or the water that enters the condenser."
                raise self._error(cause, "Ask the maker for a table by that.", row.line)
        spans = (heading_of(row.cell(column)) for row in self.above)
        return next((each.unit for each in spans if each.role in ("leaving", *_CONDENSERS)), "")

    def _results_in(self, columns: list[int]) -> tuple[int, int, int | None]:
        """Those of the capacity, of the power, and of any fans that must be added to that."""
        capacity, power = self._one(columns, "capacity"), self._one(columns, *_POWERS)
        if capacity is None or power is None:
            cause = "it needs a power, a COP or a kW/ton beside each capacity."
            raise self._error(cause, "Add that column.")
        is_part = self.headings[power].role == "compressor"
        return capacity, power, self._one(columns, "fans") if is_part else None

    def points(self, model: str | None) -> Iterator[_Point]:
        every = list(range(len(self.headings)))
        axes = self._one(every, "leaving"), self._one(every, *_CONDENSERS)
        groups = self._groups() if None in axes else {None: every}
        if axes == (None, None) or (None in axes and None in groups):
            what = "leaving water" if axes[0] is None else "condenser's entering air or water"
            raise self._error(
                f"no column has the {what}.", f"A table needs columns such as {_EXAMPLE}."
            )
        results = {temp: self._results_in(columns) for temp, columns in groups.items()}
        load, down = self._one(every, "load"), [each for each in axes if each is not None]
        telling = *down, *(each[0] for each in results.values())
        last: dict[int | None, tuple[float, str]] = {}
        unit = "" if None in groups else self._unit_across(min(map(min, groups.values())))
        for row in self._rows_of(model):
            is_note = len(row.filled) == 1 and len(row.filled[0].split()) > 2
            if is_note or not any(split_number(row.cell(n))[0] for n in telling):
                self._check_same_headings(row)
                continue  # a note, or the headings again
            if any(map(looks_like_value, row.cells[len(every) :])):
                fix = "Give every column a heading, and write numbers without commas."
                raise self._error("the row has more cells than the headings.", fix, row.line)
            for n in down:  # a cell that is merged with those above it is blank
                if row.cell(n) or n not in last:
                    last[n] = self._value(row, n)
            for temp, (capacity, power, fans) in results.items():
                if temp:  # the axis that has no column
                    last[None] = (
                        float(temp[0].replace(",", ".")),
                        temp[1] or unit or last[down[0]][1],
                    )
                leaving, condenser = (
                    round(self._convert(last[n], units.TEMPERATURE, row, n), 2) for n in axes
                )
                share = 1.0 if load is None else self._value(row, load)[0]
                cooling, drawn = self._result(row, capacity, power)
                if cooling and fans is not None:
                    drawn += self._convert(self._value(row, fans), units.POWER, row, fans)
                yield _Point(leaving, condenser, share, cooling, drawn, row.line)

    def _check_same_headings(self, row: Row) -> None:
        """A second table may have other units, or its columns in another order."""
        roles = [heading_of(cell).role for cell in row.filled]
        if "capacity" in roles and {*roles} & {*_POWERS} and row.filled != self.top.filled:
            cause = f"these headings are not those of line {self.line}."
            raise self._error(cause, "Put each table in a sheet or a file of its own.", row.line)

    def _rows_of(self, model: str | None) -> list[Row]:
        column = next((n for n, each in enumerate(self.headings) if each.role == "model"), None)
        models, current = dict[str, list[Row]](), ""
        for row in self.rows:
            if (
                column is not None
                and len(row.filled) > 1
                and heading_of(row.cell(column)).role != "model"
            ):
                current = row.cell(column) or current
            models.setdefault(current, []).append(row)
        if model and (
            found := [rows for each, rows in models.items() if each.lower() == model.lower()]
        ):
            return found[0]
        if model or len(models) > 1:
            cause = (
                f"it has no sheet or model called {quoted(model)}."
                if model
                else f"it has {len(models)} models."
            )
            fix = (
                "Leave the name out." if column is None else suggest(model or "", models, "models")
            )
            raise InputError(
                cause, "Choose one, as in {file: ..., name: ...}. " * (not model) + fix
            )
        return self.rows

    def _value(self, row: Row, column: int) -> tuple[float, str]:
        """A cell's number, and its own unit or else its heading's."""
        (digits, unit), heading = split_number(row.cell(column)), self.headings[column]
        if digits and not self.mark and EITHER_WAY.fullmatch(digits):
            cause = f"the mark in {quoted(digits)} could be for thousands or decimals."
            raise self._error(cause, "Write the numbers with no mark for thousands.", row.line)
        is_typo = unit[:1].isalpha() and not is_known(unit)  # a footnote's mark is none
        if not digits or is_typo or (number := number_of(digits, self.mark or ".")) is None:
            cause = f"{quoted(row.cell(column))} under {quoted(heading.words)} is not a number."
            raise self._error(cause, "Correct that cell.", row.line)
        return number, unit_name(unit) if is_known(unit) else heading.unit

    def _convert(
        self, value: Any, dimension: units.Dimension, row: Row, column: int | None
    ) -> float:
        words = "the top row" if column is None else quoted(self.headings[column].words)
        if not value[1]:
            usual = " or ".join(dict.fromkeys(f'"({u})"' for u in (dimension.si, dimension.us)))
            fix = f"Add it to the heading, as in {usual}."
            raise self._error(f"{words} states no unit.", fix)
        with within(f"line {row.line}", words):
            return units.parse(f"{value[0]!r} {value[1]}", dimension)

    def _result(self, row: Row, capacity: int, power: int) -> tuple[float, float]:
        if all(re.fullmatch(r"(?i)[-–—*x ]*|n/?a", row.cell(n)) for n in (capacity, power)):
            return 0.0, 0.0
        size, given, heading = (
            self._value(row, capacity),
            self._value(row, power),
            self.headings[power],
        )
        cooling = self._convert(size, units.COOLING, row, capacity)
        if cooling < 0 or (cooling and given[0] <= 0):
            raise self._error(
                "a capacity and its power must be above 0.", "Correct that row.", row.line
            )
        if not cooling:
            return 0.0, 0.0
        if heading.role in ("power", "compressor"):
            return cooling, self._convert(given, units.POWER, row, power)
        return cooling, cooling / self._cop(given[0], heading, size[1], row)

    def _cop(self, value: float, heading: Column, capacity_unit: str, row: Row) -> float:
        """An EER is in Btu/Wh in the US, and is a COP in Europe."""
        if heading.role == "kw_per_ton":
            return _TON / value
        if heading.role == "cop" or re.search("w ?/ ?k?w", heading.words):
            return value
        if "btu" in heading.words:
            return value / _BTU_PER_WH
        is_metric = capacity_unit.endswith("W")
        if value > 7 if is_metric else value < 4.5:
            fix = 'Head it "EER (Btu/Wh)" or "EER (kW/kW)".'
            raise self._error(f"an EER of {value:g} could be in either unit.", fix, row.line)
        return value if is_metric else value / _BTU_PER_WH


def _on_a_grid(points: list[_Point], name: str, water_cooled: bool | None) -> PerformanceMap:
    percent = 100.0 if any(each.load > 1.5 for each in points) else 1.0
    full: dict[tuple[float, float], _Point] = {}
    for each in points:
        if (
            _FULL <= each.load / percent <= 2 - _FULL
            and full.setdefault(each[:2], each)[3:5] != each[3:5]
        ):
            cause = f"it has the same temperatures as line {full[each[:2]].line}, and other values."
            fix = 'Remove one of them. Part loads need a column such as "Load (%)".'
            raise InputError(cause, fix, f"line {each.line}")
    _check_full_loads(sorted(each for each in full.values() if each.cooling))
    if not any(each.cooling for each in full.values()):
        raise InputError("the table has no capacity at full load.", "Add a row that has.")
    leaving, condenser = (np.unique(each) for each in zip(*full, strict=True))
    if max(len(leaving), len(condenser)) > _MOST_TEMPERATURES:
        fix = "Give a selection on a grid. To fit a chiller to its trend log, use twin calibrate."
        raise InputError(f"it has over {_MOST_TEMPERATURES} different temperatures.", fix)

    def mapped(rows: Array, columns: Array, values: Array) -> PerformanceMap:
        return PerformanceMap(name, water_cooled, rows, columns, *values[:, None, None])

    values = np.zeros((2, len(leaving), len(condenser), 1))
    for row, temp in enumerate(leaving):
        own = np.array(sorted(each for each in full.values() if each.leaving == temp))
        known = rating_of(
            mapped(leaving[row : row + 1], own[:, 1], own.T[3:5, None, :, None]), condenser, temp
        )
        values[:, row, :, 0] = np.vstack(
            [known.full_capacity, known.power(known.full_capacity, known.full_capacity)]
        )
    notes = []
    if filled := values[0].size - len(full):
        notes.append(f"{filled} of its {values[0].size} points are filled in from the others")
    if blank := sum(not each.cooling for each in full.values()):
        notes.append(f"it gives no capacity at {blank} of its points, so it cannot run there")
    parts = [each for each in points if each.load / percent < _FULL and each.cooling]
    inside = [
        each
        for each in parts
        if leaving[0] <= each.leaving <= leaving[-1]
        and condenser[0] <= each.condenser <= condenser[-1]
    ]
    if outside := len(parts) - len(inside):
        notes.append(
            f"{outside} of its part loads are not used, as no full load is at their temperatures"
        )
    if inside:
        values = _with_part_loads(mapped(leaving, condenser, values), np.array(inside))
    return replace(mapped(leaving, condenser, values), notes=tuple(notes))


def _check_full_loads(full: list[_Point]) -> None:
    """Refuse a full load that would flatter the chiller. They are in order of temperatures."""
    fix = "Check that row's values, and their units."
    for last, each in pairwise([*full[:1], *full]):
        if each.cooling * (each.condenser - each.leaving) > each.power * (each.leaving + 273.15):
            cause = f"its COP of {each.cooling / each.power:.3g} is above a Carnot cycle's."
            raise InputError(cause, fix, f"line {each.line}")
        is_warmer = last.leaving == each.leaving and last.condenser >= _WARM
        if is_warmer and (gain := each.cooling / last.cooling - 1) > _MOST_GAIN:
            cause = (
                f"it has {gain:.0%} more capacity than line {last.line}, with a warmer condenser."
            )
            raise InputError(cause, fix, f"line {each.line}")


def _with_part_loads(data: PerformanceMap, parts: Array) -> Array:
    """Each grid point takes the part loads of the nearest temperatures that have any."""
    rated = rating_of(data, parts[:, 1], parts[:, 0])
    capacity = rated.full_capacity[0]
    load, drawn = parts[:, 3] / capacity, parts[:, 4] / rated.power(capacity, capacity)[0]
    if (over := ~(load < 1.01)).any():
        cause = "this part load is above the capacity at full load."
        raise InputError(cause, "Correct it.", f"line {parts[over][0, 5]:.0f}")
    stages = np.unique([*np.minimum(load, 1.0).round(3), 1.0])
    values = np.stack([data.cooling[0, 0] * stages, data.power[0, 0] * np.ones(len(stages))])
    for row, column in np.ndindex(values.shape[1:3]):
        apart = np.hypot(parts[:, 0] - data.leaving[row], parts[:, 1] - data.condenser[column])
        own = np.flatnonzero((apart == apart.min()) & (load < 1))
        own = own[load[own].argsort()]
        values[1, row, column] *= np.interp(stages, [*load[own], 1.0], [*drawn[own], 1.0])
    return values
