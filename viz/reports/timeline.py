"""The log as a report shows it, with runs of the same thing folded into one row."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from plant.base.log import Entry
from plant.base.wording import System, restate, show
from scenarios.results.outcome import Outcome
from scenarios.results.verdict import NOUNS

MOST_ROWS = 300
# Entries for the same kind of equipment and action are folded if they come this close [s].
_FOLD_WITHIN = 60.0


@dataclass
class Row:
    """`reason` is that of the first entry."""

    first: float
    last: float
    source: str
    equipment: list[str]
    units: int
    action: str
    reason: str


def timeline(outcome: Outcome, system: System) -> list[Row]:
    """Events, what the equipment and the controllers did, and the limits crossed."""
    rows: list[Row] = []
    latest: dict[tuple[str, ...], Row] = {}
    for entry in sorted((*outcome.log, *_crossings(outcome)), key=lambda entry: entry.time):
        kind = entry.equipment.partition(".")[2].rstrip("0123456789")
        row = latest.get((entry.source, kind, entry.action))
        if row and entry.time - row.last <= _FOLD_WITHIN and entry.equipment not in row.equipment:
            row.last, row.units = entry.time, row.units + entry.units
            row.equipment.append(entry.equipment)
            continue
        words = (restate(text, system) for text in (entry.action, entry.reason))
        rows.append(
            Row(entry.time, entry.time, entry.source, [entry.equipment], entry.units, *words)
        )
        latest[entry.source, kind, entry.action] = rows[-1]
    return rows


def _crossings(outcome: Outcome) -> Iterator[Entry]:
    for limit in outcome.limits:
        if limit.crossed_s is not None:
            action = f"{NOUNS[limit.name]} passed {show(limit.limit, limit.dimension)}"
            yield Entry(
                0, limit.crossed_s, "limit", limit.crossed_by.rpartition(".")[0], action, ""
            )
