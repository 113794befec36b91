"""The air in each row: a cold aisle, a hot aisle, and the coil and fans between them.

The two aisles are well-mixed volumes in a loop (equations in `heat.loop`). The loop carries
the larger of the fans' airflow and the servers' own: what the fans supply beyond the servers'
need bypasses them, and what they fall short is drawn back from the hot aisle. Only the fans' share
passes the coil. Steel and structure are one more mass, tied to the cold aisle.

The coil is counterflow and dry. A pressure-independent valve holds its water flow constant, so
the cold aisle follows the primary supply temperature. The coil's own water and metal are a mixed
volume ahead of it, which takes the edge off a short slug of warm water.

Limits: these are row means. A hot spot at the top of one rack needs CFD. No heat passes through
the building's walls or between rows.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from plant import heat, moist_air
from plant.arrays import Array, Memo, Parameters, flush, limit, some
from plant.compiled import Common, Real, each_unit, formula
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.errors import InputError
from plant.fluids import AIR_HEAT_PER_VOLUME
from plant.log import Log
from plant.rack import Racks
from plant.spec import AUTO, Section, key
from plant.units import (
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
    VOLUME,
)

# The coil's rise when its water flow is left at auto [K].
_WATER_RISE = 8.0
# Assumed sound levels in the aisle [dBA]: a rack that gives `_LOUD_AT` [W] to the air, a row's fans
# at full speed, and the room with neither.
_RACK_DBA, _LOUD_AT, _FANS_DBA, _QUIET_DBA = 80.0, 20e3, 78.0, 50.0


class AirSpec(Section):
    """The aisles, with the coil and fans that serve each row."""

    cooler: Literal["fan_wall", "rear_door"] = key(
        "fan_wall",
        "Rear doors cool the air as it leaves each rack, so the whole room is cold aisle.",
    )
    containment: Literal["aisle", "rack"] = key(
        "aisle", "A closed rack has only its own air, so it warms far faster when fans stop."
    )
    loop: Literal["shared", "own"] = key(
        "shared", "The coils' water: the primary loop's, or that of `air_loop`.", per_unit=False
    )
    dew_point: float = key(
        "10 degC", "Held by the building's ventilation.", TEMPERATURE, "-30 degC", "35 degC"
    )
    capacity: float | None = key(
        AUTO,
        "Heat that a row's coil takes at its approach. Auto: a full row's heat to air.",
        *(COOLING, "0.1 kW", "20 MW"),
    )
    approach: float = key(
        "5 K", "Air leaving the coil above water entering, at capacity.", DIFFERENCE, "1 K", "30 K"
    )
    airflow: float | None = key(
        AUTO, "A row's fans. Auto: 110% of what its servers draw.", AIRFLOW, "1 L/s", "2000 m3/s"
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
    server_rise: float = key("12 K", "Of the air through a server.", DIFFERENCE, "6 K", "30 K")
    fan_pressure: float | None = key(
        AUTO,
        "The fans' total pressure. Auto: 400 Pa, or 150 Pa for doors.",
        PRESSURE,
        "0 Pa",
        "2 kPa",
    )
    fan_efficiency: float = key("60%", "From the wire to the air.", SHARE, "30%", "100%")
    fan_restart: float = key("15 s", "From power on until the fans turn.", TIME, "0 s", "2 h")
    fan_ramp: float = key("10 s", "From rest to full airflow.", TIME, "0.1 s", "30 min")
    feed: Feed = feed_key("cooling_ups", "the fans")
    volume_per_rack: float | None = key(
        AUTO,
        "Air on both sides. Auto: 20 m3, or 2 m3 in a closed rack.",
        VOLUME,
        "0.5 m3",
        "1000 m3",
    )
    thermal_mass_per_rack: float = key(
        "150 kJ/K", "Steel and structure that the air warms.", HEAT_CAPACITY, "0 J/K", "1e5 kJ/K"
    )
    mass_lag: float = key("10 min", "Time constant of that mass.", TIME, "10 s", "24 h")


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

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self._coil = Memo(self._rate_coil)
        self._lags = Memo(lambda flow, water, dt: _lags(flow, p.coil_mass, p.mass_lag, water, dt))
        self.leak = self.full(False)
        self.hot_temp = self.zeros()
        self.cold_temp = self.zeros()
        self.mass_temp = self.zeros()
        self.airflow = self.zeros()
        self.coil_flow = self.zeros()
        self.warming = self.zeros()
        self.coil_temp = self.zeros()
        self.cooling = self.zeros()
        self.to_water = self.zeros()

    def connect(self, racks: Racks) -> None:
        """Name the racks that stand in it."""
        self.parts = (racks,)

    @property
    def humidity(self) -> Array:
        vapour = moist_air.saturation_pressure(self.p.dew_point)
        return np.minimum(
            vapour / moist_air.saturation_pressure(np.minimum(self.hot_temp, 200)), 1.0
        )

    @property
    def dew_margin(self) -> Array:
        inlets = self.parts[0].inlet_temp.reshape(*self.p.shape, -1).min(axis=2)
        return np.minimum(inlets, self.coil_temp) - self.p.dew_point

    @property
    def noise(self) -> Array:
        """Sound energy goes as the fifth power of a fan's speed, which follows its heat or flow."""
        racks = self.parts[0]
        speeds = np.maximum(racks.air_heat / _LOUD_AT, 0.3).clip(max=1.2) * racks.powered
        servers = 10 ** (_RACK_DBA / 10) * (speeds**5).reshape(*self.p.shape, -1).sum(axis=2)
        fans = 10 ** (_FANS_DBA / 10) * (self.airflow / self.p.airflow) ** 5
        return 10 * np.log10(servers + fans + 10 ** (_QUIET_DBA / 10))

    def size(self, row_heat: Array, racks_per_row: int, water: Array) -> None:
        """Size what is left at auto for `row_heat` [W], and rate the coil."""
        p = self.p
        row_heat = np.maximum(row_heat, 100.0)
        p.fill("airflow", 1.1 * row_heat / (p.server_rise * AIR_HEAT_PER_VOLUME))
        p.fill("fan_pressure", np.where(p.cooler == 1, 150.0, 400.0))
        p.fill("volume_per_rack", np.where(p.containment == 1, 2.0, 20.0))
        p.fan_power = p.airflow * p.fan_pressure / p.fan_efficiency
        p.fill("capacity", row_heat + p.fan_power)
        p.fill("water_flow", p.capacity / (_WATER_RISE * water))
        air_drop = p.capacity / (p.airflow * AIR_HEAT_PER_VOLUME)
        hot_end = p.approach + air_drop - p.capacity / (p.water_flow * water)
        if some(hot_end <= 0):
            raise InputError(
                "no coil can meet this rating: its water would leave hotter than its air enters.",
                "Raise air.water_flow or air.approach, or lower air.airflow or air.capacity.",
                "air",
            )
        p.ua = heat.rated_conductance(p.capacity, hot_end, p.approach)
        p.resistance = p.pressure_drop / p.water_flow**2
        p.coil_mass = p.coil_lag * p.water_flow * water + 1.0
        hot_volume = np.minimum(0.5 * p.volume_per_rack, np.where(p.cooler == 1, 0.3, np.inf))
        p.hot_mass = hot_volume * racks_per_row * AIR_HEAT_PER_VOLUME
        p.cold_mass = p.volume_per_rack * racks_per_row * AIR_HEAT_PER_VOLUME - p.hot_mass
        p.steel_mass = p.thermal_mass_per_rack * racks_per_row

    def _exchanger(self, water: Array) -> Array:
        """The coil's heat per kelvin [W/K]."""
        return self._coil(self.airflow, self.coil_flow, water, self.health)

    def _rate_coil(self, airflow: Array, coil_flow: Array, water: Array, health: Array) -> Array:
        p = self.p
        ua = p.ua * health / (heat.film(airflow / p.airflow) + heat.film(coil_flow / p.water_flow))
        return heat.transfer(ua, airflow * AIR_HEAT_PER_VOLUME, coil_flow * water)

    def settle(self, it_heat: Array, water_temp: Array, water: Array, too_hot: Array) -> Array:
        """Solve the steady temperatures. Returns the rows whose cold aisle would be `too_hot`.

        Those start at the coil's approach instead.
        """
        self.airflow, self.power = self.p.airflow.copy(), self.p.fan_power.copy()
        rate, coil = _rate(self.airflow, it_heat, self.p.server_rise), self._exchanger(water)
        cold = water_temp + (it_heat + self.power) / coil - it_heat / rate
        unsteady = cold >= too_hot
        self.cold_temp = self.mass_temp = np.where(unsteady, water_temp + self.p.approach, cold)
        self.hot_temp = self.cold_temp + it_heat / rate
        self.cooling = self.to_water = coil * (self.hot_temp - water_temp)
        self.coil_temp = self.full(water_temp)
        return unsteady

    def step(self, it_heat: Array, water_temp: Array, water: Array, now: Array, dt: Array) -> None:
        """Carry the heat that the racks give to the air into the primary water."""
        p = self.p
        self.airflow, self.power = _fans(
            self.turning_from, p.fan_ramp, p.airflow, p.fan_power, now, dt
        )
        (
            self.hot_temp, self.cold_temp, self.mass_temp, self.coil_temp,
            self.cooling, self.to_water, self.warming,
        ) = _circulate(
            self.hot_temp, self.cold_temp, self.mass_temp, self.coil_temp,
            p.hot_mass, p.cold_mass, p.steel_mass, p.coil_mass, p.server_rise,
            it_heat, self.power, self.airflow, self._exchanger(water), water_temp,
            *self._lags(self.coil_flow, water, dt), dt,
        )  # fmt: skip

    def stored_heat(self) -> Array:
        p = self.p
        air = p.hot_mass * self.hot_temp + p.cold_mass * self.cold_temp
        return air + p.steel_mass * self.mass_temp + p.coil_mass * self.coil_temp


@formula
def _rate(airflow: Real, it_heat: Real, server_rise: Real) -> Real:
    """What the loop carries [W/K]: the fans' air or the servers' own, whichever is more."""
    return np.maximum(airflow * AIR_HEAT_PER_VOLUME, it_heat / server_rise)


@each_unit
def _fans(
    turning_from: float, ramp: float, airflow: float, power: float, now: Common, dt: Common
) -> tuple[float, float]:
    """What they give and draw of their full `airflow` and `power`."""
    speed = limit((now + 0.5 * dt - turning_from) / ramp, 0.0, 1.0)
    return airflow * speed, power * speed**3


@each_unit
def _lags(
    coil_flow: float, coil_mass: float, steel_lag: float, water: Common, dt: Common
) -> tuple[float, float, float]:
    """How a step flushes the coil (see `flush`), and the share of its gap that the steel closes."""
    replaced, lingers = flush(coil_flow * water * dt / coil_mass)
    return replaced, lingers, -math.expm1(-dt / steel_lag)


@each_unit
def _circulate(
    hot: float, cold: float, steel: float, coil: float,
    hot_mass: float, cold_mass: float, steel_mass: float, coil_mass: float, server_rise: float,
    it_heat: float, fan_heat: float, airflow: float, exchanger: float, water_temp: float,
    replaced: float, lingers: float, closes: float, dt: Common,
) -> tuple[float, float, float, float, float, float, float]:  # fmt: skip
    """One row's two aisles, its steel and the water in its coil."""
    in_coil, soaked = water_temp - (water_temp - coil) * lingers, (water_temp - coil) * replaced
    new_hot, new_cold, mean_hot, mean_cold = heat.loop(
        (hot, hot_mass, it_heat),
        (cold, cold_mass, fan_heat),
        _rate(airflow, it_heat, server_rise),
        (exchanger, in_coil),
        (steel_mass * closes / dt, steel),
        dt,
    )
    steel += (mean_cold - steel) * closes
    cooling = exchanger * (mean_hot - in_coil)
    to_water = cooling - coil_mass * soaked / dt
    return new_hot, new_cold, steel, coil + soaked, cooling, to_water, (new_cold - cold) / dt
