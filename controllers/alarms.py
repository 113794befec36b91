"""What calls for an operator, judged on sensed values and on what the controllers have latched.

Each alarm is a point of its equipment, such as `A073.rack.alarm_leak`. One whose reading is bad
stays on if it was, and is otherwise unknown. What merely follows from a dead feed is not raised
for each chiller, pump and fan. One that does not apply to a unit, as a limit on coolant does not
to an air-cooled rack, is always off.

Addresses follow the order of each kind's alarms, so add a new one after the others of its kind.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from controllers.design import Design
from plant.base.arrays import Array, total
from plant.cooling.chiller import STATES
from plant.graph.kinds import KINDS

Severity = Literal["warning", "critical"]


class Seen(Protocol):
    """What alarms are judged on. Arrays are shaped (building, unit), in the point list's units."""

    def __getitem__(self, key: str) -> Array:
        """A point such as "rack.leak", which is NaN where its reading is bad."""

    def design(self) -> Design:
        """What the site's file says."""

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


def _only(where: Array | bool, excess: Array) -> Array:
    """For an alarm that applies only to some units."""
    return np.where(where, excess, -np.inf)


def _fed(s: Seen, kind: str) -> Array:
    return s.design().fed(s.__getitem__, kind)


def _over(key: str, limit: str, name: str, message: str) -> Alarm:
    def excess(s: Seen) -> Array:
        most = s.design().limit(limit)
        return _only(most < np.inf, s[key] - most)

    return Alarm(key.split(".")[0], name, "critical", message, excess, band=0.5)


def _stopped_outside(kind: str) -> Alarm:
    def excess(s: Seen) -> Array:
        return _fed(s, kind) - s[f"{kind}.running"]

    return Alarm(kind, "stopped", "warning", "It has stopped", excess, delay=10)


def _short_of_pressure(kind: str) -> Alarm:
    def excess(s: Seen) -> Array:
        short = 0.7 * s[f"{kind}.dp_setpoint"] - s[f"{kind}.dp"]
        return _only(s.design().has(kind, "pump"), short) if kind == "primary" else short

    message = "The pressure is under 70% of its set point"
    return Alarm(kind, "low_pressure", "warning", message, excess, band=5, delay=30)


def _over_limit(s: Seen) -> Array:
    drawn, limit = s["power.power"].sum(axis=-2, keepdims=True), s["grid.power_limit"][..., :1, :]
    return np.where(limit == 0, -1.0, drawn - limit)


def _utility_failed(s: Seen) -> Array:
    """Where it only sums up the named services, it is left to their own alarms if they can tell."""
    out = 1 - s["power.utility_ok"]
    if not (s.design().points.units["utility"].size and s.design().only_named):
        return out
    try:
        present = s["utility.present"]
    except LookupError:  # a run need not have recorded them
        return out
    return out - ((present == 0).any(-1, keepdims=True) | (present == 1).all(-1, keepdims=True))


def _chiller_fault(s: Seen) -> Array:
    state = s["chiller.state"]
    unfed = (state == STATES.index("no power")) * _fed(s, "chiller")
    return np.maximum(state - STATES.index("running"), unfed)


def _pump_stopped(s: Seen) -> Array:
    """One that runs with other equipment is wanted only while that runs."""
    wanted, points = s["pump.enable"], s.design().points
    for kind in ("chiller", "exchanger", "economizer"):
        if (leader := points.relation("pump", "leader", kind)).has.any():
            wanted = np.where(leader.has, wanted * s[f"{kind}.running"][..., leader.places], wanted)
    stopped = wanted - s["pump.running"]
    try:
        return _only(_fed(s, "pump") != 0, stopped)
    except LookupError:  # a run need not have recorded its feed
        return stopped


def _enabled_and_stopped(kind: str, message: str) -> Alarm:
    def excess(s: Seen) -> Array:
        fed = _fed(s, kind) if kind == "crah" else 1
        return s[f"{kind}.enable"] * fed - s[f"{kind}.running"]

    return Alarm(kind, "stopped", "warning", message, excess, delay=_DIP)


def _warm_air(s: Seen) -> Array:
    over = s["crah.supply_temp"] - s["crah.supply_setpoint"] - 3
    return _only((s["crah.running"] != 0) & (s["crah.enable"] != 0), over)


def _valve_astray(s: Seen) -> Array:
    """It is not judged where the valve takes longer than the alarm's delay to get there."""
    wanted = s["control_valve.position_setpoint"] * (1 - s["control_valve.shutoff"])
    is_quick = s.design().keys("control_valve").stroke_time < _TRAVEL
    return _only(is_quick, np.abs(s["control_valve.position"] - wanted) - 10)


def _not_isolated(s: Seen) -> Array:
    return s.latched("leak", "stuck") | s.latched("leak", "unconfirmed")


# A chiller, a pump or a fan is given this long [s] to come back after a dip in the voltage.
_DIP = 3.0
# A valve is given this long [s] to get to its position.
_TRAVEL = 300.0
_BOARDS = ("switchboard", "panel", "busway")

_OF_CONDITIONS = (
    _on("clock.heartbeat_lost", "heartbeat", "critical", "The outside controller has stopped"),
    Alarm("power", "utility", "critical", "The utility has failed", _utility_failed),
    _off("power.bus_live", "dead_bus", "critical", "No generator has taken the load", 90),
    _on("power.on_battery", "on_battery", "warning", "A UPS is on its battery"),
    Alarm(
        *("power", "low_battery", "critical", "A UPS is below 30%"),
        lambda s: 30 - s["power.ups_charge"],
        band=2,
    ),
    _off("ups.live", "off", "critical", "Its output is off"),
    _off("cooling_ups.live", "off", "critical", "The pumps, CDUs and fans have lost power"),
    *(
        _off(f"panel_{fed}.closed", "open", "critical", "Its breaker is open")
        for fed in ("racks", "cooling", "chillers", "pumps")
    ),
    Alarm(
        *("grid", "over_limit", "critical", "Every cap is at its floor, and the draw is too high"),
        lambda s: total(s.latched("power_cap", "spent")),
    ),
    Alarm("grid", "missed", "warning", "The site draws more than its limit", _over_limit, delay=60),
    Alarm(
        "chiller", "fault", "warning", "It has tripped or lost power", _chiller_fault, delay=_DIP
    ),
    *map(_stopped_outside, ("dry_cooler", "tower", "air_loop", "coil_pump")),
    Alarm(
        *("tank", "low", "warning", "Under half charged"),
        lambda s: _only(s.design().has("tank", "loop"), 50 - s["tank.charge"]),
        band=3,
    ),
    _off("tank.in_service", "shut", "warning", "Its valves are shut"),
    Alarm("pump", "stopped", "warning", "It has stopped", _pump_stopped, delay=_DIP),
    Alarm(
        *("primary", "warm", "warning", "The supply is over 3 K above design"),
        lambda s: s["primary.supply_temp"] - s.design().keys("primary").supply_temp - 3,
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
        *("it", "capped", "warning", "GPUs are capped"),
        lambda s: _only(s.design().points.floor.racks > 0, 100 - s["it.lowest_cap"]),
        delay=8,
    ),
    _on("aisle.leak", "leak", "critical", "The floor is wet"),
    _over("aisle.cold_temp", "cold_aisle", "hot", "The cold aisle is over its limit"),
    Alarm(
        *("aisle", "stopped", "warning", "Its fans have stopped"),
        lambda s: _only(~s.design().has("aisle", "room"), 1 - s["aisle.running"]),
        delay=_DIP,
    ),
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
    Alarm(
        *("generator", "low_fuel", "warning", "Under a quarter of its fuel is left"),
        lambda s: 25 - s["generator.fuel"],
        band=2,
    ),
    _off("utility.present", "lost", "critical", "The utility has failed"),
    *(_off(f"{kind}.live", "dead", "critical", "Its bus is dead") for kind in _BOARDS),
    *(
        _on(f"{kind}.tripped", "tripped", "critical", "It has tripped on overload")
        for kind in _BOARDS
    ),
    *(_off(f"{kind}.closed", "open", "warning", "Its main breaker is open") for kind in _BOARDS),
    _on("tie.closed", "closed", "warning", "It is closed, so one supply carries both boards"),
    Alarm(
        *("room", "no_airflow", "critical", "No CRAH is moving air"),
        lambda s: 1 - s["room.airflow"],
        delay=_DIP,
    ),
    _enabled_and_stopped("crah", "Its fans have stopped"),
    Alarm(
        *("crah", "warm", "warning", "Its supply air is over 3 K above its set point", _warm_air),
        band=0.5,
        delay=60,
    ),
    *(_enabled_and_stopped(kind, "It has failed") for kind in ("exchanger", "economizer")),
    Alarm(
        *("control_valve", "position", "warning", "It is over 10% from where it is told to be"),
        _valve_astray,
        band=2,
        delay=_TRAVEL,
    ),
    *(
        _on(f"{kind}.on_bypass", "bypass", "critical", "It is on bypass, with no battery")
        for kind in ("ups", "cooling_ups")
    ),
)

ALARMS: tuple[Alarm, ...] = (
    *(_sensor(kind.kind) for kind in KINDS if any(p.kind != "command" for p in kind.points)),
    *_OF_CONDITIONS,
)
