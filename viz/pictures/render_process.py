"""OpenGL, kept in a process of its own: VTK crashes where there is none, rather than raising."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from plant.base.arrays import Array
from plant.base.errors import InputError
from scenarios.worker import Stopped, Worker
from viz.pictures.camera import Camera
from viz.renderer import Renderer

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
    with tempfile.TemporaryFile() as log, closing(Worker(log)) as worker:
        cause, fix = "rendering needs OpenGL, which could not be started.", _NO_GL
        try:
            worker.hold(Renderer, size)
            cause, fix = "the renderer stopped.", "It may be short of memory: try a smaller --size."
            worker.call(Renderer.load, layers, sky)
            yield lambda camera, colours: worker.call(
                Renderer.draw, camera.eye, camera.target, camera.angle, colours
            )
        except Stopped:
            log.seek(0)
            said = log.read().decode(errors="replace").strip().splitlines()
            last = said[-1].rpartition("| ")[2].removesuffix("\x1b[0m")[:200] if said else ""
            code = worker.process.returncode
            detail = f"The renderer ended with code {code}{': ' * bool(last)}{last}"
            raise InputError(cause, f"{fix}\n({detail})") from None
