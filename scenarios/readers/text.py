"""Read a text file, in whichever encoding the program that saved it chose."""

from __future__ import annotations

import io
import stat
from pathlib import Path

from plant.base.errors import InputError, within

# Among all encodings, a short Windows-1252 file can be taken for another.
_ENCODINGS = "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"
# Some loggers still end a file with the DOS end-of-file character, or pad it with zeros.
_PADDING = b"\x1a\x00"


def read_text(path: Path, max_bytes: int) -> str:
    """The text of a file, with no byte-order mark and every line ending as a line feed.

    UTF-8 and UTF-16 are recognised with or without a mark. Anything else is taken to be
    Windows-1252, which is what Excel's "CSV" means in the Americas and western Europe.
    """
    with within(str(path)):
        return decode(read_bytes(path, max_bytes))


def file_version(path: Path) -> tuple[int, int, int] | None:
    """Something that changes whenever a file does, for keying a cache of its contents."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """The contents of an ordinary file."""
    if "\x00" in str(path):
        raise InputError("this is not a possible file name.", "Remove the null character from it.")
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise InputError("this is a folder, not a file.", "Name a file inside it.")
        # Opening a pipe would wait for a writer, and a device may never end.
        if not stat.S_ISREG(status.st_mode):
            raise InputError("this is a pipe or a device, not a file.", "Name a saved file.")
        if status.st_size > max_bytes:
            raise InputError(
                f"the file is too large: {_size(status.st_size)}, "
                f"and the limit is {_size(max_bytes)}.",
                "Check that it is the right file, or make it smaller.",
            )
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        raise InputError("there is no such file.", "Check its name and folder.") from None
    except OSError as error:
        raise InputError(
            f"the file cannot be read ({error.strerror}).",
            "Check its permissions, and that no other program has it locked.",
        ) from None


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB" if count >= 1e6 else f"{count:,} bytes"


def decode(data: bytes) -> str:
    """What `read_text` makes of a file's contents."""
    import chardet

    found = chardet.detect(
        data.rstrip(_PADDING) or data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS
    )
    if not found["encoding"]:
        raise InputError(
            f"this is a binary file ({found['mime_type']}), not a text file.",
            "Unpack an archive, or save a workbook (.xls, .xlsx) as CSV, and name that file. "
            "If it is text, remove its control characters, such as a terminal's colour codes.",
        )
    text = data.decode(found["encoding"], "replace").lstrip("\ufeff").rstrip(_PADDING.decode())
    if "\x00" in text or text.endswith("\ufffd"):
        fix = "Export or download it again, as plain text (from a spreadsheet, as CSV)."
        raise InputError("the file is cut short, or is partly binary.", fix)
    if not text or text.isspace():
        raise InputError("the file is empty.", "Check that it was saved or downloaded in full.")
    # Faster than two replacements, which matters in a year of logs.
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)
