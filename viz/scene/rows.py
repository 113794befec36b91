"""One row: its cabinets, their pipes and valves, its containment and its air coolers."""

from __future__ import annotations

from plant.electrical.panel import CoolingPanels, RackPanels
from plant.hall.aisle import Aisles
from plant.hall.cdu import Cdus
from plant.hall.network_rack import NetworkRacks
from plant.hall.rack import Racks
from plant.solver.graph import Graph
from plant.standard.spec import PlantSpec
from viz.scene.parts import Parts, Water
from viz.scene.plan import (
    BACK_WALK,
    CDU_WIDTH,
    FAN_WALL,
    HEADER_LEVEL,
    HOT_AISLE,
    MAIN_LEVEL,
    MAIN_OFFSET,
    RACK_DEPTH,
    RACK_HEIGHT,
    RACK_WIDTH,
    Row,
    air_kind,
    bore,
    row_cdus,
)

# How far behind the racks' fronts the supply and the return run.
SUPPLY_AT, RETURN_AT = 0.55, 0.95
_VALVE_LEVEL, _DOORWAY, _POST = 2.72, 1.0, 0.06
_PRIMARY = ".primary.supply_temp"
Cabinets = list[tuple[str, float]]
"""Each one's name, and how far along the row its middle is."""


def build_row(parts: Parts, graph: Graph, spec: PlantSpec, row: Row) -> None:
    """From the corridor: any row CDUs, the racks in order, and the network rack."""
    cdus = [(name, (n + 0.5) * CDU_WIDTH) for n, name in enumerate(row_cdus(graph, row.number))]
    racks = [
        (name, len(cdus) * CDU_WIDTH + (n + 0.5) * RACK_WIDTH)
        for n, name in enumerate(graph.of_kind(Racks, row.number))
    ]
    for name, along in racks:
        label = graph.units[name].location.label
        _cabinet(parts, row, "rack", name, "{}" + label, along, RACK_WIDTH)
    for name in graph.of_kind(NetworkRacks, row.number):
        _cabinet(parts, row, "network", name, "NET", row.length - RACK_WIDTH / 2, RACK_WIDTH)
    header_bore = min(max(bore(len(racks) * spec.racks.power), 0.08), 0.3)
    if cdus:
        _row_cdus(parts, graph, row, cdus, racks, header_bore)
    else:
        _rack_cdus(parts, graph, row, dict(racks), header_bore)
    (aisle,) = graph.of_kind(Aisles, row.number)
    _air(parts, spec, row, aisle, racks)
    if air_kind(spec) == "aisles" and row.faces < 0:
        _containment(parts, row)
    for kind, behind in ((RackPanels, 0.33), (CoolingPanels, 0.87)):
        (panel,) = graph.of_kind(kind, row.number)
        foot = (row.x(behind), 0.85, row.z(-0.04))
        parts.stand("panel", panel, foot, (0.42, 0.62, 0.08), row.to_corridor)
    at = (row.x(RACK_DEPTH / 2), 1.92, row.z(0))
    parts.sign("sign", aisle, "{}" + row.label, at, 0.42, row.to_corridor)


def _cabinet(
    parts: Parts, row: Row, kind: str, name: str, text: str, along: float, width: float
) -> None:
    z = row.z(along)
    parts.stand(
        kind, name, (row.x(RACK_DEPTH / 2), 0, z), (RACK_DEPTH, RACK_HEIGHT, width), row.facing
    )
    parts.sign("sign", name, text, (row.front, RACK_HEIGHT - 0.11, z), 0.15, row.facing)
    back = "-x" if row.faces > 0 else "+x"
    parts.sign("sign", name, text, (row.x(RACK_DEPTH), RACK_HEIGHT - 0.11, z), 0.15, back)


def _through(valve: str, supply: str) -> tuple[Water, Water]:
    """What goes to a valve's load, and what comes back."""
    flow = f"{valve}.flow"
    return ((flow, supply),), ((flow, supply, f"{valve}.delta_t"),)


def _drops(
    parts: Parts, row: Row, valve: str, along: float, size: float, waters: tuple[Water, Water]
) -> None:
    """A cabinet's two pipes to the headers above it, and the valve in its supply."""
    z, supply, back = row.z(along), row.x(SUPPLY_AT), row.x(RETURN_AT)
    body = (size + 0.1, 0.17, size + 0.12)
    parts.add("valve", valve, (supply, _VALVE_LEVEL, z), body, row.facing)
    down = [(supply, HEADER_LEVEL, z), (supply, RACK_HEIGHT, z)]
    parts.pipe("supply_pipe", valve, down, size, waters[0])
    up = [(back, RACK_HEIGHT, z), (back, HEADER_LEVEL, z)]
    parts.pipe("return_pipe", valve, up, size, waters[1])


def _headers(
    parts: Parts, row: Row, end: float, size: float, waters: list[tuple[Water, Water]]
) -> None:
    """The row's two branches from the mains."""
    for which, behind, main in ((0, SUPPLY_AT, MAIN_OFFSET), (1, RETURN_AT, -MAIN_OFFSET)):
        x = row.x(behind)
        path = [(x, MAIN_LEVEL, main), (x, HEADER_LEVEL, main), (x, HEADER_LEVEL, row.z(end))]
        water = tuple(stream for pair in waters for stream in pair[which])
        kind = ("supply_pipe", "return_pipe")[which]
        parts.pipe(kind, ".primary", path[::-1] if which else path, size, water)


def _rack_cdus(parts: Parts, graph: Graph, row: Row, racks: dict[str, float], size: float) -> None:
    waters = []
    for cdu in graph.of_kind(Cdus, row.number):
        roles = graph.units[cdu].roles
        z = row.z(along := racks[roles["rack"]])
        parts.stand("rack_cdu", cdu, (row.front, 0.08, z), (0.04, 0.2, 0.5), row.facing)
        foot = (row.x(0.75), RACK_HEIGHT, z + 0.17)
        parts.stand("bladder", roles["fill"], foot, (0.14, 0.2, 0.14), "+y")
        waters.append(_through(roles["valve"], _PRIMARY))
        _drops(parts, row, roles["valve"], along, 0.05, waters[-1])
    _headers(parts, row, along + 0.15, size, waters)


def _row_cdus(
    parts: Parts, graph: Graph, row: Row, cdus: Cabinets, racks: Cabinets, size: float
) -> None:
    waters = []
    for name, along in cdus:
        cdu = graph.units[name]
        _cabinet(parts, row, "row_cdu", name, f"CDU {cdu.number}", along, CDU_WIDTH)
        waters.append(_through(cdu.roles["valve"], _PRIMARY))
        _drops(parts, row, cdu.roles["valve"], along - 0.25, 0.09, waters[-1])
    loop, fill = cdu.roles["secondary"], cdu.roles["fill"]
    _headers(parts, row, cdus[-1][1] - 0.15, size, waters)
    # The CDUs share a manifold inside their cabinets, and the coolant rises from the last of them.
    start, end = row.z(cdus[-1][1] + 0.25), row.z(racks[-1][1] + 0.15)
    for way, behind in (("supply", SUPPLY_AT), ("return", RETURN_AT)):
        x = row.x(behind)
        path = [(x, RACK_HEIGHT, start), (x, HEADER_LEVEL, start), (x, HEADER_LEVEL, end)]
        water = ((f"{loop}.flow", f"{loop}.{way}_temp"),)
        parts.pipe(f"{way}_pipe", loop, path if way == "supply" else path[::-1], size, water)
    foot = (row.x(0.2), RACK_HEIGHT, row.z(cdus[0][1] + 0.1))
    parts.stand("bladder", fill, foot, (0.26, 0.36, 0.26), "+y")
    for rack, along in racks:
        valve = graph.units[rack].roles["valve"]
        supply, back = (((f"{valve}.flow", f"{rack}.{end}_temp"),) for end in ("inlet", "outlet"))
        _drops(parts, row, valve, along, 0.065, (supply, back))


def _air(parts: Parts, spec: PlantSpec, row: Row, name: str, racks: Cabinets) -> None:
    if spec.air.cooler == "fan_wall":
        foot = (row.x(0.4), 0.0, row.z(row.length + BACK_WALK + FAN_WALL / 2))
        parts.stand("fan_wall", name, foot, (2.9, 2.9, FAN_WALL), row.to_corridor)
        return
    for _, along in racks:
        foot = (row.x(RACK_DEPTH + 0.08), 0.05, row.z(along))
        size = (0.16, RACK_HEIGHT - 0.3, RACK_WIDTH - 0.02)
        parts.stand("rear_door", name, foot, size, "-x" if row.faces > 0 else "+x")


def _containment(parts: Parts, row: Row) -> None:
    """Glass over the hot aisle and across its ends. The door at the corridor stands open."""
    west, east, top = row.x(RACK_DEPTH), row.x(RACK_DEPTH + HOT_AISLE), RACK_HEIGHT
    near, far, jamb = row.z(0), row.z(row.length), (HOT_AISLE - _DOORWAY) / 2
    parts.between("glass", None, (west, top - 0.02, near), (east, top, far), "+y")
    parts.between("glass", None, (west, 0, far), (east, top, row.z(row.length - 0.02)))
    for a, b in ((west, west + jamb), (east - jamb, east)):
        parts.between("glass", None, (a, 0, near), (b, top, row.z(0.02)))
    for along in (-0.01, row.length - _POST + 0.01):
        z, thick = row.z(along), row.z(along + _POST)
        parts.between("frame", None, (west, top - 0.14, z), (east, top + 0.01, thick))
        for x in (west + jamb - _POST, east - jamb):
            parts.between("frame", None, (x, 0, z), (x + _POST, top - 0.14, thick))
    if not row.paired:
        parts.between("glass", None, (east, 0, near), (east + 0.02, top, far), "+x")
        parts.between("frame", None, (east, top - _POST, near), (east + _POST, top + 0.01, far))
        for along in (0, row.length - _POST):
            corner = (east + _POST, top - _POST, row.z(along + _POST))
            parts.between("frame", None, (east, 0, row.z(along)), corner)
