"""What a page needs to know of a site, other than its geometry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plant.base.arrays import Array
from plant.base.log import Log
from plant.equipment import FEEDS
from plant.plant import Plant
from scenarios.files.jobs import Job
from scenarios.files.site import Site
from viz.scene.plan import Arrangement


def summarise(site: Site, jobs: Sequence[Job] = ()) -> dict[str, Any]:
    """The site's equipment, kinds of point and limits, in the units of points.csv.

    `jobs` are the scenario's. A site in the short form also has its layout and its design, which
    the console draws from. viz/web/types.js gives the shape.
    """
    spec, points = site.spec, site.points
    plant = Plant([spec], [site.overrides], Log(spec.buildings))
    kinds = {name: kind for name, kind in points.kinds.items() if points.units[name].size}
    racks = points.labels("rack")

    def labels(marked: Array) -> list[str]:
        return list(racks[np.broadcast_to(marked, racks.shape)])

    return ({} if site.plant else _standard(site, plant)) | {
        "name": site.name,
        "description": spec.description,
        "buildings": list(spec.buildings),
        "rows": len(points.graph.rows),
        "limits": dict(spec.limits),
        "equipment": {name: points.units[name][0].tolist() for name in kinds},
        "names": site.names,
        "points": {
            key: {
                "unit": block.point.unit,
                "us_unit": block.point.dimension.us,
                "kind": block.point.kind,
                "description": block.point.description,
                "low": block.point.low,
                "high": block.point.high,
            }
            for key, block in points.blocks.items()
            if block.kind in kinds
        },
        "faults": {
            name: {"failure": kind.failure, "wear": kind.wear} for name, kind in kinds.items()
        },
        "spares": labels(points.floor.is_spare()),
        "storage": labels((plant.racks.p.gpus == 0) & ~points.floor.is_spare()),
        "jobs": [{"name": job.spec.name, "racks": labels(job.racks)} for job in jobs],
    }


def _standard(site: Site, plant: Plant) -> dict[str, Any]:
    buildings = site.spec.buildings
    return {
        "racks_per_row": site.short.layout.racks_per_row,
        "design": _design(site, plant, 0),
        "designs": {name: _design(site, plant, i) for i, name in enumerate(buildings)},
        "tank_volumes": dict(zip(buildings, plant.tanks.p.volume.tolist(), strict=True)),
        "arrangement": Arrangement.of(site.points.graph)._asdict(),
        "feeds": {each.kind: FEEDS[_commonest(each.p.feed)] for each in plant.consumers},
    }


def _commonest(values: Array) -> int:
    return int(np.bincount(values.ravel()).argmax())


def _design(site: Site, plant: Plant, building: int) -> dict[str, float]:
    """Of one building, and of the site's largest rack."""
    design, racks = plant.design, plant.racks.p
    return {
        "supply_temp": plant.primary.p.supply_temp.item(building),
        "return_temp": design.return_temp.item(building),
        "flow": design.flow.item(building) * 1e3,
        "heat": design.heat.item(building) / 1e3,
        "it_power": design.it_power.item(building) / 1e3,
        "coolant_temp": site.short.cdus.supply_temp,
        "rack_power": float(racks.power.max()) / 1e3,
        "rack_flow": float(racks.flow.max()) * 1e3,
    }
