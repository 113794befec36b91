"""The design point, and the sizes that follow from it.

The design point is the steady state at 100% load with the primary supply at its set point. It
fixes the pipes' resistances, the temperatures between which a tank's charge is counted, and every
size that the site leaves at `auto`.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.base.arrays import Array, some, total
from plant.base.errors import InputError
from plant.electrical.sizing import size_one_line
from plant.standard.assembly import Assembly

_SHORTEST_STEP = 0.02


@dataclass(frozen=True)
class Design:
    """Each plant's design point in SI units, shaped (plant, 1). `heat` is the primary loop's."""

    it_power: Array
    heat: Array
    flow: Array
    head: Array
    return_temp: Array
    longest_step: Array


def size_plant(plant: Assembly) -> Design:
    """Work out the design point, and have each kind of equipment size itself for it."""
    layout, racks, primary, hall = plant.layout, plant.racks.p, plant.primary.p, plant.distribution
    rho_cp, supply_temp = primary.rho_cp, primary.supply_temp
    rack_power = racks.power * np.where(layout.is_spare(), racks.idle_load, 1.0)
    _size_air(plant)

    def row_flows(power: Array) -> Array:
        duties = plant.coolant.duties(power * racks.liquid_fraction)
        needed = plant.cdus.needed_flow(*duties, supply_temp, rho_cp, hall.valves.p.max_flow)
        # A plant with nothing at all on its water still needs pipes of some size.
        return np.maximum(hall.by_row(needed) + hall.coil_flow(), 1e-6)

    # Pipes are sized for the mean row with its spares at work.
    hall.size(total(row_flows(racks.power)) / layout.rows)
    row_flow = row_flows(rack_power)
    flow = total(row_flow)
    head = primary.dp_setpoint + hall.loss(row_flow)
    plant.pumps.size(flow, head + primary.main_drop * primary.ring)

    pumps = plant.pumps.p
    powers = {
        plant.racks.kind: rack_power,
        plant.network.kind: plant.network.p.power,
        plant.cdus.kind: plant.cdus.power,
        plant.secondary.kind: plant.secondary.p.other_load,
        plant.aisles.kind: plant.aisles.p.fan_power,
        plant.pumps.kind: flow * head / (pumps.efficiency * pumps.shape[1]),
    }
    heat = sum((total(power) for power in powers.values()), np.zeros(1))
    if plant.air_loop.names:
        to_air = plant.network.p.power + plant.aisles.p.fan_power
        heat = heat - total(to_air) - total(rack_power * (1 - racks.liquid_fraction))
    rise = np.maximum(heat / (flow * rho_cp), 0.1)
    _size_chillers(plant, rise)
    _size_power(plant, powers)
    it_power = total(rack_power) + total(plant.network.p.power)
    # What the throttle is told. The chillers also take the heat of their own pumps.
    pumping = (plant.chiller_pumps.p.head / plant.chiller_pumps.p.efficiency).max(1, keepdims=True)
    primary.design_heat, primary.design_it_power = heat + flow * pumping, it_power
    primary.turnover = primary.volume / flow
    return Design(it_power, heat, flow, head, supply_temp + rise, _longest_step(plant))


def _size_air(plant: Assembly) -> None:
    """Each coil is sized for its own row with its spares at work, or for the mean row if more."""
    layout, racks, aisles = plant.layout, plant.racks.p, plant.aisles
    heat = layout.row_total(racks.power * (1 - racks.liquid_fraction)) + plant.network.p.power
    _, rho_cp = plant.coil_water(plant.primary.p.supply_temp)
    aisles.size(np.maximum(heat, total(heat) / layout.rows), layout.racks_per_row, rho_cp)
    if plant.air_loop.names:
        plant.air_loop.size(total(aisles.p.capacity), total(aisles.p.water_flow))
        aisles.coil_flow = aisles.p.water_flow


def _size_chillers(plant: Assembly, rise: Array) -> None:
    """Size each chiller's line, and the towers, for the loop's design `rise` [K]."""
    chillers, coolers, towers, p = plant.chillers, plant.dry_coolers, plant.towers, plant.primary.p
    duty = chillers.p.capacity
    if coolers.names:
        duty = np.maximum(duty, coolers.p.capacity)
        coolers.size(duty / (p.rho_cp * rise), p.rho_cp)
    if towers.names:
        towers.size(total(chillers.p.capacity))
        chillers.use_towers(towers.p.rated_temp[:, :1], towers.p.max_temp[:, :1])
    chillers.size(p.supply_temp, duty / (p.rho_cp * rise), p.rho_cp)
    plant.chiller_pumps.size(chillers.p.design_flow)


def _size_power(plant: Assembly, powers: dict[str, Array]) -> None:
    loads = {each: powers.get(each.kind, each.rated_power()) for each in plant.consumers}
    # Row CDUs draw more when one of them has to do the work of two.
    failover = plant.cdus.p.pump_power - plant.cdus.power
    size_one_line(plant.data, loads, {plant.cdus: 0.5 * failover})


def _longest_step(plant: Assembly) -> Array:
    """The longest step [s] in which no pipe or vessel can pass more water than it holds."""
    primary, hall, valves = plant.primary, plant.distribution, plant.distribution.valves.p
    row = hall.by_row(valves.max_flow) + hall.coil_flow()
    pressure = plant.pumps.p.shutoff.max(axis=1, keepdims=True)
    row = row * np.sqrt(np.maximum(pressure / valves.max_dp.min(axis=1, keepdims=True), 1.0))
    flushed = {
        "primary.volume": primary.p.volumes / primary.in_order(total(row), total(row), row, row),
        "chillers.water_volume": plant.chillers.p.water_volume / plant.chiller_pumps.p.flow,
    }
    if plant.secondary.names:
        flushed["cdus.volume"] = plant.secondary.longest_step()
    if plant.air_loop.names:
        flushed["air_loop.volume"] = plant.air_loop.p.volume / total(plant.aisles.p.water_flow)
    for key, times in flushed.items():
        if some(times < _SHORTEST_STEP):
            least = _SHORTEST_STEP / times.min()
            fix = f"Give all that it holds, which is over {least:.2g} times this."
            raise InputError("so little water cannot carry this plant's flow.", fix, key)
    return np.concatenate(list(flushed.values()), axis=1).min(axis=1, keepdims=True)
