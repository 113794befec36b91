"""Write a folder of results so that nothing of the user's is lost, and nothing looks done early."""

from __future__ import annotations

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from plant.errors import InputError
from scenarios.files.disk import refuse_newer

FORMAT = 1
# Lists the files that we wrote, which are the only ones that we will remove.
_MARKER = ".ridethrough"
# The file that is put in place last, and whose presence says that the folder is complete.
LAST = {
    "run": "summary.json",
    "sweep": "sweep.csv",
    "calibration": "fit.json",
    "backtest": "backtest.json",
    "size": "size.json",
    "contingency": "contingency.json",
    "risk": "risk.json",
    "comparison": "comparison.json",
}
# What one set of results may have and the next lack. A study may hold whole runs.
_OPTIONAL = ("inputs/*", "replay.npz")
_OPTIONAL_IN = dict.fromkeys(("size", "contingency", "risk"), ("*", "*/*", "*/*/*"))
_STAGING = ".ridethrough-partial-"


def check_target(folder: Path, kind: str) -> None:
    """Refuse a folder that results cannot or must not go into. Call it before a long run."""
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not existing.is_dir():
            raise InputError(
                f"{existing} is a file, not a folder.", "Name a new folder.", str(folder)
            )
        tempfile.TemporaryFile(dir=existing).close()
        for path in (folder / _MARKER, (folder / LAST[kind]).with_suffix(".json")):
            refuse_newer(_json(path).get("format"), FORMAT, path)
        held = folder.iterdir() if existing is folder and _owner(folder) != kind else ()
        if any(not path.name.startswith(_STAGING) for path in held):
            cause = f"this folder holds files, and is not a {kind} folder. Nothing was changed."
            raise InputError(cause, "Name a new or an empty folder.", str(folder))
    except OSError as error:
        raise unwritable(folder, error) from None


def claim(folder: Path, kind: str) -> None:
    """Make a folder, and mark it as ours before it has any results."""
    check_target(folder, kind)
    if _owner(folder) != kind:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as name:
            _mark(Path(name), folder, kind, [])


@contextmanager
def writing(folder: Path, kind: str) -> Iterator[Path]:
    """A folder to write into. Its files replace the last results only if the block ends well."""
    check_target(folder, kind)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for abandoned in folder.glob(f"{_STAGING}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder) as name:
            yield Path(name)
            _move_in(Path(name), folder, kind)
    except OSError as error:
        raise unwritable(folder, error) from None


def _move_in(staged: Path, folder: Path, kind: str) -> None:
    last = LAST[kind]
    names = [path.relative_to(staged).as_posix() for path in staged.rglob("*") if path.is_file()]
    stale = set(_marker(folder).get("files", ())) - set(names)
    _mark(staged, folder, kind, names)
    (folder / last).unlink(missing_ok=True)
    for path in [p for glob in _OPTIONAL_IN.get(kind, _OPTIONAL) for p in folder.glob(glob)]:
        if path.relative_to(folder).as_posix() in stale:
            path.unlink()
            for parent in path.relative_to(folder).parents[:-1]:
                with suppress(OSError):  # it is not empty
                    (folder / parent).rmdir()
    for name in sorted(names, key=lambda name: name == last):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)


def _mark(staged: Path, folder: Path, kind: str, names: list[str]) -> None:
    (staged / _MARKER).write_text(json.dumps({"format": FORMAT, "kind": kind, "files": names}))
    (staged / _MARKER).replace(folder / _MARKER)


def _json(path: Path) -> dict[str, object]:
    try:
        found = json.loads(path.read_bytes()) if path.stat().st_size < 5e6 else None
    except (OSError, ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def _marker(folder: Path) -> dict[str, list[str]]:
    files = _json(folder / _MARKER).get("files")
    return {"files": [str(name) for name in files]} if isinstance(files, list) else {}


def _owner(folder: Path) -> object:
    """What kind of results a folder holds. Copying one can drop its hidden marker."""
    studies = ("sweep", "size", "contingency", "risk", "comparison")
    for kind, name in (("run", "summary.json"), *((kind, f"{kind}.json") for kind in studies)):
        if {"format", "ridethrough"} <= _json(folder / name).keys():
            return kind
    return _json(folder / _MARKER).get("kind")


def unwritable(folder: Path, error: OSError) -> InputError:
    """The error for a folder that cannot be written to."""
    fix = "Check its permissions and the free space, and close any of its files that are open."
    return InputError(f"results cannot be written here ({error.strerror}).", fix, str(folder))
