"""Stills and videos."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from plant.wording import System
from viz.pictures.callouts import Callouts
from viz.pictures.camera import Focus, cameras
from viz.pictures.caption import FOOT, HEAD, Caption
from viz.pictures.darkroom import darkroom
from viz.pictures.paint import Painter
from viz.pictures.sheet import Sheet, Theme
from viz.pictures.stage import Stage

RATE = 24
# The captions are laid out for a page of at least this width and height.
_PAGE = (1600, 900)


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
    top = round(HEAD * scale)
    size = (width, height - top - round(FOOT * scale))
    path = cameras(shot.view, shot.focus, subject, size, len(times))
    stage = Stage(subject, buildings, path[0], indoors, shot.theme.ground)
    caption = Caption(painter, buildings, shot.system)
    with darkroom(stage.layers, size, shot.theme.sky) as expose:
        for time, camera in zip(times, path, strict=True):
            pixels = expose(camera, stage.colours(painter.paint(time), time))
            image = Image.new("RGB", (width, height), shot.theme.panel)
            image.paste(Image.fromarray(pixels), (0, top))
            sheet = Sheet(image, scale, shot.theme)
            Callouts(sheet, subject, buildings, camera, indoors).draw(time)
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
    from imageio_ffmpeg import write_frames

    options = ["-crf", "20", "-preset", "fast", "-movflags", "+faststart"]
    video = write_frames(
        str(out), shot.size, fps=RATE, quality=None, macro_block_size=2, output_params=options
    )
    with closing(frames(painter, shot, times)) as images, closing(video):
        for number, image in enumerate(images):
            if number == 0:
                video.send(None)
            video.send(np.asarray(image))
            if progress:
                progress(number + 1)
