"""`twin view` and `twin export`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from plant.base.errors import InputError

if TYPE_CHECKING:
    import socket

    from scenarios.results.stored import StoredRun

_HOST, _USUAL_PORT = "127.0.0.1", 8090
_PAGES = (".html", ".htm")


def view(
    folder: Annotated[
        Path, Argument(metavar="DIR", help="A run folder, a shadow's, or an event's.")
    ],
    http: Annotated[
        int | None,
        Option(
            "--http",
            metavar="PORT",
            min=0,
            max=65535,
            help=f"Serve the console; {_USUAL_PORT} by default, or a free port if that is taken.",
        ),
    ] = None,
) -> None:
    """Play a run in the browser: the console and the 3D walkthrough, with a time slider.

    For example: twin view runs/outage

    It serves this machine alone. To show it to someone else, use "twin export".
    """
    import asyncio
    import contextlib

    from twin.http import listener
    from twin.http.console import replay_app
    from twin.http.guard import Guard

    run = _read(folder)
    with _bind(http) as bound, contextlib.suppress(KeyboardInterrupt):
        app = Guard(replay_app(_resources(run)))
        url = f"http://{_HOST}:{bound.getsockname()[1]}/"
        print(f"Playing {folder}.", f"Console: {url}", "Ctrl-C stops it.", sep="\n", flush=True)
        asyncio.run(listener.serve(app, bound))


def _bind(port: int | None) -> socket.socket:
    import socket

    try:
        return socket.create_server((_HOST, _USUAL_PORT if port is None else port))
    except OSError:
        if port is None:
            return _bind(0)
        cause = f"port {port} is in use, or is not allowed."
        raise InputError(cause, "Give another, or leave this out.", "--http") from None


def _read(folder: Path) -> StoredRun:
    from scenarios.results.watched import read_playable

    return read_playable(folder)


def _resources(run: StoredRun) -> dict[str, bytes]:
    from viz.page import replay_resources

    for note in run.notes:
        print(f"Note: {note}", file=sys.stderr)
    return replay_resources(run)


def export(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A run's, a shadow's or an event's folder. For a scene, a site will do too.",
        ),
    ],
    out: Annotated[
        Path | None,
        Option(
            "--out",
            metavar="FILE",
            help="A replay (.html), or a scene (.glb, .gltf, .usd, .usda, .usdc). By default, "
            "NAME.html for a run and NAME.glb for a site.",
        ),
    ] = None,
    units: Annotated[
        str,
        Option(
            "--units", metavar="si|us", help="What a replay opens in, until its viewer chooses."
        ),
    ] = "si",
) -> None:
    """Write a run as one HTML file that plays offline, or a site's scene as glTF or USD.

    \b
    For example:
      twin export runs/outage --out outage.html
      twin export hall --out hall.glb
    """
    from scenarios.files.library import bundled
    from scenarios.files.output import OutputFile
    from twin.api.result import unit_system
    from twin.api.running import load_site
    from viz.page import packed_page
    from viz.pictures import SCENE_SUFFIXES, write_scene

    path, system = Path(source), unit_system(units)
    is_site = path.is_file() or (source in bundled("site") and not (path / "summary.json").exists())
    out = out or Path(f"{path.stem}.glb" if is_site else f"{path.resolve().name}.html")
    if out.suffix.lower() in SCENE_SUFFIXES:
        is_run = path.is_dir() and not is_site
        site = _read(path).site if is_run else load_site(source)
        write_scene(site, out)
    elif out.suffix.lower() not in _PAGES:
        fix = f"End its name with .html, or for the scene with {', '.join(SCENE_SUFFIXES)}."
        raise InputError("this is not a kind of file that can be exported.", fix, str(out))
    elif is_site:
        fix = f'Make one with "twin run outage --site {source}", and export its folder.'
        raise InputError("a replay needs a run folder, and this is not one.", fix, source)
    else:
        run = _read(path)
        with OutputFile(out, "replay").writing() as staged:
            staged.write_text(packed_page(_resources(run), system), encoding="utf-8")
    print(f"Wrote {out} ({max(out.stat().st_size / 1e6, 0.1):.1f} MB)")
