"""What a controller keeps, so that no latch and no write is lost however it ends.

control.json        its latches, its caps, and each command that it holds
control.reserve-N   room for those, in case the disk fills
armed.json          a digest of each row that it has been armed with
log/DATE.jsonl      every write, before it is sent, with what was read back; and every decision
heartbeat.jsonl     the same for the heartbeat, of which only the latest are kept
dry-run/DATE.jsonl  what a dry run would have done
resets/, isolate/   a file for each reset, and each isolation, that a person has asked for
journal.sqlite      the console's log, alarms, shelves and audit trail
dry-run.sqlite      the same for a dry run
lock.sqlite         which only one armed process can have open

Format 1 has no armed.json, no `limited`, and no `restore` or `wiring` in what is held.
"""

from __future__ import annotations

import asyncio
import contextlib
import getpass
import json
import math
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from plant.base.errors import InputError, quoted
from scenarios.files.disk import accessing, inside, refuse_newer, replace_file
from scenarios.files.output import prepare_data_folder
from twin.live.access import Origin, one_line
from twin.live.database import connect
from twin.live.journal import Journal
from twin.live.state_file import StateFile

FORMAT = 2
_STATE, _ROWS, _LOCK = "control.json", "armed.json", "lock.sqlite"
_COMMAND_LINE = "command line"
# A write waits this long [s] for the disk. A leak matters more than the record of it.
_TIMEOUT = 1.0
_MOST_WAITING, _HEARTBEAT_BYTES = 100_000, 10_000_000


class _Held(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)
    value: float
    was: float | None
    found: float | None
    priority: int
    restore: float | dict[str, float | int | str | None] | None = None
    wiring: str = ""


class _State(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, strict=True)
    latches: dict[str, dict[str, float]]
    caps: dict[str, float]
    held: dict[str, _Held]
    limited: dict[str, Literal["counted", "withheld"]] = {}


def read_state(path: Path) -> dict[str, Any]:
    """What was last stored in a folder. `was_armed` says whether anything has been."""
    try:
        stored = json.loads(StateFile(path / _STATE).read())
        refuse_newer(stored["format"], FORMAT, path / _STATE)
        state = _State.model_validate(stored).model_dump(exclude_unset=True)
        return {"limited": {}, "was_armed": True, "format": stored["format"]} | state
    except FileNotFoundError:
        return {"latches": {}, "caps": {}, "held": {}, "limited": {}, "was_armed": False}
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        fix = "Restore it from a copy. Or remove it, and release by hand what the log shows held."
        raise InputError("it cannot be read.", fix, str(path / _STATE)) from None


def ask_reset(path: Path, labels: Sequence[str], name: str = "", note: str = "") -> list[str]:
    """Leave a reset for each latched rack or section that is named. Returns their full names."""
    return _ask(path, "resets", labels, read_state(path)["latches"], "latched", _signed(name, note))


def ask_isolation(path: Path, labels: Sequence[str], name: str = "", note: str = "") -> list[str]:
    """The same, to isolate the racks or sections that wait for a second signal."""
    waiting = [unit for unit, how in read_state(path)["limited"].items() if how == "withheld"]
    return _ask(path, "isolate", labels, waiting, "waiting to be isolated", _signed(name, note))


def _signed(name: str, note: str) -> bytes:
    login = os.environ.get("SUDO_USER", "")
    with contextlib.suppress(OSError, KeyError):  # a user in a container may have no name
        login = login or getpass.getuser()
    return json.dumps({"login": login, "name": name or login, "note": note}).encode()


def _asker(file: Path) -> Origin:
    """Who left a request. It is obeyed even if its file does not say."""
    try:
        by = json.loads(file.read_bytes())
        return Origin(_COMMAND_LINE, one_line(by["login"])).signed(by["name"], by["note"])
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return Origin(_COMMAND_LINE, "")


def _ask(
    path: Path, request: str, labels: Sequence[str], names: Collection[str], state: str, by: bytes
) -> list[str]:
    known = {name.removesuffix(".rack"): name for name in names}
    labels = [label.removesuffix(".rack") for label in labels]
    for label in labels:
        if label not in known:
            fix = f"These are: {', '.join(known)}." if known else "Nothing is. Check --data."
            raise InputError(f"{quoted(label)} is not {state}.", fix, str(path))
    with accessing(path):
        inside(path, request).mkdir(exist_ok=True)  # a copy of the folder may have left it out
        for label in labels:
            file = inside(path / request, Path(known[label]).name)
            try:
                replace_file(file, [by])
            except OSError:  # a full disk may still have room for an empty file
                file.touch()
    return [known[label] for label in labels]


class Folder:
    """`state` gives what to store, as JSON. `fault` says why it cannot be stored, if it cannot.

    Unless it is for an `armed` controller, it keeps only a log, and may be shared with one that is.
    """

    def __init__(self, path: Path, armed: bool = True) -> None:
        self.path, self.fault, self._log = path, "", "log" if armed else "dry-run"
        self._journal = "journal.sqlite" if armed else "dry-run.sqlite"
        prepare_data_folder(path, _LOCK, lambda staged: (staged / _LOCK).touch())
        self._file = StateFile(path / _STATE)
        with accessing(path):
            self._lock = self._locked() if armed else None
            (path / self._log).mkdir(exist_ok=True)
        if armed:
            self._file.reserve(0)
        self.state: Callable[[], dict[str, Any]] | None = None
        self._thread = ThreadPoolExecutor(1, "control")
        self._lines: deque[tuple[str, str]] = deque(maxlen=_MOST_WAITING)
        self._waiting: list[asyncio.Future[None]] = []
        self._news, self._on_disk = asyncio.Event(), ""

    def _locked(self) -> sqlite3.Connection:
        try:
            return connect(self.path / _LOCK, "")
        except InputError as error:
            if "another program" not in error.cause:
                raise
            cause = "another armed controller is using this folder."
            raise InputError(cause, "Stop that one first.", str(self.path)) from None

    def armed_rows(self) -> set[str] | None:
        """What `keep_rows` was last given, if that is known."""
        try:
            return set(json.loads((self.path / _ROWS).read_bytes())["rows"])
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            return None

    def keep_rows(self, digests: Collection[str]) -> None:
        """Remember the rows that it is armed with. If it cannot, they are checked again."""
        stored = json.dumps({"format": FORMAT, "rows": sorted(digests)})
        with contextlib.suppress(OSError):
            replace_file(self.path / _ROWS, [stored.encode()])

    def note(self, what: str, of_heartbeat: bool = False, **details: object) -> None:
        """Add a line to the log."""
        now = datetime.now(UTC)
        finite = {
            key: None if isinstance(value, float) and not math.isfinite(value) else value
            for key, value in details.items()
        }
        line = {"at": now.isoformat(timespec="milliseconds"), "what": what, **finite}
        name = "heartbeat.jsonl" if of_heartbeat else f"{self._log}/{now.date()}.jsonl"
        self._lines.append((name, json.dumps(line)))

    async def stored(self) -> None:
        """Wait until the state and the log are on the disk, or are known not to be."""
        done = asyncio.get_running_loop().create_future()
        self._waiting.append(done)
        self._news.set()
        if not (await asyncio.wait([done], timeout=_TIMEOUT))[0]:
            self.fault = "the disk is too slow"

    async def run(self) -> None:
        """Store whatever is waiting, in one go, until cancelled."""
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1.0):
                    await self._news.wait()
            self._news.clear()
            waiting, self._waiting = self._waiting, []
            await asyncio.shield(
                asyncio.wrap_future(self._thread.submit(self._store, *self._due()))
            )
            for done in waiting:
                done.set_result(None)

    def _due(self) -> tuple[str, int]:
        state = json.dumps({"format": FORMAT, **self.state()}) if self.state else ""
        return state, len(self._lines)

    def _store(self, state: str, lines: int) -> None:
        files: dict[str, list[str]] = {}
        taken = [self._lines.popleft() for _ in range(min(lines, len(self._lines)))]
        for name, line in taken:
            files.setdefault(name, []).append(line)
        try:
            if state != self._on_disk:
                self._on_disk = ""  # if this fails, the reserve has it, and not the file
                self._file.write(state.encode())
                self._on_disk = state
            for name in list(files):
                self._append(self.path / name, files[name])
                del files[name]
            self.fault = ""
        except OSError as error:
            self.fault = str(error.strerror)
            self._lines.extendleft(each for each in reversed(taken) if each[0] in files)

    def _append(self, path: Path, lines: list[str]) -> None:
        of_heartbeat = path.parent == self.path
        if of_heartbeat and path.exists() and path.stat().st_size > _HEARTBEAT_BYTES:
            path.replace(path.with_suffix(".old.jsonl"))
        with path.open("a+b") as file:
            if file.seek(0, os.SEEK_END):
                file.seek(-1, os.SEEK_END)
                first = [] if file.read(1) == b"\n" else [""]  # a line that was cut short
            else:
                first = [json.dumps({"format": FORMAT})]
            file.write("\n".join([*first, *lines, ""]).encode())
            file.flush()
            if not of_heartbeat:
                os.fsync(file.fileno())

    def store_now(self) -> None:
        """Store it all, or set `fault`."""
        self._thread.submit(self._store, *self._due()).result()

    def require_stored(self) -> None:
        """Raise InputError if the last store failed."""
        if self.fault:
            fix = "Free some space, or give --data another folder."
            raise InputError(f"it cannot be written ({self.fault}).", fix, str(self.path))

    def take(self, request: Literal["resets", "isolate"]) -> dict[str, Origin]:
        """The equipment for which a person has asked for this, and who. Each is given once."""
        taken = {}
        with contextlib.suppress(OSError):
            for file in sorted((self.path / request).glob("[!.]*")):
                by = _asker(file)
                file.unlink()
                taken[file.name] = by
        return taken

    def journal(self) -> tuple[Journal, str]:
        """The console's journal; or else a temporary one, and why. It never stops the control."""
        try:
            return Journal(self.path / self._journal, flushed=False), ""
        except InputError as error:
            return Journal(
                None
            ), f"a restart will lose the alarms' state: {error.place}: {error.cause}"

    def close(self) -> None:
        """Release the folder's lock."""
        self._thread.shutdown()
        if self._lock:
            self._lock.close()
