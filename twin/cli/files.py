"""`twin list`, `twin init` and `twin topology`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Annotated

import typer

from plant.base.errors import InputError, quoted, suggest
from twin.cli import options


def list_bundled() -> None:
    """Show the bundled sites, scenarios and models.

    For example: twin list
    """
    from scenarios.files.catalogue import bundled_models
    from scenarios.files.library import bundled
    from scenarios.files.yaml_text import read_yaml

    for title, paths in (("Sites", bundled("site")), ("Scenarios", bundled("scenario"))):
        print(title)
        for name, path in paths.items():
            print(f"  {name:<28}{read_yaml(path).plain()['description']}")
    print('Models, for "model:" in a section or an override')
    for kind, models in bundled_models().plain().items():
        for name, about in models.items():
            print(f"  {kind + ': ' + name:<28}{about['description']}")


def topology(
    site: Annotated[str, typer.Argument(metavar="SITE", help="A bundled name or a path.")],
) -> None:
    """Print the site's NVLink domains as a Slurm topology.conf of blocks.

    For example: twin topology hall > topology.conf
    """
    from scenarios.results.topology import slurm_topology
    from twin.api.running import load_site

    print(slurm_topology(load_site(site)), end="")


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")],
    site: Annotated[
        str, typer.Option("--site", metavar="SITE", help="The bundled site to start from.")
    ] = "hall",
) -> None:
    """Write a commented site and scenario to edit, with schemas for your editor.

    For example: twin init my-site --site pod
    """
    from scenarios import schema
    from scenarios.files import library
    from scenarios.files.output import Output
    from twin.api.running import load_site

    if site not in (sites := library.bundled("site")):
        raise InputError(f"{quoted(site)} is not bundled.", suggest(site, sites, "sites"), "--site")
    texts = {
        "site.yaml": schema.commented_site(load_site(site), sites[site].read_text("utf-8")),
        "scenario.yaml": library.starter_scenario(),
        "site.schema.json": json.dumps(schema.json_schema("site"), indent=1) + "\n",
        "scenario.schema.json": json.dumps(schema.json_schema("scenario"), indent=1) + "\n",
    }
    with Output(folder, "", [*texts]).writing() as staged:
        for name, text in texts.items():
            (staged / name).write_text(text, encoding="utf-8")
    print(f"Wrote {', '.join(texts)} in {folder}.")
    print(f"Next: twin check {folder / 'site.yaml'}, and then twin run {folder / 'scenario.yaml'}")


def expand(
    site: Annotated[str, typer.Argument(metavar="SITE", help="A bundled name or a path.")],
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Without this, it is printed.")
    ] = None,
    settings: options.Settings = None,
) -> None:
    """Write any site as a graph of named equipment, to edit into your own plant.

    For example: twin expand hall --out my-site.yaml
    """
    from scenarios.expand import expanded
    from scenarios.files.output import OutputFile
    from scenarios.files.yaml_text import dump_yaml
    from twin.api.running import load_site

    loaded, folder = load_site(site).changed(options.layers(settings)), (out or Path("-")).parent
    document = expanded(loaded, lambda file: Path(os.path.relpath(file, folder)).as_posix())
    text = dump_yaml(document, compact=True)
    if out is None:
        print(text, end="")
        return
    with OutputFile(out, "").writing() as staged:
        staged.write_text(text, encoding="utf-8")
    print(f"Wrote {out}. Next: twin check {out}")
