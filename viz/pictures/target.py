"""Write one file so that it is either whole or as it was."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from plant.errors import InputError


@contextmanager
def replacing(out: Path) -> Iterator[Path]:
    """A path to write, with the same suffix. It becomes `out` only if the block ends well."""
    try:
        if out.is_dir():
            raise InputError("this is a folder.", "Name a file.", str(out))
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent, prefix=".writing-") as folder:
            staged = Path(folder, "partial" + out.suffix.lower()).absolute()
            yield staged
            staged.replace(out)
    except OSError as error:
        fix = "Check its folder, its permissions and the free space, and close it if it is open."
        cause = f"it cannot be written ({error.strerror or 'the write failed'})."
        raise InputError(cause, fix, str(out)) from None
