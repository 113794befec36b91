"""Turn tables whose times run across the page into ones whose times run down it."""

from __future__ import annotations

from collections.abc import Callable
from itertools import pairwise

from scenarios.readers.cells import Row
from scenarios.readers.dates import is_clock, is_dated
from scenarios.readers.unit_names import is_known

_FEW = 4


def runs_across(rows: list[Row]) -> int | None:
    """The index of a header that is mostly times, if there is one."""
    for index, (row, below) in enumerate(pairwise(rows[:30])):
        if (_mostly(row, is_dated) and not any(map(is_dated, below.cells[1:40]))) or (
            _mostly(row, is_clock) and any(map(is_dated, below.cells[:10]))
        ):
            return index
    return None


def turned(rows: list[Row], at: int) -> list[Row]:
    """A row for each time, from a row for each point or from a row for each day."""
    header, body = rows[at], rows[at + 1 :]
    dated = _mostly(header, is_dated)
    times = [i for i, cell in enumerate(header.cells) if (is_dated if dated else is_clock)(cell)]
    labels = range(times[0])
    if dated:
        names = [_heading(list(map(row.cell, labels))) for row in body]
        samples = ([row.cell(i) for row in (header, *body)] for i in times)
        return [Row(header.line, cells) for cells in (["time", *names], *samples)]
    clocks = {i: header.cells[i] for i in times}
    if clocks[times[-1]] in ("0:00", "00:00", "00:00:00"):
        clocks[times[-1]] = "24:00"  # each interval is named by its end
    return [
        *rows[:at],
        Row(header.line, [*map(header.cell, labels), "time", "value"]),
        *(
            Row(row.line, [*map(row.cell, labels), clock, row.cell(i)])
            for row in body
            for i, clock in clocks.items()
        ),
    ]


def _heading(labels: list[str]) -> str:
    name, *rest = labels or [""]
    return " ".join([name, *(f"[{cell}]" if is_known(cell) else cell for cell in rest)])


def _mostly(row: Row, test: Callable[[str], bool]) -> bool:
    cells = row.filled[:40]
    return sum(map(test, cells)) >= max(_FEW, 0.5 * len(cells))
