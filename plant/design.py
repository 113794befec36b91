"""The design point, and the sizes that follow from it.

The design point is the steady state at 100% load with the primary supply at its set point. It
fixes the pipes' resistances, the temperatures between which a tank's charge is counted, and every
size that the site leaves at `auto`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from plant.arrays import Array, some, total
from plant.errors import InputError
from plant.hydraulics import Ladder

if TYPE_CHECKING:
    from plant.plant import Plant

_SHORTEST_STEP = 0.02


@dataclass(frozen=True)
class Design:
    """Each plant's design point, in SI units and shaped (plant, 1)."""

    it_power: Array
    heat: Array
    flow: Array
    head: Array
    return_temp: Array
    ladder: Ladder
    longest_step: Array


def size_plant(plant: Plant) -> Design:
    """Work out the design point, and have each kind of equipment size itself for it."""
    layout, racks, primary = plant.layout, plant.racks.p, plant.primary.p
    water, supply_temp = primary.water, primary.supply_temp
    rack_power = racks.power * np.where(layout.is_spare(), racks.idle_load, 1.0)

    # Coils and pipes are sized for the mean row with its spares at work.
    full_air = layout.row_total(racks.power * (1 - racks.liquid_fraction)) + plant.network.p.power
    plant.aisles.size(total(full_air) / layout.rows, layout.racks_per_row, water)

    def row_flows(power: Array) -> Array:
        needed = plant.cdus.needed_flow(
            power * racks.liquid_fraction, racks.flow, supply_temp, water, plant.valves.p.max_flow
        )
        return layout.row_total(needed) + plant.aisles.p.water_flow

    ladder = _ladder(plant, total(row_flows(racks.power)) / layout.rows)
    row_flow = row_flows(rack_power)
    flow = total(row_flow)
    head = primary.dp_setpoint + ladder.losses(row_flow)[1][:, -1:]
    plant.pumps.size(flow, head)

    pumps = plant.pumps.p
    powers = {
        plant.racks.kind: rack_power,
        plant.network.kind: plant.network.p.power,
        plant.cdus.kind: plant.cdus.p.pump_power,
        plant.aisles.kind: plant.aisles.p.fan_power,
        plant.pumps.kind: flow * head / (pumps.efficiency * pumps.shape[1]),
    }
    heat = sum((total(power) for power in powers.values()), np.zeros(1))
    rise = heat / (flow * water)

    chillers, chiller_pumps = plant.chillers.p, plant.chiller_pumps.p
    plant.chillers.size(supply_temp, rise, water)
    plant.chiller_pumps.size(chillers.design_flow)
    plant.primary.size(layout.rows)

    powers[plant.chillers.kind] = 1.25 * chillers.rated_power
    powers[plant.chiller_pumps.kind] = (
        chiller_pumps.flow * chiller_pumps.head / chiller_pumps.efficiency
    )
    _size_power(plant, powers)
    it_power = total(rack_power) + total(plant.network.p.power)
    return Design(it_power, heat, flow, head, supply_temp + rise, ladder, _longest_step(plant))


def _ladder(plant: Plant, row_flow: Array) -> Ladder:
    """Pipes that lose their stated pressures when every row takes `row_flow`."""
    primary, valves, rows = plant.primary.p, plant.valves.p, plant.layout.rows

    def for_branches(per_rack: Array) -> Array:
        """A coil's valve has the range of the first valve in its row."""
        return plant.branches(per_rack, per_rack[:, :: plant.layout.racks_per_row])

    return Ladder(
        plant=primary.plant_drop / (row_flow * rows) ** 2,
        mains=primary.main_drop / rows / (row_flow * np.arange(rows, 0, -1)) ** 2,
        headers=primary.header_drop / row_flow**2,
        branches=plant.branches(plant.cdus.p.resistance, plant.aisles.p.resistance),
        min_dp=for_branches(valves.min_dp),
        max_dp=for_branches(valves.max_dp),
    )


def _size_power(plant: Plant, powers: dict[str, Array]) -> None:
    loads = plant.power.by_feed([powers.get(c.kind, c.zeros()) for c in plant.power.consumers])
    plant.ups.size(loads[:, 2:3])
    plant.cooling_ups.size(loads[:, 3:4])
    chargers = sum(ups.p.rating * ups.p.recharge for ups in (plant.ups, plant.cooling_ups))
    plant.generators.size(total(loads[:, 1:]) + chargers)


def _longest_step(plant: Plant) -> Array:
    """The longest step [s] in which no pipe or chiller can pass more water than it holds."""
    layout, primary, valves = plant.layout, plant.primary, plant.valves.p
    row = layout.row_total(valves.max_flow) + plant.aisles.p.water_flow
    pressure = plant.pumps.p.shutoff.max(axis=1, keepdims=True)
    row = row * np.sqrt(np.maximum(pressure / valves.max_dp.min(axis=1, keepdims=True), 1.0))
    most = primary.in_order(total(row), total(row), row, row)
    longest = (primary.p.volumes / most).min(axis=1, keepdims=True)
    if some(longest < _SHORTEST_STEP):
        needed = float((primary.p.volume * _SHORTEST_STEP / longest).max())
        raise InputError(
            "pipes that hold so little water cannot carry this plant's flow.",
            f"Give the volume of the whole loop, which is well over {needed:.2g} m3.",
            "primary.volume",
        )
    flushed = plant.chillers.p.water_volume / plant.chiller_pumps.p.flow
    if some(flushed < _SHORTEST_STEP):
        cause = "so little water cannot carry the flow of the chiller's pump."
        raise InputError(cause, "Raise it, or lower chiller_pumps.flow.", "chillers.water_volume")
    return np.minimum(longest, flushed.min(axis=1, keepdims=True))
