"""Where each point is on BACnet and Modbus. It follows from its kind and its unit's location alone.

A controller holds the points of the site, of one building's plant or of one row. Within it:

    BACnet instance = 10,000 × the kind's number + 100 × the unit's number + the point's place
    Modbus address  = the row's start + the kind's start + stride × (the unit's number − 1) + offset

A point's place is its index among its kind's `points`, and an alarm's is 50 plus its index among
its kind's alarms. The offset is twice a point's place, and an alarm's index. So `_HOMES`, each
kind's `points` and its alarms may be added to at the end, and may change in no other way.

An input and a holding register never share an address, so a client that is set to the wrong table
gets an error and not some other point.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.units import NUMBER
from plant.equipment import Point
from plant.points.point_list import Block, PointList
from twin.live.directory import Directory

OBJECT_TYPES = ("analog-input", "analog-output", "binary-input", "binary-output")
TABLES = ("input", "holding", "discrete")

_UNITS = {
    "degC": "degreesCelsius",
    "K": "deltaDegreesKelvin",
    "kW": "kilowatts",
    "L/s": "litersPerSecond",
    "kPa": "kilopascals",
    "%": "percent",
    "s": "seconds",
    "": "noUnits",
}
_FIRST_ALARM = 50
_OF_SITE = np.zeros((4, 1), int)
_ROWS_IN_UNIT, _ROW_REGISTERS, _RACK_REGISTERS = 16, 4000, 100


class Numbering(NamedTuple):
    """The BACnet numbers that must not clash with a building's own."""

    base: int
    network: int


class _Home(NamedTuple):
    """A kind's number, and the registers of its first unit. `room` is what each unit may use."""

    number: int
    start: int
    room: int


_HOMES = {
    # At a rack: within its 100 registers.
    "rack": _Home(1, 0, 44),
    "valve": _Home(2, 44, 16),
    "cdu": _Home(3, 60, 24),
    "coolant_fill": _Home(4, 84, 16),
    # Of a row: within its last 800 registers. A row has up to nine CDUs.
    "aisle": _Home(5, 3200, 40),
    "network": _Home(6, 3240, 20),
    "secondary": _Home(7, 3260, 30),
    "panel_racks": _Home(8, 3290, 10),
    "panel_cooling": _Home(9, 3300, 10),
    "row coolant_fill": _Home(4, 3310, 20),
    "row cdu": _Home(3, 3500, 30),
    "water_valve": _Home(10, 3800, 20),
    # One in each plant.
    "primary": _Home(20, 0, 100),
    "it": _Home(21, 100, 100),
    "power": _Home(22, 200, 100),
    "transfer_switch": _Home(23, 300, 100),
    "ups": _Home(24, 400, 100),
    "cooling_ups": _Home(25, 500, 100),
    "air_loop": _Home(26, 600, 100),
    "fill": _Home(27, 700, 100),
    "leaks": _Home(28, 800, 100),
    "panel_chillers": _Home(29, 900, 100),
    "panel_pumps": _Home(30, 1000, 100),
    # Up to 99 in each plant.
    "chiller": _Home(50, 10000, 100),
    "tank": _Home(51, 20000, 50),
    "pump": _Home(52, 25000, 30),
    "evap_pump": _Home(53, 28000, 30),
    "dry_cooler": _Home(54, 31000, 30),
    "tower": _Home(55, 34000, 30),
    "generator": _Home(56, 37000, 30),
    "section": _Home(57, 40000, 30),
    # Of the site.
    "clock": _Home(90, 0, 100),
    "weather": _Home(91, 100, 100),
    "grid": _Home(92, 200, 100),
    # Of a real building's shadow.
    "field": _Home(93, 300, 100),
    "findings": _Home(94, 400, 100),
    "forecast": _Home(95, 500, 100),
    "control": _Home(96, 600, 100),
}
# Any other kind takes the next of these, in the order in which the kinds are registered.
_FREE_OUTSIDE_ROWS = [_Home(60 + n, 43000 + 3000 * n, 30) for n in range(7)]
_FREE_IN_ROWS = [_Home(70 + n, 3330 + 30 * n, 30) for n in range(5)]


@dataclass(frozen=True)
class Device:
    """The controller of the site, a plant or a row. `number` is added to the BACnet base."""

    number: int

    @property
    def label(self) -> str:
        """ "site", "A" or "A07"."""
        building, row = divmod(self.number, 100)
        return chr(64 + building) + f"{row:02d}" * (row > 0) if building else "site"

    @property
    def name(self) -> str:
        """Its BACnet object's name."""
        return f"ridethrough.{self.label}"

    def description(self, mode: str = "plant") -> str:
        """What it is the controller of."""
        label = self.label
        of = "the site" if label == "site" else f"row {label}" if label[1:] else f"plant {label}"
        return f"Simulated controller of {of}" if mode == "plant" else f"Read-only view of {of}"

    @property
    def mac(self) -> bytes:
        """On the router's BACnet network. The site's device is the router, and has none."""
        return bytes((0, *divmod(self.number, 100))) if self.number else b""


class Addresses:
    """Each point's addresses, as arrays by slot. Types and tables index the tuples above."""

    def __init__(self, directory: Directory, numbering: Numbering) -> None:
        self.directory, self.numbering = directory, numbering
        self.device, self.object_type, self.instance = np.zeros((3, directory.size), np.int32)
        self.unit, self.table, self.register = np.zeros((3, directory.size), np.int32)
        points, homes = directory.points, _homes(directory.points)
        places = {kind: _places(points, kind) for kind in points.kinds}
        used: Counter[tuple[str, bool]] = Counter()
        for block in directory.blocks.values():
            self._assign(block, homes[block.kind], places.get(block.kind, _OF_SITE), used)

    def _assign(
        self, block: Block, home: _Home, places: Array, used: Counter[tuple[str, bool]]
    ) -> None:
        building, row, rack, number = places
        point, is_alarm = block.point, block in self.directory.alarms
        table = "discrete" if is_alarm else "holding" if point.kind == "command" else "input"
        index = used[block.kind, is_alarm]
        used[block.kind, is_alarm] += 1
        place, offset = (_FIRST_ALARM + index, index) if is_alarm else (index, 2 * index)
        if offset >= home.room:
            raise OverflowError(f"{block.key} does not fit the registers of its kind")

        span = self.directory.span(block)
        binary = point.dimension is NUMBER and point.high == 1
        self.device[span] = 100 * building + row
        self.object_type[span] = 2 * binary + (point.kind == "command")
        self.instance[span] = 10_000 * home.number + 100 * (rack + number) + place
        group, in_group = np.divmod(row - 1, _ROWS_IN_UNIT)
        self.unit[span] = np.where(building > 0, 8 * building + group + 1, 1)
        self.table[span] = TABLES.index(table)
        self.register[span] = (
            _ROW_REGISTERS * in_group * (row > 0)
            + _RACK_REGISTERS * np.maximum(rack - 1, 0)
            + (home.start + home.room * np.maximum(number - 1, 0) + offset)
        )

    def devices(self) -> dict[Device, Array]:
        """Each controller with its slots, in the order of their BACnet instances."""
        order = np.lexsort((self.instance, self.device))
        numbers, starts = np.unique(self.device[order], return_index=True)
        return dict(zip(map(Device, numbers.tolist()), np.split(order, starts[1:]), strict=True))

    def of(self, slot: int) -> dict[str, int | str]:
        """One point's addresses, as the point list gives them."""
        device, table = Device(self.device.item(slot)), TABLES[self.table.item(slot)]
        object_type = OBJECT_TYPES[self.object_type.item(slot)]
        return {
            "bacnet_device": self.numbering.base + device.number,
            "bacnet_network": self.numbering.network if device.mac else "",
            "bacnet_mac": device.mac.hex(),
            "bacnet_object": f"{object_type},{self.instance.item(slot)}",
            "modbus_unit": self.unit.item(slot),
            "modbus_table": table,
            "modbus_address": self.register.item(slot),
            "modbus_type": "bool" if table == "discrete" else "float32",
        }


def bacnet_units(point: Point) -> str:
    """A point's engineering units."""
    return "decibelsA" if point.description.endswith("in dBA") else _UNITS[point.unit]


def _homes(points: PointList) -> dict[str, _Home]:
    homes, outside_rows, in_rows = dict(_HOMES), iter(_FREE_OUTSIDE_ROWS), iter(_FREE_IN_ROWS)
    for kind, level in points.levels.items():
        if f"{level} {kind}" in _HOMES:
            homes[kind] = _HOMES[f"{level} {kind}"]
        elif kind not in _HOMES:
            free = next(in_rows if level == "row" else outside_rows, None)
            if not free or level == "rack":
                raise OverflowError(f"No registers are free for {kind}: give it some in _HOMES.")
            homes[kind] = free
    return homes


def _places(points: PointList, kind: str) -> Array:
    """Each unit's building, row, place in the row and number, each from 1, or 0 if it has none."""
    own = [(unit.location.row, unit.location.rack, unit.number) for unit in points.in_graph(kind)]
    buildings = [0] if points.levels[kind] == "site" else [ord(b) - 64 for b in points.buildings]
    within = np.array(own, int).reshape(-1, 3).T
    return np.vstack((np.repeat(buildings, len(own)), np.tile(within, len(buildings))))
