"""The one rule for writing results, for every command and for the Python API.

A file is replaced only if a record beside it shows that the same kind of command wrote it, and that
it has not changed since. Nothing is written through a link, and the files of one result are
replaced together or not at all. Earlier results that have no digests cannot be shown to be
unchanged, so they are copied to a backup folder as they are replaced.
"""

from __future__ import annotations

import errno
import itertools
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plant.base.errors import InputError
from plant.base.wording import printable
from scenarios.files.disk import accessing, digest, inside, refuse_newer
from scenarios.files.transaction import Transaction

FORMAT = 1
"""Of the record, and of the JSON files of results."""
_RECORD = ".ridethrough"
_HEADER = rb'\{\s*"format": \d+,\s*"ridethrough":'
_COMPLETED_BY = {"run": "summary.json", "calibration": "fit.json"}
_NOTICES: ContextVar[list[str] | None] = ContextVar("notices", default=None)


@dataclass(frozen=True)
class Output:
    """The files of one result.

    `kind` says what writes them. Without one no record is kept: the files are the user's from the
    start, as a draft is. `names` are the files, and the last of them is put in place last. With
    `whole` the result may have other files too, and the folder must be empty or of this kind.
    `signature` matches the start of that last file, so that it is known without its record.
    """

    folder: Path
    kind: str
    names: Sequence[str]
    whole: bool = False
    signature: bytes = b""

    def check(self, more_names: Iterable[str] = ()) -> None:
        """Refuse now what `writing` would refuse. Call it before any long work."""
        with self.opened():
            self._replaceable([*self.names, *more_names])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """An empty folder to write in. Its files are put in place only if the block ends well."""
        with _deferred_notices(), self.opened() as transaction:
            self._replaceable(self.names)
            yield transaction.staged
            self._commit(transaction)

    def claim(self) -> None:
        """Make the folder and record its kind, if that is not done, before it has any results."""
        with self.opened() as transaction:
            if not self._replaceable(()):
                self._commit(transaction)

    @property
    def _record_name(self) -> str:
        return _RECORD if self.whole else f".{self.names[-1]}{_RECORD}"

    @contextmanager
    def opened(self) -> Iterator[Transaction]:
        """Have the folder to ourselves, as far as this result goes."""
        is_one_file = len(self.names) == 1 and not self.whole
        with accessing(self.folder / self.names[0] if is_one_file else self.folder):
            for path in (self.folder, *self.folder.parents):
                if path.is_file():
                    cause = f"it cannot be written, because {path} is not a folder."
                    raise InputError(cause, "Name another place.", str(self.folder))
            transaction = Transaction(self.folder, f"{self._record_name}-partial")
            with transaction.open():
                yield transaction

    def _replaceable(self, names: Sequence[str]) -> dict[str, bool]:
        """The earlier result's files, each with whether it is known to be unchanged.

        It raises InputError if one has changed, or if any other of `names` exists.
        """
        listed = self._listed(names)
        entries = self.folder.iterdir() if self.whole and listed is None else ()
        if any(_RECORD not in path.name for path in entries):
            what = f"is not a {self.kind} folder" if self.kind else f"no {self.names[-1]}"
            cause = f"this folder holds files, and {what}. Nothing was changed."
            raise InputError(cause, "Name a new or an empty folder.", str(self.folder))
        listed, found = listed or {}, {}
        for name in (*listed, *names):
            if name in found or not (path := inside(self.folder, name)).exists():
                continue
            if not path.is_file():
                cause = "this is a folder or a device, and a file is to go here."
            elif name not in listed:
                cause = "it exists, and is not an earlier result of this command."
            elif listed[name] not in ("", digest(path)):
                cause = "it has been changed since it was written, and the change would be lost."
            else:
                found[name] = bool(listed[name])
                continue
            fix = "Name another place to write, or else move or delete it first."
            raise InputError(f"{cause} Nothing was changed.", fix, str(path))
        return found

    def _listed(self, names: Sequence[str]) -> dict[str, str] | None:
        """The digest of each file of the earlier result, if there is one. It is "" if unknown."""
        if not self.kind:
            return None
        last = self.folder / self.names[-1]
        record = _read_record(inside(self.folder, self._record_name))
        head = _head(last)
        is_signed = self.signature and re.match(self.signature, head)
        if is_signed and (stated := re.match(rb'\{\s*"format": (\d+)', head)):
            refuse_newer(int(stated[1]), FORMAT, last)
        files, digests = record.get("files"), record.get("sha256")
        if record.get("kind") != self.kind or not isinstance(files, list):
            return dict.fromkeys((*self.names, *names), "") if is_signed else None
        digests = digests if isinstance(digests, dict) else {}
        return {name: digests.get(name, "") for name in files if self._may_hold(name)}

    def _may_hold(self, name: object) -> bool:
        """Whether a name in a record, which is untrusted, can be a file of this result."""
        if not (self.whole and isinstance(name, str)):
            return name in self.names
        return not (Path(name).anchor or ".." in Path(name).parts or "\0" in name)

    def _commit(self, transaction: Transaction) -> None:
        staged, last = transaction.staged, self.names[-1]
        written = _digests(staged)
        earlier = self._replaceable([*written])
        unknown = [name for name, unchanged in earlier.items() if not unchanged]
        if any(digest(self.folder / name) != written.get(name) for name in unknown):
            self._back_up(unknown, staged)
        # Without its last file a folder does not look complete. A lone file needs just one move.
        taken_out = sorted(earlier, key=lambda name: name != last)
        taken_out = [] if taken_out == [last] == [*written] else taken_out
        if self.kind:
            record = {"format": FORMAT, "kind": self.kind, "files": [*written], "sha256": written}
            (staged / self._record_name).write_text(json.dumps(record), encoding="utf-8")
            taken_out += [self._record_name] * (self.folder / self._record_name).is_file()
        others = {name: each for name, each in _digests(staged, written).items() if name != last}
        transaction.commit(taken_out, others | ({last: written[last]} if last in written else {}))

    def _back_up(self, names: Sequence[str], staged: Path) -> None:
        numbered = (f"backup-{number}" for number in itertools.count(1))
        backup = next(name for name in numbered if not os.path.lexists(self.folder / name))
        for name in names:
            (staged / backup / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.folder / name, staged / backup / name)
        tell(
            "The earlier results had no record to show whether you had changed them, so they are "
            f"kept in {self.folder / backup}."
        )


def result_folder(path: Path, kind: str) -> Output:
    """The folder of a run or a study."""
    return Output(path, kind, [_COMPLETED_BY.get(kind, f"{kind}.json")], True, _HEADER)


@dataclass(frozen=True)
class OutputFile:
    """A result that is one file. `kind` and `signature` are those of `Output`.

    A pipe, a device, or the file that our own output goes to is appended to.
    """

    path: Path
    kind: str = ""
    signature: bytes = b""

    def check(self) -> None:
        """Refuse now what `writing` would refuse. Call it before any long work."""
        if not self._is_stream():
            self._output().check()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A path to write, with the same suffix. It is put in place only if the block ends well."""
        name = f"partial{self.path.suffix.lower()}"
        if self._is_stream():
            with accessing(self.path), tempfile.TemporaryDirectory() as folder:
                yield Path(folder, name)
                with Path(folder, name).open("rb") as written, self.path.open("ab") as stream:
                    shutil.copyfileobj(written, stream)
        else:
            with self._output().writing() as staged:
                try:
                    yield (staged / name).absolute()
                except OSError as error:  # ffmpeg and USD do not say why they could not write
                    if error.errno or shutil.disk_usage(staged).free:
                        raise
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None
                (staged / name).replace(staged / self.path.name)

    def _output(self) -> Output:
        return Output(self.path.parent, self.kind, [self.path.name], signature=self.signature)

    def _is_stream(self) -> bool:
        with accessing(self.path):
            if self.path.is_dir():
                raise InputError("this is a folder.", "Name a file.", str(self.path))
        with suppress(OSError):
            status = self.path.stat()
            return not self.path.is_file() or os.path.samestat(status, os.fstat(1))
        return False


def prepare_data_folder(path: Path, marker: str, write: Callable[[Path], object]) -> None:
    """Make a server's folder with `write`, unless it has the `marker` that this leaves in it.

    A server goes on writing there, so a folder that holds any link is refused.
    """
    with accessing(path):
        if not (path / marker).exists():
            with Output(path, "", [marker], whole=True).writing() as staged:
                write(staged)
        for each in path.rglob("*"):
            inside(path, each.relative_to(path))


def recover(folder: Path) -> None:
    """Before a folder of results is read, put them back if a command was killed replacing them."""
    if (transaction := Transaction(folder, f"{_RECORD}-partial")).is_moving_files:
        with accessing(folder), transaction.open():
            pass


def tell(notice: str) -> None:
    """Say something on stderr, once, when the result that is being written is in place."""
    if (notices := _NOTICES.get()) is not None:
        notices.append(notice)


@contextmanager
def _deferred_notices() -> Iterator[None]:
    """Collect notices, and print them once the outermost result is in place."""
    outer = _NOTICES.get()
    notices: list[str] = [] if outer is None else outer
    token = _NOTICES.set(notices)
    try:
        yield
    finally:
        _NOTICES.reset(token)
    for notice in dict.fromkeys(notices) if outer is None else ():
        print(printable(notice), file=sys.stderr)


def _digests(folder: Path, known: dict[str, str] | None = None) -> dict[str, str]:
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {name: (known or {}).get(name) or digest(folder / name) for name in sorted(names)}


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(1000)


def _read_record(path: Path) -> dict[str, Any]:
    """Read the record of what was written. It is empty if it is missing or damaged."""
    try:
        record = json.loads(path.read_bytes()) if path.is_file() else {}
        stored = int(record["format"])
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return {}
    refuse_newer(stored, FORMAT, path)
    return record
