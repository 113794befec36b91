"""The room around the rows: floor, walls, roof and lights, and the mains over the corridor."""

from __future__ import annotations

from plant.solver.graph import Graph
from viz.scene.parts import Parts, Water
from viz.scene.plan import COLD_AISLE, HEIGHT, MAIN_LEVEL, MAIN_OFFSET, Arrangement, Plan
from viz.scene.rows import SUPPLY_AT

SUPPLY: Water = ((".primary.flow", ".primary.supply_temp"),)
RETURN: Water = ((".primary.flow", ".primary.return_temp"),)
_WALL, _KERB, _DOOR_WIDTH, _DOOR_HEIGHT = 0.3, 0.35, 2.4, 2.8


def build_hall(parts: Parts, graph: Graph, plan: Plan) -> None:
    """All that is indoors and belongs to no row."""
    _room(parts, plan)
    _mains(parts, graph, plan)


def _room(parts: Parts, plan: Plan) -> None:
    west, east, north, south = -_WALL, plan.length + _WALL, plan.north - _WALL, plan.south + _WALL
    parts.between("floor", None, (west, -0.05, north), (east, 0, south), "+y")
    parts.between("roof", None, (west, HEIGHT, north), (east, HEIGHT + _WALL, south), "+y")
    half = _DOOR_WIDTH / 2
    runs = [(west, north, east, plan.north), (west, plan.south, east, south)]
    for a, b in ((west, 0), (plan.length, east)):
        runs += [(a, plan.north, b, -half), (a, half, b, plan.south)]
        parts.between("wall", None, (a, _DOOR_HEIGHT, -half), (b, HEIGHT, half), "+x")
    # The kerb marks the walls' line in views that leave them off.
    for x, z, to_x, to_z in runs:
        parts.between("kerb", None, (x, 0, z), (to_x, _KERB, to_z))
        parts.between("wall", None, (x, _KERB, z), (to_x, HEIGHT, to_z))
    lights = {(round(row.x(-COLD_AISLE / 2), 3), row.z(row.length / 2)) for row in plan.rows}
    for x, z in sorted(lights):
        parts.stand("light", None, (x, HEIGHT - 0.1, z), (0.25, 0.1, plan.rows[0].length), "-y")
    for z in (-1.5, 1.5):
        foot = (plan.length / 2, HEIGHT - 0.1, z)
        parts.stand("light", None, foot, (plan.length - 2, 0.1, 0.16), "-y")


def _mains(parts: Parts, graph: Graph, plan: Plan) -> None:
    size, end = plan.main_bore, max(row.x(0) for row in plan.rows) + 1.4
    for kind, z, water in (
        ("supply_pipe", MAIN_OFFSET, SUPPLY),
        ("return_pipe", -MAIN_OFFSET, RETURN),
    ):
        path = [(0.0, MAIN_LEVEL, z), (end, MAIN_LEVEL, z)]
        paths = [path]
        if Arrangement.of(graph).ring:
            # The ring's other arm runs above the first, and joins it at the far end.
            above = MAIN_LEVEL + size + 0.2
            paths.append([(0.8, MAIN_LEVEL, z), (0.8, above, z), (end, above, z), path[1]])
        for each in paths:
            parts.pipe(kind, ".primary", each if water is SUPPLY else each[::-1], size, water)
    sections = [row.section for row in graph.rows]
    for name in dict.fromkeys(sections):
        row = plan.rows[sections.index(name)]
        x = row.x(SUPPLY_AT) - (0.75 if row.side < 0 else -0.75)
        parts.add(
            "valve", name, (x, MAIN_LEVEL, MAIN_OFFSET), (0.3, size + 0.14, size + 0.14), "-x"
        )
