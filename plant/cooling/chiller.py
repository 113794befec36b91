"""Chillers and their restart sequence.

The water in the evaporator and its branch pipes is one mixed volume at the leaving temperature. A
running chiller cools it to the set point, or as far as it can:

    capacity = rated × (1 − derate × (condenser air − rated air)
                          + leaving_gain × (set point − rated supply))

The condenser air is the outdoor air plus the yard's recirculation; a water-cooled chiller has
the towers' water in its place. Power is a fraction of Carnot between the evaporating and condensing
temperatures, with a fixed part that makes low load costly:

    power = (cooling × (1 − fixed) + capacity × fixed) × lift / (carnot_fraction × T_evaporating)

A loss of power stops it. `restart_delay` after power returns the first chiller starts, and the
others follow `start_stagger` apart, each ramping from nothing to full capacity. Its pump and valve
are called `prestart` earlier. It trips, and cannot start, on condenser air or entering water that
is too hot, and it trips on low flow. No start comes within `anti_recycle` of the last, nor within
`reset_delay` of a trip clearing, and after `lockout_trips` trips it stays off until it is repaired.

Limits: water warmer than the set point earns no extra capacity, because a high-temperature
machine is already at the edge of its envelope. There is no lowest load and no freezing.
"""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array, Parameters, limit
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import AUTO, REQUIRED, Source, Spec, key
from plant.base.units import (
    COOLING,
    DIFFERENCE,
    FLOW,
    POWER,
    SHARE,
    SHARE_PER_KELVIN,
    TEMPERATURE,
    TIME,
    VOLUME,
)
from plant.cooling.fill import Fill
from plant.cooling.tower import Basins
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.site_points import Outdoors
from plant.solver.network import Links, Steps, message, note
from plant.solver.records import Port, state

STATES = ("standby", "no power", "waiting to start", "ramping", "running", "tripped", "locked out")

_MEDIAN = Source("B", "median of 37 air-cooled screw chillers in PNNL's Copper library")
_AIR_APPROACH, _WATER_APPROACH = 15.0, 7.0
_EVAPORATOR_APPROACH, _LEAST_LIFT = 3.0, 10.0
_MOST_CAPACITY = 1.1
# A flow switch opens below this share of the lowest flow, and trips after this long [s].
_SWITCH_SHARE, _SWITCH_DELAY = 0.8, 30.0

_STOPPED = message("stopped", "its feed is dead")
_BY_HAND = message("locked out", "it must be restarted by hand")
_REBOOTING = message("rebooting", "power is back")
_STARTED = message("started", "entering water at {:.1f} °C")
_LOCKED_OUT = message("locked out", "it has tripped {:.0f} times")
_SAFETIES = (
    "its water flow is too low",
    "its condenser at {0:.1f} °C is above its limit",
    "entering water at {1:.1f} °C is above max_entering_temp",
)
_TRIPPED, _CANNOT_START = (
    tuple(message(action, reason) for reason in _SAFETIES) for action in ("tripped", "cannot start")
)


class ChillerSpec(Spec):
    """The chillers."""

    kind: Literal["air_cooled", "water_cooled"] = key(
        "air_cooled", "How heat is rejected.", per_unit=False
    )
    count: int = key(REQUIRED, "Chillers, spares included.", None, 1, 99, per_unit=False)
    capacity: float = key(REQUIRED, "Each chiller's, at its rating.", COOLING, "1 kW", "200 MW")
    rated_air_temp: float = key(
        "35 degC",
        "Condenser air at the rating.",
        *(TEMPERATURE, "0 degC", "60 degC"),
        Source("B", "AHRI 550/590"),
    )
    rated_supply_temp: float | None = key(
        AUTO,
        "Leaving water at the rating. Auto: primary.supply_temp.",
        *(TEMPERATURE, "2 degC", "50 degC"),
    )
    derate: float = key(
        "1.25 %/K",
        "Capacity lost with hotter air. Some machines lose 2.1 %/K.",
        *(SHARE_PER_KELVIN, "0 %/K", "10 %/K", _MEDIAN),
    )
    leaving_gain: float = key(
        "3 %/K",
        "Capacity gained with a warmer set point.",
        *(SHARE_PER_KELVIN, "0 %/K", "10 %/K", _MEDIAN),
    )
    recirculation: float = key(
        "3 K", "Yard air above outdoor air, from recirculation.", DIFFERENCE, "0 K", "20 K"
    )
    carnot_fraction: float | None = key(
        AUTO,
        "Its COP at full load, against Carnot's. Auto: 48.5% air-cooled, which is a Carrier "
        "30XA500's COP of 2.9, and 70% water-cooled, which is a COP of 5.9.",
        *(SHARE, "10%", "90%"),
    )
    fixed_power: float = key("5%", "Power at no load, against full load.", SHARE, "0%", "60%")
    restart_delay: float = key(
        "10 min",
        "From the return of power to the first cooling.",
        *(TIME, "0 s", "48 h"),
        Source("B", "10 to 15 min is standard; rapid restart begins at 64 s"),
    )
    start_stagger: float = key("5 s", "Between one restart and the next.", TIME, "0 s", "30 min")
    ramp_time: float = key("3 min", "From first cooling to full capacity.", TIME, "1 s", "2 h")
    prestart: float = key("15 s", "Its pump runs this long before it.", TIME, "0 s", "30 min")
    anti_recycle: float = key("5 min", "The least time from start to start.", TIME, "0 s", "2 h")
    reset_delay: float = key(
        "5 min",
        "From when the cause of a trip has cleared until it may start.",
        TIME,
        "0 s",
        "24 h",
    )
    lockout_trips: int = key(3, "Trips that lock it out until repaired.", None, 1, 1000)
    max_air_temp: float = key(
        "52 degC", "Condenser air that trips it.", TEMPERATURE, "20 degC", "80 degC"
    )
    max_entering_temp: float = key(
        "50 degC",
        "Entering water that trips it or blocks its start.",
        *(TEMPERATURE, "10 degC", "100 degC"),
        Source("U", "assumes a high-temperature machine; a Carrier 30XA starts at up to 35 °C"),
    )
    min_flow: float | None = key(
        AUTO, "Lowest flow. Auto: 30% of its flow at capacity.", FLOW, "0 L/s", "10 m3/s"
    )
    water_volume: float | None = key(
        AUTO,
        "In its evaporator and branch pipes. Auto: 20 s of its flow at capacity.",
        VOLUME,
        "1 L",
        "1000 m3",
    )
    restarts: Literal["by_itself", "by_hand"] = key(
        "by_itself", "After a loss of power. By hand, it waits for a `reset`."
    )
    dropout_voltage: float = key("85%", "A sag below this stops it.", SHARE, "0%", "100%")
    feed: Feed = feed_key("generator", "the chillers")


class Chillers(Equipment):
    kind = "chiller"
    section = "chillers"
    outdoors = removes_heat = True
    failure = "stops"
    wear = "it loses capacity"
    points = (
        status("running", "The compressors are on"),
        command("enable", "Let the chiller run"),
        command("setpoint", "Leaving temperature to hold", TEMPERATURE, 50),
        status("available", "It is running, or could start without waiting"),
        status("state", "; ".join(f"{n} {s}" for n, s in enumerate(STATES)), len(STATES)),
        measurement("cooling", COOLING, "Heat taken from the water"),
        measurement("capacity", COOLING, "The most cooling that it can give now"),
        measurement("full_capacity", COOLING, "The same, once fully ramped"),
        measurement("power", POWER, "Electrical power"),
        measurement("flow", FLOW, "Water flow"),
        measurement("entering_temp", TEMPERATURE, "Water entering"),
        measurement("leaving_temp", TEMPERATURE, "Water leaving"),
        measurement("condenser_temp", TEMPERATURE, "Air or water entering the condenser"),
    )

    spec = ChillerSpec
    derived = ("restart_wait", "yard_rise", "condenser_approach", "switch_flow", "mass")
    ports = {"link": Port(holds=True)}
    enable, setpoint, trips = state(1.0), state(), state()
    allowed, running, calling, available = (state(True) for _ in range(4))
    ready_at, start_at, last_start = (state(-math.inf) for _ in range(3))
    blocked, starved_from = state(False), state(math.inf)
    flow, capacity, full_capacity = state(), state(), state()
    entering_temp, leaving_temp, condenser_temp = state(), state(), state()
    state = state()

    def derive(self, p: Parameters) -> None:
        p.restart_wait = p.restart_delay + p.start_stagger * np.arange(p.shape[1])
        p.yard_rise, p.condenser_approach = p.recirculation, self.full(_AIR_APPROACH)

    def use_towers(self, rated_temp: Array, max_temp: Array) -> None:
        """Cool the condensers by water, with its rated and highest temperatures [°C]."""
        p = self.p
        p.rated_air_temp, p.max_air_temp = self.full(rated_temp), self.full(max_temp)
        p.recirculation, p.condenser_approach = self.zeros(), self.full(_WATER_APPROACH)
        p.fill("carnot_fraction", 0.7)

    def size(self, setpoint: Array, design_flow: Array, rho_cp: Array) -> None:
        """Size what is auto for a `setpoint` [°C], `design_flow` [m³/s] and `rho_cp` [J/(m³ K)]."""
        p = self.p
        self.setpoint, p.rho_cp = setpoint, rho_cp
        p.fill("rated_supply_temp", setpoint)
        p.fill("carnot_fraction", 0.485)
        p.design_flow = design_flow
        p.fill("min_flow", 0.3 * p.design_flow)
        p.fill("water_volume", 20.0 * p.design_flow)
        p.switch_flow = _SWITCH_SHARE * p.min_flow
        p.mass = p.water_volume * rho_cp
        p.rated_power = p.capacity * _power_per_cooling(p, setpoint, p.rated_air_temp, 1.0)

    def rated_power(self) -> Array:
        return 1.25 * self.p.rated_power

    def sense(self) -> None:
        """Take the temperature of the outdoor air or of the towers' water, and rate them in it."""
        self.data.run(sense_air, sense_water)

    def rated_in(self, condenser_temp: Array, setpoint: Array, health: Real = 1.0) -> Rating:
        """The same machines in other conditions [°C]. Leading axes, such as time, pass through."""
        capacity = _full_capacity(self.p, condenser_temp, setpoint, health)
        return Rating(self.p, condenser_temp, setpoint, capacity)

    def too_hot(self) -> tuple[Array, Array]:
        """Which are above their limit on the condenser, and which on the entering water."""
        p = self.p
        return self.condenser_temp > p.max_air_temp, self.entering_temp > p.max_entering_temp

    def settle(self) -> None:
        """Every chiller that is enabled, and can run, has been running for a long time."""
        self.available = ~(np.logical_or(*self.too_hot()) | self.failed)
        self.allowed = self.running = self.calling = self.available & (self.enable > 0)
        self.start_at = np.where(self.running, -np.inf, np.inf)
        self.capacity = self.full_capacity * self.running

    def settle_water(self, entering_temp: Array) -> None:
        """Find the steady state at `entering_temp` [°C]. One with no flow is at its set point."""
        flow, now = self.flow, self.rated_in(self.condenser_temp, self.setpoint, self.health)
        self.entering_temp = entering_temp
        self.cooling, self.leaving_temp = now.cool(flow, entering_temp, self.capacity)
        self.power = now.power(self.cooling, self.capacity)

    def match_capacity(self, full_capacity: Array) -> None:
        """Take on the health that gives a reported `full_capacity` [W]. NaN leaves it as it is."""
        health = self.health * (full_capacity / np.maximum(self.full_capacity, 1.0))
        self.health = np.clip(np.where(np.isnan(health), self.health, health), 0.01, 1.5)
        self.sense()

    def ready_time(self) -> Array:
        """When [s] each one's wait after a loss of power or a trip ends, or did."""
        return self.ready_at

    def restart_at(self, where: Array, time: Array) -> bool:
        """Stop the marked ones until `time` [s]. Returns whether that changes anything."""
        changed = self._update(where, ready_at=time)
        return self._update(where & self.allowed, start_at=time) | changed

    def reschedule(self, ready_time: Array) -> None:
        """Replace `ready_time` [s]. Those that run go on, and the others' starts are timed anew."""
        self.ready_at, self.allowed = ready_time, self.allowed & self.running

    def force_start(self, where: Array, time: Array, sooner: Array) -> None:
        """Have the marked ones running since `time` [s], whatever their timers and trips.

        The others' waits end `sooner` [s].
        """
        self.ready_at = self.ready_at - sooner
        self._update(where, start_at=time, ready_at=-np.inf, allowed=True, trips=0.0)

    def hold_off(self, where: Array, release: Array) -> bool:
        """Keep the marked ones stopped but enabled, and let those in `release` start again.

        Returns whether that changes anything.
        """
        changed = self._update(where, start_at=np.inf)
        held = np.isinf(self.start_at) & ~self.running
        return self._update(release & held, allowed=False) | changed

    def latched(self) -> Array:
        return self.trips >= self.p.lockout_trips

    def stored_heat(self) -> Array:
        return self.p.mass * self.leaving_temp

    def repair(self, where: Array) -> None:
        self.trips = self.trips * ~where


class Rating(NamedTuple):
    """Chillers in steady conditions: temperatures in °C, and their capacity [W] once ramped."""

    p: Parameters
    condenser_temp: Array
    setpoint: Array
    full_capacity: Array

    def cool(self, flow: Array, entering_temp: Array, capacity: Array) -> tuple[Array, Array]:
        """The cooling [W] that they give a `flow` [m³/s], and its leaving temperature [°C]."""
        capacity_rate = flow * self.p.rho_cp
        cooling = limit(capacity_rate * (entering_temp - self.setpoint), 0.0, capacity)
        leaving_temp = entering_temp - cooling / (capacity_rate + TINY)
        return cooling, np.where(flow > 0, leaving_temp, self.setpoint)

    def power(self, cooling: Array, capacity: Array) -> Array:
        """What the compressors draw [W] to give `cooling` [W], when they could give `capacity`."""
        return _power(self, cooling, capacity)


@formula
def _full_capacity(p: Any, condenser_temp: Real, setpoint: Real, health: Real) -> Real:
    """The capacity [W] once ramped, at a `condenser_temp` and a `setpoint` [°C]."""
    share = 1 - p.derate * (condenser_temp - p.rated_air_temp)
    share = share + p.leaving_gain * (setpoint - p.rated_supply_temp)
    return p.capacity * health * limit(share, 0.0, _MOST_CAPACITY)


@formula
def _power_per_cooling(p: Any, leaving_temp: Real, condenser_temp: Real, part_load: Real) -> Real:
    """One over the COP, but for the fixed part."""
    evaporating = leaving_temp - _EVAPORATOR_APPROACH
    lift = np.maximum(condenser_temp - evaporating + p.condenser_approach * part_load, _LEAST_LIFT)
    return lift / (p.carnot_fraction * (evaporating + 273.15))


@formula
def _power(chiller: Any, cooling: Real, capacity: Real) -> Real:
    p, part_load = chiller.p, cooling / (chiller.full_capacity + TINY)
    duty = cooling + p.fixed_power * (capacity - cooling)
    return duty * _power_per_cooling(p, chiller.setpoint, chiller.condenser_temp, part_load)


@formula
def _find_capacity(chiller: Any, coolant_temp: float) -> None:
    p = chiller.p
    chiller.condenser_temp = temp = coolant_temp + p.recirculation
    chiller.full_capacity = _full_capacity(p, temp, chiller.setpoint, chiller.health)


@formula
def _balance(chiller: Any, link: Any, outflow_temp: float, dt: float) -> tuple[float, float]:
    """The rise [K] of its water in a step, and the cooling [W] that limits that rise."""
    inertia = chiller.p.mass / dt
    gain = link.flow * link.rho_cp * (chiller.entering_temp - outflow_temp)
    wanted = gain + inertia * (chiller.leaving_temp - chiller.setpoint)
    cooling = min(max(wanted, 0.0), chiller.capacity)
    return (gain - cooling) / inertia, cooling


@kernel(Stage.METER)
def meter(chiller: Chillers, link: Links) -> None:
    """Take the flow [m³/s]."""
    chiller.flow = link.flow


@kernel(Stage.DRAW)
def sense_air(chiller: Chillers, weather: Outdoors) -> None:
    """Rate an air-cooled chiller in the yard's air."""
    _find_capacity(chiller, weather.dry_bulb)


@kernel(Stage.DRAW)
def sense_water(chiller: Chillers, basin: Basins) -> None:
    """Rate a water-cooled chiller in the towers' water."""
    _find_capacity(chiller, basin.temp)


@kernel(Stage.OUTFLOW)
def let_out(chiller: Chillers, link: Links, step: Steps) -> None:
    """Ramp, and state the mean temperature [°C] at which water leaves in this step.

    What enters depends on that, through the tanks, so it is predicted from what last entered.
    """
    ramped = (step.now + 0.5 * step.dt - chiller.start_at) / chiller.p.ramp_time
    chiller.capacity = chiller.full_capacity * min(max(ramped, 0.0), 1.0)
    rise, _ = _balance(chiller, link, chiller.leaving_temp, step.dt)
    link.leaving_temp = chiller.leaving_temp + 0.5 * rise


@kernel(Stage.INFLOW)
def cool(chiller: Chillers, link: Links, step: Steps) -> None:
    """Advance the evaporator's temperature [°C], and find the cooling and the power [W]."""
    chiller.entering_temp = link.entering_temp
    rise, chiller.cooling = _balance(chiller, link, link.leaving_temp, step.dt)
    chiller.leaving_temp += rise
    chiller.power = _power(chiller, chiller.cooling, chiller.capacity)


@kernel(Stage.INFLOW)
def reject(chiller: Chillers, basin: Basins) -> None:
    """Give its cooling and its power [W] to the condenser water."""
    basin.heat += chiller.cooling + chiller.power


@kernel(Stage.SWELL)
def count_water(chiller: Chillers, fill: Fill) -> None:
    """Count its water in its loop's mean temperature."""
    fill.contents += chiller.p.water_volume * chiller.leaving_temp


@formula
def _follow_feed(chiller: Any, step: Any) -> None:
    """Stop on a loss of power, or reboot on its return."""
    p, chiller.powered = chiller.p, chiller.fed
    if chiller.fed:
        chiller.ready_at = step.now + p.restart_wait
        if not chiller.failed:
            note(step, chiller, _REBOOTING)
        return
    if chiller.running:
        note(step, chiller, _STOPPED)
    if p.restarts == 1:
        chiller.trips = p.lockout_trips
        note(step, chiller, _BY_HAND)


@formula
def _protect(chiller: Any, step: Any) -> bool:
    """Trip on the safeties. Returns whether they keep it from running."""
    p, now = chiller.p, step.now
    starved = chiller.running and chiller.flow < p.switch_flow
    chiller.starved_from = min(chiller.starved_from, now) if starved else math.inf
    causes = (
        now - chiller.starved_from >= _SWITCH_DELAY - INSTANT,
        chiller.condenser_temp > p.max_air_temp,
        chiller.entering_temp > p.max_entering_temp,
    )
    unsafe = causes[0] or causes[1] or causes[2]
    blocked = unsafe and chiller.powered and not chiller.failed
    if blocked and not chiller.blocked:
        for cause in range(len(causes)):
            if causes[cause]:
                words = _TRIPPED[cause] if chiller.running else _CANNOT_START[cause]
                note(step, chiller, words, chiller.condenser_temp, chiller.entering_temp)
        chiller.trips += chiller.running
        if chiller.running and chiller.trips >= p.lockout_trips:
            note(step, chiller, _LOCKED_OUT, chiller.trips)
    if chiller.blocked and not unsafe:
        chiller.ready_at = max(chiller.ready_at, now + p.reset_delay)
    chiller.blocked = blocked
    return unsafe


@kernel(Stage.COMMAND)
def sequence(chiller: Chillers, step: Steps) -> None:
    """Run the state machine: stop, trip, wait, call for the pump, and start."""
    p, now = chiller.p, step.now
    restarts = chiller.fed and not chiller.powered
    if chiller.fed != chiller.powered:
        _follow_feed(chiller, step)
    unsafe = _protect(chiller, step)
    locked_out = chiller.trips >= p.lockout_trips
    fit = chiller.powered and not (chiller.failed or unsafe or locked_out)
    allowed = fit and chiller.enable > 0
    earliest = max(chiller.ready_at, chiller.last_start + p.anti_recycle)
    if not allowed:
        chiller.start_at = math.inf
    elif not chiller.allowed:
        chiller.start_at = max(earliest, now if restarts else now + p.prestart)
    running = chiller.start_at <= now + INSTANT
    if running and not chiller.running:
        chiller.last_start = chiller.start_at
        note(step, chiller, _STARTED, chiller.entering_temp)
    chiller.allowed, chiller.running = allowed, running
    chiller.calling = chiller.start_at - p.prestart <= now + INSTANT
    chiller.available = running or (fit and earliest <= now + INSTANT)
    if not fit:
        chiller.state = 5.0 + locked_out if chiller.powered else 1.0
    elif running:
        chiller.state = 3.0 if now < chiller.start_at + p.ramp_time else 4.0
    else:
        chiller.state = 2.0 * allowed
