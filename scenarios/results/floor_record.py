"""replay.npz: the points of every rack and row, often enough to watch and small enough to keep.

The file holds `about` (JSON: the format, and the run's metrics, which tie it to its folder) and
`time` [s]. For each kind of point, such as `rack.inlet_temp`, it holds the distinct samples as
float32 (sample, building, unit) in the units of points.csv, and under `rack.inlet_temp@` the
sample that belongs to each time. An alarm that rests on a controller's memory is stored likewise,
as `rack.alarm_isolated`.
"""

from __future__ import annotations

import json
import math
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from controllers.alarms import ALARMS, Alarm
from plant.base import units
from plant.base.arrays import INSTANT, Array
from plant.base.errors import InputError
from scenarios.engine.ensemble import Ensemble

FILE, FORMAT = "replay.npz", 1
# Over this many distinct values (48 MB), every other sample is dropped and the rate is halved.
MOST_VALUES = 12_000_000
_MOST_BY_CLOCK, _MOST_BY_LOG = 600, 300
_INTERVALS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800)
# Of float32's 23 bits, 16 are kept. That is five figures, and halves the file.
_HALF_DROPPED, _KEPT = np.uint32(1 << 6), np.uint32(0xFFFFFFFF << 7 & 0xFFFFFFFF)


@dataclass(frozen=True)
class FloorRecord:
    """`blocks` has, for each kind of point, its distinct samples and the one for each time."""

    time: Array
    blocks: dict[str, tuple[Array, Array]]

    def __getitem__(self, key: str) -> Array:
        """One kind of point, shaped (time, building, unit)."""
        samples, index = self.blocks[key]
        return samples[index]


def alarm_key(alarm: Alarm) -> str:
    """An alarm as a kind of point."""
    return f"{alarm.kind}.alarm_{alarm.name}"


class _Latches:
    """A `controllers.alarms.Seen` with the controllers' memory alone. The rest is a LookupError."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._runners = {runner.name: runner for runner in ensemble.runners}

    def latched(self, controller: str, state: str) -> Array:
        runner = self._runners[controller]
        return runner.recall(state) & runner.is_on

    def _refuse(self, *key: str) -> Any:
        raise LookupError(key)

    __getitem__ = design = blind = _refuse

    def decide(self, alarm: Alarm) -> bool:
        """Whether an alarm depends on the controllers' latches alone."""
        try:
            alarm.excess(self)
        except LookupError:
            return False
        return True


class FloorRecorder:
    """Samples a run of one case by the clock, and whenever something is logged."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._latches = ensemble, _Latches(ensemble)
        points, run = ensemble.table.points, ensemble.cases[0].run
        self._blocks = [
            block for block in points.blocks.values() if points.in_a_row(block.kind).any()
        ]
        self._alarms = [a for a in ALARMS if points.units[a.kind].size and self._latches.decide(a)]
        self._shapes = {block.key: block.units.shape for block in self._blocks}
        self._shapes |= {alarm_key(alarm): points.units[alarm.kind].shape for alarm in self._alarms}
        sizes = [math.prod(shape) for shape in self._shapes.values()]
        scales = [units.to_shown(1.0, block.point.dimension) for block in self._blocks]
        self._scale = np.repeat(scales + [1.0] * len(self._alarms), sizes)
        self._edges = np.cumsum([0, *sizes])
        self._values = np.zeros(self._edges[-1])
        parts = np.split(self._values, self._edges[1:-1])
        self._views = list(map(np.reshape, parts, self._shapes.values()))
        least = run.duration / _MOST_BY_CLOCK
        self.interval = next((float(each) for each in _INTERVALS if each >= least), least)
        self._times: list[float] = []
        # A block that has not changed is the same array as in the sample before.
        self._samples: list[list[Array]] = []
        self._last = np.zeros(0, np.uint32)
        self._due, self._held, self._logged, self._by_log = 0.0, 0, 0, 0
        self.observe()

    def observe(self) -> None:
        """Take a sample, if one is due."""
        now, logged = self._ensemble.now, len(self._ensemble.log.entries)
        if now > self._due - INSTANT:
            self._take()
            self._due = (math.floor(now / self.interval + INSTANT) + 1) * self.interval
        elif logged > self._logged and self._by_log < _MOST_BY_LOG:
            self._by_log += 1
            self._take()
        self._logged = logged

    def _take(self) -> None:
        arrays = [self._ensemble.table.raw(block) for block in self._blocks]
        arrays += [alarm.excess(self._latches) for alarm in self._alarms]
        for view, array in zip(self._views, arrays, strict=True):
            view[:] = array
        values = self._values * self._scale
        # As in points.csv, the dust that keeps divisions finite is cleared.
        bits = ((values.round(7) + 0.0).astype(np.float32).view(np.uint32) + _HALF_DROPPED) & _KEPT
        if self._samples:
            sample = list(self._samples[-1])
            changed = np.logical_or.reduceat(bits != self._last, self._edges[:-1])
        else:
            sample, changed = [bits] * len(self._shapes), np.ones(len(self._shapes), bool)
        for index in np.flatnonzero(changed).tolist():
            sample[index] = bits[self._edges[index] : self._edges[index + 1]].copy()
            self._held += sample[index].size
        self._last = bits
        self._times.append(self._ensemble.now)
        self._samples.append(sample)
        while self._held > MOST_VALUES and len(self._times) > 2:
            self._thin()

    def _thin(self) -> None:
        """Drop every other sample, keeping the first, and the last to compare the next with."""
        self._times = [*self._times[:-1:2], self._times[-1]]
        self._samples = [*self._samples[:-1:2], self._samples[-1]]
        self._held = sum({id(a): a.size for sample in self._samples for a in sample}.values())
        self.interval *= 2

    def finish(self) -> FloorRecord:
        """The record, ending with the present values."""
        if self._times[-1] < self._ensemble.now - INSTANT:
            self._take()
        blocks = {}
        for (key, shape), arrays in zip(
            self._shapes.items(), zip(*self._samples, strict=True), strict=True
        ):
            new = [i == 0 or array is not arrays[i - 1] for i, array in enumerate(arrays)]
            distinct = np.array([arrays[i] for i in np.flatnonzero(new)]).view(np.float32)
            blocks[key] = distinct.reshape(-1, *shape), np.cumsum(new, dtype=np.int32) - 1
        return FloorRecord(np.array(self._times), blocks)


def write_record(record: FloorRecord, metrics: Mapping[str, object], path: Path) -> None:
    """As `numpy.savez_compressed` would, but at a level that is several times faster."""
    about = json.dumps({"format": FORMAT, "metrics": metrics}).encode()
    arrays = {"about": np.frombuffer(about, np.uint8), "time": record.time}
    for key, (samples, index) in record.blocks.items():
        arrays |= {key: samples, f"{key}@": index}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.save(file, array, allow_pickle=False)


def read_record(path: Path, metrics: object) -> FloorRecord:
    """The record in a file, which must be that of the run with these metrics."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(item.file_size for item in archive.infolist()) > 8 * 12_000_000:
                raise ValueError
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        about = json.loads(arrays.pop("about").tobytes())
        if about["format"] != FORMAT:
            raise InputError(f"is in format {about['format']}, and this release reads {FORMAT}")
        if about["metrics"] != metrics:
            raise InputError("belongs to another run")
        time = arrays.pop("time")
        blocks = {key: (arrays[key], arrays[f"{key}@"]) for key in arrays if "@" not in key}
        for samples, index in blocks.values():
            if samples.ndim != 3 or samples[index, 0, 0].shape != time.shape:
                raise ValueError
    except InputError:
        raise
    except (OSError, ValueError, TypeError, LookupError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError("is damaged") from None
    return FloorRecord(time, blocks)
