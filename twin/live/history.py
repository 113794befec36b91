"""The history of every point, in SQLite, written and read on a thread of its own.

A row holds one block's values (all the racks' inlet temperatures, say) as little-endian float32,
compressed with zlib if that is shorter. It is written only if one of them has changed. Each sample
belongs to the coarsest tier whose period it opens, and is kept as long as that tier. Times are
simulated seconds.

Age is counted in the minutes, quarter hours or days that have samples, not read from the clock. So
a clock that jumps ahead, or a long stop, makes nothing old.

A note is compressed JSON with a time and a kind. Those of the `_LASTING` kinds stay, and the rest
are kept as long as the finest tier.

The thread is given finished rows, and stores many in one statement. Each call into SQLite costs it
a wait for the interpreter, so with a call for each row it would fall behind a fast clock.
"""

from __future__ import annotations

import asyncio
import json
import math
import sqlite3
import zlib
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import INSTANT, Array
from plant.points.point_list import Block
from scenarios.readers.black_box import unpacked
from twin.live.database import connect
from twin.live.directory import Directory

_DAY = 86400.0
# The period of each tier, and how long it is kept. The last is complete, and is what lets the
# one before it drop its oldest rows.
TIERS = ((1.0, 3600.0), (60.0, 2 * _DAY), (900.0, 90 * _DAY), (_DAY, 90 * _DAY))
# How long each tier is kept, and the unit in which that is counted: the next tier's period.
_AGES = [(kept, unit) for (_, kept), (unit, _) in zip(TIERS, (*TIERS[1:], TIERS[-1]), strict=True)]
MOST_TIMES, _MOST_ROWS_READ = 2000, 50_000
_MOST_WAITING_VALUES, _ROWS_AT_ONCE, _WORTH_COMPRESSING = 50e6, 5000, 256

_SCHEMA = """
CREATE TABLE series (id INTEGER PRIMARY KEY, key TEXT UNIQUE);
CREATE TABLE samples (series INTEGER, time REAL, tier INTEGER, data BLOB, UNIQUE (series, time));
CREATE INDEX by_age ON samples (tier, time);
"""
_NOTES = """CREATE TABLE IF NOT EXISTS notes
    (id INTEGER PRIMARY KEY AUTOINCREMENT, time REAL, kind TEXT, body BLOB)"""
_LASTING, _MOST_WAITING_NOTES = ("began", "measured"), 10_000
# Each copies what is in force at :start, and all that follows.
_COPY_SAMPLES = """INSERT OR IGNORE INTO copy.samples SELECT * FROM main.samples
    WHERE series = :of AND time >= coalesce(
        (SELECT max(time) FROM main.samples WHERE series = :of AND time <= :start), :start)"""
_COPY_NOTES = """INSERT OR IGNORE INTO copy.notes SELECT * FROM main.notes
    WHERE kind = :of AND time >= coalesce(
        (SELECT max(time) FROM main.notes WHERE kind = :of AND time < :start), :start)"""


class _Sample(NamedTuple):
    """Unless it is `whole`, it means nothing without the samples before it."""

    time: float
    tier: int
    whole: bool
    rows: list[tuple[int, float, int, bytes]]


class History:
    """`fault` says why it cannot be written. `dropped` counts the samples that were lost.

    Other programs may read one that is `shared`.
    """

    def __init__(self, path: Path | None, directory: Directory, shared: bool = False) -> None:
        self._db, self._directory = connect(path, _SCHEMA, _NOTES, shared), directory
        self._notes: deque[tuple[float, str, bytes]] = deque()
        query = "SELECT kind, body, max(id) FROM notes GROUP BY kind"
        self._noted = {kind: body for kind, body, _ in self._db.execute(query)}
        self._thread = ThreadPoolExecutor(1, "history")
        self._waiting: deque[_Sample] = deque()
        self._reading = asyncio.Lock()
        self._series: dict[str, int] = dict(self._db.execute("SELECT key, id FROM series"))
        self._new = [key for key in directory.blocks if key not in self._series]
        self._series |= {key: i for i, key in enumerate(self._new, len(self._series) + 1)}
        # The clock changes at every sample, so its rows say when there was one.
        self._clock = self._series["clock.time"]
        last = self._db.execute("SELECT max(time) FROM samples WHERE series = ?", (self._clock,))
        self.end: float = -math.inf if (end := last.fetchone()[0]) is None else end
        # The last sample of each tier or a coarser one.
        self._last: dict[int, Array] = {}
        self._blocks = [(self._series[k], directory.span(b)) for k, b in directory.blocks.items()]
        self.fault, self.dropped, self._closed = "", 0, False
        # For each tier, when each of the periods began that it still keeps.
        self._periods = [deque[float](maxlen=round(kept / unit) + 1) for kept, unit in _AGES]
        query = "SELECT time, tier FROM samples WHERE series = ? AND tier > 0 ORDER BY time"
        for time, tier in self._db.execute(query, (self._clock,)):
            self._count_periods(time, tier)

    def add(self, now: float, values: Array) -> None:
        """Take a sample, if one is due. It never waits for the disk."""
        if (tier := _tier(self.end, now)) < 0:
            return
        self.end = now
        overflows = len(self._waiting) * values.size > _MOST_WAITING_VALUES
        if self.fault or overflows or tier == len(TIERS) - 1:
            self._last = {}
        if overflows:
            self.dropped += 1
            return
        bits, starts = values.astype("<f4").view("<u4"), self._directory.starts
        changed = np.zeros(len(starts), bool)
        for finer in range(tier + 1):
            last, self._last[finer] = self._last.get(finer), bits
            changed |= last is None or np.logical_or.reduceat(bits != last, starts)
        rows = [
            (series, now, tier, _packed(bits[span].tobytes()))
            for (series, span), differs in zip(self._blocks, changed.tolist(), strict=True)
            if differs or series == self._clock
        ]
        self._waiting.append(_Sample(now, tier, bool(changed.all()), rows))
        self._thread.submit(self._write)

    def note(self, time: float, kind: str, body: Any) -> None:
        """Keep some JSON, unless it is the same as the last of its kind."""
        packed = zlib.compress(json.dumps(body).encode())
        has_room = kind in _LASTING or len(self._notes) < _MOST_WAITING_NOTES
        if has_room and packed != self._noted.get(kind):
            self._noted[kind] = packed
            self._notes.append((time, kind, packed))
            self._thread.submit(self._write)

    def last_note(self, kind: str) -> Any:
        """The body of the last note of a kind, or None."""
        return json.loads(zlib.decompress(self._noted[kind])) if kind in self._noted else None

    def after_writing(self, job: Callable[[], object]) -> Future[object]:
        """Run a job on the thread, once all that has been added is stored."""
        return self._thread.submit(job)

    def copy(self, path: Path, start: float, keys: Iterable[str]) -> None:
        """Bring another history up to date with some blocks and the notes, from `start` on.

        Call it from `after_writing`.
        """
        with closing(connect(path, _SCHEMA, _NOTES, shared=True)) as copy:
            query = "SELECT max(time) FROM samples WHERE series = ?"
            (reached,) = copy.execute(query, (self._clock,)).fetchone()
        query = "SELECT min(time) FROM samples WHERE series = ? AND time >= ?"
        (first,) = self._db.execute(query, (self._clock, start)).fetchone()
        if first is None:
            return
        since, numbers = max(first, reached or first), {self._clock, *map(self._series.get, keys)}
        self._db.execute("ATTACH ? AS copy", (str(path),))
        try:
            with self._db:
                self._db.execute("INSERT OR IGNORE INTO copy.series SELECT * FROM main.series")
                self._db.executemany(_COPY_SAMPLES, ({"of": n, "start": since} for n in numbers))
                self._db.executemany(
                    _COPY_NOTES, ({"of": k, "start": first} for k in [*self._noted])
                )
        finally:
            self._db.execute("DETACH copy")

    def _write(self) -> None:
        batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
        while self.fault and batch and not batch[0].whole:
            self.dropped += bool(batch.pop(0))
        if not (batch or self._notes):
            return
        notes = [self._notes[at] for at in range(len(self._notes))]
        try:
            with self._db:
                named = [(self._series[key], key) for key in self._new]
                self._db.executemany("INSERT INTO series VALUES (?, ?)", named)
                self._db.executemany("INSERT INTO notes VALUES (NULL, ?, ?, ?)", notes)
                self._insert([row for sample in batch for row in sample.rows])
                for sample in batch:
                    self._count_periods(sample.time, sample.tier)
                if any(sample.tier for sample in batch):
                    self._thin()
        except sqlite3.Error as error:
            self.fault, self.dropped = str(error), self.dropped + len(batch)
        else:
            self.fault, self._new = self.fault * (not batch), []
            for _ in notes:
                self._notes.popleft()

    def _insert(self, rows: list[tuple[int, float, int, bytes]]) -> None:
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[first : first + _ROWS_AT_ONCE]
            marks = ",".join(["(?,?,?,?)"] * len(some))
            self._db.execute(f"INSERT INTO samples VALUES {marks}", [v for r in some for v in r])

    def _count_periods(self, time: float, tier: int) -> None:
        for periods, (_, unit) in zip(self._periods, _AGES, strict=True):
            if TIERS[tier][0] >= unit:
                periods.append((time + INSTANT) // unit * unit)

    def _thin(self) -> None:
        for tier, periods in enumerate(self._periods):
            if len(periods) == periods.maxlen:
                until = periods[0] - INSTANT
                self._db.execute("DELETE FROM samples WHERE tier = ? AND time < ?", (tier, until))
                if not tier:
                    # The last of the log says how far that has been copied.
                    query = """DELETE FROM notes WHERE time < ? AND kind NOT IN (?, ?)
                        AND id IS NOT (SELECT max(id) FROM notes WHERE kind = 'log')"""
                    self._db.execute(query, (until, *_LASTING))

    async def read(
        self, slots: Array, start: float, end: float, step: float
    ) -> tuple[Array, Array]:
        """The times of samples at least `step` apart, and their values as (slot, time).

        The step is lengthened if the answer would otherwise be too large.
        """
        async with self._reading:  # one at a time, so that samples are written in between
            if self._closed:
                return np.zeros(0), np.zeros((len(slots), 0))
            return await asyncio.wrap_future(
                self._thread.submit(self._read, slots, start, end, step)
            )

    def _read(self, slots: Array, start: float, end: float, step: float) -> tuple[Array, Array]:
        blocks: dict[Block, list[int]] = {}
        for index, slot in enumerate(slots.tolist()):
            blocks.setdefault(self._directory.block(slot), []).append(index)
        times = self._times(self._clock, start, end)
        times = times[times >= start]
        if times.size:
            most = min(MOST_TIMES, _MOST_ROWS_READ // max(len(blocks), 1))
            step = max(step, (times[-1] - times[0]) / (most - 2), INSTANT)
            times = times[np.unique((times + INSTANT / 2) // step, return_index=True)[1]]
        values = np.full((len(slots), len(times)), np.nan)
        for block, indices in blocks.items() if times.size else ():
            series, units = self._series[block.key], slots[indices] - block.start
            stored = self._times(series, start, end)
            latest = np.searchsorted(stored, times, "right") - 1
            rows = np.unique(latest[latest >= 0]).tolist()
            for row, data in zip(rows, self._data(series, stored[rows].tolist()), strict=True):
                sample = unpacked(data, block.units.size)[units, None]
                values[indices, latest.searchsorted(row) : latest.searchsorted(row + 1)] = sample
        return times, values

    def _data(self, series: int, times: list[float]) -> list[bytes]:
        """A series' rows at these times."""
        marks = ",".join("?" * len(times))
        query = f"SELECT data FROM samples WHERE series = ? AND time IN ({marks}) ORDER BY time"
        return [data for (data,) in self._db.execute(query, (series, *times))]

    def _times(self, series: int, start: float, end: float) -> Array:
        """Those of a series' rows in a period, from the one that is in force at its start."""
        query = """SELECT time FROM samples WHERE series = :series AND time <= :end AND time >=
            coalesce((SELECT max(time) FROM samples WHERE series = :series AND time <= :start), 0)
            ORDER BY time"""
        rows = self._db.execute(query, {"series": series, "start": start, "end": end})
        return np.array([time for (time,) in rows], float)

    def close(self) -> None:
        """Write what is waiting."""
        self._closed = True
        self._thread.shutdown()
        self._db.close()


def _packed(raw: bytes) -> bytes:
    return raw if len(raw) < _WORTH_COMPRESSING else min(raw, zlib.compress(raw, 1), key=len)


def _tier(last: float, now: float) -> int:
    """The coarsest tier in which `now` is in a later period than `last`, or −1 if there is none."""
    if last == -math.inf:
        return len(TIERS) - 1
    return sum((now + INSTANT) // period > (last + INSTANT) // period for period, _ in TIERS) - 1
