"""Use a path that the user named, and say so plainly if the system refuses."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plant.errors import InputError

FOR_A_FILE = "Check the name and the folder, and that no other program has the file open."
FOR_A_FOLDER = "Name a folder that can be written, on a disk with free space."


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A path to write, with the same suffix. It becomes `out` only if the block ends well.

    A pipe, a device, or the file that our own output goes to is written in place.
    """
    try:
        if out.is_dir():
            raise InputError("this is a folder.", "Name a file.", str(out))
        if out.exists() and (not out.is_file() or _is_stdout(out)):
            yield out
            return
        target = Path(os.path.realpath(out))  # a link stays a link
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".writing-") as folder:
            staged = Path(folder, "partial" + out.suffix.lower())
            yield staged
            if target.exists():
                shutil.copymode(target, staged)
            staged.replace(target)
    except OSError as error:
        fix = "Check its folder, its permissions and the free space, and close it if it is open."
        cause = f"it cannot be written ({error.strerror or 'the write failed'})."
        raise InputError(cause, fix, str(out)) from None


def _is_stdout(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


@contextmanager
def accessing(path: Path, fix: str = FOR_A_FILE) -> Iterator[None]:
    """Turn the system's refusal of a path into a message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"it cannot be used ({error.strerror}).", fix, str(path)) from None


def refuse_newer(stored: object, known: int, path: Path) -> None:
    """What a later release stored is neither read nor replaced."""
    if isinstance(stored, int | float) and stored > known:
        cause = f"this release reads format {known}, and the file is format {stored}."
        raise InputError(cause, "Upgrade ridethrough.", str(path))
