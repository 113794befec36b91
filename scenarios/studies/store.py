"""The trials that a study has finished, one to a line, so that it can go on after any stop."""

from __future__ import annotations

import io
import json
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import BinaryIO

from scenarios.files.disk import accessing, inside, replace_file
from scenarios.files.output import result_folder
from scenarios.studies.trial import TrialResult

FILE = "trials.jsonl"
FORMAT = 1


class Store:
    """A cache of finished trials, as JSON lines in a folder or else in memory.

    `study` stands for all the inputs that the trials share. A line is used only if it is of that
    study and its checksum holds; any other is as good as absent, and its trial is run again.
    """

    def __init__(self, folder: Path | None, kind: str, study: str) -> None:
        self._folder, self._kind, self._study = folder, kind, study
        self._file: BinaryIO = io.BytesIO()
        self._starts: dict[str, int] = {}
        self._has_others = False
        if folder:
            result_folder(folder, kind).check()
            if inside(folder, FILE).exists():
                with accessing(self._folder or Path()):
                    self._file = (folder / FILE).open("a+b")
                    self._index()
        self._unused = set(self._starts)

    def _index(self) -> None:
        start = self._file.seek(0)
        for line in self._file:
            if key := self._key_of(line):
                self._starts[key] = start
            self._has_others |= not key
            start += len(line)

    def _key_of(self, line: bytes) -> str | None:
        try:
            record = json.loads(line)
            ours = (record["format"], record["study"]) == (FORMAT, self._study)
            whole = record["crc"] == _checksum(record["trial"], record["result"])
            return str(record["trial"]) if ours and whole else None
        except (ValueError, TypeError, KeyError, RecursionError):
            return None

    def __len__(self) -> int:
        return len(self._starts)

    def __contains__(self, key: str) -> bool:
        return key in self._starts

    def __getitem__(self, key: str) -> TrialResult:
        self._file.seek(self._starts[key])
        return TrialResult(**json.loads(self._file.readline())["result"])

    def newly_used(self, keys: Iterable[str]) -> int:
        """How many of these were in the folder at the start, and have not been asked about."""
        before = len(self._unused)
        self._unused.difference_update(keys)
        return before - len(self._unused)

    def add(self, results: Iterable[tuple[str, TrialResult]]) -> None:
        """Keep these. The folder is made only now, so that bad input leaves none behind."""
        with accessing(self._folder or Path()):
            if self._folder and isinstance(self._file, io.BytesIO):
                result_folder(self._folder, self._kind).claim()
                self._file = (self._folder / FILE).open("a+b")
            if end := self._file.seek(0, io.SEEK_END):
                self._file.seek(end - 1)
                if self._file.read(1) != b"\n":  # it was cut short by a crash
                    self._file.write(b"\n")
            for key, result in results:
                fields = asdict(result)
                about = {"format": FORMAT, "study": self._study, "trial": key}
                record = about | {"result": fields, "crc": _checksum(key, fields)}
                line = json.dumps(record, separators=(",", ":")).encode() + b"\n"
                self._file.write(line)
                self._file.flush()
                self._starts[key] = self._file.tell() - len(line)

    def close(self, finished: bool) -> None:
        """Other inputs' trials stay until a study has finished, so that a slip loses none."""
        with accessing(self._folder or Path()):
            if not (finished and self._folder and self._has_others):
                self._file.close()
                return
            # The lock keeps out another study that is ending in the same folder.
            with result_folder(self._folder, self._kind).opened():
                replace_file(self._folder / FILE, self._own_lines())

    def _own_lines(self) -> Iterator[bytes]:
        with self._file:
            for start in self._starts.values():
                self._file.seek(start)
                yield self._file.readline()


def _checksum(key: object, result: object) -> int:
    return zlib.crc32(json.dumps([key, result]).encode())
