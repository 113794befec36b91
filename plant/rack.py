"""Liquid-cooled GPU racks.

A rack draws `load` times its rated power. The GPUs' part of that is limited by the power cap and
by their own slow-down; the rest is not. `liquid_fraction` of the heat goes to the coolant and the
rest to the hot aisle.

The cold plates and the coolant in them are one mass at the outlet temperature (see
`rack_loop.py`). The hottest GPU stands above that by a rise that follows its power with a lag:

    τ dθ/dt = R (1 + spread) P_gpu − θ,    T_gpu = T_outlet + θ

At `slow_down_temp` the GPUs shed just enough power to stay there, down to `slow_down_floor`. At
`shutdown_temp`, or on too hot an air intake, the rack trips and stays off until it is repaired.

Limits: all GPUs in a rack slow together, as they do in one synchronous job. The rise does not
grow as the flow falls, other than through the outlet temperature.
"""

from __future__ import annotations

import numpy as np

from plant.arrays import INSTANT, Array, Parameters, closing, limit, some, total
from plant.compiled import Common, each_unit
from plant.equipment import RESETS, Equipment, Feed, command, feed_key, measurement, status
from plant.errors import InputError
from plant.log import Log
from plant.spec import REQUIRED, Section, Source, key
from plant.units import (
    DIFFERENCE,
    FLOW,
    HEAT_CAPACITY,
    POWER,
    PRESSURE,
    RESISTANCE,
    SHARE,
    TEMPERATURE,
    TIME,
    VOLUME,
)

# Pressure drop goes as this power of the flow, in Lenovo's table for the GB300.
_DROP_EXPONENT = 1.9
_SMI = Source("A", "nvidia-smi captures in NVIDIA/k8s-test-infra")


class RackSpec(Section):
    """The liquid-cooled racks. The defaults describe a GB200 NVL72."""

    power: float = key(REQUIRED, "A rack's power at 100% load.", POWER, "1 kW", "2 MW")
    liquid_fraction: float = key(
        "87%",
        "The share of a rack's heat that goes to the coolant.",
        *(SHARE, "0%", "100%"),
        Source("C", "HPE's GB200 NVL72: 115 kW to liquid and 17 kW to air"),
    )
    flow: float | None = key(
        "130 L/min",
        "Coolant flow through a rack. Auto: what keeps it to outlet_temp at full load.",
        *(FLOW, "1 L/min", "5000 L/min"),
        Source("B", "NVIDIA's OCP contribution for GB200 NVL72"),
    )
    outlet_temp: float = key(
        "55 degC", "The warmest that its coolant may leave.", TEMPERATURE, "20 degC", "90 degC"
    )
    pressure_drop: float = key("70 kPa", "At pressure_drop_flow.", PRESSURE, "0 kPa", "1000 kPa")
    pressure_drop_flow: float = key(
        "130 L/min", "Where that is quoted.", FLOW, "1 L/min", "5000 L/min"
    )
    volume: float = key("30 L", "Coolant in its trays and manifolds.", VOLUME, "0.1 L", "10 m3")
    trays: int = key(18, "Compute trays.", None, 1, 64, Source("C", "NVL72"))
    gpus: int = key(72, "GPUs in a rack.", None, 0, 2000, Source("C", "NVL72"))
    gpu_fraction: float = key(
        "65.5%",
        "The GPUs' share of a rack's power, which is all that a cap can reduce.",
        *(SHARE, "1%", "100%"),
        Source("A", "72 GPUs at their 1,200 W limit, in a 132 kW rack"),
    )
    gpu_spread: float = key(
        "8%",
        "How much further above the coolant the hottest GPU runs than the mean one.",
        *(SHARE, "0%", "50%"),
        Source("C", "about ±8% between GPUs"),
    )
    gpu_resistance: float = key(
        "0.0207 K/W",
        "From one GPU's die to the coolant leaving the rack.",
        *(RESISTANCE, "0.001 K/W", "1 K/W"),
        Source("U", "puts the hottest GPU at 85 °C with 45 °C coolant at 130 L/min"),
    )
    gpu_lag: float = key("4 s", "Time constant of a die on its plate.", TIME, "0.1 s", "20 s")
    thermal_mass: float = key(
        "150 kJ/K",
        "Cold plates and the coolant in them. It sets the time to trip after loss of flow.",
        *(HEAT_CAPACITY, "1 kJ/K", "10000 kJ/K"),
        Source("U", "108 plates of about 1.4 kJ/K; no figure is published"),
    )
    slow_down_temp: float = key(
        "89 degC", "Where the GPUs slow down.", TEMPERATURE, "40 degC", "150 degC", _SMI
    )
    slow_down_floor: float = key(
        "50%",
        "The least GPU power that the slow-down reaches.",
        *(SHARE, "0%", "100%"),
        Source("U", "NVML: the slow-down cuts the clocks by a factor of 2 or more"),
    )
    shutdown_temp: float = key(
        "92 degC", "Where the GPUs shut the rack down.", TEMPERATURE, "40 degC", "150 degC", _SMI
    )
    air_shutdown_temp: float = key(
        "55 degC", "The cold-aisle air that shuts a rack down.", TEMPERATURE, "25 degC", "150 degC"
    )
    cap_delay: float = key("5 s", "From a cap's command to its effect.", TIME, "0 s", "30 min")
    accepts_cap: bool = key(True, "False for racks on which a power cap fails to apply.")
    power_off_time: float = key("3 s", "From that command to its effect.", TIME, "0 s", "30 min")
    accepts_power_off: bool = key(True, "False for racks that ignore the command to power off.")
    idle_load: float = key(
        "15%", "Load of a spare, or of a rack that boots or waits for its job.", SHARE, "0%", "100%"
    )
    boot_time: float = key("10 min", "From power on to useful work.", TIME, "0 s", "24 h")
    feed: Feed = feed_key("ups", "the racks")


class Racks(Equipment):
    kind = "rack"
    section = "racks"
    one_per = "rack"
    failure = "loses power"
    points = (
        measurement("power", POWER, "Electrical power"),
        command("power_cap", "Limit, as a share of rated GPU power", SHARE, 100, lowest_wins=True),
        measurement("applied_cap", SHARE, "The cap that the GPUs now obey"),
        status("powered", "The rack is on"),
        status("slowed", "The GPUs have slowed themselves down"),
        status("tripped", "The rack has shut itself down on temperature"),
        measurement("inlet_temp", TEMPERATURE, "Coolant entering"),
        measurement("outlet_temp", TEMPERATURE, "Coolant leaving"),
        measurement("flow", FLOW, "Coolant flow"),
        measurement("gpu_temp", TEMPERATURE, "The hottest GPU"),
        measurement("gpu_rise", DIFFERENCE, "The hottest GPU above the coolant leaving"),
        measurement(
            "dp", PRESSURE, "Coolant pressure drop", lambda e: e.resistance(e.flow) * e.flow**2
        ),
        command("enable", "Let the rack be on"),
        command("trays_off", "Trays to power off", high=64),
        status("leak", "The sensor in its pan is wet"),
        status("tray_leaks", "Trays whose sensors are wet", 5),
        RESETS,
        status("priority", "Of its job. The lowest is capped first", 101),
        command("isolate", "Ask the leak controller to power it off and then shut its valve"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.gpu_power, p.trays = p.power * p.gpu_fraction, 1.0 * p.trays
        p.no_cap = self.full(1.0)
        p.other_power = p.power - p.gpu_power
        p.full_rise = p.gpu_resistance * (1 + p.gpu_spread) * p.gpu_power / np.maximum(p.gpus, 1)
        p.die_mass = p.gpu_lag * p.liquid_fraction * p.gpu_power / p.full_rise
        self._closes = closing(p.gpu_lag)
        self.load = self.full(1.0)
        self.tripped = self.full(False)
        self.slowed = self.full(False)
        self.working_from = self.full(-np.inf)
        self.working = self.full(True)
        # It is up, but its job has stopped or has left it.
        self.idle = self.full(False)
        self.power_cap = self.full(1.0)
        self.applied_cap = self.full(1.0)
        self.last_cap = self.full(1.0)
        self.commanded_at = self.zeros()
        self.next_cap = self.full(1.0)
        self.next_cap_at = self.full(np.inf)
        self.shortfall = self.zeros()
        self.liquid_heat = self.zeros()
        self.air_heat = self.zeros()
        self.enable, self.off_at = self.full(1.0), self.full(np.inf)
        self.trays_off, self.tray_leaks, self.leak = self.zeros(), self.zeros(), self.full(False)
        self.last_enable = self.full(1.0)
        self.priority, self.isolate = self.zeros(), self.zeros()
        self.gpu_rise = self.zeros()
        self.gpu_temp = self.zeros()
        self.inlet_temp = self.zeros()
        self.outlet_temp = self.zeros()
        self.warming = self.zeros()

    def size(self, inlet_temp: Array, coolant: Array) -> None:
        """Set a flow that is left at auto, for coolant of this heat per volume."""
        p = self.p
        if some(np.isnan(p.flow) & (p.outlet_temp <= inlet_temp)):
            raise InputError(
                "this is not above cdus.supply_temp.", "Raise it.", "racks.outlet_temp"
            )
        rise = np.maximum(p.outlet_temp - inlet_temp, 1e-3)
        p.fill("flow", np.maximum(p.power * p.liquid_fraction / (coolant * rise), 1e-5))
        self.flow = p.flow.copy()

    @property
    def busy(self) -> Array:
        """Whether it is doing what its load asks for."""
        return self.working & ~self.idle

    def resistance(self, flow: Array) -> Array:
        """Its pressure drop at `flow`, over that flow squared."""
        p = self.p
        share = np.maximum(flow / p.pressure_drop_flow, 1e-3)
        return p.pressure_drop / p.pressure_drop_flow**2 * share ** (_DROP_EXPONENT - 2)

    def settle(self) -> None:
        """Draw the power that the load asks for, with the dies warmed to it."""
        self.power = self.load * self.p.power
        self.liquid_heat = self.power * self.p.liquid_fraction
        self.air_heat = self.power - self.liquid_heat
        self.gpu_rise = self.load * self.p.full_rise

    def set_coolant(self, inlet_temp: Array, outlet_temp: Array) -> None:
        """Take the coolant temperatures that the loop arrived at."""
        self.inlet_temp, self.outlet_temp = inlet_temp, outlet_temp
        self.gpu_temp = outlet_temp + self.gpu_rise

    def switch(self, now: Array, air_temp: Array) -> None:
        """Trip, and lose or regain power."""
        p = self.p
        trips = _trips(self.powered, self.gpu_temp, p.shutdown_temp, air_temp, p.air_shutdown_temp)
        if some(trips):
            self.tripped, hot_gpu = self.tripped | trips, self.gpu_temp >= p.shutdown_temp
            self.note(now, trips & hot_gpu, "shut down", "GPU at {t:.1f} °C", t=self.gpu_temp)
            self.note(now, trips & ~hot_gpu, "shut down", "intake air at {t:.1f} °C", t=air_temp)
            self.obey(now)
        elif self.wakes(now):
            self.obey(now)

    def obey(self, now: Array) -> None:
        """Power off or boot, send a new cap on its way, and land one that is due."""
        p = self.p
        told_off = (self.enable == 0) & p.accepts_power_off
        self.off_at = np.where(told_off, np.minimum(self.off_at, now + p.power_off_time), np.inf)
        off = self.off_at <= now + INSTANT
        powered = self.fed & ~(self.failed | self.tripped | off)
        if some(powered != self.powered):
            boots = powered & ~self.powered
            self.note(now, self.powered & ~self.fed, "lost power", "its feed is dead")
            self.note(now, self.powered & off, "powered off", "it was told to")
            self.note(now, boots, "booting", "power is back")
            working_from = np.where(boots, now + p.boot_time, self.working_from)
            self.working_from = np.where(powered, working_from, np.inf)
            self.powered = powered
        if some((self.power_cap != self.last_cap) | (self.next_cap_at < np.inf)):
            self._pass_cap_on(now)
        self.working = self.working_from <= now + INSTANT
        self.last_enable = self.enable
        self.sleep(now, self.next_cap_at, self.working_from, self.off_at)

    def heed(self, now: Array) -> None:
        """Obey, if a command has changed."""
        if some((self.power_cap != self.last_cap) | (self.enable != self.last_enable)):
            self.obey(now)

    def _pass_cap_on(self, now: Array) -> None:
        """Each cap that lands is `cap_delay` old. Those between it and the latest are skipped."""
        self.commanded_at = np.where(self.power_cap != self.last_cap, now, self.commanded_at)
        self.last_cap = self.power_cap
        for _ in range(2):  # the second pass lands a cap that is already due
            lands = self.next_cap_at <= now + INSTANT
            self.applied_cap = np.where(lands, self.next_cap, self.applied_cap)
            self.next_cap_at = np.where(lands, np.inf, self.next_cap_at)
            sends = (self.next_cap_at == np.inf) & (self.power_cap != self.applied_cap)
            sends &= self.p.accepts_cap
            self.next_cap = np.where(sends, self.power_cap, self.next_cap)
            self.next_cap_at = np.where(
                sends, self.commanded_at + self.p.cap_delay, self.next_cap_at
            )

    def step(self, now: Array, dt: Array) -> None:
        """Draw power, and give its heat to the coolant and the air."""
        p, was_slowed = self.p, self.slowed
        self.power, self.liquid_heat, self.air_heat, self.gpu_rise, self.slowed, self.shortfall = (
            _draw(
                *(self.load, self.busy, self.powered, self.applied_cap, self.trays_off),
                *(self.gpu_rise, self.gpu_temp, self.warming, self._closes(dt), dt),
                *(p.gpu_power, p.other_power, p.liquid_fraction, p.idle_load, p.trays),
                *(p.full_rise, p.die_mass, p.slow_down_temp, p.slow_down_floor),
            )
        )
        if some(self.slowed):
            fresh = self.slowed & (total(was_slowed) == 0)
            self.note(now, fresh, "slowed down", "GPU at {t:.1f} °C", t=p.slow_down_temp)

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where

    def stored_heat(self) -> Array:
        return self.p.thermal_mass * self.outlet_temp + self.p.die_mass * self.gpu_rise


@each_unit
def _trips(powered: bool, gpu: float, most_gpu: float, air: float, most_air: float) -> bool:
    return powered & ((gpu >= most_gpu) | (air >= most_air))


@each_unit
def _draw(
    asked: float, working: bool, powered: bool, cap: float, trays_off: float,
    rise: float, gpu_temp: float, warming: float, closes: float, dt: Common,
    gpu_power: float, other_power: float, liquid_fraction: float, idle_load: float, trays: float,
    full_rise: float, die_mass: float, slow_down_temp: float, slow_down_floor: float,
) -> tuple[float, float, float, float, bool, float]:  # fmt: skip
    """One rack, over a step in which its dies' lag `closes` that share of its gap."""
    load = asked if working else idle_load * powered
    # A cap of 100% is no cap: a load above the rating passes.
    gpu = np.minimum(load, cap) if cap < 1 else load
    room = slow_down_temp - gpu_temp - warming * dt
    held = limit((rise + room / closes) / full_rise, slow_down_floor, gpu)
    slowed = powered & ((gpu * full_rise - rise) * closes > room) & (held < gpu)
    gpu = held if slowed else gpu
    change = (gpu * full_rise - rise) * closes
    left = limit(1 - trays_off / trays, 0.0, 1.0)
    power = (gpu * gpu_power + load * other_power) * left
    to_liquid = power * liquid_fraction
    liquid_heat, shortfall = to_liquid - die_mass * change / dt, asked - gpu * left * working
    return power, liquid_heat, power - to_liquid, rise + change, slowed, shortfall
