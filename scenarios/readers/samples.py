"""Read one point's samples from its table, and put them in order of time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.base.errors import quoted
from scenarios.readers.cells import Rows
from scenarios.readers.flags import flagged
from scenarios.readers.instants import Timeline, instants
from scenarios.readers.layout import Channel
from scenarios.readers.series import Floats, Series
from scenarios.readers.values import read_values


class Samples(NamedTuple):
    channel: Channel
    series: Series
    rows: Rows  # where in the table each sample is

    def refuse(self, bad: np.ndarray, cause: str, fix: str) -> None:
        """Stop at the first of the `bad` samples, if there is one."""
        if bad.any():
            raise self.channel.table.error(self.rows[bad.argmax()], self.channel.column, cause, fix)


def read_samples(channel: Channel) -> Samples:
    """A point's series. The caller adds the file to the place of any error."""
    table, heading = channel.table, channel.heading
    pick = slice(None) if channel.rows is None else channel.rows
    units = None if channel.unit_column is None else table.columns[channel.unit_column].take(pick)
    read = read_values(table, channel.column, heading.unit, channel.rows, units)
    values, notes = read.values, read.notes
    for column in channel.flag_columns:
        bad, unknown = flagged(table.headings[column], table.columns[column].take(pick))
        name = quoted(table.headings[column].text)
        if count := int((bad & ~np.isnan(values)).sum()):
            values = np.where(bad, np.nan, values)
            notes.append(f"Values that {name} marks as bad were left out: {count:,} in all.")
        if unknown:
            some = ", ".join(quoted(flag, 20) for flag in unknown[:5])
            notes.append(f"Flags in {name} that are not understood were taken as good: {some}.")
    if table.unterminated and channel.column == len(table.columns) - 1 and channel.rows is None:
        values = _without_cut_value(channel, values, notes)

    unsampled = _unsampled(channel, read.empty, notes)
    timelines = {} if unsampled.any() else channel.clock.timelines
    if (key := id(channel.rows)) not in timelines:
        timelines[key] = _timeline(channel, np.flatnonzero(~unsampled), ~np.isnan(values))
    rows, time, repeats, on_grid = timelines[key]
    if len(rows) != len(values) or repeats or (np.diff(rows) != 1).any():
        values = values[rows]
    rows = rows if channel.rows is None else channel.rows[rows]
    if repeats:
        time, values, rows = _deduplicate_times(
            channel, time, values, rows, bool(read.states), notes
        )
    series = Series(
        heading.text if heading.unit_in_name else heading.name,
        read.unit,
        time,
        values,
        tuple(notes),
        read.states,
        read.coded,
        on_change=(bool(read.states) or not on_grid) and _changes_each_row(values),
        aliases=(heading.name, heading.text, *channel.aliases),
    )
    return Samples(channel, series, rows)


def _unsampled(channel: Channel, empty: np.ndarray, notes: list[str]) -> np.ndarray:
    """Empty cells that are no gap: beside a remark, or at times that belong to other points."""
    pick = slice(None) if channel.rows is None else channel.rows
    if not empty.any() or empty.all():
        return np.zeros(len(empty), bool)
    if empty.mean() > 0.4 and np.count_nonzero(np.diff(empty)) > (~empty).sum() >= 3:
        return empty
    remarked = np.zeros(len(empty), bool)
    for column in channel.remark_columns:
        filled = channel.table.columns[column].where(bool)[pick]
        remarked |= filled & (filled.mean() <= 0.5)  # one on every row says nothing of any
    if count := int((remarked & empty).sum()):
        notes.append(f"Rows with a remark and no value were skipped: {count:,} in all.")
    return remarked & empty


def _timeline(channel: Channel, rows: Rows, has_value: np.ndarray) -> Timeline:
    """Sort a channel's rows by time. `rows` are indices into the channel's own."""
    table, clock = channel.table, channel.clock
    in_table = rows if channel.rows is None else channel.rows[rows]
    timed = ~np.isnan(clock.times.seconds[in_table])
    rows, in_table = rows[timed], in_table[timed]
    time = np.round(instants(table, clock, in_table, has_value[rows]), 6)
    real = ~np.isnan(time)
    rows, in_table, time = rows[real], in_table[real], time[real]
    steps = np.diff(time)
    if (steps < 0).any():
        line = table.lines[in_table[int((steps < 0).argmax()) + 1]]
        where = f"; line {line} is one that was out of order" if channel.rows is None else ""
        if (steps <= 0).all():
            table.notes.append("The rows ran newest first, and were reversed.")
        else:
            table.notes.append(f"The rows were sorted by time{where}.")
        order = np.argsort(time, kind="stable")
        rows, time = rows[order], time[order]
        steps = np.diff(time)
    repeats, steps = bool((steps == 0).any()), steps[steps > 0]
    usual = np.median(steps) if len(steps) else 0.0
    on_grid = len(steps) < 5 or np.mean(np.abs(steps - usual) < 0.25 * usual) > 0.6
    return Timeline(rows, time, repeats, bool(on_grid))


def _changes_each_row(values: Floats) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 5 and bool(np.mean(np.diff(known) != 0) > 0.7)


def _deduplicate_times(
    channel: Channel, time: Floats, values: Floats, rows: Rows, is_state: bool, notes: list[str]
) -> tuple[Floats, Floats, Rows]:
    """One sample for each time. A value beats a blank; of two values, the later row is kept."""
    table, wanted = channel.table, channel.table.options.repeats
    rule = "last" if not wanted or (wanted == "mean" and is_state) else wanted
    starts = np.flatnonzero(np.diff(time, prepend=-np.inf))
    known, at = ~np.isnan(values), np.arange(len(time))
    first = np.minimum.reduceat(np.where(known, at, len(time)), starts)
    last = np.maximum.reduceat(np.where(known, at, -1), starts)
    first, last = (np.where(last < 0, starts, each) for each in (first, last))
    clash = np.fmax.reduceat(values, starts) > np.fmin.reduceat(values, starts)
    kept = first if rule == "first" else last
    chosen = values[kept]
    if rule == "mean":
        counts = np.maximum(np.add.reduceat(known, starts), 1)
        chosen = np.where(clash, np.add.reduceat(np.nan_to_num(values), starts) / counts, chosen)
    line = table.lines[rows[int((np.diff(time) == 0).argmax()) + 1]]
    dropped = f"Repeated rows were dropped: {len(time) - len(starts):,} in all, from line {line}."
    (table.notes if channel.rows is None else notes).append(dropped)
    if clash.any():
        earlier, later = (int(rows[each[clash.argmax()]]) for each in (first, last))
        fix = (
            "If the rows belong to different points, add a column that names them. If the times "
            "lost their seconds, give --repeats first, last or mean. If the clocks changed, give "
            "--timezone."
        )
        if table.options.in_scenario:
            fix = (
                "Give each row its own time: with seconds, and with a timezone if the clocks "
                "changed. For a step, put the two rows a second apart."
            )
        cause = f"is also the time on line {table.lines[earlier]}, which has a different value."
        error = table.error(later, channel.clock.times.column, cause, fix)
        lost = known & (values != np.repeat(chosen, np.diff(starts, append=len(time))))
        if not wanted and (
            clash.sum() > max(10, 0.2 * len(starts)) or 2 * lost.sum() >= known.sum()
        ):
            raise error
        note = f"Times with two or more different values: {clash.sum():,}, from {error.place}. "
        notes.append(table.tolerate_flaw(error, f"{note}The {rule} was kept."))
    return time[starts], chosen, rows[kept]


def _without_cut_value(channel: Channel, values: Floats, notes: list[str]) -> Floats:
    """A file cut inside its last number still parses, but as a tenth of the value or less."""
    above = values[-11:-1][~np.isnan(values[-11:-1])]
    if not above.size or above.min() < 5 or values[-1] >= above.min() / 5:
        return values
    # A short file was probably typed, and may well end on a drop to nothing.
    if len(values) <= 10:
        notes.append("The last value is low or absent and has no line ending: it may be cut short.")
        return values
    cause = "looks cut short: the file ends there, with no line ending."
    fix = "Delete the row, or add a line ending after it if it is right."
    note = "The last value looks cut short, and was left out."
    notes.append(channel.table.tolerate_flaw(channel.table.error(-1, -1, cause, fix), note))
    return np.append(values[:-1], np.nan)
