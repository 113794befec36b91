"""Use a path that the user named, and say so plainly if that cannot or must not be done."""

from __future__ import annotations

import errno
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from plant.base.errors import InputError


@contextmanager
def accessing(path: Path, verb: str = "written") -> Iterator[None]:
    """Turn the system's refusal of a path into a message with its true cause."""
    try:
        yield
    except OSError as error:
        fix = "Check its name, its folder's permissions, and that no other program has it open."
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            fix = "Free some space, or name a place on another disk."
        cause = f"it cannot be {verb} ({error.strerror or error})."
        raise InputError(cause, fix, str(path)) from None


def refuse_newer(stored: object, known: int, path: Path) -> None:
    """Refuse a file whose format is a later release's. It is neither read nor replaced."""
    if not isinstance(stored, int | float):
        cause = "it is damaged: its format is not a number."
        raise InputError(cause, "Restore it from a copy.", str(path))
    if stored > known:
        cause = f"this release reads format {known}, and the file is format {stored}."
        raise InputError(cause, "Upgrade ridethrough.", str(path))


def inside(folder: Path, name: str | Path) -> Path:
    """The path of `name` in a folder. It is refused if it goes through a link or leads outside."""
    path, root = folder / name, Path(os.path.realpath(folder))
    if not (real := Path(os.path.realpath(path))).is_relative_to(root) or real != root / name:
        parts = (folder / each for each in (Path(name), *Path(name).parents[:-1]))
        link = next((each for each in parts if each.is_symlink()), None)
        cause = (
            "this is a link, which is never written through" if link else "it is outside the folder"
        )
        fix = "Remove it, or name another place." if link else "Name another place."
        raise InputError(f"{cause}. Nothing was changed.", fix, str(link or path))
    return path


def digest(path: Path) -> str:
    """The SHA-256 of a file, or nothing if it is not an ordinary file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Replace a file of our own state, whole or not at all, even in a power cut. Raises OSError."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    if os.name == "posix":  # or a power cut could undo the renaming
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
