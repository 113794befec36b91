"""Read a file that another file names, and quote nothing of it unless it is ours to parse.

A scenario may come from anyone and name any path, and an error message is often sent back to its
author.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from plant.base.errors import InputError
from scenarios.files.document import Node
from scenarios.files.yaml_text import MAX_BYTES, parse_yaml
from scenarios.readers.text import read_text
from scenarios.readers.trends import SUFFIXES


def read_named_yaml(
    name: Node, path: Path, what: str, keys: Collection[str], shown: str = ""
) -> Node:
    """The YAML at `path`, which `name` led to. It is `what` if it has any of `keys`."""
    text, shown = read_text(path, MAX_BYTES), shown or str(path)
    if not (name.is_from_file or path.is_symlink()):
        return parse_yaml(text, shown, path.parent)
    try:
        node = parse_yaml(text, shown, path.parent)
    except InputError:
        if any(key in keys for key in re.findall(r"(?m)^(\w+)[\w.]*:", text)):
            raise
    else:
        found = node.value if isinstance(node.value, dict) else ()
        if not node.value or any(key.partition(".")[0] in keys for key in found):
            return node
    cause = f"this is not {what}: it is not YAML with any of the keys that one has."
    raise InputError(cause, "Check that the right file is named, and look at it yourself.", shown)


@contextmanager
def reading_named_log(name: Node) -> Iterator[None]:
    """Let the block's errors quote the log that `name` leads to only if that came with it.

    Such a log is in the folder of the file that names it. An EPW file may be anywhere.
    """
    try:
        yield
    except InputError as error:
        if not (name.is_from_file and os.path.isfile(name.path())):  # noqa: PTH113 (never raises)
            raise
        path = name.path().resolve()
        is_own = path.is_relative_to(name.folder.resolve()) and path.suffix.lower() in SUFFIXES
        if is_own or path.suffix.lower() == ".epw":
            raise
        cause = (
            "it cannot be used as a log. It is not a CSV file or a workbook in the folder of the "
            "file that names it, so nothing in it is quoted."
        )
        fix = "If it is the right file, copy it into that folder and name the copy, to be told why."
        line = re.search(r", line \d+", error.place)
        raise InputError(cause, fix, f"{path}{line[0] if line else ''}") from None
