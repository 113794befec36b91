"""The console's page: as a server gives it, and as one file that holds a whole replay."""

from __future__ import annotations

import base64
import json
import posixpath
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from plant.base.wording import System
from scenarios.files.site import Site
from scenarios.results.stored import StoredRun
from viz.drawings import for_console
from viz.replay import Replay
from viz.scene import describe
from viz.summary import sized, summarise

_WEB = Path(__file__).parent / "web"
MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
# Whatever a site file holds, the page can load nothing from elsewhere and send nothing there.
POLICY = (
    "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'none'"
)
_FILE_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; "
    "img-src data: blob:; base-uri 'none'; form-action 'none'"
)
_IMPORT = re.compile(r"""(\b(?:from|import)\s*\(?\s*["'])(\.\.?/[\w./-]+\.js)(?=["'])""")
_COMMENT = re.compile(r"/\*\*\s.*?\*/|^ *//[^\n]*", re.DOTALL | re.MULTILINE)


@cache
def assets() -> dict[str, Path]:
    """The page's files, by their paths under /static/."""
    files = sorted(path for path in _WEB.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(_WEB).as_posix(): path for path in files}


def asset(name: str) -> str:
    """One of those files. Our scripts lose their comments, but keep their line numbers."""
    text = assets()[name].read_text("utf-8")
    if name.endswith(".js") and not name.startswith("vendor/"):
        return _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    return text


def packed_scene(site: Site) -> dict[str, Any]:
    """Its scene, with each batch's `centre` (by axis), `size` and `direction` made `_indexed`."""
    scene = describe(site)
    for batch in scene["parts"]:
        batch["centre"] = [_indexed(axis) for axis in zip(*batch["centre"], strict=True)]
        batch["size"] = _indexed(map(tuple, batch["size"]))
        batch["direction"] = _indexed(batch["direction"])
    return scene


def _indexed(column: Iterable[object]) -> tuple[list[object], list[int]]:
    """Its distinct values, and which of them each entry is."""
    distinct: dict[object, int] = {}
    places = [distinct.setdefault(value, len(distinct)) for value in column]
    return list(distinct), places


def replay_resources(run: StoredRun) -> dict[str, bytes]:
    """All that the page asks for to play a run, by path. The chunks are binary, the rest JSON."""
    replay = Replay(run)
    clock = {"time_zero": run.summary.get("time_zero")}
    documents = {
        "api/site": summarise(run.site, run.jobs) | {k: v for k, v in clock.items() if v},
        "console/drawings": for_console(run.site, sized(run.site)),
        "console/scene": packed_scene(run.site),
        "console/replay": replay.index,
    }
    return {path: as_json(document) for path, document in documents.items()} | {
        f"console/chunks/{number}": chunk for number, chunk in enumerate(replay.chunks)
    }


def as_json(document: object) -> bytes:
    """Encode a document as compact JSON."""
    return json.dumps(document, separators=(",", ":"), allow_nan=False).encode()


def served_page(feed: str) -> str:
    """The page, for a server of the "live" plant or of a "replay"."""
    return _template().render(feed=feed, units="si", styles=_styles(), packed=None)


def packed_page(resources: Mapping[str, bytes], system: System = "si") -> str:
    """The page with its code and these resources inside it, for opening from a disk."""
    texts = {name: asset(name) for name in assets()}
    modules = {
        f"twin/{name}": _data_url(name, _with_bare_imports(name, text))
        for name, text in texts.items()
        if name.endswith(".js")
    }
    packed = {
        "policy": _FILE_POLICY,
        "icon": _data_url("icon.svg", texts["icon.svg"]),
        "style": "\n".join(texts[name] for name in _styles()),
        "imports": {"imports": modules},
        "resources": {path: base64.b64encode(data).decode() for path, data in resources.items()},
    }
    return _template().render(feed="replay", units=system, packed=packed)


def _styles() -> list[str]:
    """The theme and the shell come first, so that a view's own rules beat theirs."""
    first = ["theme.css", "shell/shell.css"]
    return first + [name for name in assets() if name.endswith(".css") and name not in first]


def _with_bare_imports(name: str, source: str) -> str:
    """A module in a data: URL has no place of its own, so it must name others through the map."""

    def bare(match: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        return f"{match[1]}twin/{target}" if target in assets() else match[0]

    return _IMPORT.sub(bare, source)


def _data_url(name: str, text: str) -> str:
    media_type = MEDIA_TYPES[posixpath.splitext(name)[1]]
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("viz"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    return environment.get_template("console.html")
