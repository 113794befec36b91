"""A site's geometry: the one description behind the browser, the pictures and the exports.

`describe` gives plain lists and dicts. Lengths are in metres, with x east, y up and z south (as in
glTF). The buildings are alike, so one is described, about its own origin, and each has a place.
**Names leave out the building's letter**: put it in front, so that "073.rack" is "A073.rack" and
".tank01.temp_01" is "A.tank01.temp_01".

    format      1
    buildings   [{letter, origin: [x, y, z]}]
    plot, hall  {low: [x, y, z], high: [x, y, z]}: all of one building's ground, and its room
    entrance    [x, z]: where a visitor starts, looking east
    trays       compute trays in a rack
    air         "aisles", hot and cold; "room", all cold behind rear doors; or "closed" racks
    rows        [{label, x, z: [start, end], facing, cold: [x, x], hot: [x, x]}]: `x` is the racks'
                fronts, `start` is at the corridor, and `cold` and `hot` are the aisles' edges
    roles       {label: "spare" | "storage"}; any other rack is "compute". These labels, such as
                "A408", do have their letter, since overrides can make the buildings differ
    waters      [[[flow, temp, rise?], ...], ...]: what is in the pipes and the tanks, as streams of
                point names. A water's flow is its streams' sum, and its temperature is their mean
                by flow, each being `temp` plus `rise`. Standing water's `flow` is None
    parts       [batch]

A batch is many copies of one shape. Every copy is square to the axes.

    name        what it is, such as "rack", "valve" or "supply_pipe"; no two batches share one
    shape       "box" or "cylinder"
    colour      "#rrggbb", when nothing else colours it
    opacity     1, or less for glass and for a tank's wall
    layer       "ground", "indoor", "outdoor", or "envelope": the walls, roof and lights, which a
                view from outside leaves off
    landmark    true if it is still worth drawing from across a campus
    running     the equipment's point that is 1 while it works, or None

and these lists, with one entry for each copy:

    equipment   the equipment that it belongs to, or None. A name's first copy is its main body
    centre      [x, y, z]
    size        [x, y, z]: its extent along each axis of the building, so no turning is needed
    direction   "+x", "-x", "+y", "-y", "+z" or "-z": where a box's front faces; or a cylinder's
                axis, which in a pipe is the way that a positive flow goes
    water       pipes and tanks' layers only: an index into `waters`
    text        signs only: what its front reads, with "{}" for the building's letter

A site file holds no drawings, so every dimension is assumed: docs/walkthrough.md lists them. Where
overrides make the buildings differ, the first one's sizes are drawn.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plant.graph.plan import parameters
from plant.hall.rack import Racks
from scenarios.files.site import Site
from viz.scene.hall import build_hall
from viz.scene.parts import Parts
from viz.scene.plan import HEIGHT, air_kind, plan_hall
from viz.scene.rows import build_row
from viz.scene.yard import build_yard

__all__ = ["describe"]

# Paving around all that stands on a plot, and the road between two plots [m].
_VERGE, _ROAD = 5.0, 14.0


def describe(site: Site) -> dict[str, Any]:
    """The site's geometry, in the form that this module's description gives."""
    spec, graph, parts = site.short, site.points.graph, Parts()
    plan = plan_hall(graph, spec)
    for row in plan.rows:
        build_row(parts, graph, spec, row)
    build_hall(parts, graph, plan)
    build_yard(parts, site, plan)
    (west, _, north), (east, top, south) = parts.bounds()
    west, north, east, south = west - _VERGE, north - _VERGE, east + _VERGE, south + _VERGE
    parts.between("paving", None, (west, -0.25, north), (east, -0.05, south), "+y")
    return {
        "format": 1,
        "buildings": _places(spec.buildings, east - west + _ROAD, south - north + _ROAD),
        "plot": _extent((west, 0, north), (east, top, south)),
        "hall": _extent((0, 0, plan.north), (plan.length, HEIGHT, plan.south)),
        "entrance": [0.8, 0.0],
        "trays": spec.racks.trays,
        "air": air_kind(spec),
        "rows": [row.described() for row in plan.rows],
        "roles": _roles(site),
        "waters": parts.waters(),
        "parts": parts.batches(),
    }


def _extent(low: tuple[float, ...], high: tuple[float, ...]) -> dict[str, list[float]]:
    return {"low": [round(v, 3) for v in low], "high": [round(v, 3) for v in high]}


def _places(letters: tuple[str, ...], wide: float, deep: float) -> list[dict[str, Any]]:
    """In reading order, on a grid that is about as deep as it is wide."""
    across = min(len(letters), math.ceil(math.sqrt(len(letters) * deep / wide)))
    return [
        {"letter": letter, "origin": [round(n % across * wide), 0, round(n // across * deep)]}
        for n, letter in enumerate(letters)
    ]


def _roles(site: Site) -> dict[str, str]:
    labels = site.points.labels(Racks.kind)
    spares = np.broadcast_to(site.points.floor.is_spare(), labels.shape)
    gpus = parameters(Racks, [site.spec], [site.overrides]).gpus
    return {
        label: "spare" if spare else "storage"
        for label, spare, count in zip(labels.flat, spares.flat, gpus.flat, strict=True)
        if spare or not count
    }
