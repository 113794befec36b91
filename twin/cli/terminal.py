"""Whatever a command prints is shown as text, so that no name in a file can drive the terminal."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, TextIO

from plant.base.wording import printable

if TYPE_CHECKING:
    from rich.progress import Progress, ProgressColumn


class _TextOnly:
    """A stream that spells out the control characters that are written to it."""

    def __init__(self, stream: TextIO) -> None:
        self.unfiltered = stream

    def write(self, text: str) -> int:
        # What is not text is left for the stream to refuse, which is how typer tells its kind.
        self.unfiltered.write(printable(text) if isinstance(text, str) else text)
        return len(text)

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unfiltered, name)


def filter_output() -> None:
    """Make stdout and stderr take text only, for the rest of the process."""
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) and not isinstance(stream, _TextOnly):
            if hasattr(stream, "reconfigure"):  # a terminal without ° must not lose the verdict
                stream.reconfigure(errors="replace")
            setattr(sys, name, _TextOnly(stream))


def progress_display(*columns: ProgressColumn) -> Progress:
    """A progress bar on stderr. It alone may move the cursor, so give it `printable` titles."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(file=getattr(sys.stderr, "unfiltered", sys.stderr))
    return Progress(
        *columns,
        console=console,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
        redirect_stderr=False,
    )
