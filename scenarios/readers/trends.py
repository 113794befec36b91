"""Read the trend logs that building systems export."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from scenarios.readers.numbers import parse_numbers
from scenarios.readers.options import TrendOptions
from scenarios.readers.series import Series
from scenarios.readers.table import find_table
from scenarios.readers.text import read_text
from scenarios.readers.times import parse_times, time_columns
from scenarios.readers.unit_names import unit_name

__all__ = ["Series", "TrendOptions", "Trends", "read_trends"]


@dataclass(frozen=True, eq=False)
class Trends:
    """The points of one or more logs, by name.

    Times are seconds: since 1970 in UTC, since 1970 on a local clock whose zone is not known, or
    since the log began.
    """

    columns: dict[str, Series]
    clock: Literal["utc", "local", "elapsed"]
    notes: tuple[str, ...]  # what was inferred or dropped, each with its file


def read_trends(paths: Sequence[Path], options: TrendOptions) -> Trends:
    """Read logs, and join those that continue the same point."""
    columns: dict[str, Series] = {}
    dated = False
    for path in paths:
        table = find_table(read_text(path, 50_000_000))
        clock = time_columns(table)
        time, _ = parse_times(table, clock)
        dated = time[0] > 1e10
        time -= 719163 * 86400 * dated
        for index, heading in enumerate(table.headings):
            if index in clock:
                continue
            times, values = time, parse_numbers(table, index).values
            if earlier := columns.get(heading.name):
                times, values = np.append(earlier.time, times), np.append(earlier.values, values)
            times, rows = np.unique(times, return_index=True)
            unit = unit_name(heading.unit)
            columns[heading.name] = Series(heading.name, unit, times, values[rows])
    return Trends(columns, "local" if dated else "elapsed", ())
