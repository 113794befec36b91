"""A site's NVLink domains as Slurm's `topology.conf`, for `TopologyPlugin=topology/block`."""

from __future__ import annotations

from plant.graph.plan import parameters
from plant.hall.rack import Racks
from scenarios.files.site import Site


def slurm_topology(site: Site) -> str:
    """A block for each domain, spares included. A node is a tray, named like `a073-01`."""
    racks, domain = parameters(Racks, [site.spec], [site.overrides]), site.short.layout.domain
    labels = site.points.labels(Racks.kind)
    trays = (racks.trays * (racks.gpus > 0)).ravel()
    lines, sizes = [], []
    for names, counts in zip(labels.reshape(-1, domain), trays.reshape(-1, domain), strict=True):
        nodes = [f"{name.lower()}-[01-{n:02d}]" for name, n in zip(names, counts, strict=True) if n]
        if nodes:
            lines.append(f"BlockName={names[0]} Nodes={','.join(nodes)}")
            sizes.append(counts.sum())
    return "\n".join([*lines, *([f"BlockSizes={min(sizes)}"] if sizes else []), ""])
