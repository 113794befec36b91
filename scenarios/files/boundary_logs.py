"""The trend logs that a source or a sink follows, as in `temp: {file: run.csv, column: inlet}`.

A log's first row is the start of the run. Its rows are joined by straight lines, and its last is
held.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, within
from plant.base.spec import REQUIRED, Spec, key, key_of
from plant.cooling.boundary import BoundarySpec
from scenarios.files.document import Node, validate
from scenarios.files.named_files import reading_named_log
from scenarios.readers.options import TrendOptions
from scenarios.readers.samples import read_samples
from scenarios.readers.text import file_version
from scenarios.readers.trace import missing_samples, select
from scenarios.readers.trends import open_log
from scenarios.readers.unit_names import unit_name
from scenarios.readers.values import conversion

_SCALES = {"_C": "degC", "_F": "degF"}


class LogSpec(Spec):
    """A column of a trend log, in place of a value."""

    file: str = key(REQUIRED, "The log.")
    column: str | None = key(None, "Its name, if the log has several.")
    unit: str | None = key(None, "Of the column, if the log states none.")
    timezone: str | None = key(None, "Of the log, if the clocks change within it.")


@dataclass(frozen=True, eq=False)
class BoundaryLog:
    """The `values` of one key of the entry at `section`, in the unit inside, against `time` [s]."""

    section: str
    key: str
    path: Path
    time: Array
    values: Array
    notes: tuple[str, ...]


def with_logs_read(entry: Node, section: str) -> tuple[Node, list[BoundaryLog]]:
    """A boundary's logs, and its keys with a design value in place of each.

    That is the highest of a flow, and the first of anything else.
    """
    keys, logs = dict(entry.section(section)), []
    for name, field in BoundarySpec.model_fields.items():
        if (node := keys.get(name)) and isinstance(node.value, dict):
            spec, file = validate(LogSpec, node, f"{section}.{name}", "."), node.nearest(["file"])
            with file.blamed(f"{section}.{name}"), reading_named_log(file):
                logs.append(
                    log := replace(
                        _read(file.path(), name, spec, file_version(file.path())), section=section
                    )
                )
            design = log.values.max() if name == "flow" else log.values[0]
            keys[name] = node.holding(f"{design:.12g} {key_of(field).dimension.base}")  # type: ignore[union-attr]
    return entry.holding(keys), logs


@lru_cache(maxsize=8)
def _read(path: Path, name: str, spec: LogSpec, _version: object) -> BoundaryLog:
    """Every case of a sweep names the same file."""
    declared = key_of(BoundarySpec.model_fields[name])
    assert declared and declared.dimension
    dimension = declared.dimension
    options = TrendOptions(spec.timezone, in_scenario=True, elapsed_only=True)
    channels, notes = open_log(path, options)
    with within(str(path)):
        channel, *others = select(channels, spec.column)
        if others:
            raise InputError(f"{1 + len(others)} columns match {quoted(spec.column)}.", "Name one.")
    with within(channel.table.sheet.place):
        samples = read_samples(channel)
        series, known = samples.series, ~missing_samples(samples)
        # A lone C or F is too little for the readers, but this is known to be a temperature.
        scale = _SCALES.get(series.name[-2:], "") * (name == "temp")
        unit = series.unit or unit_name(spec.unit or scale)
        if not (line := conversion(unit, dimension.si)):
            cause = f"is in {quoted(unit)}" if unit else "states no unit"
            fix = f'Give it in a unit such as {dimension.si}. If it states none, add "unit: ...".'
            raise InputError(f"{quoted(series.name)} {cause}.", fix)
        values = units.from_shown(series.values * line[0] + line[1], dimension)
        low, high = (units.parse(each, dimension) for each in (declared.low, declared.high))
        cause = f"is not from {declared.low} to {declared.high}."
        fix = f"It was read in {unit}. Correct the unit, or empty the cell."
        samples.refuse((values < low) | (values > high), cause, fix)
    notes += [*channel.table.notes, *series.notes]
    if not known.all():
        notes.append(f"Missing values were bridged from their neighbours: {(~known).sum()} in all.")
    time = np.round(series.time[known] - series.time[0], 6)
    return BoundaryLog(
        "", name, path, time, values[known], tuple(f"{path.name}: {n}" for n in notes)
    )
