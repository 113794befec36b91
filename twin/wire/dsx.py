"""The site's points as NVIDIA's DSX Exchange names them.

The contract is "BMS Event Bus" 1.0.0, schemas/asyncapi/bms/bms.yaml in NVIDIA/dsx-exchange.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plant.base.arrays import Array
from twin.live.directory import Directory
from twin.live.readings import Readings

_UNITS = {"degC": ("C", 1.0), "L/s": ("LPM", 60.0)}
_ISOLATED, _LEAK = ("NotIsolated", "Isolated"), ("NoLeak", "Leak")
_RUNNING, _AVAILABLE = ("NotOperating", "Operating"), ("NotAvailable", "Available")
_REQUESTED = ("NoIsolationRequested", "IsolationRequested")
# This role is filled where a row has a coil of its own.
_COIL = ("link",)
# A valve that is open less than this is shut [%].
_SEATED = 0.5


@dataclass(frozen=True)
class Channel:
    """One point type of every unit of one kind. Its value is the point `key`, or `derive`d.

    If it has `asks`, an integration publishes it. That gives the command that a value asks for,
    which is None to give the point up. If it `needs` roles, it is only of the units that have one.
    """

    object_type: str
    point_type: str
    key: str
    area: tuple[str, ...] = ()
    states: tuple[str, ...] = ()
    derive: Callable[[Readings], Array] | None = None
    asks: Callable[[float], float | None] | None = None
    needs: tuple[str, ...] = ()

    def published(self, directory: Directory) -> Array:
        """Which of its block's slots, counted from the first."""
        points, block = directory.points, directory.blocks[self.key]
        units = points.in_graph(block.kind)
        has = [not self.needs or any(role in each.roles for role in self.needs) for each in units]
        return np.flatnonzero(np.broadcast_to(has, block.units.shape))

    def values(self, readings: Readings, directory: Directory) -> Array:
        """In the contract's unit. A bad one is NaN."""
        if self.derive:
            return 1.0 * self.derive(readings).ravel()
        return readings[self.key].ravel() * self.unit(directory)[1]

    def unit(self, directory: Directory) -> tuple[str, float]:
        """The contract's unit, and how many of it make one of the point list's."""
        unit = directory.blocks[self.key].point.unit
        return _UNITS.get(unit, (unit, 1.0))

    def path(self, directory: Directory, site: str, equipment: str) -> str:
        """The topic from the object type on."""
        point = self.key.partition(".")[2] if self.object_type != "Rack" else self.point_type
        tag = directory.points.where(equipment).rack if self.object_type == "Rack" else equipment
        return f"{self.object_type}/{self.point_type}/{site}/{tag.replace('.', '/')}/{point}"

    def metadata(
        self, directory: Directory, equipment: str, integration: str, rack_ids: Mapping[str, str]
    ) -> dict[str, Any]:
        """What describes it, for one unit. A rack that is not in `rack_ids` goes by its label."""
        found: dict[str, Any] = {"objectType": self.object_type, "pointType": self.point_type}
        points, where = directory.points, directory.points.where(equipment)
        if self.object_type == "Rack":
            label, own_id = where.rack, rack_ids.get(where.rack, where.rack)
            found |= {"rackLocationName": label, "rackLocationId": own_id}
            # The contract has no place for these, and NVIDIA's own integration needs them.
            found |= {"rackName": label, "rackId": own_id} if self.asks else {}
        else:
            found |= dict.fromkeys(("objectName", "objectId"), equipment)
        if self.object_type == "PowerMeter":
            racks = points.labels("rack")[points.buildings.index(where.building)]
            found["servesId"] = [rack_ids.get(rack, rack) for rack in racks]
        if self.states:
            found["stateText"] = [{"value": n, "text": text} for n, text in enumerate(self.states)]
        else:
            found["engUnit"] = self.unit(directory)[0]
        if self.area:
            found["processArea"] = list(self.area)
        return found | ({"integration": integration} if self.asks else {})


def _liquid_isolated(r: Readings) -> Array:
    position = r["valve.position"]
    return np.where(np.isnan(position), np.nan, (r["valve.shutoff"] > 0) & (position < _SEATED))


def _rack(name: str, key: str, **more: Any) -> Channel:
    return Channel("Rack", f"Rack{name}", key, **more)


def _liquid(name: str, key: str, **more: Any) -> Channel:
    """Of the racks that have coolant."""
    return _rack(f"Liquid{name}", key, needs=("valve",), **more)


def _temperature(object_type: str, key: str, *area: str) -> Channel:
    return Channel(object_type, "LiquidTemperature", key, area)


# It is information alone, and is declared so that an integration has a topic for it.
TRAY_LEAK = _rack("LeakDetectTray", "rack.tray_leaks", states=_LEAK, asks=lambda _: None)

CHANNELS = (
    _liquid("SupplyTemperature", "rack.inlet_temp"),
    _liquid("ReturnTemperature", "rack.outlet_temp"),
    _liquid("Flow", "rack.flow"),
    _liquid("DifferentialPressure", "rack.dp"),
    _rack("ControlValvePosition", "valve.position"),
    _rack("Power", "rack.power"),
    _rack("LeakDetect", "rack.leak", states=_LEAK),
    _rack(
        *("LeakSensorFault", "rack.leak"),
        states=("NoFault", "Fault"),
        derive=lambda r: np.isnan(r["rack.leak"]),
    ),
    _rack("LiquidIsolationStatus", "valve.shutoff", states=_ISOLATED, derive=_liquid_isolated),
    _rack(
        *("ElectricalIsolationStatus", "rack.enable"),
        states=_ISOLATED,
        derive=lambda r: (1 - r["rack.enable"]) * (1 - r["rack.powered"]),
    ),
    _liquid("IsolationRequest", "rack.isolate", states=_REQUESTED, asks=lambda on: on or None),
    _rack(
        *("ElectricalIsolationRequest", "rack.enable"),
        states=_REQUESTED,
        asks=lambda on: 0 if on else None,
    ),
    TRAY_LEAK,
    _temperature("CDU", "cdu.supply_temp", "Secondary", "Supply"),
    _temperature("CDU", "cdu.return_temp", "Secondary", "Return"),
    Channel("CDU", "LiquidFlow", "cdu.flow", ("Secondary",)),
    Channel("CDU", "Status", "cdu.running", states=_RUNNING),
    Channel("CDU", "Available", "cdu.available", states=_AVAILABLE),
    Channel("CRAH", "AirTemperature", "aisle.cold_temp", ("Supply",), needs=_COIL),
    Channel("CRAH", "AirTemperature", "aisle.hot_temp", ("Return",), needs=_COIL),
    Channel("CRAH", "Status", "aisle.running", states=_RUNNING, needs=_COIL),
    Channel("Sensor", "AirTemperature", "aisle.cold_temp", ("Cold Aisle",), needs=("room",)),
    Channel("Sensor", "AirTemperature", "aisle.hot_temp", ("Hot Aisle",), needs=("room",)),
    Channel("CRAH", "AirTemperature", "crah.supply_temp", ("Supply",)),
    Channel("CRAH", "AirTemperature", "crah.return_temp", ("Return",)),
    Channel("CRAH", "Status", "crah.running", states=_RUNNING),
    Channel("CRAH", "LeakDetect", "aisle.leak", ("Floor",), _LEAK),
    _temperature("Chiller", "chiller.entering_temp", "Evaporator", "Inlet"),
    _temperature("Chiller", "chiller.leaving_temp", "Evaporator", "Outlet"),
    Channel("Chiller", "LiquidFlow", "chiller.flow", ("Evaporator",)),
    Channel("Chiller", "Status", "chiller.running", states=_RUNNING),
    Channel("Chiller", "Available", "chiller.available", states=_AVAILABLE),
    _temperature("CoolingTower", "tower.leaving_temp", "Outlet"),
    Channel("CoolingTower", "Status", "tower.running", states=_RUNNING),
    _temperature("Tank", "tank.temp_01", "Bottom"),
    _temperature("Tank", "tank.temp_10", "Top"),
    Channel("Tank", "GenericPoint", "tank.charge", ("Thermal Storage", "Charge")),
    Channel("Pump", "PumpSpeed", "pump.speed"),
    _temperature("Sensor", "primary.supply_temp", "Primary", "Supply"),
    _temperature("Sensor", "primary.return_temp", "Primary", "Return"),
    Channel("Sensor", "LiquidFlow", "primary.flow", ("Primary",)),
    Channel("Sensor", "LiquidDifferentialPressure", "primary.dp", ("Primary",)),
    Channel("Sensor", "AirTemperature", "weather.dry_bulb", ("Outdoor", "Dry Bulb")),
    Channel("PowerMeter", "ActivePower", "it.power"),
    Channel("Generator", "Status", "generator.running", states=_RUNNING),
    *(
        Channel("UPS", "GenericPoint", f"{ups}.charge", ("Battery", "Charge"))
        for ups in ("ups", "cooling_ups")
    ),
    Channel(
        *("ATS", "GenericPoint", "transfer_switch.on_generator"),
        area=("Source",),
        states=("Utility", "Generator"),
    ),
)
_LEFT_OUT = {
    *("clock", "grid", "power", "evap_pump", "dry_cooler", "air_loop", "fill", "section", "leaks"),
    *("panel_racks", "panel_cooling", "panel_chillers", "panel_pumps"),
    *("network", "secondary", "water_valve", "coolant_fill", "coil_pump"),
}


def channels(directory: Directory) -> list[Channel]:
    """A site's. Each point of a kind that is not named above is the contract's generic one."""
    blocks = [block for block in directory.points.blocks.values() if block.units.size]
    named = _LEFT_OUT | {each.key.partition(".")[0] for each in CHANNELS}
    own = [each for each in CHANNELS if each.key in directory.blocks]
    return [each for each in own if each.published(directory).size] + [
        Channel("GenericObject", "GenericPoint", block.key, (block.point.description,))
        for block in blocks
        if block.kind not in named
    ]
