"""Liquid-cooled GPU racks.

A rack draws `load` times its rated power. The GPUs' part of that is limited by the power cap and
by their own slow-down; the rest is not. `liquid_fraction` of the heat goes to the coolant and the
rest to the hot aisle.

The cold plates and the coolant in them are one mass at the outlet temperature (see
`rack_loop.py`). The hottest GPU stands above that by a rise that follows its power with a lag:

    τ dθ/dt = R (1 + spread) P_gpu − θ,    T_gpu = T_outlet + θ

R is `gpu_resistance` at the rack's set flow. A cold plate's channels are laminar, so its UA does
not change with its heat capacity rate W, and from its outlet R = 1 / (W (e^(UA / W) − 1)). So with
less flow the die stands further above the inlet, but a little nearer to the outlet. R moves only as
fast as the coolant is replaced, and so does not move when the flow stops.

At `slow_down_temp` the GPUs shed just enough power to stay there, down to `slow_down_floor`. At
`shutdown_temp`, or on too hot an air intake, the rack trips and stays off until it is repaired.

Its power shelves can take `cord_capacity` from each live cord. Above that the GPUs slow, down to
the same floor. If that is not enough, or it is set to drop, it is off until another cord is live.

Limits: all GPUs in a rack slow together, as they do in one synchronous job.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array, Parameters, changed, some
from plant.base.errors import InputError
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import REQUIRED, Source, Spec, key
from plant.base.units import (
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
from plant.equipment import (
    RESETS,
    Equipment,
    Feed,
    Trippable,
    command,
    feed_key,
    measurement,
    status,
)
from plant.hall.aisle import Aisles, rack_sound
from plant.site_points import ItTotals
from plant.solver.network import Buses, Steps, message, note, stop_at
from plant.solver.records import Port, constant, gauge, state, subtotal

# Pressure drop goes as this power of the flow, in Lenovo's table for the GB300.
_DROP_EXPONENT = 1.9
# This share of the resistance is taken to be in the die, its lid and its paste, whatever the flow.
_LEAST_PLATE = 0.5
_SMI = Source("A", "nvidia-smi captures in NVIDIA/k8s-test-infra")

_HOT_GPU = message("shut down", "GPU at {:.1f} °C")
HOT_INTAKE = message("shut down", "intake air at {:.1f} °C")
LOST_POWER = message("lost power", "its feed is dead")
POWERED_OFF = message("powered off", "it was told to")
_BOOTING = message("booting", "power is back")
_SLOWED = message("slowed down", "GPU at {:.1f} °C")
_BRAKED = message("slowed down", "its live cords carry only {:,.0f} kW")
_OVERDRAWN = message("overloaded its power shelves", "its live cords carry only {:,.0f} kW")


class RackSpec(Spec):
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
        "130 L/min", "The flow for pressure_drop.", FLOW, "1 L/min", "5000 L/min"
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
        "From one GPU's die to the coolant leaving the rack, at the rack's set flow.",
        *(RESISTANCE, "0.001 K/W", "1 K/W"),
        Source("U", "puts the hottest GPU at 85 °C with 45 °C coolant at 130 L/min"),
    )
    plates_in_series: int = key(2, "GPUs that one stream of coolant passes in turn.", None, 1, 16)
    gpu_lag: float = key("4 s", "Time constant of a die on its plate.", TIME, "0.1 s", "20 s")
    thermal_mass: float = key(
        "150 kJ/K",
        "Cold plates and the coolant in them. It sets the time to trip after loss of flow.",
        *(HEAT_CAPACITY, "1 kJ/K", "10000 kJ/K"),
        Source("U", "108 plates of about 1.4 kJ/K; no figure is published"),
    )
    slow_down_temp: float = key(
        "89 degC", "Die temperature that slows GPUs.", TEMPERATURE, "40 degC", "150 degC", _SMI
    )
    slow_down_floor: float = key(
        "50%",
        "The least GPU power that the slow-down reaches.",
        *(SHARE, "0%", "100%"),
        Source("U", "NVML: the slow-down cuts the clocks by a factor of 2 or more"),
    )
    shutdown_temp: float = key(
        "92 degC", "Die temperature that trips a rack.", TEMPERATURE, "40 degC", "150 degC", _SMI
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
    load_gain: float = key(
        "100%",
        "Where only the building's IT power is metered, how far their load follows that of the "
        "other racks. A scenario ignores it.",
        *(SHARE, "0%", "1000%"),
    )
    load_offset: float = key(
        "0%", "The load that they draw besides. A scenario ignores it too.", SHARE, "-500%", "200%"
    )
    boot_time: float = key("10 min", "From power on to useful work.", TIME, "0 s", "24 h")
    feed: Feed = feed_key("ups", "the racks")


class ShelvedRackSpec(RackSpec):
    """A rack, with its power shelves."""

    cord_capacity: float | None = key(
        None,
        "What one cord can carry, against the rack's power. Without this, any load.",
        *(SHARE, "5%", "1000%"),
    )
    on_overload: Literal["slows", "drops"] = key(
        "slows", "What it does when it needs more than its live cords can carry."
    )
    shelf_loss: float = key(
        "0%", "The share of its input that its shelves lose to the air.", SHARE, "0%", "30%"
    )


class Racks(Trippable):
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
        measurement("inlet_temp", TEMPERATURE, "Coolant entering. Unknown if it is air-cooled"),
        measurement("outlet_temp", TEMPERATURE, "Coolant leaving. Unknown if it is air-cooled"),
        measurement("flow", FLOW, "Coolant flow"),
        measurement("gpu_temp", TEMPERATURE, "The hottest GPU. Unknown if it has none"),
        measurement("gpu_rise", DIFFERENCE, "The hottest GPU, if any, above the coolant leaving"),
        measurement("dp", PRESSURE, "Coolant pressure drop"),
        command("enable", "Let the rack be on"),
        command("trays_off", "Trays to power off", high=64),
        status("leak", "The sensor in its pan is wet"),
        status("tray_leaks", "Trays whose sensors are wet", 5),
        RESETS,
        status("priority", "Of its job. The lowest is capped first", 101),
        command("isolate", "Ask the leak controller to power it off and then shut its valve"),
    )

    spec = ShelvedRackSpec
    derived = ("gpu_power", "other_power", "full_rise", "die_mass", "rho_cp", "plate_ntu")
    ports = {"link": Port(one_way=True)}
    load, shortfall, liquid_heat, air_heat = state(1.0), state(), state(), state()
    slowed, working, working_from = state(False), state(True), state(-math.inf)
    idle = state(False)
    """It is up, but its job has stopped or has left it."""
    power_cap, applied_cap, last_cap, next_cap = (state(1.0) for _ in range(4))
    commanded_at, next_cap_at = state(), state(math.inf)
    enable, off_at, trays_off = state(1.0), state(math.inf), state()
    priority, isolate, leak = state(), state(), state(False)
    tray_leaks, in_pan = subtotal(Stage.COLLECT), subtotal(Stage.COLLECT, saved=False)
    flow, inlet_temp, outlet_temp, die_rise, die_temp = (state() for _ in range(5))
    gpu_rise, gpu_temp = gauge(stage=Stage.GAUGE), gauge(stage=Stage.GAUGE)
    """Those of its hottest die, if that is a GPU's."""
    plate, plate_target, plate_flow = state(1.0), constant(1.0), constant(-1.0)
    """R over `gpu_resistance`, what that is heading for, and at what flow [m³/s]."""
    dp, overheats = gauge(), constant(False)
    """`overheats` if it has no steady state short of slowing down."""
    spare, place_in_row, domain = constant(False), constant(0), constant(0)
    power_limit, overdrawn, braked = state(math.inf), state(False), state(False)
    """What its live cords can carry [W], and whether that has dropped it or is slowing it."""
    warming = state()
    """The rate of change of its outlet temperature in the last step [K/s]."""

    def hottest_gpu(self) -> Array:
        """As `gpu_temp` [°C], without bringing every gauge of the plant up to date."""
        return np.where(self.p.gpus > 0, self.die_temp, np.nan)

    def derive(self, p: Parameters) -> None:
        # From here on, its power is what its shelves take in.
        kept = 1 - p.shelf_loss
        p.power, p.liquid_fraction = p.power / kept, p.liquid_fraction * kept
        p.gpu_power = p.power * p.gpu_fraction
        p.other_power = p.power - p.gpu_power
        p.full_rise = p.gpu_resistance * (1 + p.gpu_spread) * p.gpu_power / np.maximum(p.gpus, 1)
        p.full_rise = p.full_rise * kept
        p.die_mass = p.gpu_lag * p.liquid_fraction * p.gpu_power / p.full_rise

    def size_for_coolant(self, inlet_temp: Array, rho_cp: Array) -> None:
        """Size an auto flow for coolant at `inlet_temp` [°C], with `rho_cp` [J/(m³ K)]."""
        p, wet = self.p, self.has_coolant
        if some(cold := np.isnan(p.flow) & (p.outlet_temp <= inlet_temp) & wet):
            place = f"{self.section_of(cold)}.outlet_temp"
            raise InputError("this is not above cdus.supply_temp.", "Raise it.", place)
        if some(dry := (p.liquid_fraction > 0) & ~wet):
            cause = "an air-cooled rack has no coolant, and so can give it no heat."
            fix = "Give that rack an entry of its own in its row."
            raise InputError(cause, fix, f"{self.section_of(dry)}.liquid_fraction")
        rise = np.maximum(p.outlet_temp - inlet_temp, 1e-3)
        p.fill("flow", np.maximum(p.power * p.liquid_fraction / (rho_cp * rise + TINY), 1e-5))
        self.flow, p.rho_cp = p.flow * wet, rho_cp
        stream = p.flow * rho_cp * np.minimum(p.plates_in_series / np.maximum(p.gpus, 1), 1.0)
        p.plate_ntu = np.log1p(1 / (stream * p.gpu_resistance + TINY))
        self.inlet_temp = self.outlet_temp = np.where(wet, inlet_temp, np.nan)

    @property
    def has_coolant(self) -> Array:
        """Which are not cooled by air alone."""
        return self.by("valve").has

    def to_liquid(self, power: Array) -> Array:
        """The part of each one's `power` [W] that goes to its coolant."""
        return power * self.p.liquid_fraction

    def set_load(self, load: Array) -> None:
        """Run at `load`, a share of the rated power. NaN leaves a rack as it is."""
        self._update(~np.isnan(load), load=load)

    def assume_capped(self, cap: Array) -> None:
        """Take the load to be what is left under a `cap` [share] that is already in force.

        The load becomes that which would draw the same power under the cap, up to the rating.
        """
        cap, share = np.where(self.p.accepts_cap, cap, 1.0), self.p.gpu_fraction
        uncapped = (self.load - cap * share) / np.maximum(1 - share, 1e-3)
        self.load = np.maximum(self.load, np.minimum(uncapped, 1.0))
        self.applied_cap, self.last_cap = cap, self.power_cap

    def set_coolant(self, inlet_temp: Array, outlet_temp: Array) -> None:
        """Take on these coolant temperatures [°C]."""
        self.inlet_temp, self.outlet_temp = inlet_temp, outlet_temp
        self.die_temp = outlet_temp + self.die_rise

    def repair(self, where: Array) -> None:
        super().repair(where)
        self.overdrawn = self.overdrawn & ~where

    def stored_heat(self) -> Array:
        plates = np.where(self.has_coolant, self.p.thermal_mass * self.outlet_temp, 0.0)
        return plates + self.p.die_mass * self.die_rise


@formula
def resistance(p: Any, flow: float, it: Any) -> float:
    """A rack's pressure drop [Pa] at `flow` [m³/s], over that flow squared."""
    if changed(it.resistance_for, (flow, p.pressure_drop, p.pressure_drop_flow)):
        share = max(flow / p.pressure_drop_flow, 1e-3)
        it.resistance = p.pressure_drop / p.pressure_drop_flow**2 * share ** (_DROP_EXPONENT - 2)
    return it.resistance


@formula
def plate_share(p: Any, flow: Real) -> Real:
    """R over `gpu_resistance` at a steady `flow` [m³/s]."""
    share = np.maximum(flow / p.flow, 0.05)
    return np.maximum(np.expm1(p.plate_ntu) / (share * np.expm1(p.plate_ntu / share)), _LEAST_PLATE)


@formula
def take_coolant(rack: Any, inlet_temp: float, outlet_temp: float, step: Any) -> None:
    """End a step with these coolant temperatures [°C]."""
    if rack.flow != rack.plate_flow:
        rack.plate_flow, rack.plate_target = rack.flow, plate_share(rack.p, rack.flow)
    if rack.plate != rack.plate_target:
        passed = rack.flow * rack.p.rho_cp * step.dt
        rack.plate += (rack.plate_target - rack.plate) * passed / (passed + rack.p.thermal_mass)
    rack.warming = (outlet_temp - rack.outlet_temp) / step.dt
    rack.inlet_temp, rack.outlet_temp = inlet_temp, outlet_temp
    rack.die_temp = outlet_temp + rack.die_rise
    step.fastest = max(step.fastest, abs(rack.warming))


@kernel(Stage.DRAW)
def draw(rack: Racks, aisle: Aisles, it: ItTotals, step: Steps) -> None:
    """Draw power [W], and give its heat to the coolant and the air."""
    p, dt, rise = rack.p, step.dt, rack.die_rise
    full_rise = p.full_rise * rack.plate
    busy = rack.working and not rack.idle
    load = rack.load if busy else p.idle_load * rack.powered
    # A cap of 100% is no cap: a load above the rating passes.
    gpu = min(load, rack.applied_cap) if rack.applied_cap < 1 else load
    trays_on = min(max(1 - rack.trays_off / p.trays, 0.0), 1.0)
    braked = (gpu * p.gpu_power + load * p.other_power) * trays_on > rack.power_limit
    if braked:
        gpu = max((rack.power_limit / trays_on - load * p.other_power) / p.gpu_power, 0.0)
        if not rack.braked:
            note(step, rack, _BRAKED, rack.power_limit / 1e3)
    rack.braked = braked
    if changed(it.closes_for, (dt, p.gpu_lag)):
        it.closes = -math.expm1(-dt / p.gpu_lag)
    closes = it.closes
    room = p.slow_down_temp - rack.die_temp - rack.warming * dt
    rack.slowed = False
    if rack.powered and (gpu * full_rise - rise) * closes > room and not step.steady:
        held = max((rise + room / closes) / full_rise, p.slow_down_floor)
        rack.slowed, gpu = held < gpu, min(held, gpu)
    if rack.slowed and not it.had_slowed:
        note(step, rack, _SLOWED, p.slow_down_temp)
    it.slowed += rack.slowed
    rack.slowed |= braked
    change = (gpu * full_rise - rise) * closes
    rack.power = (gpu * p.gpu_power + load * p.other_power) * trays_on
    to_liquid = rack.power * p.liquid_fraction
    rack.liquid_heat, rack.air_heat = to_liquid - p.die_mass * change / dt, rack.power - to_liquid
    rack.die_rise, rack.shortfall = rise + change, rack.load - gpu * trays_on * busy
    aisle.it_heat += rack.air_heat
    it.power += rack.power


@kernel(Stage.REJECT)
def breathe(rack: Racks, air: Aisles) -> None:
    """The dies of a rack with no coolant stand above the air that leaves it."""
    rack.die_temp = air.hot_temp + rack.die_rise


@kernel(Stage.GAUGE)
def gauge_gpu(rack: Racks) -> None:
    """A rack with no GPUs has no reading of one."""
    rack.gpu_temp = rack.die_temp if rack.p.gpus > 0 else math.nan
    rack.gpu_rise = rack.die_rise if rack.p.gpus > 0 else math.nan


@formula
def _pass_cap_on(rack: Any, now: float) -> None:
    """Each cap that lands is `cap_delay` old. Those between it and the latest are skipped."""
    if rack.power_cap != rack.last_cap:
        rack.commanded_at, rack.last_cap = now, rack.power_cap
    for _ in range(2):  # the second pass lands a cap that is already due
        if rack.next_cap_at <= now + INSTANT:
            rack.applied_cap, rack.next_cap_at = rack.next_cap, math.inf
        free = rack.next_cap_at == math.inf
        if free and rack.power_cap != rack.applied_cap and rack.p.accepts_cap:
            rack.next_cap, rack.next_cap_at = rack.power_cap, rack.commanded_at + rack.p.cap_delay


@kernel(Stage.SWITCH)
def limit_shelves(rack: Racks, bus: Buses, step: Steps) -> None:
    """Find what its live cords can carry [W], and drop if it cannot keep within that."""
    p = rack.p
    if math.isnan(p.cord_capacity):
        return
    limit = p.cord_capacity * p.power * max(bus.live_cords, 1.0) * (1 + 1e-9)
    rack.overdrawn &= rack.fed and limit <= rack.power_limit
    rack.power_limit = limit
    load = rack.load if rack.working and not rack.idle else p.idle_load
    gpu = min(load, rack.applied_cap) if rack.applied_cap < 1 else load
    gpu = min(gpu, p.slow_down_floor) if p.on_overload == 0 else gpu
    needs = (gpu * p.gpu_power + load * p.other_power) * (1 - rack.trays_off / p.trays)
    if rack.powered and rack.fed and needs > limit:
        rack.overdrawn, step.fed_changed_at = True, step.now
        note(step, rack, _OVERDRAWN, limit / 1e3)


@kernel(Stage.COMMAND)
def switch(rack: Racks, aisle: Aisles, step: Steps) -> None:
    """Trip, power off or boot, send a new cap on its way, and land one that is due."""
    p, now = rack.p, step.now
    if rack.powered and rack.die_temp >= p.shutdown_temp:
        rack.tripped = True
        note(step, rack, _HOT_GPU, rack.die_temp)
    elif rack.powered and aisle.cold_temp >= p.air_shutdown_temp:
        rack.tripped = True
        note(step, rack, HOT_INTAKE, aisle.cold_temp)
    told_off = rack.enable == 0 and p.accepts_power_off
    rack.off_at = min(rack.off_at, now + p.power_off_time) if told_off else math.inf
    off = rack.off_at <= now + INSTANT
    powered = rack.fed and not (rack.failed or rack.tripped or rack.overdrawn or off)
    if powered != rack.powered:
        if not rack.fed:
            note(step, rack, LOST_POWER)
        if off or powered:
            note(step, rack, _BOOTING if powered else POWERED_OFF)
        rack.powered, rack.working_from = powered, now + p.boot_time if powered else math.inf
    if rack.power_cap != rack.last_cap or rack.next_cap_at < math.inf:
        _pass_cap_on(rack, now)
    rack.working = rack.working_from <= now + INSTANT
    for time in (rack.next_cap_at, rack.working_from, rack.off_at):
        stop_at(step, time)


@kernel(Stage.STATUS)
def gauge_coolant(rack: Racks, valve: Equipment, aisle: Aisles, it: ItTotals) -> None:
    """Count a rack that has coolant in the warmest inlet and the coldest [°C]."""
    it.max_inlet_temp = max(it.max_inlet_temp, rack.inlet_temp)
    aisle.dew_margin = min(aisle.dew_margin, rack.inlet_temp - aisle.p.dew_point)


@kernel(Stage.STATUS)
def gauge_rack(rack: Racks, aisle: Aisles, it: ItTotals) -> None:
    """Find its pressure drop [Pa], and count it in its row and its building."""
    rack.dp = resistance(rack.p, rack.flow, it) * rack.flow**2
    if rack.p.gpus > 0:
        it.max_gpu_temp = max(it.max_gpu_temp, rack.die_temp)
    # A cap that helps to power it off is no throttle.
    it.lowest_cap = min(it.lowest_cap, rack.power_cap if rack.powered and rack.enable > 0 else 1.0)
    aisle.server_sound += rack_sound(rack.air_heat) * rack.powered
