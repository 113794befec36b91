"""The scene of `viz.scene` outside the browser: as files, as pyvista objects, and as pictures."""

from __future__ import annotations

from pathlib import Path

from plant.base.errors import InputError, quoted
from scenarios.files.output import OutputFile
from scenarios.files.site import Site
from scenarios.results.stored import read_run
from viz.pictures.assembly import assemble
from viz.pictures.extras import require
from viz.pictures.gltf import write_gltf

__all__ = ["SCENE_SUFFIXES", "write_scene"]

_GLTF, _USD = (".glb", ".gltf"), (".usd", ".usda", ".usdc")
SCENE_SUFFIXES = _GLTF + _USD


def write_scene(source: Site | Path, out: Path) -> None:
    """Write a site, or the site of a run folder, in the format that the suffix of `out` names."""
    suffix, write = out.suffix.lower(), write_gltf
    if suffix in _USD:
        require("usd", "writing USD", "pxr", otherwise="A .glb file needs nothing more.")
        from viz.pictures.usd import write_usd as write
    elif suffix not in _GLTF:
        fix = f"End its name with one of: {', '.join(SCENE_SUFFIXES)}."
        raise InputError(f"{quoted(out.suffix)} is not a format of scene.", fix, str(out))
    site = source if isinstance(source, Site) else read_run(source).site
    with OutputFile(out, "scene").writing() as staged:
        write(assemble(site), staged)
