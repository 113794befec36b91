"""The steady state from which a run starts, solved so that nothing drifts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.arrays import FOREVER, TINY, Array, mix, some, total
from plant.auxiliary import past
from plant.hydraulics import Flows
from plant.plant import Plant


@dataclass(frozen=True)
class Hall:
    """The racks and rows that would overheat, and the heat [W] that the air's own loop leaves."""

    hot_racks: Array
    hot_rows: Array
    air_shortfall: Array


def settle_hall(plant: Plant) -> Hall:
    """Solve everything on the load side of the tanks, with the supply at its set point."""
    primary, layout, hall = plant.primary, plant.layout, plant.distribution
    water, supply_temp = primary.p.water, primary.p.supply_temp
    plant.racks.settle()
    plant.it.meter()
    if plant.secondary.names:
        plant.secondary.settle_flows()
    flows = _settle_flows(plant)

    hot_racks = plant.coolant.settle(hall.valves.flow, supply_temp, water)
    too_hot = layout.row_total(plant.racks.p.air_shutdown_temp) / layout.racks_per_row
    hot_rows = plant.aisles.settle(plant.air_heat(), *plant.coil_water(supply_temp), too_hot)
    hall.valves.meter(plant.cdus.cooling, water)
    air_shortfall = total(plant.air_loop.cool(total(plant.aisles.cooling), plant.clock.time, 1.0))

    at_rows = supply_temp.repeat(layout.rows, axis=1)
    from_rows = hall.row_return(at_rows, flows)
    back = hall.hall_return(from_rows, flows)
    primary.return_temp = past(plant.auxiliaries, flows.total, back, water, FOREVER)
    primary.settle(
        primary.in_order(supply_temp, primary.return_temp, at_rows, from_rows), flows.row_dp
    )
    plant.tanks.settle(supply_temp, plant.design.return_temp, water)

    chillers = plant.chillers
    plant.production.sense()
    chillers.entering_temp = chillers.full(primary.return_temp)
    plant.chiller_pumps.flow_setpoint = np.maximum(chillers.p.design_flow, chillers.p.min_flow)
    return Hall(hot_racks, hot_rows, air_shortfall)


def _settle_flows(plant: Plant) -> Flows:
    """Set the valves for the CDUs' set points, and the pumps for the pressure set point."""
    hall, valves, primary = plant.distribution, plant.distribution.valves, plant.primary
    duties = plant.coolant.duties(plant.racks.liquid_heat)
    needed = plant.cdus.needed_flow(
        *duties, primary.p.supply_temp, primary.p.water, valves.p.max_flow
    )
    valves.settle(needed)
    row_flow = hall.by_row(needed) + hall.coil_flow()
    primary.row_dp = np.zeros(row_flow.shape)
    active = np.ones(primary.p.shape, bool)
    # A valve outside its range misses its set flow, and its controller then opens it further.
    for _ in range(60):
        head = primary.p.dp_setpoint + hall.as_built.losses(row_flow).to_tee.max(
            axis=1, keepdims=True
        )
        flows = hall.solve(valves.flow_setpoint, plant.pumps.settle(total(row_flow), head))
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
    primary, tanks = plant.primary, plant.tanks
    plant.chillers.settle()
    plant.chiller_pumps.settle(plant.chillers)
    discharge = primary.flow - total(plant.chiller_pumps.flow)
    tanks.flow = (primary.flow if tanks.in_series else discharge) * tanks.p.weights
    surplus = np.maximum(-discharge, 0.0)
    plant.production.settle(mix(primary.return_temp, primary.flow, primary.p.supply_temp, surplus))
    plant.power.meter()
    heat = primary.flow * primary.p.water * (primary.return_temp - primary.p.supply_temp)
    return np.maximum(heat + total(plant.chiller_pumps.power) - plant.production.cooling(), 0.0)
