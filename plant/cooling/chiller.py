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

Unless it has a pump of its own, a valve isolates it while it is not wanted and another in its bank
runs. A piped condenser is one more mixed volume. If that is short of flow, the chiller feels the
water that leaves it, less the design rise, in place of the water that enters.

Limits: water warmer than the set point earns no extra capacity, because a high-temperature
machine is already at the edge of its envelope. There is no lowest load and no freezing.
"""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array, Parameters, limit, slew
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import AUTO, REQUIRED, Source, Spec, key
from plant.base.units import (
    COOLING,
    DIFFERENCE,
    FLOW,
    POWER,
    PRESSURE,
    SHARE,
    SHARE_PER_KELVIN,
    TEMPERATURE,
    TIME,
    VOLUME,
)
from plant.cooling.fill import Fill, count
from plant.cooling.fluid import Fluids
from plant.cooling.tower import Basins, Towers
from plant.equipment import Feed, Leaders, command, feed_key, measurement, status
from plant.site_points import Outdoors
from plant.solver.graph import Unit
from plant.solver.network import Links, Steps, let_out_mixed, message, note, take_in_mixed, turnover
from plant.solver.records import Port, constant, state, subtotal

STATES = ("standby", "no power", "waiting to start", "ramping", "running", "tripped", "locked out")

_MEDIAN = Source("B", "median of 37 air-cooled screw chillers in PNNL's Copper library")
_AIR_APPROACH, _WATER_APPROACH = 15.0, 7.0
_EVAPORATOR_APPROACH, _LEAST_LIFT = 3.0, 10.0
_MOST_CAPACITY = 1.1
# At auto: the rise of the condenser water [K], and the seconds of its flow that each side holds.
_CONDENSER_RISE, _TURNOVER = 5.5, 20.0
# A flow switch opens below this share of the lowest flow, and trips after this long [s].
_SWITCH_SHARE, _SWITCH_DELAY = 0.8, 30.0
VALVE_SHARE = 0.02
"""An open isolation valve's share of its line's resistance."""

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


class PipedChillerSpec(ChillerSpec):
    """A chiller."""

    setpoint: float | None = key(
        AUTO, "Leaving water. Auto: its loop's supply_temp.", TEMPERATURE, "-10 degC", "50 degC"
    )
    design_flow: float | None = key(
        AUTO,
        "Auto: at capacity, with its loop's design rise, which chillers in series share.",
        FLOW,
        "0.01 L/s",
        "20 m3/s",
    )
    pressure_drop: float | None = key(
        AUTO,
        "At the design flow. Auto: 60 kPa, or none where a chiller_pump's head covers it.",
        *(PRESSURE, "0 kPa", "1000 kPa"),
    )
    condenser_flow: float | None = key(
        AUTO, "Of a piped condenser. Auto: a rise of 5.5 K.", FLOW, "0.01 L/s", "20 m3/s"
    )
    condenser_drop: float = key("60 kPa", "At that flow.", PRESSURE, "1 kPa", "1000 kPa")
    valve_stroke_time: float = key("30 s", "Of its isolation valves.", TIME, "0.1 s", "30 min")


class Chillers(Leaders):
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

    spec = PipedChillerSpec
    derived = (
        *("restart_wait", "yard_rise", "condenser_approach", "switch_flow", "mass"),
        *("resistance", "condenser_resistance", "condenser_rise"),
    )
    ports = {"link": Port(holds=True), "condenser": Port(holds=True)}
    is_load, load_port = True, "condenser"
    enable, setpoint, trips = state(1.0), state(), state()
    allowed, running, available = (state(True) for _ in range(3))
    ready_at, start_at, last_start = (state(-math.inf) for _ in range(3))
    blocked, starved_from = state(False), state(math.inf)
    flow, capacity, full_capacity = state(), state(), state()
    entering_temp, leaving_temp, condenser_temp = state(), state(), state()
    valve_position, condenser_water = state(1.0), state()
    order, in_bank = constant(), subtotal(Stage.ACTUATE, saved=False)
    """Its place among its loop's chillers. The first of a bank counts those in it that run."""
    stages = constant(1.0)
    """How many chillers its water goes through, which share the loop's rise."""
    state = state()

    @classmethod
    def rejects(cls, unit: Unit) -> tuple[bool, bool]:
        return ("condenser" not in unit.roles,) * 2

    def size(self) -> None:
        p, towers = self.p, self.by("tower", Towers)
        wet, piped, theirs = p.kind == 1, self.related("condenser"), self.data[Towers].p
        p.restart_wait, p.yard_rise = (
            p.restart_delay + p.start_stagger * self.order,
            p.recirculation,
        )
        p.recirculation = np.where(wet, 0.0, p.recirculation)
        p.rated_air_temp = towers.spread(theirs.rated_temp, p.rated_air_temp)
        p.max_air_temp = towers.spread(theirs.max_temp, p.max_air_temp)
        p.condenser_approach = np.where(wet, _WATER_APPROACH, _AIR_APPROACH)
        p.fill("carnot_fraction", np.where(wet, 0.7, 0.485))
        p.fill("setpoint", self.related("link").entering_temp)
        p.fill("rated_supply_temp", p.setpoint)
        self.setpoint = self.leaving_temp = self.entering_temp = p.setpoint
        p.rho_cp, self.condenser_water = self.related("link").rho_cp, piped.entering_temp
        p.rated_power = p.capacity * _power_per_cooling(p, p.setpoint, p.rated_air_temp, 1.0)
        rho_cp = np.where(piped.rho_cp > 0, piped.rho_cp, p.rho_cp)
        p.fill("condenser_flow", (p.capacity + p.rated_power) / (rho_cp * _CONDENSER_RISE))
        p.condenser_rise = (p.capacity + p.rated_power) / (rho_cp * p.condenser_flow)
        p.condenser_resistance = piped.resistance = p.condenser_drop / p.condenser_flow**2
        piped.volume = _TURNOVER * p.condenser_flow

    def design_load(self) -> tuple[Array, Array]:
        return self.p.condenser_flow, self.p.capacity + self.p.rated_power

    def size_for_duty(self, duty: Array) -> None:
        """Size its water side for `duty` [W] at its loop's design rise."""
        p, link = self.p, self.related("link")
        rise = self.related("fluid", Fluids).design_rise / self.stages
        p.fill("design_flow", duty / (p.rho_cp * rise))
        p.fill("min_flow", 0.3 * p.design_flow)
        p.fill("water_volume", _TURNOVER * p.design_flow)
        p.fill("pressure_drop", 6e4 * self.by("bank", Chillers).has)
        p.switch_flow, p.mass = _SWITCH_SHARE * p.min_flow, p.water_volume * p.rho_cp
        p.resistance = link.resistance = p.pressure_drop / p.design_flow**2
        link.volume = p.water_volume

    def rated_power(self) -> Array:
        return 1.25 * self.p.rated_power

    def sense(self) -> None:
        """Take the temperature of the outdoor air or of the towers' water, and rate them in it."""
        self.data.run(sense_air, sense_water, sense_condenser)

    def rated_in(self, condenser_temp: Array, setpoint: Array, health: Real = 1.0) -> Rating:
        """The same machines in other conditions [°C]. Leading axes, such as time, pass through."""
        capacity = _full_capacity(self.p, condenser_temp, setpoint, health)
        return Rating(self.p, condenser_temp, setpoint, capacity)

    def too_hot(self) -> tuple[Array, Array]:
        """Which are above their limit on the condenser, and which on the entering water."""
        p = self.p
        return self.condenser_temp > p.max_air_temp, self.entering_temp > p.max_entering_temp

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
        condenser = self.related("condenser")
        in_condenser = condenser.volume * condenser.rho_cp * self.condenser_water
        return self.p.mass * self.leaving_temp + in_condenser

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
    gain = abs(link.flow) * link.rho_cp * (chiller.entering_temp - outflow_temp)
    wanted = gain + inertia * (chiller.leaving_temp - chiller.setpoint)
    cooling = min(max(wanted, 0.0), chiller.capacity)
    return (gain - cooling) / inertia, cooling


@kernel(Stage.ACTUATE)
def count_running(chiller: Chillers, bank: Chillers) -> None:
    """A bank is the chillers that are piped in parallel."""
    bank.in_bank += chiller.running


@kernel(Stage.RESTRICT)
def isolate(chiller: Chillers, link: Links, bank: Chillers, step: Steps) -> None:
    """With none running every valve opens, so that the water still goes round."""
    target = 1.0 * (chiller.allowed or bank.in_bank == 0) if chiller.fed else chiller.valve_position
    stroke_time = chiller.p.valve_stroke_time
    chiller.valve_position = slew(chiller.valve_position, target, stroke_time, step.dt)[0]
    _throttle(link, chiller.p.resistance, chiller.valve_position)


@kernel(Stage.RESTRICT)
def isolate_condenser(chiller: Chillers, condenser: Links) -> None:
    """Its condenser's valve moves with that one."""
    _throttle(condenser, chiller.p.condenser_resistance, chiller.valve_position)


@formula
def _throttle(link: Any, resistance: float, position: float) -> None:
    link.shut = position == 0
    if not link.shut:
        link.resistance = max(resistance, 1.0) * (1 - VALVE_SHARE + VALVE_SHARE / position**2)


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


@kernel(Stage.DRAW)
def sense_condenser(chiller: Chillers, condenser: Links) -> None:
    """Or in that of its own condenser."""
    leaving = chiller.condenser_water - chiller.p.condenser_rise
    felt = max(condenser.entering_temp, leaving) if chiller.running else condenser.entering_temp
    _find_capacity(chiller, felt)


@kernel(Stage.OUTFLOW)
def let_out(chiller: Chillers, link: Links, step: Steps) -> None:
    """Ramp, and state the mean temperature [°C] at which water leaves in this step.

    What enters depends on that, through the tanks, so it is predicted from what last entered.
    """
    ramped = (step.now + 0.5 * step.dt - chiller.start_at) / chiller.p.ramp_time
    chiller.capacity = chiller.full_capacity * min(max(ramped, 0.0), 1.0)
    turnover(link, step)
    rise, _ = _balance(chiller, link, chiller.leaving_temp, step.dt)
    link.leaving_temp = chiller.leaving_temp + (0.0 if step.steady else 0.5 * rise)


@kernel(Stage.OUTFLOW)
def let_out_condenser(chiller: Chillers, condenser: Links, step: Steps) -> None:
    """The same, of a piped condenser."""
    let_out_mixed(condenser, chiller.condenser_water, chiller.cooling + chiller.power, step)


@kernel(Stage.INFLOW)
def cool(chiller: Chillers, link: Links, step: Steps) -> None:
    """Advance the evaporator's temperature [°C], and find the cooling and the power [W]."""
    chiller.entering_temp = link.entering_temp
    if step.steady:  # one with no flow is at its set point
        wanted = abs(link.flow) * link.rho_cp * (link.entering_temp - chiller.setpoint)
        chiller.cooling = min(max(wanted, 0.0), chiller.capacity)
        chiller.leaving_temp = take_in_mixed(link, chiller.setpoint, -chiller.cooling, step)
    else:
        rise, chiller.cooling = _balance(chiller, link, link.leaving_temp, step.dt)
        chiller.leaving_temp += rise
    chiller.power = _power(chiller, chiller.cooling, chiller.capacity)


@kernel(Stage.INFLOW)
def warm_condenser(chiller: Chillers, condenser: Links, step: Steps) -> None:
    """Give its cooling and its power [W] to the water in a piped condenser."""
    heat = chiller.cooling + chiller.power
    chiller.condenser_water = take_in_mixed(condenser, chiller.condenser_water, heat, step)
    if step.steady:  # so that one that is short of flow does not start outside the model's range
        most = condenser.entering_temp + 3 * chiller.p.condenser_rise
        chiller.condenser_water = min(chiller.condenser_water, most)


@kernel(Stage.SETTLE)
def settle(chiller: Chillers, step: Steps) -> None:
    """Every chiller that is enabled, and can run, has been running for a long time."""
    p = chiller.p
    too_hot = chiller.condenser_temp > p.max_air_temp or chiller.entering_temp > p.max_entering_temp
    # On the way there, only a limit that is still passed once all else has settled stops it.
    chiller.available = (
        not (chiller.failed or (too_hot and step.nearly_steady)) and chiller.available
    )
    chiller.allowed = chiller.running = chiller.calling = chiller.available and chiller.enable > 0
    chiller.start_at = -math.inf if chiller.running else math.inf
    step.signature += chiller.running + chiller.condenser_temp


@kernel(Stage.INFLOW)
def reject(chiller: Chillers, basin: Basins) -> None:
    """Give its cooling and its power [W] to the condenser water."""
    basin.heat += chiller.cooling + chiller.power


@kernel(Stage.SWELL)
def count_water(chiller: Chillers, fill: Fill) -> None:
    """Count its water in its loop's mean temperature."""
    count(fill, chiller.p.water_volume, chiller.leaving_temp)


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
