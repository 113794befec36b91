"""The steady state from which a run starts, solved so that nothing drifts."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.base.arrays import TINY, Array, mix, some, total
from plant.base.kernels import Stage
from plant.cooling.fill import find_pressure
from plant.cooling.valve import temperature_rise
from plant.hall.leak import AT_RACKS, AT_ROWS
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
    rho_cp, supply_temp = primary.p.rho_cp, primary.p.supply_temp
    plant.racks.settle()
    plant.it.power = total(plant.racks.power) + total(plant.network.power)
    if plant.secondary.names:
        plant.secondary.settle_flows()
    _settle_flows(plant)

    hot_racks = plant.coolant.settle(hall.valves.flow, supply_temp, rho_cp)
    too_hot = layout.row_total(plant.racks.p.air_shutdown_temp) / layout.racks_per_row
    hot_rows = plant.aisles.settle(plant.air_heat(), *plant.coil_water(supply_temp), too_hot)
    hall.valves.delta_t = temperature_rise(plant.cdus.cooling, hall.valves.flow, rho_cp)
    air_shortfall = total(plant.air_loop.settle(total(plant.aisles.cooling)))
    hall.settle(supply_temp, plant.auxiliaries)
    plant.tanks.settle(supply_temp, plant.design.return_temp, rho_cp)

    chillers = plant.chillers
    chillers.sense()
    chillers.entering_temp = primary.return_temp
    plant.chiller_pumps.flow_setpoint = np.maximum(chillers.p.design_flow, chillers.p.min_flow)
    return Hall(hot_racks, hot_rows, air_shortfall)


def _settle_flows(plant: Plant) -> None:
    """Set the valves for the CDUs' set points, and the pumps for the pressure set point."""
    hall, valves, primary = plant.distribution, plant.distribution.valves, plant.primary
    duties = plant.coolant.duties(plant.racks.liquid_heat)
    needed = plant.cdus.needed_flow(
        *duties, primary.p.supply_temp, primary.p.rho_cp, valves.p.max_flow
    )
    valves.settle(needed)
    row_flow = hall.by_row(needed) + hall.coil_flow()
    active = np.ones(primary.p.shape, bool)
    # A valve outside its range misses its set flow, and its controller then opens it further.
    for _ in range(60):
        plant.pumps.settle(total(row_flow), primary.p.dp_setpoint + hall.loss(row_flow))
        plant.data.solve_flows()
        found = hall.by_row(valves.flow) + plant.aisles.coil_flow * hall.coils_on_it
        corrected = valves.flow_setpoint * needed / (valves.flow + TINY)
        corrected = np.minimum(corrected, valves.p.max_flow)
        moving = total(np.abs(corrected - valves.flow_setpoint))
        moving += total(np.abs(found - row_flow))
        active &= moving > 1e-6 * primary.flow
        if not some(active):
            break
        valves.settle(np.where(active, corrected, valves.flow_setpoint))
        row_flow = np.where(active, found, row_flow)


def settle_chillers(plant: Plant) -> Array:
    """Run the chillers as they are now commanded, with the tanks full.

    Returns the heat [W] that they fail to take, which the tanks will have to.
    """
    primary, chillers, pumps = plant.primary, plant.chillers, plant.chiller_pumps
    chillers.settle()
    pumps.settle()
    surplus = np.maximum(total(pumps.flow) - primary.flow, 0.0)
    temp = pumps.pass_water(mix(primary.return_temp, primary.flow, primary.p.supply_temp, surplus))
    chillers.settle_water(plant.dry_coolers.pass_water(temp) if plant.dry_coolers.names else temp)
    if plant.towers.names:
        plant.towers.settle(total(chillers.cooling + chillers.power))
    chillers.sense()
    plant.power.meter()
    heat = primary.flow * primary.p.rho_cp * (primary.return_temp - primary.p.supply_temp)
    cooling = total(chillers.cooling) + total(plant.dry_coolers.cooling)
    return np.maximum(heat + total(pumps.power) - cooling, 0.0)


def settle_fills(plant: Plant) -> None:
    """Fill every loop to its pressure, as it now is, and say what each leak can drain."""
    primary, valves, spots = plant.primary, plant.valves.p, plant.leaks.spots()
    share, glycol = plant.leaks.p.drain_share, plant.cdus.p.glycol
    plant.data.run(Stage.SWELL)
    volume = primary.p.volume + total(plant.tanks.p.volume) + total(plant.chillers.p.water_volume)
    plant.fill.settle(volume, primary.p.glycol, share)
    glycol = glycol.reshape(*plant.coolant_fill.shape, -1).max(axis=2)
    plant.coolant_fill.settle(plant.coolant.volumes(), glycol, share)
    plant.data.run(find_pressure)
    in_rows = primary.p.volumes[:, primary.to_rows] + primary.p.volumes[:, primary.from_rows]
    behind_valve = valves.hose_volume + plant.racks.p.volume * bool(plant.secondary.names)
    for name in AT_RACKS:
        spots[name].trapped = behind_valve
    for name in AT_ROWS:
        spots[name].trapped = in_rows
