"""One row: its cabinets, their pipes and valves, its containment and its air coolers."""

from __future__ import annotations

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


def build_row(parts: Parts, spec: PlantSpec, row: Row) -> None:
    """From the corridor: any row CDUs, the racks in order, and the network rack."""
    cdus = [(f"{n + 1:02d}", (n + 0.5) * CDU_WIDTH) for n in range(row_cdus(spec))]
    racks = [
        (f"{row.label}{n + 1}", len(cdus) * CDU_WIDTH + (n + 0.5) * RACK_WIDTH)
        for n in range(spec.layout.racks_per_row)
    ]
    for label, along in racks:
        _cabinet(parts, row, "rack", f"{label}.rack", "{}" + label, along, RACK_WIDTH)
    last = row.length - RACK_WIDTH / 2
    _cabinet(parts, row, "network", f"{row.label}.network", "NET", last, RACK_WIDTH)
    if cdus:
        _row_cdus(parts, spec, row, cdus, racks)
    else:
        _rack_cdus(parts, spec, row, racks)
    _air(parts, spec, row, racks)
    if air_kind(spec) == "aisles" and row.faces < 0:
        _containment(parts, row)
    for name, behind in (("panel_racks", 0.33), ("panel_cooling", 0.87)):
        foot = (row.x(behind), 0.85, row.z(-0.04))
        parts.stand("panel", f"{row.label}.{name}", foot, (0.42, 0.62, 0.08), row.to_corridor)
    at = (row.x(RACK_DEPTH / 2), 1.92, row.z(0))
    parts.sign("sign", f"{row.label}.aisle", "{}" + row.label, at, 0.42, row.to_corridor)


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


def _header_bore(spec: PlantSpec) -> float:
    return min(max(bore(spec.layout.racks_per_row * spec.racks.power), 0.08), 0.3)


def _rack_cdus(parts: Parts, spec: PlantSpec, row: Row, racks: list[tuple[str, float]]) -> None:
    waters = [_through(f"{label}.valve", _PRIMARY) for label, _ in racks]
    for (label, along), pair in zip(racks, waters, strict=True):
        z = row.z(along)
        parts.stand("rack_cdu", f"{label}.cdu", (row.front, 0.08, z), (0.04, 0.2, 0.5), row.facing)
        foot = (row.x(0.75), RACK_HEIGHT, z + 0.17)
        parts.stand("bladder", f"{label}.coolant_fill", foot, (0.14, 0.2, 0.14), "+y")
        _drops(parts, row, f"{label}.valve", along, 0.05, pair)
    _headers(parts, row, racks[-1][1] + 0.15, _header_bore(spec), waters)


def _row_cdus(
    parts: Parts,
    spec: PlantSpec,
    row: Row,
    cdus: list[tuple[str, float]],
    racks: list[tuple[str, float]],
) -> None:
    size, loop = _header_bore(spec), f"{row.label}.secondary"
    waters = [_through(f"{row.label}.water_valve{number}", _PRIMARY) for number, _ in cdus]
    for (number, along), pair in zip(cdus, waters, strict=True):
        name = f"{row.label}.cdu{number}"
        _cabinet(parts, row, "row_cdu", name, f"CDU {int(number)}", along, CDU_WIDTH)
        _drops(parts, row, f"{row.label}.water_valve{number}", along - 0.25, 0.09, pair)
    _headers(parts, row, cdus[-1][1] - 0.15, size, waters)
    # The CDUs share a manifold inside their cabinets, and the coolant rises from the last of them.
    start, end = row.z(cdus[-1][1] + 0.25), row.z(racks[-1][1] + 0.15)
    for way, behind in (("supply", SUPPLY_AT), ("return", RETURN_AT)):
        x = row.x(behind)
        path = [(x, RACK_HEIGHT, start), (x, HEADER_LEVEL, start), (x, HEADER_LEVEL, end)]
        water = ((f"{loop}.flow", f"{loop}.{way}_temp"),)
        parts.pipe(f"{way}_pipe", loop, path if way == "supply" else path[::-1], size, water)
    foot = (row.x(0.2), RACK_HEIGHT, row.z(cdus[0][1] + 0.1))
    parts.stand("bladder", f"{row.label}.coolant_fill", foot, (0.26, 0.36, 0.26), "+y")
    for label, along in racks:
        flow = f"{label}.valve.flow"
        pair = ((flow, f"{label}.rack.inlet_temp"),), ((flow, f"{label}.rack.outlet_temp"),)
        _drops(parts, row, f"{label}.valve", along, 0.065, pair)


def _air(parts: Parts, spec: PlantSpec, row: Row, racks: list[tuple[str, float]]) -> None:
    name = f"{row.label}.aisle"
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
