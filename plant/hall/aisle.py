"""The air in each row: a cold aisle, a hot aisle, and the coil and fans between them.

The two aisles are well-mixed volumes in a loop (equations in `heat.loop`). The loop carries
the larger of the fans' airflow and the servers' own: what the fans supply beyond the servers'
need bypasses them, and what they fall short is drawn back from the hot aisle. Only the fans' share
passes the coil. Steel and structure are one more mass, tied to the cold aisle.

The servers' own metal, of heat capacity C, lies in their air stream W. It takes ε W (T_cold − θ)
from what would reach the hot aisle, where θ is the intake air with which it is in balance:

    C dθ/dt = ε W (T_cold − θ)

In an open room a share of the hot air, `recirculation`, reaches the intakes whatever the fans do.

With no `supply_temp` a pressure-independent valve holds the coil's water flow constant, so the cold
aisle follows the water. With one, that valve passes just enough to hold it. The coil's own water
and metal (see `coil.py`) are at its inlet. A row with no coil shares the air of its hall: see
`room.py`.

Limits: these are row means. A hot spot at the top of one rack needs CFD. No heat passes through
the building's walls or between rows.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from plant.base import heat, moist_air
from plant.base.arrays import TINY, Array, Parameters, changed, flush
from plant.base.curve import CurveKey, curve_key
from plant.base.fluids import AIR_HEAT_PER_VOLUME
from plant.base.kernels import Real, Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key
from plant.base.units import (
    AIR_VOLUME,
    AIRFLOW,
    COOLING,
    DIFFERENCE,
    FLOW,
    HEAT_CAPACITY,
    NUMBER,
    POWER,
    PRESSURE,
    SHARE,
    TEMPERATURE,
    TIME,
)
from plant.cooling.section import Sections
from plant.equipment import Equipment, Fans, Feed, feed_key, measurement, status
from plant.hall import coil
from plant.site_points import ItTotals, Outdoors
from plant.solver.graph import Unit
from plant.solver.network import Links, Steps, warm
from plant.solver.records import Port, constant, gauge, state, subtotal

# By containment: the air at each rack [m³], and the recirculation.
_VOLUMES, _RECIRCULATION = np.array([20.0, 2.0, 20.0, 6.0]), np.array([0.0, 0.0, 0.25, 0.0])
USUAL_SUPPLY, _COLDEST_UNHELD = 24.0, 22.0
"""Supply air at auto [°C], and the coldest that a coil with an open valve is left to give."""
# Assumed sound levels in the aisle [dBA]: a rack that gives `_LOUD_AT` [W] to the air, a row's fans
# at full speed, and the room with neither.
_RACK_DBA, _LOUD_AT, _FANS_DBA, _QUIET_DBA = 80.0, 20e3, 78.0, 50.0


class AirSpec(Spec):
    """The aisles, with the coil and fans that serve each row."""

    cooler: Literal["fan_wall", "rear_door"] = key(
        "fan_wall",
        "Rear doors cool the air as it leaves each rack, so the whole room is cold aisle.",
    )
    containment: Literal["aisle", "rack", "open", "container"] = key(
        "aisle",
        "A closed rack or a container has little air, so it warms far faster when fans stop. In an "
        "open room, hot air gets back to the intakes.",
    )
    recirculation: float | None = key(
        AUTO,
        "How far the intakes are from the supply air to the return. Auto: 25% if open, else 0.",
        *(SHARE, "0%", "80%"),
    )
    supply_temp: float | None = key(
        AUTO,
        "Air that the coil's valve holds. Auto: 24 °C where the coil would otherwise give under "
        "22 °C; on warmer water its valve stays open.",
        *(TEMPERATURE, "5 degC", "45 degC"),
    )
    valve_stroke_time: float = key("60 s", "Of that valve.", TIME, "0.1 s", "30 min")
    loop: Literal["shared", "own"] = key(
        "shared", "The coils' water: the primary loop's, or that of `air_loop`.", per_unit=False
    )
    dew_point: float = key(
        "10 degC", "Held by the building's ventilation.", TEMPERATURE, "-30 degC", "35 degC"
    )
    capacity: float | None = key(
        AUTO,
        "Heat that a row's coil takes at its approach, at sea level. Auto: a full row's heat to "
        "air, at the site's altitude.",
        *(COOLING, "0.1 kW", "20 MW"),
    )
    approach: float = key(
        "5 K", "Air leaving the coil above water entering, at capacity.", DIFFERENCE, "1 K", "30 K"
    )
    airflow: float | None = key(
        AUTO,
        "A row's fans. Auto: by their curve, or 110% of what its servers draw.",
        *(AIRFLOW, "1 L/s", "2000 m3/s"),
    )
    water_flow: float | None = key(
        AUTO, "Through a row's coil. Auto: an 8 K rise at capacity.", FLOW, "0.001 L/s", "1 m3/s"
    )
    pressure_drop: float = key(
        "40 kPa", "Across the coil's water side.", PRESSURE, "0 kPa", "1000 kPa"
    )
    coil_lag: float = key(
        "20 s",
        "Heat capacity of the coil's water and metal, over its flow's.",
        TIME,
        "0 s",
        "10 min",
    )
    film_exponent: float = heat.film_exponent_key()
    server_rise: float = key("12 K", "Of the air through a server.", DIFFERENCE, "6 K", "30 K")
    fan_pressure: float | None = key(
        AUTO,
        "The fans' total pressure. Auto: by their curve, or 400 Pa, or 150 Pa for doors.",
        PRESSURE,
        "0 Pa",
        "2 kPa",
    )
    fan_curve: CurveKey = curve_key("The curve of a row's fans together")
    fan_efficiency: float = key(
        "60%", "From the wire to the air, unless their curve says.", SHARE, "30%", "100%"
    )
    fan_coast_time: float | None = coil.fan_coast_key()
    fan_restart: float = key("15 s", "From power on until the fans turn.", TIME, "0 s", "2 h")
    fan_ramp: float = key("10 s", "From rest to full airflow.", TIME, "0.1 s", "30 min")
    feed: Feed = feed_key("cooling_ups", "the fans")
    volume_per_rack: float | None = key(
        AUTO,
        "Air on both sides. Auto: 20 m3; 6 m3 in a container, and 2 m3 in a closed rack.",
        AIR_VOLUME,
        "0.5 m3",
        "1000 m3",
    )
    thermal_mass_per_rack: float = key(
        "150 kJ/K", "Steel and structure that the air warms.", HEAT_CAPACITY, "0 J/K", "1e5 kJ/K"
    )
    mass_lag: float = key("10 min", "Time constant of that mass.", TIME, "10 s", "24 h")
    server_mass_per_rack: float = key(
        "100 kJ/K",
        "The servers' own metal, in their air stream.",
        *(HEAT_CAPACITY, "0 J/K", "1e5 kJ/K"),
        Source("U", "eight 2U servers, at the 12 kJ/K that Ibrahim et al. measured for one"),
    )
    server_effectiveness: float = key(
        "70%", "How far the air through a server goes to its metal's.", SHARE, "1%", "100%"
    )


class Aisles(Fans):
    kind = "aisle"
    section = "air"
    one_per = "row"
    failure = "its fans stop"
    wear = "its coil fouls"
    points = (
        measurement("hot_temp", TEMPERATURE, "Hot aisle air"),
        measurement("cold_temp", TEMPERATURE, "Cold aisle air"),
        measurement("airflow", AIRFLOW, "Air through the coil"),
        measurement("coil_flow", FLOW, "Water through the coil"),
        measurement("cooling", COOLING, "Heat that the coil takes from the air"),
        measurement("power", POWER, "Fan power"),
        status("running", "The fans are on"),
        measurement("humidity", SHARE, "Relative humidity in the hot aisle"),
        measurement("dew_margin", DIFFERENCE, "The coldest coolant or coil above the dew point"),
        measurement("noise", NUMBER, "Estimated sound level in dBA", high=140),
        status("leak", "The sensor on the floor is wet"),
    )

    spec = AirSpec
    derived = (
        *coil.DERIVED,
        *("coil_mass", "hot_mass", "cold_mass", "steel_mass", "server_mass", "vapour_pressure"),
    )
    ports = {"link": Port(one_way=True, regulates=True)}
    hot_temp, cold_temp, mass_temp, server_temp = (state() for _ in range(4))
    coil_temp, coldest_temp = state(), state()
    """Of its coil as a whole, and where the water enters that [°C]."""
    speed, airflow, coil_flow, to_water = state(1.0), state(), state(), state()
    valve_position, rack_count = state(1.0), constant()
    too_hot, overheats = constant(), constant(False)
    """The cold aisle [°C] that trips its racks, and whether its steady state would be past that."""
    leak, on_floor = state(False), subtotal(Stage.COLLECT, saved=False)
    it_heat = subtotal(Stage.DRAW, saved=False)
    """What its racks give to the air [W]."""
    dew_margin, server_sound = subtotal(Stage.STATUS, math.inf), subtotal(Stage.STATUS)
    humidity, noise = gauge(), gauge()
    coil_terms, coil_terms_for = constant(0.0, 5), constant(-1.0, 11)
    """The first aisle keeps what the last worked out, and from what: see `arrays.changed`."""

    @classmethod
    def can_fail(cls, unit: Unit) -> bool:
        return "room" not in unit.roles

    def derive(self, p: Parameters) -> None:
        self.restart_time = p.fan_restart * self.has_coil
        p.vapour_pressure = moist_air.saturation_pressure(p.dew_point)

    @property
    def has_coil(self) -> Array:
        """Which rows have one of their own."""
        return ~self.by("room").has

    def size_for_heat(self, row_heat: Array, water_temp: Array, rho_cp: Array) -> None:
        """Size what is left at auto for `row_heat` [W] on water at `water_temp` [°C]."""
        p, own = self.p, self.has_coil
        row_heat = np.maximum(row_heat, 100.0)
        size_air(self, self.rack_count * own)
        p.thinning = np.where(np.isnan(p.capacity), 1.0, p.air_heat / AIR_HEAT_PER_VOLUME)
        coil.size_fans(self, 1.1 * row_heat / (p.server_rise * p.air_heat), p.cooler)
        p.fill(
            "supply_temp", np.where(water_temp + p.approach < _COLDEST_UNHELD, USUAL_SUPPLY, np.nan)
        )
        p.fan_power = p.fan_power * own
        # A coil that is sized here is one that just gives its supply air, with 1 K to spare.
        selected = np.fmax(p.approach, p.supply_temp - 1 - water_temp)
        approach = np.where(np.isnan(p.capacity), selected, p.approach)
        p.fill("capacity", row_heat + p.fan_power)
        coil.rate_coil(self, approach, rho_cp)
        p.coil_mass = p.coil_mass * own
        self.hot_temp = self.cold_temp = self.coil_temp = self.coldest_temp = water_temp
        self.related("link").resistance = p.resistance

    def design_load(self) -> tuple[Array, Array]:
        return self.p.water_flow, self.p.fan_power

    def rated_power(self) -> Array:
        return self.p.fan_power

    def shift_temps(self, air: Array, coil: Real = 0.0, steel: Real = 0.0) -> None:
        """Warm the `air` with the servers, the `coil` and the `steel` by these amounts [K]."""
        self.cold_temp, self.hot_temp = self.cold_temp + air, self.hot_temp + air
        self.coil_temp, self.mass_temp = self.coil_temp + coil, self.mass_temp + steel
        self.server_temp, self.coldest_temp = self.server_temp + air, self.coldest_temp + coil

    def stored_heat(self) -> Array:
        return heat_in_air(self) + self.p.coil_mass * self.coil_temp


def heat_in_air(air: Any) -> Array:
    """The heat [J] in a row's or a room's air, steel and servers."""
    p = air.p
    metal = p.steel_mass * air.mass_temp + p.server_mass * air.server_temp
    return p.hot_mass * air.hot_temp + p.cold_mass * air.cold_temp + metal


def size_air(air: Equipment, racks: Array) -> None:
    """Find the heat capacities [J/K] of the air, the steel and the servers of so many racks."""
    p = air.p
    p.air_heat = air.full(AIR_HEAT_PER_VOLUME * air.data[Outdoors].air_density)
    p.fill("volume_per_rack", _VOLUMES[p.containment])
    p.fill("recirculation", _RECIRCULATION[p.containment])
    hot_volume = np.minimum(0.5 * p.volume_per_rack, np.where(p.cooler == 1, 0.3, np.inf))
    p.hot_mass = hot_volume * racks * p.air_heat
    p.cold_mass = p.volume_per_rack * racks * p.air_heat - p.hot_mass
    p.steel_mass, p.server_mass = p.thermal_mass_per_rack * racks, p.server_mass_per_rack * racks


@formula
def rack_sound(air_heat: float) -> float:
    """Sound energy goes as the fifth power of a fan's speed, which follows its heat [W]."""
    return 10 ** (_RACK_DBA / 10) * min(max(air_heat / _LOUD_AT, 0.3), 1.2) ** 5


@formula
def mix_air(
    air: Any, fan_heat: float, coils: float, water_temp: float, steel_closes: float, step: Any
) -> float:
    """Step the hot and the cold air and the metal. Returns the hot air's mean temperature [°C].

    The coils take `coils` [W/K] for each kelvin of that above `water_temp`. The loop carries the
    fans' air or the servers' own, whichever is more. A steady state that would trip the racks
    starts from the coils' approach instead.
    """
    p, dt, before = air.p, step.dt, air.cold_temp
    fans = air.airflow * p.air_heat / (1 - p.recirculation)
    servers = air.it_heat / p.server_rise
    rate = max(fans, servers)
    if step.steady:
        rise = air.it_heat / (rate + TINY)
        cold = water_temp + (air.it_heat + fan_heat) / (coils + TINY) - rise
        air.overheats = cold >= air.too_hot
        air.cold_temp = air.mass_temp = water_temp + p.approach if air.overheats else cold
        air.hot_temp, air.server_temp = air.cold_temp + rise, air.cold_temp
        return air.hot_temp
    swept = p.server_effectiveness * servers * dt
    server_closes = min(swept / (p.server_mass + 0.5 * swept + TINY), 1.0)
    air.hot_temp, air.cold_temp, mean_hot, mean_cold = heat.loop(
        (air.hot_temp, p.hot_mass, air.it_heat),
        (before, p.cold_mass, fan_heat),
        rate,
        (coils, water_temp),
        (p.steel_mass * steel_closes / dt, air.mass_temp),
        (p.server_mass * server_closes / dt, air.server_temp),
        dt,
    )
    air.mass_temp += (mean_cold - air.mass_temp) * steel_closes
    air.server_temp += (mean_cold - air.server_temp) * server_closes
    step.fastest = max(step.fastest, abs(air.cold_temp - before) / dt)
    return mean_hot


@formula
def _circulate(aisle: Any, water_temp: float, rho_cp: float, first: Any, step: Any) -> None:
    """Step the fans, the air, the metal and the coil, given the `water_temp` [°C]."""
    p, dt, terms = aisle.p, step.dt, first.coil_terms
    if step.steady:
        aisle.airflow, aisle.power = p.airflow, p.fan_power
    else:
        coil.turn_fans(aisle, 1.0, step)
    water = aisle.coil_flow * rho_cp
    flows = aisle.airflow, p.airflow, aisle.coil_flow, p.water_flow, rho_cp
    rating = p.ua * aisle.health, p.film_exponent, p.thinning, p.coil_mass, p.mass_lag
    if changed(first.coil_terms_for, (*flows, *rating, dt)):
        terms[0], terms[1] = coil.split(aisle, rho_cp, math.inf)
        terms[2], terms[3] = flush((water + terms[0]) * dt / p.coil_mass)
        terms[4] = -math.expm1(-dt / p.mass_lag)
    to_mass, direct, replaced = terms[0], terms[1], terms[2]
    remaining = 0.0 if step.steady else terms[3]
    # The coil heads for a blend of the water and the hot air, so its mean follows that air's.
    of_air = to_mass / (to_mass + water + TINY)
    follows = (1 - remaining) * of_air
    rest = remaining * aisle.coil_temp + (1 - remaining) * (1 - of_air) * water_temp
    towards = rest / (1 - follows) if follows < 1 else water_temp
    takes = (to_mass + direct) * (1 - follows)
    mean_hot = mix_air(aisle, aisle.power, takes, towards, terms[4], step)
    mean_coil, blend = rest + follows * mean_hot, water_temp + of_air * (mean_hot - water_temp)
    aisle.coil_temp += (blend - aisle.coil_temp) * (1.0 if step.steady else replaced)
    aisle.cooling = takes * (mean_hot - towards)
    aisle.to_water = water * (mean_coil - water_temp) + direct * (mean_hot - mean_coil)
    aisle.coldest_temp = min(water_temp, aisle.coil_temp) if water > 0 else aisle.coil_temp
    if not math.isnan(p.supply_temp):
        held = p.supply_temp + aisle.it_heat / (p.airflow * p.air_heat)
        hot_temp = held if step.steady else mean_hot
        coil.move_valve(aisle, p.supply_temp, hot_temp, water_temp, rho_cp, dt)


@kernel(Stage.RESTRICT)
def hold_flow(aisle: Aisles, link: Links) -> None:
    """The coil's valve holds its share of `water_flow` [m³/s]."""
    link.set_flow = aisle.p.water_flow * aisle.valve_position


@kernel(Stage.RESTRICT)
def follow_section(aisle: Aisles, link: Links, coil_section: Sections) -> None:
    """While its section's valves travel, its flow falls in proportion."""
    link.set_flow *= coil_section.position


@kernel(Stage.METER)
def meter(aisle: Aisles, link: Links) -> None:
    """Take the coil's flow [m³/s]."""
    aisle.coil_flow = link.flow


@kernel(Stage.PASS)
def cool_air(aisle: Aisles, link: Links, first_aisle: Aisles, step: Steps) -> None:
    """Carry the heat that the racks give to the air into the coil's water."""
    _circulate(aisle, link.entering_temp, link.rho_cp, first_aisle, step)
    warm(link, aisle.to_water)


@kernel(Stage.STATUS)
def gauge_aisle(aisle: Aisles, it: ItTotals) -> None:
    """Find its humidity, and count its coil and its air in the coldest and the warmest."""
    saturated = moist_air.saturated(min(aisle.hot_temp, 200.0) + 273.15)
    aisle.humidity = min(aisle.p.vapour_pressure / saturated, 1.0)
    aisle.dew_margin = min(aisle.dew_margin, aisle.coldest_temp - aisle.p.dew_point)
    it.max_cold_temp = max(it.max_cold_temp, aisle.cold_temp)


@kernel(Stage.TOTAL)
def add_up_noise(aisle: Aisles) -> None:
    """Add its fans and the room to its racks' sound [dBA]."""
    fans = 10 ** (_FANS_DBA / 10) * (aisle.airflow / aisle.p.airflow) ** 5
    aisle.noise = 10 * math.log10(aisle.server_sound + fans + 10 ** (_QUIET_DBA / 10))
