"""What calls for an operator, judged on sensed values and on what the controllers have latched.

Each alarm is a point of its equipment, such as `A073.rack.alarm_leak`. One whose reading is bad
stays on if it was, and is otherwise unknown. What merely follows from a dead bus is not raised for
each chiller and fan.

Addresses follow the order of each kind's alarms, so add a new one after the others of its kind.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from plant.base.arrays import Array, total
from plant.cooling.chiller import STATES
from plant.graph.kinds import KINDS

Severity = Literal["warning", "critical"]


class Seen(Protocol):
    """What alarms are judged on. Arrays are shaped (building, unit), in the point list's units."""

    def __getitem__(self, key: str) -> Array:
        """A point such as "rack.leak", which is NaN where its reading is bad."""

    def setting(self, key: str) -> float:
        """A dotted key of the site."""

    def latched(self, controller: str, state: str) -> Array:
        """Where a controller that is running has some state set."""

    def blind(self, kind: str) -> Array:
        """The units of a kind that have a failed sensor."""


@dataclass(frozen=True)
class Alarm:
    """It is raised once `excess` has been above 0 for `delay` [s], and clears at `band` below 0."""

    kind: str
    name: str
    severity: Severity
    message: str
    excess: Callable[[Seen], Array]
    band: float = 0.0
    delay: float = 0.0


def _sensor(kind: str) -> Alarm:
    return Alarm(kind, "sensor", "warning", "A sensor has failed", lambda s: s.blind(kind))


def _on(key: str, name: str, severity: Severity, message: str, delay: float = 0.0) -> Alarm:
    return Alarm(key.split(".")[0], name, severity, message, lambda s: s[key], delay=delay)


def _off(key: str, name: str, severity: Severity, message: str, delay: float = 0.0) -> Alarm:
    return Alarm(key.split(".")[0], name, severity, message, lambda s: 1 - s[key], delay=delay)


def _over(key: str, limit: str, name: str, message: str) -> Alarm:
    def excess(s: Seen) -> Array:
        return s[key] - s.setting(f"limits.{limit}")

    return Alarm(key.split(".")[0], name, "critical", message, excess, band=0.5)


def _stopped_outside(kind: str) -> Alarm:
    def excess(s: Seen) -> Array:
        return s["power.bus_live"] - s[f"{kind}.running"]

    return Alarm(kind, "stopped", "warning", "It has stopped", excess, delay=10)


def _short_of_pressure(kind: str) -> Alarm:
    def excess(s: Seen) -> Array:
        return 0.7 * s[f"{kind}.dp_setpoint"] - s[f"{kind}.dp"]

    message = "The pressure is under 70% of its set point"
    return Alarm(kind, "low_pressure", "warning", message, excess, band=5, delay=30)


def _chiller_fault(s: Seen) -> Array:
    state = s["chiller.state"]
    unfed = (state == STATES.index("no power")) * s["power.bus_live"]
    return np.maximum(state - STATES.index("running"), unfed)


def _not_isolated(s: Seen) -> Array:
    return s.latched("leak", "stuck") | s.latched("leak", "unconfirmed")


# A chiller, a pump or a fan is given this long [s] to come back after a dip in the voltage.
_DIP = 3.0

_OF_CONDITIONS = (
    _on("clock.heartbeat_lost", "heartbeat", "critical", "The outside controller has stopped"),
    _off("power.utility_ok", "utility", "critical", "The utility has failed"),
    _off("power.bus_live", "dead_bus", "critical", "No generator has taken the load", 90),
    _on("power.on_battery", "on_battery", "warning", "A UPS is on its battery"),
    Alarm(
        *("power", "low_battery", "critical", "A UPS is below 30%"),
        lambda s: 30 - s["power.ups_charge"],
        band=2,
    ),
    _off("ups.live", "off", "critical", "The IT load has lost power"),
    _off("cooling_ups.live", "off", "critical", "The pumps, CDUs and fans have lost power"),
    *(
        _off(f"panel_{fed}.closed", "open", "critical", "Its breaker is open")
        for fed in ("racks", "cooling", "chillers", "pumps")
    ),
    Alarm(
        *("grid", "over_limit", "critical", "Every cap is at its floor, and the draw is too high"),
        lambda s: total(s.latched("power_cap", "spent")),
    ),
    Alarm(
        "chiller", "fault", "warning", "It has tripped or lost power", _chiller_fault, delay=_DIP
    ),
    *map(_stopped_outside, ("dry_cooler", "tower", "air_loop")),
    Alarm("tank", "low", "warning", "Under half charged", lambda s: 50 - s["tank.charge"], band=3),
    _off("tank.in_service", "shut", "warning", "Its valves are shut"),
    Alarm(
        *("pump", "stopped", "warning", "It has stopped"),
        lambda s: s["pump.enable"] - s["pump.running"],
        delay=_DIP,
    ),
    Alarm(
        *("primary", "warm", "warning", "The supply is over 3 K above design"),
        lambda s: s["primary.supply_temp"] - s.setting("primary.supply_temp") - 3,
        band=0.5,
    ),
    *map(_short_of_pressure, ("primary", "secondary")),
    Alarm(
        *("secondary", "no_cdu", "critical", "No CDU is left"),
        lambda s: s.latched("cdu_failover", "alone"),
    ),
    _on("fill.loss_alarm", "loss", "warning", "Water is being lost"),
    _on("coolant_fill.loss_alarm", "loss", "warning", "Coolant is being lost"),
    Alarm(
        *("section", "isolated", "critical", "Isolated until it is reset"),
        lambda s: s.latched("leak", "section_latched"),
    ),
    Alarm(
        "it", "capped", "warning", "GPUs are capped", lambda s: 100 - s["it.lowest_cap"], delay=8
    ),
    _on("aisle.leak", "leak", "critical", "The floor is wet"),
    _over("aisle.cold_temp", "cold_aisle", "hot", "The cold aisle is over its limit"),
    _off("aisle.running", "stopped", "warning", "Its fans have stopped", _DIP),
    _off("network.powered", "off", "critical", "The network rack is off"),
    _off("cdu.available", "fault", "warning", "It has failed or lost power"),
    _on("rack.leak", "leak", "critical", "Leak in the rack"),
    _on("rack.tray_leaks", "tray_leak", "warning", "Leak in a tray"),
    Alarm(
        *("rack", "isolated", "warning", "Isolated until it is reset"),
        lambda s: s.latched("leak", "latched"),
    ),
    Alarm("rack", "not_isolated", "critical", "It has not powered off, or not shut", _not_isolated),
    Alarm(
        *("rack", "no_flow", "warning", "Kept off, since its flow has not come back"),
        lambda s: s.latched("leak", "dry"),
    ),
    _over("rack.inlet_temp", "rack_inlet", "hot_inlet", "The inlet is over its limit"),
    _over("rack.gpu_temp", "gpu", "hot_gpu", "A GPU is over its limit"),
    _on("rack.tripped", "tripped", "critical", "It has shut down on temperature"),
    Alarm(
        *("rack", "off", "critical", "It has lost power"),
        lambda s: s["rack.enable"] - s["rack.powered"] - s["rack.tripped"],
    ),
    Alarm(
        *("rack", "suspect", "critical", "Many racks are wet at once: a faulty panel, or a flood"),
        lambda s: s.latched("leak", "suspect"),
    ),
)

ALARMS: tuple[Alarm, ...] = (
    *(_sensor(kind.kind) for kind in KINDS if any(p.kind != "command" for p in kind.points)),
    *_OF_CONDITIONS,
)
