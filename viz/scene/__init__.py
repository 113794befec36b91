"""A site's geometry: the one description behind the browser, the pictures and the exports.

`describe` gives plain lists and dicts. Lengths are in metres, with x east, y up and z south (as in
glTF). The buildings are alike, so one is described, about its own origin, and each has a place.
**Names leave out the building's letter**: put it in front, so that "073.rack" is "A073.rack" and
".tank01.temp_01" is "A.tank01.temp_01". A site with no letters has the one building "".

    format      2
    buildings   [{letter, origin: [x, y, z]}]
    plot, hall  {low: [x, y, z], high: [x, y, z]}: all of one building's ground, and all its halls
    rooms       [{name, kind, low, high}]: a "container", a "hall", or a "plant" or "power" room.
                One that is inside another comes before it
    entrance    [x, z]: where a visitor starts, looking east
    trays       compute trays in a rack
    rows        [{label, air, x, z: [start, end], facing, cold: [x, x], hot: [x, x], racks}]: `x` is
                the racks' fronts, `start` is at the corridor, `cold` and `hot` are the aisles'
                edges, and `racks` are labels. `air` is "aisles", hot and cold, or the same but
                "open"; "room", all cold behind rear doors; or "closed" racks
    roles       {label: "spare" | "storage"}; any other rack is "compute". These labels, such as
                "A408", do have their letter, since overrides can make the buildings differ
    water       {supply_temp, return_temp}: the coldest and the warmest at the design point, in °C
    waters      [[flow, temp, loop]]: what is in the pipes and the tanks. `loop` is a name, and
                each of the others is a value: a point's name, an index into `formulas`, or None
    feeds       {equipment: [equipment]}: what powers each directly
    live        {equipment: value}: for each of those supplies, positive while it has power to give
    formulas    [[operation, [a, b], ...]], whose values are points or earlier formulas:
                  "sum"    of each number `a` times its value `b`
                  "mix"    the mean of the temperatures `b` by their flows `a`, leaving out any flow
                           that is not positive. If none is, it is the first temperature, unless
                           the first flow is unknown
                  "ratio"  `a` over `b`, or 0 if `b` is under 0.001
                  "least"  the lesser of `a` and `b`
    parts       [batch]

A batch is many copies of one shape. Every copy is square to the axes.

    name        what it is, such as "rack", "valve" or "supply_pipe"; no two batches share one
    shape       "box" or "cylinder"
    colour      "#rrggbb", when nothing else colours it
    opacity     1, or less for glass and for a tank's wall
    layer       "ground", "standing", or "envelope": the walls, roofs and lights, which a view
                from outside leaves off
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

All of it follows from the site's graph. `blocks.py` sorts the equipment into halls, rooms and
yards, each about a street (`street.py`), and `plot.py` places those and joins their pipes. Every
dimension is assumed, in `rows.py` and `machines.py`. Where overrides make the buildings differ,
the first one's sizes are drawn.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from plant.graph.plan import parameters
from plant.hall.rack import Racks
from scenarios.files.site import Site
from viz.scene.blocks import blocks_of
from viz.scene.parts import Box, Parts
from viz.scene.plot import lay_out
from viz.scene.power import feeds_of, live_of
from viz.scene.sizes import Sizes
from viz.scene.water import Value, Water, Waters

__all__ = ["describe"]

# Paving around all that stands on a plot, and the road between two plots [m].
_VERGE, _ROAD = 5.0, 14.0


def describe(site: Site) -> dict[str, Any]:
    """The site's geometry, in the form that this module's description gives.

    It raises `InputError` if the site's `positions` overlap.
    """
    sizes, parts = Sizes(site), Parts()
    waters = Waters(sizes)
    placed = lay_out(parts, blocks_of(site, sizes, waters), waters)
    west, east, north, south, top = parts.bounds()
    plot = Box(west - _VERGE, east + _VERGE, north - _VERGE, south + _VERGE, top)
    parts.between(
        "paving", None, (plot.west, -0.25, plot.north), (plot.east, -0.05, plot.south), "+y"
    )
    halls = [each for each in placed if each.block.kind == "hall"] or placed
    order = {row.label: place for place, row in enumerate(sizes.graph.rows)}
    rows = [row(each.x, each.z) for each in placed for row in each.block.street.rows]
    batches, used = parts.described()
    drawn = {name for batch in batches for name in batch["equipment"]}
    feeds = {name: own for name, own in feeds_of(sizes).items() if name in drawn}
    wide, deep = plot.east - plot.west + _ROAD, plot.south - plot.north + _ROAD
    return {
        "format": 2,
        "buildings": _places(site.spec.buildings, wide, deep),
        "plot": plot.described(),
        "hall": Box.around(each.ground for each in halls).described(),
        "rooms": [
            {"name": name, "kind": kind, **box.moved(each.x, each.z, each.way).described()}
            for each in placed
            for name, kind, box in each.block.street.rooms
        ],
        "entrance": [round(halls[0].x + 0.8, 3), round(halls[0].z, 3)],
        "trays": int(sizes.plant.racks.p.trays.max(initial=1)),
        "rows": sorted(rows, key=lambda row: order[row["label"]]),
        "roles": _roles(site),
        "feeds": feeds,
        **_values(waters, used, live_of(sizes, feeds, waters)),
        "parts": batches,
    }


def _values(waters: Waters, used: list[Water], live: dict[str, Value]) -> dict[str, Any]:
    loops = {loop: waters.design(loop) for loop in {water.loop for water in used}}
    formulas, new = waters.needed_for([*(v for water in used for v in water[:2]), *live.values()])
    return {
        "water": {
            "supply_temp": min((loop["supply_temp"] for loop in loops.values()), default=20),
            "return_temp": max((loop["return_temp"] for loop in loops.values()), default=30),
        },
        "waters": [
            [new.get(flow, flow), new.get(temp, temp), loops[loop]["name"]]
            for flow, temp, loop in used
        ],
        "live": {name: new.get(value, value) for name, value in live.items()},
        "formulas": formulas,
    }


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
