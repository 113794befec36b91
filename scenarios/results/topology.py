"""A site's NVLink domains as Slurm's `topology.conf`, for `TopologyPlugin=topology/block`."""

from __future__ import annotations

import numpy as np

from plant.graph.plan import parameters
from plant.hall.rack import Racks
from scenarios.files.site import Site


def slurm_topology(site: Site) -> str:
    """A block for each domain, spares included. A node is a tray, named like `a073-01`."""
    racks, domain = parameters(Racks, [site.spec], [site.overrides]), site.points.floor.domain
    labels, trays = site.points.labels(Racks.kind), racks.trays * (racks.gpus > 0)
    edges = np.flatnonzero(np.diff(domain)) + 1
    lines, sizes = [], []
    parts = ([part for row in each for part in np.split(row, edges)] for each in (labels, trays))
    for names, counts in zip(*parts, strict=True):
        nodes = [f"{name.lower()}-[01-{n:02d}]" for name, n in zip(names, counts, strict=True) if n]
        if nodes:
            lines.append(f"BlockName={names[0]} Nodes={','.join(nodes)}")
            sizes.append(counts.sum())
    return "\n".join([*lines, *([f"BlockSizes={min(sizes)}"] if sizes else []), ""])
