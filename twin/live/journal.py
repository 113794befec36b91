"""What has been done to a live plant, and what it did: inputs, log, alarms and audit trail.

It is committed before anything is shown, so whatever a client has seen survives a crash. While the
disk is full, rows wait in memory, and the oldest are dropped once there are too many.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from plant.base.log import Entry
from twin.live.access import Origin
from twin.live.annunciator import Standing
from twin.live.database import connect

# Rows that are kept. Refusals are counted apart, so that a flood of them pushes out no write.
KEPT = {"log": 200_000, "audit": 2_000_000, "refused": 100_000}
_MOST_WAITING, _RETRY = 100_000, 2.0

_AUDIT = "wall REAL, time REAL, protocol TEXT, source TEXT, action TEXT, target TEXT, detail TEXT"
_SCHEMA = f"""
CREATE TABLE clock (id INTEGER PRIMARY KEY, time REAL);
CREATE TABLE inputs (id INTEGER PRIMARY KEY, time REAL, body TEXT);
CREATE TABLE log (id INTEGER PRIMARY KEY, time REAL, source TEXT, equipment TEXT, action TEXT,
    reason TEXT, units INTEGER, alarm INTEGER);
CREATE TABLE alarms (point TEXT PRIMARY KEY, since REAL, active INTEGER, acknowledged INTEGER);
CREATE TABLE audit (id INTEGER PRIMARY KEY, {_AUDIT});
CREATE TABLE refused (id INTEGER PRIMARY KEY, {_AUDIT});
"""
# An older journal gains these when it is opened: the rest of the units that a row of the log stands
# for, and the names and notes that go with the rows of three other tables; and causes.
_ADDED = """
CREATE TABLE IF NOT EXISTS others (id INTEGER PRIMARY KEY, names TEXT);
CREATE TABLE IF NOT EXISTS audit_by (id INTEGER PRIMARY KEY, name TEXT, note TEXT);
CREATE TABLE IF NOT EXISTS refused_by (id INTEGER PRIMARY KEY, name TEXT, note TEXT);
CREATE TABLE IF NOT EXISTS alarms_by (point TEXT PRIMARY KEY, name TEXT, note TEXT);
CREATE TABLE IF NOT EXISTS causes (point TEXT PRIMARY KEY, since REAL, causes TEXT);
"""
_BESIDE = {"log": "others", "audit": "audit_by", "refused": "refused_by"}
_SIGNATURE = "coalesce(name, ''), coalesce(note, '')"
_LOG_COLUMNS = ("id", "time", "source", "equipment", "action", "reason", "count", "alarm")
_AUDIT_COLUMNS = (
    *("id", "at", "time", "protocol", "source"),
    *("action", "target", "detail", "name", "note"),
)


def _logged(row: tuple[Any, ...]) -> dict[str, Any]:
    return dict(zip(_LOG_COLUMNS, (*row[:-1], bool(row[-1])), strict=True))


class Journal:
    """`fault` says why it cannot be written, and is empty when it can."""

    def __init__(self, path: Path | None, flushed: bool = True) -> None:
        """One that is not `flushed` never waits for the disk, but a power cut may damage it."""
        self._db = connect(path, _SCHEMA, _ADDED, flushed=flushed)
        self._waiting: deque[tuple[str, tuple[Any, ...]]] = deque(maxlen=_MOST_WAITING)
        self.last = {
            table: self._db.execute(f"SELECT coalesce(max(id), 0) FROM {table}").fetchone()[0]
            for table in ("inputs", *KEPT)
        }
        self.reached: float = self._db.execute("SELECT total(time) FROM clock").fetchone()[0]
        self._recent: deque[tuple[Any, ...]] = deque(maxlen=1000)
        self.fault, self._retry_at = "", 0.0

    def _insert(self, table: str, *values: Any) -> tuple[Any, ...]:
        self.last[table] += 1
        row = (self.last[table], *values)
        self._waiting.append((f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row))
        if table in KEPT and row[0] % 100 == 0:
            for each in (table, _BESIDE[table]):
                self._waiting.append((f"DELETE FROM {each} WHERE id <= ?", (row[0] - KEPT[table],)))
        return row

    def add_input(self, now: float, given: Mapping[str, Any]) -> None:
        """Keep an input until a saved state includes it."""
        self._insert("inputs", now, json.dumps(given))

    def inputs_after(self, number: int) -> list[tuple[float, dict[str, Any]]]:
        """The inputs that a state saved after input `number` does not include."""
        self.last["inputs"] = max(self.last["inputs"], number)
        rows = self._db.execute("SELECT time, body FROM inputs WHERE id > ? ORDER BY id", (number,))
        return [(at, json.loads(body)) for at, body in rows]

    def drop_inputs(self, number: int) -> None:
        """Forget those up to this one."""
        self._waiting.append(("DELETE FROM inputs WHERE id <= ?", (number,)))

    def add_log(self, entries: Iterable[Entry]) -> None:
        """Keep what happened."""
        for e in entries:
            row = (e.time, e.source, e.equipment, e.action, e.reason, e.units, e.is_alarm)
            self._recent.append(self._insert("log", *row))
            if e.others:
                self._waiting.append(
                    ("REPLACE INTO others VALUES (?,?)", (self.last["log"], e.others))
                )

    def log(self, after: int | None, limit: int) -> list[dict[str, Any]]:
        """The first entries after a number, or without one the last, oldest first."""
        after = self.last["log"] - limit if after is None else after
        rows = [row for row in self._recent if row[0] > after]
        if after < self.last["log"] and (not rows or rows[0][0] > after + 1):
            stored = self._db.execute(
                "SELECT * FROM log WHERE id > ? ORDER BY id LIMIT ?", (after, limit)
            ).fetchall()
            rows = stored + [row for row in rows if not stored or row[0] > stored[-1][0]]
        return list(map(_logged, rows[:limit]))

    def log_about(self, names: Iterable[str], after: int, limit: int) -> list[dict[str, Any]]:
        """The last entries after a number that are about any of these units, or their points."""
        words = [f" {name}{end}" for name in names for end in " ."]
        named = " OR ".join(["instr(named, ?)"] * len(words))
        query = f"""SELECT log.*, ' ' || equipment || ' ' || coalesce(names, '') || ' ' AS named
            FROM log LEFT JOIN others USING (id)
            WHERE id > ? AND ({named}) ORDER BY id DESC LIMIT ?"""
        rows = self._db.execute(query, (after, *words, limit)).fetchall()
        return [_logged(row[:-1]) for row in reversed(rows)]

    def add_audit(
        self, now: float, origin: Origin, words: tuple[str, str, str], refused: bool
    ) -> None:
        """Keep who asked for what. `words` are the action, its target and the rest."""
        text = (each[:500].encode(errors="replace").decode() for each in (*origin[:2], *words))
        table = "refused" if refused else "audit"
        number, *_ = self._insert(table, time.time(), now, *text)
        if origin.name or origin.note:
            signed = number, origin.name, origin.note
            self._waiting.append((f"REPLACE INTO {table}_by VALUES (?,?,?)", signed))

    def audit(self, after: int | None, limit: int, refused: bool) -> list[dict[str, Any]]:
        """As `log`, for what was done or else for what was refused."""
        table = "refused" if refused else "audit"
        query = f"""SELECT {table}.*, {_SIGNATURE} FROM {table} LEFT JOIN {table}_by USING (id)
            WHERE id > ? ORDER BY id LIMIT ?"""
        after = self.last[table] - limit if after is None else after
        rows = self._db.execute(query, (after, limit)).fetchall()
        dated = ((r[0], datetime.fromtimestamp(r[1], UTC).isoformat(), *r[2:]) for r in rows)
        return [dict(zip(_AUDIT_COLUMNS, row, strict=True)) for row in dated]

    def latest(self, action: str, target: str) -> list[tuple[str, str, str, str]]:
        """Each source's last audit entry, at each priority, for each target that matches a glob.

        Each is a protocol, a source, a target and a detail, and the oldest is first.
        """
        query = """SELECT protocol, source, target, detail, max(id) FROM audit
            WHERE action = ? AND target GLOB ?
            GROUP BY 1, 2, 3, substr(detail, instr(detail, ' at priority ')) ORDER BY 5"""
        return [row[:4] for row in self._db.execute(query, (action, target))]

    def writes(self, target: str) -> Iterator[tuple[str, str, str, str]]:
        """As `latest`, but every write, and the newest first."""
        query = """SELECT protocol, source, target, detail FROM audit
            WHERE action = 'write' AND target GLOB ? ORDER BY id DESC"""
        with closing(self._db.execute(query, (target,))) as rows:
            yield from rows

    def put_alarm(self, point: str, standing: Standing | None) -> None:
        """Keep an alarm's place on the list, or that it has left."""
        if standing:
            self._waiting.append(("REPLACE INTO alarms VALUES (?,?,?,?)", (point, *standing[:3])))
        else:
            self._waiting.append(("DELETE FROM alarms WHERE point = ?", (point,)))
        if standing and standing.acknowledged:
            self._waiting.append(("REPLACE INTO alarms_by VALUES (?,?,?)", (point, *standing[3:5])))
        if standing and standing.causes:
            row = point, standing.since, json.dumps(standing.causes)
            self._waiting.append(("REPLACE INTO causes VALUES (?,?,?)", row))

    def alarms(self) -> dict[str, Standing]:
        """The list as it was last committed, with the alarms that were suppressed."""
        query = f"""SELECT alarms.*, {_SIGNATURE}, coalesce(causes, '[]') FROM alarms
            LEFT JOIN alarms_by USING (point) LEFT JOIN causes USING (point, since)"""
        return {
            point: Standing(
                since, bool(on), bool(seen), name * seen, note * seen, tuple(json.loads(causes))
            )
            for point, since, on, seen, name, note, causes in self._db.execute(query)
        }

    def put_setting(self, name: str, value: str) -> None:
        """Keep something that was set from outside. Its table is made when it is first needed."""
        self._waiting.append(("CREATE TABLE IF NOT EXISTS settings (name PRIMARY KEY, value)", ()))
        self._waiting.append(("REPLACE INTO settings VALUES (?,?)", (name, value)))

    def setting(self, name: str) -> str:
        """A setting as it was last committed, or "" if it never was."""
        if not self._db.execute("SELECT 1 FROM sqlite_master WHERE name = 'settings'").fetchone():
            return ""
        return dict(self._db.execute("SELECT * FROM settings")).get(name, "")

    def commit(self, now: float) -> None:
        """Store all that is waiting, and that the plant has reached `now`."""
        if (now == self.reached and not self._waiting) or time.monotonic() < self._retry_at:
            return
        try:
            with self._db:
                for statement, row in self._waiting:
                    self._db.execute(statement, row)
                self._db.execute("REPLACE INTO clock VALUES (1, ?)", (now,))
        except sqlite3.Error as error:
            self.fault, self._retry_at = str(error), time.monotonic() + _RETRY
        else:
            self._waiting.clear()
            self.fault, self.reached = "", now

    def close(self, now: float) -> None:
        """Try once more to store what is waiting."""
        self._retry_at = 0.0
        self.commit(now)
        self._db.close()
