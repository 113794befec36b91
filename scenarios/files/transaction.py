"""Change several files of a folder together, or not at all.

The work is done in a hidden folder inside it, which is gone afterwards:

lock         held by the one process that may change these files
new/         the files to put in, until each is moved
old/         the files that have been taken out
plan.json    the order of the moves, written before the first

The change has happened once the last new file has left `new/`. Until then it is undone: at once
after an error or Ctrl-C, and after a kill by the next transaction, from the plan.
"""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from plant.base.errors import InputError
from scenarios.files.disk import digest, inside, replace_file

# How long to wait for another command's transaction [s].
_TIMEOUT = 60.0


class Transaction:
    """Write files in `staged`, and then `commit` them, within `with transaction.open()`."""

    def __init__(self, folder: Path, name: str) -> None:
        self._folder, self._work = folder, folder / name
        self.staged, self._plan = self._work / "new", self._work / "plan.json"

    @property
    def is_moving_files(self) -> bool:
        """Whether a process is part-way through the moves, or was when it was killed."""
        return os.path.lexists(self._plan)

    @contextmanager
    def open(self) -> Iterator[None]:
        """Take the lock. Whatever is not committed in the block leaves no trace."""
        work = inside(self._folder, self._work.name)
        made = [path for path in work.parents if not os.path.lexists(path)]
        try:
            with self._locked():
                try:
                    self._settle()
                    self.staged.mkdir()
                    yield
                finally:
                    self._settle()
        finally:
            for path in (work, *made):
                with suppress(OSError):  # it is not empty
                    path.rmdir()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        import filelock

        path = inside(self._work, "lock")
        lock = filelock.FileLock(path, _TIMEOUT)
        for tries_left in reversed(range(10)):
            try:
                lock.acquire()
                break
            except filelock.Timeout:
                cause = "another twin command is writing here. Nothing was changed."
                fix = "Wait for it to end, or name another place."
                raise InputError(cause, fix, str(self._folder)) from None
            except (FileNotFoundError, FileExistsError):  # its last holder was removing the folder
                if not tries_left:
                    raise
        try:
            yield
        finally:
            with suppress(OSError):  # on Windows, releasing it does this
                path.unlink()
            lock.release()

    def commit(self, taken_out: Sequence[str], put_in: Mapping[str, str]) -> None:
        """Take files out, and then put in those that are staged, given with their digests."""
        for name in put_in:
            with (self.staged / name).open("r+b") as file:
                os.fsync(file.fileno())
            if (self._folder / name).exists():  # a private file stays private
                shutil.copymode(self._folder / name, self.staged / name)
        replace_file(self._plan, [json.dumps([taken_out, put_in]).encode()])
        for name in taken_out:
            _move(inside(self._folder, name), self._work / "old" / name)
        for name in put_in:
            _move(self.staged / name, inside(self._folder, name))

    def _settle(self) -> None:
        """Undo a change that did not reach its end, and clear the work away."""
        if self.is_moving_files:
            taken_out, put_in = self._read_plan()
            if (self.staged / [*put_in][-1]).exists():
                self._undo(taken_out, put_in)
            for name in (*taken_out, *put_in):
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # it is not empty
                        inside(self._folder, parent).rmdir()
            self._plan.unlink()
        for path in self._work.iterdir():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.name != "lock":
                path.unlink()

    def _read_plan(self) -> tuple[list[str], dict[str, str]]:
        try:
            taken_out, put_in = json.loads(inside(self._work, self._plan.name).read_bytes())
            if put_in.keys() and "\0" not in "".join([*taken_out, *put_in]):
                return taken_out, put_in
        except (ValueError, TypeError, AttributeError, RecursionError):
            pass
        fix = f"Take what you need from {self._work}, and delete that folder."
        raise InputError("it is damaged.", fix, str(self._plan))

    def _undo(self, taken_out: Sequence[str], put_in: Mapping[str, str]) -> None:
        """Roll back an unfinished change. This can itself be interrupted, and done again."""
        for name, written in put_in.items():
            staged, placed = inside(self._work, f"new/{name}"), inside(self._folder, name)
            if not staged.exists() and digest(placed) == written:
                _move(placed, staged)
            staged.touch()  # which marks it as undone, even if the user has removed it
        for name in reversed(taken_out):
            if (old := inside(self._work, f"old/{name}")).exists():
                if (placed := inside(self._folder, name)).exists():
                    cause = "it was changed after a command that was writing here was killed."
                    fix = "Move it elsewhere. The earlier results will then be put back."
                    raise InputError(cause, fix, str(placed))
                _move(old, placed)


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
