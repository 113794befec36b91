"""Pipes that a site names: a resistance, the water in it as plug flow, and a wall that holds heat.

Given a `length` and a `diameter`, it loses pressure by Darcy and Weisbach's equation, with Swamee
and Jain's friction factor (1976). A `pressure_drop` at a `flow`, for fittings, adds to that.

Its wall is a row of cells that the water passes. The film between them follows Gnielinski's
correlation (1976), and never falls below that of laminar flow. A third of the wall's thickness is
in series with that. With no length and no `volume` it holds nothing, as a decoupler or a strainer need not.

Limits: it loses no heat to its surroundings, and its fluid's properties are those at the loop's
supply temperature.
"""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from pydantic import model_validator

from plant.base import fluids
from plant.base.arrays import TINY, Array
from plant.base.errors import InputError
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import AUTO, Source, Spec, key
from plant.base.units import FLOW, LENGTH, PRESSURE, TEMPERATURE, VOLUME
from plant.cooling.fill import Fill, count
from plant.cooling.fluid import Fluids
from plant.cooling.pipe import MOST_PARCELS, column_mean, state_outflow, take_inflow
from plant.equipment import Equipment, Point, measurement
from plant.solver.network import Links, Steps
from plant.solver.records import Port, constant, state

# By material: heat capacity by volume [J/(m³ K)], conductivity [W/(m K)] and roughness [m].
_WALLS = np.array(
    [(3.77e6, 50, 4.5e-5), (3.95e6, 15, 1.5e-5), (3.44e6, 390, 1.5e-6), (1.8e6, 0.3, 7e-6)]
)
_LAMINAR_NUSSELT = 3.66
# The Reynolds numbers between which the flow turns turbulent.
_LAMINAR, _TURBULENT = 2000.0, 4000.0


class PipeSpec(Spec):
    """A pipe, a strainer or a decoupler."""

    length: float = key("0 m", "Along it.", LENGTH, "0 m", "50000 m")
    diameter: float | None = key(None, "Inside.", LENGTH, "5 mm", "5 m")
    wall: float = key("0 mm", "Its wall's thickness.", LENGTH, "0 mm", "200 mm")
    material: Literal["steel", "stainless", "copper", "plastic"] = key(
        "steel", "Of its wall.", source=Source("B", "handbook properties")
    )
    volume: float | None = key(
        AUTO, "Water in it. Auto: from its length and diameter.", VOLUME, "0.1 L", "1e5 m3"
    )
    pressure_drop: float = key(
        "0 kPa", "Of its fittings, at `flow`.", PRESSURE, "0 kPa", "2000 kPa"
    )
    flow: float | None = key(
        AUTO, "For pressure_drop. Auto: its loop's design flow.", FLOW, "0.001 L/s", "50 m3/s"
    )

    @model_validator(mode="after")
    def _has_both(self) -> PipeSpec:
        if bool(self.length) != bool(self.diameter) or (self.wall and not self.length):
            fix = "Give both, or else a volume and a pressure_drop."
            raise InputError("a pipe's size needs a length and a diameter.", fix)
        return self


class Piping(Equipment):
    """One that holds water has its link in the role `column` too."""

    kind = "pipe"
    points = (
        Point(
            "flow", "measurement", FLOW, "Water flow; negative if it is the other way", -1e9, 1e9
        ),
        measurement("entering_temp", TEMPERATURE, "Water entering"),
        measurement("leaving_temp", TEMPERATURE, "Water leaving"),
    )

    spec = PipeSpec
    derived = (
        "fittings",
        "friction",
        "reynolds",
        "prandtl",
        "roughness",
        "film",
        "wall_mass",
        "in_wall",
    )
    ports = {"link": Port()}

    flow, entering_temp, leaving_temp, filled = (state() for _ in range(4))
    temps, wall_temps = state(0.0, MOST_PARCELS + 1), state(0.0, MOST_PARCELS)
    friction_factor = constant()

    def size_for_loop(self) -> None:
        p, fluid, link = self.p, self.related("fluid", Fluids), self.related("link")
        its = fluid.supply_temp, fluid.glycol, fluid.ethylene
        density, viscosity = fluids.density(*its), fluids.viscosity(*its)
        diameter = np.nan_to_num(p.diameter, nan=1.0)
        wall, conductivity, roughness = np.moveaxis(_WALLS[p.material], -1, 0)
        area = math.pi / 4 * diameter**2
        p.fill("volume", area * p.length)
        p.fill("flow", fluid.design_flow)
        p.fittings, p.friction = (
            p.pressure_drop / p.flow**2,
            density * p.length / diameter / 2 / area**2,
        )
        p.reynolds, p.roughness = density * diameter / (area * viscosity), roughness / diameter
        p.prandtl = viscosity * fluids.specific_heat(*its) / fluids.conductivity(*its)
        p.film = math.pi * p.length * fluids.conductivity(*its)
        p.wall_mass = wall * math.pi * (diameter + p.wall) * p.wall * p.length
        p.in_wall = p.wall / (3 * conductivity * math.pi * (diameter + p.wall) * p.length + TINY)
        link.volume, self.flow = p.volume, p.flow
        self.temps = self.wall_temps = fluid.supply_temp[..., None]

    def stored_heat(self) -> Array:
        temps, filled = self.temps, self.filled
        water = (
            temps[..., 1:-1].sum(axis=2) + filled * temps[..., 0] + (1 - filled) * temps[..., -1]
        )
        water *= self.related("column", Links).rho_cp * self.p.volume / MOST_PARCELS
        return water + self.p.wall_mass * self.wall_temps.mean(axis=2)


@formula
def friction_factor(reynolds: float, roughness: float) -> float:
    """Darcy's, for a `roughness` against the diameter. It goes straight from laminar to turbulent."""
    turbulent = 0.25 / math.log10(roughness / 3.7 + 5.74 / max(reynolds, _TURBULENT) ** 0.9) ** 2
    way = min(max(reynolds - _LAMINAR, 0.0) / (_TURBULENT - _LAMINAR), 1.0)
    return way * turbulent + (1 - way) * 64 / min(max(reynolds, 10.0), _LAMINAR)


@kernel(Stage.ACTUATE)
def resist(pipe: Piping, link: Links) -> None:
    """Its friction is taken at the last step's flow."""
    p = pipe.p
    pipe.friction_factor = friction_factor(p.reynolds * abs(pipe.flow), p.roughness)
    link.resistance = p.fittings + p.friction * pipe.friction_factor


@kernel(Stage.OUTFLOW)
def let_out(pipe: Piping, column: Links, step: Steps) -> None:
    """State what leaves in this step."""
    state_outflow(pipe.temps, pipe.filled, column, step)


@kernel(Stage.INFLOW)
def meter(pipe: Piping, link: Links) -> None:
    """Take the flow [m³/s], and the temperatures [°C] at its ends."""
    pipe.flow = link.flow
    pipe.entering_temp, pipe.leaving_temp = link.entering_temp, link.leaving_temp


@kernel(Stage.INFLOW)
def take_in(pipe: Piping, column: Links, step: Steps) -> None:
    """Move the water on. Each cell of the wall then trades heat with the two parcels beside it."""
    p, temps, wall = pipe.p, pipe.temps, pipe.wall_temps
    pipe.filled = filled = take_inflow(temps, pipe.filled, column, step)
    if p.wall_mass == 0:
        return
    eighth, reynolds = pipe.friction_factor / 8, p.reynolds * abs(pipe.flow)
    nusselt = eighth * (reynolds - 1000) * p.prandtl
    nusselt /= 1 + 12.7 * math.sqrt(eighth) * (p.prandtl ** (2 / 3) - 1)
    water = column.volume * column.rho_cp
    resistance = 1 / (p.film * max(nusselt, _LAMINAR_NUSSELT)) + p.in_wall
    rate = (1 / water + 1 / p.wall_mass) / resistance
    closes = -math.expm1(-rate * step.dt) / (water + p.wall_mass)
    ahead = temps[0]
    for cell in range(MOST_PARCELS):
        first, second = ahead - wall[cell], temps[cell + 1] - wall[cell]
        ahead, is_last = temps[cell + 1], cell == MOST_PARCELS - 1
        temps[cell] -= first * closes * p.wall_mass * (filled if cell else 1.0)
        temps[cell + 1] -= second * closes * p.wall_mass * (1.0 if is_last else 1 - filled)
        wall[cell] += (first * filled + second * (1 - filled)) * closes * water
        if step.steady:
            wall[cell] = temps[cell] = temps[cell + 1] = ahead = column.entering_temp


@kernel(Stage.SWELL)
def count_water(pipe: Piping, fill: Fill) -> None:
    """Count its water in its loop's mean temperature."""
    count(fill, pipe.p.volume, column_mean(pipe.temps, pipe.filled, MOST_PARCELS))
