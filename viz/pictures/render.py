"""Stills and videos."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from plant.base.errors import InputError
from plant.base.wording import System
from viz.pictures.callouts import Callouts
from viz.pictures.camera import Focus, cameras
from viz.pictures.caption import FOOT, Caption
from viz.pictures.paint import Painter
from viz.pictures.render_process import render_process
from viz.pictures.sheet import Sheet, Theme
from viz.pictures.stage import Stage

RATE = 24
# The captions are laid out for a page of at least this width and height.
_PAGE = (1600, 900)
# With its colour space stated, every player shows the legend's colours alike.
_ENCODING = (
    "-vf scale=out_color_matrix=bt709 -colorspace bt709 -pix_fmt yuv420p "
    "-c:v libx264 -preset fast -crf 20 -movflags +faststart"
)


@dataclass(frozen=True)
class Shot:
    """How a picture is framed and lettered. `size` is in pixels."""

    view: str
    focus: Focus
    size: tuple[int, int]
    theme: Theme
    system: System


def frames(painter: Painter, shot: Shot, times: Sequence[float]) -> Generator[Image.Image]:
    """A picture for each time. Each is drawn larger and then reduced, which smooths its edges."""
    subject, buildings, indoors = painter.subject, shot.focus.buildings, shot.view == "aisle"
    factor = 2 if max(shot.size) <= 4096 else 1
    width, height = (factor * each for each in shot.size)
    scale = min(width / _PAGE[0], height / _PAGE[1])
    callouts = Callouts(subject, shot.focus, indoors, times)
    top = round(callouts.top * scale)
    size = (width, height - top - round(FOOT * scale))
    path = cameras(shot.view, shot.focus, subject, size, len(times))
    stage = Stage(painter, buildings, path[0], indoors, shot.theme.ground)
    caption = Caption(painter, buildings, shot.system)
    with render_process(stage.layers, size, shot.theme.sky) as draw:
        for time, camera in zip(times, path, strict=True):
            pixels = draw(camera, stage.colours(painter.paint(time), time))
            image = Image.new("RGB", (width, height), shot.theme.panel)
            image.paste(Image.fromarray(pixels), (0, top))
            sheet = Sheet(image, scale, shot.theme)
            callouts.draw(sheet, camera, time)
            caption.draw(sheet, time)
            yield image.reduce(factor)


def write_still(painter: Painter, shot: Shot, time: float, out: Path) -> None:
    """In the format that the suffix names."""
    (image,) = frames(painter, shot, [time])
    image.save(out, quality=92, subsampling=0)


def write_video(
    painter: Painter,
    shot: Shot,
    times: Sequence[float],
    out: Path,
    progress: Callable[[float], object] | None,
) -> None:
    """H.264 in MP4, which browsers and slide programs play."""
    from imageio_ffmpeg import get_ffmpeg_exe

    try:
        program = get_ffmpeg_exe()
    except RuntimeError:  # its wheels hold one only for the common platforms
        fix = "Install it. On Debian or Ubuntu, run: sudo apt-get install ffmpeg"
        raise InputError("a video needs ffmpeg, and none was found.", fix) from None
    # The library's own writer ignores a failure at the end, such as a full disk.
    given = f"-v error -f rawvideo -pix_fmt rgb24 -s {shot.size[0]}x{shot.size[1]} -r {RATE} -i -"
    command = [program, *given.split(), *_ENCODING.split(), str(out)]
    with tempfile.TemporaryFile() as log, closing(frames(painter, shot, times)) as images:
        with (
            suppress(BrokenPipeError),
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as encoder,
        ):
            assert encoder.stdin
            for number, image in enumerate(images, 1):
                encoder.stdin.write(image.tobytes())
                if progress:
                    progress(number)
        if encoder.wait():
            log.seek(0)
            said = log.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise OSError(0, f"ffmpeg failed: {said or encoder.returncode}")
