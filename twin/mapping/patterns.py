"""The tags by which each kind of point is known.

A pattern lists the tags that a name must have. `a/b` is either, `?a` may be there, `!a` may not,
and `|` parts alternatives, of which the first is the best. Any further tag makes it another point.
A point with no entry here is known by the words of its own name, so a new kind needs none.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from twin.mapping.words import split

_LEAVING = "leaving temp ?supply | supply temp"
_ENTERING = "entering temp ?return | return temp"
_ANY_KIND = {
    "running": "running ?status ?fan ?compressor | status ?fan ?compressor",
    "state": "",  # each maker numbers its states in its own way
    "available": "available ?status",
    "enable": "enable ?command ?running ?status | command ?running ?status",
    "power": "power ?fan ?load ?output",
    "cooling": "cooling ?load ?power ?output ?capacity",
    "capacity": "",
    "load": "power ?output ?load | load ?output",
    "flow": "flow ?supply ?leaving | flow return/entering",
    "dp": "dp ?pressure ?supply ?return",
    "dp_setpoint": "dp setpoint ?pressure",
    "speed": "speed ?output ?status",
    "speed_setpoint": "speed setpoint/command ?fan ?output",
    "position_setpoint": "command/setpoint ?position",
    "valve_position": "valve ?position",
    "setpoint": "setpoint ?temp ?leaving ?supply ?command ?cooling",
    "supply_setpoint": "setpoint supply/leaving ?temp ?air",
    "leaving_temp": _LEAVING,
    "entering_temp": _ENTERING,
    "closed": "closed ?breaker ?status | breaker ?status",
    "tripped": "tripped ?breaker ?status",
    "breaker": "breaker command",
    "charge": "charge ?battery",
    "leak": "leak ?status",
    "position": "position | valve",
    "cold_flow": "condenser/cold flow",
    "cold_entering_temp": "condenser/cold entering temp",
    "cold_leaving_temp": "condenser/cold leaving temp",
}
_PATTERNS = {
    "weather.dry_bulb": "temp ?air ?leaving",
    "weather.wet_bulb": "wet ?temp ?air ?leaving",
    "it.power": "it power/load ?output",
    "power.power": "facility power/load | header power",
    "power.voltage": "",
    "power.ups_charge": "",
    "primary.supply_temp": "supply temp ?leaving | leaving temp chilled/warm "
    "| entering temp condenser | temp chilled/condenser",
    "primary.return_temp": "return temp ?entering | entering temp chilled/warm "
    "| leaving temp condenser",
    "primary.flow": "flow ?supply | flow return",
    "secondary.supply_temp": "supply temp",
    "secondary.return_temp": "return temp",
    "primary.heat": "cooling ?load ?power ?output ?capacity "
    "| load chilled/warm/condenser/primary/secondary/header",
    "fill.pressure": "fill pressure",
    "chiller.cooling": "cooling ?load ?power ?output ?capacity | load evaporator",
    "chiller.leaving_temp": f"{_LEAVING} | chilled temp",
    "chiller.power": "power ?compressor | power output ?compressor",
    "chiller.condenser_temp": "condenser entering temp ?supply ?return | condenser supply temp",
    "evap_pump.valve_position": "",
    "tower.cooling": "",
    "tank.temp_10": "top temp",
    "tank.temp_05": "middle temp | buffer temp",
    "tank.temp_01": "bottom temp",
    "tank.flow": "flow",
    "tank.enable": "",
    "ups.on_bypass": "bypass running/status ?load",
    "ups.on_battery": "battery running ?status ?load",
    "utility.present": "available ?status",
    "generator.output": "power ?output ?load",
    "generator.fuel": "fuel",
    "transfer_switch.on_generator": "emergency/generator running/position/closed ?status ?load",
    "crah.running": "running/status ?fan ?supply ?leaving",
    "crah.speed_setpoint": "speed setpoint/command ?fan ?supply ?leaving ?output "
    "| speed ?fan ?supply ?leaving ?output",
    "crah.supply_temp": "supply/leaving temp ?air",
    "crah.return_temp": "return/entering temp ?air",
    "crah.leaving_temp": "chilled leaving/return temp",
    "crah.coil_flow": "chilled flow",
    "crah.valve_position": "valve ?position ?chilled ?cooling "
    "| valve command ?position ?chilled ?cooling",
    "crah.airflow": "air flow ?supply",
    "cdu.supply_temp": "supply temp ?leaving | leaving temp secondary/coolant",
    "cdu.return_temp": "return temp ?entering | entering temp secondary/coolant",
    "cdu.supply_setpoint": "setpoint temp/supply",
    "cdu.power": "power ?pump",
    "cdu.running": "running ?status ?pump | status ?pump",
    "cdu.speed_setpoint": "speed setpoint/command ?pump | speed ?pump",
    "rack.power": "power/load ?it",
    "rack.inlet_temp": "entering/supply temp",
    "rack.outlet_temp": "leaving/return temp",
    "aisle.cold_temp": "cold temp ?air",
    "aisle.hot_temp": "hot temp ?air",
    "room.cold_temp": "cold temp ?air",
    "room.hot_temp": "hot temp ?air",
    # These are known by other equipment than their own.
    "chiller:evap_pump.valve_position": "valve ?position",
    "ups:it.power": "output power/load | total power/load",
    "utility:power.utility_ok": "available ?status ?power | status/running ?power",
    "transfer_switch:power.utility_ok": "normal/utility available ?status ?power",
    "expansion:fill.pressure": "pressure",
    "towers:primary.supply_temp": "supply/leaving temp",
    "towers:primary.return_temp": "return/entering temp",
    "towers:primary.heat": "cooling ?load",
    "towers:primary.flow": "flow ?supply",
    "condenser:primary.return_temp": "leaving temp ?return ?supply | return temp",
    "condenser:primary.flow": "flow",
    "loop:chiller.setpoint": "setpoint temp/supply/leaving ?command | setpoint",
    "loop:tower.setpoint": "setpoint temp/supply/leaving ?command | setpoint",
}
for _kind in ("exchanger", "economizer"):
    _PATTERNS[f"{_kind}.flow"] = "flow chilled/hot/warm"
    _PATTERNS[f"{_kind}.entering_temp"] = "entering/return temp chilled/hot/warm"
    _PATTERNS[f"{_kind}.leaving_temp"] = "leaving/supply temp chilled/hot/warm"
for _kind in ("valve", "water_valve"):
    _PATTERNS[f"cdu:{_kind}.flow"] = "flow primary/warm/chilled/facility ?entering ?supply"
    _PATTERNS[f"cdu:{_kind}.position"] = "valve ?position ?primary ?warm ?chilled ?facility"


class Pattern(NamedTuple):
    needs: tuple[frozenset[str], ...]
    """One tag of each."""
    allows: frozenset[str]
    forbids: frozenset[str]

    @classmethod
    def of(cls, text: str) -> Pattern:
        """Parse one alternative."""
        terms = [(term[0], frozenset(term.lstrip("?!").split("/"))) for term in text.split()]
        return cls(
            tuple(tags for sign, tags in terms if sign not in "?!"),
            frozenset(tag for sign, tags in terms if sign != "!" for tag in tags),
            frozenset(tag for sign, tags in terms if sign == "!" for tag in tags),
        )

    def join(self, other: Pattern) -> Pattern:
        """What both ask for."""
        needs = self.needs + other.needs
        return Pattern(needs, self.allows | other.allows, self.forbids | other.forbids)

    def holds(self, tags: frozenset[str]) -> bool:
        """Whether a name has all that it needs, and nothing that it forbids."""
        return not tags & self.forbids and all(tags & each for each in self.needs)

    def fits(self, tags: frozenset[str]) -> bool:
        """Whether it holds, and the name has nothing that it does not allow."""
        return tags <= self.allows and self.holds(tags)


@cache
def patterns(key: str, listed_only: bool = False) -> tuple[Pattern, ...]:
    """Those of a kind of point, such as "chiller.flow"."""
    point = key.rpartition(".")[2]
    text = _PATTERNS.get(key, "" if listed_only else _ANY_KIND.get(point))
    if text is None:
        words = split(point, {})
        known = all(word.tags and not word.tags & {"other", "id", "place"} for word in words)
        text = " ".join(tag for word in words for tag in word.tags - {"filler"}) * known
    return tuple(Pattern.of(each) for each in text.split("|") if each)
