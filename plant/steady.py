"""The steady state from which a run starts, solved so that nothing drifts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.arrays import TINY, Array, some, total
from plant.hydraulics import Flows
from plant.plant import Plant, mix


@dataclass(frozen=True)
class Hall:
    """The hall's steady flows, and the racks and rows that would overheat at them."""

    flows: Flows
    hot_racks: Array
    hot_rows: Array


def settle_hall(plant: Plant) -> Hall:
    """Solve everything on the load side of the tanks, with the supply at its set point."""
    primary, layout = plant.primary, plant.layout
    water, supply_temp = primary.p.water, primary.p.supply_temp
    plant.racks.settle()
    flows = _settle_flows(plant)

    hot_racks = plant.cdus.settle(plant.racks, plant.valves.flow, supply_temp, water)
    too_hot = layout.row_total(plant.racks.p.air_shutdown_temp) / layout.racks_per_row
    hot_rows = plant.aisles.settle(plant.air_heat(), supply_temp, water, too_hot)
    plant.valves.meter(plant.cdus.cooling, water)

    at_rows = supply_temp.repeat(layout.rows, axis=1)
    from_rows = plant.row_return(at_rows, flows)
    primary.return_temp = plant.hall_return(from_rows, flows)
    temps = primary.in_order(supply_temp, primary.return_temp, at_rows, from_rows)
    primary.settle(temps, flows.row_dp)
    plant.tanks.settle(supply_temp, plant.design.return_temp, water)

    chillers = plant.chillers
    chillers.sense_air(plant.outdoors.dry_bulb)
    chillers.entering_temp = chillers.full(primary.return_temp)
    plant.chiller_pumps.flow_setpoint = np.maximum(chillers.p.design_flow, chillers.p.min_flow)
    return Hall(flows, hot_racks, hot_rows)


def _settle_flows(plant: Plant) -> Flows:
    """Set the valves for the CDUs' set points, and the pumps for the pressure set point."""
    racks, valves, primary = plant.racks, plant.valves, plant.primary
    needed = plant.cdus.needed_flow(
        racks.liquid_heat, racks.p.flow, primary.p.supply_temp, primary.p.water, valves.p.max_flow
    )
    valves.settle(needed)
    row_flow = plant.layout.row_total(needed) + plant.aisles.p.water_flow
    primary.row_dp = np.zeros(row_flow.shape)
    active = np.ones(primary.p.shape, bool)
    # A valve outside its range misses its set flow, and its controller then opens it further.
    for _ in range(60):
        head = primary.p.dp_setpoint + plant.design.ladder.losses(row_flow)[1][:, -1:]
        flows = plant.solve_flows(valves.flow_setpoint, plant.pumps.settle(total(row_flow), head))
        corrected = valves.flow_setpoint * needed / (valves.flow + TINY)
        corrected = np.minimum(corrected, valves.p.max_flow)
        moving = total(np.abs(corrected - valves.flow_setpoint))
        moving += total(np.abs(flows.row - row_flow))
        active &= moving > 1e-6 * flows.total
        if not some(active):
            break
        valves.settle(np.where(active, corrected, valves.flow_setpoint))
        row_flow = np.where(active, flows.row, row_flow)
    return flows


def settle_chillers(plant: Plant) -> Array:
    """Run the chillers as they are now commanded, with the tanks full.

    Returns the heat [W] that they fail to take, which the tanks will have to.
    """
    primary, chillers = plant.primary, plant.chillers
    chillers.settle()
    plant.chiller_pumps.settle(chillers)
    discharge = primary.flow - total(plant.chiller_pumps.flow)
    plant.tanks.flow = discharge * plant.tanks.p.volume / (total(plant.tanks.p.volume) + TINY)
    surplus = np.maximum(-discharge, 0.0)
    header = mix(primary.return_temp, primary.flow, primary.p.supply_temp, surplus)
    entering = plant.chiller_pumps.warmed(header, primary.p.water)
    chillers.settle_water(plant.chiller_pumps.flow, entering)
    plant.power.meter()
    heat = primary.flow * primary.p.water * (primary.return_temp - primary.p.supply_temp)
    return np.maximum(heat + total(plant.chiller_pumps.power) - total(chillers.cooling), 0.0)
