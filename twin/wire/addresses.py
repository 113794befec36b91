"""Where each point is on BACnet and Modbus. It follows from its unit's kind and name alone.

A controller holds the points of the site, of one building's plant or of one row. In a row, and for
equipment that is named as a short site names it:

    BACnet instance = 10,000 × the kind's number + 100 × the unit's number + the point's place
    Modbus address  = the row's start + the kind's start + stride × (the unit's number − 1) + offset

Any other row's start, and any other equipment's, is that of its block: see `blocks.py`. Such
equipment's instances begin at 1,000,000 + 30 × its block.

A point's place is its index among its kind's `points`, and an alarm's is 50 (in a block, 20) plus
its index among its kind's alarms. The offset is twice a point's place, and an alarm's index. So
the homes, each kind's `points` and its alarms may be added to at the end, and may change in no
other way.

An input and a holding register never share an address, so a client that is set to the wrong table
gets an error and not some other point.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import Faults
from plant.base.units import NUMBER
from plant.equipment import Point
from plant.graph.kinds import LATER
from plant.points.point_list import Block, PointList
from plant.solver.graph import Unit
from scenarios.files.site import Site
from twin.live.directory import Directory
from twin.wire.blocks import EQUIPMENT, ROWS, Blocks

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
_ROWS_IN_UNIT, _RACKS_IN_BLOCK, _RACK_REGISTERS = 16, 32, 100
# The device of the row in block 0, and the first instance of the equipment in block 0.
_FIRST_ROW, _FIRST_INSTANCE = 2700, 1_000_000


class Numbering(NamedTuple):
    """The BACnet numbers that must not clash with a building's own."""

    base: int
    network: int


class _Home(NamedTuple):
    """A kind's number, and the registers of its first unit. `room` is what each unit may use."""

    number: int
    start: int
    room: int


_AT_RACK = {  # within its 100 registers
    "rack": _Home(1, 0, 44),
    "valve": _Home(2, 44, 16),
    "cdu": _Home(3, 60, 24),
    "coolant_fill": _Home(4, 84, 16),
}
_IN_ROW = {  # within its last 800 registers. A row has up to nine CDUs.
    "aisle": _Home(5, 3200, 40),
    "network": _Home(6, 3240, 20),
    "secondary": _Home(7, 3260, 30),
    "panel_racks": _Home(8, 3290, 10),
    "panel_cooling": _Home(9, 3300, 10),
    "coolant_fill": _Home(4, 3310, 20),
    "cdu": _Home(3, 3500, 30),
    "water_valve": _Home(10, 3800, 20),
}
# The starts of a row's second, third and fourth busways. Any further one has a block of its own.
_BUSWAYS = {"panel_racks": (3770, 3780, 3790), "panel_cooling": (3480, 3490, 3980)}
_IN_PLANT = {
    # One in each, which has its kind's name.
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
    # Up to 99 in each, as in "chiller01".
    "chiller": _Home(50, 10000, 100),
    "tank": _Home(51, 20000, 50),
    "pump": _Home(52, 25000, 30),
    "evap_pump": _Home(53, 28000, 30),
    "dry_cooler": _Home(54, 31000, 30),
    "tower": _Home(55, 34000, 30),
    "generator": _Home(56, 37000, 30),
    "section": _Home(57, 40000, 30),
    "coil_pump": _Home(58, 2000, 30),
}
_FIRST_COUNTED = 50
_OF_SITE = {
    "clock": _Home(90, 0, 100),
    "weather": _Home(91, 100, 100),
    "grid": _Home(92, 200, 100),
    # Of a real building's shadow.
    "field": _Home(93, 300, 100),
    "findings": _Home(94, 400, 100),
    "forecast": _Home(95, 500, 100),
    "control": _Home(96, 600, 100),
    "recorder": _Home(98, 800, 100),
    # Of a plant that is on DSX Exchange.
    "dsx": _Home(99, 900, 100),
}
# A kind that is registered later takes the next free home, or blocks if none is left.
_IN_PLANT |= {
    kind.kind: _Home(60 + n, 43000 + 3000 * n, 30)
    for n, kind in enumerate([each for each in LATER if each.one_per not in ("row", "rack")][:7])
}
_IN_ROW |= {
    kind.kind: _Home(70 + n, 3330 + 30 * n, 30)
    for n, kind in enumerate([each for each in LATER if each.one_per == "row"][:5])
}


@dataclass(frozen=True)
class Device:
    """The controller of the site, a plant or a row. `number` is added to the BACnet base.

    `label` is "site", a building's letter, which may be empty, or a row's name.
    """

    number: int
    label: str

    def name(self, base: int) -> str:
        """Its BACnet object's name, which is as unique on a network as its number is."""
        return f"ridethrough.{self.label or 'site.plant'}.{base + self.number}"

    def description(self, mode: str = "plant") -> str:
        """What it is the controller of."""
        is_row = self.number % 100 or self.number >= _FIRST_ROW
        of = f"{'row' if is_row else 'plant'} {self.label}"
        of = {"site": "the site", "": "the plant"}.get(self.label, of)
        return f"Simulated controller of {of}" if mode == "plant" else f"Read-only view of {of}"

    @property
    def mac(self) -> bytes:
        """On the router's BACnet network. The site's device is the router, and has none."""
        return bytes((0, *divmod(self.number, 100))) if self.number else b""


class _Place(NamedTuple):
    """A unit's device, its first instance, and its Modbus unit and first register.

    It has `room` registers, and instances for `points` points and then for `alarms` alarms.
    """

    device: int
    instance: int
    unit: int
    register: int
    room: int
    points: int = 50
    alarms: int = 50


class _Placer:
    """Finds each unit's place. `devices` gathers the controllers, by number."""

    def __init__(self, points: PointList) -> None:
        self.points, self.blocks = points, Blocks(points.shape.addresses)
        self.devices = {0: Device(0, "site")}
        self._rows: dict[tuple[str, int, bool], tuple[int, int, int]] = {}

    def of_kind(self, kind: str) -> Array:
        """The fields of `_Place`, each over a kind's units in every building."""
        if home := _OF_SITE.get(kind):
            return np.array([_Place(0, 10_000 * home.number, 1, home.start, home.room)]).T
        names, units = self.points.units[kind], self.points.in_graph(kind)
        places = [
            self._in_row(kind, letter, name, unit)
            if unit.location.row
            else self._in_plant(kind, letter, name)
            for letter, own in zip(self.points.buildings, names.tolist(), strict=False)
            for name, unit in zip(own, units, strict=True)
        ]
        return np.array(places).T

    def _in_plant(self, kind: str, letter: str, name: str) -> _Place:
        building, home = _building(letter), _IN_PLANT.get(kind)
        self.devices.setdefault(100 * building, Device(100 * building, letter))
        if home and self.blocks.pinned(name, EQUIPMENT) is None:
            is_lone = home.number < _FIRST_COUNTED or self.points.kinds[kind].one_per == "plant"
            form = f"{letter}{self.points.shape.full(kind)}"
            number = _short_number(name.removeprefix(form)) if name.startswith(form) else 0
            if (name == form and is_lone) or (number and home.number >= _FIRST_COUNTED):
                start = home.start + home.room * max(number - 1, 0)
                instance = 10_000 * home.number + 100 * number
                return _Place(100 * building, instance, 8 * building, start, home.room)
        return self._in_block(100 * building, name)

    def _in_block(self, device: int, name: str) -> _Place:
        block = self.blocks.block(name, EQUIPMENT)
        unit, start = self.blocks.claim(name, EQUIPMENT, *EQUIPMENT.start(block))
        return _Place(device, _FIRST_INSTANCE + 30 * block, unit, start, EQUIPMENT.size, 20, 10)

    def _in_row(self, kind: str, letter: str, name: str, unit: Unit) -> _Place:
        at, number = unit.location, unit.number
        beyond, rack = divmod(max(at.rack - 1, 0), _RACKS_IN_BLOCK)
        device, modbus, start = self._row(letter, at.row, beyond > 0)
        if not (home := (_AT_RACK if at.rack else _IN_ROW).get(kind)):
            return self._in_block(device, name)
        if kind in _BUSWAYS and number:
            if number - 2 >= len(_BUSWAYS[kind]):
                return self._in_block(device, name)
            start += _BUSWAYS[kind][number - 2]
        else:
            start += _RACK_REGISTERS * rack + home.start + home.room * max(number - 1, 0)
        instance = 10_000 * home.number + 100 * (at.rack + number)
        return _Place(device, instance, modbus, start, home.room)

    def _row(self, letter: str, row: int, beyond: bool) -> tuple[int, int, int]:
        """A row's device, and the Modbus unit and start of its first 32 racks or of the rest."""
        if found := self._rows.get((letter, row, beyond)):
            return found
        label, blocks, building = (
            self.points.graph.rows[row - 1].label,
            self.blocks,
            _building(letter),
        )
        name, number = letter + label, _short_number(label)
        if beyond:
            device, opposite = self._row(letter, row, False)[0], blocks.block(name, ROWS)
            name += f"-{_RACKS_IN_BLOCK + 1}"
            block = blocks.pinned(name, ROWS)
            where = ROWS.start(
                (opposite + ROWS.blocks // 2) % ROWS.blocks if block is None else block
            )
        elif number and blocks.pinned(name, ROWS) is None:
            group, place = divmod(number - 1, _ROWS_IN_UNIT)
            device, where = 100 * building + number, (8 * building + group + 1, ROWS.size * place)
        else:
            block = blocks.block(name, ROWS)
            device, where = _FIRST_ROW + block, ROWS.start(block)
        self.devices.setdefault(device, Device(device, name))
        self._rows[letter, row, beyond] = found = (device, *blocks.claim(name, ROWS, *where))
        return found


def _building(letter: str) -> int:
    """One that has no letter stands where A would."""
    return ord(letter or "A") - 64


def _short_number(digits: str) -> int:
    """What "01" to "99" stand for, or else 0."""
    return int(digits) if re.fullmatch("[0-9]{2}", digits) else 0


class Addresses:
    """Each point's addresses, as arrays by slot. Types and tables index the tuples above."""

    def __init__(self, directory: Directory, numbering: Numbering) -> None:
        self.directory, self.numbering = directory, numbering
        self.device, self.object_type, self.instance = np.zeros((3, directory.size), np.int32)
        self.unit, self.table, self.register = np.zeros((3, directory.size), np.int32)
        placer = _Placer(directory.points)
        kinds = dict.fromkeys(block.kind for block in directory.blocks.values())
        places = {kind: placer.of_kind(kind) for kind in kinds}
        placer.blocks.check()
        self.controllers = placer.devices
        """By their numbers in `device`."""
        used: Counter[tuple[str, bool]] = Counter()
        for block in directory.blocks.values():
            self._assign(block, places[block.kind], used)

    def _assign(self, block: Block, places: Array, used: Counter[tuple[str, bool]]) -> None:
        device, instance, unit, register, room, points, alarms = places
        point, is_alarm = block.point, block in self.directory.alarms
        table = "discrete" if is_alarm else "holding" if point.kind == "command" else "input"
        index = used[block.kind, is_alarm]
        used[block.kind, is_alarm] += 1
        place, offset = (points + index, index) if is_alarm else (index, 2 * index)
        if offset >= room.min() or index >= (alarms if is_alarm else points).min():
            raise OverflowError(f"{block.key} does not fit the registers of its kind")

        span = self.directory.span(block)
        binary = point.dimension is NUMBER and point.high == 1
        self.device[span], self.instance[span] = device, instance + place
        self.object_type[span] = 2 * binary + (point.kind == "command")
        self.unit[span], self.register[span] = unit, register + offset
        self.table[span] = TABLES.index(table)

    def devices(self) -> dict[Device, Array]:
        """Each controller with its slots, in the order of their BACnet instances."""
        order = np.lexsort((self.instance, self.device))
        numbers, starts = np.unique(self.device[order], return_index=True)
        found = (self.controllers[number] for number in numbers.tolist())
        return dict(zip(found, np.split(order, starts[1:]), strict=True))

    def holder(self, slot: int) -> Device:
        """The controller that has a point."""
        return self.controllers[self.device.item(slot)]

    def of(self, slot: int) -> dict[str, int | str]:
        """One point's addresses, as the point list gives them."""
        device, table = self.holder(slot), TABLES[self.table.item(slot)]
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


def addresses_of(site: Site, numbering: Numbering) -> Addresses:
    """Those of a simulated site. A clash is refused at its place in the site's file."""
    try:
        return Addresses(Directory(site.points), numbering)
    except Faults as error:
        raise site.given.locate(error) from None
