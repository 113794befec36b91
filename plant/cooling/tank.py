"""Stratified storage tanks, in parallel with the chillers unless they are put in series.

The tanks carry the difference between the hall's flow and the chillers'. When the hall takes more,
warm return enters at the top and cold water leaves at the bottom; when the chillers give more,
the flow reverses. In `series` the whole supply goes through them from the top, and a bypass carries
that difference.

A tank is a well-mixed zone at each diffuser, each a share m of the volume, with plug flow between
them. After a share x of the volume has been drawn, the outlet has gone this far from cold to warm:

    1 − (1 + u) e^(−u),    u = (x − 1 + 2m) / m

The figure of merit is the share that can be drawn before the outlet has gone 10% of the way. That
is u = 0.532, so m = (1 − figure of merit) / 1.468, whatever the number of parcels or the step.
A tank that is not `stratified` is one mixed volume.

Drawn hard, the inlet's jet mixes the water beyond its zone too. The mixed depth goes as the inlet's
densimetric Froude number, which is as the flow over the root of the difference in density. It is m
at `diffuser_flow` and the loop's design temperatures, and is never less. See `_usual_diffuser`.

Water that is warmer than the water above it rises and mixes until the column is stable.

Limits: no conduction through the thermocline, and no heat in the shell. A standing loss acts on all
layers alike. With every tank shut or none built, a bypass carries the difference.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from plant.base import fluids
from plant.base.arrays import TINY, Array, Parameters, flush, slew
from plant.base.kernels import Stage, formula, kernel
from plant.base.roots import bisect
from plant.base.spec import AUTO, REQUIRED, Source, Spec, key
from plant.base.units import FLOW, SHARE, TEMPERATURE, TIME, VOLUME
from plant.cooling.fill import Fill, count
from plant.cooling.fluid import Fluids
from plant.cooling.insulation import ambient_key, insulation_key, u_value
from plant.cooling.parcels import column_mean, outflow, push, stir, warm_between
from plant.cooling.primary import Primary
from plant.equipment import Equipment, Point, command, measurement, status
from plant.solver.flows import LEAST_RESISTANCE
from plant.solver.network import Links, Steps
from plant.solver.records import Port, Table, constant, gauge, state, subtotal

SENSORS = 10
HEIGHTS = (np.arange(SENSORS) + 0.5) / SENSORS
_NAMES = [f"temp_{number:02d}" for number in range(1, SENSORS + 1)]
LAYERS = tuple(f"tank.{name}" for name in _NAMES)
"""The sensors' kinds of point, from the bottom up."""
_LOST_PER_MIXED = 2 - 0.5318
# Water must be this much [K] out of order before it overturns.
_UNSTABLE = 1e-3
_PARCELS = 64
SLENDERNESS = 2.0
"""A tank's height over its diameter."""
# A usual diffuser's opening, as a circle, against the tank's diameter; its figure of merit; and the
# depth that its jet mixes, over the opening and the Froude number.
_OPENING, _USUAL_MERIT, _JET_DEPTH = 0.25, 0.9, 0.8
# Water that differs by less than this share in density is not held in layers.
_NO_BUOYANCY = 1e-9


class TankSpec(Spec):
    """The chilled-water storage."""

    count: int = key(REQUIRED, "Storage tanks.", None, 0, 99, per_unit=False)
    volume: float = key(REQUIRED, "Water in each tank.", VOLUME, "0 m3", "2e5 m3")
    position: Literal["parallel", "series"] = key(
        "parallel", "Beside the chillers, or in the supply after them.", per_unit=False
    )
    figure_of_merit: float = key(
        "90%",
        "The share of a tank that can be drawn before its outlet is 10% of the way to warm, "
        "at up to diffuser_flow.",
        *(SHARE, "50%", "99%"),
        Source("U", "0.85 to 0.95 is usual"),
    )
    diffuser_flow: float | None = key(
        AUTO,
        "The flow that each tank's diffusers are designed for. Above it, the tank mixes more. "
        "Auto: what a radial diffuser in a tank of this volume can take.",
        *(FLOW, "0.001 L/s", "50 m3/s"),
        Source("U", "the Popolo library's depth of mixing, for an assumed diffuser"),
    )
    insulation: float = insulation_key("50 mm")
    ambient_temp: float | None = ambient_key()


class PipedTankSpec(TankSpec):
    """A tank. Water that goes `from` one node `to` the other enters at its top."""

    stratified: bool = key(True, "If not, all its water is mixed, as in a buffer tank.")
    valve_stroke_time: float = key("30 s", "For its valves to shut.", TIME, "0.1 s", "30 min")


class Tanks(Equipment):
    kind = "tank"
    section = "tanks"
    failure = "its valves shut"
    removes_heat = True
    points = (
        measurement("charge", SHARE, "Cooling stored between design return and design supply"),
        Point("flow", "measurement", FLOW, "Discharge; negative while charging", -1e9, 1e9),
        status("in_service", "Its valves are open"),
        *(
            measurement(
                name,
                TEMPERATURE,
                f"Water at {HEIGHTS[n]:.0%} of the height",
                element=("sensor_temps", n),
            )
            for n, name in enumerate(_NAMES)
        ),
        command("enable", "Open its valves"),
    )

    spec = PipedTankSpec
    derived = (
        *("mixed", "jet", "loss_rate", "rho_cp"),
        *("weights", "share", "design_return", "design_rise"),
    )
    ports = {"link": Port()}
    top, bottom, flow = state(), state(), state()
    enable, valve_position = state(1.0), state(1.0)
    after_chillers, fluid_fits = constant(False), constant(0.0, 4, 5)
    column, filled = state(0.0, _PARCELS + 1), state()
    """The plug flow between the two zones, from the top down: see `parcels.py`."""
    in_service, sensor_temps = (
        gauge(True, stage=Stage.GAUGE),
        gauge(0.0, SENSORS, stage=Stage.GAUGE),
    )
    charge, mean_temp = gauge(stage=Stage.GAUGE), gauge(stage=Stage.GAUGE)

    def last_mean_temp(self) -> Array:
        """The mean temperature [°C] as the last step left it, which saves gauging anew."""
        return self.views["mean_temp"].copy()

    def derive(self, p: Parameters) -> None:
        p.mixed = (1 - p.figure_of_merit) / _LOST_PER_MIXED
        bank, loop = self.by("bypass", Bypasses), self.by("loop", Primary)
        p.share = p.volume / (bank.spread(bank.total(p.volume), p.volume) + TINY)
        p.weights = p.volume * loop.has / (loop.spread(loop.total(p.volume)) + TINY)
        self.in_series = bool(self.after_chillers.any())

    def size_for_loop(self) -> None:
        fluid = self.related("fluid", Fluids)
        cold, mixture = fluid.supply_temp, (fluid.glycol, fluid.ethylene)
        self.settle(cold, cold + fluid.design_rise, fluid.rho_cp, *mixture)

    def settle(
        self, cold: Array, warm: Array, rho_cp: Array, glycol: Array, ethylene: Array
    ) -> None:
        """Start full, between the design supply (`cold`) and return (`warm`) temperatures [°C]."""
        p, self.fluid_fits = self.p, fluids.polynomials(glycol, ethylene)
        p.design_return, p.design_rise, p.rho_cp = warm, warm - cold, rho_cp
        heavy, light = (fluids.density(temp, glycol, ethylene) for temp in (cold, warm))
        buoyancy = np.abs(light / heavy - 1) + _NO_BUOYANCY
        diameter = np.cbrt(4 / math.pi * p.volume / SLENDERNESS) + TINY
        p.fill("diffuser_flow", _usual_diffuser(diameter, buoyancy))
        p.jet = p.mixed * np.sqrt(buoyancy) / p.diffuser_flow
        surface = (4 + 2 / SLENDERNESS) / diameter * (p.volume > 0)  # for each m³
        rate = surface * u_value(diameter, p.insulation) / rho_cp
        p.loss_rate = rate * ~np.isnan(p.ambient_temp)
        self.fill_with(cold)

    def merit_at(self, flow: Array) -> Array:
        """The figure of merit of each at that `flow` [m³/s], and the design temperatures."""
        outlet = self.p.mixed
        inlet = np.minimum(outlet * np.maximum(flow / self.p.diffuser_flow, 1 + 1e-6), 1 - outlet)

        def past_a_tenth(drawn: Array) -> Array:
            cold = inlet * np.exp(-drawn / inlet) - outlet * np.exp(-drawn / outlet)
            return 0.9 - cold / (inlet - outlet)

        return 1 - inlet - outlet + bisect(past_a_tenth, 0 * inlet, inlet, 40)

    def fill_with(self, temp: Array) -> None:
        """Have all the water in each at one temperature [°C]."""
        self.top = self.bottom = temp
        self.column, self.filled = temp[..., None], 0.0

    def layers(self) -> tuple[Array, Array]:
        """The temperature and the share of the volume of each layer, from the top down."""
        temps = np.concatenate((self.top[..., None], self.column, self.bottom[..., None]), axis=2)
        parcel, shares = (1 - 2 * self.p.mixed) / _PARCELS, np.empty(temps.shape)
        shares[:] = parcel[..., None]
        shares[..., 0] = shares[..., -1] = self.p.mixed
        shares[..., 1] = inlet = parcel * self.filled
        shares[..., -2] = parcel - inlet
        return temps, shares

    def set_layers(self, temps: Array) -> None:
        """Take on a temperature [°C] for each of its `layers`."""
        self.top, self.bottom, self.column = temps[..., 0], temps[..., -1], temps[..., 1:-1]

    def start_from(self, sensor_temps: Array) -> None:
        """Take on the profile that the sensors show, shaped (plant, unit, sensor)."""
        _, shares = self.layers()
        heights = 1 - np.cumsum(shares, axis=2) + 0.5 * shares
        temps = np.empty(shares.shape)
        for tank in np.ndindex(self.shape):
            read = ~np.isnan(sensor_temps[tank])
            temps[tank] = np.interp(heights[tank], HEIGHTS[read], sensor_temps[tank][read])
        self.set_layers(temps)

    def usable_charge(self) -> Array:
        """The charge of the emptiest loop's tanks, shaped (plant, 1). A shut tank gives none."""
        loops = self.data[Primary]
        least = np.where(loops.stores, loops.tank_charge, np.inf).min(
            1, keepdims=True, initial=np.inf
        )
        return np.where(least < np.inf, least, 0.0)

    def warmest(self) -> Array:
        """The warmest water [°C] in each, if it is open."""
        return np.where(self.in_service, self.layers()[0].max(axis=2), -np.inf)

    def stored_heat(self) -> Array:
        return self.p.rho_cp * self.p.volume * self.mean_temp


def _usual_diffuser(diameter: Array, buoyancy: Array) -> Array:
    """The flow [m³/s] at which its jet mixes as deep as the zone of a usual figure of merit.

    `buoyancy` is the share by which the two waters differ in density. A jet from an opening d mixes
    a depth of 0.8 d Fr, as in Togashi's Popolo library. The opening is that of the largest radial
    diffuser in Musser and Bahnfleth's study: 0.4 of the tank's radius, and a fifth as high.
    """
    opening, depth = _OPENING * diameter, (1 - _USUAL_MERIT) / _LOST_PER_MIXED * SLENDERNESS
    froude = depth * diameter / (_JET_DEPTH * opening)
    return froude * np.sqrt(9.81 * buoyancy * opening) * math.pi / 4 * opening**2


class Bypasses(Table):
    """A path beside the tanks, which opens when none of them is."""

    kind = "bypass"
    ports = {"link": Port()}

    open_tanks = subtotal(Stage.ACTUATE, saved=False)


@formula
def _is_open(tank: Any) -> bool:
    return tank.p.volume > 0 and tank.valve_position > 0 and not tank.failed


@kernel(Stage.ACTUATE)
def open_valves(tank: Tanks, link: Links, step: Steps) -> None:
    """The open tanks lose next to no pressure, and share the flow by volume."""
    p = tank.p
    tank.valve_position = slew(tank.valve_position, tank.enable, p.valve_stroke_time, step.dt)[0]
    link.shut = link.closed = not _is_open(tank)
    if not link.shut:
        link.resistance = LEAST_RESISTANCE / (p.share * tank.valve_position) ** 2


@kernel(Stage.ACTUATE)
def count_open(tank: Tanks, bypass: Bypasses) -> None:
    """Count it, if it is open."""
    bypass.open_tanks += _is_open(tank)


@kernel(Stage.RESTRICT)
def open_bypass(bypass: Bypasses, link: Links) -> None:
    """It is shut while any tank is open."""
    link.shut = bypass.open_tanks > 0


@kernel(Stage.METER)
def meter(tank: Tanks, link: Links) -> None:
    """Take the discharge [m³/s]."""
    tank.flow = link.flow


@formula
def _pass_mixed(tank: Any, link: Any, dt: float) -> None:
    replaced, remaining = flush(abs(link.flow) * dt / (tank.p.volume + TINY))
    gap = link.entering_temp - tank.top
    link.leaving_temp = link.entering_temp - gap * remaining
    tank.top = tank.bottom = tank.top + gap * replaced
    for parcel in range(_PARCELS + 1):
        tank.column[parcel] = tank.top


@kernel(Stage.OUTFLOW)
def lose_heat(tank: Tanks, step: Steps) -> None:
    """Its standing loss [W]. A run starts with the water that was put in, before any is lost."""
    p = tank.p
    if p.loss_rate > 0 and not step.steady:
        lost, air = flush(p.loss_rate * step.dt)[0], p.ambient_temp
        tank.cooling = lost * p.rho_cp * p.volume * (_mean_temp(tank) - air) / step.dt
        tank.top += (air - tank.top) * lost
        tank.bottom += (air - tank.bottom) * lost
        for parcel in range(_PARCELS + 1):
            tank.column[parcel] += (air - tank.column[parcel]) * lost


@formula
def _mixed_depth(tank: Any, link: Any, first: float, last: float) -> float:
    """The share that the inlet mixes. The water at the far end is what its jet must push into."""
    fits = tank.fluid_fits
    far = fluids.density_at(fits, last)
    jet, zone = fluids.density_at(fits, link.entering_temp), fluids.density_at(fits, first)
    buoyancy = max(abs(jet - far), abs(zone - far)) / far + _NO_BUOYANCY
    depth = tank.p.jet * abs(link.flow) / math.sqrt(buoyancy)
    return min(max(depth, tank.p.mixed), 1 - tank.p.mixed)


@kernel(Stage.PASS)
def pass_through(tank: Tanks, link: Links, step: Steps) -> None:
    """Send the step's water through its first zone, its column and its last zone."""
    mixed, entering, charging = tank.p.mixed, link.entering_temp, link.flow < 0
    if step.steady:
        return
    if not tank.p.stratified:
        _pass_mixed(tank, link, step.dt)
        return
    first, last = (tank.bottom, tank.top) if charging else (tank.top, tank.bottom)
    way, filled = (-1, 1 - tank.filled) if charging else (1, tank.filled)
    column, share = tank.column[::way], abs(link.flow) * step.dt / (tank.p.volume + TINY)

    depth, between = _mixed_depth(tank, link, first, last), 1 - 2 * mixed
    through, beyond = share / between, (depth - mixed) / between
    first = stir(column, filled, beyond, first, mixed / between)

    # The column moves on as if the inlet zone kept its temperature, and then takes its change.
    replaced, remaining = flush(share / depth)
    gained, carried = (entering - first) * replaced, (entering - first) * (1 - remaining)
    passed = outflow(column, filled, min(through, 1.0))
    filled = push(column, filled, min(through, 1.0), first)
    if through > 1:
        passed = first + (passed - first) / through
    warm_between(column, filled, 0.0, beyond, gained)
    warm_between(column, filled, beyond, beyond + through, carried)
    passed += carried * max(beyond + through - 1, 0.0) / (through + TINY)

    replaced, remaining = flush(share / mixed)
    link.leaving_temp = passed + (last - passed) * remaining
    first, last = first + gained, last + (passed - last) * replaced

    top, bottom = (last, first) if charging else (first, last)
    tank.filled = 1 - filled if charging else filled
    sinks, rises = top < tank.column[1] - _UNSTABLE, bottom > tank.column[-2] + _UNSTABLE
    if sinks:
        top, bottom = _overturn(top, tank.column, tank.filled, bottom, mixed, 1)
    if rises:
        bottom, top = _overturn(bottom, tank.column, 1 - tank.filled, top, mixed, -1)
    tank.top, tank.bottom = top, bottom


@formula
def _overturn(
    first: float, temps: Array, filled: float, last: float, mixed: float, way: int
) -> tuple[float, float]:
    """Buoyancy: mix an end zone with the layers beyond it, as far as removes the inversion.

    `way` is 1 for a top zone that sinks, and -1 for a bottom zone that rises. Returns the new
    temperatures of that zone and of the other.
    """
    column, parcel = temps[::way], (1 - 2 * mixed) / _PARCELS
    heat, volume, best, reach = first * mixed, mixed, first, -1
    for index in range(_PARCELS + 2):
        part = filled if index == 0 else 1 - filled if index == _PARCELS else 1.0
        share, temp = (parcel * part, column[index]) if index <= _PARCELS else (mixed, last)
        heat, volume = heat + share * temp, volume + share
        if way * (heat / volume - best) > 0:
            best, reach = heat / volume, index
    for index in range(min(reach, _PARCELS) + 1):
        column[index] = best
    return best, best if reach > _PARCELS else last


@formula
def _mean_temp(tank: Any) -> float:
    mixed, between = tank.p.mixed, column_mean(tank.column, tank.filled, _PARCELS)
    return mixed * (tank.top + tank.bottom) + (1 - 2 * mixed) * between


@kernel(Stage.SWELL)
def count_water(tank: Tanks, fill: Fill) -> None:
    """Count its water in its loop's mean temperature."""
    count(fill, tank.p.volume, _mean_temp(tank))


@formula
def _charge(p: Any, temp: float) -> float:
    return min(max((p.design_return - temp) / p.design_rise, 0.0), 1.0)


@kernel(Stage.GAUGE)
def gauge_tank(tank: Tanks) -> None:
    """Find its charge, and the temperature [°C] at each of its sensors."""
    p, column, filled = tank.p, tank.column, tank.filled
    zones, between = _charge(p, tank.top) + _charge(p, tank.bottom), 1 - 2 * p.mixed
    cold = filled * _charge(p, column[0]) + (1 - filled) * _charge(p, column[-1])
    for parcel in range(1, _PARCELS):
        cold += _charge(p, column[parcel])
    tank.charge = p.mixed * zones + between * cold / _PARCELS if p.volume > 0 else 0.0
    tank.mean_temp, tank.in_service = _mean_temp(tank), _is_open(tank)
    for sensor in range(SENSORS):
        depth = (1 - (sensor + 0.5) / SENSORS - p.mixed) / between
        if 0 <= depth < 1:
            tank.sensor_temps[sensor] = column[int(depth * _PARCELS + 1 - filled)]
        else:
            tank.sensor_temps[sensor] = tank.top if depth < 0 else tank.bottom


@kernel(Stage.GAUGE)
def add_charge(tank: Tanks, loop: Primary) -> None:
    """Count an open tank in its loop's charge."""
    loop.tank_charge += tank.charge * tank.p.weights * tank.in_service
