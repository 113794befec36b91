"""Open one of the SQLite files of a live plant."""

from __future__ import annotations

import sqlite3
from pathlib import Path

from plant.base.errors import InputError
from scenarios.files.disk import refuse_newer

FORMAT = 1


class InUse(InputError):
    """Another server has the folder."""


def connect(
    path: Path | None, schema: str, addition: str = "", shared: bool = False, flushed: bool = True
) -> sqlite3.Connection:
    """Open a database. Without a path it is a temporary file, which leaves nothing behind.

    `addition` has statements for a new file and an older one alike.

    A commit survives the death of the process. It is not flushed to the disk, so a power cut can
    lose the last few, but cannot damage the file. The exclusive lock keeps a second server out, and
    needs no shared-memory file, which could not be made on a full disk. A `shared` database does
    without the lock if it can, so that others may read it.

    Unless it is `flushed`, nothing ever waits for the disk, so it is checked for damage instead.
    """
    database = None
    try:
        database = sqlite3.connect(path or "", timeout=0.5, check_same_thread=False)
        database.execute(f"PRAGMA locking_mode = {'NORMAL' if shared else 'EXCLUSIVE'}")
        (stored,) = database.execute("PRAGMA user_version").fetchone()
        refuse_newer(stored, FORMAT, path or Path())
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(f"PRAGMA synchronous = {'NORMAL' if flushed else 'OFF'}")
        if not flushed and database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise InputError("it is damaged.", "Remove it.", str(path))
        database.execute("PRAGMA journal_size_limit = 8000000")
        if not stored:
            database.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT;")
        database.executescript(addition)
    except sqlite3.Error as error:
        if database:
            database.close()
        if shared:
            return connect(path, schema, addition)
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            fix = "Stop that, or give this server another folder."
            raise InUse("another program has it open.", fix, str(path)) from None
        fix = "Check the folder's permissions and free space, or give another folder."
        raise InputError(f"it cannot be opened ({error}).", fix, str(path)) from None
    return database
