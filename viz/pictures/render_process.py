"""OpenGL, kept in a process of its own: VTK crashes where there is none, rather than raising."""

from __future__ import annotations

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from plant.arrays import Array
from plant.errors import InputError
from viz.pictures.camera import Camera

_NO_GL = (
    "On Debian or Ubuntu, run: sudo apt-get install libegl1 libgl1 libgl1-mesa-dri\n"
    "On Fedora or RHEL: sudo dnf install mesa-libEGL mesa-libGL mesa-dri-drivers\n"
    "Neither a display nor a GPU is needed. On Windows or macOS, update the graphics driver."
)


@contextmanager
def render_process(
    layers: list[dict[str, Any]], size: tuple[int, int], sky: tuple[str, str]
) -> Iterator[Callable[[Camera, list[Array]], Array]]:
    """A function from a camera and the layers' colours to pixels, as (line, column, 3)."""
    # It is run as a file, with -P, so that nothing in the user's folder can be imported by mistake.
    command = [sys.executable, "-P", str(Path(__file__).with_name("drawing.py"))]
    with tempfile.TemporaryFile() as log:
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        assert child.stdin and child.stdout
        asking, answering = child.stdin, child.stdout

        def ask(question: object, cause: str, fix: str) -> Any:
            try:
                pickle.dump(question, asking)
                asking.flush()
                return pickle.load(answering)
            except (OSError, EOFError, pickle.UnpicklingError):
                code = child.wait()
                log.seek(0)
                said = log.read().decode(errors="replace").strip().splitlines()
                last = said[-1].rpartition("| ")[2].removesuffix("\x1b[0m")[:200] if said else ""
                detail = f"The renderer ended with code {code}{': ' * bool(last)}{last}"
                raise InputError(cause, f"{fix}\n({detail})") from None

        def draw(camera: Camera, colours: list[Array]) -> Array:
            return ask((camera.eye, camera.target, camera.angle, colours), *stopped)

        stopped = ("the renderer stopped.", "It may be short of memory: try a smaller --size.")
        try:
            ask(size, "rendering needs OpenGL, which could not be started.", _NO_GL)
            ask((layers, sky), *stopped)
            yield draw
        finally:
            child.kill()
            child.wait()
            answering.close()
            with suppress(OSError):  # what it never read cannot be flushed
                asking.close()
