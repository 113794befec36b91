"""Find a site or a scenario by its bundled name or its path, with all that it extends."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from plant.base.errors import InputError, quoted, suggest
from plant.standard.spec import PlantSpec
from scenarios.files.document import Node, keys_of
from scenarios.files.named_files import read_named_yaml
from scenarios.files.output import recover

FORMAT = 1
MAX_EXTENDS = 20

Kind = Literal["site", "scenario"]
_BUNDLED = Path(__file__).parents[1] / "bundled"
_ONLY_IN_SCENARIOS = {"site", "duration", "events", "checks", "waive", "jobs", "set", "step"}
# A file that another names is taken for one of ours if it has any of these.
KEYS = {
    *keys_of(PlantSpec),
    *_ONLY_IN_SCENARIOS,
    *("description", "weather", "limits", "sensors", "controllers", "forecast", "overrides"),
    *("format", "extends", "catalogue", "names", "record", "seed", "expects", "teaches"),
    *("record_every", "needs", "plant", "positions"),
}


def bundled(kind: Kind) -> dict[str, Path]:
    """The bundled files of a kind, by name."""
    paths = (_BUNDLED / f"{kind}s").glob("*.yaml")
    return {path.stem: path for path in sorted(paths, key=lambda path: path.stem)}


def starter_scenario() -> str:
    """The commented scenario that `twin init` writes."""
    return (_BUNDLED / "starter-scenario.yaml").read_text(encoding="utf-8")


def locate(name: Node, kind: Kind) -> Path:
    """The file that a node names. A bundled name wins: write "./hall" for a file of that name."""
    text = name.text(kind)
    if path := bundled(kind).get(text):
        return path
    path = name.path()
    for folder in (path, path.parent):
        recover(folder)
    # A run folder stands for the files in it.
    for candidate in (path / f"{kind}.yaml", path, Path(f"{path}.yaml"), Path(f"{path}.yml")):
        if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises on a name too long)
            return candidate
    other: Kind = "site" if kind == "scenario" else "scenario"
    if text in bundled(other):
        fix = f"The bundled {kind}s are: {', '.join(bundled(kind))}."
        raise InputError(f"{quoted(text)} is a {other}, and a {kind} is needed.", fix)
    fix = suggest(text, bundled(kind), f"bundled {kind}s")
    if "/" in text or "." in text:
        fix = f"Check its name and folder: it was looked for at {quoted(path, 200)}."
    raise InputError(f"{quoted(text, 200)} is neither a file nor a bundled {kind}.", fix)


def kind_of(name: str | Path) -> Kind:
    """Whether a name or a file is a site or a scenario."""
    if str(name) in bundled("site"):
        return "site"
    node = Node.of(name, "")
    for _ in range(MAX_EXTENDS):
        if node.value in bundled("site"):
            break
        try:
            path = locate(node, "scenario")
        except InputError:
            if node.place:
                break
            raise
        keys = _read(node, path).section("the file")
        if keys.keys() & _ONLY_IN_SCENARIOS:
            return "scenario"
        if "extends" not in keys or not isinstance(keys["extends"].value, str):
            break
        node = keys["extends"]
    return "site"


def layers(name: Node, kind: Kind) -> list[Node]:
    """A file and everything that it extends, the most basic first."""
    chain: list[Path] = []
    found: list[Node] = []
    reference: Node | None = name
    while reference:
        if chain and kind == "scenario" and reference.value in list(bundled("site")):
            fix = f'To run on it: "twin run outage --site {chain[0]}". A scenario names its "site".'
            raise reference.error("extends", "this is a site, and a scenario is needed.", fix)
        with reference.blamed("extends" if chain else ""):
            path = locate(reference, kind)
            if path.resolve() in [earlier.resolve() for earlier in chain]:
                cycle = " extends ".join(each.name for each in (*chain, path))
                fix = 'Remove one "extends". A bundled site is named without ".yaml".'
                raise InputError(f"this is a cycle: {cycle}.", fix)
            if len(chain) == MAX_EXTENDS:
                raise InputError(f"over {MAX_EXTENDS} files extend each other.", "Merge some.")
        chain.append(path)
        node = _read(reference, path)
        check_format(node)
        found.append(node.without("format", "extends"))
        reference = node.get("extends")
    return found[::-1]


def site_name(name: Node) -> str:
    """Its file's. A site.yaml, as calibration writes, has that of a user's file that it extends."""
    stem = Path(name.text("site")).stem
    base = stem == "site" and _read(name, locate(name, "site")).get("extends")
    return site_name(base) if base and base.value not in bundled("site") else stem


def check_format(node: Node) -> None:
    """Refuse a file from a later release. One that does not state its format is format 1."""
    stated = node.section("the file").get("format")
    if stated and stated.value not in (str(FORMAT), f"{FORMAT}.0"):
        cause = f"this release reads format {FORMAT}, and the file says {quoted(stated.plain())}."
        raise stated.error("format", cause, f'Upgrade ridethrough, or write "format: {FORMAT}".')


def _read(name: Node, path: Path) -> Node:
    shown = f"{path.name} (bundled)" if _BUNDLED in path.parents else _short(path)
    if path.suffix.lower() in (".epw", ".csv", ".tsv"):
        fix = "Name it in one: as weather.file, or as the file of a load event."
        raise InputError("this is a data file, not a site or a scenario.", fix, shown)
    node = read_named_yaml(name, path, "a site or a scenario", KEYS, shown)
    if node.value is None:
        raise node.error("", "the file holds no keys.", 'Run "twin init" for files to start from.')
    return node


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
