"""A stored run as the page plays it: an index, and chunks of values that it opens when needed.

A chunk is one kind of point in one building. It is float32 shaped (unit, time), each value stored
as its bits less those of the value before, with the four bytes in four planes, and then deflated.
That loses nothing, and a slow signal shrinks to little. viz/web/feeds/chunks.js undoes it.
"""

from __future__ import annotations

import hashlib
import zlib
from typing import Any

import numpy as np

from plant.base.arrays import Array
from scenarios.results.stored import StoredRun
from viz.replay_alarms import episodes


class Replay:
    """`index` is JSON; viz/web/feeds/replay.js gives its shape. Equal chunks are kept once."""

    def __init__(self, run: StoredRun) -> None:
        self.chunks: list[bytes] = []
        self._numbers: dict[bytes, int] = {}
        self.index: dict[str, Any] = {
            "scenario": run.summary["scenario"],
            "outcome": run.summary["outcome"],
            "verdict": run.summary["verdict"],
            "notes": run.notes,
            "tracks": [self._table(run), *([self._record(run)] if run.record else [])],
            "alarms": episodes(run),
            "log": [
                {k: v for k, v in entry._asdict().items() if k not in ("plant", "units")}
                | {"id": number, "count": entry.units, "alarm": entry.is_alarm}
                for number, entry in enumerate(run.log, 1)
            ],
        }

    def _table(self, run: StoredRun) -> dict[str, Any]:
        blocks: dict[str, list[dict[str, Any] | None]] = {}
        for key, buildings in run.columns.items():
            blocks[key] = []
            for columns in buildings:
                held = np.flatnonzero(columns >= 0)
                chunk = self._chunk(run.values[:, columns[held]]) if held.size else None
                if chunk and held.size < columns.size:
                    chunk["only"] = held.tolist()
                blocks[key].append(chunk)
        return {"time": run.time.tolist(), "blocks": blocks}

    def _record(self, run: StoredRun) -> dict[str, Any]:
        assert run.record
        blocks = {
            key: [self._chunk(values) for values in run.record[key].swapaxes(0, 1)]
            for key in run.record.blocks
            if key in run.site.points.blocks
            and (key not in run.columns or run.columns[key].min() < 0)
        }
        return {"time": run.record.time.tolist(), "blocks": blocks}

    def _chunk(self, values: Array) -> dict[str, Any]:
        bits = np.ascontiguousarray(values.T, "<f4").view("<u4").ravel()
        digest = hashlib.sha256(bits.data).digest()
        if digest not in self._numbers:
            self._numbers[digest] = len(self.chunks)
            steps = np.diff(bits, prepend=np.uint32(0)).astype("<u4")
            self.chunks.append(zlib.compress(steps.view(np.uint8).reshape(-1, 4).T.tobytes()))
        return {"chunk": self._numbers[digest]}
