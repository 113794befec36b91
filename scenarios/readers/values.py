"""Read a column of cells as numbers or states, with one unit."""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.errors import InputError, quoted
from scenarios.readers.cells import (
    EITHER_WAY,
    Cells,
    Rows,
    infer_decimal_mark,
    number_of,
    split_number,
)
from scenarios.readers.flags import ON_OFF, is_failure, without_flags
from scenarios.readers.series import Floats
from scenarios.readers.table import Table
from scenarios.readers.unit_names import is_known, unit_name

MAX_STATES = 40
_KINDS = (units.POWER, units.TEMPERATURE, units.FLOW, units.PRESSURE, units.TIME)


class Values(NamedTuple):
    values: Floats  # NaN where there is none
    unit: str
    empty: np.ndarray  # rows with nothing in them, unlike those with a bad value
    notes: list[str]
    states: dict[str, float]
    coded: bool = False


class _Column(NamedTuple):
    """Some rows of a column, for messages about them."""

    table: Table
    position: int
    cells: Cells
    rows: Rows | None

    def error(self, where: np.ndarray, cause: str, fix: str) -> InputError:
        row = int(where.argmax())
        return self.table.error(
            row if self.rows is None else self.rows[row], self.position, cause, fix
        )

    def dropped(self, where: np.ndarray, cause: str, fix: str, what: str) -> str:
        error, example = self.error(where, cause, fix), quoted(self.cells[int(where.argmax())], 30)
        note = f"{what} were left out: {where.sum():,} in all, from {error.place} ({example})."
        return self.table.tolerate_flaw(error, note)


def conversion(source: str, target: str) -> tuple[float, float] | None:
    """The scale and offset from one unit to another, if they measure the same thing."""
    for kind in _KINDS if is_known(source) and is_known(target) else ():
        try:
            units.parse(f"1 {source}", kind), units.parse(f"1 {target}", kind)
        except InputError:
            continue
        zero, many = (units.convert(x, kind, source, target) for x in (0.0, 1e3))
        return (many - zero) / 1e3, zero
    return None


def read_values(
    table: Table, index: int, unit: str, rows: Rows | None = None, unit_cells: Cells | None = None
) -> Values:
    """A column, or some of its rows. `unit` is its heading's, and `unit_cells` each row's."""
    cells = table.columns[index] if rows is None else table.columns[index].take(rows)
    column = _Column(table, index, cells, rows)
    if cells.numbers is not None and cells.texts == [""] and unit_cells is None:
        return Values(cells.numbers, unit, np.isnan(cells.numbers), [], {})
    texts, bad = zip(*map(without_flags, cells.texts), strict=True)
    digits, written = zip(*map(split_number, texts), strict=True)
    plain = np.zeros(len(cells), bool) if cells.numbers is None else ~np.isnan(cells.numbers)

    def rows_of(marks: object) -> np.ndarray:
        return np.array(marks, bool)[cells.codes] & ~plain

    mark, notes = _decimal_mark(column, digits)
    numbers = [number_of(text, mark) if text else None for text in digits]
    values = np.array(numbers, float)[cells.codes]
    if cells.numbers is not None:
        values[plain] = cells.numbers[plain]
    empty = rows_of([text is None and not flag for text, flag in zip(digits, bad, strict=True)])
    words = rows_of([d == "" and not is_failure(t) for d, t in zip(digits, texts, strict=True)])
    states, coded = _states(column, texts, words, values)
    if states:
        values[words] = np.array([states.get(text, math.nan) for text in texts])[cells.codes][words]
    if coded:
        values[~words] = np.nan
    flagged = rows_of(bad)
    if (unread := np.isnan(values) & ~empty & ~flagged).any():
        other, first = "," if mark == "." else ".", digits[cells.codes[unread.argmax()]]
        if first and number_of(first, other) is not None:
            cause = f'does not have "{mark}" as its decimal mark, as other cells do.'
            fix = "Write every number in the same way."
            if 10 * unread.sum() > len(cells):
                raise column.error(unread, cause, fix)
        else:
            cause, fix = "is not a number.", "Correct it, or empty the cell."
        notes.append(column.dropped(unread, cause, fix, "Cells that are not numbers"))
    if flagged.any():
        values[flagged] = np.nan
        notes.append(f"Values that are flagged as bad were left out: {flagged.sum():,} in all.")
    stated = Cells(list(written), cells.codes) if any(written) else unit_cells
    if stated is not None and not states:
        unit = _one_unit(column, values, stated, unit, notes)
    return Values(values, unit, empty, notes, states, coded)


def _states(
    column: _Column, texts: tuple[str, ...], words: np.ndarray, values: Floats
) -> tuple[dict[str, float], bool]:
    """The value of each word, if the column holds states; and whether those only number them."""
    found = [texts[code] for code in np.unique(column.cells.codes[words]).tolist()]
    numbers = values[~np.isnan(values)]
    known = all(word.lower() in ON_OFF for word in found)
    if found and known and np.isin(numbers, (0, 1)).all():
        return {word: ON_OFF[word.lower()] for word in found}, False
    if words.sum() <= 10 * len(numbers) or len(found) > MAX_STATES:
        return {}, False
    order = sorted({word.lower() for word in found})
    return {word: float(order.index(word.lower())) for word in found}, True


def _one_unit(column: _Column, values: Floats, stated: Cells, unit: str, notes: list[str]) -> str:
    """Bring values to the unit that most of them have, which is returned."""
    present = ~np.isnan(values)
    names = [unit_name(text) or unit for text in stated.texts]
    counts: Counter[str] = Counter()
    for name, count in zip(names, np.bincount(stated.codes[present]).tolist(), strict=False):
        counts[name] += count
    counts = +counts
    known = [name for name, _ in counts.most_common() if is_known(name)]
    chosen = next(iter(known), counts.most_common(1)[0][0] if counts else unit)
    for name in sorted(counts.keys() - {chosen}):
        where = present & np.array([each == name for each in names])[stated.codes]
        if line := conversion(name, chosen):
            values[where] = values[where] * line[0] + line[1]
            if not column.table.options.in_scenario:
                notes.append(f"Values in {name} were converted to {chosen}: {where.sum():,}.")
            continue
        cause = f"does not have the unit of the rest, which is {chosen or 'none'}."
        fix = "State one unit, in the header."
        if name:
            notes.append(column.dropped(where, cause, fix, "Values in another unit"))
            values[where] = np.nan
        else:
            note = f"Values with no unit were taken to be in {chosen}: {where.sum():,} in all."
            notes.append(column.table.tolerate_flaw(column.error(where, cause, fix), note))
    if unit and chosen != unit:
        notes.append(f"The heading says {unit}, but the cells say {chosen}, which was used.")
    return chosen


def _decimal_mark(column: _Column, digits: tuple[str | None, ...]) -> tuple[str, list[str]]:
    """The column's decimal mark, and a note if it rests on custom rather than on evidence."""
    table, cells = column.table, column.cells
    if cells.numbers is not None:
        return cells.mark, []
    # By a vote, so that one cell that was typed in by hand does not decide for the rest.
    spread = digits[:: len(digits) // 50 + 1]
    votes = Counter(filter(None, (infer_decimal_mark([text]) for text in spread)))
    if mark := (votes.most_common(1)[0][0] if votes else infer_decimal_mark(digits)):
        return mark, []
    doubtful = [bool(text and EITHER_WAY.fullmatch(text)) for text in digits]
    if not any(doubtful):
        return ".", []
    if table.options.decimal:
        return {"point": ".", "comma": ","}[table.options.decimal], []
    text = str(digits[doubtful.index(True)])
    if table.mark:
        if table.mark in text or table.options.in_scenario:
            return table.mark, []
        return table.mark, [f'Numbers such as "{text}" were read as thousands.']
    if "." in text and table.separator != ";":
        note = f'Numbers such as "{text}" were read as having a decimal point.'
        return ".", [] if table.separator == "," else [note]
    whole, decimal = text.replace(".", "").replace(",", ""), text.replace(",", ".")
    fix = "Give the decimal mark: --decimal point, or --decimal comma."
    if table.options.in_scenario:
        fix = f'Save numbers without thousands separators, or write "{text}0" if it has decimals.'
    cause = f"could be {whole} or {decimal}, and no other cell shows which."
    raise column.error(np.array(doubtful)[cells.codes], cause, fix)
