"""Chillers and their restart sequence.

A running chiller cools its water (`evaporator.py`) to the set point, or as far as it can:

    capacity = rated × (1 − derate × (condenser air − rated air)
                          + leaving_gain × (set point − rated supply))

The condenser air is the outdoor air plus the yard's recirculation; a water-cooled chiller has
the towers' water in its place.

A loss of power stops it. `restart_delay` after power returns the first chiller starts, and the
others follow `start_stagger` apart, each ramping from nothing to full capacity. Its pump and valve
are called `prestart` earlier. It trips, and cannot start, on condenser air or entering water that
is too hot, and it trips on low flow. No start comes within `anti_recycle` of the last, nor within
`reset_delay` of a trip clearing, and after `lockout_trips` trips it stays off until it is repaired.

Limits: water warmer than the set point earns no extra capacity, because a high-temperature
machine is already at the edge of its envelope. There is no lowest load and no freezing.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from plant import evaporator
from plant.arrays import INSTANT, TINY, Array, Memo, Parameters, limit, some, total
from plant.compiled import Common, each_unit
from plant.equipment import Equipment, Feed, command, feed_key, measurement, status
from plant.log import Log
from plant.spec import AUTO, REQUIRED, Section, Source, key
from plant.units import (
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

STATES = ("standby", "no power", "waiting to start", "ramping", "running", "tripped", "locked out")

_MEDIAN = Source("B", "median of 37 air-cooled screw chillers in PNNL's Copper library")
_AIR_APPROACH, _WATER_APPROACH = 15.0, 7.0
_MOST_CAPACITY = 1.1
# A flow switch opens below this share of the lowest flow, and trips after this long [s].
_SWITCH_SHARE, _SWITCH_DELAY = 0.8, 30.0


class ChillerSpec(Section):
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
    outdoors = True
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

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.restart_wait = p.restart_delay + p.start_stagger * np.arange(p.shape[1])
        p.yard_rise, p.condenser_approach = p.recirculation, self.full(_AIR_APPROACH)
        self._rating = Memo(self._rate)
        self.enable = self.full(1.0)
        self.allowed = self.full(True)
        self.running = self.full(True)
        self.calling = self.full(True)
        self.blocked = self.full(False)
        self.ready_at = self.full(-np.inf)
        self.start_at = self.full(-np.inf)
        self.last_start = self.full(-np.inf)
        self.starved_from = self.full(np.inf)
        self.obeyed = self.full(1.0)
        self.trips = self.zeros()
        self.available = self.full(True)
        self.state = self.zeros()
        self.flow = self.zeros()
        self.cooling = self.zeros()
        self.capacity = self.zeros()
        self.full_capacity = self.zeros()
        self.entering_temp = self.zeros()
        self.leaving_temp = self.zeros()
        self.condenser_temp = self.zeros()

    def use_towers(self, rated_temp: Array, max_temp: Array) -> None:
        """Have the condensers cooled by water, with these in place of the limits on the air."""
        p = self.p
        p.rated_air_temp, p.max_air_temp = self.full(rated_temp), self.full(max_temp)
        p.recirculation, p.condenser_approach = self.zeros(), self.full(_WATER_APPROACH)
        p.fill("carnot_fraction", 0.7)

    def size(self, setpoint: Array, design_flow: Array, water: Array) -> None:
        """Size what is left at auto for the loop's design temperatures."""
        p = self.p
        self.setpoint, p.water = self.full(setpoint), water
        p.fill("rated_supply_temp", setpoint)
        p.fill("carnot_fraction", 0.485)
        p.design_flow = design_flow
        p.fill("min_flow", 0.3 * p.design_flow)
        p.fill("water_volume", 20.0 * p.design_flow)
        p.switch_flow = _SWITCH_SHARE * p.min_flow
        p.mass = p.water_volume * water
        p.rated_power = p.capacity * evaporator.power_per_cooling(
            setpoint, p.rated_air_temp, 1.0, p.condenser_approach, p.carnot_fraction
        )

    def rated_power(self) -> Array:
        return 1.25 * self.p.rated_power

    def sense(self, coolant: Array) -> None:
        """Take the temperature of the outdoor air, or of the towers' water."""
        self.condenser_temp, self.full_capacity = self._rating(coolant, self.setpoint, self.health)

    def _rate(self, coolant: Array, setpoint: Array, health: Array) -> tuple[Array, Array]:
        p = self.p
        air = coolant + p.recirculation
        share = 1 - p.derate * (air - p.rated_air_temp)
        share += p.leaving_gain * (setpoint - p.rated_supply_temp)
        return air, p.capacity * health * limit(share, 0.0, _MOST_CAPACITY)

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

    def switch(self, now: Array) -> None:
        """Run the state machine, if anything has happened that could move it."""
        p = self.p
        stirred = _stirred(
            *(self.fed, self.powered, self.enable, self.obeyed, self.running),
            *(self.condenser_temp, self.entering_temp, self.flow),
            *(p.max_air_temp, p.max_entering_temp, p.switch_flow, self.asleep_until, now),
        )
        if some(stirred):
            self._sequence(now)

    def _starved(self) -> Array:
        return (self.flow < self.p.switch_flow) & self.running

    def _sequence(self, now: Array) -> None:
        p = self.p
        restarts = self.fed & ~self.powered
        if some(self.fed != self.powered):
            self.note(now, self.running & ~self.fed, "stopped", "its feed is dead")
            self.ready_at = np.where(restarts, now + p.restart_wait, self.ready_at)
            by_hand = self.powered & ~self.fed & (p.restarts == 1)
            self.note(now, by_hand, "locked out", "it must be restarted by hand")
            self.trips = np.where(by_hand, p.lockout_trips, self.trips)
            self.powered = self.fed
            self.note(now, restarts & ~self.failed, "rebooting", "power is back")
        unsafe = self._protect(now)
        fit = self.powered & ~self.failed & ~unsafe & (self.trips < p.lockout_trips)
        allowed = fit & (self.enable > 0)
        earliest = np.maximum(self.ready_at, self.last_start + p.anti_recycle)
        if some(allowed != self.allowed):
            start_at = np.maximum(earliest, now + p.prestart * ~restarts)
            start_at = np.where(self.allowed, self.start_at, start_at)
            self.start_at = np.where(allowed, start_at, np.inf)
            self.allowed = allowed
        running = self.start_at <= now + INSTANT
        if some(running != self.running):
            starts = running & ~self.running
            self.note(now, starts, "started", "entering water at {t:.1f} °C", t=self.entering_temp)
            self.last_start = np.where(starts, self.start_at, self.last_start)
            self.running = running
        self.calling = self.start_at - p.prestart <= now + INSTANT
        self.available = running | (fit & (earliest <= now + INSTANT))
        state = np.where(running, 4.0 - (now < self.start_at + p.ramp_time), 2.0 * allowed)
        state = np.where(fit, state, 5.0 + (self.trips >= p.lockout_trips))
        self.state = np.where(self.powered, state, 1.0)
        self.obeyed = self.enable
        self.sleep(
            now, earliest, self.start_at - p.prestart, self.start_at, self.start_at + p.ramp_time
        )
        # A safety that has acted, or is timing, must be seen to clear.
        watchful = total(unsafe | (self.starved_from < np.inf)) > 0
        self.asleep_until[watchful] = -np.inf

    def _protect(self, now: Array) -> Array:
        """Trip on the safeties. Returns the chillers that they keep from running."""
        p = self.p
        self.starved_from = np.where(self._starved(), np.minimum(self.starved_from, now), np.inf)
        low_flow = now - self.starved_from >= _SWITCH_DELAY - INSTANT
        hot_air, hot_water = self.too_hot()
        unsafe = low_flow | hot_air | hot_water
        fresh = unsafe & ~self.blocked & self.powered & ~self.failed
        if some(fresh):
            values = {"air": self.condenser_temp, "water": self.entering_temp}
            for cause, reason in (
                (low_flow, "its water flow is too low"),
                (hot_air, "its condenser at {air:.1f} °C is above its limit"),
                (hot_water, "entering water at {water:.1f} °C is above max_entering_temp"),
            ):
                self.note(now, fresh & cause & self.running, "tripped", reason, **values)
                self.note(now, fresh & cause & ~self.running, "cannot start", reason, **values)
            self.trips = self.trips + (fresh & self.running)
            locks = fresh & self.running & (self.trips >= p.lockout_trips)
            self.note(now, locks, "locked out", "it has tripped {n:.0f} times", n=self.trips)
        cleared_at = np.where(self.blocked & ~unsafe, now + p.reset_delay, -np.inf)
        self.ready_at = np.maximum(self.ready_at, cleared_at)
        self.blocked = unsafe & self.powered & ~self.failed
        return unsafe

    def ramp(self, time: Array) -> None:
        """Set the capacity at `time`."""
        self.capacity = _ramped(self.full_capacity, self.start_at, self.p.ramp_time, time)

    def settle_water(self, flow: Array, entering_temp: Array) -> None:
        """Cool a steady `flow` [m³/s]. The water in one that has no flow is still cold."""
        rate = flow * self.p.water
        self.flow, self.entering_temp = flow, entering_temp
        self.draw(limit(rate * (entering_temp - self.setpoint), 0.0, self.capacity))
        cooled = entering_temp - self.cooling / (rate + TINY)
        self.leaving_temp = np.where(flow > 0, cooled, self.setpoint)

    def outflow(self, flow: Array, dt: Array) -> Array:
        """The mean temperature at which `flow` [m³/s] will leave over the next step.

        What enters depends on this, through the tanks, so it is predicted from what last entered.
        """
        self.flow = flow
        return self._balance(self.leaving_temp, dt)[1]

    def step(self, entering_temp: Array, outflow: Array, dt: Array) -> None:
        """Take in water at `entering_temp`, in place of what left at `outflow`."""
        self.entering_temp = entering_temp
        self.leaving_temp, _, cooling = self._balance(outflow, dt)
        self.draw(cooling)

    def _balance(self, outflow: Array, dt: Array) -> tuple[Array, Array, Array]:
        return evaporator.balance(
            *(self.leaving_temp, self.entering_temp, outflow, self.flow),
            *(self.setpoint, self.capacity, self.p.mass, self.p.water, dt),
        )

    def draw(self, cooling: Array) -> None:
        """Draw the power that it takes to give `cooling` [W]."""
        p, self.cooling = self.p, cooling
        self.power = evaporator.power(
            *(cooling, self.capacity, self.full_capacity, self.setpoint, self.condenser_temp),
            *(p.fixed_power, p.condenser_approach, p.carnot_fraction),
        )

    def stored_heat(self) -> Array:
        return self.p.mass * self.leaving_temp

    def repair(self, where: Array) -> None:
        self.trips = self.trips * ~where


@each_unit
def _stirred(
    fed: bool, powered: bool, enable: float, obeyed: float, running: bool,
    air: float, water: float, flow: float,
    most_air: float, most_water: float, least_flow: float, asleep_until: Common, now: Common,
) -> bool:  # fmt: skip
    """Whether a chiller's inputs have changed, a safety is at work, or a timer has run out."""
    unsafe = (air > most_air) | (water > most_water) | (running & (flow < least_flow))
    return unsafe | (fed != powered) | (enable != obeyed) | (asleep_until <= now)


@each_unit
def _ramped(full_capacity: float, start_at: float, ramp_time: float, time: Common) -> float:
    return full_capacity * limit((time - start_at) / ramp_time, 0.0, 1.0)
