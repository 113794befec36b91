"""What a page needs to know of a site, other than its geometry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from controllers.alarms import ALARMS
from plant.base.arrays import Array
from plant.base.log import Log
from plant.cooling.primary import Mains
from plant.cooling.tank import Tanks
from plant.equipment import FEEDS
from plant.plant import Plant
from scenarios.files.jobs import Job
from scenarios.files.site import Site
from scenarios.results.naming import Loop, loops_of
from viz.drawings.piping import in_series
from viz.nouns import nouns

# The rise [K] over which a loop's colours run, if nothing sizes it.
_USUAL_RISE = 10.0


def sized(site: Site) -> Plant:
    """A site's plant, with its sizes and its wiring."""
    return Plant([site.spec], [site.overrides], Log(site.spec.buildings))


def summarise(site: Site, jobs: Sequence[Job] = ()) -> dict[str, Any]:
    """The site's equipment, kinds of point and limits, in the units of points.csv.

    `jobs` are the scenario's. viz/web/types.js gives the shape.
    """
    spec, points, plant = site.spec, site.points, sized(site)
    loops = {
        letter: [_loop(site, plant, loop, building) for loop in loops_of(site) if loop.kind]
        for building, letter in enumerate(spec.buildings)
    }
    designs = {letter: _design(plant, loops[letter], i) for i, letter in enumerate(loops)}
    kinds = {name: kind for name, kind in points.kinds.items() if points.units[name].size}
    racks = points.labels("rack")

    def labels(marked: Array) -> list[str]:
        return list(racks[np.broadcast_to(marked, racks.shape)])

    return ({} if site.plant else _standard(site, plant)) | {
        "name": site.name,
        "description": spec.description,
        "buildings": list(spec.buildings),
        "rows": len(points.graph.rows),
        "halls": _halls(site),
        "loops": loops,
        "design": designs[spec.buildings[0]],
        "designs": designs,
        "tank_volumes": dict(zip(spec.buildings, plant.tanks.p.volume.tolist(), strict=True)),
        "limits": dict(spec.limits),
        "nouns": {kind: noun for kind, noun in nouns(points).items() if kind in kinds},
        "equipment": {name: points.units[name][0].tolist() for name in kinds},
        "parts": _parts(site),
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
        "alarms": {kind: [f"alarm_{a.name}" for a in ALARMS if a.kind == kind] for kind in kinds},
        "faults": {
            name: {"failure": kind.failure, "wear": kind.wear} for name, kind in kinds.items()
        },
        "spares": labels(points.floor.is_spare()),
        "storage": labels((plant.racks.p.gpus == 0) & ~points.floor.is_spare()),
        "boot_time": boots.item()
        if (boots := np.unique(plant.racks.p.boot_time)).size == 1
        else None,
        "air_cooled": labels(site.lacking["rack.inlet_temp"]),
        "jobs": [{"name": job.spec.name, "racks": labels(job.racks)} for job in jobs],
    }


def _parts(site: Site) -> dict[str, list[str]]:
    """What serves just one unit outside the rows, such as a chiller's pump, by that unit."""
    points, letter = site.points, site.spec.buildings[0]
    parts = defaultdict[str, list[str]](list)
    for kind in ("evap_pump", "pump", "dry_cooler", "tower"):
        for name, unit in zip(points.units[kind][0], points.in_graph(kind), strict=True):
            if chiller := unit.roles.get("chiller"):
                parts[letter + chiller].append(name)
    for name, unit in zip(points.units["cdu"][0], points.in_graph("cdu"), strict=True):
        if not unit.location.row and "valve" in unit.roles:
            parts[name].append(letter + unit.roles["valve"])
    return parts


def _halls(site: Site) -> list[dict[str, Any]]:
    """Those of the first building. A row's limit is None if it applies to nothing there."""
    points, letter = site.points, site.spec.buildings[0]
    limits = {name: site.limit(name)[0] for name in ("rack_inlet", "cold_aisle", "gpu")}
    places, labels = points.floor.row.places, points.labels("rack")[0]
    halls: dict[str, list[dict[str, Any]]] = {}
    for number, row in enumerate(points.graph.rows):
        inside = np.equal(places, number)
        own = {k: v[number] if k == "cold_aisle" else v[inside].min() for k, v in limits.items()}
        known = {key: float(value) if np.isfinite(value) else None for key, value in own.items()}
        described = {"label": letter + row.label, "racks": labels[inside].tolist(), "limits": known}
        halls.setdefault(row.hall, []).append(described)
    return [{"name": name, "rows": rows} for name, rows in halls.items()]


def _loop(site: Site, plant: Plant, loop: Loop, building: int) -> dict[str, Any]:
    """A loop's design point, and what is on it."""
    points, design, at = site.points, plant.design, (building, loop.place)
    own = points.shape.full(loop.name)

    def on(kind: str, role: str = "fluid", filling: str = loop.fluid) -> list[str]:
        marked = [unit.roles.get(role) == filling for unit in points.in_graph(kind)]
        return points.units[kind][building, np.array(marked, bool)].tolist()

    if loop.kind == "primary":
        supply, back = plant.primary.p.supply_temp[at], design.return_temp[at]
        flow, heat = design.flow[at], design.heat[at]
    else:
        racks = np.array([u.roles.get("secondary") == own for u in points.in_graph("rack")], bool)
        keys = plant.racks.p
        supply = site.spec.section(points.graph.units[own].section).lookup("supply_temp")
        flow = keys.flow[building, racks].sum()
        heat = (keys.power * keys.liquid_fraction)[building, racks].sum()
        back = supply + heat / (flow * plant.secondary.p.coolant[at]) if flow else supply
    loads = [("rack", "loop"), ("rack", "coil_loop"), ("load_bank", "loop")]
    coolers = [name for kind in ("chiller", "dry_cooler", "tower") for name in on(kind)]
    letter, tanks = site.spec.buildings[building], on("tank", "loop", own)
    return {
        "loop": loop.name,
        "name": letter + own,
        "supply_temp": float(supply),
        "return_temp": float(back if back > supply + 0.1 else supply + _USUAL_RISE),
        "flow": float(flow) * 1e3,
        "heat": float(heat) / 1e3,
        "serves_it": any(on(kind, role, own) for kind, role in loads),
        "tanks": tanks,
        "tanks_in_series": all(in_series(points.graph, name[len(letter) :]) for name in tanks),
        "coolers": [*coolers, *on("economizer"), *on("exchanger")],
    }


def _design(plant: Plant, loops: list[dict[str, Any]], building: int) -> dict[str, float]:
    """Of one building's loop with the most IT load, and of the site's largest rack."""
    unpiped = {"supply_temp": 20.0, "return_temp": 20 + _USUAL_RISE, "flow": 0.0, "heat": 0.0}
    main = max(loops, key=lambda loop: (loop["serves_it"], loop["heat"]), default=unpiped)
    racks, coolant = plant.racks.p, plant.cdus.p.supply_temp[building]
    return {key: main[key] for key in unpiped} | {
        "it_power": plant.design.it_power.item(building) / 1e3,
        "coolant_temp": float(coolant.min()) if coolant.size else main["supply_temp"],
        "rack_power": float(racks.power.max(initial=0)) / 1e3,
        "rack_flow": float(racks.flow.max(initial=0)) * 1e3,
    }


def _standard(site: Site, plant: Plant) -> dict[str, Any]:
    """How a site in the short form is arranged, in its own words. The page reads none of it."""
    graph = site.points.graph
    series = any(in_series(graph, tank) for tank in graph.of_kind(Tanks))
    feeds = {each.kind: each.p.feed.ravel() for each in plant.consumers if each.names}
    return {
        "racks_per_row": site.spec.lookup("layout.racks_per_row"),
        "arrangement": {
            "tanks": "series" if series else "parallel",
            "cdus": "row" if plant.secondary.names else "in_rack",
            "chillers": "water_cooled" if plant.towers.names else "air_cooled",
            "ring": len(graph.of_kind(Mains)) > len(graph.rows),
        },
        "feeds": {kind: FEEDS[np.bincount(each).argmax()] for kind, each in feeds.items()},
    }
