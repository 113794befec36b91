"""The floor plan: where each row stands, and how large that makes the hall. All sizes are assumed.

A corridor runs east from the plant, along z = 0, under the mains. Rows stand across it in pairs,
back to back about a hot aisle. In a large hall the pairs take its north and south sides in turn, so
a higher row is never nearer the plant.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from plant.cooling.chiller import Chillers
from plant.cooling.primary import Mains
from plant.cooling.tank import Tanks
from plant.cooling.tower import Towers
from plant.hall.cdu import Cdus
from plant.hall.rack import Racks
from plant.solver.graph import Graph
from plant.standard.spec import PlantSpec

RACK_WIDTH, RACK_HEIGHT, RACK_DEPTH, CDU_WIDTH = 0.6, 2.3, 1.2, 0.9
COLD_AISLE, HOT_AISLE, CORRIDOR, BACK_WALK, FAN_WALL = 2.4, 1.5, 3.6, 1.8, 1.0
HEIGHT, HEADER_LEVEL, MAIN_LEVEL = 6.0, 3.1, 4.0
# The supply main is this far south of the corridor's middle, and the return as far north.
MAIN_OFFSET = 0.6
_LOBBY, _PITCH = 1.2, COLD_AISLE + HOT_AISLE + 2 * RACK_DEPTH
_MOST_ROWS_ON_ONE_SIDE = 6
# Pipes are sized for this speed [m/s], for water that carries this much heat [J/m³]: a 15 K rise.
_SPEED, _HEAT = 2.5, 15 * 4.18e6


def bore(heat: float) -> float:
    """The diameter of a pipe that carries so many watts, within what can be seen and fitted."""
    return min(max(math.sqrt(heat / _HEAT / _SPEED * 4 / math.pi), 0.05), 0.8)


@dataclass(frozen=True)
class Row:
    """One row. `faces` and `side` are +1 for east and south, and −1 for west and north."""

    number: int
    label: str
    front: float
    faces: int
    side: int
    length: float
    paired: bool

    @property
    def facing(self) -> str:
        return "+x" if self.faces > 0 else "-x"

    @property
    def to_corridor(self) -> str:
        return "-z" if self.side > 0 else "+z"

    def x(self, behind: float) -> float:
        """So far behind the racks' fronts."""
        return self.front - self.faces * behind

    def z(self, along: float) -> float:
        """So far along the row from the corridor."""
        return self.side * (CORRIDOR / 2 + along)

    def described(self) -> dict[str, Any]:
        """Its entry under `rows`. Two rows that share an aisle have half of it each."""
        hot = HOT_AISLE / 2 if self.paired else HOT_AISLE
        return {
            "label": self.label,
            "x": round(self.front, 3),
            "z": [round(self.z(0), 3), round(self.z(self.length), 3)],
            "facing": self.facing,
            "cold": sorted(round(self.x(d), 3) for d in (-COLD_AISLE / 2, 0)),
            "hot": sorted(round(self.x(RACK_DEPTH + d), 3) for d in (0, hot)),
        }


@dataclass(frozen=True)
class Plan:
    """The hall: from x = 0 to `length`, and from z = `north` to `south`."""

    rows: list[Row]
    length: float
    north: float
    south: float
    main_bore: float


class Arrangement(NamedTuple):
    """How a plant is piped, in the words of a site file."""

    tanks: str
    cdus: str
    chillers: str
    ring: bool

    @classmethod
    def of(cls, graph: Graph) -> Arrangement:
        """As its graph shows it."""
        series = graph.by_role(Tanks, "inlet").keys() & graph.by_role(Chillers, "outlet").keys()
        return cls(
            "series" if series else "parallel",
            "row" if row_cdus(graph, 1) else "in_rack",
            "water_cooled" if graph.of_kind(Towers) else "air_cooled",
            len(graph.of_kind(Mains)) > len(graph.rows),
        )


def row_cdus(graph: Graph, row: int) -> list[str]:
    """The CDUs that have their own cabinets in a row."""
    return [name for name in graph.of_kind(Cdus, row) if not graph.units[name].location.rack]


def air_kind(spec: PlantSpec) -> str:
    """Where the hot air is: in "aisles", inside "closed" racks, or nowhere in the "room"."""
    if spec.air.containment == "rack":
        return "closed"
    return "aisles" if spec.air.cooler == "fan_wall" else "room"


def plan_hall(graph: Graph, spec: PlantSpec) -> Plan:
    """Lay the rows out."""
    sides, rows = 1 if len(graph.rows) <= _MOST_ROWS_ON_ONE_SIDE else 2, []
    for index, (label, *_) in enumerate(graph.rows):
        cdus, racks = row_cdus(graph, index + 1), graph.of_kind(Racks, index + 1)
        length = len(cdus) * CDU_WIDTH + (len(racks) + 1) * RACK_WIDTH
        pair, second = divmod(index, 2)
        bay, south = divmod(pair, sides)
        front = _LOBBY + COLD_AISLE + bay * _PITCH + second * (_PITCH - COLD_AISLE)
        paired = bool(second) or index + 1 < len(graph.rows)
        rows.append(Row(index + 1, label, front, 2 * second - 1, 2 * south - 1, length, paired))
    longest = max(row.length for row in rows)
    reach = CORRIDOR / 2 + longest + BACK_WALK + FAN_WALL * (spec.air.cooler == "fan_wall")
    return Plan(
        rows,
        length=_LOBBY + COLD_AISLE + (bay + 1) * _PITCH,
        north=-reach,
        south=reach if sides == 2 else CORRIDOR / 2 + BACK_WALK,
        main_bore=max(bore(len(graph.of_kind(Racks)) * spec.racks.power), 0.15),
    )
